"""The messages of Pydantic AI, dumped as JSON."""

from typing import Any

from hemory._chats.shapes.blocks import (
    Block,
    Message,
    call_block,
    message,
    result_block,
    text_block,
    with_text_joined,
)

_MEDIA = {"binary", "image-url", "audio-url", "document-url", "video-url", "uploaded-file"}
_WORDLESS_PARTS = {"thinking", "file"}
_SAID_BY_THE_USER = {"user-prompt", "speech"}


def as_messages(dumped: dict[str, Any]) -> list[Message]:
    if dumped["kind"] == "response":  # its text may be cut into parts, at citations for instance
        return [message("assistant", with_text_joined(map(_as_block, dumped["parts"])))]
    # A request's parts have roles of their own.
    return [message(_role_of(part), [_as_block(part)]) for part in dumped["parts"]]


def _role_of(part: dict[str, Any]) -> str:
    """A tool's result is a block of a user's message. What else a program adds is the system's."""
    return "user" if part.get("tool_name") or part["part_kind"] in _SAID_BY_THE_USER else "system"


def _as_block(part: dict[str, Any]) -> Block:
    kind = part["part_kind"]
    if kind.endswith("tool-call"):
        return call_block(part["tool_call_id"], part["tool_name"], part["args"])
    content = _without_media(part.get("transcript") or part.get("content"))
    if part.get("tool_name"):
        return result_block(part["tool_call_id"], content)
    return text_block(None if kind in _WORDLESS_PARTS else content)


def _without_media(content: Any) -> Any:
    """Drop pictures and files at any depth, and unwrap the attachments that hold text or data."""
    if isinstance(content, list):
        return list(map(_without_media, content))
    if not isinstance(content, dict):
        return content
    kind = content.get("kind")
    if kind == "text-content":
        return content.get("content")
    if kind == "structured-content":
        return content.get("content") or content.get("value")
    is_media = str(kind) in _MEDIA and content.keys() & {"media_type", "file_id"}
    if is_media or kind == "cache-point":
        return None
    return {name: _without_media(value) for name, value in content.items()}
