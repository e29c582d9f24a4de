"""Reading other programs' files. Only `import_file` is loaded with hemory, and the rest on use.

A file is decoded (`source`), read by its format (`formats`) into `transcript` values, given a
start and labels (`start_time`, `assemble`), and held against what is stored (`reconcile`).
"""

import os
from datetime import datetime

from hemory._values.reports import ImportReport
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
) -> ImportReport:
    """Import a transcript or a chat log from a file, whole or not at all.

    Importing a file again stores only what is new in it. docs/importing.md lists the formats.

    Args:
        vault: The vault to change.
        path: The file.
        started_at: When the recording began. Without it, the start is taken from the file, then
            from its name, and last from the time at which it was modified.
        timezone: The IANA zone in which it was recorded, and in which times without an offset are
            read. By default those are read in the user's zone.
        format: The name of its format, such as `vtt`. By default it is told from the content.
        encoding: The name of its encoding. By default it is told from the content.
        replace: Whether to store a file that has been edited since it was imported.

    Returns:
        A report of what was stored, skipped and guessed.

    Raises:
        ConflictError: The file has been edited since it was imported, and `replace` is false.
        InvalidInputError: The file cannot be read, or is in no known format. The message gives its
            name and the place in it.
        VaultError: The storage failed, or is read-only.
    """
    from hemory._importers.run import run_import

    return run_import(vault, path, started_at, timezone, format, encoding, replace)
