"""One round trip to the server, which ends even if the server has vanished.

A proxy or a pooler can keep a socket alive and pass nothing on, so TCP's own timeouts are not
enough, and psycopg's cursors would wait for good. That is why this speaks to libpq itself.
"""

import selectors
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from hemory._backends.postgres.connections import Connection
from hemory._values.errors import ReadOnlyError, VaultError

SILENT_SECONDS = 30  # after which each end gives the other up
_CANCEL_SECONDS = 2
_READ_ONLY = b"25006"
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

Rows = list[tuple[Any, ...]]


class SilenceError(VaultError):
    """The server has stopped answering."""


def exchange(connection: Connection, statements: str, seconds: float | None) -> list[Rows]:
    """Send statements, and give the rows of each. The server may be silent for so many seconds."""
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
    if connection.pgconn.transaction_status == TransactionStatus.ACTIVE:  # Ctrl-C came meanwhile
        with suppress(psycopg.Error):
            connection.cancel_safe(timeout=_CANCEL_SECONDS)
        _results(connection, _CANCEL_SECONDS)
    if connection.pgconn.transaction_status != TransactionStatus.IDLE:
        exchange(connection, "ROLLBACK", SILENT_SECONDS)


def as_vault_error(error: psycopg.Error) -> VaultError:
    return VaultError(f"PostgreSQL: {' '.join(str(error).split())}")


def _results(connection: Connection, seconds: float | None) -> list[PGresult]:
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
