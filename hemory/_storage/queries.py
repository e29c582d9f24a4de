"""Short ways to ask a transaction for records."""

from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256

from attrs import evolve

from hemory._core.errors import VaultError
from hemory._storage.lines import StoredLine
from hemory._storage.protocols import NO_LIMIT, R, Span, VaultReader
from hemory._storage.records import (
    ConversationRecord,
    GrowthRecord,
    MessageRecord,
    Record,
    RecordingRecord,
    SettingsRecord,
    TranscriptRecord,
)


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


def read_settings(reader: VaultReader) -> SettingsRecord:
    found = reader.all(SettingsRecord)
    return found[0] if found else SettingsRecord()


def lines_of(reader: VaultReader, recording: int, start: int = 0) -> Sequence[StoredLine]:
    """Fetch a recording's lines in order of position, from `start` on."""
    return reader.line_ranges([(recording, start, NO_LIMIT)])[0]


def messages_of(
    reader: VaultReader, conversation: int, start: int = 0, stop: int = NO_LIMIT
) -> Sequence[MessageRecord]:
    return reader.message_ranges([(conversation, start, stop)])[0]


def last_end(recording: RecordingRecord, lines: Iterable[StoredLine]) -> int:
    return max((line.end_ms for line in lines), default=recording.started_ms)


def spans_of(places: Iterable[tuple[int, int]]) -> list[Span]:
    """Join consecutive places, each of which is a transcript's number and a position in it."""
    spans: list[Span] = []
    for number, position in sorted(places):
        is_next = spans and spans[-1][::2] == (number, position)
        spans.append((number, spans.pop()[1] if is_next else position, position + 1))
    return spans


def transcripts_numbered(
    reader: VaultReader, numbers: Collection[int]
) -> dict[int, TranscriptRecord]:
    found: list[TranscriptRecord] = [*reader.find(RecordingRecord, "number", numbers)]
    if others := set(numbers).difference(each.number for each in found):
        found += reader.find(ConversationRecord, "number", others)
    return {each.number: each for each in found}


# Handing out the numbers of new records.
#
# Two counters in the vault's settings only ever go up: one for people, whose number shows in their
# `speaker_id`, and one for every other record. So a number is never used twice, even after its
# record has been deleted, and numbers tell the order in which records arrived.


class Numbers:
    """Takes numbers in memory, so that a plan can use them and still be thrown away.

    They count as used only once `settings` has been stored. Store it before making another
    `Numbers` in the same transaction, or the two would hand out the same numbers.
    """

    def __init__(self, reader: VaultReader) -> None:
        self._stored = read_settings(reader)
        self._last_number = self._stored.last_number
        self._last_person = self._stored.last_person

    def take(self, count: int = 1) -> int:
        """Take `count` consecutive numbers, and return the first."""
        self._last_number += count
        return self._last_number - count + 1

    def take_person(self) -> int:
        self._last_person += 1
        return self._last_person

    @property
    def any_taken(self) -> bool:
        return self.settings != self._stored

    @property
    def settings(self) -> SettingsRecord:
        """The vault's settings, with the counters moved past every number that was taken."""
        return evolve(self._stored, last_number=self._last_number, last_person=self._last_person)


# Remembering the latest appends, so that a later page can rank just what the first one did.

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


# The hashes by which files, and things in them, are known again.


def hash_key(*traits: str) -> int:
    return int(hex_hash(" ".join(traits))[:15], 16)


def hex_hash(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def lookup_key(kind: type[Record], trait: str, value: str) -> int:
    """Make the mark of a recording or a conversation that has some trait, such as its path."""
    return hash_key(kind.__name__, trait, value)
