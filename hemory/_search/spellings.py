"""Numbers and dates: finding them in text, and the other ways in which they may be written.

One speech recogniser writes "twenty five" and another "25", and people type a date in many ways.
The index has only what was written. So a question's number or date is searched for in its other
spellings too. Spellings are given as plain text, which has no case or punctuation.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from attrs import frozen

from hemory._core.localizer import MONTHS
from hemory._core.text import lazy_pattern

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_SCALES = {"billion": 10**9, "million": 10**6, "thousand": 1_000, "hundred": 100}
_VALUES = {word: value for value, word in enumerate(_SMALL)}
_VALUES |= {word: 10 * tens for tens, word in enumerate(_TENS, 2)}
ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""".split()
_VALUES |= {word: value for value, word in enumerate(ORDINALS, 1)} | {"thirtieth": 30}
_CHINESE_DIGITS = "零一二三四五六七八九"
_CHINESE_SCALES = {"亿": 10**8, "万": 10_000, "千": 1_000, "百": 100, "十": 10}
_CHINESE_VARIANTS = str.maketrans("两兩萬億〇", "二二万亿零")
# A single Chinese numeral is part of many words, so it is a number only before such a unit.
_UNITS = "个天年月日号点次人位块元岁周件本张倍台辆份条家套把瓶杯层名"
# The scales that also follow digits, as in "3 million".
_LARGE = {"thousand": 1_000, "million": 10**6, "billion": 10**9, "万": 10_000, "亿": 10**8}
_COUNTED_BY_WAN = "元块个人"  # the usual units after 万 or 亿
_LARGEST = 10**12 - 1

_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_SMALL[1:10])}))?|{'|'.join(_SMALL)})\b"
# The ordinals above ten. "Second" needs its hyphen, because of "a twenty second pause".
_ORDINAL = (
    rf"(?:(?:{'|'.join(_TENS)})(?:-| (?!second))(?:{'|'.join(ORDINALS[:9])})"
    rf"|{'|'.join(ORDINALS[10:])}|thirtieth)\b"
)
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_AFTER_SCALE = "(?:(?<=hundred)|(?<=thousand)|(?<=illion))"
_NUMBER = lazy_pattern(
    rf"(?P<fraction>(?<![\d.,])\d{{1,3}}\.\d{{1,2}})(?P<large> {_SCALE}|[万萬亿億])"
    r"|(?P<digits>(?<!\d)(?<!\d\.)(?:\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?!\.?\d))"
    rf"(?:(?P<scale> {_SCALE}|[万萬亿億])|(?:st|nd|rd|th)\b)?"
    rf"|\b(?P<ordinal>{_ORDINAL})"
    rf"|\b(?P<year>(?:nineteen|twenty)[ -](?=\w+t(?:y|een)\b|ten|eleven|twelve){_BELOW_100})"
    rf"|\b(?P<english>(?:{_BELOW_100}|{_SCALE})"
    # After "and" a number ends, so "two hundred and three hundred" is two numbers.
    rf"(?:[ -]{_SCALE}|{_AFTER_SCALE} {_BELOW_100}"
    rf"|{_AFTER_SCALE} and {_BELOW_100}(?![ -](?:hundred|{'|'.join(_SMALL[1:10])})))*)"
    rf"|(?P<chinese>(?!一一(?![零〇一二三四五六七八九]))[一二三四五六七八九两兩十][零〇一二三四五六七八九两兩十百千万萬亿億]+"
    rf"|[二三四五六七八九两兩十][{_UNITS}])",
    re.IGNORECASE | re.ASCII,
)
# Two Chinese digits in a row, as in 两三天 or 七八十, mean "two or three".
_TWO_OR_THREE = lazy_pattern(
    "[一二三四五六七八两兩][二三四五六七八九两兩](?![零〇一二三四五六七八九])"
)


class Number(NamedTuple):
    typed: str  # as the text has it. A single Chinese numeral comes with its unit
    value: int


def numbers_in(text: str) -> Iterator[Number]:
    """Yield a text's whole numbers, in digits or in English or Chinese words."""
    for match in _NUMBER.finditer(text):
        words = re.split("[ -]", match[0].lower())
        if match["fraction"]:
            value = round(float(match["fraction"]) * _scale_of(match["large"]))
        elif match["digits"]:
            value = int(match["digits"].replace(",", "")) * _scale_of(match["scale"] or "")
        elif match["year"]:
            value = 100 * _VALUES[words[0]] + _value_of(words[1:], _VALUES, _SCALES)
        elif match["english"] or match["ordinal"]:
            value = _value_of(words, _VALUES, _SCALES)
        else:
            value = _value_of_chinese(match[0].translate(_CHINESE_VARIANTS).rstrip(_UNITS))
        is_a_range = _TWO_OR_THREE.match(match[0])
        if value <= _LARGEST and not is_a_range:
            yield Number(match[0], value)


