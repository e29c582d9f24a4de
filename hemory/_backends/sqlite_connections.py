"""Connections to a vault's file: opening them, forking safely, the write-ahead log, and wiping.

**Forks.** SQLite's locks belong to a process, and a forked child does not get them. But the child
does get SQLite's record of which locks are held. If a connection to a file was open at the fork,
even a new connection in the child trusts that record and takes no locks, and commits get lost.
So `_process` lists every connection. Just before a fork, new transactions are held back by a lock
(the *gate*), those under way are given a few seconds to end, and all connections are closed. Parent
and child then open fresh ones as they need them. If a connection was open even so, the child
refuses to use that file.

**The log.** Commits go to the write-ahead log, and a *checkpoint* copies them into the vault's
file. Before version 3.51.3, SQLite can lose commits if a checkpoint starts just as another
connection writes (its "WAL-reset bug"), and its own write lock does not cover checkpoints. So
hemory's writers also lock the log file, through the commit and any checkpoint that follows.

**Wiping** removes every byte of erased text from the vault's files. With `secure_delete`, SQLite
overwrites a row or a page as it frees it. That leaves two copies:

- When SQLite balances a tree, it moves rows to another page and does not clear where they were, so
  a few in a thousand survive their deletion. `VACUUM` builds every page anew from the live rows.
- The log has the earlier versions of each page. A checkpoint truncates it.

Neither step can run inside the erasing transaction. So that transaction records a *pending wipe* in
the table `owed`, where any process finds it after a failure or a kill.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from sqlite3 import Connection, OperationalError
from threading import RLock
from typing import BinaryIO, TypeVar
from weakref import WeakValueDictionary

from hemory._core.errors import VaultError
from hemory._core.system import holding, log_of, logger, transactional, try_lock, unlock

T = TypeVar("T")

FileId = tuple[int, int]  # a device and an inode

LOCK_WAIT_SECONDS = 30.0  # how long a call waits for another connection's lock
FORK_WAIT_SECONDS = 5.0  # how long a fork waits for other threads' transactions to end
LOG_BYTES = 16_000_000  # a log that has grown past this is cut back
CACHE_KIB = 16_000  # each connection's cache of pages
# SQLite itself waits only this long for a lock, and then `when_unlocked` tries again. So Ctrl-C can
# interrupt the wait, and no writer sleeps for long after the lock is free.
_BUSY_TIMEOUT_SECONDS = 0.02
_TRIM_WAIT_SECONDS = 1.0  # how long a writer waits for readers to leave a log that is too long


class VaultConnection(Connection):
    """A connection, with what this module and the pool need to know about it."""

    process: int  # the id of the process that opened it
    file: FileId | None
    # By older format version: the SQL that creates views of this file in the current schema.
    views: dict[int, str]
    user: int | None = None  # the thread that is using it, or None while it waits in a pool
    log: BinaryIO | None = None  # the log that it opened, if the vault has one
    unlocked_at: tuple[int, int] | None = None  # if it takes no locks: `size_and_time` at opening

    def close(self) -> None:
        if self.log:
            self.log.close()
        if self.process == os.getpid():  # closing an inherited one would undo the parent's work
            super().close()
            _process.by_id.pop(id(self), None)


class _Process:
    """The open connections of this process, and the inherited files that it must not use."""

    def __init__(self, inherited: Iterable[FileId | None] = ()) -> None:
        self.id = os.getpid()
        self.gate = RLock()  # held to take a connection into use, and throughout a fork
        self.by_id: WeakValueDictionary[int, VaultConnection] = WeakValueDictionary()
        self.inherited = set(inherited)

    def connections(self) -> list[VaultConnection]:
        """List the connections from a copy, since other threads open and close theirs meanwhile."""
        return [db for reference in self.by_id.valuerefs() if (db := reference())]


_process = _Process()


def gate() -> RLock:
    """The lock to hold while taking a connection into use, or while touching a new file."""
    if _process.id != os.getpid():  # some servers fork without telling Python
        _after_fork_in_child()
    return _process.gate


def is_open(db: VaultConnection) -> bool:
    """Whether a connection that was waiting in a pool has not been closed or forked since."""
    return id(db) in _process.by_id


def _before_fork() -> None:
    """Hold the gate, and close each connection as soon as its transaction has ended."""
    gate().acquire()
    deadline = time.monotonic() + FORK_WAIT_SECONDS
    while True:
        for db in _process.connections():
            if db.user is None:
                db.close()
        users = {db.user for db in _process.connections()}
        if users <= {threading.get_ident()} or time.monotonic() > deadline:
            return
        time.sleep(0.001)


def _after_fork_in_child() -> None:
    """Start an empty list of connections, and remember which files were open at the fork."""
    global _process
    inherited = _process.connections()
    _process = _Process([*_process.inherited, *(db.file for db in inherited)])
    for db in inherited:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(db))  # so that not even exiting closes it
        db.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _process.gate.release(),
        after_in_child=_after_fork_in_child,
    )


def when_unlocked(attempt: Callable[[], T]) -> T:
    """Call `attempt` again while another connection has the lock, up to `LOCK_WAIT_SECONDS`."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    is_first = True
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            if not busy or time.monotonic() > deadline:
                raise
            if is_first:
                logger.debug("another connection has the vault locked; trying again")
            is_first = False
            time.sleep(0.001)


