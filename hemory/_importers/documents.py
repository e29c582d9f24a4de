"""Parsing and walking JSON and XML that anyone may have written.

Readers walk JSON through `Node`, whose errors give the path of the value at fault. Parsing is
limited in depth and in the number of objects, so that a small file cannot fill the memory or the
stack. In XML no entity is expanded, and nothing is fetched.
"""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hemory._core.errors import TITLE_LENGTH, InvalidInputError
from hemory._core.localizer import LONGEST_SECONDS, read_instant, read_iso
from hemory._core.text import clean, lazy_pattern, quoted
from hemory._importers.dates import clock_seconds
from hemory._importers.speech import without_colours

MILLISECONDS = 0.001  # a `unit` for `Node.seconds`
_NOT_TEXT = (bool, list, dict)
_PLAINLY_AN_OFFSET = 1e9  # a smaller number is in range, and is no count of milliseconds since 1970


class Node:
    """A JSON value with its path, such as `segments[3].start`.

    A missing or null value is a node too, so `node["a"]["b"]` never raises. Only such a node is
    false: one that holds 0 or "" is true. The methods that ask for a type raise `InvalidInputError`
    if the value has another.
    """

    def __init__(self, value: Any, path: str = "") -> None:
        self.value = value
        self.path = path

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        """Look a key up as it is, or else in camel case, which vendors' libraries often write."""
        value = None
        if isinstance(self.value, dict):
            value = self.value[key] if key in self.value else self.value.get(_camel_case(key))
        return Node(value, f"{self.path}.{key}".lstrip("."))

    def has(self, *keys: str) -> bool:
        """Whether the value is an object with any of the keys, even if that key holds null."""
        if isinstance(self.value, dict):
            for key in keys:
                if key in self.value or _camel_case(key) in self.value:
                    return True
        return False

    def at(self, path: str) -> "Node":
        """Follow a path such as `alternatives.0.content`."""
        _, written = _steps_of(path)
        return Node(self.value_at(path), f"{self.path}{written}".lstrip("."))

    def value_at(self, path: str) -> Any:
        """Like `at(path).value`, but quicker, for trying several paths in each of many items."""
        value = self.value
        steps, _ = _steps_of(path)
        for key in steps:
            if isinstance(key, int):
                value = value[key] if isinstance(value, list) and key < len(value) else None
            elif isinstance(value, dict):
                value = value[key] if key in value else value.get(_camel_case(key))
            else:
                return None
        return value

    def first_of(self, *keys: str) -> "Node":
        """The node under the first of the keys that holds a value, or else an empty node."""
        return next((self[key] for key in keys if self[key]), self[keys[0]])

    def required(self, *keys: str) -> "Node":
        """Like `first_of`, but raise if no key is there. With no keys, require the node itself."""
        node = self.first_of(*keys) if keys else self
        if not (node or self.has(*keys)):
            raise node.error("JSON of this format")
        return node

    def first_item(self) -> "Node":
        """The first item of a list, or an empty node. It never raises, for recognising formats."""
        return self.at("0")

    def items(self) -> list["Node"]:
        """The items of a list, whatever they are, or else `[self]`. A missing value gives `[]`."""
        if not isinstance(self.value, list):
            return [self] if self else []
        return [Node(item, f"{self.path}[{i}]") for i, item in enumerate(self.value)]

    def rows(self) -> list["Node"]:
        """The items of a list, or `[]` if the value is missing. Any other value raises."""
        if not isinstance(self.value, list | None):
            raise self.error("a list")
        return self.items()

    def objects(self) -> list["Node"]:
        """Like `rows`, but also raise if an item is not a JSON object."""
        return [item.as_object() for item in self.rows()]

    def as_object(self) -> "Node":
        """The node itself. Raise if its value is not a JSON object."""
        if not isinstance(self.value, dict):
            raise self.error("an object")
        return self

    def one_or_many(self) -> list["Node"]:
        return [self] if isinstance(self.value, dict) else self.objects()

    def text(self) -> str:
        """A string or a number as text, which is empty if the value is missing."""
        if isinstance(self.value, _NOT_TEXT):
            raise self.error("text")
        return "" if self.value is None else without_colours(str(self.value))

    def speech(self, *keys: str) -> str:
        """The text under one of the keys. Raise if none is there, so no speech is silently lost."""
        if not self.has(*keys):
            raise self[keys[0]].error("text")
        return self.first_of(*keys).text()

    def title(self) -> str | None:
        """The value as a title, cut to length, or None. An odd title never gets a file refused."""
        if not isinstance(self.value, str):
            return None
        return clean(self.value)[:TITLE_LENGTH].strip() or None

    def name(self) -> str | None:
        """The value as a speaker's name or an id. Numbers count, 0 too, and 1.0 is read as "1"."""
        is_whole = isinstance(self.value, float) and self.value.is_integer()
        return str(int(self.value)) if is_whole else self.text().strip() or None

    def seconds(self, unit: float = 1) -> float | None:
        """Read a time in seconds, or None if it is missing or NaN.

        A bare number is multiplied by `unit`. Text may also be `1.5s`, `1:02.5`, or an ISO time
        with an offset, which gives seconds since 1970.
        """
        if type(self.value) in (int, float) and 0 < self.value < _PLAINLY_AN_OFFSET:
            return float(self.value) * unit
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
        if 1e12 < seconds < 1e13:  # milliseconds since 1970
            seconds /= 1000
        if math.isnan(seconds):
            return None
        if not -1 < seconds < LONGEST_SECONDS:  # aligners may give slightly negative times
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
def _steps_of(path: str) -> tuple[list[str | int], str]:
    """Split `words.0` into its keys and indexes, and write it as errors do: `.words[0]`."""
    steps: list[str | int] = [int(key) if key.isdigit() else key for key in path.split(".")]
    return steps, "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in steps)


