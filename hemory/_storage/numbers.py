"""Handing out the numbers of new records.

Two counters in the vault's settings only ever go up: one for people, whose number shows in their
`speaker_id`, and one for every other record. So a number is never used twice, even after its
record has been deleted, and numbers tell the order in which records arrived.
"""

from attrs import evolve

from hemory._storage.lookup import read_settings
from hemory._storage.protocols import VaultReader
from hemory._storage.records import SettingsRecord


class Numbers:
    """Takes numbers in memory, so that a plan can use them and still be thrown away.

    They count as used only once `settings` has been stored. Store it before making another
    `Numbers` in the same transaction, or the two would hand out the same numbers.
    """

    def __init__(self, reader: VaultReader) -> None:
        self._stored = read_settings(reader)
        self._last_number = self._stored.last_number
        self._last_person = self._stored.last_person

    def take(self, count: int = 1) -> int:
        """Take `count` consecutive numbers, and return the first."""
        self._last_number += count
        return self._last_number - count + 1

    def take_person(self) -> int:
        self._last_person += 1
        return self._last_person

    @property
    def any_taken(self) -> bool:
        return self.settings != self._stored

    @property
    def settings(self) -> SettingsRecord:
        """The vault's settings, with the counters moved past every number that was taken."""
        return evolve(self._stored, last_number=self._last_number, last_person=self._last_person)
