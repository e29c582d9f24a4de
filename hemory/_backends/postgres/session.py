"""One transaction on one connection, in as few round trips as can be.

Statements are sent as text, several at a time. Those that only write wait until something has to be
read, or until just before the commit. Nothing is prepared and nothing outlasts the transaction, so
it works through a transaction pooler. Every value goes into a statement through `Session.sql`.
"""

from collections.abc import Iterable, Iterator

import psycopg
from psycopg.pq import Escaping, TransactionStatus

from hemory._backends.postgres import wire
from hemory._backends.postgres.connections import Connection, Pool
from hemory._backends.postgres.wire import Rows, SilenceError, as_vault_error
from hemory._storage.interrupts import transactional, uninterrupted
from hemory._values.errors import VaultError
from hemory._values.log import logger
from hemory._values.text import encodable

_MOST_WAITING = 4_000_000  # code points of statements
# Every query here is written for an index, and a young table's statistics would mislead.
_SETTINGS = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;"
    " SET LOCAL max_parallel_workers_per_gather = 0"
)
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}"
# A writer's snapshot must be taken after it has the lock, so it cannot be one for the transaction.
_BEGIN_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}"
# The server frees the lock of a writer that has vanished, unless its owner has set limits already.
_GIVE_UP = (
    "SELECT set_config(name, '{:.0f}', true) FROM"
    " unnest(ARRAY['idle_in_transaction_session_timeout', 'tcp_user_timeout']) name"
    " WHERE current_setting(name) = '0'"
)


class Session:
    def __init__(self, connection: Connection) -> None:
        self.is_patient = False  # for work on a whole vault, which may take the server very long
        self._connection = connection
        self._escaping = Escaping(connection.pgconn)
        self._waiting: list[str] = []
        self._size = 0

    def sql(self, template: str, *values: object) -> str:
        """Put a quoted value in the place of each `?`."""
        first, *pieces = template.split("?")
        return first + "".join(
            self._literal(v) + after for v, after in zip(values, pieces, strict=True)
        )

    def rows(self, rows: Iterable[Iterable[object]]) -> str:
        """Write rows for `VALUES`."""
        return ",".join(f"({','.join(map(self._literal, row))})" for row in rows)

    def later(self, statement: str) -> None:
        """Send a statement along with the next query."""
        self._waiting.append(statement)
        self._size += len(statement)
        if self._size > _MOST_WAITING:
            self.ask_all([])

    def ask(self, template: str, *values: object) -> Rows:
        return self.ask_all([self.sql(template, *values) if values else template])[0]

    def ask_all(self, queries: list[str]) -> list[Rows]:
        """Run queries in one round trip, and give the rows of each."""
        statements, self._waiting, self._size = [*self._waiting, *queries], [], 0
        if not statements:
            return []
        seconds = None if self.is_patient else wire.SILENT_SECONDS
        results = wire.exchange(self._connection, ";\n".join(statements), seconds)
        return results[len(results) - len(queries) :]

    def ask_in_index_order(self, queries: list[str]) -> list[Rows]:
        """Like `ask_all`, for queries whose `ORDER BY` matches an index and that have a `LIMIT`.

        Sorting is turned off for them. Otherwise the planner, when it expects few matches, reads
        and sorts all of a vault's rows instead of following the index and stopping at the limit.
        """
        without_sorting = ["SET LOCAL enable_sort = off", *queries, "SET LOCAL enable_sort = on"]
        return self.ask_all(without_sorting)[1:-1]

    def _literal(self, value: object) -> str:
        if type(value) is int:
            return str(value) if value >= 0 else f"({value})"
        if isinstance(value, str):
            if "\0" in value or not (value.isascii() or encodable(value) == value):
                raise VaultError("PostgreSQL cannot hold a NUL or a lone surrogate")
            return self._escaping.escape_literal(value.encode()).decode()
        if isinstance(value, bytes):
            return f"decode('{value.hex()}', 'hex')"
        if value is None or isinstance(value, bool):
            return {None: "NULL", True: "true", False: "false"}[value]
        if isinstance(value, float):
            return f"'{value!r}'::float8"
        if isinstance(value, Iterable):
            items = list(value)
            if all(type(item) is int for item in items):
                return "'{" + ",".join(map(str, items)) + "}'"
            return f"ARRAY[{','.join(map(self._literal, items))}]"
        raise TypeError(f"a {type(value).__name__} cannot be stored")


@transactional
def transaction(
    pool: Pool, queries: list[str], *, write: bool
) -> Iterator[tuple[Session, list[Rows]]]:
    """Begin with some queries, and give the session and their rows. It commits if it writes."""
    # After a restart, every connection that was waiting in the pool is dead.
    for attempts_left in range(pool.max_size, -1, -1):
        with _borrowed(pool) as connection:
            session = Session(connection)
            session.later(_BEGIN_WRITE if write else _BEGIN_READ)
            if write:
                session.later(_GIVE_UP.format(wire.SILENT_SECONDS * 1000))
            try:
                first = session.ask_all(queries)
            except VaultError as error:
                if connection.closed and attempts_left and not isinstance(error, SilenceError):
                    logger.warning("a connection to PostgreSQL had been lost; trying another")
                    continue
                raise
            yield session, first
            if write:
                _commit(session, connection)
            return


def _commit(session: Session, connection: Connection) -> None:
    if connection.info.transaction_status != TransactionStatus.INTRANS:
        raise VaultError("PostgreSQL: the transaction failed, and nothing of it was stored")
    # `pg_stat_activity` shows an idle connection's last query, so that must hold no user's text.
    session.ask_all([])
    try:
        session.ask_all(["COMMIT"])
    except VaultError as error:
        if connection.closed:
            raise VaultError(f"{error}; this call may or may not have been stored") from None
        raise


@transactional
def _borrowed(pool: Pool) -> Iterator[Connection]:
    held: list[Connection] = []
    try:
        with uninterrupted():
            held.append(pool.getconn())
        _require_utf8(held[0])
        yield held[0]
    except psycopg.Error as error:
        if held:
            raise
        raise as_vault_error(error) from None
    finally:
        try:
            _give_back(pool, held)
        finally:  # Ctrl-C may have come just before the first try could put it off
            _give_back(pool, held)


def _give_back(pool: Pool, held: list[Connection]) -> None:
    if not held:
        return
    with uninterrupted():
        connection = held.pop()
        try:
            wire.roll_back(connection)
        except BaseException as error:
            connection.close()
            if not isinstance(error, psycopg.Error | VaultError):
                raise
        finally:
            pool.putconn(connection)


def _require_utf8(connection: Connection) -> None:
    for side, remedy in [
        ("server", "create the database with ENCODING 'UTF8'"),
        ("client", "set client_encoding=UTF8 for the pool"),
    ]:
        encoding = connection.pgconn.parameter_status(f"{side}_encoding".encode())
        if encoding and encoding != b"UTF8":
            raise VaultError(f"PostgreSQL's {side} encoding is {encoding.decode()}; {remedy}")


def storable(text: str) -> str:
    """Replace what PostgreSQL cannot hold. No stored text has it, so it matches nothing."""
    return encodable(text).replace("\0", " ")
