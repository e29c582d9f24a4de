"""`sync`: importing what is new in some folders.

The vault remembers each file's *stamp* (its size, inode and modification time), so a sync with
nothing to do only lists the folders. The vault also has the file's last *bookmark*, from which its
reader can resume. A bookmark is committed with the messages before it, and the stamp only at the
end of the file, so an interrupted sync goes on where it stopped.

A file is read as *steps*: one recording, one chat or one part of a log each. A few megabytes of
steps are read at a time, outside any transaction. They are then stored in transactions that each
end after about half a second, so that other writers never wait for long.

Tags and the projects to skip come only from the vault, where `remember` puts them. So a sync that
keeps running in a server follows what a later `hemory sync --skip` was told.
"""

import json
import os
import re
import stat
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from attrs import evolve, frozen

from hemory._chats.chat_storage import rewrite_in_order_of_time
from hemory._chats.messages import length_of
from hemory._core.errors import IS_SYNC, ConflictError, InvalidInputError
from hemory._core.results import ImportReport, SyncReport
from hemory._core.system import logger, read_path
from hemory._core.text import quoted
from hemory._importers.agents import PROGRAMS
from hemory._importers.agents.openclaw import RESET_ARCHIVE
from hemory._importers.agents.programs import Folder
from hemory._importers.contents import (
    ANY_DEPTH,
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
from hemory._importers.store import Incoming
from hemory._storage.protocols import VaultWriter
from hemory._storage.queries import hash_key
from hemory._storage.records import FeedRecord, SourceRecord, SyncedFileRecord
from hemory._storage.sync_settings import SyncSettings, is_noted_as_done, note_progress
from hemory._storage.transactions import PoliteWriter, writing
from hemory._vault import Vault

_READ_AHEAD = 12 * 2**20  # about how many bytes of memory the steps waiting to be stored may take
_TRANSACTION_SECONDS = 0.5
_FILES_AT_A_TIME = 5_000  # whose stamps are looked up in one transaction
_ENDINGS = TRANSCRIPT_ENDINGS + POSSIBLE_ENDINGS + PACKED_ENDINGS + DATABASE_ENDINGS


@frozen
class SyncFolder:
    """A folder to sync. If it is a coding agent's own folder, the other fields describe it."""

    path: str
    format: str | None = None  # the name of the agent's format
    layout: Folder | None = None  # which files of the folder hold chats

    def wants(self, name: str) -> bool:
        """Whether a file of this name is worth opening."""
        if self.layout:
            return bool(re.fullmatch(self.layout.names, name))
        return name.lower().endswith(_ENDINGS) or bool(re.fullmatch(RESET_ARCHIVE, name))

    def program_of(self, name: str) -> str | None:
        """Return the format of the coding agent whose chats a file of this name should hold."""
        if self.format or not name.endswith(DATABASE_ENDINGS):
            return self.format
        return next((format for format in PROGRAMS if name.startswith(format)), None)

    def has_elsewhere(self, path: str) -> bool:
        """Whether the agent keeps this file's chat in another file too, which is read instead."""
        return bool(self.layout and self.layout.is_elsewhere and self.layout.is_elsewhere(path))


Paths = Iterable[str | os.PathLike[str]]


def existing_folders(folders: Paths | None) -> list[str] | None:
    """Check the caller's folders, and make them absolute. None stands for the usual ones."""
    if folders is None:
        return None
    paths = _paths(folders, "folders")
    for path in paths:
        if not os.path.isdir(path):
            why = (
                "this is no folder; import it instead" if os.path.exists(path) else "no such folder"
            )
            raise InvalidInputError(f"{path}: {why}")
    return list(map(os.path.abspath, paths))


def _paths(given: Paths, what: str) -> list[Path]:
    if isinstance(given, str | os.PathLike):
        given = [given]
    if not isinstance(given, Iterable):
        raise InvalidInputError(f"{what} must be a list of paths; got {quoted(given)}")
    return list(map(read_path, given))


def remember(
    vault: Vault,
    named: Sequence[str] | None,
    tags: Iterable[str] | None = None,
    skip: Paths | None = None,
    drop: Paths = (),
) -> None:
    """Store what a sync was told, before it reads anything. None keeps the remembered value."""
    given = Options.read(vault, tags=tags, skip=skip)
    dropped = set(map(os.path.abspath, _paths(drop, "drop")))

    def updated(settings: SyncSettings) -> SyncSettings:
        if unknown := dropped - settings.folders.keys():
            raise InvalidInputError(f"{min(unknown)} is not among the folders that are synced")
        kept = {path: its for path, its in settings.folders.items() if path not in dropped}
        return evolve(settings, folders=kept).told(
            named, None if tags is None else given.tags, None if skip is None else given.skip
        )

    with vault.read() as reader:
        before = SyncSettings.of(reader)
    if updated(before) != before:  # most syncs change nothing, and need not wait for a writer
        with writing(vault) as writer:
            updated(SyncSettings.of(writer)).store(writer)


def folders_to_sync(named: Sequence[str] | None, settings: SyncSettings) -> list[SyncFolder]:
    """Give the named folders, or else those of the coding agents and the remembered ones.

    A remembered folder that is missing is passed over, as it may be on a disk that will be back.
    """
    if named is not None:
        return list(map(SyncFolder, named))
    own = [
        SyncFolder(os.path.abspath(layout.path), name, layout)
        for name, program in PROGRAMS.items()
        for layout in program.folders()
    ]
    taken = {folder.path for folder in own}
    remembered = [SyncFolder(path) for path in settings.folders if path not in taken]
    return [folder for folder in own + remembered if os.path.isdir(folder.path)]


class _File(NamedTuple):
    """A file in a synced folder. The first field makes files sort oldest first."""

    modified_ns: int
    path: str
    size: int
    stamp: str
    bookmark: str | None  # as the vault has it: JSON of a format's name and its reader's state
    program: str | None  # see `SyncFolder.program_of`
    options: Options  # with the tags of its folder


class Syncer:
    """Syncs any number of times. A file that failed is tried again only once it has changed."""

    def __init__(self, vault: Vault, options: Options, seconds: float | None = None) -> None:
        self._vault, self._options = vault, options
        self._seconds = seconds or _TRANSACTION_SECONDS  # after which a transaction is committed
        self._polite = PoliteWriter(vault)
        self._failed: dict[str, str] = {}  # by path, the stamp that the file had when it failed

    def run(
        self, named: Sequence[str] | None, progress: Callable[[int, int], object] | None = None
    ) -> SyncReport:
        """Sync some folders once, or with None the usual ones.

        `progress` is called after each transaction, with bytes done and to do.
        """
        token = IS_SYNC.set(True)
        try:
            return self._run(named, progress)
        finally:
            IS_SYNC.reset(token)

    def _run(
        self, named: Sequence[str] | None, progress: Callable[[int, int], object] | None
    ) -> SyncReport:
        with self._vault.read() as reader:
            settings, is_noted = SyncSettings.of(reader), is_noted_as_done(reader)
        # Syncing a folder of meetings makes the coding agents' chats no fresher.
        notes_progress = named is None or settings.agent_tags is None
        folders = folders_to_sync(named, settings)
        found = {folder.path: 0 for folder in folders}
        unreadable: list[OSError] = []
        listed = self._changed_files(folders, settings, found, unreadable)
        changed = sorted({file.path: file for file in listed}.values())
        # A fork (a log that begins with a copy of another log's messages) is imported after its
        # parent. A log with a bookmark is not checked, since its first messages are stored already.
        files = parents_first(
            changed, lambda file: None if file.bookmark else file.path, self._options
        )
        if files:
            self._fingerprint_backlog()
        outcome, total = _Outcome(), sum(file.size for file in files)
        each_file = (_FileSync(self._vault, file) for file in files)
        steps = (
            _Waiting(file, step, _size_of(step)) for file in each_file for step in file.steps()
        )
        waiting: deque[_Waiting] = deque()
        while _read_ahead(steps, waiting):
            with self._polite.write() as writer:
                if SyncSettings.of(writer).skip != settings.skip:
                    break  # another process was told meanwhile; the next sync reads the rest anew
                deadline = time.monotonic() + self._seconds
                while waiting:
                    file, step, _ = waiting.popleft()
                    file.take(writer, step, outcome)
                    if time.monotonic() > deadline:
                        break
                if notes_progress:
                    note_progress(writer, is_done=outcome.files_done == len(files))
            if progress:
                progress(min(total, outcome.done), total)
        if notes_progress and not (files or is_noted):
            with self._polite.write() as writer:
                note_progress(writer, is_done=True)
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
        self,
        folders: Sequence[SyncFolder],
        settings: SyncSettings,
        found: dict[str, int],
        unreadable: list[OSError],
    ) -> Iterator[_File]:
        """Yield the files that are new or changed, and count all files by folder in `found`."""
        own = [os.path.join(each.path, "") for each in folders if each.layout]

        @cache
        def options_in(directory: str) -> Options:
            is_an_agents = os.path.join(directory, "").startswith(tuple(own))
            tags = settings.tags_in(directory, is_an_agents=is_an_agents)
            return evolve(self._options, tags=tags, skip=settings.skip)

        for folder in dict.fromkeys(folders):
            files = _regular_files(folder, unreadable)
            while batch := list(islice(files, _FILES_AT_A_TIME)):
                found[folder.path] += len(batch)
                options = [options_in(entry.path.removesuffix(entry.name)) for entry, _ in batch]
                keys = [
                    each.key_for(entry.path)
                    for each, (entry, _) in zip(options, batch, strict=True)
                ]
                with self._vault.read() as reader:
                    records = reader.find(SyncedFileRecord, "number", keys)
                    known = {record.number: record for record in records}
                for key, its_options, (entry, status) in zip(keys, options, batch, strict=True):
                    path, before = entry.path, known.get(key)
                    stamp = stamp_of(path, status)
                    # Erasing text from a transcript removes the size from the start of its file's
                    # stored stamp, so only the end of the stamp has to match.
                    if before and (stamp == before.stamp or stamp.endswith(f" {before.stamp}")):
                        continue
                    if stamp != self._failed.get(path) and not folder.has_elsewhere(path):
                        bookmark = before.bookmark if before else None
                        about = stamp, bookmark, folder.program_of(entry.name), its_options
                        yield _File(status.st_mtime_ns, path, status.st_size, *about)

    def _fingerprint_backlog(self) -> None:
        """Compute and store the missing fingerprints, in short transactions.

        A fingerprint is a few hashes of a transcript's phrases, by which an import recognises it.
        After an upgrade or a restore all are missing, and storing the first file would otherwise
        compute them in one long transaction.
        """
        with self._vault.read() as reader:
            is_behind = bool(reader.find(SourceRecord, "is_marked", [False]))
        while is_behind:
            with self._polite.write() as writer:
                is_behind = fingerprint_pending(writer, time.monotonic() + self._seconds)


