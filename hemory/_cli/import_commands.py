"""`hemory import` and `hemory sync`, and how they tell a person what was stored.

A few files are reported one by one. Many files get a brief report that fits one screen. A dry run
imports each file into an empty vault in memory, and previews what that vault then holds.
"""

import os
import sys
import time
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from glob import glob
from inspect import signature
from pathlib import Path

from hemory._chats.messages import message_text
from hemory._cli import opening, terminal
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import read_zone_name, to_ms
from hemory._core.results import ImportReport, SyncReport
from hemory._core.text import counted, cut
from hemory._importers.agents import PROGRAMS
from hemory._importers.file_import import NotImported, files_in, parents_first, try_import
from hemory._importers.preparing import Options
from hemory._importers.syncing import (
    Syncer,
    SyncFolder,
    existing_folders,
    folders_to_sync,
    remember,
)
from hemory._storage.sync_settings import SyncSettings
from hemory._tools.formatters import localizer
from hemory._transcripts.recording_storage import get_recording
from hemory._vault import Vault

_MOST_LISTED = 10  # files; an import of more gets the brief report
_MOST_NOTES = 6  # of one kind, in a brief report
_WATCH_SECONDS = 2.0  # between two passes of `sync --watch`
# How much a dry run shows of each file.
_PREVIEWED_TRANSCRIPTS, _PREVIEWED_SPEAKERS, _PREVIEWED_LINES = 3, 12, 3


class _ImportLog:
    """Reports on each file as it is imported, and sums up at the end.

    A brief log prints nothing for each file, and holds warnings and failures back until `close`.
    """

    def __init__(self, *, is_brief: bool) -> None:
        self._is_brief = is_brief
        self.verdicts: Counter[str] = Counter()
        self._formats: Counter[str] = Counter()
        self._added: Counter[str] = Counter()
        self._held_back: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, outcome: ImportReport | NotImported, scratch: Vault | None) -> None:
        """Report on one file. In a dry run, `scratch` is the vault that holds just this file."""
        if isinstance(outcome, NotImported):
            self.verdicts[outcome.verdict] += 1
            if outcome.verdict == "failed" or not self._is_brief:
                self._note("failure", f"{outcome.verdict}: {outcome.reason}")
            return
        changes = changes_of(outcome)
        self._added += changes
        self._formats[outcome.format] += 1
        if not changes:
            self.verdicts["unchanged"] += 1
        else:
            self.verdicts["readable" if scratch else "imported"] += 1
        is_detailed = changes and not self._is_brief
        if is_detailed:
            terminal.say(terminal.one_line(_headline(outcome, changes)))
            if scratch:
                for row in _preview(scratch, outcome):
                    terminal.say(terminal.one_line(f"  {row}"))
        for warning in outcome.warnings:
            self._note("warning", f"{outcome.path}: warning: {warning}")
        if is_detailed:
            for note in _notes(outcome):
                self._note("note", f"{outcome.path}: {note}")

    def close(self) -> None:
        for kind, notes in self._held_back.items():
            remark_on_some(kind, notes, "; --verbose lists them")
        if self._is_brief and self._formats:
            formats = (f"{count} {format}" for format, count in self._formats.most_common())
            terminal.say(f"Formats: {', '.join(formats)}.")
        tally = ", ".join(f"{count} {verdict}" for verdict, count in self.verdicts.items())
        total = f"{counted(self.verdicts.total(), 'file')}: {tally or 'nothing to do'}."
        terminal.say(f"{total} {listed(self._added)}." if self._added else total)

    def _note(self, kind: str, note: str) -> None:
        if self._is_brief:
            self._held_back[kind].append(note)
        else:
            terminal.remark(note)


def remark_on_some(kind: str, notes: Sequence[str], advice: str = "") -> None:
    """Print the first few notes of one kind, and count the rest."""
    for note in notes[:_MOST_NOTES]:
        terminal.remark(note)
    if len(notes) > _MOST_NOTES:
        terminal.remark(f"and {counted(len(notes) - _MOST_NOTES, f'more {kind}')}{advice}")


