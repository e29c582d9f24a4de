"""Tools for LangChain and LangGraph. Needs the extra `langchain`."""

from asyncio import to_thread
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from hemory._chats.arriving import record_new
from hemory._chats.shapes.langchain import as_message
from hemory._toolkit.tool import Tool, ToolResult
from hemory._tools.writing import Approval, declined
from hemory._values.extras import needs_extra
from hemory._vault import Vault

with needs_extra("langchain"):
    from langchain_core.messages import (
        AIMessageChunk,
        BaseMessage,
        convert_to_messages,
        messages_from_dict,
    )
    from langchain_core.runnables import ensure_config
    from langchain_core.tools import BaseTool, StructuredTool, ToolException
    from langgraph.func import task
    from langgraph.types import interrupt

__all__ = ["record", "tools"]


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[BaseTool]:
    """Wrap the tools for LangChain and LangGraph.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one.
        ask: Whether a change that needs confirmation interrupts the graph, which then needs a
            checkpointer. Show `interrupt.value["impact"]`, and resume with `Command(resume=True)`
            or `Command(resume=False)`.
            If false, confirmation is left to the toolkit's `approve`, or else to the model.

    Returns:
        The `tools` of `create_agent` or of a `ToolNode`.
    """
    return [_native(tool, ask and not tool.read_only) for tool in toolkit]


def record(
    vault: Vault,
    conversation_id: str,
    messages: Iterable[Any],
    *,
    redact: bool = True,
    tags: Iterable[str] | None = None,
) -> int:
    """Store what is new in a conversation, so that `transcript_search` can find it.

    Pass the whole history after each run. Nothing that is stored is removed, and nothing that was
    erased comes back.

    Args:
        vault: The vault to change.
        conversation_id: The id under which to store it.
        messages: The `messages` of a graph's state, in any form that LangChain converts.
        redact: Whether to take credentials out before storing.
        tags: Words by which to select it. They are added to those that it has.

    Returns:
        How many messages were new.

    Raises:
        InvalidInputError: The id is not allowed, or a message cannot be stored.
        VaultError: The storage failed, or is read-only.
    """
    return record_new(
        vault, conversation_id, map(as_message, _whole_messages(messages)), redact=redact, tags=tags
    )


def _native(tool: Tool, ask: bool) -> BaseTool:
    def can_ask(arguments: dict[str, Any]) -> bool:
        in_graph = "langgraph_node" in ensure_config().get("metadata", {})
        return ask and in_graph and arguments.get("confirm") is not None

    def run(**arguments: Any) -> str:
        if not can_ask(arguments):
            return _text(tool.call(arguments))
        shown, approved = _decision(tool, arguments)
        if shown and not approved:
            return declined(shown).text
        return _text(tool.call(arguments, approve=Approval(shown)))

    async def arun(**arguments: Any) -> str:
        if not can_ask(arguments):
            return _text(await tool.acall(arguments))
        shown, approved = await to_thread(_decision, tool, arguments)
        if shown and not approved:
            return declined(shown).text
        return _text(await tool.acall(arguments, approve=Approval(shown)))

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=_with_nulls(tool.input_schema),
        func=run,
        coroutine=arun,
        handle_tool_error=True,
    )


def _with_nulls(schema: dict[str, Any]) -> dict[str, Any]:
    """Let each optional argument be null, which a tool reads as left out.

    Binding with `strict=True` makes every argument required. A model would then have to send some
    text for each, and an empty `notes` would clear a person's notes.
    """
    schema = deepcopy(schema)
    for name, argument in schema["properties"].items():
        if name not in schema["required"]:
            described = {"description": argument.pop("description")}
            schema["properties"][name] = {"anyOf": [argument, {"type": "null"}], **described}
    return schema


def _decision(tool: Tool, arguments: dict[str, Any]) -> tuple[str | None, bool]:
    """The impact that the person saw, if there was one, and whether they approved it.

    Resuming runs a tool again from the top. The inner task's result is checkpointed, so the answer
    meets the impact that was shown, whatever the vault holds by then. The outer task keeps the two
    together when one node runs several calls.
    """

    @task
    def hemory_impact() -> str | None:
        return tool.impact(arguments)

    @task
    def hemory_approval() -> tuple[str | None, bool]:
        impact = hemory_impact().result()
        question = {"tool": tool.name, "arguments": arguments, "impact": impact}
        return impact, impact is not None and _is_yes(interrupt(question))

    shown, approved = hemory_approval().result()
    return shown, approved


def _is_yes(answer: object) -> bool:
    """True, or an approval as `HumanInTheLoopMiddleware` takes it."""
    return answer is True or answer in ({"type": "approve"}, {"decisions": [{"type": "approve"}]})


def _text(result: ToolResult) -> str:
    if result.is_error:
        raise ToolException(result.text)
    return result.text


def _whole_messages(given: Iterable[Any]) -> Iterator[BaseMessage]:
    """Read any form of message, and add up the chunks of one that was streamed."""
    pending: BaseMessage | None = None
    for each in given:
        is_dumped = isinstance(each, dict) and "data" in each
        native = (messages_from_dict if is_dumped else convert_to_messages)([each])[0]
        if (
            isinstance(pending, AIMessageChunk)
            and isinstance(native, AIMessageChunk)
            and pending.chunk_position != "last"
        ):
            native = pending + native
        elif pending is not None:
            yield pending
        pending = native
    if pending is not None:
        yield pending
