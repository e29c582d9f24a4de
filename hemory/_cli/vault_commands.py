"""The commands about the vault as a whole."""

import os
import sys
from argparse import Namespace
from io import BufferedReader
from typing import TextIO

from hemory._archive.export import export_vault
from hemory._archive.overview import overview
from hemory._archive.restore import export_text, restore_vault
from hemory._backends.sqlite.vault import SQLiteVault
from hemory._cli import terminal, vaults
from hemory._cli.tool_commands import DECLINED
from hemory._recordings.loading import delete_recording
from hemory._recordings.reading import get_recording
from hemory._values.errors import InvalidInputError, NotFoundError
from hemory._values.text import counted, quoted
from hemory._vault import set_timezone


def info(options: Namespace) -> int:
    with vaults.existing(options, read_only=True) as vault:
        facts: dict[str, object]
        if isinstance(vault, SQLiteVault):
            facts = {"vault": str(vault.path), "bytes": vault.path.stat().st_size}
        else:
            facts = {"vault": vault.name}
        facts |= overview(vault)
    if getattr(options, "json", False):  # `restore` ends here too, and has no such option
        terminal.say_json(facts)
        return 0
    for name, value in facts.items():
        terminal.say(f"{name}: {'-' if value is None else value}")
    return 0


def timezone(options: Namespace) -> int:
    with vaults.existing(options, read_only=False) as vault:
        set_timezone(vault, options.zone)
    terminal.say(f"The vault's timezone is {options.zone}.")
    return 0


def delete(options: Namespace) -> int:
    with vaults.existing(options, read_only=False) as vault:
        if not options.chat:
            lines = get_recording(vault, options.id).lines
            what = f"recording {options.id} ({counted(len(lines), 'line')})"
        elif (messages := vault.conversations.get(options.id)) is not None:
            what = f"conversation {options.id} ({counted(len(messages), 'message')})"
        else:
            raise NotFoundError(f"there is no conversation {quoted(options.id)}")
        if not (options.yes or terminal.agrees(f"This would delete {what} for good.")):
            terminal.remark(DECLINED)
            return 1
        if options.chat:
            vault.conversations.delete(options.id)
        else:
            delete_recording(vault, options.id)
        terminal.say(f"Deleted {what}.")
        if options.compact:
            with terminal.working("Compacting"):
                vault.compact()
    return 0


def export(options: Namespace) -> int:
    with (
        terminal.orderly_termination(),
        vaults.existing(options, read_only=True) as vault,
        terminal.working("Exporting"),
    ):
        export_vault(vault, sys.stdout if options.file == "-" else options.file)
    return 0


def restore(options: Namespace) -> int:
    if options.file != "-" and not os.path.exists(options.file):
        raise InvalidInputError(f"{options.file}: no such file")
    with vaults.for_restoring(options) as vault, terminal.working("Restoring"):
        restore_vault(vault, _standard_input() if options.file == "-" else options.file)
    return info(options)


def _standard_input() -> TextIO:
    raw = getattr(sys.stdin, "buffer", None)
    return export_text(raw) if isinstance(raw, BufferedReader) else sys.stdin


def check(options: Namespace) -> int:
    with (
        vaults.existing(options, read_only=not options.reindex) as vault,
        terminal.working("Checking"),
    ):
        if options.reindex:
            vault.reindex()
        elif not isinstance(vault, SQLiteVault):
            raise InvalidInputError("only a file can be checked; on a server, pass --reindex")
        problems = vault.check() if isinstance(vault, SQLiteVault) else []
    terminal.say(terminal.with_flags("\n".join(problems)) or "ok")
    return int(bool(problems))
