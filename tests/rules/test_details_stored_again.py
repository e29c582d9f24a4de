"""What becomes of times, zones, ids and other details when a transcript is stored again."""

import json
import re
from datetime import UTC, datetime

import pytest

import hemory
from hemory import (
    ConflictError,
    InvalidInputError,
    Line,
    MemoryVault,
    NotFoundError,
    Voiceprint,
    import_data,
    import_file,
)
from hemory.integrations import openai
from tests.helpers import add, recording, said_in
from tests.importers.logs import at, claude, jsonl
from tests.rules.test_known_files import with_chapters
from tests.rules.test_storing_again import (
    JUNE_5,
    JUNE_6,
    SAID,
    captions,
    chats,
    erase,
    lines,
    log,
    messages,
    numbered,
    recordings,
    summaries,
    summed_up,
    typed,
)

NAME = "2026-06-05 09.00.vtt"


@pytest.fixture
def vault():
    return MemoryVault("UTC")


def only(vault):
    (transcript,) = hemory.get_transcripts(vault)
    return transcript


def test_a_grown_chat_keeps_the_times_of_its_messages(vault, write):
    for letters in ("ab", "abc"):
        timed = [each | {"timestamp": at(n)} for n, each in enumerate(messages(letters))]
        import_file(vault, write(timed, "chat.json"))
    assert only(vault).ended_at == datetime(2026, 6, 5, 9, 2, tzinfo=UTC)


def test_a_changed_row_of_a_log_keeps_its_first_time(vault, write):
    import_file(vault, write(log("ab", "s1"), "s1.jsonl"))
    import_file(vault, write(log("aB", "s1").replace(at(1), at(30)), "s1.jsonl"))
    assert chats(vault) == "aB"
    assert only(vault).ended_at == datetime(2026, 6, 5, 9, 1, tzinfo=UTC)


def test_a_log_may_gain_a_row_before_an_erased_one(vault, write):
    import_file(vault, write(log("as", "s1"), "s1.jsonl"))
    erase(vault, "s")
    import_file(vault, write(log("abs", "s1"), "s1.jsonl"))
    assert chats(vault) == "ab"


def test_coloured_output_keeps_its_credential_if_redaction_is_off(vault, write):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    rows = jsonl(claude("1", "user", f"\x1b[31mpushed with {token}\x1b[0m"))
    import_file(vault, write(rows, "s1.jsonl"), redact=False)
    assert said_in(vault, "s1") == [f"pushed with {token}"]


def test_a_conflict_names_the_conversation(vault, write):
    import_file(vault, write(messages("abc"), "chat.json"), id="shelves")
    with pytest.raises(ConflictError, match="conversation shelves is stored with other content"):
        import_file(vault, write(messages("aBc"), "chat.json"), id="shelves")


def test_saving_the_same_messages_beside_a_gap_makes_a_chat_the_latest(vault):
    vault.conversations.save("first", messages("asb"))
    erase(vault, "s")
    vault.conversations.save("second", messages("x"))
    before = vault.conversations.list()
    vault.conversations.save("first", messages("asb"))
    assert vault.conversations.list() == before[::-1]
    assert chats(vault) == "ab x"


def test_an_unrelated_chat_at_the_same_place_in_a_file_replaces_none(vault, write):
    def import_chats(*letters):
        rows = jsonl(*({"messages": messages(each)} for each in letters))
        import_file(vault, write(rows, "chats.jsonl"), replace=True)

    import_chats("ab", "cd")
    import_chats("ab", "xy")
    assert chats(vault) == "ab cd xy"


def test_only_a_second_copy_has_a_number_in_its_id(vault, write):
    path = write(captions("ab"), "call.vtt")
    first = import_file(vault, path).recordings[0].recording_id
    second = import_file(vault, path, as_new=True).recordings[0].recording_id
    assert re.fullmatch(r"call-[0-9a-f]{6}", first)
    assert second == f"{first}-2"


def test_an_edited_zone_outlasts_loading_the_recording_again(vault):
    add(vault, "call", SAID["a"], timezone="UTC")
    hemory.edit_transcript(vault, recording_id="call", timezone="Asia/Tokyo")
    assert add(vault, "call", SAID["a"], SAID["b"], timezone="UTC").status == "appended"
    assert hemory.get_recording(vault, "call").timezone == "Asia/Tokyo"


