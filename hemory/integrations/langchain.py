"""Tools for LangChain and LangGraph. Needs the extra `langchain`."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from copy import deepcopy
from itertools import count
from typing import Any, TypedDict
from weakref import WeakKeyDictionary, WeakValueDictionary

from attrs import asdict

from hemory._chats.arriving import record_new
from hemory._chats.shapes.langchain import as_message
from hemory._storage.marks import mark_of
from hemory._toolkit.tool import Caller, Tool, ToolResult, acall_for, call_for
from hemory._values.awaiting import run_async, run_sync
from hemory._values.extras import needs_extra
from hemory._vault import Vault
from hemory.integrations._approval import WaitingCall

with needs_extra("langchain"):
    from langchain_core.messages import (
        AIMessageChunk,
        BaseMessage,
        convert_to_messages,
        messages_from_dict,
    )
    from langchain_core.runnables import RunnableConfig, RunnableLambda, ensure_config
    from langchain_core.tools import BaseTool, StructuredTool, ToolException
    from langgraph.errors import GraphInterrupt
    from langgraph.graph import StateGraph
    from langgraph.runtime import get_runtime
    from langgraph.types import interrupt

__all__ = ["record", "tools"]

# By event loop and node, a future for each call that writes. It is done when the call is.
_calls_of_node: WeakValueDictionary[object, set[asyncio.Future[None]]] = WeakValueDictionary()
# For each run of a node, how often it has made each call so far.
_counts_of_run: WeakKeyDictionary[object, dict[object, Iterator[int]]] = WeakKeyDictionary()


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[BaseTool]:
    """Wrap the tools for LangChain and LangGraph.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one. If it finds its vault with a function,
            that is given the `context` with which the graph was invoked.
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
    def run(**arguments: Any) -> str:
        may_ask = arguments.get("confirm") is not None
        if ask and _is_in_graph() and (may_ask or not _blocks_the_checkpointer()):
            graph, config = _asking_graph(tool, arguments)
            return _text(ToolResult(**graph.invoke({}, config)["result"]))
        return _text(tool.call(arguments, context=_context()))

    async def arun(**arguments: Any) -> str:
        if ask and _is_in_graph():
            graph, config = _asking_graph(tool, arguments)
            async with _stopping_with_the_others():
                state = await graph.ainvoke({}, config)
            return _text(ToolResult(**state["result"]))
        return _text(await tool.acall(arguments, context=_context()))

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


def _is_in_graph() -> bool:
    return "langgraph_node" in ensure_config().get("metadata", {})


def _blocks_the_checkpointer() -> bool:
    """Whether this thread runs an async checkpointer's loop, so that it could save nothing."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return False
    parts = ensure_config()["configurable"].values()
    return any(getattr(each, "loop", None) is loop for each in parts)


def _context() -> Any:
    return get_runtime().context if _is_in_graph() else None


class _Asking(TypedDict, total=False):
    impact: str | None
    result: dict[str, Any]


def _asking_graph(tool: Tool, arguments: dict[str, Any]) -> tuple[Any, RunnableConfig]:
    """Make a graph of two steps for one call: work out the impact, and then ask and act.

    Resuming runs a node again from the top, with all its calls. But a graph inside it has
    checkpoints of its own, so the impact is worked out once and a finished call is not repeated.
    Unlike a `@task`, it needs none of the outer graph's threads, which may all be waiting.
    """
    config = ensure_config()
    place = config["configurable"]["checkpoint_ns"], config["metadata"].get("lc_tool_call_id")
    call = WaitingCall(tool, str(place), arguments, _context())

    def decided(state: _Asking) -> Caller:
        if (impact := state["impact"]) is None:
            return call.unasked()
        answer = interrupt({"tool": tool.name, "arguments": arguments, "impact": impact})
        return call.answered(_is_yes(answer), impact)

    def look(state: _Asking) -> _Asking:
        return {"impact": run_sync(call.ask())}

    async def alook(state: _Asking) -> _Asking:
        return {"impact": await run_async(call.ask())}

    def act(state: _Asking) -> _Asking:
        return {"result": asdict(call_for(tool, arguments, decided(state)))}

    async def aact(state: _Asking) -> _Asking:
        return {"result": asdict(await acall_for(tool, arguments, decided(state)))}

    steps = [("look", RunnableLambda(look, alook)), ("act", RunnableLambda(act, aact))]
    graph = StateGraph(_Asking).add_sequence(steps).set_entry_point("look").compile(name="hemory")
    return graph, _numbered(config, repr((tool.name, place, arguments)))


@asynccontextmanager
async def _stopping_with_the_others() -> AsyncIterator[None]:
    """Hold an interrupt back until the node's other calls have finished or stopped too.

    An async `ToolNode` ends at its first interrupt. A call that was still making its change would
    lose its answer, and on resuming tell the model that it had failed.
    """
    loop, node = asyncio.get_running_loop(), ensure_config()["configurable"]["checkpoint_ns"]
    calls = _calls_of_node.setdefault((loop, node), set())
    calls.add(own := loop.create_future())
    try:
        try:
            yield
        finally:
            own.set_result(None)
    except GraphInterrupt:
        while running := [each for each in calls if not each.done()]:
            await asyncio.wait(running)
        raise


def _numbered(config: RunnableConfig, call: str) -> RunnableConfig:
    """Give a call's inner graph a number that is the same each time its node runs.

    LangGraph finds an inner graph's checkpoints by its number. But it numbers them as they start,
    and parallel calls start in any order. Equal calls are told apart by counting them.
    """

    def renumbered(scratchpad: Any) -> Any:
        # A resumed node gets a new `get_null_resume`, and a retried one a new `interrupt_counter`.
        counts = _counts_of_run.setdefault(scratchpad.get_null_resume, {})
        earlier = next(counts.setdefault((scratchpad.interrupt_counter, call), count()))
        number = mark_of(call, str(earlier))
        return dataclasses.replace(scratchpad, subgraph_counter=lambda: number)

    configurable = {
        name: renumbered(each) if hasattr(each, "subgraph_counter") else each
        for name, each in config["configurable"].items()
    }
    return {**config, "configurable": configurable}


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
