"""Who is asked about a change, and which answers count as a yes."""

import asyncio
import json
from contextvars import Context
from datetime import timedelta

import pytest

import hemory
from hemory import MemoryVault, Toolkit
from tests.helpers import add, code
from tests.integrations.stopping import OpenAIAgents, PydanticAI
from tests.internals import writing_tools

DELETE = "manage_speaker", {"action": "delete", "speaker_id": "spk_1", "confirm": True}


@pytest.fixture
def vault():
    add(vault := MemoryVault(), "call", "Hello.", "Goodbye.", names={"s1": "Ann"})
    return vault


def is_deleted(vault):
    return not hemory.get_speakers(vault)


def let_ann_speak(vault):
    hemory.append_lines(vault, "call", [hemory.Line(9, 9, "s1", "One more thing.")])


def summaries(vault, id="call"):
    return [each.text for each in hemory.get_summaries(vault, recording_id=id)]


def test_a_summary_that_replaces_two_asks_if_either_would_be_lost(vault):
    hemory.save_summary(vault, "Old.", recording_id="call")
    let_ann_speak(vault)  # which outdates that summary
    hemory.save_summary(vault, "Current.", recording_id="call", first=1, last=3)
    arguments = {"text": "New.", "recording_id": "call"}
    assert code(Toolkit(vault).call("save_summary", arguments).text) == "confirm_required"
    assert code(Toolkit(vault).call("save_summary", arguments | {"confirm": True}).text) == "ok"
    assert summaries(vault) == ["New."]


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        ({}, ["Mine."]),
        ({"first": 1, "last": 3}, ["Mine."]),
        ({"first": 1, "last": 1}, ["Mine.", "Theirs, revised."]),
    ],
    ids=["the same lines", "the same lines by number", "other lines"],
)
def test_a_files_summary_follows_its_file_until_it_is_replaced(lines, left, write):
    vault, said = MemoryVault(), "Ann: It was fine, all in all.\nBo: Good.\nAnn: Yes.\n"
    path = write(f"---\ndescription: Theirs.\n---\n{said}", "visit.md")
    id = hemory.import_file(vault, path).recordings[0].recording_id
    hemory.save_summary(vault, "Mine.", recording_id=id, **lines)
    write(f"---\ndescription: Theirs, revised.\n---\n{said}Bo: Until next week.\n", "visit.md")
    hemory.import_file(vault, path)
    assert sorted(summaries(vault, id)) == left


def test_the_journal_says_what_was_done(vault):
    add(vault, "radio", "The news.")
    hemory.dismiss_speaker(vault, "radio", "s1")
    assert hemory.get_changes(vault)[0].summary.startswith("dismissed ")


def over_mcp(vault, *, ask=True, **client_options):
    """Make the call with a client that answers the server's questions by itself."""
    mcp = pytest.importorskip("mcp")
    from hemory.integrations.mcp import server

    async def call():
        async with mcp.Client(server(Toolkit(vault), ask=ask), **client_options) as client:
            return (await client.call_tool(*DELETE)).content[0].text

    return asyncio.run(call())


def answering(action, content):
    async def answer(context, question):
        from mcp.types import ElicitResult

        return ElicitResult(action=action, content=content)

    return answer


@pytest.mark.parametrize(
    ("action", "content", "approves"),
    [
        ("accept", {"approve": True}, True),
        ("accept", {"approve": False}, False),
        ("accept", {"approve": "no"}, False),
        ("accept", {}, False),
        ("decline", {"approve": True}, False),
        ("cancel", {"approve": True}, False),
    ],
)
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_mcp_only_an_accepted_form_with_a_tick_approves(
    action, content, approves, mode, vault
):
    text = over_mcp(vault, mode=mode, elicitation_callback=answering(action, content))
    assert (code(text), is_deleted(vault)) == ("ok" if approves else "confirm_required", approves)
    assert "None" not in text


@pytest.mark.parametrize(("ask", "has_forms"), [(False, True), (False, False), (True, False)])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_mcp_the_two_step_flow_applies_if_nobody_is_to_be_asked(ask, has_forms, mode, vault):
    refusing = answering("decline", None) if has_forms else None
    assert code(over_mcp(vault, ask=ask, mode=mode, elicitation_callback=refusing)) == "ok"


