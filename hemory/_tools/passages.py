"""Filling pages of `find_passages` with the best lines, and joining neighbours into passages."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache, partial
from itertools import chain, compress, filterfalse, islice
from typing import NamedTuple, Self

from attrs import evolve, frozen

from hemory._core import arguments
from hemory._core.errors import QUESTION_LENGTH, InvalidInputError, VaultError, within_length
from hemory._core.localizer import ALL_TIME, Window, days_of, from_ms
from hemory._core.text import clean, cut, find_folded
from hemory._search.digest import sentences_of
from hemory._search.question import NamedDate, Question
from hemory._search.ranking import Pick, Ranking, Scope
from hemory._search.terms import Term, terms_of
from hemory._search.word_index import (
    CHAT_BIT,
    CHUNK_LINES,
    Entry,
    chunk_id,
    index_of,
    transcripts_of,
)
from hemory._search.words import as_needle, plain
from hemory._speakers.lookup import own_voices
from hemory._storage.lines import UNTIMED_MS, lines_in
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.queries import read_settings, sizes_at, transcripts_numbered
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    PersonRecord,
    SummaryRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools.filters import NO_OWNER, Filters
from hemory._tools.formatters import (
    CUT,
    Speakers,
    kind_of,
    localizer,
    number_of,
    shown_title,
    summary_row,
    too_small,
    zone_of,
)
from hemory._transcripts.filtering import TranscriptFilter, shown_id

MOST_AHEAD = 30  # picks that a page may take after the first one that does not fit

_MOST_SUMMARIES = 3  # above one line
_Place = tuple[int, int]  # a transcript's number, and a position in it


class PrintedPassage(NamedTuple):
    """Neighbouring lines of one transcript."""

    transcript: TranscriptRecord
    score: float
    entries: list[Entry]
    rows: list[str]  # with its heading
    summaries: list[SummaryRecord]  # those that match the question


def in_time(passage: PrintedPassage) -> tuple[int, int, int]:
    first = passage.entries[0]
    return UNTIMED_MS if first.ms is None else first.ms, first.transcript, first.position


class Page(NamedTuple):
    passages: list[PrintedPassage]
    texts: list[str]
    shown: set[_Place]  # on this page or an earlier one

    def has(self, pick: Pick) -> bool:
        return self.shown.issuperset(_essential(pick))


def _essential(pick: Pick) -> list[_Place]:
    """Give the entries that a pick is there for. Those around them may be shown again."""
    matching = [entry[:2] for entry, term in pick.entries if term]
    return matching if pick.is_quotation and matching else [pick.last[:2]]


def _grouped(places: Iterable[_Place], joined: set[_Place]) -> list[list[_Place]]:
    passages: list[list[_Place]] = []
    for place in sorted(places):
        last = passages[-1][-1] if passages else None
        if last and last[0] == place[0] and (last[1] + 1 == place[1] or place in joined):
            passages[-1].append(place)
        else:
            passages.append([place])
    return passages


class PassagePages:
    """Fills a page with the best picks that fit. `done` are those of earlier pages."""

    def __init__(
        self,
        reader: VaultReader,
        picks: list[Pick],
        done: list[Pick],
        ranking: Ranking,
        size: int,
    ) -> None:
        entries = [entry for pick in picks for entry, _ in pick.entries]
        self._picks, self._matcher, self._size = picks, ranking.matcher, size
        self._clock, self._headings = localizer(reader), ranking.headings
        self._speakers = Speakers(reader, entries)
        self._transcripts = transcripts_numbered(reader, {entry.transcript for entry in entries})
        if any(entry.transcript not in self._transcripts for entry in entries):
            raise VaultError("the vault is damaged: it has text of a transcript that is missing")
        self._earlier = {entry[:2] for pick in done for entry, _ in pick.entries}
        self._rows: dict[tuple[_Place, int | None], str] = {}

    def fill(self, room: int, most_passages: int = NO_LIMIT) -> Page:
        rows: dict[_Place, str] = {}
        entries: dict[_Place, tuple[Entry, float]] = {}
        joined: set[_Place] = set()  # those that belong to one pick with the row before them
        stop = len(self._picks)
        summaries: dict[SummaryRecord, str] = {}
        for at, pick in enumerate(self._picks):
            if at >= stop:
                break
            if self._earlier.issuperset(_essential(pick)):
                continue
            if rows and pick.last[:2] not in rows and room < len(pick.last.text) <= self._size // 2:
                cost, new = room + 1, dict[_Place, str]()  # it cannot fit, so it is not printed
            else:
                cost, new = self._new_rows(pick, rows, None)
            above = self._new_summaries(pick, summaries, room // 2 if not rows else self._size)
            taken = sum(len(row) + 1 for row in above.values())
            if cost > room - taken and not rows:  # it must be shown somehow, so it is cut to fit
                cost, new = self._cut_to_fit(pick, room - taken)
            cost += taken
            linked = joined.union(entry[:2] for entry, _ in pick.entries[1:])
            if cost > room or (
                len(rows) + len(new) > most_passages < len(_grouped([*rows, *new], linked))
            ):
                stop = min(stop, at + 1 + MOST_AHEAD)
                continue
            room -= cost
            rows |= new
            summaries |= above
            joined = linked
            for entry, _ in pick.entries:
                if entry[:2] in new:
                    entries[entry[:2]] = entry, pick.score

        passages = _grouped(rows, joined)
        passages.sort(key=lambda places: (-max(entries[each][1] for each in places), -places[0][0]))
        for places in passages:
            places.sort(key=lambda place: entries[place][0].line or place)  # as they were spoken
        shown, waiting = [], dict(summaries)
        for places in passages:
            own = [entries[each][0] for each in places]
            over = list(dict.fromkeys(chain(*map(self._headings.summaries_over, own))))
            printed = [self._heading(own[0]), *(waiting.pop(e) for e in over if e in waiting)]
            score = max(entries[each][1] for each in places)
            printed += map(rows.__getitem__, places)
            shown.append(PrintedPassage(self._transcripts[places[0][0]], score, own, printed, over))
        titles = [each.transcript.title or "" for each in shown]
        texts = [row.split("\t", 2)[2] for row in rows.values()]
        summed_up = [row.partition(": ")[2] for row in summaries.values()]
        return Page(shown, [*texts, *titles, *summed_up], self._earlier | rows.keys())

    def _new_rows(
        self, pick: Pick, rows: Mapping[_Place, str], most: int | None
    ) -> tuple[int, dict[_Place, str]]:
        """Print what a pick adds to a page, and count what that takes, a heading included."""
        new = {e[:2]: self._row(e, match, most) for e, match in pick.entries if e[:2] not in rows}
        (number, first), (_, last) = pick.entries[0][0][:2], pick.last[:2]
        touches = any((number, position) in rows for position in range(first - 1, last + 2))
        heading = 0 if touches else len(self._heading(pick.entries[0][0])) + 1
        return heading + sum(len(row) + 1 for row in new.values()), new

    def _new_summaries(
        self, pick: Pick, shown: Mapping[SummaryRecord, str], room: int
    ) -> dict[SummaryRecord, str]:
        """Print the summaries that have led to a pick. A long one is cut around its first match."""
        rows, most = {}, self._size // 6
        for summary in self._headings.summaries_over(pick.last)[:_MOST_SUMMARIES]:
            if summary not in shown:
                text, at = summary.text, 0
                if len(text) > most:
                    sentences = sentences_of(text)
                    rarest = next(filter(None, self._matcher.counts_in(sentences)[::-1]), {0: 0})
                    at = text.find(sentences[min(rarest)])
                row = summary_row(summary, self._transcripts[summary.transcript], most, at)
                if (room := room - len(row) - 1) >= 0:
                    rows[summary] = row
        return rows

    def _cut_to_fit(self, pick: Pick, room: int) -> tuple[int, dict[_Place, str]]:
        pick = pick._replace(
            entries=[each for each in pick.entries if each[0][:2] in _essential(pick)]
        )
        overhead, _ = self._new_rows(pick, {}, 0)
        most = (room - overhead) // len(pick.entries) - 1
        if most < 1:
            raise too_small(self._size)
        return self._new_rows(pick, {}, most)

    def _heading(self, entry: Entry) -> str:
        transcript = self._transcripts[entry.transcript]
        zone = zone_of(transcript)
        day = "-" if entry.ms is None else self._clock.local_date(entry.ms, zone)
        columns = [f"## {kind_of(transcript)} {shown_id(transcript)}", day]
        if self._clock.zone_shown(zone) != self._clock.user_zone:
            columns[1] += f" ({self._clock.zone_shown(zone)})"
        return "\t".join([*columns, shown_title(transcript)] if transcript.title else columns)

    def _row(self, entry: Entry, term: Term | None, most: int | None) -> str:
        if row := self._rows.get((entry[:2], most)):
            return row
        text, is_cut, length = entry.text, entry.is_cut, most
        if most is None and len(text) > self._size // 2:
            length = self._size // 4
        if length is not None and len(text) > length:
            needles = (
                as_needle(form.strip("_").replace("_", " "))
                for form in sorted(term.forms if term else ())
            )
            found = next(
                (at for each in needles if (at := find_folded(f" {text} ", each, plain)) >= 0), 0
            )
            text, is_cut = cut(text, found - length // 2, length), True
        zone = zone_of(self._transcripts[entry.transcript])
        time = "-" if entry.ms is None else self._clock.local_minute(entry.ms, zone)[11:]
        row = f"{number_of(entry)}\t{time}\t{self._speakers.of(entry)}\t{text}{CUT * is_cut}"
        return self._rows.setdefault((entry[:2], most), row)


# Putting a question to the ranking: which lines it may use, and which the question favours.

_DAYS_TO_TELL = 7  # what happened on some date is often told in the days after it
_FEW_TRANSCRIPTS = 200  # which are quicker to look at than it is to list all that a filter keeps
_BROWSED_TRANSCRIPTS, _BROWSED_EACH = 40, 64  # the newest, and the first chunks of each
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
            for each in TranscriptFilter(window=days).newest(reader)
        }
        labels = reader.find(LabelRecord, "voice", named_voices) if named_voices else ()
        favoured = Counter(dated.keys())
        for own in self._voices[:_MOST_PEOPLE]:
            favoured.update({label.recording for label in labels if label.voice in own})
        favoured |= Counter({label.recording for label in labels})
        spoken = evolve(lines_in(window), voices=voices) if filters.has_speech else None
        return Scope(
            partial(self._allowed_among, chunk_id(moment.last_number + 1, 0, is_chat=False)),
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

    def _allowed_among(self, beyond: int, chunks: Collection[int]) -> Iterable[int]:
        choice = self._choice
        older: Iterable[int] = filter(beyond.__gt__, chunks)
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
        chunks = []
        for each in islice(newest, _BROWSED_TRANSCRIPTS):
            is_a_chat = isinstance(each, ConversationRecord)
            places = range(each.size if is_a_chat else -(-each.size // CHUNK_LINES))
            chunks += [
                chunk_id(each.number, at, is_chat=is_a_chat) for at in places[:_BROWSED_EACH]
            ]
        return chunks, is_meant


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
