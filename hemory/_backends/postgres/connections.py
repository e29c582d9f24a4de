"""Borrowing connections, from the host's pool or from a few of our own, without showing a password.

For a URL, connections are opened as calls need them and not by a pool in the background. So a call
that cannot connect says why at once, and the next call tries again.
"""

import os
import re
from contextlib import suppress
from typing import Any, Protocol

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Conninfo
from psycopg_pool import ConnectionPool

from hemory._values.errors import InvalidInputError, VaultError

# For what libpq has not been told, in the URL, the environment or a service file.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "fallback_application_name": "hemory",
}

Connection = psycopg.Connection[Any]


class Pool(Protocol):
    """The part of a `ConnectionPool` that is used."""

    @property
    def max_size(self) -> int: ...

    def getconn(self) -> Connection: ...

    def putconn(self, conn: Connection) -> None: ...


def pool_of(connection: object) -> Pool:
    if isinstance(connection, ConnectionPool):
        return connection
    if not isinstance(connection, str):
        raise InvalidInputError(
            "connection must be a postgresql:// URL or a psycopg_pool.ConnectionPool; got a "
            + type(connection).__name__
        )
    return OwnConnections(connection)


class OwnConnections:
    """Opens a connection for each call that is under way, and keeps a few for the next."""

    max_size = 4  # of those that are kept

    def __init__(self, url: str) -> None:
        given = _parsed(url)
        told = {
            each.keyword.decode() for each in Conninfo.get_defaults() if each.val != each.compiled
        }
        ours = {k: v for k, v in _DEFAULTS.items() if k not in told and "service" not in given}
        self._settings: dict[str, Any] = ours | given | {"client_encoding": "UTF8"}
        self._process, self._is_closed = os.getpid(), False
        self._idle: list[Connection] = []

    def getconn(self) -> Connection:
        if self._process != os.getpid():  # a forked child must not use its parent's sockets
            self._process, self._idle = os.getpid(), []
        with suppress(IndexError):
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
        # It is raised out here, so that it keeps no link to an error that knows the password.
        if password := self._settings.get("password"):
            reason = reason.replace(password, "…")
        raise VaultError("PostgreSQL cannot be reached", where=reason)


def _parsed(url: str) -> dict[str, Any]:
    """The library's own complaints quote the URL, and it reads a stray `@` or `/` as the host's."""
    has_bare_sign = re.match(r"\w+://[^/@?]*@[^/?]*@|\w+://[^/@:?\[]*:[^@?]*/[^@?]*@", url)
    with suppress(psycopg.Error, UnicodeError):
        if not has_bare_sign and "\0" not in url:
            return conninfo_to_dict(url)
    raise InvalidInputError(
        "the PostgreSQL URL is malformed; signs such as @, / and % in a password must be "
        "percent-encoded"
    )
