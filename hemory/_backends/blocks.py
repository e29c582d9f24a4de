"""The block: the lines of one chunk of a recording that begin in one period, sorted by key.

A row for each line would triple the file and make every count a walk. Time is cut into periods of
2**24 ms, about 4.7 hours. A block's id is its period's number followed by a serial number. So ids
run in time order from period to period, whenever a recording arrives and whatever it overlaps, and
a reader has to merge only one period's blocks at a time.

In a vault that is not indexed, as one of an earlier format, a block may reach over several
chunks.
"""

import json
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush, nsmallest
from operator import itemgetter, sub
from typing import NamedTuple

from attrs import evolve

from hemory._core.errors import VaultError
from hemory._core.text import fold, fold_ascii
from hemory._search.word_index import CHUNK_LINES
from hemory._storage.lines import (
    SAMPLE_SIZE,
    LineKey,
    Selection,
    StoredLine,
    key_at_time,
    longest_first,
    new_line,
)
from hemory._storage.protocols import NO_LIMIT, VaultReader

# Finding keywords in many lines at once.


def matching_indexes(folded_lines: bytes, needles: Sequence[bytes]) -> list[int]:
    """Which lines of a text, folded and joined by line breaks, hold any needle."""
    indexes = []
    for needle in needles:
        index = line_start = 0
        while (found := folded_lines.find(needle, line_start)) >= 0:
            index += folded_lines.count(b"\n", line_start, found)
            indexes.append(index)
            index += 1
            line_start = folded_lines.find(b"\n", found) + 1 or len(folded_lines)
    return indexes if len(needles) == 1 else sorted(set(indexes))


PERIOD_BITS = 24
SERIAL_BITS = 27
_ORIGIN_MS = -(2**42)  # in 1830, so that no stored period is negative

# For each line: milliseconds into the period, position, duration, index into `speakers`. In the
# narrow form, which nearly every block can have, a position counts from the start of the chunk.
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


class Block(NamedTuple):
    """A row of `blocks`. The lines are `recording`, `speakers`, `numbers` and `text`."""

    id: int
    recording: int
    first_ms: int
    last_ms: int
    line_count: int
    last_position: int
    speakers: str  # JSON: [[label, voice], …]
    numbers: bytes
    folded: str | None  # None where lowering A to Z is the whole fold
    text: str  # a line of text for each line
    first_position: int  # the lowest, as `last_position` is the highest. It may be 0 instead

    @classmethod
    def of(cls, id: int, lines: Sequence[StoredLine]) -> "Block":
        """The lines are of one period, and in order."""
        starts, recordings, positions, ends, labels, voices, texts = zip(*lines, strict=True)
        who = list(zip(labels, voices, strict=True))
        speakers = {each: at for at, each in enumerate(dict.fromkeys(who))}
        durations = list(map(sub, ends, starts))
        first, last = min(positions), max(positions)
        is_one_chunk = first // CHUNK_LINES == last // CHUNK_LINES
        is_narrow = is_one_chunk and min(durations) >= 0 and max(durations) < 2**32
        numbers = map(
            (_NARROW if is_narrow else _WIDE).pack,
            map(period_start(id >> SERIAL_BITS).__rsub__, starts),
            map(CHUNK_LINES.__rmod__, positions) if is_narrow else positions,
            durations,
            map(speakers.__getitem__, who),
        )
        text = "\n".join(texts)
        is_plain = text.isascii() or (folded := fold(text)) == fold_ascii(text)
        return cls(
            id,
            recordings[0],
            starts[0],
            starts[-1],
            len(lines),
            last,
            _as_json(tuple(speakers)),
            b"".join(numbers),
            None if is_plain else folded,
            text,
            first,
        )

    def folded_bytes(self) -> bytes:
        return self.text.encode().lower() if self.folded is None else self.folded.encode()

    @property
    def period(self) -> int:
        return self.id >> SERIAL_BITS

    def labels_without_voice(self) -> list[str]:
        return sorted(label for label, voice in _speakers(self.speakers) if label and voice is None)

    def voices(self) -> set[int]:
        return {voice for _, voice in _speakers(self.speakers) if voice is not None}

    def lines(
        self, indexes: Iterable[int] | None = None, positions: range = range(2**32)
    ) -> list[StoredLine]:
        """Give all lines, or only some: most of a search's time would go to the others."""
        try:
            texts, speakers = self.text.split("\n"), _speakers(self.speakers)
            is_narrow = len(self.numbers) == len(texts) * _NARROW.size
            if not is_narrow and len(self.numbers) != len(texts) * _WIDE.size:
                raise ValueError("its text and its times differ in number")
            origin, recording = period_start(self.period), self.recording
            if not isinstance(recording, int):
                raise ValueError("its recording is not a number")
            first = self.last_position // CHUNK_LINES * CHUNK_LINES * is_narrow
            layout = _NARROW if is_narrow else _WIDE
            rows: Iterable[tuple[tuple[int, ...], str]]
            if indexes is None:
                rows = zip(layout.iter_unpack(self.numbers), texts, strict=True)
            else:
                rows = (
                    (layout.unpack_from(self.numbers, i * layout.size), texts[i]) for i in indexes
                )
            return [
                new_line(
                    (origin + ms, recording, first + at, origin + ms + length, *speakers[who], text)
                )
                for (ms, at, length, who), text in rows
                if first + at in positions
            ]
        except (AttributeError, LookupError, TypeError, ValueError, struct.error) as error:
            raise VaultError(f"block {self.id} of the vault is damaged: {error}") from error

    def holding(self, needles: Sequence[bytes]) -> Iterator[int]:
        """The indexes of the lines that hold one of the folded keywords."""
        yield from matching_indexes(self.folded_bytes(), needles)

    def hits(self, selection: Selection, needles: Sequence[bytes]) -> Iterator[StoredLine]:
        """The selected lines that hold a keyword, if any is given. Nothing is read until asked."""
        if selection.voices is None or not selection.voices.isdisjoint(self.voices()):
            yield from selection.among(self.lines(self.holding(needles) if needles else None))

    def begins_at(self, reverse: bool) -> LineKey:
        """Give its lowest key, or for a walk in reverse its highest with the signs turned."""
        if reverse:
            return -self.last_ms, -self.recording, -self.last_position
        return self.first_ms, self.recording, self.first_position


