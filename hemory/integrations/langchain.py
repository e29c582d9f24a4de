"""Tools for LangChain and LangGraph. Needs the extra `langchain`.

LangGraph runs a node again from the top whenever it is resumed or retried. Two things make that
safe, and both use only its public API:

- Each writing call has an id that is the same on every run of its node. If an id is repeated, the
  vault returns the first call's result and does not write again.
- A person is asked for approval inside a small inner graph. Its checkpoint holds the call's id, the
  *impact* (a sentence that says what the call would change) and the person's answer. So an approval
  can never reach another call, or another tool's `interrupt`.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from typing import Any, TypedDict

from attrs import evolve

from hemory._chats.histories import record_new
from hemory._chats.providers import from_langchain
from hemory._core.errors import needs_extra
from hemory._core.system import Steps, run_async, run_sync
from hemory._storage.queries import hash_key
from hemory._tools.declaration import Caller
from hemory._tools.toolkit import Tool, ToolResult, acall_for, call_for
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


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[BaseTool]:
    """Wrap the tools for LangChain and LangGraph.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one. If the toolkit gets its vault from a
            function, that function receives the `context` with which the graph was invoked.
        ask: Whether a change that needs confirmation interrupts the graph, which then needs a
            checkpointer. Show `interrupt.value["impact"]`, and resume with `Command(resume=True)`
            or `Command(resume=False)`.
            If false, confirmation is left to the toolkit's `approve`, or else to the model.

    Returns:
        The `tools` of `create_agent` or of a `ToolNode`.
    """
    return [_native(tool, ask) for tool in toolkit]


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
        tags: Tags to add to the conversation, for use in filters.

    Returns:
        How many messages were new.

    Raises:
        InvalidInputError: The id is not allowed, or a message cannot be stored.
        VaultError: The storage failed, or is read-only.
    """
    history = map(from_langchain, _whole_messages(messages))
    return record_new(vault, conversation_id, history, redact=redact, tags=tags)


def _native(tool: Tool, ask: bool) -> BaseTool:
    """Wrap one tool. Only a writing call inside a graph needs an id, or can ask a person."""

    def run(**arguments: Any) -> str:
        if tool.read_only or not _is_in_graph():
            return _text(tool.call(arguments, context=_context()))
        node = _NodeRun.current()
        call = node.identified(tool, arguments)
        if not (ask and arguments.get("confirm")):
            return _text(call_for(tool, arguments, Caller(call.context, call_id=call.id)))
        with node.lock, node.asking():
            while not node.has_answer(call):
                node.keep(_asking_graph(call).invoke({}, _inner_config()))
            return _text(call_for(tool, arguments, node.caller_for(call)))

    async def arun(**arguments: Any) -> str:
        if tool.read_only or not _is_in_graph():
            return _text(await tool.acall(arguments, context=_context()))
        node = _NodeRun.current()
        call = node.identified(tool, arguments)
        if not (ask and arguments.get("confirm")):
            return _text(await acall_for(tool, arguments, Caller(call.context, call_id=call.id)))
        async with node.async_lock:
            with node.asking():
                while not node.has_answer(call):
                    node.keep(await _asking_graph(call).ainvoke({}, _inner_config()))
                return _text(await acall_for(tool, arguments, node.caller_for(call)))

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


def _context() -> Any:
    """Return the `context` with which the graph was invoked, or None outside a graph."""
    return get_runtime().context if _is_in_graph() else None


class _Question(TypedDict, total=False):
    """The state of an inner graph, which asks a person about one call."""

    call_id: str | None
    shown: dict[str, Any]  # the value of the interrupt. Its impact is None if nobody need be asked
    is_approved: bool


