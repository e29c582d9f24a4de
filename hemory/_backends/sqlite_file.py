"""The vault's file as a whole: creating, copying and rebuilding it, and noticing if it is replaced.

Nothing here opens an existing vault's file except through SQLite. On POSIX, closing any other
handle to it would drop the locks that this process holds on it.

The main danger is a write-ahead log that ends up beside the wrong file. SQLite would apply the log
to whatever file has that name, and corrupt it. There are two guards:

- A backup has no log, and holds an empty *marker* table, which is dropped before the backup is
  first given a log. So a file with both a marker and a log has been put in the place of another
  vault, and is refused.
- An open connection goes on working after its file has been deleted, renamed or replaced, though
  nobody will ever find what it writes. So `Pool` checks the file before and after each transaction.
  If the file has gone, the pool empties the log, and the vault refuses all further use.
"""

import os
import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection

from hemory._backends.sqlite_connections import (
    VaultConnection,
    bare_connection,
    connect,
    empty_log,
    file_id,
    gate,
    is_open,
    log_size,
    size_and_time,
    trim_log,
    turn_to_write,
    when_unlocked,
)
from hemory._backends.sqlite_schema import (
    FORMER_INDEXES,
    PAGE_SIZE,
    run_script,
    stored_format,
)
from hemory._backends.sqlite_transaction import DERIVED_SCHEMA, Transaction
from hemory._backends.tables import without_quoted_text
from hemory._core.errors import InvalidInputError, Refusal, VaultError
from hemory._core.system import PRIVATE, files_of, folder_lock, holding, log_of, transactional
from hemory._index.inverted_index import index_version
from hemory._storage.deltas import sealed
from hemory._storage.records import ChangeRecord

_BACKUP_MARKER = "untouched_backup"  # the name of the marker table
_IDLE_CONNECTIONS = 4  # the most that a pool keeps open between transactions
_OVERWRITTEN = "file was overwritten"


# Derived data.


def is_current(db: Connection) -> bool:
    """Whether the derived tables were built with the current index and Unicode versions.

    They hold folded text (NFKC, without case), which depends on Python's Unicode version. If they
    are stale, a writer rebuilds them before anything else. A read-only vault with stale tables or
    an older file format is searched without the index, which gives the same answers more slowly.
    """
    return db.execute("SELECT version FROM index_state").fetchall() == [(index_version(),)]


def rebuild(db: Connection) -> None:
    """Build every derived table and index anew, from the records and lines alone."""
    run_script(db, DERIVED_SCHEMA)
    db.execute("REINDEX")
    Transaction(db, is_indexed=False).rebuild()
    db.execute("DELETE FROM index_state")
    db.execute("INSERT INTO index_state VALUES (?)", [index_version()])


def purge(db: Connection) -> None:
    """Remove deleted people from the undo history (`changes`) and from stored tool answers.

    This also runs on a backup, which may be of an older format and lack some tables. Formats 1 and
    2 have FTS5 indexes, which keep deleted words until they are optimized.
    """
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    for index in present.intersection(FORMER_INDEXES):
        db.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    if "receipts" in present:  # a stored tool answer may name a deleted person
        db.execute("UPDATE receipts SET text = NULL")
    if "changes" in present:
        living = [number for (number,) in db.execute("SELECT number FROM people")]
        # The copy of an older vault lacks the last columns, whose fields have defaults.
        changes = [ChangeRecord(*row) for row in db.execute("SELECT * FROM changes")]
        db.executemany(
            "UPDATE changes SET summary = ?, delta = NULL WHERE number = ?",
            [(each.summary, each.number) for each in sealed(changes, living)],
        )


# Creating, opening and copying the file.


def create_if_missing(path: Path) -> None:
    """Create an empty file that only its owner can read, with no stale log beside it."""
    if path.exists():
        return
    # The `gate` lock keeps other threads from opening the file until our handle to it is closed.
    with folder_lock(path.parent), holding(gate()):
        if not path.exists():
            for leftover in files_of(path)[1:]:  # of a vault that was deleted while it was open
                leftover.unlink(missing_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, PRIVATE))


