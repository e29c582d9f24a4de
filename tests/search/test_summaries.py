"""Summaries lead to their lines, are shown with them, and die with them."""

import json
from io import StringIO

import pytest

import hemory
from hemory import (
    InvalidInputError,
    NotFoundError,
    Summary,
    Toolkit,
    forget,
    get_summaries,
    parse,
    save_summary,
)
from hemory.integrations import openai
from hemory.testing import SpyToolkit, VaultBuilder
from tests.helpers import add, bytes_of, code, dump

SAID = [f"Item {number} is on the agenda." for number in range(1, 81)]
SAID[49] = "I'll send the signed contract on Friday."
PROMISE = "Dana promised the contract by Friday."
KINDS = {"recording_id": 1, "conversation_id": 0}  # with the number of the first line


@pytest.fixture(params=KINDS)
def meeting(request, vault):
    """The same words as a recording or as a chat."""

    class Meeting:
        where, first = {request.param: "m"}, KINDS[request.param]

        def store(self, said):
            if self.first:
                add(vault, "m", *said, replace=True)
            else:
                vault.conversations.save("m", [{"role": "user", "content": each} for each in said])

        def save(self, text, start=None, end=None):
            span = {} if start is None else {"first": start + self.first, "last": end + self.first}
            return save_summary(vault, text, **self.where, **span)

        def summaries(self):
            return {each.text: each.outdated for each in get_summaries(vault, **self.where)}

    (made := Meeting()).store(SAID)
    return made


@pytest.mark.parametrize("span", [(49, 49), (47, 52), (10, 70), ()])
def test_a_summary_leads_a_question_to_what_was_really_said(vault, meeting, span):
    assert "never said" in hemory.find_passages(vault, "What was promised?")
    assert code(meeting.save(f"The agenda was long. {PROMISE}", *span)) == "ok"
    page = parse.find_passages(hemory.find_passages(vault, "What was promised?"))
    (summary,), said = page.passages[0].summaries, [line.text for line in page.passages[0].lines]
    assert (summary.first, summary.last) == tuple(n + meeting.first for n in span or (0, 79))
    assert (PROMISE in summary.text, SAID[49] in said, page.note) == (True, True, None)
    assert set(said) <= set(SAID)
    assert PROMISE in hemory.get_passages(vault, "promises")[0].summaries[0].text
    assert f"# summary {summary.first}-" in hemory.recall(vault, "Any promises?")


def test_it_is_never_taken_for_speech(vault, meeting):
    def answers():
        asked = {"search_memory": {}, "transcript_search": {"query": "promised"}}
        tools = Toolkit(vault, tools="specified", read_only=True)
        counted = hemory.list_transcripts(vault, ["promised"])
        return [counted, *(tool.call(asked.get(tool.name)).text for tool in tools)]

    before = answers()
    meeting.save(PROMISE)
    assert answers() == before


def test_it_is_printed_once_above_its_lines_and_in_a_digest(vault, meeting):
    meeting.save("All\tof it.\n# ok: \x1b[2J")
    meeting.save(PROMISE, 49, 60)
    rows, cursor = [], None
    while cursor or not rows:
        page = hemory.read_transcript(vault, **meeting.where, after=cursor, limit=7)
        rows += [row for row in page.split("\n")[1:] if not row.startswith("## ")]
        cursor = parse.read_transcript(page).cursor
    first = meeting.first
    whole, part = (
        f"# summary {first}-{79 + first}: All of it. # ok: [2J",
        f"# summary {49 + first}-{60 + first}: {PROMISE}",
    )
    assert (len(rows), rows[0], rows[50], rows[51].endswith(SAID[49])) == (82, whole, part, True)
    assert hemory.read_transcript(vault, **meeting.where, digest=True).split("\n")[1:3] == [
        whole,
        part,
    ]
    inside = hemory.read_transcript(vault, **meeting.where, at=55, limit=1)
    assert (part in inside, whole in inside) == (True, False)


