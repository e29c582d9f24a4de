"""The timezone localizer. Zones come from `tzdata` alone, so the host's never matter."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from importlib import resources
from typing import Any
from zoneinfo import ZoneInfo

from attrs import frozen
from dateutil.parser import isoparse
from dateutil.relativedelta import relativedelta

from hemory._core.errors import (
    FIRST_YEAR,
    LAST_YEAR,
    NAME_LENGTH,
    InvalidInputError,
    VaultError,
    option,
)
from hemory._core.text import quoted

# Instants, held everywhere as integer milliseconds since 1970 in UTC.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# dateutil 2.9 reads `2_26` and `+08:-1` as numbers. Later versions, and we, do not.
_NOT_ISO = re.compile(r"^\d{0,3}_|:-")


def to_ms(moment: datetime, *, round_up: bool = False) -> int:
    whole, rest = divmod(moment - _EPOCH, _MILLISECOND)
    return whole + 1 if round_up and rest else whole


def from_ms(ms: int) -> datetime:
    try:
        return _EPOCH + _MILLISECOND * ms
    except (OverflowError, TypeError):  # every time was checked before it was stored
        raise VaultError(f"the vault is damaged: {quoted(ms)} is not a time") from None


# Lines are spoken inside these years. Windows may reach as far as a time can be printed.
SPOKEN_MS = range(
    to_ms(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC)), to_ms(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC))
)
LONGEST_SECONDS = len(SPOKEN_MS) / 1000  # no offset into a recording can be more
PRINTABLE_MS = range(
    to_ms(datetime.min.replace(tzinfo=UTC)), to_ms(datetime.max.replace(tzinfo=UTC)) + 1
)


def read_instant(value: object, what: str) -> datetime:
    """Read an aware datetime, or ISO 8601 text with an offset."""
    moment = read_iso(value) if isinstance(value, str) else value
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InvalidInputError(
            f"{what} must be an ISO 8601 date and time with a zone offset, such as "
            f"2026-06-05T09:00:00+08:00 or 2026-06-05T01:00:00Z; got {quoted(value)}"
        )
    return moment


def read_local(value: object, what: str, zone: tzinfo | None) -> datetime:
    """The same, but one without an offset is local, if there is a zone to go by."""
    moment = read_iso(value) if isinstance(value, str) else value
    if isinstance(moment, datetime) and moment.tzinfo is None:
        if zone is None:
            raise InvalidInputError(
                f"{what} has no offset; give it one, or pass {option('timezone')}"
            )
        return moment.replace(tzinfo=zone)
    return read_instant(value, what)


def read_iso(text: str) -> datetime | None:
    """What ISO 8601 text says, naive if it has no offset. None if it is something else."""
    if len(text) > NAME_LENGTH or _NOT_ISO.search(text):
        return None
    try:
        moment = isoparse(text.strip())
        moment.utcoffset()
    except (ValueError, OverflowError):
        return None
    return moment


def iso_utc(ms: int) -> str:
    """`2026-06-05T01:00:00Z`, with milliseconds only when there are some."""
    precision = "milliseconds" if ms % 1000 else "seconds"
    return from_ms(ms).isoformat(timespec=precision).removesuffix("+00:00") + "Z"


UNKNOWN_ZONE = "UTC, timezone unknown"


@cache
def zone_names() -> frozenset[str]:
    return frozenset(resources.files("tzdata").joinpath("zones").read_text("ascii").split())


@cache
def load_zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    with resources.files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as rules:
        return ZoneInfo.from_file(rules, key=name)


def read_zone_name(value: object) -> str | None:
    if value is None or (isinstance(value, str) and value in zone_names()):
        return value
    raise InvalidInputError(
        f"timezone must be an IANA name such as Asia/Shanghai or UTC; got {quoted(value)}"
    )


@frozen
class Localizer:
    """Shows instants in a recording's zone, else the user's, else UTC."""

    user_zone: str | None

    def local_time(self, ms: int, recording_zone: str | None) -> str:
        """`2026-06-05 09:00:00 (Asia/Shanghai)`, with seconds rounded down."""
        name = self._first_known(recording_zone)
        return f"{_wall_clock(ms, name).isoformat(' ')[:19]} ({name or UNKNOWN_ZONE})"

    def local_minute(self, ms: int, recording_zone: str | None) -> str:
        """`2026-06-05 09:00`."""
        return _wall_clock(ms, self._first_known(recording_zone)).isoformat(" ")[:16]

    def zone_shown(self, recording_zone: str | None) -> str:
        return self._first_known(recording_zone) or UNKNOWN_ZONE

    def zone(self, recording_zone: str | None) -> tzinfo:
        return load_zone(self._first_known(recording_zone))

    def local_date(self, ms: int, recording_zone: str | None) -> str:
        return _wall_clock(ms, self._first_known(recording_zone)).date().isoformat()

    def day_of(self, moment: datetime) -> date:
        """The user's calendar day at that moment."""
        return moment.astimezone(load_zone(self._first_known(None))).date()

    def day_bounds(self, day: date) -> tuple[int, int]:
        """The first instant of the user's day, and of the next."""
        zone = load_zone(self._first_known(None))
        return _first_instant(day, zone), _first_instant(day + timedelta(days=1), zone)

    def bounds(self, first: date, last: date) -> tuple[int, int]:
        """The same for some days, of which both ends are included."""
        return self.day_bounds(first)[0], self.day_bounds(last)[1]

    def today(self) -> date:
        return self.day_of(datetime.now(UTC))

    def _first_known(self, recording_zone: str | None) -> str | None:
        # A vault may name a zone that is newer than the installed tzdata.
        known = zone_names()
        if recording_zone in known:
            return recording_zone
        return self.user_zone if self.user_zone in known else None


