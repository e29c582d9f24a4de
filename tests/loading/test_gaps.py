"""An erased line or message leaves a gap, and no way of writing fills it."""

import contextlib
import re
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemory import (
    ConflictError,
    Line,
    NotFoundError,
    append_lines,
    delete_recording,
    edit_line,
    find_passages,
    forget,
    get_recording,
    list_transcripts,
    parse,
    read_transcript,
    restore_vault,
    transcript_search,
)
from hemory.backend import ConversationRecord, MessageRecord
from hemory.integrations import openai
from tests.helpers import add, dump, said_in, search, texts
from tests.internals import FORGOTTEN, Item, erase_messages, runs_in

SAID = ["Good morning.", "The code is 7391.", "We ship on Thursday.", "That is all."]
LINES = [Line(n, n + 1, "a", text) for n, text in enumerate(SAID)]
MORE = Line(9, 10, "a", "One more thing.")


def chat(*said):
    return [{"role": ["user", "assistant"][n % 2], "content": text} for n, text in enumerate(said)]


@pytest.fixture
def erased(vault):
    add(vault, "r", *LINES)
    vault.conversations.save("c", chat(*SAID))
    forget(vault, containing="7391")
    return vault


def numbers(vault, **arguments):
    return [
        line.number for line in parse.read_transcript(read_transcript(vault, **arguments)).lines
    ]


def test_every_other_number_holds_also_in_a_restored_export(erased, new_vault):
    restore_vault(copy := new_vault(), StringIO(dump(erased)))
    for vault in (erased, copy):
        assert numbers(vault, recording_id="r") == [1, 3, 4]
        assert numbers(vault, conversation_id="c") == [0, 2, 3]
        assert numbers(vault, recording_id="r", at=2) == [3, 4]
        assert numbers(vault, conversation_id="c", at=2, before=1, limit=2) == [0, 2]
        assert transcript_search(vault, "Thursday").startswith("c#2 ")
        assert "\n3\t" in find_passages(vault, "Thursday", source="speech")
        assert vault.conversations.get("c") == chat(SAID[0], "", *SAID[2:])
        assert get_recording(vault, "r").lines == (LINES[0], *LINES[2:])


def test_tools_do_not_count_gaps(erased):
    assert search(erased).scanned == 3
    assert re.findall(r"\t(\d) (?:lines|messages)", list_transcripts(erased)) == ["3", "3"]


@pytest.mark.parametrize("which", [{"recording_id": "r"}, {"conversation_id": "c"}])
def test_a_cursor_skips_nothing_after_an_erasure(erased, which):
    first = parse.read_transcript(read_transcript(erased, **which, limit=2))
    forget(erased, containing="morning")
    rest = parse.read_transcript(read_transcript(erased, after=first.cursor))
    assert [line.text for line in rest.lines] == SAID[3:]


def test_a_gap_cannot_be_edited_and_the_line_after_it_can(erased):
    with pytest.raises(NotFoundError, match="erased"):
        edit_line(erased, "r", 2, text="x")
    edit_line(erased, "r", 4, text="Goodbye.")
    assert texts(erased) == [SAID[0], SAID[2], "Goodbye."]


@pytest.mark.parametrize("everything", [False, True])
def test_a_live_recorder_goes_on_and_its_retries_bring_nothing_back(erased, everything):
    if everything:
        forget(erased, recording_id="r")
    retry = append_lines(erased, "r", LINES[1:], at=1)
    assert (retry.status, retry.line_count, retry.lines_held_back) == (
        "unchanged",
        4,
        3 if everything else 1,
    )
    with pytest.raises(ConflictError):
        append_lines(erased, "r", [MORE], at=1)
    assert append_lines(erased, "r", [MORE], at=4).line_count == 5
    assert numbers(erased, recording_id="r") == ([5] if everything else [1, 3, 4, 5])


def test_after_a_delete_there_is_nothing_to_append_to(erased):
    delete_recording(erased, "r")
    with pytest.raises(NotFoundError):
        append_lines(erased, "r", [MORE])
    erased.conversations.delete("c")
    erased.conversations.append("c", chat("Anew."))
    assert erased.conversations.get("c") == chat("Anew.")


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("lines", [LINES, [LINES[0], *LINES[2:]]], ids=["whole", "as read back"])
def test_adding_it_again_keeps_the_gap_and_adds_what_is_new(erased, lines, replace):
    assert add(erased, "r", *lines, replace=replace).status == "unchanged"
    assert add(erased, "r", *lines, MORE, replace=replace).lines_held_back == len(lines) - 3
    assert (numbers(erased, recording_id="r"), "7391" in dump(erased)) == ([1, 3, 4, 5], False)


