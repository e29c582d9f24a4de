"""Setting up the ranking for a question: which lines may be shown, and which are favoured.

Filters are strict: a line that fails one is never shown. What the question itself says is only a
hint. In "What did Mei say about the budget last week?", Mei's lines and last week's are favoured,
but others can still be found. `Asking` reads both into the `Scope` that `_search.ranking` takes.

A question such as "What did Mei say yesterday?" has only hints, and no word to look for. It is
answered by *browsing*: the newest transcripts of that person or time are offered to the ranking. So
is a meeting that a question names by who was there and when, since "What did I promise Dana last
month?" is about that meeting even if nobody said "promise" in it.

The index works on *chunks*, each of which is 32 consecutive lines or one message. An `Entry` is one
line or message. A *label* is a speaker within one recording, and a *voice* is the set of labels
that belong to one speaker across recordings. A person may have several voices.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from itertools import chain, islice
from math import ceil
from typing import Self

from attrs import evolve, frozen

from hemory._core import arguments
from hemory._core.errors import QUESTION_LENGTH, InvalidInputError, within_length
from hemory._core.localizer import Window, days_of, from_ms
from hemory._core.text import clean
from hemory._index.chunks import CHUNK_LINES, chunk_at
from hemory._index.word_index import index_of
from hemory._index.words import is_unspaced, pairs_in, plain
from hemory._search.chunk_ranking import Browsed, Scope
from hemory._search.entries import Entry
from hemory._search.question import Question, related_words
from hemory._search.ranking import Pool, Ranking
from hemory._search.spellings import NamedDate
from hemory._search.terms import terms_of
from hemory._speakers.lookup import own_voices
from hemory._storage.lines import lines_in
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import read_settings, sizes_at, transcripts_numbered
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    PersonRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools.filters import NO_OWNER, Filters
from hemory._tools.formatters import localizer
from hemory._transcripts.filtering import TranscriptFilter

_NAMED_TIME, _SOON_AFTER = 3.0, 2.5  # factors for what was said then, and in the days after
_DAYS_TO_TELL = 7  # a named date also covers this many days after it, when people recount it
_BROWSED_TRANSCRIPTS = 40  # the newest ones
_BROWSED_EACH = 64  # the most chunks browsed in each transcript, from its start
# A question about a meeting, which names who and when, is also browsed if so few transcripts fit.
_FEW_MEETINGS, _CHUNKS_OF_MEETINGS = 3, 6
MOST_RELATED, RELATED_LENGTH = 20, 1_000  # phrases, and code points in all
_MOST_RELATED_WORDS = 30
_MOST_CHUNKS_CHECKED = 2_000  # for a quotation, before a page is given without any passage
_MOST_PEOPLE = 4  # a transcript is favoured once more for each named person in it, up to this many


@frozen(kw_only=True, slots=False)
class Moment:
    """What a ranking depends on that may change between two pages.

    A cursor carries these fields, so that a later page ranks the vault as it was for the first.
    """

    last_number: int  # the vault's newest record number; what has a higher one is left out
    last_growth: int  # the serial number of the latest append; lines appended later are left out
    today: int | None  # as a date's ordinal, if the question names a period such as `last week`
    weights: str = ""  # a character for each term, from `_as_letter`
    related: str = ""  # the related words that count, with spaces between

    @classmethod
    def now(cls, reader: VaultReader, question: Question, related: Sequence[str] = ()) -> Self:
        settings = read_settings(reader)
        today = localizer(reader).today().toordinal() if question.period else None
        return cls(
            last_number=settings.last_number,
            last_growth=settings.last_growth,
            today=today,
            related=" ".join(related),
        )


def read_question(query: object) -> Question:
    asked = within_length(arguments.text(query, "query") or "", QUESTION_LENGTH, "query")
    return Question.read(clean(asked))


def read_related(given: object, question: Question) -> list[str]:
    """Read the argument `related`, and give the words that it adds to the question."""
    phrases = arguments.strings(given, "related")
    if len(phrases) > MOST_RELATED or sum(map(len, phrases)) > RELATED_LENGTH:
        raise InvalidInputError(
            f"related may have at most {MOST_RELATED} entries, and {RELATED_LENGTH:,} code points"
        )
    return related_words(map(clean, phrases), question)[:_MOST_RELATED_WORDS]


def unsaid_quotations(
    reader: VaultReader, question: Question, filters: Filters, moment: Moment
) -> list[int]:
    """Give the indexes of the question's quotations that no line within the filters has."""
    every, unsaid = range(len(question.quotations)), []
    for at in every:
        alone = question.without_quotations(other for other in every if other != at)
        pool = Asking(reader, alone, filters, moment).pool(0, 1)
        if not pool.picks and pool.is_last:
            unsaid.append(at)
    return unsaid