@lru_cache(maxsize=500)
def _camel_case(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(map(str.capitalize, rest))


# Parsing JSON within limits: a whole document, or a long list one item at a time.

MOST_DEPTH = 100
MOST_OBJECTS = 2_000_000  # objects and lists that are held in memory at once

_DECODER = json.JSONDecoder(strict=False)  # whisper.cpp leaves control characters bare
_CONTAINERS = (dict, list)
_PIECE = 2**20  # code points of a long list that are read at a time
_BETWEEN_ITEMS = lazy_pattern(r"\s*(?P<delimiter>[,\]\[]?)\s*")


def parse_json(text: str, first_line: int = 1) -> Any:
    """Parse one JSON value. `first_line` is where the text begins in its file, for errors."""
    _require_few_objects(text)
    with _naming_the_line(first_line):
        return _if_shallow(_DECODER.decode(text))


def parse_json_if_single(text: str) -> Node | None:
    """Parse a whole file, or return None if more follows its first value, as in JSON Lines."""
    _require_few_objects(text)
    with _naming_the_line(1):
        try:
            return Node(_if_shallow(_DECODER.decode(text)))
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
    return None


def items_of_list(read: Callable[[int], str], most: int) -> Iterator[Any]:
    """Yield the items of a JSON list that may be too long to hold in memory.

    `read(size)` returns more of the text, and one item may have `most` code points. An item that
    fails to parse may only be incomplete, so more is read and it is tried again. An item that ends
    just where the text does is also retried, since `12` may be the start of `123`.
    """
    text, at = read(_PIECE), 0  # what has been read, and how far that has been parsed
    line = 1  # of the file, on which `text` begins
    expected = "["  # the delimiter before the next item
    while True:
        end = len(text)
        with _naming_the_line(line), suppress(json.JSONDecodeError):
            item, end = _next_item(text, at, expected)
        if end < len(text):
            yield item
            at, expected = end, ","
            continue
        if len(text) - at > most:
            raise InvalidInputError(f"line {line}: an item is broken, or past {most >> 20} MiB")
        if more := read(max(_PIECE, len(text) - at)):
            line += text.count("\n", 0, at)
            text, at = text[at:] + more, 0
            _require_few_objects(text)
            continue
        # The file has ended, so only the closing bracket may be left, or all of an empty list.
        if "".join(text[at:].split()).rstrip("\x1a") != ("]" if expected == "," else "[]"):
            with _naming_the_line(line):
                _, end = _next_item(text, at, expected)
                raise json.JSONDecodeError("Expecting ',' delimiter", text, end)
        return


def _next_item(text: str, at: int, expected: str) -> tuple[Any, int]:
    """Parse the `expected` delimiter and the item after it. Return the item and where it ends."""
    before = _BETWEEN_ITEMS.match(text, at)
    if not before or before["delimiter"] != expected:
        raise json.JSONDecodeError("Expecting ',' delimiter", text, at)
    item, end = _DECODER.raw_decode(text, before.end())
    return _if_shallow(item), end


def _require_few_objects(text: str) -> None:
    """Refuse too many brackets before parsing: `{}` is 2 bytes of text, about 100 once parsed."""
    if len(text) > MOST_OBJECTS and text.count("{") + text.count("[") > MOST_OBJECTS:
        raise InvalidInputError(f"its JSON is past the limit of {MOST_OBJECTS:,} objects and lists")


@contextmanager
def _naming_the_line(first_line: int) -> Iterator[None]:
    """Turn the JSON parser's errors into ours, with the line's number in the whole file."""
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
    """Return the document, or raise `RecursionError` as the parser would if it is too deep."""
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


# Parsing XML within limits.

MOST_XML_BYTES = 64 * 2**20
_MOST_XML_DEPTH = 100
_MOST_ELEMENTS = 2_000_000


def require_small_xml(size: int) -> None:
    if size > MOST_XML_BYTES:
        raise InvalidInputError(f"its XML is past the limit of {MOST_XML_BYTES >> 20} MiB")


def parse_xml(document: str | bytes) -> Element:
    """Return the root element, with namespace prefixes taken off all tags and attributes."""
    require_small_xml(len(document))
    builder, parser, depth, count = TreeBuilder(), expat.ParserCreate(), 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > _MOST_XML_DEPTH or count > _MOST_ELEMENTS:
            raise InvalidInputError(
                f"its XML is past the limit of {_MOST_XML_DEPTH} levels or "
                f"{_MOST_ELEMENTS:,} elements"
            )
        attributes = {_without_prefix(name): value for name, value in attributes.items()}
        builder.start(_without_prefix(tag), attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(_without_prefix(tag))

    def refuse_entity(*_: object) -> None:
        raise InvalidInputError("its XML declares an entity, and those are never expanded")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(document, True)
    except (expat.ExpatError, LookupError) as error:
        raise InvalidInputError(f"the XML is broken: {error}") from None
    return builder.close()


def _without_prefix(name: str) -> str:
    return name.rpartition(":")[2]
