"""Changing what is stored: `edit_line`, `edit_transcript`, and erasing some lines of a recording.

No change here renumbers a line. Each change is also recorded, so that importing the original file
again does not undo it. An edited or erased line gets a *gap* record, which marks its position. An
edited detail, such as the title, is *pinned*: listed as not to be overwritten. A new start time is
kept as an offset from the start time in the file.

A *label*, such as `speaker_1`, names a speaker within one recording. A *voice* groups one speaker's
labels across recordings.
"""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

from attrs import evolve

from hemory._core import arguments
from hemory._core.arguments import (
    NO_SPEAKER,
    positive,
    read_folder,
    read_media,
    read_tags,
    read_title,
)
from hemory._core.errors import FIRST_YEAR, LAST_YEAR, InvalidInputError, NotFoundError
from hemory._core.localizer import (
    SPOKEN_MS,
    load_zone,
    read_local,
    read_zone_name,
    to_ms,
    zone_names,
)
from hemory._core.recording import Line, milliseconds
from hemory._core.text import counted
from hemory._reconciling.gaps import leave_gaps, note_edit, write_tombstone
from hemory._speakers.changes import SpeakerChange, apply_change, remove_labels
from hemory._speakers.linking import Linker
from hemory._speakers.lookup import labels_of
from hemory._storage.details import edited
from hemory._storage.lines import Selection, StoredLine
from hemory._storage.protocols import NO_LIMIT, VaultReader, VaultWriter
from hemory._storage.queries import last_end, lines_of, messages_of, read_settings
from hemory._storage.records import LabelRecord, RecordingRecord, RosterRecord, TranscriptRecord
from hemory._storage.transactions import writing
from hemory._transcripts.filtering import require_transcript
from hemory._transcripts.recording_storage import (
    Cleaned,
    Roster,
    as_lines,
    items_of_lines,
    stored_recording,
)
from hemory._vault import Vault

_NEAR = 40  # lines on either side that are searched first for the speaker's other lines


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

    The cost does not grow with the recording, so a live recorder can revise each interim line.
    Importing the recording's file again does not undo it, unless that is done with `replace`.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.
        number: The line's number, from 1, as `find_passages` and `read_transcript` print it.
        text: Its new words. None keeps them.
        speaker: Its new speaker, written as for `append_lines`, or `-` for nobody. The speaker may
            be new to the recording. None keeps the speaker.
        end: When it ended, in seconds from the start of the recording. None keeps that.
        by_name: Whether `speaker` is a person's name rather than a label, as in `append_lines`.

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
            replace_line(writer, stored, old, new)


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
    """Find the label that `speaker` means, or create one as an appended line would."""
    if speaker == NO_SPEAKER:
        return None
    roster = Roster(writer, stored)
    with suppress(InvalidInputError):  # `speaker` may be as tools print it: `Mei:speaker_2`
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


def replace_line(
    writer: VaultWriter, stored: RecordingRecord, old: StoredLine, new: StoredLine
) -> None:
    """Swap one line for its edited form, and update the labels and the recording's end."""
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
    """Whether the label of the `lost` line has any other line in the recording.

    If no other label has the same voice, that voice's line count is used. Otherwise lines are read.
    """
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
    """Replace the lines at `positions` with gaps. `lines` are all the recording's lines.

    A recording with no lines left is replaced by a tombstone: a record that it was erased.
    """
    doomed = [line for line in lines if line.position in positions]
    items = zip(doomed, items_of_lines(as_lines(doomed, stored), {}), strict=True)
    leave_gaps(writer, stored.number, {line.position: item for line, item in items}, cause)
    kept = [line for line in lines if line.position not in positions]
    stored = rewrite_lines(writer, evolve(stored, gap_count=stored.size - len(kept)), kept)
    if not kept:
        write_tombstone(writer, stored)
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


def edit_transcript(
    vault: Vault,
    *,
    recording_id: str | None = None,
    conversation_id: str | None = None,
    title: str | None = None,
    tags: Iterable[str] | None = None,
    started_at: str | datetime | None = None,
    timezone: str | None = None,
    media: str | os.PathLike[str] | None = None,
    project: str | os.PathLike[str] | None = None,
) -> None:
    """Change the details that are given, in one transaction. `""` or `[]` clears one.

    No later import or other write undoes this, though it may add other tags.

    Args:
        vault: The vault to change.
        recording_id: The recording to change. Give this or `conversation_id`.
        conversation_id: The chat to change.
        title: Its title.
        tags: All its tags.
        started_at: When it began. Every line moves with it, and keeps its number and its speaker.
            Without an offset, this is a time in the transcript's zone.
        timezone: The IANA zone in which a recording was made.
        media: The path or the URL of a recording's sound.
        project: The folder that a chat is about.

    Raises:
        InvalidInputError: Nothing is to change, a value is malformed, or that kind of transcript
            has no such detail.
        NotFoundError: There is no such recording or conversation.
        VaultError: The storage failed, or is read-only.
    """
    readers: dict[str, tuple[object, Callable[[Any], str | None]]] = {
        "title": (title, lambda given: read_title(given) or ""),
        "timezone": (timezone, lambda given: read_zone_name(None if given == "" else given)),
        "media": (media, read_media),
        "project": (project, lambda given: None if given == "" else read_folder(given)),
    }
    details = {name: read(given) for name, (given, read) in readers.items() if given is not None}
    new_tags = None if tags is None else read_tags(None if tags == "" else tags)
    if not details and tags is None and started_at is None:
        raise InvalidInputError(f"give at least one of tags, started_at, {', '.join(readers)}")
    with writing(vault) as writer:
        stored = require_transcript(writer, recording_id, conversation_id)
        if lacking := [name for name in details if not hasattr(stored, name)]:
            raise InvalidInputError(f"only a {_KIND_WITH_DETAIL[lacking[0]]} has a {lacking[0]}")
        writer.put([stored := edited(stored, new_tags, **details)])
        if started_at is not None:
            zone = getattr(stored, "timezone", None) or read_settings(writer).timezone
            start = read_local(
                started_at, "started_at", load_zone(zone) if zone in zone_names() else None
            )
            _move(writer, stored, to_ms(start))


_KIND_WITH_DETAIL = {"timezone": "recording", "media": "recording", "project": "chat"}


def _move(writer: VaultWriter, stored: TranscriptRecord, started_ms: int) -> None:
    """Shift every line or message to the new start, and note the shift in `moved_ms`."""
    shift = 0 if stored.started_ms is None else started_ms - stored.started_ms
    ended_ms = started_ms if stored.ended_ms is None else stored.ended_ms + shift
    if started_ms not in SPOKEN_MS or ended_ms not in SPOKEN_MS:
        raise InvalidInputError(f"it must lie within the years {FIRST_YEAR} to {LAST_YEAR}")
    moved = evolve(
        stored, started_ms=started_ms, ended_ms=ended_ms, moved_ms=stored.moved_ms + shift
    )
    if isinstance(moved, RecordingRecord):
        lines = [
            line._replace(spoken_ms=line.spoken_ms + shift, end_ms=line.end_ms + shift)
            for line in lines_of(writer, moved.number)
        ]
        rewrite_lines(writer, moved, lines)
    else:
        writer.put(
            evolve(each, sent_ms=started_ms if each.sent_ms is None else each.sent_ms + shift)
            for each in messages_of(writer, moved.number)
        )
        writer.put([moved])
