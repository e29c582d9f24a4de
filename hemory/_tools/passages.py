"""Filling a page of `find_passages` with the best lines, and joining neighbours into passages.

An `Entry` is a line of a recording or a message of a chat. The ranking gives *picks*, best first:
each is a few entries that are shown together or not at all. `PassagePages.fill` takes picks in that
order for as long as their rows fit. A pick that is too long is skipped, so that shorter ones can
use the room. The rows are then grouped into *passages*, which are runs of neighbouring entries,
each under a `##` heading and any summaries that matched.

All sizes are in code points, and count a line break for each row.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from math import ceil
from operator import attrgetter, itemgetter
from typing import NamedTuple

from hemory._core.errors import VaultError
from hemory._core.text import cut, find_folded
from hemory._index.words import JOINTS, as_needle, plain
from hemory._search.digest import sentences_of
from hemory._search.entries import (
    Entry,
)
from hemory._search.ranking import Pick, Ranking
from hemory._search.terms import Term
from hemory._storage.lines import UNTIMED_MS
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.queries import transcripts_numbered
from hemory._storage.records import (
    SummaryRecord,
    TranscriptRecord,
)
from hemory._tools.declaration import Record
from hemory._tools.formatters import localizer
from hemory._tools.transcript_rows import (
    CUT,
    ShownSummary,
    Speakers,
    foreign_zone,
    kind_of,
    line_record,
    local_minute,
    number_of,
    room_for,
    shown_title,
    too_small,
    zone_of,
)
from hemory._transcripts.filtering import shown_id

MOST_AHEAD = 30  # picks that are still tried after the first one that does not fit


_LEAST_COLUMNS = 7  # code points of a row besides its text
_MOST_SUMMARIES = 3  # that are printed for one pick
_SHORTEST_TEXT = 40  # code points of a cut line, for it to be worth printing

_Entries = list[tuple[Entry, Term | None]]  # of a pick, each with its weightiest term
_EntryKey = tuple[int, int]  # a transcript's number, and a position in it
_key_of: Callable[[Entry], _EntryKey] = attrgetter("transcript", "position")


class _Row(NamedTuple):
    entry: Entry
    said: str  # the last column, which may be only a part of the entry's text
    printed: str
    day: str  # its local date, or `-`


class PrintedPassage(NamedTuple):
    """Neighbouring lines of one transcript."""

    transcript: TranscriptRecord
    score: float
    entries: list[Entry]
    rows: list[str]  # its heading, its `shown_summaries`, and then a row for each entry
    said: list[str]  # the last column of each entry's row
    summaries: list[SummaryRecord]  # all that cover its entries and match the question
    shown_summaries: list[ShownSummary]  # the `summaries` that fit and are not printed earlier


def in_time(passage: PrintedPassage) -> tuple[int, int, int]:
    """A sort key that puts passages in order of time."""
    first = passage.entries[0]
    return UNTIMED_MS if first.ms is None else first.ms, first.transcript, first.position


class Page(NamedTuple):
    """The passages of one page, the best first."""

    passages: list[PrintedPassage]
    rows: Mapping[_EntryKey, _Row]
    shown: set[_EntryKey]  # on this page or an earlier one

    def has(self, pick: Pick) -> bool:
        """Whether this page or an earlier one has shown the pick."""
        return self.shown.issuperset(pick.essential())


def _grouped(keys: Iterable[_EntryKey], joined: set[_EntryKey]) -> list[list[_EntryKey]]:
    """Group entries into passages: runs of consecutive positions in one transcript.

    An entry in `joined` continues a passage even if some positions before it are missing.
    """
    passages: list[list[_EntryKey]] = []
    last_transcript, last_position = None, 0
    for key in sorted(keys):
        transcript, position = key
        if transcript == last_transcript and (position == last_position + 1 or key in joined):
            passages[-1].append(key)
        else:
            passages.append([key])
        last_transcript, last_position = key
    return passages


class PassagePages:
    """Fills a page with the best `picks` that fit. `done` are the picks of earlier pages.

    `size` is that of a whole page, and decides how long a text may be before it is cut.
    """

    def __init__(
        self,
        reader: VaultReader,
        picks: list[Pick],
        done: list[Pick],
        ranking: Ranking,
        size: int,
    ) -> None:
        self._picks, self._matcher, self._size = picks, ranking.matcher, size
        self._clock, self._annotations = localizer(reader), ranking.annotations
        self._runs = runs = {pick.scored.run for pick in picks}
        self.speakers = Speakers(reader, {voice for run in runs for voice in run.voices})
        numbers = {run.transcript for run in runs}
        self._transcripts = transcripts_numbered(reader, numbers)
        if len(self._transcripts) < len(numbers):
            raise VaultError("the vault is damaged: it has text of a transcript that is missing")
        self._earlier = {_key_of(entry) for pick in done for entry, _ in pick.entries()}
        self._rows: dict[tuple[_EntryKey, int | None], _Row] = {}  # these three are caches
        self._headings: dict[tuple[int, str], str] = {}
        self._minutes: dict[tuple[int, int], list[str]] = {}

    def fill(self, room: int, most_passages: int = NO_LIMIT) -> Page:
        """Make a page whose rows take at most `room`. It may be called again with less room."""
        rows: dict[_EntryKey, _Row] = {}
        scores: dict[_EntryKey, float] = {}
        joined: set[_EntryKey] = set()  # what lies inside a pick, after its first entry
        summaries: dict[SummaryRecord, ShownSummary] = {}
        stop = len(self._picks)
        for at, pick in enumerate(self._picks):
            if at >= stop:
                break
            essential = pick.essential()
            if self._earlier.issuperset(essential):
                continue
            if (
                rows
                and room < min(pick.least_length + _LEAST_COLUMNS, self._size // 4)
                and essential[-1] not in rows
            ):
                # Its text alone is too long, so spare the work of reading and printing it.
                stop = min(stop, at + 1 + MOST_AHEAD)
                continue
            if not (entries := pick.entries()):
                continue
            cost, new = self._new_rows(entries, rows, None)
            last, _ = entries[-1]
            above = self._new_summaries(last, summaries, self._size if rows else room // 2)
            taken = room_for([each.row for each in above.values()]) if above else 0
            if cost > room - taken and not rows:  # a page must show something, so cut it to fit
                cost, new = self._cut_to_fit(pick, room - taken)
            cost += taken
            linked = joined
            if len(entries) > 1:
                between = range(entries[0][0].position + 1, last.position + 1)
                linked = joined.union((last.transcript, position) for position in between)
            if cost > room or (
                len(rows) + len(new) > most_passages  # a cheap test, before the exact one
                and len(_grouped([*rows, *new], linked)) > most_passages
            ):
                stop = min(stop, at + 1 + MOST_AHEAD)
                continue
            room -= cost
            rows |= new
            scores |= dict.fromkeys(new, pick.score)
            summaries |= above
            joined = linked

        passages = self._passages(_grouped(rows, joined), rows, scores, summaries)
        return Page(passages, rows, self._earlier | rows.keys())

    def single_lines(self, room: int) -> list[PrintedPassage]:
        """Print only each pick's own entry, without context or summaries, in at most `room`.

        The longest texts are cut first. Once they would be too short to read, the last pick goes.
        """
        for count in range(len(self._picks), 0, -1):
            picks = self._picks[:count]
            entries = [(pick.scored.run.shown(pick.at), pick.term) for pick in picks]
            scores = {
                _key_of(entry): pick.score for (entry, _), pick in zip(entries, picks, strict=True)
            }
            most = max(len(entry.text) for entry, _ in entries)
            while True:
                rows = {_key_of(entry): self._row(entry, term, most) for entry, term in entries}
                passages = self._passages(_grouped(rows, set()), rows, scores, {})
                excess = sum(room_for(passage.rows) for passage in passages) - room
                if excess <= 0:
                    return passages
                most -= ceil(excess / count)
                if most < _SHORTEST_TEXT:
                    break
        return []

    def record(self, passage: PrintedPassage) -> Record:
        """Give a passage's data, as `hemory.parse` would read it from its rows."""
        transcript = passage.transcript
        minutes = [local_minute(entry.ms, transcript, self._clock) for entry in passage.entries]
        lines = zip(passage.entries, passage.said, minutes, strict=True)
        return {
            "kind": kind_of(transcript),
            "id": shown_id(transcript),
            "title": shown_title(transcript) if transcript.title else None,
            "day": minutes[0] and minutes[0].date(),
            "timezone": foreign_zone(transcript, self._clock),
            "lines": [line_record(*line, self.speakers) for line in lines],
            "summaries": [each.record() for each in passage.shown_summaries],
        }

    def terms_on(self, page: Page) -> list[Term]:
        """Give the terms that a page shows: in its rows, speakers, titles and summaries."""
        whole = {key for key, row in page.rows.items() if row.said is row.entry.text}
        found = {
            term
            for run in self._runs
            for term, counts in run.counts.items()
            if any((run.transcript, run.positions[at]) in whole for at in counts)
        }
        terms = self._matcher.terms
        if any(term.label and at not in found for at, term in enumerate(terms)):
            # The index has told about the whole rows. The other texts have to be searched.
            texts = {row.said for key, row in page.rows.items() if key not in whole}
            texts.update(self.speakers.of(row.entry) for row in page.rows.values())
            for passage in page.passages:
                texts.add(passage.transcript.title or "")
                texts.update(each.marked_text for each in passage.shown_summaries)
            found.update(at for at, n in enumerate(self._matcher.counts_in(list(texts))) if n)
        return [terms[at] for at in found]

    def _passages(
        self,
        groups: list[list[_EntryKey]],
        rows: Mapping[_EntryKey, _Row],
        scores: Mapping[_EntryKey, float],
        summaries: Mapping[SummaryRecord, ShownSummary],
    ) -> list[PrintedPassage]:
        """Print each group as a passage, the best first. Of two equals, the newer transcript wins.

        A summary is printed once, above the first passage that it covers.
        """
        scored = []
        for keys in groups:
            transcript, _ = keys[0]
            scored.append((max(scores[key] for key in keys), transcript, keys))
        scored.sort(key=itemgetter(0, 1), reverse=True)
        passages, waiting = [], dict(summaries)
        for score, transcript, keys in scored:
            # Lines sort by when they were spoken, which may differ from their positions.
            own = [rows[key] for key in sorted(keys, key=lambda key: rows[key].entry.line or key)]
            entries = [row.entry for row in own]
            over = list(dict.fromkeys(chain(*map(self._annotations.summaries_over, entries))))
            shown = [waiting.pop(each) for each in over if each in waiting]
            printed = [self._heading(transcript, own[0].day), *(each.row for each in shown)]
            printed += [row.printed for row in own]
            said = [row.said for row in own]
            passages.append(
                PrintedPassage(
                    self._transcripts[transcript], score, entries, printed, said, over, shown
                )
            )
        return passages

    def _new_rows(
        self, entries: _Entries, rows: Mapping[_EntryKey, _Row], most: int | None
    ) -> tuple[int, dict[_EntryKey, _Row]]:
        """Return the room that a pick's entries would add to these `rows`, and their new rows.

        That includes a heading, unless the pick touches a passage that is already there.
        """
        new, cost = {}, 0
        for entry, term in entries:
            if (key := _key_of(entry)) not in rows:
                new[key] = row = self._row(entry, term, most)
                cost += len(row.printed) + 1
        (first, first_term), (last, _) = entries[0], entries[-1]
        around = range(first.position - 1, last.position + 2)
        if rows.keys().isdisjoint([(first.transcript, position) for position in around]):
            cost += len(self._heading(first.transcript, self._row(first, first_term, most).day)) + 1
        return cost, new

    def _new_summaries(
        self, entry: Entry, shown: Mapping[SummaryRecord, ShownSummary], room: int
    ) -> dict[SummaryRecord, ShownSummary]:
        """Give the matching summaries that cover an entry, are not yet shown, and fit in `room`."""
        new, most = {}, self._size // 6
        for summary in self._annotations.summaries_over(entry)[:_MOST_SUMMARIES]:
            if summary not in shown:
                at = self._start_of_match(summary.text) if len(summary.text) > most else 0
                part = ShownSummary.of(summary, self._transcripts[summary.transcript], most, at)
                room -= len(part.row) + 1
                if room >= 0:
                    new[summary] = part
        return new

    def _start_of_match(self, text: str) -> int:
        """Find the first sentence with the rarest term that the text has, to cut the text there."""
        sentences = sentences_of(text)
        for counts in reversed(self._matcher.counts_in(sentences)):  # the rarest term is last
            if counts:  # by the index of each sentence that has the term
                return text.find(sentences[min(counts)])
        return text.find(sentences[0])

    def _cut_to_fit(self, pick: Pick, room: int) -> tuple[int, dict[_EntryKey, _Row]]:
        """Drop a pick's context, and share the room equally among the texts that are left."""
        essential = pick.essential()
        kept = [(entry, term) for entry, term in pick.entries() if _key_of(entry) in essential]
        overhead, _ = self._new_rows(kept, {}, 0)
        most = (room - overhead) // len(kept) - 1
        if most < 1:
            raise too_small(self._size)
        return self._new_rows(kept, {}, most)

    def _heading(self, number: int, day: str) -> str:
        """Print the `##` row of a passage of that transcript, which begins on that day."""
        if (number, day) not in self._headings:
            transcript = self._transcripts[number]
            zone = foreign_zone(transcript, self._clock)
            columns = [f"## {kind_of(transcript)} {shown_id(transcript)}"]
            columns.append(f"{day} ({zone})" if zone else day)
            if transcript.title:
                columns.append(shown_title(transcript))
            self._headings[number, day] = "\t".join(columns)
        return self._headings[number, day]

    def _day_and_time(self, entry: Entry) -> list[str]:
        """Give an entry's local date and `HH:MM`. Neighbouring lines mostly share them."""
        if entry.ms is None:
            return ["-", "-"]
        key = entry.transcript, entry.ms // 60_000
        if key not in self._minutes:
            zone = zone_of(self._transcripts[entry.transcript])
            self._minutes[key] = self._clock.local_minute(entry.ms, zone).split()
        return self._minutes[key]

    def _row(self, entry: Entry, term: Term | None, most: int | None) -> _Row:
        """Print an entry, with at most `most` code points of its text around the match of `term`.

        If `most` is None, only a text longer than half a page is cut, to a quarter of a page.
        """
        key = _key_of(entry), most
        if row := self._rows.get(key):
            return row
        said, is_cut, length = entry.text, entry.is_cut, most
        if most is None and len(said) > self._size // 2:
            length = self._size // 4
        if length is not None and len(said) > length:
            said, is_cut = cut(said, _offset_of(term, said) - length // 2, length), True
        if is_cut:
            said += CUT
        day, time = self._day_and_time(entry)
        printed = f"{number_of(entry)}\t{time}\t{self.speakers.of(entry)}\t{said}"
        self._rows[key] = row = _Row(entry, said, printed, day)
        return row


def _offset_of(term: Term | None, text: str) -> int:
    """Find where some form of the term is in the text, or return 0."""
    for form in sorted(term.forms if term else ()):
        needle = as_needle(form.strip(JOINTS).replace("_", " "))
        if (at := find_folded(f" {text} ", needle, plain)) >= 0:
            return at
    return 0
