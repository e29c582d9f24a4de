"""Parsing a question: the words to look for, its quotations, and any dates that it names.

Of `what did Dana say about "tax rate" in March`, the words are `dana`, `march`, `tax` and `rate`.
The others are *asking words*, or stop words, which are dropped once a few facts have been taken
from them: that the question is in English, and that it is about what somebody said.

A *quotation* is required, while other words only add weight. It matches whole words in the same
order, compared as `plain` text: case, accents, punctuation and simplified or traditional Chinese do
not matter. It also matches the pieces of an identifier, so "invoice total" is in
`computeInvoiceTotal`. `find_passages` and `forget` both match quotations by this rule.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import accumulate, chain, groupby
from typing import Self

from attrs import evolve, frozen

from hemory._chats.messages import without_escaped_breaks
from hemory._core.localizer import period_in
from hemory._core.text import lazy_pattern
from hemory._index.word_index import WordIndex
from hemory._index.words import (
    LONGEST_WORD,
    Identifier,
    identifiers_in,
    is_unspaced,
    lines_with_identifiers,
    pairs_in,
    plain,
    words_in,
)
from hemory._search.spellings import (
    NamedDate,
    dates_in,
    is_ordinal,
    numbers_in,
    ordinal_spellings_of,
    spellings_of,
)

# In a script without spaces, this many of a quotation's characters rule out nearly all other text.
_MOST_LETTERS = 4


class Quotation:
    """A quoted phrase, and the test of whether some text has it."""

    def __init__(self, text: str) -> None:
        self.text, self.words = text, plain(text).split()
        # `plain` reads `C++` as `c`, so a match must also have the index word `_c++_`. Other
        # identifiers split into several pieces, as `taxRate` does. A plain word is no identifier.
        self._symbols = {each.spelling for each in identifiers_in(text) if len(each.pieces) == 1}
        self._pattern = re.compile(" *".join(map(_pattern_of, self.words)))

    def is_in(self, text: str) -> bool:
        return bool(self.spans_in([text], [None]))

    def spans_in(self, lines: Sequence[str], speakers: Sequence[object]) -> list[range]:
        """Give the indexes of the lines of each occurrence, in order.

        Captions break anywhere, so "card number 4111" may be stored as "my card" and "number 4111".
        An occurrence may therefore run over consecutive lines whose `speakers` are equal.
        """
        if not self.words:
            return []
        text = "\n".join(without_escaped_breaks(line.replace("\n", " ")) for line in lines)
        plain_lines = [f" {line} " for line in plain(text).split("\n")]
        identifiers = {
            at: words_in(line)
            for at, line in lines_with_identifiers(text)
            if self._symbols or self.words[0] in plain_lines[at].replace(" ", "")  # to save time
        }
        spans = {range(at, at + 1) for at, words in identifiers.items() if self._is_among(words)}
        for _, group in groupby(range(len(lines)), key=lambda at: speakers[at]):
            turn = list(group)
            spans.update(spans_of_matches(self._pattern, [plain_lines[at] for at in turn], turn[0]))
        with_symbols = (
            span
            for span in spans
            if all(any(each in identifiers.get(at, ()) for at in span) for each in self._symbols)
        )
        return sorted(with_symbols, key=lambda span: (span.start, span.stop))

    def index_words(self, index: WordIndex) -> list[list[str]]:
        """Give lists of the index's words. Text that matches has one word of each list."""
        spaced = {word[:LONGEST_WORD] for word in self.words if not is_unspaced(word)}
        letters = sorted(set("".join(filter(is_unspaced, self.words))))[:_MOST_LETTERS]
        return [
            *([word] for word in sorted(spaced | self._symbols)),
            *(index.look_up((), prefixes=[letter]) for letter in letters),
        ]

    def _is_among(self, identifiers: set[str]) -> bool:
        """Whether the phrase is in one of these index words, such as `_compute_invoice_total_`."""
        return any(self._pattern.search(f" {each.replace('_', ' ')} ") for each in identifiers)


def spans_of_matches(pattern: re.Pattern[str], lines: Sequence[str], first: int) -> Iterator[range]:
    """Search the joined lines, and give the lines that each match touches, counted from `first`."""
    text, ends = "".join(lines), list(accumulate(map(len, lines)))
    match = pattern.search(text)
    while match:
        start, last = (bisect_right(ends, at) for at in (match.start(), match.end() - 1))
        yield range(first + start, first + last + 1)
        match = pattern.search(text, match.start() + 1)  # matches may overlap


def _pattern_of(word: str) -> str:
    """Match a whole word. In a script without spaces, match its characters across any breaks."""
    return " *".join(word) if is_unspaced(word) else f"(?<= ){re.escape(word)}(?= )"


