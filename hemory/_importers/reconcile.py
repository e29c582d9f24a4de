"""Storing a recording from a file, given what earlier imports stored.

docs/importing.md has the cases.
"""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from hemory._importers.corrected import Corrected, carry_over, corrected_by_file, corrected_by_id
from hemory._importers.first_release import found_by_phrases, likeness
from hemory._importers.provenance import Candidate, Provenance, is_edit
from hemory._importers.source import Source
from hemory._recordings.corrected import items_of_lines
from hemory._recordings.editing import rewrite_lines
from hemory._recordings.loading import Cleaned, add, append, retitle
from hemory._recordings.reading import read_recording, stored_recording
from hemory._storage.lookup import find_one, import_records_of
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import RecordingRecord
from hemory._values.errors import ConflictError
from hemory._values.instants import from_ms, iso_utc, to_ms
from hemory._values.recording import Line, Recording
from hemory._values.reports import LoadReport
from hemory._values.text import clean

KEPT = "was corrected here, and stays so; replace=True brings back the file's version"
CHANGED = "has changed since it was imported; pass replace=True to store the new version"


class RecordingReconciler:
    def __init__(self, writer: VaultWriter, source: Source, replace: bool, *, alone: bool) -> None:
        self._writer = writer
        self._source = source
        self._replace = replace
        self._alone = alone

    def recording_with_id(self, new: Recording) -> LoadReport:
        if corrected := corrected_by_id(self._writer, RecordingRecord, new.id):
            if not self._replace:
                return self._after_correction(corrected, Cleaned.of(new).content, has_id=True)
            self._writer.delete(import_records_of(self._writer, corrected.record))
        stored = find_one(self._writer, RecordingRecord, "id", new.id)
        if stored and stored.title and new.title == clean(self._source.path.stem):
            new = evolve(new, title=stored.title)  # a copy's name is no reason for a new title
        if stored and not self._replace:
            old, content = read_recording(self._writer, stored), Cleaned.of(new).content
            same_start = old.started_at == new.started_at and new.timezone in (None, old.timezone)
            if same_start and (_continues(old, content) or _continues(content, old)):
                return self._extend(retitle(self._writer, stored, new.title), old, content)
            # Release 0.1.0, which stored no titles, missed the names in some files.
            missed_names = stored.title is None and content.names and not old.names
            if missed_names and same_start and _pieces(old) == _pieces(content):
                return self._read_differently(old)
        return add(self._writer, new, self._replace)

    def recording_without_id(
        self, new: Recording, start_is_guess: bool, start_in_name: datetime | None
    ) -> LoadReport:
        origin = self._provenance(new, alone=self._alone)
        start_ms, edited = to_ms(new.started_at), None
        known_ms, items = None if start_is_guess else start_ms, items_of_lines(new.lines)
        if corrected := corrected_by_file(
            self._writer, RecordingRecord, self._source, items, known_ms, alone=self._alone
        ):
            if not self._replace:
                return self._after_correction(corrected, new, has_id=False)
            if stored := corrected.stored:
                start = from_ms(stored.started_ms) if start_is_guess else new.started_at
                new = evolve(
                    new, id=stored.id, started_at=start, timezone=new.timezone or stored.timezone
                )
                origin.note(stored.id, to_ms(start), start_is_guess=start_is_guess)
                return add(self._writer, new, replace=True)
            self._writer.delete(import_records_of(self._writer, corrected.record))
        for found in origin.candidates(start_ms, found_by_phrases(self._writer, _texts(new))):
            stored, was_guess = found.stored, found.source.start_is_guess
            moved = not start_is_guess and stored.started_ms != start_ms
            is_named_alike = start_in_name and to_ms(start_in_name) == stored.started_ms
            if moved and not (found.same_path or was_guess or is_named_alike):
                continue  # the same words on another day
            old = read_recording(self._writer, stored)
            alike = found.source.opening and likeness(old, _texts(new), self._source.text)
            is_same_file = found.same_path or found.text == "same" or alike
            if self._replace and (is_same_file or (moved and _continues(old, new))):
                start = new.started_at if moved else old.started_at
                zone, title = new.timezone or old.timezone, old.title or new.title
                new = evolve(new, id=old.id, started_at=start, timezone=zone, title=title)
                origin.note(old.id, to_ms(start), start_is_guess=start_is_guess and was_guess)
                return add(self._writer, new, replace=True)
            if alike == "same" and len(new.lines) < len(old.lines):  # it had stored repeats
                return self._read_differently(old)
            if report := self._another_state(origin, found, old, new):
                if moved:
                    kept = f"{old.id} keeps its start, {iso_utc(stored.started_ms)}"
                    self._source.warnings.append(f"{kept}; replace=True moves it")
                if report.status != "unchanged" or (alike and old.lines == new.lines):
                    origin.note(old.id, stored.started_ms, start_is_guess=was_guess)
                return report
            if alike == "same":
                return self._read_differently(old)
            if alike or (found.same_path and is_edit(_texts(old), _texts(new))):
                edited = old.id
        if edited:
            raise ConflictError(f"recording {edited} {CHANGED}")
        report = add(self._writer, evolve(new, id=origin.new_id()), replace=False)
        origin.note(report.recording_id, start_ms, start_is_guess=start_is_guess)
        return report

    def _provenance(self, new: Recording, *, alone: bool) -> Provenance[RecordingRecord]:
        return Provenance(self._writer, RecordingRecord, self._source, _pieces(new), alone=alone)

    def _read_differently(self, old: Recording) -> LoadReport:
        self._source.warnings.append(f"{old.id} is read differently now; replace=True corrects it")
        return _unchanged(old)

    def _after_correction(
        self, corrected: Corrected[RecordingRecord], new: Recording, *, has_id: bool
    ) -> LoadReport:
        stored, seen = corrected.stored, corrected.already_read(items_of_lines(new.lines))
        id = stored.id if stored else new.id if has_id else "-"
        notes = self._source.warnings if seen is None or not stored else self._source.skipped
        notes.append(f"{id if stored else 'this recording'} {KEPT}")
        report = LoadReport(recording_id=id, status="unchanged", line_count=len(corrected.kept))
        if seen is None:
            return report
        has_all = seen == len(corrected.kept) + corrected.record.erased
        if stored and has_all and not corrected.record.end_is_touched:
            self._complete_last_line(stored, new.lines[seen - 1])
        if not new.lines[seen:]:
            return report
        rest = evolve(new, lines=new.lines[seen:], title=None)
        if stored:
            rest = evolve(rest, id=id, started_at=from_ms(stored.started_ms))
            report = append(self._writer, stored, rest, None)
        else:
            if not has_id:  # its id must not be made from the words that were erased
                rest = evolve(rest, id=self._provenance(rest, alone=False).new_id())
            report = add(self._writer, rest, replace=False)
        carry_over(self._writer, corrected, stored_recording(self._writer, report.recording_id))
        return report

    def _complete_last_line(self, stored: RecordingRecord, line: Line) -> None:
        *lines, last = self._writer.recording_lines(stored.number, 0)
        if line.text != last.text and line.text.startswith(last.text):
            rewrite_lines(self._writer, stored, [*lines, last._replace(text=line.text)])

    def _another_state(
        self,
        origin: Provenance[RecordingRecord],
        found: Candidate[RecordingRecord],
        old: Recording,
        new: Recording,
    ) -> LoadReport | None:
        """Store what is new if this is the same file, or a longer or shorter state of it."""
        if _continues(old, new) or _continues(new, old):
            return self._extend(found.stored, old, new)
        if not origin.is_as_imported(found.stored, _pieces(old)):
            return None
        # Who speaks is judged from the whole file, so more text can change how its start is read.
        if found.text == "grown":
            return self._store_again(old, new)
        if found.text == "same":
            return self._read_differently(old)
        if found.text == "maybe shorter" and _has_the_words_of(old, new):
            return _unchanged(old)
        return None

    def _extend(self, stored: RecordingRecord, old: Recording, new: Recording) -> LoadReport:
        """Add what `new` has after `old`. It has nothing if it is an earlier state of the file."""
        length = len(old.lines)
        if stored.title is None:  # it was stored by a release that had no titles
            stored = retitle(self._writer, stored, new.title)
        if not _continues(old, new):
            return _unchanged(old)
        if new.lines[:length] != old.lines:  # its last line was cut off in mid-sentence
            return self._store_again(old, new)
        rest = evolve(new, id=old.id, started_at=old.started_at, lines=new.lines[length:])
        return append(self._writer, stored, rest, None)

    def _store_again(self, old: Recording, grown: Recording) -> LoadReport:
        grown = evolve(
            grown, id=old.id, started_at=old.started_at, timezone=old.timezone, title=old.title
        )
        report = add(self._writer, grown, replace=True)
        return evolve(
            report, status="appended", lines_added=max(0, len(grown.lines) - len(old.lines))
        )


