"""The database of OpenCode, and the JSON that it exports.

A session has messages, and a message has parts: texts and tool calls. The database has a table for
each of the three, and an export nests them:

    {"info": {"id": "s1", "title": "Ports"}, "messages": [{"info": {"role": "user", "time":
      {"created": 1741078800000}}, "parts": [{"id": "p1", "type": "text", "text": "Which port?"}]}]}

Each part becomes one or two `Turn`s (messages to store). OpenCode updates a part in place while the
answer streams, so every turn replaces its stored version.
"""

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from hemory._chats.providers import call_block, result_block, text_block
from hemory._importers.agents.logs import LogReader, Row, log_part, read_each
from hemory._importers.agents.programs import (
    Database,
    DatabaseFormat,
    Folder,
    Program,
    each_chat,
    folder_named_by,
    in_batches,
    opened,
)
from hemory._importers.documents import Node
from hemory._importers.parsed import Bookmark, LogPart, Turn
from hemory._importers.source import Source

_PLACEHOLDER = re.compile(r"(?:New|Child) session - \d{4}-")  # the title until one is generated
_FORK = re.compile(r"(.*) \(fork #\d+\)")  # a forked session's title; group 1 is its parent's
_LAST_MESSAGES = 4  # how many of an updated session's newest messages are read again
_MOST_UNFINISHED = 200  # the most unfinished messages that are noted for the next sync to reread


def _reader_of(id: str, title: object, folder: str | None) -> LogReader:
    reader = LogReader(id, folder)
    reader.title = None if _PLACEHOLDER.match(str(title)) else Node(title).title()
    return reader


def _turns(reader: LogReader, message: Row) -> Iterator[Turn]:
    """Yield a turn for each text of a message, and two for each tool: its call and its result."""
    about = message["info"]
    reader.note_time(about["time"]["created"])
    if about.get("summary") is True:  # OpenCode's summary of a history that it has shortened
        return
    for part in message["parts"]:
        key, state = part["id"], part.get("state") or {}
        if part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored")):
            yield from reader.turn(about["role"], [text_block(part["text"])], key, supersedes=True)
        elif part.get("type") == "tool" and state.get("status") != "pending":
            call = call_block(part.get("callID"), part.get("tool"), state.get("input"))
            result = result_block(part.get("callID"), [state.get("output"), state.get("error")])
            yield from reader.turn("assistant", [call], key, supersedes=True)
            yield from reader.turn("tool", [result], f"{key} result", supersedes=True)


def _is_export(source: Source) -> bool:
    return source.json["info"].has("id") and source.json["messages"].first_item().has("parts")


def _read_export(source: Source) -> Iterator[LogPart]:
    about = source.json["info"].value
    reader = _reader_of(str(about["id"]), about.get("title"), about.get("directory"))
    turns = read_each(source, source.json["messages"].items(), partial(_turns, reader))
    yield log_part(reader, reader.id, turns, source)


def _read_database(source: Source) -> Iterator[LogPart | Bookmark]:
    with opened(source, "session", "message", "part") as database:
        yield from _Changes(source, database).parts()


class _Changes:
    """Reads what may have changed in the database since the bookmark (the last sync's saved state).

    Rows change in place, so a message is read if it has a new part, was unfinished last time, or is
    among the last of an updated session. The bookmark holds the last rows of the table `part`
    (`Database.tail`), the sessions' latest `time_updated`, and the ids of unfinished messages.
    """

    def __init__(self, source: Source, database: Database) -> None:
        self._source, self._database = source, database
        self._unfinished: list[tuple[str, str]] = []  # ids of a session and a message
        # By session, the ids of the messages to read again. None means to read everything.
        self._changed: dict[str, set[str]] | None = None

    def parts(self) -> Iterator[LogPart | Bookmark]:
        database = self._database
        tail, updated, unfinished = self._source.bookmark or ([], 0, [])
        first = database.first_new_row("part", "id", tail)
        tail = database.tail("part", "id")
        touched = (
            "SELECT id, time_updated FROM session WHERE time_updated >= ? ORDER BY time_created"
        )
        times = dict(database.rows(touched, updated if first else 0))
        if first:
            self._changed = {}
            new = (row[1:] for row in database.rows_from("part", "session_id, message_id", first))
            for session, message in chain(unfinished, new):
                self._changed.setdefault(session, set()).add(message)
        # `_unfinished` is filled in place as the chats are read, before the bookmark is yielded.
        state = [tail, max([updated, *times.values()]), self._unfinished]
        yield from each_chat(self._source, {**times, **(self._changed or {})}, self._chat, state)

    def _chat(self, id: str) -> Iterator[LogPart]:
        rows = self._database.rows
        about = "SELECT title, directory, time_created FROM session WHERE id = ?"
        for title, folder, began in rows(about, id):
            # A fork begins with copies of its parent's messages, which are older than the fork.
            # They are left out if the parent is still there.
            fork = _FORK.fullmatch(str(title))
            since = began if fork and rows("SELECT 1 FROM session WHERE title = ?", fork[1]) else 0
            listed = "SELECT time_created, id FROM message WHERE"
            newest = f"{listed} session_id = ? ORDER BY time_created DESC, id DESC LIMIT ?"
            limit = -1 if self._changed is None else _LAST_MESSAGES  # to SQLite, -1 is no limit
            found = set(rows(newest, id, limit))
            for message in (self._changed or {}).get(id, ()):
                found.update(rows(f"{listed} id = ?", message))
            reader = _reader_of(id, title, folder)
            for batch in in_batches([message for ms, message in sorted(found) if ms >= since]):
                nodes = (Node(message, f"the message {message}") for message in batch)
                turns = read_each(self._source, nodes, partial(self._message, reader))
                yield log_part(reader, id, turns, self._source)

    def _message(self, reader: LogReader, id: str) -> Iterator[Turn]:
        rows = self._database.rows
        for data, ms in rows("SELECT data, time_created FROM message WHERE id = ?", id):
            about = {"time": {"created": ms}} | json.loads(data)
            if about["role"] == "assistant" and not about["time"].get("completed"):
                self._unfinished.append((reader.id, id))
                del self._unfinished[:-_MOST_UNFINISHED]

            def turns_of(row: tuple[str, str], about: Row = about) -> Iterator[Turn]:
                part_id, part_json = row
                part = json.loads(part_json) | {"id": part_id}
                return _turns(reader, {"info": about, "parts": [part]})

            parts = rows("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", id)
            nodes = (Node((key, text), f"the part {key}") for key, text in parts)
            yield from read_each(self._source, nodes, turns_of)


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
    database=DatabaseFormat("part", _read_database),
)
