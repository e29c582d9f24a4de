"""`search_memory`: the lines of a window, in order, that hold a keyword.

A page is defined by a walk over every line, but none is made: the backend jumps from hit to hit,
and `scanned` is the difference between two counts.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime

from attrs import evolve, frozen

from hemory._storage.lookup import by_number
from hemory._storage.protocols import Vault, VaultReader
from hemory._storage.speakers import require_person, require_recording, voices_of
from hemory._tools import arguments
from hemory._tools.pages import PAGE_CHARS, continued_window, localizer
from hemory._tools.refusals import refusals_as_text
from hemory._values import output
from hemory._values.cursor import Cursor
from hemory._values.lines import LineKey, Selection, StoredLine, key_after, key_of
from hemory._values.records import PersonRecord, RecordingRecord, VoiceRecord
from hemory._values.text import fold
from hemory._values.window import Window
from hemory._values.zones import Localizer

SCAN_LIMIT = 10_000_000
DEFAULT_LIMIT, MAX_LIMIT = 200, 1_000

_SHORTEST_ROW = len("2026-06-05 09:00:00 (GB)\t-\t")
_CURSOR_SHAPE = (int, int, int, int | None, int | None, str | None, str | None, int)


@frozen
class _Query:
    keywords: tuple[str, ...]
    window: Window
    speaker_id: str | None
    recording_id: str | None
    newest_first: bool
    after: LineKey | None = None  # the last line that earlier pages walked

    @property
    def needles(self) -> list[str]:
        return sorted({fold(keyword) for keyword in self.keywords})


@refusals_as_text
def search_memory(
    vault: Vault,
    keywords: Sequence[str] | None = (),
    *,
    started_at: str | datetime | None = None,
    ended_at: str | datetime | None = None,
    local_day: str | date | None = None,
    after: str | None = None,
    limit: int | None = None,
    speaker_id: str | None = None,
    recording_id: str | None = None,
    newest_first: bool = False,
    scan_limit: int = SCAN_LIMIT,
    page_chars: int = PAGE_CHARS,
) -> str:
    """Find spoken lines by keyword and time, in the order in which they were spoken."""
    most_hits = arguments.limit(limit, default=DEFAULT_LIMIT, most=MAX_LIMIT)
    most_lines = arguments.positive(scan_limit, "scan_limit")
    most_chars = arguments.positive(page_chars, "page_chars")
    with vault.read() as reader:
        clock = localizer(reader)
        query = _Query(
            arguments.keywords(keywords),
            arguments.window(started_at, ended_at, local_day, clock),
            arguments.identifier(speaker_id, "speaker_id"),
            arguments.identifier(recording_id, "recording_id"),
            arguments.boolean(newest_first, "newest_first"),
        )
        if cursor := arguments.text(after, "after"):
            query = _continued(query, cursor)
        return "\n".join(_page(reader, query, clock, most_hits, most_lines, most_chars))


def _page(
    reader: VaultReader,
    query: _Query,
    clock: Localizer,
    most_hits: int,
    most_lines: int,
    most_chars: int,
) -> list[str]:
    selection, backwards = _remaining(reader, query), query.newest_first
    first, stop = reader.count_before(selection.start), reader.count_before(selection.stop)
    remaining = max(0, stop - first)

    scanned, last_walked = remaining, None
    if remaining > most_lines:
        scanned = most_lines
        last_walked = reader.key_at(stop - scanned if backwards else first + scanned - 1)
        selection = _up_to(selection, last_walked, backwards)

    rows: list[str] = []
    hits = _enough(reader.scan(selection, query.needles, backwards, most_hits), most_chars)
    chars = 0
    for count, (line, its_rows) in enumerate(_rows(reader, hits, clock), 1):
        rows += its_rows
        chars += sum(map(len, its_rows))
        if count == most_hits or chars >= most_chars:
            last_walked = key_of(line)
            index = reader.count_before(last_walked)
            scanned = stop - index if backwards else index + 1 - first
            break

    cursor = _cursor(query, last_walked) if last_walked and scanned < remaining else None
    keywords = ",".join(query.keywords) or "*"
    return [
        output.header(cursor, kw=keywords, window=query.window, scanned=scanned),
        *(rows or [output.note(_why_no_hits(query, more=cursor is not None))]),
    ]


def _remaining(reader: VaultReader, query: _Query) -> Selection:
    """The part of the window that is still to be walked, with the filters on its hits."""
    selection = query.window.selection()
    if query.speaker_id:
        voices = voices_of(reader, require_person(reader, query.speaker_id))
        selection = evolve(selection, voices=frozenset(voice.number for voice in voices))
    if query.recording_id:
        selection = evolve(
            selection, recording=require_recording(reader, query.recording_id).number
        )
    if query.after is None:
        return selection
    if query.newest_first:
        return evolve(selection, stop=min(selection.stop, query.after))
    return evolve(selection, start=max(selection.start, key_after(query.after)))


def _up_to(selection: Selection, last: LineKey, backwards: bool) -> Selection:
    return evolve(selection, start=last) if backwards else evolve(selection, stop=key_after(last))


def _enough(hits: Iterable[StoredLine], most_chars: int) -> list[StoredLine]:
    """Stop asking for hits once they are sure to fill the page, whatever their speakers' names."""
    taken = []
    for line in hits:
        taken.append(line)
        most_chars -= _SHORTEST_ROW + len(line.text)
        if most_chars <= 0:
            break
    return taken


