"""Reading and counting lines, which are kept in blocks as `hemory._backends.blocks` describes."""

from collections.abc import Iterator, Sequence
from typing import Any

from hemory._backends.blocks import (
    PERIOD_BITS,
    SERIAL_BITS,
    Block,
    period_of,
    period_range,
    period_start,
)
from hemory._backends.database import Place, last_of_stretch
from hemory._backends.postgres.records import Records
from hemory._backends.postgres.session import Session, storable
from hemory._backends.postgres.wire import Rows
from hemory._backends.summaries import ERA_BITS
from hemory._storage.lines import LineKey, Selection, key_of
from hemory._storage.protocols import NO_LIMIT, Span
from hemory._values.errors import VaultError

BLOCK_COLUMNS = ", ".join(Block._fields[1:])

_LOWEST, _HIGHEST = "first_ms, recording, first_position", "last_ms, recording, last_position"
_FIRST_WALK = 24  # blocks
_GROWTH = 16
_MOST_AT_FIRST = 5_000
_TOTAL = "coalesce(sum(line_count), 0)::bigint"


def block_of(row: Sequence[Any]) -> Block:
    """A block's id only has to tell its period here."""
    return Block(period_of(row[1]) << SERIAL_BITS, *row)


class LineReads:
    def __init__(self, session: Session, vault: int, records: Records) -> None:
        self._session = session
        self._vault = vault
        self._records = records
        self._blocks = f"FROM hemory.blocks WHERE vault = {vault}"
        self._counts = f"FROM hemory.counts WHERE vault = {vault}"

    def walk(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[Block]:
        """Read a few blocks in order, then as many as should fill the page, and then ever more."""
        key = _HIGHEST if reverse else _LOWEST
        order = ", ".join(column + " DESC" * reverse for column in key.split(", "))
        # One recording has few blocks, so the server had better fetch them all and sort them.
        one_recording = selection.recording is not None
        ask_all = self._session.ask_all if one_recording else self._session.ask_in_index_order
        after, count = None, _FIRST_WALK
        while True:
            reach = self._reach(selection, reverse, after)
            walk = f"FROM hemory.blocks WHERE {reach} ORDER BY {order}"
            rows, last = ask_all(
                [
                    f"SELECT {BLOCK_COLUMNS} FROM (SELECT * {walk} LIMIT {count}) b"
                    f" WHERE {self._holding(keywords)} ORDER BY {order}",
                    f"SELECT {key} {walk} OFFSET {count - 1} LIMIT 1",
                ]
            )
            yield from (blocks := self._made(rows))
            if not last:
                return
            after = last[0]
            is_first = count == _FIRST_WALK
            count = (
                max(2 * count, _blocks_for(limit, keywords, blocks))
                if is_first
                else count * _GROWTH
            )

    def blocks_in(self, spans: Sequence[Span], *, is_indexed: bool) -> list[list[Block]]:
        found: list[list[Block]] = [[] for _ in spans]
        if spans:
            rows = self._session.ask(
                "SELECT b.*, n - 1 FROM unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])"
                " WITH ORDINALITY r (number, start, stop, last, n),"
                f" LATERAL (SELECT {BLOCK_COLUMNS} {self._blocks} AND recording = number"
                " AND last_position BETWEEN start AND last AND first_position < stop OFFSET 0) b",
                *zip(*spans, strict=True),
                [last_of_stretch(stop if is_indexed else NO_LIMIT) for _, _, stop in spans],
            )
            for row, block in zip(rows, self._made([row[:-1] for row in rows]), strict=True):
                found[row[-1]].append(block)
        return found

    def blocks_at(self, places: Sequence[Place], keywords: Sequence[str]) -> list[Block]:
        wanted = self._session.sql(
            "unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])",
            *([place[at] for place in places] for at in range(4)),
        )
        rows = self._session.ask(
            f"SELECT b.* FROM {wanted} r (period, number, start, stop),"
            f" LATERAL (SELECT {BLOCK_COLUMNS} {self._blocks} AND recording = number"
            " AND last_position >= start AND last_position < stop"
            f" AND first_ms - ({period_start(0)}) >> {PERIOD_BITS} = period"
            f" AND {self._holding(keywords)} OFFSET 0) b"
        )
        return self._made(rows)

    def _made(self, rows: Rows) -> list[Block]:
        blocks = list(map(block_of, rows))
        for block in blocks:
            self._records.expect([block.recording], block.voices())
        return blocks

    def _reach(self, selection: Selection, reverse: bool, after: LineKey | None) -> str:
        """Write the condition that a block is still to be walked, and can have a selected line."""
        (first, last), sql = period_range(selection), self._session.sql
        # Adding 0 keeps the planner to the one index that the walk is meant for.
        first_ms, last_ms = ("first_ms + 0", "last_ms") if reverse else ("first_ms", "last_ms + 0")
        lowest = f"({first_ms}, recording, first_position)"
        highest = f"({last_ms}, recording, last_position)"
        conditions = [
            sql(f"vault = ? AND {highest} >= (?, ?, ?)", self._vault, *selection.start),
            sql(f"{lowest} < (?, ?, ?)", *selection.stop),
            sql(f"{first_ms} >= ? AND {last_ms} < ?", period_start(first), period_start(last + 1)),
        ]
        if after:
            conditions.append(
                sql(f"{highest} < (?, ?, ?)" if reverse else f"{lowest} > (?, ?, ?)", *after)
            )
        if selection.recording is not None:
            conditions.append(f"recording = {selection.recording:d}")
        return " AND ".join(conditions)

    def _holding(self, keywords: Sequence[str]) -> str:
        holds = "strpos(coalesce(folded, lower(text)), ?) > 0"
        found = (self._session.sql(holds, storable(each)) for each in keywords)
        return f"({' OR '.join(found) or 'true'})"

    def count_before(self, key: LineKey) -> int:
        period = period_of(key[0])
        era, sql = period >> ERA_BITS, self._session.sql
        begun = sql(f"{self._blocks} AND first_ms BETWEEN ? AND ?", period_start(period), key[0])
        is_before = sql("(last_ms + 0, recording, last_position) < (?, ?, ?)", *key)
        whole = (
            f"SELECT (SELECT {_TOTAL} {self._counts} AND level = {ERA_BITS} AND bucket < {era})"
            f" + (SELECT {_TOTAL} {self._counts} AND level = 0"
            f" AND bucket >= {era << ERA_BITS} AND bucket < {period})"
            f" + (SELECT {_TOTAL} {begun} AND {is_before})"
        )
        around = sql(f"AND ({_LOWEST}) < (?, ?, ?) AND NOT {is_before}", *key)
        [(count,)], rows = self._session.ask_all(
            [whole, f"SELECT {BLOCK_COLUMNS} {begun} {around}"]
        )
        return int(count) + sum(line < key for row in rows for line in block_of(row).lines())

    def key_at(self, index: int) -> LineKey:
        """Find the era and then the period that has the line, and read the blocks of that."""

        def holding(clauses: str, place: str) -> str:
            return (
                f"SELECT bucket, {place} - before place"
                " FROM (SELECT bucket, sum(line_count) OVER (ORDER BY bucket)"
                f" - line_count before {self._counts} AND {clauses}) c WHERE before <= {place}"
                " ORDER BY bucket DESC LIMIT 1"
            )

        era = holding(f"level = {ERA_BITS}", f"{index:d}")
        period = holding(
            f"level = 0 AND bucket >= e.bucket << {ERA_BITS}"
            f" AND bucket < e.bucket + 1 << {ERA_BITS}",
            "e.place",
        )
        since = f"({period_start(0)} + (p.bucket << {PERIOD_BITS}))"
        rows = self._session.ask(
            f"SELECT p.place::bigint, b.* FROM ({era}) e, LATERAL ({period}) p,"
            f" LATERAL (SELECT {BLOCK_COLUMNS}"
            f" {self._blocks} AND first_ms >= {since} AND first_ms < {since} + {1 << PERIOD_BITS}"
            " OFFSET 0) b"
        )
        lines = sorted(line for row in rows for line in block_of(row[1:]).lines())
        if not rows or rows[0][0] >= len(lines):
            raise VaultError("the vault's line counts are damaged; reindex() rebuilds them")
        return key_of(lines[rows[0][0]])


def _blocks_for(limit: int, keywords: Sequence[str], blocks: Sequence[Block]) -> int:
    """Estimate from the first walk how many more blocks will give `limit` hits."""
    needles = [storable(each).encode() for each in keywords]
    hits = sum(len(list(each.holding(needles))) if needles else each.line_count for each in blocks)
    return min(int(1.3 * _FIRST_WALK * limit / (hits + 1)), _MOST_AT_FIRST)
