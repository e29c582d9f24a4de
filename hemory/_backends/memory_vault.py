"""`MemoryVault`: everything in Python objects, behind one lock.

`MemoryVault` opens transactions on one `Data`, which has a `Table` for each kind of record and a
`LineStore` for the lines of speech.

A write changes the data in place, and first notes in an undo log how to put each thing back.
Committing only empties that log. So a log that is not empty when the next transaction begins
belongs to a write that failed or was interrupted, and it is undone then. Undoing can itself be
interrupted and begun again, so no Ctrl-C at any point can leave a half-made change.

The lock keeps other threads out, but one thread may open a transaction inside another. The data is
then copied, so that a read sees neither an enclosing write's changes nor those of a nested write.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import nlargest, nsmallest
from itertools import chain, islice, starmap
from operator import attrgetter
from threading import RLock
from typing import Any, NamedTuple, Self

from hemory._backends.blocks import matching_indexes
from hemory._chats.conversations import Conversations
from hemory._core.errors import VaultError
from hemory._core.localizer import read_zone_name
from hemory._core.system import holding, transactional
from hemory._core.text import fold
from hemory._index.chunks import chunk_of, positions_of, transcript_of
from hemory._index.documents import INDEXED, Document
from hemory._index.inverted_index import IndexWriter
from hemory._index.word_index import WordIndex, built_in_memory
from hemory._storage.lines import (
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    key_after,
    key_at_time,
    key_of,
    listing_key,
    longest_first,
    with_voice_of,
)
from hemory._storage.protocols import R, VaultReader, VaultWriter
from hemory._storage.queries import lines_of
from hemory._storage.records import (
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    VoiceRecord,
)

_DAY_MS = 86_400_000
_AT_A_TIME = 256  # lines, so that a page does not pay for the rest of a crowded day

# The number of a voice (one speaker across recordings). For a line with no voice, its label (what
# the recording calls the speaker).
Speaker = int | str


class LineStore:
    """The lines of speech, by position, by key and by speaker.

    A key is (time, recording, position). Lines are counted by bisecting one list, sorted by key.
    For keyword search, each UTC day's text is case-folded and cached as one `bytes`. The cache is
    filled when the day is first searched, and dropped when the day's lines change.
    """

    def __init__(self, lines: Iterable[StoredLine] = ()) -> None:
        self._by_position: dict[int, dict[int, StoredLine]] = {}  # for each recording
        self._in_order: list[StoredLine] = []
        # A run is one speaker's lines in one recording, sorted by key.
        self._runs: dict[Speaker, dict[int, list[StoredLine]]] = {}
        self._folded_days: dict[int, bytes] = {}
        self.swap([], list(lines))

    def swap(self, removed: Sequence[StoredLine], added: Sequence[StoredLine]) -> None:
        """Remove some lines and add others."""
        for line in removed:
            del self._by_position[line.recording][line.position]
        for line in added:
            self._by_position.setdefault(line.recording, {})[line.position] = line
        _swap_in_run(self._in_order, removed, added)
        for (speaker, recording), spoken in _by_speaker(removed).items():
            runs = self._runs[speaker]
            _swap_in_run(runs[recording], spoken, [])
            if not runs[recording]:
                del runs[recording]
        for (speaker, recording), spoken in _by_speaker(added).items():
            _swap_in_run(self._runs.setdefault(speaker, {}).setdefault(recording, []), [], spoken)
        for day in _days([*removed, *added]):
            self._folded_days.pop(day, None)

    def recordings(self) -> list[int]:
        return list(self._by_position)

    def every_line(self) -> Iterator[StoredLine]:
        return chain.from_iterable(lines.values() for lines in self._by_position.values())

    def between(self, recording: int, start: int, stop: int) -> list[StoredLine]:
        """Give a recording's lines with `start <= position < stop`. The stop may be huge."""
        lines = self._by_position.get(recording, {})
        positions = range(start, stop) if stop - start < len(lines) else sorted(lines)
        return [lines[at] for at in positions if start <= at < stop and at in lines]

    def of_label(self, recording: int, label: str, voice: int | None) -> list[StoredLine]:
        run = self._runs.get(voice or label, {}).get(recording, [])
        return [line for line in run if line.label == label]

    def count_before(self, key: LineKey) -> int:
        return bisect_left(self._in_order, key)

    def key_at(self, index: int) -> LineKey:
        return key_of(self._in_order[index])

    def recordings_with(self, voices: Collection[int]) -> set[int]:
        return {recording for voice in voices for recording in self._runs.get(voice, ())}

    def voice_runs(self, selection: Selection) -> Iterator[list[StoredLine]]:
        """The selected lines in sorted, non-empty runs: one for each voice in each recording."""
        for voice in selection.voices or ():
            runs = self._runs.get(voice, {})
            recording = selection.recording
            for run in runs.values() if recording is None else [runs.get(recording, [])]:
                inside = slice(bisect_left(run, selection.start), bisect_left(run, selection.stop))
                if inside.start < inside.stop:
                    yield run[inside]

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool
    ) -> Iterator[StoredLine]:
        """Yield the selected lines that hold any keyword, searching one day at a time."""
        needles = [keyword.encode() for keyword in keywords]
        wanted_days = self._days_of(selection)
        first, stop = self.count_before(selection.start), self.count_before(selection.stop)
        while first < stop:
            day = self._in_order[stop - 1 if reverse else first].spoken_ms // _DAY_MS
            day_first = self.count_before(key_at_time(day * _DAY_MS))
            day_stop = self.count_before(key_at_time((day + 1) * _DAY_MS))
            if wanted_days is None or day in wanted_days:
                indexes: Sequence[int] = range(max(first, day_first), min(stop, day_stop))
                if needles:
                    found = matching_indexes(self._folded_day(day, day_first, day_stop), needles)
                    indexes = [day_first + index for index in found]
                indexes = indexes[::-1] if reverse else indexes
                for start in range(0, len(indexes), _AT_A_TIME):
                    some = indexes[start : start + _AT_A_TIME]
                    yield from selection.among([self._in_order[at] for at in some])
            first, stop = (first, day_first) if reverse else (day_stop, stop)

    def _days_of(self, selection: Selection) -> set[int] | None:
        """Give the days on which the selected recording or voices can have lines, or None: any."""
        if selection.recording is not None:
            return _days(self._by_position.get(selection.recording, {}).values())
        if selection.voices is None:
            return None
        return {
            day
            for voice in selection.voices
            for run in self._runs.get(voice, {}).values()
            for day in range(run[0].spoken_ms // _DAY_MS, run[-1].spoken_ms // _DAY_MS + 1)
        }

    def _folded_day(self, day: int, first: int, stop: int) -> bytes:
        if day not in self._folded_days:
            folded = [fold(line.text) for line in self._in_order[first:stop]]
            self._folded_days[day] = "\n".join(folded).encode()
        return self._folded_days[day]


def _days(lines: Iterable[StoredLine]) -> set[int]:
    return {line.spoken_ms // _DAY_MS for line in lines}


def _by_speaker(lines: Sequence[StoredLine]) -> dict[tuple[Speaker, int], list[StoredLine]]:
    grouped = defaultdict(list)
    for line in lines:
        if speaker := line.voice or line.label:
            grouped[speaker, line.recording].append(line)
    return grouped


def _swap_in_run(
    run: list[StoredLine], removed: Sequence[StoredLine], added: Sequence[StoredLine]
) -> None:
    """Remove and add lines in a sorted list.

    A few lines among many are moved one by one. Otherwise the part that they span is sorted anew.
    """
    keys = [key_of(line) for line in (*removed, *added)]
    if not keys:
        return
    span = slice(bisect_left(run, min(keys)), bisect_left(run, key_after(max(keys))))
    if span.stop - span.start > 50 * len(keys):  # a few lines among many
        for line in removed:
            del run[bisect_left(run, key_of(line))]
        for line in added:
            insort(run, line)
    else:
        gone = set(removed)
        run[span] = sorted([*(line for line in run[span] if line not in gone), *added])


class Table:
    """The records of one kind, by number and by each lookup field."""

    def __init__(self) -> None:
        self.records: dict[int, Any] = {}
        self._numbers: defaultdict[tuple[str, object], set[int]] = defaultdict(set)

    def numbers_where(self, field: str, value: object) -> Collection[int]:
        if field == "number":
            return [value] if isinstance(value, int) and value in self.records else ()
        return self._numbers.get((field, value), ())

    def set(self, number: int, new: Record | None) -> None:
        """Store a record under that number, or with None remove the one that is there."""
        if old := self.records.pop(number, None):
            for key in _keys_of(old):
                self._numbers[key].discard(number)
                if not self._numbers[key]:
                    del self._numbers[key]
        if new:
            self.records[number] = new
            for key in _keys_of(new):
                self._numbers[key].add(number)


def _keys_of(record: Record) -> Iterator[tuple[str, object]]:
    """Yield the (field, value) pairs that index a record: its `LOOKUPS`, and any derived field."""
    yield from ((field, getattr(record, field)) for field in record.LOOKUPS)
    if isinstance(record, PersonRecord):
        yield "folded name", fold(record.name)
    if isinstance(record, MessageRecord):
        yield "place", (record.conversation, record.position)


class _RecordWas(NamedTuple):
    """An entry of the undo log: what was stored under a number before it changed, if anything."""

    kind: type[Record]
    number: int
    record: Record | None


class _LinesWere(NamedTuple):
    """An entry of the undo log: a swap of lines, which is undone by the opposite swap."""

    removed: Sequence[StoredLine]
    added: Sequence[StoredLine]


class Data:
    """The records and lines of a vault, with the log that undoes changes to them.

    The truth is two kinds of plain dict: records by number, and each recording's lines by position.
    Everything else is an index. Changing one entry of a dict cannot be interrupted, but updating
    the indexes can. So `_torn` is set while that is under way, and `undo` rebuilds them if it is
    still set.
    """

    def __init__(self) -> None:
        self.tables: defaultdict[type[Record], Table] = defaultdict(Table)
        self.lines = LineStore()
        self._log: list[_RecordWas | _LinesWere] = []
        self._torn = False
        # The word index is built on the first call of `words`, and every change then updates it.
        # Undoing a change drops it, to be built again on the next call.
        self._words: IndexWriter | None = None

    def words(self) -> IndexWriter:
        words, self._words = self._words, None  # so that an interrupted `flush` drops it
        words = words or built_in_memory(_Transaction(self), self.lines.recordings())
        words.flush()
        self._words = words
        return words

    def set_record(self, kind: type[Record], number: int, record: Record | None) -> None:
        """Store a record under that number, or with None remove the one that is there."""
        table = self.tables[kind]
        self._torn = True
        former = table.records.get(number)
        self._log.append(_RecordWas(kind, number, former))
        table.set(number, record)
        if self._words and kind in INDEXED:
            old, new = ([Document.of_record(each)] if each else [] for each in (former, record))
            self._words.replace(old, new)
        self._torn = False

    def swap_lines(self, removed: Sequence[StoredLine], added: Sequence[StoredLine]) -> None:
        """Remove some lines of one recording, and add others."""
        self._torn = True
        self._log.append(_LinesWere(removed, list(added)))
        chunks = sorted({chunk_of(line) for line in (*removed, *added)}) if self._words else []
        before = self._documents_of(chunks)
        self.lines.swap(removed, added)
        if self._words:
            self._words.replace(before, self._documents_of(chunks))
        self._torn = False

    def _documents_of(self, chunks: Iterable[int]) -> list[Document]:
        documents = []
        for chunk in chunks:
            positions = positions_of(chunk)
            if lines := self.lines.between(transcript_of(chunk), positions.start, positions.stop):
                documents.append(Document.of_lines(lines))
        return documents

    def commit(self) -> None:
        self._log = []

    def undo(self) -> None:
        """Take back every change since the last commit."""
        if self._torn or self._log:
            self._words = None
        if self._torn:
            self._undo_and_reindex()
        while self._log:
            self._torn = True
            match self._log[-1]:
                case _RecordWas(kind, number, record):
                    self.tables[kind].set(number, record)
                case _LinesWere(removed, added):
                    self.lines.swap(added, removed)
            self._log.pop()
            self._torn = False

    def copy(self) -> "Data":
        """Copy the data as it was at the last commit. This takes as long as loading it did."""
        copy = Data()
        copy.tables, copy.lines, copy._log = self.tables, self.lines, self._log
        copy._undo_and_reindex()
        return copy

    def _undo_and_reindex(self) -> None:
        """Undo the log on copies of the plain dicts, and only then put those in place."""
        records = {kind: dict(table.records) for kind, table in self.tables.items()}
        lines = {(line.recording, line.position): line for line in self.lines.every_line()}
        for entry in reversed(self._log):
            match entry:
                case _RecordWas(kind, number, record):
                    records[kind][number] = record
                case _LinesWere(removed, added):
                    for line in added:
                        lines.pop((line.recording, line.position), None)
                    lines |= {(line.recording, line.position): line for line in removed}
        tables: defaultdict[type[Record], Table] = defaultdict(Table)
        for kind, by_number in records.items():
            for number, record in by_number.items():
                tables[kind].set(number, record)
        self.tables = tables
        self.lines = LineStore(lines.values())
        self._log = []
        self._torn = False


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
    """Serves for reading and for writing. `VaultReader` and `VaultWriter` document the methods."""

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
        last = max(((run[-1].spoken_ms, run[-1].recording) for run in runs), default=None)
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
        return nlargest(limit, (each for each in heard if listing_key(each) < before), listing_key)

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
        if stop - start < len(numbers):  # a part of a long chat is quicker to find by position
            places = [(conversation, position) for position in range(start, stop)]
            return sorted(self.find(MessageRecord, "place", places), key=attrgetter("position"))
        return list(super().message_ranges([(conversation, start, stop)])[0])

    def line_ranges(self, ranges: Sequence[tuple[int, int, int]]) -> list[list[StoredLine]]:
        return list(starmap(self._data.lines.between, ranges))

    def word_index(self) -> WordIndex:
        return WordIndex(self._data.words())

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
