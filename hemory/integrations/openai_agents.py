"""Tools and a `Session` for the OpenAI Agents SDK. Needs the extra `openai-agents`."""

from asyncio import to_thread
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from hemory._chats.chat_storage import find_conversation, pop_message, read_messages
from hemory._chats.messages import decode_message
from hemory._chats.providers import converted, from_openai, plain
from hemory._core.arguments import read_conversation_id
from hemory._core.errors import needs_extra
from hemory._core.system import run_async
from hemory._storage.queries import messages_of
from hemory._storage.transactions import writing
from hemory._tools.declaration import Caller
from hemory._tools.toolkit import Tool, Toolkit, acall_for
from hemory._vault import Vault
from hemory.integrations._approval import WaitingCall

with needs_extra("openai-agents"):
    import agents
    from agents.memory import SessionSettings, await_session_mutation
    from agents.memory.session_settings import coerce_session_settings, resolve_session_limit
    from agents.tool_context import ToolContext

__all__ = ["VaultSession", "impact", "tools"]


T = TypeVar("T")

_OUT_OF_DATE = (
    "The vault has changed since this was asked. Reject it, and have the agent ask again."
)


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[agents.Tool]:
    """Wrap the tools for the OpenAI Agents SDK.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one. If the toolkit has a function that
            finds its vault, the function is passed the run's `context`.
        ask: Whether a change that needs confirmation interrupts the run. See `impact` for what to
            show. If false, confirmation is left to the toolkit's `approve`, or else to the model.

    Returns:
        The `tools` of an `Agent`.
    """
    return [_function_tool(tool, ask and not tool.read_only) for tool in toolkit]


async def impact(
    toolkit: Toolkit, interruption: agents.ToolApprovalItem, *, context: Any = None
) -> str | None:
    """Say what an interrupted call would change, so that it can be shown to the person.

    The *impact* is a sentence that describes the change. An approval is valid only while the
    impact is the same as when the call interrupted the run.

    Args:
        toolkit: A toolkit like the one whose tools the agent has, in any process.
        interruption: One of the run's `interruptions`.
        context: The run's `context`, if the toolkit finds its vault from that.

    Returns:
        The impact, or a sentence which says that the request is out of date. None if the called
        tool is not in `toolkit`.

    Raises:
        VaultError: The storage failed, or no vault was found.
    """
    if interruption.name is None or interruption.name not in toolkit:
        return None
    tool = toolkit[interruption.name]
    call = WaitingCall(tool, interruption.call_id, interruption.arguments, context)
    return await run_async(call.impact_asked_about()) or _OUT_OF_DATE


def _is_approved(context: ToolContext[Any]) -> bool:
    """Tell whether a person approved this very call.

    The SDK files a decision under the agent and the tool's namespace, so a name is not enough.
    """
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
    """Wrap one tool. The SDK calls `needs_approval` first, and stops the run if it says True."""

    async def needs_approval(
        run: agents.RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
    ) -> bool:
        return bool(await run_async(WaitingCall(tool, call_id, arguments, run.context).ask()))

    async def invoke(run: ToolContext[Any], arguments: str) -> str:
        call = WaitingCall(tool, run.tool_call_id, arguments, run.context)
        caller = Caller(run.context)
        if ask:
            caller = call.answered(True) if _is_approved(run) else call.unasked()
        return (await acall_for(tool, arguments, caller)).text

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
        session_id: The id of its conversation. Use one that no other integration's `record`
            function writes to.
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
        """Return the last `limit` items as they were added, oldest first.

        A negative `limit` returns all items.
        """
        limit = resolve_session_limit(limit, self.session_settings)
        return await to_thread(self._last_items, None if limit is None or limit < 0 else limit)

    async def add_items(self, items: list[agents.TResponseInputItem]) -> None:
        """Add `items` to the end of the session."""
        # Each message also keeps its original item, under a key that searches do not read.
        if messages := converted(from_openai(item) | {"item": plain(item)} for item in items):
            await _settled(self._vault.conversations.append, self.session_id, messages)

    async def pop_item(self) -> agents.TResponseInputItem | None:
        """Remove the last item and return it. Return None if the session is empty."""
        return await _settled(self._pop)

    async def clear_session(self) -> None:
        """Delete the session with all its items."""
        await _settled(self._vault.conversations.delete, self.session_id)

    def _last_items(self, limit: int | None) -> list[agents.TResponseInputItem]:
        """Return the last `limit` items.

        An erased message leaves a *gap*: a position with no item. If there are gaps, all items are
        read, so that `_without_halves` can drop the calls and results that lost their partner.
        """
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
        with writing(self._vault) as writer:
            last = pop_message(writer, self.session_id)
        return None if last is None else _item_in(decode_message(last.body))


async def _settled(write: Callable[..., T], *arguments: Any) -> T:
    """Run a write in a thread. A cancelled caller waits for it, as a thread cannot be stopped."""
    return await await_session_mutation(to_thread(write, *arguments))


def _item_in(message: Any) -> agents.TResponseInputItem:
    """Return the SDK's item that `add_items` kept in a message, or else the message itself."""
    item: agents.TResponseInputItem = message.get("item", message)
    return item


def _without_halves(items: dict[int, Any], size: int) -> list[agents.TResponseInputItem]:
    """Leave out each item whose partner was erased, since the model's API would refuse it.

    Such an item is a tool result without its call, a call without its result, or reasoning without
    the item after it. A call after the last gap stays, since its result may be yet to come. `items`
    is keyed by position, and `size` is the number of positions, gaps included.
    """
    last_gap = max(position for position in range(size) if position not in items)
    calls = Counter(item.get("call_id") for item in items.values())
    kept: dict[int, Any] = {}
    for position, item in reversed(items.items()):
        is_half = bool(item.get("call_id")) and calls[item["call_id"]] == 1
        is_waiting = position > last_gap and not str(item.get("type")).endswith("_output")
        lost_next = position + 1 < size and position + 1 not in kept
        leads_nowhere = item.get("type") == "reasoning" and lost_next
        if (is_waiting or not is_half) and not leads_nowhere:
            kept[position] = item
    return list(reversed(kept.values()))
