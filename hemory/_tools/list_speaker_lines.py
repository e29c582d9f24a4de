"""`list_speaker_lines`: samples of one speaker, recording by recording."""

from attrs import frozen

from hemory._speakers.lookup import person_of, require_voice, voices_of
from hemory._storage.lines import Selection
from hemory._tools import output
from hemory._tools.common import (
    ABOUT_CTX,
    ABOUT_LABELS,
    ABOUT_PAGING,
    ADDRESS,
    AFTER,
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
Gather evidence on who a speaker is: from the recording_id and local label of any one line, show \
what that speaker said in each recording, newest recording first. For an identified person this \
covers all their voices, and otherwise the one voice. limit counts recordings. {ABOUT_PAGING}

Output
# speaker=<name> (<speaker_id>)|unidentified[:dismissed] | voices=<N> | recordings=<N> | \
more=<bool> [| cursor=<token>]
## <recording_id> | started=<local time> | lines=<this speaker's lines there>
{SAMPLE_ROW}
- Each recording shows the speaker's three longest lines, in time order.
- {ABOUT_LABELS} One person can even have two in a recording, so use the label on the row \
itself.
- label_speaker and dismiss_speaker act on the voice of the row you give them, not on the \
person's other voices.
- {ABOUT_CTX}
Error codes: recording_not_found, speaker_label_not_found, no_voiceprint, invalid_arguments."""

_COMPACT_DESCRIPTION = f"""\
From the recording_id and label of one line, show that speaker's three longest lines in each \
recording, newest first: all voices of an identified person, else the one voice. {ABOUT_PAGING}
Output:
# speaker=<name> (<speaker_id>)|unidentified[:dismissed] | voices=<N> | recordings=<N> | \
more=<bool> [| cursor=…]
## <recording_id> | started=<local time> | lines=<N>
{SAMPLE_ROW}
{ABOUT_LABELS} Use the label on the row itself; labelling or dismissing it changes that voice \
only. {ABOUT_CTX}"""

DECLARATION = Declaration(
    function=list_speaker_lines,
    description=_DESCRIPTION,
    compact_description=_COMPACT_DESCRIPTION,
    arguments=[*ADDRESS, _PAGE_SIZE.argument, AFTER],
    command="lines",
    command_help="show a speaker's lines in each recording",
    is_specified=True,
)
