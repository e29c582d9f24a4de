"""Tools for Pydantic AI. Needs the extra `pydantic-ai`."""

from collections.abc import Iterable, Iterator
from typing import Any

from hemory._chats.histories import record_new
from hemory._chats.providers import Message, from_pydantic_ai
from hemory._core.errors import needs_extra
from hemory._core.system import run_async
from hemory._tools.declaration import Caller
from hemory._tools.toolkit import Arguments, Tool, acall_for
from hemory._vault import Vault
from hemory.integrations._approval import WaitingCall

with needs_extra("pydantic-ai"):
    import pydantic_ai
    from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

__all__ = ["record", "tools"]


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[pydantic_ai.Tool[Any]]:
    """Wrap the tools for Pydantic AI.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one. If the toolkit was built with a function
            in place of a `Vault`, each call passes the run's `deps` to that function to get one.
        ask: Whether a change that needs confirmation ends the run with `DeferredToolRequests`. Show
            the user its `metadata[tool_call_id]["impact"]`, a sentence saying what would change.
            If false, the toolkit's `approve` callback decides. Without that callback, the model can
            confirm the change itself by passing `confirm=true`.

    Returns:
        The `tools` of an `Agent`.
    """
    return [_native(tool, ask and not tool.read_only) for tool in toolkit]


def record(
    vault: Vault,
    conversation_id: str,
    messages: Iterable[ModelMessage],
    *,
    redact: bool = True,
    tags: Iterable[str] | None = None,
) -> int:
    """Store what is new in a conversation, so that `transcript_search` can find it.

    Pass the whole history after each run. Stored messages are kept even if the history has dropped
    them. Messages erased from the vault are not stored again, even if the history still has them.

    Args:
        vault: The vault to change.
        conversation_id: The id under which to store it.
        messages: What `result.all_messages()` gives.
        redact: Whether to take credentials out before storing.
        tags: Tags to filter conversations by. They are added to the conversation's existing tags.

    Returns:
        How many messages were new.

    Raises:
        InvalidInputError: The id is not allowed, or a message cannot be stored.
        VaultError: The storage failed, or is read-only.
    """
    return record_new(vault, conversation_id, _history(messages), redact=redact, tags=tags)


def _history(messages: Iterable[ModelMessage]) -> Iterator[Message]:
    """Convert Pydantic AI's messages, by way of their JSON form, to those that a vault stores."""
    given = ModelMessagesTypeAdapter.validate_python(list(messages))
    # Leave out `metadata`: it is never sent to the model, and may not be serialisable as JSON.
    unsent: Any = {"__all__": {"metadata": True, "parts": {"__all__": {"metadata"}}}}
    for dumped in ModelMessagesTypeAdapter.dump_python(given, mode="json", exclude=unsent):
        yield from from_pydantic_ai(dumped)


def _native(tool: Tool, ask: bool) -> pydantic_ai.Tool[Any]:
    async def run(context: pydantic_ai.RunContext[Any], /, **arguments: Any) -> str:
        caller = await _asked(tool, context, arguments) if ask else Caller(context.deps)
        result = await acall_for(tool, arguments, caller)
        if result.is_error:
            raise pydantic_ai.ToolFailed(result.text)
        return result.text

    return pydantic_ai.Tool.from_schema(
        run,
        tool.name,
        tool.description,
        tool.input_schema,
        takes_ctx=True,
        sequential=not tool.read_only,
    )


async def _asked(tool: Tool, context: pydantic_ai.RunContext[Any], arguments: Arguments) -> Caller:
    """Return the `Caller` to run a call with, or raise `ApprovalRequired` to ask a person first."""
    call = WaitingCall(tool, context.tool_call_id, arguments, context.deps)
    if context.tool_call_approved:
        return call.answered(True, (context.tool_call_metadata or {}).get("impact"))
    if impact := await run_async(call.ask()):
        raise pydantic_ai.ApprovalRequired({"impact": impact})
    return call.unasked()