# A straight quote right after a digit or a letter opens nothing, as in `a 12" pan`.
_QUOTED = lazy_pattern('(?:(?<![0-9A-Za-z])"|[“„«「『])([^"“”„«»「」『』]*)["”“»」』]')
_SENTENCE_END, _LETTERS = re.compile(r"[.?!\n]"), re.compile(r"[^\W_]+")
_WORD = lazy_pattern(r"\S+")
# English words that shape a question, and say nothing about what it is after.
_ASKING = set(
    """a about after again all also am an and any anyone anything are as at be been before being
    both but by can could d did do does doing during each for from had has have having he her here
    hers him his how i if in into is it its ll m many me much my of on or our re regarding s she
    should so some such t than that the their them then there these they this those to us ve was
    we were what when where whether which while who whom whose why will with would you your
    happen happened""".split()
)
# Asking words which show that a question is about what was said.
_SAYING = set(
    """ask asked discuss discussed discussing discussion mention mentioned said say saying says
    summarise summarize summary talk talked talking tell think thought told""".split()
)
_ASKING |= _SAYING
# `I`, `my` or `me`, in English or Chinese. The `me` of `tell me` is no part of what is asked.
_THE_USER = lazy_pattern(
    r"\bI\b|(?i:(?<![\w-])(?:i|my|myself)(?![\w./-])"
    r"|(?<!tell )(?<!show )(?<!give )(?<!find )\bme\b)"
    r"|(?<!告[诉訴])(?<![给給帮幫])我(?![们們])"
)
# One of these shows that a question is in English.
_ONLY_ENGLISH = set(
    """about and been could did does for from have how my our please should that the there they this
    what when where which who why with would you your""".split()
)
_ASKING_IN_CHINESE = lazy_pattern(
    "[为為]?什[么麼]|怎[么麼][样樣办辦]?|有[没沒]有|[了吗嗎呢]+(?!\\w)"
)
_MOST_PIECES = 6  # words. A question this short may be an identifier that is typed with spaces


@frozen
class Question:
    """A parsed question.

    A paging cursor stores the question, and must stay short. So a question of over six words is
    stored without its asking words, and `shape` records whether it was in English.
    """

    text: str  # its quotations, and then its other words as they were typed
    shape: str  # `=` if `text` is whole. If it is shortened, `e` for English and otherwise `-`
    words: tuple[str, ...]  # plain and distinct, with those of the quotations
    identifiers: tuple[Identifier, ...]
    quotations: tuple[Quotation, ...]  # each is required
    capitalised: frozenset[str]  # the words that were not typed in lower case, and may be names
    dates: tuple[NamedDate, ...]
    date_words: frozenset[str]  # the words that spell those dates, or the period
    # By each word, or identifier's spelling, of a number or a date.
    other_spellings: Mapping[str, Set[str]]
    is_english: bool
    period: str  # such as `last month`, or empty
    names_the_user: bool  # by `I`, `my` or `me`
    is_about_saying: bool  # as in `what did Dana say`, and not in `who is Dana`

    @classmethod
    def read(cls, given: str, shortened: str = "") -> Self:
        """Parse a question. If a cursor stored it shortened, pass its `shape` as `shortened`."""
        quotations = [each for each in _QUOTED.findall(given) if plain(each).split()]
        unquoted, period = _QUOTED.sub(" ", given).replace('"', " "), ""
        if found := period_in(unquoted):
            period = found[0]
        names_the_user = bool(_THE_USER.search(unquoted))
        is_about_saying = not _SAYING.isdisjoint(plain(unquoted).split())
        typed = _WORD.findall(unquoted)
        # A capitalised word inside the question is a name, even if it is `Will` or `US`.
        tokens = [
            token
            for at, each in enumerate(typed)
            for token in _ASKING_IN_CHINESE.sub(" ", each).split()
            if not _ASKING.issuperset(plain(token).split())
            or (at and _is_name(token))
            or any(identifiers_in(token))
        ]
        if not tokens and not quotations:
            tokens = typed  # it has only asking words, so those are searched for
        rest = " ".join(tokens)
        is_english = shortened == "e" or not _ONLY_ENGLISH.isdisjoint(plain(given).split())
        dates = list(dates_in(rest))
        identifiers = list(identifiers_in(" ".join([rest, *quotations])))
        words = [*chain(*map(_words_of, [*tokens, *quotations]))]
        words += (piece for each in identifiers for piece in each.pieces if each.typed.isalnum())
        is_short = len(typed) <= _MOST_PIECES and not shortened
        if is_short and len(typed) > 1 and all(map(str.isalnum, typed)):
            identifiers.append(Identifier(" ".join(typed), tuple(plain(" ".join(typed)).split())))
        if is_short:
            kept, shape = typed, "="
        else:
            # Add `I` and `said` where needed, so that parsing the short text sets the same flags.
            kept, shape = list(tokens), "e" if is_english else "-"
            if names_the_user:
                kept.append("I")
            if is_about_saying:
                kept.append("said")
        return cls(
            " ".join([*(f'"{each}"' for each in quotations), *kept]),
            shape,
            tuple(dict.fromkeys(words)),
            tuple(dict.fromkeys(identifiers)),
            tuple(map(Quotation, dict.fromkeys(quotations))),
            frozenset(chain(*(_words_of(token) for token in tokens if not token.islower()))),
            tuple(dict.fromkeys(date for _, date in dates)),
            frozenset(chain(*(_words_of(typed) for typed, _ in dates), _words_of(period))),
            _other_spellings(rest),
            is_english,
            period,
            names_the_user,
            is_about_saying,
        )

    def has_no_word_but(self, hints: Set[str]) -> bool:
        """Whether all it has to search for are `hints`, the words for a speaker or a date."""
        others = (word for word in self.words if word not in hints and word not in _ASKING)
        return not self.quotations and not any(others)

    @property
    def carried(self) -> str:
        """The question as a cursor stores it. `from_carried` reads that back."""
        return f"{self.shape}{self.text}\n{self.period}".rstrip()

    @classmethod
    def from_carried(cls, carried: str) -> Self:
        text, _, period = carried[1:].partition("\n")
        return evolve(cls.read(text, carried[:1].strip("=")), period=period)

    def without_quotations(self, which: Iterable[int]) -> Self:
        """Take the quotations at these indexes for ordinary words."""
        dropped = set(which)
        kept = (each for at, each in enumerate(self.quotations) if at not in dropped)
        return evolve(self, quotations=tuple(kept))

    def spelling_of(self, word: str) -> str:
        """Give a word as the question has it, with its capitals and accents."""
        return spelling_in(self.text, word) or word


