"""The records and lines of a `MemoryVault`, with the log that undoes changes to them.

The truth is two kinds of plain dict: records by number, and each recording's lines by position.
Everything else is an index. Changing one entry of a dict cannot be interrupted, but updating the
indexes can. So while that is under way they are marked as torn, and undoing then builds them anew.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from hemory._backends.memory.lines import LineStore
from hemory._search.index import HEADED, Heading, WordTable
from hemory._storage.lines import StoredLine
from hemory._storage.records import MessageRecord, PersonRecord, Record
from hemory._values.text import fold


class Table:
    """The records of one kind, by number and by each lookup field."""

    def __init__(self, records: dict[int, Any] | None = None) -> None:
        self.records: dict[int, Any] = records or {}
        self._numbers: defaultdict[tuple[str, object], set[int]] = defaultdict(set)
        for record in self.records.values():
            self._index(record)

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
            self._index(new)

    def _index(self, record: Record) -> None:
        for key in _keys_of(record):
            self._numbers[key].add(record.number)


def _keys_of(record: Record) -> Iterator[tuple[str, object]]:
    """Each field and value by which a record is found, with two more that only this backend has."""
    yield from ((field, getattr(record, field)) for field in record.LOOKUPS)
    if isinstance(record, PersonRecord):
        yield "folded name", fold(record.name)
    if isinstance(record, MessageRecord):
        yield "place", (record.conversation, record.position)


class _RecordWas(NamedTuple):
    kind: type[Record]
    number: int
    record: Record | None


class _LinesWere(NamedTuple):
    removed: Sequence[StoredLine]
    added: Sequence[StoredLine]


class Data:
    def __init__(self) -> None:
        self.tables: defaultdict[type[Record], Table] = defaultdict(Table)
        self.lines = LineStore()
        self._log: list[_RecordWas | _LinesWere] = []
        self._torn = False
        # The word index is built for the first question, and then follows additions only.
        self._words: WordTable | None = None

    def words(self) -> WordTable:
        if self._words is None:
            words = WordTable()
            words.add_lines(self.lines.every_line())
            for message in self.tables[MessageRecord].records.values():
                words.add_message(message)
            for kind in HEADED:
                for record in self.tables[kind].records.values():
                    words.add_heading(Heading.of(record))
            self._words = words
        return self._words

    def set_record(self, kind: type[Record], number: int, record: Record | None) -> None:
        table = self.tables[kind]
        self._torn = True
        self._log.append(_RecordWas(kind, number, table.records.get(number)))
        if kind is MessageRecord and number in table.records:
            self._words = None
        elif self._words and isinstance(record, MessageRecord):
            self._words.add_message(record)
        elif self._words and kind in HEADED:
            sides: list[Any] = [table.records.get(number), record]
            old, new = (each and Heading.of(each) for each in sides)
            if new and not old:
                self._words.add_heading(new)
            elif new != old:
                self._words = None
        table.set(number, record)
        self._torn = False

    def swap_lines(self, removed: Sequence[StoredLine], added: Sequence[StoredLine]) -> None:
        """Remove some lines of one recording, and add others."""
        self._torn = True
        self._log.append(_LinesWere(removed, list(added)))
        if removed:
            self._words = None
        elif self._words:
            self._words.add_lines(added)
        self.lines.swap(removed, added)
        self._torn = False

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
        lines = {line[1:3]: line for line in self.lines.every_line()}
        for entry in reversed(self._log):
            match entry:
                case _RecordWas(kind, number, record):
                    records[kind][number] = record
                case _LinesWere(removed, added):
                    for line in added:
                        lines.pop(line[1:3], None)
                    lines |= {line[1:3]: line for line in removed}
        tables: defaultdict[type[Record], Table] = defaultdict(Table)
        for kind, by_number in records.items():
            tables[kind] = Table({number: each for number, each in by_number.items() if each})
        self.tables = tables
        self.lines = LineStore(lines.values())
        self._log = []
        self._torn = False
