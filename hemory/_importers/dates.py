"""Dates as people write them, with any time of day and zone: in names, headers, turns and tables.

A date such as `05/06/2026` has two *readings*, and nothing here chooses between them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from hemory._core.errors import FIRST_YEAR, LAST_YEAR, InvalidInputError, option
from hemory._core.localizer import load_zone, zone_names
from hemory._core.text import quoted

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
_DAY = (
    rf"(?:(?P<year>{_YEAR})(?:(?P<mm>\d\d)(?P<dd>\d\d)"
    r"|(?P<sep>[-_./ 年년]) ?(?P<month>\d\d?)(?:(?P=sep)|[月월]) ?(?P<day>\d\d?)[日일]?)"
    rf"|(?P<one>\d\d?)(?P<mark>[-_./])(?P<other>\d\d?)(?P=mark)(?P<year2>{_YEAR}|\d\d)(?!\d)"
    rf"|(?P<day3>\d\d?)(?:st|nd|rd|th|er)?(?: of | de |{_GAP})?(?P<name3>{_NAME})"
    rf"(?: de |{_GAP})?(?P<year3>{_YEAR}|(?<=-)\d\d)"
    rf"|(?<![a-z])(?P<name4>{_NAME}){_GAP}(?P<day4>\d\d?)(?:st|nd|rd|th)?{_GAP}(?P<year4>{_YEAR}))"
)
_HALF = r"[AP]\.?M\b\.?"
_CLOCK = (
    r"(?:\.? ?(?:[(（]\w{1,3}[)）]|(?:星期|周)\w))?"  # the day of the week
    r"(?:[T_\s,.|•·–-]{0,3}|,?[ _](?:at|um|à|às|a las)[ _])"
    r"(?:(?P<early>[上下]午|午[前後]|오[전후]) ?)?"
    rf"(?P<hour>\d\d|\d(?=[-_.:h]|\s?{_HALF}))"
    r"(?:[-_.:h]?(?P<minute>[0-5]\d)(?:[-_.:m]?(?P<second>[0-5]\d)(?!:\d)"
    r"(?P<fraction>[.,]\d{1,9})?)?"
    rf"|(?=\s?{_HALF}))(?:\s?(?P<half>[AP])\.?M(?![a-z])\.?)?"
)
_ZONE = (
    r"(?:(?:[ _]?\(?(?:GMT|UTC) ?| ?(?=\+)| (?=-\d\d:?\d\d(?!\s?[AP]M))"
    r"|(?<=:\d\d:\d\d)|(?(fraction)|(?!)))"
    r"(?P<sign>[-+−])(?P<hours>[01]?\d)(?:[:_-]?(?P<minutes>[03]0|45))?(?![:\d])\)?"
    rf"|(?:(?: ?[-–] ?| to )\d\d?:\d\d(?:\s?(?P<half_at_end>[AP])\.?M\.?)?)?"
    rf"(?:[ _]?\(?(?-i:(?P<zone>Z|UTC|GMT|{'|'.join([*_HOURS_AHEAD, *_REGIONS])}"
    r"|[A-Z][a-z]+(?:/[A-Z][A-Za-z_]+){1,2}))(?![a-z])\)?)?)"
)
DATE = re.compile(rf"(?P<gmt>GMT|UTC)?(?<!\d){_DAY}(?:{_CLOCK}{_ZONE})?(?!\d)", re.IGNORECASE)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"


class Readings(NamedTuple):
    """They are the same unless the day and the month could be swapped. None is no such date."""

    day_first: datetime | None
    month_first: datetime | None

    @property
    def possible(self) -> list[datetime]:
        return list(dict.fromkeys(filter(None, self)))


def dates_in(name: str) -> Iterator[str]:
    """Find what may be dates. With a year of two digits, it is likelier a version's number."""
    # From every position, since digits that are no date may run into one that is.
    found = filter(None, (DATE.match(name, at) for at in range(len(name))))
    return (each[0] for each in found if len(each["year2"] or "year") == 4)


def has_clock(written: str) -> bool:
    return bool((found := DATE.match(written)) and found["hour"])


def readings_of(written: str, local: tzinfo) -> Readings:
    """Read the date that a text opens with. It is local unless it names its zone."""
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
    return Readings(day_first, None if day_first and found["mark"] == "." else month_first)


