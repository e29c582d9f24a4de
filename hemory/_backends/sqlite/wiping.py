"""Leaving no byte of what was erased in the vault's files.

With `secure_delete`, SQLite overwrites a row or a page as it frees it. That leaves two copies:

- The log has the earlier versions of each page. So it is moved into the file, and cut to nothing.
- When SQLite balances a tree, it moves rows to another page and does not clear where they were. A
  few in a thousand then survive their deletion, in the unused middle of some page. No statement
  reaches those bytes but `VACUUM`, which writes the whole file twice. So we read the file, and
  write zeros over any unused middle that has none. SQLite never reads there, so that is safe beside
  readers and at any crash.

The erasing transaction notes in the table `owed` that this is still to be done. If the process is
killed first, the next one that opens the vault for writing does it.
"""

import os
import sqlite3
import struct
from pathlib import Path
from sqlite3 import Connection
from typing import BinaryIO

from hemory._backends.sqlite.connections import VaultConnection, raw_file, when_unlocked
from hemory._backends.sqlite.log import empty_log, log_size

WIPE, REWRITE = "wipe", "rewrite"

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by a page's first byte, for the pages of trees
# Any other page begins with a page's number. Below this, that begins with none of those bytes.
_MOST_PAGES = 2**25
_PAGES_AT_A_TIME = 128


def owe(db: Connection, work: str) -> None:
    db.execute("REPLACE INTO owed VALUES (?)", [work])


def owed(db: Connection) -> set[str]:
    return {work for (work,) in db.execute("SELECT work FROM owed")}


def pay(db: VaultConnection, path: Path) -> bool:
    """Do what is owed, with other writers kept out. Return False if a reader is in the way."""
    page_size, pages, has_pointer_maps = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_size", "page_count", "auto_vacuum")
    )
    is_rewritten = REWRITE in owed(db) or has_pointer_maps or pages >= _MOST_PAGES
    if not _emptied_log(db):
        return False
    if is_rewritten:
        when_unlocked(lambda: db.execute("VACUUM"))
        if not _emptied_log(db):
            return False
    when_unlocked(lambda: db.execute("BEGIN IMMEDIATE"))
    try:
        if log_size(db):  # some other program has written, and may move that into the file
            return False
        if not is_rewritten:
            _clear_unused_middles(raw_file(db, path), page_size)
        # Cached pages must not be written back. Other connections drop theirs at the commit.
        db.execute("PRAGMA shrink_memory")
        db.execute("DELETE FROM owed")
        when_unlocked(db.commit)
    finally:
        db.rollback()
    return True


def _emptied_log(db: VaultConnection) -> bool:
    try:
        empty_log(db, wait_seconds=1)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _clear_unused_middles(file: BinaryIO, page_size: int) -> None:
    """A page has its header and its rows' offsets at the top, and its rows at the bottom."""
    zeros, offset, has_written = bytes(page_size), page_size, False  # the first page has the schema
    while file.seek(offset) and (pages := file.read(page_size * _PAGES_AT_A_TIME)):
        for page in range(0, len(pages) - page_size + 1, page_size):
            if header := _HEADER_BYTES.get(pages[page]):
                rows, bottom = struct.unpack_from(">HH", pages, page + 3)
                start, stop = page + header + 2 * rows, page + (bottom or 2**16)
                if stop <= page + page_size and not zeros.startswith(pages[start:stop]):
                    file.seek(offset + start)
                    file.write(zeros[: stop - start])
                    has_written = True
        offset += max(page_size, len(pages) - len(pages) % page_size)
    if has_written:
        os.fsync(file.fileno())
