"""Reading and counting lines, which are kept in blocks as `hemory._backends.blocks` describes.

A search first walks a few blocks in order, which fills the page if its keywords are common. It goes
on that way for as long as enough of them have a hit, and otherwise asks the substring index.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

from hemory._backends.blocks import (
    PERIOD_BITS,
    SERIAL_BITS,
    Block,
    in_key_order,
    period_of,
    period_range,
    period_start,
)
from hemory._backends.postgres.grams import BLOCK_GRAMS, any_keyword, any_of_voices, storable
from hemory._backends.postgres.records import Records
from hemory._backends.postgres.session import Rows, Session
from hemory._backends.summaries import ERA_BITS
from hemory._storage.lines import LineKey, Selection, StoredLine, key_of
from hemory._values.errors import VaultError
from hemory._values.text import fold

BLOCK_COLUMNS = ", ".join(Block._fields[1:])

_LOWEST, _HIGHEST = "first_ms, recording, first_position", "last_ms, recording, last_position"
_FIRST_WALK = 24  # blocks
_GROWTH = 16
_MOST_AT_FIRST = 5_000
_COMMON = 0.1  # the share of blocks with a hit, from which walking beats the index
_MOST_VOICE_TERMS = 200
_TOTAL = "coalesce(sum(line_count), 0)::bigint"


def block_of(row: Sequence[Any]) -> Block:
    """A block's id only has to tell its period here."""
    return Block(period_of(row[1]) << SERIAL_BITS, *row)


