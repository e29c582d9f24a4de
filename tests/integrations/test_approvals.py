"""A yes holds for the impact that was shown, once, in one vault, in any process."""

import asyncio
import subprocess
import sys
import time

import pytest

import hemory
from hemory import Line, Toolkit, get_speakers
from hemory.testing import SpyToolkit, sample_vault
from tests.effort import quick_and_long
from tests.helpers import code, dump, records_in
from tests.integrations.stopping import EVERY, WITH_CONTEXT, scripted_chat_model
from tests.internals import declaration

in_each = pytest.mark.parametrize("framework", EVERY)


def delete(number):
    return "manage_speaker", {"action": "delete", "speaker_id": f"spk_{number}", "confirm": True}


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 100))


def let_mei_speak(vault):
    hemory.append_lines(vault, "thu-call", [Line(99, 99, "speaker_2", "meanwhile")])


def people(vault):
    return sorted(each.name for each in get_speakers(vault))


@in_each
@quick_and_long("runs", 8, 50)
def test_many_runs_ask_at_once_and_each_yes_is_for_its_own_call(framework, new_sqlite_vault, runs):
    agent, vault = EVERY[framework](), new_sqlite_vault()
    for number in range(1, runs + 1):
        hemory.manage_speaker(vault, "create", name=f"Person {number}")

    async def all_at_once():
        stopped = await asyncio.gather(
            *(agent.stop(Toolkit(vault), delete(n)) for n in range(1, runs + 1))
        )
        assert all(f"(spk_{n})" in shown for n, (shown, _) in enumerate(stopped, 1))
        return await asyncio.gather(*(agent.go_on(Toolkit(vault), s) for _, s in stopped[1:]))

    assert set(map(code, run(all_at_once()))) == {"ok"}
    assert people(vault) == ["Person 1"]


@in_each
def test_a_new_process_makes_the_change_that_was_shown_and_no_other(
    framework, new_sqlite_vault, write
):
    agent, vault = EVERY[framework](), sample_vault(new_sqlite_vault())
    saved = [write(run(agent.stop(Toolkit(vault), delete(n)))[1], f"run-{n}") for n in (2, 3)]
    let_mei_speak(vault)
    command = [sys.executable, "-m", "tests.integrations.stopping", framework, vault.path, *saved]
    answers = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert list(map(code, answers.splitlines())) == ["confirm_required", "ok"]
    assert people(vault) == ["Mei Lin", "Noor"]


@in_each
def test_a_yes_is_used_up(framework, week):
    agent, before = EVERY[framework](), dump(week)
    _, saved = run(agent.stop(Toolkit(week), delete(2)))
    assert dump(week) == before
    assert code(run(agent.go_on(Toolkit(week), saved))) == "ok"
    hemory.undo_speaker_change(week, confirm=True)
    again = code(run(agent.go_on(Toolkit(week), saved)))
    assert again == ("ok" if "langgraph" in framework else "confirm_required")  # its first answer
    assert "Mei Lin" in people(week)


@in_each
def test_a_later_run_with_the_same_call_does_not_widen_an_earlier_yes(framework, week):
    agent = EVERY[framework]()
    _, saved = run(agent.stop(Toolkit(week), delete(2)))
    let_mei_speak(week)
    assert "7 lines" in run(agent.stop(Toolkit(week), delete(2)))[0]
    assert code(run(agent.go_on(Toolkit(week), saved))) == "confirm_required"


@pytest.mark.parametrize("framework", WITH_CONTEXT)
def test_a_yes_holds_only_in_the_vault_that_was_asked_about(framework, new_vault):
    agent, vaults = EVERY[framework](), {user: sample_vault(new_vault()) for user in "ab"}
    toolkit = Toolkit(lambda context: vaults[context["user"]])
    _, saved = run(agent.stop(toolkit, delete(2), "a"))
    assert code(run(agent.go_on(toolkit, saved, "b"))) == "confirm_required"
    assert code(run(agent.go_on(toolkit, saved, "a"))) == "ok"
    assert ["Mei Lin" in people(vault) for vault in vaults.values()] == [False, True]


@in_each
def test_a_spy_takes_a_question_for_no_write_and_a_yes_for_being_asked(framework, week):
    agent, spy = EVERY[framework](), SpyToolkit(week)
    _, saved = run(agent.stop(spy, delete(2)))
    spy.assert_nothing_written()
    assert code(run(agent.go_on(spy, saved))) == "ok"
    spy.assert_never_confirmed_unasked()


def test_questions_that_are_never_answered_do_not_pile_up(vault, monkeypatch):
    monkeypatch.setattr(declaration, "_MOST_WAITING", 3)
    for number in range(5):
        declaration.note_question(vault, f"call {number}", "an impact")
    assert records_in(vault)["ApprovalRecord"] == 3
    assert declaration.is_noted(vault, "call 4", "an impact")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize("in_one_node", [False, True])
