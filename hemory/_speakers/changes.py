"""The one way in which labels, voices and people change: plan a `SpeakerChange`, then apply it.

Whoever wants a change makes a `SpeakerChange` over a transaction and fills it in. That only reads
the vault, and collects in memory the records to store and to delete. `apply_change` then writes
them. Tools, corrections, loading and restoring all work this way, and no other code writes these
records. That has three uses:

- A refusal can come at any point of a plan, and leaves nothing behind.
- A tool can plan a change just to describe it, and throw the plan away until someone agrees.
- What must follow every change is written once, in `apply_change`.

The numbers of new records come from `change.numbers`. Its counters are not among the change's
records, because a number stays used whatever later becomes of the change.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve

from hemory._speakers.centroids import next_version
from hemory._speakers.likenesses import update_likenesses
from hemory._storage.numbers import Numbers
from hemory._storage.protocols import R, VaultReader, VaultWriter
from hemory._storage.records import (
    CentroidRecord,
    EmbeddingRecord,
    LabelRecord,
    PersonRecord,
    Record,
    VoiceRecord,
)


class SpeakerChange:
    """The records to store and to delete. Its own look-ups see the vault as it would then be."""

    def __init__(self, reader: VaultReader) -> None:
        self.reader = reader
        self.numbers = Numbers(reader)
        self.moved_labels: list[tuple[LabelRecord, int | None]] = []  # with their former voices
        self.owners: str | None = None  # for the settings, if they change
        # By kind and number: the record to store, or None to delete the stored one.
        self._planned: defaultdict[type[Record], dict[int, Any]] = defaultdict(dict)
        self._deleted: list[Record] = []

    def put(self, *records: Record) -> None:
        for record in records:
            self._planned[type(record)][record.number] = record

    def delete(self, *records: Record) -> None:
        for record in records:
            self._planned[type(record)][record.number] = None
        self._deleted += records

    def planned(self, kind: type[R]) -> Mapping[int, R | None]:
        """The records of one kind that this change touches, with None for those it deletes."""
        return self._planned[kind]

    def get(self, kind: type[R], numbers: Iterable[int]) -> dict[int, R]:
        """Those of the records that would exist after this change, by number."""
        planned, wanted = self.planned(kind), set(numbers)
        found = {number: record for number in wanted if (record := planned.get(number))}
        if untouched := {number for number in wanted if number not in planned}:
            found |= {each.number: each for each in self.reader.find(kind, "number", untouched)}
        return found

    def new_person(self, name: str) -> PersonRecord:
        self.put(person := PersonRecord(self.numbers.take_person(), name))
        return person

    def new_voice(self, key: str | None = None) -> VoiceRecord:
        self.put(voice := VoiceRecord(self.numbers.take(), key))
        return voice

    def identify(self, voice: VoiceRecord, person: PersonRecord) -> VoiceRecord:
        self.put(identified := evolve(voice, person=person.number, ever_decided=True))
        return identified

    def move_label(self, label: LabelRecord, former: int | None) -> None:
        """Store a label whose lines have the voice `former`, and that now has another."""
        self.put(label)
        self.moved_labels.append((label, former))

    def records(self) -> tuple[list[Record], list[Record]]:
        """What to delete, and what to store after that."""
        kept = (record for planned in self._planned.values() for record in planned.values())
        return self._deleted, list(filter(None, kept))


def apply_change(writer: VaultWriter, change: SpeakerChange, *, compare: bool = True) -> None:
    """Write a change that was planned in this same transaction.

    Without `compare`, the caller sees to the likenesses of the voices that it changes.
    """
    deleted, stored = change.records()
    settings = before = change.numbers.settings
    centroids = change.planned(CentroidRecord)
    if centroids:
        version = next_version(settings.centroids_version, centroids)
        settings = evolve(settings, centroids_version=version)
    if change.owners is not None:
        settings = evolve(settings, owners=change.owners)
    if settings != before or change.numbers.any_taken:
        stored.append(settings)
    if deleted:
        writer.delete(deleted)
    if stored:
        writer.put(stored)
    for label, former in change.moved_labels:  # each line carries its voice
        writer.change_voice(label, former)
    if compare and (centroids or (stored and before.compared_version != before.centroids_version)):
        update_likenesses(writer, before, centroids, change.planned(EmbeddingRecord).values())
