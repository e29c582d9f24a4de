"""The write-ahead log: taking turns at writing it, and keeping it short.

Commits go to the log, and a *checkpoint* copies them into the vault's file. Before version 3.51.3,
SQLite can lose commits if a checkpoint starts at the very moment at which another connection writes
(its "WAL-reset bug"). SQLite's own write lock does not cover checkpoints. So hemory's writers also
take a lock on the log file, and hold it through the commit and any checkpoint that follows.

SQLite starts the log again only at a moment when nobody is reading from it, and busy readers may
never leave such a moment. So when the log has grown long, the writer waits briefly for one.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress

from hemory._backends.sqlite.connections import LOG_BYTES, VaultConnection, when_unlocked
from hemory._storage.files import try_lock, unlock
from hemory._storage.interrupts import transactional

_TRIM_WAIT_SECONDS = 1.0


@transactional
def turn_to_write(db: VaultConnection) -> Iterator[None]:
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
    """Empty the log after a commit that took it past another multiple of its limit.

    So a reader that stays for minutes delays one write now and then, and not every write.
    """
    if (log_size(db) - 1) // LOG_BYTES > max(0, size_before - 1) // LOG_BYTES:
        with suppress(sqlite3.OperationalError):  # the commit stands, and a later one tries again
            empty_log(db, _TRIM_WAIT_SECONDS)


def _lock(handle: int) -> None:
    if not try_lock(handle):
        error = sqlite3.OperationalError("database is locked")
        error.sqlite_errorcode = sqlite3.SQLITE_BUSY
        raise error
