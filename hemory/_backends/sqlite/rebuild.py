"""Making everything that is derived again, from the lines and the messages alone."""

from collections.abc import Iterator
from itertools import groupby
from sqlite3 import Connection

from hemory._backends.sqlite import counts, summaries, tables
from hemory._backends.sqlite.blocks import SERIAL_BITS, Block
from hemory._backends.sqlite.line_writes import sum_up, write_block
from hemory._backends.sqlite.queries import every_block
from hemory._backends.sqlite.schema import run_script
from hemory._backends.sqlite.trigrams import (
    LINE_INDEX,
    MESSAGE_INDEX,
    block_documents,
    message_documents,
)
from hemory._values import text
from hemory._values.records import MessageRecord


def is_current(db: Connection) -> bool:
    """Whether the indexes were built with the fold that this process uses."""
    return db.execute("SELECT version FROM index_state").fetchall() == [(text.FOLD_VERSION,)]


def rebuild(db: Connection) -> None:
    LINE_INDEX.recreate(db)
    MESSAGE_INDEX.recreate(db)
    run_script(db, counts.SCHEMA + summaries.SCHEMA)
    db.execute("REINDEX")
    for period, blocks in blocks_by_period(db):
        placed = []
        for stored in blocks:
            lines = stored.lines()
            block = Block.of(stored.id, lines)
            if block != stored:
                write_block(db, block)
            placed.append((block.id, lines))
        sum_up(db, period, placed)
    LINE_INDEX.add(db, block_documents(every_block(db)))
    MESSAGE_INDEX.add(db, message_documents(tables.in_batches(db, MessageRecord)))
    db.execute("DELETE FROM index_state")
    db.execute("INSERT INTO index_state VALUES (?)", (text.FOLD_VERSION,))


def blocks_by_period(db: Connection) -> Iterator[tuple[int, Iterator[Block]]]:
    return groupby(every_block(db), key=lambda block: block.id >> SERIAL_BITS)
