"""The `conversations.json` of a ChatGPT export."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from hemory._chats.shapes.blocks import without_base64
from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.formats.chats.exports import each_conversation, is_export_with
from hemory._importers.transcript import Chat, LogPart, Turn
from hemory._values.instants import SPOKEN_MS
from hemory._values.names import read_conversation_id
from hemory._values.text import counted

_CITATION = re.compile(
    "【[^【】†]{0,20}†[^【】]{0,300}】|\ue200(?:file)?cite[^\ue200\ue201]{0,300}\ue201"
)
_MARK = re.compile("\ue200[^\ue200\ue201]{0,5000}\ue201|[\ue203\ue204\ue206]")


def recognises(source: Source) -> bool:
    return is_export_with("mapping", source)


def read(source: Source) -> Iterator[Chat | LogPart]:
    abandoned = 0
    for count, chat in each_conversation(source, _conversation):
        abandoned += count
        yield from filter(None, [chat])
    if abandoned:
        source.skipped.append(f"{counted(abandoned, 'message')} on branches that an edit abandoned")


def _conversation(conversation: Node) -> tuple[int, Chat | LogPart | None]:
    """Give how many messages are off its current branch, and the chat."""
    mapping = conversation.required("mapping")
    if not isinstance(mapping.value, dict):
        raise mapping.error("an object")
    path = _current_branch(conversation, mapping)
    abandoned = sum(bool(mapping[id]["message"]) for id in mapping.value.keys() - path)
    turns, ms = [], _created_ms(conversation)
    for key, node in ((key, mapping[key]["message"]) for key in path):
        if not node["metadata"]["is_visually_hidden_from_conversation"].value:
            for message in _message(node, without_base64(_MARK.sub(_shown_for, _text(node)))):
                turns.append(Turn(message, key, ms := _created_ms(node) or ms))
        if report := _report_in(node):
            turns.append(Turn({"role": "assistant", "content": report}, f"{key} report", ms))
    id, title = conversation.first_of("conversation_id", "id").name(), conversation["title"].title()
    chat: Chat | LogPart = Chat(
        [turn.message for turn in turns], title, [turn.ms for turn in turns]
    )
    if id:
        written_ms = round(_last_written(conversation) * 1000) or None
        chat = LogPart(read_conversation_id(id), turns, title, None, True, written_ms)
    return abandoned, chat if turns else None


def _report_in(node: Node) -> str:
    """Deep Research keeps its report in the state of a widget, which may be JSON text."""
    state = node["metadata"]["chatgpt_sdk"]["widget_state"]
    with suppress(ValueError, RecursionError):
        state = Node(json.loads(state.value)) if isinstance(state.value, str) else state
    return _MARK.sub(_shown_for, _text(state["report_message"])).strip()


def _last_written(node: Node) -> float:
    return node.first_of("update_time", "create_time").seconds() or 0


def _created_ms(node: Node) -> int | None:
    seconds = node["create_time"].value
    is_time = isinstance(seconds, int | float) and 0 < seconds < SPOKEN_MS.stop // 1000
    return round(seconds * 1000) if is_time else None


def _current_branch(conversation: Node, mapping: Node) -> list[str]:
    link = conversation["current_node"]
    if not link:  # then the branch that was written to last
        ids = reversed(mapping.value)
        link = Node(max(ids, key=lambda id: _last_written(mapping[id]["message"]), default=None))
    path: dict[str, None] = {}
    while (id := link.name()) is not None:
        if id in path or not mapping[id]:
            raise link.error("the id of a node in the mapping, and no loop")
        path[id] = None
        link = mapping[id]["parent"]
    return list(reversed(path))


def _text(node: Node) -> str:
    content = node["content"]
    parts = content["parts"].value if isinstance(content["parts"].value, list) else []
    pieces = [part if isinstance(part, str) else Node(part)["text"].text() for part in parts]
    pieces.append(content.first_of("text", "result").text())
    return _CITATION.sub("", "\n".join(filter(None, pieces)))


def _shown_for(mark: re.Match[str]) -> str:
    """An entity shows as its name, and a link as its text. Other marks stand for widgets."""
    kind, *fields = mark[0][1:-1].split("\ue202")
    if kind.endswith("entity") and fields:
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(fields[0])[1])
    return fields[0] if kind in ("url", "link_title") and fields else ""


def _message(node: Node, text: str) -> list[dict[str, Any]]:
    if not text.strip():
        return []
    role, recipient = node["author"]["role"].text(), node["recipient"].name()
    if role == "assistant" and recipient not in (None, "all"):
        call = {"type": "function", "function": {"name": recipient, "arguments": text}}
        return [{"role": role, "content": None, "tool_calls": [call]}]
    return [{"role": role, "content": text}]