@pytest.mark.parametrize(
    ("offered", "is_asked"), [({}, True), ({"form": {}}, True), ({"url": {}}, False)]
)
def test_over_mcp_only_a_client_that_can_show_a_form_is_asked(offered, is_asked, vault):
    capabilities = pytest.importorskip("mcp").types.ElicitationCapability(**offered)
    refusing = answering("decline", None)
    text = over_mcp(vault, elicitation_callback=refusing, elicitation_capabilities=capabilities)
    assert code(text) == ("confirm_required" if is_asked else "ok")


@pytest.mark.parametrize("other", ["a no", "no answer"])
def test_over_mcp_a_yes_beside_something_else_does_not_approve(other, vault):
    mcp = pytest.importorskip("mcp")
    from hemory.integrations.mcp import server

    yes = mcp.types.ElicitResult(action="accept", content={"approve": True})
    no = mcp.types.ElicitResult(action="decline")
    beside = no if other == "a no" else mcp.types.ListRootsResult(roots=[])

    async def call():
        async with mcp.Client(server(Toolkit(vault)), elicitation_callback=pytest.fail) as client:
            asked = await client.session.call_tool(*DELETE, allow_input_required=True)
            answers = {next(iter(asked.input_requests)): yes, "other": beside}
            return await client.session.call_tool(*DELETE, input_responses=answers)

    assert code(asyncio.run(call()).content[0].text) == "confirm_required"
    assert not is_deleted(vault)


@pytest.mark.parametrize("change", ["none", "another line", "deleted already"])
def test_the_impact_that_is_shown_later_is_the_one_asked_about_or_none(change, vault):
    agents = OpenAIAgents().agents
    from agents.testing import ScriptedModel, function_call

    from hemory.integrations.openai_agents import impact, tools

    toolkit = Toolkit(vault)
    asked_about = toolkit[DELETE[0]].impact(DELETE[1])
    model = ScriptedModel([[function_call(*DELETE, call_id="1")]])
    run = asyncio.run(
        agents.Runner.run(agents.Agent("a", model=model, tools=tools(toolkit)), "Go.")
    )
    if change == "another line":
        let_ann_speak(vault)
    elif change == "deleted already":
        toolkit.call(*DELETE)
    shown = asyncio.run(impact(toolkit, run.interruptions[0]))
    assert shown == asked_about if change == "none" else shown.startswith("The vault has changed")


def test_each_of_two_runs_with_one_call_id_keeps_its_own_question(vault):
    agent, toolkit = PydanticAI(with_metadata=True), Toolkit(vault)
    _, first = asyncio.run(agent.stop(toolkit, DELETE))
    let_ann_speak(vault)
    _, second = asyncio.run(agent.stop(toolkit, DELETE))
    answers = [asyncio.run(agent.go_on(toolkit, saved)) for saved in (first, second)]
    assert list(map(code, answers)) == ["confirm_required", "ok"]


def in_a_graph(vault, calls, *, is_async, **options):
    """Make the calls in one node, and give the state in which the graph stops."""
    pytest.importorskip("langchain")
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from hemory.integrations.langchain import tools

    node = ToolNode(tools(Toolkit(vault), **options))
    graph = StateGraph(MessagesState).add_node("tools", node).set_entry_point("tools")
    graph = graph.compile(InMemorySaver())
    calls = [{"id": str(n), "name": name, "args": args} for n, (name, args) in enumerate(calls)]
    given = {"messages": [AIMessage("", tool_calls=calls)]}
    config = {"configurable": {"thread_id": "1"}}
    return asyncio.run(graph.ainvoke(given, config)) if is_async else graph.invoke(given, config)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("ask", "confirm", "outcome"),
    [(True, True, "asked"), (False, True, "ok"), (True, False, "confirm_required")],
)
def test_langgraph_asks_only_about_a_confirmed_call(ask, confirm, outcome, is_async, vault):
    call = DELETE[0], DELETE[1] | {"confirm": confirm}
    state = in_a_graph(vault, [call], is_async=is_async, ask=ask)
    assert ("asked" if "__interrupt__" in state else code(state["messages"][-1].text)) == outcome
    assert is_deleted(vault) == (outcome == "ok")


