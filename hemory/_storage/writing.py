"""How the rules open a write transaction: one by itself, or many in a row."""

import time
from collections.abc import Iterator

from hemory._storage.deltas import expire_deleted_people
from hemory._storage.interrupts import transactional
from hemory._storage.protocols import Storage, VaultWriter

PAUSE_SECONDS = 0.025  # longer than a waiting writer sleeps


@transactional
def writing(vault: Storage) -> Iterator[VaultWriter]:
    """Open a write transaction, which first takes long-deleted people out of the journal."""
    with vault.write() as writer:
        expire_deleted_people(writer)
        yield writer


class PoliteWriter:
    """Leaves the vault free for a moment between one transaction and the next."""

    def __init__(self, vault: Storage) -> None:
        self._vault = vault
        self._free_until = 0.0

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        time.sleep(max(0.0, self._free_until - time.monotonic()))
        with writing(self._vault) as writer:
            yield writer
        self._free_until = time.monotonic() + PAUSE_SECONDS
