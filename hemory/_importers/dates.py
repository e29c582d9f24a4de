"""Dates and times as people and programs write them: in file names, headers, text and tables.

`DATE` matches a date with any time of day and zone after it, and `readings_of` interprets one. A
date such as `05/06/2026` has two *readings*, day first and month first, and nothing here chooses
between them. The second half of the module reads times that have no date, such as `1:02:03.5`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from hemory._core.errors import FIRST_YEAR, LAST_YEAR, InvalidInputError, import_advice, option
from hemory._core.localizer import load_zone, zone_names
from hemory._core.text import lazy_pattern, quoted

# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = """january jan januar janvier enero gennaio janeiro januari
february feb februar février febrero febbraio fevereiro februari
march mar märz mars marzo março maart
april apr avril abril aprile
may mai mayo maggio maio mei
june jun juni juin junio giugno junho
july jul juli juillet julio luglio julho
august aug août agosto augustus
september sept sep septembre septiembre settembre setembro
october oct oktober okt octobre octubre ottobre outubro
november nov novembre noviembre novembro
december dec dezember dez décembre diciembre dicembre dezembro"""
_MONTHS = {name: n for n, row in enumerate(_MONTH_NAMES.split("\n"), 1) for name in row.split()}
# The hours by which each abbreviated zone is ahead of UTC. The last three stand for several zones.
_HOURS_AHEAD: dict[str, tuple[float, ...]] = {
    name: hours
    for hours, names in {
        (-10,): "HST",
        (-9,): "AKST",
        (-8,): "PST AKDT",
        (-7,): "PDT MST",
        (-6,): "MDT",
        (-5,): "EST CDT",
        (-4,): "EDT",
        (-3,): "BRT",
        (0,): "WET",
        (1,): "CET BST WEST MEZ",
        (2,): "CEST EET MESZ SAST",
        (3,): "EEST MSK",
        (8,): "HKT SGT AWST",
        (9,): "JST KST",
        (9.5,): "ACST",
        (10,): "AEST",
        (11,): "AEDT",
        (12,): "NZST",
        (13,): "NZDT",
        (-6, 8): "CST",
        (-4, 3): "AST",
        (5.5, 2, 1): "IST",
    }.items()
    for name in names.split()
}
# Names such as `Pacific Time` and `PT`, whose offset depends on the season.
_REGIONS = {
    name: f"America/{city}"
    for region, city in {
        "Pacific": "Los_Angeles",
        "Mountain": "Denver",
        "Central": "Chicago",
        "Eastern": "New_York",
    }.items()
    for name in (f"{region} Time", f"{region[0]}T")
}

_YEAR, _NAME, _GAP = r"(?:19|20)\d\d", "|".join(_MONTHS), r"[-_/., ]{1,2}"
# A row for each form: `20260305`; `2026-03-05` or `2026年3月5日`; the ambiguous `05/03/2026`;
# `5th of March 2026`, which takes two rows; and `March 5, 2026`. A group's name cannot be used
# twice, so those of the later forms are numbered.
_DAY = (
    rf"(?:(?P<year>{_YEAR})(?:(?P<mm>\d\d)(?P<dd>\d\d)"
    r"|(?P<sep>[-_./ 年년]) ?(?P<month>\d\d?)(?:(?P=sep)|[月월]) ?(?P<day>\d\d?)[日일]?)"
    rf"|(?P<one>\d\d?)(?P<sep2>[-_./])(?P<other>\d\d?)(?P=sep2)(?P<year2>{_YEAR}|\d\d)(?!\d)"
    rf"|(?P<day3>\d\d?)(?:st|nd|rd|th|er)?(?: of | de |{_GAP})?(?P<name3>{_NAME})"
    rf"(?: de |{_GAP})?(?P<year3>{_YEAR}|(?<=-)\d\d)"
    rf"|(?<![a-z])(?P<name4>{_NAME}){_GAP}(?P<day4>\d\d?)(?:st|nd|rd|th)?{_GAP}(?P<year4>{_YEAR}))"
)
_HALF = r"[AP]\.?M\b\.?"
# The time after a date, as in `T14:30:05`, ` at 2 PM`, `_14h30` or ` 下午2:30`. The group `half` is
# the A or P of AM and PM, and `half_before` is the same in Chinese, Japanese or Korean.
_TIME_OF_DAY = (
    r"(?:\.? ?(?:[(（]\w{1,3}[)）]|(?:星期|周)\w))?"  # the day of the week
    r"(?:[T_\s,.|•·–-]{0,3}|,?[ _](?:at|um|à|às|a las)[ _])"
    r"(?:(?P<half_before>[上下]午|午[前後]|오[전후]) ?)?"
    rf"(?P<hour>\d\d|\d(?=[-_.:h]|\s?{_HALF}))"
    r"(?:[-_.:h]?(?P<minute>[0-5]\d)(?:[-_.:m]?(?P<second>[0-5]\d)(?!:\d)"
    r"(?P<fraction>[.,]\d{1,9})?)?"
    rf"|(?=\s?{_HALF}))(?:\s?(?P<half>[AP])\.?M(?![a-z])\.?)?"
)
# The zone after a time: an offset such as `GMT+2` or `-05:00`, or a name such as `CET` or
# `Europe/Paris`. A minus sign may also begin the end of a range, as in `11:00-12:30 PM`, so it
# counts as an offset only after `GMT`, `UTC`, a space, seconds or a fraction.
_ZONE = (
    r"(?:(?:[ _]?\(?(?:GMT|UTC) ?| ?(?=\+)| (?=-\d\d:?\d\d(?!\s?[AP]M))"
    r"|(?<=:\d\d:\d\d)|(?(fraction)|(?!)))"
    r"(?P<sign>[-+−])(?P<hours>[01]?\d)(?:[:_-]?(?P<minutes>[03]0|45))?(?![:\d])\)?"
    rf"|(?:(?: ?[-–] ?| to )\d\d?:\d\d(?:\s?(?P<half_at_end>[AP])\.?M\.?)?)?"
    rf"(?:[ _]?\(?(?-i:(?P<zone>Z|UTC|GMT|{'|'.join([*_HOURS_AHEAD, *_REGIONS])}"
    r"|[A-Z][a-z]+(?:/[A-Z][A-Za-z_]+){1,2}))(?![a-z])\)?)?)"
)
DATE = lazy_pattern(
    rf"(?P<gmt>GMT|UTC)?(?<!\d){_DAY}(?:{_TIME_OF_DAY}{_ZONE})?(?!\d)", re.IGNORECASE
)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"


class Readings(NamedTuple):
    """The moments that a written date may mean. None stands for a date that does not exist.

    The two are the same unless the day and the month could be swapped.
    """

    day_first: datetime | None
    month_first: datetime | None

    @property
    def possible(self) -> list[datetime]:
        """The readings that exist, without a repeat."""
        return list(dict.fromkeys(each for each in self if each))


def dates_in(name: str) -> Iterator[str]:
    """Yield each part of a name that may be a date, but not `1.2.26`, which is likelier a version.

    Every start position is tried, since a false match may overlap a real date.
    """
    for at in range(len(name)):
        found = DATE.match(name, at)
        if found and (not found["year2"] or len(found["year2"]) == 4):
            yield found[0]


def has_clock(written: str) -> bool:
    """Whether a text opens with a date that has a time of day."""
    return bool((found := DATE.match(written)) and found["hour"])


def readings_of(written: str, local: tzinfo) -> Readings:
    """Read the date that a text opens with. It is in the zone `local` unless it names its own."""
    if not (found := DATE.match(written)):
        return Readings(None, None)
    if not found["one"]:
        name = (found["name3"] or found["name4"] or "").lower()
        month = found["month"] or found["mm"] or _MONTHS.get(name, 0)
        day = found["day"] or found["dd"] or found["day3"] or found["day4"]
        moment = _moment(found, int(month), int(day), local)
        return Readings(moment, moment)
    one, other = int(found["one"]), int(found["other"])
    day_first, month_first = _moment(found, other, one, local), _moment(found, one, other, local)
    # With dots, the day comes first wherever it can.
    return Readings(day_first, None if day_first and found["sep2"] == "." else month_first)


def _moment(found: re.Match[str], month: int, day: int, local: tzinfo) -> datetime | None:
    """Build one reading of a match of `DATE`. Return None if there is no such date."""
    year = int(found["year"] or found["year2"] or found["year3"] or found["year4"])
    if year < 100:
        year += 2000
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    own_half = found["half"] or found["half_before"]
    if half := own_half or found["half_at_end"]:
        is_afternoon = half in ("P", "p", "下午", "午後", "오후")
        if not own_half:
            ends_at = int(re.findall(r"(\d+):\d\d", found[0])[-1])
            if hour % 12 > ends_at % 12:  # `11:00-12:30 PM` begins before noon
                is_afternoon = not is_afternoon
        hour = hour % 12 + (12 if is_afternoon else 0)
    try:
        moment = datetime(year, month, day, tzinfo=local)
    except ValueError:
        return None
    if hour < 24:  # otherwise the digits after the date were no time
        moment += timedelta(hours=hour, minutes=minute, seconds=second)
        moment += timedelta(seconds=float((found["fraction"] or "0").replace(",", ".")))
    return moment.replace(tzinfo=_zone(found, moment)) if FIRST_YEAR < year <= LAST_YEAR else None


def _zone(found: re.Match[str], local: datetime) -> tzinfo | None:
    """Return the zone that a match of `DATE` names, or else the zone of `local`.

    `local` is the same date in the user's zone. An abbreviation with several meanings, such as
    `CST`, is an error unless the user's zone goes by it in summer or in winter.
    """
    name = found["zone"]
    if found["sign"]:
        ahead = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(ahead if found["sign"] == "+" else -ahead)
    if name in ("Z", "UTC", "GMT") or found["gmt"]:
        return UTC
    if name and _REGIONS.get(name, name) in zone_names():
        return load_zone(_REGIONS.get(name, name))
    zones = [timezone(timedelta(hours=hours)) for hours in _HOURS_AHEAD.get(name, ())]
    if len(zones) > 1:
        seasons = (local + timedelta(days=days) for days in (0, 182))
        own = {each.utcoffset() for each in seasons if each.tzname() == name}
        if not (fitting := [each for each in zones if each.utcoffset(None) in own]):
            advice = import_advice(f"say which with {option('timezone')}")
            raise InvalidInputError(
                f"the zone in {quoted(found[0])} could be {' or '.join(map(str, zones))}; {advice}"
            )
        return fitting[0]
    return zones[0] if zones else local.tzinfo


# Times as transcripts write them.

# `M:SS`, `H:MM:SS`, and either with a fraction after a dot or a comma.
CLOCK = r"\d{1,4}:\d{1,2}(?::\d{1,2})?(?:[.,]\d{1,9})?"
# `1 hour 2 minutes 5 seconds`, as Teams writes for screen readers.
SPELLED = r"(?:\d{1,2} hours? ?)?(?:\d{1,2} minutes? ?)?(?:\d{1,2} seconds?)?(?<=[a-z])"
# The `-->` between a caption's start and end, as editors and HTML may have mangled it.
ARROW = r"\s*(?:-{1,3}|[–—]) ?(?:>|&gt;)\s*"

DAY = 86_400  # seconds

# `CLOCK`, in groups: hours and minutes, or else minutes alone, and then seconds.
_CLOCK_PARTS = lazy_pattern(r"(?:(\d{1,4}):(\d\d?)|(\d{1,4})):(\d\d?(?:\.\d{1,9})?)")
_TIMECODE = lazy_pattern(r"(\d{1,2})[:;](\d\d)[:;](\d\d)[:;](\d\d)")
_FRAME_RATES = (25, 30, 50, 60, 100)  # frames a second
_LATEST_FIRST_OFFSET = 3 * 3600  # seconds. A file whose first time is later has times of day


def clock_seconds(text: str) -> float | None:
    """Return the seconds in a time such as `1:02.5` or `1:02:03`, or None for any other text."""
    if not (found := _CLOCK_PARTS.fullmatch(text.replace(",", "."))):
        return None
    hours, minutes, seconds = int(found[1] or 0), int(found[2] or found[3]), float(found[4])
    # 60 is allowed, since some programs round 59.9 up to it.
    if seconds > 60 or (found[1] and minutes > 60):
        return None
    return (hours * 60 + minutes) * 60 + seconds


def written_seconds(text: str) -> float | None:
    """Return the seconds in a time such as `1:02`, `1:02 PM` or `1 minute 2 seconds`, or None."""
    if not text[-1:].isalpha():
        return clock_seconds(text) if text else None
    if re.fullmatch(SPELLED, text):
        units = {"h": 3600, "m": 60, "s": 1}
        return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+) (.)", text))
    clock, half = re.sub(r"\s?[APap][Mm]$", "", text), text[-2:].upper()
    if clock == text:
        return None
    seconds = clock_seconds(clock if clock.count(":") == 2 else f"{clock}:00")
    return None if seconds is None else seconds % (DAY / 2) + (DAY / 2 if half == "PM" else 0)


def are_times_of_day(written: Sequence[str], *, likely: bool = False) -> bool:
    """Whether a file's times are times of day, and not offsets, which would begin near zero.

    The first time decides. With `likely`, the file's layout suggests times of day, so any `H:MM:SS`
    counts, however early.
    """
    first = written_seconds(written[0]) if written else None
    if first is None or first >= DAY:
        return False
    if written[0][-2:].upper() in ("AM", "PM"):
        return True
    return written[0].count(":") == 2 and (likely or first >= _LATEST_FIRST_OFFSET)


def with_frames_as_fractions(values: Iterable[str]) -> tuple[dict[str, str], int]:
    """Map each `HH:MM:SS:FF` timecode among the values to `HH:MM:SS.sss`, and return the rate.

    A file does not state its frame rate, so the lowest usual one that fits every frame is taken.
    """
    codes = [code for value in values if (code := _TIMECODE.fullmatch(value))]
    last_frame = max((int(code[4]) for code in codes), default=0)
    rate = next(rate for rate in _FRAME_RATES if last_frame < rate)
    rewritten = {}
    for code in codes:
        hours, minutes, seconds, frame = code.groups()
        rewritten[code[0]] = f"{hours}:{minutes}:{int(seconds) + int(frame) / rate:06.3f}"
    return rewritten, rate
