"""Linking labels to voices, naming those voices, and letting them go again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from types import EllipsisType

from attrs import evolve

from hemory._loading import embeddings
from hemory._storage.lookup import by_number, find_one, numbered, take_numbers
from hemory._storage.protocols import VaultWriter
from hemory._storage.speakers import (
    forgetting,
    identified,
    new_person,
    people_by_name,
    person_of,
    without_lines,
)
from hemory._values.errors import InvalidInputError
from hemory._values.names import speaker_id_of
from hemory._values.recording import Recording
from hemory._values.records import EmbeddingRecord, LabelRecord, PersonRecord, VoiceRecord
from hemory._values.text import fold
from hemory._values.voiceprint import GivenVoiceprint, Voiceprint

ABSENT = ...  # a label that `voiceprints` does not mention, which differs from one set to None
Given = GivenVoiceprint | EllipsisType


def labels_as_they_first_speak(recording: Recording) -> list[str]:
    in_time = sorted(recording.lines, key=lambda line: line.start)
    return [label for label in dict.fromkeys(line.speaker for line in in_time) if label]


def label_record(
    writer: VaultWriter, number: int, recording: int, label: str, given: Given
) -> LabelRecord:
    """A label that has no voice or name yet. Its embedding, if it has one, is stored."""
    if isinstance(given, Voiceprint):
        writer.put([embeddings.embedding_record(number, given)])
        return LabelRecord(number, recording, label, None, "embedding", None, None)
    if isinstance(given, str):
        return LabelRecord(number, recording, label, None, "key", given, None)
    kind = "absent" if given is ABSENT else "none"
    return LabelRecord(number, recording, label, None, kind, None, None)


def new_voice(writer: VaultWriter, key: str | None = None) -> int:
    number = take_numbers(writer)
    writer.put([VoiceRecord(number, key)])
    return number


class Linker:
    """Gives the labels of one load their voices and names, and notes what the report needs."""

    def __init__(self, writer: VaultWriter, recording: int, content: Recording) -> None:
        self._writer = writer
        self._recording = recording
        self._content = content
        self.people_created: list[str] = []
        self.names_not_applied: dict[str, str] = {}

    def link(
        self, label: str, *, number: int | None = None, heir_of: LabelRecord | None = None
    ) -> LabelRecord:
        """Store a label with its voice. The heir of a replaced label takes over that one's."""
        given = self._content.voiceprints.get(label, ABSENT)
        name = self._content.names.get(label)
        number = number or take_numbers(self._writer)
        record = label_record(self._writer, number, self._recording, label, given)
        if heir_of:
            former_name = heir_of.name if name else None
            record = evolve(
                record, voice=heir_of.voice, detached=heir_of.detached, name=former_name
            )
        else:
            record = evolve(record, voice=self._voice_for(given, name))
        if isinstance(given, Voiceprint) and record.voice:
            embeddings.add_to_voice(self._writer, record.voice, given)
        self._writer.put([record])
        return self.name(record)

    def name(self, label: LabelRecord) -> LabelRecord:
        """Apply the name given for a stored label, unless that would override a decision."""
        name = self._content.names.get(label.label)
        if name is None:
            return label
        if label.voice is None:
            raise InvalidInputError(
                f"names has {label.label}, which has no voiceprint and so no voice to name"
            )
        voice = numbered(self._writer, VoiceRecord, label.voice)
        # The name that came with a wrong link must not follow the label to its new voice.
        if voice.ever_decided or (label.detached and fold(label.name or "") == fold(name)):
            person = person_of(self._writer, voice)
            if person is None or fold(person.name) != fold(name):
                self.names_not_applied[label.label] = name
        else:
            self._identify(voice, name)
        if label.name != name:
            label = evolve(label, name=name)
            self._writer.put([label])
        return label

    @cached_property
    def _people(self) -> dict[str, PersonRecord]:
        return people_by_name(self._writer)

    def _voice_for(self, given: Given, name: str | None) -> int | None:
        if given is None:
            return None
        if isinstance(given, Voiceprint):
            return embeddings.matching_voice(self._writer, given) or new_voice(self._writer)
        if given is ABSENT and name is None:
            return new_voice(self._writer)
        key = f"key:{given}" if isinstance(given, str) else f"name:{fold(name or '')}"
        known = find_one(self._writer, VoiceRecord, "key", key)
        return known.number if known else new_voice(self._writer, key)

    def _identify(self, voice: VoiceRecord, name: str) -> None:
        person = self._people.get(fold(name))
        if person is None:
            person, settings = new_person(self._writer, name)
            self._writer.put([person, settings])
            self._people[fold(name)] = person
            self.people_created.append(speaker_id_of(person.number))
        self._writer.put([identified(voice, person)])


def release(
    writer: VaultWriter, labels: Iterable[LabelRecord], *, wrong_link: bool = False
) -> None:
    """Settle the voices that these labels, removed or moved already, used to have.

    A voice goes with its last line, except one with a decision that a later load could find. To
    be found it keeps its last embeddings, which after a `wrong_link` were never its own.
    """
    leaving = _embeddings_by_voice(writer, labels)
    voices = list(by_number(writer, VoiceRecord, leaving).values())
    silent = without_lines(writer, voices)
    forgotten = []
    for voice in voices:
        worth_keeping = voice.person is not None or voice.dismissed
        voiceprints = leaving[voice.number]
        are_its_last = len(voiceprints) == embeddings.count_in_voice(writer, voice.number)
        if voiceprints and (wrong_link or not (are_its_last and worth_keeping)):
            embeddings.take_from_voice(writer, voice.number, voiceprints)
        recognisable = voice.key or embeddings.count_in_voice(writer, voice.number)
        if voice in silent and not (worth_keeping and recognisable):
            forgotten.append(voice)
    put, delete = forgetting(writer, forgotten)
    writer.delete(delete)
    writer.put(put)


def _embeddings_by_voice(
    writer: VaultWriter, labels: Iterable[LabelRecord]
) -> Mapping[int, list[Voiceprint]]:
    by_voice: dict[int, list[Voiceprint]] = defaultdict(list)
    for label in labels:
        if label.voice is not None:
            stored = writer.find(EmbeddingRecord, "number", [label.number])
            by_voice[label.voice].extend(map(embeddings.voiceprint_of, stored))
    return by_voice


def remove_labels(writer: VaultWriter, labels: list[LabelRecord]) -> None:
    writer.delete(labels)
    release(writer, labels)
    writer.delete(writer.find(EmbeddingRecord, "number", [label.number for label in labels]))
