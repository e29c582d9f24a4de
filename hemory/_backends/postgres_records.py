"""Records as rows, with a memory of those that this transaction has seen.

A page needs the recordings, the voices and the people of its lines, and asks for one kind after
another. So when it first asks for any, all three are fetched in that round trip.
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

_CAST = (RecordingRecord, ConversationRecord, VoiceRecord, PersonRecord)
_MOST_FETCHED_AHEAD = 1_000


class Records:
    def __init__(self, session: Session, vault: int, settings: list[SettingsRecord]) -> None:
        self._session = session
        self._vault = vault
        # By kind and number: the record, or None if there is known to be none.
        self._known: dict[type[Record], dict[int, Any]] = {
            kind: {} for kind in (SettingsRecord, *_CAST)
        }
        self._known[SettingsRecord].update((each.number, each) for each in settings)
        self._known_whole: set[type[Record]] = {SettingsRecord}
        self._voices_of: dict[object, list[VoiceRecord]] = {}  # by person
        self._met_recordings: set[int] = set()
        self._met_voices: set[int | None] = set()

    def expect(self, recordings: Iterable[int], voices: Iterable[int | None]) -> None:
        """Note what the caller is about to learn of, and so may ask for next."""
        self._met_recordings.update(recordings)
        self._met_voices.update(voices)

    def query(self, kind: type[Record], clauses: str = "", *values: object) -> str:
        select = f"SELECT {', '.join(FIELDS[kind])} FROM hemory.{TABLES[kind]}"
        return self._session.sql(f"{select} WHERE vault = {self._vault} {clauses}", *values)

    def _among(self, kind: type[Record], column: str, values: Collection[int] | str) -> str:
        """Write a query for some numbers, or for an SQL array of them.

        It looks each up by itself, since for `= ANY` the planner may read the whole vault.
        """
        array = values if isinstance(values, str) else self._session.sql("?::bigint[]", values)
        one = self.query(kind, f"AND {column} = wanted OFFSET 0")
        return f"SELECT r.* FROM unnest({array}) wanted, LATERAL ({one}) r ORDER BY number"

    def select(self, kind: type[R], clauses: str, *values: object) -> list[R]:
        return self.made(kind, self._session.ask(self.query(kind, clauses, *values)))

    def made(self, kind: type[R], rows: Rows) -> list[R]:
        records = list(starmap(kind, rows))
        if kind in self._known:
            self._known[kind].update((each.number, each) for each in records)
        return records

    def all(self, kind: type[R]) -> list[R]:
        if kind in self._known_whole:
            return [each for _, each in sorted(self._known[kind].items()) if each]
        queries = [self.query(kind, "ORDER BY number")]
        if kind is PersonRecord:  # whose voices are likely to be asked for next
            queries.append(
                self.query(VoiceRecord, "AND person IS NOT NULL LIMIT ?", _MOST_FETCHED_AHEAD)
            )
        rows, *of_voices = self._session.ask_all(queries)
        found = self.made(kind, rows)
        if of_voices and len(of_voices[0]) < _MOST_FETCHED_AHEAD:
            self._voices_of = {person.number: [] for person in found}
            for voice in self.made(VoiceRecord, of_voices[0]):
                self._voices_of.setdefault(voice.person, []).append(voice)
        self._known_whole.update({kind} & self._known.keys())
        return found

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        if field != "number" and field not in kind.LOOKUPS:
            raise ValueError(f"{kind.__name__} is not looked up by {field!r}")
        wanted: set[Any] = set(filter(_could_be_stored, values))
        if not wanted:
            return []
        if field == "number" and kind in self._known:
            if kind not in self._known_whole and (missing := wanted - self._known[kind].keys()):
                self._fetch_cast(kind, missing)
            return list(filter(None, map(self._known[kind].get, sorted(wanted))))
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
        if isinstance(first := next(iter(values)), bool):
            return self.select(kind, f"AND {column} = ANY(?) ORDER BY number", values)
        if not isinstance(first, str):
            return self.made(kind, self._session.ask(self._among(kind, column, set(values))))
        clauses = (
            f"AND left({column}, {INDEXED_LENGTH}) = ANY(?) AND {column} = ANY(?) ORDER BY number"
        )
        return self.select(kind, clauses, [each[:INDEXED_LENGTH] for each in values], values)

    def put(self, kind: type[R], records: Sequence[R]) -> None:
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
        self._known.get(kind, {}).update(changed)
        if kind is VoiceRecord:
            self._voices_of.clear()

    def _fetch_cast(self, kind: type[Record], missing: set[int]) -> None:
        met = {
            RecordingRecord: self._met_recordings,
            VoiceRecord: set(filter(None, self._met_voices)),
        }
        wanted: dict[type[Record], set[int]] = {each: set() for each in _CAST}
        wanted.update(
            (each, set(numbers))
            for each, numbers in met.items()
            if len(numbers) <= _MOST_FETCHED_AHEAD
        )
        wanted[kind] |= missing
        if kind is RecordingRecord:  # the same numbers are often sought among the chats next
            wanted[ConversationRecord] = set(missing)
        wanted = {each: numbers - self._known[each].keys() for each, numbers in wanted.items()}
        self._met_recordings, self._met_voices = set(), set()

        queries = [
            (each, self._among(each, "number", numbers))
            for each, numbers in wanted.items()
            if numbers
        ]
        if wanted[VoiceRecord] and PersonRecord not in self._known_whole:
            voices = self._among(VoiceRecord, "number", wanted[VoiceRecord])
            owners = f"ARRAY(SELECT DISTINCT person FROM ({voices}) v)"
            queries.append((PersonRecord, self._among(PersonRecord, "number", owners)))
        person = min(missing) if kind is PersonRecord and len(missing) == 1 else None
        if person:
            queries.append(
                (VoiceRecord, self.query(VoiceRecord, "AND person = ? ORDER BY number", person))
            )
        for each, numbers in wanted.items():
            self._known[each].update(dict.fromkeys(numbers))
        results = self._session.ask_all([query for _, query in queries])
        made = [self.made(each, rows) for (each, _), rows in zip(queries, results, strict=True)]
        if person:
            self._voices_of[person] = cast(list[VoiceRecord], made[-1])


def _could_be_stored(value: object) -> bool:
    """A tool's argument may have a NUL in it, and then simply matches nothing."""
    if isinstance(value, str):
        return storable(value) == value
    return isinstance(value, int) and abs(value) < 2**63
