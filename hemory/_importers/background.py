"""A vault that keeps itself synced while a server answers from it.

A thread runs *passes*, each of which is one plain sync. There is a pass:

- at the start and at the end, so that the next session's hook finds this session's last words;
- before a read, which waits half a second for it, and otherwise answers that chats are still being
  read (see `IS_CATCHING_UP`);
- every few seconds, for the hooks and other readers. The interval grows with the cost of a pass, so
  an idle server uses about the same small share of a core with any number of logs.

Each coding agent starts its own server, so several may share a vault. A pass holds a lock on a
file, and therefore only one of them reads a new log. The system releases the lock if that server is
killed. The file's modification time tells the others that they can leave out a timed pass.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from hemory._chats.conversations import Conversations
from hemory._core.system import logger, transactional, try_lock, unlock
from hemory._importers.preparing import Options
from hemory._importers.syncing import Syncer, remember
from hemory._storage.protocols import VaultReader
from hemory._storage.sync_settings import IS_CATCHING_UP
from hemory._vault import Vault

_FRESH_SECONDS = 1.0  # a read needs no new pass if one began this recently
_READ_WAIT_SECONDS = 0.5
_TRANSACTION_SECONDS = 0.15  # a pass commits this often, so that a writing tool soon gets its turn
_CLOSING_SECONDS = 1.0  # for the last pass, and again for a long one to stop
_LOCK_POLL_SECONDS = 0.1
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 2.0, 600.0  # seconds between timed passes
_IDLE_SHARE = 1 / 250  # of a core
_RETRY_SECONDS = 600  # after which a file that failed is tried again, though it has not changed


class _StoppedError(Exception):
    """Ends a pass between two of its transactions."""


class SyncedVault:
    """A view of a vault that syncs it in the background, for as long as its `with` block lasts."""

    def __init__(self, vault: Vault, options: Options, lock_file: Path) -> None:
        self._vault, self._options, self._lock_file = vault, options, lock_file
        self.write = vault.write
        self._thread = threading.Thread(target=self._keep_syncing, name="hemory-sync", daemon=True)
        self._changed = threading.Condition()  # guards the fields below
        self._asked_at = time.monotonic()  # when a pass was last asked for
        self._tried_at = float("-inf")  # the start of the latest pass that has ended
        self._synced_at = float("-inf")  # the start of the latest pass that has succeeded
        self._is_stopped = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Give one last pass a moment to finish, and end the thread."""
        with self._changed:
            self._ask()
            self._changed.wait_for(self._is_answered, _CLOSING_SECONDS)
            self._is_stopped = True
            self._changed.notify_all()
        self._thread.join(_CLOSING_SECONDS)

    @property
    def conversations(self) -> Conversations:
        return Conversations(self)

    @transactional
    def read(self) -> Iterator[VaultReader]:
        token = IS_CATCHING_UP.set(not self._catch_up())
        try:
            with self._vault.read() as reader:
                yield reader
        finally:
            IS_CATCHING_UP.reset(token)

    def _catch_up(self) -> bool:
        """Wait briefly for a recent pass, and say whether there has been one."""
        with self._changed:
            recently = time.monotonic() - _FRESH_SECONDS
            if self._synced_at < recently and self._is_answered():
                self._ask()
            # The wait counts from the asking, so reads do not wait at all during a long pass.
            left = self._asked_at + _READ_WAIT_SECONDS - time.monotonic()
            self._changed.wait_for(lambda: self._synced_at >= recently or self._is_answered(), left)
            return self._synced_at >= recently

    def _ask(self) -> None:
        self._asked_at = time.monotonic()
        self._changed.notify_all()

    def _is_answered(self) -> bool:
        return self._tried_at >= self._asked_at

    def _keep_syncing(self) -> None:
        # The CPU seconds of the last passes. The cheapest shows what it costs to find nothing new.
        costs = deque([0.0], maxlen=3)
        new_syncer = partial(Syncer, self._vault, self._options, _TRANSACTION_SECONDS)
        syncer, renewed_at = new_syncer(), time.monotonic()
        while True:
            interval = min(max(min(costs) / _IDLE_SHARE, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)
            with self._changed:
                self._changed.wait_for(
                    lambda: self._is_stopped or not self._is_answered(), interval
                )
                if self._is_stopped:
                    return
                if self._is_answered() and self._seconds_since_any_pass() < interval / 2:
                    continue
            if time.monotonic() - renewed_at > _RETRY_SECONDS:
                syncer, renewed_at = new_syncer(), time.monotonic()
            began, cpu_before, is_synced = time.monotonic(), time.thread_time(), False
            try:
                began, is_synced = self._pass(syncer), True
            except _StoppedError:
                return
            except Exception as error:  # whatever went wrong, the server has to go on answering
                logger.warning("a sync failed, and will be tried again: %s", error)
            costs.append(time.thread_time() - cpu_before)
            with self._changed:
                self._tried_at = began
                if is_synced:
                    self._synced_at = began
                self._changed.notify_all()

    def _pass(self, syncer: Syncer) -> float:
        """Sync once no other server is doing so, and return when that began."""
        with self._lock_file.open("ab") as lock:
            while not try_lock(lock.fileno()):
                time.sleep(_LOCK_POLL_SECONDS)
                self._raise_if_stopped()
            try:
                began = time.monotonic()
                remember(self._vault, None)  # that the agents' own folders are synced
                report = syncer.run(None, self._raise_if_stopped)
                os.utime(self._lock_file)
            finally:
                unlock(lock.fileno())
        for failure in report.failures:
            logger.warning("a sync could not read %s", failure)
        return began

    def _raise_if_stopped(self, *progress: int) -> None:
        if self._is_stopped:
            raise _StoppedError

    def _seconds_since_any_pass(self) -> float:
        with suppress(OSError):
            return abs(time.time() - self._lock_file.stat().st_mtime)
        return float("inf")
