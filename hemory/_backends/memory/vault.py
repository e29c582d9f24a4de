"""`MemoryVault`: everything in Python objects, behind one lock.

A write changes the data in place, and first notes in an undo log how to put each thing back.
Committing only empties that log. So a log that is not empty when the next transaction begins
belongs to a write that failed or was interrupted, and it is undone then. Undoing can itself be
interrupted and begun again, so no Ctrl-C at any point can leave a half-made change.

The lock keeps other threads out, but one thread may open a transaction inside another. A reader
then gets a copy of the data, so that it sees no write that began or was pending around it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import nlargest, nsmallest
from itertools import chain, islice, starmap
from operator import attrgetter
from threading import RLock
from typing import Self

from hemory._backends.memory.data import Data
from hemory._chats.conversations import Conversations
from hemory._storage.interrupts import holding, transactional
from hemory._storage.lines import (
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    longest_first,
    with_voice_of,
)
from hemory._storage.lookup import lines_of
from hemory._storage.protocols import R, VaultReader, VaultWriter, WordIndex
from hemory._storage.records import (
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    VoiceRecord,
)
from hemory._values.errors import VaultError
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
        self._data = Data()
        self._open_reads = 0
        self._is_writing = False
        with self.write() as writer:
            writer.put([SettingsRecord(timezone=read_zone_name(timezone))])

    @property
    def conversations(self) -> Conversations:
        """The vault's chat logs, with `list`, `get`, `save`, `append` and `delete`."""
        return Conversations(self)

    @transactional
    def read(self) -> Iterator[VaultReader]:
        """Open a snapshot for one of hemory's own functions, as `Vault.read` describes."""
        with holding(self._lock):
            data = self._data.copy() if self._is_writing else self._data
            data.undo()
            self._open_reads += 1
            try:
                yield _Transaction(data)
            finally:
                self._open_reads -= 1

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        """Open a transaction for one of hemory's own functions, as `Vault.write` describes."""
        with holding(self._lock):
            if self._is_writing:
                raise VaultError("this thread is writing to the vault already")
            if self._open_reads:
                self._data = self._data.copy()  # the readers keep the original
            self._data.undo()
            self._is_writing = True
            try:
                yield _Transaction(self._data)
                self._data.commit()
            finally:
                self._is_writing = False

    def close(self) -> None:
        """Do nothing. This is here so that a `MemoryVault` can stand in for a `SQLiteVault`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _Transaction(VaultWriter):
    def __init__(self, data: Data) -> None:
        self._data = data

    def all(self, kind: type[R]) -> list[R]:
        records = self._data.tables[kind].records
        return [records[number] for number in sorted(records)]

    def find(self, kind: type[R], field: str, values: Collection[object]) -> list[R]:
        table = self._data.tables[kind]
        numbers = {number for value in values for number in table.numbers_where(field, value)}
        return [table.records[number] for number in sorted(numbers)]

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterable[StoredLine]:
        return islice(self._data.lines.scan(selection, keywords, reverse), limit)

    def count_before(self, key: LineKey) -> int:
        return self._data.lines.count_before(key)

    def key_at(self, index: int) -> LineKey:
        return self._data.lines.key_at(index)

    def _tally(self, selection: Selection) -> Tally:
        runs = list(self._data.lines.voice_runs(selection))
        recordings = {run[0].recording for run in runs}
        last = max((run[-1][:2] for run in runs), default=None)
        return Tally(sum(map(len, runs)), len(recordings), last)

    def _longest(self, selection: Selection) -> list[StoredLine]:
        lines = chain.from_iterable(self._data.lines.voice_runs(selection))
        return nsmallest(SAMPLE_SIZE, lines, key=longest_first)

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterator[HeardVoice]:
        for voice in self.all(VoiceRecord):
            tally = self._tally(Selection(start, stop, voices=frozenset([voice.number])))
            if tally.last:
                yield HeardVoice(
                    voice.number, voice.person, voice.dismissed, tally.lines, tally.last[0]
                )

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> list[RecordingRecord]:
        heard = self.find(RecordingRecord, "number", self._data.lines.recordings_with(voices))
        by_start = {(each.started_ms, each.number): each for each in heard}
        return [by_start[key] for key in nlargest(limit, (k for k in by_start if k < before))]

    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        return list(map(self._tally, selections))

    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        return list(map(self._longest, selections))

    def people_named(self, folded_names: Collection[str]) -> list[PersonRecord]:
        return self.find(PersonRecord, "folded name", folded_names)

    def message_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[MessageRecord]]:
        return list(starmap(self._messages_between, ranges))

    def _messages_between(self, conversation: int, start: int, stop: int) -> list[MessageRecord]:
        numbers = self._data.tables[MessageRecord].numbers_where("conversation", conversation)
        if stop - start < len(numbers):
            places = [(conversation, position) for position in range(start, stop)]
            return sorted(self.find(MessageRecord, "place", places), key=attrgetter("position"))
        return list(super().message_ranges([(conversation, start, stop)])[0])

    def line_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[StoredLine]]:
        return list(starmap(self._data.lines.between, ranges))

    def word_index(self) -> WordIndex:
        return self._data.words()

    def some_labels(self, voices: Collection[int], most: int) -> list[LabelRecord]:
        table = self._data.tables[LabelRecord]
        numbers = (islice(table.numbers_where("voice", voice), most) for voice in voices)
        return self.find(LabelRecord, "number", list(chain(*numbers)))

    def put(self, records: Iterable[Record]) -> None:
        for record in records:
            self._data.set_record(type(record), record.number, record)

    def delete(self, records: Iterable[Record]) -> None:
        for record in records:
            self._data.set_record(type(record), record.number, None)

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        self._data.swap_lines([], lines)

    def delete_lines(self, recording: int) -> None:
        self._data.swap_lines(lines_of(self, recording), [])

    def replace_line(self, old: StoredLine, new: StoredLine) -> None:
        self._data.swap_lines([old], [new])

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        lines = self._data.lines.of_label(label.recording, label.label, former)
        self._data.swap_lines(lines, with_voice_of(label, lines))
