"""`SQLiteVault`: opening the file, its transactions and its upkeep. docs/storage.md describes it.

Any number of processes, of several releases, may share the file. So nothing about the file is
remembered between transactions: each one reads the format, and whether the index is current.

An erasure ends with a *wipe*, which removes the erased bytes from the files after the commit (see
`sqlite_connections`). A call that erases waits for its wipe, and raises if the wipe fails. The
wipe then stays pending, and later writes try to finish it, though they never fail because of it.
"""

import os
import sqlite3
import time
import weakref
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection
from typing import Self

from attrs import evolve

from hemory._backends import sqlite_connections, sqlite_file, sqlite_schema
from hemory._backends.sqlite_connections import VaultConnection, connect
from hemory._backends.sqlite_file import Pool, transaction
from hemory._backends.sqlite_transaction import Transaction
from hemory._chats.conversations import Conversations
from hemory._core.errors import InvalidInputError, NotFoundError, ReadOnlyError, VaultError
from hemory._core.localizer import read_zone_name
from hemory._core.system import draft_of, logger, read_path, remove_abandoned_drafts, transactional
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import read_settings
from hemory._storage.transactions import PAUSE_SECONDS

_WIPE_RETRY_SECONDS = 60.0  # how long `_try_wiping` skips the wipe after a failure


