"""A chat message as a person reads it: with its line breaks, and with no escaped JSON.

A model gets each message on one row. `hemory show` on a terminal and the page of `export_html`
show the same content, but split into words, calls of tools and their results.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from hemory._chats.messages import function_of, objects_in, role_of, shown_text
from hemory._core.errors import MESSAGE_DEPTH
from hemory._core.text import clean, encodable

_INDENT = "  "


class Part(NamedTuple):
    kind: Literal["words", "call", "result"]
    text: str
    tool: str = ""  # the name, for a call


def parts_of(message: object) -> list[Part]:
    """Split a message into the parts that have something to show."""
    tidied = (
        part._replace(text=encodable(part.text).replace("\r\n", "\n").strip("\n").rstrip())
        for part in _parts(message)
    )
    return [part for part in tidied if part.text or part.tool]


def as_written(message: object) -> str:
    """Give a message as plain text of several lines. A call opens with its tool, as in `[Edit]`."""
    parts = parts_of(message)
    return "\n".join(f"[{p.tool}]\n{p.text}".rstrip() if p.tool else p.text for p in parts)


def _parts(message: object) -> Iterator[Part]:
    if not isinstance(message, Mapping):
        return
    content = message.get("content")
    if role_of(message) in ("tool", "function"):
        yield _result(content)
    elif isinstance(content, str):
        yield Part("words", content)
    else:
        for block in objects_in(content):
            if block.get("type") == "tool_use":
                yield _call(block.get("name"), block.get("input"))
            elif block.get("type") == "tool_result":
                yield _result(block.get("content"))
            else:
                yield Part("words", shown_text({"content": [block]}))
    for function in map(function_of, objects_in(message.get("tool_calls"))):
        yield _call(function.get("name"), function.get("arguments"))


def _call(tool: object, arguments: object) -> Part:
    text = _outline(_decoded(arguments) or "")
    return Part("call", text, clean(str(tool or "")) or "tool")


def _result(content: object) -> Part:
    """Some programs wrap a command's output in one line of JSON. Any other text stays as it is."""
    text = shown_text({"content": content})
    is_wrapped = "\\n" in text and "\n" not in text.strip()
    return Part("result", _outline(_decoded(text)) if is_wrapped else text)


def _decoded(value: object) -> object:
    """Decode the text of a JSON object or list, with its numbers as they were written."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value, parse_int=str, parse_float=str)
    return value


def _outline(value: object, depth: int = 0) -> str:
    """Write a JSON value as `name: value` lines. A value of several lines goes under its name."""
    if isinstance(value, str):
        return value
    if depth > MESSAGE_DEPTH:  # only JSON inside a string can be nested so deeply
        return "…"
    if value and isinstance(value, dict):
        fields = [(f"{name}:", item) for name, item in value.items()]
    elif value and isinstance(value, list):
        fields = [("-", item) for item in value]
    else:
        return json.dumps(value)
    lines = []
    for name, item in fields:
        text = _outline(item, depth + 1)
        if "\n" in text or (item and isinstance(item, dict | list)):
            lines += [name, *(_INDENT + line for line in text.removesuffix("\n").split("\n"))]
        else:
            lines.append(f"{name} {text}")
    return "\n".join(lines)
