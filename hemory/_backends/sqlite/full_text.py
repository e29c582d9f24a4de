"""What the three FTS5 indexes have in common."""

import sqlite3
from collections.abc import Iterable
from sqlite3 import Connection

from attrs import frozen

# FTS5 writes a new piece of index for every 8 MB that it gathers, and merges eight pieces at once.
_TUNING = [("hashsize", 8 << 20), ("automerge", 8)]

Documents = Iterable[tuple[int, str]]  # each row's id, and the text that is indexed for it


@frozen
class FullTextTable:
    """An FTS5 table that keeps no text, and so only says which rows have a term."""

    table: str
    options: str

    def recreate(self, db: Connection) -> None:
        db.execute(f"DROP TABLE IF EXISTS {self.table}_terms")
        self._drop(db)
        db.execute(f"CREATE VIRTUAL TABLE {self.table} USING fts5({self.options})")
        db.executemany(f"INSERT INTO {self.table} ({self.table}, rank) VALUES (?, ?)", _TUNING)
        db.execute(
            f"CREATE VIRTUAL TABLE {self.table}_terms USING fts5vocab({self.table}, instance)"
        )

    def _drop(self, db: Connection) -> None:
        try:
            db.execute(f"DROP TABLE IF EXISTS {self.table}")
        except sqlite3.DatabaseError:
            if not db.in_transaction:
                raise
            # FTS5 has to open an index to drop it. This one is too damaged for that.
            db.execute("PRAGMA writable_schema = ON")
            db.execute("DELETE FROM sqlite_master WHERE name = ?", [self.table])
            db.execute("PRAGMA writable_schema = OFF")
            # A new schema version makes every connection read the schema again, this one too.
            (version,) = db.execute("PRAGMA schema_version").fetchone()
            db.execute(f"PRAGMA schema_version = {version + 1}")
        for part in ("data", "idx", "config"):
            db.execute(f"DROP TABLE IF EXISTS {self.table}_{part}")

    def add(self, db: Connection, documents: Documents) -> None:
        """Index rows by rising id, all at once: another write in between makes FTS5 flush."""
        db.executemany(f"INSERT INTO {self.table} (rowid, text) VALUES (?, ?)", documents)

    def remove(self, db: Connection, documents: Documents) -> None:
        db.executemany(
            f"INSERT INTO {self.table} ({self.table}, rowid, text) VALUES ('delete', ?, ?)",
            documents,
        )

    def purge(self, db: Connection) -> None:
        """Merge the index into one piece, without the terms of removed rows."""
        db.execute(f"INSERT INTO {self.table} ({self.table}) VALUES ('optimize')")


def term(trigram: str) -> str:
    return '"' + trigram.replace('"', '""') + '"'
