"""The 14 methods that every backend provides: transactions over records and lines.

A backend knows no rule of any tool. It stores, orders and counts, and each method here can be one
query to a database server. This list is released and never grows; `abilities` has what was added
since. docs/backends.md is the guide, and `hemory.testing.VaultContract` is the test.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from hemory._storage.lines import HeardVoice, LineKey, Selection, StoredLine, Tally
from hemory._storage.records import Record, RecordingRecord

R = TypeVar("R", bound=Record)


class VaultReader(Protocol):
    """One unchanging view of a vault. It is used by one thread, inside its `with` block.

    Any method may raise `VaultError` if the storage fails.
    """

    def all(self, kind: type[R]) -> Sequence[R]:
        """Return every record of that `kind`, in order of number."""

    def find(self, kind: type[R], field: str, values: Collection[object]) -> Sequence[R]:
        """Return the records of that `kind` whose `field` is among `values`, in order of number.

        The field is `number` or one of the kind's `LOOKUPS`.
        """

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterable[StoredLine]:
        """Return the first `limit` lines of the `selection` in key order, or in `reverse` order.

        If there are `keywords`, return only lines whose `fold(line.text)` contains one of them. The
        keywords are folded already. The result may be lazy, and is often not read to its end.
        """

    def count_before(self, key: LineKey) -> int:
        """Return how many lines of the whole vault have a lower key than `key`."""

    def key_at(self, index: int) -> LineKey:
        """Return the key of the line that has `index` lines before it. There always is one."""

    def recording_lines(self, recording: int, first_position: int) -> Sequence[StoredLine]:
        """Return the lines of that `recording` from `first_position` on, in order of position."""

    def tally(self, selection: Selection) -> Tally:
        """Return the `Tally` of the `selection`, whose `voices` is never None."""

    def longest(self, selection: Selection) -> Sequence[StoredLine]:
        """Return the first `SAMPLE_SIZE` lines of the `selection`, sorted by `longest_first`.

        The selection's `voices` is never None.
        """

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        """Return, in any order, each voice that has a line with `start <= key < stop`."""

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> Sequence[RecordingRecord]:
        """Return the recordings in which any of the `voices` has a line, newest first.

        Recordings are ordered by `(started_ms, number)`. Return only those below `before`, and at
        most `limit` of them.
        """


class VaultWriter(VaultReader, Protocol):
    """A write transaction. Its reading methods see what it has written so far."""

    def put(self, records: Iterable[Record]) -> None:
        """Store the `records`, each in place of any that has the same kind and number."""

    def delete(self, records: Iterable[Record]) -> None:
        """Remove whatever is stored under the kind and number of each of the `records`."""

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        """Store `lines` of one recording. Their positions go on from those that it has.

        The list may be empty.
        """

    def delete_lines(self, recording: int) -> None:
        """Remove all lines of that `recording`."""


class Storage(Protocol):
    """Anything that opens transactions. A `Vault` is this, with its conversations."""

    def read(self) -> AbstractContextManager[VaultReader]:
        """Open a snapshot of the vault. No write shows in it for as long as it is open.

        Returns:
            A context manager that gives a `VaultReader`.

        Raises:
            VaultError: The storage failed.
        """

    def write(self) -> AbstractContextManager[VaultWriter]:
        """Open a transaction that runs as if it were alone, and is undone if its block raises.

        Returns:
            A context manager that gives a `VaultWriter`, and commits when its block ends.

        Raises:
            ReadOnlyError: The vault is open for reading only.
            VaultError: The storage failed.
        """
