"""The sessions of Gemini CLI: a log in which a row may replace another, or one whole document."""

from collections.abc import Iterator
from pathlib import Path

from attrs import define

from hemory._chats.shapes.blocks import call_block, result_block, text_block, text_of
from hemory._importers.files.source import Source
from hemory._importers.formats.chats.logs import (
    MALFORMED,
    LogReader,
    Row,
    log_part,
    text_beside,
    without_elements,
)
from hemory._importers.transcript import LogPart, Turn

_NOT_TYPED = ("System: Please continue.", "<state_snapshot>", "This is the Gemini CLI. We are")


@define
class Reader(LogReader):
    FORMAT = "gemini-cli"

    @staticmethod
    def recognises(row: Row) -> bool:
        return "sessionId" in row and ("projectHash" in row or "startTime" in row)

    def read(self, row: Row) -> Iterator[Turn]:
        if "type" in row:
            yield from self._message(row)
            return
        header = row.get("$set", row)  # a `$rewindTo` has none of these, and what was said stays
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
        if row.get("type") not in ("user", "gemini"):
            return
        self.note_time(row.get("timestamp"))
        key = row.get("id") or f"{self.ms} {row['type']}"
        content = row.get("content") or ""
        given = content if isinstance(content, list) else [content]
        parts: list[Row] = [{"text": part} if isinstance(part, str) else part for part in given]
        text = text_of([part.get("text") for part in parts if not part.get("thought")])
        calls = row.get("toolCalls") or [p["functionCall"] for p in parts if "functionCall" in p]

        role, blocks = "assistant", [text_block(text)]
        if row["type"] == "user":
            text = without_elements(text, "session_context", "hook_context")
            role, blocks = "user", [text_block("" if text.startswith(_NOT_TYPED) else text)]
            if text.startswith("[Function Response:"):
                blocks = [result_block(None, text)]
        blocks += [call_block(call.get("id"), call.get("name"), call.get("args")) for call in calls]
        yield from self.turn(role, blocks, key, [f"{key} {self.ms}"], supersedes=True)

        # Recent versions repeat a result in the next message, so it goes by the id of its call.
        for index, part in enumerate([*parts, *(p for call in calls for p in _results(call))]):
            if answer := part.get("functionResponse"):
                response, id = answer.get("response"), answer.get("id")
                if isinstance(response, dict) and response.keys() & {"output", "error"}:
                    response = [response.get("output"), response.get("error")]
                own = f"result {id}" if id else f"{key} {index}"
                yield from self.turn(
                    "tool", [result_block(id, response)], own, [own], supersedes=True
                )


def _results(call: Row) -> list[Row]:
    result = call.get("result") or []
    return [
        part
        for part in (result if isinstance(result, list) else [result])
        if isinstance(part, dict)
    ]


def recognises_document(source: Source) -> bool:
    return source.json.has("messages") and Reader.recognises(source.json.value)


def read_document(source: Source) -> Iterator[LogPart]:
    if not recognises_document(source):
        raise source.json.error("a session of Gemini CLI")
    reader, turns = Reader(), []
    list(reader.read(source.json.value | {"messages": None}))
    for node in source.json["messages"].items():
        try:
            turns += list(reader.read(node.value))
        except MALFORMED:
            source.warnings.append(f"{node.path} was left out: its fields are not as expected")
    yield log_part(reader, reader.id, turns, source)
