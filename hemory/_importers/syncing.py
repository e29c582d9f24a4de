"""`sync`: importing what is new in some folders.

The vault remembers each file's *stamp*, so a sync with nothing to do only lists the folders. It
also has the bookmark that the file's reader last gave, which is committed with the messages before
it.

Files are read outside any transaction, a few megabytes of steps at a time. Those are then stored in
transactions that each end after about half a second, so that other writers never wait for long.
"""

import json
import os
import re
import stat
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from attrs import evolve, frozen

from hemory._chats.chat_storage import rewrite_in_order_of_time
from hemory._chats.messages import length_of
from hemory._core.errors import ConflictError, InvalidInputError
from hemory._core.results import ImportReport, SyncReport
from hemory._core.system import logger, read_path
from hemory._core.text import quoted
from hemory._importers.agents import PROGRAMS
from hemory._importers.agents.programs import Folder
from hemory._importers.contents import (
    DATABASE_ENDINGS,
    PACKED_ENDINGS,
    POSSIBLE_ENDINGS,
    TRANSCRIPT_ENDINGS,
    stamp_of,
    walk,
)
from hemory._importers.file_import import FileImport, parents_first
from hemory._importers.origins import fingerprint_pending
from hemory._importers.parsed import Bookmark, Chat, LogPart, NotATranscriptError
from hemory._importers.preparing import Options, Step
from hemory._importers.store import Arrival
from hemory._storage.protocols import VaultWriter
from hemory._storage.queries import hash_key
from hemory._storage.records import FeedRecord, SourceRecord, SyncedFileRecord
from hemory._storage.transactions import PoliteWriter
from hemory._vault import Vault

_READ_AHEAD = 8 * 2**20  # bytes of memory, about
_TRANSACTION_SECONDS = 0.5
_FILES_AT_A_TIME = 500
_ENDINGS = TRANSCRIPT_ENDINGS + POSSIBLE_ENDINGS + PACKED_ENDINGS + DATABASE_ENDINGS
# The end of a message that recommends an argument of `import_file`, which a sync does not have.
_ADVICE = re.compile(r"; [^;]*\b(?:replace|as_new|started_at|timezone|encoding|format)=[^;]*$")


@frozen
class Place:
    folder: str
    format: str | None = None  # if it is a folder of that program
    layout: Folder | None = None

    def wants(self, name: str) -> bool:
        return (
            bool(re.fullmatch(self.layout.names, name))
            if self.layout
            else name.lower().endswith(_ENDINGS)
        )

    def has_elsewhere(self, path: str) -> bool:
        return bool(self.layout and self.layout.is_elsewhere and self.layout.is_elsewhere(path))


def places_to_sync(folders: Iterable[str | os.PathLike[str]] | None) -> list[Place]:
    if folders is None:
        known = ((name, each) for name, program in PROGRAMS.items() for each in program.folders())
        return [
            Place(os.path.abspath(e.path), name, e) for name, e in known if os.path.isdir(e.path)
        ]
    if isinstance(folders, str | os.PathLike):
        folders = [folders]
    if not isinstance(folders, Iterable):
        raise InvalidInputError(f"folders must be a list of paths; got {quoted(folders)}")
    paths = list(map(read_path, folders))
    for path in paths:
        if not os.path.isdir(path):
            why = (
                "this is no folder; import it instead" if os.path.exists(path) else "no such folder"
            )
            raise InvalidInputError(f"{path}: {why}")
    return [Place(os.path.abspath(path)) for path in paths]


class _Changed(NamedTuple):
    """A file that is new or has changed."""

    modified: int
    path: str
    size: int
    stamp: str
    bookmark: str | None


class Syncer:
    """Syncs any number of times. It tries a file that failed again only when that has changed."""

    def __init__(self, vault: Vault, options: Options) -> None:
        self._vault, self._options = vault, options
        self._polite = PoliteWriter(vault)
        self._failed: dict[str, str] = {}  # the stamp that each path had then

    def run(
        self, places: Sequence[Place], progress: Callable[[int, int], object] | None = None
    ) -> SyncReport:
        found, unreadable = dict.fromkeys((place.folder for place in places), 0), list[OSError]()
        changed = sorted(set(self._changed_files(places, found, unreadable)))
        files = parents_first(changed, lambda f: None if f.bookmark else f.path, self._options)
        if files:
            self._catch_up()
        outcome, total = _Outcome(), sum(file.size for file in files)
        each_file = (_FileSync(self._vault, file, self._options) for file in files)
        steps = ((file, step, _size_of(step)) for file in each_file for step in file.steps())
        waiting: deque[_Waiting] = deque()
        while _read_ahead(steps, waiting):
            with self._polite.write() as writer:
                deadline = time.monotonic() + _TRANSACTION_SECONDS
                while waiting:
                    file, step, _ = waiting.popleft()
                    file.take(writer, step, outcome)
                    if time.monotonic() > deadline:
                        break
            if progress:
                progress(min(total, outcome.done), total)
        if len(outcome.chats_written) > 1:
            with self._polite.write() as writer:
                rewrite_in_order_of_time(writer, outcome.chats_written)

        self._failed |= outcome.failed
        for error in unreadable:
            if not isinstance(error, FileNotFoundError) and error.filename not in self._failed:
                self._failed[error.filename] = ""
                outcome.failures.append(f"{error.filename}: {error.strerror}")
        if files:
            counts = len(files), total, len(outcome.failures)
            logger.info("a sync read %d changed files, of %d bytes; %d failed", *counts)
        return SyncReport(
            found=found, imports=tuple(outcome.imports), failures=tuple(outcome.failures)
        )

    def _changed_files(
        self, places: Sequence[Place], found: dict[str, int], unreadable: list[OSError]
    ) -> Iterator[_Changed]:
        for place in dict.fromkeys(places):
            files = _regular_files(place, unreadable)
            while some := {
                self._options.key_for(each.path): each for each in islice(files, _FILES_AT_A_TIME)
            }:
                found[place.folder] += len(some)
                with self._vault.read() as reader:
                    known = {
                        each.number: each for each in reader.find(SyncedFileRecord, "number", some)
                    }
                for number, file in some.items():
                    before = known.get(number)
                    # An erasure takes the size off the start of a stamp.
                    is_known = before and f" {file.stamp}".endswith(f" {before.stamp}")
                    is_known = is_known or file.stamp == self._failed.get(file.path)
                    if not (is_known or place.has_elsewhere(file.path)):
                        yield file._replace(bookmark=before.bookmark if before else None)

    def _catch_up(self) -> None:
        """After an upgrade or a restore, every transcript's phrases are still to be hashed."""
        with self._vault.read() as reader:
            is_behind = bool(reader.find(SourceRecord, "is_marked", [False]))
        while is_behind:
            with self._polite.write() as writer:
                is_behind = fingerprint_pending(writer, time.monotonic() + _TRANSACTION_SECONDS)


