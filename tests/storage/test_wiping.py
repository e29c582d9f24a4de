"""When an erasure returns, no byte of what went is in the vault's files."""

import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from random import Random

import pytest

import hemory
from hemory import (
    Line,
    NotFoundError,
    SQLiteVault,
    VaultError,
    append_lines,
    delete_recording,
    edit_line,
    find_passages,
    forget,
    set_timezone,
)
from tests.helpers import add, bytes_of, recording, texts
from tests.internals import sqlite_connections
from tests.shared import ROOT

WORD = re.compile(rb"[a-j]{10}qz")


def fill(vault, count):
    """Recordings that overlap and grow, so that SQLite moves their rows from page to page."""
    random, words, recordings = Random(3), {}, []
    for number in range(count):
        own = ["".join(random.choices("abcdefghij", k=10)) + "qz" for _ in range(12)]
        said = [f"{word} {'and so on ' * random.randrange(30)}" for word in own]
        start = f"2026-06-{random.randrange(1, 29):02}T09:00Z"
        recordings.append(recording(f"r{number}", *said, started_at=start))
        words[f"r{number}"] = {word.encode() for word in own}
    hemory.add_recordings(vault, recordings)
    return words


def left_after_deleting_some(vault):
    words = fill(vault, 200)
    gone = set()
    for day in (3, 9, 15, 21):
        window = {
            "started_at": f"2026-06-{day:02}T00:00Z",
            "ended_at": f"2026-06-{day + 3:02}T00:00Z",
        }
        gone.update(*(words[id] for id in forget(vault, **window).recordings))
    assert (len(gone) > 600, vault.check()) == (True, [])
    return gone.intersection(WORD.findall(bytes_of(vault)))


def test_no_word_is_left_of_hundreds_that_were_erased(new_sqlite_vault):
    assert left_after_deleting_some(new_sqlite_vault()) == set()


@pytest.mark.skipif(sqlite3.sqlite_version_info >= (3, 55), reason="none were seen there")
@pytest.mark.long
def test_secure_delete_without_vacuum_would_leave_some(new_sqlite_vault, monkeypatch):
    monkeypatch.setattr(sqlite_connections, "_vacuum", lambda db: None)
    assert left_after_deleting_some(new_sqlite_vault())


@pytest.mark.parametrize(
    "erase",
    [
        lambda vault: forget(vault, containing="zorblaxitis"),
        lambda vault: (delete_recording(vault, "r"), vault.conversations.delete("c")),
    ],
)
def test_what_was_appended_edited_and_searched_is_gone_too(new_sqlite_vault, erase):
    vault = new_sqlite_vault()
    other = new_sqlite_vault(path=vault.path)
    add(vault, "r", "It is zorblaxitis.", title="Zorblaxitis")
    for n in range(1, 5):
        append_lines(other, "r", [Line(n, text=f"Line {n}, on zorblaxitis.")])
    edit_line(vault, "r", 2, text="Mended.")
    vault.conversations.save("c", [{"role": "user", "content": "Is zorblaxitis bad?"}])
    assert "zorblaxitis" in find_passages(other, "zorblaxitis")
    erase(vault)
    add(other, "later", "The other connection writes again.")
    found = bytes_of(vault).lower()
    assert [piece for piece in (b"zorbl", b"laxitis") if piece in found] == []
    assert vault.check() == []


@pytest.fixture(scope="module")
def private_file(tmp_path_factory):
    with SQLiteVault(tmp_path_factory.mktemp("private") / "v.db") as vault:
        add(vault, "r", "It is zorblaxitis.", "Oh.")
        add(vault, "live", *(f"Filler {n * 7919} and so on." for n in range(9000)))
    return vault.path.read_bytes()


@pytest.fixture
def private(private_file, write, new_sqlite_vault, monkeypatch):
    """A vault with a word to erase in the recording `r`, which soon gives up waiting."""
    monkeypatch.setattr(sqlite_connections, "LOCK_WAIT_SECONDS", 0.05)
    return new_sqlite_vault(path=write(private_file, "private.db"))


@pytest.fixture
def vacuums(monkeypatch):
    calls, vacuum = [], sqlite_connections._vacuum
    monkeypatch.setattr(sqlite_connections, "_vacuum", lambda db: calls.append(1) or vacuum(db))
    return calls


@contextmanager
def reader_that_stays(vault):
    with closing(sqlite3.connect(vault.path, isolation_level=None)) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM recordings").fetchall()
        yield


