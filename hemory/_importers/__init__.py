"""Reading other programs' files. Only these two functions are loaded with hemory.

A file is decoded (`source`), read by its format (`formats`) into `transcript` values, given a
start and labels (`start_time`, `assemble`), and held against what is stored (`reconcile`). The log
of an agent is streamed instead (`logs`), and stored message by message (`turns`).
"""

import os
from collections.abc import Callable, Iterable
from datetime import datetime

from hemory._values.reports import ImportReport, SyncReport
from hemory._vault import Vault


def import_file(
    vault: Vault,
    path: str | os.PathLike[str],
    *,
    started_at: str | datetime | None = None,
    timezone: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    replace: bool = False,
    as_new: bool = False,
    redact: bool | None = True,
) -> ImportReport:
    """Import a transcript or a chat log from a file, whole or not at all.

    Importing a file again stores only what is new in it. docs/importing.md lists the formats.

    Args:
        vault: The vault to change.
        path: The file, which may be compressed or a zip.
        started_at: When the recording began. Without it, the start is taken from the file, then
            from its name, and last from the time at which it was modified.
        timezone: The IANA zone in which it was recorded, and in which times without an offset are
            read. By default those are read in the user's zone.
        format: The name of its format, such as `vtt`. By default it is told from the content.
        encoding: The name of its encoding. By default it is told from the content.
        replace: Whether to take the file's version of a transcript that is stored with other
            content. What was erased stays so.
        as_new: Whether to store all of the file as new, beside whatever the vault has of it.
        redact: Whether to take credentials out before storing.

    Returns:
        A report of what was stored, skipped and guessed.

    Raises:
        ConflictError: The vault can show neither that the file is a state of a stored transcript,
            nor that it is not. `replace` or `as_new` settles that.
        InvalidInputError: The file cannot be read, or is in no known format. The message gives its
            name and the place in it.
        VaultError: The storage failed, or is read-only.
    """
    from hemory._importers.run import Options, run_import

    options = Options.read(vault, started_at, timezone, format, encoding, replace, redact, as_new)
    return run_import(vault, path, options)


def sync(
    vault: Vault,
    folders: Iterable[str | os.PathLike[str]] | None = None,
    *,
    redact: bool | None = True,
    progress: Callable[[int, int], object] | None = None,
) -> SyncReport:
    """Import whatever is new in the logs of coding agents, or in some folders.

    The files are only read, and a conversation stays when its log has gone. A file that has not
    changed is not opened, and a log is read from where the last sync stopped. The work is committed
    in small steps, so other writers get their turn and an interrupted sync loses nothing.

    Args:
        vault: The vault to change.
        folders: Folders of logs, exports and transcripts. By default, those in which Claude Code,
            Codex CLI, Gemini CLI, Pi and Copilot CLI keep this user's logs.
        redact: As in `import_file`.
        progress: Is called with the bytes that are done and the bytes that there are to do.

    Returns:
        A report. A file that cannot be read is listed there, and does not stop the others.

    Raises:
        InvalidInputError: One of the folders does not exist.
        VaultError: The storage failed, or is read-only.
    """
    from hemory._importers.run import Options
    from hemory._importers.syncing import Syncer, places_to_sync

    return Syncer(vault, Options.read(vault, redact=redact, is_sync=True)).run(
        places_to_sync(folders), progress
    )