class _Outcome:
    """What one run has done so far, over all its files."""

    def __init__(self) -> None:
        self.done = 0  # bytes
        self.files_done = 0
        self.imports: list[ImportReport] = []
        self.failures: list[str] = []
        self.failed: dict[str, str] = {}  # stamps, by path
        self.chats_written: dict[str, int | None] = {}  # merged from each `FileImport`


class _FileSync:
    """One file on its way into the vault.

    Reading runs ahead of storing. So `steps` only notes an error, and that is reported when `take`
    reaches the end of the file, after the steps before the error have been stored.
    """

    def __init__(self, vault: Vault, file: _File) -> None:
        self._file, options = file, file.options
        self._import = FileImport(vault, file.path, options)
        self._record = SyncedFileRecord(options.key_for(file.path), "")  # no stamp until the end
        self._is_reported = True  # false for a file that is unrelated, or has gone
        self._is_unknown_database = False  # a coding agent's, with no table that we can read
        self._done = 0  # bytes
        self._read_failure: str | None = None
        self._store_failure: str | None = None

    def steps(self) -> Iterator[Step | None]:
        """Yield the file's steps, and then None for its end."""
        try:
            with self._import.naming_errors():
                yield from self._steps_if_transcript()
        except InvalidInputError as error:
            self._is_reported = os.path.exists(self._file.path)  # a log may go at any moment
            self._read_failure = str(error) if self._is_reported else None
        yield None

    def _steps_if_transcript(self) -> Iterator[Step]:
        """Pass over a file of no known format, with a warning if it may hold a chat.

        Coding agents often change their formats, which must not look as if there were no news.
        """
        bookmark = json.loads(self._file.bookmark) if self._file.bookmark else None
        try:
            yield from self._import.steps(bookmark)
        except NotATranscriptError as error:
            file, reader = self._file, self._import.reader
            if file.program and file.size:
                self._is_unknown_database = file.path.endswith(DATABASE_ENDINGS)
                why = f"{file.program} may have changed its format, since this was passed over"
            else:
                self._is_reported = reader.looks_like_a_chat
                why = "it looks like a chat, but was passed over"
            reader.notes[None].warnings.append(f"{why}: {error}")

    def take(self, writer: VaultWriter, step: Step | None, outcome: _Outcome) -> None:
        """Store a step. Once one is refused, store no more bookmarks, so a retry rereads it."""
        if step is None:
            self._finish(writer, outcome)
        elif not isinstance(step.content, Bookmark):
            self._store(writer, step)
        elif not self._store_failure:
            bookmark = json.dumps([self._import.reader.format, step.content.state])
            self._record = evolve(self._record, bookmark=bookmark)
            writer.put([self._record])
            outcome.done += step.content.done - self._done
            self._done = step.content.done

    def _store(self, writer: VaultWriter, step: Step) -> None:
        """Store a step, and link the file to each transcript that the step belongs to.

        Erasing text from a transcript follows the link to clear the file's size and bookmark.
        """
        try:
            with self._import.naming_errors():
                transcripts = self._import.store(writer, step)
        except (InvalidInputError, ConflictError) as error:  # a refused step writes nothing
            self._store_failure = self._store_failure or str(error)
            return
        file = self._record.number
        writer.put(FeedRecord(hash_key(str(file), str(each)), each, file) for each in transcripts)

    def _finish(self, writer: VaultWriter, outcome: _Outcome) -> None:
        """Report the file, and store its stamp unless the next sync has to read it again."""
        outcome.done += self._file.size - self._done
        outcome.files_done += 1
        outcome.chats_written |= self._import.chats_written
        if failure := self._store_failure or self._read_failure:
            outcome.failures.append(failure)
            outcome.failed[self._file.path] = self._file.stamp
            return
        if self._is_unknown_database:  # it holds all of a program's chats, so every sync warns
            outcome.failed[self._file.path] = self._file.stamp
        elif not self._import.reader.must_read_again:
            writer.put([evolve(self._record, stamp=self._file.stamp)])
        if self._is_reported:
            outcome.imports.append(self._import.report())


