"""Keeping the names of the files that a user attached to a prompt."""

from collections.abc import Iterable

from hemory._chats.providers import Block, text_block


def uploads(names: Iterable[object], prompt: str) -> list[Block]:
    """Make a text block for each file that the prompt does not name already."""
    usable = dict.fromkeys(name for name in names if isinstance(name, str))
    return [text_block(f"[file: {name}]") for name in usable if name not in prompt]
