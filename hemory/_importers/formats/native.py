"""hemory's own format: JSON Lines with a recording on each line, as `Recording.from_dict` takes it.

    {"id": "standup", "started_at": "2025-03-04T09:00:00Z", "lines": [
      {"start": 0.0, "end": 1.2, "speaker": "ana", "text": "Hello."}]}

The file is streamed, so it may have any size. A JSON list of the same objects is read too.
"""

from collections.abc import Iterator
from typing import Any

from hemory._core.errors import InvalidInputError
from hemory._core.recording import Recording
from hemory._importers.documents import Node, parse_json
from hemory._importers.parsed import Native
from hemory._importers.source import Source
from hemory._transcripts.export import HEADER_TYPE


def recognises(source: Source) -> bool:
    return _is_json_lines(source) or any(_is_native(item) for item in source.first_items[:1])


def read(source: Source) -> Iterator[Native]:
    for where, fields in _entries(source):
        if Node(fields)["type"].value == HEADER_TYPE:
            raise InvalidInputError("this is the export of a whole vault; restore it instead")
        try:
            yield Native(where, Recording.from_dict(fields))
        except InvalidInputError as error:
            raise InvalidInputError(f"{where}: {error}") from None


def _entries(source: Source) -> Iterator[tuple[str, Any]]:
    """Yield `(location, parsed JSON)` for each recording. The location is for error messages."""
    if not _is_json_lines(source) and source.first_items:
        yield from ((node.path or "line 1", node.value) for node in source.items())
        return
    for number, row in source.rows():
        if row.strip():
            yield f"line {number}", parse_json(row, number)


def _is_json_lines(source: Source) -> bool:
    try:
        row = source.first_row if source.opening.startswith("{") else ""
        # The row may be all of another format's file, which need not be parsed to rule it out.
        return ('"lines"' in row or HEADER_TYPE in row) and _is_native(Node(parse_json(row)))
    except InvalidInputError:
        return False


def _is_native(node: Node) -> bool:
    """Whether the object looks like a recording, or like the first line of a vault export.

    An export cannot be imported. It is recognised only so that `read` can raise an error that tells
    the user to load it with `hemory restore`.
    """
    return (node.has("lines") and node.has("id", "started_at")) or node["type"].value == HEADER_TYPE
