"""Importing, syncing and recording, at the edges: options, forks, deletions and odd messages."""

import json
import os
import runpy
import sys
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import pytest

import hemory
from hemory import ConflictError, InvalidInputError, MemoryVault
from hemory.integrations import anthropic, gemini, openai
from tests.fixtures import erasures
from tests.helpers import START, add, dump, recording, said_in, texts

CAPTIONS = "WEBVTT\n\n00:00.000 --> 00:01.000\n<v Ana>We sail at noon.\n"
FORMAT_2 = Path(erasures.__file__).with_name("format-2-erasures.jsonl")


@pytest.fixture
def vault():
    return MemoryVault()


def user(text):
    return {"role": "user", "content": text}


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def native(id, *said):
    return jsonl([recording(id, *said).to_dict()])


def claude_log(*said):
    row = {"type": "user", "sessionId": "log", "timestamp": START}
    return jsonl(row | {"uuid": text, "message": user(text)} for text in said)


def chats(vault):
    return {id: said_in(vault, id) for id in vault.conversations.list()}


def test_replace_and_as_new_exclude_each_other(vault, write):
    with pytest.raises(InvalidInputError, match="not both"):
        hemory.import_file(vault, write(CAPTIONS), replace=True, as_new=True)


def test_as_new_stores_a_recording_beside_the_one_with_its_id(vault, write):
    add(vault, "call", "One.")
    hemory.import_file(vault, write(native("call", "Two.")), as_new=True)
    assert texts(vault, recording_id="call") == ["One."]
    assert sorted(texts(vault)) == ["One.", "Two."]


def test_as_new_stores_a_chat_beside_the_one_with_the_given_id(vault, write):
    vault.conversations.save("chat", [user("One.")])
    hemory.import_file(vault, write([user("Two.")]), id="chat", as_new=True)
    assert said_in(vault, "chat") == ["One."]
    assert sorted(chats(vault).values()) == [["One."], ["Two."]]


def test_as_new_stores_all_of_a_long_log_in_one_new_conversation(vault, write):
    said = [f"Turn {n}." for n in range(1_100)]
    hemory.import_file(vault, write(claude_log(*said[:2])))
    hemory.import_file(vault, write(claude_log(*said)), as_new=True)
    assert sorted(chats(vault).values()) == [said[:2], said]


def test_a_title_is_refused_for_a_file_of_several_recordings(vault, write):
    with pytest.raises(InvalidInputError, match="title is for one"):
        hemory.import_file(vault, write(native("a", "One.") + native("b", "Two.")), title="Call")
    assert texts(vault) == []


def test_started_at_overrules_the_start_of_a_native_recording(vault, write):
    hemory.import_file(vault, write(native("a", "One.")), started_at="2020-01-02T03:04Z")
    assert hemory.get_recording(vault, "a").started_at.isoformat() == "2020-01-02T03:04:00+00:00"


def test_a_zip_of_nothing_but_a_broken_file_is_refused_with_its_name(vault, tmp_path):
    with ZipFile(path := tmp_path / "all.zip", "w") as archive:
        archive.writestr("call.json", json.dumps({"id": "a", "started_at": "never", "lines": []}))
    with pytest.raises(InvalidInputError, match=r"call\.json"):
        hemory.import_file(vault, path)


def test_a_short_file_that_an_erasure_has_left_in_doubt_is_a_conflict(vault, write):
    path = write([user("My zebra.")])
    hemory.import_file(vault, path)
    hemory.forget(vault, containing="zebra")
    write([user("My zebra."), user("It is ill.")])
    with pytest.raises(ConflictError, match="too little"):
        hemory.import_file(vault, path)
    assert "zebra" not in dump(vault)


