"""How SQLite and PostgreSQL store speech: blocks of lines, and rollups of what each voice said.

A *label* names a speaker in one recording, and a *voice* links a speaker's labels across them all.

A row for each line would triple the file and make every count a scan, so a row holds a *block*: the
lines of one chunk (32 consecutive positions of a recording) that begin in one period, in order of
time. A *period* is 2**24 ms, about 4.7 hours. A block's id is its period's number followed by a
serial number. So ids sort by period, even if recordings overlap or are added out of order,
and a reader has to merge only one period's blocks at a time. In a vault that is not indexed, such
as one of an earlier format, a block may reach over several chunks.

Rollups let speakers be listed without reading their lines. For each voice in each recording and
period, a *rollup* (a row of table `talk`) counts the lines, and rows of `samples` have the three
longest, or a few more after an edit. A query about a window of time takes the rollups that lie
wholly inside it as they are. Lines are read only where the window's start or end cuts through a
rollup, and those are called the *edge lines*. The pieces of SQL here suit either database.
"""

import json
import re
import struct
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush, nsmallest
from itertools import product
from types import NoneType
from typing import NamedTuple

from attrs import evolve

from hemory._core.errors import VaultError
from hemory._core.text import fold, fold_ascii
from hemory._index.chunks import CHUNK_LINES, chunk_at
from hemory._index.documents import PERIOD_BITS, Document, label_word
from hemory._storage.lines import (
    QUARTER_MS,
    SAMPLE_SIZE,
    Amount,
    LineKey,
    Selection,
    StoredLine,
    amounts_of,
    key_at_time,
    longest_first,
    new_line,
)
from hemory._storage.protocols import NO_LIMIT, VaultReader


def matching_indexes(folded_lines: bytes, needles: Sequence[bytes]) -> list[int]:
    """Give the indexes of the lines that contain any needle, in order.

    The lines come folded (NFKC, no case) and joined by line breaks, so one `find` searches many.
    """
    indexes = []
    for needle in needles:
        index = line_start = 0
        while (found := folded_lines.find(needle, line_start)) >= 0:
            index += folded_lines.count(b"\n", line_start, found)
            indexes.append(index)
            index += 1
            line_start = folded_lines.find(b"\n", found) + 1 or len(folded_lines)
    return indexes if len(needles) == 1 else sorted(set(indexes))


def count_matching(folded_lines: bytes, needles: Sequence[bytes]) -> int:
    """Count what `matching_indexes` finds."""
    if len(needles) > 1:  # a pattern with alternatives would be slower than `find`
        return len(matching_indexes(folded_lines, needles))
    return len(_rest_of_line(needles[0]).findall(folded_lines))


@lru_cache(maxsize=64)
def _rest_of_line(needle: bytes) -> re.Pattern[bytes]:
    """Compile a pattern that matches once in each line that contains the needle."""
    return re.compile(re.escape(needle) + b".*")


SERIAL_BITS = 27  # the low bits of a block's id, which tell the blocks of one period apart
_ORIGIN_MS = -(2**42)  # in 1830, so that no stored period is negative

# `Block.numbers` has, for each line: milliseconds into the period, position, duration, and index
# into `speakers`. In the narrow layout, which nearly every block can have, a position counts from
# the start of the chunk. The length of `numbers` tells which layout a block has.
_NARROW, _WIDE = struct.Struct("<IBIB"), struct.Struct("<IIqB")


def period_of(ms: int) -> int:
    return (ms - _ORIGIN_MS) >> PERIOD_BITS


def period_start(period: int) -> int:
    return (period << PERIOD_BITS) + _ORIGIN_MS


def id_range(first_period: int, last_period: int) -> tuple[int, int]:
    """The lowest and the highest id that a block in those periods can have."""
    return first_period << SERIAL_BITS, ((last_period + 1) << SERIAL_BITS) - 1


def period_range(selection: Selection) -> tuple[int, int]:
    return period_of(selection.start[0]), period_of(selection.stop[0])


# What counting hits needs of a `Block`: its `recording`, `last_position`, `first_ms`, `last_ms` and
# `folded_bytes()`.
FoldedBlock = tuple[int, int, int, int, bytes]


