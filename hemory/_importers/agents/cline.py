"""The tasks of Cline and of its fork Roo Code, and Cline's newer sessions.

A task is a folder whose `api_conversation_history.json` lists the messages as the model got them:

    [{"role": "user", "content": [{"type": "text", "text": "<task>Fix the login</task>"},
      {"type": "text", "text": "<environment_details>...</environment_details>"}]}]

The user's own words are inside tags such as `<task>`. The rest of a "user" message is tool results
and a description of the environment, which gives the time and the project. Older versions write
tool calls as XML in the assistant's text. A session is a `*.messages.json` with ids and times.
Resuming a task makes a session of it, with the task's id and new ids and times for its messages.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta, timezone
from pathlib import Path, PureWindowsPath

from attrs import define, evolve, field

from hemory._chats.messages import objects_in
from hemory._chats.providers import (
    Block,
    blocks_of,
    call_block,
    result_block,
    text_block,
    upload_blocks,
)
from hemory._chats.titles import title_from
from hemory._core.localizer import to_ms
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import (
    LogReader,
    Row,
    json_beside,
    log_part,
    ms_of,
    read_each,
    split_elements,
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

_TASK_FILE = "api_conversation_history.json"
_ENVIRONMENT = "environment_details"
_PROJECT = lazy_pattern(r"# Current Work\w+ Directory \((.+)\) Files")
_TIME = lazy_pattern(r"# Current Time\n(.{1,60}?) \(.{1,60}UTC([+-])(\d\d?):(\d\d)\)")
# What introduces a tool's result, such as `[read_file for 'app.py'] Result:`.
_RESULT = lazy_pattern(r"\[(\w+)(?: .{0,20000}?)?\] Result:\s*", re.DOTALL)
_TAGS = "task|feedback|user_message|answer|user_input"
# The user's own words: a tag at the start of a block, or after a line such as `The user …`.
_TYPED = lazy_pattern(
    rf"(?:\A\s*|^(?:The user|New instructions|New message|\[The user).*\n\s*)"
    rf"<({_TAGS})(?: [^>\n]*)?>((?s:.*))</\1>",
    re.MULTILINE,
)
# The tools by which the agent speaks to the user, each with the argument that holds its words. The
# result of such a tool is the user's reply.
_SPEAKING_TOOLS = {
    "attempt_completion": "result",
    "ask_followup_question": "question",
    "plan_mode_respond": "response",
}
# A tool call as XML, such as `<read_file><path>app.py</path></read_file>`.
_CALL = lazy_pattern(r"^<([a-z]+_[a-z_]+)>(\s*<\w+>(?s:.*?))</\1>", re.MULTILINE)
_ARGUMENT = lazy_pattern(r"<(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)
# What Cline writes inside a session's `<user_input>`, where nothing else marks it as its own.
_MODE_NOTICE = lazy_pattern(r"\A\s*<mode_notice>.*?</mode_notice>\s*", re.DOTALL)
_RESUMPTION = "[TASK RESUMPTION] Please continue where you left off."
_DENIAL = lazy_pattern(r"The user denied [^<]{0,300}<feedback>(.*)</feedback>", re.DOTALL)
_START = lazy_pattern(r"\d{13}(?=_)")  # a session's id begins with its start, in milliseconds
_UNIQUE_LENGTH = 20  # a message's id of this length is random
_RARE_LENGTH = 10  # and one of this length is unique together with its time


@define
class _TaskReader(LogReader):
    """Reads the messages of one task, in order."""

    # How many messages there have been with each time and role.
    _counts: Counter[tuple[int | None, str]] = field(factory=Counter, init=False)
    _tools: dict[str, str] = field(factory=dict, init=False)  # the last calls' tools, by id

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
        # A message has no id, and its index changes when the history is truncated or condensed.
        # So its key is its time, its role, and its ordinal among the messages with both.
        time_and_role = (self.ms, row["role"])
        self._counts[time_and_role] += 1
        key = f"{time_and_role} {self._counts[time_and_role]}"
        if row.get("isSummary") or row.get("isTruncationMarker"):
            return []
        results = [each for each in blocks if each["type"] == "tool_result"]
        said = [each for each in blocks if each["type"] != "tool_result"]
        return self.turn("tool", results, f"{key} results") + self.turn(row["role"], said, key)

    def _from_the_user(self, blocks: Sequence[Block]) -> Iterator[Block]:
        """Sort the blocks of a "user" message into typed text and tool results. Drop the rest."""
        tool = None  # the name of the tool whose result is expected next
        for at, block in enumerate(blocks):
            text, environments = split_elements(
                block.get("text") or block.get("content") or "", _ENVIRONMENT
            )
            self._note_environment("".join(environments))
            if block["type"] == "tool_result":
                tool = self._tools.get(block["tool_use_id"], "")
            if result := _RESULT.match(text):
                tool, text = result[1], text[result.end() :]
                if not text:
                    continue
            # A file that a tool has read may hold a tag such as `<task>`, which nobody typed.
            may_be_typed = tool in (None, *_SPEAKING_TOOLS) or text.startswith("The user")
            if may_be_typed and (typed := _TYPED.search(text)):
                yield text_block(typed[2].strip())
            elif tool is not None and not text.startswith("The user has provided feedback"):
                yield result_block(block.get("tool_use_id"), text, block.get("is_error"))
            elif at == 0 and not self._counts:  # the task's first prompt needs no tag
                yield text_block(text)
            tool = None

    def _note_environment(self, text: str) -> None:
        """Take the project and the time from the contents of `<environment_details>`."""
        if not self.project and (folder := _PROJECT.search(text)):
            self.project = folder[1]
        if time := _TIME.search(text):
            from dateutil.parser import parse  # slow to import

            zone = timezone(timedelta(hours=int(time[2] + time[3]), minutes=int(time[2] + time[4])))
            with suppress(ValueError, OverflowError):
                # `3/4/2025` is in the user's locale, so take the date nearer to `self.ms`.
                readings = (
                    parse(time[1], dayfirst=each).replace(tzinfo=zone) for each in (False, True)
                )
                self.ms = min(map(to_ms, readings), key=lambda ms: abs(ms - (self.ms or ms)))


def _from_the_agent(block: Block) -> Iterator[Block]:
    """Split an assistant's block into text and tool calls, without its thinking.

    A call to one of `_SPEAKING_TOOLS` becomes text, since the user saw it as the agent's words.
    """
    if block["type"] == "text":
        *pieces, rest = _CALL.split(re.sub(r"(?s)<thinking>.*?</thinking>", "", block["text"]))
        for text, name, inside in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            yield text_block(text.strip())
            yield from _from_the_agent(call_block(None, name, dict(_ARGUMENT.findall(inside))))
        yield text_block(rest.strip())
    elif said := Node(block.get("input"))[_SPEAKING_TOOLS.get(block.get("name", ""), "")].value:
        yield text_block(said)
    else:
        yield block


def _is_cline_task(source: Source) -> bool:
    """Tell a task from any other list of messages, by its file's name or its first message."""
    first = source.json.first_item()
    if not (first.has("role") and first.has("content")):
        return False
    return source.path.name == _TASK_FILE or f"</{_ENVIRONMENT}>" in str(first.value)


