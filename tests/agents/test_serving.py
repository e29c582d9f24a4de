"""`hemory mcp --sync`, and the thread that keeps its vault fresh."""

import sys
import threading
import time
from contextlib import ExitStack

import pytest

import hemory
from hemory import find_passages
from tests.agents.chats import Server, logs_in, write_chat
from tests.internals import Options, background, syncing, try_lock


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def synced(tmp_path, monkeypatch):
    """Makes views for which every read asks for a pass, and no pass is timed."""
    monkeypatch.setattr(background, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(background, "_SHORTEST_INTERVAL", 600)
    for name in "_READ_WAIT_SECONDS", "_CLOSING_SECONDS":
        monkeypatch.setattr(background, name, 30)
    lock = tmp_path / "lock"
    return lambda vault: background.SyncedVault(vault, Options.read(vault, is_sync=True), lock)


def test_a_new_chat_is_in_the_next_answer_and_the_last_is_synced_at_the_end(vault, synced, home):
    with synced(vault) as served:
        until(lambda: "still being read" not in find_passages(served, "zebra"))
        write_chat(logs_in(home), "a", "The zebra is blue.")
        assert "is blue" in find_passages(served, "zebra")
        write_chat(logs_in(home), "b", "Goodbye.")
    assert vault.conversations.get("b")
    assert "hemory-sync" not in [each.name for each in threading.enumerate()]


def test_it_syncs_unasked_and_keeps_to_what_a_later_sync_was_told(vault, synced, home, monkeypatch):
    monkeypatch.setattr(background, "_SHORTEST_INTERVAL", 0.01)
    monkeypatch.setattr(background, "_IDLE_SHARE", 1)
    with synced(vault):
        hemory.sync(vault, [], skip=["/src/secret"])
        write_chat(logs_in(home), "closed", "Closed", project="/src/secret")
        write_chat(logs_in(home), "open", "Open")
        until(lambda: vault.conversations.get("open"))
    assert vault.conversations.get("closed") is None


def test_while_another_server_syncs_it_answers_and_says_so(synced, home, tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_READ_WAIT_SECONDS", 0.05)
    write_chat(logs_in(home), "a", "The zebra is blue.")
    with (tmp_path / "lock").open("ab") as lock:
        assert try_lock(lock.fileno())
        with synced(hemory.MemoryVault()) as served:
            answer = find_passages(served, "zebra")
            lock.close()  # as when that server is killed
            until(lambda: "is blue" in find_passages(served, "zebra"))
    assert "never said" in answer
    assert "still being read" in answer


def test_several_servers_read_each_log_once(synced, new_sqlite_vault, home, monkeypatch):
    opened, real = [], syncing.FileImport

    def slow_import(vault, path, options):
        opened.append(path)
        time.sleep(0.02)
        return real(vault, path, options)

    monkeypatch.setattr(syncing, "FileImport", slow_import)
    for id in "abc":
        write_chat(logs_in(home), id, f"Chat {id}")
    path = new_sqlite_vault().path
    with ExitStack() as stack:
        for vault in [new_sqlite_vault(path=path) for _ in range(3)]:
            stack.enter_context(synced(vault))
    assert len(opened) == 3


def test_a_sync_that_fails_is_logged_and_tried_again(synced, home, monkeypatch, caplog):
    def fail(*_):
        raise hemory.VaultError("the disk is full")

    write_chat(logs_in(home), "a", "The zebra is blue.")
    with monkeypatch.context() as broken:
        broken.setattr(syncing, "parents_first", fail)
        with synced(hemory.MemoryVault()) as served:
            assert "still being read" in find_passages(served, "zebra")
            assert "the disk is full" in caplog.text
            broken.undo()
            until(lambda: "is blue" in find_passages(served, "zebra"))


@pytest.mark.long
@pytest.mark.skipif(sys.platform == "win32", reason="which has no signal to catch")
def test_the_server_creates_its_vault_and_syncs_as_it_is_terminated(home, run):
    pytest.importorskip("mcp")
    write_chat(logs_in(home), "a", "The zebra is blue.")
    with Server() as first, Server("--tag", "work") as restricted:
        until(lambda: "is blue" in first.call("find_passages", query="zebra"))
        assert "is blue" not in restricted.call("find_passages", query="zebra")
        restricted.process.kill()
        write_chat(logs_in(home), "b", "Goodbye.")
        first.process.terminate()
        assert first.process.wait(30) == -15
    listed = run("list")[1]
    assert "Goodbye." in listed
    assert "work" not in listed


def test_a_vault_on_a_server_is_synced_and_hooked(server, home, run):
    pytest.importorskip("mcp")
    write_chat(logs_in(home), "a", "The zebra is blue.")
    vault = ["--vault", server.url(), "--vault-name", "beside an agent"]
    with Server(*vault) as served:
        until(lambda: "is blue" in served.call("find_passages", query="zebra"))
    event = b'{"hook_event_name": "SessionStart", "session_id": "b", "cwd": "/src/shop"}'
    assert "is blue" in run("hook", *vault, typed=event)[1]
