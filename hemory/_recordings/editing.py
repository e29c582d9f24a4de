"""Changing or erasing some lines of a recording, while the others keep their numbers."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import cast

from attrs import evolve

from hemory._reconciling.gaps import bury, leave_gaps, note_edit
from hemory._recordings.reading import as_lines, items_of_lines, stored_recording
from hemory._recordings.roster import Roster
from hemory._recordings.storing import Cleaned
from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._speakers.linking import Linker
from hemory._speakers.lookup import labels_of
from hemory._speakers.voices import remove_labels
from hemory._storage.lines import Selection, StoredLine
from hemory._storage.lookup import last_end, lines_of
from hemory._storage.protocols import NO_LIMIT, VaultReader, VaultWriter
from hemory._storage.records import LabelRecord, RecordingRecord, RosterRecord
from hemory._storage.writing import writing
from hemory._values import arguments
from hemory._values.arguments import positive
from hemory._values.errors import InvalidInputError, NotFoundError
from hemory._values.names import NO_SPEAKER
from hemory._values.recording import Line, milliseconds
from hemory._values.text import counted
from hemory._vault import Vault

_NEAR = 40  # lines on either side, among which a speaker mostly has another


def edit_line(
    vault: Vault,
    recording_id: str,
    number: int,
    *,
    text: str | None = None,
    speaker: str | None = None,
    end: float | None = None,
    by_name: bool = False,
) -> None:
    """Change one line's words, its speaker or its end.

    This takes no longer as the recording grows, so a live recorder can revise each interim line.
    Importing the recording's file again does not undo it, unless that is done with `replace`.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.
        number: The line's number, from 1, as `find_passages` and `read_transcript` print it.
        text: Its new words. None keeps them.
        speaker: Its new speaker as `append_lines` takes one, who may be new to the recording, or
            `-` for nobody. None keeps the speaker.
        end: When it ended, in seconds from the start of the recording. None keeps that.
        by_name: As in `append_lines`.

    Raises:
        InvalidInputError: An argument is malformed, the text is blank, or nothing is to change.
        NotFoundError: There is no such recording or line.
        VaultError: The storage failed, or is read-only.
    """
    position = positive(number, "number") - 1
    if text is None and speaker is None and end is None:
        raise InvalidInputError("give text, speaker or end")
    if text is not None and not (text := Line(0, text=text).text):
        raise InvalidInputError("text is blank; forget erases a line")
    with writing(vault) as writer:
        stored = stored_recording(writer, recording_id)
        old = _line_at(writer, stored, position)
        new = old._replace(text=text or old.text)
        if end is not None:
            end_ms = stored.started_ms + milliseconds(Line(0, end, text="").end)
            new = new._replace(end_ms=max(new.spoken_ms, end_ms))
        if speaker is not None:
            label = _label(writer, stored, speaker, by_name)
            new = new._replace(
                label=label.label if label else None, voice=label.voice if label else None
            )
        if new != old:
            _replace(writer, stored, old, new)


def _line_at(reader: VaultReader, stored: RecordingRecord, position: int) -> StoredLine:
    if position >= stored.size:
        raise NotFoundError(f"recording {stored.id} has only {counted(stored.size, 'line')}")
    (found,) = reader.line_ranges([(stored.number, position, position + 1)])
    if not found:
        raise NotFoundError(f"line {position + 1} of recording {stored.id} has been erased")
    return found[0]


def _label(
    writer: VaultWriter, stored: RecordingRecord, speaker: str, by_name: bool
) -> LabelRecord | None:
    """Find the label, or make it as an appended line would."""
    if speaker == NO_SPEAKER:
        return None
    roster = Roster(writer, stored)
    with suppress(InvalidInputError):  # it may be a speaker column, such as `Mei:speaker_2`
        if (
            not by_name
            and (printed := arguments.address(stored.id, speaker).label) in roster.labels
        ):
            speaker = printed
    addition = roster.addition([Line(0, 0, speaker, "…")], None, None, by_name=by_name)
    label = cast(str, addition.lines[0].speaker)
    if label in roster.labels:
        return roster.labels[label]
    change, content = SpeakerChange(writer), Cleaned.of(roster.completed(addition)).content
    record = Linker(change, stored.number, content).link(label)
    apply_change(writer, change)
    roster.keep(writer, addition, {*roster.labels, label})
    return record


def _replace(
    writer: VaultWriter, stored: RecordingRecord, old: StoredLine, new: StoredLine
) -> None:
    note_edit(writer, stored.number, old.position, old.spoken_ms - stored.started_ms)
    writer.replace_line(old, new)
    labels = labels_of(writer, stored.number)
    if old.label and old.label != new.label and not _still_speaks(writer, old, labels):
        remove_labels(change := SpeakerChange(writer), [labels[old.label]])
        apply_change(writer, change)
    ended_ms = max(stored.ended_ms or stored.started_ms, new.end_ms)
    if new.end_ms < old.end_ms == stored.ended_ms:
        ended_ms = last_end(stored, lines_of(writer, stored.number))
    writer.put([evolve(stored, ended_ms=ended_ms)])


def _still_speaks(reader: VaultReader, lost: StoredLine, labels: Mapping[str, LabelRecord]) -> bool:
    """Whether a label has any line besides the one that it has just lost."""
    if lost.voice and sum(each.voice == lost.voice for each in labels.values()) == 1:
        own = Selection(recording=lost.recording, voices=frozenset([lost.voice]))
        return reader.tally_each([own])[0].lines > 0
    spans = (max(0, lost.position - _NEAR), lost.position + _NEAR), (0, NO_LIMIT)
    return any(
        line.label == lost.label
        for span in spans
        for line in reader.line_ranges([(lost.recording, *span)])[0]
    )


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
        writer.delete([RosterRecord(stored.number, "")])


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
