"""One file, from its path to its report.

`import_file` stores all of a file's steps in one transaction, and a sync a few at a time.
"""

import os
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from attrs import evolve

from hemory._chats.storing import rewrite_in_order_of_time
from hemory._importers.files.contents import Content
from hemory._importers.options import Options
from hemory._importers.reading import FileReader, Step
from hemory._importers.store.chats import store_chat
from hemory._importers.store.origins import free_id
from hemory._importers.store.recordings import Arrival, store_recording
from hemory._importers.store.turns import store_part
from hemory._importers.transcript import Bookmark, Chat, LogPart, NotATranscriptError
from hemory._storage.details import edited
from hemory._storage.files import files_of, read_path
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import ConversationRecord, RecordingRecord, TranscriptRecord
from hemory._storage.writing import writing
from hemory._values.credentials import redacted
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.reports import ImportReport, LoadReport, Status
from hemory._vault import Vault


def run_import(
    vault: Vault, path: str | os.PathLike[str] | Content, options: Options
) -> ImportReport:
    """Do the work of `import_file` and `import_data`."""
    file = FileImport(vault, path, options)
    with file.naming_errors(), closing(file.steps()) as steps:
        first = list(islice(steps, 1))  # most files are read whole here, before any lock is taken
        with writing(vault) as writer:
            for step in chain(first, steps):
                file.store(writer, step)
            if options.title:
                file.give_title(writer, options.title)
            if len(file.chats_written) > 1:
                rewrite_in_order_of_time(writer, file.chats_written)
    return file.report()


class FileImport:
    def __init__(
        self, vault: Vault, path: str | os.PathLike[str] | Content, options: Options
    ) -> None:
        self._vault, self._options = vault, options
        self._file = path if isinstance(path, Content) else read_path(path)
        self._shown = os.fspath(path.path if isinstance(path, Content) else path)
        self.reader = FileReader(self._file, options)
        self.chats_written: dict[str, int | None] = {}  # when each was, if its file says
        self._recordings: list[LoadReport] = []
        self._conversations: dict[str, Status] = {}
        self._redactions: Counter[str] = Counter()
        self._held_back = 0
        self._own_ids: set[object] = set()  # of the transcripts that were given the caller's
        self._new_ids: dict[str, str] = {}  # of the logs that are stored as new

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InvalidInputError(f"{self._shown}: {error.strerror or error}") from error
        except (InvalidInputError, ConflictError) as error:
            raise type(error)(f"{self._shown}: {error}") from None

    def steps(self, bookmark: tuple[str, Any] | None = None) -> Generator[Step, None, None]:
        if isinstance(self._file, Content):
            return self.reader.steps()
        if not self._file.is_file():
            problem = "this is not a regular file" if self._file.exists() else "no such file"
            raise InvalidInputError(problem)
        # Even reading the vault's own files would drop this process's locks on them.
        own = getattr(self._vault, "path", None)
        if isinstance(own, Path) and self._file.resolve() in files_of(own):
            raise NotATranscriptError("this is the vault itself")
        return self.reader.steps(bookmark)

    def store(self, writer: VaultWriter, step: Step) -> Collection[int]:
        """Store one step, and give the numbers of the transcripts that have its words."""
        content, intent, found = self._with_id(step.content), self._options.intent, step.redactions
        if isinstance(content, Arrival):
            return [self._store_recording(writer, content, step)]
        if isinstance(content, Chat):
            stored, written_ms = (
                store_chat(writer, content, step.origin, intent, self._options.id),
                None,
            )
        elif isinstance(content, LogPart):
            if intent.as_new:
                if content.id not in self._new_ids:
                    self._new_ids[content.id] = free_id(writer, ConversationRecord, content.id)
                content = evolve(content, id=self._new_ids[content.id])
            stored, found = store_part(writer, content, intent, redact=self._options.redact)
            written_ms = content.written_ms
        else:
            return []
        self._held_back += stored.held_back
        if stored.status and self._conversations.get(stored.id, "unchanged") == "unchanged":
            self._conversations[stored.id] = stored.status
        if stored.status not in (None, "unchanged"):
            self._redactions += found
            self.chats_written[stored.id] = written_ms
        return stored.numbers

    def give_title(self, writer: VaultWriter, title: str) -> None:
        stored: list[TranscriptRecord] = [
            *writer.find(RecordingRecord, "id", [each.recording_id for each in self._recordings]),
            *writer.find(ConversationRecord, "id", self._conversations),
        ]
        if len(stored) > 1:
            raise InvalidInputError("title is for one transcript, and this file has several")
        writer.put(edited(each, None, title=title) for each in stored)

    def report(self) -> ImportReport:
        def gathered(kind: str) -> tuple[str, ...]:
            return tuple(
                redacted(f"{member}: {note}" if member else note)  # it may quote the file
                for member, notes in self.reader.notes.items()
                for note in getattr(notes, kind)
            )

        empty = ("there is no speech and no message in it",) if self.reader.is_empty else ()
        return ImportReport(
            path=self._shown,
            format=self.reader.format,
            encoding=self.reader.encoding,
            recordings=tuple(self._recordings),
            conversations=self._conversations,
            skipped=gathered("skipped"),
            guessed=gathered("guessed"),
            warnings=gathered("warnings") + empty,
            redacted=dict(self._redactions),
            held_back=self._held_back,
        )

    def _with_id(self, content: Arrival | Chat | LogPart | Bookmark) -> object:
        """Put the caller's id, if there is one, in the place of all that would tell which it is."""
        if (id := self._options.id) is None or isinstance(content, Bookmark):
            return content
        self._own_ids.add(content.id if isinstance(content, LogPart) else len(self._own_ids))
        if len(self._own_ids) > 1:
            raise InvalidInputError("id is for one transcript, and this file has several")
        if isinstance(content, Arrival):
            recording = evolve(content.recording, id=id)
            return evolve(content, recording=recording, has_id=True, id_was_given=True)
        if isinstance(content, LogPart):
            return evolve(content, id=id, turns=[evolve(each, shared=()) for each in content.turns])
        return content

    def _store_recording(self, writer: VaultWriter, arrival: Arrival, step: Step) -> int:
        try:
            report, number, differs = store_recording(
                writer, arrival, step.origin, self._options.intent
            )
        except (InvalidInputError, ConflictError) as error:
            raise type(error)(f"{step.where}{error}") from None
        self._recordings.append(report)
        self._held_back += report.lines_held_back
        if report.status != "unchanged":
            self._redactions += step.redactions
        if report.status == "added":
            step.notes.guessed.extend(step.guesses.guessed)
            step.notes.warnings.extend(step.guesses.warnings)
        if differs:
            step.notes.warnings.append(
                f"{report.recording_id} stays as it was stored, though the file gives other lines "
                "now; replace=True takes those"
            )
        return number
