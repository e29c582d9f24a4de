"""LangGraph runs a node again when it resumes. No write is repeated, and no yes goes astray."""

import asyncio
from itertools import permutations

import pytest

import hemory
from hemory import MemoryVault, Toolkit, get_speakers
from hemory.testing import sample_vault
from tests.helpers import bytes_of, code

pytest.importorskip("langchain")

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from hemory.integrations import langchain

CREATE = "manage_speaker", {"action": "create", "name": "Zed"}
DELETE = "manage_speaker", {"action": "delete", "speaker_id": "spk_2", "confirm": True}
OTHER = "ask_something_else", {}


@tool
def ask_something_else() -> str:
    """Another program's tool, which interrupts too."""
    return f"got {interrupt({'impact': 'something else'})}"


class Run:
    """One `ToolNode` that makes some calls."""

    def __init__(self, vault, *calls, is_async=False, **options):
        node = ToolNode([*langchain.tools(Toolkit(vault), **options), ask_something_else])
        graph = StateGraph(MessagesState).add_node("tools", node).set_entry_point("tools")
        self.graph, self.is_async = graph.compile(InMemorySaver()), is_async
        calls = [{"id": str(n), "name": name, "args": args} for n, (name, args) in enumerate(calls)]
        self._invoke({"messages": [AIMessage("", tool_calls=calls)]})

    def resume(self, answer):
        self._invoke(Command(resume={self.question.id: answer}))
        return [message.text for message in self.state["messages"][1:]]

    def _invoke(self, given):
        invoke = self.graph.ainvoke if self.is_async else self.graph.invoke
        state = invoke(given, {"configurable": {"thread_id": "1"}, "max_concurrency": 1})
        self.state = asyncio.run(state) if self.is_async else state
        (self.question,) = self.state.get("__interrupt__", [None])


def people(vault):
    return {each.name for each in get_speakers(vault)}


@pytest.mark.parametrize(
    ("answer", "approves"),
    [
        (True, True),
        ({"type": "approve"}, True),
        ({"decisions": [{"type": "approve"}]}, True),
        (False, False),
        (1, False),
        ("no", False),
        ("yes", False),
        ([True], False),
        ({"type": "reject"}, False),
        ({"type": "edit"}, False),
        ({"decisions": [{"type": "reject"}]}, False),
        ({"decisions": [{"type": "approve"}, {"type": "reject"}]}, False),
    ],
)
def test_only_a_plain_yes_approves(answer, approves):
    (text,) = Run(vault := sample_vault(), DELETE).resume(answer)
    assert code(text) == ("ok" if approves else "confirm_required")
    assert ("Mei Lin" in people(vault)) != approves


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("calls", list(permutations([DELETE, OTHER])), ids=["first", "second"])
@pytest.mark.parametrize("deletes", [False, True])
def test_the_answer_to_another_tools_question_never_reaches_ours(calls, deletes, is_async):
    run = Run(vault := sample_vault(), *calls, is_async=is_async)
    for _ in calls:
        is_ours = run.question.value["impact"] != "something else"
        answers = run.resume(deletes if is_ours else not deletes)
    assert (run.question, f"got {not deletes}" in answers) == (None, True)
    assert ("Mei Lin" in people(vault)) != deletes


@pytest.mark.parametrize("ask", [False, True])
def test_a_replayed_call_gets_its_first_answer(vault, ask):
    run = Run(vault, CREATE, CREATE, OTHER, ask=ask)
    hemory.manage_speaker(vault, "update", speaker_id="spk_1", name="Ann", confirm=True)
    first, second, _ = run.resume(True)
    assert first == "# ok: created Zed (spk_1) | change_id=chg_1"
    assert (code(second), people(vault)) == ("speaker_name_conflict", {"Ann"})


def test_another_run_with_the_same_ids_is_no_replay():
    vault = MemoryVault()
    answers = [Run(vault, CREATE).state["messages"][1].text for _ in range(2)]
    assert list(map(code, answers)) == ["ok", "speaker_name_conflict"]


@pytest.mark.parametrize("how", ["notes", "line", "compact", "30 days"])
def test_a_kept_answer_loses_its_words_to_an_erasure(new_sqlite_vault, how, time_machine):
    vault = sample_vault(new_sqlite_vault())
    hemory.manage_speaker(vault, "update", speaker_id="spk_2", notes="Has zorblaxitis.")
    update = "manage_speaker", {"action": "update", "speaker_id": "spk_2", "notes": "New."}
    refused = "dismiss_speaker", {"recording_id": "zorblaxitis", "speaker_label": "a"}
    run = Run(vault, update, refused, OTHER)
    if how in ("notes", "line"):
        hemory.forget(vault, containing="zorblaxitis" if how == "notes" else "order number")
    else:
        hemory.manage_speaker(vault, "delete", speaker_id="spk_2", confirm=True)
        vault.compact() if how == "compact" else time_machine.move_to("2999-01-01")
        hemory.set_timezone(vault, "UTC")
    changes = hemory.get_changes(vault)
    answers = run.resume(True)
    assert (list(map(code, answers[:2])), hemory.get_changes(vault)) == (
        ["ok", "invalid_arguments"],
        changes,
    )
    assert "zorblaxitis" not in str(answers)
    assert how in ("line", "30 days") or b"zorblaxitis" not in bytes_of(vault)
