"""Short ways to ask a transaction for records."""

from collections.abc import Iterable, Sequence

from hemory._storage.lines import StoredLine
from hemory._storage.protocols import R, VaultReader
from hemory._storage.records import (
    CorrectionRecord,
    MarkRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    SourceRecord,
)
from hemory._values.errors import VaultError


def find_one(reader: VaultReader, kind: type[R], field: str, value: object) -> R | None:
    found = reader.find(kind, field, [value])
    return found[0] if found else None


def by_number(reader: VaultReader, kind: type[R], numbers: Iterable[int | None]) -> dict[int, R]:
    """Fetch records that other records refer to. A missing one means that the vault is damaged."""
    wanted = {number for number in numbers if number is not None}
    found = reader.find(kind, "number", wanted) if wanted else ()
    if len(found) != len(wanted):
        raise VaultError(f"the vault is damaged: a {kind.__name__} that is referred to is missing")
    return {record.number: record for record in found}


def numbered(reader: VaultReader, kind: type[R], number: int) -> R:
    return by_number(reader, kind, [number])[number]


def source_of(reader: VaultReader, record: Record) -> Sequence[SourceRecord]:
    """The record of the file that a recording or conversation was imported from, if any."""
    return reader.find(SourceRecord, "number", [record.number])


def read_settings(reader: VaultReader) -> SettingsRecord:
    found = reader.all(SettingsRecord)
    return found[0] if found else SettingsRecord()


def import_records_of(reader: VaultReader, record: Record) -> list[Record]:
    """Every record about the file of a recording or conversation, to be deleted along with it."""
    return [
        *source_of(reader, record),
        *reader.find(MarkRecord, "transcript", [record.number]),
        *reader.find(CorrectionRecord, "number", [record.number]),
    ]


def end_of(reader: VaultReader, recording: RecordingRecord) -> int:
    """When a recording's last line ended. Release 0.1.0 did not store that."""
    if recording.ended_ms is not None:
        return recording.ended_ms
    return last_end(recording, reader.recording_lines(recording.number, 0))


def last_end(recording: RecordingRecord, lines: Iterable[StoredLine]) -> int:
    return max((line.end_ms for line in lines), default=recording.started_ms)