class _Outcome:
    def __init__(self) -> None:
        self.done = 0  # bytes
        self.imports: list[ImportReport] = []
        self.failures: list[str] = []
        self.failed: dict[str, str] = {}  # stamps, by path
        self.chats_written: dict[str, int | None] = {}


class _FileSync:
    """One file on its way into the vault."""

    def __init__(self, vault: Vault, file: _Changed, options: Options) -> None:
        self._file, self._work = file, FileImport(vault, file.path, options)
        self._record = SyncedFileRecord(options.key_for(file.path), "")
        self._is_transcript, self._done = True, 0
        self._read_failure: str | None = None
        self._store_failure: str | None = None

    def steps(self) -> Iterator[Step | None]:
        """They end with None."""
        bookmark = json.loads(self._file.bookmark) if self._file.bookmark else None
        try:
            with self._work.naming_errors():
                yield from self._work.steps(bookmark)
        except NotATranscriptError as error:
            self._is_transcript = self._work.reader.looks_like_a_chat
            why = str(error).removeprefix(f"{self._file.path}: ")
            self._work.reader.notes[None].warnings.append(
                f"it looks like a chat, but was passed over: {why}"
            )
        except InvalidInputError as error:
            self._is_transcript = os.path.exists(self._file.path)  # a log may go at any moment
            self._read_failure = str(error) if self._is_transcript else None
        yield None

    def take(self, writer: VaultWriter, step: Step | None, outcome: _Outcome) -> None:
        if step is None:
            self._finish(writer, outcome)
        elif not isinstance(step.content, Bookmark):
            try:
                with self._work.naming_errors():
                    fed, file = self._work.store(writer, step), self._record.number
            except (InvalidInputError, ConflictError) as error:  # a refused step writes nothing
                self._store_failure = self._store_failure or str(error)
            else:
                writer.put(FeedRecord(hash_key(str(file), str(each)), each, file) for each in fed)
        elif not self._store_failure:
            bookmark = json.dumps([self._work.reader.format, step.content.state])
            self._record = evolve(self._record, bookmark=bookmark)
            writer.put([self._record])
            outcome.done, self._done = (
                outcome.done + step.content.done - self._done,
                step.content.done,
            )

    def _finish(self, writer: VaultWriter, outcome: _Outcome) -> None:
        outcome.done += self._file.size - self._done
        outcome.chats_written |= self._work.chats_written
        if failure := self._store_failure or self._read_failure:
            outcome.failures.append(_for_a_sync(failure))
            outcome.failed[self._file.path] = self._file.stamp
            return
        writer.put([evolve(self._record, stamp=self._file.stamp)])
        if self._is_transcript:
            report = self._work.report()
            guessed, warnings = (
                tuple(map(_for_a_sync, each)) for each in (report.guessed, report.warnings)
            )
            outcome.imports.append(evolve(report, guessed=guessed, warnings=warnings))


def _regular_files(place: Place, unreadable: list[OSError]) -> Iterator[_Changed]:
    for entry, is_extra in walk(
        place.folder, unreadable, place.layout.depth if place.layout else 1_000
    ):
        if place.wants(entry.name) and not is_extra:
            try:
                status = os.stat(entry)  # on Windows, `entry.stat()` is stale for an open file
            except OSError as error:
                unreadable.append(error)
                continue
            if stat.S_ISREG(status.st_mode):
                stamp = stamp_of(entry.path, status)
                yield _Changed(status.st_mtime_ns, entry.path, status.st_size, stamp, None)


_Waiting = tuple[_FileSync, Step | None, int]  # with the step's size


def _read_ahead(steps: Iterator[_Waiting], waiting: deque[_Waiting]) -> bool:
    """Fill the queue, and say whether there is anything in it."""
    size = sum(size for _, _, size in waiting)
    while size < _READ_AHEAD and (following := next(steps, None)):
        waiting.append(following)
        size += following[2]
    return bool(waiting)


def _size_of(step: Step | None) -> int:
    """Estimate the memory that a step takes."""
    match step and step.content:
        case Arrival(recording):
            sizes = [len(line.text) for line in recording.lines]
        case Chat(messages):
            sizes = list(map(length_of, messages))
        case LogPart(turns=turns):
            sizes = [length_of(turn.message) for turn in turns]
        case _:
            sizes = []
    return 5_000 + 500 * len(sizes) + sum(sizes) + (len(step.origin.text) if step else 0)


def _for_a_sync(message: str) -> str:
    return _ADVICE.sub("; importing the file by itself shows how to settle that", message)
