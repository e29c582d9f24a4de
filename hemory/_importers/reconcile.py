"""Storing what a file holds, given what earlier imports stored. docs/importing.md has the cases."""

from collections.abc import Mapping

from attrs import evolve

from hemory._chats.conversations import find_conversation, read_messages, save_messages
from hemory._chats.history import relation
from hemory._chats.messages import compact_json, encode_messages, message_text
from hemory._importers import provenance
from hemory._importers.source import Source
from hemory._importers.transcript import Chat
from hemory._recordings.loading import Cleaned, add, append
from hemory._recordings.reading import read_recording
from hemory._storage.lookup import find_one
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import RecordingRecord
from hemory._values.errors import ConflictError
from hemory._values.instants import iso_utc, to_ms
from hemory._values.names import read_conversation_id
from hemory._values.recording import Recording
from hemory._values.reports import LoadReport, Status

_CHANGED = "has changed since it was imported; pass replace=True to store the new version"


class Reconciler:
    def __init__(self, writer: VaultWriter, source: Source, replace: bool, *, alone: bool) -> None:
        self._writer = writer
        self._source = source
        self._replace = replace
        self._alone = alone  # in a file of several, the path does not say which one was edited

    def recording_with_id(self, new: Recording) -> LoadReport:
        stored = find_one(self._writer, RecordingRecord, "id", new.id)
        if stored and not self._replace:
            old, content = read_recording(self._writer, stored), Cleaned.of(new).content
            same_start = old.started_at == new.started_at and new.timezone in (None, old.timezone)
            if same_start and (_continues(old, content) or _continues(content, old)):
                return self._extend(stored, old, content)
        return add(self._writer, new, self._replace)

    def recording_without_id(self, new: Recording, *, start_is_guess: bool) -> LoadReport:
        origin = provenance.of_recording(self._writer, self._source.path, new)
        edited = None
        for known, stored, same_path in origin.candidates(by_path=self._alone):
            moved = not start_is_guess and stored.started_ms != to_ms(new.started_at)
            if moved and not (same_path or known.start_is_guess):
                continue  # the same words on another day
            old = read_recording(self._writer, stored)
            if self._replace and (same_path or (moved and _continues(old, new))):
                start = new.started_at if moved else old.started_at
                new = evolve(
                    new, id=old.id, started_at=start, timezone=new.timezone or old.timezone
                )
                origin.note(old.id, start_is_guess=start_is_guess and known.start_is_guess)
                return add(self._writer, new, replace=True)
            if _continues(old, new) or _continues(new, old):
                if moved:
                    kept = f"{old.id} keeps its start, {iso_utc(stored.started_ms)}"
                    self._source.warnings.append(f"{kept}; replace=True moves it")
                report = self._extend(stored, old, new)
                if report.status != "unchanged":
                    origin.note(old.id, start_is_guess=known.start_is_guess)
                return report
            if same_path and provenance.is_edit(_texts(old), _texts(new)):
                edited = old.id
        if edited:
            raise ConflictError(f"recording {edited} {_CHANGED}")
        report = add(self._writer, evolve(new, id=origin.new_id()), replace=False)
        origin.note(report.recording_id, start_is_guess=start_is_guess)
        return report

    def chat(self, chat: Chat) -> tuple[str, Status]:
        bodies = encode_messages(chat.messages)
        if chat.id is not None:
            id = read_conversation_id(chat.id)
            status = self._store_chat(id, chat, bodies, may_replace=self._replace)
            if status is None:
                # One edited conversation must not hold up the rest of an export.
                self._source.warnings.append(f"conversation {id} {_CHANGED}")
            return id, status or "unchanged"

        origin = provenance.of_chat(self._writer, self._source.path, chat.messages)
        edited = None
        for _, stored, same_path in origin.candidates(by_path=self._alone):
            may_replace = self._replace and same_path
            if status := self._store_chat(stored.id, chat, bodies, may_replace=may_replace):
                if status != "unchanged":
                    origin.note(stored.id)
                return stored.id, status
            if same_path:
                old = list(map(message_text, read_messages(self._writer, stored)))
                if provenance.is_edit(old, list(map(message_text, chat.messages))):
                    edited = stored.id
        if edited:
            raise ConflictError(f"conversation {edited} {_CHANGED}")
        save_messages(self._writer, id := origin.new_id(), bodies)
        origin.note(id)
        return id, "added"

    def _store_chat(
        self, id: str, chat: Chat, bodies: list[str], *, may_replace: bool
    ) -> Status | None:
        """Store the chat under this id. Return None if it differs and may not be replaced."""
        stored = find_conversation(self._writer, id)
        old = read_messages(self._writer, stored) if stored else []
        # With sorted keys, since a program may save the same message in another order.
        found = relation(list(map(compact_json, old)), list(map(compact_json, chat.messages)))
        status: Status
        if stored is None:
            status = "added"
        elif found == "longer":
            status = "appended"
        elif found != "same" and may_replace:
            status = "replaced"
        else:
            return None if found == "different" else "unchanged"
        save_messages(self._writer, id, bodies)
        return status

    def _extend(self, stored: RecordingRecord, old: Recording, new: Recording) -> LoadReport:
        """Add what `new` has after `old`. It has nothing if it is an earlier state of the file."""
        new = evolve(new, id=old.id, started_at=old.started_at, timezone=old.timezone)
        length = len(old.lines)
        if not _continues(old, new):
            return LoadReport(recording_id=old.id, status="unchanged", line_count=length)
        if new.lines[:length] == old.lines:
            return append(self._writer, stored, evolve(new, lines=new.lines[length:]), None)
        report = add(self._writer, new, replace=True)  # its last line was cut off mid-sentence
        return evolve(report, status="appended", lines_added=len(new.lines) - length)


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


def _texts(recording: Recording) -> list[str]:
    return [line.text for line in recording.lines]
