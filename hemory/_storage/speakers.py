"""Finding recordings, labels, voices and people, with the refusal for each that is missing."""

import os

from attrs import evolve, frozen

from hemory._storage.lookup import find_one, numbered, read_settings
from hemory._storage.protocols import VaultReader
from hemory._values.errors import NotFoundError
from hemory._values.names import person_number_of
from hemory._values.records import (
    CentroidRecord,
    LabelRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    VoiceRecord,
)
from hemory._values.text import fold, quoted


@frozen
class Address:
    """A label in a recording: the way to point at a voice."""

    recording_id: str
    label: str

    def __str__(self) -> str:
        return f"{self.label} in recording {self.recording_id}"


def require_recording(reader: VaultReader, recording_id: str) -> RecordingRecord:
    recording = find_one(reader, RecordingRecord, "id", recording_id)
    if recording is None:
        raise NotFoundError(
            f"there is no recording {quoted(recording_id)}; a search shows the ids after '##'",
            "recording_not_found",
        )
    return recording


def labels_of(reader: VaultReader, recording: int) -> dict[str, LabelRecord]:
    return {label.label: label for label in reader.find(LabelRecord, "recording", [recording])}


def require_voice(reader: VaultReader, address: Address) -> tuple[LabelRecord, VoiceRecord]:
    label = labels_of(reader, require_recording(reader, address.recording_id).number).get(
        address.label
    )
    if label is None:
        raise NotFoundError(
            f"recording {address.recording_id} has no label {quoted(address.label)}; search again "
            "and take the label from a line of that recording",
            "speaker_label_not_found",
        )
    if label.voice is None:
        raise NotFoundError(
            f"{address} has no voiceprint, so it cannot be named, dismissed or followed; its lines "
            "can still be searched",
            "no_voiceprint",
        )
    return label, numbered(reader, VoiceRecord, label.voice)


def require_person(reader: VaultReader, speaker_id: str) -> PersonRecord:
    number = person_number_of(speaker_id)
    person = None if number is None else find_one(reader, PersonRecord, "number", number)
    if person is None:
        raise NotFoundError(
            f"there is no person {quoted(speaker_id)}; list_speakers shows every speaker_id",
            "speaker_not_found",
        )
    return person


def person_of(reader: VaultReader, voice: VoiceRecord) -> PersonRecord | None:
    return None if voice.person is None else numbered(reader, PersonRecord, voice.person)


def voices_of(reader: VaultReader, person: PersonRecord) -> list[VoiceRecord]:
    return list(reader.find(VoiceRecord, "person", [person.number]))


def people_by_name(reader: VaultReader) -> dict[str, PersonRecord]:
    """By folded name. That is not stored, since the fold follows the Unicode version."""
    return {fold(person.name): person for person in reader.all(PersonRecord)}


def new_person(reader: VaultReader, name: str) -> tuple[PersonRecord, SettingsRecord]:
    """A person with the next id, and the settings that mark it as used. Put both."""
    settings = read_settings(reader)
    number = settings.last_person + 1
    return PersonRecord(number, name), evolve(settings, last_person=number)


def identified(voice: VoiceRecord, person: PersonRecord) -> VoiceRecord:
    return evolve(voice, person=person.number, ever_decided=True)


def undecided(reader: VaultReader, voices: list[VoiceRecord]) -> tuple[list[Record], list[Record]]:
    """What to put and what to delete to take back the decisions on these voices.

    A voice with no lines was kept only for its decision, so it goes too.
    """
    silent = without_lines(reader, voices)
    put, delete = forgetting(reader, list(silent))
    put += [evolve(each, person=None, dismissed=False) for each in voices if each not in silent]
    return put, delete


def without_lines(reader: VaultReader, voices: list[VoiceRecord]) -> set[VoiceRecord]:
    labels = reader.find(LabelRecord, "voice", [voice.number for voice in voices])
    heard = {label.voice for label in labels}
    return {voice for voice in voices if voice.number not in heard}


def forgetting(reader: VaultReader, voices: list[VoiceRecord]) -> tuple[list[Record], list[Record]]:
    """What to put and what to delete, so that nothing is left of these voices."""
    centroids = reader.find(CentroidRecord, "number", [voice.number for voice in voices])
    return [centroids_changed(reader)] if centroids else [], [*voices, *centroids]


def centroids_changed(reader: VaultReader) -> SettingsRecord:
    # Random, not counted: a count could come round again after a rollback.
    return evolve(read_settings(reader), centroids_version=os.urandom(12).hex())
