"""The parts of rows and pages that the tools over whole transcripts share."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from hemory._search.excerpts import Entry
from hemory._storage.lookup import by_number
from hemory._storage.protocols import VaultReader
from hemory._storage.records import (
    PersonRecord,
    RecordingRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools import output
from hemory._values import arguments
from hemory._values.credentials import redacted
from hemory._values.errors import InvalidInputError
from hemory._values.instants import from_ms
from hemory._values.text import cut
from hemory._values.zones import Localizer

SMALLEST_PAGE = 200
CUT = " [cut]"  # ends the text of a row that does not have all of its line


def page_size(page_chars: object) -> int:
    size = arguments.positive(page_chars, "page_chars")
    if size < SMALLEST_PAGE:
        raise InvalidInputError(f"page_chars must be at least {SMALLEST_PAGE}; got {size}")
    return size


def too_small(page_chars: int) -> InvalidInputError:
    return InvalidInputError(
        f"a page of {page_chars} code points has no room for this; raise page_chars"
    )


def kind_of(transcript: TranscriptRecord) -> Literal["recording", "chat"]:
    return "recording" if isinstance(transcript, RecordingRecord) else "chat"


def shown_title(transcript: TranscriptRecord) -> str:
    return cut(redacted(transcript.title or "-"), 0, 80)


def zone_of(transcript: TranscriptRecord) -> str | None:
    return transcript.timezone if isinstance(transcript, RecordingRecord) else None


def local_time(ms: int | None, transcript: TranscriptRecord, clock: Localizer) -> datetime | None:
    return None if ms is None else from_ms(ms).astimezone(clock.zone(zone_of(transcript)))


def number_of(entry: Entry) -> int:
    """Lines are numbered from 1, and messages from 0 as in `transcript_search`."""
    return entry.position + 1 if entry.line else entry.position


class Speakers:
    """The speaker column of some entries, with their voices and people fetched together."""

    def __init__(self, reader: VaultReader, entries: Iterable[Entry]) -> None:
        self._voices = by_number(reader, VoiceRecord, (e.line.voice for e in entries if e.line))
        self._people = by_number(reader, PersonRecord, (v.person for v in self._voices.values()))

    def of(self, entry: Entry) -> str:
        if entry.line is None:
            return entry.role
        voice = self._voices.get(entry.line.voice or 0)
        return output.speaker_column(entry.line.label, voice, self.person_of(entry))

    def person_of(self, entry: Entry) -> PersonRecord | None:
        voice = self._voices.get(entry.line.voice or 0) if entry.line else None
        return self._people.get(voice.person or 0) if voice else None
