"""Runs of each framework that stop to ask, and go on from nothing but what they have saved.

`stop(toolkit, call, user)` gives the impact to show and some bytes. `go_on(toolkit, saved, user)`
approves, and gives the tool's answer. Each makes a new agent, as a request to a service would.
Run as a program, this module goes on in a process of its own.
"""

import asyncio
import json
import pickle
import sys
from pathlib import Path

import pytest

from hemory import SQLiteVault, Toolkit


class OpenAIAgents:
    def __init__(self):
        self.agents = pytest.importorskip("agents")
        self.agents.set_tracing_disabled(True)

    async def stop(self, toolkit, call, user=None):
        from agents.testing import function_call

        from hemory.integrations.openai_agents import impact

        agent = self._agent(toolkit, function_call(*call, call_id="1"))
        result = await self.agents.Runner.run(agent, "Go.", context={"user": user})
        shown = await impact(toolkit, result.interruptions[0], context={"user": user})
        return shown, result.to_state().to_string().encode()

    async def go_on(self, toolkit, saved, user=None):
        from agents.testing import assistant_message

        from hemory.integrations.openai_agents import impact

        agent = self._agent(toolkit, assistant_message("Done."))
        state = await self.agents.RunState.from_json(
            agent, json.loads(saved), context_override={"user": user}
        )
        (asked,) = state.get_interruptions()
        await impact(toolkit, asked, context={"user": user})  # which must not renew the question
        state.approve(asked)
        return (await self.agents.Runner.run(agent, state)).to_input_list()[-2]["output"]

    def _agent(self, toolkit, step):
        from agents.testing import ScriptedModel

        from hemory.integrations.openai_agents import tools

        return self.agents.Agent("a", model=ScriptedModel([[step]]), tools=tools(toolkit))


class PydanticAI:
    def __init__(self, with_metadata):
        self.framework, self.with_metadata = pytest.importorskip("pydantic_ai"), with_metadata

    async def stop(self, toolkit, call, user=None):
        agent = self._agent(toolkit, self.framework.ToolCallPart(*call, "1"))
        result = await agent.run("Go.", deps={"user": user})
        metadata = result.output.metadata
        return metadata["1"]["impact"], pickle.dumps([result.all_messages_json(), metadata])

    async def go_on(self, toolkit, saved, user=None):
        history, metadata = pickle.loads(saved)
        result = await self._agent(toolkit, self.framework.TextPart("Done.")).run(
            message_history=self.framework.ModelMessagesTypeAdapter.validate_json(history),
            deferred_tool_results=self.framework.DeferredToolResults(
                approvals={"1": True}, metadata=metadata if self.with_metadata else {}
            ),
            deps={"user": user},
        )
        return result.all_messages()[-2].parts[0].content

    def _agent(self, toolkit, part):
        from pydantic_ai.models.function import FunctionModel

        from hemory.integrations.pydantic_ai import tools

        model = FunctionModel(lambda *_: self.framework.ModelResponse([part]))
        outputs = [str, self.framework.DeferredToolRequests]
        return self.framework.Agent(model, tools=tools(toolkit), output_type=outputs)


class LangGraph:
    def __init__(self, is_async):
        pytest.importorskip("langchain")
        self.is_async = is_async

    async def stop(self, toolkit, call, user=None):
        from langchain_core.messages import AIMessage
        from langgraph.checkpoint.memory import InMemorySaver

        message = AIMessage("", tool_calls=[{"id": "1", "name": call[0], "args": call[1]}])
        given, saver = {"messages": [("user", "Go.")]}, InMemorySaver()
        state = await self._invoke(toolkit, message, saver, given, user)
        saved = [
            {k: dict(each) for k, each in saver.storage["t"].items()},
            saver.writes,
            saver.blobs,
        ]
        return state["__interrupt__"][0].value["impact"], pickle.dumps(list(map(dict, saved)))

    async def go_on(self, toolkit, saved, user=None):
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command

        saver = InMemorySaver()
        parts = saver.storage["t"], saver.writes, saver.blobs
        for part, kept in zip(parts, pickle.loads(saved), strict=True):
            part.update(kept)
        state = await self._invoke(toolkit, "Done.", saver, Command(resume=True), user)
        return state["messages"][-2].text

    async def _invoke(self, toolkit, message, saver, given, user):
        from langchain.agents import create_agent

        from hemory.integrations.langchain import tools

        agent = create_agent(scripted_chat_model(message), tools(toolkit), checkpointer=saver)
        config, context = {"configurable": {"thread_id": "t"}, "max_concurrency": 1}, {"user": user}
        if self.is_async:
            return await agent.ainvoke(given, config, context=context)
        return await asyncio.to_thread(agent.invoke, given, config, context=context)


def scripted_chat_model(*messages):
    from langchain_core.language_models import GenericFakeChatModel

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    return Scripted(messages=iter(messages))


class MCP:
    def __init__(self):
        self.mcp = pytest.importorskip("mcp")

    async def stop(self, toolkit, call, user=None):
        ((name, question),) = (await self._call(toolkit, call)).input_requests.items()
        return question.params.message, json.dumps([call, name]).encode()

    async def go_on(self, toolkit, saved, user=None):
        call, name = json.loads(saved)
        yes = self.mcp.types.ElicitResult(action="accept", content={"approve": True})
        return (await self._call(toolkit, call, input_responses={name: yes})).content[0].text

    async def _call(self, toolkit, call, **options):
        from hemory.integrations.mcp import server

        async with self.mcp.Client(server(toolkit), elicitation_callback=pytest.fail) as client:
            return await client.session.call_tool(*call, allow_input_required=True, **options)


WITH_CONTEXT = {
    "openai-agents": OpenAIAgents,
    "pydantic-ai": lambda: PydanticAI(with_metadata=True),
    "pydantic-ai-bare": lambda: PydanticAI(with_metadata=False),
    "langgraph": lambda: LangGraph(is_async=False),
    "langgraph-async": lambda: LangGraph(is_async=True),
}
EVERY = WITH_CONTEXT | {"mcp": MCP}

if __name__ == "__main__":
    framework, path, *files = sys.argv[1:]
    with SQLiteVault(path) as vault:
        for file in files:
            print(asyncio.run(EVERY[framework]().go_on(Toolkit(vault), Path(file).read_bytes())))
