"""`SQLiteVault`: opening the file, its transactions and its upkeep."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Self

from attrs import evolve

from hemory._backends.sqlite import check, files, schema, trigrams
from hemory._backends.sqlite.connections import Pool, connect, transaction, when_unlocked
from hemory._backends.sqlite.rebuild import is_current, rebuild
from hemory._backends.sqlite.transaction import Transaction
from hemory._storage.conversations import Conversations
from hemory._storage.lookup import read_settings
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._values.errors import InvalidInputError, ReadOnlyError, VaultError
from hemory._values.zones import read_zone_name


class SQLiteVault:
    """A vault in one file, which any number of threads and processes may share.

    `timezone` is the user's IANA zone, and is stored; None keeps the stored one. With
    `read_only` the file must exist, and `timezone` holds for this object only.
    """

    def __init__(
        self, path: str | os.PathLike[str], timezone: str | None = None, read_only: bool = False
    ) -> None:
        timezone = read_zone_name(timezone)
        if os.fspath(path) in ("", ":memory:"):
            raise InvalidInputError("SQLiteVault needs a file's path; MemoryVault needs none")
        trigrams.require_support()
        self._read_only = read_only
        self._zone_override = timezone if read_only else None
        try:
            self._path = Path(os.path.realpath(os.path.expanduser(path)))
            self._prepare_file()
        except (OSError, ValueError, sqlite3.Error, VaultError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise VaultError(f"{os.fspath(path)}: {reason}") from error
        self._pool = Pool(self._path, read_only=read_only)
        try:
            if not read_only:
                self._bring_up_to_date(timezone)
        except BaseException:
            self.close()
            raise

    @property
    def path(self) -> Path:
        return self._path

    @property
    def conversations(self) -> Conversations:
        return Conversations(self)

    @contextmanager
    def read(self) -> Iterator[VaultReader]:
        with self._transaction(write=False) as db, self._view(db, is_current(db)) as reader:
            yield reader

    @contextmanager
    def write(self) -> Iterator[VaultWriter]:
        with self._transaction(write=True) as db:
            if not is_current(db):
                rebuild(db)
            with self._view(db, indexed=True) as writer:
                yield writer

    def check(self) -> list[str]:
        """What is wrong with the vault, a sentence for each problem. Empty if it is sound."""
        with self._transaction(write=False) as db:
            return check.problems(db)

    def reindex(self) -> None:
        """Rebuild every index and summary from the lines and messages."""
        with self._transaction(write=True) as db:
            rebuild(db)

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy one snapshot of the vault to a new file. Others may write meanwhile."""
        with self._transaction(write=False) as db:
            files.copy_snapshot(db, Path(path).expanduser())

    def compact(self) -> None:
        """Shrink the file, and leave no trace in it or its log of anything that was deleted."""
        with self._transaction(write=True) as db:
            trigrams.LINE_INDEX.purge(db)
            trigrams.MESSAGE_INDEX.purge(db)
        with self._pool.connection() as db:
            when_unlocked(lambda: db.execute("VACUUM"))
            files.empty_log(db)

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"SQLiteVault({str(self._path)!r}, read_only={self._read_only})"

    def _prepare_file(self) -> None:
        if not self._read_only:
            files.create_if_missing(self._path)
        version = files.inspect(self._path)
        if version == schema.current_format():
            return
        if self._read_only:
            raise VaultError(
                f"the vault has the older format {version}; open it for writing once to upgrade it"
                if version
                else "the file is empty, not a vault"
            )
        with closing(connect(self._path, read_only=False)) as db:
            if version == 0:
                files.prepare_blank(self._path, db)
            with transaction(db, write=True):
                schema.upgrade(db)
                if not is_current(db):
                    rebuild(db)

    def _bring_up_to_date(self, timezone: str | None) -> None:
        # Most opens change nothing, and those should not wait for another writer.
        with self._transaction(write=False) as db, self._view(db, indexed=False) as reader:
            if is_current(db) and timezone in (None, read_settings(reader).timezone):
                return
        with self.write() as writer:
            if timezone:
                writer.put([evolve(read_settings(writer), timezone=timezone)])

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Connection]:
        if write and self._read_only:
            raise ReadOnlyError("the vault is open for reading only, so nothing can be changed")
        with self._pool.connection() as db, transaction(db, write=write):
            schema.stored_format(db)  # a later release may have migrated it since we opened it
            yield db

    def _view(self, db: Connection, indexed: bool) -> closing[Transaction]:
        return closing(Transaction(db, indexed=indexed, zone_override=self._zone_override))