class Block(NamedTuple):
    """A row of table `blocks`.

    The lines are rebuilt from `id`, `recording`, `speakers`, `numbers` and `text`. The other
    columns let a query choose blocks without unpacking them.
    """

    id: int
    recording: int
    first_ms: int  # when its first line begins
    last_ms: int  # when its last line begins
    line_count: int
    last_position: int  # the highest
    speakers: str  # JSON: [[label, voice], …]
    numbers: bytes  # laid out as `_NARROW` or `_WIDE`
    folded: str | None  # `fold(text)`, or None where lowering A to Z gives the same
    text: str  # the lines' texts, joined by line breaks
    first_position: int  # the lowest, or 0, which is always a safe lower bound

    @classmethod
    def of(cls, id: int, lines: Sequence[StoredLine]) -> "Block":
        """Pack lines, which must be sorted and all of the period that `id` names."""
        starts, recordings, positions, ends, labels, voices, texts = zip(*lines, strict=True)
        who = list(zip(labels, voices, strict=True))
        speakers = {each: at for at, each in enumerate(dict.fromkeys(who))}
        durations = [end - start for start, end in zip(starts, ends, strict=True)]
        first, last = min(positions), max(positions)
        is_one_chunk = first // CHUNK_LINES == last // CHUNK_LINES
        is_narrow = is_one_chunk and min(durations) >= 0 and max(durations) < 2**32
        pack = (_NARROW if is_narrow else _WIDE).pack
        origin = period_start(id >> SERIAL_BITS)
        base = first - first % CHUNK_LINES if is_narrow else 0
        rows = zip(starts, positions, durations, who, strict=True)
        numbers = [
            pack(ms - origin, position - base, duration, speakers[speaker])
            for ms, position, duration, speaker in rows
        ]
        text = "\n".join(texts)
        folded = None if text.isascii() else fold(text)
        if folded is not None and folded == fold_ascii(text):
            folded = None
        return cls(
            id,
            recordings[0],
            starts[0],
            starts[-1],
            len(lines),
            last,
            json.dumps(list(speakers), separators=(",", ":")),
            b"".join(numbers),
            folded,
            text,
            first,
        )

    def folded_bytes(self) -> bytes:
        return self.text.encode().lower() if self.folded is None else self.folded.encode()

    def for_counting(self) -> FoldedBlock:
        return self.recording, self.last_position, self.first_ms, self.last_ms, self.folded_bytes()

    @property
    def period(self) -> int:
        return self.id >> SERIAL_BITS

    def document(self) -> Document:
        """Give the block as the index takes it."""
        if len(self.numbers) == self.line_count * _NARROW.size:
            places = self.numbers[4 :: _NARROW.size]  # the byte that has each line's position
        else:
            places = bytes([line.position % CHUNK_LINES for line in self.lines()])
        labels = sorted(each for each, voice in _speakers(self.speakers) if each and voice is None)
        words = tuple(label_word(self.recording, label) for label in labels)
        chunk = chunk_at(self.recording, self.last_position, is_chat=False)
        return Document(chunk, self.first_ms, self.text, places, words)

    def amounts(self) -> list[Amount]:
        """Count as `amounts_of` does. Within one quarter of an hour, that needs no unpacking."""
        quarter = self.first_ms - self.first_ms % QUARTER_MS
        is_narrow = len(self.numbers) == self.line_count * _NARROW.size
        if self.last_ms >= quarter + QUARTER_MS or not is_narrow:
            return amounts_of(self.lines())
        speakers = _speakers(self.speakers)
        lengths: list[list[int]] = [[] for _ in speakers]
        whose = self.numbers[_NARROW.size - 1 :: _NARROW.size]  # each line's last byte
        for who, text in zip(whose, self.text.split("\n"), strict=True):
            lengths[who].append(len(text))
        return [
            (self.recording, voice or 0, quarter, len(own), sum(own))
            for (_, voice), own in zip(speakers, lengths, strict=True)
        ]

    def voices(self) -> set[int]:
        return {voice for _, voice in _speakers(self.speakers) if voice is not None}

    def lines(
        self, indexes: Iterable[int] | None = None, positions: range = range(2**32)
    ) -> list[StoredLine]:
        """Unpack the lines, or only those at some `indexes` of the block or `positions`.

        Unpacking is most of a search's time, so a search asks only for the lines that matched.
        """
        try:
            texts, speakers = self.text.split("\n"), _speakers(self.speakers)
            is_narrow = len(self.numbers) == len(texts) * _NARROW.size
            if not is_narrow and len(self.numbers) != len(texts) * _WIDE.size:
                raise ValueError("its text and its times differ in number")
            origin, recording = period_start(self.period), self.recording
            if not isinstance(recording, int):
                raise ValueError("its recording is not a number")
            first = self.last_position // CHUNK_LINES * CHUNK_LINES if is_narrow else 0
            layout = _NARROW if is_narrow else _WIDE
            rows: Iterable[tuple[tuple[int, ...], str]]
            if indexes is None:
                rows = zip(layout.iter_unpack(self.numbers), texts, strict=True)
            else:
                rows = [
                    (layout.unpack_from(self.numbers, i * layout.size), texts[i]) for i in indexes
                ]
            lines, start, stop = [], positions.start - first, positions.stop - first
            for (ms, at, length, who), text in rows:
                if start <= at < stop:
                    spoken, (label, voice) = origin + ms, speakers[who]
                    fields = spoken, recording, first + at, spoken + length, label, voice, text
                    lines.append(new_line(fields))
            return lines
        except (AttributeError, LookupError, TypeError, ValueError, struct.error) as error:
            raise VaultError(f"block {self.id} of the vault is damaged: {error}") from error

    def holding(self, needles: Sequence[bytes]) -> list[int]:
        """The indexes of the lines that hold one of the folded keywords."""
        return matching_indexes(self.folded_bytes(), needles)

    def hits(self, selection: Selection, needles: Sequence[bytes]) -> Iterator[StoredLine]:
        """Yield the selected lines that hold a needle, or all selected lines if there are none."""
        if selection.voices is not None and selection.voices.isdisjoint(self.voices()):
            return
        if not needles:
            yield from selection.among(self.lines())
        elif indexes := self.holding(needles):
            yield from selection.among(self.lines(indexes))

    def begins_at(self, reverse: bool) -> LineKey:
        """Give a lower bound on the sort keys of the block's lines. `reverse` negates the keys."""
        if reverse:
            return -self.last_ms, -self.recording, -self.last_position
        return self.first_ms, self.recording, self.first_position


