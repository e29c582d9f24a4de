"""Talking to a terminal: printing, asking, showing progress, and laying out pages.

Stored text comes from files and chats that anyone may have written, and a control code in it could
move the cursor or rewrite the screen. So all such text goes through `visible`, which escapes those
codes. Colour and progress lines are written only to a terminal, never to a pipe.
"""

import io
import json
import os
import re
import shutil
import signal
import sys
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import methodcaller
from typing import Any, TextIO

from attrs import frozen

from hemory._core.text import STEERING, clean, find_folded, fold, inert_json
from hemory._index.words import is_unspaced, plain
from hemory._search.question import Question
from hemory._search.terms import kinship


def prepare_streams() -> None:
    """Write UTF-8, unless a terminal has its own encoding. Escape what that cannot encode."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            keeps_encoding = stream.isatty() and stream.encoding != "ascii"
            stream.reconfigure(
                encoding=None if keeps_encoding else "utf-8", errors="backslashreplace"
            )


def say(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """Print text safely, by default to standard output."""
    print(visible(text), file=stream or sys.stdout, end=end)


def visible(text: str) -> str:
    """Replace each character that could steer a terminal with an escape such as `\\x1b`."""
    return STEERING.sub(lambda code: _escape(ord(code[0])), text)


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def say_json(value: object) -> None:
    """Print one line of JSON, with dates and times in ISO 8601."""
    text = json.dumps(value, ensure_ascii=False, default=methodcaller("isoformat"))
    print(inert_json(text))


def has_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def remark(text: str) -> None:
    """Print one line on standard error."""
    say(one_line(text), sys.stderr)


def one_line(text: str) -> str:
    return "\\n".join(text.splitlines())


def progress(text: str) -> None:
    """Show a status line that the next one overwrites, on a terminal only. Empty text clears it."""
    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K")  # go to the start of the line, and erase it
        say(one_line(text)[: shutil.get_terminal_size().columns - 1], sys.stderr, end="")
        sys.stderr.flush()


@contextmanager
def working(what: str) -> Iterator[None]:
    """On a terminal, show the elapsed seconds while the block runs, in place of a progress bar."""
    done = threading.Event()

    def count_seconds() -> None:
        seconds = 0
        while not done.wait(1):
            seconds += 1
            progress(f"{what}… {seconds} s")
        if seconds:
            progress("")

    counter = threading.Thread(target=count_seconds, daemon=True)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()


def ask(question: str) -> str | None:
    """Read a person's answer. It is None if their input has ended."""
    sys.stdout.flush()
    say(f"{question} ", sys.stderr, end="")
    sys.stderr.flush()
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        say("", sys.stderr)  # no terminal has echoed a line break
    return answer.strip() if answer else None


def agrees(question: str) -> bool:
    return (ask(f"{question}\nGo ahead? [y/N]") or "").lower() in ("y", "yes")


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Let `kill` end the block as Ctrl-C would, so that a half-written file is removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


# Laying a page out for a terminal: columns aligned, and long text wrapped under itself.

_GAP = "  "
_NARROWEST_TEXT = 30  # columns. With less room beside its row, the text goes below the row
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
        if is_heading and not cells and not text.startswith("# summary"):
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


def words_of(arguments: Mapping[str, Any]) -> Wanted:
    """Find what to highlight from a tool's `keywords` or `query`."""
    words = Question.read(arguments.get("query") or "").words
    return Wanted([*(arguments.get("keywords") or ()), *filter(is_unspaced, words)], words)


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
