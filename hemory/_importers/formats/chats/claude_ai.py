"""The `conversations.json` of an export from Claude.ai."""

import re
from collections.abc import Iterator

from hemory._chats.messages import objects_in
from hemory._chats.shapes.blocks import Block, call_block, result_block, text_block
from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.formats.agents.additions import without_elements
from hemory._importers.formats.agents.logs import Row, ms_of, spoken
from hemory._importers.formats.chats.exports import each_conversation, is_export_with
from hemory._importers.transcript import LogPart, Turn
from hemory._values.names import read_conversation_id

_PLACEHOLDER = re.compile(r"(?:```\s*)?This block is not supported[^\n`]{0,80}(?:\s*```)?")


def recognises(source: Source) -> bool:
    return is_export_with("chat_messages", source)


def read(source: Source) -> Iterator[LogPart]:
    return each_conversation(source, _conversation)


def _conversation(node: Node) -> LogPart | None:
    turns, ms = [], ms_of(node["created_at"].value)
    for index, row in enumerate(each.value for each in node["chat_messages"].objects()):
        ms = ms_of(row.get("created_at")) or ms
        role = "user" if row["sender"] == "human" else "assistant"
        if said := spoken(role, _blocks(row)):
            turns.append(Turn(said, str(row.get("uuid") or f"{ms} {index}"), ms))
    # The list may be out of order, and an answer may have the very time of its prompt.
    turns.sort(key=lambda turn: (turn.ms or 0, turn.message["role"] != "user"))
    id = read_conversation_id(node.required("uuid").name())
    return LogPart(id, turns, node["name"].title(), None) if turns else None


def _blocks(row: Row) -> Iterator[Block]:
    for part in row.get("content") or [{"type": "text", "text": row.get("text")}]:
        if part.get("type") == "text":
            text = _PLACEHOLDER.sub("", part.get("text") or "")
            yield text_block(without_elements(text, "antThinking").strip())
        elif part.get("type") == "tool_use":
            yield call_block(part.get("id"), part.get("name"), part.get("input"))
        elif part.get("type") == "tool_result":
            yield result_block(part.get("tool_use_id"), _result(part.get("content")))
        elif part.get("type") == "voice_note":
            yield text_block(part.get("text"))
    for attachment in row.get("attachments") or ():
        yield text_block(attachment.get("extracted_content"))


def _result(content: object) -> object:
    if not isinstance(content, list):
        return content
    return [part.get(key) for part in objects_in(content) for key in ("title", "url", "text")]
