"""The title and the date that stand above a text transcript."""

import re
from collections.abc import Sequence
from itertools import chain

from hemory._importers.files.nodes import Node
from hemory._importers.formats.text.rows import Row
from hemory._importers.speech.dates import DATE, WEEKDAY, dates_in, has_clock
from hemory._importers.speech.segments import ends_sentence
from hemory._importers.transcript import usable_tags

_DATE_LABEL = re.compile(
    r"(?:[\w ]{0,20}(?:date|datum|fecha|data|recorded|start(?:ed)?|time|when|日期|时间|日時|일시)"
    rf"(?:\w{{0,3}}| on| at)[^\w]{{1,4}})?{WEEKDAY}(?:[^\W\d]{{2,10}}\.?, )?",
    re.I,
)
_TIME_FIELD = re.compile(
    r"(?i)(?:start |meeting )?(?:time|start|uhrzeit|heure|hora|时间)[:：]\s*(?=\d)"
)
_TITLE_FIELD = re.compile(r"^(?:title|meeting|subject|topic): *(.+(?:\n +.+)*)", re.I | re.M)
_NO_TITLE = re.compile(
    r"\W*(?:transcript|notes|summary)\W*|[(\[].*|.*[:：.。]|.*: .*|\W*\d[\d\W]*", re.I
)
_LONGEST_TITLE = 150


def title_in(front_matter: Sequence[str], above: Sequence[Row]) -> str | None:
    if field := _TITLE_FIELD.search("\n".join([*front_matter, *(row.text for row in above[:10])])):
        return Node(field[1].strip().lstrip(">|-").strip("'\"")).title()
    headings = [row for row in above[:3] if row.kind == "heading" and not _is_generic(row.text)]
    opening = [row for row in above[:1] if not _NO_TITLE.fullmatch(row.text)]
    titles = (
        row.text.removesuffix(" - Transcript")
        for row in [*headings, *opening]
        if not _is_a_date(row.text)
    )
    return next((Node(text).title() for text in titles if len(text) <= _LONGEST_TITLE), None)


def tags_in(front_matter: Sequence[str]) -> tuple[str, ...]:
    """Read YAML's `tags: [a, b]`, or a list with a dash before each."""
    field = re.search(r"^tags: *(.*(?:\n *- .+)*)", "\n".join(front_matter), re.I | re.M)
    items = re.split(r",|\n *- ", field[1]) if field else []
    return usable_tags([each.strip(" []'\"#") for each in items])


def _is_generic(heading: str) -> bool:
    return ": " not in heading and bool(_NO_TITLE.fullmatch(heading))


def date_in(lines: Sequence[str]) -> str:
    """Find a line that opens with a date, or with a label and a date, or else a title with one."""
    opening = (line[label.end() :] for line in lines[:30] if (label := _DATE_LABEL.match(line)))
    in_title = (
        date
        for line in lines[:1]
        if len(line) <= _LONGEST_TITLE and not ends_sentence(line)
        for date in dates_in(line)
    )
    date = next((found[0] for text in chain(opening, in_title) if (found := DATE.match(text))), "")
    times = (line[field.end() :] for line in lines[:30] if (field := _TIME_FIELD.match(line)))
    if date and not has_clock(date) and has_clock(both := f"{date} {next(times, '')}"):
        return both
    return date


def _is_a_date(line: str) -> bool:
    label = _DATE_LABEL.match(line)
    return bool(DATE.match(line, label.end() if label else 0))