def changes_of(report: ImportReport) -> Counter[str]:
    """Count what an import stored, by the noun under which it is printed."""
    changed = [each for each in report.recordings if each.status != "unchanged"]
    counts = {
        "recording": len(changed),
        "line": sum(each.lines_added for each in changed),
        "conversation": sum(status != "unchanged" for status in report.conversations.values()),
        "redacted credential": sum(report.redacted.values()),
    }
    return Counter({noun: count for noun, count in counts.items() if count})


def listed(changes: Counter[str]) -> str:
    return ", ".join(counted(count, noun) for noun, count in changes.items())


def _headline(report: ImportReport, changes: Counter[str]) -> str:
    """Sum up one file. If it holds a single transcript, name that and its status."""
    stored = {each.recording_id: each.status for each in report.recordings}
    stored |= report.conversations
    headline = f"{report.path}: {report.format}, {listed(changes)}"
    if len(stored) == 1:
        ((id, status),) = stored.items()
        headline += f" ({status}: {id})"
    return headline


def _notes(report: ImportReport) -> Iterator[str]:
    """Word what an import guessed, skipped, or did to the speakers."""
    yield from (f"guessed {note}" for note in report.guessed)
    yield from (f"skipped {note}" for note in report.skipped)
    for each in report.recordings:
        for label, name in each.names_not_applied.items():
            yield f"{name} was not applied to {label}, whose voice has been decided on"
        for label in each.voices_reset:
            yield f"{label} speaks at other times now, so is a new voice"


def _preview(vault: Vault, report: ImportReport) -> Iterator[str]:
    """Show the start of a file's first transcripts, so that a person can check how it was read."""
    with vault.read() as reader:
        clock = localizer(reader)
    for each in report.recordings[:_PREVIEWED_TRANSCRIPTS]:
        recording = get_recording(vault, each.recording_id)
        who = [recording.names.get(ln.speaker or "", ln.speaker or "-") for ln in recording.lines]
        speakers = [f"{name} ({count})" for name, count in Counter(who).most_common()]
        more = len(speakers) - _PREVIEWED_SPEAKERS
        yield f"title: {recording.title or '-'}"
        yield f"start: {clock.local_time(to_ms(recording.started_at), recording.timezone)}"
        others = f" and {more} more" if more > 0 else ""
        yield f"speakers: {', '.join(speakers[:_PREVIEWED_SPEAKERS])}{others}"
        for line, name in zip(recording.lines[:_PREVIEWED_LINES], who, strict=False):
            yield f"{timedelta(seconds=int(line.start))} {name}: {cut(line.text, 0, 80)}"
    for id in list(report.conversations)[:_PREVIEWED_TRANSCRIPTS]:
        yield f"chat: {id}"
        for message in (vault.conversations.get(id) or [])[:_PREVIEWED_LINES]:
            yield cut(message_text(message), 0, 80)


def run_import(options: Namespace) -> int:
    from hemory._backends.memory_vault import MemoryVault  # a sync does not need it

    read_zone_name(options.timezone)  # refuse a bad zone before a vault is created
    paths = [path for given in options.paths for path in _expanded(given)]
    if not any(map(os.path.exists, paths)):
        raise InvalidInputError(f"{paths[0]}: no such file or folder")
    files = list(files_in(paths))
    log = _ImportLog(is_brief=len(files) > _MOST_LISTED and not options.verbose)
    with ExitStack() as stack:
        if options.dry_run:
            zone = options.timezone or opening.zone_of_any(options)
        else:
            real = stack.enter_context(closing(opening.existing_or_new(options, options.timezone)))
            files = parents_first(files, lambda file: str(file.path), import_options(real, options))
        for number, file in enumerate(files, 1):
            vault: Vault = MemoryVault(zone) if options.dry_run else real
            terminal.progress(f"[{number}/{len(files)}] {file.path}")
            try:
                outcome = try_import(vault, file, import_options(vault, options))
            finally:
                terminal.progress("")
            log.add(outcome, vault if options.dry_run else None)
    log.close()
    if options.dry_run:
        terminal.say("This was a dry run, so nothing was stored.")
    return 1 if log.verdicts["failed"] else 0


