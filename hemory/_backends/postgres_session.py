"""Talking to PostgreSQL: borrowing a connection, and running one transaction in few round trips.

**Connections** come from the application's own pool, or from `OwnConnections` if it gave a URL. No
error from here shows the password.

**A `Session`** is one transaction. Statements are sent as text, several at a time. Those that only
write are queued until something has to be read, or until just before the commit. Nothing is
prepared and nothing outlasts the transaction, so it works through a transaction pooler. Every value
goes into a statement through `Session.sql` or `Session.rows`, which quote it.

**A round trip** ends even if the server has vanished. A proxy or a pooler can keep a socket alive
and pass nothing on, so TCP's own timeouts are not enough, and psycopg's cursors would wait forever.
That is why `exchange` speaks to libpq itself.
"""

import os
import re
import selectors
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Conninfo, DiagnosticField, Escaping, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg_pool import ConnectionPool

from hemory._core.errors import InvalidInputError, ReadOnlyError, VaultError
from hemory._core.system import logger, transactional, uninterrupted
from hemory._core.text import encodable

# Borrowing connections.

# Settings that apply unless the URL, the environment or a service file gives libpq its own. Times
# are in seconds, except `tcp_user_timeout`, which is in milliseconds.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "fallback_application_name": "hemory",
}

Connection = psycopg.Connection[Any]


class OwnConnections:
    """Opens a connection for each call that is under way, and keeps a few for later calls.

    Unlike a `ConnectionPool`, it never connects in the background. So a call that cannot connect
    says why at once, and the next call tries again.
    """

    max_size = 4  # the most idle connections that are kept

    def __init__(self, url: str) -> None:
        in_url = _parsed(url)
        in_environment = {
            each.keyword.decode() for each in Conninfo.get_defaults() if each.val != each.compiled
        }
        defaults = {}
        if "service" not in in_url:  # a service file may have any setting, and ours would win
            defaults = {k: v for k, v in _DEFAULTS.items() if k not in in_environment}
        self._settings: dict[str, Any] = defaults | in_url | {"client_encoding": "UTF8"}
        self._process, self._is_closed = os.getpid(), False
        self._idle: list[Connection] = []

    def getconn(self) -> Connection:
        if self._process != os.getpid():  # a forked child must not use its parent's sockets
            self._process, self._idle = os.getpid(), []
        with suppress(IndexError):  # another thread could empty the list between a check and `pop`
            return self._idle.pop()
        return self._connect()

    def putconn(self, conn: Connection) -> None:
        if conn.closed:  # then the others are likely to be dead too, and would each cost a wait
            self._close_idle()
        elif self._is_closed or len(self._idle) >= self.max_size:
            conn.close()
        else:
            self._idle.append(conn)

    def close(self) -> None:
        self._is_closed = True
        self._close_idle()

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while self._process == os.getpid():
                self._idle.pop().close()

    def _connect(self) -> Connection:
        try:
            return psycopg.connect(autocommit=True, **self._settings)
        except (psycopg.Error, UnicodeError) as error:
            reason = " ".join(str(error).split())
        # Raised outside `except`, the error has no `__context__` that could show the password.
        if password := self._settings.get("password"):
            reason = reason.replace(password, "…")
        raise VaultError("no connection to PostgreSQL could be made", where=reason)


Pool = ConnectionPool[Connection] | OwnConnections


def pool_of(connection: object) -> Pool:
    """Check a user's `connection` argument, and give the pool to borrow from."""
    if isinstance(connection, ConnectionPool):
        return connection
    if not isinstance(connection, str):
        raise InvalidInputError(
            "connection must be a postgresql:// URL or a psycopg_pool.ConnectionPool; got a "
            + type(connection).__name__
        )
    return OwnConnections(connection)


def _parsed(url: str) -> dict[str, Any]:
    """Read a URL into libpq's settings, or refuse it without quoting it.

    psycopg's own errors quote the URL. And with an unescaped `@` or `/` in a password, libpq takes
    part of the password for the host or the database, and a later error would show that part.
    """
    has_bare_sign = re.match(r"\w+://[^/@?]*@[^/?]*@|\w+://[^/@:?\[]*:[^@?]*/[^@?]*@", url)
    with suppress(psycopg.Error, UnicodeError):
        if not has_bare_sign and "\0" not in url:
            return conninfo_to_dict(url)
    raise InvalidInputError(
        "the PostgreSQL URL is malformed; it must begin with postgresql://, have only libpq's "
        "parameters, and percent-encode signs such as @, / and % in a password"
    )


# One round trip to the server.

SILENT_SECONDS = 30  # how long the client waits for a silent server, and the server for a writer
_CANCEL_SECONDS = 2  # how long to wait for the server to cancel a statement
_READ_ONLY = b"25006"  # the SQLSTATE `read_only_sql_transaction`
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

Rows = list[tuple[Any, ...]]


class SilenceError(VaultError):
    """The server has stopped answering."""


def exchange(connection: Connection, statements: str, seconds: float | None) -> list[Rows]:
    """Send statements, and give the rows of each. Give up after `seconds` of silence, if given."""
    try:
        connection.pgconn.send_query(statements.encode())
        results = _results(connection, seconds)
    except psycopg.Error as error:
        raise as_vault_error(error) from None
    loader, found = Transformer(connection), []
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            # The details may quote a statement with users' words, so only the main message is kept.
            message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
            is_read_only = result.error_field(DiagnosticField.SQLSTATE) == _READ_ONLY
            kind = ReadOnlyError if is_read_only else VaultError
            raise kind(f"PostgreSQL: {' '.join(message.decode(errors='replace').split())}")
        loader.set_pgresult(result)
        found.append(loader.load_rows(0, result.ntuples, tuple))
    return found


