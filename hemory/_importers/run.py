"""One file, from its path to its report, in one transaction."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from itertools import chain, islice
from pathlib import Path

from attrs import evolve

from hemory._importers import formats
from hemory._importers.assemble import assemble
from hemory._importers.reconcile import Reconciler
from hemory._importers.source import Source
from hemory._importers.start_time import given_start, start_in_name
from hemory._importers.transcript import Chat, NotATranscriptError, Transcript
from hemory._storage.files import files_of, read_path
from hemory._storage.lookup import read_settings
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.instants import iso_utc, to_ms
from hemory._values.names import as_id
from hemory._values.recording import Recording
from hemory._values.reports import ImportReport, LoadReport, Status
from hemory._values.text import counted
from hemory._values.zones import load_zone, read_zone_name, zone_names
from hemory._vault import Vault


def run_import(
    vault: Vault,
    path: str | os.PathLike[str],
    started_at: str | datetime | None,
    timezone: str | None,
    format: str | None,
    encoding: str | None,
    replace: bool,
    local_clock: tzinfo | None = None,
) -> ImportReport:
    """Do the work of `import_file`. Times are read by `local_clock` if no zone has been named."""
    file = read_path(path)
    timezone = read_zone_name(timezone)
    with vault.read() as reader:
        zone_name = timezone or read_settings(reader).timezone
    local_zone = load_zone(zone_name) if zone_name in zone_names() else local_clock
    start = None if started_at is None else given_start(started_at, local_zone)
    try:
        source = Source(_regular_file(vault, file), encoding)
        name, read = formats.choose(source, format)
        run = _Import(source, start, timezone, local_zone)
        run.store(vault, iter(read(source)), replace)
    except OSError as error:
        raise InvalidInputError(f"{os.fspath(path)}: {error.strerror or error}") from error
    except (InvalidInputError, ConflictError) as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None
    return ImportReport(
        path=os.fspath(path),
        format=name,
        encoding=source.encoding,
        recordings=tuple(run.recordings),
        conversations=run.conversations,
        skipped=tuple(source.skipped),
        guessed=tuple(source.guessed),
        warnings=tuple(source.warnings),
    )


def _regular_file(vault: Vault, path: Path) -> Path:
    if not path.is_file():
        raise InvalidInputError("this is not a regular file" if path.exists() else "no such file")
    # Even reading the vault's own files would drop this process's locks on them.
    own = getattr(vault, "path", None)
    if isinstance(own, Path) and path.resolve() in files_of(own):
        raise NotATranscriptError("this is the vault itself")
    return path


class _Import:
    def __init__(
        self,
        source: Source,
        start: datetime | None,
        timezone: str | None,
        local_zone: tzinfo | None,
    ) -> None:
        self._source = source
        self._start = start
        self._timezone = timezone
        self._local_zone = local_zone
        self.recordings: list[LoadReport] = []
        self.conversations: dict[str, Status] = {}

    def store(self, vault: Vault, items: Iterator[formats.Item], replace: bool) -> None:
        first = list(islice(items, 2))  # most files are read whole here, before any lock is taken
        if self._start and len(first) > 1 and not isinstance(first[0], Chat):
            raise InvalidInputError("started_at is for one recording, and this file has several")
        with vault.write() as writer:
            reconciler = Reconciler(writer, self._source, replace, alone=len(first) == 1)
            for item in chain(first, items):
                if isinstance(item, Chat):
                    self.conversations.update([reconciler.chat(item)])
                elif isinstance(item, Transcript):
                    self._store_transcript(reconciler, item)
                else:
                    self._store_native(reconciler, *item)
        if not (self.recordings or self.conversations):
            self._source.warnings.append("there is no speech and no message in it")

    def _store_native(self, reconciler: Reconciler, where: str, recording: Recording) -> None:
        if self._start or (self._timezone and not recording.timezone):
            start, zone = self._start or recording.started_at, recording.timezone or self._timezone
            recording = evolve(recording, started_at=start, timezone=zone)
        try:
            self.recordings.append(reconciler.recording_with_id(recording))
        except (InvalidInputError, ConflictError) as error:
            raise type(error)(f"{where}: {error}") from None

    def _store_transcript(self, reconciler: Reconciler, transcript: Transcript) -> None:
        source, zone = self._source, self._local_zone or UTC
        stated = self._start or transcript.started_at
        if stated and stated.tzinfo is None:
            stated = stated.replace(tzinfo=zone)
            name = getattr(zone, "key", stated.tzname())
            source.guessed.append(f"the zone of its times, {name}; timezone= names another")
        known = stated or start_in_name(source.path.name, zone)
        start = known or datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
        id = as_id(transcript.id or "new")
        recording = assemble(
            transcript, id, start, self._timezone, transcript.title or source.path.stem
        )
        if not recording.lines:
            if transcript.id:
                source.skipped.append(f"{transcript.id}, which has no speech")
            return
        if transcript.id and stated:
            report = reconciler.recording_with_id(recording)
        else:
            report = reconciler.recording_without_id(recording, start_is_guess=known is None)
        self.recordings.append(report)

        if report.status != "added":
            return
        if known is None:
            source.warnings.append(
                f"no start time in the file or its name, so its modification time was taken, "
                f"{iso_utc(to_ms(start))}; started_at= with replace=True corrects it"
            )
        elif stated is None:
            source.guessed.append(f"the start, {start.isoformat()}, from the file's name")
        if untimed := sum(said.start is None for said in transcript.said if said.text.strip()):
            lines = counted(untimed, "line")
            source.guessed.append(f"times for {lines} without one, just after what came before")