class SQLiteVault:
    """A vault in one SQLite file, which any number of threads and processes may share.

    Close it with `close()` or a `with` block. docs/storage.md says what it promises.

    Args:
        path: The file. A missing or empty one becomes a new vault, which only its owner can read.
        timezone: The user's IANA zone, which is stored in the file. None keeps the stored one.
        read_only: Whether to refuse every write. The file must then exist and is left as it is,
            and `timezone` holds for this object only. Without it, a vault from an earlier release
            is migrated to the current format, which that release cannot open.

    Raises:
        InvalidInputError: The zone is unknown, or the path names no file.
        VaultError: The file cannot be opened, is not a whole vault, or is from a later release.
    """

    def __init__(
        self, path: str | os.PathLike[str], timezone: str | None = None, read_only: bool = False
    ) -> None:
        timezone = read_zone_name(timezone)
        if not isinstance(path, str | os.PathLike) or os.fspath(path) in ("", ":memory:"):
            raise InvalidInputError("SQLiteVault needs a file's path; MemoryVault needs none")
        self._read_only = read_only
        self._zone_override = timezone if read_only else None
        self._next_wipe_try = 0.0
        try:
            self._path = Path(os.path.realpath(read_path(path)))
            self._prepare_file()
            self._pool = Pool(self._path, read_only=read_only)
        except (OSError, ValueError, sqlite3.Error, VaultError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise VaultError(str(reason), where=os.fspath(path)) from error
        weakref.finalize(self, self._pool.close)
        try:
            if not read_only:
                self._bring_up_to_date(timezone)
                with self._pool.transaction(write=False) as db:
                    is_wipe_pending = bool(sqlite_connections.pending_wipe_steps(db))
                if is_wipe_pending:
                    self._try_wiping()
        except BaseException:
            self.close()
            raise

    @property
    def path(self) -> Path:
        """The absolute path of the file, with any links followed."""
        return self._path

    @property
    def conversations(self) -> Conversations:
        """The vault's chat logs, with `list`, `get`, `save`, `append` and `delete`."""
        return Conversations(self)

    @transactional
    def read(self) -> Iterator[VaultReader]:
        """Open a snapshot for one of hemory's own functions, as `Vault.read` describes."""
        with (
            self._transaction(write=False) as db,
            self._view(db, sqlite_file.is_current(db)) as reader,
        ):
            yield reader

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        """Open a transaction for one of hemory's own functions, as `Vault.write` describes."""
        is_wipe_pending = False
        try:
            with self._transaction(write=True) as db:
                if not sqlite_file.is_current(db):
                    sqlite_file.rebuild(db)
                with self._view(db) as writer:
                    is_wipe_pending = bool(sqlite_connections.pending_wipe_steps(db))
                    yield writer
                    writer.finish()
                if writer.has_erased:
                    sqlite_connections.schedule_wipe(db, sqlite_connections.REWRITE)
        except NotFoundError:
            # A deletion that is retried after its wipe failed finds nothing, but must still wipe.
            if is_wipe_pending and writer.is_erasing:
                self._wipe(sqlite_connections.LOCK_WAIT_SECONDS)
            raise
        if writer.has_erased or (is_wipe_pending and writer.is_erasing):
            self._wipe(sqlite_connections.LOCK_WAIT_SECONDS)
        elif is_wipe_pending:
            self._try_wiping()

    def check(self) -> list[str]:
        """Look for damage or an unfinished wipe. This reads the whole vault, and changes nothing.

        Returns:
            A sentence for each problem, which says how to mend it. It is empty if none is found.

        Raises:
            VaultError: The file cannot be read at all.
        """
        from hemory._backends.sqlite_check import problems  # lazy: only `check` needs it

        with self._transaction(write=False) as db:
            return problems(db)

    def reindex(self) -> None:
        """Build every index and summary again, from the lines, messages and people.

        Raises:
            VaultError: The vault is read-only, or the stored data itself is damaged.
        """
        with self._transaction(write=True) as db:
            sqlite_file.rebuild(db)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy one snapshot of the vault to a new file. Others may write meanwhile.

        The copy holds no trace of anything that was deleted before. It needs free disk space of up
        to three times the size of the vault.

        Args:
            path: Where to put the copy, which is a vault like any other.

        Raises:
            InvalidInputError: No file can have that path, or one is there already.
            VaultError: The vault cannot be read, or the copy cannot be written.
        """
        sqlite_file.require_free(target := read_path(path))
        with draft_of(target) as draft:
            with self._transaction(write=False) as db:
                sqlite_file.copy_snapshot(db, draft)
            try:
                sqlite_file.finish_backup(draft)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise VaultError(f"{target} cannot be written: {error}") from error

    def compact(self) -> None:
        """Shrink the file, and leave no trace in it of people who were deleted or of old wording.

        Changes to those people can no longer be undone afterwards. It needs free disk space of
        twice the size of the file.

        Raises:
            VaultError: The vault is read-only, the disk is full, or others kept the vault busy.
        """
        with self._transaction(write=True) as db:
            sqlite_file.purge(db)
            sqlite_connections.schedule_wipe(db, sqlite_connections.REWRITE)
        remove_abandoned_drafts(self._path.parent)
        self._wipe(sqlite_connections.LOCK_WAIT_SECONDS)

    def close(self) -> None:
        """Close the file. Any later use of the vault raises `VaultError`."""
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"SQLiteVault({str(self._path)!r}, read_only={self._read_only})"

    def _prepare_file(self) -> None:
        """Check that the file is a whole vault. Unless read-only, turn on its write-ahead log."""
        path = self._path
        if not self._read_only:
            sqlite_file.create_if_missing(path)
            sqlite_file.make_log_writable(path)
        sqlite_file.require_own_log(path)
        with closing(connect(path, read_only=True)) as db, transaction(db, write=False):
            is_blank, has_log = sqlite_file.whole_format(db, path) == 0, db.log is not None
        if self._read_only and is_blank:
            raise VaultError("the file is empty, not a vault")
        if not self._read_only and (is_blank or not has_log):
            with closing(connect(path, read_only=False)) as db:
                sqlite_file.start_logging(db, path, is_blank=is_blank)

    def _bring_up_to_date(self, timezone: str | None) -> None:
        """Create or migrate the tables, rebuild a stale index, and store a new zone."""
        # Most opens change nothing, and those should not wait for another writer.
        with self._pool.transaction(write=False) as db:
            is_current = sqlite_schema.stored_format(db) == sqlite_schema.current_format()
            if is_current and sqlite_file.is_current(db):
                with self._view(db) as reader:
                    if timezone in (None, read_settings(reader).timezone):
                        return
        with self._pool.transaction(write=True) as db:
            sqlite_schema.upgrade(db)
            if not sqlite_file.is_current(db):
                sqlite_file.rebuild(db)
            if timezone:
                with self._view(db) as writer:
                    writer.put([evolve(read_settings(writer), timezone=timezone)])

    def _wipe(self, wait_seconds: float) -> None:
        """Finish the pending wipe, or raise why that failed. Others may write between the tries."""
        deadline = time.monotonic() + wait_seconds
        try:
            while True:
                with self._pool.connection(write=True) as db:
                    if sqlite_connections.wipe(db, min(wait_seconds, 1)):
                        return
                if time.monotonic() >= deadline:
                    raise VaultError(sqlite_connections.READER_STAYS)
                time.sleep(PAUSE_SECONDS)
        except VaultError as error:
            reason = f"{sqlite_connections.NOT_WIPED}: {error.reason}; repeat the call to finish"
            raise VaultError(reason, where=self._path) from error

    def _try_wiping(self) -> None:
        """Finish a pending wipe for a call that erases nothing, and so must not wait or fail.

        After a failure, calls skip the wipe for a minute: on a full disk each try costs a `VACUUM`.
        """
        if time.monotonic() >= self._next_wipe_try:
            try:
                self._wipe(wait_seconds=0.1)
            except VaultError as error:
                logger.warning("%s", error)
                self._next_wipe_try = time.monotonic() + _WIPE_RETRY_SECONDS

    @transactional
    def _transaction(self, *, write: bool) -> Iterator[VaultConnection]:
        """Open a transaction. If the file has an older format, views make it look current."""
        if write and self._read_only:
            raise ReadOnlyError("the vault is open for reading only, so nothing can be changed")
        with self._pool.transaction(write=write) as db:
            # This is asked each time, since another release may have migrated the file meanwhile.
            if sqlite_schema.stored_format(db) < sqlite_schema.current_format():
                sqlite_schema.read_as_current(db)
            yield db

    def _view(self, db: Connection, is_indexed: bool = True) -> closing[Transaction]:
        return closing(Transaction(db, self._zone_override, is_indexed=is_indexed))
