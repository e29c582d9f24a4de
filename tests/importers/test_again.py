"""Start times, and importing a file that has been imported before."""

import json
import os
import shutil

import pytest
from attrs import evolve

import hemory
from hemory import ConflictError, InvalidInputError, get_recording, import_file, iter_recordings
from hemory.backend import RecordingRecord
from tests.helpers import add, dump, names, said_in, texts
from tests.importers.logs import chatgpt
from tests.importers.samples import MESSAGES, SAMPLES
from tests.importers.test_files import CONTENTS
from tests.importers.test_formats import vtt
from tests.internals import FORMATS, SourceRecord, Transcript, Utterance, hex_hash

ONE, TWO = "Speaker 1: We begin with the budget for June.", "Speaker 2: Go on then."


def start_of(vault, path, **options):
    report = import_file(vault, path, **options)
    return get_recording(vault, report.recordings[0].recording_id).started_at.isoformat()[:19]


def statuses(report):
    return [each.status for each in report.recordings] + list(report.conversations.values())


@pytest.mark.parametrize(
    ("name", "utc"),
    [
        ("GMT20260605-093000_Recording.transcript.vtt", "2026-06-05T09:30:00"),
        ("2026-06-05.vtt", "2026-06-04T15:00:00"),
        ("call 2026-06-05 09.30.15 with Ann.vtt", "2026-06-05T00:30:15"),
        ("20260605_0930.vtt", "2026-06-05T00:30:00"),
        ("2026_06_05T09-30-00Z.vtt", "2026-06-05T09:30:00"),
        ("2026-06-05T093000+0200.vtt", "2026-06-05T07:30:00"),
        ("Memo 2026-06-05 at 9.30.00 PM.vtt", "2026-06-05T12:30:00"),
        ("2026年6月5日 会议.vtt", "2026-06-04T15:00:00"),
        ("2026-06-05-2.vtt", "2026-06-04T15:00:00"),
        ("ticket 20269999 2026-06-05.vtt", "2026-06-04T15:00:00"),
    ],
)
def test_a_date_in_the_name_is_the_start(new_vault, write, name, utc):
    assert start_of(new_vault("Asia/Tokyo"), write(vtt(ONE), name)) == utc


def test_the_argument_beats_the_file_which_beats_its_name(new_vault, write):
    path = write(SAMPLES["omi"][2], "2020-01-01.json")
    assert start_of(new_vault(), path) == "2026-06-05T01:00:00"
    assert start_of(new_vault(), path, started_at="2021-01-01T09:00", timezone="Asia/Tokyo") == (
        "2021-01-01T00:00:00"
    )


def test_the_modification_time_comes_last_and_with_a_warning(vault, write):
    path = write(vtt(ONE), "take 1.2.24.vtt")
    os.utime(path, (0, 1_780_650_000))
    assert "modification time" in import_file(vault, path).warnings[0]
    assert start_of(vault, path) == "2026-06-05T09:00:00"
    with pytest.raises(ConflictError):
        import_file(vault, path, started_at="2024-02-01T00:00Z")
    assert (
        start_of(vault, path, started_at="2024-02-01T00:00Z", replace=True) == "2024-02-01T00:00:00"
    )


def test_one_start_is_refused_for_several_recordings(vault, write):
    with pytest.raises(InvalidInputError, match="several"):
        import_file(vault, write(CONTENTS["native"] * 2), started_at="2026-01-01T00:00Z")


@pytest.mark.parametrize("name", CONTENTS)
def test_again_changes_nothing_even_after_a_touch_or_a_copy(vault, write, name):
    path = write(CONTENTS[name])
    import_file(vault, path)
    before = dump(vault)
    os.utime(path, (0, 10**9))
    for again in (path, shutil.copy(path, path.with_name("copy 2026-12-01.txt"))):
        assert set(statuses(import_file(vault, again))) == {"unchanged"}
    assert set(statuses(import_file(vault, path, replace=True))) == {"unchanged"}
    assert dump(vault) == before


def test_a_file_that_has_grown_adds_what_is_new_and_keeps_its_names(vault, write):
    (first,) = import_file(vault, write(vtt(ONE[:24]))).recordings
    hemory.label_speaker(vault, first.recording_id, "Speaker_1", new_speaker_name="Al")
    for cues, added in [((ONE,), 0), ((ONE, TWO), 1), ((ONE, TWO, "Bo: Hi.", ONE), 2)]:
        (report,) = import_file(vault, write(vtt(*cues))).recordings
        assert (report.recording_id, report.status) == (first.recording_id, "appended")
        assert report.lines_added == added
    assert names(vault) == ["Al", None, "Bo", "Al"]
    assert statuses(import_file(vault, write(vtt(ONE, TWO), "old copy.vtt"))) == ["unchanged"]


