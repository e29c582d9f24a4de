"""Reading and writing records in PostgreSQL, with a cache that lasts for one transaction.

Round trips are the main cost. To show a page, a tool asks for the recordings of its lines, then for
their voices (speaker identities across recordings), and then for the people whose voices those are.
So the queries for lines report which recordings and voices they saw (`Records.expect`), and the
first request for any such record *prefetches* all three kinds in one round trip.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import starmap
from operator import attrgetter
from typing import Any, cast

from hemory._backends.postgres_schema import INDEXED_LENGTH
from hemory._backends.postgres_session import Rows, Session, storable
from hemory._backends.tables import FIELDS, TABLES
from hemory._core.text import fold
from hemory._storage.protocols import R
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    VoiceRecord,
)

_PREFETCHED = (RecordingRecord, ConversationRecord, VoiceRecord, PersonRecord)
_MOST_PREFETCHED = 1_000  # records of one kind. More would cost more than the round trip saved


class Records:
    """The records of one vault, as one transaction sees them."""

    def __init__(self, session: Session, vault: int, settings: list[SettingsRecord]) -> None:
        self._session = session
        self._vault = vault
        # By kind and number: the record, or None if it is known not to exist.
        self._cache: dict[type[Record], dict[int, Any]] = {
            kind: {} for kind in (SettingsRecord, *_PREFETCHED)
        }
        self._cache[SettingsRecord].update((each.number, each) for each in settings)
        self._wholly_cached: set[type[Record]] = {SettingsRecord}
        self._voices_of: dict[object, list[VoiceRecord]] = {}  # by person
        self._expected_recordings: set[int] = set()
        self._expected_voices: set[int | None] = set()

    def expect(self, recordings: Iterable[int], voices: Iterable[int | None]) -> None:
        """Note the numbers of recordings and voices that the caller may ask for next."""
        self._expected_recordings.update(recordings)
        self._expected_voices.update(voices)

    def query(self, kind: type[Record], clauses: str = "", *values: object) -> str:
        """Write a query for this vault's records. `clauses` follow a WHERE, as in `AND id = ?`."""
        select = f"SELECT {', '.join(FIELDS[kind])} FROM hemory.{TABLES[kind]}"
        return self._session.sql(f"{select} WHERE vault = {self._vault} {clauses}", *values)

    def _among(self, kind: type[Record], column: str, values: Collection[int] | str) -> str:
        """Write a query for the records whose column is in some numbers or in an SQL array.

        It looks each number up by itself, since for `= ANY` the planner may read the whole vault.
        `OFFSET 0` keeps the planner from merging the lookups back into one join.
        """
        array = values if isinstance(values, str) else self._session.sql("?::bigint[]", values)
        one = self.query(kind, f"AND {column} = wanted OFFSET 0")
        return f"SELECT r.* FROM unnest({array}) wanted, LATERAL ({one}) r ORDER BY number"

    def select(self, kind: type[R], clauses: str, *values: object) -> list[R]:
        return self.from_rows(kind, self._session.ask(self.query(kind, clauses, *values)))

    def from_rows(self, kind: type[R], rows: Rows) -> list[R]:
        """Make records from the rows of a query, and cache them if their kind is cached."""
        records = list(starmap(kind, rows))
        if kind in self._cache:
            self._cache[kind].update((each.number, each) for each in records)
        return records

    def all(self, kind: type[R]) -> list[R]:
        if kind in self._wholly_cached:
            return [each for _, each in sorted(self._cache[kind].items()) if each]
        queries = [self.query(kind, "ORDER BY number")]
        if kind is PersonRecord:  # whose voices are likely to be asked for next
            queries.append(
                self.query(VoiceRecord, "AND person IS NOT NULL LIMIT ?", _MOST_PREFETCHED)
            )
        rows, *of_voices = self._session.ask_all(queries)
        found = self.from_rows(kind, rows)
        if of_voices and len(of_voices[0]) < _MOST_PREFETCHED:  # so these are all of them
            self._voices_of = {person.number: [] for person in found}
            for voice in self.from_rows(VoiceRecord, of_voices[0]):
                self._voices_of.setdefault(voice.person, []).append(voice)
        if kind in self._cache:
            self._wholly_cached.add(kind)
        return found

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        """Give the records whose field has one of the values, from the cache if it has them all."""
        if field != "number" and field not in kind.LOOKUPS:
            raise ValueError(f"{kind.__name__} is not looked up by {field!r}")
        wanted: set[Any] = {value for value in values if _could_be_stored(value)}
        if not wanted:
            return []
        if field == "number" and kind in self._cache:
            if kind not in self._wholly_cached and (missing := wanted - self._cache[kind].keys()):
                self._prefetch(kind, missing)
            cached = self._cache[kind]
            return [cached[number] for number in sorted(wanted) if cached.get(number)]
        if field == "person" and wanted <= self._voices_of.keys():
            voices = (voice for person in wanted for voice in self._voices_of[person])
            return cast(list[R], sorted(voices, key=attrgetter("number")))
        found = self.where(kind, field, wanted)
        if kind is LabelRecord:
            self.expect((), (cast(LabelRecord, each).voice for each in found))
        elif field == "person" and len(wanted) == 1:
            self._voices_of[wanted.pop()] = cast(list[VoiceRecord], list(found))
        return found

    def where(self, kind: type[R], column: str, values: Collection[Any]) -> list[R]:
        """Ask the server for the records whose column has one of the values, by its index."""
        if isinstance(first := next(iter(values)), bool):
            return self.select(kind, f"AND {column} = ANY(?) ORDER BY number", values)
        if not isinstance(first, str):
            return self.from_rows(kind, self._session.ask(self._among(kind, column, set(values))))
        # Only the start of a text is indexed, so the whole of it is compared too.
        clauses = (
            f"AND left({column}, {INDEXED_LENGTH}) = ANY(?) AND {column} = ANY(?) ORDER BY number"
        )
        return self.select(kind, clauses, [each[:INDEXED_LENGTH] for each in values], values)

    def put(self, kind: type[R], records: Sequence[R]) -> None:
        """Queue the insertion or replacement of records. People also get a case-folded name."""
        columns, rows = list(FIELDS[kind]), list(map(attrgetter(*FIELDS[kind]), records))
        if kind is PersonRecord:
            columns.append("folded")
            rows = [(*row, fold(row[columns.index("name")])) for row in rows]
        self._session.later(
            f"INSERT INTO hemory.{TABLES[kind]} (vault, {', '.join(columns)})"
            f" VALUES {self._session.rows((self._vault, *row) for row in rows)}"
            " ON CONFLICT (vault, number)"
            f" DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns[1:])}"
        )
        self._remember(kind, {each.number: each for each in records})

    def delete(self, kind: type[Record], numbers: Collection[int]) -> None:
        statement = f"DELETE FROM hemory.{TABLES[kind]} WHERE vault = ? AND number = ANY(?)"
        self._session.later(self._session.sql(statement, self._vault, numbers))
        self._remember(kind, dict.fromkeys(numbers))

    def _remember(self, kind: type[Record], changed: dict[int, Any]) -> None:
        """Bring the cache up to date with records that were put, or deleted where None."""
        self._cache.get(kind, {}).update(changed)
        if kind is VoiceRecord:
            self._voices_of.clear()

    def _prefetch(self, kind: type[Record], missing: set[int]) -> None:
        """Cache the missing records of a kind, and in the same round trip all that are expected."""
        expected = {
            RecordingRecord: self._expected_recordings,
            VoiceRecord: {voice for voice in self._expected_voices if voice},
        }
        wanted: dict[type[Record], set[int]] = {each: set() for each in _PREFETCHED}
        for each, numbers in expected.items():
            if len(numbers) <= _MOST_PREFETCHED:
                wanted[each] = set(numbers)
        wanted[kind] |= missing
        if kind is RecordingRecord:  # the same numbers are often sought among the chats next
            wanted[ConversationRecord] = set(missing)
        wanted = {each: numbers - self._cache[each].keys() for each, numbers in wanted.items()}
        self._expected_recordings, self._expected_voices = set(), set()

        queries = [
            (each, self._among(each, "number", numbers))
            for each, numbers in wanted.items()
            if numbers
        ]
        if wanted[VoiceRecord] and PersonRecord not in self._wholly_cached:
            voices = self._among(VoiceRecord, "number", wanted[VoiceRecord])
            owners = f"ARRAY(SELECT DISTINCT person FROM ({voices}) v)"
            queries.append((PersonRecord, self._among(PersonRecord, "number", owners)))
        # A caller that asks for just one person usually wants that person's voices next.
        person = min(missing) if kind is PersonRecord and len(missing) == 1 else None
        if person:
            queries.append(
                (VoiceRecord, self.query(VoiceRecord, "AND person = ? ORDER BY number", person))
            )
        for each, numbers in wanted.items():
            self._cache[each].update(dict.fromkeys(numbers))  # None stays for those not found
        results = self._session.ask_all([query for _, query in queries])
        found = [
            self.from_rows(each, rows) for (each, _), rows in zip(queries, results, strict=True)
        ]
        if person:
            self._voices_of[person] = cast(list[VoiceRecord], found[-1])


def _could_be_stored(value: object) -> bool:
    """Whether a column could hold the value. A tool's argument with a NUL just matches nothing."""
    if isinstance(value, str):
        return storable(value) == value
    return isinstance(value, int) and abs(value) < 2**63
