"""How a coding agent is described, where its files usually are, and how its database is read.

A `Program` names an agent's folders and its readers. `Database` reads an agent's SQLite file while
the agent may be writing to it, and finds the rows that are new since the last *sync*: an import of
the agents' new messages. Each sync stores a *bookmark* for a file, from which the next one resumes.
"""

import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from attrs import field, frozen

from hemory._core.errors import InvalidInputError
from hemory._core.text import quoted
from hemory._importers.agents.logs import MALFORMED, LogReader
from hemory._importers.contents import Content
from hemory._importers.parsed import Bookmark, LogPart, Reading
from hemory._importers.source import MOST_BYTES, Source

Read = Callable[[Source], Iterable[Reading]]
Format = tuple[Callable[[Source], bool], Read]  # a format's `recognises` and `read`

# The names of the settings folders of VS Code's own builds.
EDITORS = "Code", "Code - Insiders", "VSCodium"


@frozen
class Folder:
    """A folder in which a program may keep chats. It need not exist."""

    path: Path
    names: str = r".*\.jsonl(?:\.zst)?"  # a pattern for the names of the files to read
    depth: int = 100  # how many levels of subfolders are searched
    # Says of a file's path whether a better copy of its chat is elsewhere, so that it is skipped.
    is_elsewhere: Callable[[str], bool] | None = field(default=None, eq=False)


class DatabaseFormat(NamedTuple):
    tables: Sequence[str]  # a database with any of these tables is taken to be the program's
    read: Read
    # Whether the reader goes back to a chat's start once its project is known. If not, a sync keeps
    # no bookmark while a chat waits for its project (see `skipping`).
    returns_to_waiting_chats: bool = False


@frozen
class Program:
    """A coding agent: the name of its format, its folders, and a reader for each kind of file."""

    format: str
    folders: Callable[[], Iterable[Folder]]  # called at each sync, as it reads the environment
    log: type[LogReader] | None = None
    documents: Sequence[Format] = ()
    database: DatabaseFormat | None = None


def folder_named_by(variable: str, default: Path) -> Path:
    """Return the folder in an environment variable, or the default if that is unset or empty."""
    return Path(os.path.expanduser(os.environ.get(variable) or default))


def user_folders(*editors: str) -> Iterator[Path]:
    """Give the folder `User` of VS Code and its forks, as Linux, macOS and Windows place it."""
    home = Path.home()
    roots = [
        folder_named_by("XDG_CONFIG_HOME", home / ".config"),
        home / "Library" / "Application Support",
        folder_named_by("APPDATA", home / "AppData" / "Roaming"),
    ]
    if app_data := os.environ.get("VSCODE_APPDATA"):
        roots.append(Path(app_data))
    yield from (root / editor / "User" for root in roots for editor in editors)
    if "Code" in editors:
        yield home / ".vscode-server" / "data" / "User"
        if portable := os.environ.get("VSCODE_PORTABLE"):
            yield Path(portable, "user-data", "User")


def folder_of_uri(uri: object) -> str | None:
    """Read a folder as VS Code writes one: as a URI, or as an object with its parts."""
    if isinstance(uri, dict):
        uri = uri.get("fsPath") or uri.get("path")
    if not isinstance(uri, str):
        return None
    path = unquote(urlsplit(uri).path) if "://" in uri else uri
    return re.sub(r"^/(?=\w:)", "", path).rstrip("/") or None  # `/c:/src` is `c:/src`


# Reading another program's SQLite file.

T = TypeVar("T")

SIGNATURE = b"SQLite format 3\0"
_LATER_VERSION = r"_?(?i:v?[2-9]|new|next)"  # the ending of a table such as `events_v2`
_BUSY_SECONDS = 2  # to wait for the program's own write lock
_TAIL_ROWS = 16  # the last rows of a table, which are read again in case they were changed in place
_ROWS_AT_A_TIME = 5_000
_MESSAGES_AT_A_TIME = 100
_MOST_WARNINGS = 16  # about the chats that could not be read to their end


