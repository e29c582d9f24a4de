"""Anthropic's Messages API, as plain dicts. Needs no package."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from hemory._chats.histories import record_new
from hemory._chats.providers import from_anthropic
from hemory._tools.toolkit import Tool, ToolResult
from hemory._vault import Vault

__all__ = ["record", "result", "tools"]


def tools(toolkit: Iterable[Tool]) -> list[Any]:
    """Describe the tools for Anthropic's Messages API.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one.

    Returns:
        The `tools` of a request.
    """
    return [
        {"name": t.name, "description": t.description, "input_schema": deepcopy(t.input_schema)}
        for t in toolkit
    ]


def result(tool_use_id: str, result: ToolResult) -> Any:
    """Answer a `tool_use` block.

    Args:
        tool_use_id: The `id` of that block.
        result: What `toolkit.call` returned.

    Returns:
        A `tool_result` block, for the content of the next user message.
    """
    answer = {"content": result.text, "is_error": result.is_error}
    return {"type": "tool_result", "tool_use_id": tool_use_id, **answer}


def record(
    vault: Vault,
    conversation_id: str,
    messages: Iterable[Any],
    *,
    redact: bool = True,
    tags: Iterable[str] | None = None,
) -> int:
    """Store what is new in a conversation, so that `transcript_search` can find it.

    Pass the whole history after each run. Nothing that is stored is removed, and nothing that was
    erased comes back.

    Args:
        vault: The vault to change.
        conversation_id: The id under which to store it.
        messages: The `messages` of a request, as dicts or as the SDK's objects.
        redact: Whether to take credentials out before storing.
        tags: Tags for filtering searches. They are added to the conversation's own.

    Returns:
        How many messages were new.

    Raises:
        InvalidInputError: The id is not allowed, or a message cannot be stored.
        VaultError: The storage failed, or is read-only.
    """
    return record_new(
        vault, conversation_id, map(from_anthropic, messages), redact=redact, tags=tags
    )
