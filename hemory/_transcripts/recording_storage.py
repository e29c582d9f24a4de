"""Reading stored recordings back as `Recording` values, and writing their lines and labels.

A *label* is a speaker within one recording, such as `speaker_1`. Storing a label links it to a
voice, which may be heard in many recordings. A *gap* is the empty position that an erased line
leaves. The module `loading` decides whether to store a recording, and the writing here happens
inside a transaction that is open already.

`store` and `append` work in two halves. The first only reads: it checks the input against what is
stored, and plans the labels and voices. The second writes. Every refusal comes from the first half,
so a refused recording leaves its transaction as it found it.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from attrs import evolve, frozen

from hemory._chats.messages import storable_json
from hemory._core.arguments import read_key, read_name
from hemory._core.credentials import redacted
from hemory._core.errors import ConflictError
from hemory._core.localizer import from_ms, to_ms
from hemory._core.recording import (
    GivenVoiceprint,
    Line,
    Recording,
    Voiceprint,
    has_direction,
    milliseconds,
    read_by_label,
    read_lines,
    read_voiceprint,
)
from hemory._core.results import LoadReport, Status
from hemory._core.text import fold, quoted
from hemory._reconciling.gaps import Item, free_positions, gaps_of, remove_tombstone
from hemory._speakers.changes import SpeakerChange, apply_change, remove_labels
from hemory._speakers.embeddings import voiceprint_of
from hemory._speakers.linking import (
    ABSENT,
    Given,
    Linker,
    labels_as_they_first_speak,
    labels_that_carry_over,
    with_embeddings_kept,
)
from hemory._speakers.lookup import labels_of, require_recording
from hemory._storage.details import LINES_REPLACED, described, outdate, tags_of
from hemory._storage.lines import StoredLine, new_line
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import by_number, find_one, growth_of, lines_of, read_settings
from hemory._storage.records import (
    EmbeddingRecord,
    LabelRecord,
    RecordingRecord,
    RosterRecord,
    VoiceRecord,
)
from hemory._vault import Vault


def get_recording(vault: Vault, recording_id: str) -> Recording:
    """Read one recording back as it was loaded, after its text was cleaned.

    Its `voiceprints` and `names` are the ones that it came with, not what was decided later. So
    loading the result again changes nothing. Lines that were erased are left out.

    Args:
        vault: The vault to read.
        recording_id: The recording's id.

    Returns:
        The recording, with its lines in the order in which they were given.

    Raises:
        InvalidInputError: The id is not a string that an id could be.
        NotFoundError: There is no such recording.
        VaultError: The storage failed.
    """
    with vault.read() as reader:
        return read_recording(reader, stored_recording(reader, recording_id))


def iter_recordings(vault: Vault) -> Iterator[Recording]:
    """Read every recording, one at a time.

    No transaction stays open between two recordings, so the loop may write to the vault.

    Args:
        vault: The vault to read.

    Returns:
        An iterator over what `get_recording` gives, in the order in which the recordings arrived.

    Raises:
        VaultError: The storage failed.
    """
    with vault.read() as reader:
        numbers = [stored.number for stored in reader.all(RecordingRecord)]
    for number in numbers:
        with vault.read() as reader:
            stored = find_one(reader, RecordingRecord, "number", number)
            recording = stored and read_recording(reader, stored)
        if recording:
            yield recording


def stored_recording(reader: VaultReader, recording_id: object) -> RecordingRecord:
    return require_recording(reader, read_key(recording_id, "recording_id"))


def read_recording(reader: VaultReader, stored: RecordingRecord) -> Recording:
    labels = labels_of(reader, stored.number)
    return Recording(
        stored.id,
        from_ms(stored.started_ms),
        stored.timezone,
        as_lines(lines_of(reader, stored.number), stored),
        given_voiceprints(reader, labels),
        {name: label.name for name, label in labels.items() if label.name is not None},
        stored.title,
        tags_of(stored),
        stored.media,
    )


def as_lines(lines: Sequence[StoredLine], stored: RecordingRecord) -> tuple[Line, ...]:
    """Turn stored lines, whose times are instants, into lines timed from the recording's start."""
    origin = stored.started_ms
    return tuple(
        Line((line.spoken_ms - origin) / 1000, (line.end_ms - origin) / 1000, line.label, line.text)
        for line in lines
    )


