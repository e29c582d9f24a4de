"""Taking hemory's own calls and answers out of a conversation, so that it never finds itself."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from hemory._chats.messages import function_of, message_text, objects_in
from hemory._chats.recalled import without_recalled

# Clients put the server's name before a tool's, as in `mcp__hemory__find_passages`.
_TOOL_NAME = re.compile(
    r"(?:^|[_./:-])(?:search_memory|find_passages|list_transcripts|read_transcript"
    r"|transcript_search|list_(?:unidentified_)?speakers|list_speaker_lines|suggest_speakers"
    r"|(?:label|dismiss|manage)_speaker|undo_speaker_change|save_summary)$"
)
_COMMAND = re.compile(r"(?:^|[\s/;&|(])hemory (?:--vault \S+ )?(?:find|list|show|search|chats)\b")
_SCRIPTED = re.compile(r"\btools\.(\w+)\(")  # as Codex calls tools from JavaScript
# A page's header or a row of `transcript_search`, perhaps inside what a client wraps around it.
ANSWER = re.compile(
    r"# (?:passages|kw|window|recording|chat|total|speaker|suggestions)="
    r".{0,1500}?\| more=(?:true|false)"
    r"|# ok: saved summary \d"
    r"|#\d+ (?:user|assistant|tool|system): "
)
_WRAPPING, _HEADER = 200, 2_000  # code points


def without_calls_of(tool_name: str, messages: Iterable[Any]) -> Iterator[Any]:
    """Yield each message without the parts that call the tool or answer it. Indexes are kept."""
    return _without(messages, lambda name, _: name == tool_name, lambda _: False)


def without_hemory(messages: Iterable[Any]) -> Iterator[Any]:
    """The same for all the tools. An answer is also known by its looks, without its call."""

    def is_call(name: object, arguments: object) -> bool:
        command = (
            arguments.get("command", arguments.get("cmd")) if isinstance(arguments, dict) else ""
        )
        called = [str(name), *(_SCRIPTED.findall(str(arguments)) if name == "exec" else ())]
        return any(map(_TOOL_NAME.search, called)) or bool(_COMMAND.search(str(command)[:_HEADER]))

    def is_answer(content: object) -> bool:
        text = content if isinstance(content, str) else message_text({"content": content})
        found = ANSWER.search(text, 0, _HEADER)
        return found is not None and found.start() < _WRAPPING

    return map(_without_recalled, _without(messages, is_call, is_answer))


def _without_recalled(message: Any) -> Any:
    if not isinstance(message, dict) or "content" not in message:
        return message
    if isinstance(content := message["content"], str):
        return message | {"content": without_recalled(content)}
    return message | {
        "content": [
            part | {"text": without_recalled(part["text"])}
            if isinstance(part.get("text"), str)
            else part
            for part in map(dict, content)
        ]
    }


def _without(
    messages: Iterable[Any],
    is_call: Callable[[object, object], bool],
    is_answer: Callable[[object], bool],
) -> Iterator[Any]:
    # Some providers use an id again in a later turn, so the latest call with it counts.
    was_own: dict[str, bool] = {}

    def is_own_call(call: Mapping[str, Any], name: object) -> bool:
        was_own[str(call.get("id"))] = is_own = is_call(name, call.get("input"))
        return is_own

    def is_own_part(part: Mapping[str, Any]) -> bool:
        if part.get("type") == "tool_result":
            return was_own.get(str(part.get("tool_use_id"))) or is_answer(part.get("content"))
        return part.get("type") == "tool_use" and is_own_call(part, part.get("name"))

    def is_own_result(message: Mapping[str, Any]) -> bool:
        name, content = message.get("name"), message.get("content")
        by_call = is_call(name, None) if name else was_own.get(str(message.get("tool_call_id")))
        return by_call or (isinstance(content, str) and is_answer(content))

    for message in messages:
        if not isinstance(message, Mapping):
            yield message
            continue
        if message.get("role") in ("tool", "function") and is_own_result(message):
            yield {"role": message["role"]}
            continue
        content = message.get("content")
        if not isinstance(content, str):
            content = [part for part in objects_in(content) if not is_own_part(part)]
        calls = objects_in(message.get("tool_calls"))
        calls = [call for call in calls if not is_own_call(call, function_of(call).get("name"))]
        yield {**message, "content": content, "tool_calls": calls}
