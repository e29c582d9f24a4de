"""The `conversations.json` of a ChatGPT export."""

import re
from collections.abc import Iterator
from typing import Any

from hemory._importers.nodes import Node
from hemory._importers.source import Source
from hemory._importers.transcript import Chat
from hemory._values.instants import SPOKEN_MS
from hemory._values.text import counted

_CITATION = re.compile(
    "【[^【】†]{0,20}†[^【】]{0,300}】|\ue200(?:file)?cite[^\ue200\ue201]{0,300}\ue201"
)


def recognises(source: Source) -> bool:
    return (source.json.first_item() or source.json).has("mapping")


def read(source: Source) -> Iterator[Chat]:
    conversations = source.json.required().one_or_many()[::-1]
    abandoned = 0
    # Oldest first, so that the newest is the one written last.
    for conversation in sorted(conversations, key=_last_written):
        mapping = conversation.required("mapping")
        if not isinstance(mapping.value, dict):
            raise mapping.error("an object")
        path = _current_branch(conversation, mapping)
        abandoned += sum(bool(mapping[id]["message"]) for id in mapping.value.keys() - path)
        messages, times, ms = [], [], _created_ms(conversation)
        for node in (mapping[id]["message"] for id in path):
            if message := _message(node):
                messages.append(message)
                times.append(ms := _created_ms(node) or ms)
        if messages:
            id = conversation.first_of("conversation_id", "id").name()
            yield Chat(messages, id, conversation["title"].title(), times)
    if abandoned:
        source.skipped.append(f"{counted(abandoned, 'message')} on branches that an edit abandoned")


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


def _message(node: Node) -> dict[str, Any] | None:
    content, role = node["content"], node["author"]["role"].text()
    parts = content["parts"].value if isinstance(content["parts"].value, list) else []
    pieces = [part if isinstance(part, str) else Node(part)["text"].text() for part in parts]
    pieces.append(content.first_of("text", "result").text())
    text = _CITATION.sub("", "\n".join(filter(None, pieces)))
    if not text.strip():
        return None
    recipient = node["recipient"].name()
    if role == "assistant" and recipient not in (None, "all"):
        call = {"type": "function", "function": {"name": recipient, "arguments": text}}
        return {"role": role, "content": None, "tool_calls": [call]}
    return {"role": role, "content": text}