class _NodeRun:
    """What the writing calls in one run of a node share. They may be in several threads."""

    _shared_lock = threading.Lock()

    def __init__(self, execution: object) -> None:
        self._execution = execution
        # Calls that may ask take turns, so that a node has only one open question.
        self.lock, self.async_lock = threading.Lock(), asyncio.Lock()
        self._call_counts: Counter[str] = Counter()
        self._decided: dict[str | None, _Question] = {}
        self._open_question: Any = None  # the arguments of the `GraphInterrupt` that asks it

    @classmethod
    def current(cls) -> "_NodeRun":
        """Return the state of the node that is running, which is fresh each time that it runs.

        A node keeps its task id when it is run again, but LangGraph makes a new `ExecutionInfo`.
        """
        execution = get_runtime().execution_info
        if execution is None:
            raise RuntimeError("LangGraph gives no execution_info, so a write might be repeated")
        with cls._shared_lock:
            latest = _latest_run_of(execution.task_id)
            if not latest or latest[0]._execution is not execution:
                latest[:] = [cls(execution)]
            return latest[0]

    def identified(self, tool: Tool, arguments: dict[str, Any]) -> WaitingCall:
        """Give a call an id that is the same each time that its node runs.

        The id is a hash of the node, the model's id for the call, the tool and the arguments. Calls
        that are equal in all of those are told apart by counting them.
        """
        config = ensure_config()
        origin = config["configurable"]["checkpoint_ns"], config["metadata"].get("lc_tool_call_id")
        call = repr((origin, tool.name, sorted(arguments.items())))
        with self._shared_lock:
            self._call_counts[call] += 1
            id = hash_key(call, str(self._call_counts[call]))
        return WaitingCall(tool, str(id), arguments, _context())

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Once a call has interrupted the node to ask, raise that interrupt in each later call."""
        if self._open_question:
            raise GraphInterrupt(*self._open_question)
        try:
            yield
        except GraphInterrupt as stop:
            self._open_question = stop.args
            raise

    def keep(self, question: _Question) -> None:
        """Note the final state of an inner graph, which may be about any of the node's calls.

        LangGraph matches inner graphs to checkpoints by the order in which they start, and parallel
        calls start in any order. So a call invokes one graph after another until it `has_answer`.
        """
        self._decided[question["call_id"]] = question

    def has_answer(self, call: WaitingCall) -> bool:
        return call.id in self._decided

    def caller_for(self, call: WaitingCall) -> Caller:
        """Give the person's answer about a call in the form that the tool takes."""
        question = self._decided[call.id]
        impact = question["shown"]["impact"]
        caller = call.answered(question["is_approved"], impact) if impact else call.unasked()
        return evolve(caller, call_id=call.id)


@lru_cache(maxsize=10_000)
def _latest_run_of(task_id: str) -> list[_NodeRun]:
    """Return a list that holds the task's latest `_NodeRun`, and is empty at first.

    LangGraph does not say when a node ends, so the cache's limit is what frees old ones.
    """
    return []


def _asking_graph(call: WaitingCall) -> Any:
    """Make a graph of two steps: work out the impact, and ask about it.

    A resumed graph skips its finished steps, so the impact is the one that the person saw. Unlike
    a `@task`, it needs none of the outer graph's threads, which may all be waiting.
    """

    def looking() -> Steps[_Question]:
        impact = yield from call.ask()
        shown = {"tool": call.tool.name, "arguments": call.arguments, "impact": impact}
        return {"call_id": call.id, "shown": shown}

    async def alook(state: _Question) -> _Question:
        return await run_async(looking())

    def ask(state: _Question) -> _Question:
        shown = state["shown"]
        return {"is_approved": bool(shown["impact"]) and _is_yes(interrupt(shown))}

    look = RunnableLambda(lambda state: run_sync(looking()), alook)
    graph = StateGraph(_Question).add_node("look", look).add_node("ask", ask)
    return graph.set_entry_point("look").add_edge("look", "ask").compile(name="hemory")


def _inner_config() -> RunnableConfig:
    """Keep our checkpoints apart from those of any other graph that the node invokes."""
    config = ensure_config()
    namespace = f"{config['configurable']['checkpoint_ns']}|hemory"
    return {**config, "configurable": {**config["configurable"], "checkpoint_ns": namespace}}


def _is_yes(answer: object) -> bool:
    """Accept only True, or an approval in the form that `HumanInTheLoopMiddleware` takes."""
    return answer is True or answer in ({"type": "approve"}, {"decisions": [{"type": "approve"}]})


def _text(result: ToolResult) -> str:
    """Return a result's text. An error is raised, so that LangChain gives it the status `error`."""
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