def given_voiceprints(
    reader: VaultReader, labels: Mapping[str, LabelRecord]
) -> dict[str, GivenVoiceprint]:
    """Rebuild the `voiceprints` with which these labels were loaded."""
    embedded = [label.number for label in labels.values() if label.given == "embedding"]
    embeddings = by_number(reader, EmbeddingRecord, embedded)
    return {
        name: voiceprint_of(embeddings[label.number]) if label.number in embeddings else label.key
        for name, label in labels.items()
        if label.given != "absent"
    }


def items_of_lines(lines: Sequence[Line], names: Mapping[str, str | None]) -> list[Item]:
    """Convert lines to `Item`s, the form in which imported and stored lines are compared.

    `names` maps a label to its speaker's name.
    """
    texts = [redacted(line.text) for line in lines]
    if any("-----BEGIN" in line.text for line in lines):  # a private key may span several lines
        texts = redacted("\n\t".join(line.text for line in lines)).split("\n\t")
    return [
        Item(
            text,
            milliseconds(line.start),
            speaker=names.get(line.speaker or "") or line.speaker or "",
            rest=(line.end, line.speaker),
        )
        for line, text in zip(lines, texts, strict=True)
    ]


class Roster:
    """Who may speak in a recording: its labels, and those that were announced and have no line yet.

    A live recorder often knows who is in the room before anyone speaks. Such a name or voiceprint
    waits in a `RosterRecord` until its label has a line, so that no person or voice is created for
    someone who never speaks.
    """

    def __init__(self, reader: VaultReader, stored: RecordingRecord) -> None:
        self._stored, self.labels = stored, labels_of(reader, stored.number)
        self._record = find_one(reader, RosterRecord, "number", stored.number)
        fields = json.loads(self._record.body) if self._record else {}
        waiting = self._recording([], fields.get("voiceprints"), fields.get("names"))
        self._waiting = _without(waiting, self.labels)

    def addition(
        self,
        lines: Iterable[Line],
        voiceprints: Mapping[str, GivenVoiceprint] | None,
        names: Mapping[str, str] | None,
        *,
        by_name: bool = False,
    ) -> Recording:
        """Check the arguments of `append_lines`, and give them as a recording of the new lines.

        A speaker who is given by a known name gets that name's label. With `by_name`, an unknown
        name gets the first free label of `speaker_1`, `speaker_2` and so on.
        """
        lines, names = read_lines(lines), read_by_label(names, "names", read_name)
        voiceprints = read_by_label(voiceprints, "voiceprints", read_voiceprint)
        known = {label: record.name for label, record in self.labels.items()}
        known |= {**self._waiting.names, **names}
        taken = {*known, *self._waiting.voiceprints, *voiceprints}
        by_folded = {fold(name): label for label, name in reversed(known.items()) if name}

        def label_of(speaker: str) -> str:
            if not by_name:
                return speaker if speaker in taken else by_folded.get(fold(speaker), speaker)
            name = read_name(speaker)
            if (folded := fold(name)) not in by_folded:
                label = next(f"speaker_{n}" for n in count(1) if f"speaker_{n}" not in taken)
                by_folded[folded], names[label] = label, name
                taken.add(label)
            return by_folded[folded]

        labelled = [
            line if line.speaker is None else evolve(line, speaker=label_of(line.speaker))
            for line in lines
        ]
        if by_name:
            voiceprints = {label_of(name): given for name, given in voiceprints.items()}
        return self._recording(labelled, voiceprints, names)

    def completed(self, addition: Recording) -> Recording:
        """Merge the waiting names and voiceprints into `addition`, whose values win a conflict."""
        if not self._record:
            return addition
        voiceprints = {**self._waiting.voiceprints, **addition.voiceprints}
        # A label whose voiceprint is None has no voice, and so cannot take its waiting name.
        names = {k: name for k, name in self._waiting.names.items() if voiceprints.get(k, k)}
        return evolve(addition, voiceprints=voiceprints, names=names | dict(addition.names))

    def keep(self, writer: VaultWriter, addition: Recording, speaking: Collection[str]) -> None:
        """Store the names and voiceprints of the labels that are not `speaking` yet."""
        fields = _without(self.completed(addition), speaking).to_dict()
        if fields["names"] or fields["voiceprints"]:
            body = storable_json({key: fields[key] for key in ("names", "voiceprints")})
            if (record := RosterRecord(self._stored.number, body)) != self._record:
                writer.put([record])
        elif self._record:
            writer.delete([self._record])

    def _recording(self, lines: Iterable[Line], voiceprints: Any, names: Any) -> Recording:
        stored = self._stored
        return Recording(
            stored.id, from_ms(stored.started_ms), stored.timezone, lines, voiceprints, names
        )