def make_log_writable(path: Path) -> None:
    """Unprotect the log files that a reader left while the vault was write-protected."""
    for leftover in files_of(path)[1:]:
        with suppress(OSError):
            if not leftover.stat().st_mode & stat.S_IWUSR:
                leftover.chmod(stat.S_IMODE(path.stat().st_mode))


def require_own_log(path: Path) -> None:
    """Refuse a path that is not a file, or a backup that lies beside another vault's log."""
    if not path.is_file():
        raise VaultError("it is a folder, not a vault" if path.is_dir() else "no such vault")
    if size_and_time(log_of(path))[0] and is_untouched_backup(path):
        log, index = (each.name for each in files_of(path)[1:])
        raise VaultError(
            f"this backup lies beside the log of another vault, which would corrupt it; close that "
            f"vault in every process, and move {log} and {index} away"
        )


def is_untouched_backup(path: Path) -> bool:
    """Whether the file itself has the marker table. Any log beside it is ignored."""
    try:
        with closing(bare_connection(path, "immutable=1")) as db:
            return has_table(db, _BACKUP_MARKER)
    except (sqlite3.Error, UnicodeDecodeError):  # a checkpoint may be rewriting it just now
        return False


def has_table(db: Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())


def whole_format(db: Connection, path: Path) -> int:
    """Return the vault's format version, or 0 for a blank file. Raise if the file is truncated.

    Call this inside a read transaction.
    """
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
    when_unlocked(lambda: db.execute(f"DROP TABLE IF EXISTS {_BACKUP_MARKER}"))
    when_unlocked(lambda: db.execute("PRAGMA journal_mode = WAL").fetchall())


def require_free(target: Path) -> None:
    """Refuse to back up over anything but an empty file, or to a name that has a log."""
    for path in (target, log_of(target)):
        if os.path.lexists(path) and not (os.path.isfile(path) and os.path.getsize(path) == 0):
            raise InvalidInputError(f"{path} exists already; a backup never overwrites a file")


def copy_snapshot(db: Connection, draft: Path) -> None:
    """Copy the pages that the connection's open read transaction sees."""
    with closing(sqlite3.connect(draft)) as copy:
        # A journal would be one more file to leave behind.
        copy.execute("PRAGMA journal_mode = OFF")
        db.backup(copy)


def finish_backup(draft: Path) -> None:
    """Take every trace of deleted data out of a copy, and give it the marker table."""
    with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
        copy.execute("PRAGMA locking_mode = EXCLUSIVE")
        copy.execute("PRAGMA journal_mode = OFF")
        purge(copy)
        # `owed` lists pending steps to remove erased bytes. The VACUUM below makes them needless.
        if has_table(copy, "owed"):
            copy.execute("DELETE FROM owed")
        copy.execute(f"CREATE TABLE IF NOT EXISTS {_BACKUP_MARKER} (unused)")
        copy.execute("VACUUM")


# Lending connections to transactions.


