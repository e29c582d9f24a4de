"""Importing files and folders, where one bad file does not stop the rest."""

import os
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Literal

from attrs import frozen

from hemory._importers.contents import EXPORTED_CHATS, TRANSCRIPT_ENDINGS
from hemory._importers.run import Options, run_import
from hemory._importers.transcript import NotATranscriptError
from hemory._values.errors import ConflictError, InvalidInputError
from hemory._values.reports import ImportReport
from hemory._vault import Vault

_TOOL_OUTPUT = ("tool-results", "tool-outputs")  # text files, which would be read as speech
# What an unpacked export has beside its conversations.
_ACCOUNT_FILES = re.compile(
    r"(?:users?|user_settings|projects|memories|message_feedback|model_comparisons|sora|shopping"
    r"|shared_conversations|group_chats|export_manifest|library_files)\.json"
)


@frozen
class Found:
    path: Path
    expected: bool  # if not, and it is no transcript, it is passed over and does not fail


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
        for entry, is_account_file in walk(str(path), unreadable):
            expected = entry.name.lower().endswith(TRANSCRIPT_ENDINGS)
            yield Found(Path(entry.path), expected and not is_account_file)
        yield from (Found(Path(error.filename), expected=True) for error in unreadable)


def walk(top: str, unreadable: list[OSError]) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Give the files below a folder by name, each with whether it is an export's account file.

    Hidden files, links to folders and agents' folders of tool output are left out.
    """
    folders = [top]
    while folders:
        try:
            with os.scandir(folders.pop()) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            unreadable.append(error)
            continue
        is_export = any(EXPORTED_CHATS.fullmatch(entry.name) for entry in entries)
        below = []
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if not entry.is_dir():
                yield entry, is_export and bool(_ACCOUNT_FILES.fullmatch(entry.name))
            elif not entry.is_symlink() and entry.name not in _TOOL_OUTPUT:
                below.append(entry.path)
        folders += reversed(below)


def try_import(vault: Vault, file: Found, options: Options) -> ImportReport | NotImported:
    """A fault of the vault still raises, since it would fail every file that follows."""
    try:
        return run_import(vault, file.path, options)
    except (InvalidInputError, ConflictError) as error:
        unrelated = isinstance(error, NotATranscriptError) and not file.expected
        return NotImported("passed over" if unrelated else "failed", str(error))
