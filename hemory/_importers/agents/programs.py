"""What a program's module says about it, and where programs usually keep their files."""

import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from attrs import field, frozen

from hemory._core.errors import InvalidInputError
from hemory._core.text import quoted
from hemory._importers.agents.logs import MALFORMED, LogReader
from hemory._importers.contents import Content
from hemory._importers.parsed import Bookmark, LogPart, Reading
from hemory._importers.source import MOST_BYTES, Source

Read = Callable[[Source], Iterable[Reading]]
Format = tuple[Callable[[Source], bool], Read]  # whether a file is of it, and how to read one

EDITORS = "Code", "Code - Insiders", "VSCodium"


@frozen
class Folder:
    """A place where a program may keep chats. It need not exist."""

    path: Path
    names: str = r".*\.jsonl(?:\.zst)?"  # a pattern for those of its files
    depth: int = 100  # of the folders below it that are looked into
    is_elsewhere: Callable[[str], bool] | None = field(default=None, eq=False)  # of a file's chat


@frozen
class Program:
    format: str
    folders: Callable[[], Iterable[Folder]]
    log: type[LogReader] | None = None
    documents: Sequence[Format] = ()
    database: tuple[str, Read] | None = None  # a table by which it is known, and how to read it


def folder_named_by(variable: str, default: Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default))


def user_folders(*editors: str) -> Iterator[Path]:
    """Give the folder `User` of VS Code and its forks, as Linux, macOS and Windows place it."""
    home = Path.home()
    roots = [
        folder_named_by("XDG_CONFIG_HOME", home / ".config"),
        home / "Library" / "Application Support",
        folder_named_by("APPDATA", home / "AppData" / "Roaming"),
        *map(Path, filter(None, [os.environ.get("VSCODE_APPDATA")])),
    ]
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
    return re.sub(r"^/(?=\w:)", "", path).rstrip("/") or None


# Reading another program's SQLite file while that program writes to it.
#
# The file is opened for reading only, and each query is over before its rows are used, so no lock
# is held for long. Such a file has sign-in tokens too, so only the tables that a reader names can
# be read at all.

T = TypeVar("T")

SIGNATURE = b"SQLite format 3\0"
_BUSY_SECONDS = 2
_ANCHORS = 16  # the last rows of a table, which are read again in case they were changed in place
_ROWS_AT_A_TIME = 5_000


class Database:
    def __init__(self, content: Content, head: bytes, tables: Collection[str]) -> None:
        allowed = {*tables, "sqlite_master"}
        with _reporting():
            if content.has_neighbours and content.is_plain:
                # With no log beside it, nobody has it open, and a reader would leave a log there.
                is_idle = head[18:19] == b"\2" and not os.path.exists(
                    f"{content.path.resolve()}-wal"
                )
                uri = f"{content.path.resolve().as_uri()}?{'immutable=1' if is_idle else 'mode=ro'}"
                self._db = sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True)
            else:
                with content.open() as stream:
                    image = stream.read(MOST_BYTES)
                self._db = sqlite3.connect(":memory:")
                self._db.deserialize(image[:18] + b"\1\1" + image[20:])  # which needs no log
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

    def first_new_row(self, table: str, key: str, anchors: Sequence[Sequence[int]]) -> int:
        """Say from which rowid on to read. It is 0 if the rows have been numbered anew."""
        there = f"SELECT {key} FROM {table} WHERE rowid = ?"
        return next((at for at, mark in anchors if _mark(self.rows(there, at)) == mark), 0)

    def anchors(self, table: str, key: str) -> list[list[int]]:
        """Give what `first_new_row` needs next time. Ask for it before reading."""
        last = self.rows(f"SELECT rowid, {key} FROM {table} ORDER BY rowid DESC LIMIT {_ANCHORS}")
        return [[at, _mark([tuple(row)])] for at, *row in reversed(last)]

    def rows_from(self, table: str, columns: str, first: int) -> Iterator[Any]:
        """Give rows with their rowids, in short queries."""
        query = f"SELECT rowid, {columns} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
        while rows := self.rows(query, first, _ROWS_AT_A_TIME):
            yield from rows
            first = rows[-1][0] + 1


def opened(source: Source, *tables: str) -> closing[Database]:
    source.encoding = "utf-8"
    return closing(Database(source.content, source.head, tables))


def tables_in(source: Source) -> set[str]:
    with opened(source) as database:
        return {
            name for (name,) in database.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        }


def each_chat(
    source: Source, ids: Iterable[str], read: Callable[[str], Iterable[LogPart]], state: object
) -> Iterator[LogPart | Bookmark]:
    """A damaged chat costs only itself. There is then no bookmark, so that it is tried again."""
    problems = []
    for id in ids:
        try:
            yield from read(id)
        except InvalidInputError as error:
            problems.append(f"the chat {quoted(id)} was not read to its end: {error}")
        except MALFORMED:
            source.warnings.append(f"the chat {quoted(id)} was left out: it is not as expected")
    source.warnings += problems[:_ANCHORS]
    if not problems:
        yield Bookmark(state)


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Part a chat, so that a long one is never in memory whole. Even an empty one has a part."""
    return (items[start : start + 100] for start in range(0, len(items) or 1, 100))


def _mark(rows: object) -> int:
    return zlib.crc32(repr(rows).encode())


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise InvalidInputError(f"its database cannot be read ({error})") from None
