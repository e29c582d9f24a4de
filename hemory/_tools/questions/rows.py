"""The parts of rows and pages that the tools over whole transcripts share."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from hemory._search.excerpts import Entry
from hemory._storage.lookup import by_number
from hemory._storage.protocols import VaultReader
from hemory._storage.records import (
    PersonRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._storage.summaries import is_outdated
from hemory._tools import output
from hemory._transcripts.lookup import shown_id
from hemory._transcripts.summaries import numbers_of
from hemory._values import arguments
from hemory._values.errors import InvalidInputError
from hemory._values.instants import from_ms
from hemory._values.text import cut
from hemory._values.zones import Localizer

SMALLEST_PAGE = 200
_SHORTEST_SUMMARY = 90  # code points of a row
OUTDATED = " [outdated]"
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
    return cut(transcript.title or "-", 0, 80)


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
        self._columns: dict[tuple[str | None, int | None], str] = {}

    def of(self, entry: Entry) -> str:
        if entry.line is None:
            return entry.role
        who = entry.line.label, entry.line.voice
        if who not in self._columns:
            voice = self._voices.get(entry.line.voice or 0)
            self._columns[who] = output.speaker_column(who[0], voice, self.person_of(entry))
        return self._columns[who]

    def person_of(self, entry: Entry) -> PersonRecord | None:
        voice = self._voices.get(entry.line.voice or 0) if entry.line else None
        return self._people.get(voice.person or 0) if voice else None


class Minutes:
    """The rows that tell the time whenever the minute changes."""

    def __init__(self, transcript: TranscriptRecord, clock: Localizer) -> None:
        self._zone, self._clock = zone_of(transcript), clock
        self._minute: int | None = None
        self._time = ""

    def rows_above(self, entry: Entry) -> list[str]:
        if entry.ms is None or entry.ms // 60_000 == self._minute:
            return []
        last, self._time = self._time, self._clock.local_minute(entry.ms, self._zone)
        self._minute = entry.ms // 60_000
        return [f"## {self._time[11:] if self._time[:10] == last[:10] else self._time}"]


def header_fields(transcript: TranscriptRecord, clock: Localizer) -> dict[str, object]:
    fields: dict[str, object] = {kind_of(transcript): shown_id(transcript)}
    if transcript.title:
        fields["title"] = shown_title(transcript)
    counted = "lines" if isinstance(transcript, RecordingRecord) else "messages"
    size = transcript.size - transcript.gap_count
    return fields | {"zone": clock.zone_shown(zone_of(transcript)), counted: size}


def summary_row(
    summary: SummaryRecord, transcript: TranscriptRecord, most: int, at: int = 0
) -> str:
    """Print at most so much of its text, from about `at` on."""
    text, (first, last) = summary.text, numbers_of(summary)
    marks = OUTDATED * is_outdated(summary, transcript) + CUT * (len(text) > most)
    return f"# summary {first}-{last}: {cut(text, at, most)}{marks}"


def summary_rows(
    summaries: Sequence[SummaryRecord], transcript: TranscriptRecord, room: int
) -> list[str]:
    """Print as many as fit, and share the room among them by cutting the longest."""
    for count in range(min(len(summaries), room // _SHORTEST_SUMMARY), 0, -1):
        left_out = len(summaries) - count
        last = [f"# summaries: {left_out} more; read on with at"] * bool(left_out)
        left, lengths = room - sum(len(row) + 1 for row in last), {}
        for done, each in enumerate(sorted(summaries[:count], key=lambda each: len(each.text))):
            lengths[each] = left // (count - done) - len(summary_row(each, transcript, 0)) - 1
            left -= len(summary_row(each, transcript, max(0, lengths[each]))) + 1
        if min(lengths.values()) > 0:
            return [summary_row(e, transcript, lengths[e]) for e in summaries[:count]] + last
    return []
