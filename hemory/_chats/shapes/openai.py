"""An item of OpenAI's Responses API, or a Chat Completions message, as a searchable message."""

from typing import Any

from hemory._chats.messages import function_of, objects_in
from hemory._chats.shapes.blocks import (
    Message,
    call_block,
    message,
    plain,
    result_block,
    text_block,
)


def as_message(given: Any) -> Message:
    item = plain(given)
    kind = str(item.get("type", "message"))
    call_id = item.get("call_id") or item.get("tool_call_id") or item.get("id")
    if kind.endswith("_output") or item.get("role") == "tool":
        output = item.get("output", item.get("content"))
        return message("tool", [result_block(call_id, output)])
    if kind.endswith("_call"):
        keys = ("arguments", "input", "action", "queries", "code", "operation")
        arguments = next((item[key] for key in keys if item.get(key) is not None), None)
        blocks = [call_block(call_id, item.get("name", kind), arguments)]
        if item.get("output"):  # a hosted tool's call holds its result
            blocks.append(result_block(call_id, item["output"]))
        return message("assistant", blocks)
    calls = [
        call_block(call.get("id"), function.get("name"), function.get("arguments"))
        for call in objects_in(item.get("tool_calls"))
        for function in [function_of(call)]
    ]
    said = text_block(item.get("content") if kind == "message" else None)
    return message(item.get("role", "assistant"), [said, *calls])