def import_options(vault: Vault, options: Namespace) -> Options:
    """Pass the command's options on to the importer, by the names that `Options.read` takes."""
    names = signature(Options.read).parameters.keys() - {"vault"}
    clock = None
    if opening.machine_zone() is None:
        # A zone such as `TZ=CET-1CEST` has no IANA name, but can still convert files' local times.
        from dateutil.tz import tzlocal

        clock = tzlocal()
    given = {name: value for name, value in vars(options).items() if name in names}
    return Options.read(vault, **given, local_clock=clock)


def _expanded(given: Path) -> list[Path]:
    """Expand a pattern such as `*.txt`, since Windows shells pass patterns on unexpanded."""
    if os.path.lexists(given) or "\0" in str(given):
        return [given]
    pattern = os.path.expanduser(given)
    return list(map(Path, sorted(glob(pattern, recursive=True)))) or [given]


# `hemory sync`.


def run_sync(options: Namespace) -> int:
    read_zone_name(options.timezone)  # refuse a bad zone before a vault is created
    folders = existing_folders(options.folders or None)
    with (
        terminal.orderly_termination(),
        opening.existing_or_new(options, options.timezone) as vault,
    ):
        settings = _remember(vault, folders, options)
        syncer = Syncer(vault, import_options(vault, options))
        places = folders_to_sync(folders, settings)
        report = _sync(syncer, folders)
        if folders is None:
            _say_what_was_found(places, report)
        _report_sync(report)
        while options.watch:
            time.sleep(_WATCH_SECONDS)
            report = _sync(syncer, folders)
            if report.failures or any(map(changes_of, report.imports)):
                _report_sync(report)
    return 1 if report.failures else 0


def _remember(vault: Vault, folders: list[str] | None, options: Namespace) -> SyncSettings:
    """Store the command's settings, and say which projects are skipped, or no longer are."""
    with vault.read() as reader:
        before = SyncSettings.of(reader)
    # Whoever skips one more project does not mean to let in those that were skipped before.
    kept = () if options.no_skip else before.skip
    added = [each for each in options.skip or () if each not in kept]
    skip = [*kept, *added] if added or options.no_skip else None
    remember(vault, folders, options.tags, skip, options.drop or ())
    with vault.read() as reader:
        settings = SyncSettings.of(reader)
    if settings.skip:
        terminal.remark(f"Skipping the chats of {', '.join(settings.skip)}.")
    if ended := [each for each in before.skip if each not in settings.skip]:
        terminal.remark(f"No longer skipping those of {', '.join(ended)}.")
    return settings


def _sync(syncer: Syncer, folders: list[str] | None) -> SyncReport:
    """Run one pass over the folders, with a line of progress."""

    def show(done: int, total: int) -> None:
        terminal.progress(f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB")

    try:
        return syncer.run(folders, show)
    finally:
        terminal.progress("")


def _say_what_was_found(places: list[SyncFolder], report: SyncReport) -> None:
    """Say for each agent how many logs it has and where, and the same of each remembered folder."""
    folders = defaultdict(list)
    for place in places:
        if place.format:
            folders[place.format].append(place.path)
    for format, its_folders in folders.items():
        logs = counted(sum(report.found.get(folder, 0) for folder in its_folders), "log")
        # `commonpath` refuses paths on different Windows drives.
        on_one_drive = [each for each in its_folders if each[:2] == its_folders[0][:2]]
        terminal.say(terminal.one_line(f"{format}: {logs} in {os.path.commonpath(on_one_drive)}"))
    for path in (place.path for place in places if not place.format):
        terminal.say(terminal.one_line(f"{counted(report.found.get(path, 0), 'file')} in {path}"))
    if not places:
        terminal.say(
            f"No logs of {', '.join(PROGRAMS)} were found. Name their folder if it has moved."
        )


def _report_sync(report: SyncReport) -> None:
    warnings = [
        f"{each.path}: warning: {note}" for each in report.imports for note in each.warnings
    ]
    remark_on_some("warning", warnings)
    remark_on_some("failure", [f"failed: {failure}" for failure in report.failures])
    changes = list(filter(None, map(changes_of, report.imports)))
    files = f"{counted(sum(report.found.values()), 'file')}: {len(changes) or 'none'} with news"
    failed = f", {len(report.failures)} failed" if report.failures else ""
    stored = f" {listed(sum(changes, Counter()))}." if changes else ""
    terminal.say(f"{files}{failed}.{stored}")
    sys.stdout.flush()
