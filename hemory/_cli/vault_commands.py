"""The commands about the vault as a whole.

They are `hemory info`, `timezone`, `delete`, `export`, `restore`, `check` and `mcp`. Each takes the
parsed options, and returns the exit status.
"""

import logging
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import TextIO

from hemory._backends.memory_vault import MemoryVault
from hemory._backends.sqlite_vault import SQLiteVault
from hemory._cli import opening, terminal
from hemory._cli.ids import complete_ids
from hemory._cli.tool_commands import DECLINED, id_argument
from hemory._cli.viewing import remove_page
from hemory._core.errors import InvalidInputError, NotFoundError
from hemory._core.text import counted, quoted
from hemory._tools.toolkit import Toolkit
from hemory._transcripts.export import export_vault, overview
from hemory._transcripts.loading import delete_recording
from hemory._transcripts.recording_storage import get_recording
from hemory._transcripts.restore import export_text, restore_vault
from hemory._transcripts.restricting import restrict
from hemory._vault import Vault, set_timezone

_SWITCH_SECONDS = 0.0002


def info(options: Namespace) -> int:
    with opening.existing(options, read_only=True) as vault:
        facts: dict[str, object]
        if isinstance(vault, SQLiteVault):
            facts = {"vault": str(vault.path), "bytes": vault.path.stat().st_size}
        else:
            facts = {"vault": vault.name}
        facts |= overview(vault)
    if getattr(options, "json", False):  # `restore` calls `info`, but has no --json option
        terminal.say_json(facts)
        return 0
    for name, value in facts.items():
        terminal.say(f"{name}: {'-' if value is None else value}")
    return 0


def timezone(options: Namespace) -> int:
    with opening.existing(options, read_only=False) as vault:
        set_timezone(vault, options.zone)
    terminal.say(f"The vault's timezone is {options.zone}.")
    return 0


def delete(options: Namespace) -> int:
    with opening.existing(options, read_only=False) as vault:
        complete_ids(options, vault, needs_whole=options.yes)
        if not options.chat and "conversation_id" in id_argument(vault, options.id):
            raise InvalidInputError(f"{quoted(options.id)} is a chat's id, so add --chat")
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
        remove_page()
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
        opening.existing(options, read_only=True) as vault,
        terminal.working("Exporting"),
    ):
        export_vault(vault, sys.stdout if options.file == "-" else options.file)
    return 0


def restore(options: Namespace) -> int:
    if options.file != "-" and not os.path.exists(options.file):
        raise InvalidInputError(f"{options.file}: no such file")
    with opening.for_restoring(options) as vault, terminal.working("Restoring"):
        restore_vault(vault, _standard_input() if options.file == "-" else options.file)
    return info(options)


def _standard_input() -> TextIO:
    """Decode standard input with the encoding of an export file, whatever the locale is."""
    raw = getattr(sys.stdin, "buffer", None)
    return export_text(raw) if isinstance(raw, BufferedReader) else sys.stdin


def check(options: Namespace) -> int:
    with (
        opening.existing(options, read_only=not options.reindex) as vault,
        terminal.working("Checking"),
    ):
        if options.reindex:
            vault.reindex()
        elif not isinstance(vault, SQLiteVault):
            raise InvalidInputError("only a file can be checked; on a server, pass --reindex")
        problems = vault.check() if isinstance(vault, SQLiteVault) else []
    terminal.say("\n".join(problems) or "ok")
    return 1 if problems else 0


def run_mcp(options: Namespace) -> int:
    """Serve the tools over stdio. A vault that is restricted by tag or project is read-only."""
    from hemory.integrations.mcp import serve_stdio

    if options.project and os.path.isdir(options.project):  # `restrict` needs the full path
        options.project = os.path.abspath(options.project)
    restriction = {
        "tags": options.tags,
        "without_tags": options.without_tag,
        "project": options.project,
    }
    is_restricted = any(each is not None for each in restriction.values())
    options.read_only |= is_restricted
    with _vault_to_serve(options) as vault:
        # Let Ctrl-C end the process at once. The MCP SDK reads its input in a thread, which a
        # KeyboardInterrupt would have to wait for.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        is_a_set = options.tools in ("all", "questions", "specified")
        tools = options.tools if is_a_set else options.tools.split(",")
        toolkit = Toolkit(
            restrict(vault, **restriction) if is_restricted else vault,
            tools=tools,
            read_only=options.read_only,
        )
        serve_stdio(toolkit)
    return 0


@contextmanager
def _vault_to_serve(options: Namespace) -> Iterator[Vault]:
    """Open the named vault, or for --sample and --from, fill one in memory."""
    if options.sync:
        with _synced(options) as synced:
            yield synced
    elif not (options.sample or options.export):
        with opening.existing(options, read_only=options.read_only) as stored:
            yield stored
    elif hasattr(options, "vault"):
        raise InvalidInputError("--sample and --from serve a vault in memory, so leave --vault out")
    elif options.sample:
        from hemory.testing import sample_vault

        yield sample_vault()
    else:
        restore_vault(restored := MemoryVault(), options.export)
        yield restored


@contextmanager
def _synced(options: Namespace) -> Iterator[Vault]:
    """Open or create the vault, and keep it synced. What a sync logs goes to standard error."""
    from hemory._cli.import_commands import import_options
    from hemory._importers.background import SyncedVault

    logging.basicConfig(format="hemory: %(message)s")
    # A call gives up Python's lock at each of its many queries. By default, the syncing thread
    # would then keep the lock for 5 ms each time.
    sys.setswitchinterval(_SWITCH_SECONDS)
    with opening.existing_or_new(options, None) as vault:
        plain = import_options(vault, Namespace(is_sync=True))
        with SyncedVault(vault, plain, opening.sync_lock_file(options)) as synced:

            def terminate(*_: object) -> None:
                """Sync the chat's last words, for a client that kills its servers as it ends."""
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                synced.stop()
                signal.raise_signal(signal.SIGTERM)

            signal.signal(signal.SIGTERM, terminate)
            yield synced
