"""The layout of every row that a tool prints.

Names and the text of lines were cleaned when they were stored, so they hold no tab or line break
and can be printed as they are. `hemory.parse` reads these layouts back.
"""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain
from typing import Literal

from hemory._core import arguments
from hemory._core.arguments import DISMISSED, NO_SPEAKER, speaker_id_of
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import Localizer, from_ms, iso_utc
from hemory._core.text import clean, counted, cut
from hemory._search.word_index import Entry
from hemory._storage.details import is_outdated
from hemory._storage.lines import Selection, StoredLine, Tally
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number, read_settings
from hemory._storage.records import (
    PersonRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools.cursors import Cursor
from hemory._transcripts.filtering import shown_id
from hemory._transcripts.summaries import numbers_of

SAMPLE_LENGTH = 400
CONTEXT_SECONDS = 30
ERROR_PREFIX = "# error: "
NO_MATCHES = "no matches"


def header(cursor: Cursor | None, **fields: object) -> str:
    """The first row of a page. It has a cursor exactly when there is more."""
    fields |= {"more": "true", "cursor": cursor.token()} if cursor else {"more": "false"}
    return "# " + " | ".join(f"{name}={value}".replace("|", "¦") for name, value in fields.items())


def error(code: str, reason: str) -> str:
    return f"{ERROR_PREFIX}{code} — {clean(reason)}"


def ok(what: str, change_id: str | None) -> str:
    return f"# ok: {what}" + (f" | change_id={change_id}" if change_id else "")


def confirm_required(what: str) -> str:
    return f"# confirm_required: {what}"


def note(what: str) -> str:
    return f"# note: {what}"


def shown_name(person: PersonRecord) -> str:
    return person.display_name or person.name


def mention(person: PersonRecord) -> str:
    """Name a person inside a sentence, with their id."""
    shown_as = f", shown as {person.display_name}" if person.display_name else ""
    return f"{person.name} ({speaker_id_of(person.number)}{shown_as})"


def verbatim(text: str) -> str:
    """Quote text of several lines inside a sentence, so that it can be sent back as it was."""
    return json.dumps(text, ensure_ascii=False)


def extent(people: int, voices: int, tally: Tally) -> str:
    """Say how much a change touches, as in `1 person, 2 voices, 3 recordings, 6 lines`."""
    return ", ".join(
        [
            counted(people, "person", "people"),
            counted(voices, "voice"),
            counted(tally.recordings, "recording"),
            counted(tally.lines, "line"),
        ]
    )


def speaker_column(
    label: str | None, voice: VoiceRecord | None, person: PersonRecord | None
) -> str:
    if label is None:
        return NO_SPEAKER
    if person:
        return f"{shown_name(person)}:{label}"
    return f"{label}:{DISMISSED}" if voice and voice.dismissed else label


def speaker_field(voice: VoiceRecord, person: PersonRecord | None) -> str:
    if person:
        return f"{shown_name(person)} ({speaker_id_of(person.number)})"
    return f"unidentified:{DISMISSED}" if voice.dismissed else "unidentified"


def search_group(line: StoredLine, recording: RecordingRecord, clock: Localizer) -> str:
    return f"## {recording.id} {clock.local_date(line.spoken_ms, recording.timezone)}"


def search_row(line: StoredLine, recording: RecordingRecord, speaker: str, clock: Localizer) -> str:
    return f"{clock.local_time(line.spoken_ms, recording.timezone)}\t{speaker}\t{line.text}"


def sample_row(line: StoredLine, recording: RecordingRecord, clock: Localizer) -> str:
    first_second = line.spoken_ms // 1000 - CONTEXT_SECONDS
    last_second = -(-line.end_ms // 1000) + CONTEXT_SECONDS
    return "\t".join(
        [
            clock.local_time(line.spoken_ms, recording.timezone),
            recording.id,
            line.label or NO_SPEAKER,
            f"ctx={iso_utc(first_second * 1000)}~{iso_utc(last_second * 1000)}",
            cut(line.text, 0, SAMPLE_LENGTH),
        ]
    )


def unidentified_group(ordinal: int, tally: Tally, last: str) -> str:
    return (
        f"## unidentified {ordinal} | lines={tally.lines} | recordings={tally.recordings} "
        f"| last={last}"
    )


def recording_group(recording: RecordingRecord, lines: int, clock: Localizer) -> str:
    started = clock.local_time(recording.started_ms, recording.timezone)
    return f"## {recording.id} | started={started} | lines={lines}"


def person_row(person: PersonRecord, voices: int, recordings: int, last: str | None) -> str:
    notes = " / ".join(filter(None, (person.notes or "").splitlines()))
    return "\t".join(
        [
            speaker_id_of(person.number),
            person.name,
            f"display={person.display_name or '-'}",
            f"voices={voices}",
            f"recordings={recordings}",
            f"last={last or '-'}",
            f"notes={notes or '-'}",
        ]
    )


def message_row(conversation_id: str, index: int, role: object, snippet: str) -> str:
    where = f"{conversation_id}#{index} {role if isinstance(role, str) else 'unknown'}"
    # The ids and roles of someone else's store were never checked for line breaks.
    return f"{' '.join(f'{where}: '.splitlines())}{snippet}"


def more_messages(count: int) -> str:
    return f"(+{count} more)"


# What the reading tools share in printing a page. Each helper serves the whole page at once.

PAGE_CHARS = 24_000


def localizer(reader: VaultReader) -> Localizer:
    return Localizer(read_settings(reader).timezone)


def sample_rows(
    reader: VaultReader, selections: Sequence[Selection], clock: Localizer
) -> list[list[str]]:
    """For each selection, print its longest lines in the order in which they were spoken."""
    samples = reader.longest_each(selections)
    recordings = by_number(reader, RecordingRecord, (ln.recording for ln in chain(*samples)))
    return [
        [sample_row(line, recordings[line.recording], clock) for line in sorted(lines)]
        for lines in samples
    ]


def last_heard(
    reader: VaultReader, tallies: Sequence[Tally]
) -> list[tuple[int, str | None] | None]:
    """For each tally, give the time of its last line and the zone of that line's recording."""
    lasts = [tally.last for tally in tallies]
    recordings = by_number(reader, RecordingRecord, (last[1] for last in lasts if last))
    return [(last[0], recordings[last[1]].timezone) if last else None for last in lasts]


# The parts of rows and pages that the tools over whole transcripts share.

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
            self._columns[who] = speaker_column(who[0], voice, self.person_of(entry))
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
