"""Which files the tools of a chat wrote, worked out from its stored messages alone.

A *write* is a call of a tool that creates, edits or deletes a file. It counts if its result is no
failure. A failed result has `is_error`, or else opens like an error: some programs set no flag, and
hemory 0.3.0 stored none.

Some logs have no results (Cursor's transcripts), and a blank result is not stored. So a write with
no result counts once the assistant has gone on speaking, unless the user spoke first or a message
in between was erased.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from attrs import define

from hemory._chats.messages import (
    decoded_if_json,
    function_of,
    is_tool_use,
    objects_in,
    parts_of_type,
    role_of,
)
from hemory._chats.providers import text_of
from hemory._core.errors import TITLE_LENGTH
from hemory._core.text import clean, lazy_pattern

# The names of tools and of their arguments, as `_bare` spells them.
_PATCHING_TOOLS = {"applypatch", "applypatchcall", "patch"}
_WRITING_TOOLS = _PATCHING_TOOLS | set(
    """write writefile writetofile create createfile delete deletefile edit editfile editfilev2
    editor multiedit notebookedit editnotebook editnotebookfile replace replaceinfile strreplace
    searchreplace searchandreplace replacestringinfile multireplacestringinfile insertcontent
    inserteditintofile applydiff strreplaceeditor strreplacebasededittool""".split()
)
_PATH_ARGUMENTS = set(
    """path filepath absolutepath notebookpath targetfile targetnotebook
    relativeworkspacepath""".split()
)

_NAME = lazy_pattern(r'"name": ?"([^"]{1,100})"')
_PATCHED = lazy_pattern(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_RUNS_APPLY_PATCH = lazy_pattern(r"(?:^|&&|;)\s*apply_patch\s[^\n]*\n?\*\*\* Begin", re.MULTILINE)
_EXIT_CODE = lazy_pattern(r"^(?:Exit code:?|Process exited with code) (-?\d+)", re.MULTILINE)
_PATH_LIKE = lazy_pattern(r"\S*(?:[/\\]|\w\.\w)\S*")
_FAILURE = lazy_pattern(
    r"(?i:error|exception|\b(?:fail|denied|reject|declin|refus|cancel|abort|interrupt|block|skip"
    r"|invalid|unable|cannot|not\b|no (?:such|changes?|match)|must\b|timed out|modified since"
    r"|found \w+ (?:match|occurrence))|n't\b)|\bE[A-Z]{4,}:"
)
_SUCCESS = lazy_pattern(r"(?i)(?<!not )(?<!\S)successfully(?!\S)")
_OPENING = 300  # the code points of a result in which a failure is looked for


@define
class _Call:
    """A call that has no result so far.

    It is `made` at first. If the assistant then speaks, it is `presumed done`. If the user speaks
    first, it is `interrupted`, and counts only if its result comes before the assistant's words.
    """

    id: object
    position: int
    paths: list[str]  # empty if it is no write
    state: Literal["made", "presumed done", "interrupted"] = "made"


class FileFinder:
    """Follows the messages of a chat in order, and collects the paths that were written.

    Attributes:
        has_retracted: Whether a write that was presumed done has turned out to have failed. The
            chat's stored `files` may then have a path too many.
    """

    def __init__(self, messages: Iterable[tuple[int, str]]) -> None:
        """Read messages, each given as its position and its JSON text."""
        self.has_retracted = False
        self._written: list[str] = []
        self._waiting: list[_Call] = []
        previous = -1
        for position, body in messages:
            if position != previous + 1:
                self._interrupt()
            if self.first_waiting is not None or _may_write(body):
                self._read(position, decoded_if_json(body))
            else:  # no write is waiting, so the other calls' results do not matter
                self._waiting.clear()
            previous = position

    @property
    def paths(self) -> list[str]:
        """The paths as the calls spell them, sorted."""
        presumed = (call for call in self._waiting if call.state == "presumed done")
        return sorted({*self._written, *(path for call in presumed for path in call.paths)})

    @property
    def first_waiting(self) -> int | None:
        """The position of the first write whose outcome a later message may still decide."""
        return next((call.position for call in self._waiting if call.paths), None)

    def _read(self, position: int, message: object) -> None:
        if not isinstance(message, Mapping):
            return
        role, has_words = role_of(message), not is_tool_use(message)
        if role == "assistant" and has_words:
            self._go_on()
        for id, name, arguments in _calls_in(message):
            self._waiting.append(_Call(id, position, _paths_of(name, arguments)))
        results = parts_of_type(message, "tool_result")
        if role in ("tool", "function") and not results:  # in the shape of OpenAI's API
            results = [{**message, "tool_use_id": message.get("tool_call_id")}]
        for result in results:
            self._settle(result)
        if role == "user" and has_words:
            self._interrupt()

    def _settle(self, result: Mapping[str, Any]) -> None:
        """Pair a result with its call. One without an id answers the latest message's calls."""
        if (id := result.get("tool_use_id")) is None:
            made = [call for call in self._waiting if call.state == "made"]
            calls = [call for call in made if call.position == made[-1].position]
        else:
            calls = [call for call in self._waiting if call.id == id]
        if not calls:
            return
        self._waiting.remove(call := calls[0])
        if call.paths and (result.get("is_error") or _tells_of_failure(result.get("content"))):
            self.has_retracted |= call.state == "presumed done"
        else:
            self._written += call.paths

    def _go_on(self) -> None:
        self._waiting = [call for call in self._waiting if call.state != "interrupted"]
        for call in self._waiting:
            call.state = "presumed done"

    def _interrupt(self) -> None:
        """End a turn. Its last calls stay open, since a user can type while a tool is running."""
        self._written = self.paths
        self._waiting = [call for call in self._waiting if call.state != "presumed done"]
        for call in self._waiting:
            call.state = "interrupted"