def test_a_native_file_and_a_chat_grow_too(vault, write):
    recording = json.loads(CONTENTS["native"])
    import_file(vault, write(recording))
    recording["lines"].append({"start": 9, "text": "more"})
    grown = "\n".join(json.dumps(recording | {"id": id}) for id in ("r", "second"))
    assert statuses(import_file(vault, write(grown))) == ["appended", "added"]

    import_file(vault, write(MESSAGES, "chat.json"))
    assert statuses(import_file(vault, write(MESSAGES * 2, "chat.json"))) == ["appended"]
    assert list(map(vault.conversations.get, vault.conversations.list())) == [MESSAGES * 2]


@pytest.mark.parametrize("replace", [False, True])
def test_different_files_of_one_name_never_overwrite_each_other(vault, write, replace):
    for folder, cues in [("a", (ONE, TWO)), ("b", (ONE, "Speaker 2: No.")), ("c", (TWO,))]:
        import_file(vault, write(vtt(*cues), f"{folder}/transcript.vtt"), replace=replace)
    import_file(vault, write(vtt("Another download altogether."), "a/transcript.vtt"))
    assert [len(each.lines) for each in iter_recordings(vault)] == [2, 2, 1, 1]


def test_the_same_words_on_another_day_are_another_recording(vault, write):
    for name in ("2026-06-01.vtt", "2026-06-02.vtt"):
        assert statuses(import_file(vault, write(vtt("Good night."), name))) == ["added"]


def test_an_edited_file_needs_replace(vault, write):
    import_file(vault, write(vtt(ONE, TWO)))
    edited = write(vtt(ONE.replace("We", "I"), TWO))
    with pytest.raises(ConflictError, match=r"transcript\.txt.*replace=True"):
        import_file(vault, edited)
    assert statuses(import_file(vault, edited, replace=True)) == ["replaced"]
    assert texts(vault, "begin") == ["I begin with the budget for June."]


def test_a_reply_that_was_regenerated_is_added_and_the_chat_goes_on(vault, write):
    import_file(vault, write([chatgpt("c", "Which tiles?", "Blue ones.")]))
    later = chatgpt("c", "Which tiles?", "Green ones.", "Order them.")
    later["mapping"]["again"], later["mapping"]["2"]["parent"] = later["mapping"].pop("1"), "again"
    for status in ("appended", "unchanged"):
        assert import_file(vault, write([later])).conversations == {"c": status}
    assert said_in(vault, "c") == ["Which tiles?", "Blue ones.", "Green ones.", "Order them."]


def test_a_deleted_recording_can_be_imported_again(vault, write):
    path = write(vtt(ONE))
    hemory.delete_recording(vault, import_file(vault, path).recordings[0].recording_id)
    assert statuses(import_file(vault, path)) == ["added"]


READ_ANOTHER_WAY_WHEN_LONGER = [
    "Ann: Good morning to you all.",
    "Let us begin with the budget.",
    "we need oak shelves by the end of June",
    "and then the counter after that one",
]


@pytest.mark.parametrize("second_name", ["transcript.txt", "elsewhere/copy.txt"])
@pytest.mark.parametrize("lengths", [(2, 4), (4, 2), (1, 2, 3, 4)])
def test_captions_whose_speakers_are_read_another_way_as_they_grow_are_stored_once(
    vault, write, lengths, second_name
):
    for turn, length in enumerate(lengths):
        name = second_name if turn else "transcript.txt"
        import_file(vault, write(vtt(*READ_ANOTHER_WAY_WHEN_LONGER[:length]), name))
    assert (len(list(iter_recordings(vault))), names(vault)) == (1, ["Ann"] * 4)


def test_chats_that_open_alike_are_each_known_again_as_they_grow(vault, write):
    def log(length):
        chats = (
            [*MESSAGES * 5, *({"role": "user", "content": f"{n}.{m}"} for m in range(length))]
            for n in range(6)
        )
        return write("\n".join(json.dumps({"messages": chat}) for chat in chats), "log.jsonl")

    for length, status in [(1, "added"), (1, "unchanged"), (3, "appended"), (2, "unchanged")]:
        assert statuses(import_file(vault, log(length))) == [status] * 6


def test_each_of_many_days_with_the_same_words_is_known_again(vault, write):
    paths = [write(vtt("Good night."), f"{day}/note.vtt") for day in range(1, 8)]
    for status in ("added", "unchanged"):
        for day, path in enumerate(paths, 1):
            copy = shutil.copy(path, path.with_name(f"note{'.' * len(status)}vtt"))
            report = import_file(vault, copy, started_at=f"2026-06-0{day}T22:00Z")
            assert statuses(report) == [status]
    assert len(list(iter_recordings(vault))) == 7


