"""The vault's file: making it, deciding whether it may be opened, and copying it.

Only SQLite ever opens a file that exists. On POSIX, closing any other handle to it would drop
the locks that this process holds on it.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection
from threading import Lock

from hemory._backends.sqlite.connections import as_vault_error, connect, transaction, when_unlocked
from hemory._backends.sqlite.schema import PAGE_SIZE, stored_format
from hemory._storage.files import PRIVATE, draft_of, log_of
from hemory._values.errors import InvalidInputError, VaultError

_creating = Lock()  # keeps other threads off a new file until our own handle is closed


def create_if_missing(path: Path) -> None:
    with _creating, suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, PRIVATE))


def inspect(path: Path) -> int:
    """The format of a whole vault, or 0 for a blank file. Changes nothing."""
    if not path.is_file():
        raise VaultError("it is a folder, not a vault" if path.is_dir() else "no such vault")
    with closing(connect(path, read_only=True)) as db, transaction(db, write=False):
        version = stored_format(db)
        pages, page_size = (
            db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size")
        )
        size = _size(log_of(path)) + _size(path)  # in this order: pages move from log to file
        # SQLite itself overlooks a file of one byte, and one that ends inside its last page.
        if size < pages * page_size or (not pages and _size(path)):
            raise VaultError("the file is cut off, or is not a vault")
        return version


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def prepare_blank(path: Path, db: Connection) -> None:
    """Set what cannot be set inside a transaction."""
    with suppress(OSError):  # not every file system has modes
        path.chmod(PRIVATE)
    db.execute(f"PRAGMA page_size = {PAGE_SIZE}")
    when_unlocked(lambda: db.execute("PRAGMA journal_mode = WAL").fetchall())


def empty_log(db: Connection) -> None:
    """Move the log into the file and cut it to nothing, once no reader needs its old pages."""

    def attempt() -> None:
        busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            error = sqlite3.OperationalError("a reader still holds the old pages; compact again")
            error.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise error

    when_unlocked(attempt)


def copy_snapshot(db: Connection, target: Path) -> None:
    """Write what a read transaction sees to a new file, which appears whole or not at all."""
    if _size(target) or _size(log_of(target)):
        raise InvalidInputError(f"{target} exists already; a backup never overwrites a file")
    with draft_of(target) as draft, as_vault_error(target), closing(sqlite3.connect(draft)) as copy:
        db.backup(copy)
