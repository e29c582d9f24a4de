"""How the layers above the backends open a write transaction, and the upkeep that comes with it.

hemory has no background thread. So its one timed job runs at the start of the next write: emptying
the entries about long-deleted people in the *journal*, the undo log of changes to speakers.
"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import cast

from attrs import evolve

from hemory._core.localizer import to_ms
from hemory._core.system import transactional
from hemory._storage.deltas import DELETED_KEPT_MS, Delta, sealed
from hemory._storage.protocols import Storage, VaultWriter
from hemory._storage.queries import read_settings
from hemory._storage.records import ChangeRecord, PersonRecord, ReceiptRecord, SettingsRecord
from hemory._storage.revisions import RevisingWriter

PAUSE_SECONDS = 0.025  # longer than a waiting writer's sleep between tries for the lock


@transactional
def writing(vault: Storage) -> Iterator[VaultWriter]:
    """Open a write transaction that keeps revisions, and expires the journal's deleted people."""
    with vault.write() as writer:
        settings = read_settings(writer)
        revising = RevisingWriter(writer, _expire_deleted_people(writer, settings))
        yield cast(VaultWriter, revising)
        revising.stamp()


def _expire_deleted_people(writer: VaultWriter, settings: SettingsRecord) -> SettingsRecord:
    """Empty the journal's entries about people who were deleted at least 30 days ago.

    The settings say when that is next due, so most writes read nothing else here. They are
    returned as they then are.
    """
    now = to_ms(datetime.now(UTC))
    if settings.journal_expires_ms is None or now < settings.journal_expires_ms:
        return settings
    changes = writer.all(ChangeRecord)
    recent = [each for each in changes if now < each.at_ms + DELETED_KEPT_MS]
    # Those who exist, and those whose deletion can still be undone.
    kept = {person.number for person in writer.all(PersonRecord)}
    expiries = []
    for change in recent:
        if change.delta and (removed := Delta.of(change).removed_people()):
            kept |= removed
            expiries.append(change.at_ms + DELETED_KEPT_MS)
    writer.put(each for each in sealed(changes, kept) if now >= each.at_ms + DELETED_KEPT_MS)
    settings = evolve(settings, journal_expires_ms=min(expiries, default=None))
    writer.put([settings])
    erase_receipts(writer)
    return settings


def erase_receipts(writer: VaultWriter) -> None:
    """Drop the text of every receipt, which is the stored answer to a tool call that wrote.

    The receipts themselves stay, so a replay of such a call still does not write again.
    """
    writer.put([evolve(each, text=None) for each in writer.all(ReceiptRecord) if each.text])


class PoliteWriter:
    """Opens a series of write transactions, with a pause between them.

    A long import would otherwise take the write lock again before any other writer could get it.
    """

    def __init__(self, vault: Storage) -> None:
        self._vault = vault
        self._free_until = 0.0

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        time.sleep(max(0.0, self._free_until - time.monotonic()))
        with writing(self._vault) as writer:
            yield writer
        self._free_until = time.monotonic() + PAUSE_SECONDS
