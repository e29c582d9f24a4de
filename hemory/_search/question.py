"""Reading a question: the words to look for, the quoted text, and any dates that it names."""

import re
from itertools import chain
from typing import Self

from attrs import frozen

from hemory._search.words import is_unspaced, pairs_in, plain

_QUOTED = re.compile('["“„«「『]([^"“”„«»「」『』]*)["”“»」』]')
_SENTENCE_END, _LETTERS = re.compile(r"[.?!\n]"), re.compile(r"[^\W_]+")
_WORD = re.compile(r"\S+")
# English words that shape a question, and say nothing about what it is after.
_ASKING = set(
    """a about after again all also am an and any anyone anything are as at be been before being
    both but by can could d did do does doing during each for from had has have having he her here
    hers him his how i if in into is it its ll m many me much my of on or our re regarding s she
    should so some such t than that the their them then there these they this those to us ve was
    we were what when where whether which while who whom whose why will with would you your ask
    asked discuss discussed discussing discussion mention mentioned said say saying says summarise
    summarize summary talk talked talking tell think thought told""".split()
)
_MONTHS = """january february march april may june july august september october november
december""".split()
_DATE = re.compile(
    r"\b(?P<iso>\d{4}-\d\d-\d\d)\b"
    rf"|(?:\b(?P<day>\d\d?)(?:st|nd|rd|th)?\s+)?\b(?P<month>{'|'.join(_MONTHS).title()})\b"
    r"(?:\s+(?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?\s*(?P<year>(?:19|20)\d\d)\b)?"
)


@frozen
class NamedDate:
    """A month or a day. Without a year it is that of any year."""

    year: int | None
    month: int
    day: int | None


@frozen
class Question:
    text: str  # without its asking words. Reading this again gives the same question
    words: tuple[str, ...]
    phrases: tuple[tuple[str, ...], ...]  # each is required
    capitalised: frozenset[str]
    dates: tuple[NamedDate, ...]
    date_words: frozenset[str]

    @classmethod
    def read(cls, given: str) -> Self:
        quotations = [each for each in _QUOTED.findall(given) if plain(each).split()]
        tokens = _WORD.findall(_QUOTED.sub(" ", given).replace('"', " "))
        # A capitalised word inside the question is a name, even if it is `Will` or `US`.
        telling = [
            token
            for at, token in enumerate(tokens)
            if not _ASKING.issuperset(plain(token).split()) or (at and _is_name(token))
        ]
        if telling or quotations:
            tokens = telling
        rest = " ".join(tokens)
        dates = list(_DATE.finditer(rest))
        words = [word for token in tokens for word in _words_of(token)]
        return cls(
            " ".join([*(f'"{each}"' for each in quotations), rest]).strip(),
            tuple(dict.fromkeys([*words, *chain(*map(_words_of, quotations))])),
            tuple(dict.fromkeys(tuple(plain(each).split()) for each in quotations)),
            frozenset(chain(*(_words_of(token) for token in tokens if not token.islower()))),
            tuple(map(_named_date, dates)),
            frozenset(chain(*(_words_of(match[0]) for match in dates))),
        )

    def spelling_of(self, word: str) -> str:
        """Give a word as the question has it, with its capitals and accents."""
        return spelling_in(self.text, word) or word


def _is_name(token: str) -> bool:
    return token[0].isupper() and token[1:2].isalpha()


def _words_of(text: str) -> list[str]:
    """A character of a script without spaces counts only where it has no neighbour to pair with."""
    pieces = plain(text).split()
    words = [each for each in pieces if len(each) == 1 or not is_unspaced(each)]
    pairs = [pair for each in pieces if is_unspaced(each) for pair in pairs_in(each)]
    return ([word for word in words if word not in _ASKING] or words) + pairs


def _named_date(match: re.Match[str]) -> NamedDate:
    if match["iso"]:
        return NamedDate(*map(int, match["iso"].split("-")))
    year, day = match["year"], match["day"] or match["day_after"]
    return NamedDate(
        int(year) if year else None,
        _MONTHS.index(match["month"].lower()) + 1,
        int(day) if day else None,
    )


def spelling_in(text: str, word: str) -> str | None:
    """Find how a text spells a word. One in the middle of a sentence shows its capitals best."""
    spellings: list[tuple[bool, str]] = []
    for sentence in _SENTENCE_END.split(text):
        if word in plain(sentence):
            tokens = enumerate(_LETTERS.findall(sentence))
            spellings += [(at == 0, token) for at, token in tokens if plain(token) == word]
            if spellings and not spellings[-1][0]:
                return spellings[-1][1]
    return spellings[0][1] if spellings else None
