"""Importing files and folders, where one bad file does not stop the rest."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

from hemory._importers.run import run_import
from hemory._importers.transcript import NotATranscriptError
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.reports import ImportReport
from hemory._vault import Vault

# In a folder, a file with another ending that is no transcript is passed over, and not a failure.
_EXPECTED = {".vtt", ".srt", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt"}


@frozen
class Found:
    path: Path
    expected: bool  # it was named itself, or has the ending of a transcript


@frozen
class NotImported:
    verdict: Literal["failed", "passed over"]
    reason: str


def files_in(paths: Iterable[Path]) -> Iterator[Found]:
    """The files, and those below the folders in order of name. Hidden ones are left out."""
    for path in paths:
        if not os.path.isdir(path):
            yield Found(path, expected=True)
            continue
        unreadable: list[OSError] = []
        for folder, subfolders, names in os.walk(path, onerror=unreadable.append):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                yield Found(file, expected=file.suffix.lower() in _EXPECTED)
        yield from (Found(Path(error.filename), expected=True) for error in unreadable)


def try_import(vault: Vault, file: Found, **options: Any) -> ImportReport | NotImported:
    """A fault of the vault still raises, since it would fail every file that follows."""
    try:
        return run_import(vault, file.path, **options)
    except (InvalidInputError, ConflictError) as error:
        unrelated = isinstance(error, NotATranscriptError) and not file.expected
        return NotImported("passed over" if unrelated else "failed", str(error))
