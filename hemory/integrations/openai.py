"""OpenAI's Chat Completions and Responses, as plain dicts. Needs no package."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from hemory._chats.histories import record_new
from hemory._chats.providers import from_openai
from hemory._tools.toolkit import Tool, ToolResult
from hemory._vault import Vault

__all__ = ["chat_result", "chat_tools", "record", "responses_result", "responses_tools"]


def chat_tools(toolkit: Iterable[Tool], *, strict: bool = False) -> list[Any]:
    """Describe the tools for the Chat Completions API.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one.
        strict: Whether to use strict schemas, in which every argument is required and an optional
            one may be null.

    Returns:
        The `tools` of a request.
    """
    return [{"type": "function", "function": _function(tool, strict)} for tool in toolkit]


def responses_tools(toolkit: Iterable[Tool], *, strict: bool = False) -> list[Any]:
    """Describe the tools for the Responses API.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one.
        strict: Whether to use strict schemas, in which every argument is required and an optional
            one may be null.

    Returns:
        The `tools` of a request.
    """
    return [{"type": "function", **_function(tool, strict)} for tool in toolkit]


def chat_result(tool_call_id: str, result: ToolResult) -> Any:
    """Answer a tool call of the Chat Completions API.

    Args:
        tool_call_id: The `id` of that call.
        result: What `toolkit.call` returned.

    Returns:
        A message with the role `tool`.
    """
    return {"role": "tool", "tool_call_id": tool_call_id, "content": result.text}


def responses_result(call_id: str, result: ToolResult) -> Any:
    """Answer a function call of the Responses API.

    Args:
        call_id: The `call_id` of that call.
        result: What `toolkit.call` returned.

    Returns:
        An item for the input of the next request.
    """
    return {"type": "function_call_output", "call_id": call_id, "output": result.text}


def record(
    vault: Vault,
    conversation_id: str,
    items: Iterable[Any],
    *,
    redact: bool = True,
    tags: Iterable[str] | None = None,
) -> int:
    """Store what is new in a conversation, so that `transcript_search` can find it.

    Pass the whole history after each run. Stored messages are never removed, and messages that
    were erased from the vault are not stored again.

    Args:
        vault: The vault to change.
        conversation_id: The id under which to store it.
        items: Responses items or Chat Completions messages, as dicts or as the SDK's objects.
        redact: Whether to take credentials out before storing.
        tags: Tags to add to the conversation, by which searches can filter.

    Returns:
        How many messages were new.

    Raises:
        InvalidInputError: The id is not allowed, or a message cannot be stored.
        VaultError: The storage failed, or is read-only.
    """
    return record_new(vault, conversation_id, map(from_openai, items), redact=redact, tags=tags)


def _function(tool: Tool, strict: bool) -> dict[str, Any]:
    """Describe one tool, in the fields that both APIs share."""
    schema = deepcopy(tool.input_schema)
    if strict:  # everything is required, so null has to stand for "left out"
        for name, argument in schema["properties"].items():
            if name not in schema["required"]:
                argument["type"] = [argument["type"], "null"]
                argument.get("enum", []).append(None)
        schema |= {"required": list(schema["properties"]), "additionalProperties": False}
    described = {"name": tool.name, "description": tool.description}
    return described | {"parameters": schema, "strict": strict}