def _continues(earlier: Recording, later: Recording) -> bool:
    """Whether `later` is `earlier`, perhaps with more at its end."""
    length = len(earlier.lines)
    if length > len(later.lines) or earlier.lines[:-1] != later.lines[: max(0, length - 1)]:
        return False
    labels = {line.speaker for line in earlier.lines}

    def of_those(given: Mapping[str, object]) -> dict[str, object]:
        return {label: value for label, value in given.items() if label in labels}

    return (
        of_those(earlier.names) == of_those(later.names)
        and of_those(earlier.voiceprints) == of_those(later.voiceprints)
        and all(
            (old.start, old.speaker) == (new.start, new.speaker) and new.text.startswith(old.text)
            for old, new in zip(earlier.lines[-1:], later.lines[length - 1 :], strict=False)
        )
    )


def _has_the_words_of(longer: Recording, shorter: Recording) -> bool:
    """Whether its first lines are the other's, though a name may have been read as words in one."""
    return len(longer.lines) >= len(shorter.lines) and all(
        ours.start == theirs.start and (ours.text in theirs.text or theirs.text in ours.text)
        for ours, theirs in zip(longer.lines, shorter.lines, strict=False)
    )


def _unchanged(old: Recording) -> LoadReport:
    return LoadReport(recording_id=old.id, status="unchanged", line_count=len(old.lines))


def _pieces(recording: Recording) -> list[str]:
    return [f"{line.start} {line.text}" for line in recording.lines]


def _texts(recording: Recording) -> list[str]:
    return [line.text for line in recording.lines]