@pytest.mark.parametrize("is_async", [False, True])
def test_outside_a_graph_the_two_step_flow_applies(is_async, vault):
    pytest.importorskip("langchain")
    from hemory.integrations.langchain import tools

    (tool,) = tools([Toolkit(vault)[DELETE[0]]])
    text = asyncio.run(tool.ainvoke(DELETE[1])) if is_async else tool.invoke(DELETE[1])
    assert (code(text), is_deleted(vault)) == ("ok", True)


def test_the_impact_of_another_programs_call_is_none(vault):
    agents = OpenAIAgents().agents
    from agents.testing import function_call

    from hemory.integrations.openai_agents import impact

    theirs = agents.ToolApprovalItem(agents.Agent("a"), function_call("pay", {}, call_id="1"))
    assert asyncio.run(impact(Toolkit(vault), theirs)) is None


def test_a_call_outside_a_run_is_not_approved_though_its_question_is_open(vault):
    agent, toolkit = OpenAIAgents(), Toolkit(vault)
    from agents.tool_context import ToolContext

    from hemory.integrations.openai_agents import tools

    asyncio.run(agent.stop(toolkit, DELETE))
    (tool,), arguments = tools([toolkit[DELETE[0]]]), json.dumps(DELETE[1])
    context = ToolContext(None, tool_name=DELETE[0], tool_call_id="1", tool_arguments=arguments)
    assert code(asyncio.run(tool.on_invoke_tool(context, arguments))) == "confirm_required"
    assert not is_deleted(vault)


def test_pydantic_ai_runs_the_writing_tools_one_at_a_time(vault):
    pytest.importorskip("pydantic_ai")
    from hemory.integrations.pydantic_ai import tools

    toolkit = Toolkit(vault)
    in_turn = {each.name for each in tools(toolkit) if each.sequential}
    assert in_turn == {each.name for each in toolkit if not each.read_only}


