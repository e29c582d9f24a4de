"""The three tools that list speakers.

A *label*, such as `speaker_2`, names a speaker within one recording. A *voice* joins the labels
that sound alike across recordings, and a *person* has a name and any number of voices.

- `list_speakers` lists the people, last heard first.
- `list_unidentified_speakers` lists the voices that are neither a person's nor dismissed (marked
  as not worth naming), most talkative first.
- `list_speaker_lines` gives samples of one speaker, recording by recording.

Each cursor holds the sort key of the last item shown, and not an offset, so that naming a voice
between two pages makes the next page skip nothing. Keys sort ascending, so a field that is listed
highest first is negated, as `minus_lines` is.
"""

from datetime import date, datetime
from heapq import nsmallest

from attrs import evolve, frozen

from hemory._core import arguments
from hemory._core.arguments import speaker_id_of
from hemory._core.localizer import SPOKEN_MS, Window
from hemory._speakers.listing import ranked_people, tally_people
from hemory._speakers.lookup import person_of, require_voice, voices_of
from hemory._storage.lines import Selection, lines_in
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
    Answer,
    Declaration,
    PageSize,
    Record,
    page_answer,
    public_tool,
)
from hemory._tools.formatters import (
    PAGE_CHARS,
    enough_to_fill,
    last_heard,
    localizer,
    samples_of,
    time_record,
    window_record,
)
from hemory._vault import Vault

# `list_speakers`

_PEOPLE_PAGE = PageSize("People", default=50, most=100)


@frozen
class _PeopleCursor(Cursor):
    TOOL, LETTER = "list_speakers", "p"

    # The sort key of the last person shown.
    minus_last_ms: int
    person: int


@public_tool
def list_speakers(vault: Vault, *, limit: int | None = None, after: str | None = None) -> Answer:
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
    most, cursor = _PEOPLE_PAGE.read(limit), _PeopleCursor.read(after)
    with vault.read() as reader:
        remaining = ranked = ranked_people(reader)
        if cursor:
            last_shown = cursor.minus_last_ms, cursor.person
            remaining = [(key, person) for key, person in ranked if key > last_shown]
        people = [person for _, person in remaining[:most]]
        clock, figures = localizer(reader), tally_people(reader, people)
        lasts = last_heard(reader, [tally for _, tally in figures])

    listed = [
        (person, voices, tally.recordings, clock.local_date(*last) if last else None)
        for person, (voices, tally), last in zip(people, figures, lasts, strict=True)
    ]
    # Long notes can fill a page before the limit does.
    rows = enough_to_fill((formatters.person_row(*columns) for columns in listed), len, PAGE_CHARS)
    cursor = None
    if len(rows) < len(remaining):
        last_key, _ = remaining[len(rows) - 1]
        cursor = _PeopleCursor(*last_key)

    def record(paging: Record) -> Record:
        speakers = [formatters.person_record(*columns) for columns in listed[: len(rows)]]
        return {"total": len(ranked), **paging, "speakers": speakers}

    return page_answer(cursor, {"total": len(ranked)}, rows, record)


_PEOPLE_DESCRIPTION = f"""\
List the known people, last heard first. Look here before you create one.
# total=<N> | {MORE}
<speaker_id>\\t<name>\\tdisplay=\\tvoices=<N>\\trecordings=<N>\\tlast=<date>\\tnotes="""

LIST_SPEAKERS = Declaration(
    function=list_speakers,
    description=_PEOPLE_DESCRIPTION,
    arguments=[_PEOPLE_PAGE.argument, AFTER],
    command="speakers",
    command_help="list the known people",
    is_specified=True,
)


# `list_unidentified_speakers`

_VOICES_PAGE = PageSize("Voices", default=10, most=20)


@frozen
class _VoicesCursor(Cursor):
    TOOL, LETTER = "list_unidentified_speakers", "u"

    start_ms: int | None
    end_ms: int | None
    shown: int  # how many voices the earlier pages had
    # The sort key of the last of them.
    minus_lines: int
    minus_last_ms: int
    voice: int


@public_tool
def list_unidentified_speakers(
    vault: Vault,
    *,
    started_at: str | datetime | None = None,
    ended_at: str | datetime | None = None,
    local_day: str | date | None = None,
    limit: int | None = None,
    after: str | None = None,
) -> Answer:
    """List the voices that nobody has named or dismissed, with sample lines of each.

    The voice with the most lines comes first. With a time range, only the lines inside it count.

    Args:
        vault: The vault to read.
        started_at: Only lines from this instant on: an aware datetime, or ISO 8601 with an offset.
        ended_at: Only lines before this instant.
        local_day: Only lines of this day in the user's zone: `YYYY-MM-DD`, `today` or `yesterday`.
            It is ignored if either bound is given.
        limit: The most voices on a page: 10 by default, and 20 at most.
        after: The cursor in the header of the page before. It carries the time range.

    Returns:
        A page of text, which `hemory.parse.list_unidentified_speakers` reads. A bad argument gives
        one row, `# error: invalid_arguments — <reason>`.

    Raises:
        VaultError: The storage failed.
    """
    most = _VOICES_PAGE.read(limit)
    with vault.read() as reader:
        clock = localizer(reader)
        window = arguments.window(started_at, ended_at, local_day, clock)
        if cursor := _VoicesCursor.read(after):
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
        tallies = reader.tally_each(spoken)
        lasts, samples = last_heard(reader, tallies), samples_of(reader, spoken)

    voices = list(enumerate(zip(tallies, lasts, samples, strict=True), shown + 1))
    rows = []
    for ordinal, (tally, last, its_samples) in voices:
        last_time = clock.local_time(*last) if last else "-"
        rows.append(formatters.unidentified_group(ordinal, tally, last_time))
        rows += [sample.row(clock) for sample in its_samples]
    cursor = None
    if len(remaining) > len(page):
        cursor = _VoicesCursor(window.start_ms, window.end_ms, shown + len(page), *page[-1])

    def record(paging: Record) -> Record:
        listed = [
            {
                "number": ordinal,
                "lines": tally.lines,
                "recordings": tally.recordings,
                "last": last and time_record(*last, clock)["spoken_at"],
                "samples": [sample.record(clock) for sample in its_samples],
            }
            for ordinal, (tally, last, its_samples) in voices
        ]
        return {**window_record(window), "total": len(ranks), **paging, "voices": listed}

    return page_answer(cursor, {"window": window, "total": len(ranks)}, rows, record)


