"""Adding, extending and deleting recordings. Each call is one transaction."""

from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve, frozen

from hemory._loading.reading import as_lines, given_voiceprints, read_recording, stored_recording
from hemory._loading.succession import succession
from hemory._loading.voices import Linker, labels_as_they_first_speak, remove_labels
from hemory._storage.lookup import by_number, find_one, source_of, take_numbers
from hemory._storage.protocols import Vault, VaultWriter
from hemory._storage.speakers import labels_of
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.instants import from_ms, to_ms
from hemory._values.lines import new_line
from hemory._values.recording import Line, Recording, milliseconds
from hemory._values.records import LabelRecord, RecordingRecord, VoiceRecord
from hemory._values.reports import LoadReport, Status
from hemory._values.text import quoted
from hemory._values.voiceprint import GivenVoiceprint, Voiceprint, has_direction


def add_recording(vault: Vault, recording: Recording, replace: bool = False) -> LoadReport:
    """Store a recording. The same one again is a no-op; other content needs `replace=True`."""
    if not isinstance(recording, Recording):
        raise InvalidInputError(
            f"expected a Recording, which Recording.from_dict can make; got {quoted(recording)}"
        )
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
    """Add lines to a stored recording. However long it has grown, that takes no longer.

    Pass the last report's `line_count` as `at`, and a retry is harmless.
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
    """Remove a recording and its lines. People stay."""
    with vault.write() as writer:
        stored = stored_recording(writer, recording_id)
        writer.delete_lines(stored.number)
        remove_labels(writer, list(labels_of(writer, stored.number).values()))
        writer.delete([stored, *source_of(writer, stored)])


@frozen
class Cleaned:
    """A recording as it would be stored, and what that leaves out."""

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
        content = recording
        if (len(lines), voiceprints, names) != (
            len(content.lines),
            content.voiceprints,
            content.names,
        ):
            content = evolve(recording, lines=lines, voiceprints=voiceprints, names=names)
        return cls(content, len(recording.lines) - len(lines), tuple(unusable))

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
    cleaned = Cleaned.of(recording)
    content = cleaned.content
    former = find_one(writer, RecordingRecord, "id", content.id)
    old_labels: dict[str, LabelRecord] = {}
    heirs: dict[str, LabelRecord] = {}
    reset: list[str] = []
    if former:
        old = read_recording(writer, former)
        if old == content:
            return cleaned.report("unchanged", former.line_count)
        if not replace:
            raise ConflictError(
                f"recording {content.id} is stored with other content; pass replace=True to "
                "replace it, or use another id"
            )
        old_labels = labels_of(writer, former.number)
        voices = by_number(writer, VoiceRecord, (label.voice for label in old_labels.values()))
        own_voices = {number for number, voice in voices.items() if voice.key is None}
        heirs, reset = succession(old, content, old_labels, own_voices)
        writer.delete_lines(former.number)

    number = former.number if former else take_numbers(writer)
    linker = Linker(writer, number, content)
    labels = {
        label: linker.link(label, heir_of=heirs.get(label))
        for label in labels_as_they_first_speak(content)
    }
    # Only now, so that the new labels could still meet the voices of the old ones.
    remove_labels(writer, list(old_labels.values()))
    empty = RecordingRecord(number, content.id, to_ms(content.started_at), content.timezone, 0)
    report = cleaned.report(
        "replaced" if former else "added", store_lines(writer, empty, content.lines, labels), linker
    )
    return evolve(report, voices_reset=tuple(reset))


def append(
    writer: VaultWriter, stored: RecordingRecord, addition: Recording, at: int | None
) -> LoadReport:
    labels = labels_of(writer, stored.number)
    cleaned = Cleaned.of(addition, labels)
    content = cleaned.content
    _require_same_voiceprints(writer, labels, content)
    if at is not None and at != stored.line_count:
        _require_retry(writer, stored, content.lines, at)
        return cleaned.report("unchanged", stored.line_count)

    linker, before = Linker(writer, stored.number, content), dict(labels)
    for label in dict.fromkeys([*before, *labels_as_they_first_speak(content)]):
        if label not in before:
            labels[label] = linker.link(label)
        elif before[label].voice is None and content.voiceprints.get(label) is not None:
            labels[label] = linker.link(label, number=before[label].number)
            restamp_lines(writer, labels[label])
        else:
            labels[label] = linker.name(before[label])
    line_count = store_lines(writer, stored, content.lines, labels)
    status: Status = "appended" if content.lines or labels != before else "unchanged"
    return cleaned.report(status, line_count, linker)


def store_lines(
    writer: VaultWriter,
    stored: RecordingRecord,
    lines: tuple[Line, ...],
    labels: Mapping[str, LabelRecord],
) -> int:
    """Put lines after those that the recording has, and return how many it has then."""
    voices: dict[str | None, int | None] = {name: label.voice for name, label in labels.items()}
    number, origin, line_count = stored.number, stored.started_ms, stored.line_count + len(lines)
    writer.put([evolve(stored, line_count=line_count)])
    placed = []
    for position, line in enumerate(lines, stored.line_count):
        spoken_ms, end_ms = origin + milliseconds(line.start), origin + milliseconds(line.end)
        label, voice = line.speaker, voices.get(line.speaker)
        placed.append(new_line((spoken_ms, number, position, end_ms, label, voice, line.text)))
    writer.add_lines(placed)
    return line_count


def restamp_lines(writer: VaultWriter, label: LabelRecord) -> None:
    """Lines carry their voice, so they are written again when their label gets another."""
    lines = writer.recording_lines(label.recording, 0)
    writer.delete_lines(label.recording)
    writer.add_lines(
        [line._replace(voice=label.voice) if line.label == label.label else line for line in lines]
    )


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
    there = writer.recording_lines(stored.number, min(at, stored.line_count))[: len(lines)]
    if not lines or as_lines(there, stored) != lines:
        raise ConflictError(
            f"at={quoted(at)}, but recording {stored.id} has {stored.line_count} lines, and these "
            "are not the ones stored there"
        )