def _wall_clock(ms: int, zone_name: str | None) -> datetime:
    return from_ms(ms).astimezone(load_zone(zone_name))


def _first_instant(day: date, zone: tzinfo) -> int:
    midnight = datetime.combine(day, time(), zone)
    by_old_offset, by_new_offset = to_ms(midnight), to_ms(midnight.replace(fold=1))
    if by_old_offset <= by_new_offset:
        return by_old_offset
    # The clocks jumped over midnight, and the day begins with the jump.
    gap = range(by_new_offset, by_old_offset + 1)
    return gap[bisect_left(gap, day, key=lambda ms: from_ms(ms).astimezone(zone).date())]


# The half-open time window of a query.


@frozen
class Window:
    """`start_ms <= spoken at < end_ms`, where None leaves that side open."""

    start_ms: int | None = None
    end_ms: int | None = None

    def __attrs_post_init__(self) -> None:
        if any(ms is not None and ms not in PRINTABLE_MS for ms in (self.start_ms, self.end_ms)):
            raise InvalidInputError("the window must lie within the years 1 to 9999 in UTC")

    def holds(self, ms: int | None) -> bool:
        """What has no time is only in the window of all time."""
        if ms is None:
            return self == ALL_TIME
        return (self.start_ms is None or self.start_ms <= ms) and (
            self.end_ms is None or ms < self.end_ms
        )

    def overlaps(self, first_ms: int | None, last_ms: int | None) -> bool:
        if self.start_ms is not None and (last_ms is None or last_ms < self.start_ms):
            return False
        return self.end_ms is None or (first_ms is not None and first_ms < self.end_ms)

    def __str__(self) -> str:
        if self == ALL_TIME:
            return "all"
        return "~".join("*" if ms is None else iso_utc(ms) for ms in (self.start_ms, self.end_ms))


ALL_TIME = Window()


# Periods of whole days as people name them: `2026-11`, `last week`, `3 days ago`, `上个月`.

FORMS = (
    "2026, 2026-11, 2026-11-05, A..B of those, today, yesterday, this or last week, month or year, "
    "last Tuesday, past 30 days, or 3 days, weeks or months ago"
)

Days = tuple[date, date]  # the first and the last

_UNITS = {"day": "天日", "week": "周週", "month": "月", "year": "年"}
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
_DIGITS = "一二三四五六七八九"
_UNITS_AGO = {  # the words that say by themselves how long ago they are
    "today 今天 今日": ("day", 0),
    "yesterday 昨天 昨日": ("day", 1),
    "前天": ("day", 2),
    "大前天": ("day", 3),
    "今年": ("year", 0),
    "去年": ("year", 1),
    "前年": ("year", 2),
}
_WORDS = {word: meaning for words, meaning in _UNITS_AGO.items() for word in words.split()}

