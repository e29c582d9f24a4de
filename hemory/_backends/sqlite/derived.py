"""The parts of the file that are derived from the rest, and building them again.

Derived data holds folded text, and the fold follows Python's Unicode version. So `index_state` has
a row for each part that has been built, with the version of the fold that built it. A part without
its row is missing or stale. A writer builds such a part before anything else, and a read-only vault
does without it, which gives the same answers more slowly. That is also how an older format is read.
"""

from collections.abc import Collection, Iterator
from enum import Enum
from itertools import groupby
from sqlite3 import Connection

from hemory._backends.blocks import SERIAL_BITS, Block
from hemory._backends.sqlite import counts, names, tables, voice_summaries, words
from hemory._backends.sqlite.block_reads import every_block
from hemory._backends.sqlite.block_writes import sum_up, write_block
from hemory._backends.sqlite.damage import reports_damage
from hemory._backends.sqlite.schema import run_script
from hemory._backends.sqlite.trigrams import (
    LINE_INDEX,
    MESSAGE_INDEX,
    block_documents,
    message_documents,
)
from hemory._backends.sqlite.words import WORD_INDEX
from hemory._storage.deltas import sealed
from hemory._storage.records import ChangeRecord, MessageRecord, PersonRecord
from hemory._values import text


class Part(Enum):
    """A derived part. Its value is what its row in `index_state` has before the fold's version."""

    SEARCH = "search-2/"  # the two trigram indexes, the running counts and the summaries of voices
    NAMES = "names/"
    WORDS = "words/"

    @property
    def version(self) -> str:
        return self.value + text.FOLD_VERSION


ALL_PARTS = frozenset(Part)


def current_parts(db: Connection) -> frozenset[Part]:
    """Find the parts that were built with the fold that this process uses."""
    built = {version for (version,) in db.execute("SELECT version FROM index_state")}
    return frozenset(part for part in Part if part.version in built)


def build_missing(db: Connection) -> None:
    if missing := ALL_PARTS - current_parts(db):
        build(db, missing)


@reports_damage
def build(db: Connection, parts: Collection[Part]) -> None:
    """Build these parts from the stored data alone. The others must be current."""
    if Part.SEARCH in parts:
        _rebuild_search(db)
    if Part.NAMES in parts:
        names.rebuild(db)
    if Part.WORDS in parts:
        words.rebuild(db)
    db.execute("DELETE FROM index_state")
    db.executemany("INSERT INTO index_state VALUES (?)", [[part.version] for part in Part])


def _rebuild_search(db: Connection) -> None:
    LINE_INDEX.recreate(db)
    MESSAGE_INDEX.recreate(db)
    run_script(db, counts.SCHEMA + voice_summaries.SCHEMA)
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


def blocks_by_period(db: Connection) -> Iterator[tuple[int, Iterator[Block]]]:
    return groupby(every_block(db), key=lambda block: block.id >> SERIAL_BITS)


def purge_indexes(db: Connection) -> None:
    """Remove from the indexes what they still hold of things that were deleted."""
    for index in (LINE_INDEX, MESSAGE_INDEX, WORD_INDEX):
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [index.table]).fetchall():
            index.purge(db)


def purge(db: Connection) -> None:
    """Do the same, and take people who have been deleted out of the journal."""
    purge_indexes(db)
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'changes'").fetchall():
        living = [person.number for person in tables.in_batches(db, PersonRecord)]
        tables.put(db, sealed(tables.in_batches(db, ChangeRecord), living))