def test_a_chat_that_an_earlier_release_stored_unsearchably_is_known_and_can_be_mended(
    vault, write
):
    messages = [{"role": "user", "content": [{"type": "input_text", "text": "jasmine"}]}]
    (id,) = import_file(vault, write(messages, "chat.json")).conversations
    vault.conversations.save(id, messages)
    assert statuses(import_file(vault, write(messages, "chat.json"))) == ["unchanged"]
    assert statuses(import_file(vault, write(messages, "chat.json"), replace=True)) == ["replaced"]
    assert "jasmine" in hemory.transcript_search(vault, "jasmine")


def test_a_file_that_grows_does_not_undo_a_replacement_by_the_program(vault, write):
    (report,) = import_file(vault, write(vtt(ONE, TWO))).recordings
    stored = get_recording(vault, report.recording_id)
    corrected = [stored.lines[0], evolve(stored.lines[1], text="Go on, then.")]
    hemory.add_recording(vault, evolve(stored, lines=corrected), replace=True)
    with pytest.raises(ConflictError):
        import_file(vault, write(vtt(ONE, TWO, "Speaker 1: Yes.")))


def as_the_first_release_stored(vault, path, lines):
    """That release kept hashes of the path and of some lines, and none of the file's text."""
    hemory.add_recording(
        vault, hemory.Recording.from_names("old", "2026-06-05T00:00Z", lines=lines)
    )
    with vault.write() as writer:
        (stored,) = writer.all(RecordingRecord)
        writer.put([SourceRecord(stored.number, path_hash=hex_hash(str(path)))])


@pytest.mark.parametrize("name", ["2026-06-05.vtt", "moved/2026-06-05 copy.vtt"])
@pytest.mark.parametrize(
    ("cues", "then"),
    [
        (
            ["James He: Has it shipped yet?", "Ana: It has, this morning."],
            ["James He: Has it shipped yet?", "It has, this morning."],
        ),
        (["<u>the</u> tiles are late", "the <u>tiles</u> are late"], ["the tiles are late"] * 2),
    ],
)
def test_a_file_that_the_first_release_misread_is_never_stored_twice(
    vault, write, name, cues, then
):
    lines = [hemory.Line(n, n + 1, "Ana" if n else None, text) for n, text in enumerate(then)]
    as_the_first_release_stored(vault, write(vtt(*cues), "2026-06-05.vtt"), lines)
    path = write(vtt(*cues), name)
    report, is_moved = import_file(vault, path), "moved" in name
    assert (statuses(report), "replace=True" in str(report.warnings)) == (
        ["unchanged"],
        not is_moved,
    )
    assert statuses(import_file(vault, path, replace=True)) == [
        "unchanged" if is_moved else "replaced"
    ]
    assert (import_file(vault, path).warnings, len(list(iter_recordings(vault)))) == ((), 1)


def test_a_file_is_known_again_however_it_is_read_later(vault, write, monkeypatch):
    import_file(vault, write("Ana: One.\nBob: Two.", "2026-06-05.txt"))
    monkeypatch.setitem(FORMATS, "text", (bool, lambda source: [Transcript([Utterance("Anew")])]))
    (warning,) = import_file(vault, write("Ana: One.\nBob: Two.", "copy/2026-06-05.txt")).warnings
    assert ("replace=True" in warning, len(list(iter_recordings(vault)))) == (True, 1)


def test_a_deleted_copy_does_not_free_the_id_that_it_was_stored_beside(vault, write):
    add(vault, "r", ("s1", "We should move the launch to the second week of March."))
    lines = [hemory.Line(0, 4, "s1", "The budget review has to happen before the board meets.")]
    path = write(json.dumps(evolve(get_recording(vault, "r"), lines=lines).to_dict()), "r.jsonl")
    hemory.delete_recording(vault, import_file(vault, path, as_new=True).recordings[0].recording_id)
    with pytest.raises(ConflictError, match="recording r is stored with other content"):
        import_file(vault, path)
    assert statuses(import_file(vault, path, as_new=True)) == ["added"]


@pytest.mark.parametrize("replace", [False, True])
def test_a_chat_owes_nothing_to_the_gaps_of_a_recording_that_had_its_path(vault, write, replace):
    import_file(vault, write(vtt(ONE, "Speaker 2: my card number", TWO), "x.txt"))
    hemory.forget(vault, containing="card number")
    messages = [{"role": "user", "content": "hello there"}, {"role": "assistant", "content": "hi"}]
    (id,) = import_file(vault, write(json.dumps(messages), "x.txt"), replace=replace).conversations
    assert vault.conversations.get(id) == messages
    assert len(list(iter_recordings(vault))) == 1
