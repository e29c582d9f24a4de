"""Letting the words of a title or a summary, an *annotation*, count for the lines that it is about.

A line that contains any of the question's *terms* (its words) is also scored for the annotation's
terms. So are a few *anchor lines*, even if they contain no term, so that a question which matches
only an annotation still finds some lines. A title's anchor lines are the transcript's first lines.
A summary's are the lines that share most words with the summary's matching sentences.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from heapq import nlargest
from itertools import chain
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

from hemory._chats.messages import SPEAKING
from hemory._index.chunks import chunk_at, chunk_of, is_chat, summary_number_of, transcript_of
from hemory._index.numbering import ChunkTable
from hemory._index.word_index import Occurrences
from hemory._search.digest import gists_of, sentences_of
from hemory._search.entries import Entry, entries_in
from hemory._search.matches import Matcher
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.queries import transcripts_numbered
from hemory._storage.records import SummaryRecord

if TYPE_CHECKING:
    from hemory._search.runs import Run

MOST_ANNOTATIONS = 100  # that count for one question, the best first
_SHARE = 0.5  # of a term's weight, for a line that gains the term from an annotation
_SUMMARY_SHARE = 1.0  # the same, for the anchor lines of a summary
_ANCHORS = 3  # anchor lines of a title, or for each matching sentence of a summary
_SHORT = 6  # lines or messages. If a summary is about no more, all of them are its anchor lines
# For one question, anchor lines are sought in at most this many lines. A message counts as ten.
_MOST_SEARCHED, _COST_OF_MESSAGE = 6_000, 10


class _Match(NamedTuple):
    """An annotation that has some of the question's terms."""

    slot: int  # in the `ChunkTable`
    chunk: int
    summary: SummaryRecord | None  # None for a title
    positions: range  # of the lines or messages that it is about
    has_quotations: bool  # whether it has all the question's quotations. True if there are none
    # The positions of its anchor lines. If empty, its first lines that pass the filters are used.
    anchors: Collection[int]

    def anchor_chunks(self) -> set[int]:
        transcript, in_chat = transcript_of(self.chunk), is_chat(self.chunk)
        positions = self.anchors or self.positions[:_ANCHORS]
        return {chunk_at(transcript, position, is_chat=in_chat) for position in positions}


