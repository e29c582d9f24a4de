"""Reading a claim, such as "Mei ordered 25 shelves from Nordholz", for what can be checked.

A note may paraphrase what was said, but its *details* have to be there: numbers, dates and names.
Numbers and dates are read into values, so that their spelling does not matter. The same functions
read the lines of a transcript. A name is known by its capital, or by being an identifier of code.
A claim's *subjects* are those whom it is about, such as Mei here.

Nothing here reads a vault. `hemory._tools.doubts` compares these details with the lines.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from hemory._core.localizer import WEEKDAYS
from hemory._core.text import lazy_pattern
from hemory._index.words import identifiers_in, is_unspaced, plain
from hemory._search.question import is_only_asking
from hemory._search.spellings import ORDINALS, NamedDate, dates_in, numbers_in

# Numbers and dates.

_WEEKDAY = lazy_pattern(
    rf"(?<![A-Za-z])((?ia:{'|'.join(WEEKDAYS)})s?|Mon|Tues?|Wed|Thu(?:rs?)?|Fri)(?![A-Za-z])"
    r"|(?:[周週]|星期|[礼禮]拜)([一二三四五六日天])"
)
_SCALES = {"k": 10**3, "thousand": 10**3, "万": 10**4, "million": 10**6, "亿": 10**8}
_SCALES |= {"billion": 10**9}
_SCALE = rf" ?(?:{'|'.join(_SCALES)})(?![a-z])"
# Numbers of the kinds that `numbers_in` does not read: `3.12.1`, `5.50` and `40k`.
_DECIMAL = lazy_pattern(
    r"(?i)(?<![\d.,])(?:(?P<version>\d+(?:\.\d+){2,})"
    rf"|(?P<digits>\d[\d,]*\.\d+|\d+(?=k\b))(?P<scale>{_SCALE})?)"
)
_POINT = lazy_pattern(r"(?i)\b(\w+) point (\w+)\b")
_NUMERALS = "一二三四五六七八九十"
# Words that are a number in some sentences only, as `one` is not in "the blue one".
_LOOSE_VALUES = {"one": 1, "once": 1, "both": 2, "couple": 2, "twice": 2, "dozen": 12, "两": 2}
_LOOSE_VALUES |= {
    word: n for words in (ORDINALS[:10], _NUMERALS) for n, word in enumerate(words, 1)
}
_LOOSE = lazy_pattern(
    "(?ia)" + "|".join(rf"\b{word}\b" if word.isascii() else word for word in _LOOSE_VALUES)
)


class Figure(NamedTuple):
    """A number in a text."""

    typed: str
    value: int | Decimal | str  # a version, such as `3.12.1`, stays text
    unit: str  # the word or Chinese character after it, such as `shelves`, or empty
    is_loose: bool = False  # whether it may be no number at all


class Day(NamedTuple):
    """A date, a month or a day of the week in a text."""

    typed: str
    readings: tuple[NamedDate, ...] = ()  # `3/5/2024` has two
    weekday: int | None = None  # 0 for Monday

    def agrees_with(self, other: "Day") -> bool:
        """Whether both may be the same day. `5 June` agrees with `June 2026`."""
        if self.weekday is not None:
            return self.weekday == other.weekday
        return any(
            ours.month == theirs.month
            and (ours.day == theirs.day or None in (ours.day, theirs.day))
            and (ours.year == theirs.year or None in (ours.year, theirs.year))
            for ours in self.readings
            for theirs in other.readings
        )


def days_in(text: str) -> list[Day]:
    readings: dict[str, list[NamedDate]] = {}
    for typed, date in dates_in(text):
        readings.setdefault(typed, []).append(date)
    days = [Day(typed, tuple(dates)) for typed, dates in readings.items()]
    for match in _WEEKDAY.finditer(text):
        english, chinese = match.groups()
        if english:
            weekday = [name[:3] for name in WEEKDAYS].index(plain(english)[:3])
        else:
            weekday = "一二三四五六日".index(chinese.replace("天", "日"))
        days.append(Day(match[0], weekday=weekday))
    return days


def without_days(text: str) -> str:
    """Replace each day with a meaningless word, so that it is not read as a number or a name."""
    for day in days_in(text):
        text = re.sub(rf"(?<![A-Za-z\d]){re.escape(day.typed)}(?![A-Za-z\d])", " x ", text)
    return text


def figures_in(text: str) -> list[Figure]:
    """Find a text's numbers. Each kind is blanked once it is read, so that none is read twice."""
    figures = []
    text = _POINT.sub(_as_decimal, text)
    for match in _DECIMAL.finditer(text):
        value: Decimal | str = match["version"]
        if match["digits"]:
            scale = _SCALES.get(plain(match["scale"] or "").strip(), 1)
            value = Decimal(match["digits"].replace(",", "")) * scale
        figures.append(Figure(match[0], value, _unit_at(text, match.end())))
    text, unread, end = _DECIMAL.sub(" ; ", text), "", 0
    for typed, number in numbers_in(text):
        start = text.index(typed, end)
        unread += text[end:start] + " ; "
        end = start + len(typed)
        # `numbers_in` gives a single Chinese numeral together with its unit, as in 三个.
        has_its_unit = is_unspaced(typed) and not typed[-1].isnumeric()
        unit = _unit_at(text, end - 1 if has_its_unit else end)
        figures.append(Figure(typed, number, unit, is_loose=typed.lower() == "one"))
    unread += text[end:]
    for match in _LOOSE.finditer(unread):
        number = _LOOSE_VALUES[match[0].lower()]
        figures.append(Figure(match[0], number, _unit_at(unread, match.end()), is_loose=True))
    return figures


