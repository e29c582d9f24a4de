"""Chat messages: the text that a message has, its stored form, and the roles of its parts.

A message is any JSON value, usually in the shape of OpenAI's or Anthropic's API. Three readers need
three different texts of it:

- `message_text` is what `transcript_search` reads. That tool's specification fixes every byte.
- `shown_text` is what tools like `find_passages` print. It keeps line breaks, and names each tool.
- `erasable_texts` is what `forget` searches for text to erase. It adds every other key and value,
  such as metadata.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from itertools import chain
from typing import Any

from hemory._core.credentials import without_credentials
from hemory._core.errors import MESSAGE_DEPTH, InvalidInputError, VaultError
from hemory._core.text import (
    clean,
    fold,
    fold_ascii,
    lazy_pattern,
    quoted,
    squeeze_ascii_space,
)
from hemory._reconciling.gaps import INSTRUCTIONS
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import spans_of
from hemory._storage.records import MessageRecord

# The keys that give a message its shape. Nobody said these words, so `forget` ignores them.
_STRUCTURE = set(
    """role content type text id name input output arguments function tool_calls tool_call_id
    tool_use_id call_id item status annotations metadata is_error""".split()
)
_CONTAINERS = dict, list, tuple
# For `isinstance`, which knows a `dict` at once, but takes ten times as long to know a `Mapping`.
JSON_OBJECT = dict, Mapping
# It begins with one fixed backslash, which `re` finds much faster than a repeat.
_ESCAPE = lazy_pattern(r'\\\\*(?:u([0-9a-fA-F]{4})|[nrt]|(["/]))')

_ESCAPED_LETTER = lazy_pattern(r"\\(?:\\|u(?!00[01])([0-9a-fA-F]{4}))")


def message_text(message: object) -> str:
    """Give the text in which `transcript_search` looks for a phrase.

    Args:
        message: A chat message in the shape of OpenAI's or Anthropic's API.

    Returns:
        Its text content, the inputs and results of its tool blocks, and the arguments of its tool
        calls, on one line. Anything that is not such a message gives an empty string.

    Raises:
        InvalidInputError: A tool's input cannot be written as JSON, as when it contains itself.
    """
    return squeeze_ascii_space(raw_text(message))


def raw_text(message: object) -> str:
    """Give `message_text` with its white space as it was written."""
    return "\n".join([text for _, text in _pieces(message)])


def length_of(message: object) -> int:
    """Count the code points of a message's text, without joining its pieces."""
    return sum(len(text) for _, text in _pieces(message))


def shown_text(message: object) -> str:
    """Give a message's text as tools like `find_passages` print it.

    Unlike `message_text` it keeps line breaks, decodes JSON's `\\u` escapes, and starts each call
    with the tool's name, as in `[Read] {…}`.
    """
    return _shown(_pieces(message))


def shown_and_stored_texts(shown: object, stored: object) -> tuple[str, set[str]]:
    """Give the `shown_text` of one form of a message, and texts of its stored form for an index.

    With their `unescaped` forms, those have every word and punctuation mark of `searched_texts`.
    """
    pieces = list(_pieces(stored))
    text = _shown(pieces) if shown is stored else shown_text(shown)
    return text, _keys_and_values(stored).union([piece for _, piece in pieces])


def _shown(pieces: Iterable[tuple[object, str]]) -> str:
    return "\n".join(
        [(f"[{tool}] " if tool else "") + _with_letters_decoded(text) for tool, text in pieces]
    )


def _with_letters_decoded(text: str) -> str:
    """Decode the `\\u` escapes in JSON text, so that a search finds the letters themselves."""
    if "\\" not in text or "\\u" not in text or not text.lstrip().startswith(("{", "[", '"')):
        return text
    text = _ESCAPED_LETTER.sub(lambda m: chr(int(m[1], 16)) if m[1] else m[0], text)
    return _with_surrogates_paired(text)


def without_escaped_breaks(text: str) -> str:
    """Replace the escaped line breaks and tabs in JSON text with spaces.

    Otherwise `one\\ntwo` would be split into the words `one` and `ntwo`.
    """
    if "\\" not in text or not ('":' in text or '["' in text or text[0] == '"'):
        return text
    for escape, instead in [("\\\\", "/"), ("\\n", " "), ("\\t", " "), ("\\r", " ")]:
        text = text.replace(escape, instead)
    return text


def _pieces(message: object) -> Iterator[tuple[object, str]]:
    """Give each text of a message as `(tool, text)`.

    `tool` is None unless the text is a call's input.
    """
    if isinstance(message, JSON_OBJECT):
        yield from _content_pieces(message.get("content"))
        for call in objects_in(message.get("tool_calls")):
            if isinstance(arguments := function_of(call).get("arguments"), str):
                yield function_of(call).get("name"), arguments


