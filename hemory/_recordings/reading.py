"""Reading recordings back as `Recording` values, for programs."""

from collections.abc import Iterator, Mapping, Sequence

from hemory._reconciling.items import Item
from hemory._speakers.centroids import voiceprint_of
from hemory._speakers.lookup import labels_of, require_recording
from hemory._storage.details import tags_of
from hemory._storage.lines import StoredLine
from hemory._storage.lookup import by_number, find_one, lines_of
from hemory._storage.protocols import VaultReader
from hemory._storage.records import EmbeddingRecord, LabelRecord, RecordingRecord
from hemory._values.credentials import redacted
from hemory._values.instants import from_ms
from hemory._values.names import read_key
from hemory._values.recording import Line, Recording, milliseconds
from hemory._values.voiceprint import GivenVoiceprint
from hemory._vault import Vault


def get_recording(vault: Vault, recording_id: str) -> Recording:
    """Read one recording back as it was loaded, after its text was cleaned.

    Its `voiceprints` and `names` are the ones that it came with, not what was decided later. So
    loading the result again changes nothing. Lines that were erased are left out.

    Args:
        vault: The vault to read.
        recording_id: The recording's id.

    Returns:
        The recording, with its lines in the order in which they were given.

    Raises:
        InvalidInputError: The id is not a string that an id could be.
        NotFoundError: There is no such recording.
        VaultError: The storage failed.
    """
    with vault.read() as reader:
        return read_recording(reader, stored_recording(reader, recording_id))


def iter_recordings(vault: Vault) -> Iterator[Recording]:
    """Read every recording, one at a time.

    No transaction stays open between two recordings, so the loop may write to the vault.

    Args:
        vault: The vault to read.

    Returns:
        An iterator over what `get_recording` gives, in the order in which the recordings arrived.

    Raises:
        VaultError: The storage failed.
    """
    with vault.read() as reader:
        numbers = [stored.number for stored in reader.all(RecordingRecord)]
    for number in numbers:
        with vault.read() as reader:
            stored = find_one(reader, RecordingRecord, "number", number)
            recording = stored and read_recording(reader, stored)
        if recording:
            yield recording


def stored_recording(reader: VaultReader, recording_id: object) -> RecordingRecord:
    return require_recording(reader, read_key(recording_id, "recording_id"))


def read_recording(reader: VaultReader, stored: RecordingRecord) -> Recording:
    labels = labels_of(reader, stored.number)
    return Recording(
        stored.id,
        from_ms(stored.started_ms),
        stored.timezone,
        as_lines(lines_of(reader, stored.number), stored),
        given_voiceprints(reader, labels),
        {name: label.name for name, label in labels.items() if label.name is not None},
        stored.title,
        tags_of(stored),
        stored.media,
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
    """Rebuild the `voiceprints` with which these labels were loaded."""
    embedded = [label.number for label in labels.values() if label.given == "embedding"]
    embeddings = by_number(reader, EmbeddingRecord, embedded)
    return {
        name: voiceprint_of(embeddings[label.number]) if label.number in embeddings else label.key
        for name, label in labels.items()
        if label.given != "absent"
    }


def items_of_lines(lines: Sequence[Line], names: Mapping[str, str | None]) -> list[Item]:
    texts = [redacted(line.text) for line in lines]
    if any("-----BEGIN" in line.text for line in lines):  # as an import redacts a key over lines
        texts = redacted("\n\t".join(line.text for line in lines)).split("\n\t")
    return [
        Item(
            text,
            milliseconds(line.start),
            speaker=names.get(line.speaker or "") or line.speaker or "",
            rest=(line.end, line.speaker),
        )
        for line, text in zip(lines, texts, strict=True)
    ]
