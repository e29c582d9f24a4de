"""`hemory import`."""

import os
from argparse import Namespace
from collections import Counter
from glob import glob
from pathlib import Path

from dateutil.tz import tzlocal

from hemory._cli import terminal, vaults
from hemory._importers.folders import NotImported, files_in, try_import
from hemory._importers.run import Options
from hemory._values.errors import InvalidInputError
from hemory._values.reports import ImportReport
from hemory._values.text import counted
from hemory._values.zones import read_zone_name
from hemory._vault import Vault


def run(options: Namespace) -> int:
    read_zone_name(options.timezone)
    paths = [path for given in options.paths for path in _expanded(given)]
    if not any(map(os.path.exists, paths)):
        raise InvalidInputError(f"{paths[0]}: no such file or folder")
    files = list(files_in(paths))
    verdicts: Counter[str] = Counter()
    added: Counter[str] = Counter()
    with vaults.existing_or_new(options, options.timezone) as vault:
        settings = import_options(vault, options)
        for number, file in enumerate(files, 1):
            terminal.progress(f"[{number}/{len(files)}] {file.path}")
            try:
                outcome = try_import(vault, file, settings)
            finally:
                terminal.progress("")
            if isinstance(outcome, NotImported):
                verdicts[outcome.verdict] += 1
                terminal.remark(f"{outcome.verdict}: {terminal.with_flags(outcome.reason)}")
            else:
                changes = changes_of(outcome)
                added += changes
                verdicts["imported" if changes else "unchanged"] += 1
                _describe(outcome, changes)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    summary = f"{counted(len(files), 'file')}: {tally or 'nothing to do'}."
    terminal.say(f"{summary} {listed(added)}." if added else summary)
    return 1 if verdicts["failed"] else 0


def import_options(vault: Vault, options: Namespace) -> Options:
    names = {"started_at", "timezone", "format", "encoding", "replace", "redact"}
    # The zone of Windows has no IANA name, though its clock is right.
    clock = tzlocal() if vaults.machine_zone() is None else None
    given = {name: value for name, value in vars(options).items() if name in names}
    return Options.read(vault, **given, local_clock=clock)


def _expanded(given: Path) -> list[Path]:
    """Expand a pattern such as `*.txt` that the shell passed on, as those of Windows do."""
    if os.path.lexists(given) or "\0" in str(given):
        return [given]
    pattern = os.path.expanduser(given)
    return list(map(Path, sorted(glob(pattern, recursive=True)))) or [given]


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


def _describe(report: ImportReport, changes: Counter[str]) -> None:
    """Print a line for a file that changed something, and its notes on standard error."""
    notes = [f"warning: {note}" for note in report.warnings]
    if changes:
        stored = {each.recording_id: each.status for each in report.recordings}
        stored |= report.conversations
        summary = f"{report.path}: {report.format}, {listed(changes)}"
        if len(stored) == 1:
            id, status = stored.popitem()
            summary += f" ({status}: {id})"
        terminal.say(terminal.one_line(summary))
        notes += [f"guessed {note}" for note in report.guessed]
        notes += [f"skipped {note}" for note in report.skipped]
        for each in report.recordings:
            notes += [
                f"{name} was not applied to {label}, whose voice has been decided on"
                for label, name in each.names_not_applied.items()
            ]
            notes += [
                f"{label} speaks at other times now, so is a new voice"
                for label in each.voices_reset
            ]
    for note in notes:
        terminal.remark(f"{report.path}: {terminal.with_flags(note)}")