def without_quoted(text: str) -> str:
    """Replace each quotation with a comma."""
    return _QUOTED.sub(" , ", text)


def _is_name(token: str) -> bool:
    return token[0].isupper() and token[1:2].isalpha()


def is_only_asking(word: str) -> bool:
    """Whether a word is an asking word, other than one about speech such as `say` or `tell`."""
    return word in _ASKING and word not in _SAYING


def _words_of(text: str) -> list[str]:
    """Give the words to look up for a text, without asking words unless it has no others.

    A script without spaces gives pairs of characters, and a single one only if it stands alone.
    """
    pieces = plain(text).split()
    words = [each for each in pieces if len(each) == 1 or not is_unspaced(each)]
    pairs = [pair for each in pieces if is_unspaced(each) for pair in pairs_in(each)]
    return ([word for word in words if word not in _ASKING] or words) + pairs


def related_words(phrases: Iterable[str], question: Question) -> list[str]:
    """Give the words of some other phrasings that the question itself does not have."""
    words = _words_of(_ASKING_IN_CHINESE.sub(" ", " ".join(phrases)))
    new = (word for word in words if word not in _ASKING and word not in question.words)
    return list(dict.fromkeys(new))


def _other_spellings(text: str) -> dict[str, set[str]]:
    """For each word of a number or a date in a text, give the spellings of that number or date."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    for typed, date in dates_in(text):
        text = text.replace(typed, " ")  # its day is not a number by itself
        for word in [*_words_of(typed), *(each.spelling for each in identifiers_in(typed))]:
            found[word] |= date.spellings()
    for typed, value in numbers_in(text):
        own = _words_of(typed)
        every = spellings_of(value) | (ordinal_spellings_of(value) if is_ordinal(typed) else set())
        spellings = {each.replace(".", " ") for each in every if _words_of(each) != own}
        for word in [*own, *(each.spelling for each in identifiers_in(typed))]:
            found[word] |= spellings
    return found


def spelling_in(text: str, word: str) -> str | None:
    """Find how a text spells a plain word, with capitals and accents. Give None if it lacks it.

    Any word has a capital at the start of a sentence, so a spelling from the middle of one is
    preferred.
    """
    first = None
    for sentence in _SENTENCE_END.split(text):
        if word in plain(sentence):
            tokens = _LETTERS.findall(sentence)
            found = [at for at, token in enumerate(tokens) if plain(token) == word]
            if found and found[-1] > 0:
                return str(tokens[found[-1]])
            if found and first is None:
                first = tokens[0]
    return first