def roll_back(connection: Connection) -> None:
    """End whatever is under way, so that the connection can be used again."""
    # A statement is still running if Ctrl-C interrupted the wait for its result.
    if connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
        with suppress(psycopg.Error):
            connection.cancel_safe(timeout=_CANCEL_SECONDS)
        _results(connection, _CANCEL_SECONDS)
    if connection.pgconn.transaction_status != TransactionStatus.IDLE:
        exchange(connection, "ROLLBACK", SILENT_SECONDS)


def as_vault_error(error: psycopg.Error) -> VaultError:
    return VaultError(f"PostgreSQL: {' '.join(str(error).split())}")


def _results(connection: Connection, seconds: float | None) -> list[PGresult]:
    """Finish sending a query and collect its results. After too long a silence, disconnect."""
    libpq, results = connection.pgconn, list[PGresult]()
    while True:
        while (is_sending := libpq.flush()) or libpq.is_busy():
            with _Selector() as selector:
                writing = selectors.EVENT_WRITE if is_sending else 0
                selector.register(libpq.socket, selectors.EVENT_READ | writing)
                if not selector.select(seconds):
                    connection.close()
                    raise SilenceError(f"PostgreSQL: timeout, with no answer for {seconds} seconds")
            libpq.consume_input()
        if (result := libpq.get_result()) is None:
            return results
        results.append(result)


# One transaction.

_MOST_QUEUED = 4_000_000  # code points of statements, past which the queue is sent at once
# Steer the planner to plain index scans, since each query is written to use a particular index.
# Otherwise a new table's poor row estimates could make it choose a slower plan.
_SETTINGS = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;"
    " SET LOCAL max_parallel_workers_per_gather = 0"
)
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}"
# A writer takes an advisory lock on its vault (one store of transcripts; vaults share the tables),
# and must see all that was committed before it got the lock. REPEATABLE READ would take its
# snapshot at the first query, which is the one that asks for the lock.
_BEGIN_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}"
# This has the server end the transaction of a writer that has vanished, and so free its lock. It
# leaves alone any limit that the database's owner has set.
_GIVE_UP = (
    "SELECT set_config(name, '{:.0f}', true) FROM"
    " unnest(ARRAY['idle_in_transaction_session_timeout', 'tcp_user_timeout']) name"
    " WHERE current_setting(name) = '0'"
)


class Session:
    """One open transaction, with its queue of statements that have not been sent yet."""

    def __init__(self, connection: Connection) -> None:
        self.is_patient = False  # True turns off the timeout, for slow work such as a migration
        self._connection = connection
        self._escaping = Escaping(connection.pgconn)
        self._queue: list[str] = []
        self._queued_size = 0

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
        """Queue a statement, to be sent along with the next query."""
        self._queue.append(statement)
        self._queued_size += len(statement)
        if self._queued_size > _MOST_QUEUED:
            self.ask_all([])

    def ask(self, template: str, *values: object) -> Rows:
        """Run one query, with any values quoted as by `sql`, and give its rows."""
        return self.ask_all([self.sql(template, *values) if values else template])[0]

    def ask_all(self, queries: list[str]) -> list[Rows]:
        """Send the queue and some queries in one round trip, and give the rows of each query."""
        statements, self._queue, self._queued_size = [*self._queue, *queries], [], 0
        if not statements:
            return []
        seconds = None if self.is_patient else SILENT_SECONDS
        results = exchange(self._connection, ";\n".join(statements), seconds)
        return results[len(results) - len(queries) :]

    def ask_in_index_order(self, queries: list[str]) -> list[Rows]:
        """Like `ask_all`, for queries whose `ORDER BY` matches an index and that have a `LIMIT`.

        Sorting is turned off for them. Otherwise the planner, when it expects few matches, reads
        and sorts all of a vault's rows instead of following the index and stopping at the limit.
        """
        without_sorting = ["SET LOCAL enable_sort = off", *queries, "SET LOCAL enable_sort = on"]
        return self.ask_all(without_sorting)[1:-1]

    def _literal(self, value: object) -> str:
        """Write a value as SQL. A collection becomes an array."""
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
    """Begin, and run `queries` in the same round trip. Give the session and their rows.

    A writing transaction commits at the end of the block, and any other is rolled back.
    """
    # After the server restarts, every connection in the pool is dead, so each may cost one attempt.
    for attempts_left in range(pool.max_size, -1, -1):
        with _borrowed(pool) as connection:
            session = Session(connection)
            session.later(_BEGIN_WRITE if write else _BEGIN_READ)
            if write:
                session.later(_GIVE_UP.format(SILENT_SECONDS * 1000))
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
    # Send the queue first and COMMIT alone. `pg_stat_activity` shows an idle connection's last
    # query, and the queued statements may hold users' text.
    session.ask_all([])
    try:
        session.ask_all(["COMMIT"])
    except VaultError as error:
        if connection.closed:
            raise VaultError(f"{error}; this call may or may not have been stored") from None
        raise


@transactional
def _borrowed(pool: Pool) -> Iterator[Connection]:
    """Lend a connection, and return it to the pool afterwards, even if Ctrl-C comes at any step."""
    held: list[Connection] = []  # the connection, until `_give_back` takes it out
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
        finally:  # again, in case Ctrl-C stopped the call above before it could defer Ctrl-C
            _give_back(pool, held)


def _give_back(pool: Pool, held: list[Connection]) -> None:
    """Roll back and return the held connection, if any. If it cannot roll back, it is closed."""
    if not held:
        return
    with uninterrupted():
        connection = held.pop()
        try:
            roll_back(connection)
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
    """Replace NULs and lone surrogates, which PostgreSQL cannot hold, in text to search for."""
    return encodable(text).replace("\0", " ")