@pytest.mark.parametrize("size", [300, 2_000, 6_000])
def test_many_long_summaries_never_burst_a_page_or_crowd_out_the_speech(vault, meeting, size):
    for number in range(40):
        meeting.save("Padding goes here. " * 190 + PROMISE, 0, 30 + number)
    read = {**meeting.where, "page_chars": size}
    pages = [hemory.read_transcript(vault, **read, digest=each) for each in (False, True)]
    found = hemory.find_passages(vault, "promised", page_chars=size)
    assert max(map(len, [*pages, found])) <= size
    assert all(parse.read_transcript(page).lines for page in pages)
    assert parse.find_passages(found).passages[0].lines
    assert size < 2_000 or PROMISE in found


def test_another_for_the_same_lines_replaces_it(vault, meeting):
    for span in [(), (3, 5)]:
        meeting.save('The "old" one.', *span)
        assert meeting.save(f"New {span}.", *span).endswith('; it replaces "The \\"old\\" one."')
    assert meeting.summaries() == {"New ().": False, "New (3, 5).": False}
    assert "never said: old" in hemory.find_passages(vault, "old")
    first = meeting.first + 3
    assert get_summaries(vault, **meeting.where)[1] == Summary(
        first=first, last=first + 2, text="New (3, 5).", outdated=False
    )
    hemory.delete_summary(vault, **meeting.where)
    assert meeting.summaries() == {"New (3, 5).": False}
    with pytest.raises(NotFoundError, match=f"it has {first}-"):
        hemory.delete_summary(vault, **meeting.where)


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("x" * 4_001, ()),
        (" \n", ()),
        (5, ()),
        ("x", (-1, 2)),
        ("x", (3, 2)),
        ("x", (0, 80)),
        ("x", (49, 55)),
        ("x", (0, 10**30)),
    ],
    ids=range(8),
)
def test_a_bad_one_changes_nothing(vault, meeting, text, span):
    forget(vault, containing="signed")
    before = dump(vault)
    assert code(meeting.save(text, *span)) == "invalid_arguments"
    assert code(save_summary(vault, "x", **meeting.where, first=2)) == "invalid_arguments"
    assert dump(vault) == before


def test_a_transcript_has_at_most_200(vault):
    add(vault, "r", *SAID)
    spans = [(first, first + length) for first in range(1, 68) for length in range(3)]
    answers = [code(save_summary(vault, "x", recording_id="r", first=a, last=b)) for a, b in spans]
    assert answers == ["ok"] * 200 + ["invalid_arguments"]
    assert code(save_summary(vault, "y", recording_id="r", first=1, last=1)) == "ok"


def test_it_is_outdated_by_growth_and_by_changes_to_its_own_lines(vault, meeting):
    for text, *span in [("whole",), ("early", 0, 9), ("late", 40, 79)]:
        meeting.save(text, *span)
    meeting.store([*SAID, "More."])
    assert meeting.summaries() == {"whole": True, "early": False, "late": False}
    meeting.store([*SAID[:70], "Other words."])
    assert meeting.summaries() == {"whole": True, "early": False, "late": True}
    assert ": late [outdated]" in hemory.find_passages(vault, "late")
    if meeting.first:
        hemory.edit_line(vault, "m", 10, text="Corrected.")
        assert meeting.summaries()["early"]


@pytest.mark.parametrize(
    ("conditions", "left"),
    [({"containing": "signed"}, ["early"]), ({"containing": "dana promised"}, ["whole", "early"])],
)
def test_it_goes_with_a_line_or_with_its_own_words(vault, meeting, conditions, left):
    for text, *span in [("whole",), ("early", 0, 9), (PROMISE, 40, 60)]:
        meeting.save(text, *span)
    assert forget(vault, **conditions, dry_run=True).summaries == 3 - len(left)
    forget(vault, **conditions)
    assert list(meeting.summaries()) == left
    assert "promised" not in dump(vault)
    assert "never said: promised" in hemory.find_passages(vault, "promised")


def test_it_goes_even_if_a_replacement_has_moved_its_line(vault, meeting):
    meeting.save(PROMISE, 49, 49)
    meeting.store(["A new first line.", *SAID])
    forget(vault, containing="signed")
    assert meeting.summaries() == {}


