"""OpenAI's Chat Completions and Responses, as plain dicts. Needs no package."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from hemory._storage.protocols import Vault
from hemory._toolkit.tool import Tool, ToolResult
from hemory.integrations import _history
from hemory.integrations._responses import as_message

__all__ = ["chat_result", "chat_tools", "record", "responses_result", "responses_tools"]


def chat_tools(toolkit: Iterable[Tool], *, strict: bool = False) -> list[Any]:
    """The `tools` of a Chat Completions request."""
    return [{"type": "function", "function": _function(tool, strict)} for tool in toolkit]


def responses_tools(toolkit: Iterable[Tool], *, strict: bool = False) -> list[Any]:
    """The `tools` of a Responses request."""
    return [{"type": "function", **_function(tool, strict)} for tool in toolkit]


def chat_result(tool_call_id: str, result: ToolResult) -> Any:
    """The message that answers a tool call."""
    return {"role": "tool", "tool_call_id": tool_call_id, "content": result.text}


def responses_result(call_id: str, result: ToolResult) -> Any:
    """The input item that answers a function call."""
    return {"type": "function_call_output", "call_id": call_id, "output": result.text}


def record(vault: Vault, conversation_id: str, items: Iterable[Any]) -> int:
    """Make Responses items, or Chat Completions messages, searchable. Returns how many were new."""
    return _history.record_new(vault, conversation_id, map(as_message, items))


def _function(tool: Tool, strict: bool) -> dict[str, Any]:
    schema = deepcopy(tool.input_schema)
    if strict:  # everything is required, so null has to stand for "left out"
        for name, argument in schema["properties"].items():
            if name not in schema["required"]:
                argument["type"] = [argument["type"], "null"]
        schema |= {"required": list(schema["properties"]), "additionalProperties": False}
    described = {"name": tool.name, "description": tool.description}
    return described | {"parameters": schema, "strict": strict}
