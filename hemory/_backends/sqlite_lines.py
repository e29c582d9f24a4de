"""SQLite's queries about lines: reading blocks, the running counts, and the rollups of voices.

A line's *key* is `(spoken_ms, recording, position)`. Time is cut into *periods* of about 4.7 hours,
and a *block* holds up to 32 lines of one recording in one period. A block's id begins with its
period, so a range of ids is a range of time. The view `extents` gives each block's lowest and
highest key without reading its text. `blocks.py` has the details.

**Running counts** make it cost the same in a vault of any size to count the lines before a key.
The table `counts` has the number of lines in each period (level 0), and in each *coarse bucket* of
128 periods. A count adds up the earlier coarse buckets, at most 127 periods, and a period's blocks.

A *voice* is a speaker who can be recognised across recordings. **Rollups** say how much a voice
spoke without reading its lines. For each voice, recording and period, a row of `talk` counts the
lines, and rows of `samples` point to the longest. `totals` adds up `talk` for each voice. A query
over a window of time uses the rollups that lie wholly inside the window. If a rollup lies only
partly inside, its lines in the window are read from the blocks. These are the *edge lines*.

A `+` before a column's name keeps SQLite from using an index on that column.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from heapq import nsmallest
from itertools import count, groupby
from operator import itemgetter
from sqlite3 import Connection, Cursor
from typing import TypeVar

from hemory._backends.blocks import (
    COARSE_BUCKET_BITS,
    COLUMNS,
    FEW_PERIODS,
    LONGEST,
    SERIAL_BITS,
    Block,
    FoldedBlock,
    Rollup,
    id_range,
    inside,
    period_of,
    period_range,
    periods,
)
from hemory._backends.database import BlockRange, DatabaseTransaction, counts_damaged
from hemory._core.errors import VaultError, how_to_reindex
from hemory._core.text import encodable
from hemory._index.segments import BlobStore
from hemory._storage.damage import reports_damage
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
)
from hemory._storage.protocols import Span

T = TypeVar("T")

# The characters that LIKE treats specially, with U+0001 as its escape character.
_SPECIAL, _ESCAPED = re.compile("[\x01%_]"), "\x01\\g<0>"

# Every line of a block has a key between these two.
_LOWEST_KEY = "(first_ms, recording, first_position)"
_HIGHEST_KEY = "(last_ms, recording, last_position)"


LINES_SCHEMA = """
DROP TABLE IF EXISTS counts;
CREATE TABLE counts (
    level INTEGER NOT NULL, bucket INTEGER NOT NULL, line_count INTEGER NOT NULL,
    PRIMARY KEY (level, bucket)) WITHOUT ROWID;
DROP TABLE IF EXISTS amounts;
CREATE TABLE amounts (
    recording INTEGER NOT NULL, voice INTEGER NOT NULL, ms INTEGER NOT NULL,
    line_count INTEGER NOT NULL, chars INTEGER NOT NULL,
    PRIMARY KEY (ms, recording, voice)) WITHOUT ROWID;
DROP TABLE IF EXISTS talk;
CREATE TABLE talk (
    voice INTEGER NOT NULL, period INTEGER NOT NULL, recording INTEGER NOT NULL,
    line_count INTEGER NOT NULL, first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL,
    PRIMARY KEY (voice, period, recording)) WITHOUT ROWID;
CREATE INDEX talk_by_period ON talk (period, first_ms, last_ms, line_count);
CREATE INDEX talk_by_recording ON talk (recording);
CREATE INDEX talk_by_voice ON talk (voice, last_ms, recording);
DROP TABLE IF EXISTS samples;
CREATE TABLE samples (
    voice INTEGER NOT NULL, period INTEGER NOT NULL, recording INTEGER NOT NULL,
    position INTEGER NOT NULL, length INTEGER NOT NULL, spoken_ms INTEGER NOT NULL,
    PRIMARY KEY (period, recording, voice, position)) WITHOUT ROWID;
CREATE INDEX samples_by_recording ON samples (recording);
CREATE INDEX samples_by_length ON samples (voice, length DESC, spoken_ms);
DROP TABLE IF EXISTS totals;
CREATE TABLE totals (
    voice INTEGER PRIMARY KEY, line_count INTEGER NOT NULL, recordings INTEGER NOT NULL,
    last_ms INTEGER NOT NULL, last_recording INTEGER NOT NULL);
