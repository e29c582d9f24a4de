"""The chats of Cursor: the transcripts of its agent, and the database of its editor."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta, timezone
from functools import cache, partial
from pathlib import Path
from typing import Any

from attrs import define, field
from dateutil.parser import parse

from hemory._chats.messages import objects_in
from hemory._chats.providers import blocks_of, call_block, result_block, text_block
from hemory._core.errors import InvalidInputError
from hemory._core.text import quoted
from hemory._importers.agents.logs import (
    MALFORMED,
    LogReader,
    Row,
    inside_of,
    json_beside,
    log_part,
    ms_of,
    read_each,
)
from hemory._importers.agents.programs import (
    Database,
    Folder,
    Program,
    each_chat,
    folder_named_by,
    folder_of_uri,
    in_batches,
    opened,
    user_folders,
)
from hemory._importers.contents import content_at
from hemory._importers.documents import Node
from hemory._importers.parsed import Bookmark, LogPart, Turn
from hemory._importers.source import Notes, Source

_TIME = re.compile(r"<timestamp>([^<(]{1,80})\(UTC(?:([+-]\d\d?)(?::(\d\d))?)?\)</timestamp>")
_PATH = re.compile(r"(?:[A-Za-z]:)?[/\\].*")
_TABLE = "cursorDiskKV"


@define
class Reader(LogReader):
    """A row has no id and no time, and nothing names the project but the folder of the file."""

    has_times: bool = False
    _path: Path = field(default=Path(), init=False)

    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        return "role" in row and "type" not in row and "content" in row["message"]

    def begin(self, source: Source, offset: int) -> None:
        self._path, modified = source.path, ms_of(source.content.modified)
        self.ms = self.ms if self.has_times else modified

    def read(self, row: Row) -> Iterable[Turn]:
        if (role := row.get("role")) not in ("user", "assistant"):
            return ()
        blocks = blocks_of(row["message"]["content"])
        for block in blocks:
            if block["type"] == "tool_use":
                self._note_project(block["input"])
            elif block["type"] == "text" and role == "assistant":
                block["text"] = re.sub(r"(?m)^\[REDACTED\]$", "", block["text"]).strip()
            elif block["type"] == "text":
                block["text"] = self._typed(block["text"])
        return self.turn(role, blocks, f"row {self.row_number}")

    def look_beside(self, path: Path) -> None:
        if not self.project and (folder := _project_folder(path)):
            trusted = json_beside(folder / ".workspace-trusted")["workspacePath"]
            self.project = trusted.title() or folder.name

    def _typed(self, text: str) -> str:
        if time := _TIME.search(text.partition("<user_query>")[0]):
            hours = time[2] or "0"
            offset = timedelta(
                hours=int(hours), minutes=int(hours.rstrip("0123456789") + (time[3] or "0"))
            )
            with suppress(ValueError, OverflowError):
                self.note_time(parse(time[1]).replace(tzinfo=timezone(offset)).isoformat())
                self.has_times = True
        if "</user_query>" in text:
            return inside_of(text, "user_query")
        return "" if re.fullmatch(r"(?s)\s*<(\w+)>.*</\w+>\s*", text) else text

    def _note_project(self, arguments: object) -> None:
        """The folder is named after the project's path, which a tool may have spelled out."""
        folder = _project_folder(self._path)
        if not (folder and isinstance(arguments, dict) and self.project in (None, folder.name)):
            return
        pattern = r"\W*" + r"[\W_]+".join(map(re.escape, folder.name.split("-"))) + r"(?=[/\\]|$)"
        paths = (
            each for each in arguments.values() if isinstance(each, str) and _PATH.fullmatch(each)
        )
        if found := next(filter(None, (re.match(pattern, each, re.I) for each in paths)), None):
            self.project = found[0]


def _project_folder(path: Path) -> Path | None:
    return next((each.parent for each in path.parents if each.name == "agent-transcripts"), None)


def _read_database(source: Source) -> Iterator[LogPart | Bookmark]:
    """A row that is written again gets a new rowid, so what has changed is at the end."""
    with opened(source, _TABLE) as database:
        first = database.first_new_row(_TABLE, "key", source.bookmark or [])
        anchors, keys = database.anchors(_TABLE, "key"), database.rows_from(_TABLE, "key", first)
        split = (str(key).split(":") for _, key in keys)
        ids = dict.fromkeys(
            key[1] for key in split if key[0] in ("composerData", "bubbleId") and key[1:]
        )
        yield from each_chat(source, ids, partial(_chat, source, database, first), anchors)


