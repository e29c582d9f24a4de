"""Google's Gemini API, as plain dicts that `google-genai` takes. Needs no package."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from hemory._storage.protocols import Vault
from hemory._toolkit.tool import Tool, ToolResult
from hemory.integrations import _history

__all__ = ["record", "result", "tools"]


def tools(toolkit: Iterable[Tool]) -> list[Any]:
    """The `tools` of a request's config."""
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
    """The part, for the next user content, that answers a function call. Pass its `id` if any."""
    response = {"error" if result.is_error else "result": result.text}
    return {"function_response": {"name": name, "response": response, **({"id": id} if id else {})}}


def record(vault: Vault, conversation_id: str, contents: Iterable[Any]) -> int:
    """Make a history searchable. Returns how many contents were new."""
    return _history.record_new(vault, conversation_id, map(_as_message, contents))


def _as_message(given: Any) -> _history.Message:
    content = {"parts": [given]} if isinstance(given, str) else _history.plain(given)
    role = "assistant" if content.get("role") == "model" else "user"
    return _history.message(role, map(_as_block, content.get("parts") or ()))


def _as_block(given: Any) -> _history.Block:
    part = {"text": given} if isinstance(given, str) else _history.plain(given)
    if call := _history.plain(part.get("function_call") or part.get("functionCall")):
        return _history.call_block(call.get("name"), call.get("name"), call.get("args"))
    if answer := _history.plain(part.get("function_response") or part.get("functionResponse")):
        # By name, not id: Gemini often gives a call none.
        response = answer.get("response") or {}
        sole = next(iter(response.values())) if len(response) == 1 else None
        return _history.result_block(
            answer.get("name"), sole if isinstance(sole, str) else response
        )
    return _history.text_block(None if part.get("thought") else part.get("text"))
