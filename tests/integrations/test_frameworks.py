"""What is particular to one framework."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import threading
from contextlib import closing

import jsonschema
import pytest

import hemory
from hemory import Toolkit, forget, get_speakers, parse, transcript_search
from hemory.testing import SpyVault, sample_vault
from tests.helpers import add, code
from tests.integrations.loops import mcp_loop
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
    assert sum(tool.annotations.read_only_hint for tool in tools) == 10
    assert [t.name for t in tools if t.annotations.destructive_hint] == [
        "label_speaker",
        "manage_speaker",
        "undo_speaker_change",
        "save_summary",
    ]


def test_mcp_tells_a_client_that_undoing_twice_is_not_undoing_once(week):
    mcp = pytest.importorskip("mcp")
    from hemory.integrations.mcp import server

    async def listed():
        async with mcp.Client(server(Toolkit(week, tools="all"))) as client:
            return (await client.list_tools()).tools

    unsafe = [tool.name for tool in asyncio.run(listed()) if not tool.annotations.idempotent_hint]
    assert unsafe == ["undo_speaker_change"]


@pytest.mark.parametrize("wrapping", ["namespace", "deferred"])
@pytest.mark.parametrize("approved", [False, True])
def test_agents_tools_in_a_namespace_or_deferred_follow_the_decision(week, wrapping, approved):
    agents = pytest.importorskip("agents")
    from agents.testing import ScriptedModel, assistant_message, function_call

    from hemory.integrations import openai_agents

    agents.set_tracing_disabled(True)
    toolkit = Toolkit(week)
    tools, namespace = openai_agents.tools(toolkit), DELETE[0]
    if wrapping == "namespace":
        namespace = "memory"
        tools = agents.tool_namespace(name=namespace, description="d", tools=tools)
    else:
        for tool in tools:
            tool.defer_loading = True
    call = function_call(*DELETE, call_id="1", namespace=namespace)
    agent = agents.Agent("a", model=ScriptedModel([[call], [assistant_message("ok")]]), tools=tools)

    async def run():
        state = (await agents.Runner.run(agent, "Go.")).to_state()
        (asked,) = state.get_interruptions()
        assert "This would delete" in await openai_agents.impact(toolkit, asked)
        (state.approve if approved else state.reject)(asked)
        await agents.Runner.run(agent, state)

    asyncio.run(run())
    assert len(get_speakers(week)) == (2 if approved else 3)


@pytest.mark.parametrize("settings", [None, {}, {"limit": 2}, {"limit": -1}, {"limit": 0}])
def test_a_session_reads_settings_and_limits_as_the_sdks_own_does(vault, settings):
    agents = pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    async def use(session):
        await session.add_items(ITEMS)
        return session.session_settings, [await session.get_items(n) for n in (None, -3, 0, 1, 9)]

    with closing(agents.SQLiteSession("s", session_settings=settings)) as theirs:
        assert asyncio.run(use(VaultSession(vault, "s", settings))) == asyncio.run(use(theirs))


def test_langchain_tools_bound_strictly_can_still_leave_arguments_out(week):
    pytest.importorskip("langchain")
    from langchain_core.utils.function_calling import convert_to_openai_tool

    from hemory.integrations import langchain

    toolkit = Toolkit(week)
    (tool,) = langchain.tools([toolkit["manage_speaker"]])
    schema = convert_to_openai_tool(tool, strict=True)["function"]["parameters"]
    left_out = dict.fromkeys(schema["required"]) | {"action": "update", "speaker_id": "spk_3"}
    for change in ({"notes": "Sister."}, {"name": "Helena", "confirm": True}):
        jsonschema.validate(left_out | change, schema)
        assert code(tool.invoke(left_out | change)) == "ok"
    assert (get_speakers(week)[0].name, get_speakers(week)[0].notes) == ("Helena", "Sister.")
    assert toolkit["manage_speaker"].input_schema == Toolkit(week)["manage_speaker"].input_schema


@pytest.mark.parametrize(
    ("transport", "mode", "ask", "answer"),
    [
        ({}, "legacy", True, "The user declined"),
        ({"stateless_http": True}, "legacy", True, "cannot tell whether"),
        ({"json_response": True}, "legacy", True, "carries no questions"),
        ({"stateless_http": True, "json_response": True}, "auto", True, "The user declined"),
        ({"stateless_http": True}, "legacy", False, "# ok"),
    ],
)
def test_mcp_over_http_changes_nothing_unless_the_user_is_reached(transport, mode, ask, answer):
    mcp, uvicorn = pytest.importorskip("mcp"), pytest.importorskip("uvicorn")
    from hemory.integrations.mcp import server

    async def decline(context, question):
        return mcp.types.ElicitResult(action="decline")

    async def use(listening):
        app = server(Toolkit(vault), ask=ask).streamable_http_app(**transport)
        web = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
        serving = asyncio.create_task(web.serve([listening]))
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        try:
            async with mcp.Client(url, elicitation_callback=decline, mode=mode) as client:
                created = await client.call_tool(
                    "manage_speaker", {"action": "create", "name": "A"}
                )
                assert code(created.content[0].text) == "ok"  # it needs no confirmation
                return (await client.call_tool(*DELETE)).content[0].text
        finally:
            web.should_exit = True
            await serving

    vault = sample_vault()
    with socket.create_server(("127.0.0.1", 0)) as listening:
        assert answer in asyncio.run(asyncio.wait_for(use(listening), 60))
    assert len(get_speakers(vault)) == (4 if ask else 3)


def test_mcp_gives_instructions_and_does_not_take_a_failed_question_for_a_no(week):
    mcp = pytest.importorskip("mcp")
    from hemory.integrations.mcp import server

    async def fail(context, question):
        return mcp.types.ErrorData(code=-32603, message="no window")

    async def use():
        async with mcp.Client(
            server(Toolkit(week)), elicitation_callback=fail, mode="legacy"
        ) as client:
            return client.instructions, (await client.call_tool(*DELETE)).content[0].text

    instructions, answer = asyncio.run(use())
    assert "only when the user has asked" in instructions
    assert "could not be asked" in answer
    assert "no window" in answer
    assert "confirm" not in server(Toolkit(week, read_only=True)).instructions


@pytest.mark.parametrize("erased", ["4242", "Ana"])
@pytest.mark.parametrize("limit", [None, 2])
def test_a_session_gives_no_half_of_a_call_after_an_erasure(vault, erased, limit):
    pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    question = {"role": "user", "content": "Look it up."}
    call = {"type": "function_call", "call_id": "1", "name": "look", "arguments": '{"card":4242}'}
    result = {"type": "function_call_output", "call_id": "1", "output": "It is Ana's."}
    waiting = call | {"call_id": "2", "arguments": "{}"}
    session, thought = VaultSession(vault, "s"), {"type": "reasoning", "summary": []}
    asyncio.run(session.add_items([question, thought, call, result, waiting]))
    forget(vault, containing=erased)
    assert asyncio.run(session.get_items(limit)) == [question, waiting]
    assert asyncio.run(session.pop_item()) == waiting


def test_a_cancelled_write_of_a_session_is_over_when_the_call_is(new_sqlite_vault):
    pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    vault, begun, go_on = new_sqlite_vault(), threading.Event(), threading.Event()

    class Slow(SpyVault):
        def _count(self):
            begun.set()
            go_on.wait(30)

    async def cancel():
        adding = asyncio.create_task(VaultSession(Slow(vault), "s").add_items(ITEMS[:1]))
        await asyncio.to_thread(begun.wait)
        adding.cancel()
        asyncio.get_running_loop().call_later(0.05, go_on.set)
        await asyncio.wait([adding])
        return adding.cancelled(), vault.conversations.list()

    assert asyncio.run(cancel()) == (True, ["s"])


def test_what_pydantic_ai_adds_is_not_the_users_and_a_tools_metadata_is_ignored(vault):
    framework = pytest.importorskip("pydantic_ai")
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturn
    from pydantic_ai.models.function import FunctionModel

    from hemory.integrations import pydantic_ai

    script = [ToolCallPart("query", {}), TextPart("first"), TextPart("second")]
    agent = framework.Agent(FunctionModel(lambda *_: ModelResponse([script.pop(0)])))

    @agent.tool_plain
    def query():
        return ToolReturn("3 rows", metadata=object())

    @agent.output_validator
    def check(text: str):
        if text == "first":
            raise framework.ModelRetry("Offer a refund.")
        return text

    pydantic_ai.record(vault, "c", asyncio.run(agent.run("hello")).all_messages())
    found = [transcript_search(vault, text) for text in ("hello", "3 rows", "refund")]
    assert [parse.transcript_search(each).hits[0].role for each in found] == [
        "user",
        "tool",
        "system",
    ]


@pytest.mark.parametrize("tool", ["search_memory", "read_transcript", "list_speakers"])
def test_an_mcp_page_has_at_most_40_000_bytes_and_paging_misses_nothing(vault, tool):
    add(vault, "r", *(f"第{n}号" + "我们今天讨论书架" * 15 for n in range(300)))
    for n in range(20):
        hemory.manage_speaker(vault, "create", name=f"第{n}号", notes="茶" * 1_000)
    pages = []

    def script():
        arguments = {"recording_id": "r"} if tool != "list_speakers" else {}
        while arguments is not None:
            pages.append((yield tool, arguments))
            cursor = getattr(parse, tool)(pages[-1]).cursor
            arguments = cursor and {"after": cursor}

    mcp_loop(Toolkit(vault), script(), None)
    assert 15_000 < max(len(page.encode()) for page in pages) <= 40_000
    numbers = sorted(map(int, re.findall(r"第(\d+)号", "".join(pages))))
    assert numbers == list(range(20 if tool == "list_speakers" else 300))