class Annotations:
    """The titles and summaries that have any of a question's terms."""

    def __init__(
        self,
        reader: VaultReader,
        table: ChunkTable,
        matcher: Matcher,
        occurrences: Sequence[Occurrences],
        best_slots: Sequence[int],
        last_number: int,
    ) -> None:
        """Take the annotations at `best_slots`. A title is read only to look for a quotation.

        A summary whose serial number is above `last_number` was saved after the first page of the
        answer. It is left out, so that later pages rank as the first did.
        """
        self._table, self._occurrences = table, occurrences
        self._terms: dict[int, list[int]] = {}  # a cache for `_terms_of`
        self._found: dict[int, list[_Match]] = {}  # by transcript
        chunks = [table.chunks[slot] for slot in best_slots]
        numbers = set(map(summary_number_of, chunks)) - {None}
        stored = reader.find(SummaryRecord, "number", numbers) if numbers else ()
        summaries = {chunk_of(each): each for each in stored if each.serial <= last_number}
        anchors = _anchor_lines(reader, matcher, [summaries[c] for c in chunks if c in summaries])
        texts = {chunk: each.text for chunk, each in summaries.items()}
        if matcher.quotations and chunks:
            titled = transcripts_numbered(reader, set(map(transcript_of, chunks))).values()
            texts |= {chunk_of(each): each.title or "" for each in titled}
        for slot, chunk in zip(best_slots, chunks, strict=True):
            has_quotations = all(each.is_in(texts.get(chunk, "")) for each in matcher.quotations)
            if summary := summaries.get(chunk):
                positions, own = range(summary.start, summary.stop), anchors.get(summary, ())
                match = _Match(slot, chunk, summary, positions, has_quotations, own)
            elif not summary_number_of(chunk):
                match = _Match(slot, chunk, None, range(NO_LIMIT), has_quotations, ())
            else:
                continue
            self._found.setdefault(transcript_of(chunk), []).append(match)

    def summaries_over(self, entry: Entry) -> list[SummaryRecord]:
        """Give the summaries that match the question and are about this entry."""
        matches = self._found.get(entry.transcript, ())
        return [m.summary for m in matches if m.summary and entry.position in m.positions]

    def raise_chunks(self, scores: bytearray, eligible: bytearray | None) -> None:
        """Add each annotation's score to the chunks under it that have a term or an anchor line.

        Both arguments have a byte for each slot. If an annotation has all the question's
        quotations, the chunks under it need not have them, and become `eligible`.
        """
        for transcript, matches in self._found.items():
            for match in matches:
                span = transcript, match.positions.start, match.positions.stop
                slots = self._table.slots_over(span, is_chat=is_chat(match.chunk))
                under = slice(slots.start, slots.stop)
                for chunk in match.anchor_chunks():
                    for slot in self._table.slots_of(chunk):
                        scores[slot] = scores[slot] or 1
                gain = scores[match.slot] * (_SUMMARY_SHARE if match.summary else _SHARE)
                scores[under] = scores[under].translate(_raised_by(ceil(gain)))
                if eligible and match.has_quotations:
                    eligible[under] = b"\xff" * len(slots)

    def under_quotations(self, run: "Run") -> list[bool]:
        """Tell which entries are allowed, and are under an annotation with all the quotations."""
        spans = [m.positions for m in self._found.get(run.transcript, ()) if m.has_quotations]
        return [
            is_allowed and any(position in span for span in spans)
            for position, is_allowed in zip(run.positions, run.allowed, strict=True)
        ]

    def shares(self, run: "Run") -> dict[int, dict[int, float]]:
        """Give what the entries of a run gain from annotations, as `gains[term][index]`.

        A gain is a share of the term's weight. Where annotations overlap, the highest share counts.
        """
        if run.transcript not in self._found:
            return {}
        gains: defaultdict[int, dict[int, float]] = defaultdict(dict)
        positions, matching = run.positions, set[int]().union(*run.counts.values())
        for match in self._found[run.transcript]:
            inside = [
                at for at, p in enumerate(positions) if run.allowed[at] and p in match.positions
            ]
            anchors = [at for at in inside if positions[at] in match.anchors]
            if not anchors:
                chunks = match.anchor_chunks()
                anchors = [
                    at
                    for at in inside
                    if chunk_at(run.transcript, positions[at], is_chat=run.is_chat) in chunks
                ][:_ANCHORS]
            shares = dict.fromkeys(matching.intersection(inside), _SHARE)
            shares |= dict.fromkeys(anchors, _SUMMARY_SHARE if match.summary else _SHARE)
            for term in self._terms_of(match.slot):
                gained = gains[term]
                for at, share in shares.items():
                    gained[at] = max(share, gained.get(at, 0))
        return gains

    def _terms_of(self, slot: int) -> list[int]:
        """Give the indexes of the terms that an annotation has."""
        if slot not in self._terms:
            counted = (each.counts_in([slot]) for each in self._occurrences)
            self._terms[slot] = [term for term, counts in enumerate(counted) if counts]
        return self._terms[slot]


@cache
def _raised_by(gain: int) -> bytes:
    """Make a table for `bytes.translate` that adds to each score but 0, up to a byte's limit."""
    return bytes([0, *(min(255, score + gain) for score in range(1, 256))])


def _anchor_lines(
    reader: VaultReader, matcher: Matcher, best_first: Iterable[SummaryRecord]
) -> dict[SummaryRecord, Collection[int]]:
    """Give the positions of the summaries' anchor lines, for as many as `_MOST_SEARCHED` allows."""
    anchors: dict[SummaryRecord, Collection[int]] = {}
    room = _MOST_SEARCHED
    for each in best_first:
        cost = (each.stop - each.start) * (_COST_OF_MESSAGE if each.is_chat else 1)
        if each.stop - each.start <= _SHORT:
            anchors[each] = range(each.start, each.stop)
        elif cost <= room:
            room -= cost
            span = each.transcript, each.start, each.stop
            (entries,) = entries_in(reader, [span], SPEAKING, is_chat=each.is_chat)
            sentences = sentences_of(each.text)
            asked_about = sorted(set[int]().union(*matcher.counts_in(sentences)))
            anchors[each] = _most_alike(entries, [sentences[at] for at in asked_about])
    return anchors


def _most_alike(entries: Sequence[Entry], sentences: Sequence[str]) -> set[int]:
    """Give the positions of the entries that share most words with each of a summary's sentences.

    A word that few entries have counts for most. An entry needs over half the best one's score.
    """
    said, positions = gists_of([entry.text for entry in entries]), set[int]()
    lines_with = Counter(chain.from_iterable(said))
    for words in map(set, gists_of(sentences)):
        scores = [
            sum(1 / lines_with[word] for word in sorted(words.intersection(own))) for own in said
        ]
        best = nlargest(_ANCHORS, range(len(scores)), key=lambda at: scores[at])
        positions.update(entries[at].position for at in best if 2 * scores[at] > scores[best[0]])
    return positions
