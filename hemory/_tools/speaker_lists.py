"""`list_speakers`: the people, last heard first."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from heapq import nsmallest

from attrs import evolve, frozen

from hemory._core import arguments
from hemory._core.localizer import SPOKEN_MS, Localizer, Window
from hemory._speakers.lookup import person_of, ranked_people, require_voice, tally_people, voices_of
from hemory._storage.lines import Selection, lines_in
from hemory._storage.protocols import VaultReader
from hemory._storage.records import PersonRecord
from hemory._tools import formatters
from hemory._tools.cursors import Cursor, continued_window, same_query
from hemory._tools.declaration import (
    ABOUT_CTX,
    ABOUT_LABELS,
    ADDRESS,
    AFTER,
    MORE,
    SAMPLE_ROW,
    WINDOW,
    Declaration,
    PageSize,
    refusals_as_text,
)
from hemory._tools.formatters import PAGE_CHARS, last_heard, localizer, sample_rows
from hemory._vault import Vault

_LIST_SPEAKERS_PAGE_SIZE = PageSize("People", default=50, most=100)


@frozen
class _ListSpeakersCursor(Cursor):
    TOOL, LETTER = "list_speakers", "p"

    # The rank of the last person shown.
    minus_last_ms: int
    person: int


@refusals_as_text
def list_speakers(vault: Vault, *, limit: int | None = None, after: str | None = None) -> str:
    """List the people who are known to the vault, most recently heard first.

    Args:
        vault: The vault to read.
        limit: The most people on a page: 50 by default, and 100 at most.
        after: The cursor in the header of the page before.

    Returns:
        A page of text, which `hemory.parse.list_speakers` reads. A bad argument gives one row,
        `# error: invalid_arguments — <reason>`.

    Raises:
        VaultError: The storage failed.
    """
    most, cursor = _LIST_SPEAKERS_PAGE_SIZE.read(limit), _ListSpeakersCursor.read(after)
    with vault.read() as reader:
        remaining = ranked = ranked_people(reader)
        if cursor:
            remaining = [each for each in ranked if each[0] > (cursor.minus_last_ms, cursor.person)]
        rows = list(_list_speakers_rows(reader, [person for _, person in remaining[:most]]))
    cursor = (
        _ListSpeakersCursor(*remaining[len(rows) - 1][0]) if len(rows) < len(remaining) else None
    )
    return "\n".join([formatters.header(cursor, total=len(ranked)), *rows])


def _list_speakers_rows(reader: VaultReader, people: Sequence[PersonRecord]) -> Iterator[str]:
    """Print a row for each person, until the page is full."""
    clock, chars = localizer(reader), 0
    figures = tally_people(reader, people)
    lasts = last_heard(reader, [tally for _, tally in figures])
    for person, (voices, tally), last in zip(people, figures, lasts, strict=True):
        row = formatters.person_row(
            person, voices, tally.recordings, last and clock.local_date(*last)
        )
        yield row
        chars += len(row)
        if chars >= PAGE_CHARS:
            return


_LIST_SPEAKERS_DESCRIPTION = f"""\
List the known people, last heard first. Look here before you create one.
# total=<N> | {MORE}
<speaker_id>\\t<name>\\tdisplay=…\\tvoices=<N>\\trecordings=<N>\\tlast=<date>\\tnotes=…"""

LIST_SPEAKERS = Declaration(
    function=list_speakers,
    description=_LIST_SPEAKERS_DESCRIPTION,
    arguments=[_LIST_SPEAKERS_PAGE_SIZE.argument, AFTER],
    command="speakers",
    command_help="list the known people",
    is_specified=True,
)


# `list_unidentified_speakers`: the voices that await a decision, most talkative first.

_LIST_UNIDENTIFIED_SPEAKERS_PAGE_SIZE = PageSize("Voices", default=10, most=20)


@frozen
class _ListUnidentifiedSpeakersCursor(Cursor):
    TOOL, LETTER = "list_unidentified_speakers", "u"

    start_ms: int | None
    end_ms: int | None
    shown: int  # how many voices the earlier pages had
    # The rank of the last of them.
    minus_lines: int
    minus_last_ms: int
    voice: int


@refusals_as_text
def list_unidentified_speakers(
    vault: Vault,
    *,
    started_at: str | datetime | None = None,
    ended_at: str | datetime | None = None,
    local_day: str | date | None = None,
    limit: int | None = None,
    after: str | None = None,
) -> str:
    """List the voices that nobody has named or dismissed, with sample lines of each.

    The voice with the most lines comes first. With a window, only the lines inside it count.

    Args:
        vault: The vault to read.
        started_at: Only lines from this instant on: an aware datetime, or ISO 8601 with an offset.
        ended_at: Only lines before this instant.
        local_day: Only lines of this day in the user's zone: `YYYY-MM-DD`, `today` or `yesterday`.
            It is ignored if either bound is given.
        limit: The most voices on a page: 10 by default, and 20 at most.
        after: The cursor in the header of the page before. It carries the window.

    Returns:
        A page of text, which `hemory.parse.list_unidentified_speakers` reads. A bad argument gives
        one row, `# error: invalid_arguments — <reason>`.

    Raises:
        VaultError: The storage failed.
    """
    most = _LIST_UNIDENTIFIED_SPEAKERS_PAGE_SIZE.read(limit)
    with vault.read() as reader:
        clock = localizer(reader)
        window = arguments.window(started_at, ended_at, local_day, clock)
        if cursor := _ListUnidentifiedSpeakersCursor.read(after):
            window = continued_window(window, Window(cursor.start_ms, cursor.end_ms))

        selection = lines_in(window)
        heard = reader.heard_voices(selection.start, selection.stop)
        remaining = ranks = [
            (-lines, -last_ms, voice)
            for voice, person, dismissed, lines, last_ms in heard
            if person is None and not dismissed
        ]
        if cursor:
            last_shown = (cursor.minus_lines, cursor.minus_last_ms, cursor.voice)
            remaining = [rank for rank in ranks if rank > last_shown]
        page, shown = nsmallest(most, remaining), cursor.shown if cursor else 0
        spoken = [evolve(selection, voices=frozenset([voice])) for _, _, voice in page]
        rows = list(_list_unidentified_speakers_rows(reader, spoken, shown + 1, clock))

    cursor = None
    if len(remaining) > len(page):
        cursor = _ListUnidentifiedSpeakersCursor(
            window.start_ms, window.end_ms, shown + len(page), *page[-1]
        )
    return "\n".join([formatters.header(cursor, window=window, total=len(ranks)), *rows])


def _list_unidentified_speakers_rows(
    reader: VaultReader, spoken: Sequence[Selection], first_ordinal: int, clock: Localizer
) -> Iterator[str]:
    tallies = reader.tally_each(spoken)
    voices = zip(
        tallies, last_heard(reader, tallies), sample_rows(reader, spoken, clock), strict=True
    )
    for ordinal, (tally, last, samples) in enumerate(voices, first_ordinal):
        yield formatters.unidentified_group(
            ordinal, tally, clock.local_time(*last) if last else "-"
        )
        yield from samples


_LIST_UNIDENTIFIED_SPEAKERS_DESCRIPTION = f"""\
List the voices that nobody has named or dismissed, most talkative first.
# window=… | total=<N> | {MORE}
## unidentified <n> | lines=<N> | recordings=<N> | last=<time>
{SAMPLE_ROW}
A block is one voice, counted in the window. Any row's recording_id and label stand for it in \
the speaker tools. {ABOUT_CTX} {ABOUT_LABELS}"""