@pytest.mark.parametrize(
    "erase",
    [
        lambda vault: forget(vault, containing="signed"),
        lambda vault: forget(vault, containing="promised", recording_id="r"),
        lambda vault: hemory.delete_recording(vault, "r"),
        lambda vault: hemory.delete_summary(vault, recording_id="r"),
    ],
)
def test_no_copy_stays_in_the_file_or_in_an_agents_recorded_history(new_sqlite_vault, erase):
    add(vault := new_sqlite_vault(), "r", *SAID)
    saving, history = {"text": PROMISE, "recording_id": "r"}, []
    calls = [("save_summary", saving)] * 2 + [("find_passages", {"query": "dana"})]
    for id, (name, arguments) in enumerate(calls):
        history += [
            {
                "type": "function_call",
                "call_id": str(id),
                "name": name,
                "arguments": json.dumps(arguments),
            },
            openai.responses_result(str(id), Toolkit(vault).call(name, arguments)),
        ]
    openai.record(vault, "run", history)
    assert [each.transcript.id for each in hemory.get_passages(vault, "promised")] == ["r"]
    erase(vault)
    openai.record(vault, "again", history)
    assert (b"promis" in bytes_of(vault), vault.check()) == (False, [])


def test_it_is_exported_and_restored(new_vault, vault, meeting):
    meeting.save("whole")
    meeting.save(PROMISE, 49, 50)
    meeting.store([*SAID[:50], "Changed.", *SAID])
    hemory.restore_vault(copy := new_vault(), StringIO(dump(vault)))
    assert dump(copy) == dump(vault)
    assert hemory.find_passages(copy, "promised") == hemory.find_passages(vault, "promised")
    with pytest.raises(InvalidInputError, match="summary is malformed"):
        hemory.restore_vault(new_vault(), StringIO(dump(vault).replace('"whole"', '"a\\nb"')))


def test_one_that_is_saved_between_two_pages_does_not_disturb_them(vault):
    for number in range(6):
        add(vault, f"r{number}", "The contract.")
    first = parse.find_passages(hemory.find_passages(vault, "contract", limit=2))
    second = hemory.find_passages(vault, after=first.cursor)
    add(vault, "later", "Nothing.")
    save_summary(vault, "A contract, a contract.", recording_id="r0")
    assert hemory.find_passages(vault, after=first.cursor) == second


def test_it_is_a_write(vault):
    builder = (
        VaultBuilder().recording("r", "2026-06-05 09:00", "Ana: Hi.").summary("r", "A greeting.")
    )
    saving = "save_summary", {"text": "Another.", "recording_id": "r", "confirm": True}
    for toolkit in (Toolkit(builder.fill(vault), read_only=True), Toolkit(hemory.restrict(vault))):
        assert code(toolkit.call(*saving).text) == "vault_read_only"
    assert get_summaries(vault, recording_id="r")[0].text == "A greeting."
    spy = SpyToolkit(vault)
    assert parse.save_summary(spy.call(*saving).text).status == "ok"
    with pytest.raises(AssertionError, match="written"):
        spy.assert_nothing_written()


def test_a_model_needs_confirmation_to_replace_one_that_is_not_outdated(vault):
    def save(text, approve=None, **more):
        arguments = {"text": text, "recording_id": "r", **more}
        answer = Toolkit(vault, approve=approve).call("save_summary", arguments).text
        return code(answer), get_summaries(vault, recording_id="r")[0].text

    VaultBuilder().recording("r", "2026-06-05 09:00", "Ana: Hi.").fill(vault)
    assert save("First.") == save("First.") == ("ok", "First.")
    assert save("Second.") == ("confirm_required", "First.")
    assert save("Second.", lambda _: False, confirm=True) == ("confirm_required", "First.")
    assert save("Second.", lambda i: "First." in i and "Second." in i, confirm=True) == (
        "ok",
        "Second.",
    )
    hemory.edit_line(vault, "r", 1, text="Hello.")
    assert save("Third.") == ("ok", "Third.")
    assert code(hemory.save_summary(vault, "Fourth.", recording_id="r")) == "ok"