def test_an_edited_copy_does_not_bring_erased_words_back(vault, write):
    said = [f"Sentence {n} is about the harbour, the boats and the weather." for n in range(6)]
    said[1] = "My zebra is ill."
    hemory.import_file(vault, write([user(text) for text in said], "chat.json"))
    hemory.forget(vault, containing="zebra")
    said[4:] = ["Then we spoke of quite another matter.", "And that was all that we had to say."]
    with pytest.raises(ConflictError):
        hemory.import_file(vault, write([user(text) for text in said], "copy.json"))
    assert "zebra" not in dump(vault)


def test_a_file_that_is_read_better_now_changes_nothing_until_it_replaces(vault, write):
    said = ["We sail from the harbour at noon.", "Bring the charts and a warm coat."]
    misread = [said[0], "Checked by the office.", said[1]]
    add(vault, "call", *((None, text) for text in misread))
    cues = [f"00:0{n}.000 --> 00:0{n}.900\n{text}" for n, text in enumerate(said)]
    path = write("\n\n".join(["WEBVTT", "NOTE Checked by the office.", *cues]))
    report = hemory.import_file(vault, path, id="call", started_at=START)
    assert [each.status for each in report.recordings] == ["unchanged"]
    hemory.import_file(vault, path, id="call", started_at=START, replace=True)
    assert texts(vault) == said


def test_a_deleted_log_stays_away_from_a_sync_and_an_import_brings_it_back(vault, write):
    path = write(claude_log("One.", "Two."), "logs/log.jsonl")
    hemory.sync(vault, [path.parent])
    vault.conversations.delete("log")
    write(claude_log("One.", "Two.", "Three."), "logs/log.jsonl")
    hemory.sync(vault, [path.parent])
    assert chats(vault) == {"log": ["Three."]}
    hemory.import_file(vault, path)
    assert chats(vault) == {"log": ["One.", "Two.", "Three."]}


def codex_log(id, *timed, **meta):
    """A log of an early Codex, whose turns have no ids. Each turn is a clock time and a text."""
    rows = [{"timestamp": START, "type": "session_meta", "payload": {"id": id, **meta}}]
    for clock, text in timed:
        parts = [{"type": "input_text", "text": text}]
        payload = {"type": "message", "role": "user", "content": parts}
        time = f"2026-06-05T{clock}Z"
        rows.append({"timestamp": time, "type": "response_item", "payload": payload})
    return jsonl(rows)


LONG = "My zebra has been ill since the spring, and the vet cannot say what is wrong with it."


@pytest.mark.parametrize(
    ("erased", "forked", "kept"),
    [
        # A copy has the time of its original, or is written in one go with the other copies.
        ("My zebra.", [("09:00:00", "Hello."), ("09:01:00", "My zebra.")], []),
        ("My zebra.", [("10:00:00.000", "Hello."), ("10:00:00.010", "My zebra.")], []),
        (LONG, [("10:00:00", "Hello."), ("10:05:00", LONG)], []),
        # The fork began before the erased turn, and has one of its own in that place.
        ("My zebra.", [("10:00:00", "Hello."), ("10:05:00", "My horse.")], ["My horse."]),
        (LONG, [("10:00:00", "Hello."), ("10:05:00", "My horse.")], ["My horse."]),
    ],
)
def test_a_fork_without_ids_keeps_its_own_turns_and_not_an_erased_one(
    vault, write, erased, forked, kept
):
    hemory.import_file(vault, write(codex_log("p", ("09:00:00", "Hello."), ("09:01:00", erased))))
    hemory.forget(vault, containing="zebra")
    fork = codex_log("f", *forked, ("11:00:00", "Bye."), forked_from_id="p")
    hemory.import_file(vault, write(fork, "fork.jsonl"))
    assert chats(vault) == {"p": ["Hello."], "f": [*kept, "Bye."]}


def chatgpt_export(*said):
    message = {"author": {"role": "user"}, "create_time": 1_780_650_000}
    parents = [None, *said]
    nodes = {
        text: {"parent": parent, "message": message | {"content": {"parts": [text]}}}
        for parent, text in zip(parents, said, strict=False)
    }
    return [{"id": "chat", "mapping": nodes, "current_node": said[-1]}]


