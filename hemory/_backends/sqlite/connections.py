"""Opening connections to a vault's file, and keeping them out of forked children.

SQLite's locks belong to a process, and a forked child does not get them. But it does get SQLite's
notes on which locks are held. If a connection to a file was open at the fork, then even a new
connection in the child believes those notes and takes no locks, and commits get lost.

So every connection is listed here. Just before a fork, new transactions are held back, those under
way are given a few seconds to end, and all connections are closed. Parent and child then open fresh
ones as they need them. If a connection was open even so, the child refuses to use its file.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from sqlite3 import Connection
from threading import RLock
from typing import BinaryIO, TypeVar
from weakref import WeakValueDictionary

from hemory._storage.files import log_of
from hemory._storage.interrupts import holding
from hemory._values.errors import VaultError
from hemory._values.log import logger

T = TypeVar("T")

FileId = tuple[int, int]  # a device and an inode

LOCK_WAIT_SECONDS = 30.0
FORK_WAIT_SECONDS = 5.0
LOG_BYTES = 16_000_000  # a log that has grown past this is cut back
# SQLite waits in short spells and we ask again. So Ctrl-C is heard, and no writer sleeps for long.
_SPELL_SECONDS = 0.02
CACHE_KIB = 16_000


class VaultConnection(Connection):
    """A connection, with what this module and the pool need to know about it."""

    process: int
    file: FileId | None
    user: int | None = None  # the thread that is using it, or None while it waits in a pool
    log: BinaryIO | None = None  # the log that it opened, if the vault has one
    unlocked_at: tuple[int, int] | None = None  # if it takes no locks: the file's size and time

    def close(self) -> None:
        if self.log:
            self.log.close()
        if self.process == os.getpid():  # closing an inherited one would undo the parent's work
            super().close()
            _process.by_id.pop(id(self), None)


class _Process:
    """The connections of this process, and the files that it must leave alone."""

    def __init__(self, inherited: Iterable[FileId | None] = ()) -> None:
        self.id = os.getpid()
        self.gate = RLock()  # held to take a connection into use, and throughout a fork
        self.by_id: WeakValueDictionary[int, VaultConnection] = WeakValueDictionary()
        self.inherited = set(inherited)

    def connections(self) -> list[VaultConnection]:
        """List them in one step, since other threads open and close theirs meanwhile."""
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
    """Try again for as long as another connection holds the lock, up to the limit."""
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
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def connect(path: Path, *, read_only: bool) -> VaultConnection:
    """Open a file that exists."""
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
            with suppress(FileNotFoundError):  # SQLite keeps no locks on this one of its files
                db.log = log_of(path).open("rb", buffering=0)
    except BaseException:
        db.close()
        raise
    return db


def bare_connection(path: Path, access: str) -> VaultConnection:
    lock, thread = gate(), threading.get_ident()
    # A fork may be waiting for this thread's transaction, which must not wait for the fork in turn.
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
            timeout=_SPELL_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=VaultConnection,
        )
        db.process, db.file, db.user = os.getpid(), file, thread
        _process.by_id[id(db)] = db
    return db


def _read_access(path: Path) -> str:
    """Choose how to read a file so that its folder is left as it was."""
    log = log_of(path)
    if not (_is_writable(path) and _is_writable(path.parent)):
        # SQLite could not make a log here, or not remove it again. While the log is empty, the file
        # is whole and can be read without locks. The pool checks that it did not change meanwhile.
        return "mode=ro" if size_and_time(log)[0] else "immutable=1"
    # With `rw`, closing would move a log into the file. With `ro`, it would leave a new one behind.
    return "mode=ro" if log.exists() else "mode=rw"


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)
