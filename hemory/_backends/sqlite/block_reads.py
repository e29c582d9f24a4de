"""Reading blocks out of the file."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from sqlite3 import Connection

from hemory._backends.blocks import COLUMNS, SERIAL_BITS, Block, id_range, period_range
from hemory._storage.lines import Selection
from hemory._values.errors import VaultError
from hemory._values.text import encodable

_SPECIAL, _ESCAPED = re.compile("[\x01%_]"), "\x01\\g<0>"


# Every line of a block has a key between these two.
LOWEST_KEY = "(first_ms, recording, first_position)"
HIGHEST_KEY = "(last_ms, recording, last_position)"


def blocks_where(db: Connection, condition: str, *parameters: int | str) -> list[Block]:
    rows = db.execute(f"SELECT {COLUMNS} FROM blocks WHERE {condition}", parameters).fetchall()
    return list(map(Block._make, rows))


def blocks_by_extent(db: Connection, condition: str, *parameters: int) -> list[Block]:
    """Find blocks by the narrow view `extents`, without reading the text of the others."""
    return blocks_where(db, f"id IN (SELECT id FROM extents WHERE {condition})", *parameters)


def block_with_id(db: Connection, id: int) -> Block:
    rows = db.execute(f"SELECT {COLUMNS} FROM blocks WHERE id = ?", (id,)).fetchall()
    if not rows:
        raise VaultError("the vault's index of blocks is damaged; reindex() rebuilds it")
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


def walk(
    db: Connection, selection: Selection, keywords: Sequence[str], reverse: bool
) -> Generator[Block, None, None]:
    """Give the blocks that may have a hit, in order of the key at which each begins.

    They come by period, and overlap only within one. So a page costs the blocks that it shows, and
    one period's list of blocks.
    """
    conditions = f"{HIGHEST_KEY} >= (?, ?, ?) AND {LOWEST_KEY} < (?, ?, ?) AND id BETWEEN ? AND ?"
    low, high = id_range(*period_range(selection))
    if selection.recording is not None:
        conditions += f" AND +recording = {selection.recording:d}"
        ends = "SELECT min(+id), max(+id) FROM blocks WHERE recording = ?"
        first, last = db.execute(ends, [selection.recording]).fetchone()
        low, high = max(low, first or 0), min(high, last or -1)
    has_keyword, patterns = holding(keywords)
    begins = "-last_ms, -recording, -last_position" if reverse else LOWEST_KEY.strip("()")
    # A query that has to read the text anyway gives the whole block, and any other just its id.
    columns, table = (COLUMNS, "blocks") if keywords else ("id", "extents")
    sql = (
        f"SELECT {begins}, {columns} FROM {table} WHERE {has_keyword} AND {conditions}"
        f" ORDER BY id {'DESC' if reverse else 'ASC'}"
    )
    parameters = [*patterns, *selection.start, *selection.stop, low, high]
    with closing(db.execute(sql, parameters)) as rows:
        for _, period in groupby(rows, key=lambda row: row[3] >> SERIAL_BITS):
            for row in sorted(period):
                yield Block._make(row[3:]) if keywords else block_with_id(db, row[3])


def holding(keywords: Sequence[str]) -> tuple[str, list[str]]:
    """Write the condition that a block has one of the keywords, and give its parameters.

    Ruling a block out in SQL is several times cheaper than handing it to Python.
    """
    like = "coalesce(folded, text) LIKE ? ESCAPE char(1)"
    patterns = [f"%{_SPECIAL.sub(_ESCAPED, encodable(keyword))}%" for keyword in keywords]
    return f"({' OR '.join([like] * len(keywords)) or 'true'})", patterns