def file_id(path: Path | int) -> FileId | None:
    """Tell one file from another that later takes its name. Return None if there is no file."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def size_and_time(path: Path) -> tuple[int, int]:
    """Give a file's size and its time of change in nanoseconds, or zeros if it is missing."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def connect(path: Path, *, read_only: bool) -> VaultConnection:
    """Open a file that exists, with the settings that make commits durable and erasures real."""
    seen = size_and_time(path)
    access = _read_access(path) if read_only else "mode=rw"
    db = bare_connection(path, access)
    try:
        db.unlocked_at = seen if access == "immutable=1" else None
        db.execute(f"PRAGMA query_only = {read_only}")
        db.execute("PRAGMA secure_delete = ON")
        when_unlocked(lambda: db.execute("PRAGMA synchronous = FULL"))  # this opens the log too
        db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync stops at the drive's cache
        db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        db.execute(f"PRAGMA journal_size_limit = {LOG_BYTES}")
        if db.unlocked_at is None:
            # Opening and closing the log is safe, since SQLite keeps no locks on that file.
            with suppress(FileNotFoundError):
                db.log = log_of(path).open("rb", buffering=0)
    except BaseException:
        db.close()
        raise
    return db


def bare_connection(path: Path, access: str) -> VaultConnection:
    """Open and list a connection, with no settings. `access` is a URI parameter: `mode=ro`."""
    lock, thread = gate(), threading.get_ident()
    # A fork may hold the gate while it waits for this thread's transaction. Taking the gate inside
    # that transaction would make each wait for the other.
    in_transaction = any(db.user == thread for db in _process.connections())
    with nullcontext() if in_transaction else holding(lock):
        if (file := file_id(path)) in _process.inherited:
            raise VaultError(
                "this process was forked while the vault was in use, so using it here "
                "could lose data; fork only between calls, or start processes with 'spawn'",
                where=path,
            )
        db = sqlite3.connect(
            f"{path.as_uri()}?{access}",
            uri=True,
            timeout=_BUSY_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=VaultConnection,
        )
        db.process, db.file, db.user = os.getpid(), file, thread
        db.views = {}
        _process.by_id[id(db)] = db
    return db


def _read_access(path: Path) -> str:
    """Choose how to read a file so that its folder is left as it was."""
    log = log_of(path)
    if not (_is_writable(path) and _is_writable(path.parent)):
        # SQLite could not make a log here, or not remove it again. While the log is empty, the file
        # is whole and can be read without locks. The pool checks that it did not change meanwhile.
        return "mode=ro" if size_and_time(log)[0] else "immutable=1"
    # Closing a `rw` connection would checkpoint an existing log into the file. Closing a `ro` one
    # would leave behind a log that it had created.
    return "mode=ro" if log.exists() else "mode=rw"


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