class LineReads:
    def __init__(self, session: Session, vault: int, records: Records, *, indexed: bool) -> None:
        self._session = session
        self._vault = vault
        self._records = records
        self._indexed = indexed
        self._blocks = f"FROM hemory.blocks WHERE vault = {vault}"
        self._counts = f"FROM hemory.counts WHERE vault = {vault}"

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[StoredLine]:
        usable = [each for each in keywords if storable(each) == each]
        if selection.voices == frozenset() or (keywords and not usable):
            return iter(())
        needles = [each.encode() for each in usable]

        def keyed(block: Block) -> tuple[LineKey, Iterator[StoredLine]]:
            if not self._indexed:
                block = block._replace(folded=fold(block.text))
            self._records.meet([block.recording], block.voices())
            hits = block.hits(selection, needles)
            if reverse:
                return (-block.last_ms, -block.recording, -block.last_position), hits
            return (block.first_ms, block.recording, block.first_position), hits

        blocks = self._walk(selection, usable if self._indexed else [], reverse, limit)
        return islice(in_key_order(map(keyed, blocks), reverse), limit)

    def _walk(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[Block]:
        """Give the blocks that may have a hit, by the key at which each can begin."""
        key = _HIGHEST if reverse else _LOWEST
        order = ", ".join(column + " DESC" * reverse for column in key.split(", "))
        holds, terms = self._holding(selection, keywords)
        # One recording has few blocks, so the server had better fetch them all and sort them.
        one_recording = selection.recording is not None
        ask_all = self._session.ask_all if one_recording else self._session.ask_in_index_order
        after, count, by_index = None, _FIRST_WALK, False
        while True:
            reach = self._reach(selection, reverse, by_index=by_index, after=after)
            if by_index:  # only keys are sorted, and text is read until there is enough of it
                candidates = (
                    f"SELECT ctid place, {key} FROM hemory.blocks"
                    f" WHERE {BLOCK_GRAMS} @@ '{terms}'::tsquery AND {reach}"
                    f" ORDER BY {order.replace('_ms', '_ms + 0')}"
                )
                rows = self._session.ask(
                    f"SELECT b.* FROM ({candidates} OFFSET 0) c,"
                    f" LATERAL (SELECT {key}, {BLOCK_COLUMNS}"
                    f" FROM hemory.blocks WHERE ctid = place AND {holds} OFFSET 0) b LIMIT {count}"
                )
                last = rows[count - 1 :]
            else:
                walk = f"FROM hemory.blocks WHERE {reach} ORDER BY {order}"
                rows, last = ask_all(
                    [
                        f"SELECT {key}, {BLOCK_COLUMNS} FROM (SELECT * {walk} LIMIT {count}) b"
                        f" WHERE {holds} ORDER BY {order}",
                        f"SELECT {key} {walk} OFFSET {count - 1} LIMIT 1",
                    ]
                )
            yield from (block_of(row[3:]) for row in rows)
            if not last:
                return
            after = last[0][:3]
            if terms and not one_recording and not by_index and len(rows) < _COMMON * count:
                by_index, count = True, limit + _FIRST_WALK  # nearly each block has a hit
            elif count == _FIRST_WALK:
                count = max(2 * count, self._blocks_for(limit, selection, keywords, rows))
            else:
                count *= _GROWTH

    def _blocks_for(
        self, limit: int, selection: Selection, keywords: Sequence[str], rows: Rows
    ) -> int:
        """Estimate from the first walk how many more blocks will give `limit` hits."""
        needles = [each.encode() for each in keywords]
        blocks = [block_of(row[3:]) for row in rows]
        hits = sum(
            len(list(each.holding(needles))) if needles else each.line_count for each in blocks
        )
        share = 4 if selection.voices else 1.3
        return min(int(share * _FIRST_WALK * limit / (hits + 1)), _MOST_AT_FIRST)

    def _reach(
        self, selection: Selection, reverse: bool, *, by_index: bool, after: LineKey | None
    ) -> str:
        """Write the condition that a block is still to be walked, and can have a selected line."""
        first, last = period_range(selection)
        start, stop, sql = selection.start, selection.stop, self._session.sql
        # Adding 0 keeps the planner to the one index that the walk is meant for.
        vault, first_ms, last_ms = "vault + 0", "first_ms + 0", "last_ms + 0"
        if not by_index:
            vault = "vault"
            first_ms, last_ms = (first_ms, "last_ms") if reverse else ("first_ms", last_ms)
        lowest = f"({first_ms}, recording, first_position)"
        highest = f"({last_ms}, recording, last_position)"
        conditions = [
            sql(
                f"{vault} = ? AND {highest} >= (?, ?, ?) AND {lowest} < (?, ?, ?)",
                self._vault,
                *start,
                *stop,
            ),
            sql(f"{first_ms} >= ? AND {last_ms} < ?", period_start(first), period_start(last + 1)),
        ]
        if after:
            conditions.append(
                sql(f"{highest} < (?, ?, ?)" if reverse else f"{lowest} > (?, ?, ?)", *after)
            )
        if selection.recording is not None:
            conditions.append(f"recording = {selection.recording:d}")
        return " AND ".join(conditions)

    def _holding(self, selection: Selection, keywords: Sequence[str]) -> tuple[str, str]:
        """Write the condition for a voice and a keyword, and the same as a query of the index."""
        conditions, terms, sql = [], [], self._session.sql
        if selection.voices:
            conditions.append(sql("voices && ?", selection.voices))
            if len(selection.voices) <= _MOST_VOICE_TERMS:
                terms.append(any_of_voices(self._vault, selection.voices))
        if keywords:
            found = (sql("strpos(coalesce(folded, lower(text)), ?) > 0", each) for each in keywords)
            conditions.append(f"({' OR '.join(found)})")
            terms.append(any_keyword(self._vault, keywords))
        return " AND ".join(conditions) or "true", " & ".join(terms)

    def ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[StoredLine]]:
        found: list[list[StoredLine]] = [[] for _ in ranges]
        if ranges:
            for index, *row in self._session.ask(
                f"SELECT n - 1, b.* FROM unnest(?::bigint[], ?::bigint[], ?::bigint[])"
                " WITH ORDINALITY r (number, start, stop, n),"
                f" LATERAL (SELECT {BLOCK_COLUMNS} {self._blocks}"
                " AND recording = number AND last_position >= start AND first_position < stop"
                " OFFSET 0) b",
                *zip(*ranges, strict=True),
            ):
                block = block_of(row)
                self._records.meet([block.recording], block.voices())
                found[index] += block.lines(block.at_positions(*ranges[index][1:]))
        return [sorted(lines, key=itemgetter(2)) for lines in found]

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
