"""The time columns of a table, whose header seldom says what they count.

Seconds and milliseconds differ a thousandfold, so at most one of them has people speak at a human
pace. Where neither does, the caller has to say.
"""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from hemory._importers.files.source import Source
from hemory._importers.formats.table.columns import Unit
from hemory._importers.speech.clock import (
    are_times_of_day,
    with_frames_as_fractions,
    written_seconds,
)
from hemory._importers.speech.dates import DATE, WEEKDAY, has_clock
from hemory._importers.transcript import Transcript, Utterance
from hemory._values.errors import InvalidInputError
from hemory._values.instants import LONGEST_SECONDS
from hemory._values.text import quoted

Span = tuple[float | None, float | None]

_NUMBER = re.compile(
    r"\+?([\d.,][\d.,' ]{0,24}(?:[eE][-+]?\d\d?)?)\s*(ms|s|sec|secs|seconds)?", re.ASCII
)
_GROUPED = re.compile(r"\d{1,3}(?:([.,' ])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_MISSING = {"", "-", "na", "n/a", "nan", "null", "none"}
_HUMAN_PACE = (0.4, 90)  # letters a second
_DAY_OF_WEEK = re.compile(f"^{WEEKDAY}", re.IGNORECASE)
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")


class Row(NamedTuple):
    line: int
    text: str = ""
    start: str = ""
    end: str = ""
    speaker: str = ""
    date: str = ""


def timed(rows: Sequence[Row], unit: Unit | None, source: Source) -> Transcript:
    """Give each row its offsets, or its date. A time that is broken costs its row only that."""
    rows = _with_plain_times(rows, source)
    starts = [row.start for row in rows if row.start]
    if 2 * sum(map(_is_date, starts)) > len(starts):
        rows = [row._replace(date=row.start, start="") for row in rows]
    elif not 2 * sum(_is_date(row.date) for row in rows) > sum(bool(row.date) for row in rows):
        rows = [row._replace(date="") for row in rows]
    is_dated = any(row.date for row in rows)
    if is_dated and _are_clocks(rows):
        rows = [_with_time_in_date(row) for row in rows]
    offsets = [row._replace(end="") if _is_date(row.end) else row for row in rows]
    spans, chosen = _offsets(offsets, unit, source.guessed)
    said = []
    for row, (start, end) in zip(rows, spans, strict=True):
        date, end_date = (each if _is_date(each) else "" for each in (row.date, row.end))
        if bad := (row.start if start is None else "") or (row.date if not date else ""):
            source.broken_times.append(
                f"line {row.line}: {quoted(bad)} is not a time like the others; expected a "
                "number, H:MM:SS or a date"
            )
        if chosen == "days" and start and start > 20_000 * 86_400:
            date, end_date = (_spreadsheet_date(each) for each in (start, end))
            start = end = None
        said.append(Utterance(row.text, start, end, row.speaker, date=date, end_date=end_date))
    return Transcript(said, has_times_of_day=not is_dated and are_times_of_day(starts))


def _is_date(value: str) -> bool:
    return bool(DATE.fullmatch(value)) and not value.replace(".", "", 1).isdigit()


def _are_clocks(rows: Sequence[Row]) -> bool:
    """Whether the starts beside the dates are times of day. Offsets would begin near zero."""
    first = next((row for row in rows if row.start), rows[0])
    if has_clock(first.date):
        return len({row.date for row in rows}) > 1
    return bool(re.match(r"(?!0?0:\d\d$)\d\d?:\d\d(?![.,])", first.start))


def _with_time_in_date(row: Row) -> Row:
    if has_clock(row.date) or not row.start:
        return row._replace(start="", end="")
    return row._replace(
        date=f"{row.date} {row.start}", start="", end=row.end and f"{row.date} {row.end}"
    )


def _spreadsheet_date(seconds: float | None) -> str:
    is_date = seconds is not None and seconds < LONGEST_SECONDS
    return str(_SPREADSHEET_EPOCH + timedelta(seconds=round(seconds or 0, 3))) if is_date else ""


def _with_plain_times(rows: Sequence[Row], source: Source) -> list[Row]:
    """Turn frames into fractions, and leave out a last row that has words where its time goes."""
    rows = [r._replace(start=_tidy(r.start), end=_tidy(r.end), date=_day(r.date)) for r in rows]
    if len(rows) > 1 and rows[-1].start and not any(map(str.isdigit, rows[-1].start)):
        stray = rows.pop()
        source.skipped.append(f"line {stray.line}, which has no time: {quoted(stray.text)}")
    plain, rate = with_frames_as_fractions(value for r in rows for value in (r.start, r.end))
    if plain:
        source.guessed.append(f"that its timecodes have {rate} frames a second")
    return [
        r._replace(start=plain.get(r.start, r.start), end=plain.get(r.end, r.end)) for r in rows
    ]


def _offsets(rows: Sequence[Row], unit: Unit | None, guessed: list[str]) -> tuple[list[Span], str]:
    """Give each row's times in seconds, and what the table's numbers count."""
    readings = {"seconds": _spans(rows, 1, grouped=False)}
    values = (value for row in rows for value in (row.start, row.end))
    bare = [each for each in values if _NUMBER.fullmatch(each) and not each[-1].isalpha()]
    if not bare:
        return readings["seconds"], "seconds"
    readings["milliseconds"] = _spans(rows, 0.001, grouped=True)
    has_fractions = not all(map(str.isdigit, bare))
    if has_fractions:  # a spreadsheet may have saved its times as parts of a day
        readings["days"] = _spans(rows, 86_400, grouped=False)
    since_1970 = {10: "seconds", 13: "milliseconds"}.get(len(bare[0].partition(".")[0]))
    chosen = unit or since_1970 or _likelier(rows, readings, has_fractions=has_fractions)
    if unit is None:
        guessed.append(f"that its times are {chosen}")
    return readings[chosen], chosen


def _day(value: str) -> str:
    """A spreadsheet may have saved a date as its number."""
    if re.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?", value):
        return _spreadsheet_date(float(value.replace(",", ".")) * 86_400).removesuffix(" 00:00:00")
    return _tidy(value)


def _tidy(value: str) -> str:
    value = unicodedata.normalize("NFKC", value).strip(" []()")
    return "" if value.lower() in _MISSING else _DAY_OF_WEEK.sub("", value)


def _likelier(rows: Sequence[Row], readings: dict[str, list[Span]], *, has_fractions: bool) -> str:
    shares = [(_human_share(rows, spans), unit) for unit, spans in readings.items()]
    (best, unit), (other, _), *_ = sorted(shares, reverse=True)
    if best >= 0.5 and best > other:
        return unit
    if has_fractions or readings["seconds"] == readings["milliseconds"]:
        return "seconds"
    raise InvalidInputError(
        f"line {rows[0].line}: the times could be seconds or milliseconds; say which with "
        "format='csv-seconds' or format='csv-milliseconds'"
    )


def _human_share(rows: Sequence[Row], spans: list[Span]) -> float:
    """The share of rows that would be spoken at a human pace."""
    slowest, fastest = _HUMAN_PACE
    verdicts = []
    for row, ((start, end), (following, _)) in zip(
        rows, pairwise([*spans, (None, None)]), strict=True
    ):
        end = following if end is None else end
        if start is not None and end is not None and end != start:
            verdicts.append(slowest <= len(row.text) / (end - start) <= fastest)
    return sum(verdicts) / len(verdicts) if verdicts else 0


def _spans(rows: Sequence[Row], scale: float, *, grouped: bool) -> list[Span]:
    return [(_seconds(r.start, scale, grouped), _seconds(r.end, scale, grouped)) for r in rows]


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
