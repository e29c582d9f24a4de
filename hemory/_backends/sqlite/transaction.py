"""The backend's methods, over one open transaction."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from heapq import nlargest
from itertools import islice
from sqlite3 import Connection
from typing import cast

from attrs import evolve

from hemory._backends.sqlite import counts, names, tables, words
from hemory._backends.sqlite.block_reads import lines_between, listed
from hemory._backends.sqlite.block_writes import BlockWriter
from hemory._backends.sqlite.damage import reporting_damage, reports_damage
from hemory._backends.sqlite.derived import Part
from hemory._backends.sqlite.scan import scan
from hemory._backends.sqlite.trigrams import MESSAGE_INDEX, MessageWriter
from hemory._backends.sqlite.voice_queries import VoiceQueries
from hemory._search.index import STRETCH_LINES
from hemory._storage.lines import HeardVoice, LineKey, Selection, StoredLine, Tally, listing_key
from hemory._storage.lookup import lines_of
from hemory._storage.protocols import R, VaultWriter, WordIndex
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


class Transaction(VaultWriter):
    def __init__(self, db: Connection, usable: frozenset[Part], zone_override: str | None) -> None:
        self._db = db
        self._usable = usable
        self._zone_override = zone_override
        self._voice_queries = VoiceQueries(db)
        self._blocks = BlockWriter(db)
        self._words = words.WordWriter(db)
        self._messages = MessageWriter(db)
        self._scans = ExitStack()
        self.has_erased = False

    @reports_damage
    def finish(self) -> None:
        """Write what has been put off, before the transaction commits."""
        self._blocks.update_index()
        self._messages.flush()
        if self._words.has_changes:
            self._words.flush()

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
        self._blocks.update_index()
        lines = scan(self._db, selection, keywords, reverse, indexed=Part.SEARCH in self._usable)
        return islice(self._scans.enter_context(closing(reporting_damage(lines))), limit)

    @reports_damage
    def count_before(self, key: LineKey) -> int:
        return counts.count_before(self._db, key)

    @reports_damage
    def key_at(self, index: int) -> LineKey:
        return counts.key_at(self._db, index)

    @reports_damage
    def line_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[StoredLine]]:
        return [lines_between(self._db, *each) for each in ranges]

    def word_index(self) -> WordIndex | None:
        return self if Part.WORDS in self._usable else None

    @reports_damage
    def word_counts(self, prefixes: Sequence[str]) -> dict[str, int]:
        self.finish()
        return words.word_counts(self._db, prefixes)

    @reports_damage
    def stretches_with(self, choices: Sequence[Collection[str]]) -> list[list[int]]:
        self.finish()
        return [words.stretches_with(self._db, each) if each else [] for each in choices]

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> list[TranscriptRecord]:
        found: list[TranscriptRecord] = []
        for kind in (RecordingRecord, ConversationRecord):
            found += tables.newest(self._db, kind, start_ms, before, limit)
        return nlargest(limit, found, listing_key)

    @reports_damage
    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        return list(map(self._voice_queries.tally, selections))

    @reports_damage
    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        return list(map(self._voice_queries.longest, selections))

    @reports_damage
    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        return self._voice_queries.heard_voices(start, stop)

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

    @reports_damage
    def people_named(self, folded_names: Collection[str]) -> Sequence[PersonRecord]:
        if Part.NAMES not in self._usable:
            return super().people_named(folded_names)
        return names.people_named(self._db, folded_names)

    def some_labels(self, voices: Collection[int], most: int) -> list[LabelRecord]:
        clauses = "WHERE voice = ? LIMIT ?"
        return [
            label
            for voice in voices
            for label in tables.select(self._db, LabelRecord, clauses, voice, most)
        ]

    def message_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[MessageRecord]]:
        clauses = "WHERE conversation = ? AND position >= ? AND position < ? ORDER BY position"
        return [tables.select(self._db, MessageRecord, clauses, *each) for each in ranges]

    @reports_damage
    def candidate_messages(self, needles: Sequence[str]) -> Iterable[MessageRecord]:
        self._messages.flush()
        match = MESSAGE_INDEX.query(self._db, needles) if Part.SEARCH in self._usable else None
        if match is None:
            return tables.in_batches(self._db, MessageRecord)
        clauses = "WHERE number IN (SELECT rowid FROM message_index WHERE message_index MATCH ?)"
        return tables.select(self._db, MessageRecord, clauses, match)

    def put(self, records: Iterable[Record]) -> None:
        given = list(records)
        messages = {each.number: each for each in _of_kind(MessageRecord, given)}
        self._unindex_messages(messages)
        tables.put(self._db, given)
        if people := _of_kind(PersonRecord, given):
            names.add(self._db, people)
        if in_order := [messages[number] for number in sorted(messages)]:
            self._messages.add(in_order)
            self._words.add(in_order)

    def delete(self, records: Iterable[Record]) -> None:
        given = list(records)
        self._unindex_messages([each.number for each in _of_kind(MessageRecord, given)])
        tables.delete(self._db, given)
        if people := _of_kind(PersonRecord, given):
            names.remove(self._db, people)

    @reports_damage
    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        if lines:  # their first stretch may have lines already, and is then indexed again
            recording, position = lines[0].recording, lines[0].position
            start = position - position % STRETCH_LINES
            earlier = (
                lines_between(self._db, recording, start, position) if start < position else []
            )
            self._words.remove(earlier)
            self._words.add([*earlier, *lines])
        self._blocks.add_lines(lines)
        self._voice_queries = VoiceQueries(self._db)

    @reports_damage
    def delete_lines(self, recording: int) -> None:
        self._words.remove(lines_of(self, recording))
        self._blocks.delete_lines(recording)
        self._voice_queries = VoiceQueries(self._db)

    @reports_damage
    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        self._blocks.change_voice(label, former)
        self._voice_queries = VoiceQueries(self._db)

    def leave_no_trace(self) -> None:
        self.has_erased = True

    def _unindex_messages(self, numbers: Collection[int]) -> None:
        if stored := self.find(MessageRecord, "number", numbers):
            self._messages.remove(stored)
            self._words.remove(stored)


def _of_kind(kind: type[R], records: Iterable[Record]) -> list[R]:
    return [record for record in records if isinstance(record, kind)]