# The write-ahead log.


@transactional
def turn_to_write(db: VaultConnection) -> Iterator[None]:
    """Hold the lock on the log file, which keeps hemory's other writers and checkpoints out."""
    if db.log is None:
        yield
        return
    handle = db.log.fileno()
    try:
        when_unlocked(lambda: _lock(handle))
        yield
    finally:
        if not db.log.closed:
            unlock(handle)


def log_size(db: VaultConnection) -> int:
    return os.fstat(db.log.fileno()).st_size if db.log else 0


def empty_log(db: VaultConnection, wait_seconds: float) -> bool:
    """Move the log into the file and truncate it. Return False if a reader needs it for longer."""
    deadline = time.monotonic() + wait_seconds
    while True:
        is_blocked, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if not is_blocked or time.monotonic() > deadline:
            return not is_blocked
        time.sleep(0.001)


def trim_log(db: VaultConnection, size_before: int) -> None:
    """Empty the log after a commit that took it past another multiple of `LOG_BYTES`.

    SQLite restarts the log only at a moment when nobody reads from it, and busy readers may never
    leave such a moment, so the writer waits briefly for one. It does so only at each multiple, so
    that a reader that stays for minutes delays one write now and then, and not every write.
    """
    if (log_size(db) - 1) // LOG_BYTES > max(0, size_before - 1) // LOG_BYTES:
        with suppress(sqlite3.OperationalError):  # the commit is done; a later commit trims again
            empty_log(db, _TRIM_WAIT_SECONDS)


def _lock(handle: int) -> None:
    """Lock the log file, or raise SQLite's own busy error, so that `when_unlocked` tries again."""
    if not try_lock(handle):
        error = sqlite3.OperationalError("database is locked")
        error.sqlite_errorcode = sqlite3.SQLITE_BUSY
        raise error


# Wiping.

# The steps of a pending wipe, as `owed` stores them. A rewrite is followed by a checkpoint.
REWRITE, CHECKPOINT = "rewrite", "checkpoint"

NOT_WIPED = "an erasure is committed, but its text is not yet wiped from the vault's files"
READER_STAYS = "a long reader, or replication such as Litestream, keeps a snapshot and must stop"


def schedule_wipe(db: Connection, step: str) -> None:
    db.execute("REPLACE INTO owed VALUES (?)", [step])


def pending_wipe_steps(db: Connection) -> set[str]:
    return {step for (step,) in db.execute("SELECT work FROM owed")}


def wipe(db: VaultConnection, wait_seconds: float) -> bool:
    """Do the pending steps. Return False if a reader blocks a checkpoint for `wait_seconds`.

    The caller is inside `turn_to_write`, so no other erasure can commit between two steps.
    """
    if pending_wipe_steps(db) - {CHECKPOINT}:
        # Stop if a reader blocks the checkpoint: VACUUM would only copy the vault into the log.
        if not empty_log(db, wait_seconds):
            return False
        _vacuum(db)
        when_unlocked(lambda: db.execute("UPDATE OR REPLACE owed SET work = ?", [CHECKPOINT]))
    if pending_wipe_steps(db):
        if not empty_log(db, wait_seconds):
            return False
        when_unlocked(lambda: db.execute("DELETE FROM owed"))
    return True


def _vacuum(db: VaultConnection) -> None:
    try:
        # VACUUM fills several caches of this size, and larger ones make it no faster.
        db.execute("PRAGMA cache_size = -2000")
        when_unlocked(lambda: db.execute("VACUUM"))
    except OperationalError as error:
        with suppress(OperationalError):  # its unfinished copy in the log may have filled the disk
            empty_log(db, wait_seconds=1)
        room = "the vault's size free both beside it and in the temporary folder"
        raise OperationalError(f"{error} during VACUUM, which needs {room}") from error
    finally:
        db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
