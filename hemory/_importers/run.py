"""One file, from its path to its report.

Reading a file gives *steps*, each of which stores one recording, chat or part of a log.
`import_file` takes all of them in one transaction, and a sync takes a few at a time.
"""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from attrs import evolve, frozen

from hemory._chats.messages import encode_messages
from hemory._chats.shapes.blocks import converted
from hemory._chats.shapes.imported import made_searchable
from hemory._chats.storing import Details, rewrite_in_order_of_time
from hemory._importers import formats
from hemory._importers.assemble import assemble
from hemory._importers.contents import Content, contents_of, opened_if_word
from hemory._importers.logs import read_log, still_holds
from hemory._importers.replies import has_more_pages, with_what_it_names
from hemory._importers.source import Notes, Source
from hemory._importers.start_time import (
    Start,
    as_offsets,
    given_start,
    inferred_start,
    start_in_name,
)
from hemory._importers.store.chats import store_chat
from hemory._importers.store.origins import Origin, free_id
from hemory._importers.store.recordings import Arrival, store_recording
from hemory._importers.store.turns import store_part
from hemory._importers.transcript import Bookmark, Chat, LogPart, NotATranscriptError, Transcript
from hemory._reconciling.verdict import Intent
from hemory._storage.files import files_of, read_path
from hemory._storage.lookup import read_settings
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import ConversationRecord
from hemory._values.credentials import redacted, without_credentials
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.instants import iso_utc, to_ms
from hemory._values.names import as_id
from hemory._values.reports import ImportReport, LoadReport, Status
from hemory._values.text import counted
from hemory._values.zones import load_zone, read_zone_name, zone_names
from hemory._vault import Vault


@frozen
class Options:
    """The arguments of `import_file`, checked."""

    start: datetime | None
    timezone: str | None
    local_zone: tzinfo | None  # in which a time without an offset is read
    format: str | None
    encoding: str | None
    intent: Intent
    redact: bool

    @classmethod
    def read(
        cls,
        vault: Vault,
        started_at: str | datetime | None = None,
        timezone: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        redact: bool | None = True,
        as_new: bool = False,
        is_sync: bool = False,
        local_clock: tzinfo | None = None,
    ) -> Self:
        """Times are read by `local_clock` if no zone has been named."""
        timezone = read_zone_name(timezone)
        with vault.read() as reader:
            zone_name = timezone or read_settings(reader).timezone
        local_zone = load_zone(zone_name) if zone_name in zone_names() else local_clock
        start = None if started_at is None else given_start(started_at, local_zone)
        if replace and as_new:
            raise InvalidInputError("give replace=True or as_new=True, and not both")
        intent = Intent(replace, as_new, is_sync)
        return cls(start, timezone, local_zone, format, encoding, intent, redact is not False)


class Step(NamedTuple):
    store: Callable[[VaultWriter], None]
    size: int  # about how many bytes it writes
    bookmark: Bookmark | None = None


def run_import(vault: Vault, path: str | os.PathLike[str], options: Options) -> ImportReport:
    """Do the work of `import_file`."""
    file = FileImport(vault, path, options)
    with file.naming_errors(), closing(file.steps()) as steps:
        first = list(islice(steps, 1))  # most files are read whole here, before any lock is taken
        with vault.write() as writer:
            for step in chain(first, steps):
                step.store(writer)
            if file.is_archive:
                rewrite_in_order_of_time(writer, file.chats_written)
    return file.report()


