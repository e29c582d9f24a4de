"""What every part of hemory that touches files must know: drafts, and the files of a vault."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hemory._values.errors import VaultError

PRIVATE = 0o600


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """Give an empty file beside the target, which takes its place if the block succeeds."""
    draft = target.parent / f".hemory-{os.urandom(6).hex()}.part"
    try:
        draft.touch(PRIVATE, exist_ok=False)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise VaultError(f"{target} cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def log_of(vault: Path) -> Path:
    """The write-ahead log, which SQLite keeps beside a vault while it is open."""
    return vault.with_name(f"{vault.name}-wal")


def files_of(vault: Path) -> list[Path]:
    """A vault's file, its log, and the index of that log."""
    return [vault, log_of(vault), vault.with_name(f"{vault.name}-shm")]
