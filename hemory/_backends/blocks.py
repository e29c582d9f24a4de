"""The block: the lines of one stretch of a recording that begin in one period, sorted by key.

A row for each line would triple the file and make every count a walk. Time is cut into periods of
2**24 ms, about 4.7 hours. A block's id is its period's number followed by a serial number. So ids
run in time order from period to period, whenever a recording arrives and whatever it overlaps, and
a reader has to merge only one period's blocks at a time.

In a vault that is not indexed, as one of an earlier format, a block may reach over several
stretches.
"""

import json
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from operator import sub
from typing import NamedTuple

from hemory._backends.matching import matching_indexes
from hemory._search.index import STRETCH_LINES
from hemory._storage.lines import LineKey, Selection, StoredLine, new_line
from hemory._values.errors import VaultError
from hemory._values.text import fold, fold_ascii

PERIOD_BITS = 24
SERIAL_BITS = 27
_ORIGIN_MS = -(2**42)  # in 1830, so that no stored period is negative

# For each line: milliseconds into the period, position, duration, index into `speakers`. In the
# narrow form, which nearly every block can have, a position counts from the start of the stretch.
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
        is_one_stretch = first // STRETCH_LINES == last // STRETCH_LINES
        is_narrow = is_one_stretch and min(durations) >= 0 and max(durations) < 2**32
        numbers = map(
            (_NARROW if is_narrow else _WIDE).pack,
            map(period_start(id >> SERIAL_BITS).__rsub__, starts),
            map(STRETCH_LINES.__rmod__, positions) if is_narrow else positions,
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
            first = self.last_position // STRETCH_LINES * STRETCH_LINES * is_narrow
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
            groups[line[2] // STRETCH_LINES].append(line)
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