class Asking:
    """One question, ranked over the vault as it was at some `Moment`.

    Its attributes are the `ranking`, the question's `terms`, their encoded `weights`, the `related`
    words that count, `similar` (indexed words close to those question words that the index lacks),
    `remarks` (sentences for the note on the page of results), and the `people` whom it names.
    """

    def __init__(
        self,
        reader: VaultReader,
        question: Question,
        filters: Filters,
        moment: Moment,
        *,
        may_be_misheard: Collection[str] | None = None,
    ) -> None:
        if not question.words:
            raise InvalidInputError("query must have at least one word to look for")
        self._reader, self._question, self._filters = reader, question, filters
        self._clock, self._choice = localizer(reader), filters.choice(reader)
        self.remarks = [NO_OWNER] * filters.lacks_the_user(reader)
        self._period = self._read_period(moment)
        self.people = people_named(reader, question)
        self._voices = _voices_of_each(reader, list(self.people))
        self.names_a_speaker = bool(self._voices)
        self._matching_only = frozenset[int]()
        if question.names_the_user and (own := own_voices(reader)) and own not in self._voices:
            self._voices.append(own)
            if not question.is_about_saying:  # "What do I know about…" is about anyone's words
                self._matching_only = own

        # Hints are the words that name a person or a time, and need not be in the lines.
        hints = set(chain(question.date_words, *self.people.values()))
        is_named = self._voices or self._period or question.dates or question.names_the_user
        self._is_browsing = bool(is_named) and question.has_no_word_but(hints)
        if self._is_browsing and (question.is_about_saying or self._period):
            hints = set(question.words)
        elif hints.issuperset(question.words):  # a bare name: look for where it was said
            hints = set()
        index = index_of(reader)
        related = moment.related.split()
        terms, self.similar = terms_of(
            reader, index, question, hints, related, may_be_misheard=may_be_misheard
        )
        first_related = len(terms) - len(related)
        if not moment.weights:  # a cursor need not carry the words that were never said
            terms[first_related:] = [term for term in terms[first_related:] if term.forms]
        self.related = " ".join(term.word for term in terms[first_related:])
        # The first page uses the rounded weights too, so that every page ranks alike.
        self.weights = moment.weights or "".join(_as_letter(term.weight) for term in terms)
        pairs = zip(terms, self.weights, strict=False)
        self.terms = [evolve(term, weight=_from_letter(letter)) for term, letter in pairs]
        self.ranking = Ranking(reader, index, question, self.terms, self._scope(moment))

    def pool(self, start: int, page_chars: int) -> Pool:
        """Give the first pool from `start` on that has any picks.

        Chunks may have all the words of a quotation, and yet not the quotation.
        """
        pool = self.ranking.pool(start, page_chars)
        while not (pool.picks or pool.is_last or pool.stop - start > _MOST_CHUNKS_CHECKED):
            pool = self.ranking.pool(pool.stop, page_chars)
        return pool

    def _read_period(self, moment: Moment) -> Window | None:
        """Resolve a period such as `last week` in the question, and remark on how it was read."""
        period = self._question.period
        with suppress(ValueError, OverflowError):
            if period and (days := days_of(period, date.fromordinal(moment.today or 0))):
                window = Window(*self._clock.bounds(*days))
                read_as = "..".join(map(str, dict.fromkeys(days)))
                self.remarks.append(f"'{period}' was read as {read_as}, which is favoured")
                return window
        return None

    def _scope(self, moment: Moment) -> Scope:
        """Tell the ranking what the filters allow, and whom and when the question names."""
        reader, filters = self._reader, self._filters
        voices, window = filters.voices(reader), filters.window
        named_voices = frozenset(chain(*self._voices))

        dated = {
            each.number: each
            for days in self._named_times()
            for each in TranscriptFilter(window=days).newest(reader)
        }
        labels = reader.find(LabelRecord, "voice", named_voices) if named_voices else ()
        # By transcript: a point for the named time, and one for each named person who speaks.
        favoured = Counter(dated.keys())
        for own in self._voices[:_MOST_PEOPLE]:
            favoured.update({label.recording for label in labels if label.voice in own})
        favoured |= Counter({label.recording for label in labels})  # at least one point
        choice, browsed = self._choice, None
        everything = 1 + len(self._voices[:_MOST_PEOPLE])
        meetings = [each for each in dated.values() if favoured[each.number] == everything]
        if self._is_browsing:
            browsed = Browsed(*self._browsed(named_voices, list(dated.values())), is_all=True)
        elif self._voices and 0 < len(meetings) <= _FEW_MEETINGS and not self._question.quotations:
            chunks, is_meant = self._browsed(named_voices, meetings)
            spread = chunks[:: ceil(len(chunks) / _CHUNKS_OF_MEETINGS) or 1]
            browsed = Browsed(spread, is_meant, is_all=False)
        return Scope(
            evolve(lines_in(window), voices=voices) if choice.has_speech else None,
            choice.has_chats,
            window,
            None if choice.is_by_kind_alone else self._allowed_among,
            filters.parts,
            named_voices,
            frozenset() if self._is_browsing else self._matching_only,
            self._time_factor if self._period or self._question.dates else None,
            favoured,
            browsed,
            sizes_at(reader, moment.last_growth, read_settings(reader).last_growth),
            moment.last_number,
        )

    def _allowed_among(self, numbers: Collection[int] | None) -> list[int]:
        """Give the transcripts that pass the filters, among these numbers, or among all."""
        reader, choice = self._reader, self._choice
        if numbers is None:
            return [each.number for each in choice.newest(reader)]
        kept = choice.kept(reader, transcripts_numbered(reader, numbers).values())
        return [each.number for each in kept]

    def _named_times(self) -> Iterator[Window]:
        """Give the period and the dates that the question names, each date with the days after."""
        if self._period:
            yield self._period
        for named in self._question.dates:
            with suppress(ValueError, OverflowError):  # it has no year, or is not in the calendar
                first = date(named.year or 0, named.month, named.day or 1)
                last = first + timedelta(days=_DAYS_TO_TELL + (0 if named.day else 30))
                yield Window(*self._clock.bounds(first, last))

    def _time_factor(self, ms: int) -> float:
        """Give the factor for what was said at this time: above 1 if the question names it."""
        dates = self._question.dates
        if self._period and self._period.holds(ms):
            return _NAMED_TIME
        return date_factor(dates, self._clock.day_of(from_ms(ms))) if dates else 1

    def _browsed(
        self, voices: frozenset[int], dated: Sequence[TranscriptRecord]
    ) -> tuple[list[int], Callable[[Entry], bool]]:
        """Give the chunks to browse, and a test of whether an entry is of the person and time.

        `voices` are those of the people named, and `dated` are the transcripts at the times named.
        """
        question, is_timed = self._question, bool(self._period or self._question.dates)
        is_personal = bool(voices) or question.names_the_user

        def is_meant(entry: Entry) -> bool:
            if entry.line:
                is_theirs = entry.line.voice in voices
            else:
                is_theirs = question.names_the_user and entry.role == "user"
            if entry.is_tool_use or (is_personal and not is_theirs):
                return False
            return not is_timed or (entry.ms is not None and self._time_factor(entry.ms) > 1)

        choice = self._choice
        if voices and not question.names_the_user:
            choice = evolve(choice, has_chats=False, heard=(voices, *choice.heard))
        newest = (
            choice.kept(self._reader, dated) if is_timed else choice.newest(self._reader, None, 100)
        )
        chunks = []
        for each in islice(newest, _BROWSED_TRANSCRIPTS):
            is_a_chat = isinstance(each, ConversationRecord)
            positions = range(0, each.size, 1 if is_a_chat else CHUNK_LINES)[:_BROWSED_EACH]
            chunks += [chunk_at(each.number, at, is_chat=is_a_chat) for at in positions]
        return chunks, is_meant


