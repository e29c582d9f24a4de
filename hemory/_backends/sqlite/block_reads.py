"""Reading blocks out of the file."""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from sqlite3 import Connection

from hemory._backends.blocks import COLUMNS, Block
from hemory._storage.lines import StoredLine
from hemory._values.errors import VaultError

# Every line of a block has a key between these two.
LOWEST_KEY = "(first_ms, recording, first_position)"
HIGHEST_KEY = "(last_ms, recording, last_position)"


def blocks_where(db: Connection, condition: str, *parameters: int | str) -> list[Block]:
    rows = db.execute(f"SELECT {COLUMNS} FROM blocks WHERE {condition}", parameters).fetchall()
    return list(map(Block._make, rows))


def blocks_by_extent(db: Connection, condition: str, *parameters: int) -> list[Block]:
    """Find blocks by the narrow view `extents`, without reading the text of the others."""
    return blocks_where(db, f"id IN (SELECT id FROM extents WHERE {condition})", *parameters)


def lines_between(db: Connection, recording: int, start: int, stop: int) -> list[StoredLine]:
    """Read a recording's lines with `start <= position < stop`, in order of position."""
    reaches_in = "recording = ? AND last_position >= ? AND first_position < ?"
    blocks = blocks_where(db, reaches_in, recording, start, stop)
    lines = [line for block in blocks for line in block.lines(block.at_positions(start, stop))]
    return sorted(lines, key=itemgetter(2))


def block_with_id(db: Connection, id: int) -> Block:
    rows = db.execute(f"SELECT {COLUMNS} FROM blocks WHERE id = ?", (id,)).fetchall()
    if not rows:
        raise VaultError("the vault's index is damaged; reindex() rebuilds it")
    return Block._make(rows[0])


def every_block(db: Connection) -> Iterator[Block]:
    """All blocks by id, a batch at a time, so that the caller may write in between."""
    sql = f"SELECT {COLUMNS} FROM blocks WHERE id > ? ORDER BY id LIMIT 200"
    last_id = -1
    while rows := db.execute(sql, (last_id,)).fetchall():
        yield from map(Block._make, rows)
        last_id = rows[-1][0]


def listed(numbers: Iterable[int]) -> str:
    """Integers written out for `IN`, since there may be more than SQLite takes parameters."""
    return f"({','.join(format(number, 'd') for number in numbers)})"
