"""Framework messages in the one shape that `message_text` reads, and recording them only once."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from hemory._storage.conversations import append_messages, find_conversation, stored_messages
from hemory._storage.protocols import Vault
from hemory._values.messages import compact_json, encode_messages
from hemory._values.names import read_conversation_id

Block = dict[str, Any]
Message = dict[str, Any]


def plain(value: Any) -> Any:
    """A pydantic model of some SDK as JSON values. Anything else as it is."""
    dump = getattr(value, "model_dump", None)
    return dump(mode="json", exclude_none=True) if dump else value


def text_of(content: Any) -> str:
    """The words in a string, a list of parts or any JSON value. Media have none."""
    content = plain(content)
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list | tuple):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, Mapping) and "type" in content:
        for key in ("text", "refusal", "transcript"):
            if isinstance(content.get(key), str):
                return str(content[key])
        if any(kind in str(content["type"]) for kind in _WORDLESS):
            return ""
    return compact_json(content)


_WORDLESS = ("image", "audio", "video", "file", "document", "screenshot", "thinking", "reasoning")


def text_block(content: Any) -> Block:
    return {"type": "text", "text": text_of(content)}


def call_block(id: str | None, name: str | None, arguments: Any) -> Block:
    if isinstance(arguments, str):
        # Parsed, so that text which a model sent as \u escapes is found.
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):
            arguments = arguments or None
    safe = json.loads(compact_json(arguments))
    return {"type": "tool_use", "id": id or name, "name": name, "input": safe}


def result_block(id: str | None, content: Any) -> Block:
    return {"type": "tool_result", "tool_use_id": id, "content": text_of(content)}


def message(role: str, blocks: Iterable[Block]) -> Message:
    content = [block for block in blocks if block.get("text") != ""]
    only_results = content and all(block["type"] == "tool_result" for block in content)
    return {"role": "tool" if only_results else role, "content": content}


def record_new(vault: Vault, conversation_id: str, history: Iterable[Message]) -> int:
    """Append the messages that the conversation lacks, and return how many. Nothing is removed."""
    id, bodies = read_conversation_id(conversation_id), encode_messages(list(history))
    with vault.write() as writer:
        conversation = find_conversation(writer, id)
        stored = (
            [each.body for each in stored_messages(writer, conversation)] if conversation else []
        )
        new = bodies[_already_stored(stored, bodies) :]
        if new:
            append_messages(writer, id, new)
    return len(new)


def _already_stored(stored: list[str], history: list[str]) -> int:
    """How much of the history is there: its head, and then the longest run that goes on from it.

    A framework may have trimmed the middle of its history, or gone back and taken another turn.
    """
    head = 0
    while head < min(len(stored), len(history)) and stored[head] == history[head]:
        head += 1
    rest = history[head:]
    for start in range(head, len(stored) if rest else 0):
        if (
            stored[start] == rest[0]
            and stored[start : start + len(rest)] == rest[: len(stored) - start]
        ):
            return head + min(len(rest), len(stored) - start)
    return head
