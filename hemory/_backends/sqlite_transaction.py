"""One open SQLite transaction, as the reader and writer that the rest of hemory uses.

`Transaction` supplies the SQL that `DatabaseTransaction` leaves abstract. It inherits the queries
about lines from `sqlite_lines`. This module has those about records, and about two derived tables:
`names`, which finds a person by case-folded name without reading every person, and `shelf`, the
blob store that holds the index of words.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import nlargest
from itertools import product, starmap
from operator import attrgetter
from sqlite3 import Connection
from typing import cast, get_args

from attrs import evolve, fields

from hemory._backends.sqlite_lines import (
    LINES_SCHEMA,
    LineTransaction,
    listed,
)
from hemory._backends.tables import FIELDS, TABLES
from hemory._core.errors import VaultError, how_to_reindex
from hemory._core.text import fold
from hemory._storage.damage import reports_damage
from hemory._storage.lines import (
    UNTIMED_MS,
    listing_key,
)
from hemory._storage.protocols import R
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

_LOOKUPS_SCHEMA = """
DROP TABLE IF EXISTS shelf;
CREATE TABLE shelf (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
DROP TABLE IF EXISTS names;
CREATE TABLE names (person INTEGER PRIMARY KEY, folded TEXT NOT NULL);
CREATE INDEX names_by_folded ON names (folded);
"""
DERIVED_SCHEMA = LINES_SCHEMA + _LOOKUPS_SCHEMA  # empties or creates every derived table


def select(db: Connection, kind: type[R], clauses: str, *parameters: object) -> list[R]:
    """Read the records that some SQL clauses choose, and raise if a value has the wrong type."""
    sql = f"SELECT {', '.join(FIELDS[kind])} FROM {TABLES[kind]} {clauses}"
    rows = db.execute(sql, parameters).fetchall()
    # SQLite lets any column hold any type, and one flipped bit can change which it is.
    if not _ROW_TYPES[kind].issuperset([tuple(map(type, row)) for row in rows]):
        raise VaultError(f"a row of the table {TABLES[kind]} is damaged; restore a backup")
    return list(starmap(kind, rows))


def _newest(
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


def name_rows(people: Iterable[PersonRecord]) -> list[tuple[int, str]]:
    return [(person.number, fold(person.name)) for person in people]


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


class Transaction(LineTransaction):
    """The reader and writer for one transaction on a connection.

    Its base classes document the methods. `zone_override` is the time zone that a read-only vault
    was opened with, if any. It is reported in place of the time zone in the stored settings.
    """

    def __init__(
        self, db: Connection, zone_override: str | None = None, *, is_indexed: bool
    ) -> None:
        super().__init__(db, TableBlobStore(db), is_indexed=is_indexed)
        self._zone_override = zone_override
        # `SQLiteVault.write` reads these to decide whether to wipe the files after the commit.
        self.is_erasing = False  # the call is an erasure, even if it finds nothing to erase
        self.has_erased = False

    def rebuild(self) -> None:
        self._put_names(self.all(PersonRecord))
        super().rebuild()

    def all(self, kind: type[R]) -> list[R]:
        found = select(self._db, kind, "ORDER BY number")
        if kind is SettingsRecord and self._zone_override:
            stored = cast(list[SettingsRecord], found) or [SettingsRecord()]
            return [cast(R, evolve(stored[0], timezone=self._zone_override))]
        return found

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        """Read the records whose field has one of the values, in order of number."""
        if field != "number" and field not in kind.LOOKUPS:
            raise ValueError(f"{kind.__name__} is not looked up by {field!r}")
        distinct = list(set(values))
        found = []
        for start in range(0, len(distinct), _BATCH):
            batch = distinct[start : start + _BATCH]
            marks = ",".join("?" * len(batch))
            found += select(self._db, kind, f"WHERE {field} IN ({marks})", *batch)
        if not set(map(attrgetter(field), found)).issubset(distinct):
            raise VaultError(
                f"an index of the table {TABLES[kind]} is damaged; {how_to_reindex()} rebuilds it"
            )
        return sorted(found, key=attrgetter("number"))

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> list[TranscriptRecord]:
        found: list[TranscriptRecord] = []
        for kind in (RecordingRecord, ConversationRecord):
            found += _newest(self._db, kind, start_ms, before, limit)
        return nlargest(limit, found, listing_key)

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
        return self.find(PersonRecord, "number", numbers)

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

    def _put(self, kind: type[R], records: Sequence[R]) -> None:
        self._db.executemany(_UPSERTS[kind], map(attrgetter(*FIELDS[kind]), records))
        if kind is PersonRecord:
            self._put_names(cast(Sequence[PersonRecord], records))

    def _put_names(self, people: Iterable[PersonRecord]) -> None:
        self._db.executemany("REPLACE INTO names VALUES (?, ?)", name_rows(people))

    def _delete(self, kind: type[Record], numbers: Collection[int]) -> None:
        rows = [(number,) for number in numbers]
        self._db.executemany(f"DELETE FROM {TABLES[kind]} WHERE number = ?", rows)
        if kind is PersonRecord:
            self._db.executemany("DELETE FROM names WHERE person = ?", rows)
