"""`hemory import`."""

import os
from argparse import Namespace
from contextlib import ExitStack, closing
from glob import glob
from inspect import signature
from pathlib import Path

from dateutil.tz import tzlocal

from hemory._backends.memory.vault import MemoryVault
from hemory._cli import terminal, vaults
from hemory._cli.import_summary import Summary
from hemory._importers.folders import files_in, try_import
from hemory._importers.forks import parents_first
from hemory._importers.options import Options
from hemory._values.errors import InvalidInputError
from hemory._values.zones import read_zone_name
from hemory._vault import Vault

_MOST_LISTED = 10  # files, beyond which only a summary is printed


def run(options: Namespace) -> int:
    read_zone_name(options.timezone)
    paths = [path for given in options.paths for path in _expanded(given)]
    if not any(map(os.path.exists, paths)):
        raise InvalidInputError(f"{paths[0]}: no such file or folder")
    files = list(files_in(paths))
    summary = Summary(is_brief=len(files) > _MOST_LISTED and not options.verbose)
    with ExitStack() as stack:
        if options.dry_run:
            zone = options.timezone or vaults.zone_of_any(options)
        else:
            real = stack.enter_context(closing(vaults.existing_or_new(options, options.timezone)))
            files = parents_first(files, lambda file: str(file.path), import_options(real, options))
        for number, file in enumerate(files, 1):
            vault: Vault = MemoryVault(zone) if options.dry_run else real
            terminal.progress(f"[{number}/{len(files)}] {file.path}")
            try:
                outcome = try_import(vault, file, import_options(vault, options))
            finally:
                terminal.progress("")
            summary.add(outcome, vault if options.dry_run else None)
    summary.close()
    if options.dry_run:
        terminal.say("This was a dry run, so nothing was stored.")
    return 1 if summary.verdicts["failed"] else 0


def import_options(vault: Vault, options: Namespace) -> Options:
    names = signature(Options.read).parameters.keys() - {"vault"}
    # A zone such as `TZ=CET-1CEST` has no IANA name, though the machine's clock is right.
    clock = tzlocal() if vaults.machine_zone() is None else None
    given = {name: value for name, value in vars(options).items() if name in names}
    return Options.read(vault, **given, local_clock=clock)


def _expanded(given: Path) -> list[Path]:
    """Expand a pattern such as `*.txt` that the shell passed on, as those of Windows do."""
    if os.path.lexists(given) or "\0" in str(given):
        return [given]
    pattern = os.path.expanduser(given)
    return list(map(Path, sorted(glob(pattern, recursive=True)))) or [given]
