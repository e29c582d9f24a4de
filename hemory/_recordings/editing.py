"""Changing or erasing some lines of a recording, while the others keep their numbers."""

from collections.abc import Collection, Sequence

from attrs import evolve

from hemory._reconciling.gaps import bury, leave_gaps
from hemory._reconciling.items import EDITED, Item
from hemory._recordings.reading import as_lines, items_of_lines, stored_recording
from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._speakers.lookup import labels_of
from hemory._speakers.voices import remove_labels
from hemory._storage.lines import StoredLine
from hemory._storage.lookup import last_end, lines_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import LabelRecord, RecordingRecord
from hemory._values import arguments
from hemory._values.arguments import positive
from hemory._values.errors import InvalidInputError, NotFoundError
from hemory._values.names import NO_SPEAKER
from hemory._values.recording import Line
from hemory._values.text import counted, cut, quoted
from hemory._vault import Vault


def edit_line(
    vault: Vault,
    recording_id: str,
    number: int,
    *,
    text: str | None = None,
    speaker: str | None = None,
) -> None:
    """Change one line's words, or give it to another label of its recording.

    Importing the recording's file again does not undo this, unless that is done with `replace`.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.
        number: The line's number, from 1, as `find_passages` and `read_transcript` print it.
        text: Its new words. None keeps them.
        speaker: Its new label, which must be one of that recording's, or `-` for nobody. None keeps
            the label.

    Raises:
        InvalidInputError: An argument is malformed, the text is blank, or neither is given.
        NotFoundError: There is no such recording, line or label.
        VaultError: The storage failed, or is read-only.
    """
    position = positive(number, "number") - 1
    if text is None and speaker is None:
        raise InvalidInputError("give text, speaker or both")
    if text is not None and not (text := Line(0, text=text).text):
        raise InvalidInputError("text is blank; forget erases a line")
    with vault.write() as writer:
        stored = stored_recording(writer, recording_id)
        lines = {line.position: line for line in lines_of(writer, stored.number)}
        if position >= stored.size:
            raise NotFoundError(f"recording {stored.id} has only {counted(stored.size, 'line')}")
        if position not in lines:
            raise NotFoundError(f"line {position + 1} of recording {stored.id} has been erased")
        line = lines[position]._replace(text=text or lines[position].text)
        if speaker is not None:
            label = _label(writer, stored, speaker)
            line = line._replace(
                label=label.label if label else None, voice=label.voice if label else None
            )
        if line != lines[position]:
            trace = Item("", line.spoken_ms - stored.started_ms)
            leave_gaps(writer, stored.number, {position: trace}, EDITED)
            rewrite_lines(writer, stored, list((lines | {position: line}).values()))


def erase_lines(
    writer: VaultWriter,
    stored: RecordingRecord,
    lines: Sequence[StoredLine],
    positions: Collection[int],
    cause: str,
) -> None:
    """Leave gaps at these positions among all its `lines`. With its last line, a recording goes."""
    doomed = [line for line in lines if line.position in positions]
    items = zip(doomed, items_of_lines(as_lines(doomed, stored), {}), strict=True)
    leave_gaps(writer, stored.number, {line.position: item for line, item in items}, cause)
    kept = [line for line in lines if line.position not in positions]
    stored = rewrite_lines(writer, evolve(stored, gap_count=stored.size - len(kept)), kept)
    if not kept:
        bury(writer, stored)


def _label(reader: VaultReader, stored: RecordingRecord, speaker: object) -> LabelRecord | None:
    if speaker == NO_SPEAKER:
        return None
    labels, wanted = labels_of(reader, stored.number), arguments.address(stored.id, speaker).label
    if wanted not in labels:
        raise NotFoundError(
            f"recording {stored.id} has no label {quoted(wanted)}; its labels are "
            f"{cut(', '.join(labels), 0, 300) or 'none'}"
        )
    return labels[wanted]


def rewrite_lines(
    writer: VaultWriter, stored: RecordingRecord, lines: Sequence[StoredLine]
) -> RecordingRecord:
    """Make these the recording's lines. Labels that no longer speak are removed."""
    speaking, change = {line.label for line in lines}, SpeakerChange(writer)
    labels = labels_of(writer, stored.number).values()
    remove_labels(change, [label for label in labels if label.label not in speaking])
    writer.delete_lines(stored.number)
    apply_change(writer, change)
    writer.put([stored := evolve(stored, line_count=len(lines), ended_ms=last_end(stored, lines))])
    writer.add_lines(lines)
    return stored