"""
_INSERT_BLOCK = f"INSERT INTO blocks VALUES ({', '.join('?' * len(Block._fields))})"


class LineTransaction(DatabaseTransaction):
    """The half of `sqlite_transaction.Transaction` that reads and writes lines."""

    def __init__(self, db: Connection, blobs: BlobStore, *, is_indexed: bool) -> None:
        super().__init__(blobs, is_indexed=is_indexed)
        self._db = db
        self._scans = ExitStack()
        self._edges: dict[Selection, list[StoredLine]] = {}  # by window

    def close(self) -> None:
        """End the scans that were not read to the end. Each would keep its snapshot alive."""
        self._scans.close()

    # Blocks.

    def _blocks_in(self, spans: Sequence[Span]) -> list[list[Block]]:
        reaches_in = "recording = ? AND last_position BETWEEN ? AND ? AND first_position < ?"
        return [
            _blocks_where(self._db, reaches_in, recording, start, self._last_in_reach(stop), stop)
            for recording, start, stop in spans
        ]

    def _blocks_at(
        self, ranges: Sequence[BlockRange], keywords: Sequence[str], reverse: bool
    ) -> Iterator[Block]:
        has_keyword, patterns = _keyword_condition(keywords)
        there = "recording = ? AND last_position >= ? AND last_position < ? AND +id BETWEEN ? AND ?"
        condition = f"{there} AND {has_keyword}"
        # A period's blocks are read only when the caller gets to them.
        for period, group in groupby(ranges, itemgetter(0)):
            rest: list[int | str] = [*id_range(period, period), *patterns]
            blocks = []
            for _, recording, start, stop in group:
                blocks += _blocks_where(self._db, condition, recording, start, stop, *rest)
            yield from sorted(blocks, key=lambda block: block.begins_at(reverse))

    def _walk(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[Block]:
        """Give the blocks that may have a selected line, in order of the key at which each begins.

        SQLite returns blocks by id, and so by period. Blocks overlap only within a period, so they
        are sorted here one period at a time. A caller that stops early thus reads only the blocks
        that it takes, and the query's rows for the rest of that period.
        """
        condition, parameters = _may_have_hits(self._db, selection, keywords)
        begins = "-last_ms, -recording, -last_position" if reverse else _LOWEST_KEY.strip("()")
        # Matching keywords reads the text anyway, so select whole blocks then, and otherwise ids.
        columns, table = (COLUMNS, "blocks") if keywords else ("id", "extents")
        sql = (
            f"SELECT {begins}, {columns} FROM {table} WHERE {condition}"
            f" ORDER BY id {'DESC' if reverse else 'ASC'}"
        )
        rows = self._scanning(sql, parameters)
        # A row is the three parts of the sort key, and then the block, which starts with its id.
        for _, of_period in groupby(rows, key=lambda row: row[3] >> SERIAL_BITS):
            for row in sorted(of_period):
                block = row[3:]
                yield Block._make(block) if keywords else _block_with_id(self._db, block[0])

    def _walk_folded(self, selection: Selection, keywords: Sequence[str]) -> Iterator[FoldedBlock]:
        """Give the blocks of `_walk` in any order. Reading text as bytes saves decoding it."""
        condition, parameters = _may_have_hits(self._db, selection, keywords)
        as_bytes = "CAST(coalesce(folded, text) AS BLOB)"
        columns = f"recording, last_position, first_ms, last_ms, {as_bytes}"
        sql = f"SELECT {columns} FROM blocks WHERE {condition}"
        for recording, last_position, first_ms, last_ms, text in self._scanning(sql, parameters):
            yield recording, last_position, first_ms, last_ms, text.lower()

    def _scanning(self, sql: str, parameters: Sequence[int | str]) -> Cursor:
        """Start a query that may not be read to its end, and so has to be ended by `close`."""
        return self._scans.enter_context(closing(self._db.execute(sql, parameters)))

    def _swap_blocks(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        self._db.executemany("DELETE FROM blocks WHERE id = ?", [[block.id] for block in old])
        the_next = "SELECT max(id) + 1 FROM blocks WHERE id BETWEEN ? AND ?"
        ids = {}  # for each period, its unused ids in order
        for period in {block.period for block in new}:
            first, last = id_range(period, period)
            ids[period] = count(self._db.execute(the_next, (first, last)).fetchone()[0] or first)
        self._db.executemany(_INSERT_BLOCK, [(next(ids[each.period]), *each[1:]) for each in new])
        self._edges.clear()

    # Running counts.

    def _count(self, changes: Sequence[tuple[int, int, int]]) -> None:
        """Add each `(level, bucket, change)` to the running counts, and drop buckets that empty."""
        self._db.executemany(
            "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT (level, bucket)"
            " DO UPDATE SET line_count = line_count + excluded.line_count",
            changes,
        )
        for level, bucket, change in changes:
            if change < 0:
                emptied = "DELETE FROM counts WHERE (level, bucket, line_count) = (?, ?, 0)"
                self._db.execute(emptied, (level, bucket))

    def _add_amounts(self, changes: Sequence[Amount]) -> None:
        self._db.executemany(
            "INSERT INTO amounts VALUES (?, ?, ?, ?, ?) ON CONFLICT (ms, recording, voice) DO"
            " UPDATE SET line_count = line_count + excluded.line_count,"
            " chars = chars + excluded.chars",
            changes,
        )
        self._db.executemany(
            "DELETE FROM amounts WHERE (recording, voice, ms, line_count) = (?, ?, ?, 0)",
            [(recording, voice, ms) for recording, voice, ms, lines, _ in changes if lines < 0],
        )

    def _amounts_between(self, start_ms: int, stop_ms: int) -> Iterable[Amount]:
        query = "SELECT * FROM amounts WHERE ms >= ? AND ms < ?"
        return self._db.execute(query, (start_ms, stop_ms)).fetchall()

    @reports_damage
    def count_before(self, key: LineKey) -> int:
        """Count the lines with a lower key. Only the blocks that straddle the key are unpacked."""
        if key == BEFORE_ALL:  # where most searches start
            return 0
        period = period_of(key[0])
        coarse = period >> COARSE_BUCKET_BITS
        ids = id_range(period, period)
        (whole,) = self._db.execute(
            "SELECT (SELECT total(line_count) FROM counts"
            f" WHERE level = {COARSE_BUCKET_BITS} AND bucket < ?)"
            " + (SELECT total(line_count) FROM counts"
            "    WHERE level = 0 AND bucket >= ? AND bucket < ?)"
            " + (SELECT total(line_count) FROM extents"
            f"    WHERE id BETWEEN ? AND ? AND {_HIGHEST_KEY} < (?, ?, ?))",
            (coarse, coarse << COARSE_BUCKET_BITS, period, *ids, *key),
        ).fetchone()
        around = f"id BETWEEN ? AND ? AND {_LOWEST_KEY} < (?, ?, ?) AND {_HIGHEST_KEY} >= (?, ?, ?)"
        blocks = _blocks_by_extent(self._db, around, *ids, *key, *key)
        return int(whole) + sum(line < key for block in blocks for line in block.lines())

    @reports_damage
    def key_at(self, index: int) -> LineKey:
        """Give the key of the line with `index` lines before it: the inverse of `count_before`."""
        coarse, index = _bucket_holding(self._db, COARSE_BUCKET_BITS, 0, index)
        period, index = _bucket_holding(self._db, 0, coarse << COARSE_BUCKET_BITS, index)
        ids = id_range(period, period)
        rows = self._db.execute(
            "SELECT first_ms, recording, first_position, last_ms, recording, last_position,"
            " line_count FROM extents WHERE id BETWEEN ? AND ?",
            ids,
        ).fetchall()
        extents = [(row[:3], row[3:6], row[6]) for row in rows]
        lowest = sorted((low_key, size) for low_key, _, size in extents)
        highest = sorted((high_key, size) for _, high_key, size in extents)
        # Bound the wanted key: `earliest` assumes that all lines of a block have the block's lowest
        # key, and `latest` that they have its highest. Only blocks in that range are read.
        earliest, latest = _locate(lowest, index)[0], _locate(highest, index)[0]
        index -= sum(size for key, size in highest if key < earliest)
        around = (
            f"id BETWEEN ? AND ? AND {_LOWEST_KEY} <= (?, ?, ?) AND {_HIGHEST_KEY} >= (?, ?, ?)"
        )
        blocks = _blocks_by_extent(self._db, around, *ids, *latest, *earliest)
        return key_of(sorted(line for block in blocks for line in block.lines())[index])

    # Rollups.

    def _add_rollups(
        self, rollups: Sequence[Rollup], samples: Sequence[StoredLine], *, has_earlier: bool
    ) -> None:
        """Add the rollups and samples of new lines of one recording, and update `totals`.

        Pass `has_earlier` if the recording may have samples already. Each rollup's old and new
        samples are then trimmed to the longest `SAMPLE_SIZE`.
        """
        names = ("voice", "period", "recording", "lines", "first", "last")
        rows = [dict(zip(names, rollup, strict=True)) for rollup in rollups]
        # A voice has one rollup per period. Only one of them may add 1 to `totals.recordings`.
        one_of_each = {each["voice"]: each for each in rows}
        self._db.executemany(
            "INSERT INTO totals VALUES (:voice, :lines, :counts AND NOT EXISTS (SELECT 1 FROM talk"
            " INDEXED BY talk_by_recording WHERE recording = :recording AND voice = :voice), :last,"
            " :recording)"
            " ON CONFLICT (voice) DO UPDATE SET line_count = line_count + :lines,"
            " recordings = recordings + excluded.recordings, last_ms = max(last_ms, :last),"
            " last_recording ="
            " iif((:last, :recording) > (last_ms, last_recording), :recording, last_recording)",
            [each | {"counts": one_of_each[each["voice"]] is each} for each in rows],
        )
        self._db.executemany(
            "INSERT INTO talk VALUES (:voice, :period, :recording, :lines, :first, :last)"
            " ON CONFLICT (voice, period, recording) DO UPDATE"
            " SET line_count = line_count + :lines, first_ms = min(first_ms, :first),"
            " last_ms = max(last_ms, :last)",
            rows,
        )
        self._db.executemany(
            "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?)", map(sample_row, samples)
        )
        same_rollup = "voice = :voice AND period = :period AND recording = :recording"
        self._db.executemany(
            f"DELETE FROM samples WHERE {same_rollup} AND position NOT IN"
            f" (SELECT position FROM samples WHERE {same_rollup} {LONGEST})",
            rows if has_earlier else [],
        )

    def _rollups(self, recording: int, voice: int) -> tuple[list[Rollup], list[int]]:
        theirs = f"WHERE recording = {recording:d} AND +voice = {voice:d}"
        positions = self._db.execute(f"SELECT position FROM samples {theirs}").fetchall()
        rollups = self._db.execute(f"SELECT * FROM talk {theirs}").fetchall()
        return rollups, [position for (position,) in positions]

    def _drop_rollups(self, recording: int, voice: int | None = None) -> None:
        """Delete rollups and samples of a recording, or of one voice in it, and update `totals`."""
        chosen = f"recording = {recording:d}" + (
            "" if voice is None else f" AND +voice = {voice:d}"
        )
        said = f"SELECT sum(line_count), voice FROM talk WHERE {chosen} GROUP BY +voice"
        leaving = self._db.execute(said).fetchall()
        self._db.execute(f"DELETE FROM talk WHERE {chosen}")
        self._db.execute(f"DELETE FROM samples WHERE {chosen}")
        for line_count, each in leaving:
            last = self._db.execute(
                "SELECT last_ms, recording FROM talk WHERE voice = ?"
                " ORDER BY last_ms DESC, recording DESC LIMIT 1",
                [each],
            ).fetchone()
            if last is None:
                self._db.execute("DELETE FROM totals WHERE voice = ?", [each])
            else:
                self._db.execute(
                    "UPDATE totals SET line_count = line_count - ?, recordings = recordings - 1,"
                    " last_ms = ?, last_recording = ? WHERE voice = ?",
                    [line_count, *last, each],
                )

    # What voices said.

    @reports_damage
    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        return list(map(self._tally, selections))

    @reports_damage
    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        return list(map(self._longest, selections))

    def _tally(self, selection: Selection) -> Tally:
        """Count the selected lines and their recordings, and find the last line's time."""
        voices = selection.voices or frozenset()
        if len(voices) == 1 and selection == Selection(voices=voices):
            rows = self._db.execute("SELECT * FROM totals WHERE voice = ?", [*voices]).fetchall()
            if not rows:
                return Tally(0, 0, None)
            _, line_count, recording_count, last_ms, last_recording = rows[0]
            return Tally(line_count, recording_count, (last_ms, last_recording))
        rows = self._db.execute(
            f"SELECT last_ms, recording, line_count {_rollups_of(selection)}"
            f" AND {inside(selection, 'first_ms', 'last_ms')}"
        ).fetchall()
        rows += [(line.spoken_ms, line.recording, 1) for line in self._edge_lines(selection)]
        if not rows:
            return Tally(0, 0, None)
        _, recordings, counts = zip(*rows, strict=True)
        last_ms, last_recording, _ = max(rows)
        return Tally(sum(counts), len(set(recordings)), (last_ms, last_recording))

    def _longest(self, selection: Selection) -> list[StoredLine]:
        """Give the longest selected lines, out of the stored samples and the edge lines."""
        first_period, last_period = period_range(selection)
        if selection.recording is not None:
            rows_of = "INDEXED BY samples_by_recording WHERE "
        elif last_period - first_period > FEW_PERIODS:
            rows_of = "INDEXED BY samples_by_length WHERE "
        else:
            rows_of = "WHERE +"  # `+voice` stops SQLite using an index on it, so it goes by period
        rows = self._db.execute(
            f"SELECT recording, position, position + 1 FROM samples {rows_of}{_chosen(selection)}"
            f" AND {inside(selection, 'spoken_ms', 'spoken_ms')} {LONGEST}"
        ).fetchall()
        if not all(samples := self.line_ranges(rows)):
            raise VaultError(f"the vault's samples are damaged; {how_to_reindex()} rebuilds them")
        lines = set(self._edge_lines(selection)).union(*samples)
        return nsmallest(SAMPLE_SIZE, lines, key=longest_first)

    def _heard_in(self, selection: Selection) -> set[tuple[int, int]]:
        """Give the `(period, recording)` of each rollup that the selection touches."""
        return set(self._db.execute(f"SELECT period, recording {_rollups_of(selection)}"))

    @reports_damage
    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterator[HeardVoice]:
        """Give each voice that speaks between two keys, with its person and its count of lines."""
        spoken = "totals" if (start, stop) == (BEFORE_ALL, AFTER_ALL) else self._totals(start, stop)
        rows = self._db.execute(
            f"SELECT voice, person, dismissed, line_count, last_ms FROM {spoken}"
            " CROSS JOIN voices ON number = voice"
        ).fetchall()
        for _, _, _, line_count, last_ms in rows:
            if type(line_count) is not int or type(last_ms) is not int:
                raise TypeError("a count or a time is no number")  # which is reported as damage
        return map(HeardVoice._make, rows)

    def _totals(self, start: LineKey, stop: LineKey) -> str:
        """Write a subquery like the table `totals`, for only the lines between two keys."""
        window = Selection(start, stop)
        parts = (
            "SELECT voice, line_count, last_ms FROM talk INDEXED BY talk_by_period"
            f" WHERE {periods(window)} AND {inside(window, 'first_ms', 'last_ms')}"
        )
        times = defaultdict(list)
        for line in self._edge_lines(window):
            times[line.voice or 0].append(line.spoken_ms)
        if times:
            edges = ",".join(listed([voice, len(ms), max(ms)]) for voice, ms in times.items())
            parts += f" UNION ALL SELECT * FROM (VALUES {edges})"
        sums = "voice, sum(line_count) line_count, max(last_ms) last_ms"
        return f"(SELECT {sums} FROM ({parts}) GROUP BY voice)"

    def _edge_lines(self, selection: Selection) -> list[StoredLine]:
        """Give the selected lines whose rollup is not wholly inside the selection's window."""
        window = Selection(selection.start, selection.stop)
        if window not in self._edges:
            self._edges[window] = list(self._read_edges(window))
        return selection.among(self._edges[window])

    def _read_edges(self, window: Selection) -> Iterator[StoredLine]:
        """Find the rollups that the window's start or end cuts, and read their lines inside it."""
        first_ms, last_ms = window.start[0], window.stop[0]
        reaches_in = "last_ms >= ? AND first_ms <= ?"
        cut = defaultdict(set)
        for voice, period, recording in self._db.execute(
            "SELECT voice, period, recording FROM talk INDEXED BY talk_by_period WHERE period IN"
            f" (?, ?) AND {reaches_in} AND NOT ({inside(window, 'first_ms', 'last_ms')})",
            (*period_range(window), first_ms, last_ms),
        ).fetchall():
            cut[period, recording].add(voice)
        for (period, recording), voices in cut.items():
            condition = f"id BETWEEN ? AND ? AND recording = ? AND {reaches_in}"
            parameters = (*id_range(period, period), recording, first_ms, last_ms)
            for block in _blocks_by_extent(self._db, condition, *parameters):
                yield from (line for line in window.among(block.lines()) if line.voice in voices)