def _read_task(source: Source) -> Iterator[LogPart]:
    """Read a task. Its id is the name of its folder, which in Cline is also its start time.

    If the file is not named `_TASK_FILE`, the id is made from the first message's time. The title
    is the start of the first prompt, read from `history_item.json` or `taskHistory.json`.
    """
    folder, reader = source.path.parent, _TaskReader()
    name = folder.name if source.path.name == _TASK_FILE else ""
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
        reader.title = title_from([about["task"].text()])
    began = next((turn.ms for turn in turns if turn.ms), None)
    if name.isdecimal():  # the session that it became may have been imported first
        turns = [evolve(turn, id_group="task", is_redated=True) for turn in turns]
    id = name or f"task-{began or source.path.stem}"
    yield log_part(reader, id, _dated(turns, source), source)


def _is_session(source: Source) -> bool:
    return source.json.has("agent") and source.json.has("sessionId") and source.json.has("messages")


@define
class _SessionReader(LogReader):
    """Reads the messages of one session, in order."""

    # Reads the messages that came from a task. None once the session's own messages have begun.
    _task: _TaskReader | None = field(factory=_TaskReader, init=False)

    def read(self, row: Row) -> list[Turn]:
        self.note_time(row.get("ts"))
        self.row_number += 1
        if self.row_number == 1 and row["role"] != "user":
            self._task = None
        key = str(row.get("id") or f"row {self.row_number}")
        about, blocks = Node(row)["metadata"], blocks_of(row["content"])
        is_injected = about["displayRole"].value == "system" or about["userRunSpan"].value == 0
        if row["role"] == "user" and is_injected:
            blocks = [block for block in blocks if block["type"] == "tool_result"]
        elif self._task and _continues_a_task(row["role"], blocks, self.row_number == 1):
            return self._from_a_task(self._task, row, key)
        elif row["role"] == "user":
            self._task, blocks = None, _from_the_sessions_user(row, blocks)
        # A fork keeps ids and times. A short id may be a counter, which other sessions have too.
        began = _START.match(self.id)
        is_inherited = bool(began and self.ms and self.ms < int(began[0]))
        is_unique = len(key) >= _UNIQUE_LENGTH or (
            row.get("ts") and (began or len(key) >= _RARE_LENGTH)
        )
        if row.get("id") and is_unique:
            shared = [f"cline {key} {row.get('ts')}"]
        else:  # only its time can show that it is a copy
            shared = [f"cline {self.id} {key}"] if is_inherited else []
        turns = self.turn(row["role"], blocks, key, shared)
        return [evolve(turn, is_inherited=is_inherited) for turn in turns]

    def _from_a_task(self, task: _TaskReader, row: Row, key: str) -> list[Turn]:
        """Read a message as its task's reader would, so that the two can be compared."""
        turns = task.read(row)
        is_fork = not self.id.isdecimal()  # a resumed task keeps its id
        keys = [f"{key} results", key][2 - len(turns) :]
        return [
            Turn(
                turn.message,
                each,
                self.ms,
                [f"cline {self.id} {each}"] if is_fork else [],
                is_inherited=is_fork,
                id_group=each,
                is_redated=True,
            )
            for turn, each in zip(turns, keys, strict=True)
        ]


