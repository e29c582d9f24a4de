"""The sessions of Gemini CLI: a JSON Lines log, or in older versions one JSON document.

    {"sessionId": "s1", "projectHash": "9f2c", "startTime": "2025-03-04T09:00:00Z"}
    {"id": "m1", "type": "user", "content": [{"text": "Which port?"}]}
    {"$set": {"summary": "Ports"}}

A row with an earlier row's id replaces that message. `$set`, `$patch` and `$rewindTo` rows edit the
session, but a message that they remove was still said, and is kept. When Gemini CLI compresses its
history it writes old messages again under new ids, and those copies are left out.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from attrs import define, field

from hemory._chats.messages import objects_in
from hemory._chats.own_answers import without_hook_context
from hemory._chats.providers import Block, call_block, flagged, result_block, text_block, text_of
from hemory._core.text import lazy_pattern
from hemory._importers.agents.logs import (
    MALFORMED,
    LogReader,
    Row,
    log_part,
    read_each,
    rows_matching,
    split_rejection,
    text_beside,
    without_elements,
)
from hemory._importers.agents.programs import Folder, Program, folder_named_by
from hemory._importers.parsed import LogPart, Turn
from hemory._importers.source import Source

# Prompts that the program sends in the user's name.
_NOT_TYPED = lazy_pattern(
    r"System: (?:Please continue|Potential loop detected)|<state_snapshot>.*</state_snapshot>"
    r"|This is the Gemini CLI\. We are"
    r"|Here is (?:a summary of changes in )?the user's editor context",
    re.DOTALL,
)
# What the program writes in the model's name, after it has sent context.
_MADE_UP_REPLY = lazy_pattern(r"Got it\. Thanks for the (?:additional )?context!")
# A plan is the only call that the user can reject with words.
_REJECTION = lazy_pattern(
    r"Plan rejected\. User feedback:(?P<typed>.*)\n\nThe plan is stored at: ", re.DOTALL
)
_ATTACHED = "--- Content from referenced files ---"
_REWRITING = re.compile(rb'"removeIds"|"\$set".*?"messages"')  # a row that rewrites the history
_ANY_ROW = re.compile(b"")


@define
class Reader(LogReader):
    _replayed: set[str] = field(factory=set, init=False)  # the ids of copies

    @staticmethod
    def recognises(row: Row, path: Path) -> bool:
        return "sessionId" in row and ("projectHash" in row or "startTime" in row)

    def begin(self, source: Source, offset: int) -> None:
        """Find the copies in advance, since only a later row shows that a message is one."""
        if next(rows_matching(source, offset, _REWRITING), None):
            self._replayed = _replayed_among(rows_matching(source, 0, _ANY_ROW))

    def read(self, row: Row) -> Iterator[Turn]:
        if "type" in row:
            yield from self._message(row)
            return
        header = row.get("$set", row)  # a `$rewindTo` row lacks the fields below, so it is ignored
        self.id = self.id or str(header.get("sessionId", ""))
        self.title = header.get("summary") or self.title
        self.note_time(header.get("startTime"))
        for each in header.get("messages") or ():
            yield from self._message(each)

    def look_beside(self, path: Path) -> None:
        chats = next((each for each in path.parents if each.name == "chats"), None)
        if chats and not self.project:
            self.project = text_beside(chats.with_name(".project_root")).strip() or None

    def _message(self, row: Row) -> Iterator[Turn]:
        """Yield a message with its tool calls, and then each tool's result as a turn of its own."""
        if row.get("type") not in ("user", "gemini") or row.get("id") in self._replayed:
            return
        self.note_time(row.get("timestamp"))
        key = row.get("id") or f"{self.ms} {row['type']}"
        parts, calls = _parts_and_calls(row)
        role, text = "assistant", said_in(parts)
        blocks = [text_block(None if _MADE_UP_REPLY.fullmatch(text) else text)]
        if row["type"] == "user":
            text = without_elements(without_hook_context(text), "session_context", "hook_context")
            role, blocks = "user", [text_block(None if _NOT_TYPED.match(text) else text)]
            if text.startswith("[Function Response:"):
                blocks = [result_block(None, text)]
        for call in calls:
            block = call_block(call.get("id"), call.get("name"), call.get("args"))
            blocks.append(flagged(block, call.get("status") in ("error", "cancelled")))
        yield from self.turn(role, blocks, key, [f"{key} {self.ms}"], supersedes=True)

        # Recent versions repeat a tool's result in the next message. Keying the result by its
        # call's id stores it only once.
        for index, part in enumerate([*parts, *(p for call in calls for p in _results(call))]):
            if answer := part.get("functionResponse"):
                own = f"result {answer['id']}" if answer.get("id") else f"{key} {index}"
                result = result_in(answer)
                is_masked = result["content"].startswith("<tool_output_masked>")
                is_plan = answer.get("name") == "exit_plan_mode"
                blocks = split_rejection(result, _REJECTION) if is_plan else [result]
                role = "user" if len(blocks) > 1 else "tool"
                yield from self.turn(
                    role, blocks, own, [own], supersedes=True, is_abridged=is_masked
                )


