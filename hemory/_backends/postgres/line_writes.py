"""Storing and removing lines, with their counts and the summaries of their voices."""

from collections.abc import Sequence

from hemory._backends.blocks import Block
from hemory._backends.postgres.session import Session
from hemory._backends.summaries import ERA_BITS, LONGEST, Talk
from hemory._storage.lines import StoredLine


class LineWrites:
    def __init__(self, session: Session, vault: int) -> None:
        self._session = session
        self._vault = vault

    def swap_blocks(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        if old:
            these = self._session.sql("AND last_position = ANY(?)", [b.last_position for b in old])
            self._delete("blocks", old[0].recording, these)
        self._insert("blocks", [(*block[1:], sorted(block.voices())) for block in new])

    def count(self, changes: Sequence[tuple[int, int, int]]) -> None:
        adding = (
            "ON CONFLICT (vault, level, bucket) DO UPDATE SET line_count = t.line_count +"
            " excluded.line_count"
        )
        self._insert("counts", changes, adding)
        if fewer := [bucket for _, bucket, change in changes if change < 0]:
            emptied = (
                "DELETE FROM hemory.counts WHERE vault = ? AND level IN (0, ?) AND bucket = ANY(?)"
                " AND line_count = 0"
            )
            self._session.later(self._session.sql(emptied, self._vault, ERA_BITS, fewer))

    def sum_up(
        self, talk: Sequence[Talk], samples: Sequence[tuple[int, StoredLine]], has_earlier: bool
    ) -> None:
        """A sample is stored with its whole line, which saves a round trip when it is read."""
        self._insert(
            "talk",
            talk,
            "ON CONFLICT (vault, voice, period, recording) DO UPDATE"
            " SET line_count = t.line_count + excluded.line_count,"
            " first_ms = least(t.first_ms, excluded.first_ms),"
            " last_ms = greatest(t.last_ms, excluded.last_ms)",
        )
        self._insert("samples", [(period, len(line.text), *line) for period, line in samples])
        for voice, period, recording, *_ in talk if has_earlier else ():
            same = f"AND voice = {voice} AND period + 0 = {period}"
            kept = f"SELECT position FROM hemory.samples {self._of(recording)} {same} {LONGEST}"
            self._delete("samples", recording, f"{same} AND position NOT IN ({kept})")

    def summaries(self, recording: int, voice: int) -> tuple[list[Talk], list[int]]:
        theirs = f"{self._of(recording)} AND voice + 0 = {voice:d}"
        columns = "voice, period, recording, line_count, first_ms, last_ms"
        talk, positions = self._session.ask_all(
            [
                f"SELECT {columns} FROM hemory.talk {theirs}",
                f"SELECT position FROM hemory.samples {theirs}",
            ]
        )
        return list(talk), [at for (at,) in positions]

    def drop_summaries(self, recording: int, voice: int | None) -> None:
        for table in ("talk", "samples"):
            self._delete(table, recording, "" if voice is None else f"AND voice + 0 = {voice:d}")

    def _of(self, recording: int) -> str:
        return f"WHERE vault = {self._vault} AND recording = {recording:d}"

    def _delete(self, table: str, recording: int, clauses: str) -> None:
        self._session.later(f"DELETE FROM hemory.{table} {self._of(recording)} {clauses}")

    def _insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        if rows:
            values = self._session.rows((self._vault, *row) for row in rows)
            self._session.later(f"INSERT INTO hemory.{table} AS t VALUES {values} {on_conflict}")
