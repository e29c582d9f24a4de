"""The journal of changes to speakers.

Tools and the correcting functions apply their change through `apply_and_record`. Loading does not,
since it decides nothing. Undoing puts back the people and voices of an entry's `Delta`. Lines point
at voices, so recordings that were loaded since follow by themselves.
"""

from datetime import UTC, datetime

from attrs import evolve

from hemory._chats.messages import storable_json
from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._storage.deltas import DELETED_KEPT_MS, Delta, Move, Step
from hemory._storage.lookup import numbered, read_settings
from hemory._storage.protocols import R, VaultWriter
from hemory._storage.records import (
    CentroidRecord,
    ChangeRecord,
    LabelRecord,
    PersonRecord,
    RecordingRecord,
    VoiceRecord,
)
from hemory._values.arguments import positive
from hemory._values.instants import from_ms, to_ms
from hemory._values.names import change_id_of
from hemory._values.reports import Change
from hemory._vault import Vault

JOURNAL_LENGTH = 1_000  # changes


def get_changes(vault: Vault, limit: int | None = None) -> list[Change]:
    """Read the journal of changes to speakers, which keeps the latest 1,000.

    Args:
        vault: The vault to read.
        limit: The most changes to return. By default, all.

    Returns:
        The changes, newest first.

    Raises:
        InvalidInputError: The limit is not an integer of 1 or more.
        VaultError: The storage failed.
    """
    most = None if limit is None else positive(limit, "limit")
    with vault.read() as reader:
        entries = reader.all(ChangeRecord)[::-1][:most]
    return [
        Change(
            change_id=change_id_of(each.number),
            at=from_ms(each.at_ms),
            summary=each.summary,
            undone=each.undone,
        )
        for each in entries
    ]


def apply_and_record(
    writer: VaultWriter, change: SpeakerChange, summary: str, at: datetime | None = None
) -> str | None:
    """Apply a change, and return its id in the journal. One that changes nothing has none."""
    delta = _delta_of(change)
    apply_change(writer, change)
    if not (delta.people or delta.voices or delta.moves):
        return None
    settings = read_settings(writer)
    number, now = settings.last_change + 1, to_ms(at or datetime.now(UTC))
    entry = ChangeRecord(number, now, summary, storable_json(delta.to_json()))
    if delta.removed_people() and settings.journal_expires_ms is None:
        settings = evolve(settings, journal_expires_ms=now + DELETED_KEPT_MS)
    writer.put([evolve(settings, last_change=number), entry])
    if number > JOURNAL_LENGTH:
        writer.delete([evolve(entry, number=number - JOURNAL_LENGTH)])
    return change_id_of(number)


def _delta_of(change: SpeakerChange) -> Delta:
    reader = change.reader

    def steps(kind: type[R]) -> list[Step[R]]:
        planned = change.planned(kind)
        found = reader.find(kind, "number", planned) if planned else ()
        stored = {each.number: each for each in found}
        return [
            Step(n, stored.get(n), after) for n, after in planned.items() if stored.get(n) != after
        ]

    voices, moves = steps(VoiceRecord), []
    for label, former in change.moved_labels:
        recording = numbered(reader, RecordingRecord, label.recording)
        stored = numbered(reader, LabelRecord, label.number)
        moves.append(
            Move(recording.id, label.label, former or 0, label.voice or 0, stored.detached)
        )
    # A voice that lost its last label gets its centroid back from that label's embedding.
    removed = [step.number for step in voices if step.after is None and not moves]
    centroids = reader.find(CentroidRecord, "number", removed) if removed else ()
    return Delta(steps(PersonRecord), voices, list(centroids), moves)
