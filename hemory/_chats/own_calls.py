"""Taking a tool's own calls and results out of a conversation, so that it never finds itself."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hemory._chats.messages import function_of, objects_in


def without_calls_of(tool_name: str, messages: Iterable[Any]) -> Iterator[Any]:
    """Yield each message without the parts that call the tool or answer it. Indexes are kept."""
    # Some providers use an id again in a later turn, so the latest call with it counts.
    called: dict[str, object] = {}

    def is_own_call(call: Mapping[str, Any], name: object) -> bool:
        called[str(call.get("id"))] = name
        return name == tool_name

    def is_own_part(part: Mapping[str, Any]) -> bool:
        if part.get("type") == "tool_result":
            return called.get(str(part.get("tool_use_id"))) == tool_name
        return part.get("type") == "tool_use" and is_own_call(part, part.get("name"))

    for message in messages:
        if not isinstance(message, Mapping):
            yield message
            continue
        answers = message.get("name") or called.get(str(message.get("tool_call_id")))
        if message.get("role") in ("tool", "function") and answers == tool_name:
            yield None
            continue
        content = message.get("content")
        if not isinstance(content, str):
            content = [part for part in objects_in(content) if not is_own_part(part)]
        calls = objects_in(message.get("tool_calls"))
        calls = [call for call in calls if not is_own_call(call, function_of(call).get("name"))]
        yield {**message, "content": content, "tool_calls": calls}
