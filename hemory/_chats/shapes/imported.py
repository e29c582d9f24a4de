"""Messages from a file, which are stored as they are unless a search would miss what they say."""

from collections.abc import Mapping
from typing import Any

from hemory._chats.messages import message_text, objects_in
from hemory._chats.shapes import openai
from hemory._chats.shapes.blocks import blocks_of, text_block, without_base64


def made_searchable(given: Any) -> Any:
    """Rewrite just the parts that `message_text` cannot read. Doing it twice changes nothing."""
    if not isinstance(given, Mapping):
        return given
    if "role" not in given and "type" in given:  # an item of the Responses API
        return openai.as_message(given)
    content = given.get("content")
    if isinstance(content, str):
        content = without_base64(content)
    elif isinstance(content, list):
        blocks = blocks_of(content)
        if len(blocks) < len(content):  # text was cut at its citations
            content = blocks
        else:
            pairs = zip(content, blocks, strict=True)
            content = [part if _text([part]) == _text([block]) else block for part, block in pairs]
    result = dict(given) if content == given.get("content") else {**given, "content": content}

    custom_calls = [call for call in objects_in(given.get("tool_calls")) if "custom" in call]
    beside = openai.blocks_beside_content({**given, "tool_calls": custom_calls})
    if missed := [block for block in beside if _text([block]) not in _text(content)]:
        if not isinstance(content, list):
            content = [text_block(content)] if content else []
        result["content"] = [*content, *missed]
    return result


def _text(content: Any) -> str:
    return message_text({"content": content})
