"""The chats of Cursor: the transcripts of its agent, and the database of its editor.

A transcript is a log under `projects/<project>/agent-transcripts`:

    {"role": "user", "message": {"content": "<user_query>Which port?</user_query>"}}

The editor's `state.vscdb` has a table of keys and JSON values. It calls a chat a composer, and a
message a bubble:

    composerData:<chat id>            {"name": "Ports", "fullConversationHeadersOnly": [...]}
    bubbleId:<chat id>:<bubble id>    {"type": 1, "text": "Which port?"}

A chat may be in both. The database has more of it, so a sync then skips the transcript.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta, timezone
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from attrs import define, field

from hemory._chats.messages import objects_in
from hemory._chats.providers import blocks_of, call_block, flagged, result_block, text_block
from hemory._core.errors import InvalidInputError
from hemory._core.text import lazy_pattern, quoted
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
    DatabaseFormat,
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

_TIME = lazy_pattern(r"<timestamp>([^<(]{1,80})\(UTC(?:([+-]\d\d?)(?::(\d\d))?)?\)</timestamp>")
_PATH = lazy_pattern(r"(?:[A-Za-z]:)?[/\\].*")
_TABLE = "cursorDiskKV"
_ROWS_OF_A_CHAT = "composerData", "messageRequestContext", "bubbleId"  # how their keys begin


@define
class Reader(LogReader):
    """Reads a transcript, whose rows have no id, time or project.

    A message is identified by its row number. Its time is the last `<timestamp>` in a prompt, or
    else the file's modification time. The project is worked out from the name of the file's folder.
    """

    has_times: bool = False  # whether a prompt has had a `<timestamp>`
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
        """Return what the user typed, and note the `<timestamp>` before it.

        Return "" if the text is only context that Cursor added, in tags other than `<user_query>`.
        """
        if time := _TIME.search(text.partition("<user_query>")[0]):
            from dateutil.parser import parse  # slow to import

            hours = time[2] or "0"
            sign = hours.rstrip("0123456789")
            offset = timedelta(hours=int(hours), minutes=int(sign + (time[3] or "0")))
            with suppress(ValueError, OverflowError):
                self.note_time(parse(time[1]).replace(tzinfo=timezone(offset)).isoformat())
                self.has_times = True
        if "</user_query>" in text:
            return inside_of(text, "user_query")
        return "" if re.fullmatch(r"(?s)\s*<(\w+)>.*</\w+>\s*", text) else text

    def _note_project(self, arguments: object) -> None:
        """Recover the project's path from a tool call's arguments.

        Cursor turns the path `/src/my_shop` into the folder name `src-my-shop`, which cannot be
        reversed. But an argument such as `/src/my_shop/app.py` begins with the original path.
        """
        folder = _project_folder(self._path)
        if not (folder and isinstance(arguments, dict) and self.project in (None, folder.name)):
            return
        pattern = r"\W*" + r"[\W_]+".join(map(re.escape, folder.name.split("-"))) + r"(?=[/\\]|$)"
        for value in arguments.values():
            is_path = isinstance(value, str) and _PATH.fullmatch(value)
            if is_path and (found := re.match(pattern, value, re.I)):
                self.project = found[0]
                return


def _project_folder(path: Path) -> Path | None:
    return next((each.parent for each in path.parents if each.name == "agent-transcripts"), None)


def _read_database(source: Source) -> Iterator[LogPart | Bookmark]:
    """Read the chats that changed. A rewritten row gets a new rowid, so changes are at the end.

    The bookmark has the table's tail, and the ids of the chats that have no project so far. A sync
    may have left those out, so each is read from its start when its project turns up.
    """
    state = source.bookmark or []
    if isinstance(state, list):  # as version 0.3.0 wrote it
        state = {"tail": state, "unplaced": []}
    with opened(source, _TABLE) as database:
        first = database.first_new_row(_TABLE, "key", state["tail"])
        tail, keys = database.tail(_TABLE, "key"), database.rows_from(_TABLE, "key", first)
        split = (str(key).split(":") for _, key in keys)
        ids = dict.fromkeys(key[1] for key in split if key[0] in _ROWS_OF_A_CHAT and key[1:])
        unplaced: list[str] = list(state["unplaced"])  # updated before the bookmark is yielded

        def chat(id: str) -> Iterator[LogPart]:
            project, start = _project_of(database, id), first
            if project and id in unplaced:
                unplaced.remove(id)
                start = 0
            elif not project and id not in unplaced:
                unplaced.append(id)
            return _chat(source, database, start, LogReader(id, project))

        yield from each_chat(source, ids, chat, {"tail": tail, "unplaced": unplaced})


def _value(database: Database, key: str) -> Any:
    found = database.rows(f"SELECT value FROM {_TABLE} WHERE key = ?", key)
    return json.loads(found[0][0] or "{}") if found else {}


def _keys(database: Database, kind: str, id: str, first: int = 0) -> list[str]:
    """Return the keys of a chat's rows of one kind from rowid `first` on, in order of writing."""
    # `;` follows `:`, so this range is a prefix. The `+` makes SQLite use the index of keys.
    query = f"SELECT rowid, key FROM {_TABLE} WHERE key > ? AND key < ? AND +rowid >= ?"
    return [key for _, key in sorted(database.rows(query, f"{kind}:{id}:", f"{kind}:{id};", first))]


