"""When a recording began, and how dates and times of day become offsets from that start.

A start that the caller or the file states comes first. Without one, `inferred_start` looks in the
file's name, its header and its folder's name. The file's modification time is the last resort.

A date that can mean only one thing is used. One that can mean two, such as `05/06/2026`, is an
error that names both, unless another date settles it.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal, NamedTuple

from attrs import evolve

from hemory._core.errors import InvalidInputError, import_advice, option
from hemory._core.text import quoted
from hemory._importers.contents import Content
from hemory._importers.dates import DAY, dates_in, readings_of
from hemory._importers.parsed import Utterance

_SLACK = timedelta(hours=1)  # how far a time may be out of order and still be of the same day
_SINCE_1970 = 5e8  # seconds. A later start is a date, from 1985 on, and not an offset
_LONGEST_WAIT = timedelta(hours=6)  # from the start of a meeting to its first words


def start_in_name(name: str, zone: tzinfo) -> datetime | None:
    """Return the first date in the name of a file or folder, unless it is ambiguous."""
    with suppress(InvalidInputError):
        _, readings = _first_date(dates_in(name), zone)
        if len(readings) == 1:
            return readings[0]
    return None


def _first_date(candidates: Iterable[str], zone: tzinfo) -> tuple[str, list[datetime]]:
    """Return the first candidate that is a real date, and the one or two moments it may mean."""
    for written in candidates:
        if readings := readings_of(written, zone).possible:
            return written, readings
    return "", []


def _ambiguous_date(written: str, readings: Iterable[datetime]) -> InvalidInputError:
    both = " or ".join(each.isoformat(timespec="seconds") for each in readings)
    advice = import_advice(f"say which with {option('started_at')}")
    return InvalidInputError(
        f"{quoted(written)} could have the day or the month first, and be {both}; {advice}"
    )


# Where a start was found. The three in the middle are printed in the report as they stand.
StartSource = Literal["stated", "the file's name", "its header", "its folder's name", "modified"]


class Start(NamedTuple):
    """When a recording began, and how that is known."""

    at: datetime
    source: StartSource

    @property
    def is_guess(self) -> bool:
        """Whether the start is too unsure to tell one recording from another.

        That holds for a modification time, and for a folder that is named for a day with no time,
        since the folder may only be a backup made on that day.
        """
        is_loose = self.source == "its folder's name" and not _has_time(self.at)
        return is_loose or self.source == "modified"


def inferred_start(content: Content, in_header: str, zone: tzinfo) -> Start:
    """Find the start of a file that states none, from its name, its header or its folder's name.

    The first of those with an unambiguous date gives the day. If that has no time of day, another
    with the same day may add it: `2026-03-05.txt` headed `5 March 2026 14:00` starts at 14:00.
    """
    folder = (content.path.absolute() if content.is_on_disk else content.path).parent
    own_dates: dict[StartSource, tuple[str, list[datetime]]] = {
        "the file's name": _first_date(dates_in(content.path.name), zone),
        "its header": _first_date([in_header], zone),
    }
    candidates = [
        Start(readings[0], source)
        for source, (_, readings) in own_dates.items()
        if len(readings) == 1
    ]
    if at := start_in_name(folder.name, zone):
        candidates.append(Start(at, "its folder's name"))
    # An ambiguous date counts if another confirms one of its readings. Otherwise it is an error,
    # unless the file's name or header has an unambiguous date.
    for source, (written, readings) in own_dates.items():
        if len(readings) > 1:
            days = {each.at.date() for each in candidates}
            confirmed = [Start(each, source) for each in readings if each.date() in days]
            if not confirmed and not any(each.source in own_dates for each in candidates):
                raise _ambiguous_date(written, readings)
            candidates += confirmed
    if not candidates:
        return Start(datetime.fromtimestamp(content.modified, UTC), "modified")
    that_day = (each for each in candidates if each.at.date() == candidates[0].at.date())
    return next((each for each in that_day if _has_time(each.at)), candidates[0])


def offsets_from_dates(
    said: Sequence[Utterance], zone: tzinfo, stated: datetime | None, in_name: datetime | None
) -> tuple[list[Utterance], datetime] | None:
    """Turn dates, or seconds since 1970, into offsets. Return the speech and its start.

    `stated` is the start that the caller or the file states, and `in_name` the date in the file's
    name. Returns None if the speech has no such times.
    """
    starts = [each.start for each in said if each.start is not None]
    if dates := [each.date for each in said if each.date]:
        moments = _moments(dates, zone, stated or in_name)
        said = [_since_1970(each, moments.get(each.date), zone) for each in said]
    elif 2 * sum(start > _SINCE_1970 for start in starts) > len(starts):
        # Most times count from 1970, so the few that do not are broken.
        said = [
            each if (each.start or 0) > _SINCE_1970 else evolve(each, start=None, end=None)
            for each in said
        ]
    else:
        return None
    starts = [each.start for each in said if each.start is not None]
    if not starts:
        raise InvalidInputError(f"there is no such date as {quoted(max(dates))}")
    first = datetime.fromtimestamp(min(starts), UTC)
    # If the stated start is shortly before the first words, every line keeps its own time. Any
    # other stated start moves all the lines, so that the first begins then.
    wait = _LONGEST_WAIT if stated and _has_time(stated) else timedelta(days=1)
    origin = stated if stated and timedelta(0) <= first - stated < wait else first

    def offset(seconds: float | None) -> float | None:
        return None if seconds is None else max(0, round(seconds - origin.timestamp(), 3))

    moved = [evolve(each, start=offset(each.start), end=offset(each.end)) for each in said]
    return moved, stated or origin


def _moments(dates: Sequence[str], zone: tzinfo, hint: datetime | None) -> dict[str, datetime]:
    """Read all of a file's dates either day first or month first, and leave out impossible ones.

    The order under which more of the dates exist wins. If that ties, the one that includes the day
    of `hint` wins, and then the one that runs forwards in time. A tie in all three is an error.
    """
    readings = {written: readings_of(written, zone) for written in dates}
    day_first = {written: each.day_first for written, each in readings.items() if each.day_first}
    month_first = {
        written: each.month_first for written, each in readings.items() if each.month_first
    }

    def merit(order: dict[str, datetime]) -> tuple[int, bool, bool]:
        days = [each.date() for each in order.values()]
        is_hinted = hint is not None and hint.date() in days
        return len(days), is_hinted, days == sorted(days)

    if day_first != month_first and merit(day_first) == merit(month_first):
        for written, each in readings.items():
            if each.day_first != each.month_first:
                raise _ambiguous_date(written, each.possible)
    return max(day_first, month_first, key=merit)


def _since_1970(said: Utterance, moment: datetime | None, zone: tzinfo) -> Utterance:
    """Make an utterance's times count from 1970. `moment` is its date, or None if it has none."""
    if moment is None:
        return evolve(said, start=None, end=None)
    start = moment.timestamp() + (said.start or 0)
    ends = [each.timestamp() for each in readings_of(said.end_date, zone).possible]
    if said.end is not None:
        ends.append(moment.timestamp() + said.end)
    return evolve(
        said, start=start, end=min((each for each in ends if each >= start), default=None)
    )


