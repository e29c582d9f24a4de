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
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, groupby
from pathlib import Path
from sqlite3 import Connection

from hemory._backends import sqlite_connections, sqlite_lines, sqlite_transaction
from hemory._backends.blocks import Block, buckets_of, roll_up
from hemory._backends.inverted_index import INDEXED, Document, holds_just, index_version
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
from hemory._backends.sqlite_lines import every_block, sample_row
from hemory._backends.sqlite_schema import (
    FORMER_INDEXES,
    PAGE_SIZE,
    current_format,
    run_script,
    stored_format,
)
from hemory._backends.sqlite_transaction import TableBlobStore, Transaction
from hemory._backends.tables import SIGNS_OF_DAMAGE, without_quoted_text
from hemory._core.errors import InvalidInputError, Refusal, VaultError, how_to_reindex
from hemory._core.system import PRIVATE, files_of, folder_lock, holding, log_of, transactional
from hemory._storage.deltas import sealed
from hemory._storage.lines import SAMPLE_SIZE
from hemory._storage.records import RECORD_KINDS, ChangeRecord, PersonRecord

# The parts of the file that are derived from the rest, and building them again.
#
# They hold folded text, and the fold follows Python's Unicode version. So `index_state` says which
# version built them. If that is another, a writer builds them anew before anything else. A
# read-only vault does without them, which gives the same answers more slowly. That is also how an
# older format is read.


def is_current(db: Connection) -> bool:
    return db.execute("SELECT version FROM index_state").fetchall() == [(index_version(),)]


def rebuild(db: Connection) -> None:
    """Build all of them from the stored data alone."""
    run_script(
        db, sqlite_transaction.BLOBS_SCHEMA + sqlite_lines.SCHEMA + sqlite_lines.ROLLUPS_SCHEMA
    )
    db.execute("REINDEX")
    sqlite_transaction.rebuild_names(db)
    Transaction(db, is_indexed=False).rebuild()
    db.execute("DELETE FROM index_state")
    db.execute("INSERT INTO index_state VALUES (?)", [index_version()])


def purge(db: Connection) -> None:
    """Take people who have been deleted out of the journal.

    The copy of an older vault also has FTS5 indexes, which keep deleted words until this merge.
    """
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    for index in present.intersection(FORMER_INDEXES):
        db.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    if "receipts" in present:  # which may name them too
        db.execute("UPDATE receipts SET text = NULL")
    if "changes" in present:
        living = [person.number for person in sqlite_transaction.in_batches(db, PersonRecord)]
        # The copy of an older vault lacks the last columns, whose fields have defaults.
        changes = [ChangeRecord(*row) for row in db.execute("SELECT * FROM changes")]
        db.executemany(
            "UPDATE changes SET summary = ?, delta = NULL WHERE number = ?",
            [(each.summary, each.number) for each in sealed(changes, living)],
        )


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


# Lending connections to transactions, for as long as the vault's file is still the same file.
#
# An open connection goes on working after its file has been deleted, renamed or replaced, but
# nobody will ever find what it writes. Worse, its log stays under the old name, and SQLite would
# apply that log to whatever file has the name next. So the file is checked before and after each
# transaction. If it has gone, the log is put out of harm's way and the vault refuses all further
# use.

_IDLE_CONNECTIONS = 4
_OVERWRITTEN = "file was overwritten"


class Pool:
    """Gives each transaction a connection of its own, so that readers never wait.

    Every fault of SQLite or of the file system leaves here as a `VaultError`.
    """

    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._path = path
        self._read_only = read_only
        self._file = file_id(path)
        self._last_seen = size_and_time(path)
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
        except Refusal:
            reusable = True
            raise
        except (sqlite3.Error, UnicodeDecodeError) as error:  # a damaged name is in some messages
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
        # One without locks would keep stale pages, since it cannot tell that the file has changed.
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
        try:
            if file_id(self._path) != self._file:
                return "file was deleted, moved or replaced"
            if db and db.log and file_id(log_of(self._path)) != file_id(db.log.fileno()):
                return "log was deleted or moved"
            # A copy over the file keeps its identity. That is worth a look only if it has changed.
            if (seen := size_and_time(self._path)) != self._last_seen:
                if not seen[0] or (is_untouched_backup(self._path) and not self._is_backup):
                    return _OVERWRITTEN
                self._last_seen = seen
        except OSError:
            return "folder was put out of reach"
        return None

    def _make_log_harmless(self, db: VaultConnection, fate: str | None) -> None:
        with suppress(OSError, sqlite3.Error):
            if fate == _OVERWRITTEN:  # closing would copy the log into the newcomer
                os.truncate(log_of(self._path), 0)
            elif fate:  # this completes the file that was moved, wherever it is now
                empty_log(db, wait_seconds=1)


@transactional
def transaction(db: VaultConnection, *, write: bool) -> Iterator[None]:
    try:
        if write:
            when_unlocked(lambda: db.execute("BEGIN IMMEDIATE"))
        else:
            db.execute("BEGIN")
            when_unlocked(lambda: db.execute("PRAGMA schema_version").fetchall())  # the snapshot
        yield
        if write and db.process == os.getpid():
            when_unlocked(db.commit)
    finally:
        if db.process == os.getpid():
            db.rollback()


# Finding damage: SQLite's own check, and then everything derived is compared with the stored data.
#
# A large table is compared by adding up the hashes of its rows, and the hashes of the rows that it
# should have. So the check needs little memory, and writes nothing.


def _mendable() -> str:
    return f"; {how_to_reindex()} rebuilds it"


