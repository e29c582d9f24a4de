"""Remembering the latest appends, so that a later page can rank just what the first one did."""

from attrs import evolve

from hemory._storage.protocols import VaultReader
from hemory._storage.records import GrowthRecord, Record, SettingsRecord, TranscriptRecord

_REMEMBERED = 4_096


def growth_of(transcript: TranscriptRecord, settings: SettingsRecord) -> list[Record]:
    """Give the records to store when a transcript is about to grow. The settings are among them."""
    if not transcript.size:
        return [settings]
    serial = settings.last_growth + 1
    growth = GrowthRecord(serial % _REMEMBERED + 1, serial, transcript.number, transcript.size)
    return [evolve(settings, last_growth=serial), growth]


def sizes_at(reader: VaultReader, then: int, now: int) -> dict[int, int]:
    """Give the former size of each transcript that grew between two values of `last_growth`."""
    slots = {
        serial % _REMEMBERED + 1 for serial in range(max(then, now - _REMEMBERED) + 1, now + 1)
    }
    growths = reader.find(GrowthRecord, "number", slots) if slots else ()
    return {each.transcript: each.size for each in sorted(growths, key=lambda each: -each.serial)}