def _rollups_of(selection: Selection) -> str:
    """Write the FROM and WHERE clauses for the rollups that a selection touches."""
    index = "" if selection.recording is None else "INDEXED BY talk_by_recording"
    return f"FROM talk {index} WHERE {_chosen(selection)}"


def _chosen(selection: Selection) -> str:
    """Write the condition that a row has one of the selection's voices, recording and periods."""
    recording = "" if selection.recording is None else f" AND recording = {selection.recording:d}"
    # Without voices, write `IN (0)`, which matches no row. SQLite can see that `IN ()` is false,
    # and would then refuse the query's `INDEXED BY`.
    return f"voice IN {listed(selection.voices or [0])} AND {periods(selection)}{recording}"


def _blocks_where(db: Connection, condition: str, *parameters: int | str) -> list[Block]:
    rows = db.execute(f"SELECT {COLUMNS} FROM blocks WHERE {condition}", parameters).fetchall()
    return list(map(Block._make, rows))


def _blocks_by_extent(db: Connection, condition: str, *parameters: int) -> list[Block]:
    """Find blocks by the narrow view `extents`, without reading the text of the others."""
    return _blocks_where(db, f"id IN (SELECT id FROM extents WHERE {condition})", *parameters)


def _block_with_id(db: Connection, id: int) -> Block:
    blocks = _blocks_where(db, "id = ?", id)
    if not blocks:
        raise VaultError(f"the vault's index of blocks is damaged; {how_to_reindex()} rebuilds it")
    return blocks[0]


