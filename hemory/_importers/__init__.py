"""Reading other programs' files. Only `import_file` is loaded with hemory, and the rest on use.

A file is decoded (`source`), read by its format (`formats`) into `transcript` values, given a
start and labels (`start_time`, `assemble`), and held against what is stored (`reconcile`).
"""

import os
from datetime import datetime

from hemory._storage.protocols import Vault
from hemory._values.reports import ImportReport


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
    """Import a transcript or chat file, whole or not at all. Importing it again adds what is new.

    The format and the encoding are told from the content, unless they are given.
    """
    from hemory._importers.run import run_import

    return run_import(vault, path, started_at, timezone, format, encoding, replace)