_COUNT = rf"(?:\d{{1,5}}|an?|{'|'.join(_NUMBERS)}|[{_DIGITS}两兩十]{{1,3}})"
_UNIT = "(?:(?:day|week|month|year)s?|[个個]?(?:[天日周週月年]|星期|[礼禮]拜))"
_CHINESE_WEEK = "(?:[周週]|星期|[礼禮]拜)"
_RELATIVE = re.compile(
    r"(?<![a-z\d])(?:"
    rf"last\s+(?P<weekday>{'|'.join(_WEEKDAYS)})"
    rf"|(?:the\s+)?(?:past|last(?=\s+{_COUNT}\s))\s+(?:(?P<past>{_COUNT})\s+)?(?P<past_unit>{_UNIT})"
    r"|(?P<which>this|last)\s+(?P<unit>week|month|year)"
    rf"|(?P<ago>{_COUNT})\s+(?P<ago_unit>{_UNIT})\s+ago"
    r"|(?P<word>today|yesterday)"
    r")(?![a-z\d])"
    rf"|(?P<which_>[本这這]|上上?)[个個]?(?:(?P<unit_>月)|{_CHINESE_WEEK}(?P<weekday_>[一二三四五六日天])?)"
    rf"|(?:[过過]去的?|最?近)\s*(?P<past_>{_COUNT})\s*(?P<past_unit_>{_UNIT})"
    rf"|(?P<ago_>{_COUNT})\s*(?P<ago_unit_>{_UNIT})[以之]?前"
    rf"|(?P<word_>{'|'.join(word for word in _WORDS if not word.isascii())})",
    re.IGNORECASE | re.ASCII,
)
_DATED = r"\d{4}(?:-\d\d?(?:-\d\d?)?|年(?:\d\d?月份?(?:\d\d?[日号號])?)?)?"
_ABSOLUTE = re.compile(rf"({_DATED})(?:\s*(?:\.\.|到|至)\s*({_DATED}))?", re.ASCII)
# Inside a question, four digits are a year only after a word that says so.
_ABSOLUTE_INSIDE = re.compile(
    rf"(?<![\w./-])(?:{_DATED}\.\.{_DATED}|(?:19|20)\d\d(?:-[01]\d|(?=年){_DATED[5:]})"
    r"|(?:(?<=\bin )|(?<=\bduring ))(?:19|20)\d\d)(?![\w/-]|\.\d)",
    re.IGNORECASE | re.ASCII,
)


def days_of(text: str, today: date) -> Days | None:
    """Read the whole text as a period. Give None if it is none, or is not in the calendar."""
    with suppress(ValueError, OverflowError):
        if match := _ABSOLUTE.fullmatch(text):
            first, last = _dated(match[1])[0], _dated(match[2] or match[1])[1]
            return (first, last) if first <= last else None
        if match := _RELATIVE.fullmatch(text):
            groups = match.groupdict().items()
            return _relative({name.rstrip("_"): it.lower() for name, it in groups if it}, today)
    return None


def is_relative(text: str) -> bool:
    """Whether its meaning changes from one day to the next."""
    return bool(_RELATIVE.fullmatch(text))


def period_in(question: str) -> re.Match[str] | None:
    return _RELATIVE.search(question) or _ABSOLUTE_INSIDE.search(question)


def _dated(text: str) -> Days:
    year, *rest = map(int, re.findall(r"\d+", text))
    return _whole(["year", "month", "day"][len(rest)], date(year, *[*rest, 1, 1][:2]))


def _relative(parts: Mapping[str, str], today: date) -> Days:
    if "word" in parts:
        unit, count = _WORDS[parts["word"]]
    elif "past_unit" in parts:
        return _earlier(today, _unit(parts["past_unit"]), _count(parts.get("past", "a"))), today
    elif "ago" in parts:
        unit, count = _unit(parts["ago_unit"]), _count(parts["ago"])
    elif "which" in parts:
        unit = _unit(parts.get("unit", "week"))
        count = parts["which"].count("上") + (parts["which"] == "last")
    else:  # the latest such day before today
        unit, count = "day", (today.weekday() - _WEEKDAYS.index(parts["weekday"]) - 1) % 7 + 1
    days = _whole(unit, _earlier(today, unit, count))
    if "which" in parts and "weekday" in parts:  # in Chinese, that day of that week
        return _whole(
            "day", days[0] + timedelta(min(6, "一二三四五六日天".index(parts["weekday"])))
        )
    return days


def _earlier(day: date, unit: str, count: int) -> date:
    steps: dict[str, Any] = {f"{unit}s": count}
    return day - relativedelta(**steps)


def _whole(unit: str, day: date) -> Days:
    """Give the week, the month or the year that a day is in. Weeks begin on Monday."""
    first = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return first, _earlier(first, unit, -1) - timedelta(1)


def _unit(word: str) -> str:
    named = (unit for unit, signs in _UNITS.items() if word.startswith(unit) or word[-1] in signs)
    return next(named, "week")


def _count(word: str) -> int:
    if word.isascii():
        return int(word) if word.isdigit() else _NUMBERS.index(word) + 1 if word[0] != "a" else 1
    tens, ten, ones = word.replace("两", "二").replace("兩", "二").rpartition("十")
    return 10 * bool(ten) * (_DIGITS.index(tens) + 1) + bool(ones) * (_DIGITS.index(ones) + 1)