_LONGEST_SAMPLES = f"""
SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY voice, period, recording
    ORDER BY length DESC, spoken_ms, position) AS place FROM samples)
WHERE place <= {SAMPLE_SIZE}"""

# What the table `totals` should hold.
_TOTALS = (
    "SELECT *, (SELECT max(recording) FROM talk WHERE (voice, last_ms) = (t.voice, t.ms))"
    " FROM (SELECT voice, sum(line_count), count(DISTINCT recording), max(last_ms) ms"
    " FROM talk GROUP BY voice) t"
)

# What each row refers to, or counts, and the query that finds a row for which that fails.
_CROSS_CHECKS = {
    "a recording has lost or gained lines": "SELECT 1 FROM recordings r WHERE line_count !="
    " (SELECT total(line_count) FROM blocks WHERE recording = r.number)",
    "lines have lost their recording": "SELECT 1 FROM blocks"
    " WHERE recording NOT IN (SELECT number FROM recordings)",
    "a label has lost its voice": "SELECT 1 FROM labels"
    " WHERE voice NOT NULL AND voice NOT IN (SELECT number FROM voices)",
    "a voice has lost its person": "SELECT 1 FROM voices"
    " WHERE person NOT NULL AND person NOT IN (SELECT number FROM people)",
    "a conversation has lost or gained messages": "SELECT 1 FROM conversations c WHERE"
    " message_count != (SELECT count(*) FROM messages WHERE conversation = c.number)",
}


def problems(db: Connection) -> list[str]:
    found: list[str] = []
    for what, check in [
        ("the file", _file),
        ("the state of wiping", _wiping),
        ("the state of the index", _freshness),
        ("the records", _records),
        ("the summaries", _rollups),
        ("the index of names", _names),
        ("the index of words", _words),
    ]:
        try:
            found.extend(check(db))
        except (sqlite3.DatabaseError, VaultError, *SIGNS_OF_DAMAGE) as error:
            found.append(f"{what} cannot be read: {without_quoted_text(error)}")
        if found and check is _file:  # a query over broken pages may never end
            break
    return found


def _file(db: Connection) -> Iterator[str]:
    for (verdict,) in db.execute("PRAGMA main.integrity_check(10)").fetchall():
        # SQLite 3.44.0 to 3.44.2 try to check an FTS5 index by writing to it.
        if verdict != "ok" and "attempt to write a readonly database" not in verdict:
            yield f"the file is damaged: {' '.join(verdict.split())}; try {how_to_reindex()}, or a backup"


def _wiping(db: Connection) -> Iterator[str]:
    if has_table(db, "owed") and sqlite_connections.pending_wipe_steps(db):
        remedy = "free disk space, stop any long reader or replication, and run compact()"
        yield f"{sqlite_connections.NOT_WIPED}; {remedy}"


def _freshness(db: Connection) -> Iterator[str]:
    if not is_current(db) and stored_format(db) == current_format():
        yield f"the index is stale: it was built for another fold or Unicode version{_mendable()}"


def _records(db: Connection) -> Iterator[str]:
    for kind in RECORD_KINDS:
        deque(sqlite_transaction.in_batches(db, kind), maxlen=0)  # reading a row checks its types
    for problem, query in _CROSS_CHECKS.items():
        if db.execute(f"{query} LIMIT 1").fetchall():
            yield f"{problem}; restore a backup"


def _rollups(db: Connection) -> Iterator[str]:
    expected: Counter[str] = Counter()
    buckets: Counter[tuple[int, int]] = Counter()
    blocks_agree = True
    for period, blocks in groupby(every_block(db), lambda block: block.period):
        lines = []
        for block in blocks:
            lines += (own := block.lines())
            rebuilt = Block.of(block.id, own)._replace(numbers=block.numbers)  # which has two forms
            blocks_agree &= block in (rebuilt, rebuilt._replace(first_position=0))
        talk, samples = roll_up(lines)
        expected.update(talk=_digest(talk), samples=_digest(sample_row(*each) for each in samples))
        buckets.update(dict.fromkeys(buckets_of(period), len(lines)))
    expected["counts"] = _digest((*bucket, count) for bucket, count in buckets.items())
    expected["totals"] = _digest(db.execute(_TOTALS))
    if not blocks_agree:
        yield f"the fold or extent stored with some lines does not match them{_mendable()}"
    for table in ("counts", "talk", "samples", "totals"):
        # Earlier formats have a seventh column in `samples`, which nothing reads.
        rows = db.execute(_LONGEST_SAMPLES if table == "samples" else f"SELECT * FROM {table}")
        if _digest(row[:6] for row in rows) != expected[table]:
            yield f"the summary table {table} does not match the lines{_mendable()}"


def _names(db: Connection) -> Iterator[str]:
    if is_current(db):
        expected = sqlite_transaction.rows_for(
            sqlite_transaction.select(db, PersonRecord, "ORDER BY number")
        )
        if db.execute("SELECT * FROM names ORDER BY person").fetchall() != expected:
            yield f"the index of names does not match the people{_mendable()}"


def _words(db: Connection) -> Iterator[str]:
    records = chain(*(sqlite_transaction.in_batches(db, kind) for kind in INDEXED))
    documents = chain(map(Document.of_block, every_block(db)), map(Document.of_record, records))
    if is_current(db) and not holds_just(TableBlobStore(db), documents):
        yield f"the index of words does not match the lines and messages{_mendable()}"


def _digest(rows: Iterable[tuple[object, ...]]) -> int:
    return sum(map(hash, rows))
