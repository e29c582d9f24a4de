"""Reading a vault back as values, for programs."""

from collections.abc import Iterator, Mapping, Sequence

from hemory._loading.embeddings import voiceprint_of
from hemory._storage.lookup import by_number, find_one
from hemory._storage.protocols import Vault, VaultReader
from hemory._storage.speakers import labels_of, require_recording
from hemory._tools.list_speakers import ranked_people, tally_person
from hemory._values.instants import from_ms
from hemory._values.lines import StoredLine
from hemory._values.names import read_key, speaker_id_of
from hemory._values.recording import Line, Recording
from hemory._values.records import EmbeddingRecord, LabelRecord, RecordingRecord
from hemory._values.reports import Speaker
from hemory._values.voiceprint import GivenVoiceprint


def get_recording(vault: Vault, recording_id: str) -> Recording:
    """A recording as it was loaded, after cleaning. Loading it again changes nothing."""
    with vault.read() as reader:
        return read_recording(reader, stored_recording(reader, recording_id))


def iter_recordings(vault: Vault) -> Iterator[Recording]:
    """Every recording, in order of arrival. The vault is free for writes between them."""
    with vault.read() as reader:
        numbers = [stored.number for stored in reader.all(RecordingRecord)]
    for number in numbers:
        with vault.read() as reader:
            stored = find_one(reader, RecordingRecord, "number", number)
            recording = stored and read_recording(reader, stored)
        if recording:
            yield recording


def get_speakers(vault: Vault) -> list[Speaker]:
    """Every person, in the order of `list_speakers`."""
    speakers = []
    with vault.read() as reader:
        for _, person in ranked_people(reader):
            voices, tally = tally_person(reader, person)
            speakers.append(
                Speaker(
                    speaker_id=speaker_id_of(person.number),
                    name=person.name,
                    display_name=person.display_name,
                    notes=person.notes,
                    voices=voices,
                    recordings=tally.recordings,
                    lines=tally.lines,
                    last_heard=from_ms(tally.last[0]) if tally.last else None,
                )
            )
    return speakers


def stored_recording(reader: VaultReader, recording_id: object) -> RecordingRecord:
    return require_recording(reader, read_key(recording_id, "recording_id"))


def read_recording(reader: VaultReader, stored: RecordingRecord) -> Recording:
    labels = labels_of(reader, stored.number)
    return Recording(
        stored.id,
        from_ms(stored.started_ms),
        stored.timezone,
        as_lines(reader.recording_lines(stored.number, 0), stored),
        given_voiceprints(reader, labels),
        {name: label.name for name, label in labels.items() if label.name is not None},
    )


def as_lines(lines: Sequence[StoredLine], stored: RecordingRecord) -> tuple[Line, ...]:
    origin = stored.started_ms
    return tuple(
        Line((line.spoken_ms - origin) / 1000, (line.end_ms - origin) / 1000, line.label, line.text)
        for line in lines
    )


def given_voiceprints(
    reader: VaultReader, labels: Mapping[str, LabelRecord]
) -> dict[str, GivenVoiceprint]:
    """The `voiceprints` that these labels were loaded with."""
    embedded = [label.number for label in labels.values() if label.given == "embedding"]
    embeddings = by_number(reader, EmbeddingRecord, embedded)
    return {
        name: voiceprint_of(embeddings[label.number]) if label.number in embeddings else label.key
        for name, label in labels.items()
        if label.given != "absent"
    }
