"""`get_summaries` and `delete_summary`, and converting between line numbers and positions.

A summary is stored with positions, which count from 0. Users see numbers, which count from 1 in a
recording and from 0 in a chat.
"""

from hemory._chats.chat_storage import finish_erasing
from hemory._core import arguments
from hemory._core.errors import InvalidInputError, NotFoundError
from hemory._core.results import Summary
from hemory._core.text import cut, quoted
from hemory._storage.details import (
    closed_to_files,
    is_outdated,
    numbers_of,
    on_the_same_lines,
    summaries_of,
)
from hemory._storage.records import RecordingRecord, SummaryRecord, TranscriptRecord
from hemory._storage.transactions import writing
from hemory._transcripts.filtering import require_transcript
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault


def get_summaries(
    vault: Vault, *, recording_id: str | None = None, conversation_id: str | None = None
) -> list[Summary]:
    """Read the summaries of one transcript.

    Args:
        vault: The vault to read.
        recording_id: The recording. Give this or `conversation_id`.
        conversation_id: The chat.

    Returns:
        The summaries in the order of their lines. A summary of the whole transcript comes first.

    Raises:
        InvalidInputError: Both ids are given, or neither.
        NotFoundError: There is no such recording or chat.
        VaultError: The storage failed.
    """
    with RedactedVault(vault).read() as reader:
        transcript = require_transcript(reader, recording_id, conversation_id)
        return [as_summary(each, transcript) for each in summaries_of(reader, transcript.number)]


def delete_summary(
    vault: Vault,
    *,
    recording_id: str | None = None,
    conversation_id: str | None = None,
    first: int | None = None,
    last: int | None = None,
) -> None:
    """Erase one summary.

    Copies of the summary in stored chats, such as tool results, are erased too. Later imports add
    no summaries to this transcript, since those might repeat the erased text.

    Args:
        vault: The vault to change.
        recording_id: The recording. Give this or `conversation_id`.
        conversation_id: The chat.
        first: The number of the first line that the summary covers. Omit `first` and `last` for
            the summary of the whole transcript.
        last: The number of the last line that the summary covers.

    Raises:
        InvalidInputError: Both ids or neither are given, or `first` or `last` is invalid.
        NotFoundError: There is no such recording, chat or summary.
        VaultError: The storage failed, or is read-only.
    """
    with writing(vault) as writer:
        writer.begin_erasing()
        transcript = require_transcript(writer, recording_id, conversation_id)
        lines = read_lines_meant(transcript, first, last)
        summaries = summaries_of(writer, transcript.number)
        if not (found := on_the_same_lines(summaries, transcript, lines)):
            spans = ", ".join("{}-{}".format(*numbers_of(each)) for each in summaries)
            raise NotFoundError(
                f"{transcript.id} has no summary of those lines; it has "
                f"{cut(spans, 0, 300) or 'none'}"
            )
        writer.delete(found)
        writer.put([closed_to_files(transcript)])
        finish_erasing(writer, [transcript.id])


def read_lines_meant(transcript: TranscriptRecord, first: object, last: object) -> range | None:
    """Turn the numbers of lines into positions. None stands for the whole transcript."""
    if arguments.is_omitted(first) and arguments.is_omitted(last):
        return None
    lowest = int(isinstance(transcript, RecordingRecord))
    start, end = arguments.whole_number(first), arguments.whole_number(last)
    if start is None or end is None or not lowest <= start <= end:
        raise InvalidInputError(
            f"give both first and last, as numbers from {lowest} and in order, or neither; got "
            f"{quoted(first)} and {quoted(last)}"
        )
    return range(start - lowest, end + 1 - lowest)


def as_summary(stored: SummaryRecord, transcript: TranscriptRecord) -> Summary:
    first, last = (None, None) if stored.is_whole else numbers_of(stored)
    outdated = is_outdated(stored, transcript)
    return Summary(first=first, last=last, text=stored.text, outdated=outdated)
