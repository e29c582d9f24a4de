"""`save_summary`: store an agent's summary of some lines, linked to those lines.

A summary covers a range of lines or messages, or a whole transcript, and replaces any earlier
summary of the same range. The tool runs through `_tools.writing`, as the speaker tools do, but is
left out of their journal (the undo history). A replacement thus cannot be undone, and needs
confirmation unless the old summary has the same text or is *outdated*: its lines have changed, or
it covers a whole transcript that has since grown.
"""

from hemory._core import arguments
from hemory._core.credentials import redacted
from hemory._core.errors import SUMMARY_LENGTH, InvalidInputError, within_length
from hemory._core.text import clean
from hemory._speakers.changes import SpeakerChange
from hemory._storage.details import (
    closed_to_files,
    is_outdated,
    new_summary,
    numbers_of,
    on_the_same_lines,
    summaries_of,
)
from hemory._storage.protocols import VaultReader
from hemory._storage.records import RecordingRecord, TranscriptRecord
from hemory._tools import formatters
from hemory._tools.declaration import (
    ABOUT_CONFIRMING,
    CONFIRM,
    ONE_TRANSCRIPT,
    Answer,
    Argument,
    public_tool,
)
from hemory._tools.transcript_rows import kind_of
from hemory._tools.writing import Plan, Request, WritingDeclaration, carry_out
from hemory._transcripts.filtering import require_transcript, shown_id
from hemory._transcripts.summaries import read_lines_meant
from hemory._vault import Vault


@public_tool
def save_summary(
    vault: Vault,
    text: str,
    *,
    recording_id: str | None = None,
    conversation_id: str | None = None,
    first: int | None = None,
    last: int | None = None,
    confirm: bool = True,
) -> Answer:
    """Keep a gist, a decision or a promise with the lines that it is about.

    `find_passages` then finds those lines by the summary's words too. The summary replaces any
    earlier one of the same lines, and is erased if any of those lines is. A transcript has at most
    200 summaries.

    Args:
        vault: The vault to change.
        text: Up to 4,000 code points. Whitespace is collapsed, and control characters and
            credentials are taken out.
        recording_id: The recording. Give this or `conversation_id`.
        conversation_id: The chat.
        first: The number of the first line to cover. Omit `first` and `last` to cover the whole
            transcript.
        last: The number of the last.
        confirm: Whether it may replace a summary that is not outdated. Through a toolkit, the
            model has to send this.

    Returns:
        One row, `# ok: …`, which quotes any summary that was replaced, or
        `# confirm_required: <impact>`, where the impact says what would be replaced. A refusal is
        `# error: <code> — <reason>`, with the code `invalid_arguments`, `recording_not_found` or
        `conversation_not_found`.

    Raises:
        VaultError: The storage failed.
    """
    return carry_out(vault, _request(text, recording_id, conversation_id, first, last, confirm))


def _request(
    text: object,
    recording_id: object = None,
    conversation_id: object = None,
    first: object = None,
    last: object = None,
    confirm: object = None,
) -> Request:
    if not (said := clean(arguments.text(text, "text") or "")):
        raise InvalidInputError("text must not be blank")
    # Redacting can lengthen the text, hence the second cut.
    said = redacted(within_length(said, SUMMARY_LENGTH, "text"))[:SUMMARY_LENGTH]

    def plan(change: SpeakerChange) -> Plan:
        transcript = require_transcript(change.reader, recording_id, conversation_id)
        return _plan(change, transcript, read_lines_meant(transcript, first, last), said)

    return Request(plan, arguments.boolean(confirm, "confirm"))


def _plan(
    change: SpeakerChange, transcript: TranscriptRecord, lines: range | None, text: str
) -> Plan:
    """Plan to save a summary of the positions in `lines`, or of the whole transcript if None."""
    _require_lines(change.reader, transcript, lines)
    summaries = summaries_of(change.reader, transcript.number)
    replaced = on_the_same_lines(summaries, transcript, lines)
    change.delete(*replaced)
    if any(each.is_from_file for each in replaced):
        # The old summary was imported from a file. Stop a re-import from restoring it.
        change.put(closed_to_files(transcript))
    others = set(summaries) - set(replaced)
    change.put(saved := new_summary(change.numbers, transcript, others, lines, text))

    first, last = numbers_of(saved)
    which = f"summary {first}-{last} of {kind_of(transcript)} {shown_id(transcript)}"
    if not replaced:
        return Plan(f"saved {which}", is_journalled=False)
    old = " and ".join(formatters.verbatim(redacted(each.text)) for each in replaced)
    loses_text = any(each.text != text and not is_outdated(each, transcript) for each in replaced)
    impact = f"This would replace {which}, {old}, with {formatters.verbatim(text)}, for good."
    return Plan(
        f"saved {which}; it replaces {old}", impact if loses_text else None, is_journalled=False
    )


def _require_lines(reader: VaultReader, transcript: TranscriptRecord, lines: range | None) -> None:
    """Refuse an empty transcript, or a range that overruns it or has an erased first/last line."""
    is_speech = isinstance(transcript, RecordingRecord)
    first_number = 1 if is_speech else 0
    if not transcript.size:
        raise InvalidInputError(f"nothing has been said in {transcript.id}")
    if lines and lines.stop > transcript.size:
        numbers = f"{first_number} to {first_number + transcript.size - 1}"
        raise InvalidInputError(f"last is past the end; the numbers run from {numbers}")
    if lines and transcript.gap_count:
        read = reader.line_ranges if is_speech else reader.message_ranges
        for position in (lines[0], lines[-1]):
            (found,) = read([(transcript.number, position, position + 1)])
            if not found:
                raise InvalidInputError(f"number {first_number + position} has been erased")


SAVE_SUMMARY = WritingDeclaration(
    function=save_summary,
    request=_request,
    description=(
        "Keep a gist, decision or promise of rows you read, for find_passages "
        "to find. Use it only when the user has asked for "
        f"notes. Replacing one needs confirmation. {ABOUT_CONFIRMING}"
    ),
    arguments=[
        Argument("text", "string", "To 4,000 chars.", required=True),
        *ONE_TRANSCRIPT,
        Argument("first", "integer", "First row; omit for all.", minimum=0, metavar="N"),
        Argument("last", "integer", "Last row.", minimum=0, metavar="N"),
        CONFIRM,
    ],
    exactly_one_of=["recording_id", "conversation_id"],
    command="save-summary",
    command_help="keep a summary of a transcript, or of some lines",
)