def _project_of(database: Database, id: str) -> str | None:
    """Find a chat's folder in any of its rows, old or new. A subagent's may be its parent's."""
    chats = [id]
    with suppress(*MALFORMED):
        chats.append(_value(database, f"composerData:{id}")["subagentInfo"]["parentComposerId"])
    for chat in chats:
        keys = (key for kind in _ROWS_OF_A_CHAT[1:] for key in _keys(database, kind, chat))
        for key in chain([f"composerData:{chat}"], keys):
            with suppress(*MALFORMED):
                row = Node(_value(database, key))
                for each in (row, *row["conversation"].items()):  # with bubbles, in older versions
                    if folder := _folder_in(each):
                        return folder
    return None


def _branch_of(database: Database, id: str, about: Node) -> str | None:
    """Read a chat's branch from its own row, or else from the context of its latest prompt."""
    if branch := about.first_of("lastMessageSentOnBranch", "createdOnBranch").title():
        return branch
    for key in _keys(database, "messageRequestContext", id)[-1:]:
        with suppress(*MALFORMED):
            if status := re.match("On branch (.+)", _value(database, key)["gitStatusRaw"]):
                return status[1]
    return None


def _folder_in(row: Node) -> str | None:
    """Read the folder from a chat's own row, a bubble, or the context sent with a prompt."""
    uri = row["workspaceIdentifier"]["uri"] or row["workspaceUris"].first_item()
    if folder := folder_of_uri(uri.value):
        return folder
    layout = Node(json.loads(row["projectLayouts"].first_item().value or "{}"))
    return layout["listDirV2Result"]["directoryTreeRoot"]["absPath"].title()


def _chat(source: Source, database: Database, first: int, reader: LogReader) -> Iterator[LogPart]:
    """Yield the messages of the reader's chat that are in the rows from rowid `first` on."""
    id = reader.id
    about: Row = {}
    try:
        about = dict(_value(database, f"composerData:{id}"))
    except MALFORMED:
        source.warnings.append(f"the title of the chat {quoted(id)} cannot be read")
    reader.title, reader.branch = about.get("name"), _branch_of(database, id, Node(about))
    reader.note_time(about.get("lastUpdatedAt" if first else "createdAt") or about.get("createdAt"))
    # Older versions keep the bubbles inside the chat's own row.
    inline = read_each(source, Node(about)["conversation"].items(), partial(_turns, reader))

    def read(key: str) -> Iterator[Turn]:
        return _turns(reader, {"bubbleId": key.rpartition(":")[2]} | _value(database, key))

    for batch in in_batches(_in_order(_keys(database, "bubbleId", id, first), about)):
        turns = read_each(source, (Node(key, key) for key in batch), read)
        yield log_part(reader, id, inline + turns, source)
        inline = []


def _in_order(keys: Sequence[str], about: Row) -> list[str]:
    """Sort the keys of bubbles, given in the order of writing, into the order that the chat lists.

    A bubble that the chat no longer lists is kept, and placed after the one written before it.
    """
    headers = objects_in(about.get("fullConversationHeadersOnly"))
    listed = {header.get("bubbleId"): at for at, header in enumerate(headers)}
    positions, position = {}, -1
    for key in keys:
        positions[key] = position = listed.get(key.rpartition(":")[2], position)
    return sorted(keys, key=lambda key: positions[key])


def _turns(reader: LogReader, bubble: Row) -> Iterator[Turn]:
    """Yield a bubble's text with its tool call, and then the tool's result."""
    key, tool = bubble["bubbleId"], bubble.get("toolFormerData") or {}
    reader.note_time(bubble.get("createdAt") or Node(bubble)["timingInfo"]["clientStartTime"].value)
    id = str(tool.get("toolCallId") or key).partition("\n")[0]
    blocks = [text_block(bubble.get("text"))]
    if tool.get("name"):
        call = call_block(id, tool["name"], tool.get("rawArgs") or tool.get("params"))
        # A call that failed often has no result, so the call itself is marked.
        is_rejected = tool.get("userDecision") == "rejected"
        blocks.append(flagged(call, is_rejected or tool.get("status") in ("error", "cancelled")))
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
        """Return the ids of the chats in the editor's database, whose transcripts are skipped."""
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


_DATABASE = DatabaseFormat([_TABLE], _read_database, returns_to_waiting_chats=True)
PROGRAM = Program("cursor", _folders, Reader, database=_DATABASE)
