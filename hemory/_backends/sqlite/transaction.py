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
from hemory._backends.sqlite.tallies import Tallies
from hemory._backends.sqlite.trigrams import MESSAGE_INDEX, Documents, message_documents
from hemory._storage.protocols import R
from hemory._values.lines import HeardVoice, LineKey, Selection, StoredLine, Tally
from hemory._values.records import MessageRecord, Record, RecordingRecord, SettingsRecord


class Transaction:
    def __init__(self, db: Connection, *, indexed: bool, zone_override: str | None) -> None:
        self._db = db
        self._indexed = indexed
        self._zone_override = zone_override
        self._tallies = Tallies(db)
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
        return self._tallies.tally(selection)

    def longest(self, selection: Selection) -> list[StoredLine]:
        return self._tallies.longest(selection)

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        return self._tallies.heard_voices(start, stop)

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
        given = list(records)
        numbers = self._unindex_messages(given)
        for record in given:
            tables.put(self._db, record)
        if numbers:
            MESSAGE_INDEX.add(self._db, self._documents(numbers))

    def delete(self, records: Iterable[Record]) -> None:
        given = list(records)
        self._unindex_messages(given)
        for record in given:
            tables.delete(self._db, record)

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        line_writes.add_lines(self._db, lines)
        self._tallies = Tallies(self._db)

    def delete_lines(self, recording: int) -> None:
        line_writes.delete_lines(self._db, recording)
        self._tallies = Tallies(self._db)

    def _unindex_messages(self, records: list[Record]) -> list[int]:
        numbers = [record.number for record in records if isinstance(record, MessageRecord)]
        if numbers:
            MESSAGE_INDEX.remove(self._db, self._documents(numbers))
        return numbers

    def _documents(self, messages: list[int]) -> Documents:
        return message_documents(self.find(MessageRecord, "number", messages))
