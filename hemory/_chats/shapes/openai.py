"""The items of OpenAI's Responses API, and the messages of its Chat Completions API."""

from collections.abc import Mapping
from typing import Any

from hemory._chats.shapes.blocks import (
    Block,
    Message,
    blocks_of,
    call_block,
    message,
    plain,
    result_block,
    strings_in,
    text_block,
    with_text_joined,
)

# Where the different kinds of call keep what was asked, and what came of it.
_ASKED = (
    "arguments",
    "input",
    "action",
    "actions",
    "queries",
    "code",
    "operation",
    "revised_prompt",
)
_FOUND = ("output", "outputs", "results", "error")


def as_message(given: Any) -> Message:
    item = plain(given)
    kind = str(item.get("type") or "message")
    call_id = item.get("call_id") or item.get("tool_call_id") or item.get("id")
    if item.get("role") in ("tool", "function"):
        return message("tool", [result_block(call_id or item.get("name"), item.get("content"))])
    if kind in ("function_call_output", "custom_tool_call_output"):
        return message("tool", [result_block(call_id, item.get("output"))])
    if kind.endswith("_output"):
        return message(
            "tool", [result_block(call_id, strings_in(item.get("output", item.get("result"))))]
        )
    if kind.endswith("_call") or kind in ("program", "mcp_approval_request"):
        asked = next((item[key] for key in _ASKED if item.get(key) is not None), None)
        blocks = [call_block(call_id, item.get("name", kind), asked)]
        if found := strings_in([item.get(key) for key in _FOUND]):  # a hosted tool's call has both
            blocks.append(result_block(call_id, found))
        return message("assistant", blocks)
    if kind == "mcp_approval_response":
        return message("user", [text_block(item.get("reason"))])
    if kind != "message":  # reasoning, or bookkeeping
        return message(item.get("role", "assistant"), [])
    said = with_text_joined(blocks_of(item.get("content")), "\n")
    return message(item.get("role", "assistant"), [*said, *blocks_beside_content(item)])


def blocks_beside_content(fields: Mapping[str, Any]) -> list[Block]:
    """Read what a Chat Completions message says in its other fields."""
    audio = plain(fields.get("audio")) or {}
    blocks = [text_block(fields.get("refusal")), text_block(audio.get("transcript"))]
    for call in map(plain, fields.get("tool_calls") or ()):
        asked = plain(call.get("function") or call.get("custom")) or {}
        arguments = asked.get("arguments", asked.get("input"))
        blocks.append(call_block(call.get("id"), asked.get("name"), arguments))
    if legacy := plain(fields.get("function_call")):
        blocks.append(call_block(None, legacy.get("name"), legacy.get("arguments")))
    return blocks
