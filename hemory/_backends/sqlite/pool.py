"""Lending connections to transactions, for as long as the vault's file is still the same file.

An open connection goes on working after its file has been deleted, renamed or replaced, but nobody
will ever find what it writes. Worse, its log stays under the old name, and SQLite would apply that
log to whatever file has the name next. So the file is checked before and after each transaction. If
it has gone, the log is put out of harm's way and the vault refuses all further use.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hemory._backends.damage import without_quoted_text
from hemory._backends.sqlite.connections import (
    VaultConnection,
    connect,
    file_id,
    gate,
    is_open,
    size_and_time,
    when_unlocked,
)
from hemory._backends.sqlite.files import is_untouched_backup
from hemory._backends.sqlite.log import empty_log, log_size, trim_log, turn_to_write
from hemory._storage.files import log_of
from hemory._storage.interrupts import holding, transactional
from hemory._values.errors import Refusal, VaultError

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