COLUMNS = ", ".join(Block._fields)


def last_end_in(id: int, numbers: bytes) -> int:
    """Say when the last line of a block ends, for earlier formats, which had only `_WIDE`."""
    ends = (ms + duration for ms, _, duration, _ in _WIDE.iter_unpack(numbers))
    return period_start(id >> SERIAL_BITS) + int(max(ends))


_SPEAKER_TYPES = set(product((str, NoneType), (int, NoneType)))  # of a label and a voice


@lru_cache(maxsize=256)
def _speakers(stored: str) -> list[tuple[str | None, int | None]]:
    """Parse a block's `speakers` column. Many blocks have the same one, hence the cache."""
    speakers = [(label, voice) for label, voice in json.loads(stored)]
    for label, voice in speakers:
        if (type(label), type(voice)) not in _SPEAKER_TYPES:
            raise ValueError("a speaker is not a label and a voice")
    return speakers


def by_period(lines: Iterable[StoredLine]) -> Iterator[tuple[int, list[StoredLine]]]:
    """Sort lines, and cut them where a period begins."""
    in_order, start = sorted(lines), 0
    while start < len(in_order):
        period = period_of(in_order[start].spoken_ms)
        stop = bisect_left(in_order, (period_start(period + 1),), start)
        yield period, in_order[start:stop]
        start = stop


