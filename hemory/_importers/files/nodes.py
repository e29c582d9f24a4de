"""Walking a JSON document, with errors that say where in it the fault is."""

import math
from datetime import datetime
from functools import lru_cache
from typing import Any

from hemory._importers.speech.clock import clock_seconds
from hemory._importers.speech.segments import without_colours
from hemory._values.errors import InvalidInputError
from hemory._values.instants import LONGEST_SECONDS, read_instant, read_iso
from hemory._values.limits import TITLE_LENGTH
from hemory._values.text import clean, quoted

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
