"""What is particular to one framework."""

import asyncio
import json
import subprocess
import sys

import pytest

from hemory import Toolkit, get_speakers, transcript_search
from tests.helpers import code
from tests.integrations.test_agent_loops import DELETE

ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": "Find kiwi"}]},
    {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "kiwi"},
    {
        "type": "function_call",
        "call_id": "1",
        "name": "shop",
        "arguments": json.dumps({"q": "猕猴桃"}),
    },
    {"type": "function_call_output", "call_id": "1", "output": "three kiwis"},
]


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("langchain", "langchain_core", "langchain"),
        ("mcp", "anyio", "mcp"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(module, package, extra):
    script = f"import sys; sys.modules['{package}'] = None; import hemory.integrations.{module}"
    failed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert f'pip install ".[{extra}]"' in failed.stderr.splitlines()[-1]


def test_a_session_gives_its_items_back_unchanged_and_makes_them_searchable(vault):
    memory = pytest.importorskip("agents.memory")
    from hemory.integrations.openai_agents import VaultSession

    async def use(session):
        assert (await session.get_items(), await session.pop_item()) == ([], None)
        await session.add_items(ITEMS[:1])
        await session.add_items(ITEMS[1:])
        assert await session.get_items() == ITEMS
        assert [await session.get_items(n) for n in (0, 2, 9)] == [[], ITEMS[2:], ITEMS]
        assert (
            await VaultSession(vault, "s", memory.SessionSettings(limit=1)).get_items() == ITEMS[3:]
        )
        assert transcript_search(vault, "kiwi") == "s#0 user: Find kiwi\ns#3 tool: three kiwis"
        assert transcript_search(vault, "猕猴桃").startswith("s#2 assistant")
        assert (await session.pop_item(), await session.get_items()) == (ITEMS[3], ITEMS[:3])
        await session.clear_session()
        assert vault.conversations.list() == []

    assert isinstance(VaultSession(vault, "s"), memory.Session)
    asyncio.run(use(VaultSession(vault, "s")))


def test_an_agent_with_a_session_does_not_find_its_own_searches(vault):
    agents = pytest.importorskip("agents")
    from agents.testing import ScriptedModel, assistant_message, function_call

    from hemory.integrations import openai_agents

    agents.set_tracing_disabled(True)
    vault.conversations.save("earlier", [{"role": "user", "content": "kiwi"}])
    tools = openai_agents.tools(Toolkit(vault, skip_own_calls=True))
    session = openai_agents.VaultSession(vault, "s")
    for id in "12":
        call = function_call("transcript_search", {"query": "kiwi"}, call_id=id)
        agent = agents.Agent(
            "a", model=ScriptedModel([[call], [assistant_message("ok")]]), tools=tools
        )
        result = asyncio.run(agents.Runner.run(agent, "Look.", session=session))
        assert result.new_items[1].output == "earlier#0 user: kiwi"
    assert transcript_search(vault, "kiwi").count("\n") == 4


@pytest.mark.parametrize("with_metadata", [False, True])
def test_pydantic_ai_resumed_elsewhere_needs_the_impact_or_asks_again(week, with_metadata):
    framework = pytest.importorskip("pydantic_ai")
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from hemory.integrations import pydantic_ai

    def run(part, *prompt, **options):
        model = FunctionModel(lambda *_: ModelResponse([part]))
        outputs = [str, framework.DeferredToolRequests]
        agent = framework.Agent(model, tools=pydantic_ai.tools(Toolkit(week)), output_type=outputs)
        return asyncio.run(agent.run(*prompt, **options))

    first = run(ToolCallPart(*DELETE, "1"), "Go.")
    metadata = first.output.metadata if with_metadata else {}
    answers = framework.DeferredToolResults(approvals={"1": True}, metadata=metadata)
    second = run(
        TextPart("ok"), message_history=first.all_messages(), deferred_tool_results=answers
    )
    assert (second.output == "ok", len(get_speakers(week))) == (with_metadata, 3 - with_metadata)


def test_two_changes_in_one_tool_node_each_get_their_own_answer(week):
    pytest.importorskip("langchain")
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command

    from hemory.integrations import langchain

    node = ToolNode(langchain.tools(Toolkit(week)))
    graph = StateGraph(MessagesState).add_node("tools", node).set_entry_point("tools")
    graph, thread = graph.compile(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    calls = [
        {"id": id, "name": DELETE[0], "args": DELETE[1] | {"speaker_id": id}}
        for id in ("spk_1", "spk_3")
    ]
    state = graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, thread)
    while "__interrupt__" in state:
        answers = {each.id: "Lena" in each.value["impact"] for each in state["__interrupt__"]}
        state = graph.invoke(Command(resume=answers), thread)
    assert [speaker.name for speaker in get_speakers(week)] == ["Noor", "Mei Lin"]


def test_a_langchain_tool_outside_a_graph_has_the_two_step_flow(week):
    pytest.importorskip("langchain")
    from hemory.integrations import langchain

    (tool,) = langchain.tools([Toolkit(week)[DELETE[0]]])
    assert code(tool.invoke(DELETE[1] | {"confirm": False})) == "confirm_required"
    assert code(tool.invoke(DELETE[1])) == "ok"


@pytest.mark.parametrize("mode", [{}, {"mode": "legacy"}])
@pytest.mark.parametrize(
    "answer", [("accept", {"approve": False}), ("accept", None), ("cancel", None)]
)
def test_mcp_lists_its_hints_and_takes_only_a_plain_yes(week, mode, answer):
    mcp = pytest.importorskip("mcp")
    from hemory.integrations.mcp import server

    async def elicit(context, question):
        return mcp.types.ElicitResult(action=answer[0], content=answer[1])

    async def use():
        async with mcp.Client(server(Toolkit(week)), elicitation_callback=elicit, **mode) as client:
            return (await client.list_tools()).tools, await client.call_tool(*DELETE)

    tools, result = asyncio.run(use())
    assert code(result.content[0].text) == "confirm_required"
    assert [(t.name, t.input_schema) for t in tools] == [
        (t.name, t.input_schema) for t in Toolkit(week)
    ]
    assert sum(tool.annotations.read_only_hint for tool in tools) == 5
    assert [t.name for t in tools if t.annotations.destructive_hint] == [
        "label_speaker",
        "manage_speaker",
    ]
