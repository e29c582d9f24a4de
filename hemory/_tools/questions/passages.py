"""Filling pages of `find_passages` with the best lines, and joining neighbours into passages."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple

from hemory._search.excerpts import Entry
from hemory._search.ranking import Pick, Ranking
from hemory._search.sentences import sentences_of
from hemory._search.terms import Term
from hemory._search.words import as_needle, plain
from hemory._storage.lines import UNTIMED_MS
from hemory._storage.lookup import transcripts_numbered
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.records import SummaryRecord, TranscriptRecord
from hemory._tools.pages import localizer
from hemory._tools.questions.rows import (
    CUT,
    Speakers,
    kind_of,
    number_of,
    shown_title,
    summary_row,
    too_small,
    zone_of,
)
from hemory._transcripts.lookup import shown_id
from hemory._values.errors import VaultError
from hemory._values.text import cut, find_folded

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
