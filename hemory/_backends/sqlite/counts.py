"""Running counts of lines, which make `scanned` cost the same in a vault of any size.

`counts` has the number of lines in each period, and in each era of 128 periods. A rank adds up
the eras before it, at most 127 periods, and the blocks of one period.
"""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import TypeVar

from hemory._backends.blocks import id_range, period_of
from hemory._backends.sqlite.block_reads import (
    HIGHEST_KEY,
    LOWEST_KEY,
    blocks_by_extent,
)
from hemory._backends.summaries import ERA_BITS
from hemory._storage.lines import LineKey
from hemory._values.errors import VaultError

T = TypeVar("T")


SCHEMA = """
DROP TABLE IF EXISTS counts;
CREATE TABLE counts (
    level INTEGER NOT NULL, bucket INTEGER NOT NULL, line_count INTEGER NOT NULL,
    PRIMARY KEY (level, bucket)) WITHOUT ROWID;
"""


def adjust(db: Connection, changes: Sequence[tuple[int, int, int]]) -> None:
    db.executemany(
        "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT (level, bucket)"
        " DO UPDATE SET line_count = line_count + excluded.line_count",
        changes,
    )
    for level, bucket, change in changes:
        if change < 0:
            emptied = "DELETE FROM counts WHERE (level, bucket, line_count) = (?, ?, 0)"
            db.execute(emptied, (level, bucket))


def count_before(db: Connection, key: LineKey) -> int:
    period = period_of(key[0])
    era = period >> ERA_BITS
    ids = id_range(period, period)
    (whole,) = db.execute(
        f"SELECT (SELECT total(line_count) FROM counts WHERE level = {ERA_BITS} AND bucket < ?)"
        " + (SELECT total(line_count) FROM counts WHERE level = 0 AND bucket >= ? AND bucket < ?)"
        " + (SELECT total(line_count) FROM extents"
        f"    WHERE id BETWEEN ? AND ? AND {HIGHEST_KEY} < (?, ?, ?))",
        (era, era << ERA_BITS, period, *ids, *key),
    ).fetchone()
    around = f"id BETWEEN ? AND ? AND {LOWEST_KEY} < (?, ?, ?) AND {HIGHEST_KEY} >= (?, ?, ?)"
    blocks = blocks_by_extent(db, around, *ids, *key, *key)
    return int(whole) + sum(line < key for block in blocks for line in block.lines())


def key_at(db: Connection, index: int) -> LineKey:
    era, index = _bucket_holding(db, ERA_BITS, 0, index)
    period, index = _bucket_holding(db, 0, era << ERA_BITS, index)
    ids = id_range(period, period)
    rows = db.execute(
        "SELECT first_ms, recording, first_position, last_ms, recording, last_position, line_count"
        " FROM extents WHERE id BETWEEN ? AND ?",
        ids,
    ).fetchall()
    lowest = sorted((row[:3], row[6]) for row in rows)
    highest = sorted((row[3:6], row[6]) for row in rows)
    # The line is no earlier than if every block's lines came at its start, and no later than if
    # they all came at its end. Only the blocks that reach between those keys need reading.
    earliest, latest = _locate(lowest, index)[0], _locate(highest, index)[0]
    index -= sum(count for key, count in highest if key < earliest)
    around = f"id BETWEEN ? AND ? AND {LOWEST_KEY} <= (?, ?, ?) AND {HIGHEST_KEY} >= (?, ?, ?)"
    blocks = blocks_by_extent(db, around, *ids, *latest, *earliest)
    return sorted(line for block in blocks for line in block.lines())[index][:3]


def _bucket_holding(db: Connection, level: int, first_bucket: int, index: int) -> tuple[int, int]:
    most = -1 if level else 1 << ERA_BITS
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
    raise VaultError("the vault's line counts are damaged; reindex() rebuilds them")
