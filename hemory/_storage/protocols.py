"""What a backend provides: transactions over records and lines. It knows no rule of any tool.

Each method is one query to a database server. docs/backends.md is the guide, and
`hemory.testing.VaultContract` the test.
"""

from collections.abc import Awaitable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

from hemory._values.lines import HeardVoice, LineKey, Selection, StoredLine, Tally
from hemory._values.records import MessageRecord, Record, RecordingRecord

if TYPE_CHECKING:
    from hemory._storage.conversations import Conversations

R = TypeVar("R", bound=Record)


class VaultReader(Protocol):
    """One unchanging view of a vault. It is used by one thread, inside its `with` block."""

    def all(self, kind: type[R]) -> Sequence[R]:
        """Every record of that kind, by number."""

    def find(self, kind: type[R], field: str, values: Collection[object]) -> Sequence[R]:
        """The records whose `field` (`number` or one of `LOOKUPS`) is in `values`, by number."""

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterable[StoredLine]:
        """The first `limit` selected lines in key order, or in the reverse of it.

        With `keywords`, which arrive folded, only lines where one is in `fold(line.text)`.
        """

    def count_before(self, key: LineKey) -> int:
        """How many lines of the vault have a lower key."""

    def key_at(self, index: int) -> LineKey:
        """The key of the line that has `index` lines before it. There is such a line."""

    def recording_lines(self, recording: int, first_position: int) -> Sequence[StoredLine]:
        """A recording's lines from that position on, by position."""

    def tally(self, selection: Selection) -> Tally:
        """Count the selected lines and their recordings. `selection.voices` is set."""

    def longest(self, selection: Selection) -> Sequence[StoredLine]:
        """The first `SAMPLE_SIZE` selected lines by `longest_first`. `selection.voices` is set."""

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        """Every voice with a line between the keys, counted there, in any order."""

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> Sequence[RecordingRecord]:
        """The recordings in which any of the voices has a line.

        The first `limit` by descending `(started_ms, number)`, of those below `before`.
        """


class VaultWriter(VaultReader, Protocol):
    """A write transaction. It reads its own writes."""

    def put(self, records: Iterable[Record]) -> None:
        """Store records, each in place of any of the same kind and number."""

    def delete(self, records: Iterable[Record]) -> None:
        """Remove the stored records of the same kinds and numbers."""

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        """Store lines of one recording, perhaps none. Their positions go on from those it has."""

    def delete_lines(self, recording: int) -> None:
        """Remove all lines of a recording."""


@runtime_checkable
class Vault(Protocol):
    """A store of transcripts and chat logs, safe across threads. Faults are `VaultError`."""

    @property
    def conversations(self) -> "Conversations":
        """The vault's chat logs: `Conversations(self)`."""

    def read(self) -> AbstractContextManager[VaultReader]:
        """A snapshot: no write shows in it while it is open."""

    def write(self) -> AbstractContextManager[VaultWriter]:
        """A transaction that runs as if alone, and leaves no trace if its block raises."""


@runtime_checkable
class ConversationStore(Protocol):
    """What `transcript_search` reads. Either method may be async."""

    def list(self) -> Iterable[Any] | Awaitable[Iterable[Any]]:
        """The conversations, newest first: ids, or mappings or objects with an `id`."""

    def get(self, id: str, /) -> Iterable[Any] | Awaitable[Iterable[Any] | None] | None:
        """A conversation's messages, or None if there is no such conversation."""


@runtime_checkable
class MessageIndex(Protocol):
    """An optional ability of a reader, which spares `transcript_search` a pass over everything."""

    def candidate_messages(self, needle: str) -> Iterable[MessageRecord] | None:
        """At least the messages whose text, under either fold, holds `needle`. None: unknown."""
