"""Laying a page out for a terminal: columns aligned, and long text wrapped under itself."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator

_GAP = "  "
_NARROWEST_TEXT, _INDENT = 30, 4  # with less room than the first, text goes below its row
_UNIT = re.compile(r"[^\s\u2e80-\ud7ff\uff00-\uffef]{1,30}\s*|.\s*")  # which is never broken


def laid_out(page: str, width: int, mark: Callable[[str], str] = str) -> str:
    """`mark` may colour a piece of the last column. Rows of as many columns share their widths."""
    rows = [row.split("\t") for row in page.split("\n")]
    widths: defaultdict[tuple[bool, int, int], int] = defaultdict(int)
    for cells in rows:
        for at, cell in enumerate(cells[:-1]):
            place = cells[0].startswith("#"), len(cells), at
            widths[place] = max(widths[place], width_of(cell))
    lines = []
    for *cells, text in rows:
        is_heading = [*cells, text][0].startswith("#")
        if is_heading and not cells and not text.startswith("# summary"):
            lines.append(text)  # a cursor in it has to be copied whole
            continue
        pads = (widths[is_heading, len(cells) + 1, at] - width_of(c) for at, c in enumerate(cells))
        lead = "".join(cell + " " * pad + _GAP for cell, pad in zip(cells, pads, strict=True))
        indent = width_of(lead)
        if width - indent < min(_NARROWEST_TEXT, width_of(text)):
            lines.append(lead.rstrip())
            lead, indent = " " * _INDENT, _INDENT
        for piece in _wrapped(text, max(width - indent, 1)):
            lines.append(lead + (piece if is_heading else mark(piece)))
            lead = " " * indent
    return "\n".join(lines)


def width_of(text: str) -> int:
    letters = (each for each in text if not unicodedata.combining(each))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in letters)


def _wrapped(text: str, width: int) -> Iterator[str]:
    line, used = "", 0
    for unit in _UNIT.findall(text):
        if line and used + width_of(unit.rstrip()) > width:
            yield line.rstrip()
            line, used = "", 0
        line, used = line + unit, used + width_of(unit)
    yield line.rstrip()