def offsets_from_times_of_day(
    said: Sequence[Utterance], start: Start, zone: tzinfo
) -> tuple[list[Utterance], Start]:
    """Turn times of day into offsets. Return the speech and its start, which may have changed.

    `start` gives the day. If it also has a time of day shortly before the first words, the offsets
    count from it. Otherwise they count from the first words, whose time becomes the start unless an
    exact one was stated.
    """
    times = _unwrapped([each.start for each in said if each.start is not None])
    if not times:
        return list(said), start
    local = start.at.astimezone(zone)
    midnight = datetime.combine(local.date(), time(), zone)

    def instant(seconds: float) -> datetime:
        return (midnight + timedelta(seconds=seconds)).astimezone(UTC)

    if start.source == "modified":  # a file is saved after its last line
        while instant(times[-1]) > start.at + _SLACK:
            midnight -= timedelta(days=1)
    elif _has_time(local):  # take the day that puts the first words nearest to the start
        midnight += timedelta(days=round((start.at - instant(times[0])) / timedelta(days=1)))
    origin = instant(times[0])
    is_exact = start.source != "modified" and _has_time(local)
    if is_exact and timedelta(0) <= origin - start.at <= _LONGEST_WAIT:
        origin = start.at
    elif not (is_exact and start.source == "stated"):
        start = start._replace(at=origin.astimezone(zone))
    offsets = (max(0.0, (instant(each) - origin).total_seconds()) for each in times)
    moved = []
    for each in said:
        if each.start is not None:
            length = 0 if each.end is None else (each.end - each.start) % DAY
            offset = next(offsets)
            each = evolve(each, start=offset, end=offset + length)
        moved.append(each)
    return moved, start


def _unwrapped(times: list[float]) -> list[float]:
    """Keep times of day rising where the clock wraps round, by adding half days.

    So 23:59 and 0:01 become 23:59 and 24:01. On a clock of twelve hours, 12:59 and 1:01 become
    12:59 and 13:01.
    """
    counted = times[:1]
    for seconds in times[1:]:
        half_days_behind = (counted[-1] - seconds - _SLACK.total_seconds()) / (DAY / 2)
        counted.append(seconds + max(0, math.ceil(half_days_behind)) * DAY / 2)
    return counted


def _has_time(moment: datetime) -> bool:
    """Whether a date came with a time of day. One that did not was read as midnight."""
    return moment.time() != time()