def test_an_export_adds_to_a_saved_chat_with_its_id_only_what_that_lacks(vault, write):
    vault.conversations.save("chat", [user("Hello."), user("Apples.")])
    hemory.import_file(vault, write(chatgpt_export("Hello.", "Trains run late.", "Bye.")))
    assert chats(vault) == {"chat": ["Hello.", "Apples.", "Trains run late.", "Bye."]}


def test_an_export_with_only_new_turns_is_added_to_its_conversation(vault, write):
    hemory.import_file(vault, write(chatgpt_export("Hello.")))
    hemory.import_file(vault, write(chatgpt_export("Hello!")))
    assert chats(vault) == {"chat": ["Hello.", "Hello!"]}


def test_a_file_cut_short_does_not_undo_an_erasure_of_format_2(vault, write):
    hemory.restore_vault(vault, FORMAT_2)
    before = chats(vault), texts(vault)
    for kind in ("log", "native", "captions"):
        with suppress(ConflictError):
            hemory.import_file(vault, write(erasures.content(kind, 3), f"2026-06-05 {kind}.txt"))
    assert (chats(vault), texts(vault)) == before


def test_sync_takes_one_folder_without_a_list(vault, write):
    hemory.sync(vault, write(CAPTIONS, "calls/a.vtt").parent)
    assert texts(vault) == ["We sail at noon."]


@pytest.mark.parametrize("arguments", [{"folders": 5}, {"folders": [], "skip": 5}])
def test_sync_refuses_what_is_no_list_of_folders(vault, arguments):
    with pytest.raises(InvalidInputError, match="must be a list"):
        hemory.sync(vault, **arguments)


@pytest.mark.skipif(os.name == "nt", reason="named pipes and symbolic links")
def test_sync_passes_over_a_pipe_and_a_dead_link(vault, write):
    folder = write(CAPTIONS, "calls/a.vtt").parent
    os.mkfifo(folder / "pipe.vtt")
    (folder / "link.vtt").symlink_to(folder / "missing")
    assert hemory.sync(vault, [folder]).failures == ()
    assert texts(vault) == ["We sail at noon."]


def test_a_source_of_recordings_that_fails_at_once_raises_its_own_error(vault):
    with pytest.raises(ZeroDivisionError):
        hemory.add_recordings(vault, (recording(str(1 / n)) for n in [0]))
    assert list(hemory.get_transcripts(vault)) == []


def test_appending_nothing_does_not_bring_back_an_erased_recording(vault):
    add(vault, "live", "My zebra.")
    hemory.forget(vault, containing="zebra")
    before = dump(vault)
    assert hemory.append_lines(vault, "live", []).status == "unchanged"
    assert dump(vault) == before


@pytest.mark.parametrize("media", [5, b"a.wav", "a\0.wav", "\ud800.wav"], ids=ascii)
def test_media_is_a_path_or_a_url(media):
    with pytest.raises(InvalidInputError, match="media must be"):
        recording("a", "One.", media=media)


@pytest.mark.parametrize("time", ["1899-12-30T00:00Z", "3000-01-02T00:00Z"])
def test_the_time_of_a_message_lies_within_the_limits(vault, time):
    with pytest.raises(InvalidInputError, match="1900 to 2999"):
        vault.conversations.save("c", [user("One.")], times=[time])


def test_a_message_that_contains_itself_has_no_text():
    arguments = {}
    arguments["self"] = arguments
    with pytest.raises(InvalidInputError, match="JSON"):
        hemory.message_text(user([{"type": "tool_use", "name": "t", "input": arguments}]))


def test_a_deleted_id_records_another_chat_whole(vault):
    openai.record(vault, "c", [user("My zebra."), user("It is ill.")])
    vault.conversations.delete("c")
    assert openai.record(vault, "c", [user("Trains."), user("Boats.")]) == 2
    assert said_in(vault, "c") == ["Trains.", "Boats."]


