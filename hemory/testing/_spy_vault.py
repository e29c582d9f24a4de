"""`SpyVault`: any vault, with its writes noted and faults on demand."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from threading import Lock
from typing import Any, Self, cast

from hemory._chats.conversations import Conversations
from hemory._storage.interrupts import transactional
from hemory._storage.lines import StoredLine
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ApprovalRecord, LabelRecord, ReceiptRecord, Record
from hemory._values.errors import VaultError
from hemory._vault import Vault

FAULT = "a storage fault that the test asked for"


class SpyVault:
    """Wraps any vault, to note its writes and to make it fail on demand.

    Use it for code that calls the plain functions, each of which is one transaction.

    Args:
        vault: The vault that really holds the data.
    """

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._lock = Lock()
        self._transactions = 0
        self._failing: set[int] = set()
        self._writes: list[str] = []

    @property
    def conversations(self) -> Conversations:
        """The wrapped vault's chat logs. Using them counts as a transaction like any other."""
        return Conversations(self)

    def fail_on(self, call: int = 1) -> Self:
        """Make a later transaction raise `VaultError`.

        Args:
            call: Which one: 1 is the next, and 2 the one after it.

        Returns:
            This vault.
        """
        self._failing.add(self._transactions + call)
        return self

    def assert_nothing_written(self) -> None:
        """Raise `AssertionError`, with a list of the writes, if any has been committed."""
        __tracebackhide__ = True
        if self._writes:
            listed = "".join(f"\n  {write}" for write in self._writes)
            raise AssertionError(f"the vault was written to:{listed}")

    def read(self) -> AbstractContextManager[VaultReader]:
        """Open a snapshot of the wrapped vault, as `Vault.read` describes."""
        self._count()
        return self._vault.read()

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        """Open a transaction on the wrapped vault, as `Vault.write` describes."""
        self._count()
        with self._vault.write() as writer:
            watched = _WatchedWriter(writer)
            yield cast(VaultWriter, watched)
        self._writes += watched.writes

    def _count(self) -> None:
        with self._lock:
            self._transactions += 1
            if self._transactions in self._failing:
                raise VaultError(FAULT)


class _WatchedWriter:
    def __init__(self, writer: VaultWriter) -> None:
        self._writer = writer
        self.writes: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._writer, name)

    def put(self, records: Iterable[Record]) -> None:
        self._writer.put(self._noted("put", records))

    def delete(self, records: Iterable[Record]) -> None:
        self._writer.delete(self._noted("deleted", records))

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        if lines:
            self.writes.append(f"added {len(lines)} lines")
        self._writer.add_lines(lines)

    def delete_lines(self, recording: int) -> None:
        self.writes.append("deleted the lines of a recording")
        self._writer.delete_lines(recording)

    def replace_line(self, old: StoredLine, new: StoredLine) -> None:
        self.writes.append("changed a line")
        self._writer.replace_line(old, new)

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        self.writes.append(f"changed the voice of the lines of {label.label}")
        self._writer.change_voice(label, former)

    def _noted(self, verb: str, records: Iterable[Record]) -> list[Record]:
        listed = list(records)
        # A question that is noted, or an answer that is kept, changes nothing that was said.
        changes = (e for e in listed if not isinstance(e, ApprovalRecord | ReceiptRecord))
        self.writes += [f"{verb} {record!r:.150}" for record in changes]
        return listed
