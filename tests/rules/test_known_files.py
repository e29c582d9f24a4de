"""What the vault keeps to know a file again, and what a file may change besides its lines."""

import json
import os
import time
from hashlib import sha256
from itertools import combinations_with_replacement, islice
from zipfile import ZipFile

import pytest

import hemory
from hemory import (
    ConflictError,
    Line,
    MemoryVault,
    NotFoundError,
    Voiceprint,
    get_recording,
    import_data,
    import_file,
)
from tests.helpers import START, add, recording
from tests.rules.test_file_histories import RECORDS, captions, chat, dated_chat, messages, native
from tests.rules.test_replacing import numbered, typed
from tests.rules.test_storing_again import SAID, erase, lines, summaries, summed_up


def records(vault, *kinds):
    with vault.read() as reader:
        return {each for kind in kinds for each in reader.all(RECORDS[kind])}


def hashes(vault, *more):
    """Give the hashes that the vault keeps of files, with no fingerprint pending."""
    import_data(vault, captions("xy"), name="unrelated", started_at=START)
    return records(vault, "SourceRecord", "PhraseRecord", *more)


def imported(vault, text, name="one", **options):
    """Import a file with one transcript, and give the transcript's id."""
    report = import_data(vault, text, name=name, **options)
    return report.recordings[0].recording_id if report.recordings else min(report.conversations)


# Fingerprints.


@pytest.mark.parametrize("file", [captions, dated_chat])
@pytest.mark.parametrize("grows", [False, True])
def test_nothing_that_is_kept_depends_on_a_short_erased_line(file, grows):
    def kept(secret):
        import_data(vault := MemoryVault(), file(f"ab{secret}c"), name="one")
        erase(vault, secret)
        if grows:
            import_data(vault, file(f"ab{secret}cd"), name="one")
        return hashes(vault, "SyncedFileRecord")

    assert kept("t") == kept("k")


def test_nothing_that_is_kept_depends_on_the_words_before_a_correction():
    def kept(mistake):
        id = imported(vault := MemoryVault(), captions(f"ab{mistake}"))
        hemory.edit_line(vault, id, 3, text=SAID["z"])
        return hashes(vault, "SyncedFileRecord")

    assert kept("t") == kept("k")


@pytest.mark.parametrize("options", [{}, {"started_at": START}])
def test_a_file_that_has_grown_has_the_fingerprint_of_the_whole_file(options):
    grown, whole = MemoryVault(), MemoryVault()
    for vault, letters in (grown, "abc"), (grown, "abcdef"), (whole, "abcdef"):
        import_data(vault, captions(letters), name="one", **options)
    assert hashes(grown) == hashes(whole)


def test_a_copy_beside_a_recording_with_its_id_is_fingerprinted_anew_when_it_grows():
    grown, whole = MemoryVault(), MemoryVault()
    for vault, letters in (grown, "de"), (whole, "defxy"):
        imported(vault, native("abc"))
        imported(vault, native(letters), as_new=True)
    imported(grown, native("defxy"))
    assert hashes(grown) == hashes(whole)


def test_a_passage_whose_gaps_have_been_parted_loses_its_hash():
    imported(vault := MemoryVault(), chat("bgi"))
    hemory.forget(vault, containing="oak")
    imported(vault, chat("xy^s"), replace=True)
    assert numbered(vault) == "__s_"
    assert {each.digest for each in records(vault, "GapRecord")} == {None}


def test_a_start_that_only_the_copy_states_does_not_tie_it_to_a_recording():
    imported(vault := MemoryVault(), captions("at"))
    erase(vault, "t")
    with pytest.raises(ConflictError):
        imported(vault, captions("at"), "2026-06-05 09.00.vtt")


def fingerprint(text, erased, **options):
    import_data(vault := MemoryVault(), text, name="one", **options)
    erase(vault, erased)
    import_data(vault, captions("xy"), name="unrelated")
    return sorted(each.number for each in records(vault, "PhraseRecord") if each.transcript == 1)


