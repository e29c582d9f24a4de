"""Importing one file, from its path to its report, and choosing the order of many files.

`FileImport` joins the stages. It gets the file's *steps* from `preparing` (one recording, one chat
or one part of a log each), stores them, and tallies what happened. Its caller chooses the
transactions: `run_import` stores all of a file's steps in one, and a sync a few at a time.

The rest serves imports of many files, where one bad file must not stop the others.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, TypeVar

from attrs import evolve, frozen

from hemory._chats.chat_storage import rewrite_in_order_of_time
from hemory._core.credentials import redacted
from hemory._core.errors import ConflictError, InvalidInputError, import_advice, option
from hemory._core.results import ImportReport, LoadReport, Status
from hemory._core.system import is_file_of, read_path
from hemory._importers.contents import TRANSCRIPT_ENDINGS, Content, walk
from hemory._importers.log_store import PartWriter
from hemory._importers.origins import free_id
from hemory._importers.parsed import Bookmark, Chat, LogPart, NotATranscriptError
from hemory._importers.preparing import FileReader, Options, Step
from hemory._importers.store import Incoming, store_chat, store_recording
from hemory._importers.unchanged import KnownFile
from hemory._storage.details import edited
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import ConversationRecord, RecordingRecord, TranscriptRecord
from hemory._storage.transactions import writing
from hemory._vault import Vault


def run_import(
    vault: Vault, path: str | os.PathLike[str] | Content, options: Options
) -> ImportReport:
    """Do the work of `import_file` and `import_data`."""
    file = FileImport(vault, path, options)
    with file.naming_errors(), closing(file.steps()) as steps:
        known = KnownFile(file.file, options)
        with vault.read() as reader:
            unchanged = known.report_if_unchanged(reader, file.shown)
        if unchanged:
            with writing(vault):  # a read-only vault refuses this import as it does any other
                return unchanged
        first = list(islice(steps, 1))  # most files are read whole here, before any lock is taken
        with writing(vault) as writer:
            for step in chain(first, steps):
                file.store(writer, step)
            if options.title:
                file.give_title(writer, options.title)
            if len(file.chats_written) > 1:
                rewrite_in_order_of_time(writer, file.chats_written)
            report = file.report()
            if not file.has_lasting_warnings:
                known.remember(writer, report)
    return report


class FileImport:
    """The import of one file. Pass each of `steps()` to `store`, and then call `report`."""

    def __init__(
        self, vault: Vault, path: str | os.PathLike[str] | Content, options: Options
    ) -> None:
        self._vault, self._options = vault, options
        self.file = path if isinstance(path, Content) else read_path(path)
        # For messages: the path as the caller wrote it.
        self.shown = os.fspath(path.path if isinstance(path, Content) else path)
        self.reader = FileReader(self.file, options)
        # The ids of the conversations that changed, each with when the file says it was written.
        self.chats_written: dict[str, int | None] = {}
        self._recordings: list[LoadReport] = []
        self._conversations: dict[str, Status] = {}
        self._redactions: Counter[str] = Counter()
        self._held_back = 0
        self._transcripts_seen: set[object] = set()  # counted only if the caller gave an id
        self._new_ids: dict[str, str] = {}  # with `as_new`: a log's id -> the id to store it under
        self._first_warnings = 0  # about guesses, which only the import that adds a recording gives

    @property
    def has_lasting_warnings(self) -> bool:
        """Whether importing the file again would give any warning."""
        count = sum(len(notes.warnings) for notes in self.reader.notes.values())
        return count > self._first_warnings

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Prefix errors with the file's name, and turn an `OSError` into `InvalidInputError`."""
        try:
            yield
        except OSError as error:
            raise InvalidInputError(f"{self.shown}: {error.strerror or error}") from error
        except (InvalidInputError, ConflictError) as error:
            raise type(error)(f"{self.shown}: {error}") from None

    def steps(self, bookmark: tuple[str, Any] | None = None) -> Generator[Step, None, None]:
        """Read the file, resuming at `bookmark` if a sync saved one. See `FileReader.steps`."""
        if isinstance(self.file, Content):
            return self.reader.steps()
        if not self.file.is_file():
            problem = "this is not a regular file" if self.file.exists() else "no such file"
            raise InvalidInputError(problem)
        # Refuse the vault's own files: opening and closing one would drop SQLite's locks on it.
        own = getattr(self._vault, "path", None)
        if isinstance(own, Path) and is_file_of(own, self.file):
            raise NotATranscriptError("this is the vault itself")
        return self.reader.steps(bookmark)

    def store(self, writer: VaultWriter, step: Step) -> Collection[int]:
        """Store one step, and return the numbers of the transcripts that now hold its content."""
        content = self._with_callers_id(step.content)
        intent, redactions = self._options.intent, step.redactions
        if isinstance(content, Incoming):
            return [self._store_recording(writer, content, step)]
        if isinstance(content, Chat):
            stored = store_chat(writer, content, step.origin, intent, self._options.id)
            written_ms = None
        elif isinstance(content, LogPart):
            if intent.as_new:
                if content.id not in self._new_ids:
                    self._new_ids[content.id] = free_id(writer, ConversationRecord, content.id)
                content = evolve(content, id=self._new_ids[content.id])
            stored, redactions = PartWriter(writer, content, intent, self._options.redact).store()
            written_ms = content.written_ms
        else:
            return []
        self._held_back += stored.held_back
        # A log comes in many parts, and the first that changes anything gives the status.
        if stored.status and self._conversations.get(stored.id, "unchanged") == "unchanged":
            self._conversations[stored.id] = stored.status
        if stored.status not in (None, "unchanged"):
            self._redactions += redactions
            self.chats_written[stored.id] = written_ms
        return stored.numbers

    def give_title(self, writer: VaultWriter, title: str) -> None:
        """Set the title of the file's one transcript, as `edit_transcript` would."""
        stored: list[TranscriptRecord] = [
            *writer.find(RecordingRecord, "id", [each.recording_id for each in self._recordings]),
            *writer.find(ConversationRecord, "id", self._conversations),
        ]
        if len(stored) > 1:
            raise InvalidInputError("title is for one transcript, and this file has several")
        writer.put(edited(each, None, title=title) for each in stored)

    def report(self) -> ImportReport:
        def gathered(kind: str) -> tuple[str, ...]:
            """Collect one kind of note, from the file or from each member of a zip."""
            return tuple(
                redacted(f"{member}: {note}" if member else note)  # a note may quote the file
                for member, notes in self.reader.notes.items()
                for note in getattr(notes, kind)
            )

        is_empty = self.reader.is_empty and self.reader.format  # else it was not read at all
        empty = ("there is no speech and no message in it",) if is_empty else ()
        return ImportReport(
            path=self.shown,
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

    def _with_callers_id(self, content: Incoming | Chat | LogPart | Bookmark) -> object:
        """Apply the option `id`, which then alone decides which transcript the content belongs to.

        So a log's turns lose their `shared` ids, which would match them to copies in other
        conversations. A `Chat` has no field for an id, so the id is passed to `store_chat` instead.
        """
        id = self._options.id
        if id is None or isinstance(content, Bookmark):
            return content
        # The parts of one log are one transcript. Any other step is a transcript of its own.
        seen = self._transcripts_seen
        seen.add(content.id if isinstance(content, LogPart) else len(seen))
        if len(seen) > 1:
            raise InvalidInputError("id is for one transcript, and this file has several")
        if isinstance(content, Incoming):
            recording = evolve(content.recording, id=id)
            return evolve(content, recording=recording, has_id=True, id_was_given=True)
        if isinstance(content, LogPart):
            return evolve(content, id=id, turns=[evolve(each, shared=()) for each in content.turns])
        return content

    def _store_recording(self, writer: VaultWriter, incoming: Incoming, step: Step) -> int:
        """Store a recording, add it to the report, and return its number."""
        try:
            report, number, differs = store_recording(
                writer, incoming, step.origin, self._options.intent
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
            self._first_warnings += len(step.guesses.warnings)
        if differs:
            advice = import_advice(f"{option('replace', True)} takes those")
            step.notes.warnings.append(
                f"{report.recording_id} stays as it was stored, though the file gives other lines "
                f"now; {advice}"
            )
        return number


# Importing files and folders, where one bad file does not stop the rest.


@frozen
class Found:
    """A file that the user named, or that lies in a folder that the user named."""

    path: Path
    expected: bool  # if False, a file that is not a transcript is passed over and does not fail
    is_extra: bool = False  # a chat export's account data or uploaded file, which is never read


@frozen
class NotImported:
    """Why a file was not imported. One that is "passed over" is unrelated, and no failure."""

    verdict: Literal["failed", "passed over"]
    reason: str


def files_in(paths: Iterable[Path]) -> Iterator[Found]:
    """Yield each path that is no folder, and all the files below each that is one.

    A folder that cannot be listed is yielded as if it were a file, so that it is reported as
    failed.
    """
    for path in paths:
        if not os.path.isdir(path):
            yield Found(path, expected=True)
            continue
        unreadable: list[OSError] = []
        for entry, is_extra in walk(str(path), unreadable):
            expected = entry.name.lower().endswith(TRANSCRIPT_ENDINGS)
            if expected or os.path.isfile(entry):
                yield Found(Path(entry.path), expected, is_extra)
        yield from (Found(Path(error.filename), expected=True) for error in unreadable)


def try_import(vault: Vault, file: Found, options: Options) -> ImportReport | NotImported:
    """Import a file, or return why it was not imported.

    A `VaultError` is still raised, since it would fail every file that follows.
    """
    if file.is_extra:
        return NotImported("passed over", f"{file.path}: it only came with the export")
    try:
        return run_import(vault, file.path, options)
    except (InvalidInputError, ConflictError) as error:
        unrelated = isinstance(error, NotATranscriptError) and not file.expected
        return NotImported("passed over" if unrelated else "failed", str(error))


# Importing a log before its forks: the sessions that were branched from it.

T = TypeVar("T")

_NAMES_A_PARENT = re.compile(rb'"(?:forkedFrom|forked_from_id|parentSession)": ?["{]')
_FIRST_ID = re.compile(rb'"uuid": ?"([^"]{1,100})"')
_START = re.compile(rb'"(?:creationDate|sessionId)": ?"?(\d{13})(?!\d)')  # of VS Code and of Cline
_HEAD_BYTES = 1 << 15  # how much of a log's opening is searched for those patterns


def parents_first(
    files: Iterable[T], path_of: Callable[[T], str | None], options: Options
) -> list[T]:
    """Move the logs that are forks to the end, and keep the order of the other files.

    A fork begins with a copy of its parent's messages. Those are stored only once, with the log
    that is imported first, which should be the parent. `path_of` returns None for a file that need
    not be looked at.

    Most programs name the parent in a fork. Claude Code's `--fork-session` does not: it copies the
    rows with their ids and times. So logs that open with the same id are compared at the first turn
    where their times differ. A fork copies all of its parent's turns so far and then adds one, so
    the parent is the log whose turn there is later, or which has already ended. The chats of VS
    Code and Cline are put in the order in which they began.
    """
    files = list(files)
    ranks = [0] * len(files)  # a file with a higher rank is imported later
    families: defaultdict[bytes, dict[int, str]] = defaultdict(dict)  # paths, by first id and index
    for index, path in enumerate(map(path_of, files)):
        with suppress(OSError):
            if path and {".json", ".jsonl"} & {*Path(path).suffixes} and Path(path).is_file():
                with open(path, "rb") as stream:
                    head = stream.read(_HEAD_BYTES)
                if _NAMES_A_PARENT.search(head):
                    ranks[index] = len(files)
                elif start := _START.search(head):
                    ranks[index] = int(start[1])
                elif ".jsonl" in Path(path).suffixes and (first_id := _FIRST_ID.search(head)):
                    families[first_id[1]][index] = path
    for family in families.values():
        if len(family) > 1:
            by_age = sorted(
                (_negated_times(path, options), index) for index, path in family.items()
            )
            for rank, (_, index) in enumerate(by_age):
                ranks[index] = rank
    return [files[index] for index in sorted(range(len(files)), key=lambda index: ranks[index])]


def _negated_times(path: str, options: Options) -> list[int]:
    """Return the negated time of each turn of a log, so that a parent sorts before its forks."""
    times: list[int] = []
    with suppress(OSError, InvalidInputError):
        for step in FileReader(Path(path), options).steps():
            if isinstance(step.content, LogPart):
                times += (-(turn.ms or 0) for turn in step.content.turns)
    return times
