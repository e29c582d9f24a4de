"""When a recording began, and how times of day become offsets from that."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal, NamedTuple

from attrs import evolve

from hemory._importers.files.contents import Content
from hemory._importers.speech.clock import DAY
from hemory._importers.transcript import Utterance
from hemory._values.limits import FIRST_YEAR

_IN_NAME = re.compile(
    r"(?P<gmt>GMT|UTC)?(?<!\d)(?P<year>(?:19|20)\d\d)"
    r"(?:(?P<sep>[-_. 年])(?P<month>\d\d?)(?:(?P=sep)|月)(?P<day>\d\d?)日?"
    r"|(?P<mm>\d\d)(?P<dd>\d\d))"
    r"(?:(?:[T_ -]{0,3}|[ _]at[ _])(?P<hour>\d\d|\d(?=[-_.:h]))[-_.:h]?(?P<minute>[0-5]\d)"
    r"(?:[-_.:m]?(?P<second>[0-5]\d)(?:\.\d{3})?)?"
    r"(?:\s?(?P<half>[AP]M)(?![a-z]))?"
    r"(?P<zone> GMT[-+]\d\d?(?:[:_]\d\d)?"
    r"|Z(?![a-z])|[ _]?(?:UTC|GMT)(?![-+\w])|(?:\+|(?<=:\d\d)-)\d\d[:_-]?\d\d)?)?(?!\d)",
    re.IGNORECASE,
)
_SLACK = timedelta(hours=1)
_LONGEST_WAIT = timedelta(hours=6)  # from the start of a meeting to its first words


def start_in_name(name: str, zone: tzinfo | None) -> datetime | None:
    """A date, year first, and perhaps a time. It is local unless it says GMT, Z or an offset."""
    # From every position, since digits that are no date may run into one that is.
    for match in filter(None, (_IN_NAME.match(name, at) for at in range(len(name)))):
        month, day = match["month"] or match["mm"], match["day"] or match["dd"]
        hour, minute, second = (int(match[part] or 0) for part in ("hour", "minute", "second"))
        if match["half"]:
            hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
        clock = (hour, minute, second) if hour < 24 else (0, 0, 0)  # then those digits are no time
        try:
            own_zone = _zone(match) or zone
            moment = datetime(int(match["year"]), int(month), int(day), *clock, tzinfo=own_zone)
        except ValueError:
            continue
        if moment.year > FIRST_YEAR:
            return moment
    return None


def _zone(match: re.Match[str]) -> tzinfo | None:
    offset = match["zone"] or ""
    if offset[1:5].upper() in ("GMT+", "GMT-"):  # as Google Meet writes it
        hours, _, minutes = offset[5:].replace("_", ":").partition(":")
        offset = f"{offset[4]}{hours:0>2}{minutes:0>2}"
    if offset.startswith(("+", "-")):
        return datetime.strptime(offset[:3] + offset[-2:], "%z").tzinfo
    return UTC if offset or match["gmt"] else None


class Start(NamedTuple):
    at: datetime
    source: Literal["stated", "the file's name", "its header", "its folder's name", "modified"]

    @property
    def is_guess(self) -> bool:
        """A folder that is named for a day may only be a backup of that day."""
        is_loose = self.source == "its folder's name" and not _has_time(self.at)
        return is_loose or self.source == "modified"


def inferred_start(content: Content, in_header: datetime | None, zone: tzinfo) -> Start:
    """The first clue gives the day, and a later one of that day may add the time."""
    clues = []
    if at := start_in_name(content.path.name, zone):
        clues.append(Start(at, "the file's name"))
    if in_header:
        clues.append(Start(in_header.replace(tzinfo=in_header.tzinfo or zone), "its header"))
    folder = (content.path.absolute() if content.is_on_disk else content.path).parent
    if at := start_in_name(folder.name, zone):
        clues.append(Start(at, "its folder's name"))
    if not clues:
        return Start(datetime.fromtimestamp(content.modified, UTC), "modified")
    that_day = (each for each in clues if each.at.date() == clues[0].at.date())
    return next((each for each in that_day if _has_time(each.at)), clues[0])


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
