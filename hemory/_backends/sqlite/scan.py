"""Walking lines in order. A page costs what it returns, plus one period's list of blocks."""

from collections.abc import Generator, Sequence
from contextlib import closing
from heapq import heappop, heappush
from itertools import groupby
from math import inf
from sqlite3 import Connection

from hemory._backends.sqlite.block_reads import block_with_id, listed
from hemory._backends.sqlite.blocks import SERIAL_BITS, id_range, period_range
from hemory._backends.sqlite.trigrams import LINE_INDEX, any_voice
from hemory._storage.lines import Selection, StoredLine
from hemory._values.text import fold

_MOST_VOICE_TERMS = 32  # each costs a seek in the index; more voices are found through `labels`


def scan(
    db: Connection, selection: Selection, keywords: Sequence[str], reverse: bool, *, indexed: bool
) -> Generator[StoredLine, None, None]:
    """With `indexed` false, neither the index nor the stored fold is trusted."""
    needles = [keyword.encode() for keyword in keywords]

    def lines_of(block_id: int) -> list[StoredLine]:
        block = block_with_id(db, block_id)
        if not indexed:
            block = block._replace(folded=fold(block.text))
        return selection.among(block.lines(block.holding(needles) if needles else None))

    sign = -1 if reverse else 1
    with closing(db.execute(*_candidates(db, selection, keywords, reverse, indexed))) as rows:
        for _, period in groupby(rows, key=lambda row: row[0] >> SERIAL_BITS):
            # Blocks overlap, so a line waits until no unread block can hold an earlier one.
            blocks = sorted((sign * near_ms, id) for id, near_ms in period)
            horizons = [near_ms for near_ms, _ in blocks[1:]]
            waiting: list[tuple[int, int, int, StoredLine]] = []
            for (_, id), horizon in zip(blocks, [*horizons, inf], strict=True):
                for line in lines_of(id):
                    heappush(waiting, (sign * line[0], sign * line[1], sign * line[2], line))
                while waiting and waiting[0][0] < horizon:
                    yield heappop(waiting)[-1]


def _candidates(
    db: Connection, selection: Selection, keywords: Sequence[str], reverse: bool, indexed: bool
) -> tuple[str, list[int | str]]:
    """A query for the blocks that may hold a hit: their ids, and their times on the near side."""
    conditions = ["last_ms >= ?", "first_ms <= ?"]
    parameters: list[int | str] = [selection.start[0], selection.stop[0]]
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

    source, id = "blocks INDEXED BY blocks_by_time", "id"
    if matches:
        source, id = "line_index CROSS JOIN blocks ON id = line_index.rowid", "line_index.rowid"
        conditions.append("line_index MATCH ?")
        parameters.append(" AND ".join(matches))
    sql = (
        f"SELECT id, {'last_ms' if reverse else 'first_ms'} FROM {source}"
        f" WHERE {' AND '.join(conditions)} AND {id} BETWEEN ? AND ?"
        f" ORDER BY {id} {'DESC' if reverse else 'ASC'}"
    )
    return sql, [*parameters, *_ids(db, selection)]


def _ids(db: Connection, selection: Selection) -> tuple[int, int]:
    low, high = id_range(*period_range(selection))
    if selection.recording is None:
        return low, high
    first, last = db.execute(
        "SELECT min(id), max(id) FROM blocks INDEXED BY blocks_by_recording WHERE recording = ?",
        (selection.recording,),
    ).fetchone()
    return max(low, first or 0), min(high, last or -1)


def _like_pattern(keyword: str) -> str:
    for special in "\x01%_":
        keyword = keyword.replace(special, "\x01" + special)
    return f"%{keyword}%"
