"""The backend's methods, over one session."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import nlargest
from typing import Any

from hemory._backends.postgres.grams import MESSAGE_GRAMS, any_keyword, storable
from hemory._backends.postgres.line_reads import LineReads
from hemory._backends.postgres.line_writes import LineWrites
from hemory._backends.postgres.records import Records
from hemory._backends.postgres.schema import DERIVED_TABLES, INVERTED_INDEXES
from hemory._backends.postgres.session import Session
from hemory._backends.postgres.voice_queries import VoiceQueries
from hemory._backends.postgres.words import Words
from hemory._backends.tables import FIELDS, TABLES
from hemory._storage.lines import (
    AFTER_ALL,
    BEFORE_ALL,
    UNTIMED_MS,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    listing_key,
)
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

_LARGE_WRITE = 500  # lines and messages


class Transaction(VaultWriter):
    def __init__(
        self,
        session: Session,
        vault: int,
        settings: list[SettingsRecord],
        line_count: int,
        all_lines: int,
        *,
        indexed: bool,
    ) -> None:
        """`all_lines` is the vocabulary's count. Unless `indexed`, no folded text is trusted."""
        self._session, self._vault, self._indexed = session, vault, indexed
        self._line_count: int | None = line_count
        self._records = Records(session, vault, settings)
        self._reads = LineReads(session, vault, self._records, indexed=indexed)
        self._writes = LineWrites(session, vault)
        self._words = Words(session, vault, all_lines)
        self._voices = VoiceQueries(session, vault, self._records)
        self._items_added = 0

    def finish(self) -> None:
        """Send what has been put off, before the commit."""
        self._words.flush()
        if self._items_added >= _LARGE_WRITE:
            # Every search reads what waits to go into an index. Only its owner may hurry that.
            self._session.later(
                self._session.sql(
                    "SELECT gin_clean_pending_list(oid) FROM pg_class"
                    " WHERE relname = ANY(?::name[])"
                    " AND relnamespace = 'hemory'::regnamespace AND pg_has_role(relowner, 'USAGE')",
                    INVERTED_INDEXES,
                )
            )

    def rebuild(self) -> None:
        """Make again all that is derived from the lines, the messages and the people."""
        for table in DERIVED_TABLES:
            self._session.later(f"DELETE FROM hemory.{table} WHERE vault = {self._vault}")
        self._words = Words(self._session, self._vault, 0)
        for recording in self.all(RecordingRecord):
            lines = lines_of(self, recording.number)
            self._writes.delete(recording.number, [])
            self.add_lines(lines)
        for conversation in self.all(ConversationRecord):
            if messages := self.find(MessageRecord, "conversation", [conversation.number]):
                self._records.put(MessageRecord, messages)
                self._words.add(messages)
        self.put(self.all(PersonRecord))

    def all(self, kind: type[R]) -> list[R]:
        return self._records.all(kind)

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        return self._records.find(kind, field, values)

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterator[StoredLine]:
        return self._reads.scan(selection, keywords, reverse, limit)

    def count_before(self, key: LineKey) -> int:
        if key == AFTER_ALL and self._line_count is not None:
            return self._line_count
        return 0 if key == BEFORE_ALL else self._reads.count_before(key)

    def key_at(self, index: int) -> LineKey:
        return self._reads.key_at(index)

    def line_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[StoredLine]]:
        return self._reads.ranges(ranges)

    def word_index(self) -> WordIndex | None:
        return self._words if self._indexed else None

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> list[TranscriptRecord]:
        starts: dict[Any, str] = {
            RecordingRecord: "started_ms",
            ConversationRecord: f"coalesce(started_ms, {UNTIMED_MS})",
        }
        queries = []
        for kind, start in starts.items():
            clauses = f"AND ({start}, number) < (?, ?)"
            if start_ms is not None:
                # Whatever began earlier than the longest one lasts has ended too.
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
            (each for kind, rows in results for each in self._records.made(kind, rows)),
            listing_key,
        )

    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        return self._voices.tally_each(selections)

    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        return self._voices.longest_each(selections)

    def heard_voices(self, start: LineKey, stop: LineKey) -> list[HeardVoice]:
        return self._voices.heard_voices(start, stop)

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
        if not self._indexed:
            return super().people_named(folded_names)
        names = set(map(storable, folded_names))
        return self._records.where(PersonRecord, "folded", names) if names else []

    def some_labels(self, voices: Collection[int], most: int) -> list[LabelRecord]:
        some = self._records.query(LabelRecord, "AND voice = wanted LIMIT ?", most)
        query = f"SELECT l.* FROM unnest(?::bigint[]) wanted, LATERAL ({some}) l"
        return self._records.made(LabelRecord, self._session.ask(query, voices)) if voices else []

    def message_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[MessageRecord]]:
        clauses = "AND conversation = ? AND position >= ? AND position < ? ORDER BY position"
        results = self._session.ask_all(
            [self._records.query(MessageRecord, clauses, *each) for each in ranges]
        )
        return [self._records.made(MessageRecord, rows) for rows in results]

    def candidate_messages(self, needles: Sequence[str]) -> Iterable[MessageRecord]:
        if not self._indexed:
            return super().candidate_messages(needles)
        rows = self._session.ask(
            f"SELECT {', '.join(FIELDS[MessageRecord])} FROM hemory.messages"
            f" WHERE {MESSAGE_GRAMS} @@ ?::tsquery AND vault + 0 = ? ORDER BY number + 0",
            any_keyword(self._vault, needles),
            self._vault,
        )
        return self._records.made(MessageRecord, rows)

    def put(self, records: Iterable[Record]) -> None:
        for kind, by_number in _by_kind(records).items():
            if kind is MessageRecord:
                self._words.remove(self.find(MessageRecord, "number", by_number))
                self._will_add(len(by_number))
                self._words.add(by_number.values())
            self._records.put(kind, list(by_number.values()))

    def delete(self, records: Iterable[Record]) -> None:
        for kind, by_number in _by_kind(records).items():
            if kind is MessageRecord:
                self._words.remove(self.find(MessageRecord, "number", by_number))
            self._records.delete(kind, by_number)

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        if lines:
            self._will_add(len(lines))
            self._writes.add(lines)
            self._words.add(lines)
            self._lines_changed()

    def delete_lines(self, recording: int) -> None:
        lines = lines_of(self, recording)
        self._words.remove(lines)
        self._writes.delete(recording, lines)
        self._lines_changed()

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        self._writes.change_voice(label, former)
        self._lines_changed()

    def _will_add(self, count: int) -> None:
        """Index entries are best added many at a time, but should not wait long in between."""
        if self._items_added < _LARGE_WRITE:
            room = "32MB" if self._items_added + count >= _LARGE_WRITE else "64kB"
            self._session.later(f"SET LOCAL gin_pending_list_limit = '{room}'")
        self._items_added += count

    def _lines_changed(self) -> None:
        self._line_count = None
        self._voices = VoiceQueries(self._session, self._vault, self._records)


def _by_kind(records: Iterable[Record]) -> dict[type[Record], dict[int, Any]]:
    """Of two records with one number, the later counts."""
    grouped: defaultdict[type[Record], dict[int, Any]] = defaultdict(dict)
    for record in records:
        grouped[type(record)][record.number] = record
    return grouped
