"""Paths, and writing a private file that appears whole or not at all.

An export or a backup is written to a draft beside its target, and renamed when it is complete. A
process that is killed leaves its draft behind, with the user's words in it. So a draft has a name
that shows in a listing, its writer holds a lock on an empty `.lock` file beside it, and whoever
next writes a draft in that folder removes those whose lock is free. The draft itself is not locked:
on macOS, NFS and SMB, that lock would conflict with the locks that SQLite takes on a backup.
"""

import errno
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hemory._values.errors import InvalidInputError, VaultError
from hemory._values.text import quoted

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

PRIVATE = 0o600

_DRAFT = re.compile(r"\.?hemory-[0-9a-f]{12}\.(part|lock)")  # early releases began with a dot


def read_path(given: object) -> Path:
    """Read a path that a program passed, with `~` expanded, or refuse one that no file can have."""
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    with suppress(UnicodeError):
        if isinstance(text, str) and text and b"\0" not in os.fsencode(text):
            return Path(os.path.expanduser(text))
    raise InvalidInputError(f"{quoted(given)} is not a path that a file can have")


def log_of(vault: Path) -> Path:
    """The write-ahead log, which SQLite keeps beside a vault while it is open."""
    return vault.with_name(f"{vault.name}-wal")


def files_of(vault: Path) -> list[Path]:
    """A vault's file, its log, and the index of that log."""
    return [vault, log_of(vault), vault.with_name(f"{vault.name}-shm")]


def try_lock(handle: int) -> bool:
    """Lock an open file until it is closed or unlocked. Return False if another holds the lock.

    Where the file system has no such locks, this always succeeds.
    """
    try:
        _set_lock(handle, is_held=True)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES, 0)  # Wine gives the last
    return True


def unlock(handle: int) -> None:
    with suppress(OSError):
        _set_lock(handle, is_held=False)


def _set_lock(handle: int, *, is_held: bool) -> None:
    if sys.platform == "win32":
        # Nobody else may read a byte that Windows has locked, so this one is far past the end.
        os.lseek(handle, 2**42, os.SEEK_SET)
        msvcrt.locking(handle, msvcrt.LK_NBLCK if is_held else msvcrt.LK_UNLCK, 1)
    else:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if is_held else fcntl.LOCK_UN)


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Take turns with other hemory processes at creating and removing files in a folder."""
    with ExitStack() as stack:
        with suppress(OSError):  # Windows cannot open a folder, nor can everyone who may write it
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            stack.callback(unlock, handle)
            deadline = time.monotonic() + 2  # a turn is brief, so a longer lock is not hemory's
            while not try_lock(handle) and time.monotonic() < deadline:
                time.sleep(0.001)
        yield


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """Give an empty file beside the target, which takes its place if the block succeeds."""
    draft = target.parent / f"hemory-{os.urandom(6).hex()}.part"
    lock = draft.with_suffix(".lock")
    try:
        remove_abandoned_drafts(target.parent)
        with ExitStack() as stack:
            with folder_lock(target.parent):
                try_lock(stack.enter_context(lock.open("xb")).fileno())
                draft.touch(PRIVATE, exist_ok=False)
                held = stack.enter_context(draft.open("r+b"))
            yield draft
            os.fsync(held.fileno())
            if sys.platform == "win32":  # which cannot rename an open file
                held.close()
            draft.replace(target)
    except OSError as error:
        raise VaultError(f"{target} cannot be written: {error.strerror or error}") from error
    finally:
        for leftover in (draft, lock):
            with suppress(OSError):
                leftover.unlink()


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts in a folder that no living process is writing."""
    with folder_lock(folder), suppress(OSError):
        for draft in (folder / name for name in os.listdir(folder) if _DRAFT.fullmatch(name)):
            with suppress(OSError):  # Windows refuses to remove a draft that is still open
                if draft.is_file() and _is_abandoned(draft):
                    draft.unlink()


def _is_abandoned(draft: Path) -> bool:
    lock = draft.with_suffix(".lock")
    # Earlier releases lock the draft itself. NFS locks only a file that is open for writing.
    with (lock if lock.exists() else draft).open("r+b") as file:
        return try_lock(file.fileno())