def _without(recording: Recording, labels: Collection[str]) -> Recording:
    """Copy a recording without any lines, and without the names and voiceprints of `labels`."""
    voiceprints = {k: each for k, each in recording.voiceprints.items() if k not in labels}
    names = {k: each for k, each in recording.names.items() if k not in labels}
    return evolve(recording, lines=(), voiceprints=voiceprints, names=names)


@frozen
class Cleaned:
    """A recording as it would be stored, and what had to be left out of it.

    Empty lines go, and so do the names and voiceprints of labels that never speak. A voiceprint
    whose vector has no direction to compare, such as one of all zeros, becomes None.
    """

    content: Recording
    lines_dropped: int
    voiceprints_unusable: tuple[str, ...]

    @classmethod
    def of(cls, recording: Recording, known_labels: Iterable[str] = ()) -> "Cleaned":
        lines = [line for line in recording.lines if line.text]
        speaking = {line.speaker for line in lines}.union(known_labels)
        voiceprints = {k: given for k, given in recording.voiceprints.items() if k in speaking}
        unusable = [
            label
            for label, given in voiceprints.items()
            if isinstance(given, Voiceprint) and not has_direction(given)
        ]
        voiceprints |= dict.fromkeys(unusable)
        names = {label: name for label, name in recording.names.items() if label in speaking}
        dropped = len(recording.lines) - len(lines)
        # Building a recording checks every line again, so it is done only if something differs.
        if dropped or voiceprints != recording.voiceprints or names != recording.names:
            recording = evolve(recording, lines=lines, voiceprints=voiceprints, names=names)
        return cls(recording, dropped, tuple(unusable))

    def report(self, status: Status, line_count: int, linker: Linker | None = None) -> LoadReport:
        """Report on this recording. Without a `linker`, none of its lines was stored."""
        return LoadReport(
            recording_id=self.content.id,
            status=status,
            line_count=line_count,
            lines_added=len(self.content.lines) if linker else 0,
            lines_dropped=self.lines_dropped,
            people_created=tuple(linker.people_created) if linker else (),
            names_not_applied=linker.names_not_applied if linker else {},
            voiceprints_unusable=self.voiceprints_unusable,
        )


def append(
    writer: VaultWriter,
    stored: RecordingRecord,
    roster: Roster,
    addition: Recording,
    at: int | None,
) -> LoadReport:
    """Do the work of `append_lines`.

    `at` is the size (lines plus gaps) that the caller expects the recording to have, or None.
    """
    labels = dict(roster.labels)
    cleaned = Cleaned.of(roster.completed(addition), labels)
    content = cleaned.content
    _require_same_voiceprints(writer, labels, content)
    if at is not None and at != stored.size:
        held_back = _require_retry(writer, stored, content.lines, at)
        return evolve(cleaned.report("unchanged", stored.size), lines_held_back=held_back)
    if stored.gap_count and not stored.line_count:  # all its lines were erased
        if not content.lines:
            return cleaned.report("unchanged", stored.size)
        remove_tombstone(writer, stored.number)
    change = SpeakerChange(writer)
    linker, before = Linker(change, stored.number, content), dict(labels)
    for label in dict.fromkeys([*before, *labels_as_they_first_speak(content)]):
        if label not in before:
            labels[label] = linker.link(label)
        elif before[label].voice is None and content.voiceprints.get(label) is not None:
            labels[label] = linker.link_late(before[label])
        else:
            labels[label] = linker.name(before[label])

    apply_change(writer, change)
    roster.keep(writer, addition, labels)
    line_count = store_lines(writer, stored, content.lines, labels)
    status: Status = "appended" if content.lines or labels != before else "unchanged"
    return cleaned.report(status, line_count, linker)


