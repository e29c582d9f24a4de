"""The tasks of Cline, which Roo Code keeps the same way, and Cline's newer sessions."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta, timezone
from pathlib import Path

from attrs import define, evolve, field
from dateutil.parser import parse

from hemory._chats.providers import Block, blocks_of, call_block, result_block, text_block
from hemory._core.localizer import to_ms
from hemory._core.text import cut
from hemory._importers.agents.logs import (
    LogReader,
    Row,
    json_beside,
    log_part,
    ms_of,
    parted,
    read_each,
    text_beside,
    without_elements,
)
from hemory._importers.agents.programs import (
    EDITORS,
    Folder,
    Program,
    folder_named_by,
    user_folders,
)
from hemory._importers.documents import Node
from hemory._importers.parsed import LogPart, Turn
from hemory._importers.source import Source

TASK_FILE = "api_conversation_history.json"
_ENVIRONMENT = "environment_details"
_PROJECT = re.compile(r"# Current Work\w+ Directory \((.+)\) Files")
_TIME = re.compile(r"# Current Time\n(.{1,60}?) \(.{1,60}UTC([+-])(\d\d?):(\d\d)\)")
_RESULT = re.compile(r"\[(\w+)(?: .{0,20000}?)?\] Result:\s*", re.DOTALL)
_TAGS = "task|feedback|user_message|answer|user_input"
# What was typed opens a block, or follows a line in which the program introduces it.
_TYPED = re.compile(
    rf"(?:\A\s*|^(?:The user|New instructions|New message|\[The user).*\n\s*)"
    rf"<({_TAGS})(?: [^>\n]*)?>((?s:.*))</\1>",
    re.MULTILINE,
)
_ASKING = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
}
_CALL = re.compile(r"^<([a-z]+_[a-z_]+)>(\s*<\w+>(?s:.*?))</\1>", re.MULTILINE)
_ARGUMENT = re.compile(r"<(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)


@define
class _Task(LogReader):
    _counts: Counter[tuple[int | None, str]] = field(factory=Counter, init=False)
    _tools: dict[str, str] = field(factory=dict, init=False)  # by the id of a call

    def read(self, row: Row) -> list[Turn]:
        blocks = blocks_of(row["content"])
        if row["role"] == "user":
            blocks = list(self._from_the_user(blocks))
        else:
            self._tools = {
                each["id"]: each["name"] for each in blocks if each["type"] == "tool_use"
            }
            blocks = [each for block in blocks for each in _from_the_agent(block)]
        self.note_time(row.get("ts"))
        # Its place would be no key, since the history may be cut short or condensed.
        self._counts[time_and_role := (self.ms, row["role"])] += 1
        key = f"{time_and_role} {self._counts[time_and_role]}"
        if row.get("isSummary") or row.get("isTruncationMarker"):
            return []
        results = [each for each in blocks if each["type"] == "tool_result"]
        said = [each for each in blocks if each["type"] != "tool_result"]
        return self.turn("tool", results, f"{key} results") + self.turn(row["role"], said, key)

    def _from_the_user(self, blocks: Sequence[Block]) -> Iterator[Block]:
        tool = None  # whose result the next block is
        for at, block in enumerate(blocks):
            text, environments = parted(
                block.get("text") or block.get("content") or "", _ENVIRONMENT
            )
            self._note_environment("".join(environments))
            if block["type"] == "tool_result":
                tool = self._tools.get(block["tool_use_id"], "")
            if result := _RESULT.match(text):
                tool, text = result[1], text[result.end() :]
                if not text:
                    continue
            # A file that a tool has read may hold such a tag.
            typed = (
                _TYPED.search(text)
                if tool in (None, *_ASKING) or text.startswith("The user")
                else None
            )
            if typed:
                yield text_block(typed[2].strip())
            elif tool is not None and not text.startswith("The user has provided feedback"):
                yield result_block(block.get("tool_use_id"), text)
            elif not (at or self._counts):
                yield text_block(text)
            tool = None

    def _note_environment(self, text: str) -> None:
        if not self.project and (folder := _PROJECT.search(text)):
            self.project = folder[1]
        if time := _TIME.search(text):
            zone = timezone(timedelta(hours=int(time[2] + time[3]), minutes=int(time[2] + time[4])))
            with suppress(ValueError, OverflowError):
                # The date is in the user's own order, so the reading nearer to the last time wins.
                readings = (
                    parse(time[1], dayfirst=each).replace(tzinfo=zone) for each in (False, True)
                )
                self.ms = min(map(to_ms, readings), key=lambda ms: abs(ms - (self.ms or ms)))


def _from_the_agent(block: Block) -> Iterator[Block]:
    """A call may be XML in the text. One that only speaks to the user counts as what was said."""
    if block["type"] == "text":
        *pieces, rest = _CALL.split(re.sub(r"(?s)<thinking>.*?</thinking>", "", block["text"]))
        for text, name, inside in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            yield text_block(text.strip())
            yield from _from_the_agent(call_block(None, name, dict(_ARGUMENT.findall(inside))))
        yield text_block(rest.strip())
    elif said := Node(block.get("input"))[_ASKING.get(block.get("name", ""), "")].value:
        yield text_block(said)
    else:
        yield block


def is_task(source: Source) -> bool:
    is_list = source.json.first_item().has("role") and source.json.first_item().has("content")
    opening = str(source.json.first_item().value) if is_list else ""
    return is_list and (source.path.name == TASK_FILE or f"</{_ENVIRONMENT}>" in opening)


def read_task(source: Source) -> Iterator[LogPart]:
    """Only the name of its folder gives a task an id. For Cline that is also when it began."""
    folder, reader = source.path.parent, _Task()
    name = folder.name if source.path.name == TASK_FILE else ""
    reader.note_time(int(name) if name.isdecimal() else None)
    turns = read_each(source, source.json.items(), reader.read)
    if name and source.content.has_neighbours:
        about = (
            json_beside(folder / "history_item.json")
            or json_beside(folder.parent.parent / "state" / "taskHistory.json")[name]
        )
        reader.project = (
            about.first_of("workspace", "cwdOnTaskInitialization").title() or reader.project
        )
        reader.title = cut(about["task"].title() or "", 0, 80)
    began = next((turn.ms for turn in turns if turn.ms), None)
    yield log_part(
        reader, name or f"task-{began or source.path.stem}", _dated(turns, source), source
    )


def _is_session(source: Source) -> bool:
    return source.json.has("agent") and source.json.has("sessionId") and source.json.has("messages")


def _read_session(source: Source) -> Iterator[LogPart]:
    reader, top = LogReader(), source.json
    is_subagent = top["agent"].value not in ("lead", None)

    def read(row: Row) -> list[Turn]:
        reader.note_time(row.get("ts"))
        reader.row_number += 1
        role, blocks = row["role"], blocks_of(row["content"])
        for block in (each for each in blocks if role == "user" and each["type"] == "text"):
            typed = _TYPED.match(block["text"])
            block["text"] = (
                typed[2].strip() if typed else without_elements(block["text"], _ENVIRONMENT)
            )
        return reader.turn(role, blocks, row.get("id") or f"row {reader.row_number}")

    turns, id = read_each(source, top["messages"].items(), read), top["sessionId"].title() or ""
    if source.content.has_neighbours:
        about = json_beside(source.path.with_name(source.path.name.replace(".messages", "")))
        reader.title, reader.project = about["metadata"]["title"].title(), about["cwd"].title()
    stem = source.path.name.removesuffix(".messages.json")
    yield log_part(
        reader, f"{id}/{stem}" if is_subagent and stem != id else id, _dated(turns, source), source
    )


def _dated(turns: Sequence[Turn], source: Source) -> list[Turn]:
    """Give those that come before any time the first one, or else that of the file."""
    first = next((turn.ms for turn in turns if turn.ms), ms_of(source.content.modified))
    return [turn if turn.ms else evolve(turn, ms=first) for turn in turns]


def extension_folders(extension: str) -> Iterator[Path]:
    return (
        user / "globalStorage" / extension for user in user_folders(*EDITORS, "Cursor", "Windsurf")
    )


def tasks_in(folder: Path) -> Folder:
    return Folder(folder / "tasks", re.escape(TASK_FILE), depth=1)


def _folders() -> Iterator[Folder]:
    data = folder_named_by(
        "CLINE_DATA_DIR", folder_named_by("CLINE_DIR", Path.home() / ".cline") / "data"
    )
    yield from map(tasks_in, [data, *extension_folders("saoudrizwan.claude-dev")])
    yield Folder(
        folder_named_by("CLINE_SESSION_DATA_DIR", data / "sessions"), r".*\.messages\.json", depth=2
    )


PROGRAM = Program("cline", _folders, None, [(_is_session, _read_session), (is_task, read_task)])


# The tasks of Roo Code, which began as a fork of Cline and keeps them as Cline does.

_EXTENSION = "rooveterinaryinc.roo-cline"
_MOVED = re.compile(
    r'^[^/\n]*"roo-cline\.customStoragePath"\s*:\s*("(?:[^"\\]|\\.)+")', re.MULTILINE
)


def _is_task(source: Source) -> bool:
    """Its messages have times, and its folders are not named after one."""
    is_timed = source.json.first_item().has("ts") and not source.path.parent.name.isdecimal()
    return (is_timed or _EXTENSION in source.path.parts) and is_task(source)


def _roo_code_folders() -> Iterator[Folder]:
    for folder in extension_folders(_EXTENSION):
        yield tasks_in(folder)
        # The settings are JSON with comments.
        for moved in _MOVED.findall(text_beside(folder.parent.with_name("settings.json"))):
            with suppress(ValueError):
                yield tasks_in(Path(os.path.expanduser(json.loads(moved))))


ROO_CODE = Program("roo-code", _roo_code_folders, None, [(_is_task, read_task)])
