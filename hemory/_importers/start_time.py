"""When a recording began, and how dates and times of day become offsets from that.

What can mean only one thing is used. What can mean two is an error that names both, unless
something else settles it. The time at which a file was saved is only for one that states none.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal, NamedTuple

from attrs import evolve

from hemory._core.errors import InvalidInputError, option
from hemory._core.text import quoted
from hemory._importers.contents import Content
from hemory._importers.dates import DAY, dates_in, readings_of
from hemory._importers.parsed import Utterance

_SLACK = timedelta(hours=1)
_SINCE_1970 = 5e8  # seconds. A later start is a date, from 1985 on, and not an offset
_LONGEST_WAIT = timedelta(hours=6)  # from the start of a meeting to its first words


def start_in_name(name: str, zone: tzinfo) -> datetime | None:
    """Give the date in a name, if it has one that is beyond doubt."""
    with suppress(InvalidInputError):
        if len((found := _first_date(dates_in(name), zone))[1]) == 1:
            return found[1][0]
    return None


def _first_date(candidates: Iterable[str], zone: tzinfo) -> tuple[str, list[datetime]]:
    found = ((each, readings_of(each, zone).possible) for each in candidates)
    return next((each for each in found if each[1]), ("", []))


def _in_doubt(written: str, readings: Iterable[datetime]) -> InvalidInputError:
    both = " or ".join(each.isoformat(timespec="seconds") for each in readings)
    return InvalidInputError(
        f"{quoted(written)} could have the day or the month first, and be {both}; say which with "
        f"{option('started_at')}"
    )


Clue = Literal["stated", "the file's name", "its header", "its folder's name", "modified"]


class Start(NamedTuple):
    at: datetime
    source: Clue

    @property
    def is_guess(self) -> bool:
        """A folder that is named for a day may only be a backup of that day."""
        is_loose = self.source == "its folder's name" and not _has_time(self.at)
        return is_loose or self.source == "modified"


def inferred_start(content: Content, in_header: str, zone: tzinfo) -> Start:
    """The first clue gives the day, and a later one of that day may add the time."""
    folder = (content.path.absolute() if content.is_on_disk else content.path).parent
    stated: dict[Clue, tuple[str, list[datetime]]] = {
        "the file's name": _first_date(dates_in(content.path.name), zone),
        "its header": _first_date([in_header], zone),
    }
    clues = [Start(found[0], clue) for clue, (_, found) in stated.items() if len(found) == 1]
    if at := start_in_name(folder.name, zone):
        clues.append(Start(at, "its folder's name"))
    for clue, (written, found) in stated.items():
        days = {each.at.date() for each in clues}
        fitting = [Start(each, clue) for each in found if len(found) > 1 and each.date() in days]
        if len(found) > 1 and not fitting and all(each.source not in stated for each in clues):
            raise _in_doubt(written, found)
        clues += fitting
    if not clues:
        return Start(datetime.fromtimestamp(content.modified, UTC), "modified")
    that_day = (each for each in clues if each.at.date() == clues[0].at.date())
    return next((each for each in that_day if _has_time(each.at)), clues[0])


def by_their_dates(
    said: Sequence[Utterance], zone: tzinfo, given: datetime | None, named: datetime | None
) -> tuple[list[Utterance], datetime] | None:
    """Count dates, or times since 1970, from a start. Give None if the speech has only offsets.

    `given` is the caller's start, and `named` the one in the file's name.
    """
    starts = [each.start for each in said if each.start is not None]
    if any(each.date for each in said):
        moments = _moments([each.date for each in said if each.date], zone, given or named)
        said = [_since_1970(each, moments.get(each.date), zone) for each in said]
    elif 2 * sum(start > _SINCE_1970 for start in starts) > len(starts):
        said = [
            e if (e.start or 0) > _SINCE_1970 else evolve(e, start=None, end=None) for e in said
        ]
    else:
        return None
    starts = [each.start for each in said if each.start is not None]
    if not starts:
        raise InvalidInputError(f"there is no such date as {quoted(max(e.date for e in said))}")
    first = datetime.fromtimestamp(min(starts), UTC)
    # A start shortly before the first words leaves them at their times. Any other moves them.
    wait = _LONGEST_WAIT if given and _has_time(given) else timedelta(days=1)
    origin = given if given and timedelta(0) <= first - given < wait else first

    def offset(seconds: float | None) -> float | None:
        return None if seconds is None else max(0, round(seconds - origin.timestamp(), 3))

    return [evolve(e, start=offset(e.start), end=offset(e.end)) for e in said], given or origin


def _moments(dates: Sequence[str], zone: tzinfo, hint: datetime | None) -> dict[str, datetime]:
    """One order of day and month holds for all: that in which more exist, or are in order."""
    readings = {each: readings_of(each, zone) for each in dates}
    orders = [{each: at for each, both in readings.items() if (at := both[n])} for n in (0, 1)]

    def merit(order: dict[str, datetime]) -> tuple[int, bool, bool]:
        days = [each.date() for each in order.values()]
        is_hinted = hint is not None and hint.date() in days
        return len(days), is_hinted, days == sorted(days)

    if orders[0] != orders[1] and merit(orders[0]) == merit(orders[1]):
        written = next(each for each, both in readings.items() if both[0] != both[1])
        raise _in_doubt(written, readings[written].possible)
    return max(orders, key=merit)


def _since_1970(said: Utterance, moment: datetime | None, zone: tzinfo) -> Utterance:
    if moment is None:
        return evolve(said, start=None, end=None)
    start = moment.timestamp() + (said.start or 0)
    ends = [each.timestamp() for each in readings_of(said.end_date, zone).possible]
    ends += [] if said.end is None else [moment.timestamp() + said.end]
    return evolve(
        said, start=start, end=min((each for each in ends if each >= start), default=None)
    )


def as_offsets(
    said: Sequence[Utterance], start: Start, zone: tzinfo
) -> tuple[list[Utterance], Start]:
    """Count times of day from the start, or from the first of them if that is a better start."""
    times = _running_on([each.start for each in said if each.start is not None])
    if not times:
        return list(said), start
    local = start.at.astimezone(zone)
    midnight = datetime.combine(local.date(), time(), zone)

    def instant(seconds: float) -> datetime:
        return (midnight + timedelta(seconds=seconds)).astimezone(UTC)

    if start.source == "modified":  # a file is saved after its last line
        while instant(times[-1]) > start.at + _SLACK:
            midnight -= timedelta(days=1)
    elif _has_time(local):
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
            length, offset = 0 if each.end is None else (each.end - each.start) % DAY, next(offsets)
            each = evolve(each, start=offset, end=offset + length)
        moved.append(each)
    return moved, start


def _running_on(times: list[float]) -> list[float]:
    """Go on counting past midnight, and past one o'clock on a clock of twelve hours."""
    counted = times[:1]
    for seconds in times[1:]:
        half_days_behind = (counted[-1] - seconds - _SLACK.total_seconds()) / (DAY / 2)
        counted.append(seconds + max(0, math.ceil(half_days_behind)) * DAY / 2)
    return counted


def _has_time(moment: datetime) -> bool:
    return moment.time() != time()
