"""The timezone localizer: instants, zones, time windows, and periods such as "last week".

An instant is held everywhere as integer milliseconds since 1970 in UTC. A zone matters only at the
edges: when `Localizer` shows an instant, and when a calendar day is turned into a `Window`. Zones
come from the `tzdata` package alone, so the system's zone and zone files never change an answer.

A *period* is a range of whole days as people name it, in English or Chinese: `2026-11`, `March`,
`last week`, `上个月`, `2026-11..today`. `days_of` reads one, and `period_in` finds one in a
question.
"""

import io
import pkgutil
import re
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from attrs import frozen

from hemory._core.errors import (
    FIRST_YEAR,
    LAST_YEAR,
    NAME_LENGTH,
    InvalidInputError,
    VaultError,
    option,
)
from hemory._core.text import lazy_pattern, quoted

# Instants.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
# dateutil 2.9 accepts `2_26` as a year and `+08:-1` as an offset. Later versions refuse both.
_NOT_ISO = lazy_pattern(r"^\d{0,3}_|:-")


def to_ms(moment: datetime, *, round_up: bool = False) -> int:
    whole, rest = divmod(moment - _EPOCH, _MILLISECOND)
    return whole + 1 if round_up and rest else whole


def from_ms(ms: int) -> datetime:
    """Turn a stored instant into a datetime in UTC."""
    try:
        return _EPOCH + _MILLISECOND * ms
    except (OverflowError, TypeError):  # every time was checked before it was stored
        raise VaultError(f"the vault is damaged: {quoted(ms)} is not a time") from None


# A line's time must be in `SPOKEN_MS`. A `Window`'s bounds need only be in `PRINTABLE_MS`.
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
    """Read an instant as `read_instant` does, but take a time without an offset to be in `zone`."""
    moment = read_iso(value) if isinstance(value, str) else value
    if isinstance(moment, datetime) and moment.tzinfo is None:
        if zone is None:
            raise InvalidInputError(
                f"{what} has no offset; give it one, or pass {option('timezone')}"
            )
        return moment.replace(tzinfo=zone)
    return read_instant(value, what)


def read_iso(text: str) -> datetime | None:
    """Parse ISO 8601 text, or return None. The result is naive if the text has no offset."""
    if len(text) > NAME_LENGTH or _NOT_ISO.search(text):
        return None
    from dateutil.parser import isoparse  # slow to import, and most commands read no time

    try:
        moment = isoparse(text.strip())
        moment.utcoffset()  # raises if the offset is out of range
    except (ValueError, OverflowError):
        return None
    return moment


def iso_utc(ms: int) -> str:
    """Format an instant as `2026-06-05T01:00:00Z`, with milliseconds only if it has some."""
    precision = "milliseconds" if ms % 1000 else "seconds"
    return from_ms(ms).isoformat(timespec=precision).removesuffix("+00:00") + "Z"


# Zones.

UNKNOWN_ZONE = "UTC, timezone unknown"


def _tzdata_file(path: str) -> bytes:
    # `importlib.resources` reads the same bytes, but takes several milliseconds to import.
    return pkgutil.get_data("tzdata", path) or b""


@cache
def zone_names() -> frozenset[str]:
    return frozenset(_tzdata_file("zones").decode("ascii").split())


@cache
def load_zone(name: str | None) -> tzinfo:
    """Load a zone from `tzdata`. `ZoneInfo(name)` would prefer the system's zone files."""
    if name is None:
        return UTC
    return ZoneInfo.from_file(io.BytesIO(_tzdata_file(f"zoneinfo/{name}")), key=name)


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
        """Format as `2026-06-05 09:00:00 (Asia/Shanghai)`, with seconds rounded down."""
        name = self._first_known(recording_zone)
        return f"{_wall_clock(ms, name).isoformat(' ')[:19]} ({name or UNKNOWN_ZONE})"

    def local_minute(self, ms: int, recording_zone: str | None) -> str:
        """Format as `2026-06-05 09:00`."""
        return _wall_clock(ms, self._first_known(recording_zone)).isoformat(" ")[:16]

    def zone_shown(self, recording_zone: str | None) -> str:
        return self._first_known(recording_zone) or UNKNOWN_ZONE

    def zone(self, recording_zone: str | None) -> tzinfo:
        return load_zone(self._first_known(recording_zone))

    def local_date(self, ms: int, recording_zone: str | None) -> str:
        return _wall_clock(ms, self._first_known(recording_zone)).date().isoformat()

    def day_of(self, moment: datetime) -> date:
        """Return the user's calendar day at that moment."""
        return moment.astimezone(self.zone(None)).date()

    def bounds(self, first: date, last: date) -> tuple[int, int]:
        """Return the first instant of the user's day `first`, and the first after `last`."""
        zone = self.zone(None)
        return _first_instant(first, zone), _first_instant(last + timedelta(days=1), zone)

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
    """Return the instant at which a day begins, even if its midnight is skipped or repeated."""
    midnight = datetime.combine(day, time(), zone)
    by_old_offset, by_new_offset = to_ms(midnight), to_ms(midnight.replace(fold=1))
    if by_old_offset <= by_new_offset:
        return by_old_offset
    # The clocks jumped over midnight, and the day begins with the jump.
    instants = range(by_new_offset, by_old_offset + 1)
    return instants[bisect_left(instants, day, key=lambda ms: from_ms(ms).astimezone(zone).date())]