def is_tool_use(message: object) -> bool:
    """Whether the message has only calls or results of tools, and no words of its own."""
    if not isinstance(message, JSON_OBJECT) or message.get("role") in ("tool", "function"):
        return True
    content = message.get("content")
    if isinstance(content, str):
        return not content
    return not any(part.get("type") == "text" for part in objects_in(content))


def role_of(message: object) -> str:
    role = message.get("role") if isinstance(message, JSON_OBJECT) else None
    return role if isinstance(role, str) and role else "unknown"


def unescaped(text: str) -> str:
    """Undo the escapes of any JSON inside a text, such as a tool's result."""
    if "\\" not in text:
        return text
    text = _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else m[2] or " ", text)
    return _with_surrogates_paired(text)


def _with_surrogates_paired(text: str) -> str:
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def erasable_texts(message: object) -> set[str]:
    """Give a message's `message_text` and each key and value, all folded (NFKC, no case)."""
    texts = {message_text(message), *_keys_and_values(message)}
    return {fold(clean(text)) for text in texts.union(map(unescaped, texts))}


def _keys_and_values(message: object) -> set[str]:
    """Give each key and value of a message as text, apart from its structure."""
    texts, pending = set[str](), [message]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            for key, item in value.items():
                if key not in _STRUCTURE:
                    texts.add(key)
                is_flag = key == "is_error" and isinstance(item, bool)
                if not (is_flag or (key in ("role", "type") and _is_plain_name(item))):
                    pending.append(item)
        elif isinstance(value, list):
            pending += value
        elif value is not None:
            texts.add(str(value))
    return texts


def _is_plain_name(value: object) -> bool:
    """Whether a role or a type is one such as `user`, which is structure and not speech."""
    return isinstance(value, str) and value.isidentifier() and value.islower()


def objects_in(value: object) -> list[Mapping[str, Any]]:
    """Pick the JSON objects out of what should be a list of them."""
    if not isinstance(value, (list, tuple)):
        return []
    return [item for item in value if isinstance(item, JSON_OBJECT)]


def function_of(tool_call: Mapping[str, Any]) -> Mapping[str, Any]:
    function = tool_call.get("function")
    return function if function and isinstance(function, JSON_OBJECT) else {}


def _content_pieces(content: object) -> Iterator[tuple[object, str]]:
    pending = [(None, content)]  # a stack, since results can nest deeper than Python recurses
    while pending:
        tool, item = pending.pop()
        if isinstance(item, str):
            yield tool, item
        elif isinstance(item, (list, tuple)):
            for part in reversed(item):
                if isinstance(part, JSON_OBJECT):
                    pending.append(_part_content(part))


def _part_content(part: Mapping[str, Any]) -> tuple[Any, object]:
    match part.get("type"):
        case "text" if isinstance(part.get("text"), str):
            return None, part["text"]
        case "tool_use":
            arguments = part.get("input")
            return part.get("name"), compact_json({} if arguments is None else arguments)
        case "tool_result":
            return None, part.get("content")
    return None, None


# `json.dumps` would make an encoder at every call.
_SORTING = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
_STORING = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False)


def compact_json(value: object) -> str:
    try:
        return _SORTING.encode(value)
    except (RecursionError, TypeError, ValueError) as error:
        raise InvalidInputError(f"a message cannot be written as JSON: {error}") from None


def encode_messages(messages: object) -> list[str]:
    """Turn each message into JSON text that decodes to an equal message."""
    if not isinstance(messages, Iterable) or isinstance(messages, str | bytes | Mapping):
        raise InvalidInputError(f"messages must be a list of messages; got {quoted(messages)}")
    bodies = []
    for index, message in enumerate(messages):
        try:
            check_shape(message)
            bodies.append(storable_json(message))
        except (RecursionError, TypeError, ValueError) as error:
            raise InvalidInputError(f"message {index} cannot be stored as JSON: {error}") from None
    return bodies


def storable_json(value: object) -> str:
    """Write JSON that keeps non-ASCII text readable, unless it has a lone surrogate."""
    text = _STORING.encode(value)
    try:
        text.encode()
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"))
    return text


def check_shape(value: object, depth_left: int = MESSAGE_DEPTH) -> None:
    """Raise `ValueError` or `TypeError` if JSON would not give the value back."""
    if not isinstance(value, _CONTAINERS):
        return
    if not depth_left:
        raise ValueError(f"it is nested past the limit of {MESSAGE_DEPTH} levels")
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise TypeError("it has a key that is not a string")
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, _CONTAINERS):
            check_shape(item, depth_left - 1)


def decode_message(body: str, *, non_finite_as_null: bool = False) -> Any:
    try:
        return json.loads(body, parse_constant=(lambda _: None) if non_finite_as_null else None)
    except (TypeError, ValueError, RecursionError) as error:
        raise VaultError(f"a stored message is damaged: {error}") from error


