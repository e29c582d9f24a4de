"""`sync`: importing what is new in some folders.

The vault remembers each file's size and time of change, so a sync with nothing to do only lists the
folders. For a log it also has a bookmark, which is committed together with the messages before it.
Files are read outside any transaction, and their steps are stored a few megabytes at a time.
"""

import json
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from attrs import asdict, define, evolve, frozen

from hemory._chats.storing import rewrite_in_order_of_time
from hemory._importers.agent_folders import agent_folders
from hemory._importers.contents import PACKED_ENDINGS, POSSIBLE_ENDINGS, TRANSCRIPT_ENDINGS
from hemory._importers.folders import walk
from hemory._importers.run import FileImport, Options, Step
from hemory._importers.transcript import Bookmark, NotATranscriptError
from hemory._storage.files import read_path
from hemory._storage.marks import mark_of
from hemory._storage.polite import PoliteWriter
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import (
    ConversationRecord,
    FeedRecord,
    RecordingRecord,
    SyncedFileRecord,
    TranscriptRecord,
)
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.reports import SyncReport
from hemory._values.text import quoted
from hemory._vault import Vault

_BATCH_BYTES = 8 * 2**20  # of logs, which take about a second to store
_BYTES_OF_ANY_STEP = 5_000
_ENDINGS = TRANSCRIPT_ENDINGS + POSSIBLE_ENDINGS + PACKED_ENDINGS
_LOG_ENDINGS = (".jsonl", ".jsonl.zst")
_NAMES_A_PARENT = re.compile(rb'"(?:forkedFrom|forked_from_id|parentSession)": ?["{]')


@frozen
class Place:
    folder: str
    format: str | None = None  # if it is the folder of that program

    def wants(self, name: str) -> bool:
        if self.format is None:
            return name.lower().endswith(_ENDINGS)
        return name.endswith(_LOG_ENDINGS) or (
            self.format == "gemini-cli" and name.endswith(".json")
        )


def places_to_sync(folders: Iterable[str | os.PathLike[str]] | None) -> list[Place]:
    if folders is None:
        known = ((format, path) for format, path in agent_folders() if os.path.isdir(path))
        return [Place(os.path.abspath(path), format) for format, path in known]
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


@define
class _File:
    """A file that is new or has changed, and how its import stands."""

    path: str
    status: os.stat_result
    record: SyncedFileRecord  # as it is to be stored at the end
    work: FileImport
    is_transcript: bool = True
    failure: str | None = None

    def order(self) -> tuple[bool, int, str]:
        """The oldest is first, but forks are last, so that a shared past stays with the parent."""
        is_fork = False
        with suppress(OSError):
            if self.path.endswith(".jsonl") and not self.record.bookmark:
                with open(self.path, "rb") as stream:
                    is_fork = bool(_NAMES_A_PARENT.search(stream.read(1 << 15)))
        return is_fork, self.status.st_mtime_ns, self.path


