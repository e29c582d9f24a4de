"""Listing the files below a folder."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter

from hemory._importers.files.contents import EXPORTED_CHATS, TRANSCRIPT_ENDINGS

_TOOL_OUTPUT = ("tool-results", "tool-outputs")  # text files, which would be read as speech
# What an unpacked export has beside its conversations.
_ACCOUNT_FILE = re.compile(
    r"(?:users?|user_settings|projects|memories|message_feedback|model_comparisons|sora|shopping"
    r"|shared_conversations|group_chats|export_manifest|library_files)\.json|chat\.html"
)
_UPLOAD = re.compile(r"(?:file|user)[-_].*|dalle-generations|projects|[\da-f]{8}-[\da-f-]{27}")


def walk(
    top: str, unreadable: list[OSError], depth: int = 1_000
) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Give the files below a folder by name, each with whether it only came with an export.

    Hidden files, links to folders and agents' folders of tool output are left out.
    """
    folders = [(top, False, depth)]
    while folders:
        folder, is_of_uploads, depth = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            unreadable.append(error)
            continue
        is_export, below = any(EXPORTED_CHATS.fullmatch(entry.name) for entry in entries), []
        for entry in entries:
            name = entry.name
            if name.startswith("."):
                continue
            is_extra = is_export and bool(_ACCOUNT_FILE.fullmatch(name) or _UPLOAD.fullmatch(name))
            if entry.is_dir(follow_symlinks=False):
                below += [(entry.path, is_of_uploads or is_extra, depth - 1)] * (
                    depth > 0 and name not in _TOOL_OUTPUT
                )
            elif not (entry.is_symlink() and os.path.isdir(entry)):
                yield entry, is_of_uploads or is_extra
        folders += reversed(below)


def stamp_of(path: str, status: os.stat_result) -> str:
    """Write down what changes whenever a file does: its size, its inode and its time of change.

    What was last written to an SQLite file may still be in the log beside it, so that counts too.
    """
    size, modified = status.st_size, status.st_mtime_ns
    if not path.lower().endswith(TRANSCRIPT_ENDINGS):
        with suppress(OSError):
            log = os.stat(f"{path}-wal")
            if log.st_size:  # a mere reader makes an empty one
                size, modified = size + log.st_size, max(modified, log.st_mtime_ns)
    return f"{size} {status.st_ino} {modified}"
