"""Walking a JSON document, with errors that say where in it the fault is."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hemory._core.errors import TITLE_LENGTH, InvalidInputError
from hemory._core.localizer import LONGEST_SECONDS, read_instant, read_iso
from hemory._core.text import clean, quoted
from hemory._importers.dates import clock_seconds
from hemory._importers.speech import without_colours

MILLISECONDS = 0.001


class Node:
    """A value and its path. What is missing or null is a node too, and is false."""

    def __init__(self, value: Any, path: str = "") -> None:
        self.value = value
        self.path = path

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        """Vendors' libraries write the same keys in camel case, so those are found too."""
        value = None
        if isinstance(self.value, dict):
            value = self.value[key] if key in self.value else self.value.get(_camel_case(key))
        return Node(value, f"{self.path}.{key}".lstrip("."))

    def has(self, *keys: str) -> bool:
        """Whether it is an object with any of the keys."""
        return isinstance(self.value, dict) and any(
            key in self.value or _camel_case(key) in self.value for key in keys
        )

    def at(self, path: str) -> "Node":
        """Follow a path such as `alternatives.0.content`."""
        node = self
        for key in path.split("."):
            node = node._item(int(key)) if key.isdigit() else node[key]
        return node

    def _item(self, index: int) -> "Node":
        is_there = isinstance(self.value, list) and index < len(self.value)
        return Node(self.value[index] if is_there else None, f"{self.path}[{index}]")

    def first_of(self, *keys: str) -> "Node":
        return next((self[key] for key in keys if self[key]), self[keys[0]])

    def required(self, *keys: str) -> "Node":
        """The first of the keys that is there, or with no keys the node itself."""
        node = self.first_of(*keys) if keys else self
        if not (node or self.has(*keys)):
            raise node.error("JSON of this format")
        return node

    def first_item(self) -> "Node":
        """For recognising a format, so it never raises."""
        return self._item(0)

    def items(self) -> list["Node"]:
        """The items of a list, whatever they are, or else the node itself."""
        if not isinstance(self.value, list):
            return [self] if self else []
        return [Node(item, f"{self.path}[{i}]") for i, item in enumerate(self.value)]

    def rows(self) -> list["Node"]:
        if not isinstance(self.value, list | None):
            raise self.error("a list")
        return self.items()

    def objects(self) -> list["Node"]:
        items = self.rows()
        for item in items:
            if not isinstance(item.value, dict):
                raise item.error("an object")
        return items

    def one_or_many(self) -> list["Node"]:
        return [self] if isinstance(self.value, dict) else self.objects()

    def text(self) -> str:
        if isinstance(self.value, bool | list | dict):
            raise self.error("text")
        return "" if self.value is None else without_colours(str(self.value))

    def speech(self, *keys: str) -> str:
        """The text under one of the keys. Without any, speech could be lost unnoticed."""
        if not self.has(*keys):
            raise self[keys[0]].error("text")
        return self.first_of(*keys).text()

    def title(self) -> str | None:
        """A title, if it is one. An odd or overlong one is no reason to refuse a file."""
        if not isinstance(self.value, str):
            return None
        return clean(self.value)[:TITLE_LENGTH].strip() or None

    def name(self) -> str | None:
        """A speaker or an id. The number 0 is one."""
        is_whole = isinstance(self.value, float) and self.value.is_integer()
        return str(int(self.value)) if is_whole else self.text().strip() or None

    def seconds(self, unit: float = 1) -> float | None:
        """A time from a number, a numeric string or a clock string. NaN means unknown."""
        if self.value in (None, ""):
            return None
        text = self.text().strip()
        if (clock := clock_seconds(text)) is not None:
            return clock
        try:
            seconds = float(text.removesuffix("s")) * (1 if text.endswith("s") else unit)
        except ValueError:
            if not ((moment := read_iso(text)) and moment.tzinfo):
                raise self.error("a time") from None
            seconds = moment.timestamp()
        seconds /= 1000 if 1e12 < seconds < 1e13 else 1  # milliseconds since 1970
        if math.isnan(seconds):
            return None
        if not -1 < seconds < LONGEST_SECONDS:  # aligners overshoot the start by a hair
            raise self.error("a time that is finite and not negative")
        return max(0.0, seconds)

    def instant(self) -> datetime | None:
        return read_instant(self.value, self.path) if self.value else None

    def error(self, expected: str) -> InvalidInputError:
        found = "nothing" if self.value is None else quoted(self.value)
        return InvalidInputError(
            f"{self.path or 'the top level'}: expected {expected}, found {found}"
        )


@lru_cache(maxsize=500)
def _camel_case(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.capitalize, rest))


# Parsing JSON within limits: a whole document, or a long list one item at a time.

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


# Parsing XML that anyone may have written. No entity is expanded, and nothing is fetched.

MOST_XML_BYTES = 64 * 2**20
_MOST_DEPTH = 100
_MOST_ELEMENTS = 2_000_000


def require_small_xml(size: int) -> None:
    if size > MOST_XML_BYTES:
        raise InvalidInputError(f"its XML is past the limit of {MOST_XML_BYTES >> 20} MiB")


def parse_xml(document: str | bytes) -> Element:
    """Give the tree, with the prefixes taken off its tags and attributes."""
    require_small_xml(len(document))
    builder, parser, depth, count = TreeBuilder(), expat.ParserCreate(), 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > _MOST_DEPTH or count > _MOST_ELEMENTS:
            raise InvalidInputError(
                f"its XML is past the limit of {_MOST_DEPTH} levels or {_MOST_ELEMENTS:,} elements"
            )
        builder.start(_local(tag), {_local(name): value for name, value in attributes.items()})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(_local(tag))

    def refuse_entity(*_: object) -> None:
        raise InvalidInputError("its XML declares an entity, and those are never expanded")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(document, True)
    except (expat.ExpatError, LookupError) as error:
        raise InvalidInputError(f"the XML is broken: {error}") from None
    return builder.close()


def _local(name: str) -> str:
    return name.rpartition(":")[2]