def _as_decimal(match: re.Match[str]) -> str:
    """Respell "two point five" as `2.5`."""
    values = [each.value for word in match.groups() for each in numbers_in(word)]
    return "{}.{}".format(*values) if len(values) == 2 else match[0]


_NEXT_WORD = lazy_pattern(r"(?:st|nd|rd|th)?[ -]?([^\W\d_]+|%)")


def _unit_at(text: str, offset: int) -> str:
    """Give what a number that ends here counts, without a plural's `s`. A stop word is no unit."""
    match = _NEXT_WORD.match(text, offset)
    word = plain(match[1].replace("%", "percent")).strip() if match else ""
    if is_unspaced(word):
        return word[0]
    return "" if is_only_asking(word) else word.removesuffix("s")


# Names.

_WORD = lazy_pattern(r"[^\W\d_\u2e80-\ud7ff]+")  # of letters, in a script that has spaces
_NAME_PART = lazy_pattern(r"[^\W_\u2e80-\ud7ff]+")  # which may have digits too
_SENTENCE_START = lazy_pattern(r"(?:^|[.?!:;—–]|\s-\s)[\W\d_]*$|[\"“‘(\[]$|\s'$")
_NOT_NAMES = {"mr", "mrs", "ms", "dr", "prof", "hon", "ok", "pm", "redacted"}
# A sentence's first word has a capital in any case. It is taken for a name before a verb of saying,
# or before another verb that suits a person, unless it ends as common nouns and verbs do.
_NAME_AND_VERB = lazy_pattern(
    r"\w+ (?:sa(?:id|ys)|told|(?:ask|mention|suggest|explain)(?:s|ed)|(?:promis|agre)e[sd])\b"
    r"|\w+(?<!ing)(?<!ion)(?<!ent)(?<!ity)(?<!ery)(?<!ly)(?<!ed)(?<!s)"
    r"(?:['’]s| will| wants| likes| prefers| thinks| [a-z]+ed)\b"
)
_CODE = lazy_pattern(r"_|[a-z][A-Z]|\w\w\.[a-z]{1,4}$|/.*/")  # unlike `and/or`, `e.g` or `4th`


class Name(NamedTuple):
    typed: str
    opens_sentence: bool  # so that it may be a common word after all


