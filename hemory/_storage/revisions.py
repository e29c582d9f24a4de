"""Revisions: numbers that say which transcripts have changed since some earlier time.

A write transaction takes the vault's next revision, and stamps it on each of the transcripts that
it changes. Naming a voice or renaming a person may affect thousands of recordings, so only that
voice or person is stamped. A recording's revision, as users see it, is the highest among its own
and those of its voices and their people.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from attrs import evolve

from hemory._storage.lines import StoredLine
from hemory._storage.protocols import VaultWriter
from hemory._storage.queries import transcripts_numbered
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    SummaryRecord,
    VoiceRecord,
)

# For each kind of record that has a revision, the fields whose change nobody can see in a
# transcript, and which therefore leave the revision as it is.
_UNSEEN: dict[type[Record], tuple[str, ...]] = {
    RecordingRecord: ("pinned",),
    ConversationRecord: ("pinned", "written", "files_settled"),
    VoiceRecord: ("key", "ever_decided"),
    PersonRecord: ("notes",),
}
# For each kind of record that is a part of a transcript, the field with the transcript's number.
_PART_OF: dict[type[Record], str] = {
    MessageRecord: "conversation",
    LabelRecord: "recording",
    SummaryRecord: "transcript",
}


class RevisingWriter:
    """Stands in for a `VaultWriter`, and stamps what is changed through it. Call `stamp` last."""

    def __init__(self, writer: VaultWriter, settings: SettingsRecord) -> None:
        self._writer, self._at_start = writer, settings
        self._settings = settings  # as they are stored now
        self._changed: set[int] = set()  # transcripts whose lines or other parts have changed
        self._stamped: set[int] = set()  # transcripts that have this transaction's revision
        self._is_used = False  # whether any record has the revision

    def __getattr__(self, name: str) -> Any:
        return getattr(self._writer, name)

    def put(self, records: Iterable[Record]) -> None:
        given: list[Any] = list(records)
        self._note_parts(given)
        older = [each for each in given if type(each) in _UNSEEN and not self._is_new(each)]
        stored = {
            (kind, each.number): each
            for kind in _UNSEEN
            if (numbers := [each.number for each in older if type(each) is kind])
            for each in self._writer.find(kind, "number", numbers)
        }
        self._writer.put(
            self._revised(each, stored.get((type(each), each.number))) for each in given
        )

    def delete(self, records: Iterable[Record]) -> None:
        given = list(records)
        self._note_parts(given)
        self._writer.delete(given)

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        self._changed.update(line.recording for line in lines[:1])  # all are of one recording
        self._writer.add_lines(lines)

    def delete_lines(self, recording: int) -> None:
        self._changed.add(recording)
        self._writer.delete_lines(recording)

    def replace_line(self, old: StoredLine, new: StoredLine) -> None:
        self._changed.add(old.recording)
        self._writer.replace_line(old, new)

    def stamp(self) -> None:
        """Stamp the transcripts whose parts alone have changed, and count the revision as used."""
        if numbers := self._changed - self._stamped:
            found = transcripts_numbered(self._writer, numbers).values()
            self._writer.put([evolve(each, revision=self._take()) for each in found])
        if self._is_used and self._settings.last_revision == self._at_start.last_revision:
            self.put([self._settings])  # `_revised` raises their `last_revision`

    def _note_parts(self, records: Iterable[Record]) -> None:
        for record in records:
            if field := _PART_OF.get(type(record)):
                self._changed.add(getattr(record, field))

    def _revised(self, new: Any, old: Any) -> Any:
        """Give a record the revision that it should be stored with. Its own is ignored."""
        if isinstance(new, SettingsRecord):
            last = self._take() if self._is_used else self._at_start.last_revision
            self._settings = evolve(new, last_revision=last)
            return self._settings
        if type(new) not in _UNSEEN:
            return new
        unseen = {name: getattr(new, name) for name in _UNSEEN[type(new)]}
        if old and evolve(old, **unseen) == new:
            return evolve(new, revision=old.revision)
        if isinstance(new, RecordingRecord | ConversationRecord):
            self._stamped.add(new.number)
        return evolve(new, revision=self._take())

    def _take(self) -> int:
        self._is_used = True
        return self._at_start.last_revision + 1

    def _is_new(self, record: Record) -> bool:
        """Whether its number was taken in this transaction, so that nothing stored has it."""
        if isinstance(record, PersonRecord):
            return record.number > self._at_start.last_person
        return record.number > self._at_start.last_number
