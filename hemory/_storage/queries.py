"""Common lookups in a transaction, and the ways in which records get their numbers.

A new record takes its number from a counter (`Numbers`) or from a hash of what it is looked up by
(`hash_key`). The hashes are stored, so the way in which they are made can never change.
"""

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
    """Fetch one record that must exist."""
    return by_number(reader, kind, [number])[number]


def read_settings(reader: VaultReader) -> SettingsRecord:
    """Fetch the vault's settings, or the defaults if none have been stored."""
    found = reader.all(SettingsRecord)
    return found[0] if found else SettingsRecord()


def lines_of(reader: VaultReader, recording: int, start: int = 0) -> Sequence[StoredLine]:
    """Fetch a recording's lines in order of position, from `start` on."""
    return reader.line_ranges([(recording, start, NO_LIMIT)])[0]


def messages_of(
    reader: VaultReader, conversation: int, start: int = 0, stop: int = NO_LIMIT
) -> Sequence[MessageRecord]:
    """Fetch a conversation's messages with `start <= position < stop`, in order."""
    return reader.message_ranges([(conversation, start, stop)])[0]


def last_end(recording: RecordingRecord, lines: Iterable[StoredLine]) -> int:
    """Return the latest end among the lines, or the recording's start if there are none."""
    return max((line.end_ms for line in lines), default=recording.started_ms)


def spans_of(positions: Iterable[tuple[int, int]]) -> list[Span]:
    """Join `(transcript, position)` pairs into spans, so that neighbours are fetched together.

    `[(7, 0), (7, 1), (7, 5)]` gives `[(7, 0, 2), (7, 5, 6)]`.
    """
    return joined_spans((transcript, at, at + 1) for transcript, at in sorted(positions))


def joined_spans(in_order: Iterable[Span]) -> list[Span]:
    """Join the spans that touch or overlap. They must be in order of both start and stop."""
    spans: list[Span] = []
    for transcript, start, stop in in_order:
        if spans:
            last_transcript, last_start, last_stop = spans[-1]
            if transcript == last_transcript and start <= last_stop:
                spans[-1] = (transcript, last_start, stop)
                continue
        spans.append((transcript, start, stop))
    return spans


def transcripts_numbered(
    reader: VaultReader, numbers: Collection[int]
) -> dict[int, TranscriptRecord]:
    """Fetch recordings and conversations by number. A number that has neither is left out."""
    found: list[TranscriptRecord] = [*reader.find(RecordingRecord, "number", numbers)]
    if others := set(numbers).difference(each.number for each in found):
        found += reader.find(ConversationRecord, "number", others)
    return {each.number: each for each in found}


class Numbers:
    """Hands out the numbers of new records.

    Two counters in the vault's settings only ever go up: one for people, whose number shows in
    their `speaker_id`, and one for other records. So a number is never used twice, even after its
    record has been deleted, and numbers tell the order in which records arrived.

    Numbers are taken in memory, so that a plan can use them and still be thrown away. They count as
    used only once `settings` has been stored. Store it before making another `Numbers` in the same
    transaction, or the two would hand out the same numbers.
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


# The log of appends to transcripts. Every page of a search must rank the same lines as the first
# page. So the search's cursor keeps `last_growth`, the vault's count of appends at the first page,
# and the log says how big each transcript was then.

_REMEMBERED = 4_096  # appends. The log is a ring buffer of this many `GrowthRecord`s


def growth_of(transcript: TranscriptRecord, settings: SettingsRecord) -> list[Record]:
    """Return the records to store when a transcript is about to grow, the settings included."""
    if not transcript.size:
        return [settings]
    serial = settings.last_growth + 1
    growth = GrowthRecord(_growth_number(serial), serial, transcript.number, transcript.size)
    return [evolve(settings, last_growth=serial), growth]


def sizes_at(reader: VaultReader, then: int, now: int) -> dict[int, int]:
    """Return the size that each transcript had `then`, if it has grown since.

    `then` and `now` are values of `last_growth`. Appends that have left the log are not seen.
    """
    serials = range(max(then, now - _REMEMBERED) + 1, now + 1)
    numbers = {_growth_number(serial) for serial in serials}
    growths = reader.find(GrowthRecord, "number", numbers) if numbers else ()
    # Newest first, so that a transcript's earliest append is the one that stays in the dict.
    return {each.transcript: each.size for each in sorted(growths, key=lambda each: -each.serial)}


def _growth_number(serial: int) -> int:
    return serial % _REMEMBERED + 1


# Hashes.


def hash_key(*parts: str) -> int:
    """Hash some texts to 60 bits, which fit a database's integer and so can number a record."""
    digest = sha256(" ".join(parts).encode("utf-8", "surrogatepass")).digest()
    return int.from_bytes(digest[:8]) >> 4


def hex_hash(text: str) -> str:
    """Hash a text to 24 hex digits: the first 96 bits of its SHA-256."""
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def lookup_key(kind: type[Record], attribute: str, value: str) -> int:
    """Make the number of the `MarkRecord` that maps an `id`, `path` or such to its transcript."""
    return hash_key(kind.__name__, attribute, value)
