"""Runs: the consecutive lines or messages around some chunks, with where the terms are in them.

A *chunk* is 32 lines or one message, and a *term* is a word of the question. The terms' places come
from the index, so no text is tokenised. Lines are cheap to read, and are read at once. A message
may be long, so it is scored from what the index knows of it, and read only if it is to be shown.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from hemory._index.chunks import CHUNK_LINES, is_chat, positions_of, span_of, transcript_of
from hemory._index.documents import BY_TOOL, BY_USER, LONG_MESSAGE, PIECE, REPLY
from hemory._index.word_index import Counts
from hemory._search.chunk_ranking import NAMED_SPEAKER, TOOL_USE, ChunkRanking, Scope
from hemory._search.entries import Entry, MessageFetcher, Place, entry_of_line
from hemory._search.matches import best_pieces
from hemory._search.terms import Term
from hemory._storage.lines import UNTIMED_MS, StoredLine
from hemory._storage.protocols import NO_LIMIT, Span, VaultReader
from hemory._storage.queries import joined_spans

MARGIN_LINES, MARGIN_MESSAGES = 4, 1  # that a run has on each side of a chunk
USUAL_LINE, _USUAL_MESSAGE = 150, 300  # code points, which stand for BM25's average length
_SATURATION, _LENGTH_EFFECT = 2.0, 0.35  # BM25's k1 and b
_TOGETHER = 1.25  # the factor for each further named person, or date, that a recording has
_BY_USER = 3.0  # the factor for a user's message. People ask mostly about their own facts
_BREVITY, _ROW_ROOM = 0.3, 60  # how much shortness counts, and what a row adds to a text's length
_USUAL_PIECE = 420  # code points
_LEAST_SHOWN = 0.8  # at least this share of a message's estimated length is taken to be shown
SHORT_ANSWER = 60  # code points, up to which a reply is shown with its question
_WORTH_READING = 0.6  # of the weight of the best line of a run
_REACH = 3  # lines, to which a match passes on its weight

# For one run: by the index of a term among `Matcher.terms`, its count in each entry that has it.
TermCounts = dict[int, Counts]


class Run(ABC):
    """Consecutive entries (lines or messages) of one transcript. `at` is an entry's index here.

    Attributes:
        transcript: The transcript's number.
        positions: Each entry's position in the transcript.
        times: When each entry was said or sent, or None.
        lengths: About how many code points each entry's text has when it is shown.
        allowed: Whether each entry passes the filters.
        counts: Where the terms are.
        voices: The voice of each line, if it has one. A chat has none.
    """

    is_chat: bool
    transcript: int
    positions: list[int]
    times: Sequence[int | None]
    lengths: list[int]
    allowed: list[bool]
    counts: TermCounts
    voices: Sequence[int | None] = ()

    @abstractmethod
    def whole(self, at: int) -> Entry:
        """Give an entry with all its text."""

    @abstractmethod
    def shown(self, at: int) -> Entry:
        """Give an entry as it is shown. A long message is cut down to its best pieces."""

    def may_ask(self, at: int) -> bool:
        """Whether an entry could be a question to show above a short reply. This reads nothing."""
        return self.allowed[at]

    def answer_to(self, at: int) -> Entry | None:
        """Give the reply that ends a user's turn, if tool calls come between the two."""
        return None

    def places_to_read(self, at: int) -> Iterable[Place]:
        """Give the messages that have to be read to show an entry with its context."""
        return ()

    @abstractmethod
    def least_length(self, at: int) -> float:
        """Give a lower bound on the length of `shown(at).text`, or a guess at one."""

    @abstractmethod
    def strength(self, at: int, count: float) -> float:
        """Give BM25's factor for a term that is `count` times in an entry: 1 for a usual one."""

    @abstractmethod
    def favours(self, scope: Scope) -> Iterable[tuple[int, float]]:
        """Give `(at, factor)` for the entries that count more or less for their author or size."""


class _Lines(Run):
    is_chat = False

    def __init__(self, lines: Sequence[StoredLine], counts: TermCounts, scope: Scope) -> None:
        """`counts` go by position."""
        self._lines = lines
        self.times, (self.transcript, *_), positions, _, _, voices, texts = zip(*lines, strict=True)
        self.positions, self.voices = list(positions), voices
        self.lengths = list(map(len, texts))
        self.allowed = [True] * len(lines)
        if scope.selection and scope.filters_lines:
            selected = set(scope.selection.among(lines))
            self.allowed = [line in selected for line in lines]
        self.counts = _by_index(counts, self.positions)

    def whole(self, at: int) -> Entry:
        return entry_of_line(self._lines[at])

    shown = whole

    def least_length(self, at: int) -> float:
        return self.lengths[at]

    def strength(self, at: int, count: float) -> float:
        return _bm25(count, self.lengths[at] / USUAL_LINE)

    def favours(self, scope: Scope) -> Iterable[tuple[int, float]]:
        if not (named := scope.named_voices):
            return ()
        factor = NAMED_SPEAKER * _TOGETHER ** (scope.favoured.get(self.transcript, 1) - 1)
        matching = set[int]().union(*self.counts.values())
        return [
            (at, factor)
            for at, voice in enumerate(self.voices)
            if voice in named and (at in matching or voice not in scope.matching_only)
        ]


