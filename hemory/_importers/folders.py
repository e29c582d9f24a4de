"""Importing files and folders, where one bad file does not stop the rest."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from attrs import frozen

from hemory._importers.files.contents import TRANSCRIPT_ENDINGS
from hemory._importers.files.walking import walk
from hemory._importers.options import Options
from hemory._importers.run import run_import
from hemory._importers.transcript import NotATranscriptError
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.reports import ImportReport
from hemory._vault import Vault


@frozen
class Found:
    path: Path
    expected: bool  # if not, and it is no transcript, it is passed over and does not fail
    is_extra: bool = False  # an account file or an upload of an export, which is never read


@frozen
class NotImported:
    verdict: Literal["failed", "passed over"]
    reason: str


def files_in(paths: Iterable[Path]) -> Iterator[Found]:
    """Give the files, and those below the folders."""
    for path in paths:
        if not os.path.isdir(path):
            yield Found(path, expected=True)
            continue
        unreadable: list[OSError] = []
        for entry, is_extra in walk(str(path), unreadable):
            expected = entry.name.lower().endswith(TRANSCRIPT_ENDINGS)
            if expected or os.path.isfile(entry):
                yield Found(Path(entry.path), expected, is_extra)
        yield from (Found(Path(error.filename), expected=True) for error in unreadable)


def try_import(vault: Vault, file: Found, options: Options) -> ImportReport | NotImported:
    """A fault of the vault still raises, since it would fail every file that follows."""
    if file.is_extra:
        return NotImported("passed over", f"{file.path}: it only came with the export")
    try:
        return run_import(vault, file.path, options)
    except (InvalidInputError, ConflictError) as error:
        unrelated = isinstance(error, NotATranscriptError) and not file.expected
        return NotImported("passed over" if unrelated else "failed", str(error))