@frozen
class Window:
    """The time range of a query: `start_ms <= ms < end_ms`, where None leaves that side open."""

    start_ms: int | None = None
    end_ms: int | None = None

    def __attrs_post_init__(self) -> None:
        if any(ms is not None and ms not in PRINTABLE_MS for ms in (self.start_ms, self.end_ms)):
            raise InvalidInputError("the window must lie within the years 1 to 9999 in UTC")

    def holds(self, ms: int | None) -> bool:
        """Tell whether an instant is inside. An unknown time, None, is only inside `ALL_TIME`."""
        if ms is None:
            return self == ALL_TIME
        return (self.start_ms is None or self.start_ms <= ms) and (
            self.end_ms is None or ms < self.end_ms
        )

    def overlaps(self, first_ms: int | None, last_ms: int | None) -> bool:
        """Tell whether any instant from `first_ms` to `last_ms`, both included, is inside."""
        if self.start_ms is not None and (last_ms is None or last_ms < self.start_ms):
            return False
        return self.end_ms is None or (first_ms is not None and first_ms < self.end_ms)

    def __str__(self) -> str:
        if self == ALL_TIME:
            return "all"
        return "~".join("*" if ms is None else iso_utc(ms) for ms in (self.start_ms, self.end_ms))


ALL_TIME = Window()


# Periods.

# How messages and descriptions list the forms that `days_of` reads.
FORMS = (
    "2026, 2026-11, 2026-11-05, November, today, yesterday, this or last week, month or year, "
    "last Tuesday, past 30 days, 3 days, weeks or months ago, or A..B of any two"
)

Days = tuple[date, date]  # the first and the last