class _Messages(Run):
    is_chat = True

    def __init__(
        self,
        fetcher: MessageFetcher,
        chunks: ChunkRanking,
        slots: range,
        by_slot: Mapping[int, TermCounts],
    ) -> None:
        """`by_slot` has, for each message with any term, the terms' counts in its pieces."""
        self._fetcher, self._matcher, self._scope = fetcher, chunks.matcher, chunks.scope
        self._chunks, self._table = chunks, chunks.table
        in_pieces = [by_slot.get(slot, {}) for slot in slots]
        self._tags = tags = [chunks.table.tag_at(slot) for slot in slots]
        self.transcript = transcript_of(tags[0].chunk)
        self.positions = [positions_of(tag.chunk).start for tag in tags]
        self.times = [None if tag.ms == UNTIMED_MS else tag.ms for tag in tags]
        self.allowed = [
            tag.length > 0 and self._scope.window.holds(ms)
            for tag, ms in zip(tags, self.times, strict=True)
        ]
        self._has_term = list(map(bool, in_pieces))
        self._shown: dict[int, Entry] = {}
        self._chosen: dict[int, list[int]] = {}  # the pieces to show of each long message
        self.counts, self.lengths = defaultdict(dict), []
        if self._scope.roles:
            self._count_in_text()
        else:
            for at, counts in enumerate(in_pieces):
                self._count_in_best_pieces(at, counts)

    def _count_in_best_pieces(self, at: int, in_pieces: TermCounts) -> None:
        tag, chosen = self._tags[at], [0]
        length = min(tag.length, PIECE if tag.kind == BY_TOOL else LONG_MESSAGE)
        if in_pieces and tag.places > 1:
            weighted = [(self._matcher.terms[term], each) for term, each in in_pieces.items()]
            chosen = best_pieces(weighted, tag.places, is_reply=tag.kind != BY_USER)
            self._chosen[at], length = chosen, _USUAL_PIECE * len(chosen)
        self.lengths.append(length)
        for term, counts in in_pieces.items():
            if count := sum([counts.get(piece, 0) for piece in chosen]):
                self.counts[term][at] = count

    def _count_in_text(self) -> None:
        """Count the terms in only the wanted roles' parts, which the index cannot tell apart."""
        texts = [self.shown(at).text for at in range(len(self.positions))]
        self.lengths = list(map(len, texts))
        self.allowed = [ok and bool(text) for ok, text in zip(self.allowed, texts, strict=True)]
        searched = [text if has else "" for text, has in zip(texts, self._has_term, strict=True)]
        self.counts = dict(enumerate(self._matcher.counts_in(searched)))

    def whole(self, at: int) -> Entry:
        return self._fetcher.entry_at((self.transcript, self.positions[at]))

    def shown(self, at: int) -> Entry:
        if at not in self._shown:
            entry, chosen = self.whole(at), self._chosen.get(at)
            self._shown[at] = self._matcher.excerpt(entry, self._has_term[at], chosen)
        return self._shown[at]

    def may_ask(self, at: int) -> bool:
        return self.allowed[at] and self._tags[at].kind != BY_TOOL

    def answer_to(self, at: int) -> Entry | None:
        if not (slots := self._slot_of_answer(at)):
            return None
        found = _counts_by_slot(self._chunks, slots)
        reply = _Messages(self._fetcher, self._chunks, slots, found)
        is_shown = reply.allowed[0] and reply.shown(0).role == "assistant" and reply.shown(0).text
        return reply.shown(0) if is_shown else None

    def _slot_of_answer(self, at: int) -> range:
        if self._tags[at].kind != BY_USER or self._scope.roles:
            return range(0)
        stop = self._scope.sizes.get(self.transcript, NO_LIMIT)
        later = self._table.slots_over(
            (self.transcript, self.positions[at] + 1, stop), is_chat=True
        )
        next_turn = self._table.kinds.find(BY_USER, later.start, later.stop)
        turn = self._table.kinds[later.start : later.stop if next_turn < 0 else next_turn]
        last = turn.rfind(REPLY)
        return later[last : last + 1] if last > 0 and BY_TOOL in turn[:last] else range(0)

    def places_to_read(self, at: int) -> Iterator[Place]:
        yield self.transcript, self.positions[at]
        if self.lengths[at] <= SHORT_ANSWER and at and self.may_ask(at - 1):
            yield self.transcript, self.positions[at - 1]
        for slot in self._slot_of_answer(at) if self._has_term[at] else ():
            yield self.transcript, positions_of(self._table.chunks[slot]).start

    def least_length(self, at: int) -> float:
        return self.lengths[at] * _LEAST_SHOWN

    def strength(self, at: int, count: float) -> float:
        if self._tags[at].kind == BY_TOOL:
            return TOOL_USE * count / (count + 0.5)  # so that repetition cannot make a log win
        return _bm25(count, self.lengths[at] / _USUAL_MESSAGE)

    def favours(self, scope: Scope) -> Iterable[tuple[int, float]]:
        for at, (tag, length) in enumerate(zip(self._tags, self.lengths, strict=True)):
            # A long message has more words by chance, and takes the room of several short ones.
            brevity = (_ROW_ROOM / (length + _ROW_ROOM)) ** _BREVITY
            yield at, brevity * _BY_USER if tag.kind == BY_USER else brevity


