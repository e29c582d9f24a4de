"""The derived table of folded names, which finds a person by name without reading them all."""

from collections.abc import Collection, Iterable
from sqlite3 import Connection

from hemory._backends.sqlite import tables
from hemory._backends.sqlite.schema import run_script
from hemory._storage.records import PersonRecord
from hemory._values.text import fold

_SCHEMA = """
DROP TABLE IF EXISTS names;
CREATE TABLE names (person INTEGER PRIMARY KEY, folded TEXT NOT NULL);
CREATE INDEX names_by_folded ON names (folded);
"""


def rebuild(db: Connection) -> None:
    run_script(db, _SCHEMA)
    add(db, tables.select(db, PersonRecord, ""))


def rows_for(people: Iterable[PersonRecord]) -> list[tuple[int, str]]:
    return [(person.number, fold(person.name)) for person in people]


def add(db: Connection, people: Iterable[PersonRecord]) -> None:
    db.executemany("REPLACE INTO names VALUES (?, ?)", rows_for(people))


def remove(db: Connection, people: Iterable[int]) -> None:
    db.executemany("DELETE FROM names WHERE person = ?", zip(people))


def people_named(db: Connection, folded_names: Collection[str]) -> list[PersonRecord]:
    query = "SELECT person FROM names WHERE folded = ?"
    numbers = [number for name in folded_names for (number,) in db.execute(query, [name])]
    return tables.find(db, PersonRecord, "number", numbers)