class Pool:
    """Gives each transaction a connection of its own, so that readers never wait.

    Every fault of SQLite or of the file system leaves here as a `VaultError`.
    """

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._path = path
        self._read_only = read_only
        self._file = file_id(path)
        self._last_seen = size_and_time(path)  # when the file was last known to be our own
        self._is_backup = read_only and is_untouched_backup(path)
        self._idle: list[VaultConnection] = []
        self._ended: str | None = None  # why the vault can no longer be used

    @transactional
    def transaction(self, *, write: bool) -> Iterator[VaultConnection]:
        with self.connection(write=write) as db, transaction(db, write=write):
            yield db

    @transactional
    def connection(self, *, write: bool) -> Iterator[VaultConnection]:
        """Lend a connection outside any transaction. With `write`, other writers are kept out."""
        db, reusable = None, False
        try:
            db = self._take()
            self._require_same_file(db)
            if write:
                with turn_to_write(db):
                    size_before = log_size(db)
                    yield db
                    self._require_same_file(db)
                    trim_log(db, size_before)
            else:
                yield db
                self._require_same_file(db)
            reusable = True
        except Refusal:  # hemory turned the call down, and nothing is wrong with the connection
            reusable = True
            raise
        # UnicodeDecodeError arises if SQLite's error message quotes a corrupt name from the file.
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise VaultError(without_quoted_text(error), where=self._path) from error
        finally:
            if db:
                self._take_back(db, reusable)

    def close(self) -> None:
        with holding(gate()):
            self._ended = self._ended or "the vault is closed"
            idle, self._idle = list(filter(is_open, self._idle)), []
            for db in idle:
                self._close_one(db)

    def _take(self) -> VaultConnection:
        with holding(gate()):
            if self._ended:
                raise VaultError(self._ended, where=self._path)
            while self._idle:
                if is_open(db := self._idle.pop()):
                    db.user = threading.get_ident()
                    return db
        try:
            self._require_same_file(None)
            return connect(self._path, read_only=self._read_only)
        except OSError as error:
            raise VaultError(str(error.strerror), where=self._path) from error

    def _take_back(self, db: VaultConnection, reusable: bool) -> None:
        # A connection that takes no locks cannot tell that the file has changed, so it would keep
        # stale pages if it were used again.
        if reusable and db.unlocked_at is None and len(self._idle) < _IDLE_CONNECTIONS:
            db.user = None
            self._idle.append(db)
            if self._ended:
                self.close()
        else:
            self._close_one(db)

    def _close_one(self, db: VaultConnection) -> None:
        try:
            if db.log and is_open(db):
                db.rollback()
                self._make_log_harmless(db, self._what_became_of_file(db))
        finally:
            db.close()

    def _require_same_file(self, db: VaultConnection | None) -> None:
        """Raise if the connection cannot be trusted. If its file has gone, close the pool too."""
        if db and not is_open(db):
            raise VaultError("a transaction cannot go on in a forked process", where=self._path)
        if fate := self._what_became_of_file(db):
            self._ended = (
                f"the vault's {fate} while it was open; close it everywhere, then open it again"
            )
            self.close()
            raise VaultError(self._ended, where=self._path)
        if db and db.unlocked_at not in (None, size_and_time(self._path)):
            raise VaultError(
                "it was written to during a read-only call; call again", where=self._path
            )

    def _what_became_of_file(self, db: VaultConnection | None) -> str | None:
        """Say how the file or its log has gone, for an error message, or None if neither has."""
        try:
            if file_id(self._path) != self._file:
                return "file was deleted, moved or replaced"
            if db and db.log and file_id(log_of(self._path)) != file_id(db.log.fileno()):
                return "log was deleted or moved"
            # Copying a backup over the file keeps the inode, so look for the marker. That takes a
            # new connection, so it is done only when the file's size or time has changed.
            if (seen := size_and_time(self._path)) != self._last_seen:
                if not seen[0] or (is_untouched_backup(self._path) and not self._is_backup):
                    return _OVERWRITTEN
                self._last_seen = seen
        except OSError:
            return "folder was put out of reach"
        return None

    def _make_log_harmless(self, db: VaultConnection, fate: str | None) -> None:
        """If the file has gone, empty its log, so that no other file of that name is corrupted."""
        with suppress(OSError, sqlite3.Error):
            if fate == _OVERWRITTEN:  # closing would copy the log into the new content
                os.truncate(log_of(self._path), 0)
            elif fate:  # checkpoint the log into the original file, wherever that is now
                empty_log(db, wait_seconds=1)


@transactional
def transaction(db: VaultConnection, *, write: bool) -> Iterator[None]:
    """Run a block in one transaction. A forked child never commits or rolls back its parent's."""
    try:
        if write:
            when_unlocked(lambda: db.execute("BEGIN IMMEDIATE"))
        else:
            db.execute("BEGIN")
            # BEGIN takes no snapshot until something is read.
            when_unlocked(lambda: db.execute("PRAGMA schema_version").fetchall())
        yield
        if write and db.process == os.getpid():
            when_unlocked(db.commit)
    finally:
        if db.process == os.getpid():
            db.rollback()
