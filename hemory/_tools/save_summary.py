"""`save_summary`: keeping what an agent has understood, tied to the lines that it rests on."""

from typing import ClassVar

from attrs import frozen

from hemory._storage.protocols import VaultReader
from hemory._storage.records import RecordingRecord, TranscriptRecord
from hemory._storage.summaries import closed_to_files, on_the_same_lines, put_summary, summaries_of
from hemory._tools import output
from hemory._tools.common import ANSWERS, ONE_TRANSCRIPT
from hemory._tools.declaration import Argument, Declaration
from hemory._tools.questions.rows import kind_of
from hemory._tools.refusals import refusals_as_text
from hemory._transcripts.lookup import require_transcript, shown_id
from hemory._transcripts.summaries import numbers_of, read_lines_meant
from hemory._values import arguments
from hemory._values.credentials import redacted
from hemory._values.errors import InvalidInputError
from hemory._values.limits import SUMMARY_LENGTH, within_length
from hemory._values.text import clean
from hemory._vault import Vault


@refusals_as_text
def save_summary(
    vault: Vault,
    text: str,
    *,
    recording_id: str | None = None,
    conversation_id: str | None = None,
    first: int | None = None,
    last: int | None = None,
) -> str:
    """Keep a gist, a decision or a promise with the lines that it is about.

    `find_passages` then finds those lines by its words too. It replaces any summary of the same
    lines, and is erased with any of them. A transcript has at most 200.

    Args:
        vault: The vault to change.
        text: Up to 4,000 code points. It is cleaned as a line is, and credentials are taken out.
        recording_id: The recording. Give this or `conversation_id`.
        conversation_id: The chat.
        first: The number of the first line that it is about. Leave both out for the whole.
        last: The number of the last.

    Returns:
        One row, `# ok: …`, which quotes any summary that was replaced. A refusal is
        `# error: <code> — <reason>`, with the code `invalid_arguments`, `recording_not_found` or
        `conversation_not_found`.

    Raises:
        VaultError: The storage failed.
    """
    if not (said := clean(arguments.text(text, "text") or "")):
        raise InvalidInputError("text must not be blank")
    said = redacted(within_length(said, SUMMARY_LENGTH, "text"))[:SUMMARY_LENGTH]
    with vault.write() as writer:
        transcript = require_transcript(writer, recording_id, conversation_id)
        lines = read_lines_meant(transcript, first, last)
        _require_lines(writer, transcript, lines)
        summaries = summaries_of(writer, transcript.number)
        replaced = on_the_same_lines(summaries, transcript, lines)
        writer.delete(replaced)
        if any(each.is_from_file for each in replaced):
            writer.put([closed_to_files(transcript)])
        saved = put_summary(writer, transcript, set(summaries) - set(replaced), lines, said)
    old = " and ".join(output.verbatim(redacted(each.text)) for each in replaced)
    what = "saved summary {}-{} of {} {}".format(
        *numbers_of(saved), kind_of(transcript), shown_id(transcript)
    )
    return output.ok(what + f"; it replaces {old}" * bool(old), None)


def _require_lines(reader: VaultReader, transcript: TranscriptRecord, lines: range | None) -> None:
    is_speech = isinstance(transcript, RecordingRecord)
    if not transcript.size:
        raise InvalidInputError(f"nothing has been said in {transcript.id}")
    if lines and lines.stop > transcript.size:
        numbers = f"{int(is_speech)} to {transcript.size - (not is_speech)}"
        raise InvalidInputError(f"last is past the end; the numbers run from {numbers}")
    for position in (lines[0], lines[-1]) if lines and transcript.gap_count else ():
        read = reader.line_ranges if is_speech else reader.message_ranges
        if not read([(transcript.number, position, position + 1)])[0]:
            raise InvalidInputError(f"number {position + is_speech} has been erased")


@frozen(kw_only=True)
class _Declaration(Declaration):
    read_only: ClassVar[bool] = False


DECLARATION = _Declaration(
    function=save_summary,
    description=(
        "Keep a gist, decision or promise about rows that you have read, so that find_passages "
        "finds them by its words. Use it only when the user has asked you to sum up or take "
        f"notes. It replaces any for the same rows. {ANSWERS}"
    ),
    arguments=[
        Argument("text", "string", "To 4,000 characters.", required=True),
        *ONE_TRANSCRIPT,
        Argument("first", "integer", "Its first row. Omit both for all.", minimum=0, metavar="N"),
        Argument("last", "integer", "Its last row.", minimum=0, metavar="N"),
    ],
    exactly_one_of=["recording_id", "conversation_id"],
    command="save-summary",
    command_help="keep a summary of a transcript, or of some lines",
)