def _scale_of(word: str) -> int:
    return (_SCALES | _LARGE).get(word.strip().lower().translate(_CHINESE_VARIANTS), 1)


def _value_of(words: list[str], values: dict[str, int], scales: dict[str, int]) -> int:
    """Add up a number in words. A scale multiplies all the smaller parts just before it."""
    parts: list[int] = []
    for word in words:
        if word in scales:
            smaller = 0
            while parts and parts[-1] < scales[word]:
                smaller += parts.pop()
            parts.append((smaller or 1) * scales[word])
        elif word in values:
            parts.append(values[word])
    return sum(parts)


def _value_of_chinese(numerals: str) -> int:
    digits = {numeral: value for value, numeral in enumerate(_CHINESE_DIGITS)}
    if all(each in digits for each in numerals):  # read out digit by digit, as a year is
        return int("".join(str(digits[each]) for each in numerals[:20]))
    value = _value_of(list(numerals), digits, _CHINESE_SCALES)
    if numerals[-1] in digits and numerals[-2] in _CHINESE_SCALES:  # 两万五 is 25,000, not 20,005
        value += digits[numerals[-1]] * (_CHINESE_SCALES[numerals[-2]] // 10 - 1)
    return value


def spellings_of(value: int) -> set[str]:
    """Give the usual spellings of a number: `25`, `twenty five` and `二十五`."""
    english, chinese = _in_english(value), re.sub("^一十", "十", _in_chinese(value))
    found = {str(value), english}
    if english.startswith("one "):
        found.add(english.removeprefix("one "))  # as in "a hundred"
    if 1_000 < value < 10_000:
        hundreds, rest = divmod(value, 100)
        if rest >= 10 or (not rest and hundreds % 10):  # "twenty twenty four", "fifteen hundred"
            found.add(f"{_in_english(hundreds)} {_in_english(rest) if rest else 'hundred'}")
        found.add("".join(_CHINESE_DIGITS[int(digit)] for digit in str(value)))
    for word, scale in _LARGE.items():
        step = scale // 10 if value < 1_000 * scale else scale  # "2.5 million" has one decimal
        if value >= scale and not value % step:
            amount = f"{value / scale}".removesuffix(".0")
            # The index has Chinese by pairs of characters, so 万元 is not found as 万.
            units = [""] if word.isascii() else ["", *_COUNTED_BY_WAN]
            found.update(f"{amount} {word}{unit}" for unit in units)
    # Speech leaves out the last scale if it is the next lower one: 一万五 for 一万五千.
    short = re.sub("(?<=万.)千$|(?<=千.)百$|(?<=百.)十$", "", chinese)
    # 两 is said for a 2 that stands alone or before a scale above ten.
    spoken = [re.sub("二(?=[百千万亿])(?<!十二)|^二$", "两", each) for each in (chinese, short)]
    for each in {chinese, short, *spoken}:
        if len(each) > 1:
            found.add(each)
        elif value > 1:
            found.update(each + unit for unit in _UNITS)
    return found


def ordinal_spellings_of(value: int) -> set[str]:
    """Give `21st` and `twenty first`. Only an ordinal below 100 is also given in words."""
    ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if value // 10 % 10 == 1 else value % 10, "th")
    found = {f"{value}{ending}"}
    if 0 < value <= len(ORDINALS):
        found.add(ORDINALS[value - 1])
    elif value < 100 and value % 10:
        found.add(f"{_TENS[value // 10 - 2]} {ORDINALS[value % 10 - 1]}")
    elif value == 30:
        found.add("thirtieth")
    return found


def is_ordinal(typed: str) -> bool:
    """Whether a number from `numbers_in` is an ordinal, as `21st` is."""
    return typed.lower().endswith(("st", "2nd", "second", "rd", "th"))


def _in_english(value: int) -> str:
    """Spell a number without "and", which not everyone says."""
    for word, scale in _SCALES.items():
        if value >= scale:
            head = f"{_in_english(value // scale)} {word}"
            return f"{head} {_in_english(value % scale)}" if value % scale else head
    if value < len(_SMALL):
        return _SMALL[value]
    tens, ones = divmod(value, 10)
    return f"{_TENS[tens - 2]} {_SMALL[ones]}" if ones else _TENS[tens - 2]


def _in_chinese(value: int) -> str:
    for numeral, scale in _CHINESE_SCALES.items():
        if value >= scale:
            head, rest = _in_chinese(value // scale) + numeral, value % scale
            if not rest:
                return head
            return head + ("零" if rest < scale // 10 else "") + _in_chinese(rest)
    return _CHINESE_DIGITS[value]


# Dates.

_MONTH = "|".join([*MONTHS, "sept", *(month[:3] for month in MONTHS)])
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?"
_DAY_IN_WORDS = rf"(?:{_ORDINAL}|(?:{'|'.join(ORDINALS[:10])})\b)"
_NUMERALS = "[一二三四五六七八九十]{1,3}"
_DATE = lazy_pattern(
    # `2024-03-05`, `2024/3/5`, `2024年3月5日`, `3月5号`, `2024年3月`
    rf"(?<![\d.])(?P<year_first>{_YEAR}([-/.]){_DAY}\2{_DAY})(?!\d)"
    rf"|(?P<chinese>(?:{_YEAR} ?年 ?)?(?<!\d){_DAY} ?月(?: ?{_DAY} ?[日号號])?)"
    rf"|(?P<numerals>{_NUMERALS}月{_NUMERALS})[日号號]"
    # `05.03.2024`, `3/5/2024`
    rf"|(?<![\d.])(?P<year_last>{_DAY}(?P<mark>[-/.]){_DAY}(?P=mark){_YEAR})(?!\d)"
    # `5th March 2024`, `Mar. 5, 2024`, `5-Mar-2024`, `the fifth of March`, `March`
    rf"|(?:\b(?P<day>{_DAY}|{_DAY_IN_WORDS}(?= of))(?:st|nd|rd|th|\.)?[ -](?:of )?)?"
    rf"\b(?P<month>{_MONTH})\b(?:\.? (?P<day_after>{_DAY}|{_DAY_IN_WORDS})(?:st|nd|rd|th)?\b)?"
    rf"(?:[.,]?[ -]?(?P<year>{_YEAR})\b)?",
    re.IGNORECASE | re.ASCII,
)


@frozen
class NamedDate:
    """A month or a day. Without a year it is that of any year."""

    year: int | None
    month: int
    day: int | None

    def spellings(self) -> set[str]:
        """Give the words of some usual spellings of a day. Their order may differ."""
        if not self.day:
            return set()
        name = MONTHS[self.month - 1]
        names = [name, name[:3], *(["sept"] if name == "september" else [])]
        days = [str(self.day), *ordinal_spellings_of(self.day)]
        found = {f"{month} {day}" for month in names for day in days}
        found.add(f"{self.month} 月 {self.day}")
        found.add(f"{_in_chinese(self.month)}月{_in_chinese(self.day)}".replace("一十", "十"))
        if self.year:
            found.add(f"{self.year} {self.month} {self.day}")
            found.add(f"{self.year} {self.month:02} {self.day:02}")
        else:
            found.add(f"{self.month:02} {self.day:02}")  # as in `2026-06-04`, of any year
        return found


def dates_in(text: str) -> Iterator[tuple[str, NamedDate]]:
    """Yield a text's dates, each with its spelling there. `3/5/2024` gives both of its readings."""
    for match in _DATE.finditer(text):
        for date in _readings(match):
            if 1 <= date.month <= 12 and (date.day is None or 1 <= date.day <= 31):
                yield match[0], date


def _readings(match: re.Match[str]) -> list[NamedDate]:
    numbers = [int(digits) for digits in re.findall(r"\d+", match[0])]
    if match["year_first"]:
        return [NamedDate(*numbers)]
    if match["chinese"]:
        year = numbers.pop(0) if "年" in match[0] else None
        return [NamedDate(year, numbers[0], numbers[1] if len(numbers) > 1 else None)]
    if match["numerals"]:
        month, day = map(_value_of_chinese, match["numerals"].split("月"))
        return [NamedDate(None, month, day)]
    if match["year_last"]:
        first, second, year = numbers
        day_first = NamedDate(year, second, first)
        return [day_first] if match["mark"] == "." else [day_first, NamedDate(year, first, second)]
    name, typed = match["month"], (match["day"] or match["day_after"] or "").lower()
    # Alone, "Jan" is a name, and an opening "May" a verb. So is the "may" of "option 3 may work".
    is_month = name.istitle() and name.lower() in MONTHS and (name != "May" or match.start() > 0)
    # A day in words needs the month's capital: "they march first" has no date.
    if not (numbers or is_month or (typed and name.istitle())) or (
        name == "may" and not match["year"]
    ):
        return []
    month = [each[:3] for each in MONTHS].index(name[:3].lower()) + 1
    day = int(typed) if typed.isdigit() else _value_of(re.split("[ -]", typed), _VALUES, {})
    return [NamedDate(int(match["year"]) if match["year"] else None, month, day or None)]
