"""Records as rows."""

from collections.abc import Collection, Iterable
from itertools import product, starmap
from operator import attrgetter
from sqlite3 import Connection
from typing import get_args

from attrs import fields

from hemory._backends.tables import FIELDS, TABLES
from hemory._storage.lines import UNTIMED_MS
from hemory._storage.protocols import R
from hemory._storage.records import Record
from hemory._values.errors import VaultError

_BATCH = 500  # values in one query, well under SQLite's limit on parameters


def select(db: Connection, kind: type[R], clauses: str, *parameters: object) -> list[R]:
    sql = f"SELECT {', '.join(FIELDS[kind])} FROM {TABLES[kind]} {clauses}"
    rows = db.execute(sql, parameters).fetchall()
    # SQLite lets any column hold any type, and one flipped bit can change which it is.
    if not _ROW_TYPES[kind].issuperset([tuple(map(type, row)) for row in rows]):
        raise VaultError(f"a row of the table {TABLES[kind]} is damaged; restore a backup")
    return list(starmap(kind, rows))


def find(db: Connection, kind: type[R], field: str, values: Collection[object]) -> list[R]:
    if field != "number" and field not in kind.LOOKUPS:
        raise ValueError(f"{kind.__name__} is not looked up by {field!r}")
    distinct = list(set(values))
    found = []
    for start in range(0, len(distinct), _BATCH):
        batch = distinct[start : start + _BATCH]
        found += select(db, kind, f"WHERE {field} IN ({','.join('?' * len(batch))})", *batch)
    if not set(map(attrgetter(field), found)).issubset(distinct):
        raise VaultError(f"an index of the table {TABLES[kind]} is damaged; reindex() rebuilds it")
    return sorted(found, key=lambda record: record.number)


def newest(
    db: Connection, kind: type[R], start_ms: int | None, before: tuple[int, int], limit: int
) -> list[R]:
    """List recordings or conversations as `newest_transcripts` does, and perhaps some more."""
    conditions, order = "(started_ms, number) < (?, ?)", "started_ms DESC, number DESC LIMIT ?"
    if start_ms is None:
        timed = select(db, kind, f"WHERE {conditions} ORDER BY {order}", *before, limit)
        below = before[1] if before[0] <= UNTIMED_MS else 2**62
        untimed = f"WHERE started_ms IS NULL AND number < ? ORDER BY {order}"
        return timed + select(db, kind, untimed, below, limit)
    # Whatever began earlier than the longest one lasts has ended too, so the walk stops there.
    longest = f"(SELECT max(ended_ms - started_ms) FROM {TABLES[kind]})"
    conditions += f" AND started_ms >= ? - {longest} AND ended_ms >= ?"
    return select(
        db, kind, f"WHERE {conditions} ORDER BY {order}", *before, start_ms, start_ms, limit
    )


def put(db: Connection, kind: type[R], records: Iterable[R]) -> None:
    db.executemany(_UPSERTS[kind], map(attrgetter(*FIELDS[kind]), records))


def delete(db: Connection, kind: type[Record], numbers: Iterable[int]) -> None:
    db.executemany(f"DELETE FROM {TABLES[kind]} WHERE number = ?", zip(numbers))


def in_batches(db: Connection, kind: type[R]) -> Iterable[R]:
    """All records of a kind, without holding them all."""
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