def _bm25(count: float, relative_length: float) -> float:
    length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * relative_length
    return count * (_SATURATION + 1) / (count + _SATURATION * length)


def _by_index(by_position: TermCounts, positions: list[int]) -> TermCounts:
    index_of = dict(zip(positions, range(len(positions)), strict=True))
    return {
        term: {index_of[at]: count for at, count in counts.items() if at in index_of}
        for term, counts in by_position.items()
    }


def runs_around(
    reader: VaultReader, fetcher: MessageFetcher, chunks: ChunkRanking, slots: Iterable[int]
) -> list[Run]:
    """Make the runs of the chunks at these slots. Chunks whose margins touch make one run."""
    table, matcher, scope = chunks.table, chunks.matcher, chunks.scope
    ids = sorted([table.chunks[slot] for slot in slots])
    spoken = _spans([each for each in ids if not is_chat(each)], MARGIN_LINES, scope)
    written = _spans([each for each in ids if is_chat(each)], MARGIN_MESSAGES, scope)
    slots_of_spoken = [table.slots_over(span, is_chat=False) for span in spoken]
    slots_of_written = [table.slots_over(span, is_chat=True) for span in written]
    every_slot = {slot for each in slots_of_spoken + slots_of_written for slot in each}
    found = _counts_by_slot(chunks, every_slot)

    counted = []
    for at, (span, own_slots) in enumerate(zip(spoken, slots_of_spoken, strict=True)):
        counted.append(_by_position(span, {table.chunks[slot]: found[slot] for slot in own_slots}))
        if not matcher.quotations:
            spoken[at] = _without_idle_margins(span, counted[-1], matcher.terms)
    runs: list[Run] = [
        _Lines(lines, by_position, scope)
        for lines, by_position in zip(reader.line_ranges(spoken), counted, strict=True)
        if lines
    ]
    if matcher.quotations or scope.roles or (scope.browsed and scope.browsed.is_all):
        # Then a message cannot be scored without its text.
        ids = [table.chunks[slot] for own_slots in slots_of_written for slot in own_slots]
        fetcher.expect([span_of(chunk)[:2] for chunk in ids], at_once=True)
    for own_slots in filter(None, slots_of_written):
        runs.append(_Messages(fetcher, chunks, own_slots, found))
    return runs


def _counts_by_slot(chunks: ChunkRanking, slots: Collection[int]) -> defaultdict[int, TermCounts]:
    """Count each term at each place of the chunks at these slots."""
    found: defaultdict[int, TermCounts] = defaultdict(dict)
    for term, words_at in enumerate(chunks.occurrences):
        for slot, counts in words_at.counts_in(slots).items():
            found[slot][term] = counts
    return found


def _by_position(span: Span, by_chunk: Mapping[int, TermCounts]) -> TermCounts:
    """Turn the counts at each place of some chunks into counts at the positions of a span."""
    _, start, stop = span
    by_position: TermCounts = {}
    for chunk, term_counts in by_chunk.items():
        first = positions_of(chunk).start
        for term, counts in term_counts.items():
            for place, count in counts.items():
                if start <= first + place < stop:
                    by_position.setdefault(term, {})[first + place] = count
    return by_position


def _without_idle_margins(span: Span, by_position: TermCounts, terms: Sequence[Term]) -> Span:
    """Drop a margin that has no match and is near none of the better ones, to save reading it."""
    weights: dict[int, float] = {}
    for term, counts in by_position.items():
        weight = terms[term].weight
        for position in counts:
            weights[position] = weights.get(position, 0) + weight
    enough = _WORTH_READING * max(weights.values(), default=0)
    better = [position for position, weight in weights.items() if weight >= enough]
    transcript, start, stop = span
    first, last = min(weights, default=stop), max(weights, default=0)
    if better:
        first, last = min(first, min(better) - _REACH), max(last, max(better) + _REACH)
    if start and first >= start + MARGIN_LINES:
        start += MARGIN_LINES
    if stop % CHUNK_LINES == MARGIN_LINES and last < stop - MARGIN_LINES:
        stop -= MARGIN_LINES
    return transcript, start, stop


def _spans(chunks: Iterable[int], margin: int, scope: Scope) -> list[Span]:
    """Give the positions of sorted chunks with their margins, as far as the first page had them."""
    spans: list[Span] = []
    for chunk in chunks:
        transcript, positions = transcript_of(chunk), positions_of(chunk)
        start = max(0, positions.start - margin)
        stop = min(positions.stop + margin, scope.sizes.get(transcript, NO_LIMIT))
        spans.append((transcript, start, stop))
    return joined_spans(spans)
