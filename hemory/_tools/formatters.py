"""The layout of the rows that tools print.

A page is a header (`# name=value | … | more=false`), and then rows of tab-separated columns. `##`
rows head groups of rows, and a last `# note:` row may give advice. The rows of `find_passages`,
`list_transcripts` and `read_transcript` are in the module `transcript_rows`.

A *label*, such as `speaker_2`, marks a speaker in one recording. A *voice* links labels across
recordings, and may belong to a named person or be *dismissed* (set aside by the user).

Names and the text of lines were cleaned when they were stored, so they hold no tab or line break
and can be printed as they are. `hemory.parse` reads these layouts back for users, so a change here
needs a change there.

The functions named `…_record` give the same data as values, for `Answer.record`. A record has the
shape of what `hemory.parse` reads from the page. A record stays exact where the page's text is
ambiguous, such as a keyword that contains a comma.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from hemory._core.arguments import DISMISSED, NO_SPEAKER, speaker_id_of
from hemory._core.localizer import UNKNOWN_ZONE, Localizer, Window, from_ms, iso_utc
from hemory._core.text import counted, cut
from hemory._storage.lines import Selection, StoredLine, Tally
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number, read_settings
from hemory._storage.records import (
    PersonRecord,
    RecordingRecord,
    VoiceRecord,
)

PAGE_CHARS = 24_000  # code points; the default size of a page
SCAN_LIMIT = 10_000_000  # the most lines that a page of `search_memory` examines, by default
MAX_RESULTS = 20  # rows of `transcript_search`, by default
SNIPPET_CHARS = 200  # code points around a match of `transcript_search`, by default
SAMPLE_LENGTH = 400  # code points of a sample line's text
CONTEXT_SECONDS = 30  # on each side of a sample line, in its `ctx` window
ERROR_PREFIX = "# error: "
NO_MATCHES = "no matches"

T = TypeVar("T")


def header(cursor: str | None, fields: Mapping[str, object]) -> str:
    """Print the first row of a page. A `|` inside a value becomes `¦`, as `|` splits fields."""
    paging = {"more": "true", "cursor": cursor} if cursor else {"more": "false"}
    printed = (f"{name}={value}".replace("|", "¦") for name, value in {**fields, **paging}.items())
    return "# " + " | ".join(printed)


def enough_to_fill(items: Iterable[T], size_of: Callable[[T], int], room: int) -> list[T]:
    """Take items up to and including the one with which their sizes reach `room`."""
    taken = []
    for item in items:
        taken.append(item)
        room -= size_of(item)
        if room <= 0:
            break
    return taken


def window_record(window: Window) -> dict[str, datetime | None]:
    bounds = {"started_at": window.start_ms, "ended_at": window.end_ms}
    return {name: None if ms is None else from_ms(ms) for name, ms in bounds.items()}


def time_record(ms: int, zone: str | None, clock: Localizer) -> dict[str, Any]:
    """Give a time to the second, with the name of its zone."""
    moment = from_ms(ms).astimezone(clock.zone(zone)).replace(microsecond=0)
    name = clock.zone_shown(zone)
    return {"spoken_at": moment, "timezone": None if name == UNKNOWN_ZONE else name}


def error(code: str, reason: str) -> str:
    return f"{ERROR_PREFIX}{code} — {reason}"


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
    """Quote text as a one-line JSON string, so that a model can pass it back unchanged."""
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
    """Print who said a line: `Mei:speaker_2`, `speaker_3`, `speaker_3:dismissed` or `-`."""
    if label is None:
        return NO_SPEAKER
    if person:
        return f"{shown_name(person)}:{label}"
    return f"{label}:{DISMISSED}" if voice and voice.dismissed else label


def speaker_record(
    label: str | None, voice: VoiceRecord | None, person: PersonRecord | None
) -> dict[str, Any]:
    return {
        "name": shown_name(person) if label and person else None,
        "label": label,
        "dismissed": bool(label and not person and voice and voice.dismissed),
    }


def speaker_field(voice: VoiceRecord, person: PersonRecord | None) -> str:
    """Print whom a page of `list_speaker_lines` is about, for its header."""
    if person:
        return f"{shown_name(person)} ({speaker_id_of(person.number)})"
    return f"unidentified:{DISMISSED}" if voice.dismissed else "unidentified"


def search_group(line: StoredLine, recording: RecordingRecord, clock: Localizer) -> str:
    return f"## {recording.id} {clock.local_date(line.spoken_ms, recording.timezone)}"


def search_row(line: StoredLine, recording: RecordingRecord, speaker: str, clock: Localizer) -> str:
    return f"{clock.local_time(line.spoken_ms, recording.timezone)}\t{speaker}\t{line.text}"


class Sample(NamedTuple):
    """One of a speaker's longest lines, shown so that the user can recognise the speaker."""

    line: StoredLine
    recording: RecordingRecord

    def row(self, clock: Localizer) -> str:
        line, recording = self
        return "\t".join(
            [
                clock.local_time(line.spoken_ms, recording.timezone),
                recording.id,
                line.label or NO_SPEAKER,
                f"ctx={'~'.join(self._context())}",
                cut(line.text, 0, SAMPLE_LENGTH),
            ]
        )

    def record(self, clock: Localizer) -> dict[str, Any]:
        line, recording = self
        return {
            **time_record(line.spoken_ms, recording.timezone, clock),
            "recording_id": recording.id,
            "label": line.label or NO_SPEAKER,
            "ctx": self._context(),
            "text": cut(line.text, 0, SAMPLE_LENGTH),
        }

    def _context(self) -> tuple[str, str]:
        """Return the window in which `search_memory` shows the talk around the line."""
        first_second = self.line.spoken_ms // 1000 - CONTEXT_SECONDS
        last_second = -(-self.line.end_ms // 1000) + CONTEXT_SECONDS  # rounded up
        return iso_utc(first_second * 1000), iso_utc(last_second * 1000)


def unidentified_group(ordinal: int, tally: Tally, last: str) -> str:
    return (
        f"## unidentified {ordinal} | lines={tally.lines} | recordings={tally.recordings} "
        f"| last={last}"
    )


def recording_group(recording: RecordingRecord, lines: int, clock: Localizer) -> str:
    started = clock.local_time(recording.started_ms, recording.timezone)
    return f"## {recording.id} | started={started} | lines={lines}"


def person_row(person: PersonRecord, voices: int, recordings: int, last: str | None) -> str:
    return "\t".join(
        [
            speaker_id_of(person.number),
            person.name,
            f"display={person.display_name or '-'}",
            f"voices={voices}",
            f"recordings={recordings}",
            f"last={last or '-'}",
            f"notes={_notes_in_a_row(person)}",
        ]
    )


def person_record(
    person: PersonRecord, voices: int, recordings: int, last: str | None
) -> dict[str, Any]:
    return {
        "speaker_id": speaker_id_of(person.number),
        "name": person.name,
        "display_name": person.display_name,
        "voices": voices,
        "recordings": recordings,
        "last": date.fromisoformat(last) if last else None,
        "notes": person.notes or None,
    }


def _notes_in_a_row(person: PersonRecord) -> str:
    return " / ".join(line for line in (person.notes or "").splitlines() if line) or "-"


def message_row(conversation_id: str, index: int, role: str, snippet: str) -> str:
    where = f"{conversation_id}#{index} {role}"
    # Ids and roles from a chat store outside hemory may have line breaks, so replace those here.
    return " ".join(f"{where}: ".splitlines()) + snippet


def more_messages(count: int) -> str:
    return f"(+{count} more)"


def localizer(reader: VaultReader) -> Localizer:
    """Return the clock that shows times in the vault's timezone."""
    return Localizer(read_settings(reader).timezone)


def samples_of(reader: VaultReader, selections: Sequence[Selection]) -> list[list[Sample]]:
    """For each selection, fetch its longest lines, in the order in which they were spoken."""
    longest = reader.longest_each(selections)
    recordings = by_number(reader, RecordingRecord, (line.recording for line in chain(*longest)))
    return [
        [Sample(line, recordings[line.recording]) for line in sorted(lines)] for lines in longest
    ]


def last_heard(
    reader: VaultReader, tallies: Sequence[Tally]
) -> list[tuple[int, str | None] | None]:
    """For each tally, give the time of its last line and the zone of that line's recording."""
    lasts = [tally.last for tally in tallies]
    recordings = by_number(reader, RecordingRecord, (number for _, number in filter(None, lasts)))
    heard: list[tuple[int, str | None] | None] = []
    for last in lasts:
        if last is None:
            heard.append(None)
        else:
            spoken_ms, number = last
            heard.append((spoken_ms, recordings[number].timezone))
    return heard