def files_in(messages: Iterable[tuple[int, str]]) -> str:
    """Give `ConversationRecord.files` for a whole chat, from each message's position and body."""
    return "\n".join(FileFinder(messages).paths)


def _bare(name: object) -> str:
    """Spell `write_file`, `WriteFile` and `mcp__disk__write_file` alike."""
    return str(name).rpartition("__")[2].replace("_", "").lower()


def _may_write(body: str) -> bool:
    """Tell cheaply whether a message is worth decoding."""
    return "apply_patch" in body or not _WRITING_TOOLS.isdisjoint(map(_bare, _NAME.findall(body)))


def _calls_in(message: Mapping[str, Any]) -> Iterator[tuple[object, object, object]]:
    """Give the id, the tool and the arguments of each call that is not marked as failed."""
    for part in objects_in(message.get("content")):
        if part.get("type") == "tool_use" and not part.get("is_error"):
            yield part.get("id"), part.get("name"), part.get("input")
    for call in objects_in(message.get("tool_calls")):
        function = function_of(call)
        yield call.get("id"), function.get("name"), decoded_if_json(function.get("arguments"))


def _paths_of(name: object, arguments: object) -> list[str]:
    """Give the paths that a call writes if it succeeds."""
    tool, paths = _bare(name), []
    named = arguments if isinstance(arguments, Mapping) else {"input": arguments}
    if tool in _PATCHING_TOOLS:
        paths = [p for text in named.values() if isinstance(text, str) for p in _patched(text)]
    elif tool not in _WRITING_TOOLS:  # a shell may run `apply_patch`
        command = named.get("command") or named.get("cmd")
        script = "\n".join(map(str, command)) if isinstance(command, list) else str(command)
        paths = _patched(script) if _RUNS_APPLY_PATCH.search(script) else []
    if tool in _WRITING_TOOLS and not paths and named.get("command") != "view":
        edits = [named, *(edit for value in named.values() for edit in objects_in(value))]
        values = [edit[key] for edit in edits for key in edit if _bare(key) in _PATH_ARGUMENTS]
        paths = [value for value in values if isinstance(value, str)]
    cleaned = (clean(path) for path in paths)
    return [path for path in cleaned if 0 < len(path) <= TITLE_LENGTH]


def _patched(patch: str) -> list[str]:
    return _PATCHED.findall(patch)


def _tells_of_failure(content: object) -> bool:
    """Read a result's opening only, since the rest may quote the file or its lint errors."""
    text = text_of(content).strip()
    if isinstance(fields := decoded_if_json(text), Mapping):
        if fields.get("success") is False or fields.get("error") or fields.get("rejected"):
            return True
        said = (fields.get(name) for name in ("status", "message", "output"))
        return any(_tells_of_failure(each) for each in said if isinstance(each, str))
    if exit_code := _EXIT_CODE.search(text[:_OPENING]):
        return exit_code[1] != "0"
    first_line = _PATH_LIKE.sub("", text[:_OPENING].partition("\n")[0])
    return not _SUCCESS.search(first_line) and bool(_FAILURE.search(first_line))
