"""All that a live recorder needs."""

import random
from io import StringIO

import pytest

import hemory
from hemory import ConflictError, Line, Recording, add_recording, append_lines, edit_line, parse
from tests.effort import with_seeds
from tests.helpers import START, add, bytes_of, dump, names, texts

ROOM = {"names": {"a": "Ana Lima", "b": "Bo"}, "voiceprints": {"b": "key of bo"}}


def begin(vault, started_at=START, **fields):
    return add_recording(vault, Recording("live", started_at, **fields))


def say(vault, *speakers, **options):
    return append_lines(vault, "live", [Line(0, 1, each, "words") for each in speakers], **options)


def people(vault):
    return sorted(each.name for each in hemory.get_speakers(vault))


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda vault: None,
        lambda vault: edit_line(vault, "live", 1, text="other words", speaker="c"),
        lambda vault: hemory.forget(vault, containing="second"),
        lambda vault: hemory.forget(vault, recording_id="live"),
        lambda vault: hemory.edit_transcript(
            vault, recording_id="live", started_at="2020-01-01T00:00Z"
        ),
    ],
)
def test_a_recorder_starts_again_as_it_started(vault, meanwhile):
    begin(vault, **ROOM)
    append_lines(vault, "live", [Line(0, 1, "a", "first"), Line(1, 2, "a", "second")])
    meanwhile(vault)
    before, report = texts(vault), begin(vault, **ROOM)
    assert (report.status, report.line_count) == ("unchanged", 2)
    append_lines(vault, "live", [Line(5, 6, "b", "third")], at=report.line_count)
    assert texts(vault) == [*before, "third"]


def test_one_that_has_lost_its_start_is_told_it_and_not_to_replace(vault):
    begin(vault, "2026-06-05T09:00Z")
    say(vault, "a")
    with pytest.raises(ConflictError, match="give its start, 2026-06-05T09:00:00") as raised:
        begin(vault, "2026-06-05T09:30Z")
    assert "replace" not in str(raised.value)


@pytest.mark.parametrize("is_restored", [False, True])
@pytest.mark.parametrize("at_the_start", [False, True])
def test_names_wait_until_their_speakers_speak(new_vault, at_the_start, is_restored):
    begin(vault := new_vault(), **ROOM if at_the_start else {})
    say(vault, **{} if at_the_start else ROOM)
    say(vault, "a", None)
    assert people(vault) == ["Ana Lima"]
    if is_restored:
        export = StringIO(dump(vault))
        hemory.restore_vault(vault := new_vault(), export)
    say(vault, "b")
    assert names(vault) == ["Ana Lima", None, "Bo"]
    assert hemory.get_recording(vault, "live").voiceprints == {"b": "key of bo"}
    assert "waiting" not in dump(vault)


def test_a_name_that_waits_goes_with_its_recording(vault):
    begin(vault, **ROOM)
    hemory.delete_recording(vault, "live")
    begin(vault)
    say(vault, "a")
    assert (people(vault), "Ana" in dump(vault)) == ([], False)


def test_lines_are_appended_by_name_and_a_retry_is_harmless(vault):
    begin(vault, **ROOM)
    say(vault, "ana lima", "speaker_1")
    reports = [say(vault, "Cy Tan", "Bo", "Ana Lima", "a", at=2, by_name=True) for _ in range(2)]
    assert [each.status for each in reports] == ["appended", "unchanged"]
    assert names(vault) == ["Ana Lima", None, "Cy Tan", "Bo", "Ana Lima", "a"]
    labels = [line.speaker for line in hemory.get_recording(vault, "live").lines]
    assert labels == ["a", "speaker_1", "speaker_2", "b", "a", "speaker_3"]


def test_an_interim_line_is_revised_and_given_to_someone_new(vault):
    begin(vault, **ROOM)
    say(vault, "x", "x", "x")
    edit_line(vault, "live", 1, text="final words", speaker="b", end=30)
    edit_line(vault, "live", 2, speaker="Cy", by_name=True)
    edit_line(vault, "live", 3, speaker="y")
    assert (names(vault), texts(vault)[0]) == (["Bo", "Cy", None], "final words")
    assert "speaker_label_not_found" in hemory.list_speaker_lines(vault, "live", "x")
    lengths = []
    for end in (30, 4):
        edit_line(vault, "live", 1, end=end)
        lengths += [(t.ended_at - t.started_at).seconds for t in hemory.get_transcripts(vault)]
    assert lengths == [30, 4]


def test_a_follower_gets_an_empty_page_after_the_last_line(vault):
    begin(vault)
    for count in range(3):
        page = parse.read_transcript(
            hemory.read_transcript(vault, recording_id="live", at=count + 1)
        )
        assert not page.lines
        say(vault, "a")


@with_seeds(range(3), quick=1)
def test_many_edits_leave_what_loading_the_result_would(new_vault, seed):
    chance, vault, loaded = random.Random(seed), new_vault(), new_vault()
    voices = {"a": "one", "b": "one", "c": "two", "d": None}
    begin(vault, voiceprints=voices)
    for step in range(120):
        speaker, text = chance.choice("aabccd"), "w" * chance.randint(1, 30)
        if step < 2 or chance.random() < 0.4:
            line = Line(step * 400 + chance.randint(0, 900), None, speaker, text)
            size = append_lines(vault, "live", [line], voiceprints=voices).line_count
        else:
            append_lines(vault, "live", [], voiceprints=voices)
            change = chance.choice([{"text": text}, {"speaker": speaker}])
            edit_line(vault, "live", max(1, size - int(chance.expovariate(0.3))), **change)
    add_recording(loaded, hemory.get_recording(vault, "live"))
    for label in "abcd":
        assert hemory.list_speaker_lines(vault, "live", label) == hemory.list_speaker_lines(
            loaded, "live", label
        )
    assert hemory.list_unidentified_speakers(vault) == hemory.list_unidentified_speakers(loaded)
    assert not getattr(vault, "check", list)()


@pytest.mark.parametrize(
    ("erase", "stays"),
    [
        (lambda vault: hemory.delete_recording(vault, "r"), False),
        (lambda vault: hemory.forget(vault, recording_id="r"), False),
        (lambda vault: hemory.forget(vault, containing="first"), True),
    ],
    ids=["deleted", "forgotten", "one line forgotten"],
)
def test_a_name_that_was_only_announced_goes_with_its_recording(new_sqlite_vault, erase, stays):
    vault = new_sqlite_vault()
    add(vault, "r", "The first.", "The second.", names={"silent": "Zorblax"})
    erase(vault)
    assert (b"Zorblax" in bytes_of(vault)) == stays
