"""Each framework's own agent loop, with a script in place of the model.

A script is a generator that yields `(tool, arguments)` and is sent the text that the model would
read. `person(impact)` answers each request for approval. A loop returns the error flags that the
model saw, where the framework has them, and a function that records its history into a vault.
"""

import asyncio
import itertools
import sys
from functools import partial

import pytest


class Model:
    def __init__(self, script):
        self.script = script
        self.ids = (f"call-{n}" for n in itertools.count())
        self.flags = []
        self.begun = False

    def next_call(self, last_result, flag=None):
        """The id, tool and arguments of the next call, or None at the end of the script."""
        if self.begun:
            self.flags.append(flag)
        sent, self.begun = last_result if self.begun else None, True
        try:
            return next(self.ids), *self.script.send(sent)
        except StopIteration:
            return None


def openai_agents_loop(toolkit, script, person, **options):
    agents = pytest.importorskip("agents")
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    from hemory.integrations import openai, openai_agents

    agents.set_tracing_disabled(True)
    model = Model(script)

    def respond(call):
        step = model.next_call(call.input[-1].get("output"))
        return [function_call(*step[1:], call_id=step[0]) if step else assistant_message("Done.")]

    async def run():
        scripted = ScriptedModel([ModelStep.respond(respond) for _ in range(20)])
        tools = openai_agents.tools(toolkit, **options)
        agent = agents.Agent(name="a", model=scripted, tools=tools)
        result = await agents.Runner.run(agent, "Begin, please.", max_turns=20)
        while result.interruptions:
            state = await agents.RunState.from_json(agent, result.to_state().to_json())
            for item in state.get_interruptions():
                approved = person(await openai_agents.impact(toolkit, item))
                (state.approve if approved else state.reject)(item)
            result = await agents.Runner.run(agent, state)
        return result.to_input_list()

    history = asyncio.run(run())
    return None, partial(openai.record, items=history)


def pydantic_ai_loop(toolkit, script, person, **options):
    framework = pytest.importorskip("pydantic_ai")
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from hemory.integrations import pydantic_ai

    model = Model(script)

    def respond(messages, info):
        last = messages[-1].parts[-1]
        step = model.next_call(last.content, getattr(last, "outcome", None) == "failed")
        return ModelResponse([ToolCallPart(*step[1:], step[0]) if step else TextPart("Done.")])

    async def run():
        tools, pending = pydantic_ai.tools(toolkit, **options), framework.DeferredToolRequests
        agent = framework.Agent(FunctionModel(respond), tools=tools, output_type=[str, pending])
        result = await agent.run("Begin, please.")
        while isinstance(result.output, pending):
            approvals = {
                id: person(shown["impact"]) for id, shown in result.output.metadata.items()
            }
            answers = framework.DeferredToolResults(approvals=approvals)
            result = await agent.run(
                message_history=result.all_messages(), deferred_tool_results=answers
            )
        return result.all_messages()

    history = asyncio.run(run())
    return model.flags, partial(pydantic_ai.record, messages=history)


def langchain_loop(toolkit, script, person, *, on_event_loop=False, **options):
    pytest.importorskip("langchain")
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from hemory.integrations import langchain

    model, saver = Model(script), InMemorySaver()

    class Scripted(BaseChatModel):
        @property
        def _llm_type(self):
            return "scripted"

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, stop=None, run_manager=None, **options):
            step = model.next_call(
                messages[-1].text, getattr(messages[-1], "status", "") == "error"
            )
            calls = [dict(zip(("id", "name", "args"), step, strict=True))] if step else []
            answer = AIMessage("" if step else "Done.", tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=answer)])

    def invoke(given):
        # A new agent each time, so that only the checkpoint carries anything over.
        agent = create_agent(
            Scripted(), tools=langchain.tools(toolkit, **options), checkpointer=saver
        )
        thread = {"configurable": {"thread_id": "1"}}
        return (
            asyncio.run(agent.ainvoke(given, thread))
            if on_event_loop
            else agent.invoke(given, thread)
        )

    state = invoke({"messages": [("user", "Begin, please.")]})
    while "__interrupt__" in state:
        state = invoke(Command(resume=person(state["__interrupt__"][0].value["impact"])))
    return model.flags, partial(langchain.record, messages=state["messages"])


def mcp_loop(served, script, person, *, legacy=False, **options):
    """`served` is a toolkit to serve in this process, or the arguments of `hemory mcp`."""
    mcp = pytest.importorskip("mcp")
    from hemory.integrations.mcp import server

    model = Model(script)

    async def elicit(context, question):
        if person(question.message):
            return mcp.types.ElicitResult(action="accept", content={"approve": True})
        return mcp.types.ElicitResult(action="decline")

    async def run():
        if isinstance(served, list):
            target = mcp.StdioServerParameters(
                command=sys.executable, args=["-m", "hemory", "mcp", *served]
            )
        else:
            target = server(served, **options)
        mode = {"mode": "legacy"} if legacy else {}
        async with mcp.Client(target, elicitation_callback=person and elicit, **mode) as client:
            assert client.protocol_version == ("2025-11-25" if legacy else "2026-07-28")
            step = model.next_call(None)
            while step:
                result = await client.call_tool(*step[1:])
                step = model.next_call(result.content[0].text, bool(result.is_error))

    asyncio.run(run())
    return model.flags, None


FRAMEWORKS = {
    "openai-agents": openai_agents_loop,
    "pydantic-ai": pydantic_ai_loop,
    "langchain": langchain_loop,
    "langchain-async": partial(langchain_loop, on_event_loop=True),
}
MCP = {"mcp-2026": mcp_loop, "mcp-2025": partial(mcp_loop, legacy=True)}