@pytest.mark.parametrize(
    ("text", "erased", "options", "digest"),
    [
        (captions("abcdefabk"), "", {}, "82989881"),
        (captions("abcdef"), "", {"started_at": START}, "798f2e79"),
        (captions("tabkcsn"), "tksn", {"started_at": START}, "7a1a0bfb"),
        (captions("tk"), "tk", {"started_at": START}, "8eba7794"),
        (captions("ktn"), "t", {}, "15a91a52"),
        (captions("aaaabcdefsxyz"), "", {}, "91646a7d"),
        (captions("k"), "", {}, "937a4603"),
        (dated_chat("1ab2cd3"), "", {}, "c6af90ee"),
        (dated_chat("1t"), "t", {}, "4c5ef6db"),
    ],
    ids="undated dated gaps only-gaps across-a-gap repeats one-word chat only-a-prompt".split(),
)
def test_fingerprints_are_those_that_existing_vaults_hold(text, erased, options, digest):
    """They are stored, so with other hashes an older vault would not know its own files."""
    found = fingerprint(text, erased, **options)
    assert sha256(str(found).encode()).hexdigest()[:8] == digest


def test_a_copy_is_the_recording_whose_file_had_the_very_same_text():
    vault = MemoryVault()
    ids = [imported(vault, captions(f"{'+' * n}ab"), f"{n}", as_new=True) for n in range(4)]
    assert [imported(vault, captions(f"{'+' * n}ab"), f"copy {n}") for n in range(4)] == ids


def test_every_changed_recording_is_fingerprinted_before_a_search():
    vault = MemoryVault()
    for letters in "abtc", "dekf":
        import_data(vault, captions(letters), name=letters)
    erase(vault, "tk")
    import_data(vault, captions("dekf"), name="copy")
    assert numbered(vault) == "ab_c de_f"


def test_the_recordings_of_one_file_are_not_taken_for_one_another():
    def lifelog(letters):
        said = [{"type": "blockquote", "content": SAID[e], "speakerName": "Ann"} for e in letters]
        return {"startTime": START, "contents": said}

    text = json.dumps({"data": {"lifelogs": [lifelog("ab"), lifelog("xy")]}})
    import_data(vault := MemoryVault(), text, name="one")
    assert numbered(vault) == "ab xy"


def test_a_file_with_an_id_of_its_own_needs_no_fingerprint():
    vault = MemoryVault()
    for letters in "ab", "abc":
        import_data(vault, native(letters), name="one")
    assert not records(vault, "SourceRecord", "PhraseRecord")


def test_a_path_that_held_a_chat_may_hold_a_recording_of_its_erased_words():
    import_data(vault := MemoryVault(), chat("s"), name="one")
    erase(vault, "s")
    import_data(vault, captions("sb"), name="one")
    assert numbered(vault) == "sb"


@pytest.mark.parametrize(("age", "is_skipped"), [(0, False), (10**9, True)])
def test_after_an_erasure_a_sync_trusts_only_a_time_that_has_settled(
    age, is_skipped, write, monkeypatch
):
    """A file that is written twice within one tick of the clock keeps its time."""
    path = write(captions("atb"), "one.vtt")
    os.utime(path, ns=(changed := 1_780_650_000 * 10**9, changed))
    hemory.sync(vault := MemoryVault(), [path.parent])
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: changed + age)
        erase(vault, "t")
    os.utime(write(captions("atbc"), "one.vtt"), ns=(changed, changed))
    hemory.sync(vault, [path.parent])
    assert numbered(vault) == ("a_b" if is_skipped else "a_bc")


# Files that need not be read again.


def test_a_file_is_read_again_if_it_also_has_a_chat(tmp_path):
    with ZipFile(path := tmp_path / "both.zip", "w") as archive:
        archive.writestr("2026-06-05.vtt", captions("ab"))
        archive.writestr("chat.json", chat("xy"))
    (id,) = import_file(vault := MemoryVault(), path).conversations
    vault.conversations.delete(id)
    import_file(vault, path)
    assert numbered(vault) == "ab xy"


