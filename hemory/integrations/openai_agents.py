"""Tools and a `Session` for the OpenAI Agents SDK. Needs the extra `openai-agents`."""

import json
from asyncio import to_thread
from collections.abc import Iterable
from typing import Any

from hemory._storage.conversations import find_conversation, save_messages, stored_messages
from hemory._storage.protocols import Vault
from hemory._toolkit.tool import Tool
from hemory._toolkit.toolkit import Toolkit
from hemory._values.messages import compact_json, decode_message
from hemory._values.names import read_conversation_id
from hemory.integrations._approval import ShownImpacts, call_approved
from hemory.integrations._extras import needs_extra
from hemory.integrations._history import plain
from hemory.integrations._responses import as_message

with needs_extra("openai-agents"):
    import agents
    from agents.memory import SessionSettings
    from agents.tool_context import ToolContext

__all__ = ["VaultSession", "impact", "tools"]

_shown = ShownImpacts()


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[agents.Tool]:
    """The `tools` of an `Agent`. With `ask`, a change to confirm interrupts the run."""
    return [_function_tool(tool, ask and not tool.read_only) for tool in toolkit]


async def impact(toolkit: Toolkit, interruption: agents.ToolApprovalItem) -> str | None:
    """What to show the person. Their approval will hold for this impact and no other.

    None for another tool's interruption, and for a call that needs no confirmation any more.
    """
    if interruption.name is None or interruption.name not in toolkit:
        return None
    tool, arguments = toolkit[interruption.name], interruption.arguments or "{}"
    now = await to_thread(tool.impact, arguments)
    if now is not None:
        _shown.note(tool, _call(interruption.call_id, arguments), now)
    return now


def _call(call_id: str | None, arguments: Any) -> tuple[str | None, str]:
    try:
        return call_id, compact_json(
            json.loads(arguments) if isinstance(arguments, str) else arguments
        )
    except (ValueError, RecursionError):
        return call_id, ""


def _function_tool(tool: Tool, ask: bool) -> agents.FunctionTool:
    async def needs_approval(_: object, arguments: dict[str, Any], call_id: str) -> bool:
        call = _call(call_id, arguments)
        # This runs again on resuming. A call that was asked about waits for its answer.
        if _shown.get(tool, call) is None and (now := await to_thread(tool.impact, arguments)):
            _shown.note(tool, call, now)
        return _shown.get(tool, call) is not None

    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        if not ask:
            return (await tool.acall(arguments)).text
        shown = _shown.take(tool, _call(context.tool_call_id, arguments))
        approved = context.is_tool_approved(tool.name, context.tool_call_id) is True
        return (await call_approved(tool, arguments, shown if approved else None)).text

    return agents.FunctionTool(
        name=tool.name,
        description=tool.description,
        params_json_schema=tool.input_schema,
        on_invoke_tool=invoke,
        strict_json_schema=False,  # the SDK's strict form would leave no argument optional
        needs_approval=needs_approval if ask else False,
    )


class VaultSession:
    """A `Session` kept in `vault.conversations`, where `transcript_search` finds it."""

    def __init__(
        self, vault: Vault, session_id: str, session_settings: SessionSettings | None = None
    ) -> None:
        self._vault = vault
        self.session_id = read_conversation_id(session_id)
        self.session_settings = session_settings

    async def get_items(self, limit: int | None = None) -> list[agents.TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        messages = await to_thread(self._vault.conversations.get, self.session_id) or []
        first = 0 if limit is None else max(0, len(messages) - limit)
        return list(map(_item_in, messages[first:]))

    async def add_items(self, items: list[agents.TResponseInputItem]) -> None:
        # The item rides along under a key that `message_text` does not read.
        if messages := [as_message(item) | {"item": plain(item)} for item in items]:
            await to_thread(self._vault.conversations.append, self.session_id, messages)

    async def pop_item(self) -> agents.TResponseInputItem | None:
        return await to_thread(self._pop)

    async def clear_session(self) -> None:
        await to_thread(self._vault.conversations.delete, self.session_id)

    def _pop(self) -> agents.TResponseInputItem | None:
        with self._vault.write() as writer:
            conversation = find_conversation(writer, self.session_id)
            stored = stored_messages(writer, conversation) if conversation else ()
            if not stored:
                return None
            save_messages(writer, self.session_id, [message.body for message in stored[:-1]])
        return _item_in(decode_message(stored[-1].body))


def _item_in(message: Any) -> agents.TResponseInputItem:
    item: agents.TResponseInputItem = message.get("item", message)
    return item
