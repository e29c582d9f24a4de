"""Counting the words of a title for the lines under it.

A line that has a term of its own gains the heading's terms too. The first few lines gain them in
any case, so that a question which matches only a title is shown how that transcript begins.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest
from itertools import compress, filterfalse
from typing import NamedTuple

from hemory._search.excerpts import Entry, stretches_near
from hemory._search.index import (
    HEADING_BIT,
    STRETCH_LINES,
    Heading,
    is_chat,
    positions_of,
    stretch_id,
    transcript_of,
    transcripts_of,
)
from hemory._search.matches import Matcher
from hemory._search.terms import Term
from hemory._storage.lookup import transcripts_numbered
from hemory._storage.protocols import VaultReader
from hemory._values.credentials import redacted

_SHARE = 0.5  # of a term's weight
_MOST_READ = 100  # the best headings, for one question
_OPENING = 3  # lines or messages


class _Match(NamedTuple):
    heading: Heading
    weight: float
    terms: list[Term]
    has_quotations: bool


class Headings:
    """The headings that have any of a question's terms."""

    def __init__(self, reader: VaultReader, matcher: Matcher, weights: Mapping[int, float]) -> None:
        self.found: defaultdict[int, list[_Match]] = defaultdict(list)  # by transcript
        if not weights:
            return
        best = nlargest(_MOST_READ, weights, weights.__getitem__)
        headings = list(
            map(Heading.of, transcripts_numbered(reader, set(transcripts_of(best))).values())
        )
        texts = [redacted(each.text) for each in headings]
        counted = list(zip(matcher.terms, matcher.counts_in(texts), strict=True))
        for at, (heading, line) in enumerate(
            zip(headings, matcher.lines_of(texts)[0], strict=True)
        ):
            terms = [term for term, counts in counted if at in counts]
            has_quotations = all(phrase.search(line) for phrase in matcher.phrases)
            match = _Match(heading, _SHARE * weights[heading.stretch], terms, has_quotations)
            self.found[transcript_of(heading.stretch)].append(match)

    def raise_stretches(self, ranked: list[int], own: defaultdict[int, float]) -> list[int]:
        """Add to the weights of the stretches under the headings, and give those to rank now."""
        kept = set(filterfalse(HEADING_BIT.__and__, ranked))
        under = defaultdict(set)
        for stretch in compress(own, map(self.found.__contains__, transcripts_of(own))):
            under[transcript_of(stretch)].add(stretch)
        for transcript, matches in self.found.items():
            for heading, weight, _, has_quotations in matches:
                inside = {at for at in under[transcript] if _reaches_into(at, heading.positions)}
                inside.update(_opening_stretches(heading))
                for stretch in inside:
                    own[stretch] += weight
                kept.update(inside if has_quotations else ())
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
        for heading, _, terms, _ in self.found.get(run[0].transcript, ()):
            inside = [
                at for at, e in enumerate(run) if allowed[at] and e.position in heading.positions
            ]
            opening = set(_opening_stretches(heading))
            first = [at for at in inside if stretches_near(run[at], 0, 0)[0] in opening][:_OPENING]
            for term in terms:
                gains[term.word] |= dict.fromkeys(
                    [*first, *set(inside).intersection(matching)], _SHARE
                )
        return gains


def _reaches_into(stretch: int, positions: range) -> bool:
    own = positions_of(stretch)
    return not stretch & HEADING_BIT and own.start < positions.stop and positions.start < own.stop


def _opening_stretches(heading: Heading) -> list[int]:
    transcript, size = (
        transcript_of(heading.stretch),
        1 if is_chat(heading.stretch) else STRETCH_LINES,
    )
    places = {position // size for position in heading.positions[:_OPENING]}
    return [stretch_id(transcript, place, is_chat=size == 1) for place in places]