def names_in(text: str) -> Iterator[Name]:
    """Yield the words of a claim that may be names, and its identifiers, such as `tax_rate.py`."""
    for each in identifiers_in(text):
        if each.typed.isascii() and _CODE.search(each.typed):
            yield Name(each.typed, opens_sentence=False)
            text = text.replace(each.typed, "x")
    if text.isascii() and (text.istitle() or text.isupper()) and len(text.split()) > 3:
        return  # every word has a capital
    for word in _WORD.finditer(text):
        typed, simple = word[0], plain(word[0])
        if (
            len(typed) < 2
            or not typed[0].isupper()
            or simple in _NOT_NAMES
            or is_only_asking(simple)
        ):
            continue
        if not _SENTENCE_START.search(text[max(0, word.start() - 12) : word.start()]):
            yield Name(typed, opens_sentence=False)
        elif _NAME_AND_VERB.match(text, word.start()):
            yield Name(typed, opens_sentence=True)


def name_as_typed(words: Collection[str], text: str) -> str:
    """Find how a text spells a person's name, given as plain words. It is empty if it lacks it."""
    if any(map(is_unspaced, words)):  # the words are then pairs of characters
        letters = [plain(each).strip() for each in text]
        starts = [at for at, pair in enumerate(pairwise(letters)) if "".join(pair) in words]
        spans = [(at, at + 2) for at in starts]
    else:
        spans = [each.span() for each in _NAME_PART.finditer(text) if plain(each[0]) in words]
    if not spans:
        return ""
    start, end = spans[0]
    for next_start, next_end in spans[1:]:
        if not text[end:next_start].strip(" .-'’"):
            end = next_end
    return text[start:end]


# Subjects.

_CLAUSE_BREAK = lazy_pattern(r"(?i)[,;:，；：、。和据]|[.?!\])] | and | [-—–] |according to ")
_ROLE = lazy_pattern(
    r"(?i)(?P<user>(?:user|i|my)\b(?![-/.])|用[户戶]|我(?![们們]))|assistant\b|助手"
)
# The rest of a compound noun and its verb, as in "User accounts are locked".
_REST_OF_A_NOUN = lazy_pattern(
    r" (?!also|\w+ly\b)[a-z]+ (?:is|are|was|were|has|have|will|should|must)\b"
)
# What follows a name that is a sentence's subject: a verb, an adverb or a possessive.
_AFTER_A_SUBJECT = lazy_pattern(
    r"['’]s\b| (?:[a-z]+(?:ed|ly|s)|will|would|can|could|should|must|had|did|also"
    r"|said|told|thought|took|gave|got|made|met|sent|went|won|lost|left|paid|bought|wrote)\b"
)
_FIRST_PERSON, _SECOND_PERSON = lazy_pattern(r"\b(?:I|[Mm]y|me)\b|我"), lazy_pattern(r"\b[Yy]ou|你")


class Subject(NamedTuple):
    """Someone whom a claim is about, and who should therefore have said it."""

    typed: str
    person: int | None = None  # the number of a known person
    role: str | None = None  # or else `user` or `assistant`


def subjects_of(text: str, people: Mapping[int, Collection[str]]) -> list[Subject]:
    """Find with whom a claim's clauses begin. "On Monday, Mei and I agreed" has two subjects.

    `people` has the plain words with which the claim names each known person.
    """
    subjects = []
    for part in _CLAUSE_BREAK.split(text):
        clause = re.sub(r"^[ *_]*(?:[Tt]he )?", "", part)
        named = [Subject(name_as_typed(words, clause), person) for person, words in people.items()]
        if role := _ROLE.match(clause):
            named.append(Subject(role[0], role="user" if role["user"] else "assistant"))
        for each in named:
            opens_clause = each.typed and clause.startswith(each.typed)
            if opens_clause and not _REST_OF_A_NOUN.match(clause, len(each.typed)):
                subjects.append(each)
    return subjects


def tells_about(name: str, text: str) -> bool:
    """Whether a text tells about someone, as "Mei will go" does and "Thanks, Mei!" does not."""
    return any(_AFTER_A_SUBJECT.match(rest) or is_unspaced(rest) for rest in text.split(name)[1:])


def speaks_of_self(text: str) -> bool:
    """Whether a text has "I" or "my", and at least as often as "you"."""
    return len(_FIRST_PERSON.findall(text)) >= max(1, len(_SECOND_PERSON.findall(text)))