def said_in(parts: Sequence[Row]) -> str:
    """Give the text of some parts, without thoughts and the files that were attached with `@`."""
    texts = [part.get("text") or "" for part in parts if not part.get("thought")]
    return text_of(list(takewhile(lambda text: text.strip() != _ATTACHED, texts)))


def result_in(answer: Row) -> Block:
    """Make a result block of Gemini's `functionResponse`."""
    response = answer.get("response")
    is_error = isinstance(response, dict) and response.get("error")
    if isinstance(response, dict) and response.keys() & {"output", "error"}:
        response = [response.get("output"), response.get("error")]
    return result_block(answer.get("id"), response, is_error)


def _parts_and_calls(row: Row) -> tuple[list[Row], list[Row]]:
    content = row.get("content") or ""
    items = content if isinstance(content, list) else [content]
    parts: list[Row] = [{"text": part} if isinstance(part, str) else part for part in items]
    return parts, row.get("toolCalls") or [p["functionCall"] for p in parts if "functionCall" in p]


def _replayed_among(rows: Iterable[Row]) -> set[str]:
    """Return the ids of the messages that are only copies of earlier ones.

    To compress the history or to mask tools' output, the program writes copies under new ids, and
    then a row that removes the originals. So a copy is newer than every message that such a row
    removes, and says the same as one of them.
    """
    history: dict[str, int] = {}  # by id, a hash of what each message says, oldest first
    replayed = set()
    for row in rows:
        with suppress(*MALFORMED):
            kept = row.get("$set", {}).get("messages")  # if present, the whole new history
            written = kept or ([row] if "type" in row else [])
            history |= {each["id"]: _content_hash(each) for each in written}
            gone = set(row.get("$patch", {}).get("removeIds", ()))
            if kept is not None:
                gone |= history.keys() - {each["id"] for each in kept}
            gone &= history.keys()
            if not gone:
                continue
            removed = {history[id] for id in gone}
            for id in reversed(history):
                if id in gone:
                    break
                if history[id] in removed:
                    replayed.add(id)
            for id in gone:
                del history[id]
    return replayed


def _content_hash(row: Row) -> int:
    """Hash a message's type and text, ignoring spaces. Without text, use its tool calls' ids."""
    parts, calls = _parts_and_calls(row)
    answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
    ids = tuple(each.get("id") or each.get("name") for each in (*calls, *answers))
    return hash((row["type"], "".join(said_in(parts).split()) or ids))


def _results(call: Row) -> list[Row]:
    result = call.get("result") or []
    return objects_in(result if isinstance(result, list) else [result])


def _is_document(source: Source) -> bool:
    return source.json.has("messages") and Reader.recognises(source.json.value, source.path)


def _read_document(source: Source) -> Iterator[LogPart]:
    reader = Reader()
    list(reader.read(source.json.value | {"messages": None}))  # for the header's fields only
    turns = read_each(source, source.json["messages"].items(), reader.read)
    yield log_part(reader, reader.id, turns, source)


def _folders() -> Iterator[Folder]:
    home = folder_named_by("GEMINI_CLI_HOME", Path.home())
    for root in (home, home / ".cache"):  # the second is for the sandbox of macOS
        for chats in sorted((root / ".gemini" / "tmp").glob("*/chats")):
            yield Folder(chats, r".*\.jsonl?")


PROGRAM = Program("gemini-cli", _folders, Reader, documents=[(_is_document, _read_document)])
