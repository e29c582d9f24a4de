"""Reading the sessions of the agent OpenClaw, from a JSON Lines log or a SQLite database.

Its events have the same format as those of the agent Pi (see `pi.py`):

    {"type": "message", "id": "a1b2c3d4", "parentId": null,
     "message": {"role": "user", "content": "Which port?"}}

An OpenClaw log differs from a Pi log only by its folder, `agents/<name>/sessions/`. In the
database, each row of the table `transcript_events` holds one event, as JSON text or compressed with
Zstandard.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from attrs import define

from hemory._core.errors import InvalidInputError
from hemory._importers.agents import pi
from hemory._importers.agents.logs import MALFORMED, Row, log_part, read_each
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
from hemory._importers.contents import unpacked_zstd
from hemory._importers.documents import Node
from hemory._importers.parsed import Bookmark, LogPart, Turn
from hemory._importers.source import Source

_HEADER_EVENTS = 16  # how many of a session's first events are searched for its header
_MOST_EVENT_BYTES = 16 * 2**20  # when it is decompressed
# What a log is renamed to when its session is reset. It is kept for good, perhaps compressed.
RESET_ARCHIVE = r".*\.jsonl\.reset\..+"


@define
class Reader(pi.Reader):
    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        is_there = path.parent.name == "sessions" and "agents" in path.parts[-4:-3]
        return is_there and pi.Reader.recognises(row, path)


def _read_database(source: Source) -> Iterator[LogPart | Bookmark]:
    """Read the events that were added since the last import, one session after another."""
    with opened(source, "transcript_events", "session_windows") as database:
        table, key = "transcript_events", "session_id, seq"
        first = database.first_new_row(table, key, source.bookmark or [])
        tail = database.tail(table, key)
        new = defaultdict(list)  # by session, the sequence number and rowid of each new event
        for rowid, session, seq in database.rows_from(table, key, first):
            new[session].append((seq, rowid))
        has_titles = "display_name" in str(
            database.rows("SELECT sql FROM sqlite_master WHERE name = 'session_windows'")
        )

        def chat(id: str) -> Iterator[LogPart]:
            reader, unread = Reader(id, _project_of(database, id)), list[InvalidInputError]()

            def read(rowid: int) -> Iterable[Turn]:
                try:
                    row = _event(database, rowid)
                except InvalidInputError as error:
                    unread.append(error)
                    return ()
                return reader.read(row)

            named = "SELECT display_name FROM session_windows WHERE session_id = ?"
            reader.title = next(chain(*database.rows(named, id)), None) if has_titles else None
            for batch in in_batches(sorted(new[id])):
                nodes = (Node(rowid, f"row {seq} of {id}") for seq, rowid in batch)
                yield log_part(reader, id, read_each(source, nodes, read), source)
            if unread:  # raised last, so the other events are stored and the next import retries
                raise unread[0]

        yield from each_chat(source, new, chat, tail)


def _project_of(database: Database, id: str) -> str | None:
    """Read a session's folder from its header, which an earlier sync may have gone past."""
    query = "SELECT rowid FROM transcript_events WHERE session_id = ? ORDER BY seq LIMIT ?"
    for (rowid,) in database.rows(query, id, _HEADER_EVENTS):
        with suppress(InvalidInputError, *MALFORMED):
            if (row := _event(database, rowid)).get("type") == "session":
                return Node(row)["cwd"].title()
    return None


def _event(database: Database, rowid: int) -> Row:
    """Load one event. If it has no JSON text, it is compressed in whichever column has bytes."""
    for text, *others in database.rows(
        "SELECT event_json, * FROM transcript_events WHERE rowid = ?", rowid
    ):
        if text is None:
            packed = next(each for each in [*others, b""] if isinstance(each, bytes))
            text = unpacked_zstd(packed, _MOST_EVENT_BYTES)
        return dict(json.loads(text))
    return {}


def _folders() -> Iterator[Folder]:
    profile = os.environ.get("OPENCLAW_PROFILE", "default")
    name = ".openclaw" if profile in ("", "default") else f".openclaw-{profile}"
    home = folder_named_by(
        "OPENCLAW_STATE_DIR", folder_named_by("OPENCLAW_HOME", Path.home()) / name
    )
    logs = rf"(?!.*\.(?:checkpoint|trajectory)\.)(?:.*\.jsonl|{RESET_ARCHIVE})"
    for agent in sorted(home.glob("agents/*")):
        yield Folder(agent / "sessions", logs, depth=0)
        yield Folder(agent / "agent", r"openclaw-agent\.sqlite", depth=0)


PROGRAM = Program(
    "openclaw", _folders, Reader, database=DatabaseFormat(["transcript_events"], _read_database)
)
