"""The backend's methods, over one open transaction."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from heapq import nlargest
from itertools import chain, count, groupby
from operator import itemgetter
from sqlite3 import Connection
from typing import cast

from attrs import evolve

from hemory._backends.blocks import Block, id_range
from hemory._backends.damage import reports_damage
from hemory._backends.database import DatabaseTransaction, Place, last_of_stretch
from hemory._backends.sqlite import counts, names, tables, voice_summaries
from hemory._backends.sqlite.block_reads import blocks_where, holding, listed, walk
from hemory._backends.sqlite.shelf import TableShelf
from hemory._backends.sqlite.voice_queries import VoiceQueries
from hemory._backends.summaries import Talk
from hemory._storage.lines import HeardVoice, LineKey, Selection, StoredLine, Tally, listing_key
from hemory._storage.protocols import NO_LIMIT, R, Span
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

_INSERT_BLOCK = f"INSERT INTO blocks VALUES ({', '.join('?' * len(Block._fields))})"


class Transaction(DatabaseTransaction):
    def __init__(
        self, db: Connection, zone_override: str | None = None, *, is_indexed: bool
    ) -> None:
        super().__init__(TableShelf(db), is_indexed=is_indexed)
        self._db = db
        self._zone_override = zone_override
        self._voice_queries = VoiceQueries(db, self)
        self._scans = ExitStack()
        self.is_erasing = self.has_erased = False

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

    @reports_damage
    def count_before(self, key: LineKey) -> int:
        return counts.count_before(self._db, key)

    @reports_damage
    def key_at(self, index: int) -> LineKey:
        return counts.key_at(self._db, index)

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
        if not self._is_indexed:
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

    def begin_erasing(self) -> None:
        self.is_erasing = True

    def leave_no_trace(self) -> None:
        self.is_erasing = self.has_erased = True

    def _blocks_in(self, spans: Sequence[Span]) -> list[list[Block]]:
        reaches_in = "recording = ? AND last_position BETWEEN ? AND ? AND first_position < ?"
        found = []
        for recording, start, stop in spans:
            last = last_of_stretch(stop if self._is_indexed else NO_LIMIT)
            found.append(blocks_where(self._db, reaches_in, recording, start, last, stop))
        return found

    def _blocks_at(
        self, places: Sequence[Place], keywords: Sequence[str], reverse: bool
    ) -> Iterator[Block]:
        has_keyword, patterns = holding(keywords)
        there = "recording = ? AND last_position >= ? AND last_position < ? AND +id BETWEEN ? AND ?"
        condition = f"{there} AND {has_keyword}"
        for period, group in groupby(places, itemgetter(0)):  # none is read before it is needed
            more: list[int | str] = [*id_range(period, period), *patterns]
            blocks = chain(*(blocks_where(self._db, condition, *each[1:], *more) for each in group))
            yield from sorted(blocks, key=lambda block: block.begins_at(reverse))

    def _walk(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[Block]:
        return self._scans.enter_context(closing(walk(self._db, selection, keywords, reverse)))

    def _heard_in(self, selection: Selection) -> set[tuple[int, int]]:
        return self._voice_queries.heard_in(selection)

    def _swap_blocks(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        self._db.executemany("DELETE FROM blocks WHERE id = ?", [[block.id] for block in old])
        the_next = "SELECT max(id) + 1 FROM blocks WHERE id BETWEEN ? AND ?"
        ids = {}
        for period in {block.period for block in new}:
            first, last = id_range(period, period)
            ids[period] = count(self._db.execute(the_next, (first, last)).fetchone()[0] or first)
        self._db.executemany(_INSERT_BLOCK, [(next(ids[each.period]), *each[1:]) for each in new])
        self._voice_queries = VoiceQueries(self._db, self)

    def _count(self, changes: Sequence[tuple[int, int, int]]) -> None:
        counts.adjust(self._db, changes)

    def _sum_up(
        self, talk: Sequence[Talk], samples: Sequence[tuple[int, StoredLine]], *, has_earlier: bool
    ) -> None:
        voice_summaries.add(self._db, talk, samples, has_earlier)

    def _summaries(self, recording: int, voice: int) -> tuple[list[Talk], list[int]]:
        theirs = f"WHERE recording = {recording:d} AND +voice = {voice:d}"
        positions = self._db.execute(f"SELECT position FROM samples {theirs}").fetchall()
        return self._db.execute(f"SELECT * FROM talk {theirs}").fetchall(), [
            at for (at,) in positions
        ]

    def _drop_summaries(self, recording: int, voice: int | None = None) -> None:
        voice_summaries.remove(self._db, recording, voice)

    def _put(self, kind: type[R], records: Sequence[R]) -> None:
        tables.put(self._db, kind, records)
        if kind is PersonRecord:
            names.add(self._db, cast(Sequence[PersonRecord], records))

    def _delete(self, kind: type[Record], numbers: Collection[int]) -> None:
        tables.delete(self._db, kind, numbers)
        if kind is PersonRecord:
            names.remove(self._db, numbers)
