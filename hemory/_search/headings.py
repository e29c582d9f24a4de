"""Counting the words of a title or a summary for the lines under it.

A line that has a term of its own gains the heading's terms too. A few lines, its *leads*, gain them
in any case, so that a question which matches only a heading is still shown something that was said.
A title's leads are its first lines. A summary's are those that have most of its other words.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest
from itertools import chain, compress, filterfalse
from typing import NamedTuple

from hemory._chats.roles import SPEAKING
from hemory._search.excerpts import Entry, entries_of_messages, entry_of_line, stretches_near
from hemory._search.index import (
    HEADING_BIT,
    STRETCH_LINES,
    Heading,
    is_chat,
    positions_of,
    stretch_id,
    summary_number_of,
    transcript_of,
    transcripts_of,
)
from hemory._search.matches import Matcher
from hemory._search.sentences import gists_of, sentences_of
from hemory._search.terms import Term
from hemory._storage.lookup import transcripts_numbered
from hemory._storage.protocols import VaultReader
from hemory._storage.records import Record, SummaryRecord, TranscriptRecord

_SHARE, _SUMMARY_SHARE = 0.5, 1.0  # of a term's weight. The second is for the leads of a summary
_MOST_READ = 100  # the best headings, for one question
_LEADS, _SHORT = 3, 6  # lines or messages. All of a short summary's are its leads
_MOST_SEARCHED, _COST_OF_MESSAGE = 6_000, 10  # lines in which leads are sought, for one question


class _Match(NamedTuple):
    heading: Heading
    summary: SummaryRecord | None
    weight: float
    terms: list[Term]
    has_quotations: bool
    leads: Collection[int]  # their positions, or none for the first that are allowed


class Headings:
    """The headings that have any of a question's terms."""

    def __init__(
        self, reader: VaultReader, matcher: Matcher, weights: Mapping[int, float], last_number: int
    ) -> None:
        """A summary that was saved after `last_number` was taken is left out."""
        self.found: defaultdict[int, list[_Match]] = defaultdict(list)  # by transcript
        if not weights:
            return
        best = nlargest(_MOST_READ, weights, weights.__getitem__)
        titled = set(transcripts_of(filterfalse(summary_number_of, best)))
        summaries = reader.find(
            SummaryRecord, "number", set(filter(None, map(summary_number_of, best)))
        )
        records: list[TranscriptRecord | SummaryRecord] = [
            *transcripts_numbered(reader, titled).values(),
            *(each for each in summaries if each.serial <= last_number),
        ]
        records.sort(key=lambda each: best.index(Heading.of(each).stretch))
        headings = list(map(Heading.of, records))
        texts = [each.text for each in headings]
        counted = list(zip(matcher.terms, matcher.counts_in(texts), strict=True))
        leads = _leads(reader, matcher, records)
        for at, (heading, record) in enumerate(zip(headings, records, strict=True)):
            summary = record if isinstance(record, SummaryRecord) else None
            match = _Match(
                heading,
                summary,
                (_SUMMARY_SHARE if summary else _SHARE) * weights[heading.stretch],
                [term for term, counts in counted if at in counts],
                all(each.is_in(heading.text) for each in matcher.quotations),
                leads.get(record, ()),
            )
            self.found[transcript_of(heading.stretch)].append(match)

    def summaries_over(self, entry: Entry) -> list[SummaryRecord]:
        """Give those that match the question and are about this line."""
        matches = self.found.get(entry.transcript, ())
        return [m.summary for m in matches if m.summary and entry.position in m.heading.positions]

    def raise_stretches(self, ranked: list[int], own: defaultdict[int, float]) -> list[int]:
        """Add to the weights of the stretches under the headings, and give those to rank now."""
        kept = set(filterfalse(HEADING_BIT.__and__, ranked))
        under = defaultdict(set)
        for stretch in compress(own, map(self.found.__contains__, transcripts_of(own))):
            under[transcript_of(stretch)].add(stretch)
        for transcript, matches in self.found.items():
            for match in matches:
                positions = match.heading.positions
                inside = {at for at in under[transcript] if _reaches_into(at, positions)}
                inside.update(_leading_stretches(match))
                for stretch in inside:
                    own[stretch] += match.weight
                kept.update(inside if match.has_quotations else ())
        return sorted(kept, reverse=True)

    def quote(self, entry: Entry) -> bool:
        """Whether a heading of its own has all the question's quotations."""
        matches = self.found.get(entry.transcript, ())
        return any(m.has_quotations and entry.position in m.heading.positions for m in matches)

    def shares(
        self, run: Sequence[Entry], allowed: Sequence[bool], matching: Collection[int]
    ) -> dict[str, dict[int, float]]:
        """By a term's word, give the share of it that lines gain. `matching` have some term."""
        gains: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for match in self.found.get(run[0].transcript, ()):
            positions, leading = match.heading.positions, _leading_stretches(match)
            inside = [at for at, e in enumerate(run) if allowed[at] and e.position in positions]
            leads = [at for at in inside if run[at].position in match.leads] or [
                at for at in inside if stretches_near(run[at], 0, 0)[0] in leading
            ][:_LEADS]
            shares = dict.fromkeys(set(inside).intersection(matching), _SHARE)
            shares |= dict.fromkeys(leads, _SUMMARY_SHARE if match.summary else _SHARE)
            for its in (gains[term.word] for term in match.terms):
                its |= {at: share for at, share in shares.items() if share > its.get(at, 0)}
        return gains


def _reaches_into(stretch: int, positions: range) -> bool:
    own = positions_of(stretch)
    return not stretch & HEADING_BIT and own.start < positions.stop and positions.start < own.stop


def _leading_stretches(match: _Match) -> set[int]:
    stretch = match.heading.stretch
    size = 1 if is_chat(stretch) else STRETCH_LINES
    places = {position // size for position in match.leads or match.heading.positions[:_LEADS]}
    return {stretch_id(transcript_of(stretch), place, is_chat=size == 1) for place in places}


def _leads(
    reader: VaultReader, matcher: Matcher, best_first: Sequence[Record]
) -> dict[Record, Collection[int]]:
    leads: dict[Record, Collection[int]] = {}
    searched, room = [], _MOST_SEARCHED
    for each in best_first:
        if isinstance(each, SummaryRecord):
            cost = (each.stop - each.start) * (_COST_OF_MESSAGE if each.is_chat else 1)
            if each.stop - each.start <= _SHORT:
                leads[each] = range(each.start, each.stop)
            elif cost <= room:
                searched.append(each)
                room -= cost
    for each in searched:
        span = [(each.transcript, each.start, each.stop)]
        entries = list(
            entries_of_messages(reader, reader.message_ranges(span)[0], SPEAKING)
            if each.is_chat
            else map(entry_of_line, reader.line_ranges(span)[0])
        )
        sentences = sentences_of(each.text)
        asked_about = sorted(set[int]().union(*matcher.counts_in(sentences)))
        leads[each] = _most_alike(entries, [sentences[at] for at in asked_about])
    return leads


def _most_alike(entries: Sequence[Entry], sentences: Sequence[str]) -> set[int]:
    """Find where each sentence's words were said. A word that few lines have tells most."""
    said, positions = gists_of([entry.text for entry in entries]), set[int]()
    lines_with = Counter(chain.from_iterable(said))
    for words in gists_of(sentences):
        scores = [sum(1 / lines_with[word] for word in sorted(words & own)) for own in said]
        best = nlargest(_LEADS, range(len(scores)), scores.__getitem__)
        positions.update(entries[at].position for at in best if 2 * scores[at] > scores[best[0]])
    return positions
