"""What the SQLite and PostgreSQL transactions share. A subclass writes the SQL; none is here.

Speech is stored in *blocks* (see the `blocks` module). A block is a row with the lines of one
*chunk* (32 consecutive lines of a recording) that begin in one *period* (about 4.7 hours).

Three things are derived from blocks: the `inverted_index`, running counts of lines by time, and
*rollups*. A rollup counts the lines of one *voice* (a speaker across recordings) in one recording
and period, and its *samples* are the longest of those lines. `DatabaseTransaction` updates all
three on every write. To change a line, it unpacks the line's block and stores a new one.

To read, `scan` first narrows down the blocks: by the index if a keyword is rare enough, or else by
the rollups if voices are selected, or else not at all. It then merges their lines in order of
time, recording and position. `count_hits` narrows them down in the same way, and counts in each
block's text.
"""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from attrs import evolve

from hemory._backends.blocks import (
    Block,
    FoldedBlock,
    Rollup,
    buckets_of,
    change_of_amounts,
    count_matching,
    in_blocks,
    in_key_order,
    period_of,
    period_range,
    roll_up,
    rollups_after,
)
from hemory._core.errors import VaultError, how_to_reindex
from hemory._core.system import logger
from hemory._core.text import fold, without_unknown
from hemory._index.chunks import (
    CHUNK_LINES,
    chunk_at,
    is_chat,
    span_of,
    transcript_of,
)
from hemory._index.documents import INDEXED, Document, label_word
from hemory._index.inverted_index import IndexWriter
from hemory._index.segments import BlobStore
from hemory._index.substrings import chunks_with_credentials, documents_holding
from hemory._index.word_index import WordIndex
from hemory._storage.damage import reporting_damage, reports_damage
from hemory._storage.lines import (
    QUARTER_MS,
    Amount,
    Selection,
    StoredLine,
    key_at_time,
    with_voice_of,
)
from hemory._storage.protocols import NO_LIMIT, R, Span, VaultWriter
from hemory._storage.queries import messages_of, spans_of
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    Record,
    RecordingRecord,
)

# `scan` skips the index for a keyword that is in more than `_COMMON` of all lines and in more than
# `_NEVER_COMMON` lines. Reading the blocks in order then finds a page of matches sooner.
_COMMON, _NEVER_COMMON = 1 / 64, 500
_COMMON_TO_COUNT = 1 / 32  # the same share for `count_hits`, which cannot stop after a page
_FIRST_BATCH = 8  # rollups whose blocks are fetched first. Each may stand for many blocks
_MOST_AT_A_TIME = 1_000  # ranges, spans or messages that are fetched together

BlockRange = tuple[int, int, int, int]  # a period, a recording, and the positions `start`, `stop`


