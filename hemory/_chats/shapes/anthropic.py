"""The messages of Anthropic's Messages API."""

from typing import Any

from hemory._chats.shapes.blocks import (
    Block,
    Message,
    call_block,
    message,
    plain,
    result_block,
    text_block,
)


def as_message(given: Any) -> Message:
    fields = plain(given)
    content = fields["content"]
    blocks = [content] if isinstance(content, str) else map(plain, content)
    return message(fields["role"], map(_as_block, blocks))


def _as_block(block: Any) -> Block:
    kind = "text" if isinstance(block, str) else block["type"]
    if kind.endswith("tool_use"):
        return call_block(block["id"], block["name"], block.get("input"))
    if kind.endswith("tool_result"):
        return result_block(block["tool_use_id"], block.get("content"))
    return text_block(block)
