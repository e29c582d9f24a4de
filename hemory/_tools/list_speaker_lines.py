"""`list_speaker_lines`: samples of one speaker, recording by recording."""

from attrs import frozen

from hemory._speakers.lookup import person_of, require_voice, voices_of
from hemory._storage.lines import Selection
from hemory._tools import output
from hemory._tools.common import (
    ABOUT_CTX,
    ABOUT_LABELS,
    ADDRESS,
    AFTER,
    MORE,
    SAMPLE_ROW,
    PageSize,
)
from hemory._tools.cursors import Cursor, same_query
from hemory._tools.declaration import Declaration
from hemory._tools.pages import localizer, sample_rows
from hemory._tools.refusals import refusals_as_text
from hemory._values import arguments
from hemory._values.instants import SPOKEN_MS
from hemory._vault import Vault

_PAGE_SIZE = PageSize("Recordings", default=10, most=20)


@frozen
class _Cursor(Cursor):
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
    most, cursor = _PAGE_SIZE.read(limit), _Cursor.read(after)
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
        rows += [output.recording_group(recording, tally.lines, clock), *its_samples]
    cursor = None
    if len(recordings) > most:
        cursor = _Cursor(voice.number, page[-1].started_ms, page[-1].number)
    speaker = output.speaker_field(voice, person)
    header = output.header(
        cursor, speaker=speaker, voices=len(voices), recordings=in_all.recordings
    )
    return "\n".join([header, *rows])


_DESCRIPTION = f"""\
Show a speaker's three longest lines in each recording, newest first: all voices of a known \
person, else one voice.
# speaker=<name> (<speaker_id>)|unidentified[:dismissed] | voices=<N> | recordings=<N> | {MORE}
## <recording_id> | started=<time> | lines=<N>
{SAMPLE_ROW}
Labelling a row changes only its voice. {ABOUT_CTX} {ABOUT_LABELS}"""


DECLARATION = Declaration(
    function=list_speaker_lines,
    description=_DESCRIPTION,
    arguments=[*ADDRESS, _PAGE_SIZE.argument, AFTER],
    command="lines",
    command_help="show a speaker's lines in each recording",
    is_specified=True,
)
