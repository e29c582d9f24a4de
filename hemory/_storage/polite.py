"""Writing in many transactions without shutting other writers out."""

import time
from collections.abc import Iterator

from hemory._storage.interrupts import transactional
from hemory._storage.protocols import Storage, VaultWriter

PAUSE_SECONDS = 0.025  # longer than a waiting writer sleeps


class PoliteWriter:
    """Leaves the vault free for a moment between one transaction and the next."""

    def __init__(self, vault: Storage) -> None:
        self._vault = vault
        self._free_until = 0.0

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        time.sleep(max(0.0, self._free_until - time.monotonic()))
        with self._vault.write() as writer:
            yield writer
        self._free_until = time.monotonic() + PAUSE_SECONDS