class FileImport:
    def __init__(self, vault: Vault, path: str | os.PathLike[str], options: Options) -> None:
        self._vault = vault
        self._file, self._shown = read_path(path), os.fspath(path)
        self._options = options
        self._format = self._encoding = ""
        self._notes: dict[str | None, Notes] = {None: Notes()}  # by the name of a file in a zip
        self._recordings: list[LoadReport] = []
        self._conversations: dict[str, Status] = {}
        self._redactions: Counter[str] = Counter()
        self._is_empty = True
        self._held_back = 0
        self._new_ids: dict[str, str] = {}  # of the logs that are stored as new

    @property
    def is_archive(self) -> bool:
        return len(self._notes) > 1

    @property
    def chats_written(self) -> list[str]:
        return [id for id, status in self._conversations.items() if status != "unchanged"]

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InvalidInputError(f"{self._shown}: {error.strerror or error}") from error
        except (InvalidInputError, ConflictError) as error:
            raise type(error)(f"{self._shown}: {error}") from None

    def steps(self, bookmark: Bookmark | None = None) -> Generator[Step, None, None]:
        """Read the file. A log is read from the bookmark, if that still holds."""
        _require_regular_file(self._vault, self._file)
        with ExitStack() as stack:
            contents, others = contents_of(self._file, stack)
            if contents and contents[0].member is None:
                yield from self._steps_of(contents[0], bookmark)
            else:
                yield from self._steps_of_archive(contents, others, stack)

    def report(self) -> ImportReport:
        def gathered(kind: str) -> tuple[str, ...]:
            return tuple(
                f"{member}: {note}" if member else note
                for member, notes in self._notes.items()
                for note in getattr(notes, kind)
            )

        empty = ("there is no speech and no message in it",) if self._is_empty else ()
        return ImportReport(
            path=self._shown,
            format=self._format,
            encoding=self._encoding,
            recordings=tuple(self._recordings),
            conversations=self._conversations,
            skipped=gathered("skipped"),
            guessed=gathered("guessed"),
            warnings=gathered("warnings") + empty,
            redacted=dict(self._redactions),
            held_back=self._held_back,
        )

    def _steps_of_archive(
        self, contents: list[Content], others: int, stack: ExitStack
    ) -> Iterator[Step]:
        """A file in a zip that cannot be read costs only itself, unless none can be."""
        problems = []
        for content in contents:
            try:
                yield from self._steps_of(opened_if_word(content, stack), None)
            except NotATranscriptError:
                others += 1
            except InvalidInputError as error:
                problems.append(f"{content.member}: {error}")
        if problems and self._is_empty:
            raise InvalidInputError(problems[0])
        if not self._format:
            raise NotATranscriptError("this zip holds no transcript or chat log")
        self._notes[None].warnings.extend(problems)
        if others:
            self._notes[None].skipped.append(f"{counted(others, 'other file')} in the zip")

    def _steps_of(self, content: Content, bookmark: Bookmark | None) -> Iterator[Step]:
        notes = self._notes.setdefault(content.member, Notes())
        source = Source(content, self._options.encoding, notes)
        read: formats.Read
        if bookmark and bookmark.format in formats.LOGS and still_holds(source, bookmark):
            name = bookmark.format
            read = partial(read_log, formats.LOGS[name], bookmark=bookmark)
            self._is_empty = False
        else:
            name, read = formats.choose(source, self._options.format)
        items = iter(read(source))
        first = list(islice(items, 2))
        self._format, self._encoding = self._format or name, self._encoding or source.encoding
        if self._options.start and len(first) > 1 and not isinstance(first[0], Chat | LogPart):
            raise InvalidInputError("started_at is for one recording, and this file has several")
        is_reply = first and isinstance(first[0], Transcript | Chat)
        if is_reply and has_more_pages(source.json_if_read):
            source.warnings.append("this is one page of a longer reply; fetch and import the rest")
        origin = Origin(
            source.path.stem,
            source.real_path,
            content.inode,
            vars(source).get("text", ""),
            0,
            len(first) == 1,
        )
        for ordinal, item in enumerate(chain(first, items)):
            store = partial(self._store, item, source, evolve(origin, ordinal=ordinal))
            self._is_empty &= not (size := _size_of(item))
            yield Step(store, size, item.bookmark if isinstance(item, LogPart) else None)

    def _store(
        self, item: formats.Reading, source: Source, origin: Origin, writer: VaultWriter
    ) -> None:
        intent, found = self._options.intent, Counter[str]()
        if isinstance(item, LogPart):
            if intent.as_new:
                if item.id not in self._new_ids:
                    self._new_ids[item.id] = free_id(writer, ConversationRecord, item.id)
                item = evolve(item, id=self._new_ids[item.id])
            id, status, held_back, found = store_part(
                writer, item, intent, redact=self._options.redact
            )
        elif isinstance(item, Chat):
            messages, title = converted(map(made_searchable, item.messages)), item.title
            if self._options.redact:
                encode_messages(messages)
                messages, title = without_credentials([messages, title], found)
            id, status, held_back = store_chat(
                writer, messages, Details(title, None, item.times), origin, intent
            )
        else:
            self._store_recording(writer, item, source, origin)
            return
        self._held_back += held_back
        if status and self._conversations.get(id, "unchanged") == "unchanged":
            self._conversations[id] = status
        if status != "unchanged":
            self._redactions += found

    def _store_recording(
        self, writer: VaultWriter, item: Any, source: Source, origin: Origin
    ) -> None:
        where, start = "", None
        if isinstance(item, Transcript):
            zone = self._options.local_zone or UTC
            transcript = with_what_it_names(item, source.json_if_read)
            start = self._start_of(source, transcript, zone)
            if transcript.has_times_of_day:
                said, start = as_offsets(transcript.said, start, zone)
                transcript = evolve(transcript, said=said)
            id, title = as_id(transcript.id or "new"), transcript.title or source.path.stem
            recording = assemble(transcript, id, start.at, self._options.timezone, title)
            if not recording.lines:
                if transcript.id:
                    source.skipped.append(f"{transcript.id}, which has no speech")
                return
            in_name = None if start.source == "stated" else start_in_name(source.path.name, zone)
            arrival = Arrival(
                recording,
                bool(transcript.id) and start.source == "stated",
                start.is_guess,
                bool(self._options.start),
                to_ms(in_name) if in_name else None,
            )
        else:
            where, recording = f"{item[0]}: ", item[1]
            if self._options.start or (self._options.timezone and not recording.timezone):
                recording = evolve(
                    recording,
                    started_at=self._options.start or recording.started_at,
                    timezone=recording.timezone or self._options.timezone,
                )
            arrival, origin = Arrival(recording, has_id=True), evolve(origin, text="")
        found = Counter[str]()
        if self._options.redact:
            texts = [redacted(line.text, found) for line in recording.lines]
            title2 = recording.title and redacted(recording.title, found)
            if found:
                lines = [
                    evolve(line, text=text)
                    for line, text in zip(recording.lines, texts, strict=True)
                ]
                arrival = evolve(arrival, recording=evolve(recording, lines=lines, title=title2))
        try:
            report, reads_differently = store_recording(
                writer, arrival, origin, self._options.intent
            )
        except (InvalidInputError, ConflictError) as error:
            raise type(error)(f"{where}{error}") from None
        self._recordings.append(report)
        self._held_back += report.lines_held_back
        if report.status != "unchanged":
            self._redactions += found
        if reads_differently:
            source.warnings.append(
                f"{report.recording_id} is read differently now; replace=True corrects it"
            )
        if start and report.status == "added":
            _note_guesses(source, transcript, start)

    def _start_of(self, source: Source, transcript: Transcript, zone: tzinfo) -> Start:
        stated = self._options.start or transcript.started_at
        if stated is None:
            return inferred_start(source.content, transcript.dated, zone)
        if stated.tzinfo is None:
            stated = stated.replace(tzinfo=zone)
            name = getattr(zone, "key", stated.tzname())
            source.guessed.append(f"the zone of its times, {name}; timezone= names another")
        return Start(stated, "stated")


