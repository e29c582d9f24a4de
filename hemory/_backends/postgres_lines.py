"""PostgreSQL's queries about lines: blocks, the running counts, and the rollups of voices.

A *line* is one utterance in a recording, and a *voice* is one speaker, linked across recordings.
A line's *key* is `(spoken_ms, recording, position)`. Time is cut into *periods* of about 4.7 hours,
and a *block* holds up to 32 lines of one recording in one period. `blocks.py` has the details.

The table `counts` has the number of lines in each period (level 0), and in each *coarse bucket* of
128 periods. A *rollup* is a row of `talk`, which counts a voice's lines in one recording and
period, and `samples` has the longest of those lines. A window of time uses the rollups that lie
wholly inside it. Where it cuts through one, the lines are read, and those are its *edge lines*.

Each query is written for one index, and two idioms keep the planner to it:

- `column + 0` hides a column from every index.
- `unnest(...), LATERAL (... OFFSET 0)` does one lookup in the index for each element of an array.
  Without `OFFSET 0`, the planner may turn that into a join which reads the whole vault.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import nsmallest
from typing import Any

from hemory._backends.blocks import (
    COARSE_BUCKET_BITS,
    FEW_PERIODS,
    LONGEST,
    SERIAL_BITS,
    Block,
    Rollup,
    inside,
    period_of,
    period_range,
    period_start,
    periods,
)
from hemory._backends.database import BlockRange, DatabaseTransaction, counts_damaged
from hemory._backends.postgres_records import Records
from hemory._backends.postgres_session import Rows, Session, storable
from hemory._index.documents import PERIOD_BITS
from hemory._index.segments import BlobStore
from hemory._storage.lines import (
    AFTER_ALL,
    BEFORE_ALL,
    SAMPLE_SIZE,
    Amount,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    key_of,
    longest_first,
    new_line,
)
from hemory._storage.protocols import Span

BLOCK_COLUMNS = ", ".join(Block._fields[1:])  # the table has no column `id`

# Every line of a block has a key between these two.
_LOWEST, _HIGHEST = "first_ms, recording, first_position", "last_ms, recording, last_position"
_FIRST_BATCH = 24  # blocks that a walk reads in its first round trip
_MOST_IN_SECOND_BATCH = 5_000  # blocks, however few hits the first batch had
_MARGIN = 1.3  # the second batch is this much larger than estimated, so a third is seldom needed
_GROWTH = 16  # each later batch is this many times the one before
_TOTAL = "coalesce(sum(line_count), 0)::bigint"
_EVERYTHING = Selection()


def block_of(row: Sequence[Any]) -> Block:
    """Make a block from `BLOCK_COLUMNS`. Its id has the right period, and no serial number."""
    first_ms = row[1]
    return Block(period_of(first_ms) << SERIAL_BITS, *row)


class LineTransaction(DatabaseTransaction):
    """The half of `postgres_transaction.Transaction` that reads and writes lines."""

    def __init__(
        self, session: Session, vault: int, records: Records, blobs: BlobStore, *, is_indexed: bool
    ) -> None:
        super().__init__(blobs, is_indexed=is_indexed)
        self._session, self._vault, self._records = session, vault, records
        self._blocks = f"FROM hemory.blocks WHERE vault = {vault}"
        self._counts = f"FROM hemory.counts WHERE vault = {vault}"
        self._line_count: int | None = None  # of the whole vault, if it is known
        self._edges: dict[Selection, list[StoredLine]] = {_EVERYTHING: []}  # by window

    # Reading blocks.

    def _walk(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[Block]:
        """Give the blocks that may have a hit, in order of the key at which each begins.

        A hit is a selected line with a keyword, if any are given. The first query reads a few
        blocks, the second enough for about `limit` hits, and later ones many more. Each starts
        after the last block that the previous query examined, whether or not that block matched.
        """
        key = _HIGHEST if reverse else _LOWEST
        order = ", ".join(f"{column} DESC" for column in key.split(", ")) if reverse else key
        # One recording has few blocks, so the server had better fetch them all and sort them.
        one_recording = selection.recording is not None
        ask_all = self._session.ask_all if one_recording else self._session.ask_in_index_order
        after, count = None, _FIRST_BATCH
        while True:
            reach = self._reach(selection, reverse, after)
            walk = f"FROM hemory.blocks WHERE {reach} ORDER BY {order}"
            rows, last = ask_all(
                [
                    f"SELECT {BLOCK_COLUMNS} FROM (SELECT * {walk} LIMIT {count}) b"
                    f" WHERE {self._keyword_condition(keywords)} ORDER BY {order}",
                    f"SELECT {key} {walk} OFFSET {count - 1} LIMIT 1",
                ]
            )
            blocks = self._from_rows(rows)
            yield from blocks
            if not last:
                return
            after = last[0]
            if count == _FIRST_BATCH:
                count = max(2 * count, _blocks_for(limit, keywords, blocks))
            else:
                count *= _GROWTH

    def _blocks_in(self, spans: Sequence[Span]) -> list[list[Block]]:
        """Give, for each `(recording, start, stop)`, the blocks with any of those positions."""
        found: list[list[Block]] = [[] for _ in spans]
        if spans:
            rows = self._session.ask(
                "SELECT b.*, n - 1 FROM unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])"
                " WITH ORDINALITY r (number, start, stop, last, n),"
                f" LATERAL (SELECT {BLOCK_COLUMNS} {self._blocks} AND recording = number"
                " AND last_position BETWEEN start AND last AND first_position < stop OFFSET 0) b",
                *zip(*spans, strict=True),
                [self._last_in_reach(stop) for _, _, stop in spans],
            )
            blocks = self._from_rows([row[:-1] for row in rows])
            for (*_, span_index), block in zip(rows, blocks, strict=True):
                found[span_index].append(block)
        return found

    def _blocks_at(
        self, ranges: Sequence[BlockRange], keywords: Sequence[str], reverse: bool
    ) -> list[Block]:
        """Give the blocks at each `(period, recording, start, stop)` that have any keyword."""
        wanted = self._session.sql(
            "unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])",
            *([each[at] for each in ranges] for at in range(4)),
        )
        rows = self._session.ask(
            f"SELECT b.* FROM {wanted} r (period, number, start, stop),"
            f" LATERAL (SELECT {BLOCK_COLUMNS} {self._blocks} AND recording = number"
            " AND last_position >= start AND last_position < stop"
            f" AND first_ms - ({period_start(0)}) >> {PERIOD_BITS} = period"
            f" AND {self._keyword_condition(keywords)} OFFSET 0) b"
        )
        return sorted(self._from_rows(rows), key=lambda block: block.begins_at(reverse))

    def _from_rows(self, rows: Rows) -> list[Block]:
        """Make blocks, and note their recordings and voices for prefetching."""
        blocks = list(map(block_of, rows))
        for block in blocks:
            self._records.expect([block.recording], block.voices())
        return blocks

    def _reach(self, selection: Selection, reverse: bool, after: LineKey | None) -> str:
        """Write the condition that a block comes after `after`, and can have a selected line."""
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

    def _keyword_condition(self, keywords: Sequence[str]) -> str:
        """Write the condition that a block has one of the case-folded keywords, if any."""
        holds = "strpos(coalesce(folded, lower(text)), ?) > 0"
        found = (self._session.sql(holds, storable(each)) for each in keywords)
        return f"({' OR '.join(found) or 'true'})"

    # The running counts.

    def count_before(self, key: LineKey) -> int:
        """Count the lines with a lower key. Only the blocks that straddle the key are unpacked."""
        if key == BEFORE_ALL:
            return 0
        if key == AFTER_ALL and self._line_count is not None:
            return self._line_count
        period = period_of(key[0])
        coarse, sql = period >> COARSE_BUCKET_BITS, self._session.sql
        begun = sql(f"{self._blocks} AND first_ms BETWEEN ? AND ?", period_start(period), key[0])
        is_before = sql("(last_ms + 0, recording, last_position) < (?, ?, ?)", *key)
        whole = (
            f"SELECT (SELECT {_TOTAL} {self._counts}"
            f" AND level = {COARSE_BUCKET_BITS} AND bucket < {coarse})"
            f" + (SELECT {_TOTAL} {self._counts} AND level = 0"
            f" AND bucket >= {coarse << COARSE_BUCKET_BITS} AND bucket < {period})"
            f" + (SELECT {_TOTAL} {begun} AND {is_before})"
        )
        around = sql(f"AND ({_LOWEST}) < (?, ?, ?) AND NOT {is_before}", *key)
        [(count,)], rows = self._session.ask_all(
            [whole, f"SELECT {BLOCK_COLUMNS} {begun} {around}"]
        )
        return int(count) + sum(line < key for row in rows for line in block_of(row).lines())

    def key_at(self, index: int) -> LineKey:
        """Give the key of the line with `index` lines before it: the inverse of `count_before`.

        One query finds the line's coarse bucket, then its period, and reads that period's blocks.
        """

        def bucket_holding(clauses: str, rank: str) -> str:
            """Write a query for the bucket with the line of that rank, and its rank there."""
            return (
                f"SELECT bucket, {rank} - before AS rank"
                " FROM (SELECT bucket, sum(line_count) OVER (ORDER BY bucket)"
                f" - line_count before {self._counts} AND {clauses}) c WHERE before <= {rank}"
                " ORDER BY bucket DESC LIMIT 1"
            )

        coarse = bucket_holding(f"level = {COARSE_BUCKET_BITS}", f"{index:d}")
        period = bucket_holding(
            f"level = 0 AND bucket >= e.bucket << {COARSE_BUCKET_BITS}"
            f" AND bucket < e.bucket + 1 << {COARSE_BUCKET_BITS}",
            "e.rank",
        )
        since = f"({period_start(0)} + (p.bucket << {PERIOD_BITS}))"
        rows = self._session.ask(
            f"SELECT p.rank::bigint, b.* FROM ({coarse}) e, LATERAL ({period}) p,"
            f" LATERAL (SELECT {BLOCK_COLUMNS}"
            f" {self._blocks} AND first_ms >= {since} AND first_ms < {since} + {1 << PERIOD_BITS}"
            " OFFSET 0) b"
        )
        lines = sorted(line for row in rows for line in block_of(row[1:]).lines())
        rank: int = rows[0][0] if rows else 0  # every row starts with the rank inside the period
        if rank >= len(lines):
            raise counts_damaged()
        return key_of(lines[rank])

    def _amounts_between(self, start_ms: int, stop_ms: int) -> Iterable[Amount]:
        query = (
            "SELECT recording, voice, ms, line_count, chars FROM hemory.amounts"
            " WHERE vault = ? AND ms >= ? AND ms < ?"
        )
        return self._session.ask(query, self._vault, start_ms, stop_ms)

    # Writing.

    def _swap_blocks(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        """Delete some blocks of one recording, and insert others."""
        if old:
            these = self._session.sql("AND last_position = ANY(?)", [b.last_position for b in old])
            self._delete_rows("blocks", old[0].recording, these)
        self._insert("blocks", [(*block[1:], sorted(block.voices())) for block in new])
        self._line_count, self._edges = None, {_EVERYTHING: []}  # both may be out of date now

    def _count(self, changes: Sequence[tuple[int, int, int]]) -> None:
        """Add each `(level, bucket, change)` to the running counts, and drop buckets that empty."""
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
            self._session.later(self._session.sql(emptied, self._vault, COARSE_BUCKET_BITS, fewer))

    def _add_amounts(self, changes: Sequence[Amount]) -> None:
        adding = (
            "ON CONFLICT (vault, ms, recording, voice) DO UPDATE SET"
            " line_count = t.line_count + excluded.line_count, chars = t.chars + excluded.chars"
        )
        self._insert("amounts", changes, adding)
        if fewer := [ms for _, _, ms, lines, _ in changes if lines < 0]:
            emptied = (
                "DELETE FROM hemory.amounts WHERE vault = ? AND ms = ANY(?) AND line_count = 0"
            )
            self._session.later(self._session.sql(emptied, self._vault, fewer))

    def _add_rollups(
        self, rollups: Sequence[Rollup], samples: Sequence[StoredLine], *, has_earlier: bool
    ) -> None:
        """Add the rollups and samples of new lines.

        A sample is stored with its whole line, which saves a round trip when it is read. With
        `has_earlier`, a rollup may have samples already, so only the longest are then kept.
        """
        self._insert(
            "talk",
            rollups,
            "ON CONFLICT (vault, voice, period, recording) DO UPDATE"
            " SET line_count = t.line_count + excluded.line_count,"
            " first_ms = least(t.first_ms, excluded.first_ms),"
            " last_ms = greatest(t.last_ms, excluded.last_ms)",
        )
        self._insert("samples", [(period_of(ln.spoken_ms), len(ln.text), *ln) for ln in samples])
        if not has_earlier:
            return
        for voice, period, recording, *_ in rollups:
            same = f"AND voice = {voice} AND period + 0 = {period}"
            kept = f"SELECT position FROM hemory.samples {self._of(recording)} {same} {LONGEST}"
            self._delete_rows("samples", recording, f"{same} AND position NOT IN ({kept})")

    def _rollups(self, recording: int, voice: int) -> tuple[list[Rollup], list[int]]:
        """Give a voice's rollups in a recording, and the positions of its samples there."""
        theirs = f"{self._of(recording)} AND voice + 0 = {voice:d}"
        columns = "voice, period, recording, line_count, first_ms, last_ms"
        rollups, positions = self._session.ask_all(
            [
                f"SELECT {columns} FROM hemory.talk {theirs}",
                f"SELECT position FROM hemory.samples {theirs}",
            ]
        )
        return rollups, [position for (position,) in positions]

    def _drop_rollups(self, recording: int, voice: int | None = None) -> None:
        for table in ("talk", "samples"):
            self._delete_rows(
                table, recording, "" if voice is None else f"AND voice + 0 = {voice:d}"
            )

    def _of(self, recording: int) -> str:
        return f"WHERE vault = {self._vault} AND recording = {recording:d}"

    def _delete_rows(self, table: str, recording: int, clauses: str) -> None:
        self._session.later(f"DELETE FROM hemory.{table} {self._of(recording)} {clauses}")

    def _insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        if rows:
            values = self._session.rows((self._vault, *row) for row in rows)
            self._session.later(f"INSERT INTO hemory.{table} AS t VALUES {values} {on_conflict}")

    # What voices said. Selections that are passed together and share a window take one query.

    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        def query(window: Selection, wanted: str, by_recording: bool) -> str:
            # A window's edge lines may be in the same recordings as its rollups. So the recordings
            # are then listed, to be counted here without repeats.
            recordings = (
                "count(DISTINCT recording)"
                if window == _EVERYTHING
                else "array_agg(DISTINCT recording)"
            )
            return (
                f"SELECT n, sum(line_count)::bigint, {recordings}, max(ARRAY[last_ms, recording])"
                f" FROM {wanted},"
                " LATERAL (SELECT * FROM hemory.talk WHERE"
                f" {self._chosen(window, by_recording, few=window != _EVERYTHING)}"
                f" AND {inside(window, 'first_ms', 'last_ms')} OFFSET 0) t GROUP BY n"
            )

        tallies = []
        for rows, edge in self._for_each(selections, query):
            lines, recordings, last = rows[0] if rows else (0, [], None)
            if isinstance(recordings, list):
                recordings = len({*recordings, *(line.recording for line in edge)})
            lasts = [(line.spoken_ms, line.recording) for line in edge]
            if last:
                lasts.append(tuple(last))
            tallies.append(Tally(lines + len(edge), recordings, max(lasts, default=None)))
        self._records.expect((each.last[1] for each in tallies if each.last), ())
        return tallies

    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        def query(window: Selection, wanted: str, by_recording: bool) -> str:
            first, last = period_range(window)
            few = last - first <= FEW_PERIODS
            # A few periods or one recording have few samples, which are quicker to sort than to
            # find in the index by length.
            order = LONGEST.replace("length", "length + 0") if few or by_recording else LONGEST
            return (
                f"SELECT n, s.* FROM {wanted}, LATERAL (SELECT {', '.join(StoredLine._fields)}"
                " FROM hemory.samples"
                f" WHERE {self._chosen(window, by_recording, few=few)}"
                f" AND {inside(window, 'spoken_ms', 'spoken_ms')} {order}) s"
            )

        samples = [
            nsmallest(SAMPLE_SIZE, {*map(new_line, rows), *edge}, key=longest_first)
            for rows, edge in self._for_each(selections, query)
        ]
        self._records.expect((line.recording for lines in samples for line in lines), ())
        return samples

    def _heard_in(self, selection: Selection) -> set[tuple[int, int]]:
        """Give the `(period, recording)` of each rollup that the selection touches."""
        chosen = self._chosen(selection, selection.recording is not None, few=True)
        return set(
            self._session.ask(
                "SELECT t.* FROM unnest(?::bigint[]) its_voice, CAST(? AS bigint) its_recording,"
                f" LATERAL (SELECT period, recording FROM hemory.talk WHERE {chosen} OFFSET 0) t",
                selection.voices,
                selection.recording,
            )
        )

    def heard_voices(self, start: LineKey, stop: LineKey) -> list[HeardVoice]:
        """Give each voice that speaks between two keys, with its person and its count of lines."""
        window = Selection(start, stop)
        self._ask_with_edges([window], [])  # only to read its edge lines
        edge = [(line.voice, 1, line.spoken_ms) for line in self._edges[window]]
        parts = (
            f"SELECT voice, line_count, last_ms FROM hemory.talk WHERE vault = {self._vault}"
            f" AND {periods(window)} AND {inside(window, 'first_ms', 'last_ms')}"
        )
        if edge:
            parts += f" UNION ALL VALUES {self._session.rows(edge)}"
        rows = self._session.ask(
            "SELECT voice, person, dismissed, lines, last_ms"
            " FROM (SELECT voice, sum(line_count)::bigint lines,"
            f" max(last_ms) last_ms FROM ({parts}) p GROUP BY voice) t,"
            " LATERAL (SELECT person, dismissed"
            f" FROM hemory.voices WHERE vault = {self._vault} AND number = voice OFFSET 0) v"
        )
        return list(map(HeardVoice._make, rows))

    def _chosen(self, window: Selection, by_recording: bool, *, few: bool) -> str:
        """Write the condition that a row is of `its_voice`, a column of the enclosing query.

        With `by_recording`, the row is found by `its_recording`. Otherwise it is found by voice,
        and with `few` only in the window's periods.
        """
        if by_recording:
            return f"vault = {self._vault} AND recording = its_recording AND voice + 0 = its_voice"
        within = f" AND {periods(window)}" if few else ""
        return f"vault = {self._vault} AND voice = its_voice{within}"

    def _for_each(
        self, selections: Sequence[Selection], query: Callable[[Selection, str, bool], str]
    ) -> list[tuple[Rows, list[StoredLine]]]:
        """Answer many selections in one round trip. Give each one's rows, and its edge lines.

        `query(window, wanted, by_recording)` writes the SQL for all selections with one window.
        `wanted` is a table with a row `(n, its_voice, its_recording)` for each of their voices,
        where `n` is the selection's index. Each row of the result must begin with `n`.
        """
        groups = defaultdict(list)
        for index, each in enumerate(selections):
            group = Selection(each.start, each.stop), each.recording is not None
            for voice in each.voices or ():
                groups[group].append((index, voice, each.recording or 0))
        wanted = "unnest(?::int[], ?::bigint[], ?::bigint[]) w (n, its_voice, its_recording)"
        queries = [
            query(window, self._session.sql(wanted, *zip(*rows, strict=True)), by_recording)
            for (window, by_recording), rows in groups.items()
        ]
        found = defaultdict(list)
        for rows in self._ask_with_edges([window for window, _ in groups], queries):
            for row in rows:
                index, values = row[0], row[1:]
                found[index].append(values)
        return [
            (found[index], each.among(self._edges.get(Selection(each.start, each.stop), [])))
            for index, each in enumerate(selections)
        ]

    def _ask_with_edges(self, windows: Sequence[Selection], queries: list[str]) -> list[Rows]:
        """Run the queries, and in the same round trip read any edge lines that are not known."""
        unread = [window for window in dict.fromkeys(windows) if window not in self._edges]
        if not (unread or queries):
            return []
        results = self._session.ask_all([*map(self._edge_query, unread), *queries])
        for window, rows in zip(unread, results, strict=False):
            lines = []
            for cut_voices, *row in rows:
                lines += [line for line in block_of(row).lines() if line.voice in cut_voices]
            self._edges[window] = window.among(lines)
        return results[len(unread) :]

    def _edge_query(self, window: Selection) -> str:
        """Write a query for the voices whose rollups a window cuts, with each of their blocks."""
        first, last = period_range(window)
        reaches_in = f"last_ms + 0 >= {window.start[0]:d} AND first_ms + 0 <= {window.stop[0]:d}"
        return (
            "SELECT cut, b.* FROM (SELECT period, recording number, array_agg(voice) cut"
            " FROM hemory.talk"
            f" WHERE vault = {self._vault} AND period IN ({first}, {last}) AND {reaches_in}"
            f" AND NOT ({inside(window, 'first_ms', 'last_ms')}) GROUP BY 1, 2) t,"
            f" LATERAL (SELECT {BLOCK_COLUMNS} FROM hemory.blocks WHERE vault = {self._vault}"
            f" AND recording = number AND {reaches_in} AND voices && cut"
            f" AND first_ms - ({period_start(0)}) >> {PERIOD_BITS} = period OFFSET 0) b"
        )


def _blocks_for(limit: int, keywords: Sequence[str], blocks: Sequence[Block]) -> int:
    """Estimate from the hits in a walk's first batch how many more blocks will give `limit`."""
    needles = [storable(each).encode() for each in keywords]
    hits = sum(len(each.holding(needles)) if needles else each.line_count for each in blocks)
    return min(int(_MARGIN * _FIRST_BATCH * limit / (hits + 1)), _MOST_IN_SECOND_BATCH)
