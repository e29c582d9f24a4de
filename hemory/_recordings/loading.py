"""Adding, extending and deleting recordings.

`add` and `append` work in two halves. The first only reads: it checks the input against what is
stored, and plans the labels and voices. The second writes. Every refusal comes from the first half,
so a refused recording leaves its transaction as it found it.
"""

from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter

from attrs import evolve, frozen

from hemory._recordings.reading import as_lines, given_voiceprints, read_recording, stored_recording
from hemory._recordings.replacing import labels_that_carry_over
from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._speakers.linking import Linker, labels_as_they_first_speak
from hemory._speakers.lookup import labels_of
from hemory._speakers.voices import remove_labels
from hemory._storage.lines import new_line
from hemory._storage.lookup import by_number, end_of, find_one, import_records_of
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import LabelRecord, RecordingRecord, VoiceRecord
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.instants import from_ms, to_ms
from hemory._values.recording import Line, Recording
from hemory._values.reports import LoadReport, Status
from hemory._values.text import quoted
from hemory._values.voiceprint import GivenVoiceprint, Voiceprint, has_direction
from hemory._vault import Vault


def add_recording(vault: Vault, recording: Recording, replace: bool = False) -> LoadReport:
    """Store a recording, and link its speakers to the voices and people that the vault knows.

    This is one transaction. Loading the same recording again changes nothing, except that it takes
    any new title. To load many, use `add_recordings`, which is faster.

    Args:
        vault: The vault to change.
        recording: The recording to store.
        replace: Whether it may take the place of other content that is stored under its id. Names
            and dismissals then follow the voices, not the labels.

    Returns:
        A report whose `status` is `added`, `replaced` or `unchanged`.

    Raises:
        ConflictError: Its id is stored with other content, and `replace` is false.
        InvalidInputError: It is not a `Recording`, it names a label that has no voice, or one of
            its embeddings has another length than the others of that model.
        VaultError: The storage failed, or is read-only.
    """
    require_recording_value(recording)
    with vault.write() as writer:
        return add(writer, recording, replace)


