"""Reading and counting lines, which are kept in blocks as `hemory._backends.blocks` describes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from heapq import nsmallest
from typing import Any

from hemory._backends.blocks import (
    COARSE_BUCKET_BITS,
    FEW_PERIODS,
    LONGEST,
    PERIOD_BITS,
    SERIAL_BITS,
    Block,
    Rollup,
    inside,
    period_of,
    period_range,
    period_start,
    periods,
)
from hemory._backends.database import Place, last_of_chunk
from hemory._backends.postgres_records import Records
from hemory._backends.postgres_session import Rows, Session, storable
from hemory._core.errors import VaultError, how_to_reindex
from hemory._storage.lines import (
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    key_of,
    longest_first,
    new_line,
)
from hemory._storage.protocols import NO_LIMIT, Span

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
                [last_of_chunk(stop if is_indexed else NO_LIMIT) for _, _, stop in spans],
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
        era, sql = period >> COARSE_BUCKET_BITS, self._session.sql
        begun = sql(f"{self._blocks} AND first_ms BETWEEN ? AND ?", period_start(period), key[0])
        is_before = sql("(last_ms + 0, recording, last_position) < (?, ?, ?)", *key)
        whole = (
            f"SELECT (SELECT {_TOTAL} {self._counts} AND level = {COARSE_BUCKET_BITS} AND bucket < {era})"
            f" + (SELECT {_TOTAL} {self._counts} AND level = 0"
            f" AND bucket >= {era << COARSE_BUCKET_BITS} AND bucket < {period})"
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

        era = holding(f"level = {COARSE_BUCKET_BITS}", f"{index:d}")
        period = holding(
            f"level = 0 AND bucket >= e.bucket << {COARSE_BUCKET_BITS}"
            f" AND bucket < e.bucket + 1 << {COARSE_BUCKET_BITS}",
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
            raise VaultError(
                f"the vault's line counts are damaged; {how_to_reindex()} rebuilds them"
            )
        return key_of(lines[rows[0][0]])


def _blocks_for(limit: int, keywords: Sequence[str], blocks: Sequence[Block]) -> int:
    """Estimate from the first walk how many more blocks will give `limit` hits."""
    needles = [storable(each).encode() for each in keywords]
    hits = sum(len(list(each.holding(needles))) if needles else each.line_count for each in blocks)
    return min(int(1.3 * _FIRST_WALK * limit / (hits + 1)), _MOST_AT_FIRST)


# Storing and removing lines, with their counts and the summaries of their voices.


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
            self._session.later(self._session.sql(emptied, self._vault, COARSE_BUCKET_BITS, fewer))

    def add_rollups(
        self, talk: Sequence[Rollup], samples: Sequence[tuple[int, StoredLine]], has_earlier: bool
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

    def summaries(self, recording: int, voice: int) -> tuple[list[Rollup], list[int]]:
        theirs = f"{self._of(recording)} AND voice + 0 = {voice:d}"
        columns = "voice, period, recording, line_count, first_ms, last_ms"
        talk, positions = self._session.ask_all(
            [
                f"SELECT {columns} FROM hemory.talk {theirs}",
                f"SELECT position FROM hemory.samples {theirs}",
            ]
        )
        return list(talk), [at for (at,) in positions]

    def drop_rollups(self, recording: int, voice: int | None) -> None:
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


# Counting and sampling what voices said, from the tables of `hemory._backends.blocks`.
#
# All the selections of a page that share a window are answered by one query.

_EVERYTHING = Selection()


class VoiceQueries:
    """The queries of one transaction. It keeps edge lines, so make a new one when lines change."""

    def __init__(self, session: Session, vault: int, records: Records) -> None:
        self._session = session
        self._vault = vault
        self._records = records
        self._edges: dict[Selection, list[StoredLine]] = {_EVERYTHING: []}

    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        def query(window: Selection, wanted: str, by_recording: bool) -> str:
            # The edge lines may be in the same recordings, so with a window those are listed.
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
            lasts = [line[:2] for line in edge] + ([tuple(last)] if last else [])
            tallies.append(Tally(lines + len(edge), recordings, max(lasts, default=None)))
        self._records.expect((each.last[1] for each in tallies if each.last), ())
        return tallies

    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        def query(window: Selection, wanted: str, by_recording: bool) -> str:
            first, last = period_range(window)
            few = last - first <= FEW_PERIODS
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

    def heard_in(self, selection: Selection) -> set[tuple[int, int]]:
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
        window = Selection(start, stop)
        self._ask([window], [])
        edge = [(line.voice, 1, line.spoken_ms) for line in self._edges[window]]
        parts = (
            f"SELECT voice, line_count, last_ms FROM hemory.talk WHERE vault = {self._vault}"
            f" AND {periods(window)} AND {inside(window, 'first_ms', 'last_ms')}"
        ) + (f" UNION ALL VALUES {self._session.rows(edge)}" if edge else "")
        rows = self._session.ask(
            "SELECT voice, person, dismissed, lines, last_ms"
            " FROM (SELECT voice, sum(line_count)::bigint lines,"
            f" max(last_ms) last_ms FROM ({parts}) p GROUP BY voice) t,"
            " LATERAL (SELECT person, dismissed"
            f" FROM hemory.voices WHERE vault = {self._vault} AND number = voice OFFSET 0) v"
        )
        return list(map(HeardVoice._make, rows))

    def _chosen(self, window: Selection, by_recording: bool, *, few: bool) -> str:
        """Write the condition for one wanted voice. Adding 0 keeps the planner off an index."""
        if by_recording:
            return f"vault = {self._vault} AND recording = its_recording AND voice + 0 = its_voice"
        within = f" AND {periods(window)}" if few else ""
        return f"vault = {self._vault} AND voice = its_voice{within}"

    def _for_each(
        self, selections: Sequence[Selection], query: Callable[[Selection, str, bool], str]
    ) -> list[tuple[Rows, list[StoredLine]]]:
        """Give each selection's rows of the query, and its edge lines."""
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
        for rows in self._ask([window for window, _ in groups], queries):
            for row in rows:
                found[row[0]].append(row[1:])
        return [
            (found[index], each.among(self._edges.get(Selection(each.start, each.stop), [])))
            for index, each in enumerate(selections)
        ]

    def _ask(self, windows: Sequence[Selection], queries: list[str]) -> list[Rows]:
        """Run the queries, and in the same round trip read any edge lines that are not known."""
        unread = [window for window in dict.fromkeys(windows) if window not in self._edges]
        if not (unread or queries):
            return []
        results = self._session.ask_all([*map(self._edge_query, unread), *queries])
        for window, rows in zip(unread, results, strict=False):
            lines = (ln for cut, *row in rows for ln in block_of(row).lines() if ln.voice in cut)
            self._edges[window] = window.among(lines)
        return results[len(unread) :]

    def _edge_query(self, window: Selection) -> str:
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
