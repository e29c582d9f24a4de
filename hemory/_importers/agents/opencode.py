"""The database of OpenCode, and the JSON that it exports.

A session has messages, and a message has parts: texts and tool calls. The database has a table for
each of the three, and an export nests them:

    {"info": {"id": "s1", "title": "Ports"}, "messages": [{"info": {"role": "user", "time":
      {"created": 1741078800000}}, "parts": [{"id": "p1", "type": "text", "text": "Which port?"}]}]}

Each part becomes one or two `Turn`s (messages to store). OpenCode updates a part in place while the
answer streams, so every turn replaces its stored version.

OpenCode 2 has the tables `session_v2` and `session_message`. A message holds its own parts, which
have no ids: `{"id": "m1", "type": "assistant", "content": [{"type": "text", "text": "8080."}]}`.

Both a fork and the upgrade copy messages with new ids of parts, and keep their times. So a message
that is older than its session was inherited from another.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from attrs import evolve

from hemory._chats.messages import objects_in
from hemory._chats.providers import call_block, result_block, text_block, upload_blocks
from hemory._core.errors import InvalidInputError
from hemory._core.text import lazy_pattern, quoted
from hemory._importers.agents.logs import LogReader, Row, log_part, ms_of, read_each
from hemory._importers.agents.programs import (
    Database,
    DatabaseFormat,
    Folder,
    Program,
    each_chat,
    folder_named_by,
    in_batches,
    opened,
    tables_in,
)
from hemory._importers.documents import Node
from hemory._importers.parsed import Bookmark, LogPart, Turn
from hemory._importers.source import Source

_PLACEHOLDER = lazy_pattern(r"(?:New|Child) session - \d{4}-")  # the title until one is generated
# How the error of a rejected tool call begins, if the user typed a reason.
_REJECTION = (
    "The user rejected permission to use this specific tool call with the following feedback: "
)
_LAST_MESSAGES = 4  # how many of an updated session's newest messages are read again
_MOST_UNFINISHED = 200  # the most unfinished messages that are noted for the next sync to reread
# The names that a later version may give to its tables of chats.
_TABLE_OF_CHATS = lazy_pattern(r"(?:\w+_)?messages?(?:_v\d+)?|sessions?_v\d+")
# The types of OpenCode 2's messages that hold text. Only the first three were said.
_KNOWN_TYPES = ("user", "assistant", "shell", "synthetic", "system", "skill", "compaction")
_STALE_MS = 60_000  # OpenCode 1 may write a message to `session_message` too, a moment later


def _reader_of(id: str, title: object, folder: str | None) -> LogReader:
    reader = LogReader(id, folder)
    reader.title = None if _PLACEHOLDER.match(str(title)) else Node(title).title()
    return reader


def _turns(reader: LogReader, began: int | None, message: Row) -> Iterator[Turn]:
    """Yield the turns of a message of either version, marked so that copies can be found."""
    about = message.get("info", message)
    reader.note_time(about["time"]["created"])
    if about.get("summary") is True:  # OpenCode's summary of a history that it has shortened
        return
    role = about["role"] if "info" in message else about["type"]
    parts = message["parts"] if "info" in message else _parts_of(message)
    is_inherited = bool(began and reader.ms and reader.ms < began)
    for turn in _turns_of_parts(reader, "user" if role == "shell" else role, parts):
        shared = [f"opencode {reader.id} {turn.key}"] if is_inherited else []
        turn = evolve(turn, time_in_forks="kept")
        yield evolve(turn, shared=shared, is_inherited=is_inherited, id_group=str(reader.ms))


def _turns_of_parts(reader: LogReader, role: str, parts: Sequence[Row]) -> Iterator[Turn]:
    """Yield a turn for each text, and two for each tool: its call and its result."""
    texts = {
        part["id"]: [text_block(part["text"])]
        for part in parts
        if part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
    }
    files = [part for part in parts if part.get("type") == "file"]
    if files and role == "user":  # their names go with the first text, if there is one
        typed = " ".join(blocks[0]["text"] for blocks in texts.values())
        first = texts.setdefault(next(iter(texts), files[0]["id"]), [])
        first += upload_blocks((part.get("filename") for part in files), typed)
    for part in parts:
        key, state = part["id"], part.get("state") or {}
        if key in texts:
            yield from reader.turn(role, texts[key], key, supersedes=True)
        elif part.get("type") == "tool" and state.get("status") not in ("pending", "streaming"):
            if "tool" in part:
                call = call_block(part.get("callID"), part["tool"], state.get("input"))
                yield from reader.turn("assistant", [call], key, supersedes=True)
            said = [state.get("output"), state.get("error")]
            result = result_block(part.get("callID"), said, state.get("status") == "error")
            _, rejection, reason = str(state.get("error")).partition(_REJECTION)
            who, block = ("user", text_block(reason)) if rejection else ("tool", result)
            yield from reader.turn(who, [block], f"{key} result", supersedes=True)


def _parts_of(message: Row) -> list[Row]:
    """Give a message of OpenCode 2 the parts that it would have had before, with made-up ids."""
    parts: list[Row] = []
    if message["type"] == "user":
        parts.append({"type": "text", "text": message["text"]})
        files = objects_in(message.get("files"))
        parts += ({"type": "file", "filename": file.get("name")} for file in files)
    elif message["type"] == "shell":  # a command that the user ran
        output = Node(message)["output"]
        state = {"output": (output["output"] or output).text()}
        parts += [
            {"type": "text", "text": f"! {message['command']}"},
            {"type": "tool", "state": state},
        ]
    elif message["type"] == "assistant":
        parts += (
            _tool_part(each) if each["type"] == "tool" else each for each in message["content"]
        )
    return [{**part, "id": f"{message['id']} {at}"} for at, part in enumerate(parts)]


def _tool_part(item: Row) -> Row:
    state, error = item["state"], Node(item)["state"]["error"]
    texts = [each["text"] for each in objects_in(state.get("content")) if "text" in each]
    result = {"output": "\n".join(texts) or None, "error": (error["message"] or error).value}
    return {"type": "tool", "callID": item["id"], "tool": item["name"], "state": state | result}


def _is_export(source: Source) -> bool:
    first = source.json["messages"].first_item()
    is_version_2 = first.has("id") and first.has("type") and first["time"].has("created")
    return source.json["info"].has("id") and (first.has("parts") or is_version_2)


def _read_export(source: Source) -> Iterator[LogPart]:
    about = source.json["info"]
    folder = (about["directory"] or about["location"]["directory"]).value
    reader = _reader_of(str(about["id"].value), about["title"].value, folder)
    read = partial(_turns, reader, ms_of(about["time"]["created"].value))
    turns = read_each(source, source.json["messages"].items(), read)
    yield log_part(reader, reader.id, turns, source)


class _Tables(NamedTuple):
    """The names of the tables of one version of OpenCode."""

    sessions: str
    messages: str
    growing: str  # the table that gets a row whenever something is said
    message_id: str  # its column with the id of the row's message
    order: str  # the column that orders a session's messages


_VERSION_1 = _Tables("session", "message", "part", "message_id", "time_created")
_VERSION_2 = _Tables("session_v2", "session_message", "session_message", "id", "seq")


def _read_database(source: Source) -> Iterator[LogPart | Bookmark]:
    """Read the tables of both versions, since an upgrade copies the old ones only bit by bit."""
    tables = tables_in(source)
    versions = [each for each in (_VERSION_1, _VERSION_2) if tables.issuperset(each[:3])]
    if not versions:
        raise InvalidInputError("its tables are not those of a known version of OpenCode")
    known = {name for version in versions for name in version[:3]}
    unknown = sorted(filter(_TABLE_OF_CHATS.fullmatch, tables - known))
    with opened(source, *known, *unknown) as database:
        source.warnings += _signs_of_a_new_format(database, versions, unknown)
        yield from _Chats(source, database, versions).parts()


def _signs_of_a_new_format(
    database: Database, versions: Sequence[_Tables], unknown: Sequence[str]
) -> Iterator[str]:
    """Warn if the chats seem to go where they are not read, which would pass for no news."""

    def columns(table: str) -> set[str]:
        return {row[1] for row in database.rows(f"PRAGMA table_info({table})")}

    def newest(table: str, condition: str = "1") -> int:
        query = f"SELECT max(time_created) FROM {table} WHERE {condition}"
        return ms_of(database.rows(query)[0][0]) or 0

    spoken = "type IN ('user', 'assistant', 'shell')"
    for table in unknown:
        last_read = max(newest(name) for version in versions for name in version[:2])
        if "time_created" not in columns(table):
            has_news = bool(database.rows(f"SELECT 1 FROM {table} LIMIT 1"))
        elif table == _VERSION_2.messages and "type" in columns(table):
            has_news = newest(table, spoken) > last_read + _STALE_MS
        else:
            has_news = newest(table) > last_read
        if has_news:
            yield f"the table {table} may hold newer chats, in a format that hemory cannot read"
    # Only the last rows are looked at, so that old messages do not hide a change of format.
    last = "SELECT type, data FROM session_message ORDER BY rowid DESC LIMIT 20"
    for kind, data in database.rows(last) if _VERSION_2 in versions else ():
        if kind not in _KNOWN_TYPES and re.search(r'"(?:text|content|parts)":', str(data)):
            yield f"messages of the unknown type {quoted(kind)} were left out"
            break


class _Changes:
    """Finds the messages in one version's tables that may have changed since the last sync.

    Rows change in place, so a message is read if it has a new row, was unfinished last time, or is
    among the last of an updated session. The `state` for the bookmark holds the last rows
    (`Database.tail`), the sessions' latest `time_updated`, and the ids of unfinished messages.
    """

    def __init__(self, database: Database, tables: _Tables, state: Sequence[Any]) -> None:
        self._database, self._tables = database, tables
        tail, updated, unfinished = state or ([], 0, [])
        first = database.first_new_row(tables.growing, "id", tail)
        tail = database.tail(tables.growing, "id")
        touched = f"SELECT id, time_updated FROM {tables.sessions} WHERE time_updated >= ?"
        times = dict(database.rows(touched, updated if first else 0))
        self._limit = _LAST_MESSAGES if first else -1  # to SQLite, -1 is no limit
        # By session, the ids of the messages to read besides its last.
        self.changed: dict[str, set[str]] = {session: set() for session in times}
        if first:
            rows = database.rows_from(tables.growing, f"session_id, {tables.message_id}", first)
            for session, message in chain(unfinished, (row[1:] for row in rows)):
                self.changed.setdefault(session, set()).add(message)
        # The ids of a session and a message. This is filled in place as the chats are read.
        self.unfinished: list[tuple[str, str]] = []
        self.state = [tail, max([updated, *times.values()]), self.unfinished]

    def messages(self, session: str) -> list[str]:
        """List the ids of a session's messages that are to be read, in order."""
        if session not in self.changed:
            return []
        rows, order = self._database.rows, self._tables.order
        listed = f"SELECT {order}, id FROM {self._tables.messages} WHERE"
        newest = f"{listed} session_id = ? ORDER BY {order} DESC, id DESC LIMIT ?"
        found = set(rows(newest, session, self._limit))
        for message in self.changed[session]:
            found.update(rows(f"{listed} id = ?", message))
        return [message for _, message in sorted(found)]