def append_lines(
    vault: Vault,
    recording_id: str,
    lines: Iterable[Line],
    *,
    at: int | None = None,
    voiceprints: Mapping[str, GivenVoiceprint] | None = None,
    names: Mapping[str, str] | None = None,
) -> LoadReport:
    """Add lines to the end of a stored recording, as live transcription does.

    The cost follows the new lines, however long the recording has grown.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.
        lines: The new lines. Their times count from the start of the recording.
        at: How many lines you believe are stored, which is the last report's `line_count`. With it,
            sending the same lines twice is harmless.
        voiceprints: As in `Recording`. A label that had None may get its voiceprint now.
        names: As in `Recording`. A label that has spoken already may get its name now.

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
    with vault.write() as writer:
        stored = stored_recording(writer, recording_id)
        started_at = from_ms(stored.started_ms)
        addition = Recording(stored.id, started_at, stored.timezone, lines, voiceprints, names)
        return append(writer, stored, addition, at)


def delete_recording(vault: Vault, recording_id: str) -> None:
    """Remove a recording and its lines. People stay, even those who spoke nowhere else.

    The text may linger in the free space of a vault's file until `SQLiteVault.compact` is called.

    Args:
        vault: The vault to change.
        recording_id: The recording's id.

    Raises:
        InvalidInputError: The id is not a string that an id could be.
        NotFoundError: There is no such recording.
        VaultError: The storage failed, or is read-only.
    """
    with vault.write() as writer:
        stored = stored_recording(writer, recording_id)
        change = SpeakerChange(writer)
        remove_labels(change, labels_of(writer, stored.number).values())
        writer.delete_lines(stored.number)
        apply_change(writer, change)
        writer.delete([stored, *import_records_of(writer, stored)])


def require_recording_value(recording: object) -> None:
    if not isinstance(recording, Recording):
        raise InvalidInputError(
            f"expected a Recording, which Recording.from_dict can make; got {quoted(recording)}"
        )


@frozen
class Cleaned:
    """A recording as it would be stored: without empty lines, and without unusable entries."""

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


def add(writer: VaultWriter, recording: Recording, replace: bool) -> LoadReport:
    """Do the work of `add_recording` inside a transaction that is open already."""
    cleaned = Cleaned.of(recording)
    content = cleaned.content
    former = find_one(writer, RecordingRecord, "id", content.id)
    old_labels: dict[str, LabelRecord] = {}
    predecessors: dict[str, LabelRecord] = {}
    reset: list[str] = []
    if former:
        old = read_recording(writer, former)
        if evolve(old, title=content.title) == content:
            retitle(writer, former, content.title)
            return cleaned.report("unchanged", former.line_count)
        if not replace:
            raise ConflictError(
                f"recording {content.id} is stored with other content; pass replace=True to "
                "replace it, or use another id"
            )
        old_labels = labels_of(writer, former.number)
        voices = by_number(writer, VoiceRecord, (label.voice for label in old_labels.values()))
        own_voices = {number for number, voice in voices.items() if voice.key is None}
        predecessors, reset = labels_that_carry_over(old, content, old_labels, own_voices)

    change = SpeakerChange(writer)
    number = former.number if former else change.numbers.take()
    linker = Linker(change, number, content)
    labels = {
        label: linker.link(label, predecessors.get(label))
        for label in labels_as_they_first_speak(content)
    }
    # The old labels go only now, so that the new ones could still meet their voices.
    remove_labels(change, old_labels.values())

    if former:
        writer.delete_lines(former.number)
    apply_change(writer, change)
    empty = empty_record(number, content, former.title if former else None)
    line_count = store_lines(writer, empty, content.lines, labels)
    report = cleaned.report("replaced" if former else "added", line_count, linker)
    return evolve(report, voices_reset=tuple(reset))


def append(
    writer: VaultWriter, stored: RecordingRecord, addition: Recording, at: int | None
) -> LoadReport:
    """Do the work of `append_lines` inside a transaction that is open already."""
    labels = labels_of(writer, stored.number)
    cleaned = Cleaned.of(addition, labels)
    content = cleaned.content
    _require_same_voiceprints(writer, labels, content)
    if at is not None and at != stored.line_count:
        _require_retry(writer, stored, content.lines, at)
        return cleaned.report("unchanged", stored.line_count)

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
    line_count = store_lines(writer, stored, content.lines, labels)
    status: Status = "appended" if content.lines or labels != before else "unchanged"
    return cleaned.report(status, line_count, linker)


def empty_record(
    number: int, content: Recording, former_title: str | None = None
) -> RecordingRecord:
    started_ms, title = to_ms(content.started_at), content.title or former_title
    return RecordingRecord(number, content.id, started_ms, content.timezone, 0, title, started_ms)


def retitle(writer: VaultWriter, stored: RecordingRecord, title: str | None) -> RecordingRecord:
    """Store a new title, and return the record as it is then. None keeps the present title."""
    if title not in (None, stored.title):
        stored = evolve(stored, title=title)
        writer.put([stored])
    return stored


def store_lines(
    writer: VaultWriter,
    stored: RecordingRecord,
    lines: tuple[Line, ...],
    labels: Mapping[str, LabelRecord],
) -> int:
    """Put lines after those that the recording has, and return how many it has then."""
    voices: dict[str | None, int | None] = {name: label.voice for name, label in labels.items()}
    number, origin, line_count = stored.number, stored.started_ms, stored.line_count + len(lines)
    placed = []
    for position, line in enumerate(lines, stored.line_count):
        spoken_ms, end_ms = origin + round(line.start * 1000), origin + round(line.end * 1000)
        label, voice = line.speaker, voices.get(line.speaker)
        placed.append(new_line((spoken_ms, number, position, end_ms, label, voice, line.text)))
    ended_ms = max([end_of(writer, stored), *map(attrgetter("end_ms"), placed)])
    writer.put([evolve(stored, line_count=line_count, ended_ms=ended_ms)])
    writer.add_lines(placed)
    return line_count


def _require_same_voiceprints(
    writer: VaultWriter, labels: Mapping[str, LabelRecord], content: Recording
) -> None:
    again = {k: label for k, label in labels.items() if k in content.voiceprints and label.voice}
    stored = given_voiceprints(writer, again)
    for label in again:
        if label not in stored or stored[label] != content.voiceprints[label]:
            raise ConflictError(
                f"{label} in recording {content.id} has a voice already, and this voiceprint is "
                "not the one it came with; leave it out, or replace the recording"
            )


def _require_retry(
    writer: VaultWriter, stored: RecordingRecord, lines: tuple[Line, ...], at: int
) -> None:
    """Refuse lines sent with a wrong `at`, unless they are the ones that are stored there."""
    there = writer.recording_lines(stored.number, min(at, stored.line_count))[: len(lines)]
    if not lines or as_lines(there, stored) != lines:
        raise ConflictError(
            f"at={quoted(at)}, but recording {stored.id} has {stored.line_count} lines, and these "
            "are not the ones stored there"
        )
