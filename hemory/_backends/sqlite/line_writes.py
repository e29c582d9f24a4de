"""Storing and removing lines, with everything that is derived from them."""

from collections.abc import Sequence
from itertools import groupby
from sqlite3 import Connection

from hemory._backends.sqlite import counts, summaries
from hemory._backends.sqlite.blocks import (
    SERIAL_BITS,
    Block,
    has_room,
    id_range,
    in_block_sized_runs,
    period_of,
)
from hemory._backends.sqlite.queries import block_with_id, blocks_where
from hemory._backends.sqlite.trigrams import LINE_INDEX, block_document
from hemory._values.lines import StoredLine


def add_lines(db: Connection, lines: Sequence[StoredLine]) -> None:
    for period, in_period in groupby(sorted(lines), key=lambda line: period_of(line.spoken_ms)):
        runs = list(in_block_sized_runs(in_period))
        placed: list[summaries.Placed] = []
        # Live transcription adds a line at a time, and must not make a block of each.
        if tail := _tail_with_room(db, period, runs[0]):
            LINE_INDEX.remove(db, tail.id, block_document(tail))
            _store(db, Block.of(tail.id, sorted(tail.lines() + runs[0])))
            placed.append((tail.id, runs.pop(0)))
        for id, run in enumerate(runs, _next_id(db, period)):
            _store(db, Block.of(id, run))
            placed.append((id, run))
        sum_up(db, period, placed)


def sum_up(db: Connection, period: int, placed: Sequence[summaries.Placed]) -> None:
    counts.adjust(db, period, sum(len(lines) for _, lines in placed))
    summaries.add(db, period, placed)


def delete_lines(db: Connection, recording: int) -> None:
    ids = db.execute("SELECT id FROM blocks WHERE recording = ?", (recording,)).fetchall()
    for (id,) in sorted(ids):
        block = block_with_id(db, id)
        LINE_INDEX.remove(db, id, block_document(block))
        counts.adjust(db, id >> SERIAL_BITS, -block.line_count)
    db.execute("DELETE FROM blocks WHERE recording = ?", (recording,))
    summaries.remove(db, recording)


def write_block(db: Connection, block: Block) -> None:
    db.execute(f"REPLACE INTO blocks VALUES ({', '.join('?' * len(block))})", block)


def _store(db: Connection, block: Block) -> None:
    write_block(db, block)
    LINE_INDEX.add(db, block.id, block_document(block))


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
