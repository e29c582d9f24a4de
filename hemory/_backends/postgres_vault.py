"""`PostgresVault`: opening a vault, its transactions, and listing and dropping vaults.

A vault is one store of transcripts and chat logs. A transaction's first round trip also fetches
what nearly every call needs: the schema's version, the vault's settings and its line count.

A writer takes an advisory lock on its vault. If another writer holds the lock, it returns its
connection to the pool before it waits, so that it cannot starve the other vaults of the pool.
docs/postgres.md describes the backend for its users.
"""

import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any, Self

from attrs import evolve
from psycopg_pool import ConnectionPool

from hemory._backends import postgres_schema
from hemory._backends.blocks import COARSE_BUCKET_BITS
from hemory._backends.postgres_session import (
    OwnConnections,
    Pool,
    Rows,
    Session,
    pool_of,
    transaction,
)
from hemory._backends.postgres_transaction import Transaction
from hemory._backends.tables import FIELDS, TABLES
from hemory._chats.conversations import Conversations
from hemory._core.arguments import read_key
from hemory._core.errors import ReadOnlyError, VaultError
from hemory._core.localizer import read_zone_name
from hemory._core.system import logger, transactional
from hemory._core.text import quoted
from hemory._index.inverted_index import CATALOGUE, index_version
from hemory._storage.deltas import sealed
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ChangeRecord, PersonRecord, SettingsRecord
from hemory._storage.transactions import erase_receipts
from hemory._vault import set_timezone

WAIT_SECONDS = 30.0  # for another writer
# Seconds between tries for the lock. The longest is shorter than the pause that a long load leaves
# between its batches, so that a waiting writer gets in.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.02


