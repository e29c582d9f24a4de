"""Storing what a file holds, given what earlier imports stored.

Most files carry no id. They are known again by their content: a `SourceRecord` has a hash of how
the file opened, which survives copying and growing, and a hash of its path, which tells an edit.
"""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from itertools import chain, count, pairwise
from pathlib import Path

from attrs import evolve

from hemory._importers.source import Source
from hemory._importers.transcript import Chat
from hemory._loading.reading import read_recording
from hemory._loading.recordings import Cleaned, add, append
from hemory._storage.conversations import find_conversation, read_messages, save_messages
from hemory._storage.lookup import find_one
from hemory._storage.protocols import R, VaultWriter
from hemory._values.errors import ConflictError
from hemory._values.instants import iso_utc
from hemory._values.messages import compact_json, encode_messages, message_text
from hemory._values.names import as_id, read_conversation_id
from hemory._values.recording import Recording
from hemory._values.records import ConversationRecord, RecordingRecord, SourceRecord
from hemory._values.reports import LoadReport, Status

_CHANGED = "has changed since it was imported; pass replace=True to store the new version"


class Reconciler:
    def __init__(self, writer: VaultWriter, source: Source, replace: bool, *, alone: bool) -> None:
        self._writer = writer
        self._source = source
        self._replace = replace
        self._path = _digest(str(source.path.resolve()))
        self._alone = alone  # in a file of several, the path does not say which one was edited

    def recording_with_id(self, new: Recording) -> LoadReport:
        stored = find_one(self._writer, RecordingRecord, "id", new.id)
        if stored and not self._replace:
            old, content = read_recording(self._writer, stored), Cleaned.of(new).content
            same_start = (old.started_at, old.timezone) == (new.started_at, new.timezone)
            if same_start and (_continues(old, content) or _continues(content, old)):
                return self._extend(stored, old, content)
        return add(self._writer, new, self._replace)

    def recording_without_id(self, new: Recording, *, start_is_guess: bool) -> LoadReport:
        opening = _digest(f"{new.lines[0].start} {new.lines[0].text[:40]}")
        edited = None
        for known, stored in self._candidates(RecordingRecord, opening):
            old, same_path = read_recording(self._writer, stored), self._is_same_file(known)
            other_start = not start_is_guess and old.started_at != new.started_at
            if other_start and not (same_path or known.start_is_guess):
                continue  # the same words on another day
            if self._replace and same_path:
                return self._replace_recording(known, old, new, opening, start_is_guess)
            if _continues(old, new) or _continues(new, old):
                if other_start and self._replace and _continues(old, new):
                    return self._replace_recording(known, old, new, opening, start_is_guess)
                if other_start:
                    self._source.warnings.append(
                        f"{old.id} keeps its start, {iso_utc(stored.started_ms)}; "
                        "replace=True moves it"
                    )
                if known.opening != opening and _continues(old, new):  # its first line has grown
                    self._writer.put([evolve(known, opening=opening)])
                return self._extend(stored, old, new)
            if same_path and _is_edit([ln.text for ln in old.lines], [ln.text for ln in new.lines]):
                edited = old.id
        if edited:
            raise ConflictError(f"recording {edited} {_CHANGED}")
        id = self._new_id(RecordingRecord, compact_json(new.to_dict()["lines"]))
        report = add(self._writer, evolve(new, id=id), replace=False)
        self._note_source(RecordingRecord, id, opening, start_is_guess)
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

        roles = [message.get("role") for message in chat.messages]
        through_first_question = roles.index("user") + 1 if "user" in roles else 1
        opening = _digest(compact_json(chat.messages[:through_first_question]))
        edited = None
        for known, stored in self._candidates(ConversationRecord, opening):
            same_path = self._is_same_file(known)
            may_replace = self._replace and same_path
            if status := self._store_chat(stored.id, chat, bodies, may_replace=may_replace):
                if status == "replaced":
                    self._writer.put([evolve(known, opening=opening)])
                return stored.id, status
            old = map(message_text, read_messages(self._writer, stored))
            if same_path and _is_edit(list(old), list(map(message_text, chat.messages))):
                edited = stored.id
        if edited:
            raise ConflictError(f"conversation {edited} {_CHANGED}")
        id = self._new_id(ConversationRecord, compact_json(chat.messages))
        save_messages(self._writer, id, bodies)
        self._note_source(ConversationRecord, id, opening, start_is_guess=False)
        return id, "added"

    def _store_chat(
        self, id: str, chat: Chat, bodies: list[str], *, may_replace: bool
    ) -> Status | None:
        """None if the stored conversation went another way, and may not be replaced."""
        stored = find_conversation(self._writer, id)
        old = list(map(compact_json, read_messages(self._writer, stored))) if stored else []
        new = list(map(compact_json, chat.messages))
        if stored and (old == new or (old[: len(new)] == new and not may_replace)):
            return "unchanged"
        grown = new[: len(old)] == old
        if not (grown or may_replace):
            return None
        save_messages(self._writer, id, bodies)
        return "added" if stored is None else "appended" if grown else "replaced"

    def _extend(self, stored: RecordingRecord, old: Recording, new: Recording) -> LoadReport:
        """Add what `new` has after `old`. It has nothing if it is an earlier state of the file."""
        new = evolve(new, id=old.id, started_at=old.started_at, timezone=old.timezone)
        if not _continues(old, new):
            return LoadReport(recording_id=old.id, status="unchanged", line_count=len(old.lines))
        if new.lines[: len(old.lines)] == old.lines:
            return append(
                self._writer, stored, evolve(new, lines=new.lines[len(old.lines) :]), None
            )
        report = add(self._writer, new, replace=True)  # its last line was cut off mid-sentence
        return evolve(report, status="appended", lines_added=len(new.lines) - len(old.lines))

    def _replace_recording(
        self, known: SourceRecord, old: Recording, new: Recording, opening: str, is_guess: bool
    ) -> LoadReport:
        is_still_guess = is_guess and known.start_is_guess
        self._writer.put([evolve(known, opening=opening, start_is_guess=is_still_guess)])
        start = old.started_at if is_guess else new.started_at
        new = evolve(new, id=old.id, started_at=start, timezone=new.timezone or old.timezone)
        return add(self._writer, new, replace=True)

    def _is_same_file(self, known: SourceRecord) -> bool:
        return self._alone and known.path == self._path

    def _candidates(self, kind: type[R], opening: str) -> list[tuple[SourceRecord, R]]:
        """What came from this path, latest first, and then from files that opened alike."""
        sources = dict.fromkeys(
            chain(
                reversed(self._writer.find(SourceRecord, "path", [self._path] * self._alone)),
                self._writer.find(SourceRecord, "opening", [opening]),
            )
        )
        found = ((each, find_one(self._writer, kind, "number", each.number)) for each in sources)
        return [(source, stored) for source, stored in found if stored]

    def _new_id(self, kind: type[RecordingRecord | ConversationRecord], content: str) -> str:
        base = f"{_slug(self._source.path)}-{_digest(content)[:6]}"
        ids = chain([base], (f"{base}-{number}" for number in count(2)))
        return next(id for id in ids if not self._writer.find(kind, "id", [id]))

    def _note_source(
        self,
        kind: type[RecordingRecord | ConversationRecord],
        id: str,
        opening: str,
        start_is_guess: bool,
    ) -> None:
        (stored,) = self._writer.find(kind, "id", [id])
        self._writer.put([SourceRecord(stored.number, opening, self._path, start_is_guess)])


def _continues(earlier: Recording, later: Recording) -> bool:
    """Whether `later` is `earlier`, perhaps with more at its end."""
    length = len(earlier.lines)
    if length > len(later.lines) or earlier.lines[:-1] != later.lines[: max(0, length - 1)]:
        return False
    for label in {line.speaker or "" for line in earlier.lines}:
        if any(
            (label in before, before.get(label)) != (label in after, after.get(label))
            for before, after in (
                (earlier.names, later.names),
                (earlier.voiceprints, later.voiceprints),
            )
        ):
            return False
    return all(
        (old.start, old.speaker) == (new.start, new.speaker) and new.text.startswith(old.text)
        for old, new in zip(earlier.lines[-1:], later.lines[length - 1 :], strict=False)
    )


def _is_edit(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether most of the wording is shared, so that this is no other file saved over the first."""
    before, after = (
        Counter(pairwise(re.findall(r"[a-z]+|\w", " ".join(texts).lower()))) for texts in (old, new)
    )
    return 2 * (before & after).total() > max(before.total(), after.total())


def _slug(path: Path) -> str:
    return as_id("-".join(re.findall(r"\w+", path.stem)))[:40].strip("-") or "file"


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]
