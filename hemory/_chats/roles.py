"""Keeping some parts of chats: what one role wrote, or the calls and results of some tools."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain
from typing import Any

from hemory._chats.messages import decode_message, function_of, is_tool_use, objects_in, role_of
from hemory._reconciling.items import INSTRUCTIONS
from hemory._storage.lookup import spans_of
from hemory._storage.protocols import VaultReader
from hemory._storage.records import MessageRecord
from hemory._values.text import fold

TOOL = "tool"  # the role of every call and result
AGENT = "agent"  # the role of what another agent sent into a chat
SPEAKING = frozenset(["user", "assistant", AGENT, *INSTRUCTIONS])

_REACH = 24  # messages before a result, among which its call is looked for


def in_roles(
    reader: VaultReader, stored: Sequence[MessageRecord], messages: Iterable[Any], roles: Set[str]
) -> list[Any]:
    """Leave in each message only its parts that have one of these folded roles."""
    messages = list(messages)
    callers = _callers(reader, stored, messages) if tool_names(roles) else {}
    return [
        _kept(message, roles, callers.get(record.number, {}))
        for record, message in zip(stored, messages, strict=True)
    ]


def tool_names(roles: Set[str]) -> list[str]:
    return [] if TOOL in roles else sorted(roles - SPEAKING)


def shown_role(message: object) -> str:
    """Anthropic's API gives a tool's result the role `user`, though no user wrote it."""
    role = role_of(message)
    return (
        TOOL if role == "user" and _parts(message, "tool_result") and is_tool_use(message) else role
    )


def _kept(message: Any, roles: Set[str], tools: Mapping[str, object]) -> Any:
    def is_wanted(tool: object) -> bool:
        return TOOL in roles or (isinstance(tool, str) and fold(tool) in roles)

    def is_kept(part: Mapping[str, Any]) -> bool:
        if part.get("type") == "tool_result":
            return is_wanted(tools.get(str(part.get("tool_use_id"))))
        return is_wanted(part.get("name")) if part.get("type") == "tool_use" else is_theirs

    role = role_of(message)
    if not isinstance(message, Mapping):
        return {"role": role}
    if role in (TOOL, "function"):
        tool = message.get("name") or tools.get(str(message.get("tool_call_id")))
        return message if is_wanted(tool) else {"role": role}
    is_theirs, content = fold(role) in roles, message.get("content")
    calls = objects_in(message.get("tool_calls"))
    return {
        "role": role,
        "content": content * is_theirs
        if isinstance(content, str)
        else list(filter(is_kept, objects_in(content))),
        "tool_calls": [call for call in calls if is_wanted(function_of(call).get("name"))],
    }


def _callers(
    reader: VaultReader, stored: Sequence[MessageRecord], messages: Sequence[Any]
) -> dict[int, dict[str, object]]:
    """For the number of each message with a result, give the tools that were called, by id."""
    results = [
        record
        for record, message in zip(stored, messages, strict=True)
        if role_of(message) == TOOL or _parts(message, "tool_result")
    ]
    known = {(each.conversation, each.position): each for each in stored}
    before = {
        each.number: [(each.conversation, at) for at in range(each.position)[-_REACH:]]
        for each in results
    }
    missing = spans_of(set(chain(*before.values())).difference(known))
    for each in chain(*reader.message_ranges(missing)) if missing else ():
        known[each.conversation, each.position] = each
    calls = {place: _calls(decode_message(each.body)) for place, each in known.items()}
    return {
        number: dict(chain(*(calls.get(place, ()) for place in places)))
        for number, places in before.items()
    }


def _calls(message: object) -> list[tuple[str, object]]:
    calls = objects_in(message.get("tool_calls")) if isinstance(message, Mapping) else []
    return [
        *((str(part.get("id")), part.get("name")) for part in _parts(message, "tool_use")),
        *((str(call.get("id")), function_of(call).get("name")) for call in calls),
    ]


def _parts(message: object, kind: str) -> list[Mapping[str, Any]]:
    content = message.get("content") if isinstance(message, Mapping) else None
    return [part for part in objects_in(content) if part.get("type") == kind]
