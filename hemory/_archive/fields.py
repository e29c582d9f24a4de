"""Checking the fields of an export's rows, which may have been edited."""

from collections.abc import Mapping
from types import UnionType
from typing import Any

from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

Row = Mapping[str, Any]


def field_in(row: object, name: str, kind: type | UnionType) -> Any:
    value = row.get(name) if isinstance(row, dict) else None
    if not isinstance(value, kind):
        raise InvalidInputError(f"{name} is missing or malformed: {quoted(value)}")
    return value


def ensure(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidInputError(problem)


def count_in(row: Row, name: str) -> int:
    count: int = field_in(row, name, int)
    ensure(0 <= count < 2**31, f"{name} is out of range")
    return count


def are_numbers(given: object, allowed: range) -> bool:
    return isinstance(given, list) and all(type(n) is int and n in allowed for n in given)
