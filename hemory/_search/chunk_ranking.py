"""The first step of a ranking: ordering whole chunks, from the index alone.

A *chunk* is 32 lines of speech, or one message. Its score is the sum of the weights of the
question's *terms* (its words) that it has. Scoring each chunk in a Python loop would be slow, so
every chunk gets one byte, at its *slot* in the `ChunkTable`, and all the bytes are added at once as
big integers. Weights are scaled so that no sum can overflow into the next byte. For example:

    slot         1    2    3    4
    remote      66   66    0   66      a byte for each chunk that has the term
    battery      0  132    0  132
    sum         66  198    0  198      one `+`
    allowed    255  255  255    0      a *mask*, from the filters
    scores      66  198    0    0      one `&`

`bytes.rfind` then finds the highest scores. Only the best hundred chunks are ranked more closely,
by their neighbours and by the speakers and dates that the question names.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import cache, cached_property
from heapq import nlargest
from itertools import accumulate, chain, islice
from math import ceil
from typing import NamedTuple

from attrs import frozen

from hemory._chats.messages import SPEAKING, TOOL, tool_names
from hemory._core.localizer import Window
from hemory._index.chunks import (
    CHUNK_LINES,
    chunk_at,
    chunk_of,
    first_chunk_of,
    transcript_of,
)
from hemory._index.documents import BY_TOOL, BY_USER, OF_CHAT, OF_RECORDING, REPLY, SPEECH
from hemory._index.numbering import as_integer
from hemory._index.word_index import Occurrences, WordIndex
from hemory._index.words import plain
from hemory._search.annotations import MOST_ANNOTATIONS, Annotations
from hemory._search.entries import Entry
from hemory._search.matches import Matcher
from hemory._storage.lines import Selection
from hemory._storage.protocols import VaultReader

# Factors on the scores of a named speaker's lines, a tool's call or result, and a user's message.
NAMED_SPEAKER, TOOL_USE, USER = 2.0, 0.3, 2.0
_MOST_POSTINGS = 20_000  # terms are added up, rarest first, until they have this many postings
_MOST_TERMS = 50  # that are added up. With more, a byte could not tell their weights apart
_FULL_SCORE = 200  # of a chunk with every term. The rest of a byte is left for annotations
_BROWSED = 40  # the score of a browsed chunk
_NEIGHBOUR = 0.25  # the share of its score that a chunk gives to the one before and the one after
_RANKED_CLOSELY = 100
# Of the chunks with at least this share of the best one's score, the four newest are read first.
_NEARLY_AS_GOOD, _NEWEST = 0.7, 4
_FEW_CHUNKS = 200  # up to this many, testing their transcripts is quicker than listing all allowed
_MANY_QUOTING = 64  # chunks with all the words of a quotation, which are too many for one page
_BEYOND_ALL = 2**63  # as a chunk's id
_UNLIKELY = 0.005  # the factor for a message that seems to have none of the wanted roles


class Browsed(NamedTuple):
    """Lines that are offered because the question names their speaker or time, not their words."""

    chunks: Sequence[int]
    is_meant: Callable[[Entry], bool]  # whether a line or message is by those people and from then
    is_all: bool  # whether the question has nothing else to look for


@frozen
class Scope:
    """Which lines may be shown, and which the question favours. `find_passages` builds it.

    Each later page of results ranks again, and must see the vault as the *first page* saw it.
    """

    selection: Selection | None  # the allowed speech. None if the filters exclude speech
    has_chats: bool
    window: Window
    # Gives the transcripts that the filters allow, among these numbers or with None among all.
    # It is None itself if every transcript is allowed.
    allowed_among: Callable[[Collection[int] | None], Iterable[int]] | None
    roles: frozenset[str]  # of the parts of chats that are allowed, or empty for all
    named_voices: Collection[int]  # speaker ids (`line.voice`) of the people in the question
    matching_only: Collection[int]  # those voices whose lines are favoured only if they have a term
    time_factor: Callable[[int], float] | None  # for a line's time, if the question names a time
    favoured: Mapping[int, int]  # by transcript: how many of the named people and dates it has
    browsed: Browsed | None
    sizes: Mapping[int, int]  # for transcripts that have grown since the first page, the size then
    last_number: int  # the highest number that any record had at the first page

    @cached_property
    def filters_lines(self) -> bool:
        """Whether some lines of an allowed recording may not be shown."""
        return self.selection != Selection()


class ChunkRanking:
    """The chunks in the order in which to read them, which `slots` gives.

    Attributes:
        matcher: The question's terms and quotations.
        scope: Which lines may be shown, and which are favoured.
        table: The chunk of each slot.
        occurrences: Where each of `matcher.terms` is.
        annotations: The titles and summaries that have any term.
    """

    def __init__(
        self, reader: VaultReader, index: WordIndex, matcher: Matcher, scope: Scope
    ) -> None:
        self._reader, self._index, self.matcher, self.scope = reader, index, matcher, scope
        self.table = table = index.table
        self.occurrences = [index.occurrences(term.forms) for term in matcher.terms]
        quoting = self._with_quotations() if matcher.quotations else None
        total = self._total_scores(quoting)
        scores = bytearray(table.as_bytes(total))
        # `eligible` has a byte for each slot, which is 255 if the chunk has the quoted words.
        eligible = None if quoting is None else bytearray(table.as_bytes(quoting))
        if eligible and eligible.count(255) > _MANY_QUOTING:
            self._raise_exact_phrase(scores)

        annotated = total & table.mask_of_kinds(OF_RECORDING, OF_CHAT)
        if quoting is not None:
            annotated &= quoting
        best = islice(_best_first(table.as_bytes(annotated)), MOST_ANNOTATIONS) if annotated else ()
        self.annotations = Annotations(
            reader, table, matcher, self.occurrences, list(best), scope.last_number
        )
        self.annotations.raise_chunks(scores, eligible)
        self._order = self._in_reading_order(self._weighted_by_role(scores), eligible)
        self._slots: list[int] = []

    def slots(self, start: int, stop: int) -> list[int]:
        """Give a slice of the order. Chunks are ranked only as far as they are asked for."""
        self._slots += islice(self._order, max(0, stop - len(self._slots)))
        return self._slots[start:stop]

    @cached_property
    def _visible(self) -> int:
        """The mask of the chunks that have the wanted source, and existed at the first page."""
        table, scope = self.table, self.scope
        speech = (SPEECH, OF_RECORDING) if scope.selection else ()
        chats = (BY_USER, REPLY, BY_TOOL, OF_CHAT) if scope.has_chats else ()
        visible = self._index.visible & table.mask_of_kinds(*speech, *chats)
        newer = [table.slots_between(first_chunk_of(scope.last_number + 1), _BEYOND_ALL)]
        newer += [table.slots_from(*each) for each in scope.sizes.items()]
        return visible & ~table.mask_of_slots(newer) if any(newer) else visible

    def _marks(self, words_at: Occurrences, weight: int) -> int:
        """Give `weight` for each chunk that has the words, in lines that the first page had."""
        marked = words_at.marks(weight)
        for transcript, size in self.scope.sizes.items():
            chunk = chunk_at(transcript, size, is_chat=False)
            for slot, counts in words_at.counts_in(self.table.slots_of(chunk)).items():
                if min(counts) >= size % CHUNK_LINES:
                    marked[slot] = 0
        return as_integer(marked)

    def _total_scores(self, quoting: int | None) -> int:
        """Add up the rarer terms' weights for each chunk that the filters allow."""
        table, terms = self.table, self.matcher.terms
        rarest = range(len(terms))[::-1]  # the terms are in order of weight
        postings = accumulate(terms[at].lines for at in rarest[:_MOST_TERMS])
        affordable = max(1, sum(count <= _MOST_POSTINGS for count in postings))
        # A chunk that has the quoted words, or is browsed, scores even without a rarer term.
        floor = (quoting or 0) // 255  # dividing a mask by 255 turns each chosen byte into 1
        if browsed := self.scope.browsed:
            floor += table.mask_of_slots(map(table.slots_of, browsed.chunks)) // 255 * _BROWSED
        # The commoner terms are needed only if the filters leave nothing that has the rarer ones.
        for chosen in [rarest[:affordable], *([at] for at in rarest[affordable:])]:
            total, all_weights = floor, sum(terms[at].weight for at in chosen)
            for at in chosen:
                weight = (_FULL_SCORE - len(chosen)) * terms[at].weight / all_weights
                total += self._marks(self.occurrences[at], ceil(weight))
            total = self._allowed(total & self._visible)
            if total or quoting is not None:
                break
        return total

    def _allowed(self, scores: int) -> int:
        """Keep the scores of the transcripts that the filters allow."""
        table, allowed_among = self.table, self.scope.allowed_among
        if not (allowed_among and scores):
            return scores
        by_slot, candidates = table.as_bytes(scores), None
        if len(table) - by_slot.count(0) <= _FEW_CHUNKS:
            candidates = {transcript_of(table.chunks[slot]) for slot in _best_first(by_slot)}
        return scores & table.mask_of_transcripts(allowed_among(candidates))

    def _with_quotations(self) -> int:
        """Give the mask of the chunks that, with their neighbours, have every quoted word."""
        index, quotations = self._index, self.matcher.quotations
        holding = [
            self._marks(index.occurrences(dict.fromkeys(words, 1)), 255) & self._visible
            for each in quotations
            for words in each.index_words(index)
        ]
        kept, *others = sorted(holding, key=int.bit_count)
        said = self.table.mask_of_kinds(SPEECH, BY_USER, REPLY, BY_TOOL)
        for mask in others:
            # Shifting by a byte moves to the next slot. An annotation has no neighbours.
            kept &= mask | ((mask & said) << 8 | (mask & said) >> 8) & said
        return kept

    def _raise_exact_phrase(self, scores: bytearray) -> None:
        """Put first some chunks that have the very phrase. The index does not know word order."""
        longest = max(self.matcher.quotations, key=lambda each: len(each.words))
        if len(longest.words) > 1 and (selection := self.scope.selection):
            phrase = " ".join(longest.words)
            for line in self._reader.scan(selection, [phrase], True, _MANY_QUOTING // 2):
                for slot in self.table.slots_of(chunk_of(line)):
                    if scores[slot]:  # or else the filters have ruled it out
                        scores[slot] = 255

    def _weighted_by_role(self, scores: bytearray) -> int:
        """Weigh each chunk by who wrote it, and drop the annotations.

        With the filter `roles`, a message that seems to have none of them is put last. It is not
        dropped, because a message may have parts of several roles.
        """
        table, roles = self.table, self.scope.roles
        factors = {SPEECH: 1.0, BY_USER: USER, REPLY: 1.0, BY_TOOL: TOOL_USE}
        if roles:
            likely = {BY_USER: {"user"}, REPLY: SPEAKING - {"user"}, BY_TOOL: {TOOL}}
            factors |= {kind: 1.0 if roles & own else _UNLIKELY for kind, own in likely.items()}
        weighted = 0
        for kind, factor in factors.items():
            if mask := table.mask_of_kinds(kind):
                # Dividing by the highest factor keeps the result within a byte.
                weighted |= as_integer(scores.translate(_times(factor / USER))) & mask
        if calls := self._calls_of(roles):
            weighted = weighted & ~calls | as_integer(scores.translate(_times(1 / USER))) & calls
        return weighted & self._visible

    def _calls_of(self, roles: Set[str]) -> int:
        """Give the mask of the messages that name a tool among the `roles`, and of the next."""
        names = [word for name in tool_names(roles) for word in plain(name).split()[-1:]]
        if not names:
            return 0
        messages = self.table.mask_of_kinds(BY_USER, REPLY, BY_TOOL)
        naming = self._marks(self._index.occurrences(dict.fromkeys(names, 1)), 255) & messages
        return (naming | naming << 8) & messages

    def _in_reading_order(self, weighted: int, eligible: bytearray | None) -> Iterator[int]:
        """Sort chunks by score, and the best of them again by neighbours, speakers and dates."""
        table, favoured = self.table, self.scope.favoured
        scores = candidates = table.as_bytes(weighted) + b"\0"  # the last slot's neighbour
        if eligible is not None:
            weighted &= as_integer(eligible)
            candidates = table.as_bytes(weighted)
        rest = _best_first(candidates)
        best = list(islice(rest, _RANKED_CLOSELY))
        if favoured and len(best) == _RANKED_CLOSELY:
            theirs = weighted & table.mask_of_transcripts(favoured)
            best += islice(_best_first(table.as_bytes(theirs)), _RANKED_CLOSELY)
        closely = {}
        for slot in best:
            closely[slot] = scores[slot] + _NEIGHBOUR * (scores[slot - 1] + scores[slot + 1])
            if favoured:
                closely[slot] *= NAMED_SPEAKER ** favoured.get(transcript_of(table.chunks[slot]), 0)
        best = sorted(closely, key=lambda slot: closely[slot], reverse=True)
        good = [slot for slot in best if closely[slot] >= _NEARLY_AS_GOOD * closely[best[0]]]
        first = dict.fromkeys([*nlargest(_NEWEST, good), *self._with_rarest(weighted, best), *best])
        return chain(first, (slot for slot in rest if slot not in first))

    def _with_rarest(self, weighted: int, best: Sequence[int]) -> Iterator[int]:
        """Give the best chunk for each of `Matcher.key_terms`, or common words may outscore it."""
        for term in self.matcher.key_terms:
            if not self.occurrences[term].counts_in(best[:1]):
                holding = weighted & self._marks(self.occurrences[term], 255)
                yield from islice(_best_first(self.table.as_bytes(holding)), 1)


def _best_first(scores: bytes) -> Iterator[int]:
    """Yield the slots whose score is not 0, the highest first. Of equals, the later is first."""
    for score in range(255, 0, -1):
        slot = scores.rfind(score)
        while slot >= 0:
            yield slot
            slot = scores.rfind(score, 0, slot)


@cache
def _times(factor: float) -> bytes:
    """Make a table for `bytes.translate` that multiplies. It rounds up, so no score becomes 0."""
    return bytes([ceil(score * factor) for score in range(256)])
