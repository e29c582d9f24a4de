"""The parts of the file that are derived from the rest, and building them again.

They hold folded text, and the fold follows Python's Unicode version. So `index_state` says which
version built them. If that is another, a writer builds them anew before anything else. A read-only
vault does without them, which gives the same answers more slowly. That is also how an older format
is read.
"""

from sqlite3 import Connection

from hemory._backends.index import index_version
from hemory._backends.sqlite import counts, names, shelf, tables, voice_summaries
from hemory._backends.sqlite.schema import FORMER_INDEXES, run_script
from hemory._backends.sqlite.transaction import Transaction
from hemory._storage.deltas import sealed
from hemory._storage.records import ChangeRecord, PersonRecord


def is_current(db: Connection) -> bool:
    return db.execute("SELECT version FROM index_state").fetchall() == [(index_version(),)]


def rebuild(db: Connection) -> None:
    """Build all of them from the stored data alone."""
    run_script(db, shelf.SCHEMA + counts.SCHEMA + voice_summaries.SCHEMA)
    db.execute("REINDEX")
    names.rebuild(db)
    Transaction(db, is_indexed=False).rebuild()
    db.execute("DELETE FROM index_state")
    db.execute("INSERT INTO index_state VALUES (?)", [index_version()])


def purge(db: Connection) -> None:
    """Take people who have been deleted out of the journal.

    The copy of an older vault also has FTS5 indexes, which keep deleted words until this merge.
    """
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    for index in present.intersection(FORMER_INDEXES):
        db.execute(f"INSERT INTO {index} ({index}) VALUES ('optimize')")
    if "receipts" in present:  # which may name them too
        db.execute("UPDATE receipts SET text = NULL")
    if "changes" in present:
        living = [person.number for person in tables.in_batches(db, PersonRecord)]
        tables.put(db, ChangeRecord, sealed(tables.in_batches(db, ChangeRecord), living))
