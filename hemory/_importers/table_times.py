"""The time columns of a table, whose header seldom says what they count.

Seconds and milliseconds differ a thousandfold, so at most one of them has people speak at a human
pace. Where neither does, the caller has to say.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal, NamedTuple

from hemory._importers.clock import LONGEST_SECONDS, clock_seconds
from hemory._values.errors import InvalidInputError
from hemory._values.instants import read_iso
from hemory._values.text import quoted

Unit = Literal["seconds", "milliseconds"]
Span = tuple[float | None, float | None]

_NUMBER = re.compile(r"\+?(\d[\d.,' ]{0,24}|[.,]\d{1,20})\s*(ms|s|sec|secs|seconds)?", re.ASCII)
_GROUPED = re.compile(r"\d{1,3}(?:([.,' ])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_MISSING = {"", "-", "na", "n/a", "nan", "null", "none"}
_HUMAN_PACE = (0.4, 90)  # letters a second
_EPOCH_SECONDS = 5e8  # a later start is a date, from 1985 on, and not an offset


class Cell(NamedTuple):
    line: int
    start: str
    end: str
    text: str


def read_times(
    cells: Sequence[Cell], unit: Unit | None, guessed: list[str]
) -> tuple[datetime | None, list[Span]]:
    """Each row's offsets, and the instant that they count from if the table has dates."""
    cells = [cell._replace(start=_tidy(cell.start), end=_tidy(cell.end)) for cell in cells]
    values = [value for cell in cells for value in (cell.start, cell.end) if value]
    if values and re.match(r"\d{4}-\d\d-\d\d", values[0]):
        return _dated(cells)
    as_seconds = _spans(cells, 1, grouped=False)
    bare = [value for value in values if clock_seconds(value) is None and not value[-1].isalpha()]
    if not bare:
        return None, as_seconds

    readings: list[tuple[Unit, list[Span]]] = [
        ("seconds", as_seconds),
        ("milliseconds", _spans(cells, 0.001, grouped=True)),
    ]
    if unit is None:
        unit = _likelier(cells, readings, has_fractions=not all(map(str.isdigit, bare)))
        guessed.append(
            f"that its times are {unit}; format='csv-seconds' or 'csv-milliseconds' says"
        )
    spans = dict(readings)[unit]
    first = min((start for start, _ in spans if start is not None), default=0)
    if not _EPOCH_SECONDS < first < LONGEST_SECONDS:
        return None, spans
    shifted = [(start and start - first, end and max(0, end - first)) for start, end in spans]
    return datetime.fromtimestamp(first, UTC), shifted


def _tidy(value: str) -> str:
    value = unicodedata.normalize("NFKC", value).strip(" []")
    return "" if value.lower() in _MISSING else value


def _likelier(
    cells: Sequence[Cell], readings: list[tuple[Unit, list[Span]]], *, has_fractions: bool
) -> Unit:
    (best, unit), (other, _) = sorted(
        ((_human_share(cells, spans), unit) for unit, spans in readings), reverse=True
    )
    if best >= 0.5 and best > other:
        return unit
    if has_fractions or readings[0][1] == readings[1][1]:
        return "seconds"
    raise InvalidInputError(
        f"line {cells[0].line}: the times could be seconds or milliseconds; say which with "
        "format='csv-seconds' or format='csv-milliseconds'"
    )


def _human_share(cells: Sequence[Cell], spans: list[Span]) -> float:
    """The share of rows that would be spoken at a human pace."""
    slowest, fastest = _HUMAN_PACE
    verdicts = []
    for cell, ((start, end), (following, _)) in zip(
        cells, pairwise([*spans, (None, None)]), strict=True
    ):
        end = following if end is None else end
        if start is not None and end is not None and end != start:
            verdicts.append(slowest <= len(cell.text) / (end - start) <= fastest)
    return sum(verdicts) / len(verdicts) if verdicts else 0


def _spans(cells: Sequence[Cell], scale: float, *, grouped: bool) -> list[Span]:
    return _each_time(cells, lambda value: _seconds(value, scale, grouped))


def _seconds(value: str, scale: float, grouped: bool) -> float | None:
    match = _NUMBER.fullmatch(value)
    if match is None:
        return clock_seconds(value)
    digits = match[1].strip()
    scale = {None: scale, "ms": 0.001}.get(match[2], 1)
    # "2,000" is two thousand as milliseconds, and two as seconds, so both read it alike.
    groups = _GROUPED.fullmatch(digits)
    if groups and (grouped or len(re.findall(r"\D", digits)) > 1 or groups[1] in "' "):
        digits = digits.replace(groups[1], "")
    try:
        return float(digits.replace(",", ".")) * scale
    except ValueError:
        return None


def _dated(cells: Sequence[Cell]) -> tuple[datetime, list[Span]]:
    moments = list(filter(None, (read_iso(value) for c in cells for value in (c.start, c.end))))
    alike = [each for each in moments if (each.tzinfo is None) == (moments[0].tzinfo is None)]
    origin = min(alike, default=datetime.fromtimestamp(0, UTC))

    def offset(value: str) -> float | None:
        moment = read_iso(value)
        comparable = moment and (moment.tzinfo is None) == (origin.tzinfo is None)
        return (moment - origin).total_seconds() if moment and comparable else None

    return origin, _each_time(cells, offset)


def _each_time(cells: Sequence[Cell], read: Callable[[str], float | None]) -> list[Span]:
    def checked(cell: Cell, value: str) -> float | None:
        seconds = read(value) if value else None
        if value and seconds is None:
            raise InvalidInputError(
                f"line {cell.line}: {quoted(value)} is not a time like the others; expected a "
                "number, H:MM:SS or ISO 8601"
            )
        return seconds

    return [(checked(cell, cell.start), checked(cell, cell.end)) for cell in cells]
