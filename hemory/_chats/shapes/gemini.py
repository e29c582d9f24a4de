"""The messages of Gemini's API."""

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
    content = {"parts": [given]} if isinstance(given, str) else plain(given)
    role = "assistant" if content.get("role") == "model" else "user"
    return message(role, map(_as_block, content.get("parts") or ()))


def _as_block(given: Any) -> Block:
    part = {"text": given} if isinstance(given, str) else plain(given)
    if call := plain(part.get("function_call") or part.get("functionCall")):
        return call_block(call.get("name"), call.get("name"), call.get("args"))
    if answer := plain(part.get("function_response") or part.get("functionResponse")):
        # By name, not id: Gemini often gives a call none.
        response = answer.get("response") or {}
        sole = next(iter(response.values())) if len(response) == 1 else None
        return result_block(answer.get("name"), sole if isinstance(sole, str) else response)
    return text_block(None if part.get("thought") else part.get("text"))