def _require_same_voiceprints(
    writer: VaultWriter, labels: Mapping[str, LabelRecord], content: Recording
) -> None:
    """Refuse to change the voiceprint of a label that has a voice already."""
    again = {k: label for k, label in labels.items() if k in content.voiceprints and label.voice}
    stored = given_voiceprints(writer, again)
    for label in again:
        if contradicts(content.voiceprints[label], stored.get(label, ABSENT)):
            raise ConflictError(
                f"{label} in recording {content.id} has a voice already, and this voiceprint is "
                "not the one it came with; leave it out, or replace the recording"
            )


def contradicts(incoming: Given, stored: Given) -> bool:
    """Whether a label comes again with another voiceprint.

    A stored embedding may have been added later, in place of what the label came with. So only
    another embedding of the same model contradicts it.
    """
    if isinstance(stored, Voiceprint):
        is_comparable = isinstance(incoming, Voiceprint) and incoming.model == stored.model
        return is_comparable and incoming != stored
    return incoming != stored


def store_embeddings(
    writer: VaultWriter, stored: RecordingRecord, embeddings: Mapping[str, Voiceprint]
) -> LoadReport:
    """Do the work of `add_voiceprints`, for labels that the recording is known to have."""
    labels = labels_of(writer, stored.number)
    before = given_voiceprints(writer, labels)
    usable = {label: each for label, each in embeddings.items() if has_direction(each)}
    late = [label for label in labels if label in usable and usable[label] != before.get(label)]
    change = SpeakerChange(writer)
    content = Recording(stored.id, from_ms(stored.started_ms), voiceprints=before | usable)
    linker = Linker(change, stored.number, content)
    for label in late:
        linker.link_late(labels[label])
    apply_change(writer, change)
    return LoadReport(
        recording_id=stored.id,
        status="appended" if late else "unchanged",
        line_count=stored.size,
        voiceprints_unusable=tuple(label for label in embeddings if label not in usable),
    )


def store(
    writer: VaultWriter,
    cleaned: Cleaned,
    former: RecordingRecord | None = None,
    gaps: Collection[int] = (),
) -> LoadReport:
    """Store a recording whole, leaving the positions in `gaps` empty.

    A recording that replaces `former` keeps `former.number`. A new label that seems to be the same
    speaker as an old label takes over the old label's voice (see `labels_that_carry_over`).
    """
    content = cleaned.content
    old_labels: dict[str, LabelRecord] = {}
    predecessors: dict[str, LabelRecord] = {}
    reset: list[str] = []
    if former:
        old, old_labels = read_recording(writer, former), labels_of(writer, former.number)
        content = with_embeddings_kept(old, content)
        voices = by_number(writer, VoiceRecord, (label.voice for label in old_labels.values()))
        own_voices = {number for number, voice in voices.items() if voice.key is None}
        predecessors, reset = labels_that_carry_over(old, content, old_labels, own_voices)

    change = SpeakerChange(writer)
    number = former.number if former else change.numbers.take()
    empty = _emptied(former, content) if former else empty_record(number, content, content.title)
    linker = Linker(change, number, content)
    labels = {
        label: linker.link(label, predecessors.get(label))
        for label in labels_as_they_first_speak(content)
    }
    # Remove the old labels last: that may delete voices to which the new labels had to be linked.
    remove_labels(change, old_labels.values())

    if former:
        outdate(writer, number, _replaced(writer, former, content, gaps), LINES_REPLACED)
        writer.delete_lines(former.number)
    apply_change(writer, change)
    size = store_lines(writer, empty, content.lines, labels, gaps)
    report = cleaned.report("replaced" if former else "added", size, linker)
    return evolve(report, voices_reset=tuple(reset))