def _rows(
    reader: VaultReader, hits: Sequence[StoredLine], clock: Localizer
) -> Iterator[tuple[StoredLine, list[str]]]:
    """Each hit with its row, under a `##` row where the recording changes."""
    recordings = by_number(reader, RecordingRecord, (line.recording for line in hits))
    voices = by_number(reader, VoiceRecord, (line.voice for line in hits))
    people = by_number(reader, PersonRecord, (voice.person for voice in voices.values()))
    current = None
    for line in hits:
        recording = recordings[line.recording]
        voice = voices[line.voice] if line.voice else None
        person = people[voice.person] if voice and voice.person else None
        speaker = output.speaker_column(line.label, voice, person)
        group = [] if recording is current else [output.search_group(line, recording, clock)]
        yield line, [*group, output.search_row(line, recording, speaker, clock)]
        current = recording


def _why_no_hits(query: _Query, *, more: bool) -> str:
    if more:
        return "no match on this page, but more lines remain; keep paging with after=<cursor>"
    if query.after:
        return "no further match and no lines remain, so stop; earlier pages may have had hits"
    return "no match in the whole window, so stop; matching is literal, so other words may hit"


def _cursor(query: _Query, last_walked: LineKey) -> str:
    return Cursor.search_memory.encode(
        *last_walked,
        query.window.start_ms,
        query.window.end_ms,
        query.speaker_id,
        query.recording_id,
        int(query.newest_first),
        *query.keywords,
    )


def _continued(given: _Query, cursor: str) -> _Query:
    ms, recording, position, start, end, speaker_id, recording_id, newest_first, *keywords = (
        Cursor.search_memory.decode(cursor, _CURSOR_SHAPE, then_strings=True)
    )
    carried = _Query(
        arguments.keywords(keywords),
        continued_window(given.window, Window(start, end)),
        speaker_id,
        recording_id,
        bool(newest_first),
        (ms, recording, position),
    )
    for what, mine, theirs in [
        ("list of keywords", given.needles, carried.needles),
        ("speaker_id", given.speaker_id, carried.speaker_id),
        ("recording_id", given.recording_id, carried.recording_id),
        ("newest_first", given.newest_first, carried.newest_first),
    ]:
        arguments.same_query(what, mine, theirs, omitted=not mine)
    return evolve(carried, keywords=given.keywords or carried.keywords)