def every_block(db: Connection) -> Iterator[Block]:
    """All blocks by id, a batch at a time, so that the caller may write in between."""
    last_id = -1
    while batch := _blocks_where(db, "id > ? ORDER BY id LIMIT 200", last_id):
        yield from batch
        last_id = batch[-1].id


def listed(numbers: Iterable[int]) -> str:
    """Write integers out for `IN`, since there may be more than SQLite allows parameters."""
    return f"({','.join(format(number, 'd') for number in numbers)})"


def _may_have_hits(
    db: Connection, selection: Selection, keywords: Sequence[str]
) -> tuple[str, list[int | str]]:
    """Write the condition that a block may have a selected hit, and give its parameters."""
    conditions = f"{_HIGHEST_KEY} >= (?, ?, ?) AND {_LOWEST_KEY} < (?, ?, ?) AND id BETWEEN ? AND ?"
    low, high = id_range(*period_range(selection))
    if selection.recording is not None:
        conditions += f" AND +recording = {selection.recording:d}"
        ends = "SELECT min(+id), max(+id) FROM blocks WHERE recording = ?"
        first, last = db.execute(ends, [selection.recording]).fetchone()
        low, high = max(low, first or 0), min(high, last or -1)
    has_keyword, patterns = _keyword_condition(keywords)
    parameters: list[int | str] = [*patterns, *selection.start, *selection.stop, low, high]
    return f"{has_keyword} AND {conditions}", parameters


