"""`MemoryVault`: everything in Python objects, behind one lock, with an undo log for rollback."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from heapq import nlargest, nsmallest
from itertools import chain, islice
from threading import RLock
from typing import Any, Self

from hemory._backends.memory_lines import LineStore
from hemory._chats.conversations import Conversations
from hemory._storage.lines import (
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    longest_first,
)
from hemory._storage.protocols import R, VaultReader, VaultWriter
from hemory._storage.records import (
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    VoiceRecord,
)
from hemory._values.text import fold
from hemory._values.zones import read_zone_name


class MemoryVault:
    """A vault that is held in memory, and lives as long as its object.

    It answers exactly as a `SQLiteVault` does. Threads may share it, and take turns.

    Args:
        timezone: The user's IANA zone, such as `Asia/Shanghai`, or None if it is unknown.

    Raises:
        InvalidInputError: There is no zone of that name.
    """

    def __init__(self, timezone: str | None = None) -> None:
        self._lock = RLock()
        self._tables: defaultdict[type[Record], _Table] = defaultdict(_Table)
        self._lines = LineStore()
        with self.write() as writer:
            writer.put([SettingsRecord(timezone=read_zone_name(timezone))])

    @property
    def conversations(self) -> Conversations:
        """The vault's chat logs, with `list`, `get`, `save`, `append` and `delete`."""
        return Conversations(self)

    @contextmanager
    def read(self) -> Iterator[VaultReader]:
        """Open a snapshot for one of hemory's own functions, as `Vault.read` describes."""
        with self._lock:
            yield _Transaction(self._tables, self._lines)

    @contextmanager
    def write(self) -> Iterator[VaultWriter]:
        """Open a transaction for one of hemory's own functions, as `Vault.write` describes."""
        with self._lock:
            transaction = _Transaction(self._tables, self._lines)
            try:
                yield transaction
            except BaseException:
                transaction.roll_back()
                raise

    def close(self) -> None:
        """Do nothing. This is here so that a `MemoryVault` can stand in for a `SQLiteVault`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Table:
    """The records of one kind, by number and by each lookup field."""

    def __init__(self) -> None:
        self.records: dict[int, Any] = {}
        self._numbers: defaultdict[tuple[str, object], set[int]] = defaultdict(set)

    def numbers_where(self, field: str, value: object) -> Collection[int]:
        if field == "number":
            return [value] if isinstance(value, int) and value in self.records else ()
        return self._numbers.get((field, value), ())

    def swap(self, number: int, new: Record | None) -> Record | None:
        """Store or remove the record with that number, and return the one it displaces."""
        old: Record | None = self.records.pop(number, None)
        for key in _keys_of(old) if old else ():
            self._numbers[key].discard(number)
            if not self._numbers[key]:
                del self._numbers[key]
        if new:
            self.records[number] = new
            for key in _keys_of(new):
                self._numbers[key].add(number)
        return old


def _keys_of(record: Record) -> Iterator[tuple[str, object]]:
    """Each field and value by which a record is found, with two more for the optional abilities."""
    yield from ((field, getattr(record, field)) for field in record.LOOKUPS)
    if isinstance(record, PersonRecord):
        yield "folded name", fold(record.name)
    if isinstance(record, MessageRecord):
        yield "place", (record.conversation, record.position)


class _Transaction:
    def __init__(self, tables: defaultdict[type[Record], _Table], lines: LineStore) -> None:
        self._tables = tables
        self._lines = lines
        self._undo: list[Callable[[], object]] = []

    def all(self, kind: type[R]) -> list[R]:
        records = self._tables[kind].records
        return [records[number] for number in sorted(records)]

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        table = self._tables[kind]
        numbers = {number for value in values for number in table.numbers_where(field, value)}
        return [table.records[number] for number in sorted(numbers)]

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterable[StoredLine]:
        return islice(self._lines.scan(selection, keywords, reverse), limit)

    def count_before(self, key: LineKey) -> int:
        return self._lines.count_before(key)

    def key_at(self, index: int) -> LineKey:
        return self._lines.key_at(index)

    def recording_lines(self, recording: int, first_position: int) -> list[StoredLine]:
        return self._lines.of_recording(recording, first_position)

    def tally(self, selection: Selection) -> Tally:
        runs = list(self._lines.voice_runs(selection))
        recordings = {run[0].recording for run in runs}
        last = max((run[-1][:2] for run in runs), default=None)
        return Tally(sum(map(len, runs)), len(recordings), last)

    def longest(self, selection: Selection) -> list[StoredLine]:
        lines = chain.from_iterable(self._lines.voice_runs(selection))
        return nsmallest(SAMPLE_SIZE, lines, key=longest_first)

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterator[HeardVoice]:
        for voice in self.all(VoiceRecord):
            tally = self.tally(Selection(start, stop, voices=frozenset([voice.number])))
            if tally.last:
                yield HeardVoice(
                    voice.number, voice.person, voice.dismissed, tally.lines, tally.last[0]
                )

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> list[RecordingRecord]:
        heard = self.find(RecordingRecord, "number", self._lines.recordings_with(voices))
        by_start = {(each.started_ms, each.number): each for each in heard}
        return [by_start[key] for key in nlargest(limit, (k for k in by_start if k < before))]

    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        return list(map(self.tally, selections))

    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        return list(map(self.longest, selections))

    def people_named(self, folded_names: Collection[str]) -> list[PersonRecord]:
        return self.find(PersonRecord, "folded name", folded_names)

    def message_range(self, conversation: int, start: int, stop: int) -> list[MessageRecord]:
        stop = min(
            stop, len(self._tables[MessageRecord].numbers_where("conversation", conversation))
        )
        return self.find(MessageRecord, "place", [(conversation, at) for at in range(start, stop)])

    def put(self, records: Iterable[Record]) -> None:
        for record in records:
            self._swap(record, record)

    def delete(self, records: Iterable[Record]) -> None:
        for record in records:
            self._swap(record, None)

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        if lines:
            self._lines.add(lines)
            self._undo.append(partial(self._lines.remove, lines[0].recording, lines[0].position))

    def delete_lines(self, recording: int) -> None:
        if removed := self._lines.remove(recording, 0):
            self._undo.append(partial(self._lines.add, removed))

    def roll_back(self) -> None:
        while self._undo:
            self._undo.pop()()

    def _swap(self, record: Record, new: Record | None) -> None:
        table = self._tables[type(record)]
        self._undo.append(partial(table.swap, record.number, table.swap(record.number, new)))
