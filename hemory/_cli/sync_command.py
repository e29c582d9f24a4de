"""`hemory sync`."""

import os
import sys
import time
from argparse import Namespace
from collections import Counter, defaultdict

from hemory._cli import terminal, vaults
from hemory._cli.import_command import import_options
from hemory._cli.import_summary import changes_of, listed, remark_on_some
from hemory._importers.formats.agents import PROGRAMS
from hemory._importers.syncing import Place, Syncer, places_to_sync
from hemory._values.reports import SyncReport
from hemory._values.text import counted
from hemory._values.zones import read_zone_name

_WATCH_SECONDS = 2.0


def run(options: Namespace) -> int:
    read_zone_name(options.timezone)
    folders = options.folders or None
    places = places_to_sync(folders)
    with terminal.orderly_termination(), vaults.existing_or_new(options, options.timezone) as vault:
        syncer = Syncer(vault, import_options(vault, options))
        report = _sync(syncer, places)
        if folders is None:
            _say_what_was_found(places, report)
        _summarise(report)
        while options.watch:
            time.sleep(_WATCH_SECONDS)
            # A program that is run for the first time makes its folder.
            report = _sync(syncer, places if folders else places_to_sync(None))
            if report.failures or any(map(changes_of, report.imports)):
                _summarise(report)
    return 1 if report.failures else 0


def _sync(syncer: Syncer, places: list[Place]) -> SyncReport:
    def show(done: int, total: int) -> None:
        terminal.progress(f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB")

    try:
        return syncer.run(places, show)
    finally:
        terminal.progress("")


def _say_what_was_found(places: list[Place], report: SyncReport) -> None:
    folders = defaultdict(list)
    for place in places:
        folders[place.format].append(place.folder)
    for format, its_folders in folders.items():
        logs = counted(sum(map(report.found.__getitem__, its_folders)), "log")
        on_one_drive = [each for each in its_folders if each[:2] == its_folders[0][:2]]
        terminal.say(terminal.one_line(f"{format}: {logs} in {os.path.commonpath(on_one_drive)}"))
    if not places:
        terminal.say(
            f"No logs of {', '.join(PROGRAMS)} were found. Name their folder if it has moved."
        )


def _summarise(report: SyncReport) -> None:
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
