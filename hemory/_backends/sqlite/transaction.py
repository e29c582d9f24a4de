"""`VaultReader` and `VaultWriter` over one connection that is in a transaction."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from sqlite3 import Connection
from typing import cast

from attrs import evolve

from hemory._backends.sqlite import counts, line_writes, tables
from hemory._backends.sqlite.queries import blocks_where, listed
from hemory._backends.sqlite.scan import scan
from hemory._backends.sqlite.summaries import Summaries
from hemory._backends.sqlite.trigrams import MESSAGE_INDEX, message_document
from hemory._storage.protocols import R
from hemory._values.lines import HeardVoice, LineKey, Selection, StoredLine, Tally
from hemory._values.records import MessageRecord, Record, RecordingRecord, SettingsRecord


class Transaction:
    def __init__(self, db: Connection, *, indexed: bool, zone_override: str | None) -> None:
        self._db = db
        self._indexed = indexed
        self._zone_override = zone_override
        self._summaries = Summaries(db)
        self._scans = ExitStack()

    def close(self) -> None:
        """End the scans that were not read to the end. Each would keep its snapshot alive."""
        self._scans.close()

    def all(self, kind: type[R]) -> list[R]:
        found = tables.select(self._db, kind, "ORDER BY number")
        if kind is SettingsRecord and self._zone_override:
            stored = cast(list[SettingsRecord], found) or [SettingsRecord()]
            return [cast(R, evolve(stored[0], timezone=self._zone_override))]
        return found

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        return tables.find(self._db, kind, field, values)

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[StoredLine]:
        lines = scan(self._db, selection, keywords, reverse, indexed=self._indexed)
        return islice(self._scans.enter_context(closing(lines)), limit)

    def count_before(self, key: LineKey) -> int:
        return counts.count_before(self._db, key)

    def key_at(self, index: int) -> LineKey:
        return counts.key_at(self._db, index)

    def recording_lines(self, recording: int, first_position: int) -> list[StoredLine]:
        condition = "recording = ? AND last_position >= ?"
        blocks = blocks_where(self._db, condition, recording, first_position, by="recording")
        lines = [ln for block in blocks for ln in block.lines() if ln.position >= first_position]
        return sorted(lines, key=lambda line: line.position)

    def tally(self, selection: Selection) -> Tally:
        return self._summaries.tally(selection)

    def longest(self, selection: Selection) -> list[StoredLine]:
        return self._summaries.longest(selection)

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        return self._summaries.heard_voices(start, stop)

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> list[RecordingRecord]:
        return tables.select(
            self._db,
            RecordingRecord,
            f"WHERE number IN (SELECT recording FROM talk WHERE voice IN {listed(voices)})"
            " AND (started_ms, number) < (?, ?) ORDER BY started_ms DESC, number DESC LIMIT ?",
            *before,
            limit,
        )

    def candidate_messages(self, needle: str) -> list[MessageRecord] | None:
        match = MESSAGE_INDEX.query(self._db, [needle]) if self._indexed else None
        if match is None:
            return None
        clauses = "WHERE number IN (SELECT rowid FROM message_index WHERE message_index MATCH ?)"
        return tables.select(self._db, MessageRecord, clauses, match)

    def put(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, MessageRecord):
                self._unindex(record)
                MESSAGE_INDEX.add(self._db, record.number, message_document(record))
            tables.put(self._db, record)

    def delete(self, records: Iterable[Record]) -> None:
        for record in records:
            if isinstance(record, MessageRecord):
                self._unindex(record)
            tables.delete(self._db, record)

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        line_writes.add_lines(self._db, lines)
        self._summaries = Summaries(self._db)

    def delete_lines(self, recording: int) -> None:
        line_writes.delete_lines(self._db, recording)
        self._summaries = Summaries(self._db)

    def _unindex(self, message: MessageRecord) -> None:
        for stored in self.find(MessageRecord, "number", [message.number]):
            MESSAGE_INDEX.remove(self._db, stored.number, message_document(stored))