class PostgresVault:
    """A vault in a PostgreSQL database, which can hold many vaults and serve many machines.

    docs/postgres.md lists its guarantees. Close the vault with `close()` or a `with` block.

    Args:
        connection: A `postgresql://` URL, or your own `psycopg_pool.ConnectionPool`. Opening a
            vault on a pool is cheap enough to do for each request.
        name: The vault's name, of up to 200 code points. It is created if it is missing.
        timezone: The user's IANA zone, which is stored. None keeps the stored one.
        read_only: Whether to refuse every write. The vault must then exist, and `timezone` holds
            for this object only.

    Raises:
        InvalidInputError: The URL, the name or the zone is malformed.
        VaultError: The server cannot be reached, its encoding is not UTF-8, its tables are from a
            later release, or a read-only vault is missing.
    """

    def __init__(
        self,
        connection: str | ConnectionPool[Any],
        name: str = "default",
        timezone: str | None = None,
        read_only: bool = False,
    ) -> None:
        self._name, timezone = read_key(name, "a vault's name"), read_zone_name(timezone)
        self._read_only, self._is_closed = read_only, False
        self._zone_override = timezone if read_only else None
        self._writer: int | None = None  # the thread that has the lock through this object
        self._pool = pool_of(connection)
        if isinstance(self._pool, OwnConnections):
            weakref.finalize(self, self._pool.close)
        try:
            self._id, stored_zone = self._find() if read_only else self._find_or_create()
            if not read_only and timezone not in (None, stored_zone):
                set_timezone(self, timezone)
        except BaseException:
            self.close()
            raise

    @property
    def name(self) -> str:
        """The vault's name in its database."""
        return self._name

    @property
    def conversations(self) -> Conversations:
        """The vault's chat logs, with `list`, `get`, `save`, `append` and `delete`."""
        return Conversations(self)

    @transactional
    def read(self) -> Iterator[VaultReader]:
        """Open a snapshot for one of hemory's own functions, as `Vault.read` describes."""
        with transaction(self._open_pool(), self._opening(), write=False) as (session, first):
            yield self._view(session, first)

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        """Open a transaction for one of hemory's own functions, as `Vault.write` describes."""
        with self._writing(rebuild=False) as writer:
            yield writer

    def reindex(self) -> None:
        """Build every index and summary again, from the lines, messages and people.

        Raises:
            VaultError: The vault is read-only, or the server failed.
        """
        with self._writing(rebuild=True):
            pass

    def compact(self) -> None:
        """Erase deleted people from the undo history, so that their deletion cannot be undone.

        The bytes of deleted rows stay in the server's files. docs/postgres.md says how to remove
        them, as with `VACUUM FULL`.

        Raises:
            VaultError: The vault is read-only, or the server failed.
        """
        with self.write() as writer:
            living = [person.number for person in writer.all(PersonRecord)]
            writer.put(sealed(writer.all(ChangeRecord), living))
            erase_receipts(writer)

    def close(self) -> None:
        """Close the connections that this vault opened. A pool that it was given stays open."""
        self._is_closed = True
        if isinstance(self._pool, OwnConnections):
            self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"PostgresVault(name={self._name!r}, read_only={self._read_only})"

    def _open_pool(self) -> Pool:
        if self._is_closed:
            raise VaultError("the vault is closed")
        return self._pool

    def _find(self) -> tuple[int, str | None]:
        """Give the vault's id and its stored zone, or raise if there is no such vault."""
        if found := _look_up(self._pool, self._name):
            return found
        raise VaultError(f"the database has no vault {quoted(self._name)}")

    def _find_or_create(self) -> tuple[int, str | None]:
        if found := _look_up(self._pool, self._name, migrate=True):
            return found
        with transaction(self._pool, [], write=True) as (session, _):
            creating = (
                "INSERT INTO hemory.vaults (name, fold_version) VALUES (?, ?)"
                " ON CONFLICT DO NOTHING"
            )
            session.later(session.sql(creating, self._name, index_version()))
        return self._find()

    def _opening(self) -> list[str]:
        """Write the queries that every transaction begins with, whose rows `_view` takes."""
        own = f"WHERE vault = {self._id}"
        return [
            f"SELECT ({postgres_schema.STORED_FORMAT}), (SELECT fold_version FROM hemory.vaults"
            f" WHERE id = {self._id}),"
            f" (SELECT sum(line_count)::bigint FROM hemory.counts {own}"
            f" AND level = {COARSE_BUCKET_BITS}),"
            f" (SELECT body FROM hemory.shelf {own} AND number = {CATALOGUE})",
            f"SELECT {', '.join(FIELDS[SettingsRecord])} FROM hemory.settings {own}",
        ]

    def _view(
        self, session: Session, first: list[Rows], *, will_rebuild: bool = False
    ) -> Transaction:
        """Make the reader or writer from the rows of `_opening`, if the vault is still usable."""
        [(version, fold_version, line_count, catalogue)], settings_rows = first
        postgres_schema.require_current(version)
        if fold_version is None:
            raise VaultError(f"the vault {quoted(self._name)} has been dropped")
        settings = [SettingsRecord(*row) for row in settings_rows]
        if self._zone_override:
            stored = settings[0] if settings else SettingsRecord()
            settings = [evolve(stored, timezone=self._zone_override)]
        indexed = will_rebuild or fold_version == index_version()
        return Transaction(
            session, self._id, settings, line_count or 0, catalogue, is_indexed=indexed
        )

    @transactional
    def _writing(self, *, rebuild: bool) -> Iterator[Transaction]:
        """Open a write transaction. First rebuild the indexes if they are stale, or on request."""
        if self._read_only:
            raise ReadOnlyError("the vault is open for reading only, so nothing can be changed")
        if self._writer == threading.get_ident():
            raise VaultError("this thread is writing to the vault already")
        with _locked(self._open_pool(), self._id, self._opening()) as (session, first):
            writer = self._view(session, first, will_rebuild=True)
            [(_, fold_version, _, _)], _ = first
            if rebuild or fold_version != index_version():
                session.is_patient = True
                writer.rebuild()
                noting = "UPDATE hemory.vaults SET fold_version = ? WHERE id = ?"
                session.later(session.sql(noting, index_version(), self._id))
            try:
                self._writer = threading.get_ident()
                yield writer
            finally:
                self._writer = None
            writer.finish()


