"""Short ways to ask a transaction for records."""

from collections.abc import Collection, Iterable, Sequence

from hemory._storage.lines import StoredLine
from hemory._storage.protocols import NO_LIMIT, R, Span, VaultReader
from hemory._storage.records import (
    ConversationRecord,
    MessageRecord,
    RecordingRecord,
    SettingsRecord,
    TranscriptRecord,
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