def test_many_changes_in_one_langgraph_turn_each_get_their_own_answer(in_one_node, limit, is_async):
    pytest.importorskip("langchain")
    from langchain.agents import create_agent
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command

    from hemory.integrations import langchain

    vault, numbers, asked = hemory.MemoryVault(), range(1, 10), []
    for number in numbers:
        hemory.manage_speaker(vault, "create", name=f"{number} {'odd' if number % 2 else 'even'}")
    calls = [{"id": str(n), "name": "manage_speaker", "args": delete(n)[1]} for n in numbers]
    # The pause is a slow disk's, during which another call of the node stops the run.
    toolkit = Toolkit(vault, approve=lambda impact: time.sleep(0.2 * ("5 odd" in impact)) is None)
    tools, given = langchain.tools(toolkit), AIMessage("", tool_calls=calls)
    if in_one_node:
        graph = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
        graph = graph.set_entry_point("tools").compile(InMemorySaver())
    else:
        graph = create_agent(
            scripted_chat_model(given, "Done."), tools, checkpointer=InMemorySaver()
        )
        given = "Go."

    def invoke(given):
        config = {"configurable": {"thread_id": "1"}, "max_concurrency": limit}
        return run(graph.ainvoke(given, config)) if is_async else graph.invoke(given, config)

    state = invoke({"messages": [given]})
    while questions := state.get("__interrupt__"):
        asked += questions
        state = invoke(Command(resume={q.id: "odd" in q.value["impact"] for q in questions}))
    answers = {m.tool_call_id: code(m.text) for m in state["messages"] if m.type == "tool"}
    assert answers == {str(n): "ok" if n % 2 else "confirm_required" for n in numbers}
    assert (len(asked), people(vault)) == (9, ["2 even", "4 even", "6 even", "8 even"])


@pytest.mark.parametrize("is_async", [False, True])
def test_resuming_a_langgraph_node_repeats_no_write_that_asked_nobody(is_async, week):
    pytest.importorskip("langchain")
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command

    from hemory.integrations import langchain

    wanted = [
        ("manage_speaker", {"action": "create", "name": "Zed"}),
        ("save_summary", {"text": "A gist.", "recording_id": "thu-call"}),
        delete(2),
    ]
    calls = [{"id": str(n), "name": name, "args": args} for n, (name, args) in enumerate(wanted)]
    graph = StateGraph(MessagesState).add_node("tools", ToolNode(langchain.tools(Toolkit(week))))
    graph = graph.set_entry_point("tools").compile(InMemorySaver())
    for given in ({"messages": [AIMessage("", tool_calls=calls)]}, Command(resume=True)):
        config = {"configurable": {"thread_id": "1"}}
        state = run(graph.ainvoke(given, config)) if is_async else graph.invoke(given, config)
    answers = [message.text for message in state["messages"][1:]]
    assert list(map(code, answers)) == ["ok"] * 3
    assert "replaces" not in answers[1]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("fails_once", [False, True])
def test_a_node_that_invokes_the_tools_itself_makes_each_change_once(fails_once, is_async, week):
    pytest.importorskip("langchain")
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.types import Command, RetryPolicy

    from hemory.integrations import langchain

    [tool] = langchain.tools(Toolkit(week, tools=["manage_speaker"]))
    create = {"action": "create", "name": "Zed"}
    wanted, failures = [create, delete(4)[1], create], [ConnectionError()] * fails_once

    def finish(answers):
        if failures:
            raise failures.pop()
        return {"messages": answers}

    def node(state):
        return finish([tool.invoke(each) for each in wanted])

    async def anode(state):
        return finish([await tool.ainvoke(each) for each in wanted])

    retry = RetryPolicy(initial_interval=0, jitter=False)
    graph = StateGraph(MessagesState).add_node("n", anode if is_async else node, retry_policy=retry)
    graph = graph.set_entry_point("n").compile(InMemorySaver())
    for given in ({"messages": []}, Command(resume=True)):
        config = {"configurable": {"thread_id": "1"}}
        state = run(graph.ainvoke(given, config)) if is_async else graph.invoke(given, config)
    answers = [message.text for message in state["messages"]]
    assert list(map(code, answers)) == ["ok"] * 3
    assert "Zed (spk_4)" in answers[0]
    assert "Zed (spk_5)" in answers[2]
    assert people(week).count("Zed") == 1


def test_an_async_node_may_invoke_a_tool_without_awaiting_it(week):
    aio = pytest.importorskip("langgraph.checkpoint.sqlite.aio")
    from langgraph.graph import MessagesState, StateGraph

    from hemory.integrations import langchain

    [tool] = langchain.tools(Toolkit(week, tools=["manage_speaker"]))

    async def node(state):
        return {"messages": [tool.invoke({"action": "create", "name": "Zed"})]}

    async def invoke():
        graph = StateGraph(MessagesState).add_node("n", node).set_entry_point("n")
        async with aio.AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            config = {"configurable": {"thread_id": "1"}}
            return await graph.compile(saver).ainvoke({"messages": []}, config)

    assert code(run(invoke())["messages"][0].text) == "ok"
