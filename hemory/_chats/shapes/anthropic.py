"""The messages of Anthropic's Messages API."""

from typing import Any

from hemory._chats.shapes.blocks import Message, blocks_of, message, plain


def as_message(given: Any) -> Message:
    fields = plain(given)
    return message(fields["role"], blocks_of(fields["content"]))