@pytest.mark.parametrize(
    ("said", "left"),
    [
        (["Good evening.", *SAID[1:]], ["Good evening.", *SAID[2:]]),
        (["Testing.", *SAID], ["Testing.", SAID[0], *SAID[2:]]),
        ([SAID[0], "The code is 7 3 9 1.", *SAID[2:]], [SAID[0], *SAID[2:]]),
        (SAID[1:], SAID[2:]),
        ([SAID[0], "The code", "is 7391.", *SAID[2:]], [SAID[0], *SAID[2:]]),
    ],
)
def test_another_version_is_a_conflict_and_replacing_keeps_the_gap(erased, said, left):
    with contextlib.suppress(ConflictError):
        add(erased, "r", *said)
    assert texts(erased) == [SAID[0], *SAID[2:]]
    add(erased, "r", *said, replace=True)
    assert texts(erased) == left


def test_a_deleted_recording_comes_back_when_it_is_added_but_not_what_was_forgotten(erased):
    delete_recording(erased, "r")
    assert add(erased, "r", *LINES).lines_held_back == 1
    assert numbers(erased, recording_id="r") == [1, 3, 4]


def test_another_recording_may_take_the_id_of_an_erased_one(erased):
    forget(erased, recording_id="r")
    add(erased, "r", "Quite another matter.", started_at="2026-07-01T09:00Z")
    assert texts(erased) == ["Quite another matter."]


@pytest.mark.parametrize("second", [SAID[1], ""], ids=["whole", "as read back"])
def test_saving_a_later_state_keeps_the_gap(erased, second):
    erased.conversations.save("c", chat(SAID[0], second, *SAID[2:], "More."))
    assert erased.conversations.get("c") == chat(SAID[0], "", *SAID[2:], "More.")


@pytest.mark.parametrize("everything", [False, True])
def test_saving_another_conversation_gives_it_back_exactly(erased, everything):
    if everything:
        forget(erased, conversation_id="c")
    erased.conversations.save("c", other := chat("Which tiles?", "Blue ones.", "Order them."))
    assert erased.conversations.get("c") == other


def test_an_erased_title_stays_so(vault):
    for _ in range(2):
        add(vault, "r", *LINES, title="On Zebedee")
        vault.conversations.append("c", chat("Hello."), title="On Zebedee")
        if not vault.conversations.get("c")[1:]:
            assert forget(vault, containing="zebedee").recordings == ("r",)
    assert "Zebedee" not in dump(vault)


@pytest.mark.parametrize("window", [None, 6])
@pytest.mark.parametrize("erased", [[0], [1], [6], [6, 7], range(4), range(8)], ids=str)
def test_recording_a_history_again_brings_nothing_back(vault, erased, window):
    said = [f"Turn {n} is about matter {n * 37}, which is of some length." for n in range(12)]

    def record(count):
        system = {"role": "system", "content": f"It is {count} o'clock."}
        openai.record(vault, "c", [system, *chat(*said[:count])[-(window or count) :]])

    for count in (4, 8):
        record(count)
    with vault.write() as writer:  # one erasure, as a window of time would make it
        doomed = [m for m in writer.all(MessageRecord) if any(said[n] in m.body for n in erased)]
        erase_messages(writer, writer.all(ConversationRecord)[0], doomed, FORGOTTEN)
    for count in (8, 10, 12):
        record(count)
    turns = [text for text in said_in(vault, "c") if text.startswith("Turn")]
    assert turns == [text for n, text in enumerate(said) if n not in erased]


def test_a_program_that_records_only_new_turns_loses_none_to_a_gap(vault):
    openai.record(vault, "c", chat("My PIN is 4471.", "Noted."))
    forget(vault, containing="4471")
    openai.record(vault, "c", chat("Where is my kettle?", "On its way."))
    assert said_in(vault, "c") == ["Noted.", "Where is my kettle?", "On its way."]


@given(st.lists(st.integers(1, 150), max_size=200))
def test_a_digest_covers_at_least_64_code_points_and_no_item_has_two(lengths):
    runs = runs_in([Item("x" * length) for length in lengths])
    assert all(sum(lengths[start:stop]) >= 64 for start, stop in runs)
    covered = [at for start, stop in runs for at in range(start, stop)]
    assert covered == (list(range(len(lengths))) if sum(lengths) >= 64 else [])