class _Chats:
    """Reads the sessions that have changed. The bookmark has three items for each version."""

    def __init__(self, source: Source, database: Database, versions: Sequence[_Tables]) -> None:
        self._source, self._rows = source, database.rows
        saved = source.bookmark or []
        self._changes = {
            tables: _Changes(database, tables, state)
            for tables, state in ((_VERSION_1, saved[:3]), (_VERSION_2, saved[3:]))
            if tables in versions
        }

    def parts(self) -> Iterator[LogPart | Bookmark]:
        sessions = {}  # the newer version's row has the present title
        for id in {id for changes in self._changes.values() for id in changes.changed}:
            for tables in self._changes:
                about = f"SELECT time_created, title, directory FROM {tables.sessions} WHERE id = ?"
                for row in self._rows(about, id):
                    sessions[id] = row
        state: list[Any] = []
        for tables in (_VERSION_1, _VERSION_2):
            state += self._changes[tables].state if tables in self._changes else [[], 0, []]
        # A parent is read before its forks, so that it is the one that gets the messages.
        ids = sorted(sessions, key=lambda id: (ms_of(sessions[id][0]) or 0, id))
        return each_chat(self._source, ids, lambda id: self._chat(id, *sessions[id]), state)

    def _chat(self, id: str, began: object, title: object, folder: str | None) -> Iterator[LogPart]:
        messages = [
            (tables, message)
            for tables, changes in self._changes.items()
            for message in changes.messages(id)
        ]
        for batch in in_batches(messages):
            # Each part has the title, since a fork's first parts may hold only copies.
            reader = _reader_of(id, title, folder)
            nodes = (Node(each, f"the message {each[1]}") for each in batch)
            turns = read_each(self._source, nodes, partial(self._message, reader, ms_of(began)))
            yield log_part(reader, id, turns, self._source)

    def _message(
        self, reader: LogReader, began: int | None, which: tuple[_Tables, str]
    ) -> Iterator[Turn]:
        tables, id = which
        for message in self._old_message(id) if tables == _VERSION_1 else self._new_message(id):
            about = message.get("info", message)
            is_streamed = about.get("role", about.get("type")) in ("assistant", "shell")
            if is_streamed and not about["time"].get("completed"):
                unfinished = self._changes[tables].unfinished
                unfinished.append((reader.id, id))
                del unfinished[:-_MOST_UNFINISHED]
            yield from _turns(reader, began, message)

    def _old_message(self, id: str) -> Iterator[Row]:
        """Yield the message as an export has it. A bad part costs only itself."""
        for data, ms in self._rows("SELECT data, time_created FROM message WHERE id = ?", id):
            rows = self._rows("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", id)
            nodes = (Node(row, f"the part {row[0]}") for row in rows)
            parts = read_each(self._source, nodes, _decoded_part)
            yield {"info": {"time": {"created": ms}} | json.loads(data), "parts": parts}

    def _new_message(self, id: str) -> Iterator[Row]:
        """Yield the message, unless it is the upgrade's copy of one that the old tables have."""
        if _VERSION_1 in self._changes and self._rows("SELECT 1 FROM message WHERE id = ?", id):
            return
        query = "SELECT type, data, time_created FROM session_message WHERE id = ?"
        for kind, data, ms in self._rows(query, id):
            yield {"time": {"created": ms}} | json.loads(data) | {"id": id, "type": kind}


def _decoded_part(row: tuple[str, str]) -> Iterator[Row]:
    """Yield the part in a row of the table `part`, or raise if it is not as expected."""
    part = json.loads(row[1]) | {"id": row[0]}
    if part.get("type") == "text" and "text" not in part:
        raise ValueError("it has no text")
    if not isinstance(part.get("state") or {}, dict):
        raise ValueError("its state is no object")
    yield part


def _folders() -> Iterator[Folder]:
    home = folder_named_by("XDG_DATA_HOME", Path.home() / ".local" / "share") / "opencode"
    if named := os.environ.get("OPENCODE_DB"):
        path = home / os.path.expanduser(named)
        yield Folder(path.parent, re.escape(path.name), depth=0)
    else:
        yield Folder(home, r"opencode(?:-[\w.-]+)?\.db", depth=0)


PROGRAM = Program(
    "opencode",
    _folders,
    documents=[(_is_export, _read_export)],
    database=DatabaseFormat(["part", "session_v2"], _read_database),
)