class DatabaseTransaction(VaultWriter):
    """The base of both databases' transactions, for reading as well as for writing."""

    def __init__(self, blobs: BlobStore, *, is_indexed: bool) -> None:
        """`is_indexed` is false if the stored index is missing or from another version.

        Searches then ignore the index, and recompute `Block.folded` (the normalised text).
        """
        self._index, self._is_indexed = IndexWriter(blobs), is_indexed

    @abstractmethod
    def _blocks_in(self, spans: Sequence[Span]) -> Sequence[Sequence[Block]]:
        """For each `(recording, start, stop)`, give the blocks that overlap those positions."""

    @abstractmethod
    def _blocks_at(
        self, ranges: Sequence[BlockRange], keywords: Sequence[str], reverse: bool
    ) -> Iterable[Block]:
        """Give the blocks of these ranges, in the order of `_walk`.

        If there are `keywords`, blocks that have none of them may be left out.
        """

    @abstractmethod
    def _walk(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterable[Block]:
        """Give at least the blocks with a selected line that matches, sorted by `begins_at`."""

    @abstractmethod
    def _heard_in(self, selection: Selection) -> Collection[tuple[int, int]]:
        """Give the period and the recording of each rollup that the selection touches."""

    @abstractmethod
    def _swap_blocks(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        """Remove some blocks of a recording, and store others."""

    @abstractmethod
    def _count(self, changes: Sequence[tuple[int, int, int]]) -> None:
        """Add to the running counts. Each change is `(level, bucket, number of lines)`.

        A bucket is a run of `2**level` periods, numbered `period >> level`.
        """

    @abstractmethod
    def _add_amounts(self, changes: Sequence[Amount]) -> None:
        """Add to the stored amounts, and drop those that have no line left."""

    @abstractmethod
    def _amounts_between(self, start_ms: int, stop_ms: int) -> Iterable[Amount]:
        """Give the stored amounts of the quarters of an hour with `start_ms <= ms < stop_ms`."""

    @abstractmethod
    def _add_rollups(
        self, rollups: Sequence[Rollup], samples: Sequence[StoredLine], *, has_earlier: bool
    ) -> None:
        """Store rollups and their samples.

        With `has_earlier`, there may already be rows for the same voice, period and recording, and
        the new ones must be combined with them.
        """

    @abstractmethod
    def _rollups(self, recording: int, voice: int) -> tuple[list[Rollup], list[int]]:
        """Give a voice's rollups in a recording, and the positions of its samples."""

    @abstractmethod
    def _drop_rollups(self, recording: int, voice: int | None = None) -> None:
        """Delete the rollups and samples of a recording, or of just one voice in it."""

    @abstractmethod
    def _put(self, kind: type[R], records: Sequence[R]) -> None:
        """Store records in their table. The caller has already updated the index."""

    @abstractmethod
    def _delete(self, kind: type[Record], numbers: Collection[int]) -> None:
        """Delete records from their table. The caller has already updated the index."""

    def _last_in_reach(self, stop: int) -> int:
        """Give the highest `last_position` of a block that has a line before the position `stop`.

        That is the end of a chunk. But in a vault that is not indexed, a block may reach further.
        """
        stop = stop if self._is_indexed else NO_LIMIT
        return (stop - 1) // CHUNK_LINES * CHUNK_LINES + CHUNK_LINES - 1

    @reports_damage
    def finish(self) -> None:
        """Write the index's buffered changes, as is needed before a search or a commit."""
        self._index.flush()

    def word_index(self) -> WordIndex | None:
        self.finish()
        return WordIndex(self._index) if self._is_indexed else None

    def transcripts_marked(self, choices: Sequence[Collection[str]]) -> Set[int] | None:
        if not (index := self.word_index()):
            return None
        first, *others = index.stored.chunks_with(choices)
        return set(map(transcript_of, first.intersection(*others)))

    @reports_damage
    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[StoredLine]:
        trusted = keywords if self._is_indexed else []
        blocks = self._narrowed(selection, trusted, reverse, limit, _COMMON)
        if blocks is None:
            blocks = self._walk(selection, trusted, reverse, limit)
        if keywords and not trusted:  # another version of `fold` may have made `block.folded`
            blocks = (block._replace(folded=fold(block.text)) for block in blocks)
        needles = _encoded(keywords)
        keyed = ((block.begins_at(reverse), block.hits(selection, needles)) for block in blocks)
        return islice(reporting_damage(in_key_order(keyed, reverse)), limit)

    @reports_damage
    def count_hits(
        self, selection: Selection, keywords: Sequence[str]
    ) -> tuple[Mapping[int, int], Iterable[StoredLine]]:
        """Count in the text of each block. Unpack only those in which some hit may not count."""
        is_by_time_alone = selection == Selection(selection.start, selection.stop)
        if not (self._is_indexed and is_by_time_alone):
            return super().count_hits(selection, keywords)
        blocks = self._narrowed(selection, keywords, False, NO_LIMIT, _COMMON_TO_COUNT)
        if blocks is None:
            folded_blocks = self._walk_folded(selection, keywords)
        else:
            folded_blocks = map(Block.for_counting, blocks)
        with_credentials, needles = chunks_with_credentials(self._index), _encoded(keywords)
        counts: defaultdict[int, int] = defaultdict(int)
        to_unpack: list[BlockRange] = []
        for recording, last_position, first_ms, last_ms, folded in folded_blocks:
            chunk = chunk_at(recording, last_position, is_chat=False)
            is_inside = selection.start[0] < first_ms and last_ms < selection.stop[0]
            if not is_inside or chunk in with_credentials or _has_unknown(folded):
                to_unpack.append((period_of(first_ms), *span_of(chunk)))
            elif count := count_matching(folded, needles):
                counts[recording] += count
        rest = self._fetched(sorted(to_unpack), [], False, NO_LIMIT)
        return counts, reporting_damage(ln for each in rest for ln in each.hits(selection, needles))

    def _walk_folded(self, selection: Selection, keywords: Sequence[str]) -> Iterable[FoldedBlock]:
        """Give what `_walk` does, in any order and with only the columns that counting needs."""
        return map(Block.for_counting, self._walk(selection, keywords, False, NO_LIMIT))

    def _narrowed(
        self,
        selection: Selection,
        keywords: Sequence[str],
        reverse: bool,
        limit: int,
        common: float,
    ) -> Iterable[Block] | None:
        """Find blocks by their words, or else by their voices. Give None if all must be read.

        The index is not used for a keyword that is in more than the share `common` of all lines.
        """
        heard = None if selection.voices is None else self._heard_in(selection)
        found = None
        if keywords and (heard is None or heard):
            self.finish()
            most = max(_NEVER_COMMON, self._index.catalogue.line_count * common)
            found = documents_holding(self._index, keywords, most, reverse=reverse)
        if found is not None:
            return self._fetched(_selected(found, selection, heard), [], reverse, limit + 2)
        if heard is not None:
            ranges = ((*each, 0, NO_LIMIT) for each in sorted(heard, reverse=reverse))
            return self._fetched(ranges, keywords, reverse, _FIRST_BATCH)
        return None

    def _fetched(
        self, ranges: Iterable[BlockRange], keywords: Sequence[str], reverse: bool, count: int
    ) -> Iterator[Block]:
        """Fetch the blocks of ranges lazily: `count` ranges first, then three times as many.

        Most scans stop after a page, so the first batch is small. A batch ends only between two
        periods, because the blocks of one period may overlap and have to be sorted together.
        """
        batch: list[BlockRange] = []
        last_period = None
        for block_range in ranges:
            period = block_range[0]
            if batch and len(batch) >= min(count, _MOST_AT_A_TIME) and period != last_period:
                yield from self._blocks_at(batch, keywords, reverse)
                batch, count = [], 3 * count
            batch.append(block_range)
            last_period = period
        if batch:
            yield from self._blocks_at(batch, keywords, reverse)

    @reports_damage
    def amounts(self, selection: Selection) -> Iterable[Amount]:
        """Take whole quarters of an hour from the stored amounts, and read the other lines."""
        first_ms = selection.start[0] + 1  # the selection may begin within a millisecond's lines
        start, stop = (
            first_ms + -first_ms % QUARTER_MS,
            selection.stop[0] // QUARTER_MS * QUARTER_MS,
        )
        if not self._is_indexed or start >= stop:
            return super().amounts(selection)
        found = [
            each
            for each in self._amounts_between(start, stop)
            if selection.recording in (None, each[0])
            and (selection.voices is None or each[1] in selection.voices)
        ]
        found += super().amounts(evolve(selection, stop=key_at_time(start)))
        found += super().amounts(evolve(selection, start=key_at_time(stop)))
        return found

    @reports_damage
    def line_ranges(self, ranges: Sequence[Span]) -> list[list[StoredLine]]:
        found = []
        for (_, start, stop), blocks in zip(ranges, self._blocks_in(ranges), strict=True):
            lines = (each.lines(None, range(start, stop)) for each in blocks)
            found.append(sorted(chain.from_iterable(lines), key=attrgetter("position")))
        return found

    @reports_damage
    def candidate_messages(self, needles: Sequence[str]) -> Iterable[MessageRecord]:
        self.finish()
        if self._is_indexed and not self._index.catalogue.message_count:
            return ()
        found = documents_holding(self._index, needles) if self._is_indexed else None
        if found is None:
            return self._every_message()
        return self._messages_of(sorted(chunk for chunk, _ in found if is_chat(chunk)))

    def _every_message(self) -> Iterator[MessageRecord]:
        for chat in self.all(ConversationRecord):
            for start in range(0, chat.size, _MOST_AT_A_TIME):
                yield from messages_of(self, chat.number, start, start + _MOST_AT_A_TIME)

    def _messages_of(self, chunks: Sequence[int]) -> Iterator[MessageRecord]:
        for start in range(0, len(chunks), _MOST_AT_A_TIME):
            some = chunks[start : start + _MOST_AT_A_TIME]
            yield from chain(*self.message_ranges(spans_of(span_of(each)[:2] for each in some)))

    @reports_damage
    def put(self, records: Iterable[Record]) -> None:
        for kind, by_number in _by_kind(records).items():
            if kind in INDEXED:
                self._reindex(kind, by_number, by_number.values())
            self._put(kind, list(by_number.values()))

    @reports_damage
    def delete(self, records: Iterable[Record]) -> None:
        for kind, by_number in _by_kind(records).items():
            if kind in INDEXED:
                self._reindex(kind, by_number, [])
            self._delete(kind, by_number)

    def _reindex(self, kind: type[Record], numbers: Collection[int], new: Iterable[Record]) -> None:
        """Tell the index that `new` is about to replace the stored records with these numbers."""
        old = self.find(kind, "number", numbers)
        self._index.replace(map(Document.of_record, old), map(Document.of_record, new))

    @reports_damage
    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        if not lines:
            return
        recording, position = lines[0].recording, lines[0].position
        # If the first line falls in a chunk that has lines already, that chunk is packed anew.
        begun = (recording, position - position % CHUNK_LINES, position)
        old = self._blocks_in([begun])[0] if position % CHUNK_LINES else []
        self._replace(old, in_blocks(chain(*(block.lines() for block in old), lines)))
        self._add_rollups(*roll_up(lines), has_earlier=position > 0)

    @reports_damage
    def delete_lines(self, recording: int) -> None:
        self._replace(self._blocks_in([(recording, 0, NO_LIMIT)])[0], [])
        self._drop_rollups(recording)

    @reports_damage
    def replace_line(self, old: StoredLine, new: StoredLine) -> None:
        recording, first = old.recording, old.position - old.position % CHUNK_LINES
        (blocks,) = self._blocks_in([(recording, first, first + CHUNK_LINES)])
        lines = chain(*(block.lines() for block in blocks))
        self._replace(blocks, in_blocks(new if line == old else line for line in lines))
        for voice in filter(None, {old.voice, new.voice}):
            rollups, positions = self._rollups(recording, voice)
            spans = spans_of((recording, at) for at in positions)
            # The block has the new line by now, but the samples were chosen with the old one.
            samples = [old if ln == new else ln for ln in chain(*self.line_ranges(spans))]
            rollups, samples = rollups_after(self, voice, rollups, samples, old, new)
            self._drop_rollups(recording, voice)
            self._add_rollups(rollups, samples, has_earlier=False)

    @reports_damage
    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        """Give `label.voice` to the lines of a label (a speaker's tag in one recording).

        Only the recording's blocks with the voice `former` are rewritten. If `former` is None, the
        blocks of the chunks in which the label speaks are rewritten instead.
        """
        if former is None:
            self.finish()
            (chunks,) = self._index.chunks_with([[label_word(label.recording, label.label)]])
            old = list(chain(*self._blocks_in(list(map(span_of, chunks)))))
        else:
            heard = self._heard_in(Selection(recording=label.recording, voices=frozenset([former])))
            blocks = self._blocks_at([(*each, 0, NO_LIMIT) for each in sorted(heard)], [], False)
            old = [block for block in blocks if former in block.voices()]
            # Another label of the recording may keep the former voice, so its rollups are remade.
            self._drop_rollups(label.recording, former)
        before = list(chain(*(block.lines() for block in old)))
        after = with_voice_of(label, before)
        self._replace(old, in_blocks(after))
        had_former = (new for new, was in zip(after, before, strict=True) if was.voice == former)
        self._add_rollups(*roll_up(had_former), has_earlier=True)

    @reports_damage
    def rebuild(self) -> None:
        """Pack all lines anew, and fill the index, counts and rollups, which must be empty."""
        logger.info("building a vault's index")
        for recording in self.all(RecordingRecord):
            (old,) = self._blocks_in([(recording.number, 0, NO_LIMIT)])
            lines = list(chain(*(block.lines() for block in old)))
            self._swap_blocks(old, [])
            self._replace([], in_blocks(lines))
            self._add_rollups(*roll_up(lines), has_earlier=False)
        annotated = (self.all(kind) for kind in INDEXED if kind is not MessageRecord)
        records = chain[Record](self._every_message(), *annotated)
        self._index.replace([], map(Document.of_record, records))
        self.finish()

    def _replace(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        """Swap blocks, and update the index, the counts and the amounts, but not rollups."""
        self._swap_blocks(old, new)
        self._index.replace(map(Block.document, old), map(Block.document, new))
        changes = Counter[tuple[int, int]]()
        for sign, blocks in ((-1, old), (1, new)):
            for block in blocks:
                for bucket in buckets_of(block.period):
                    changes[bucket] += sign * block.line_count
        self._count([(*bucket, change) for bucket, change in changes.items() if change])
        self._add_amounts(change_of_amounts(old, new))


def counts_damaged() -> VaultError:
    return VaultError(f"the vault's line counts are damaged; {how_to_reindex()} rebuilds them")


def _encoded(keywords: Sequence[str]) -> list[bytes]:
    return [keyword.encode("utf-8", "surrogatepass") for keyword in keywords]


def _has_unknown(folded: bytes) -> bool:
    """Whether a text has a character that the index takes for a space, being too new.

    The index may then have missed a credential in that text.
    """
    if folded.isascii():
        return False
    text = folded.decode()
    return without_unknown(text) != text


def _selected(
    found: Iterable[tuple[int, int]],
    selection: Selection,
    heard: Collection[tuple[int, int]] | None,
) -> Iterator[BlockRange]:
    """Turn the index's `(chunk, ms)` pairs into ranges, keeping those that may be selected."""
    first, last = period_range(selection)
    for chunk, ms in found:
        period = period_of(ms)
        if first <= period <= last and not is_chat(chunk):
            recording = transcript_of(chunk)
            if selection.recording in (None, recording) and (
                not heard or (period, recording) in heard
            ):
                yield period, *span_of(chunk)


def _by_kind(records: Iterable[Record]) -> dict[type[Record], dict[int, Any]]:
    """Group records by class and then by number. Of two with one number, the later counts."""
    grouped: defaultdict[type[Record], dict[int, Any]] = defaultdict(dict)
    for record in records:
        grouped[type(record)][record.number] = record
    return grouped
