"""Walking lines in key order, block by block.

Blocks come by period, but within a period they may overlap. So a period's blocks are sorted by the
key at which each can begin, and a line is given out once no unread block can hold an earlier one. A
page therefore costs the blocks that it shows, and one period's list of blocks.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from sqlite3 import Connection
from typing import Any

from hemory._backends.blocks import SERIAL_BITS, Block, id_range, in_key_order, period_range
from hemory._backends.sqlite.block_reads import HIGHEST_KEY, LOWEST_KEY, block_with_id, listed
from hemory._backends.sqlite.trigrams import LINE_INDEX, any_voice
from hemory._storage.lines import Selection, StoredLine
from hemory._values.text import fold

_MOST_VOICE_TERMS = 32  # each costs a seek in the index; more voices are found through `labels`
_BLOCK = ", ".join(f"blocks.{column}" for column in Block._fields)


def scan(
    db: Connection, selection: Selection, keywords: Sequence[str], reverse: bool, *, indexed: bool
) -> Generator[StoredLine, None, None]:
    """With `indexed` false, neither the index nor the stored fold is trusted."""
    needles = [keyword.encode() for keyword in keywords]

    def lines_of(row: tuple[Any, ...]) -> Iterator[StoredLine]:
        block = Block._make(row[3:]) if len(row) > 4 else block_with_id(db, row[3])
        if not indexed:
            block = block._replace(folded=fold(block.text))
        yield from block.hits(selection, needles)

    with closing(db.execute(*_candidates(db, selection, keywords, reverse, indexed))) as rows:
        for _, period in groupby(rows, key=lambda row: row[3] >> SERIAL_BITS):
            yield from in_key_order(((row[:3], lines_of(row)) for row in sorted(period)), reverse)


def _candidates(
    db: Connection, selection: Selection, keywords: Sequence[str], reverse: bool, indexed: bool
) -> tuple[str, list[int | str]]:
    """Write a query for the blocks that may hold a hit: the key at which each begins, and its id.

    For a walk in reverse, that is the highest key with its signs turned, so that it sorts first.
    A query that has to read the block's text anyway gives the whole block in place of its id.
    """
    conditions = [f"{HIGHEST_KEY} >= (?, ?, ?)", f"{LOWEST_KEY} < (?, ?, ?)"]
    parameters: list[int | str] = [*selection.start, *selection.stop]
    matches = []
    if selection.recording is not None:
        conditions.append(f"+recording = {selection.recording:d}")
    if selection.voices is not None:
        if indexed and len(selection.voices) <= _MOST_VOICE_TERMS:
            matches.append(any_voice(selection.voices))
        else:
            voices = listed(selection.voices)
            conditions.append(
                f"+recording IN (SELECT recording FROM labels WHERE voice IN {voices})"
            )
    if keywords and indexed:
        matches.extend(filter(None, [LINE_INDEX.query(db, keywords)]))
        # Ruling a block out here is several times cheaper than handing it to Python.
        like = "coalesce(folded, blocks.text) LIKE ? ESCAPE char(1)"
        conditions.append(f"({' OR '.join([like] * len(keywords))})")
        parameters.extend(map(_like_pattern, keywords))

    source, id = "blocks" if keywords and indexed else "extents", "id"
    if matches:
        source, id = "line_index CROSS JOIN blocks ON id = line_index.rowid", "line_index.rowid"
        conditions.append("line_index MATCH ?")
        parameters.append(" AND ".join(matches))
    near = (
        "-last_ms, -recording, -last_position" if reverse else "first_ms, recording, first_position"
    )
    columns = "id" if source == "extents" or not keywords else _BLOCK
    sql = (
        f"SELECT {near}, {columns} FROM {source}"
        f" WHERE {' AND '.join(conditions)} AND {id} BETWEEN ? AND ?"
        f" ORDER BY {id} {'DESC' if reverse else 'ASC'}"
    )
    return sql, [*parameters, *block_id_range(db, selection)]


def block_id_range(db: Connection, selection: Selection) -> tuple[int, int]:
    low, high = id_range(*period_range(selection))
    if selection.recording is None:
        return low, high
    first, last = db.execute(
        "SELECT min(+id), max(+id) FROM blocks WHERE recording = ?",
        (selection.recording,),
    ).fetchone()
    return max(low, first or 0), min(high, last or -1)


def _like_pattern(keyword: str) -> str:
    for special in "\x01%_":
        keyword = keyword.replace(special, "\x01" + special)
    return f"%{keyword}%"