@contextmanager
def full_disk(vault):
    """No file may grow large, so a small commit succeeds and a copy of the vault does not."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (vault.path.stat().st_size * 3 // 4, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def is_wiped(vault):
    return b"zorblaxitis" not in bytes_of(vault) and vault.check() == []


def erase_nothing(vault, *, raises):
    with suppress(NotFoundError), vault.write() as writer:
        writer.begin_erasing()
        if raises:
            raise NotFoundError("there is no such recording")


@pytest.mark.parametrize("raises", [False, True])
@pytest.mark.parametrize(
    ("obstacle", "cause"), [(reader_that_stays, "reader, or replication"), (full_disk, "disk")]
)
def test_a_failed_wipe_names_its_cause_until_a_retry_finishes_it(private, obstacle, cause, raises):
    with obstacle(private):
        with pytest.raises(VaultError, match=f"committed, but .* not yet wiped.*{cause}"):
            forget(private, containing="zorblaxitis")
        with pytest.raises(VaultError, match=f"committed, but .* not yet wiped.*{cause}"):
            erase_nothing(private, raises=raises)
    assert texts(private, "zorblaxitis") == []
    assert ["not yet wiped" in problem for problem in private.check()] == [True]
    erase_nothing(private, raises=raises)
    assert is_wiped(private)


def test_a_failed_vacuum_gives_back_the_space_of_its_copy(private, new_sqlite_vault, vacuums):
    new_sqlite_vault(path=private.path)  # the last connection to close would remove the log anyway
    with full_disk(private), pytest.raises(VaultError, match="not yet wiped"):
        private.compact()
    assert (vacuums, Path(f"{private.path}-wal").stat().st_size) == ([1], 0)


@pytest.mark.parametrize("obstacle", [reader_that_stays, full_disk])
def test_other_writes_neither_fail_nor_keep_trying_and_later_finish_the_wipe(
    private, obstacle, monkeypatch
):
    waits, wipe = [], SQLiteVault._wipe

    def noting(vault, wait_seconds):
        waits.append(wait_seconds)
        wipe(vault, wait_seconds)

    with obstacle(private):
        with pytest.raises(VaultError, match="not yet wiped"):
            delete_recording(private, "r")
        monkeypatch.setattr(sqlite_connections, "LOCK_WAIT_SECONDS", 30)
        monkeypatch.setattr(SQLiteVault, "_wipe", noting)
        for zone in ("Asia/Tokyo", "Europe/Rome"):
            set_timezone(private, zone)
    assert [wait < 1 for wait in waits] == [True]
    private._next_wipe_try = 0  # a minute later
    append_lines(private, "live", [Line(9999, text="More.")])
    assert is_wiped(private)


def test_retries_beside_readers_vacuum_only_once(private, vacuums, monkeypatch):
    with reader_that_stays(private), pytest.raises(VaultError, match="reader"):
        delete_recording(private, "r")
    assert vacuums == []
    vacuum = sqlite_connections._vacuum
    with ExitStack() as readers:  # this one begins just before the VACUUM
        monkeypatch.setattr(
            sqlite_connections,
            "_vacuum",
            lambda db: (readers.enter_context(private.read()), vacuum(db)),
        )
        with pytest.raises(VaultError, match="reader"):
            erase_nothing(private, raises=False)
    erase_nothing(private, raises=False)
    assert (vacuums, is_wiped(private)) == ([1], True)


def test_a_call_that_erases_nothing_does_not_vacuum(private, vacuums):
    erase_nothing(private, raises=False)
    erase_nothing(private, raises=True)
    assert (private.conversations.delete("none"), vacuums) == (False, [])


@pytest.mark.parametrize("is_opened_anew", [False, True])
@pytest.mark.parametrize("step", ["wipe", "_vacuum"])
def test_the_wipe_of_a_killed_process_is_finished_by_another(
    private, new_sqlite_vault, step, is_opened_anew
):
    script = f"""
import os, sys, hemory
from tests.internals import sqlite_connections
sqlite_connections.{step} = lambda *_: os._exit(9)
hemory.delete_recording(hemory.SQLiteVault(sys.argv[1]), "r")
"""
    assert subprocess.run([sys.executable, "-c", script, private.path], cwd=ROOT).returncode == 9
    assert "not yet wiped" in new_sqlite_vault(path=private.path, read_only=True).check()[0]
    if is_opened_anew:
        new_sqlite_vault(path=private.path)
    else:
        erase_nothing(private, raises=True)
    assert is_wiped(private)


def test_a_backup_is_wiped_though_its_vault_is_not(private, new_sqlite_vault):
    with reader_that_stays(private), pytest.raises(VaultError, match="not yet wiped"):
        delete_recording(private, "r")
    private.backup(copy := private.path.with_name("copy.db"))
    assert is_wiped(new_sqlite_vault(path=copy, read_only=True))


def test_wiping_drops_no_lock_of_this_process(new_sqlite_vault):
    add(vault := new_sqlite_vault(), "r", "One.", "Two.")
    with SQLiteVault(vault.path) as other:
        forget(other, containing="one")
    # A process that finds no lock takes itself for the last one, and removes the log as it closes.
    script = "import sys, hemory; hemory.SQLiteVault(sys.argv[1]).close()"
    subprocess.run([sys.executable, "-c", script, vault.path], cwd=ROOT, check=True)
    assert texts(vault) == ["Two."]


@pytest.mark.parametrize(
    "erase",
    [
        lambda vault: forget(vault, containing="zorblaxitis"),
        lambda vault: forget(vault, recording_id="r"),
        lambda vault: delete_recording(vault, "r"),
        lambda vault: vault.conversations.delete("c"),
        lambda vault: hemory.delete_summary(vault, recording_id="r"),
    ],
)
def test_each_erasing_call_finishes_its_own_wipe_and_otherwise_does_none(private, vacuums, erase):
    private.conversations.save("c", [{"role": "user", "content": "Hello."}])
    hemory.save_summary(private, "A summary.", recording_id="r")
    with reader_that_stays(private):
        for _ in range(2):
            with pytest.raises(VaultError, match="not yet wiped"):
                erase(private)
    vacuums.clear()
    for _ in range(2):
        with suppress(NotFoundError):
            erase(private)
        assert (private.check(), vacuums) == ([], [1])


def test_no_other_writer_gets_in_between_the_steps_of_a_wipe(
    private, new_sqlite_vault, monkeypatch
):
    """Its erasure would be marked as wiped by a VACUUM that came before it."""
    pytest.importorskip("fcntl")
    other, vacuum, attempts = new_sqlite_vault(path=private.path), sqlite_connections._vacuum, []

    def vacuum_and_let_another_try(db):
        vacuum(db)
        attempts.append(db)
        with pytest.raises(VaultError, match="locked"):
            set_timezone(other, "Asia/Tokyo")

    monkeypatch.setattr(sqlite_connections, "_vacuum", vacuum_and_let_another_try)
    delete_recording(private, "r")
    assert (len(attempts), is_wiped(private)) == (1, True)
