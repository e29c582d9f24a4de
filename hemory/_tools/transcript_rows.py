"""The parts of pages that `find_passages`, `list_transcripts` and `read_transcript` share.

A *page* is the text that one call of a tool returns, and a *row* is one printed line of a page.
These tools treat recordings and chats alike. A *transcript* is either, and an `Entry` is a line of
a recording or a message of a chat. Sizes are in code points. A `…_record` function returns a row's
data as a dict, with the values that `hemory.parse` would read from the printed row.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from typing import Any, Literal, NamedTuple, Self

from hemory._chats.messages import compact_json
from hemory._core import arguments
from hemory._core.arguments import NO_SPEAKER
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import Localizer, from_ms
from hemory._core.text import cut
from hemory._search.entries import Entry
from hemory._storage.details import files_written, is_outdated, numbers_of
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number
from hemory._storage.records import (
    ConversationRecord,
    PersonRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools.formatters import speaker_column, speaker_record
from hemory._transcripts.filtering import shown_id

SMALLEST_PAGE = 200
_SHORTEST_SUMMARY = 90  # a summary's row is not worth printing in less room than this
_TITLE_CHARS = 80
# For the agent, branch and files in a header, or a tenth of the page if less.
_MOST_WORK_CHARS = 800
OUTDATED = " [outdated]"  # follows a summary whose lines have changed since it was written
CUT = " [cut]"  # ends a row whose text was truncated


def page_size(page_chars: object) -> int:
    """Read the option `page_chars`."""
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
    return cut(transcript.title or "-", 0, _TITLE_CHARS)


def zone_of(transcript: TranscriptRecord) -> str | None:
    """Return a recording's time zone. For a chat return None, which means the user's zone."""
    return transcript.timezone if isinstance(transcript, RecordingRecord) else None


def foreign_zone(transcript: TranscriptRecord, clock: Localizer) -> str | None:
    """Name the zone in which the transcript's times are shown, unless it is the user's own."""
    zone = clock.zone_shown(zone_of(transcript))
    return None if zone == clock.user_zone else zone


def local_time(ms: int | None, transcript: TranscriptRecord, clock: Localizer) -> datetime | None:
    return None if ms is None else from_ms(ms).astimezone(clock.zone(zone_of(transcript)))


def local_minute(ms: int | None, transcript: TranscriptRecord, clock: Localizer) -> datetime | None:
    """Return the time as a row has it: naive, and to the minute."""
    moment = local_time(ms, transcript, clock)
    return moment and moment.replace(second=0, microsecond=0, tzinfo=None)


def number_of(entry: Entry) -> int:
    """Lines are numbered from 1, and messages from 0 as in `transcript_search`."""
    return entry.position + 1 if entry.line else entry.position


def voices_of(entries: Iterable[Entry]) -> set[int | None]:
    return {entry.line.voice for entry in entries if entry.line}


class Speakers:
    """Prints the column that says who spoke. Fetches these voices and their people up front."""

    def __init__(self, reader: VaultReader, voices: Iterable[int | None]) -> None:
        self._voices = by_number(reader, VoiceRecord, voices)
        self._people = by_number(reader, PersonRecord, (v.person for v in self._voices.values()))
        self._columns: dict[tuple[str | None, int | None], str] = {}

    def of(self, entry: Entry) -> str:
        if entry.line is None:
            return entry.role
        who = entry.line.label, entry.line.voice
        if who not in self._columns:
            voice = self._voices.get(entry.line.voice or 0)
            self._columns[who] = speaker_column(entry.line.label, voice, self.person_of(entry))
        return self._columns[who]

    def record(self, entry: Entry) -> dict[str, Any]:
        if entry.line is None:
            return speaker_record(None if entry.role == NO_SPEAKER else entry.role, None, None)
        voice = self._voices.get(entry.line.voice or 0)
        return speaker_record(entry.line.label, voice, self.person_of(entry))

    def person_of(self, entry: Entry) -> PersonRecord | None:
        voice = self._voices.get(entry.line.voice or 0) if entry.line else None
        return self._people.get(voice.person or 0) if voice else None


def line_record(
    entry: Entry, said: str, minute: datetime | None, speakers: Speakers
) -> dict[str, Any]:
    """Give the data of an entry's row, whose last column is `said`."""
    is_cut = said != entry.text and said.endswith(CUT)
    return {
        "number": number_of(entry),
        "clock": minute and minute.time(),
        **speakers.record(entry),
        "text": said.removesuffix(CUT) if is_cut else said,
        "cut": is_cut,
    }


