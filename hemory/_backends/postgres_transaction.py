"""One open PostgreSQL transaction, as the reader and writer that the rest of hemory uses.

`Transaction` supplies the SQL that `DatabaseTransaction` leaves abstract. It inherits the queries
about lines from `postgres_lines`, which also explains the idioms that steer the planner, `+ 0` and
`OFFSET 0`. Records go through the cache in `postgres_records`.
"""

from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest
from typing import Any

from hemory._backends.postgres_lines import LineTransaction
from hemory._backends.postgres_records import Records
from hemory._backends.postgres_schema import DERIVED_TABLES
from hemory._backends.postgres_session import Session, storable
from hemory._backends.tables import TABLES
from hemory._index.inverted_index import CATALOGUE, IndexWriter
from hemory._storage.lines import (
    UNTIMED_MS,
    listing_key,
)
from hemory._storage.protocols import R, Span
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    TranscriptRecord,
)


class TableBlobStore:
    """The numbered rows of bytes, in the table `shelf`, that hold the index of words.

    Every search needs the catalogue, the row that lists the index's parts. It is read when the
    transaction begins and passed in as `catalogue`, which saves a round trip.
    """

    def __init__(self, session: Session, vault: int, catalogue: bytes | None) -> None:
        self._session, self._vault, self._catalogue = session, vault, catalogue

    def fetch(self, numbers: Collection[int]) -> dict[int, bytes]:
        if list(numbers) == [CATALOGUE]:
            return {CATALOGUE: self._catalogue} if self._catalogue else {}
        query = (
            "SELECT r.* FROM unnest(?::bigint[]) wanted, LATERAL (SELECT number, body"
            " FROM hemory.shelf WHERE vault = ? AND number = wanted OFFSET 0) r"
        )
        return dict(self._session.ask(query, numbers, self._vault))

    def store(self, rows: Mapping[int, bytes]) -> None:
        if rows:
            values = self._session.rows((self._vault, *row) for row in rows.items())
            self._session.later(
                f"INSERT INTO hemory.shelf VALUES {values}"
                " ON CONFLICT (vault, number) DO UPDATE SET body = excluded.body"
            )

    def discard(self, first: int, last: int) -> None:
        statement = "DELETE FROM hemory.shelf WHERE vault = ? AND number BETWEEN ? AND ?"
        self._session.later(self._session.sql(statement, self._vault, first, last))


class Transaction(LineTransaction):
    """The reader and writer for one session. Its base classes document the methods.

    `settings`, `line_count` and `catalogue` come from the transaction's first round trip.
    """

    def __init__(
        self,
        session: Session,
        vault: int,
        settings: list[SettingsRecord],
        line_count: int,
        catalogue: bytes | None,
        *,
        is_indexed: bool,
    ) -> None:
        records = Records(session, vault, settings)
        blobs = TableBlobStore(session, vault, catalogue)
        super().__init__(session, vault, records, blobs, is_indexed=is_indexed)
        self._line_count = line_count

    def rebuild(self) -> None:
        for table in DERIVED_TABLES:
            self._session.later(f"DELETE FROM hemory.{table} WHERE vault = {self._vault}")
        self._index = IndexWriter(TableBlobStore(self._session, self._vault, None))
        super().rebuild()
        self.put(self.all(PersonRecord))  # rewriting recomputes the case-folded names (`folded`)

    def all(self, kind: type[R]) -> list[R]:
        return self._records.all(kind)

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        return self._records.find(kind, field, values)

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> list[TranscriptRecord]:
        # Each start expression matches its table's index. A chat without times counts as oldest.
        starts: dict[Any, str] = {
            RecordingRecord: "started_ms",
            ConversationRecord: f"coalesce(started_ms, {UNTIMED_MS})",
        }
        queries = []
        for kind, start in starts.items():
            clauses = f"AND ({start}, number) < (?, ?)"
            if start_ms is not None:
                # A transcript that lasts until `start_ms` began at most the longest duration before
                # it. That bound lets the scan of the index stop early.
                longest = (
                    f"SELECT max(ended_ms - started_ms) FROM hemory.{TABLES[kind]}"
                    f" WHERE vault = {self._vault}"
                )
                clauses += (
                    f" AND {start} >= {start_ms:d} - ({longest}) AND ended_ms >= {start_ms:d}"
                )
            queries.append(
                self._records.query(
                    kind, f"{clauses} ORDER BY {start} DESC, number DESC LIMIT ?", *before, limit
                )
            )
        results = zip(starts, self._session.ask_in_index_order(queries), strict=True)
        return nlargest(
            limit,
            (each for kind, rows in results for each in self._records.from_rows(kind, rows)),
            listing_key,
        )

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> list[RecordingRecord]:
        return self._records.select(
            RecordingRecord,
            "AND number = ANY(ARRAY(SELECT recording FROM hemory.talk WHERE vault = ?"
            " AND voice = ANY(?)))"
            " AND (started_ms + 0, number) < (?, ?) ORDER BY started_ms + 0 DESC, number DESC"
            " LIMIT ?",
            self._vault,
            voices,
            *before,
            limit,
        )

    def people_named(self, folded_names: Collection[str]) -> Sequence[PersonRecord]:
        if not self._is_indexed:
            return super().people_named(folded_names)
        names = set(map(storable, folded_names))
        return self._records.where(PersonRecord, "folded", names) if names else []

    def some_labels(self, voices: Collection[int], most: int) -> list[LabelRecord]:
        if not voices:
            return []
        some = self._records.query(LabelRecord, "AND voice = wanted LIMIT ?", most)
        query = f"SELECT l.* FROM unnest(?::bigint[]) wanted, LATERAL ({some}) l"
        return self._records.from_rows(LabelRecord, self._session.ask(query, voices))

    def message_ranges(self, ranges: Sequence[Span]) -> list[list[MessageRecord]]:
        if not ranges:
            return []
        found: list[list[MessageRecord]] = [[] for _ in ranges]
        inside = "AND conversation = chat AND position >= start AND position < stop OFFSET 0"
        query = (
            "SELECT n - 1, m.* FROM unnest(?::bigint[], ?::bigint[], ?::bigint[]) WITH ORDINALITY"
            f" r (chat, start, stop, n), LATERAL ({self._records.query(MessageRecord, inside)}) m"
        )
        for index, *row in self._session.ask(query, *zip(*ranges, strict=True)):
            found[index].append(MessageRecord(*row))
        return [sorted(each, key=lambda message: message.position) for each in found]

    def _put(self, kind: type[R], records: Sequence[R]) -> None:
        self._records.put(kind, records)

    def _delete(self, kind: type[Record], numbers: Collection[int]) -> None:
        self._records.delete(kind, numbers)