def in_blocks(lines: Iterable[StoredLine]) -> list[Block]:
    """Pack lines of one recording. The serial number of each block is still 0."""
    blocks = []
    for period, run in by_period(lines):
        groups = defaultdict(list)
        for line in run:
            groups[line.position // CHUNK_LINES].append(line)
        blocks += [Block.of(period << SERIAL_BITS, each) for each in groups.values()]
    return blocks


def in_key_order(
    blocks: Iterable[tuple[LineKey, Iterable[StoredLine]]], reverse: bool
) -> Iterator[StoredLine]:
    """Merge the lines of blocks that may overlap in time, reading no more blocks than are needed.

    Each block comes as its `begins_at` key and its lines, and they are sorted by that key. A line
    waits in a heap until no unread block can have an earlier one.
    """
    sign = -1 if reverse else 1
    waiting: list[tuple[LineKey, StoredLine]] = []
    for begins_at, lines in blocks:
        while waiting and waiting[0][0] < begins_at:
            yield heappop(waiting)[1]
        for line in lines:
            key = sign * line.spoken_ms, sign * line.recording, sign * line.position
            heappush(waiting, (key, line))
    yield from (line for _, line in sorted(waiting))


# Rollups and running counts.

# The SQL for the order of `longest_first`.
LONGEST = f"ORDER BY length DESC, spoken_ms, recording, position LIMIT {SAMPLE_SIZE}"
# Up to this many periods, about a week, it is quicker to read all of their samples than to read
# a voice's samples, longest first, until three lie in the window.
FEW_PERIODS = 36
COARSE_BUCKET_BITS = 7  # lines are counted for each period, and each coarse bucket of 128 periods

_MOST_SAMPLES = 8  # lines. Spare samples save reading the period again after the next edit
_NEAR = 100  # lines to look through for a voice's new first or last line

Rollup = tuple[int, int, int, int, int, int]  # voice, period, recording, lines, first and last time


def roll_up(lines: Iterable[StoredLine]) -> tuple[list[Rollup], list[StoredLine]]:
    """Give the rollups of some lines, and their samples."""
    spoken = defaultdict(list)
    for period, run in by_period(lines):
        for line in run:
            spoken[line.voice, period, line.recording].append(line)
    rollups, samples = list[Rollup](), list[StoredLine]()
    for (voice, period, recording), said in spoken.items():
        if voice is not None:
            first_ms, last_ms = said[0].spoken_ms, said[-1].spoken_ms
            rollups.append((voice, period, recording, len(said), first_ms, last_ms))
            # The sort is stable, so of two that are equally long the earlier comes first.
            longest = sorted(said, key=lambda line: len(line.text), reverse=True)
            samples += longest[:SAMPLE_SIZE]
    return rollups, samples


def rollups_after(
    reader: VaultReader,
    voice: int,
    rollups: Sequence[Rollup],
    samples: Sequence[StoredLine],
    old: StoredLine,
    new: StoredLine,
) -> tuple[list[Rollup], list[StoredLine]]:
    """Give a voice's rollups and samples in one recording, now that `new` has replaced `old`.

    The voice may have gained the line, lost it or kept it, and only the line's period changes. That
    period is read again only if too few samples are left, or no new first or last line is nearby.
    """
    period, ms = period_of(old.spoken_ms), old.spoken_ms
    start, stop = (key_at_time(period_start(each)) for each in (period, period + 1))
    there = Selection(start, stop, old.recording)
    count, first, last = 0, ms, ms
    kept: list[Rollup] = []
    for rollup in rollups:
        _, its_period, _, *totals = rollup
        if its_period == period:
            count, first, last = totals
        else:
            kept.append(rollup)
    best = sorted(there.among(samples), key=longest_first)
    # The samples must stay the longest lines. So the new line joins them only if no line outside
    # them can be longer: there is no such line, or the new one beats the shortest sample.
    may_join = len(best) == count or longest_first(new) <= longest_first(best[-1])
    best = [line for line in best if line != old]
    if old.voice == voice:
        count -= 1
    if new.voice == voice:
        count += 1
        if may_join:
            best.append(new)

    def nearest(side: Selection, reverse: bool) -> int | None:
        lines = reader.scan(side, [], reverse, _NEAR)
        return next((line.spoken_ms for line in lines if line.voice == voice), None)

    first_ms: int | None = min(first, ms)
    last_ms: int | None = max(last, ms)
    if new.voice != voice and count and ms == first:
        first_ms = nearest(evolve(there, start=key_at_time(ms)), False)
    if new.voice != voice and count and ms == last:
        last_ms = nearest(evolve(there, stop=key_at_time(ms + 1)), True)
    if first_ms is None or last_ms is None or len(best) < min(count, SAMPLE_SIZE):
        lines = reader.scan(evolve(there, voices=frozenset([voice])), [], False, NO_LIMIT)
        recounted, best = roll_up(lines)
        kept += recounted
    elif count:
        kept.append((voice, period, old.recording, count, first_ms, last_ms))
    elsewhere = [line for line in samples if period_of(line.spoken_ms) != period]
    return kept, elsewhere + nsmallest(_MOST_SAMPLES, best, longest_first)


def change_of_amounts(old: Iterable[Block], new: Iterable[Block]) -> list[Amount]:
    """Give what has to be added to the stored amounts when some blocks replace others."""
    lines, chars = Counter[tuple[int, int, int]](), Counter[tuple[int, int, int]]()
    for sign, blocks in (-1, old), (1, new):
        for block in blocks:
            for recording, voice, ms, line_count, length in block.amounts():
                lines[recording, voice, ms] += sign * line_count
                chars[recording, voice, ms] += sign * length
    return [(*key, count, chars[key]) for key, count in lines.items() if count or chars[key]]


def buckets_of(period: int) -> Iterator[tuple[int, int]]:
    """Give `(level, bucket)` for the two running counts, coarse and fine, that include a period."""
    return ((level, period >> level) for level in (COARSE_BUCKET_BITS, 0))


def periods(selection: Selection) -> str:
    """Write the SQL condition that a row's period overlaps the selection."""
    return "period BETWEEN {:d} AND {:d}".format(*period_range(selection))


def inside(selection: Selection, first_column: str, last_column: str) -> str:
    """Write the condition that a row's times lie wholly inside the selection.

    A key can fall between two lines of one instant, and that instant then counts as outside.
    """
    start_ms = selection.start[0]
    if selection.start > key_at_time(start_ms):
        start_ms += 1
    return f"{first_column} >= {start_ms:d} AND {last_column} < {selection.stop[0]:d}"
