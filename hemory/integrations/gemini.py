"""Google's Gemini API, as plain dicts that `google-genai` takes. Needs no package."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from hemory._chats.histories import record_new
from hemory._chats.providers import from_gemini
from hemory._tools.toolkit import Tool, ToolResult
from hemory._vault import Vault

__all__ = ["record", "result", "tools"]


def tools(toolkit: Iterable[Tool]) -> list[Any]:
    """Describe the tools for Gemini's API.

    Args:
        toolkit: A `Toolkit`, or any tools taken from one.

    Returns:
        The `tools` of a request's config.
    """
    declarations = [
        {
            "name": tool.name,
            "description": tool.description,
            "parameters_json_schema": deepcopy(tool.input_schema),
        }
        for tool in toolkit
    ]
    return [{"function_declarations": declarations}]


def result(name: str, result: ToolResult, id: str | None = None) -> Any:
    """Answer a function call.

    Args:
        name: The name of the function that was called.
        result: What `toolkit.call` returned.
        id: The id of the call, if it had one.

    Returns:
        A part, for the next user content.
    """
    response = {"error" if result.is_error else "result": result.text}
    return {"function_response": {"name": name, "response": response, **({"id": id} if id else {})}}


def record(
    vault: Vault,
    conversation_id: str,
    contents: Iterable[Any],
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
        contents: The `contents` of a request, as dicts or as the SDK's objects.
        redact: Whether to take credentials out before storing.
        tags: Tags for filtering searches. They are added to the conversation's existing tags.

    Returns:
        How many messages were new.

    Raises:
        InvalidInputError: The id is not allowed, or a message cannot be stored.
        VaultError: The storage failed, or is read-only.
    """
    return record_new(vault, conversation_id, from_gemini(contents), redact=redact, tags=tags)
