"""The native JSON Lines, streamed. A JSON list of the same recordings is read too."""

from collections.abc import Iterator
from typing import Any

from hemory._archive.export import HEADER_TYPE
from hemory._importers.nodes import Node
from hemory._importers.source import Source, parse_json
from hemory._values.errors import InvalidInputError
from hemory._values.recording import Recording


def recognises(source: Source) -> bool:
    return _is_streamed(source) or _is_native(source.json) or _is_native(source.json.first_item())


def read(source: Source) -> Iterator[tuple[str, Recording]]:
    for where, fields in _entries(source):
        if Node(fields)["type"].value == HEADER_TYPE:
            raise InvalidInputError("this is the export of a whole vault; restore it instead")
        try:
            yield where, Recording.from_dict(fields)
        except InvalidInputError as error:
            raise InvalidInputError(f"{where}: {error}") from None


def _entries(source: Source) -> Iterator[tuple[str, Any]]:
    if not _is_streamed(source) and source.json:
        yield from ((node.path or "line 1", node.value) for node in source.json.one_or_many())
        return
    for number, row in source.rows():
        if row.strip():
            yield f"line {number}", parse_json(row, number)


def _is_streamed(source: Source) -> bool:
    try:
        return source.first_row.startswith("{") and _is_native(Node(parse_json(source.first_row)))
    except InvalidInputError:
        return False


def _is_native(node: Node) -> bool:
    return (node.has("lines") and node.has("id", "started_at")) or node["type"].value == HEADER_TYPE