def test_a_replacement_beside_a_gap_counts_all_its_lines_as_added(vault, write):
    import_file(vault, write(captions("asb"), NAME))
    erase(vault, "s")
    (report,) = import_file(vault, write(captions("asB"), NAME), replace=True).recordings
    assert (report.status, report.lines_added, report.lines_held_back) == ("replaced", 2, 1)


# Chats.


def test_a_conflict_says_that_the_conversation_was_erased(vault):
    import_data(vault, messages("t"), name="chat.json")
    erase(vault, "t")
    with pytest.raises(ConflictError, match="an erased conversation may be the same one"):
        import_data(vault, messages("x"), name="chat.json")


def test_an_imported_chat_that_is_saved_over_is_found_by_its_new_words(vault):
    (id,) = import_data(vault, messages("ab"), name="one.json").conversations
    vault.conversations.save(id, messages("sxy"))
    import_data(vault, messages("sxyk"), name="two.json")
    assert chats(vault) == "sxyk"


@pytest.mark.parametrize("given", [[0, 1, 998, 999, 1000], [998, 999, 1000], [1000]])
def test_recording_a_short_history_reads_only_the_ends_of_a_long_chat(vault, given, monkeypatch):
    openai.record(vault, "c", numbered(*range(1000)))
    counts = []
    with vault.write() as writer:
        read = type(writer).message_ranges

    def counting(self, spans):
        found = read(self, spans)
        counts.extend(map(len, found))
        return found

    monkeypatch.setattr(type(writer), "message_ranges", counting)
    assert openai.record(vault, "c", numbered(*given)) == 1
    assert 0 < sum(counts) < 200


# Starts, zones and times.


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("2026-06-05 09.00 chat.json", {}, JUNE_5),
        ("2026-06-05 18.00 chat.json", {"timezone": "Asia/Tokyo"}, JUNE_5),
        ("2026-06-05 09.00 chat.json", {"started_at": JUNE_6}, JUNE_6),
    ],
)
def test_a_chat_without_times_is_dated_by_the_caller_or_its_name(vault, name, options, expected):
    for letters in "ab", "abc":
        import_data(vault, messages(letters), name=name, **options)
    assert {only(vault).started_at, only(vault).ended_at} == {datetime.fromisoformat(expected)}


def test_a_chat_is_not_dated_outside_the_years_that_a_vault_holds(vault):
    with pytest.raises(InvalidInputError, match="1900 to 2999"):
        import_data(vault, messages("ab"), name="chat.json", started_at="3000-01-01T00:00Z")


def test_a_chats_own_times_come_before_the_date_in_its_name(vault):
    timed = [each | {"timestamp": at(0)} for each in messages("ab")]
    import_data(vault, timed, name="2020-01-01.json")
    assert only(vault).started_at == datetime.fromisoformat(JUNE_5)


def test_the_date_in_a_chats_name_is_not_matched_with_its_gaps(vault):
    import_data(vault, messages("atb"), name="2026-06-05.json")
    erase(vault, "t")
    import_data(vault, messages("atbc"), name="2026-06-06.json")
    assert chats(vault) == "abc"


@pytest.mark.parametrize(("replace", "zone"), [(False, "UTC"), (True, "Etc/UTC")])
def test_a_file_changes_the_zone_only_if_it_replaces(vault, replace, zone):
    import_data(vault, typed("ab"), name="one", started_at=JUNE_5, timezone="UTC")
    options = {"started_at": JUNE_5, "timezone": "Etc/UTC", "replace": replace}
    (report,) = import_data(vault, captions("abc"), name="one", **options).recordings
    assert hemory.get_recording(vault, report.recording_id).timezone == zone


def test_an_undated_recording_that_returns_after_an_erasure_is_named_as_before(vault):
    (first,) = import_data(vault, captions("s"), name="one").recordings
    erase(vault, "s")
    (second,) = import_data(vault, captions("sa"), name="one").recordings
    assert second.recording_id == f"{first.recording_id}-2"