class Database:
    """A read-only connection to another program's SQLite file, which that program may be writing.

    Each query is over before its rows are used, so no lock is held for long. Such a file holds
    sign-in tokens too, so an authorizer refuses to read any table but the named `tables`.
    """

    def __init__(self, content: Content, head: bytes, tables: Collection[str]) -> None:
        allowed = {*tables, "sqlite_master"}
        with _reporting():
            if content.has_neighbours and content.is_plain:
                # Byte 18 is 2 in WAL mode. With no `-wal` file, nobody has the database open. Use
                # `immutable` then, because `mode=ro` would create a `-wal` file and leave it.
                path = content.path.resolve()
                is_idle = head[18:19] == b"\2" and not os.path.exists(f"{path}-wal")
                uri = f"{path.as_uri()}?{'immutable=1' if is_idle else 'mode=ro'}"
                self._db = sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True)
            else:
                with content.open() as stream:
                    image = stream.read(MOST_BYTES)
                self._db = sqlite3.connect(":memory:")
                # A database in memory cannot be in WAL mode, so turn that off in the header.
                self._db.deserialize(image[:18] + b"\1\1" + image[20:])
        self._db.text_factory = lambda raw: raw.decode("utf-8", "replace")
        self._db.set_authorizer(
            lambda action, table, *_: (
                sqlite3.SQLITE_DENY
                if action == sqlite3.SQLITE_READ and table not in allowed
                else sqlite3.SQLITE_OK
            )
        )

    def close(self) -> None:
        self._db.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with _reporting():
            return self._db.execute(query, values).fetchall()

    @cached_property
    def tables(self) -> set[str]:
        names = self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {name for (name,) in names}

    def first_new_row(self, table: str, key: str, tail: Sequence[Sequence[int]]) -> int:
        """Return the rowid from which to read, given the table's `tail` at the last sync.

        That is the oldest row of the tail that still has its `key` columns. If none has, the rows
        were deleted or renumbered (as by VACUUM), and 0 says to read them all.
        """
        query = f"SELECT {key} FROM {table} WHERE rowid = ?"
        for rowid, key_hash in tail:
            if _row_hash(self.rows(query, rowid)) == key_hash:
                return rowid
        return 0

    def tail(self, table: str, key: str) -> list[list[int]]:
        """Return the last rows, oldest first, each as its rowid and a hash of its `key` columns.

        Store this in the bookmark. Take it before reading, so that no row added meanwhile is lost.
        """
        last = self.rows(f"SELECT rowid, {key} FROM {table} ORDER BY rowid DESC LIMIT {_TAIL_ROWS}")
        return [[rowid, _row_hash([tuple(row)])] for rowid, *row in reversed(last)]

    def rows_from(self, table: str, columns: str, first: int) -> Iterator[Any]:
        """Yield the rowid and the columns of each row from rowid `first` on, in short queries."""
        query = f"SELECT rowid, {columns} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
        while rows := self.rows(query, first, _ROWS_AT_A_TIME):
            yield from rows
            first = rows[-1][0] + 1


@contextmanager
def opened(source: Source, *tables: str) -> Iterator[Database]:
    """Open the source as a database in which only these tables can be read.

    A program that changes its format may leave its old table behind, which would look as if there
    were no news. So this warns of a table that is named like a later version of one of `tables`.
    """
    source.encoding = "utf-8"
    with closing(Database(source.content, source.head, tables)) as database:
        for name, table in product(sorted(database.tables.difference(tables)), tables):
            if re.fullmatch(re.escape(table) + _LATER_VERSION, name):
                source.warnings.append(
                    f"the table {quoted(name)} was not read, and may have replaced "
                    f"{quoted(table)}: the program may have changed its format"
                )
        yield database


def tables_in(source: Source) -> set[str]:
    with opened(source) as database:
        return database.tables


def each_chat(
    source: Source, ids: Iterable[str], read: Callable[[str], Iterable[LogPart]], state: object
) -> Iterator[LogPart | Bookmark]:
    """Yield the parts of each chat, and then a bookmark with `state`.

    An error in one chat gives a warning, and the other chats are still read. After an
    `InvalidInputError`, as from an unreadable database, no bookmark is yielded, so that the next
    sync tries again. A chat of an unexpected shape does not prevent the bookmark.
    """
    problems = []
    for id in ids:
        try:
            yield from read(id)
        except InvalidInputError as error:
            problems.append(f"the chat {quoted(id)} was not read to its end: {error}")
        except MALFORMED:
            source.warnings.append(f"the chat {quoted(id)} was left out: it is not as expected")
    source.warnings += problems[:_MOST_WARNINGS]
    if not problems:
        yield Bookmark(state)


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split a chat's messages, so that a long chat is never in memory whole.

    An empty list yields one empty batch, so that a chat's new title is still passed on.
    """
    for start in range(0, len(items) or 1, _MESSAGES_AT_A_TIME):
        yield items[start : start + _MESSAGES_AT_A_TIME]


def _row_hash(rows: object) -> int:
    return zlib.crc32(repr(rows).encode())


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InvalidInputError(f"its database cannot be read ({error})") from None
