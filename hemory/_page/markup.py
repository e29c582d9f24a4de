"""Turning stored text into HTML, and into shell commands, in which it stays text."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from html import escape
from typing import NamedTuple
from unicodedata import bidirectional

from hemory._core.localizer import MONTHS, WEEKDAYS
from hemory._search.highlighting import keyword_spans, split_at

_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)([^`]*)")
_PLAIN_WORD = re.compile(r"[\w./=-]+")  # means the same to every shell
_COLOURS = 10  # in `page.css`
_MOST_SHARES = 8  # people in a bar. The rest are added up


class Speaker(NamedTuple):
    """A person, a voice that has no name, or a role in a chat."""

    name: str
    ordinal: int | None = None  # which tells namesakes apart, and picks a colour. None for grey

    @property
    def colour(self) -> str:
        """The CSS class that gives an element this speaker's colour."""
        return "grey" if self.ordinal is None else f"c{self.ordinal % _COLOURS}"


OTHERS = Speaker("Others")


def marked(text: str, keywords: Sequence[str] = ()) -> str:
    """Escape text for an element's content, with the keywords in `<mark>`."""
    if not keywords:
        return escape(text, quote=False)
    pieces = [escape(each, quote=False) for each in split_at(text, keyword_spans(text, keywords))]
    pieces[1::2] = [f"<mark>{piece}</mark>" for piece in pieces[1::2]]
    return "".join(pieces)


def isolated(text: str, keywords: Sequence[str] = ()) -> str:
    """Escape a name or a title, so that its direction of writing does not affect its neighbours."""
    return f"<bdi>{marked(text, keywords)}</bdi>"


def direction_of(text: str) -> str:
    """Give `rtl` or `ltr` by the first letter, as `dir="auto"` would, but at no cost in opening."""
    kinds = (each for each in map(bidirectional, text) if each in ("L", "R", "AL"))
    return "ltr" if next(kinds, "L") == "L" else "rtl"


def prose(text: str, keywords: Sequence[str]) -> str:
    """Render a message's words. Of Markdown, only fenced code is set apart."""
    return "".join(
        f"<{tag}>{marked(block, keywords)}</{tag}>"
        for tag, lines in _blocks(text)
        if (block := "\n".join(lines).strip("\n"))
    )


def _blocks(text: str) -> Iterator[tuple[str, list[str]]]:
    """Split text at its fences, and give each block's lines with the tag that suits them."""
    opening, lines = "", list[str]()
    for line in text.split("\n"):
        fence = _FENCE.fullmatch(line)
        if fence and not opening:
            yield "p", lines
            yield "small", [fence[2].strip()]  # a language or a path
            opening, lines = fence[1], []
        elif fence and fence[1].startswith(opening) and not fence[2].strip():
            yield "pre", lines
            opening, lines = "", []
        else:
            lines.append(line)
    yield "pre" if opening else "p", lines


def share_bar(amounts: Counter[Speaker]) -> str:
    """Draw each speaker's share as a bar, with a legend."""
    total = amounts.total()
    ranked = [pair for pair in amounts.most_common() if pair[0] != OTHERS][:_MOST_SHARES]
    if rest := total - sum(amount for _, amount in ranked):
        ranked.append((OTHERS, rest))
    bar = "".join(f'<i class="{who.colour}" style="flex:{amount}"></i>' for who, amount in ranked)
    legend = "".join(
        f'<li class="{who.colour}">{isolated(who.name)} <span>{amount / total:.0%}</span></li>'
        for who, amount in ranked
    )
    return f'<div class="bar" aria-hidden="true">{bar}</div><ul class="legend">{legend}</ul>'


def month_name(day: date) -> str:
    """Write `June 2026`. `strftime` would follow the host's locale."""
    return f"{MONTHS[day.month - 1].title()} {day.year}"


def day_name(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()].title()}, {day.day} {month_name(day)}"


def shell_command(words: Sequence[str]) -> str | None:
    """Quote a command so that it is safe to paste. Return None if no quoting is safe everywhere.

    Inside single quotes, fish reads a backslash as an escape, and `cmd.exe` still runs what follows
    a `&`. An invisible character could make the command look like another.
    """
    odd = [word for word in words if not _PLAIN_WORD.fullmatch(word)]
    if any(os.name == "nt" or "\\" in word or not word.isprintable() for word in odd):
        return None
    return " ".join(shlex.quote(word) if word in odd else word for word in words)