def _as_letter(weight: float) -> str:
    """Round a term's weight to eighths, as an ASCII character: one byte of a cursor."""
    return chr(min(127, round(weight * 8)))


def _from_letter(letter: str) -> float:
    """Decode a weight. One that was rounded to 0 stays just above it, so that its term counts."""
    return max(0.1, ord(letter)) / 8


def _voices_of_each(reader: VaultReader, people: Sequence[int]) -> list[frozenset[int]]:
    """Give a set of voices for each of the people who has any."""
    voices = defaultdict(set)
    for voice in reader.find(VoiceRecord, "person", people) if people else ():
        voices[voice.person].add(voice.number)
    return list(map(frozenset, voices.values()))


def people_named(reader: VaultReader, question: Question) -> dict[int, frozenset[str]]:
    """Find the people whom the question names, and the words with which it does.

    A whole name counts in any case. A part of one counts only if the question capitalises it, so
    that `the project budget` does not name a speaker who is called `Project Manager`.
    """
    words = set(question.words)
    quoted_words = {word for each in question.quotations for word in each.words}
    shares: dict[int, frozenset[str]] = {}  # by person: the words of their name in the question
    for person in reader.all(PersonRecord):
        for name in filter(None, (person.name, person.display_name)):
            parts = set(plain(name.partition("(")[0]).split())
            whole = {
                pair for part in parts if is_unspaced(part) for pair in pairs_in(part)
            } or parts
            named = (whole if whole <= words else parts & question.capitalised) - quoted_words
            if len(named) > len(shares.get(person.number, ())):
                shares[person.number] = frozenset(named)
    # Of two people with one first name, the question means the one whose surname it has too.
    distinct = set(shares.values())
    fullest = {own for own in distinct if not any(own < other for other in distinct)}
    return {number: own for number, own in shares.items() if own in fullest}


@lru_cache(maxsize=1_000)
def date_factor(dates: tuple[NamedDate, ...], day: date) -> float:
    """Give the factor for a day that is one of the dates, or at most `_DAYS_TO_TELL` after one.

    A date may lack its year or its day, as `5 June` and `June 2026` do.
    """
    for days in range(_DAYS_TO_TELL + 1):
        earlier = day - timedelta(days)
        if any(
            named.year in (None, earlier.year)
            and named.month == earlier.month
            and named.day in (None, earlier.day)
            for named in dates
        ):
            return _SOON_AFTER if days else _NAMED_TIME
    return 1
