"""Storing and removing lines, with everything that is derived from them.

FTS5 gathers what it is given in memory, but writes it out as a new piece of the index whenever
another statement changes the file. Many small pieces are slow to write and to merge. So the blocks
of a transaction wait, and go into the search index together.
"""

from collections.abc import Sequence
from itertools import groupby
from sqlite3 import Connection

from hemory._backends.blocks import (
    SERIAL_BITS,
    Block,
    by_period,
    has_room,
    id_range,
    in_block_sized_runs,
    voice_tag,
)
from hemory._backends.sqlite import counts, voice_summaries
from hemory._backends.sqlite.block_reads import blocks_where
from hemory._backends.sqlite.trigrams import LINE_INDEX, any_voice, block_documents
from hemory._backends.summaries import Placed
from hemory._storage.lines import StoredLine, with_voice_of
from hemory._storage.records import LabelRecord

_MOST_WAITING = 2_000  # blocks, which is about 5 MB of text


class BlockWriter:
    """The line writes of one transaction. Call `update_index` before a search, and at the end."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._waiting: dict[int, Block] = {}  # by id

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        for period, in_period in by_period(sorted(lines)):
            runs = list(in_block_sized_runs(in_period))
            placed: list[Placed] = []
            # Live transcription adds a line at a time, and must not make a block of each.
            if tail := _tail_with_room(self._db, period, runs[0]):
                self._unindex([tail])
                self._write(Block.of(tail.id, sorted(tail.lines() + runs[0])))
                placed.append((tail.id, runs.pop(0)))
            for id, run in enumerate(runs, _next_id(self._db, period)):
                self._write(Block.of(id, run))
                placed.append((id, run))
            sum_up(self._db, period, placed)
            if len(self._waiting) >= _MOST_WAITING:
                self.update_index()

    def delete_lines(self, recording: int) -> None:
        blocks = sorted(blocks_where(self._db, "recording = ?", recording))
        self._unindex(blocks)
        for period, in_period in groupby(blocks, key=lambda block: block.id >> SERIAL_BITS):
            counts.adjust(self._db, period, -sum(block.line_count for block in in_period))
        self._db.execute("DELETE FROM blocks WHERE recording = ?", (recording,))
        voice_summaries.remove(self._db, recording)

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        """Rewrite just the blocks in which the label speaks, which the index finds."""
        self.update_index()
        tagged = any_voice([voice_tag(label.recording, label.label, former)])
        blocks = blocks_where(
            self._db,
            "id IN (SELECT rowid FROM line_index(?)) AND +recording = ? ORDER BY id",
            tagged,
            label.recording,
        )
        self._unindex(blocks)
        # Another label of the recording may keep the former voice, so that is summed up anew.
        if former is not None:
            voice_summaries.remove(self._db, label.recording, former)
        for period, in_period in groupby(blocks, key=lambda block: block.id >> SERIAL_BITS):
            placed = []
            for block in in_period:
                before = block.lines()
                lines = with_voice_of(label, before)
                self._write(Block.of(block.id, lines))
                had_former = zip(lines, (line.voice == former for line in before), strict=True)
                placed.append((block.id, [line for line, had in had_former if had]))
            voice_summaries.add(self._db, period, placed)

    def update_index(self) -> None:
        if self._waiting:
            LINE_INDEX.add(self._db, block_documents(sorted(self._waiting.values())))
            self._waiting.clear()

    def _write(self, block: Block) -> None:
        write_block(self._db, block)
        self._waiting[block.id] = block

    def _unindex(self, blocks: Sequence[Block]) -> None:
        indexed = [block for block in blocks if block.id not in self._waiting]
        LINE_INDEX.remove(self._db, block_documents(indexed))
        for block in blocks:
            self._waiting.pop(block.id, None)


def sum_up(db: Connection, period: int, placed: Sequence[Placed]) -> None:
    counts.adjust(db, period, sum(len(lines) for _, lines in placed))
    voice_summaries.add(db, period, placed)


def write_block(db: Connection, block: Block) -> None:
    db.execute(f"REPLACE INTO blocks VALUES ({', '.join('?' * len(block))})", block)


def _tail_with_room(db: Connection, period: int, run: Sequence[StoredLine]) -> Block | None:
    """Find the block with the recording's last line, if the run can join it."""
    the_last = "recording = ? ORDER BY last_position DESC LIMIT 1"
    for tail in blocks_where(db, the_last, run[0].recording):
        fits = has_room(tail.line_count + len(run), len(tail.text))
        if fits and tail.id >> SERIAL_BITS == period:
            return tail
    return None


def _next_id(db: Connection, period: int) -> int:
    low, high = id_range(period, period)
    (last,) = db.execute(
        "SELECT max(id) FROM blocks WHERE id BETWEEN ? AND ?", (low, high)
    ).fetchone()
    return low if last is None else int(last) + 1
