"""The messages of Pydantic AI, dumped as JSON."""

from typing import Any

from hemory._chats.shapes.blocks import (
    Block,
    Message,
    call_block,
    message,
    result_block,
    text_block,
)


def as_messages(dumped: dict[str, Any]) -> list[Message]:
    if dumped["kind"] == "response":
        return [message("assistant", map(_as_block, dumped["parts"]))]
    # A request's parts have roles of their own.
    return [
        message("system" if "system" in part["part_kind"] else "user", [_as_block(part)])
        for part in dumped["parts"]
    ]


def _as_block(part: dict[str, Any]) -> Block:
    kind, content = part["part_kind"], part.get("content")
    if kind.endswith("tool-call"):
        return call_block(part["tool_call_id"], part["tool_name"], part["args"])
    if isinstance(content, list):
        content = [each.get("content") if _is_attachment(each) else each for each in content]
    if part.get("tool_name"):
        return result_block(part["tool_call_id"], content)
    return text_block(None if kind in ("thinking", "file") else content)


def _is_attachment(item: object) -> bool:
    """Images, files and the like, of which only a text attachment has `content`."""
    kind = item.get("kind") if isinstance(item, dict) else None
    return kind in ("binary", "text-content", "cache-point", "uploaded-file") or str(kind).endswith(
        "-url"
    )