def list_vaults(connection: str | ConnectionPool[Any]) -> list[str]:
    """List the vaults of a database.

    Args:
        connection: A URL or a pool, as for `PostgresVault`.

    Returns:
        Their names, in order.

    Raises:
        InvalidInputError: The URL is malformed.
        VaultError: The server failed.
    """
    with _pool_for(connection) as pool, transaction(pool, [], write=False) as (session, _):
        if not (version := postgres_schema.stored_format(session)):
            return []
        postgres_schema.refuse_later(version)  # every older format has this table too
        return [name for (name,) in session.ask("SELECT name FROM hemory.vaults ORDER BY name")]


def drop_vault(connection: str | ConnectionPool[Any], name: str) -> bool:
    """Remove a vault and all that it holds, in one transaction. This cannot be undone.

    Args:
        connection: A URL or a pool, as for `PostgresVault`.
        name: The vault's name.

    Returns:
        True, or False if there was no such vault.

    Raises:
        InvalidInputError: The URL or the name is malformed.
        VaultError: The server failed.
    """
    name = read_key(name, "a vault's name")
    with _pool_for(connection) as pool:
        if not (found := _look_up(pool, name)):
            return False
        with _locked(pool, found[0], []) as (session, _):
            session.is_patient = True
            for table in (*TABLES.values(), "blocks", *postgres_schema.DERIVED_TABLES):
                session.later(f"DELETE FROM hemory.{table} WHERE vault = {found[0]}")
            return bool(
                session.ask(f"DELETE FROM hemory.vaults WHERE id = {found[0]} RETURNING id")
            )


@transactional
def _pool_for(connection: object) -> Iterator[Pool]:
    """Give a pool for one call, and close it afterwards unless it is the caller's own."""
    pool = pool_of(connection)
    try:
        yield pool
    finally:
        if isinstance(pool, OwnConnections):
            pool.close()


def _look_up(pool: Pool, name: str, *, migrate: bool = False) -> tuple[int, str | None] | None:
    """Give a vault's id and its stored zone, or None if there is no such vault.

    With `migrate`, tables that are missing or older are brought up to date. The result is then None
    whether or not the vault exists, so the caller has to look again.
    """
    with transaction(pool, [], write=False) as (session, _):
        version = postgres_schema.stored_format(session)
        if version >= postgres_schema.CURRENT_FORMAT or (version and not migrate):
            postgres_schema.require_current(version)
            query = (
                "SELECT id, timezone FROM hemory.vaults LEFT JOIN hemory.settings ON vault = id"
                " WHERE name = ?"
            )
            return next(iter(session.ask(query, name)), None)
    if migrate:
        postgres_schema.upgrade(pool)
    return None


@transactional
def _locked(pool: Pool, vault: int, queries: list[str]) -> Iterator[tuple[Session, list[Rows]]]:
    """Begin a write transaction that holds the vault's lock, and give the rows of `queries`."""
    deadline, pause = time.monotonic() + WAIT_SECONDS, _FIRST_PAUSE
    locking = f"SELECT pg_try_advisory_xact_lock({postgres_schema.LOCKS}, {vault})"
    while time.monotonic() < deadline:
        with transaction(pool, [locking, *queries], write=True) as (session, (lock, *first)):
            if lock == [(True,)]:
                yield session, first
                return
        if pause == _FIRST_PAUSE:
            logger.debug("another writer has the vault locked; trying again")
        pause = min(2 * pause, _LONGEST_PAUSE)
        time.sleep(pause)
    raise VaultError(f"another writer kept the vault busy for {WAIT_SECONDS:.0f} seconds")
