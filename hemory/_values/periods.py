"""Periods of whole days as people name them: `2026-11`, `last week`, `3 days ago`, `上个月`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta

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