def line_records(
    lines: Iterable[tuple[Entry, str]],
    transcript: TranscriptRecord,
    speakers: Speakers,
    clock: Localizer,
) -> tuple[date | None, list[dict[str, Any]]]:
    """Give the first day, and the data of the rows, of entries that stand under `Minutes`."""
    records, day, minute = [], None, None
    for entry, said in lines:
        # An entry without a time stands under the last `##` row, and so has its minute.
        minute = local_minute(entry.ms, transcript, clock) or minute
        if minute and not day:
            day = minute.date()
        records.append(line_record(entry, said, minute, speakers))
    return day, records


class Minutes:
    """Prints a row such as `## 09:30` whenever the minute changes, with the date on a new day."""

    def __init__(self, transcript: TranscriptRecord, clock: Localizer) -> None:
        self._zone, self._clock = zone_of(transcript), clock
        self._minute: int | None = None
        self._time = ""

    def rows_above(self, entry: Entry) -> list[str]:
        if entry.ms is None or entry.ms // 60_000 == self._minute:
            return []
        last, self._time = self._time, self._clock.local_minute(entry.ms, self._zone)
        self._minute = entry.ms // 60_000
        is_same_day = self._time[:10] == last[:10]  # of `2026-06-05 09:30`
        return [f"## {self._time[11:] if is_same_day else self._time}"]


def work_record(transcript: TranscriptRecord, page_chars: int) -> dict[str, Any]:
    """Give a chat's agent, branch and files, as far as a page's header has room for them."""
    record: dict[str, Any] = {"agent": None, "branch": None, "files": [], "more_files": 0}
    if not isinstance(transcript, ConversationRecord):
        return record
    room, paths = min(page_chars // 10, _MOST_WORK_CHARS), files_written(transcript)
    for name, value in ("agent", transcript.agent), ("branch", transcript.branch):
        if value and (cost := len(f" | {name}={cut(value, 0, _TITLE_CHARS)}")) <= room:
            record[name], room = cut(value, 0, _TITLE_CHARS), room - cost
    for path in paths:
        if (cost := len(compact_json(path)) + 1) <= room:
            record["files"].append(path)
            room -= cost
    return record | {"more_files": len(paths) - len(record["files"])}


def header_fields(
    transcript: TranscriptRecord, clock: Localizer, page_chars: int
) -> dict[str, object]:
    """Describe a transcript for the header of a page of `read_transcript`."""
    fields: dict[str, object] = {kind_of(transcript): shown_id(transcript)}
    if transcript.title:
        fields["title"] = shown_title(transcript)
    unit = "lines" if isinstance(transcript, RecordingRecord) else "messages"
    size = transcript.size - transcript.gap_count
    fields |= {"zone": clock.zone_shown(zone_of(transcript)), unit: size}
    for name, value in work_record(transcript, page_chars).items():
        if value:
            fields[name] = compact_json(value) if name == "files" else value
    return fields


class ShownSummary(NamedTuple):
    """A summary as a page shows it."""

    first: int
    last: int
    text: str
    outdated: bool
    cut: bool

    @classmethod
    def of(
        cls, summary: SummaryRecord, transcript: TranscriptRecord, most: int, at: int = 0
    ) -> Self:
        """Take at most `most` code points of the summary's text, from about offset `at` on."""
        first, last = numbers_of(summary)
        text, is_cut = cut(summary.text, at, most), len(summary.text) > most
        return cls(first, last, text, is_outdated(summary, transcript), is_cut)

    @property
    def marked_text(self) -> str:
        return self.text + (OUTDATED if self.outdated else "") + (CUT if self.cut else "")

    @property
    def row(self) -> str:
        return f"# summary {self.first}-{self.last}: {self.marked_text}"

    def record(self) -> dict[str, Any]:
        return self._asdict()


def fit_summaries(
    summaries: Sequence[SummaryRecord], transcript: TranscriptRecord, room: int
) -> tuple[list[ShownSummary], list[str]]:
    """Show as many summaries as fit in `room`, cutting the longest. Return them and their rows.

    From the shortest to the longest, each summary gets at most an equal share of the room that
    remains. If some summaries are left out, a last row counts them.
    """
    for count in range(min(len(summaries), room // _SHORTEST_SUMMARY), 0, -1):
        kept, left_out = summaries[:count], len(summaries) - count
        last_rows = [f"# summaries: {left_out} more; read on with at"] if left_out else []
        left, lengths = room - room_for(last_rows), {}
        for done, each in enumerate(sorted(kept, key=lambda each: len(each.text))):
            overhead = len(ShownSummary.of(each, transcript, 0).row) + 1
            lengths[each] = left // (count - done) - overhead
            left -= len(ShownSummary.of(each, transcript, max(0, lengths[each])).row) + 1
        if min(lengths.values()) > 0:
            shown = [ShownSummary.of(each, transcript, lengths[each]) for each in kept]
            return shown, [each.row for each in shown] + last_rows
    return [], []


def room_for(rows: Collection[str]) -> int:
    """Count the code points that rows take on a page, with a line break for each."""
    return sum(map(len, rows)) + len(rows)
