"""`SpyVault`: any vault, with its writes noted and faults on demand."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from threading import Lock
from typing import Any, Self, cast

from hemory._storage.conversations import Conversations
from hemory._storage.protocols import Vault, VaultReader, VaultWriter
from hemory._values.errors import VaultError
from hemory._values.lines import StoredLine
from hemory._values.records import Record

FAULT = "a storage fault that the test asked for"


class SpyVault:
    """Wraps a vault, for code that calls the plain functions. Each of those is one transaction."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._lock = Lock()
        self._transactions = 0
        self._failing: set[int] = set()
        self._writes: list[str] = []

    @property
    def conversations(self) -> Conversations:
        return Conversations(self)

    def fail_on(self, call: int = 1) -> Self:
        """Make a transaction raise `VaultError`: the next is 1, the one after it 2."""
        self._failing.add(self._transactions + call)
        return self

    def assert_nothing_written(self) -> None:
        __tracebackhide__ = True
        if self._writes:
            listed = "".join(f"\n  {write}" for write in self._writes)
            raise AssertionError(f"the vault was written to:{listed}")

    def read(self) -> AbstractContextManager[VaultReader]:
        self._count()
        return self._vault.read()

    @contextmanager
    def write(self) -> Iterator[VaultWriter]:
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
        self.writes += [f"added {len(lines)} lines"] if lines else []
        self._writer.add_lines(lines)

    def delete_lines(self, recording: int) -> None:
        self.writes.append("deleted the lines of a recording")
        self._writer.delete_lines(recording)

    def _noted(self, verb: str, records: Iterable[Record]) -> list[Record]:
        listed = list(records)
        self.writes += [f"{verb} {record!r:.150}" for record in listed]
        return listed
