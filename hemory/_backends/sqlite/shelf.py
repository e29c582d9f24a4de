"""The table that holds the index of `hemory._backends.index`."""

from collections.abc import Collection, Mapping
from sqlite3 import Connection

SCHEMA = """
DROP TABLE IF EXISTS shelf;
CREATE TABLE shelf (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
"""


class TableShelf:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def fetch(self, numbers: Collection[int]) -> dict[int, bytes]:
        query = "SELECT number, body FROM shelf WHERE number IN (SELECT value FROM json_each(?))"
        return dict(self._db.execute(query, [str(list(numbers))]))

    def store(self, rows: Mapping[int, bytes]) -> None:
        self._db.executemany("REPLACE INTO shelf VALUES (?, ?)", rows.items())

    def discard(self, first: int, last: int) -> None:
        self._db.execute("DELETE FROM shelf WHERE number BETWEEN ? AND ?", (first, last))