def _continues_a_task(role: str, blocks: Sequence[Block], is_first: bool) -> bool:
    """Whether a message of a session is written as in a task, given that those before it are."""
    texts = [block["text"].lstrip() for block in blocks if block["type"] == "text"]
    if is_first:
        return role == "user" and any(text.startswith("<task>") for text in texts)
    if role != "user" or not texts:
        return True
    if any(text.startswith("<user_input") for text in texts):
        return False
    return any(
        f"</{_ENVIRONMENT}>" in text or _RESULT.match(text) or _TYPED.search(text) for text in texts
    )


def _from_the_sessions_user(row: Row, blocks: Sequence[Block]) -> list[Block]:
    """Keep the tools' results, what the user typed, and the names of attached files."""
    kept = []
    for block in blocks:
        if block["type"] == "text":
            typed = _TYPED.match(block["text"])
            text = typed[2].strip() if typed else without_elements(block["text"], _ENVIRONMENT)
            text = _MODE_NOTICE.sub("", text)
            kept.append(text_block(text.removeprefix(_RESUMPTION)))
        elif block["type"] == "tool_result" and (reason := _reason_for_denial(block["content"])):
            kept.append(text_block(reason))
        else:
            kept.append(block)
    files = (each for each in objects_in(row["content"]) if each.get("type") == "file")
    names = (PureWindowsPath(str(each.get("path") or "")).name for each in files)
    return kept + upload_blocks(names, " ".join(block.get("text", "") for block in kept))