def _keyword_condition(keywords: Sequence[str]) -> tuple[str, list[str]]:
    """Write the condition that a block has one of the keywords, and give its parameters.

    Ruling a block out in SQL is several times cheaper than handing it to Python.
    """
    like = "coalesce(folded, text) LIKE ? ESCAPE char(1)"
    patterns = [f"%{_SPECIAL.sub(_ESCAPED, encodable(keyword))}%" for keyword in keywords]
    return f"({' OR '.join([like] * len(keywords)) or 'true'})", patterns


def _bucket_holding(db: Connection, level: int, first_bucket: int, index: int) -> tuple[int, int]:
    """Skip `index` lines, starting at `first_bucket`. Give the next line's bucket and offset."""
    most = -1 if level else 1 << COARSE_BUCKET_BITS  # -1 is no limit
    rows = db.execute(
        "SELECT bucket, line_count FROM counts WHERE level = ? AND bucket >= ?"
        " ORDER BY bucket LIMIT ?",
        (level, first_bucket, most),
    ).fetchall()
    return _locate(rows, index)


def _locate(groups: list[tuple[T, int]], index: int) -> tuple[T, int]:
    """Which `(name, size)` group holds the item with that index, and its index there."""
    for name, size in groups:
        if index < size:
            return name, index
        index -= size
    raise counts_damaged()


def sample_row(line: StoredLine) -> tuple[int | None, ...]:
    period = period_of(line.spoken_ms)
    return line.voice, period, line.recording, line.position, len(line.text), line.spoken_ms
