"""Wiping: removing every byte of erased text from the vault's files.

With `secure_delete`, SQLite overwrites a row or a page as it frees it. That leaves two copies:

- When SQLite balances a tree, it moves rows to another page and does not clear where they were, so
  a few in a thousand survive their deletion. `VACUUM` builds every page anew from the live rows.
- The write-ahead log has the earlier versions of each page. A checkpoint truncates it.

Neither can run inside the erasing transaction. So that transaction notes the pending step in the
table `owed`, where any process finds it after a failure or a kill.
"""

from contextlib import suppress
from sqlite3 import Connection, OperationalError

from hemory._backends.sqlite.connections import CACHE_KIB, VaultConnection, when_unlocked
from hemory._backends.sqlite.log import empty_log

REWRITE, CHECKPOINT = "rewrite", "checkpoint"

NOT_WIPED = "an erasure is committed, but its text is not yet wiped from the vault's files"
READER_STAYS = "a long reader, or replication such as Litestream, keeps a snapshot and must stop"


def owe(db: Connection, work: str) -> None:
    db.execute("REPLACE INTO owed VALUES (?)", [work])


def owed(db: Connection) -> set[str]:
    return {work for (work,) in db.execute("SELECT work FROM owed")}


def wipe(db: VaultConnection, wait_seconds: float) -> bool:
    """Do the pending steps. Return False if a reader blocks a checkpoint for `wait_seconds`.

    The caller holds the turn to write, so no other erasure can commit between two steps.
    """
    if owed(db) - {CHECKPOINT}:
        # Beside a reader that stays, VACUUM would only add a copy of the whole vault to the log.
        if not empty_log(db, wait_seconds):
            return False
        _vacuum(db)
        when_unlocked(lambda: db.execute("UPDATE OR REPLACE owed SET work = ?", [CHECKPOINT]))
    if owed(db):
        if not empty_log(db, wait_seconds):
            return False
        when_unlocked(lambda: db.execute("DELETE FROM owed"))
    return True


def _vacuum(db: VaultConnection) -> None:
    try:
        # VACUUM fills several caches of this size, and larger ones make it no faster.
        db.execute("PRAGMA cache_size = -2000")
        when_unlocked(lambda: db.execute("VACUUM"))
    except OperationalError as error:
        with suppress(OperationalError):  # its unfinished copy in the log may have filled the disk
            empty_log(db, wait_seconds=1)
        room = "the vault's size free both beside it and in the temporary folder"
        raise OperationalError(f"{error} during VACUUM, which needs {room}") from error
    finally:
        db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
