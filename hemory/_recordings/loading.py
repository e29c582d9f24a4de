"""`add_recording`, `append_lines` and `delete_recording`."""

from collections.abc import Iterable, Iterator, Mapping

from hemory._chats.storing import finish_erasing
from hemory._reconciling.gaps import gaps_of, number_of_erased, revived, was_deleted
from hemory._reconciling.items import DELETED
from hemory._reconciling.verdict import Intent
from hemory._recordings.arriving import add
from hemory._recordings.editing import erase_lines
from hemory._recordings.reading import stored_recording
from hemory._recordings.roster import Roster
from hemory._recordings.storing import append
from hemory._storage.lookup import find_one, lines_of
from hemory._storage.protocols import VaultReader
from hemory._storage.records import ErasedRecord, RecordingRecord
from hemory._storage.writing import writing
from hemory._values.errors import InvalidInputError, NotFoundError
from hemory._values.recording import Line, Recording
from hemory._values.reports import LoadReport
from hemory._values.text import quoted
from hemory._values.voiceprint import GivenVoiceprint
from hemory._vault import Vault


def add_recording(vault: Vault, recording: Recording, replace: bool = False) -> LoadReport:
    """Store a recording, and link its speakers to the voices and people that the vault knows.

    This is one transaction. Loading the same recording again changes nothing, except that it takes
    any new title, tags and media, and one that has only grown is extended. Lines that were erased
    or edited stay so. A live recorder begins with no lines, and may do so again after a crash: the
    report's `line_count` is then its next `at`. To load many, use `add_recordings`, which is
    faster.

    Args:
        vault: The vault to change.
        recording: The recording to store.
        replace: Whether it may take the place of other content that is stored under its id. Names
            and dismissals then follow the voices, not the labels.

    Returns:
        A report whose `status` is `added`, `appended`, `replaced` or `unchanged`.

    Raises:
        ConflictError: Its id is stored with other content, and `replace` is false.
        InvalidInputError: It is not a `Recording`, it names a label that has no voice, or one of
            its embeddings has another length than the others of that model.
        VaultError: The storage failed, or is read-only.
    """
    require_recording_value(recording)
    with writing(vault) as writer:
        return add(writer, recording, Intent(replace))


def append_lines(
    vault: Vault,
    recording_id: str,
    lines: Iterable[Line],
    *,
    at: int | None = None,
    voiceprints: Mapping[str, GivenVoiceprint] | None = None,
    names: Mapping[str, str] | None = None,
    by_name: bool = False,
) -> LoadReport:
    """Add lines to the end of a stored recording, as live transcription does.

    The cost follows the new lines, however long the recording has grown.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.
        lines: The new lines. Their times count from the start of the recording. A speaker is a
            label, or a name that the recording has been given for one.
        at: How many lines you have stored, which is the last report's `line_count`. An erasure does
            not change that number. With it, sending the same lines twice is harmless.
        voiceprints: As in `Recording`. A label that had None may get its voiceprint now.
        names: As in `Recording`. A name may come before its label has spoken, or after.
        by_name: Whether every speaker is a name, as in `Recording.from_names`. A new one gets a
            label.

    Returns:
        A report whose `status` is `appended` or `unchanged`.

    Raises:
        ConflictError: `at` is wrong and this is no retry, or a label that has a voice is given
            another voiceprint.
        InvalidInputError: A line, a voiceprint or a name is malformed or past a limit.
        NotFoundError: There is no such recording.
        VaultError: The storage failed, or is read-only.
    """
    if at is not None and (isinstance(at, bool) or not isinstance(at, int) or at < 0):
        raise InvalidInputError(f"at must be a count of lines; got {quoted(at)}")
    # A generator may be waiting for speech, which must not happen inside the transaction.
    lines = list(lines) if isinstance(lines, Iterator) else lines
    with writing(vault) as writer:
        stored = _recording_to_extend(writer, recording_id)
        roster = Roster(writer, stored)
        addition = roster.addition(lines, voiceprints, names, by_name=by_name)
        return append(writer, stored, roster, addition, at)


def delete_recording(vault: Vault, recording_id: str) -> None:
    """Remove a recording and its lines. People stay, even those who spoke nowhere else.

    When this returns, its words are in none of the vault's files. A sync does not bring it back,
    but adding it or importing its file does.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.

    Raises:
        InvalidInputError: The id is not a string that an id could be.
        NotFoundError: There is no such recording.
        VaultError: The storage failed, or is read-only.
    """
    with writing(vault) as writer:
        writer.begin_erasing()
        stored = stored_recording(writer, recording_id)
        lines = lines_of(writer, stored.number)
        erase_lines(writer, stored, lines, {line.position for line in lines}, DELETED)
        finish_erasing(writer, [stored.id])


def _recording_to_extend(reader: VaultReader, recording_id: str) -> RecordingRecord:
    """A live recorder goes on even when all that it had stored has been forgotten."""
    try:
        return stored_recording(reader, recording_id)
    except NotFoundError:
        number = number_of_erased(reader, RecordingRecord, recording_id)
        erased = find_one(reader, ErasedRecord, "number", number) if number else None
        if not erased or was_deleted(gaps := gaps_of(reader, erased.number)) or not gaps:
            raise
        start = erased.started_ms or 0
        blank = RecordingRecord(erased.number, recording_id, start, erased.timezone, 0, None, start)
        return revived(reader, blank, gaps)


def require_recording_value(recording: object) -> None:
    if not isinstance(recording, Recording):
        raise InvalidInputError(
            f"expected a Recording, which Recording.from_dict can make; got {quoted(recording)}"
        )
