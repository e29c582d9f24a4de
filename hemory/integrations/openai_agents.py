"""Tools and a `Session` for the OpenAI Agents SDK. Needs the extra `openai-agents`."""

from asyncio import to_thread
from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

from hemory._chats.messages import decode_message
from hemory._chats.shapes.blocks import converted, plain
from hemory._chats.shapes.openai import as_message
from hemory._chats.storing import find_conversation, pop_message, read_messages
from hemory._storage.lookup import messages_of
from hemory._toolkit.tool import Tool
from hemory._toolkit.toolkit import Toolkit
from hemory._tools.writing import Approval
from hemory._values.extras import needs_extra
from hemory._values.names import read_conversation_id
from hemory._vault import Vault
from hemory.integrations._approval import ShownImpacts, call_key

with needs_extra("openai-agents"):
    import agents
    from agents.memory import SessionSettings
    from agents.memory.session_settings import coerce_session_settings, resolve_session_limit
    from agents.tool_context import ToolContext

__all__ = ["VaultSession", "impact", "tools"]

_shown = ShownImpacts()


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[agents.Tool]:
    """Wrap the tools for the OpenAI Agents SDK.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one.
        ask: Whether a change that needs confirmation interrupts the run. See `impact` for what to
            show. If false, confirmation is left to the toolkit's `approve`, or else to the model.

    Returns:
        The `tools` of an `Agent`.
    """
    return [_function_tool(tool, ask and not tool.read_only) for tool in toolkit]


async def impact(toolkit: Toolkit, interruption: agents.ToolApprovalItem) -> str | None:
    """Say what an interrupted call would change, so that it can be shown to the person.

    Their approval will then hold for this impact and for no other.

    Args:
        toolkit: The toolkit whose tools the agent has.
        interruption: One of the run's `interruptions`.

    Returns:
        A sentence. It is None if the call is another tool's, or needs no confirmation any more.
    """
    if interruption.name is None or interruption.name not in toolkit:
        return None
    tool, arguments = toolkit[interruption.name], interruption.arguments or "{}"
    now = await to_thread(tool.impact, arguments)
    if now is not None:
        _shown.note(tool, call_key(interruption.call_id, arguments), now)
    return now


def _is_approved(context: ToolContext[Any]) -> bool:
    """Ask about this very call, since the SDK files a decision under its agent and namespace."""
    if context.agent is None or context.tool_call is None:  # it was invoked outside a run
        return context.is_tool_approved(context.qualified_tool_name, context.tool_call_id) is True
    call = agents.ToolApprovalItem(cast(agents.Agent[Any], context.agent), context.tool_call)
    status = context.get_approval_status(
        context.tool_name,
        context.tool_call_id,
        tool_namespace=call.tool_namespace,
        tool_lookup_key=call.tool_lookup_key,
        current_invocation=call,
    )
    return status is True


def _function_tool(tool: Tool, ask: bool) -> agents.FunctionTool:
    async def needs_approval(_: object, arguments: dict[str, Any], call_id: str) -> bool:
        call = call_key(call_id, arguments)
        # This runs again on resuming. A call that was asked about waits for its answer.
        if _shown.get(tool, call) is None and (now := await to_thread(tool.impact, arguments)):
            _shown.note(tool, call, now)
        return _shown.get(tool, call) is not None

    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        if not ask:
            return (await tool.acall(arguments)).text
        shown = _shown.take(tool, call_key(context.tool_call_id, arguments))
        approved = _is_approved(context)
        return (await tool.acall(arguments, approve=Approval(shown if approved else None))).text

    return agents.FunctionTool(
        name=tool.name,
        description=tool.description,
        params_json_schema=tool.input_schema,
        on_invoke_tool=invoke,
        strict_json_schema=False,  # the SDK's strict form would leave no argument optional
        needs_approval=needs_approval if ask else False,
    )


class VaultSession:
    """A `Session` of the Agents SDK that is kept in a vault, where `transcript_search` finds it.

    Its methods raise `VaultError` if the storage fails.

    Args:
        vault: The vault to keep it in.
        session_id: The id of its conversation. Use one that `record` does not use.
        session_settings: The SDK's settings or a dict of them, whose `limit` is the default of
            `get_items`.

    Raises:
        InvalidInputError: No conversation can have that id.
    """

    def __init__(
        self,
        vault: Vault,
        session_id: str,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self._vault = vault
        self.session_id = read_conversation_id(session_id)
        self.session_settings: SessionSettings | None = SessionSettings()
        if session_settings is not None:
            self.session_settings = coerce_session_settings(session_settings)

    async def get_items(self, limit: int | None = None) -> list[agents.TResponseInputItem]:
        """Return the last `limit` items as they were added, oldest first. A negative one is all."""
        limit = resolve_session_limit(limit, self.session_settings)
        return await to_thread(self._last_items, None if limit is None or limit < 0 else limit)

    async def add_items(self, items: list[agents.TResponseInputItem]) -> None:
        """Add `items` to the end of the session."""
        # Each message also keeps its original item, under a key that searches do not read.
        if messages := converted(as_message(item) | {"item": plain(item)} for item in items):
            await to_thread(self._vault.conversations.append, self.session_id, messages)

    async def pop_item(self) -> agents.TResponseInputItem | None:
        """Remove the last item and return it. Return None if the session is empty."""
        return await to_thread(self._pop)

    async def clear_session(self) -> None:
        """Delete the session with all its items."""
        await to_thread(self._vault.conversations.delete, self.session_id)

    def _last_items(self, limit: int | None) -> list[agents.TResponseInputItem]:
        with self._vault.read() as reader:
            conversation = find_conversation(reader, self.session_id)
            if conversation is None:
                return []
            start = 0 if limit is None else max(0, conversation.size - limit)
            if not conversation.gap_count:
                return list(map(_item_in, read_messages(reader, conversation, start)))
            stored = messages_of(reader, conversation.number)
        items = {each.position: _item_in(decode_message(each.body)) for each in stored}
        whole = _without_halves(items, conversation.size)
        return whole if limit is None else whole[max(0, len(whole) - limit) :]

    def _pop(self) -> agents.TResponseInputItem | None:
        with self._vault.write() as writer:
            last = pop_message(writer, self.session_id)
        return None if last is None else _item_in(decode_message(last.body))


def _item_in(message: Any) -> agents.TResponseInputItem:
    item: agents.TResponseInputItem = message.get("item", message)
    return item


def _without_halves(items: dict[int, Any], size: int) -> list[agents.TResponseInputItem]:
    """Leave out what lost its other half to an erasure, since a provider would refuse it.

    That is a result without its call, a call without its result, and reasoning that led to either.
    """
    last_gap = max(position for position in range(size) if position not in items)
    calls = Counter(item.get("call_id") for item in items.values())
    kept: dict[int, Any] = {}
    for position, item in reversed(items.items()):
        is_half = bool(item.get("call_id")) and calls[item["call_id"]] == 1
        is_waiting = position > last_gap and not str(item.get("type")).endswith("_output")
        leads_nowhere = item.get("type") == "reasoning" and position + 1 not in kept
        if not ((is_half and not is_waiting) or (leads_nowhere and position + 1 < size)):
            kept[position] = item
    return list(reversed(kept.values()))
