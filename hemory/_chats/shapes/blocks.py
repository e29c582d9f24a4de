"""The shape in which recorded messages are stored: a role, and a list of blocks.

A block is text, a tool's call or a tool's result, in the spelling of Anthropic's API. That spelling
is used because `message_text` reads all three kinds in it.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from hemory._chats.messages import compact_json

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