def _moment(found: re.Match[str], month: int, day: int, local: tzinfo) -> datetime | None:
    year = int(found["year"] or found["year2"] or found["year3"] or found["year4"])
    year += 2000 * (year < 100)
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if half := found["half"] or found["early"] or found["half_at_end"]:
        is_later = half in ("P", "p", "下午", "午後", "오후")
        if not (found["half"] or found["early"]):  # `11:00-12:30 PM` begins before noon
            ends_at = int(re.findall(r"(\d+):\d\d", found[0])[-1])
            is_later ^= hour % 12 > ends_at % 12
        hour = hour % 12 + 12 * is_later
    clock = timedelta(hours=hour, minutes=minute, seconds=second)
    clock += timedelta(seconds=float((found["fraction"] or "0").replace(",", ".")))
    try:
        moment = datetime(year, month, day, tzinfo=local) + clock * (hour < 24)  # else no time
    except ValueError:
        return None
    return moment.replace(tzinfo=_zone(found, moment)) if FIRST_YEAR < year <= LAST_YEAR else None


def _zone(found: re.Match[str], local: datetime) -> tzinfo | None:
    name = found["zone"]
    if found["sign"]:
        ahead = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(ahead if found["sign"] == "+" else -ahead)
    if name in ("Z", "UTC", "GMT") or found["gmt"]:
        return UTC
    if name and _REGIONS.get(name, name) in zone_names():
        return load_zone(_REGIONS.get(name, name))
    zones = [timezone(timedelta(hours=hours)) for hours in _HOURS_AHEAD.get(name, ())]
    if len(zones) > 1:  # it is the user's own if their zone ever goes by that name
        seasons = (local + timedelta(days=days) for days in (0, 182))
        own = {each.utcoffset() for each in seasons if each.tzname() == name}
        if not (fitting := [each for each in zones if each.utcoffset(None) in own]):
            raise InvalidInputError(
                f"the zone in {quoted(found[0])} could be {' or '.join(map(str, zones))}; say "
                f"which with {option('timezone')}"
            )
        return fitting[0]
    return zones[0] if zones else local.tzinfo


# Times as transcripts write them.

# `M:SS`, `H:MM:SS`, and either with a fraction after a dot or a comma.
CLOCK = r"\d{1,4}:\d{1,2}(?::\d{1,2})?(?:[.,]\d{1,9})?"
# `1 hour 2 minutes 5 seconds`, as Teams writes for screen readers.
SPELLED = r"(?:\d{1,2} hours? ?)?(?:\d{1,2} minutes? ?)?(?:\d{1,2} seconds?)?(?<=[a-z])"
ARROW = r"\s*(?:-{1,3}|[–—]) ?(?:>|&gt;)\s*"

DAY = 86_400

_TIMECODE = re.compile(r"(\d{1,2})[:;](\d\d)[:;](\d\d)[:;](\d\d)")
_FRAME_RATES = (25, 30, 50, 60, 100)
_LATEST_FIRST_OFFSET = 3 * 3600


def clock_seconds(text: str) -> float | None:
    """The seconds that a clock time stands for. None if it is not one."""
    if not re.fullmatch(CLOCK, text):
        return None
    first, *rest = map(float, text.replace(",", ".").split(":"))
    for part in rest:
        if part > 60:  # rounding writes 60 now and then
            return None
        first = first * 60 + part
    return first


def written_seconds(text: str) -> float | None:
    """Read a clock time, which may end in AM or PM, or a time that is spelled out."""
    if text and re.fullmatch(SPELLED, text):
        units = {"h": 3600, "m": 60, "s": 1}
        return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+) (.)", text))
    clock, half = re.sub(r"\s?[APap][Mm]$", "", text), text[-2:].upper()
    if clock == text:
        return clock_seconds(text)
    seconds = clock_seconds(clock if clock.count(":") == 2 else f"{clock}:00")
    return None if seconds is None else seconds % (DAY / 2) + (DAY / 2 if half == "PM" else 0)


def are_times_of_day(written: Sequence[str], *, likely: bool = False) -> bool:
    """Whether a file's times are by the clock on the wall. Offsets would begin near zero."""
    first = written_seconds(written[0]) if written else None
    if first is None or first >= DAY:
        return False
    if written[0][-2:].upper() in ("AM", "PM"):
        return True
    return written[0].count(":") == 2 and (likely or first >= _LATEST_FIRST_OFFSET)


def with_frames_as_fractions(values: Iterable[str]) -> tuple[dict[str, str], int]:
    """Rewrite the `HH:MM:SS:FF` among some values, at the lowest usual rate that fits them all."""
    codes = list(filter(None, map(_TIMECODE.fullmatch, values)))
    rate = next(rate for rate in _FRAME_RATES if all(int(code[4]) < rate for code in codes))
    return {c[0]: f"{c[1]}:{c[2]}:{int(c[3]) + int(c[4]) / rate:06.3f}" for c in codes}, rate
