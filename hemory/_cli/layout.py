"""Laying a page out for a terminal, and highlighting what the person looked for.

Lines are broken between words only. A word that is wider than the terminal, such as a long path or
a cursor, stays whole on a line of its own, so that it can be copied.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

from attrs import frozen

from hemory._core.text import merged_ranges
from hemory._index.words import is_unspaced, plain
from hemory._search.highlighting import keyword_spans, split_at
from hemory._search.question import Question
from hemory._search.terms import kinship

# Columns aligned, and long text wrapped under itself.

_GAP = "  "
_NARROWEST_TEXT = 30  # columns. With less room beside its row, the text goes below the row
_INDENT = " " * 4  # of what has gone below its row
# What wrapping never breaks: a word, or one character of Chinese or Japanese with the punctuation
# that closes it. Each match includes its trailing spaces.
_UNIT = re.compile(r"[^\s\u2e80-\ua4cf\uff00-\uffef]+\s*|.[，。、！？：；）」』]*\s*")


def laid_out(rows: Iterable[str], width: int, highlight: Callable[[str], str] = str) -> str:
    """Align the rows' tab-separated columns, and wrap them to a terminal of this width.

    Rows with the same number of columns are aligned with each other, and `#` rows apart from the
    rest. A last column may have line breaks, and `highlight` may colour each wrapped piece of it.
    """
    table = [(row.startswith("#"), row.split("\t")) for row in rows]
    widths: defaultdict[tuple[bool, int, int], int] = defaultdict(int)
    for is_heading, (*cells, _) in table:
        for at, cell in enumerate(cells):
            column = is_heading, len(cells), at
            widths[column] = max(widths[column], width_of(cell))
    lines = []
    for is_heading, (*cells, text) in table:
        prefix = ""
        for at, cell in enumerate(cells):
            prefix += cell + " " * (widths[is_heading, len(cells), at] - width_of(cell)) + _GAP
        indent, pieces = width_of(prefix), _wrapped(text, width - width_of(prefix))
        is_cramped = len(pieces) > 1 and width - indent < _NARROWEST_TEXT
        if cells and (is_cramped or indent + max(map(width_of, pieces)) > width):
            above = _flowed(cells, width) if indent - len(_GAP) > width else [prefix.rstrip()]
            prefix, indent, pieces = _INDENT, len(_INDENT), _wrapped(text, width - len(_INDENT))
            if len(pieces) == 1 and width_of(above[-1] + _GAP + text) <= width:
                prefix = above.pop() + _GAP
            lines += above
        for piece in pieces:
            lines.append((prefix + (piece if is_heading else highlight(piece))).rstrip())
            prefix = " " * indent
    return "\n".join(lines)


def width_of(text: str) -> int:
    """Count the terminal columns that text takes: two for a wide character, none for an accent."""
    if text.isascii():
        return len(text)
    letters = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in letters)


def _flowed(cells: Sequence[str], width: int) -> list[str]:
    """Put columns that are too wide to align on several lines. A cell that fits one stays whole."""
    room = width - len(_INDENT)
    units = [piece + _GAP for cell in cells for piece in _wrapped(cell, room)]
    first, *others = _filled(units, room)
    return [first, *(_INDENT + line for line in others)]


def _wrapped(text: str, width: int) -> list[str]:
    """Wrap each line of a text. An indented line, as of code, goes on at the same indentation."""
    pieces = []
    for line in text.split("\n"):
        words = line.lstrip(" ")
        margin = " " * (len(line) - len(words))
        pieces += [margin + each for each in _filled(_UNIT.findall(words), width - len(margin))]
    return pieces


def _filled(units: Iterable[str], width: int) -> Iterator[str]:
    line, used = "", 0
    for unit in units:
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
    spans = keyword_spans(text, wanted.substrings)
    for word in re.finditer(r"[^\W_]+", text) if wanted.words else ():
        if any(kinship(each, plain(word[0]), is_english=True) for each in wanted.words):
            spans.append(word.span())
    pieces = split_at(text, merged_ranges(spans))
    pieces[1::2] = [f"{_ON}{piece}{_OFF}" for piece in pieces[1::2]]
    return "".join(pieces)
