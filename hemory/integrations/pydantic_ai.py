"""Tools for Pydantic AI. Needs the extra `pydantic-ai`."""

from asyncio import to_thread
from collections.abc import Iterable
from typing import Any

from hemory._storage.protocols import Vault
from hemory._toolkit.tool import Tool, ToolResult
from hemory._values.messages import compact_json
from hemory.integrations import _history
from hemory.integrations._approval import ShownImpacts, call_approved
from hemory.integrations._extras import needs_extra

with needs_extra("pydantic-ai"):
    import pydantic_ai
    from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter

__all__ = ["record", "tools"]

_shown = ShownImpacts()


def tools(toolkit: Iterable[Tool], *, ask: bool = True) -> list[pydantic_ai.Tool[Any]]:
    """The `tools` of an `Agent`.

    With `ask`, a change that needs confirmation ends the run with `DeferredToolRequests`, whose
    `metadata[tool_call_id]["impact"]` is what to show the person.
    """
    return [_native(tool, ask and not tool.read_only) for tool in toolkit]


def record(vault: Vault, conversation_id: str, messages: Iterable[ModelMessage]) -> int:
    """Make `result.all_messages()` searchable. Returns how many messages were new."""
    given = ModelMessagesTypeAdapter.validate_python(list(messages))
    dumped = ModelMessagesTypeAdapter.dump_python(given, mode="json")
    history = [message for each in dumped for message in _as_messages(each)]
    return _history.record_new(vault, conversation_id, history)


def _native(tool: Tool, ask: bool) -> pydantic_ai.Tool[Any]:
    async def run(context: pydantic_ai.RunContext[Any], /, **arguments: Any) -> str:
        result = await (_asking(tool, context, arguments) if ask else tool.acall(arguments))
        if result.is_error:
            raise pydantic_ai.ToolFailed(result.text)
        return result.text

    return pydantic_ai.Tool.from_schema(
        run, tool.name, tool.description, tool.input_schema, True, sequential=not tool.read_only
    )


async def _asking(
    tool: Tool, context: pydantic_ai.RunContext[Any], arguments: dict[str, Any]
) -> ToolResult:
    call = (context.tool_call_id, compact_json(arguments))
    approved = None
    if context.tool_call_approved:
        noted = _shown.take(tool, call)
        approved = (context.tool_call_metadata or {}).get("impact") or noted
    if approved is None and (impact := await to_thread(tool.impact, arguments)):
        _shown.note(tool, call, impact)
        raise pydantic_ai.ApprovalRequired({"impact": impact})
    return await call_approved(tool, arguments, approved)


def _as_messages(message: dict[str, Any]) -> list[_history.Message]:
    if message["kind"] == "response":
        return [_history.message("assistant", map(_as_block, message["parts"]))]
    # A request's parts have roles of their own.
    return [
        _history.message("system" if "system" in part["part_kind"] else "user", [_as_block(part)])
        for part in message["parts"]
    ]


def _as_block(part: dict[str, Any]) -> _history.Block:
    kind, content = part["part_kind"], part.get("content")
    if kind.endswith("tool-call"):
        return _history.call_block(part["tool_call_id"], part["tool_name"], part["args"])
    if isinstance(content, list):
        content = [each.get("content") if _is_attachment(each) else each for each in content]
    if part.get("tool_name"):
        return _history.result_block(part["tool_call_id"], content)
    return _history.text_block(None if kind in ("thinking", "file") else content)


def _is_attachment(item: object) -> bool:
    """Images, files and the like, of which only a text attachment has `content`."""
    kind = item.get("kind") if isinstance(item, dict) else None
    return kind in ("binary", "text-content", "cache-point", "uploaded-file") or str(kind).endswith(
        "-url"
    )
