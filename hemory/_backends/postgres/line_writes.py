"""Storing and removing lines, with their counts and the summaries of their voices."""

import json
from collections import Counter
from collections.abc import Sequence

from hemory._backends.blocks import (
    SERIAL_BITS,
    Block,
    by_period,
    has_room,
    in_block_sized_runs,
    period_of,
)
from hemory._backends.postgres.line_reads import BLOCK_COLUMNS, block_of
from hemory._backends.postgres.session import Session
from hemory._backends.summaries import LONGEST, buckets_of, summarize
from hemory._storage.lines import StoredLine, with_voice_of
from hemory._storage.records import LabelRecord


class LineWrites:
    def __init__(self, session: Session, vault: int) -> None:
        self._session = session
        self._vault = vault

    def add(self, lines: Sequence[StoredLine]) -> None:
        recording, is_appending = lines[0].recording, lines[0].position > 0
        the_last = "ORDER BY last_position DESC LIMIT 1"
        tails = self._blocks_of(recording, the_last) if is_appending else []
        blocks, counts = [], Counter[int]()
        for period, in_period in by_period(sorted(lines)):
            runs = list(in_block_sized_runs(in_period))
            # Live transcription adds a line at a time, and must not make a block of each.
            for tail in tails:
                fits = has_room(tail.line_count + len(runs[0]), len(tail.text))
                if fits and period_of(tail.first_ms) == period:
                    self._delete("blocks", recording, f"AND last_position = {tail.last_position}")
                    runs[0] = sorted(tail.lines() + runs[0])
            blocks += [Block.of(period << SERIAL_BITS, run) for run in runs]
            counts[period] = len(in_period)
        self._insert_blocks(blocks)
        self._count(counts)
        self._sum_up(lines, has_earlier=is_appending)

    def delete(self, recording: int, lines: Sequence[StoredLine]) -> None:
        """`lines` are all that the recording has."""
        for table in ("blocks", "talk", "samples"):
            self._delete(table, recording)
        counts = Counter[int]()
        counts.subtract(period_of(line.spoken_ms) for line in lines)
        self._count(counts)
        self._session.later(
            f"DELETE FROM hemory.counts WHERE vault = {self._vault} AND line_count = 0"
        )

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        """Rewrite just the blocks in which the former voice speaks, or the label if it had none."""
        if former:
            chosen = self._session.sql("AND voices && ?", [former])
        else:
            chosen = self._session.sql("AND strpos(speakers, ?) > 0", json.dumps(label.label))
        blocks, had_former = [], []
        for block in self._blocks_of(label.recording, chosen):
            before = block.lines()
            blocks.append(Block.of(block.id, lines := with_voice_of(label, before)))
            had_former += [
                new for new, old in zip(lines, before, strict=True) if old.voice == former
            ]
        self._delete("blocks", label.recording, chosen)
        self._insert_blocks(blocks)
        # Another label of the recording may keep the former voice, so that is summed up anew.
        for table in ("talk", "samples") if former else ():
            self._delete(table, label.recording, f"AND voice + 0 = {former:d}")
        self._sum_up(had_former, has_earlier=True)

    def _blocks_of(self, recording: int, clauses: str) -> list[Block]:
        query = f"SELECT {BLOCK_COLUMNS} FROM hemory.blocks {self._of(recording)} {clauses}"
        return list(map(block_of, self._session.ask(query)))

    def _of(self, recording: int) -> str:
        return f"WHERE vault = {self._vault} AND recording = {recording:d}"

    def _delete(self, table: str, recording: int, clauses: str = "") -> None:
        self._session.later(f"DELETE FROM hemory.{table} {self._of(recording)} {clauses}")

    def _insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        if rows:
            values = self._session.rows((self._vault, *row) for row in rows)
            self._session.later(f"INSERT INTO hemory.{table} AS t VALUES {values} {on_conflict}")

    def _insert_blocks(self, blocks: Sequence[Block]) -> None:
        self._insert("blocks", [(*block[1:], sorted(block.voices())) for block in blocks])

    def _count(self, changes: Counter[int]) -> None:
        buckets = Counter[tuple[int, int]]()
        for period, change in changes.items():
            buckets.update(dict.fromkeys(buckets_of(period), change))
        adding = (
            "ON CONFLICT (vault, level, bucket) DO UPDATE SET line_count = t.line_count +"
            " excluded.line_count"
        )
        self._insert("counts", [(*bucket, change) for bucket, change in buckets.items()], adding)

    def _sum_up(self, lines: Sequence[StoredLine], *, has_earlier: bool) -> None:
        """A sample is stored with its whole line, which saves a round trip when it is read."""
        by_position = {line.position: line for line in lines}
        for period, in_period in by_period(sorted(lines)):
            talk, samples = summarize(period, [(0, in_period)])
            self._insert(
                "talk",
                talk,
                "ON CONFLICT (vault, voice, period, recording) DO UPDATE"
                " SET line_count = t.line_count + excluded.line_count,"
                " first_ms = least(t.first_ms, excluded.first_ms),"
                " last_ms = greatest(t.last_ms, excluded.last_ms)",
            )
            self._insert(
                "samples",
                [
                    (period, length, *by_position[position])
                    for _, _, _, position, length, _, _ in samples
                ],
            )
            for voice, _, recording, *_ in talk if has_earlier else ():
                same = f"AND voice = {voice} AND period + 0 = {period}"
                kept = f"SELECT position FROM hemory.samples {self._of(recording)} {same} {LONGEST}"
                self._delete("samples", recording, f"{same} AND position NOT IN ({kept})")
