"""Putting a question to the ranking: which lines it may use, and which the question favours."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache, partial
from itertools import chain, compress, filterfalse, islice
from typing import Self

from attrs import evolve, frozen

from hemory._search.excerpts import Entry
from hemory._search.index import CHAT_BIT, STRETCH_LINES, index_of, stretch_id, transcripts_of
from hemory._search.question import NamedDate, Question
from hemory._search.ranking import Ranking
from hemory._search.stretches import Scope
from hemory._search.terms import terms_of
from hemory._search.words import plain
from hemory._speakers.lookup import own_voices
from hemory._storage.growth import sizes_at
from hemory._storage.lines import lines_in
from hemory._storage.lookup import read_settings, transcripts_numbered
from hemory._storage.protocols import VaultReader
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    PersonRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools.pages import localizer
from hemory._tools.questions.filters import NO_OWNER, Filters
from hemory._transcripts.choice import Choice
from hemory._values import arguments
from hemory._values.errors import InvalidInputError
from hemory._values.instants import from_ms
from hemory._values.limits import QUESTION_LENGTH, within_length
from hemory._values.periods import days_of
from hemory._values.text import clean
from hemory._values.window import ALL_TIME, Window

_DAYS_TO_TELL = 7  # what happened on some date is often told in the days after it
_FEW_TRANSCRIPTS = 200  # which are quicker to look at than it is to list all that a filter keeps
_BROWSED_TRANSCRIPTS, _BROWSED_EACH = 40, 64  # the newest, and the first stretches of each
_MOST_PEOPLE = 4  # whose being together counts


@frozen(kw_only=True, slots=False)
class Moment:
    """All that a ranking depends on and that may change between two pages."""

    last_number: int
    last_growth: int
    today: int | None  # its ordinal, if the question names a period
    weights: str = ""  # a letter for each term

    @classmethod
    def now(cls, reader: VaultReader, question: Question) -> Self:
        settings = read_settings(reader)
        today = localizer(reader).today().toordinal() if question.period else None
        return cls(last_number=settings.last_number, last_growth=settings.last_growth, today=today)


def read_question(query: object) -> Question:
    asked = within_length(arguments.text(query, "query") or "", QUESTION_LENGTH, "query")
    return Question.read(clean(asked))


class Asking:
    """One question, ranked over one snapshot as it was at some moment."""

    def __init__(
        self, reader: VaultReader, question: Question, filters: Filters, moment: Moment
    ) -> None:
        if not question.words:
            raise InvalidInputError("query must have at least one word to look for")
        self._reader, self._question, self._filters = reader, question, filters
        self._clock, self._choice = localizer(reader), filters.choice(reader)
        self.remarks = [NO_OWNER] * filters.lacks_the_user(reader)
        self._period = self._read_period(moment)
        people, name_words = _people_named(reader, question)
        self._voices = _voices_of_each(reader, people)
        if question.names_the_user and (own := own_voices(reader)) and own not in self._voices:
            self._voices.append(own)

        hints = name_words | question.date_words
        is_named = self._voices or self._period or question.dates or question.names_the_user
        self._is_browsing = bool(is_named) and question.has_no_word_but(hints)
        if self._is_browsing and (question.is_about_saying or self._period):
            hints = set(question.words)
        elif hints.issuperset(question.words):  # it may be after the name itself
            hints = set()
        index = index_of(reader)
        terms, self.similar = terms_of(reader, index, question, hints)
        self.weights = moment.weights or "".join(_as_letter(term.weight) for term in terms)
        pairs = zip(terms, self.weights, strict=False)
        self.terms = [evolve(term, weight=_from_letter(letter)) for term, letter in pairs]
        self.ranking = Ranking(reader, index, question, self.terms, self._scope(moment))

    def _read_period(self, moment: Moment) -> Window | None:
        period = self._question.period
        with suppress(ValueError, OverflowError):
            if period and (days := days_of(period, date.fromordinal(moment.today or 0))):
                window = Window(*self._clock.bounds(*days))
                read_as = "..".join(map(str, dict.fromkeys(days)))
                self.remarks.append(f"'{period}' was read as {read_as}, which is favoured")
                return window
        return None

    def _scope(self, moment: Moment) -> Scope:
        reader, filters = self._reader, self._filters
        voices, window = filters.voices(reader), filters.window
        named_voices = frozenset(chain(*self._voices))

        def allows(entry: Entry) -> bool:
            is_theirs = voices is None or entry.line is None or entry.line.voice in voices
            return is_theirs and window.holds(entry.ms)

        dated = {
            each.number: each
            for days in self._named_times()
            for each in Choice(window=days).newest(reader)
        }
        labels = reader.find(LabelRecord, "voice", named_voices) if named_voices else ()
        favoured = Counter(dated.keys())
        for own in self._voices[:_MOST_PEOPLE]:
            favoured.update({label.recording for label in labels if label.voice in own})
        favoured |= Counter({label.recording for label in labels})
        spoken = evolve(lines_in(window), voices=voices) if filters.has_speech else None
        return Scope(
            partial(self._allowed_among, stretch_id(moment.last_number + 1, 0, is_chat=False)),
            None if voices is None and window == ALL_TIME else allows,
            spoken,
            filters.parts,
            named_voices,
            self._is_at_named_time if self._period or self._question.dates else None,
            favoured,
            self._browsed(named_voices, list(dated.values())) if self._is_browsing else None,
            sizes_at(reader, moment.last_growth, read_settings(reader).last_growth),
            moment.last_number,
        )

    def _allowed_among(self, beyond: int, stretches: Collection[int]) -> Iterable[int]:
        choice = self._choice
        older: Iterable[int] = filter(beyond.__gt__, stretches)
        if choice.has_speech != choice.has_chats:
            older = (filter if choice.has_chats else filterfalse)(CHAT_BIT.__and__, older)
        if choice.is_by_kind_alone:
            return older
        listed = list(older)
        numbers = set(transcripts_of(listed))
        if len(numbers) <= _FEW_TRANSCRIPTS:
            kept = choice.kept(self._reader, transcripts_numbered(self._reader, numbers).values())
        else:
            kept = list(choice.newest(self._reader))
        return compress(listed, map({e.number for e in kept}.__contains__, transcripts_of(listed)))

    def _named_times(self) -> Iterator[Window]:
        yield from filter(None, [self._period])
        for named in self._question.dates:
            with suppress(ValueError, OverflowError):  # it has no year, or is not in the calendar
                first = date(named.year or 0, named.month, named.day or 1)
                last = first + timedelta(days=_DAYS_TO_TELL + (0 if named.day else 30))
                yield Window(*self._clock.bounds(first, last))

    def _is_at_named_time(self, ms: int) -> bool:
        dates = self._question.dates
        if self._period and self._period.holds(ms):
            return True
        return bool(dates) and _is_soon_after(dates, self._clock.day_of(from_ms(ms)))

    def _browsed(
        self, voices: frozenset[int], dated: Sequence[TranscriptRecord]
    ) -> tuple[list[int], Callable[[Entry], bool]]:
        """The question asks only what somebody said, or what was said at some time."""
        question, is_timed = self._question, bool(self._period or self._question.dates)
        is_personal = bool(voices) or question.names_the_user

        def is_meant(entry: Entry) -> bool:
            if entry.line:
                is_theirs = entry.line.voice in voices
            else:
                is_theirs = question.names_the_user and entry.role == "user"
            is_then = entry.ms is not None and self._is_at_named_time(entry.ms)
            return not entry.is_tool_use and is_theirs >= is_personal and is_then >= is_timed

        choice = self._choice
        if voices and not question.names_the_user:
            choice = evolve(choice, has_chats=False, heard=(voices, *choice.heard))
        newest = (
            choice.kept(self._reader, dated) if is_timed else choice.newest(self._reader, None, 100)
        )
        stretches = []
        for each in islice(newest, _BROWSED_TRANSCRIPTS):
            is_a_chat = isinstance(each, ConversationRecord)
            places = range(each.size if is_a_chat else -(-each.size // STRETCH_LINES))
            stretches += [
                stretch_id(each.number, at, is_chat=is_a_chat) for at in places[:_BROWSED_EACH]
            ]
        return stretches, is_meant


def _as_letter(weight: float) -> str:
    return chr(min(127, round(weight * 8)))


def _from_letter(letter: str) -> float:
    return max(0.1, ord(letter)) / 8


def _voices_of_each(reader: VaultReader, people: Sequence[int]) -> list[frozenset[int]]:
    voices = defaultdict(set)
    for voice in reader.find(VoiceRecord, "person", people) if people else ():
        voices[voice.person].add(voice.number)
    return list(map(frozenset, voices.values()))


def _people_named(reader: VaultReader, question: Question) -> tuple[list[int], set[str]]:
    """Find the people whom the question names, and the words with which it does.

    A whole name counts in any case. A part of one counts only if the question capitalises it, so
    that `the project budget` does not name a speaker who is called `Project Manager`.
    """
    words, quoted_words = (
        set(question.words),
        {word for each in question.quotations for word in each.words},
    )
    shares: dict[int, frozenset[str]] = {}
    for person in reader.all(PersonRecord):
        for name in filter(None, (person.name, person.display_name)):
            parts = set(plain(name.partition("(")[0]).split())
            named = parts & (words if parts <= words else question.capitalised) - quoted_words
            if len(named) > len(shares.get(person.number, ())):
                shares[person.number] = frozenset(named)
    # Of two people with one first name, the question means the one whose surname it has too.
    distinct = set(shares.values())
    fullest = {own for own in distinct if not any(own < other for other in distinct)}
    meant = {number: own for number, own in shares.items() if own in fullest}
    return list(meant), set(chain(*meant.values()))


@lru_cache(maxsize=1_000)
def _is_soon_after(dates: tuple[NamedDate, ...], day: date) -> bool:
    earlier = [day - timedelta(days) for days in range(_DAYS_TO_TELL + 1)]
    return any(
        named.year in (None, each.year)
        and named.month == each.month
        and named.day in (None, each.day)
        for named in dates
        for each in earlier
    )