def test_a_file_that_is_written_during_its_import_is_read_again(write, monkeypatch):
    vault, path = MemoryVault(), write(captions("ab"), "2026-06-05.vtt")
    begin = MemoryVault.write

    def write_meanwhile(*arguments, **options):
        path.write_text(captions("abc"))
        return begin(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(MemoryVault, "write", write_meanwhile)
        import_file(vault, path)
    assert numbered(vault) == "ab"
    import_file(vault, path)
    assert numbered(vault) == "abc"


def test_a_file_is_compared_however_often_its_recording_was_replaced():
    id = imported(vault := MemoryVault(), captions("abcd"), started_at=START)
    first = get_recording(vault, id)
    changed = first.to_dict()
    changed["lines"][1]["text"] = SAID["B"]
    other = hemory.Recording.from_dict(changed)
    for each in other, first:
        hemory.add_recording(vault, each, replace=True)
    imported(vault, captions("abcd"), started_at=START)
    hemory.add_recording(vault, other, replace=True)
    with pytest.raises(ConflictError):
        imported(vault, captions("abcd"), started_at=START)


def test_a_file_whose_recording_has_gained_a_line_is_known_to_differ():
    id = imported(vault := MemoryVault(), captions("ab"))
    hemory.append_lines(vault, id, lines("____c"))
    (warning,) = import_data(vault, captions("ab"), name="one").warnings
    assert "the file gives other lines" in warning


def test_one_relative_path_may_name_two_files(write, monkeypatch):
    vault = MemoryVault()
    first, second = (write(captions("ab"), f"{folder}/2026-06-05.vtt") for folder in "12")
    monkeypatch.chdir(first.parent)
    import_file(vault, first.name)
    monkeypatch.chdir(second.parent)
    (beside,) = import_file(vault, second.name, as_new=True).recordings
    assert import_file(vault, second.name).recordings[0].recording_id == beside.recording_id


# What format 2 kept to know a file again.


def hashed(text):
    return sha256(text.encode()).hexdigest()[:24]


def note_erasure(vault, kind, by, value, count, outline):
    """Leave what format 2 kept of an erasure in transcript 1, with one pointer to it."""
    pointer = RECORDS["MarkRecord"](int(hashed(f"{kind} {by} {value}")[:15], 16), 1)
    with vault.write() as writer:
        writer.put([pointer, RECORDS["CorrectionRecord"](1, count, 0, hashed(outline), 2, None)])


@pytest.mark.parametrize(("by", "expected"), [("path", "ka"), ("outline", "conflict")])
@pytest.mark.parametrize("kind", ["RecordingRecord", "ConversationRecord"])
def test_format_2_points_to_a_transcript_from_its_path_and_its_outline(kind, by, expected, write):
    """One short line is left, which is enough only for the same file."""
    vault, is_chat = MemoryVault(), kind == "ConversationRecord"
    if is_chat:
        vault.conversations.save("c", messages("k"))
    else:
        add(vault, "r", Line(10, 15, "s1", SAID["k"]), names={"s1": "Ann"})
    path = write(chat("kta") if is_chat else captions("kta"))
    outline = f"{['user', 'assistant'] if is_chat else ['10.0', '20.0']} [5]"
    value = hashed(str(path.resolve()) if by == "path" else outline)
    note_erasure(vault, kind, by, value, 1, outline)
    try:
        import_file(vault, path)
    except ConflictError:
        assert expected == "conflict"
    else:
        assert numbered(vault) == expected


def test_an_undated_recording_that_format_2_erased_wholly_stays_away(write):
    vault, path = MemoryVault(), write(captions("kt"))
    at_path = hashed(str(path.resolve()))
    note_erasure(vault, "RecordingRecord", "path", at_path, 2, "['10.0', '20.0'] [5]")
    with pytest.raises(ConflictError):
        import_file(vault, path)


def test_a_live_recording_may_begin_under_an_id_that_format_2_erased_wholly():
    note_erasure(vault := MemoryVault(), "RecordingRecord", "id", "r", 2, "['10.0', '20.0'] [5]")
    assert add(vault, "r").status == "added"


# Ids, starts and titles.


def test_an_undated_file_does_not_take_the_start_of_another_recording():
    """Until a file's recording has an id, it is called "new"."""
    add(vault := MemoryVault(), "new", "Hello.")
    id = imported(vault, captions("ab"))
    assert get_recording(vault, id).started_at != get_recording(vault, "new").started_at


def test_a_file_goes_to_the_recording_with_its_id_before_an_equal_copy():
    vault = MemoryVault()
    imported(vault, native("abc"))
    imported(vault, native("abc"), as_new=True)
    assert imported(vault, native("abcd")) == "r"


def test_a_recording_that_returns_after_an_erasure_is_named_by_its_stated_start():
    def id_after(day):
        vault, start = MemoryVault(), f"2026-06-0{day}T09:00Z"
        imported(vault, captions("s"), started_at=start)
        erase(vault, "s")
        return imported(vault, captions("sa"), started_at=start)

    assert id_after(5) != id_after(6)


def test_a_copy_with_times_does_not_move_the_recording_to_the_date_in_its_name():
    id = imported(vault := MemoryVault(), typed("abcd"))
    before = get_recording(vault, id).started_at
    imported(vault, captions("abcd"), "2026-06-05 09.00.vtt")
    found = get_recording(vault, id)
    assert (found.lines[1].start, found.started_at) == (20, before)


def test_a_copy_with_the_same_id_does_not_rename_a_recording_after_its_file():
    imported(vault := MemoryVault(), captions("ab"), "Shelves.vtt", id="r")
    imported(vault, captions("abc"), "Copy.vtt", id="r")
    assert get_recording(vault, "r").title == "Shelves"


def test_a_recording_without_a_title_takes_its_files_name():
    add(vault := MemoryVault(), "r")
    imported(vault, captions("ab"), "Shelves.vtt", id="r")
    assert get_recording(vault, "r").title == "Shelves"


@pytest.mark.parametrize(("options", "title"), [({}, "First"), ({"id": "r"}, "Second")])
def test_a_heading_changes_the_title_only_of_a_recording_that_is_named_by_id(options, title):
    vault = MemoryVault()
    for heading, letters in ("First", "abcd"), ("Second", "abcde"):
        id = imported(vault, f"# {heading}\n\n{typed(letters)}", "one.md", **options)
    assert get_recording(vault, id).title == title


@pytest.mark.parametrize(("erased", "title"), [("", "Gout"), ("t", None)])
def test_a_chat_takes_its_files_title_unless_that_may_quote_an_erased_message(erased, title):
    imported(vault := MemoryVault(), chat("abt"))
    erase(vault, erased)
    imported(vault, json.dumps({"title": "Gout", "messages": messages("abtc")}))
    assert numbered(vault) == ("ab_c" if erased else "abtc")
    assert ("Gout" in [each.title for each in records(vault, "ConversationRecord")]) == bool(title)


def test_a_chat_without_times_has_not_grown_in_a_file_that_has_them(write):
    said = [each | {"name": "Ann"} for each in messages("ab")]
    rows = [
        {"type": "hemory_vault", "version": 1, "timezone": "UTC", "people_ever": 0},
        {"type": "conversation", "id": "c", "messages": said},
        {"type": "end", "rows": 2},
    ]
    hemory.restore_vault(vault := MemoryVault(), write("\n".join(map(json.dumps, rows))))
    imported(vault, dated_chat("ab"), id="c")
    assert vault.conversations.get("c") == said


def test_a_file_may_fill_an_empty_chat():
    vault = MemoryVault()
    vault.conversations.save("c", [])
    imported(vault, chat("ab"), id="c")
    assert numbered(vault) == "ab"


def test_a_file_without_lines_may_be_given_an_id():
    assert imported(MemoryVault(), native(""), id="live") == "live"


def test_a_recording_that_was_emptied_is_no_version_of_its_former_file():
    id = imported(vault := MemoryVault(), captions("ab"), started_at=START)
    add(vault, id, replace=True)
    assert imported(vault, captions("xy"), started_at=START, replace=True) != id


# Recordings that are added by id.


@pytest.mark.parametrize(("first", "second"), [("", ""), ("a", "ab")])
def test_a_speaker_may_be_announced_when_a_recording_is_added_again(first, second):
    add(vault := MemoryVault(), "r", *lines(first))
    add(vault, "r", *lines(second), names={"s2": "Bo"})
    hemory.append_lines(vault, "r", [Line(50, 55, "s2", SAID["c"])])
    assert get_recording(vault, "r").names == {"s2": "Bo"}


def test_an_earlier_version_need_not_have_the_voiceprint_of_a_later_speaker():
    said = [("s1", SAID["a"]), ("s2", SAID["b"])]
    add(vault := MemoryVault(), "r", *said, voiceprints={"s2": Voiceprint([1, 0], "pyannote")})
    assert add(vault, "r", said[0]).status == "unchanged"


def test_another_timezone_does_not_make_an_unrelated_recording_a_version():
    add(vault := MemoryVault(), "r", *lines("abtc"))
    erase(vault, "t")
    add(vault, "r", *lines("____xyz"), timezone="Asia/Tokyo", replace=True)
    assert numbered(vault) == "xyz"


def test_replacing_an_erased_recording_with_itself_stores_nothing():
    add(vault := MemoryVault(), "r", *lines("s"))
    erase(vault, "s")
    assert add(vault, "r", *lines("s"), replace=True).status == "unchanged"
    assert not list(hemory.iter_recordings(vault))


def test_a_recording_that_was_deleted_while_empty_cannot_be_extended():
    add(vault := MemoryVault(), "r")
    hemory.delete_recording(vault, "r")
    with pytest.raises(NotFoundError):
        hemory.append_lines(vault, "r", lines("a"))


def test_a_sync_takes_a_file_with_the_id_of_a_deleted_empty_recording_for_a_new_one(write):
    add(vault := MemoryVault(), "r")
    hemory.delete_recording(vault, "r")
    text = json.dumps(recording("r", *lines("ab"), title="Shelves").to_dict())
    hemory.sync(vault, [write(text, "one.jsonl").parent])
    assert get_recording(vault, "r").title == "Shelves"


def test_a_recording_that_has_lines_again_leaves_no_tombstone_with_its_old_tags():
    add(vault := MemoryVault(), "r", *lines("s"), tags=["clinic"])
    erase(vault, "s")
    add(vault, "r", *lines("sa"))
    assert not records(vault, "ErasedRecord")


# Summaries.


def with_chapters(letters, *chapters):
    """A recogniser's reply, with a chapter for each of the given line numbers."""
    said = [{"start": 10_000 * n, "text": SAID[each]} for n, each in enumerate(letters)]
    spans = [{"start": 10_000 * n - 10_000, "end": 10_000 * n - 5_000} for n in chapters]
    return json.dumps(
        {
            "audio_url": "one.wav",
            "utterances": [e | {"end": e["start"] + 5_000, "speaker": "A"} for e in said],
            "chapters": [each | {"summary": f"At {each['start']}."} for each in spans],
        }
    )


def test_a_chapter_that_has_left_the_file_goes_but_a_saved_summary_stays():
    imported(vault := MemoryVault(), with_chapters("abc", 1, 2), id="r")
    hemory.save_summary(vault, "Mine.", recording_id="r", first=3, last=3)
    imported(vault, with_chapters("abc", 1), id="r")
    assert sorted(summaries(vault)) == [("At 0.", False), ("Mine.", False)]


def test_replacing_leaves_a_current_summary_as_it_is():
    imported(vault := MemoryVault(), with_chapters("abc", 1, 2), id="r")
    before = records(vault, "SummaryRecord")
    imported(vault, with_chapters("abc", 2), id="r", replace=True)
    assert records(vault, "SummaryRecord") == {e for e in before if e.text == "At 10000."}


def test_a_summary_is_left_out_if_the_file_lacks_a_corrected_line():
    def file(letters, summary):
        content = summed_up(letters, summary)
        del content["segments"][1]
        return json.dumps(content)

    imported(vault := MemoryVault(), json.dumps(summed_up("abc", "")), id="r")
    hemory.edit_line(vault, "r", 2, text=SAID["z"])
    imported(vault, file("abcd", "Shelves."), id="r")
    assert (numbered(vault), summaries(vault)) == ("azcd", [])


def test_a_files_summary_is_left_out_of_a_recording_that_has_the_most_allowed():
    imported(vault := MemoryVault(), json.dumps(summed_up("ab" * 11, "")), id="r")
    for first, last in islice(combinations_with_replacement(range(2, 23), 2), 200):
        hemory.save_summary(vault, "Mine.", recording_id="r", first=first, last=last)
    imported(vault, json.dumps(summed_up("ab" * 11, "Shelves.")), id="r")
    assert summaries(vault) == [("Mine.", False)] * 200