_VOICES_DESCRIPTION = f"""\
List the voices that nobody has named or dismissed, most talkative first.
# window= | total=<N> | {MORE}
## unidentified <n> | lines=<N> | recordings=<N> | last=<time>
{SAMPLE_ROW}
A block is one voice, counted in the window. Any row's recording_id and label stand for \
it. {ABOUT_CTX} {ABOUT_LABELS}"""


LIST_UNIDENTIFIED_SPEAKERS = Declaration(
    function=list_unidentified_speakers,
    description=_VOICES_DESCRIPTION,
    arguments=[*WINDOW, _VOICES_PAGE.argument, AFTER],
    command="unidentified",
    command_help="list the voices to name",
    is_specified=True,
)


# `list_speaker_lines`

_LINES_PAGE = PageSize("Recordings", default=10, most=20)


@frozen
class _LinesCursor(Cursor):
    TOOL, LETTER = "list_speaker_lines", "l"

    voice: int
    # The last recording shown.
    started_ms: int
    recording: int


@public_tool
def list_speaker_lines(
    vault: Vault,
    recording_id: str,
    speaker_label: str,
    *,
    limit: int | None = None,
    after: str | None = None,
) -> Answer:
    """Show what one speaker said in each recording, the newest recording first.

    If the speaker has been identified, this covers every voice of that person.

    Args:
        vault: The vault to read.
        recording_id: The recording of any one of the speaker's lines.
        speaker_label: That line's label, such as `speaker_2`, or the speaker as a tool printed it,
            such as `Mei:speaker_2`.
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
    most, cursor = _LINES_PAGE.read(limit), _LinesCursor.read(after)
    with vault.read() as reader:
        _, voice = require_voice(reader, address)
        person = person_of(reader, voice)
        voices = frozenset(v.number for v in (voices_of(reader, person) if person else [voice]))
        # Accept a cursor made for any of these voices: the speaker may be named between two pages.
        if cursor:
            same_query("speaker", cursor.voice in voices, True, omitted=False)
        before = (cursor.started_ms, cursor.recording) if cursor else (SPOKEN_MS.stop, 0)
        recordings = reader.recordings_with(voices, before, most + 1)

        clock, page = localizer(reader), recordings[:most]
        spoken = [Selection(recording=recording.number, voices=voices) for recording in page]
        in_all, *tallies = reader.tally_each([Selection(voices=voices), *spoken])
        groups = list(zip(page, tallies, samples_of(reader, spoken), strict=True))

    rows = []
    for recording, tally, samples in groups:
        rows.append(formatters.recording_group(recording, tally.lines, clock))
        rows += [sample.row(clock) for sample in samples]
    cursor = None
    if len(recordings) > most:
        cursor = _LinesCursor(voice.number, page[-1].started_ms, page[-1].number)

    def record(paging: Record) -> Record:
        return {
            "name": person and formatters.shown_name(person),
            "speaker_id": person and speaker_id_of(person.number),
            "dismissed": person is None and bool(voice.dismissed),
            "voices": len(voices),
            "total": in_all.recordings,
            **paging,
            "recordings": [
                {
                    "recording_id": each.id,
                    "started_at": time_record(each.started_ms, each.timezone, clock)["spoken_at"],
                    "lines": tally.lines,
                    "samples": [sample.record(clock) for sample in samples],
                }
                for each, tally, samples in groups
            ],
        }

    speaker = formatters.speaker_field(voice, person)
    fields = {"speaker": speaker, "voices": len(voices), "recordings": in_all.recordings}
    return page_answer(cursor, fields, rows, record)


_LINES_DESCRIPTION = f"""\
Show a speaker's three longest lines in each recording, newest first: all voices of a known \
person, else one voice.
# speaker=<name> (<speaker_id>)|unidentified[:dismissed] | voices=<N> | recordings=<N> | {MORE}
## <recording_id> | started=<time> | lines=<N>
{SAMPLE_ROW}
Labelling a row changes only its voice. {ABOUT_CTX} {ABOUT_LABELS}"""


LIST_SPEAKER_LINES = Declaration(
    function=list_speaker_lines,
    description=_LINES_DESCRIPTION,
    arguments=[*ADDRESS, _LINES_PAGE.argument, AFTER],
    command="lines",
    command_help="show a speaker's lines in each recording",
    is_specified=True,
)