def test_gemini_records_one_text_or_one_response(vault):
    content = {"role": "model", "parts": [{"text": "Hello."}]}
    gemini.record(vault, "text", "Hi.")
    gemini.record(vault, "response", {"candidates": [{"content": content}]})
    assert chats(vault) == {"text": ["Hi."], "response": ["Hello."]}
    assert vault.conversations.get("response")[0]["role"] == "assistant"


def test_bytes_in_a_call_are_not_stored(vault):
    call = {"function_call": {"name": "upload", "args": {"name": "a.png", "data": b"zebra"}}}
    gemini.record(vault, "c", [{"role": "model", "parts": [call]}])
    assert "a.png" in said_in(vault, "c")[0]
    assert "zebra" not in dump(vault)


def test_bedrocks_reasoning_is_left_out_and_its_unknown_parts_are_kept(vault):
    parts = [{"reasoningContent": {"text": "zebra"}}, {"guardContent": {"text": "kiwi"}}]
    anthropic.record(vault, "c", [{"role": "assistant", "content": parts}])
    assert "kiwi" in said_in(vault, "c")[0]
    assert "zebra" not in dump(vault)


def test_an_imported_refusal_beside_a_list_of_parts_can_be_searched(vault, write):
    answer = {"role": "assistant", "content": [{"type": "text", "text": "Hm."}], "refusal": "No."}
    hemory.import_file(vault, write([user("Hi."), answer]), id="c")
    assert said_in(vault, "c") == ["Hi.", "Hm. No."]


def test_an_answer_of_hemorys_tool_is_not_copied_even_without_its_call(vault):
    add(vault, "a", "My zebra.")
    answer = hemory.search_memory(vault, ["zebra"])
    result = {"role": "tool", "name": "search_memory", "tool_call_id": "1", "content": answer}
    vault.conversations.save("c", [result])
    hemory.delete_recording(vault, "a")
    assert "zebra" not in dump(vault)


def test_a_call_of_another_programs_save_summary_is_stored_as_it_is(vault):
    call = {"type": "tool_use", "id": "1", "name": "save_summary", "input": {"text": "kiwi"}}
    openai.record(vault, "c", [{"role": "assistant", "content": [call]}])
    assert "kiwi" in said_in(vault, "c")[0]


def test_a_path_that_held_a_chat_may_hold_a_recording_next(vault, write):
    hemory.import_file(vault, write([user("We sail at noon.")]))
    hemory.import_file(vault, write(CAPTIONS))
    assert texts(vault) == ["We sail at noon."]
    assert list(chats(vault).values()) == [["We sail at noon."]]


def test_a_chapter_in_which_no_line_begins_is_a_summary_of_the_whole(vault, write):
    said = [
        {"speaker": "A", "start": n * 1000, "end": n * 1000 + 900, "text": "Hi."} for n in (0, 1)
    ]
    chapters = [{"start": 60_000, "end": 70_000, "summary": "They part."}]
    reply = {"status": "completed", "audio_url": "a.wav", "utterances": said, "chapters": chapters}
    hemory.import_file(vault, write(reply), id="call")
    (summary,) = hemory.get_summaries(vault, recording_id="call")
    assert (summary.text, summary.first, summary.last) == ("They part.", None, None)


@pytest.mark.skipif(os.name == "nt", reason="named pipes")
def test_importing_a_folder_leaves_out_pipes_and_the_account_files_of_an_export(
    write, tmp_path, monkeypatch
):
    folder = write(chatgpt_export("Hello."), "export/conversations.json").parent
    write([user("My zebra.")], "export/user.json")
    os.mkfifo(folder / "pipe")
    monkeypatch.setenv("HEMORY_VAULT", str(tmp_path / "v.db"))
    monkeypatch.setattr(sys, "argv", ["hemory", "import", str(folder)])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module("hemory", run_name="__main__")
    with hemory.SQLiteVault(tmp_path / "v.db") as vault:
        assert chats(vault) == {"chat": ["Hello."]}
