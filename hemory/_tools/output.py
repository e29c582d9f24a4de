"""The layout of every row that a tool prints.

Names and the text of lines were cleaned when they were stored, so they hold no tab or line break
and can be printed as they are. `hemory.parse` reads these layouts back.
"""

import json

from hemory._storage.lines import StoredLine, Tally
from hemory._storage.records import PersonRecord, RecordingRecord, VoiceRecord
from hemory._tools.cursors import Cursor
from hemory._values.instants import iso_utc
from hemory._values.names import DISMISSED, NO_SPEAKER, speaker_id_of
from hemory._values.text import clean, counted, cut
from hemory._values.zones import Localizer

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
