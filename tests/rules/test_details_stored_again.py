"""What becomes of times, zones, ids and order when a transcript comes to the vault again."""

import re
from datetime import UTC, datetime

import pytest

import hemory
from hemory import ConflictError, MemoryVault, import_file
from tests.helpers import add, said_in
from tests.importers.logs import at, claude, jsonl
from tests.rules.test_storing_again import SAID, captions, chats, erase, log, messages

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