def _chat(source: Source, database: Database, first: int, id: str) -> Iterator[LogPart]:
    def value(key: str) -> Any:
        found = database.rows(f"SELECT value FROM {_TABLE} WHERE key = ?", key)
        return json.loads(found[0][0] or "{}") if found else {}

    def keys(kind: str) -> list[str]:
        query = f"SELECT rowid, key FROM {_TABLE} WHERE key > ? AND key < ? AND +rowid >= ?"
        return [
            key for _, key in sorted(database.rows(query, f"{kind}:{id}:", f"{kind}:{id};", first))
        ]

    about: Row = {}
    try:
        about = dict(value(f"composerData:{id}"))
    except MALFORMED:
        source.warnings.append(f"the title of the chat {quoted(id)} cannot be read")
    reader = LogReader(id, folder_of_uri(Node(about)["workspaceIdentifier"]["uri"].value))
    reader.title = about.get("name")
    reader.note_time(about.get("lastUpdatedAt" if first else "createdAt") or about.get("createdAt"))
    for key in () if reader.project else keys("messageRequestContext")[:3]:
        with suppress(*MALFORMED):
            layout = Node(json.loads(value(key)["projectLayouts"][0]))
            reader.project = layout["listDirV2Result"]["directoryTreeRoot"]["absPath"].title()
            break
    inline = read_each(source, Node(about)["conversation"].items(), partial(_turns, reader))

    def read(key: str) -> Iterator[Turn]:
        return _turns(reader, {"bubbleId": key.rpartition(":")[2]} | value(key))

    for batch in in_batches(_in_order(keys("bubbleId"), about)):
        turns, inline = inline + read_each(source, (Node(key, key) for key in batch), read), []
        yield log_part(reader, id, turns, source)


def _in_order(keys: Sequence[str], about: Row) -> list[str]:
    """One that the chat no longer lists was still said, and follows the one written before it."""
    headers = objects_in(about.get("fullConversationHeadersOnly"))
    listed = {header.get("bubbleId"): at for at, header in enumerate(headers)}
    places, place = {}, -1
    for key in keys:
        places[key] = place = listed.get(key.rpartition(":")[2], place)
    return sorted(keys, key=places.__getitem__)


def _turns(reader: LogReader, bubble: Row) -> Iterator[Turn]:
    key, tool = bubble["bubbleId"], bubble.get("toolFormerData") or {}
    reader.note_time(bubble.get("createdAt") or Node(bubble)["timingInfo"]["clientStartTime"].value)
    reader.project = reader.project or folder_of_uri(
        Node(bubble)["workspaceUris"].first_item().value
    )
    id, blocks = (
        str(tool.get("toolCallId") or key).partition("\n")[0],
        [text_block(bubble.get("text"))],
    )
    if tool.get("name"):
        blocks.append(call_block(id, tool["name"], tool.get("rawArgs") or tool.get("params")))
    role = "user" if bubble.get("type") == 1 else "assistant"
    yield from reader.turn(role, blocks, key, supersedes=True)
    yield from reader.turn(
        "tool", [result_block(id, tool.get("result"))], f"{key} result", supersedes=True
    )


def _folders() -> Iterator[Folder]:
    stores = [user / "globalStorage" / "state.vscdb" for user in user_folders("Cursor")]
    yield from (Folder(each.parent, r"state\.vscdb", depth=0) for each in stores)

    @cache
    def in_the_editor() -> set[str]:
        """The editor writes a transcript too, which has less of its chat."""
        ids = set()
        for store in filter(Path.is_file, stores):
            with (
                suppress(OSError, InvalidInputError),
                opened(Source(content_at(store), None, Notes()), _TABLE) as database,
            ):
                query = f"SELECT key FROM {_TABLE} WHERE key > ? AND key < ?"
                keys = database.rows(query, "composerData:", "composerData;")
                ids |= {key.partition(":")[2] for (key,) in keys}
        return ids

    home = folder_named_by("CURSOR_CONFIG_DIR", Path.home() / ".cursor")
    for folder in sorted(home.glob("projects/*/agent-transcripts")):
        yield Folder(folder, is_elsewhere=lambda path: Path(path).stem in in_the_editor())


PROGRAM = Program("cursor", _folders, Reader, database=(_TABLE, _read_database))
