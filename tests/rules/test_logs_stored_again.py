"""What a log changes besides its messages when it is read again, and which chats are unrelated."""

import os

import pytest

import hemory
from hemory import MemoryVault, forget, import_data, sync
from tests.helpers import add, dump
from tests.importers.logs import at, chatgpt, claude, jsonl
from tests.importers.test_copied_histories import EARLY, LATER, OWN, PAST, add_chat, erase, said
from tests.importers.test_what_chats_did import outcome, use
from tests.internals import SourceRecord, syncing
from tests.rules.test_copying_edges import add_fork, add_log, add_session, titles
from tests.rules.test_storing_again import captions


@pytest.fixture
def vault():
    return MemoryVault("UTC")


def add_rows(vault, *rows):
    return import_data(vault, jsonl(*rows), name="s1.jsonl")


def only(vault):
    (chat,) = hemory.get_transcripts(vault)
    return chat


# Chats that only look like relatives.


def test_an_erased_recording_is_no_parent_of_a_fork(vault):
    add(vault, "speech", *LATER, *OWN)
    forget(vault, recording_id="speech")
    add_fork(vault, PAST)
    assert said(vault) == {"fork": PAST}


def test_a_chat_that_opens_otherwise_is_no_parent_of_a_fork(vault):
    add_chat(vault, "other", LATER + PAST[2:], EARLY[:2])
    add_fork(vault, PAST)
    assert said(vault)["fork"] == PAST


def test_a_made_up_time_in_a_fork_matches_no_true_time(vault):
    add_fork(vault, PAST)
    erase(vault, [])
    add_session(vault, "session", [("user", "Red", 3600)])
    assert said(vault) == {"session": ["Red"]}


def test_a_chat_that_lost_its_first_answer_is_no_fork_of_one_with_the_same_prompt(vault):
    add_chat(vault, "newer", [PAST[0], "Gout"], EARLY[5:6])
    erase(vault, ["Gout"])
    add_chat(vault, "older", PAST[:2], EARLY[:1])
    assert said(vault)["older"] == PAST[:2]


def test_a_copy_that_its_fork_has_rewritten_is_the_forks_own(vault):
    add_log(vault, "one", ("user", "Red"))
    add_log(vault, "two", ("user", "Red"), ("user", "Green"))
    add_log(vault, "two", ("user", "Rose"), ("user", "Green"))
    assert sorted(said(vault)["two"]) == ["Green", "Rose"]


def test_an_export_takes_over_a_saved_chat_that_was_moved_in_time(vault):
    saved = [{"role": "user", "content": "Order the oak shelves today."}]
    vault.conversations.save("one", saved, times=[at(0)])
    hemory.edit_transcript(vault, conversation_id="one", started_at=at(90))
    export = [chatgpt("one", "Order the oak shelves tomorrow.")]
    import_data(vault, export, name="conversations.json")
    assert said(vault) == {"one": ["Order the oak shelves tomorrow."]}


# Reports.


def test_a_fork_with_no_message_of_its_own_is_not_reported_as_a_chat(vault):
    add_log(vault, "one", ("user", "Red"))
    assert not add_log(vault, "two", ("user", "Red")).conversations


def test_a_log_with_a_failed_call_is_unchanged_the_second_time(vault):
    rows = claude("1", "assistant", [use()]), claude("2", "user", [outcome(is_error=True)])
    add_rows(vault, *rows)
    assert add_rows(vault, *rows).conversations == {"s1": "unchanged"}


# Details.


def test_a_call_that_has_changed_changes_the_chats_files(vault):
    for path in "a.py", "b.py":
        rows = claude("1", "assistant", [use(path)]), claude("2", "user", [outcome()])
        report = add_rows(vault, *rows)
    assert (report.conversations, list(only(vault).files)) == ({"s1": "replaced"}, ["b.py"])


def test_a_chat_follows_its_branch_after_an_unrelated_erasure(vault):
    rows = [claude(words, "user", words, gitBranch="main") for words in ("Red", "Gout")]
    add_rows(vault, *rows)
    erase(vault, ["Gout"])
    add_rows(vault, *rows, claude("3", "user", "Blue", gitBranch="colours"))
    assert only(vault).branch == "colours"


def test_a_short_title_stays_if_no_prompt_gave_it(vault):
    add_log(vault, "one", ("assistant", "Welcome"), title="Colours")
    add_log(vault, "one", ("user", "Paint the whole kitchen red"))
    assert titles(vault) == {"one": "Colours"}


@pytest.mark.parametrize("title", [None, "Mine"])
def test_a_forgotten_logs_title_does_not_go_to_the_chat_that_has_taken_its_id(vault, title):
    add_log(vault, "one", ("user", "It is gout"), title="About gout")
    erase(vault, [])
    vault.conversations.save("one", [{"role": "assistant", "content": "Hello"}], title=title)
    for rows in [("user", "It is gout"), ("user", "Paint it")], [("user", "Blue")]:
        for _ in range(2):
            add_log(vault, "one", *rows, title="About gout")
    assert "gout" not in dump(vault)


def test_an_own_answer_is_known_when_a_log_is_read_again_from_it(vault):
    """Only the call, which is not read again, shows that the output is hemory's."""
    call = use(name="Bash", given={"command": "hemory find diagnosis"})
    answer = claude("2", "user", [outcome("It was gout.")])
    chatter = [claude(f"later-{n}", "user", "Go on") for n in range(100)]
    add_rows(vault, claude("1", "assistant", [call]), answer, *chatter)
    add_rows(vault, answer)
    assert "gout" not in dump(vault)


# Skipping.


def test_a_folder_inside_a_tools_input_is_not_a_sessions_project(vault, write):
    rows = {"type": "progress", "data": {"cwd": "/shop"}}, claude("1", "user", "Hi", cwd="/diary")
    logs = write(jsonl(*rows), "logs/s1.jsonl").parent
    task = claude("2", "user", "Task", cwd="/tree", isSidechain=True, agentId="a")
    write(jsonl(task), "logs/s1/subagents/agent-a.jsonl")
    report = sync(vault, [logs], skip=["/diary"])
    assert (said(vault), report.failures) == ({}, ())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_with_the_name_of_a_sessions_log_is_not_waited_for(vault, write, tmp_path):
    task = claude("2", "user", "Task", isSidechain=True, agentId="a")
    write(jsonl(task), "logs/s1/subagents/agent-a.jsonl")
    os.mkfifo(tmp_path / "logs/s1.jsonl")
    sync(vault, [tmp_path / "logs"], skip=["/diary"])
    assert list(said(vault).values()) == [["Task"]]


# Transactions.


def test_a_sync_commits_between_the_fingerprints_that_it_catches_up_on(vault, write, monkeypatch):
    monkeypatch.setattr(syncing, "_TRANSACTION_SECONDS", -1)
    for letters in "at", "bs":
        import_data(vault, captions(letters), name=letters, id=letters)
    for id in "at", "bs":
        hemory.edit_line(vault, id, 1, text="Never mind.")
    pending, write_to = [], MemoryVault.write

    def counting(self):
        with self.read() as reader:
            pending.append(len(reader.find(SourceRecord, "is_marked", [False])))
        return write_to(self)

    monkeypatch.setattr(MemoryVault, "write", counting)
    sync(vault, [write(captions("xy"), "in/new.vtt").parent])
    assert {2, 1, 0} <= set(pending)