@pytest.mark.parametrize(("start", "status"), [(0.004, "unchanged"), (0.005, "appended")])
def test_times_count_as_made_up_until_lines_are_two_milliseconds_apart(vault, start, status):
    def import_lines(second):
        cues = f"00:00.000 --> 00:00.000\nHello there.\n\n00:0{second} --> 00:01.000\nGood morning."
        return import_data(vault, f"WEBVTT\n\n{cues}\n", name=f"{second}.vtt")

    import_lines(0.001)
    assert import_lines(start).recordings[0].status == status


def test_a_file_without_lines_conflicts_with_a_recording_of_another_start(vault):
    add(vault, "r", *lines("ab"), started_at=JUNE_6)
    with pytest.raises(ConflictError):
        import_data(vault, recording("r", started_at=JUNE_5).to_dict(), name="one.json")


# Corrections.


def test_replacing_undoes_each_of_two_neighbouring_corrections(vault):
    add(vault, "r", *lines("abc"))
    for number, letter in (1, "x"), (2, "y"):
        hemory.edit_line(vault, "r", number, text=SAID[letter])
    add(vault, "r", *lines("abc"), replace=True)
    assert add(vault, "r", *lines("abc")).lines_held_back == 0


def test_a_corrected_speaker_who_is_not_in_the_file_outlasts_a_rewrite(vault):
    add(vault, "r", *lines("abc"))
    hemory.edit_line(vault, "r", 1, speaker="s2")
    add(vault, "r", *lines("ab"), Line(20, 27, "s1", SAID["c"]), *lines("___d"))
    assert hemory.get_recording(vault, "r").lines[0].speaker == "s2"


# Embeddings.


def with_embedding(letters, embedding=None):
    """A file of WhisperX."""
    segments = [each | {"speaker": "SPEAKER_00"} for each in summed_up(letters, "")["segments"]]
    embeddings = {"speaker_embeddings": {"SPEAKER_00": embedding}} if embedding else {}
    return {"segments": segments} | embeddings


def test_an_erased_recording_takes_no_embedding_from_its_file(vault):
    import_data(vault, with_embedding("s"), name="one.json")
    erase(vault, "s")
    (report,) = import_data(vault, with_embedding("s", [1.0, 0.0]), name="one.json").recordings
    assert (report.status, recordings(vault)) == ("unchanged", "")


def test_a_replacement_that_brings_an_embedding_is_reported_as_one(vault):
    import_data(vault, with_embedding("ab"), name="one.json")
    report = import_data(vault, with_embedding("aB", [1.0, 0.0]), name="one.json", replace=True)
    assert report.recordings[0].status == "replaced"


def test_only_a_file_may_bring_an_embedding_later(vault):
    add(vault, "r", *lines("ab"))
    with pytest.raises(ConflictError):
        add(vault, "r", *lines("ab"), voiceprints={"s1": Voiceprint([1.0, 0.0], "pyannote")})


def test_a_voiceprint_for_a_recording_without_labels_says_that_it_has_none(vault):
    add(vault, "r")
    with pytest.raises(NotFoundError, match=r"its labels are: none$"):
        hemory.add_voiceprints(vault, "r", {"s1": Voiceprint([1.0, 0.0], "pyannote")})


# Summaries.


def test_a_summary_stays_when_a_copy_has_none(vault):
    import_data(vault, summed_up("ab", "Shelves."), name="one.json", id="r")
    import_data(vault, {"segments": summed_up("ab", "")["segments"]}, name="two.json", id="r")
    assert summaries(vault) == [("Shelves.", False)]


def test_a_chapter_about_every_line_is_part_of_the_files_summary(vault):
    content = json.loads(with_chapters("a", 1)) | {"summary": "Shelves."}
    import_data(vault, content, name="one.json", id="r")
    assert summaries(vault) == [("At 0. Shelves.", False)]


# Bad input.


def test_lines_that_are_no_list_are_refused(vault):
    add(vault, "r")
    with pytest.raises(InvalidInputError, match="lines"):
        hemory.append_lines(vault, "r", None)


def test_a_dict_among_recordings_is_refused_by_its_index(vault):
    with pytest.raises(InvalidInputError, match=r"^recordings\[1\]: expected a Recording"):
        hemory.add_recordings(vault, [recording("r", *lines("a")), {"id": "other"}])
    assert recordings(vault) == "a"
