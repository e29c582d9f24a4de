"""Laying a page out for a terminal, and highlighting what the person looked for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from attrs import frozen

from hemory._core.text import clean, find_folded, fold
from hemory._index.words import is_unspaced, plain
from hemory._search.question import Question
from hemory._search.terms import kinship

# Columns aligned, and long text wrapped under itself.

_GAP = "  "
_NARROWEST_TEXT = 30  # columns. With less room beside its row, the text goes below the row
_WRAPPED_REMARKS = ("# summary", "# claim:")
_INDENT = 4  # of text that has gone below its row
# What wrapping never breaks: a word of up to 30 characters, or else one character, such as a
# Chinese one. Each match includes its trailing spaces.
_UNIT = re.compile(r"[^\s\u2e80-\ud7ff\uff00-\uffef]{1,30}\s*|.\s*")


def laid_out(page: str, width: int, highlight: Callable[[str], str] = str) -> str:
    """Align a page's tab-separated columns, and wrap the last one to a terminal of this width.

    Rows with the same number of columns are aligned with each other, and `#` rows apart from the
    rest. `highlight` may colour each wrapped piece of a last column.
    """
    rows = [(row.startswith("#"), row.split("\t")) for row in page.split("\n")]
    widths: defaultdict[tuple[bool, int, int], int] = defaultdict(int)
    for is_heading, (*cells, _) in rows:
        for at, cell in enumerate(cells):
            column = is_heading, len(cells), at
            widths[column] = max(widths[column], width_of(cell))
    lines = []
    for is_heading, (*cells, text) in rows:
        if is_heading and not cells and not text.startswith(_WRAPPED_REMARKS):
            lines.append(text)  # not wrapped: it may hold a paging cursor, to be copied whole
            continue
        prefix = ""
        for at, cell in enumerate(cells):
            prefix += cell + " " * (widths[is_heading, len(cells), at] - width_of(cell)) + _GAP
        indent = width_of(prefix)
        if width - indent < min(_NARROWEST_TEXT, width_of(text)):
            lines.append(prefix.rstrip())
            prefix, indent = " " * _INDENT, _INDENT
        for piece in _wrapped(text, max(width - indent, 1)):
            lines.append(prefix + (piece if is_heading else highlight(piece)))
            prefix = " " * indent
    return "\n".join(lines)


def width_of(text: str) -> int:
    """Count the terminal columns that text takes: two for a wide character, none for an accent."""
    letters = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in letters)


def _wrapped(text: str, width: int) -> Iterator[str]:
    line, used = "", 0
    for unit in _UNIT.findall(text):
        if line and used + width_of(unit.rstrip()) > width:
            yield line.rstrip()
            line, used = "", 0
        line, used = line + unit, used + width_of(unit)
    yield line.rstrip()


# Showing a person where the rows of a page match what they looked for.

_ON, _OFF = "\x1b[1;31m", "\x1b[0m"  # bold red, and back to normal


@frozen
class Wanted:
    """What to highlight."""

    substrings: Sequence[str] = ()  # which match anywhere
    words: Sequence[str] = ()  # which match whole or inflected

    @classmethod
    def of(cls, substrings: Sequence[str], question: str) -> Self:
        words = Question.read(question).words
        return cls([*substrings, *filter(is_unspaced, words)], words)


def highlighted(text: str, wanted: Wanted) -> str:
    lit = {at for span in _matches(text, wanted) for at in span}
    marked = (f"{_ON}{letter}{_OFF}" if at in lit else letter for at, letter in enumerate(text))
    return "".join(marked).replace(_OFF + _ON, "")


def _matches(text: str, wanted: Wanted) -> Iterator[range]:
    """Give the offsets of each match in the text."""
    for word in re.finditer(r"[^\W_]+", text):
        if any(kinship(each, plain(word[0]), is_english=True) for each in wanted.words):
            yield range(*word.span())
    for needle in filter(None, (fold(clean(each)) for each in wanted.substrings)):
        stop = 0
        while needle in fold(text[stop:]):
            start = stop + find_folded(text[stop:], needle)
            # Folding changes the length of some text, such as `ß`, so the end has to be found too.
            ends = range(start + 1, len(text))
            stop = next((end for end in ends if needle in fold(text[start:end])), len(text))
            yield range(start, stop)