LIST_UNIDENTIFIED_SPEAKERS = Declaration(
    function=list_unidentified_speakers,
    description=_LIST_UNIDENTIFIED_SPEAKERS_DESCRIPTION,
    arguments=[*WINDOW, _LIST_UNIDENTIFIED_SPEAKERS_PAGE_SIZE.argument, AFTER],
    command="unidentified",
    command_help="list the voices to name",
    is_specified=True,
)


# `list_speaker_lines`: samples of one speaker, recording by recording.

_LIST_SPEAKER_LINES_PAGE_SIZE = PageSize("Recordings", default=10, most=20)


@frozen
class _ListSpeakerLinesCursor(Cursor):
    TOOL, LETTER = "list_speaker_lines", "l"

    voice: int
    # The last recording shown.
    started_ms: int
    recording: int


@refusals_as_text
def list_speaker_lines(
    vault: Vault,
    recording_id: str,
    speaker_label: str,
    *,
    limit: int | None = None,
    after: str | None = None,
) -> str:
    """Show what one speaker said in each recording, the newest recording first.

    If the speaker has been identified, this covers every voice of that person.

    Args:
        vault: The vault to read.
        recording_id: The recording of any one of the speaker's lines.
        speaker_label: That line's label, such as `speaker_2`, or its whole speaker column.
        limit: The most recordings on a page: 10 by default, and 20 at most.
        after: The cursor in the header of the page before.

    Returns:
        A page of text, which `hemory.parse.list_speaker_lines` reads. A refusal is one row,
        `# error: <code> — <reason>`, with the code `invalid_arguments`, `recording_not_found`,
        `speaker_label_not_found` or `no_voiceprint`.

    Raises:
        VaultError: The storage failed.
    """
    address = arguments.address(recording_id, speaker_label)
    most, cursor = _LIST_SPEAKER_LINES_PAGE_SIZE.read(limit), _ListSpeakerLinesCursor.read(after)
    with vault.read() as reader:
        _, voice = require_voice(reader, address)
        person = person_of(reader, voice)
        voices = frozenset(v.number for v in (voices_of(reader, person) if person else [voice]))
        if cursor:  # any voice of this speaker will do, so they can be named between two pages
            same_query("speaker", cursor.voice in voices, True, omitted=False)
        before = (cursor.started_ms, cursor.recording) if cursor else (SPOKEN_MS.stop, 0)
        recordings = reader.recordings_with(voices, before, most + 1)

        clock, page = localizer(reader), recordings[:most]
        spoken = [Selection(recording=recording.number, voices=voices) for recording in page]
        in_all, *tallies = reader.tally_each([Selection(voices=voices), *spoken])
        samples = sample_rows(reader, spoken, clock)

    rows = []
    for recording, tally, its_samples in zip(page, tallies, samples, strict=True):
        rows += [formatters.recording_group(recording, tally.lines, clock), *its_samples]
    cursor = None
    if len(recordings) > most:
        cursor = _ListSpeakerLinesCursor(voice.number, page[-1].started_ms, page[-1].number)
    speaker = formatters.speaker_field(voice, person)
    header = formatters.header(
        cursor, speaker=speaker, voices=len(voices), recordings=in_all.recordings
    )
    return "\n".join([header, *rows])


_LIST_SPEAKER_LINES_DESCRIPTION = f"""\
Show a speaker's three longest lines in each recording, newest first: all voices of a known \
person, else one voice.
# speaker=<name> (<speaker_id>)|unidentified[:dismissed] | voices=<N> | recordings=<N> | {MORE}
## <recording_id> | started=<time> | lines=<N>
{SAMPLE_ROW}
Labelling a row changes only its voice. {ABOUT_CTX} {ABOUT_LABELS}"""


LIST_SPEAKER_LINES = Declaration(
    function=list_speaker_lines,
    description=_LIST_SPEAKER_LINES_DESCRIPTION,
    arguments=[*ADDRESS, _LIST_SPEAKER_LINES_PAGE_SIZE.argument, AFTER],
    command="lines",
    command_help="show a speaker's lines in each recording",
    is_specified=True,
)
