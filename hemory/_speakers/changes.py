"""The one way in which labels, voices and people change: plan a `SpeakerChange`, then apply it.

A *label*, such as `speaker_1`, stands for a speaker within one recording. A *voice* links one
speaker's labels across recordings, by a shared key or by similar embeddings. A voice's *decision*
is that it has been assigned to a person, or dismissed.

Whoever wants a change makes a `SpeakerChange` over a transaction and fills it in. That only reads
the vault, and collects in memory the records to store and to delete. `apply_change` then writes
them. Tools, corrections, loading and restoring all work this way, and no other code writes these
records. That has three uses:

- A refusal can come at any point of a plan, and leaves nothing behind.
- A tool can plan a change just to describe it, and throw the plan away until someone agrees.
- What must follow every change is written once, in `apply_change`.

The numbers (primary keys) of new records come from `change.numbers`. `apply_change` stores its
counters apart from `change.records()`, so a number is not reused even if the change is undone.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from attrs import evolve

from hemory._core.recording import Voiceprint
from hemory._speakers.embeddings import (
    adjusted_centroid,
    current_directions,
    matching_voice,
    next_version,
    update_likenesses,
    voiceprint_of,
)
from hemory._storage.protocols import R, VaultReader, VaultWriter
from hemory._storage.queries import Numbers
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
        self.merged_into: int | None = None  # the person who remains, if this is a merge
        self.owners: str | None = None  # the new `SettingsRecord.owners`, or None to keep it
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
        """Store a label with its new voice, and plan to move its lines from the voice `former`."""
        self.put(label)
        self.moved_labels.append((label, former))

    def records(self) -> tuple[list[Record], list[Record]]:
        """What to delete, and what to store after that."""
        kept = (record for planned in self._planned.values() for record in planned.values())
        return self._deleted, list(filter(None, kept))


def apply_change(writer: VaultWriter, change: SpeakerChange, *, compare: bool = True) -> None:
    """Write a change that was planned in this same transaction.

    With `compare=False`, the caller must update the `LikenessRecord`s (pairs of similar voices).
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


# Planning what becomes of a voice as labels join it and leave it.


def voice_matching(
    change: SpeakerChange, voiceprint: Voiceprint, companions: Iterable[Voiceprint]
) -> int | None:
    """Find the voice that an embedding belongs to, among the stored and the planned ones.

    `companions` are the embeddings of the other labels in its recording.
    """

    def voices_of_same_person(voice: int) -> list[int]:
        person = change.get(VoiceRecord, [voice])[voice].person
        theirs = change.reader.find(VoiceRecord, "person", [person]) if person else ()
        return [each.number for each in theirs]

    version = change.numbers.settings.centroids_version
    directions = current_directions(change.reader, version, change.planned(CentroidRecord))
    return matching_voice(directions, voiceprint, companions, voices_of_same_person)


def add_embedding(change: SpeakerChange, voice: int, voiceprint: Voiceprint) -> None:
    centroid = change.get(CentroidRecord, [voice]).get(voice)
    change.put(adjusted_centroid(voice, centroid, [voiceprint], +1))


def remove_labels(change: SpeakerChange, labels: Collection[LabelRecord]) -> None:
    """Delete labels with their embeddings, and tidy up the voices that they leave."""
    embeddings = change.get(EmbeddingRecord, (label.number for label in labels))
    change.delete(*labels, *embeddings.values())
    leave_voices(change, labels, embeddings, wrong_link=False)


def move_to_voice(change: SpeakerChange, label: LabelRecord, voice: int, *, detached: bool) -> None:
    """Move a label, with its embedding, out of a voice in which it does not belong."""
    change.move_label(evolve(label, voice=voice, detached=detached), label.voice)
    embeddings = change.get(EmbeddingRecord, [label.number])
    for embedding in embeddings.values():
        add_embedding(change, voice, voiceprint_of(embedding))
    leave_voices(change, [label], embeddings, wrong_link=True)


def remove_if_spent(change: SpeakerChange, voices: Collection[int]) -> None:
    """Remove those of the `voices` that have no label left.

    A voice that was named or dismissed stays if a later recording could be matched to it, by its
    key or its embeddings. Removing it would lose the user's decision.
    """
    heard = _voices_with_labels(change, voices)
    silent = change.get(VoiceRecord, (number for number in voices if number not in heard))
    centroids = change.get(CentroidRecord, silent)
    spent = [
        voice
        for number, voice in silent.items()
        if not (_has_decision(voice) and (voice.key or number in centroids))
    ]
    _remove_voices(change, spent)


def _has_decision(voice: VoiceRecord) -> bool:
    return voice.person is not None or voice.dismissed


def clear_decisions(change: SpeakerChange, voices: Sequence[VoiceRecord]) -> None:
    """Clear each voice's person and dismissal, and delete the voices that have no labels."""
    heard = _voices_with_labels(change, [voice.number for voice in voices])
    change.put(*(evolve(v, person=None, dismissed=False) for v in voices if v.number in heard))
    _remove_voices(change, [voice for voice in voices if voice.number not in heard])


def leave_voices(
    change: SpeakerChange,
    labels: Collection[LabelRecord],
    embeddings: Mapping[int, EmbeddingRecord],
    *,
    wrong_link: bool,
) -> None:
    """Take the labels' embeddings out of their voices, and remove the voices left empty.

    `wrong_link` means that the labels were matched to the wrong voice. Their embeddings are then
    removed even if they are the last ones of a named or dismissed voice.
    """
    leaving: dict[int, list[Voiceprint]] = {label.voice: [] for label in labels if label.voice}
    for label in labels:
        if label.voice and label.number in embeddings:
            leaving[label.voice].append(voiceprint_of(embeddings[label.number]))
    centroids = change.get(CentroidRecord, (number for number in leaving if leaving[number]))
    for number, voice in change.get(VoiceRecord, centroids).items():
        rest = adjusted_centroid(number, centroids[number], leaving[number], -1)
        if rest.embedding_count > 0:
            change.put(rest)
        elif wrong_link or not _has_decision(voice):
            change.delete(centroids[number])
        # Otherwise the voice keeps its centroid (sum of embeddings), to be recognised again.
    remove_if_spent(change, leaving)


def _remove_voices(change: SpeakerChange, voices: Sequence[VoiceRecord]) -> None:
    change.delete(*voices, *change.get(CentroidRecord, (v.number for v in voices)).values())


def _voices_with_labels(change: SpeakerChange, voices: Collection[int]) -> set[int | None]:
    """Those of the voices that would still have a label after the change."""
    planned = change.planned(LabelRecord)
    # If a voice has more labels than the change touches, one of them is sure to stay.
    stored = change.reader.some_labels(voices, len(planned) + 1) if voices else ()
    staying = [label for label in stored if label.number not in planned]
    return {label.voice for label in (*staying, *filter(None, planned.values()))}
