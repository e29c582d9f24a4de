"""The vault's file: making it, deciding whether it may be opened, and copying it.

Nothing here opens a vault's file that exists, except through SQLite. On POSIX, closing any other
handle to it would drop the locks that this process holds on it.

A backup has no log, and holds an empty table that marks it as untouched. The mark is removed before
the backup is first given a log. So a marked file with a log beside it has been put in the place of
another vault, whose log would corrupt it, and that can be refused.
"""

import os
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection

from hemory._backends.sqlite.connections import bare_connection, gate, size_and_time, when_unlocked
from hemory._backends.sqlite.derived import purge
from hemory._backends.sqlite.schema import PAGE_SIZE, stored_format
from hemory._storage.files import PRIVATE, files_of, folder_lock, log_of
from hemory._storage.interrupts import holding
from hemory._values.errors import InvalidInputError, VaultError

_BACKUP_MARK = "untouched_backup"


def create_if_missing(path: Path) -> None:
    if path.exists():
        return
    # The gate keeps other threads off the new file until our own handle to it is closed.
    with folder_lock(path.parent), holding(gate()):
        if not path.exists():
            for leftover in files_of(path)[1:]:  # of a vault that was deleted while it was open
                leftover.unlink(missing_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, PRIVATE))


def make_log_writable(path: Path) -> None:
    """A reader of a write-protected vault may have left log files that are protected too."""
    for leftover in files_of(path)[1:]:
        with suppress(OSError):
            if not leftover.stat().st_mode & stat.S_IWUSR:
                leftover.chmod(stat.S_IMODE(path.stat().st_mode))


def require_own_log(path: Path) -> None:
    if not path.is_file():
        raise VaultError("it is a folder, not a vault" if path.is_dir() else "no such vault")
    if size_and_time(log_of(path))[0] and is_untouched_backup(path):
        log, index = (each.name for each in files_of(path)[1:])
        raise VaultError(
            f"this backup lies beside the log of another vault, which would corrupt it; close that "
            f"vault in every process, and move {log} and {index} away"
        )


def is_untouched_backup(path: Path) -> bool:
    """Look at the file alone, without its log."""
    try:
        with closing(bare_connection(path, "immutable=1")) as db:
            return has_table(db, _BACKUP_MARK)
    except (sqlite3.Error, UnicodeDecodeError):  # a checkpoint may be rewriting it just now
        return False


def has_table(db: Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())


def whole_format(db: Connection, path: Path) -> int:
    """Read the format of a whole vault, or 0 for a blank file, inside a read transaction."""
    version = stored_format(db)
    pages, page_size = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size")
    )
    log_size = size_and_time(log_of(path))[0]  # this first, since pages move from log to file
    size = size_and_time(path)[0]
    # SQLite itself overlooks a file of one byte, and one that ends inside its last page.
    if log_size + size < pages * page_size or (size and not pages):
        raise VaultError("the file is cut off, or is not a vault")
    return version


def start_logging(db: Connection, path: Path, *, is_blank: bool) -> None:
    """Give a blank file or a backup its log. This cannot be done inside a transaction."""
    if is_blank:
        with suppress(OSError):  # not every file system has modes
            path.chmod(PRIVATE)
        db.execute(f"PRAGMA page_size = {PAGE_SIZE}")
    when_unlocked(lambda: db.execute(f"DROP TABLE IF EXISTS {_BACKUP_MARK}"))
    when_unlocked(lambda: db.execute("PRAGMA journal_mode = WAL").fetchall())


def require_free(target: Path) -> None:
    """Refuse to back up over anything but an empty file, or to a name that has a log."""
    for path in (target, log_of(target)):
        if os.path.lexists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0):
            raise InvalidInputError(f"{path} exists already; a backup never overwrites a file")


def copy_snapshot(db: Connection, draft: Path) -> None:
    with closing(sqlite3.connect(draft)) as copy:
        # A journal would be one more file to leave behind.
        copy.execute("PRAGMA journal_mode = OFF")
        db.backup(copy)


def finish_backup(draft: Path) -> None:
    """Take every trace of deleted data out of a copy, and mark it."""
    with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
        copy.execute("PRAGMA locking_mode = EXCLUSIVE")
        copy.execute("PRAGMA journal_mode = OFF")
        purge(copy)
        if has_table(copy, "owed"):  # the VACUUM below wipes the copy
            copy.execute("DELETE FROM owed")
        copy.execute(f"CREATE TABLE IF NOT EXISTS {_BACKUP_MARK} (unused)")
        copy.execute("VACUUM")
