"""One file, from its path to its report.

`import_file` stores all of a file's steps in one transaction, and a sync a few at a time.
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
from hemory._core.errors import ConflictError, InvalidInputError, option
from hemory._core.results import ImportReport, LoadReport, Status
from hemory._core.system import files_of, read_path
from hemory._importers.contents import TRANSCRIPT_ENDINGS, Content, walk
from hemory._importers.log_store import store_part
from hemory._importers.origins import free_id
from hemory._importers.parsed import Bookmark, Chat, LogPart, NotATranscriptError
from hemory._importers.preparing import FileReader, Options, Step
from hemory._importers.store import Arrival, store_chat, store_recording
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
                f"now; {option('replace', True)} takes those"
            )
        return number


# Importing files and folders, where one bad file does not stop the rest.


@frozen
class Found:
    path: Path
    expected: bool  # if not, and it is no transcript, it is passed over and does not fail
    is_extra: bool = False  # an account file or an upload of an export, which is never read


@frozen
class NotImported:
    verdict: Literal["failed", "passed over"]
    reason: str


def files_in(paths: Iterable[Path]) -> Iterator[Found]:
    """Give the files, and those below the folders."""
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
    """A fault of the vault still raises, since it would fail every file that follows."""
    if file.is_extra:
        return NotImported("passed over", f"{file.path}: it only came with the export")
    try:
        return run_import(vault, file.path, options)
    except (InvalidInputError, ConflictError) as error:
        unrelated = isinstance(error, NotATranscriptError) and not file.expected
        return NotImported("passed over" if unrelated else "failed", str(error))


# Putting a parent's log before its forks, so that the past which they share stays with it.
#
# Most programs name the parent in a fork. Claude Code's `--fork-session` does not: it copies the
# rows with their ids and times. But a fork has all that its parent had when it was made, and is
# made in order to say something. So of two logs that open alike, the parent is the one that goes on
# later, or never.

T = TypeVar("T")

_NAMES_A_PARENT = re.compile(rb'"(?:forkedFrom|forked_from_id|parentSession)": ?["{]')
_FIRST_ID = re.compile(rb'"uuid": ?"([^"]{1,100})"')
_HEAD = 1 << 15


def parents_first(
    files: Iterable[T], path_of: Callable[[T], str | None], options: Options
) -> list[T]:
    """Move the forks to the end. A file without a path here is known to be none."""
    files = list(files)
    later: dict[int, int] = {}  # by index, how many turns to wait
    families: defaultdict[bytes, dict[int, str]] = defaultdict(dict)
    for at, path in enumerate(map(path_of, files)):
        with suppress(OSError):
            if path and path.endswith(".jsonl") and Path(path).is_file():
                with open(path, "rb") as stream:
                    head = stream.read(_HEAD)
                if _NAMES_A_PARENT.search(head):
                    later[at] = len(files)
                elif first := _FIRST_ID.search(head):
                    families[first[1]][at] = path
    for family in (each for each in families.values() if len(each) > 1):
        times = {at: _times_turned(path, options) for at, path in family.items()}
        later |= {at: place for place, at in enumerate(sorted(times, key=times.__getitem__))}
    return [files[at] for at in sorted(range(len(files)), key=lambda at: later.get(at, 0))]


def _times_turned(path: str, options: Options) -> list[int]:
    """Give the time of each turn with its sign turned, so that a parent's list sorts first."""
    times: list[int] = []
    with suppress(OSError, InvalidInputError):
        for step in FileReader(Path(path), options).steps():
            if isinstance(step.content, LogPart):
                times += (-(turn.ms or 0) for turn in step.content.turns)
    return times
