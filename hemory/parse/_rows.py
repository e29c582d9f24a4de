"""What the parsers of all pages share: a header, groups of rows, and errors."""

import re
from datetime import datetime
from typing import Any

from hemory._tools.output import ERROR_PREFIX
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted
from hemory.parse import _records as records

_PAGING = r" \| more=(?:false|true \| cursor=(?P<cursor>\S+))"
WINDOW_FIELD = r"window=(?:all|(?P<start>\S+)~(?P<end>\S+))"


def raise_if_error(text: str) -> None:
    if error := re.fullmatch(rf"{ERROR_PREFIX}(\w+) — (.*)", text):
        raise records.ToolError(*error.groups())


def matched(pattern: str, row: str) -> re.Match[str]:
    match = re.fullmatch(pattern, row)
    if match is None:
        raise InvalidInputError(f"this is not a row of that tool's answer: {quoted(row)}")
    return match


def split_page(text: str, fields: str) -> tuple[re.Match[str], list[str]]:
    raise_if_error(text)
    header, *rows = text.split("\n")
    return matched(f"# {fields}{_PAGING}", header), rows


def grouped(rows: list[str], pattern: str) -> list[tuple[re.Match[str], list[str]]]:
    """Each `##` row with the rows under it."""
    groups: list[tuple[re.Match[str], list[str]]] = []
    for row in rows:
        if row.startswith("## ") or not groups:
            groups.append((matched(f"## {pattern}", row), []))
        else:
            groups[-1][1].append(row)
    return groups


def paging_of(header: re.Match[str]) -> dict[str, Any]:
    return {"more": header["cursor"] is not None, "cursor": header["cursor"]}


def window_of(header: re.Match[str]) -> dict[str, Any]:
    bounds = {"started_at": header["start"], "ended_at": header["end"]}
    return {
        name: None if bound in (None, "*") else datetime.fromisoformat(bound)
        for name, bound in bounds.items()
    }


def with_bars(header_text: str) -> str:
    return header_text.replace("¦", "|")


def take_note(rows: list[str]) -> str | None:
    """Remove the last row if it is a note, and return its words."""
    return rows.pop()[len("# note: ") :] if rows and rows[-1].startswith("# note: ") else None
