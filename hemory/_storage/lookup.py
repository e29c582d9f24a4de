"""Short ways to ask a transaction for records, and to number new ones."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from hemory._storage.protocols import R, VaultReader, VaultWriter
from hemory._values.errors import VaultError
from hemory._values.records import Record, SettingsRecord, SourceRecord


def find_one(reader: VaultReader, kind: type[R], field: str, value: object) -> R | None:
    found = reader.find(kind, field, [value])
    return found[0] if found else None


def by_number(reader: VaultReader, kind: type[R], numbers: Iterable[int | None]) -> dict[int, R]:
    """Records that others refer to, so they must exist."""
    wanted = {number for number in numbers if number is not None}
    found = reader.find(kind, "number", wanted) if wanted else ()
    if len(found) != len(wanted):
        raise VaultError(f"the vault is damaged: a {kind.__name__} that is referred to is missing")
    return {record.number: record for record in found}


def numbered(reader: VaultReader, kind: type[R], number: int) -> R:
    return by_number(reader, kind, [number])[number]


def source_of(reader: VaultReader, record: Record) -> Sequence[SourceRecord]:
    """The note of where a recording or conversation was imported from, if it has one."""
    return reader.find(SourceRecord, "number", [record.number])


def read_settings(reader: VaultReader) -> SettingsRecord:
    found = reader.all(SettingsRecord)
    return found[0] if found else SettingsRecord()


def take_numbers(writer: VaultWriter, count: int = 1) -> int:
    """The first of `count` consecutive numbers, higher than any handed out before."""
    settings = read_settings(writer)
    writer.put([evolve(settings, last_number=settings.last_number + count)])
    return settings.last_number + 1
