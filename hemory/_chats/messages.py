"""Chat messages: their searchable text, and their stored form."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from hemory._storage.records import MessageRecord
from hemory._values.errors import InvalidInputError, VaultError
from hemory._values.limits import MESSAGE_DEPTH
from hemory._values.text import encodable, fold, fold_ascii, quoted, squeeze_ascii_space

_BULK = {"text": "text", "tool_result": "content", "tool_use": "input"}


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
    if not isinstance(message, Mapping):
        return ""
    pieces = list(_content_pieces(message.get("content")))
    for call in objects_in(message.get("tool_calls")):
        arguments = function_of(call).get("arguments")
        if isinstance(arguments, str):
            pieces.append(arguments)
    return squeeze_ascii_space("\n".join(pieces))


def is_tool_use(message: object) -> bool:
    """Whether it has only tools' calls or results, and nothing that a person or an agent said."""
    if not isinstance(message, Mapping) or message.get("role") in ("tool", "function"):
        return True
    content = message.get("content")
    if isinstance(content, str):
        return not content
    return not any(part.get("type") == "text" for part in objects_in(content))


def every_text(value: object) -> Iterator[str]:
    """Give each string and number in a message, but for its role and the types of its parts."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += [item for key, item in value.items() if key not in ("role", "type")]
        elif isinstance(value, list):
            pending += value
        elif value is not None:
            yield str(value)
            if isinstance(value, str) and "\\u" in value:  # JSON in JSON, as in a call's arguments
                with suppress(ValueError, RecursionError):
                    pending.append(json.loads(value))


def _unsearched(message: object) -> object:
    """Leave out of a message the bulk of what `message_text` gives."""
    if not isinstance(message, dict):
        return message
    content = message.get("content")
    if not isinstance(content, list | str):
        return message
    parts = [
        part | {_BULK[part["type"]]: None} if _is_plain_part(part) else part
        for part in (content if isinstance(content, list) else ())
    ]
    return message | {"content": parts}


def _is_plain_part(part: Any) -> bool:
    field = isinstance(part, dict) and _BULK.get(str(part.get("type")))
    return bool(field) and (field == "input" or isinstance(part.get(field), str))


def objects_in(value: object) -> list[Mapping[str, Any]]:
    """Pick the JSON objects out of what should be a list of them."""
    items = value if isinstance(value, list | tuple) else ()
    return [item for item in items if isinstance(item, Mapping)]


def function_of(tool_call: Mapping[str, Any]) -> Mapping[str, Any]:
    function = tool_call.get("function")
    return function if isinstance(function, Mapping) else {}


def _content_pieces(content: object) -> Iterator[str]:
    pending = [content]  # a stack, since results can nest deeper than Python recurses
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        else:
            pending.extend(map(_part_content, reversed(objects_in(item))))


def _part_content(part: Mapping[str, Any]) -> object:
    match part.get("type"):
        case "text" if isinstance(part.get("text"), str):
            return part["text"]
        case "tool_use":
            return compact_json({} if part.get("input") is None else part["input"])
        case "tool_result":
            return part.get("content")
    return None


def compact_json(value: object) -> str:
    try:
        return json.dumps(
            value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str
        )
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
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if text.isascii() or encodable(text) == text:
        return text
    return json.dumps(value, separators=(",", ":"))


def check_shape(value: object, depth_left: int = MESSAGE_DEPTH) -> None:
    """Raise `ValueError` or `TypeError` if JSON would not give the value back."""
    if not isinstance(value, dict | list | tuple):
        return
    if not depth_left:
        raise ValueError(f"it is nested past the limit of {MESSAGE_DEPTH} levels")
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("it has a key that is not a string")
        value = list(value.values())
    for item in value:
        check_shape(item, depth_left - 1)


def decode_message(body: str, *, non_finite_as_null: bool = False) -> Any:
    try:
        return json.loads(body, parse_constant=(lambda _: None) if non_finite_as_null else None)
    except (TypeError, ValueError, RecursionError) as error:
        raise VaultError(f"a stored message is damaged: {error}") from error


def searched_texts(message: MessageRecord) -> list[str]:
    """Give the texts in which a phrase may be looked for, for a backend to index.

    Args:
        message: A stored message.

    Returns:
        Its `message_text` with A to Z lowered, and also fully folded if that differs. The last item
        has the rest of its strings, folded, in which only `forget` looks.

    Raises:
        VaultError: The message's body is not JSON.
    """
    decoded = decode_message(message.body)
    text, rest = message_text(decoded), " ".join(every_text(_unsearched(decoded)))
    return [*dict.fromkeys([fold_ascii(text), fold(text)]), fold(rest)]