# Each unit, with the Chinese characters that end a word for it.
_UNITS = {"day": "天日", "week": "周週", "month": "月", "year": "年"}
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
MONTHS = """january february march april may june july august september october november
    december""".split()
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
_DIGITS = "一二三四五六七八九"
_UNITS_AGO = {  # single words for a period, each with its unit and how many of those ago it is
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
# A group's name cannot be used twice, so each Chinese group has its English twin's name and a `_`.
_RELATIVE = lazy_pattern(
    r"(?<![a-z\d])(?:"
    # last Tuesday
    rf"last\s+(?P<weekday>{'|'.join(WEEKDAYS)})"
    # the past week, past 30 days, last two months
    rf"|(?:the\s+)?(?:past|last(?=\s+{_COUNT}\s))\s+(?:(?P<past>{_COUNT})\s+)?(?P<past_unit>{_UNIT})"
    # this month, last week
    r"|(?P<which>this|last)\s+(?P<unit>week|month|year)"
    # 3 days ago
    rf"|(?P<ago>{_COUNT})\s+(?P<ago_unit>{_UNIT})\s+ago"
    r"|(?P<word>today|yesterday)"
    r")(?![a-z\d])"
    # 这个月 (this month), 上周二 (Tuesday of last week), 上上周 (the week before last)
    rf"|(?P<which_>[本这這]|上上?)[个個]?(?:(?P<unit_>月)|{_CHINESE_WEEK}(?P<weekday_>[一二三四五六日天])?)"
    # 最近三天 (the past three days)
    rf"|(?:[过過]去的?|最?近)\s*(?P<past_>{_COUNT})\s*(?P<past_unit_>{_UNIT})"
    # 两周前 (two weeks ago)
    rf"|(?P<ago_>{_COUNT})\s*(?P<ago_unit_>{_UNIT})[以之]?前"
    rf"|(?P<word_>{'|'.join(word for word in _WORDS if not word.isascii())})",
    re.IGNORECASE | re.ASCII,
)
_AFTER_YEAR = r"(?:-\d\d?(?:-\d\d?)?|年(?:\d\d?月份?(?:\d\d?[日号號])?)?)?"
_DATED = rf"\d{{4}}{_AFTER_YEAR}"  # 2026, 2026-11, 2026-11-05 or 2026年11月5日
_ABSOLUTE = lazy_pattern(_DATED, re.ASCII)
_RANGE_SIGN = lazy_pattern(r"\s*(?:\.\.|到|至)\s*")
# November, Nov 2026, 11月 or 十一月. Not looked for in a question, where `may` is a verb.
_MONTH = lazy_pattern(
    rf"(?P<name>[a-z]{{3,9}})\.?(?:,?\s+(?P<year>\d{{4}}))?|(?P<count>\d\d?|[{_DIGITS}十]{{1,2}})月份?",
    re.IGNORECASE | re.ASCII,
)
# Inside a question, four digits alone may be any number. They count only after "in" or "during".
_ABSOLUTE_INSIDE = lazy_pattern(
    rf"(?<![\w./-])(?:{_DATED}\.\.{_DATED}|(?:19|20)\d\d(?:-[01]\d|(?=年){_AFTER_YEAR})"
    r"|(?:(?<=\bin )|(?<=\bduring ))(?:19|20)\d\d)(?![\w/-]|\.\d)",
    re.IGNORECASE | re.ASCII,
)
# Every period in ASCII has one of these. Most questions have none, and so need not wait for the
# patterns above to be compiled.
_SIGN_OF_A_PERIOD = lazy_pattern(r"last|past|this|ago|today|yesterday|\d{4}", re.IGNORECASE)


def days_of(text: str, today: date) -> Days | None:
    """Read the whole text as a period. Return None if it is not one, or has no such date."""
    ends = _RANGE_SIGN.split(text, maxsplit=1)
    with suppress(ValueError, OverflowError):
        first, last = _single(ends[0], today)[0], _single(ends[-1], today)[1]
        if last < first and _MONTH.fullmatch(ends[-1]):  # as for `March..June` in April
            last = _single(ends[-1], _earlier(today, "year", -1))[1]
        return (first, last) if first <= last else None
    return None


def is_relative(text: str) -> bool:
    """Tell whether a period depends on today's date, as `last week` does and `2026-11` does not."""
    return any(
        _RELATIVE.fullmatch(end) or ((month := _MONTH.fullmatch(end)) and not month["year"])
        for end in _RANGE_SIGN.split(text, maxsplit=1)
    )


def period_in(question: str) -> re.Match[str] | None:
    """Find the words in a question that name a period."""
    if question.isascii() and not _SIGN_OF_A_PERIOD.search(question):
        return None
    return _RELATIVE.search(question) or _ABSOLUTE_INSIDE.search(question)


def _single(text: str, today: date) -> Days:
    """Read a period that is no range, or raise `ValueError`."""
    if _ABSOLUTE.fullmatch(text):
        return _dated(text)
    if match := _RELATIVE.fullmatch(text):
        groups = match.groupdict().items()
        return _relative({name.rstrip("_"): word.lower() for name, word in groups if word}, today)
    if match := _MONTH.fullmatch(text):
        return _month(match, today)
    raise ValueError(text)


def _month(match: re.Match[str], today: date) -> Days:
    """Return the days of a named month. Without a year, it is the latest that has begun."""
    if match["count"]:
        number = _count(match["count"])
    else:
        number = [name.startswith(match["name"].lower()) for name in MONTHS].index(True) + 1
    year = today.year if number <= today.month else today.year - 1
    return _whole("month", date(int(match["year"] or year), number, 1))


def _dated(text: str) -> Days:
    """Return the days of the year, month or day that `_DATED` matched."""
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    unit = ("year", "month", "day")[len(numbers) - 1]
    year, month, day = [*numbers, 1, 1][:3]
    return _whole(unit, date(year, month, day))


def _relative(parts: Mapping[str, str], today: date) -> Days:
    """Return the days that a match of `_RELATIVE` means. `parts` has the groups that matched."""
    if "word" in parts:
        unit, count = _WORDS[parts["word"]]
    elif "past_unit" in parts:
        return _earlier(today, _unit(parts["past_unit"]), _count(parts.get("past", "a"))), today
    elif "ago" in parts:
        unit, count = _unit(parts["ago_unit"]), _count(parts["ago"])
    elif "which" in parts:
        unit = _unit(parts.get("unit", "week"))
        count = 1 if parts["which"] == "last" else parts["which"].count("上")
    else:  # the latest such day before today
        unit, count = "day", (today.weekday() - WEEKDAYS.index(parts["weekday"]) - 1) % 7 + 1
    days = _whole(unit, _earlier(today, unit, count))
    if "which" in parts and "weekday" in parts:  # in Chinese, that day of that week
        weekday = min(6, "一二三四五六日天".index(parts["weekday"]))  # 日 and 天 are both Sunday
        monday, _ = days
        return _whole("day", monday + timedelta(weekday))
    return days


def _earlier(day: date, unit: str, count: int) -> date:
    from dateutil.relativedelta import relativedelta  # slow to import

    steps: dict[str, Any] = {f"{unit}s": count}
    return day - relativedelta(**steps)


def _whole(unit: str, day: date) -> Days:
    """Return the day, week, month or year that a day is in. Weeks begin on Monday."""
    first = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return first, _earlier(first, unit, -1) - timedelta(1)


def _unit(word: str) -> str:
    """Return the English singular of a word that `_UNIT` matched."""
    for unit, characters in _UNITS.items():
        if word.startswith(unit) or word[-1] in characters:
            return unit
    return "week"  # 星期 or 礼拜


def _count(word: str) -> int:
    """Return the value of a word that `_COUNT` matched, such as `30`, `an`, `two` or `二十五`."""
    if word in ("a", "an"):
        return 1
    if word.isascii():
        return int(word) if word.isdigit() else _NUMBERS.index(word) + 1
    tens, ten, ones = word.replace("两", "二").replace("兩", "二").rpartition("十")
    count = _DIGITS.index(ones) + 1 if ones else 0
    if ten:
        count += 10 * (_DIGITS.index(tens) + 1 if tens else 1)
    return count
