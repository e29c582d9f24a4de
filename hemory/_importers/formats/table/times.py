"""The time columns of a table, whose header seldom says what they count.

Seconds and milliseconds differ a thousandfold, so at most one of them has people speak at a human
pace. Where neither does, the caller has to say.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

from hemory._importers.files.source import Source
from hemory._importers.formats.table.dates import is_date, read_dates
from hemory._importers.speech.clock import clock_seconds, with_frames_as_fractions, written_seconds
from hemory._values.errors import InvalidInputError
from hemory._values.instants import LONGEST_SECONDS
from hemory._values.text import quoted

Unit = Literal["seconds", "milliseconds"]
Span = tuple[float | None, float | None]

_NUMBER = re.compile(
    r"\+?([\d.,][\d.,' ]{0,24}(?:[eE][-+]?\d\d?)?)\s*(ms|s|sec|secs|seconds)?", re.ASCII
)
_GROUPED = re.compile(r"\d{1,3}(?:([.,' ])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_MISSING = {"", "-", "na", "n/a", "nan", "null", "none"}
_HUMAN_PACE = (0.4, 90)  # letters a second
_EPOCH_SECONDS = 5e8  # a later start is a date, from 1985 on, and not an offset
_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")


class Cell(NamedTuple):
    line: int
    start: str
    end: str
    text: str


def with_plain_times(cells: Sequence[Cell], source: Source) -> list[Cell]:
    """Turn frames into fractions, and leave out a last row that has words where its time goes."""
    cells = [cell._replace(start=_tidy(cell.start), end=_tidy(cell.end)) for cell in cells]
    if len(cells) > 1 and cells[-1].start and not any(map(str.isdigit, cells[-1].start)):
        stray = cells.pop()
        source.skipped.append(f"line {stray.line}, which has no time: {quoted(stray.text)}")
    plain, rate = with_frames_as_fractions(value for cell in cells for value in cell[1:3])
    if plain:
        source.guessed.append(f"that its timecodes have {rate} frames a second")
    return [
        cell._replace(start=plain.get(cell.start, cell.start), end=plain.get(cell.end, cell.end))
        for cell in cells
    ]


def read_times(
    cells: Sequence[Cell], unit: Unit | None, guessed: list[str]
) -> tuple[datetime | None, list[Span]]:
    """Each row's offsets, and the instant that they count from if the table has dates."""
    values = [value for cell in cells for value in (cell.start, cell.end) if value]
    if values and is_date(values[0]):
        return _dated(cells, read_dates(values, cells[0].line))
    readings = {"seconds": _spans(cells, 1, grouped=False)}
    bare = [value for value in values if clock_seconds(value) is None and not value[-1].isalpha()]
    if not bare:
        return None, readings["seconds"]

    readings["milliseconds"] = _spans(cells, 0.001, grouped=True)
    has_fractions = not all(map(str.isdigit, bare))
    if has_fractions:  # a spreadsheet may have saved its times as parts of a day
        readings["days"] = _spans(cells, 86_400, grouped=False)
    chosen = unit or _likelier(cells, readings, has_fractions=has_fractions)
    if unit is None:
        guessed.append(f"that its times are {chosen}")
    spans = readings[chosen]
    first = min((start for start, _ in spans if start is not None), default=0)
    if not _EPOCH_SECONDS < first < LONGEST_SECONDS:
        return None, spans
    shifted = [(start and start - first, end and max(0, end - first)) for start, end in spans]
    epoch = _SPREADSHEET_EPOCH if chosen == "days" else _UNIX_EPOCH
    return epoch + timedelta(seconds=round(first, 3)), shifted


def _tidy(value: str) -> str:
    value = unicodedata.normalize("NFKC", value).strip(" []")
    return "" if value.lower() in _MISSING else value


def _likelier(
    cells: Sequence[Cell], readings: dict[str, list[Span]], *, has_fractions: bool
) -> str:
    shares = [(_human_share(cells, spans), unit) for unit, spans in readings.items()]
    (best, unit), (other, _), *_ = sorted(shares, reverse=True)
    if best >= 0.5 and best > other:
        return unit
    if has_fractions or readings["seconds"] == readings["milliseconds"]:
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
        return written_seconds(value)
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


def _dated(cells: Sequence[Cell], moments: dict[str, datetime]) -> tuple[datetime, list[Span]]:
    # Times with and without an offset cannot be compared, so the first sets the kind.
    naive = [moment.tzinfo is None for moment in moments.values()]
    alike = {value: at for value, at in moments.items() if (at.tzinfo is None) == naive[0]}
    origin = min(alike.values(), default=_UNIX_EPOCH)
    offsets = {value: (moment - origin).total_seconds() for value, moment in alike.items()}
    return origin, _each_time(cells, offsets.get)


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
