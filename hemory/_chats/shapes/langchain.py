"""LangChain's messages. They are read by their attributes, so this needs no import of it."""

from typing import Any

from hemory._chats.shapes.blocks import (
    Message,
    block_of,
    call_block,
    message,
    result_block,
    text_block,
)
from hemory._chats.shapes.openai import blocks_beside_content

_ROLES = {"human": "user", "ai": "assistant"}


def as_message(native: Any) -> Message:
    kind = native.type.removesuffix("MessageChunk").lower()
    if kind in ("tool", "function"):
        call_id = getattr(native, "tool_call_id", native.name)
        return message("tool", [result_block(call_id, native.content)])
    calls = [
        call_block(call["id"], call["name"], call["args"])
        for attribute in ("tool_calls", "invalid_tool_calls")
        for call in getattr(native, attribute, ())
    ]
    # `text` has all the text parts joined, and the content may repeat the calls.
    parts = [part for part in native.content_blocks if part["type"] != "text"]
    called = {call["id"] for call in calls}
    others = [block for block in map(block_of, parts) if block.get("id") not in called]
    extra = {name: native.additional_kwargs.get(name) for name in ("refusal", "audio")}
    others += [block for block in blocks_beside_content(extra) if block not in others]
    role = getattr(native, "role", None) or _ROLES.get(kind, kind)
    return message(role, [text_block(str(native.text)), *others, *calls])
