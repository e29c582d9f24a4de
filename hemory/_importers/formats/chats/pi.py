"""The session logs of Pi. Their rows form a tree, and every branch of it was said."""

from collections.abc import Iterable

from attrs import define

from hemory._chats.shapes.blocks import Block, call_block, result_block, text_block
from hemory._importers.formats.chats.logs import LogReader, Row
from hemory._importers.transcript import Turn


@define
class Reader(LogReader):
    FORMAT = "pi"

    @staticmethod
    def recognises(row: Row) -> bool:
        if row["type"] == "session":
            return "id" in row and "cwd" in row
        return row["type"] == "message" and "parentId" in row and "role" in row["message"]

    def read(self, row: Row) -> Iterable[Turn]:
        self.note_time(row.get("timestamp"))
        if row.get("type") == "session" and not self.id:
            self.id, self.project = str(row["id"]), row.get("cwd")
        elif row.get("type") == "session_info":
            self.title = row.get("name")
        elif row.get("type") == "message":
            # An id has only eight digits, so in another file the time has to match as well.
            shared = [f"{row.get('id')} {self.ms}"]
            return self.turn(*_said(row["message"]), row.get("id"), shared)
        return ()


def _said(fields: Row) -> tuple[str, list[Block]]:
    role, content = fields["role"], fields.get("content")
    if role == "toolResult":
        return "tool", [result_block(fields.get("toolCallId"), content)]
    if role == "bashExecution":
        command = text_block(f"! {fields['command']}")
        return "user", [command, result_block(None, fields.get("output"))]
    if role not in ("user", "assistant"):
        return role, []
    return role, list(map(_block, content if isinstance(content, list) else [content]))


def _block(part: object) -> Block:
    if not isinstance(part, dict):
        return text_block(part)
    if part.get("type") == "toolCall":
        return call_block(part.get("id"), part.get("name"), part.get("arguments"))
    return text_block(part.get("text") if part.get("type") == "text" else None)