def replayed(vault, call, meanwhile, answer=True):
    """Run a node that makes the call and stops, and give the call's answer when it is resumed."""
    pytest.importorskip("langchain")
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import StateGraph
    from langgraph.types import Command, interrupt

    from hemory.integrations.langchain import tools

    (tool,) = tools([Toolkit(vault)[call[0]]])

    def node(state):
        text = tool.invoke(call[1])
        if not call[1].get("confirm"):
            interrupt("Go on?")
        return {"text": text}

    graph = StateGraph(dict).add_node(node).set_entry_point("node").compile(InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    graph.invoke({}, config)
    meanwhile()
    return graph.invoke(Command(resume=answer), config)["text"]


def test_a_no_is_answered_with_the_impact_that_was_declined(vault):
    impact = Toolkit(vault)[DELETE[0]].impact(DELETE[1])
    assert impact in replayed(vault, DELETE, lambda: None, answer=False)


@pytest.mark.parametrize("days_since_a_delete", [1, 31])
@pytest.mark.parametrize(
    ("erased", "is_whole"), [("nothing", True), ("gout", False), ("Goodbye", False)]
)
def test_a_replay_has_its_first_words_until_something_is_erased(
    erased, is_whole, days_since_a_delete, vault, time_machine
):
    hemory.manage_speaker(vault, "update", speaker_id="spk_1", notes="Has gout.")
    hemory.manage_speaker(vault, "create", name="Bo")
    time_machine.move_to("2030-01-01")
    hemory.manage_speaker(vault, "delete", speaker_id="spk_2", confirm=True)
    time_machine.shift(timedelta(days_since_a_delete))
    update = "manage_speaker", {"action": "update", "speaker_id": "spk_1", "notes": "Well."}
    text = replayed(vault, update, lambda: hemory.forget(vault, containing=erased))
    assert (code(text), "Has gout." in text) == ("ok", is_whole)


def run_in_a_node(work, resumes=()):
    """Run `work` as a graph's node, resume it after each of `resumes`, and give the last state."""
    pytest.importorskip("langchain")
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import StateGraph
    from langgraph.types import Command

    graph = StateGraph(dict).add_node("node", lambda state: {"result": work()})
    graph = graph.set_entry_point("node").compile(InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    state = graph.invoke({}, config)
    for meanwhile in resumes:
        meanwhile()
        state = graph.invoke(Command(resume=True), config)
    return state


def test_a_second_question_is_worded_only_when_its_turn_has_come(vault):
    pytest.importorskip("langchain")
    from langgraph.errors import GraphInterrupt

    from hemory.integrations.langchain import tools

    hemory.manage_speaker(vault, "create", name="Bo")
    (tool,) = tools([Toolkit(vault)[DELETE[0]]])

    def delete_both():
        """Make both calls before stopping, as a `ToolNode` does with parallel ones."""
        stops = []
        for id in ("spk_2", "spk_1"):
            try:
                tool.invoke(DELETE[1] | {"speaker_id": id})
            except GraphInterrupt as stop:
                stops.append(stop)
        if stops:
            raise stops[0]

    run_in_a_node(delete_both, [lambda: let_ann_speak(vault), lambda: None])
    assert is_deleted(vault)


def test_only_the_answers_of_recent_calls_are_kept(vault, monkeypatch, time_machine):
    pytest.importorskip("langchain")
    from langgraph.types import interrupt

    from hemory.integrations.langchain import tools

    monkeypatch.setattr(writing_tools, "_MOST_RECEIPTS", 2)
    (tool,) = tools([Toolkit(vault)[DELETE[0]]], ask=False)

    def create(name):
        time_machine.shift(1)
        return code(tool.invoke({"action": "create", "name": name}))

    def others():
        run_in_a_node(lambda: create("Di"))

    time_machine.move_to("2030-01-01")
    state = run_in_a_node(lambda: [create("Bo"), interrupt("Go on?")], [others])
    assert state["result"][0] == "ok"
    state = run_in_a_node(
        lambda: [create("Cy"), interrupt("Go on?")], [lambda: (others(), others())]
    )
    assert state["result"][0] == "speaker_name_conflict"


def test_a_call_that_is_declined_while_its_replay_succeeds_has_the_replays_answer(vault):
    pytest.importorskip("langchain")
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import StateGraph

    from hemory.integrations.langchain import tools

    asked, config = [], {"configurable": {"thread_id": "1"}}

    def approve(impact):
        asked.append(impact)
        if len(asked) > 1:
            return True
        Context().run(graph.invoke, None, config)  # another worker takes the run up
        return False

    (tool,) = tools([Toolkit(vault, approve=approve)[DELETE[0]]], ask=False)
    graph = StateGraph(dict).add_node("node", lambda state: {"text": tool.invoke(DELETE[1])})
    graph = graph.set_entry_point("node").compile(InMemorySaver())
    text = graph.invoke({}, config, durability="sync")["text"]
    assert (code(text), is_deleted(vault)) == ("ok", True)


@pytest.mark.parametrize("is_the_same_agent", [True, False])
def test_a_yes_to_one_agent_does_not_approve_anothers_call(is_the_same_agent, vault):
    agents = OpenAIAgents().agents
    from agents.testing import function_call
    from agents.tool_context import ToolContext

    from hemory.integrations.openai_agents import tools

    (tool,), call = tools([Toolkit(vault)[DELETE[0]]]), function_call(*DELETE, call_id="1")
    ours, other = agents.Agent("a", tools=[tool]), agents.Agent("b", tools=[tool])
    about = {"tool_name": tool.name, "tool_call_id": "1", "tool_arguments": call.arguments}
    context = ToolContext(None, tool_call=call, agent=ours, **about)
    assert asyncio.run(tool.needs_approval(context, DELETE[1], "1"))
    context.approve_tool(agents.ToolApprovalItem(ours if is_the_same_agent else other, call))
    asyncio.run(tool.on_invoke_tool(context, call.arguments))
    assert is_deleted(vault) == is_the_same_agent
