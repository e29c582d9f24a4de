"""Importing the file of a transcript that has been corrected by `forget` or `edit_line`.

Whatever the file had given before is passed over, so no correction is undone. What it has gained at
its end is added, as long as the rest still lines up with what is stored.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Generic

from attrs import evolve, frozen

from hemory._chats.conversations import read_messages
from hemory._importers.provenance import Stored, shares_wording
from hemory._importers.source import Source
from hemory._recordings.corrected import (
    OUTLINE_MARKED,
    Item,
    items_of_lines,
    items_of_messages,
    outline_of,
)
from hemory._recordings.reading import as_lines
from hemory._storage.lookup import find_one
from hemory._storage.marks import digest_of, trait_mark
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import (
    ConversationRecord,
    CorrectionRecord,
    MarkRecord,
    RecordingRecord,
)

_TELLING_OUTLINE = 4  # items


@frozen
class Corrected(Generic[Stored]):
    record: CorrectionRecord
    stored: Stored | None  # None if all of it was erased
    kept: list[Item]

    def already_read(self, items: Sequence[Item]) -> int | None:
        """Count the file's items that are not new, or give None if it does not line up."""
        seen = len(self.kept) + self.record.erased
        if len(items) <= seen:
            return len(items)
        return seen if self._has_outline(items) and self._has_what_is_kept(items[:seen]) else None

    def is_of(self, items: Sequence[Item], size: int, *, same_path: bool) -> bool:
        """Whether a file without an id is the one that was corrected, or a state of it."""
        is_as_long = size == self.record.size
        if not self.kept:
            if self._has_outline(items):
                return same_path or is_as_long or self.record.outlined >= _TELLING_OUTLINE
            is_earlier = len(items) < self.record.outlined and self.record.started_ms is not None
            return same_path and (is_as_long or is_earlier or not self.record.size)
        if self._has_outline(items) and self._has_what_is_kept(items):
            return same_path or is_as_long or len(self.kept) > self.record.edited
        texts = [[text for _, text in each] for each in (self.kept, items)]
        return same_path and (is_as_long or shares_wording(*texts))

    def _has_outline(self, items: Sequence[Item]) -> bool:
        return outline_of(items[: self.record.outlined]) == self.record.outline

    def _has_what_is_kept(self, items: Sequence[Item]) -> bool:
        missing = Counter(self.kept) - Counter(items)
        for last_key, last_text in self.kept[-1:]:  # it may have been cut off, and have grown
            if any(key == last_key and text.startswith(last_text) for key, text in items):
                del missing[last_key, last_text]
        return missing.total() <= self.record.edited


def corrected_by_id(reader: VaultReader, kind: type[Stored], id: str) -> Corrected[Stored] | None:
    stored = find_one(reader, kind, "id", id)
    mark = None if stored else find_one(reader, MarkRecord, "number", trait_mark(kind, "id", id))
    found = stored.number if stored else mark.transcript if mark else None
    return None if found is None else _corrected(reader, kind, found)


def corrected_by_file(
    reader: VaultReader,
    kind: type[Stored],
    source: Source,
    items: Sequence[Item],
    start_ms: int | None,
    *,
    alone: bool,
) -> Corrected[Stored] | None:
    path = trait_mark(kind, "path", digest_of(source.real_path))
    lengths = range(min(len(items), OUTLINE_MARKED), 0, -1)
    marks = [path] * alone + [trait_mark(kind, "outline", outline_of(items[:n])) for n in lengths]
    found = {mark.number: mark.transcript for mark in reader.find(MarkRecord, "number", marks)}
    for mark in filter(found.__contains__, marks):
        if corrected := _corrected(reader, kind, found[mark]):
            started_ms = corrected.record.started_ms
            is_other_day = (
                mark != path and None not in (start_ms, started_ms) and start_ms != started_ms
            )
            size = len(source.text) if alone else 0
            if not is_other_day and corrected.is_of(items, size, same_path=mark == path):
                return corrected
    return None


def carry_over(writer: VaultWriter, corrected: Corrected[Stored], stored: Stored) -> None:
    """Note that the file's new items have been stored, perhaps in a transcript that is new."""
    record = corrected.record
    if stored.number != record.number:
        marks = writer.find(MarkRecord, "transcript", [record.number])
        writer.delete([record])
        writer.put([evolve(mark, transcript=stored.number) for mark in marks])
    writer.put([evolve(record, number=stored.number, end_is_touched=False)])


def _corrected(reader: VaultReader, kind: type[Stored], number: int) -> Corrected[Stored] | None:
    record = find_one(reader, CorrectionRecord, "number", number)
    if record is None:
        return None
    stored, kept = find_one(reader, kind, "number", number), []
    if isinstance(stored, RecordingRecord):
        kept = items_of_lines(as_lines(reader.recording_lines(number, 0), stored))
    elif isinstance(stored, ConversationRecord):
        kept = items_of_messages(read_messages(reader, stored))
    return Corrected(record, stored, kept)