def _reason_for_denial(result: str) -> str | None:
    """Give what the user typed when rejecting a tool call, if this is the result of one."""
    if result.startswith('{"error"'):
        with suppress(ValueError):
            result = str(json.loads(result)["error"])
    denial = _DENIAL.match(result)
    return denial[1].strip() if denial else None


def _read_session(source: Source) -> Iterator[LogPart]:
    """Read a session. A subagent's file has its parent's id, so the id gets the file's name too."""
    top = source.json
    id, is_subagent = top["sessionId"].title() or "", top["agent"].value not in ("lead", None)
    reader = _SessionReader(id)
    turns = read_each(source, top["messages"].items(), reader.read)
    if source.content.has_neighbours:
        about = json_beside(source.path.with_name(source.path.name.replace(".messages", "")))
        reader.title, reader.project = about["metadata"]["title"].title(), about["cwd"].title()
        # A subagent has no such file, and lies in the folder that is named after its parent.
        parent = json_beside(source.path.with_name(f"{source.path.parent.name}.json"))
        reader.project = reader.project or parent["cwd"].title()
    stem = source.path.name.removesuffix(".messages.json")
    if is_subagent and stem != id:
        id = f"{id}/{stem}"
    yield log_part(reader, id, _dated(turns, source), source)


def _dated(turns: Sequence[Turn], source: Source) -> list[Turn]:
    """Give the turns that have no time the first known one, or else the file's time of change."""
    first = next((turn.ms for turn in turns if turn.ms), ms_of(source.content.modified))
    return [turn if turn.ms else evolve(turn, ms=first) for turn in turns]


def _extension_folders(extension: str) -> Iterator[Path]:
    return (
        user / "globalStorage" / extension for user in user_folders(*EDITORS, "Cursor", "Windsurf")
    )


def _tasks_in(folder: Path) -> Folder:
    return Folder(folder / "tasks", re.escape(_TASK_FILE), depth=1)


def _folders() -> Iterator[Folder]:
    data = folder_named_by(
        "CLINE_DATA_DIR", folder_named_by("CLINE_DIR", Path.home() / ".cline") / "data"
    )
    yield from map(_tasks_in, [data, *_extension_folders("saoudrizwan.claude-dev")])
    yield Folder(
        folder_named_by("CLINE_SESSION_DATA_DIR", data / "sessions"), r".*\.messages\.json", depth=2
    )


PROGRAM = Program(
    "cline", _folders, documents=[(_is_session, _read_session), (_is_cline_task, _read_task)]
)


# The tasks of Roo Code, which began as a fork of Cline and keeps them as Cline does.

_ROO_EXTENSION = "rooveterinaryinc.roo-cline"
_ROO_CUSTOM_STORAGE = lazy_pattern(
    r'^[^/\n]*"roo-cline\.customStoragePath"\s*:\s*("(?:[^"\\]|\\.)+")', re.MULTILINE
)


def _is_roo_code_task(source: Source) -> bool:
    """Unlike Cline's, Roo Code's messages have times, and its folders are not named by a time."""
    is_timed = source.json.first_item().has("ts") and not source.path.parent.name.isdecimal()
    return (is_timed or _ROO_EXTENSION in source.path.parts) and _is_cline_task(source)


def _roo_code_folders() -> Iterator[Folder]:
    for folder in _extension_folders(_ROO_EXTENSION):
        yield _tasks_in(folder)
        # A setting may move the tasks. `settings.json` may have comments, so a regex reads it.
        for moved in _ROO_CUSTOM_STORAGE.findall(
            text_beside(folder.parent.with_name("settings.json"))
        ):
            with suppress(ValueError):
                yield _tasks_in(Path(os.path.expanduser(json.loads(moved))))


ROO_CODE = Program("roo-code", _roo_code_folders, documents=[(_is_roo_code_task, _read_task)])
