"""One open SQLite transaction, as the reader and writer that the rest of hemory uses.

`Transaction` supplies the SQL that `DatabaseTransaction` leaves abstract. The queries about lines
are in `sqlite_lines`. This module has those about records, and about two derived tables: `names`,
which finds a person by case-folded name without reading every person, and `shelf`, the blob store
that holds the index of words.

Lines are stored in *blocks*. A block is a row with the lines of one *chunk* (32 consecutive lines
of a recording) that begin in one *period* (about 4.7 hours). `blocks.py` has the details.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from heapq import nlargest
from itertools import count, groupby, product, starmap
from operator import attrgetter, itemgetter
from sqlite3 import Connection
from typing import cast, get_args

from attrs import evolve, fields

from hemory._backends import sqlite_lines
from hemory._backends.blocks import Block, FoldedBlock, Rollup, id_range
from hemory._backends.database import BlockRange, DatabaseTransaction, last_of_chunk
from hemory._backends.sqlite_lines import (
    VoiceQueries,
    blocks_where,
    keyword_condition,
    listed,
    walk,
    walk_folded,
)
from hemory._backends.sqlite_schema import run_script
from hemory._backends.tables import FIELDS, TABLES
from hemory._core.errors import VaultError, how_to_reindex
from hemory._core.text import fold
from hemory._storage.damage import reports_damage
from hemory._storage.lines import (
    UNTIMED_MS,
    Amount,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    listing_key,
)
from hemory._storage.protocols import NO_LIMIT, R, Span
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    TranscriptRecord,
)

_BATCH = 500  # values in one query, well under SQLite's limit on parameters


def select(db: Connection, kind: type[R], clauses: str, *parameters: object) -> list[R]:
    """Read the records that some SQL clauses choose, and raise if a value has the wrong type."""
    sql = f"SELECT {', '.join(FIELDS[kind])} FROM {TABLES[kind]} {clauses}"
    rows = db.execute(sql, parameters).fetchall()
    # SQLite lets any column hold any type, and one flipped bit can change which it is.
    if not _ROW_TYPES[kind].issuperset([tuple(map(type, row)) for row in rows]):
        raise VaultError(f"a row of the table {TABLES[kind]} is damaged; restore a backup")
    return list(starmap(kind, rows))


def find(db: Connection, kind: type[R], field: str, values: Collection[object]) -> list[R]:
    """Read the records whose field has one of the values, in order of number."""
    if field != "number" and field not in kind.LOOKUPS:
        raise ValueError(f"{kind.__name__} is not looked up by {field!r}")
    distinct = list(set(values))
    found = []
    for start in range(0, len(distinct), _BATCH):
        batch = distinct[start : start + _BATCH]
        found += select(db, kind, f"WHERE {field} IN ({','.join('?' * len(batch))})", *batch)
    if not set(map(attrgetter(field), found)).issubset(distinct):
        raise VaultError(
            f"an index of the table {TABLES[kind]} is damaged; {how_to_reindex()} rebuilds it"
        )
    return sorted(found, key=attrgetter("number"))


def newest(
    db: Connection, kind: type[R], start_ms: int | None, before: tuple[int, int], limit: int
) -> list[R]:
    """List one kind of transcript, newest first, whose `(started_ms, number)` is below `before`.

    With `start_ms`, only those that last until then are listed. Without it, up to `limit` chats
    that have no time follow the others, so the caller has to cut the list to `limit`.
    """
    conditions, order = "(started_ms, number) < (?, ?)", "started_ms DESC, number DESC LIMIT ?"
    if start_ms is None:
        timed = select(db, kind, f"WHERE {conditions} ORDER BY {order}", *before, limit)
        below = before[1] if before[0] <= UNTIMED_MS else 2**62  # above every number
        untimed = f"WHERE started_ms IS NULL AND number < ? ORDER BY {order}"
        return timed + select(db, kind, untimed, below, limit)
    # A transcript that lasts until `start_ms` began at most the longest duration before it. That
    # bound lets the scan of the index stop early.
    longest = f"(SELECT max(ended_ms - started_ms) FROM {TABLES[kind]})"
    conditions += f" AND started_ms >= ? - {longest} AND ended_ms >= ?"
    return select(
        db, kind, f"WHERE {conditions} ORDER BY {order}", *before, start_ms, start_ms, limit
    )


def in_batches(db: Connection, kind: type[R]) -> Iterable[R]:
    """Give all records of a kind, with only one batch in memory at a time."""
    last = -1
    while batch := select(db, kind, f"WHERE number > ? ORDER BY number LIMIT {_BATCH}", last):
        yield from batch
        last = batch[-1].number


def _upsert(table: str, columns: list[str]) -> str:
    # Not REPLACE, which would quietly delete a row that clashes on another unique column.
    return (
        f"INSERT INTO {table} ({', '.join(columns)})"
        f" VALUES ({', '.join('?' * len(columns))}) ON CONFLICT (number)"
        f" DO UPDATE SET {', '.join(f'{column} = excluded.{column}' for column in columns[1:])}"
    )


def _row_types(kind: type[Record]) -> set[tuple[type, ...]]:
    """Every combination of types that a sound row can have. SQLite stores a bool as an int."""
    choices = [get_args(each.type) or [each.type] for each in fields(kind)]
    return {tuple(int if each is bool else each for each in row) for row in product(*choices)}


_ROW_TYPES = {kind: _row_types(kind) for kind in TABLES}
_UPSERTS = {kind: _upsert(table, FIELDS[kind]) for kind, table in TABLES.items()}


# The table of folded names.

_NAMES_SCHEMA = """
DROP TABLE IF EXISTS names;
CREATE TABLE names (person INTEGER PRIMARY KEY, folded TEXT NOT NULL);
CREATE INDEX names_by_folded ON names (folded);
"""


def rebuild_names(db: Connection) -> None:
    run_script(db, _NAMES_SCHEMA)
    _put_names(db, select(db, PersonRecord, ""))


def name_rows(people: Iterable[PersonRecord]) -> list[tuple[int, str]]:
    return [(person.number, fold(person.name)) for person in people]


def _put_names(db: Connection, people: Iterable[PersonRecord]) -> None:
    db.executemany("REPLACE INTO names VALUES (?, ?)", name_rows(people))


# The blob store.

BLOBS_SCHEMA = """
DROP TABLE IF EXISTS shelf;
CREATE TABLE shelf (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
"""


class TableBlobStore:
    """The numbered rows of bytes in which `inverted_index` keeps the index of words."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def fetch(self, numbers: Collection[int]) -> dict[int, bytes]:
        query = "SELECT number, body FROM shelf WHERE number IN (SELECT value FROM json_each(?))"
        return dict(self._db.execute(query, [str(list(numbers))]))

    def store(self, rows: Mapping[int, bytes]) -> None:
        self._db.executemany("REPLACE INTO shelf VALUES (?, ?)", rows.items())

    def discard(self, first: int, last: int) -> None:
        self._db.execute("DELETE FROM shelf WHERE number BETWEEN ? AND ?", (first, last))


_INSERT_BLOCK = f"INSERT INTO blocks VALUES ({', '.join('?' * len(Block._fields))})"


class Transaction(DatabaseTransaction):
    """The reader and writer for one transaction on a connection.

    Its base classes document the methods. `zone_override` is the time zone that a read-only vault
    was opened with, if any. It is reported in place of the time zone in the stored settings.
    """

    def __init__(
        self, db: Connection, zone_override: str | None = None, *, is_indexed: bool
    ) -> None:
        super().__init__(TableBlobStore(db), is_indexed=is_indexed)
        self._db = db
        self._zone_override = zone_override
        self._voice_queries = VoiceQueries(db, self)
        self._scans = ExitStack()
        # `SQLiteVault.write` reads these to decide whether to wipe the files after the commit.
        self.is_erasing = False  # the call is an erasure, even if it finds nothing to erase
        self.has_erased = False

    def close(self) -> None:
        """End the scans that were not read to the end. Each would keep its snapshot alive."""
        self._scans.close()

    def all(self, kind: type[R]) -> list[R]:
        found = select(self._db, kind, "ORDER BY number")
        if kind is SettingsRecord and self._zone_override:
            stored = cast(list[SettingsRecord], found) or [SettingsRecord()]
            return [cast(R, evolve(stored[0], timezone=self._zone_override))]
        return found

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        return find(self._db, kind, field, values)

    @reports_damage
    def count_before(self, key: LineKey) -> int:
        return sqlite_lines.count_before(self._db, key)

    @reports_damage
    def key_at(self, index: int) -> LineKey:
        return sqlite_lines.key_at(self._db, index)

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> list[TranscriptRecord]:
        found: list[TranscriptRecord] = []
        for kind in (RecordingRecord, ConversationRecord):
            found += newest(self._db, kind, start_ms, before, limit)
        return nlargest(limit, found, listing_key)

    @reports_damage
    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        return list(map(self._voice_queries.tally, selections))

    @reports_damage
    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        return list(map(self._voice_queries.longest, selections))

    @reports_damage
    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        return self._voice_queries.heard_voices(start, stop)

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> list[RecordingRecord]:
        return select(
            self._db,
            RecordingRecord,
            f"WHERE number IN (SELECT recording FROM talk WHERE voice IN {listed(voices)})"
            " AND (started_ms, number) < (?, ?) ORDER BY started_ms DESC, number DESC LIMIT ?",
            *before,
            limit,
        )

    @reports_damage
    def people_named(self, folded_names: Collection[str]) -> Sequence[PersonRecord]:
        if not self._is_indexed:
            return super().people_named(folded_names)
        query = "SELECT person FROM names WHERE folded = ?"
        numbers = [number for name in folded_names for (number,) in self._db.execute(query, [name])]
        return find(self._db, PersonRecord, "number", numbers)

    def some_labels(self, voices: Collection[int], most: int) -> list[LabelRecord]:
        clauses = "WHERE voice = ? LIMIT ?"
        return [
            label
            for voice in voices
            for label in select(self._db, LabelRecord, clauses, voice, most)
        ]

    def message_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[MessageRecord]]:
        clauses = "WHERE conversation = ? AND position >= ? AND position < ? ORDER BY position"
        return [select(self._db, MessageRecord, clauses, *each) for each in ranges]

    def begin_erasing(self) -> None:
        self.is_erasing = True

    def leave_no_trace(self) -> None:
        self.is_erasing = self.has_erased = True

    def _blocks_in(self, spans: Sequence[Span]) -> list[list[Block]]:
        reaches_in = "recording = ? AND last_position BETWEEN ? AND ? AND first_position < ?"
        found = []
        for recording, start, stop in spans:
            # In a vault that is not indexed, a block may reach far beyond its chunk.
            last = last_of_chunk(stop if self._is_indexed else NO_LIMIT)
            found.append(blocks_where(self._db, reaches_in, recording, start, last, stop))
        return found

    def _blocks_at(
        self, ranges: Sequence[BlockRange], keywords: Sequence[str], reverse: bool
    ) -> Iterator[Block]:
        has_keyword, patterns = keyword_condition(keywords)
        there = "recording = ? AND last_position >= ? AND last_position < ? AND +id BETWEEN ? AND ?"
        condition = f"{there} AND {has_keyword}"
        # A period's blocks are read only when the caller gets to them.
        for period, group in groupby(ranges, itemgetter(0)):
            rest: list[int | str] = [*id_range(period, period), *patterns]
            blocks = []
            for _, recording, start, stop in group:
                blocks += blocks_where(self._db, condition, recording, start, stop, *rest)
            yield from sorted(blocks, key=lambda block: block.begins_at(reverse))

    def _walk(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[Block]:
        return self._scans.enter_context(closing(walk(self._db, selection, keywords, reverse)))

    def _walk_folded(self, selection: Selection, keywords: Sequence[str]) -> Iterable[FoldedBlock]:
        return self._scans.enter_context(closing(walk_folded(self._db, selection, keywords)))

    def _heard_in(self, selection: Selection) -> set[tuple[int, int]]:
        return self._voice_queries.heard_in(selection)

    def _swap_blocks(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        self._db.executemany("DELETE FROM blocks WHERE id = ?", [[block.id] for block in old])
        the_next = "SELECT max(id) + 1 FROM blocks WHERE id BETWEEN ? AND ?"
        ids = {}  # for each period, its unused ids in order
        for period in {block.period for block in new}:
            first, last = id_range(period, period)
            ids[period] = count(self._db.execute(the_next, (first, last)).fetchone()[0] or first)
        self._db.executemany(_INSERT_BLOCK, [(next(ids[each.period]), *each[1:]) for each in new])
        self._voice_queries = VoiceQueries(self._db, self)  # drop its cache of lines, now stale

    def _count(self, changes: Sequence[tuple[int, int, int]]) -> None:
        sqlite_lines.adjust(self._db, changes)

    def _add_amounts(self, changes: Sequence[Amount]) -> None:
        sqlite_lines.add_amounts(self._db, changes)

    def _amounts_between(self, start_ms: int, stop_ms: int) -> Iterable[Amount]:
        query = "SELECT * FROM amounts WHERE ms >= ? AND ms < ?"
        return self._db.execute(query, (start_ms, stop_ms)).fetchall()

    def _add_rollups(
        self,
        rollups: Sequence[Rollup],
        samples: Sequence[tuple[int, StoredLine]],
        *,
        has_earlier: bool,
    ) -> None:
        sqlite_lines.add_rollups(self._db, rollups, samples, has_earlier)

    def _rollups(self, recording: int, voice: int) -> tuple[list[Rollup], list[int]]:
        theirs = f"WHERE recording = {recording:d} AND +voice = {voice:d}"
        positions = self._db.execute(f"SELECT position FROM samples {theirs}").fetchall()
        rollups = self._db.execute(f"SELECT * FROM talk {theirs}").fetchall()
        return rollups, [position for (position,) in positions]

    def _drop_rollups(self, recording: int, voice: int | None = None) -> None:
        sqlite_lines.drop_rollups(self._db, recording, voice)

    def _put(self, kind: type[R], records: Sequence[R]) -> None:
        self._db.executemany(_UPSERTS[kind], map(attrgetter(*FIELDS[kind]), records))
        if kind is PersonRecord:
            _put_names(self._db, cast(Sequence[PersonRecord], records))

    def _delete(self, kind: type[Record], numbers: Collection[int]) -> None:
        rows = [(number,) for number in numbers]
        self._db.executemany(f"DELETE FROM {TABLES[kind]} WHERE number = ?", rows)
        if kind is PersonRecord:
            self._db.executemany("DELETE FROM names WHERE person = ?", rows)
