"""Parsing JSON within limits: a whole document, or a long list one item at a time."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hemory._values.errors import InvalidInputError

MOST_DEPTH = 100
MOST_OBJECTS = 2_000_000  # that are held at once

_DECODER = json.JSONDecoder(strict=False)  # whisper.cpp leaves control characters bare
_CONTAINERS = (dict, list)
_PIECE = 2**20  # code points
_BETWEEN_ITEMS = re.compile(r"\s*(?P<mark>[,\]\[]?)\s*")


def parse_json(text: str, first_line: int = 1) -> Any:
    _require_few_objects(text)
    with _naming_the_line(first_line):
        return _if_shallow(_DECODER.decode(text))


def items_of_list(read: Callable[[int], str], most: int) -> Iterator[Any]:
    """Give the items of a list whose text is read on demand. One may have `most` code points."""
    text, at, line, expected = read(_PIECE), 0, 1, "["
    while True:
        end = len(text)
        with _naming_the_line(line), suppress(json.JSONDecodeError):  # it may only be incomplete
            item, end = _next_item(text, at, expected)
        if end < len(text):
            yield item
            at, expected = end, ","
            continue
        if len(text) - at > most:
            raise InvalidInputError(f"line {line}: an item is broken, or past {most >> 20} MiB")
        if more := read(max(_PIECE, len(text) - at)):
            text, at, line = text[at:] + more, 0, line + text.count("\n", 0, at)
            _require_few_objects(text)
            continue
        if "".join(text[at:].split()).rstrip("\x1a") != ("]" if expected == "," else "[]"):
            with _naming_the_line(line):
                _, end = _next_item(text, at, expected)
                raise json.JSONDecodeError("Expecting ',' delimiter", text, end)
        return


def _next_item(text: str, at: int, expected: str) -> tuple[Any, int]:
    before = _BETWEEN_ITEMS.match(text, at)
    if not before or before["mark"] != expected:
        raise json.JSONDecodeError("Expecting ',' delimiter", text, at)
    item, end = _DECODER.raw_decode(text, before.end())
    return _if_shallow(item), end


def _require_few_objects(text: str) -> None:
    """A few bytes of JSON make an object that takes a hundred, so a small file can fill memory."""
    if len(text) > MOST_OBJECTS and text.count("{") + text.count("[") > MOST_OBJECTS:
        raise InvalidInputError(f"its JSON is past the limit of {MOST_OBJECTS:,} objects and lists")


@contextmanager
def _naming_the_line(first_line: int) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        where = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InvalidInputError(f"{where}: the JSON is broken: {error.msg}") from None
    except ValueError as error:
        raise InvalidInputError(f"line {first_line}: the JSON is broken: {error}") from None
    except RecursionError:
        problem = f"the JSON is nested past the limit of {MOST_DEPTH}"
        raise InvalidInputError(f"line {first_line}: {problem}") from None


def _if_shallow(document: Any) -> Any:
    level = [document]
    for _ in range(MOST_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, _CONTAINERS)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _CONTAINERS)
        ]
        if not level:
            return document
    raise RecursionError