def _regular_files(
    folder: SyncFolder, unreadable: list[OSError]
) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
    """Yield the files of a folder that could hold a transcript, each with its status."""
    depth = folder.layout.depth if folder.layout else ANY_DEPTH
    for entry, is_extra in walk(folder.path, unreadable, depth):
        if folder.wants(entry.name) and not is_extra:
            try:
                status = os.stat(entry.path)  # on Windows, `entry.stat()` is stale for an open file
            except OSError as error:
                unreadable.append(error)
                continue
            if stat.S_ISREG(status.st_mode):
                yield entry, status


class _Waiting(NamedTuple):
    """A step that has been read, and is not yet stored."""

    file: _FileSync
    step: Step | None
    size: int  # bytes of memory


def _read_ahead(steps: Iterator[_Waiting], waiting: deque[_Waiting]) -> bool:
    """Fill the queue, and say whether there is anything in it."""
    size = sum(each.size for each in waiting)
    while size < _READ_AHEAD and (following := next(steps, None)):
        waiting.append(following)
        size += following.size
    return bool(waiting)


def _size_of(step: Step | None) -> int:
    """Estimate a step's bytes of memory: its text, and an overhead for itself and for each item."""
    match step and step.content:
        case Incoming(recording):
            sizes = [len(line.text) for line in recording.lines]
        case Chat(messages):
            sizes = list(map(length_of, messages))
        case LogPart(turns=turns):
            sizes = [2 * len(turn.body) for turn in turns]  # the message, and its JSON text
        case _:
            sizes = []
    return 5_000 + 500 * len(sizes) + sum(sizes) + (len(step.origin.text) if step else 0)