def decoded_if_json(value: object) -> Any:
    """Decode JSON text, and return anything else as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def searched_texts(message: MessageRecord) -> list[str]:
    """Give the texts in which a phrase may be looked for, for a backend to index.

    Args:
        message: A stored message.

    Returns:
        Two forms of its `message_text`, one with only A to Z lowered and one folded (NFKC, no
        case), and each key and value in which `forget` looks.

    Raises:
        VaultError: The message's body is not JSON.
    """
    text = message_text(decoded := decode_message(message.body))
    return sorted({fold_ascii(text), fold(text), *erasable_texts(decoded)})


def with_each_text(change: Callable[[str], str], value: Any) -> Any:
    """Copy a JSON value, with a change made to every string in it, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): with_each_text(change, item) for key, item in value.items()}
    return [with_each_text(change, item) for item in value] if isinstance(value, list) else value


def redacted_body(body: str) -> str:
    """Redact a message that is JSON text. One without credentials keeps its exact text."""
    counts: Counter[str] = Counter()
    message = without_credentials(decode_message(body), counts)
    return storable_json(message) if counts else body


# The `roles` filter, which keeps what some roles wrote, or the calls and results of some tools.

TOOL = "tool"  # the role of every call and result
AGENT = "agent"  # the role of what another agent sent into a chat
SPEAKING = frozenset(["user", "assistant", AGENT, *INSTRUCTIONS])

_REACH = 24  # how many messages before a tool's result are searched for the matching call


def in_roles(
    reader: VaultReader, stored: Sequence[MessageRecord], messages: Iterable[Any], roles: Set[str]
) -> list[Any]:
    """Leave in each message only the parts that have one of the folded `roles`.

    `messages` are the decoded forms of `stored`. A role may be a tool's name, such as `edit`, which
    keeps that tool's calls and their results.
    """
    messages = list(messages)
    callers = _tools_called_before(reader, stored, messages) if tool_names(roles) else {}
    return [
        _with_only_roles(message, roles, callers.get(record.number, {}))
        for record, message in zip(stored, messages, strict=True)
    ]


def tool_names(roles: Set[str]) -> list[str]:
    """Pick the roles that name single tools.

    With the role `tool`, all tools count, so none is named.
    """
    return [] if TOOL in roles else sorted(roles - SPEAKING)


def shown_role(message: object) -> str:
    """Give the role to print.

    A tool's result is `tool`, though Anthropic's API sends it as `user`.
    """
    role = role_of(message)
    has_result = role == "user" and parts_of_type(message, "tool_result")
    return TOOL if has_result and is_tool_use(message) else role


def _with_only_roles(message: Any, roles: Set[str], tools: Mapping[str, object]) -> Any:
    """Copy a message with just the wanted parts. `tools` gives the tool's name for each call id."""

    def is_wanted(tool: object) -> bool:
        return TOOL in roles or (isinstance(tool, str) and fold(tool) in roles)

    def is_kept(part: Mapping[str, Any]) -> bool:
        if part.get("type") == "tool_result":
            return is_wanted(tools.get(str(part.get("tool_use_id"))))
        return is_wanted(part.get("name")) if part.get("type") == "tool_use" else has_wanted_role

    role = role_of(message)
    if not isinstance(message, Mapping):
        return {"role": role}
    if role in (TOOL, "function"):
        tool = message.get("name") or tools.get(str(message.get("tool_call_id")))
        return message if is_wanted(tool) else {"role": role}
    has_wanted_role = fold(role) in roles
    content: Any = message.get("content")
    if isinstance(content, str):
        content = content if has_wanted_role else ""
    else:
        content = [part for part in objects_in(content) if is_kept(part)]
    calls = objects_in(message.get("tool_calls"))
    return {
        "role": role,
        "content": content,
        "tool_calls": [call for call in calls if is_wanted(function_of(call).get("name"))],
    }


def _tools_called_before(
    reader: VaultReader, stored: Sequence[MessageRecord], messages: Sequence[Any]
) -> dict[int, dict[str, object]]:
    """For each message with a result, map the ids of the calls before it to their tools' names.

    A result has only its call's id, so the earlier messages are read if they are not at hand.
    """
    results = [
        record
        for record, message in zip(stored, messages, strict=True)
        if role_of(message) == TOOL or parts_of_type(message, "tool_result")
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
    """Give the id and the tool's name of each call in a message."""
    calls = objects_in(message.get("tool_calls")) if isinstance(message, Mapping) else []
    return [
        *((str(part.get("id")), part.get("name")) for part in parts_of_type(message, "tool_use")),
        *((str(call.get("id")), function_of(call).get("name")) for call in calls),
    ]


def parts_of_type(message: object, kind: str) -> list[Mapping[str, Any]]:
    content = message.get("content") if isinstance(message, Mapping) else None
    return [part for part in objects_in(content) if part.get("type") == kind]
