"""Storing and removing lines, with everything that is derived from them."""

from collections.abc import Sequence
from itertools import groupby
from sqlite3 import Connection

from hemory._backends.sqlite import counts, summaries
from hemory._backends.sqlite.blocks import (
    SERIAL_BITS,
    Block,
    by_period,
    has_room,
    id_range,
    in_block_sized_runs,
)
from hemory._backends.sqlite.queries import blocks_where
from hemory._backends.sqlite.trigrams import LINE_INDEX, block_documents
from hemory._values.lines import StoredLine


def add_lines(db: Connection, lines: Sequence[StoredLine]) -> None:
    outgrown, written = [], []
    for period, in_period in by_period(sorted(lines)):
        runs = list(in_block_sized_runs(in_period))
        placed: list[summaries.Placed] = []
        # Live transcription adds a line at a time, and must not make a block of each.
        if tail := _tail_with_room(db, period, runs[0]):
            outgrown.append(tail)
            written.append(write_block(db, Block.of(tail.id, sorted(tail.lines() + runs[0]))))
            placed.append((tail.id, runs.pop(0)))
        for id, run in enumerate(runs, _next_id(db, period)):
            written.append(write_block(db, Block.of(id, run)))
            placed.append((id, run))
        sum_up(db, period, placed)
    LINE_INDEX.remove(db, block_documents(outgrown))
    LINE_INDEX.add(db, block_documents(written))


def sum_up(db: Connection, period: int, placed: Sequence[summaries.Placed]) -> None:
    counts.adjust(db, period, sum(len(lines) for _, lines in placed))
    summaries.add(db, period, placed)


def delete_lines(db: Connection, recording: int) -> None:
    blocks = sorted(blocks_where(db, "recording = ?", recording, by="recording"))
    LINE_INDEX.remove(db, block_documents(blocks))
    for period, in_period in groupby(blocks, key=lambda block: block.id >> SERIAL_BITS):
        counts.adjust(db, period, -sum(block.line_count for block in in_period))
    db.execute("DELETE FROM blocks WHERE recording = ?", (recording,))
    summaries.remove(db, recording)


def write_block(db: Connection, block: Block) -> Block:
    db.execute(f"REPLACE INTO blocks VALUES ({', '.join('?' * len(block))})", block)
    return block


def _tail_with_room(db: Connection, period: int, run: Sequence[StoredLine]) -> Block | None:
    """The block with the recording's last line, if the run can join it."""
    for tail in blocks_where(
        db, "recording = ? ORDER BY last_position DESC LIMIT 1", run[0].recording, by="recording"
    ):
        if tail.id >> SERIAL_BITS == period and has_room(
            tail.line_count + len(run), len(tail.text)
        ):
            return tail
    return None


def _next_id(db: Connection, period: int) -> int:
    low, high = id_range(period, period)
    (last,) = db.execute(
        "SELECT max(id) FROM blocks WHERE id BETWEEN ? AND ?", (low, high)
    ).fetchone()
    return low if last is None else int(last) + 1
