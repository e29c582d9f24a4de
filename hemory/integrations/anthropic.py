"""Anthropic's Messages API, as plain dicts. Needs no package."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from hemory._storage.protocols import Vault
from hemory._toolkit.tool import Tool, ToolResult
from hemory.integrations import _history

__all__ = ["record", "result", "tools"]


def tools(toolkit: Iterable[Tool]) -> list[Any]:
    """The `tools` of a request."""
    return [
        {"name": t.name, "description": t.description, "input_schema": deepcopy(t.input_schema)}
        for t in toolkit
    ]


def result(tool_use_id: str, result: ToolResult) -> Any:
    """The block, for the next user message, that answers a `tool_use` block."""
    answer = {"content": result.text, "is_error": result.is_error}
    return {"type": "tool_result", "tool_use_id": tool_use_id, **answer}


def record(vault: Vault, conversation_id: str, messages: Iterable[Any]) -> int:
    """Make a history searchable. Returns how many messages were new."""
    return _history.record_new(vault, conversation_id, map(_as_message, messages))


def _as_message(given: Any) -> _history.Message:
    message = _history.plain(given)
    content = message["content"]
    blocks = [content] if isinstance(content, str) else map(_history.plain, content)
    return _history.message(message["role"], map(_as_block, blocks))


def _as_block(block: Any) -> _history.Block:
    kind = "text" if isinstance(block, str) else block["type"]
    if kind.endswith("tool_use"):
        return _history.call_block(block["id"], block["name"], block.get("input"))
    if kind.endswith("tool_result"):
        return _history.result_block(block["tool_use_id"], block.get("content"))
    return _history.text_block(block)
