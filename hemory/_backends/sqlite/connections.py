"""Connections and transactions. Every fault of SQLite leaves here as a `VaultError`."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection
from threading import Lock
from typing import TypeVar

from hemory._storage.files import log_of
from hemory._values.errors import VaultError

T = TypeVar("T")

LOCK_WAIT_SECONDS = 30.0
# SQLite waits in short spells and we ask again: Ctrl-C is heard, and no writer backs off for long.
_SPELL_SECONDS = 0.02
_IDLE_CONNECTIONS = 4
_CACHE_KIB = 16_000


@contextmanager
def as_vault_error(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise VaultError(f"{path}: {error}") from error


def when_unlocked(attempt: Callable[[], T]) -> T:
    """Try again for as long as another connection holds the lock, up to the limit."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            if not busy or time.monotonic() > deadline:
                raise
            time.sleep(0.001)


def connect(path: Path, *, read_only: bool) -> Connection:
    """Open a file that exists."""
    db = sqlite3.connect(
        f"{path.as_uri()}?{_access(path) if read_only else 'mode=rw'}",
        uri=True,
        timeout=_SPELL_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        db.execute(f"PRAGMA query_only = {read_only}")
        db.execute("PRAGMA secure_delete = FAST")
        when_unlocked(lambda: db.execute("PRAGMA synchronous = FULL"))  # reads the schema
        db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        db.execute("PRAGMA journal_size_limit = 16000000")
    except BaseException:
        db.close()
        raise
    return db


def _access(path: Path) -> str:
    """How to read a file and leave its folder as it was."""
    if log_of(path).exists():
        return "mode=ro"  # `rw` would move the log into the file on closing
    if os.access(path.parent, os.W_OK):
        return "mode=rw"  # `ro` would leave a new, empty log behind
    # No log can be made here, which is safe to do without only if nobody can be writing.
    on_read_only_media = hasattr(os, "statvfs") and os.statvfs(path).f_flag & os.ST_RDONLY
    return "immutable=1" if on_read_only_media else "mode=ro"


@contextmanager
def transaction(db: Connection, *, write: bool) -> Iterator[Connection]:
    try:
        if write:
            when_unlocked(lambda: db.execute("BEGIN IMMEDIATE"))
        else:
            db.execute("BEGIN")
            when_unlocked(lambda: db.execute("PRAGMA schema_version").fetchall())  # the snapshot
        yield db
        if write:
            when_unlocked(db.commit)
    finally:
        db.rollback()


class Pool:
    """Lends each transaction a connection of its own, so that readers never wait."""

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._path = path
        self._read_only = read_only
        self._process = os.getpid()
        self._lock = Lock()
        self._idle: list[Connection] = []
        self._closed = False

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        if os.getpid() != self._process:
            raise VaultError(f"{self._path}: opened before a fork; open it again in this process")
        with self._lock:
            if self._closed:
                raise VaultError(f"{self._path}: the vault is closed")
            db = self._idle.pop() if self._idle else None
        with as_vault_error(self._path):
            db = db or connect(self._path, read_only=self._read_only)
            try:
                yield db
            finally:
                self._take_back(db)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _take_back(self, db: Connection) -> None:
        with self._lock:
            if self._closed or db.in_transaction or len(self._idle) >= _IDLE_CONNECTIONS:
                db.close()
            else:
                self._idle.append(db)