def _note_guesses(source: Source, transcript: Transcript, start: Start) -> None:
    if start.source == "modified":
        what = (
            "its day was taken from its modification time"
            if transcript.has_times_of_day
            else "its modification time was taken"
        )
        source.warnings.append(
            f"no start time in the file or its name, so {what}, "
            f"{iso_utc(to_ms(start.at))}; started_at= with replace=True corrects it"
        )
    elif start.source != "stated":
        source.guessed.append(f"the start, {start.at.isoformat()}, from {start.source}")
    if transcript.has_times_of_day:
        source.guessed.append("that its times are times of day")
    if untimed := sum(said.start is None for said in transcript.said if said.text.strip()):
        lines = counted(untimed, "line")
        source.guessed.append(f"times for {lines} without one, just after what came before")


def _size_of(item: formats.Reading) -> int:
    """Estimate the bytes that an item takes to store. It is 0 if nothing in it was said."""
    if isinstance(item, LogPart):
        return item.size if item.turns else 0
    if isinstance(item, Chat):
        return 1_000 * len(item.messages)
    if isinstance(item, Transcript):
        return sum(100 for said in item.said if said.text.strip())
    return 100 * (1 + len(item[1].lines))


def _require_regular_file(vault: Vault, path: Path) -> None:
    if not path.is_file():
        raise InvalidInputError("this is not a regular file" if path.exists() else "no such file")
    # Even reading the vault's own files would drop this process's locks on them.
    own = getattr(vault, "path", None)
    if isinstance(own, Path) and path.resolve() in files_of(own):
        raise NotATranscriptError("this is the vault itself")
