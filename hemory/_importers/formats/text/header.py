"""The title and the date that stand above a text transcript."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from dateutil.parser import parse

from hemory._importers.files.nodes import Node
from hemory._importers.files.start_time import start_in_name
from hemory._importers.formats.text.rows import Row
from hemory._importers.transcript import usable_tags

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_SPELLED_DATE = re.compile(
    rf"(?:{_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)? {_MONTH}),? (?:19|20)\d\d"
    r"(?:(?:,| at| [-–|•])? \d\d?:\d\d(?::\d\d)?(?:\s?[AaPp][Mm])?)?"
)
_HALF_DAY = re.compile(r"\s*([上下])午\s*(\d\d?:\d\d(?::\d\d)?)")
_DATE_LABEL = re.compile(
    r"(?:[\w ]{0,20}(?:date|recorded|start(?:ed)?|time|when|日期|时间)\w{0,3}\W{1,4})?"
    r"(?:\w{3,6}day,? )?",
    re.I,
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
        if not _date_opening(row.text)
    )
    return next((Node(text).title() for text in titles if len(text) <= _LONGEST_TITLE), None)


def tags_in(front_matter: Sequence[str]) -> tuple[str, ...]:
    """Read YAML's `tags: [a, b]`, or a list with a dash before each."""
    field = re.search(r"^tags: *(.*(?:\n *- .+)*)", "\n".join(front_matter), re.I | re.M)
    items = re.split(r",|\n *- ", field[1]) if field else []
    return usable_tags([each.strip(" []'\"#") for each in items])


def _is_generic(heading: str) -> bool:
    return ": " not in heading and bool(_NO_TITLE.fullmatch(heading))


def date_in(lines: Sequence[str]) -> datetime | None:
    """Find a line that opens with a date, or with a label and a date. It may lack an offset."""
    in_title = [line.rpartition(" (")[2] for line in lines[:1]]
    return next(filter(None, map(_date_opening, [*lines[:30], *in_title])), None)


def _date_opening(line: str) -> datetime | None:
    label = _DATE_LABEL.match(line)
    text = line[label.end() if label else 0 :][:80]
    if spelled := _SPELLED_DATE.match(text):
        with suppress(ValueError, OverflowError):
            return parse(re.sub(" [-–|•] ", " ", spelled[0]))
    if not re.match(r"(?:19|20)\d\d[-/.年]", text):
        return None
    text = _HALF_DAY.sub(lambda half: f" {half[2]} {'AM' if half[1] == '上' else 'PM'}", text)
    return start_in_name(text.replace("/", "-"), None)
