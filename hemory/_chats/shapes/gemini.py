"""The contents of Gemini's API, in the spelling of its SDK or of its JSON."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from typing import Any

from hemory._chats.shapes.blocks import (
    Block,
    Message,
    call_block,
    message,
    plain,
    result_block,
    text_block,
    with_text_joined,
)


def as_messages(contents: Iterable[Any]) -> Iterator[Message]:
    """A streamed answer is in a history as one content for each chunk, and becomes one message."""
    if isinstance(contents, str | Mapping) or hasattr(contents, "model_dump"):
        contents = [contents]
    for is_model, run in groupby(map(_as_content, contents), key=lambda content: content[0]):
        if is_model:
            yield message("assistant", with_text_joined(chain(*(blocks for _, blocks in run))))
        else:
            yield from (message("user", blocks) for _, blocks in run)


def _as_content(given: Any) -> tuple[bool, list[Block]]:
    """Say whether the model said it, and read its parts. A part may stand for a whole content."""
    content = plain(given)
    if isinstance(content, Mapping) and content.get("candidates"):  # a response, or a chunk of one
        content = plain(content["candidates"][0]).get("content") or {"parts": []}
    if isinstance(content, Mapping) and content.keys() & {"role", "parts"}:
        return content.get("role") == "model", list(map(_as_block, content.get("parts") or ()))
    blocks = list(map(_as_block, content if isinstance(content, list) else [content]))
    return any(block["type"] == "tool_use" for block in blocks), blocks


def _as_block(given: Any) -> Block:
    part = plain(given)
    if not isinstance(part, Mapping):  # text, or a picture that the SDK would upload
        return text_block(part if isinstance(part, str) else None)

    def field(name: str) -> Any:
        in_json = re.sub("_(.)", lambda letter: letter[1].upper(), name)
        return plain(part.get(name) or part.get(in_json))

    # A call and its response are matched by name, since Gemini often gives them no id.
    if call := field("function_call") or field("tool_call"):
        name = call.get("name") or call.get("tool_type") or call.get("toolType")
        return call_block(name, name, call.get("args") or call.get("partial_args"))
    if answer := field("function_response") or field("tool_response"):
        response = answer.get("response") or {}
        sole = next(iter(response.values())) if len(response) == 1 else None
        name = answer.get("name") or answer.get("tool_type") or answer.get("toolType")
        return result_block(name, sole if isinstance(sole, str) else response)
    if code := field("executable_code"):
        return call_block(None, "code_execution", {"code": code.get("code")})
    if outcome := field("code_execution_result"):
        return result_block("code_execution", outcome.get("output"))
    if part.get("thought"):
        return text_block(None)
    return text_block(part.get("text") or (field("audio_transcription") or {}).get("text"))