def _replaced(
    reader: VaultReader, former: RecordingRecord, content: Recording, gaps: Collection[int]
) -> Iterator[int]:
    """Give the positions whose text or speaker will change, so that summaries can be outdated."""
    placed = zip(free_positions(0, gaps), content.lines, strict=False)
    new = {position: (line.speaker, line.text) for position, line in placed}
    old = lines_of(reader, former.number)
    return (line.position for line in old if new.get(line.position) != (line.label, line.text))


def empty_record(number: int, content: Recording, title: str | None) -> RecordingRecord:
    started_ms, tags = to_ms(content.started_at), "\n".join(content.tags)
    return RecordingRecord(
        number,
        content.id,
        started_ms,
        content.timezone,
        0,
        title,
        started_ms,
        0,
        tags,
        content.media,
    )


def with_details_of(content: Recording, stored: RecordingRecord) -> RecordingRecord:
    return described(stored, content.tags, title=content.title, media=content.media)


def _emptied(former: RecordingRecord, content: Recording) -> RecordingRecord:
    """Give the former record with the details of the content that replaces it, and no lines."""
    started_ms = to_ms(content.started_at)
    return evolve(
        with_details_of(content, former),
        id=content.id,
        started_ms=started_ms,
        ended_ms=started_ms,
        timezone=content.timezone,
        line_count=0,
        gap_count=0,
        moved_ms=former.moved_ms if started_ms == former.started_ms else 0,
    )


def store_lines(
    writer: VaultWriter,
    stored: RecordingRecord,
    lines: tuple[Line, ...],
    labels: Mapping[str, LabelRecord],
    gaps: Collection[int] = (),
) -> int:
    """Append lines and new gaps to the recording. Return its new size, counting both."""
    voices: dict[str | None, int | None] = {name: label.voice for name, label in labels.items()}
    number, origin, placed = stored.number, stored.started_ms, []
    for line, position in zip(lines, free_positions(stored.size, gaps), strict=False):
        spoken_ms, end_ms = origin + round(line.start * 1000), origin + round(line.end * 1000)
        label, voice = line.speaker, voices.get(line.speaker)
        placed.append(new_line((spoken_ms, number, position, end_ms, label, voice, line.text)))
    growth = growth_of(stored, read_settings(writer)) if stored.size else []
    stored = evolve(
        stored,
        line_count=stored.line_count + len(lines),
        gap_count=stored.gap_count + len(gaps),
        ended_ms=max([stored.ended_ms or origin, *[line.end_ms for line in placed]]),
    )
    writer.put([stored, *growth])
    writer.add_lines(placed)
    return stored.size


def _require_retry(
    reader: VaultReader, stored: RecordingRecord, lines: tuple[Line, ...], at: int
) -> int:
    """Refuse lines sent with a wrong `at`, unless they are the ones that were stored there.

    Return how many of them have been erased or edited since.
    """
    start = min(at, stored.size)
    (there,) = reader.line_ranges([(stored.number, start, start + len(lines))])
    kept = dict(zip((line.position for line in there), as_lines(there, stored), strict=True))
    gaps = gaps_of(reader, stored.number)

    def is_there(position: int, line: Line) -> bool:
        if position in gaps:  # only its time is left to compare
            return gaps[position].ms == milliseconds(line.start)
        return kept.get(position) == line

    if not lines or not all(is_there(position, line) for position, line in enumerate(lines, at)):
        raise ConflictError(
            f"at={quoted(at)}, but recording {stored.id} has {stored.size} lines, and these "
            f"are not the ones stored there; new lines go at={stored.size}"
        )
    return len(gaps.keys() & range(at, at + len(lines)))