COLUMNS = ", ".join(Block._fields)


def last_end_in(id: int, numbers: bytes) -> int:
    """Say when the last line of a block of an earlier format ends."""
    ends = (ms + duration for ms, _, duration, _ in _WIDE.iter_unpack(numbers))
    return period_start(id >> SERIAL_BITS) + int(max(ends))


@lru_cache(maxsize=256)
def _as_json(speakers: tuple[tuple[str | None, int | None], ...]) -> str:
    return json.dumps(speakers, separators=(",", ":"))


@lru_cache(maxsize=256)
def _speakers(stored: str) -> list[tuple[str | None, int | None]]:
    speakers = [(label, voice) for label, voice in json.loads(stored)]
    for label, voice in speakers:
        if not (isinstance(label, str | None) and isinstance(voice, int | None)):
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
            groups[line[2] // CHUNK_LINES].append(line)
        blocks += [Block.of(period << SERIAL_BITS, each) for each in groups.values()]
    return blocks


def in_key_order(
    blocks: Iterable[tuple[LineKey, Iterable[StoredLine]]], reverse: bool
) -> Iterator[StoredLine]:
    """Merge blocks that may overlap. A line is given out once no unread block can be before it.

    Each comes with the key at which it begins, and they are sorted by that.
    """
    sign = -1 if reverse else 1
    waiting: list[tuple[LineKey, StoredLine]] = []
    for begins_at, lines in blocks:
        while waiting and waiting[0][0] < begins_at:
            yield heappop(waiting)[1]
        for line in lines:
            heappush(waiting, ((sign * line[0], sign * line[1], sign * line[2]), line))
    yield from (line for _, line in sorted(waiting))


# Summing up what each voice said, so that the lists need not read its lines.
#
# For each voice in each recording and period, a row of `talk` counts the lines, and rows of
# `samples` have the three longest, or a few more after an edit. A question about a window takes the
# rows that lie wholly inside it as they are. Only where the window's start or end cuts through a
# row are lines read, and those are called the edge lines. Both databases keep these tables, and the
# conditions here suit either.

LONGEST = f"ORDER BY length DESC, spoken_ms, recording, position LIMIT {SAMPLE_SIZE}"
# Up to this many periods, about a week, it is quicker to read all of their samples than to go
# down a voice's by length until three lie in the window.
FEW_PERIODS = 36
COARSE_BUCKET_BITS = 7  # lines are counted for each period, and for each era of 128 periods

_MOST_SAMPLES, _NEAR = 8, 100  # lines

Rollup = tuple[int, int, int, int, int, int]  # voice, period, recording, lines, first and last time


def roll_up(lines: Iterable[StoredLine]) -> tuple[list[Rollup], list[tuple[int, StoredLine]]]:
    """Give the rows of `talk` for some lines, and their samples, each with its period."""
    spoken = defaultdict(list)
    for period, run in by_period(lines):
        for line in run:
            spoken[line[5], period, line[1]].append(line)
    talk, samples = list[Rollup](), list[tuple[int, StoredLine]]()
    for (voice, period, recording), said in spoken.items():
        if voice is not None:
            talk.append((voice, period, recording, len(said), said[0][0], said[-1][0]))
            # The sort is stable, so of two that are equally long the earlier comes first.
            lengths = list(map(len, map(itemgetter(6), said)))
            longest = sorted(range(len(said)), key=lengths.__getitem__, reverse=True)
            samples += [(period, said[at]) for at in longest[:SAMPLE_SIZE]]
    return talk, samples


def rollups_after(
    reader: VaultReader,
    voice: int,
    talk: Sequence[Rollup],
    samples: Sequence[StoredLine],
    old: StoredLine,
    new: StoredLine,
) -> tuple[list[Rollup], list[StoredLine]]:
    """Bring a voice's summaries in one recording up to date, now that a line has been replaced.

    Its other lines of that period are read only if the summaries and the nearest lines cannot tell.
    """
    period, ms = period_of(old.spoken_ms), old.spoken_ms
    start, stop = (key_at_time(period_start(each)) for each in (period, period + 1))
    there = Selection(start, stop, old.recording)
    *_, count, first, last = next((t for t in talk if t[1] == period), (0, 0, 0, 0, ms, ms))
    best = sorted(there.among(samples), key=longest_first)
    # The samples stay the longest lines only if no line that they lack could beat the new one.
    may_join = len(best) == count or longest_first(new) <= longest_first(best[-1])
    best = [line for line in best if line != old] + [new] * (new.voice == voice and may_join)
    count += (new.voice == voice) - (old.voice == voice)

    def nearest(side: Selection, reverse: bool) -> int | None:
        lines = reader.scan(side, [], reverse, _NEAR)
        return next((line.spoken_ms for line in lines if line.voice == voice), None)

    ends: list[int | None] = [min(first, ms), max(last, ms)]
    if new.voice != voice and count and ms == first:
        ends[0] = nearest(evolve(there, start=key_at_time(ms)), False)
    if new.voice != voice and count and ms == last:
        ends[1] = nearest(evolve(there, stop=key_at_time(ms + 1)), True)
    if ends[0] is None or ends[1] is None or len(best) < min(count, SAMPLE_SIZE):
        lines = reader.scan(evolve(there, voices=frozenset([voice])), [], False, NO_LIMIT)
        rows, longest = roll_up(lines)
        best = [line for _, line in longest]
    else:
        rows = [(voice, period, old.recording, count, ends[0], ends[1])] * bool(count)
    return (
        [*(row for row in talk if row[1] != period), *rows],
        [
            *(ln for ln in samples if period_of(ln.spoken_ms) != period),
            *nsmallest(_MOST_SAMPLES, best, longest_first),
        ],
    )


def buckets_of(period: int) -> Iterator[tuple[int, int]]:
    """The `(level, bucket)` of the rows that count a period's lines."""
    return ((level, period >> level) for level in (COARSE_BUCKET_BITS, 0))


def periods(selection: Selection) -> str:
    return "period BETWEEN {:d} AND {:d}".format(*period_range(selection))


def inside(selection: Selection, first_column: str, last_column: str) -> str:
    """Write the condition that a row's times lie wholly inside the selection.

    A key can fall between two lines of one instant, and that instant then counts as outside.
    """
    start_ms = selection.start[0]
    if selection.start > key_at_time(start_ms):
        start_ms += 1
    return f"{first_column} >= {start_ms:d} AND {last_column} < {selection.stop[0]:d}"