class Syncer:
    """Syncs any number of times. It tries a file that failed again only when that has changed."""

    def __init__(self, vault: Vault, options: Options) -> None:
        self._vault = vault
        self._options = options
        self._failed: dict[str, str] = {}  # the stamp that each path had then

    def run(
        self, places: Sequence[Place], progress: Callable[[int, int], object] | None = None
    ) -> SyncReport:
        unreadable: list[OSError] = []
        found, files = self._changed_files(places, unreadable)
        files.sort(key=_File.order)
        total, done = sum(file.status.st_size for file in files), 0
        polite = PoliteWriter(self._vault)
        for batch in _batches(files):
            with polite.write() as writer:
                for file, step in batch:
                    _take(writer, file, step)
            done += sum(file.status.st_size for file, step in batch if step is None)
            last = batch[-1][1]
            of_this_log = last.bookmark.offset if last and last.bookmark else 0
            if progress:
                progress(min(total, done + of_this_log), total)
        if len(chats := {id for file in files for id in file.work.chats_written}) > 1:
            with polite.write() as writer:
                rewrite_in_order_of_time(writer, chats)

        self._failed |= {file.path: file.record.stamp for file in files if file.failure}
        failures = [file.failure for file in files if file.failure]
        for error in unreadable:
            if not isinstance(error, FileNotFoundError) and error.filename not in self._failed:
                self._failed[error.filename] = ""
                failures.append(f"{error.filename}: {error.strerror}")
        imports = (file.work.report() for file in files if file.is_transcript and not file.failure)
        return SyncReport(found=found, imports=tuple(imports), failures=tuple(failures))

    def _changed_files(
        self, places: Sequence[Place], unreadable: list[OSError]
    ) -> tuple[dict[str, int], list[_File]]:
        with self._vault.read() as reader:
            known = {each.number: each for each in reader.all(SyncedFileRecord)}
        found, changed = dict.fromkeys((place.folder for place in places), 0), {}
        for place in dict.fromkeys(places):
            for path, status in _regular_files(place, unreadable):
                found[place.folder] += 1
                number, stamp = mark_of(path), f"{status.st_size} {status.st_mtime_ns}"
                before = known.get(number)
                is_known = before and before.stamp in (stamp, str(status.st_mtime_ns))
                if not is_known and stamp != self._failed.get(path):
                    record = SyncedFileRecord(number, stamp, before.bookmark if before else None)
                    work = FileImport(self._vault, path, self._options)
                    changed[path] = _File(path, status, record, work)
        return found, list(changed.values())


def _regular_files(place: Place, unreadable: list[OSError]) -> Iterator[tuple[str, os.stat_result]]:
    for entry, is_account_file in walk(place.folder, unreadable):
        if place.wants(entry.name) and not is_account_file:
            try:
                status = entry.stat()
            except OSError as error:
                unreadable.append(error)
                continue
            if stat.S_ISREG(status.st_mode):
                yield entry.path, status


def _batches(files: Iterable[_File]) -> Iterator[list[tuple[_File, Step | None]]]:
    """Gather the steps of all files. Those of each file end with None."""
    batch: list[tuple[_File, Step | None]] = []
    size = 0
    for file in files:
        for step in chain(_steps(file), [None]):
            batch.append((file, step))
            size += _BYTES_OF_ANY_STEP + (step.size if step else 0)
            if size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _steps(file: _File) -> Iterator[Step]:
    stored = file.record.bookmark
    file.record = evolve(file.record, bookmark=None)
    try:
        with file.work.naming_errors():
            yield from file.work.steps(Bookmark(**json.loads(stored)) if stored else None)
    except NotATranscriptError:
        file.is_transcript = False
    except InvalidInputError as error:
        file.is_transcript = os.path.exists(file.path)  # a log may be deleted at any moment
        file.failure = str(error) if file.is_transcript else None


def _take(writer: VaultWriter, file: _File, step: Step | None) -> None:
    if step is None:
        if not file.failure:
            writer.put([file.record])
        _note_feeds(writer, file)
        return
    try:
        with file.work.naming_errors():
            step.store(writer)
    except (InvalidInputError, ConflictError) as error:  # a step that is refused writes nothing
        file.failure = file.failure or str(error)
    if step.bookmark and not file.failure:
        file.record = evolve(file.record, bookmark=json.dumps(asdict(step.bookmark)))
        writer.put([evolve(file.record, stamp="")])


def _note_feeds(writer: VaultWriter, file: _File) -> None:
    report = file.work.report()
    found: list[TranscriptRecord] = [
        *writer.find(RecordingRecord, "id", [r.recording_id for r in report.recordings]),
        *writer.find(ConversationRecord, "id", report.conversations),
    ]
    number = file.record.number
    writer.put(
        FeedRecord(mark_of(str(number), str(each.number)), each.number, number) for each in found
    )
