"""The base class of every backend: a transaction over records and lines.

A backend knows no rule of any tool. It stores, orders and counts. It subclasses `VaultWriter` and
writes the seven abstract methods. Every other method has a default that works out its answer from
those seven, so overriding one only saves time. An override that cannot trust its own index calls
`super()`. docs/backends.md is the guide, and `hemory.testing.VaultContract` is the test.

A line's *key* is `(spoken_ms, recording, position)`, and a record's *number* is its primary key.
A *label* names a speaker in one recording, and a *voice* links a speaker's labels across them all.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from contextlib import AbstractContextManager
from heapq import nlargest, nsmallest
from typing import TYPE_CHECKING, Protocol, TypeVar

from hemory._core.text import fold
from hemory._storage.lines import (
    SAMPLE_SIZE,
    Amount,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    amounts_of,
    key_of,
    lasts_until,
    listing_key,
    longest_first,
    with_voice_of,
)
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    TranscriptRecord,
    VoiceRecord,
)

if TYPE_CHECKING:
    from hemory._index.word_index import WordIndex

R = TypeVar("R", bound=Record)
Span = tuple[int, int, int]  # a transcript's number, and the positions `start <= position < stop`

NO_LIMIT = 2**31 - 1  # as a limit or a position: more than any, yet a 32-bit integer


class VaultReader(ABC):
    """One unchanging view of a vault. It is used by one thread, inside its `with` block.

    Any method may raise `VaultError` if the storage fails.
    """

    @abstractmethod
    def all(self, kind: type[R]) -> Sequence[R]:
        """Return every record of that `kind`, in order of number."""

    @abstractmethod
    def find(self, kind: type[R], field: str, values: Collection[object]) -> Sequence[R]:
        """Return the records of that `kind` whose `field` is among `values`, in order of number.

        The field is `number` or one of the kind's `LOOKUPS`.
        """

    @abstractmethod
    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool, limit: int
    ) -> Iterable[StoredLine]:
        """Return the first `limit` lines of the `selection` in key order, or in `reverse` order.

        If there are `keywords`, return only lines whose `fold(line.text)` contains one of them. The
        keywords are folded already. The result may be lazy, and is often not read to its end.
        """

    def count_hits(
        self, selection: Selection, keywords: Sequence[str]
    ) -> tuple[Mapping[int, int], Iterable[StoredLine]]:
        """Return the `selection`'s lines with one of the `keywords`: some counted, the rest whole.

        The counts are by recording, and the lines in any order. A line that may hold a credential
        must come whole, since a keyword inside a credential is no hit. Only hemory's own databases
        know which lines those are, so this default counts none.
        """
        return {}, self.scan(selection, keywords, False, NO_LIMIT)

    def amounts(self, selection: Selection) -> Iterable[Amount]:
        """Return how much the `selection`'s lines say, in any order, to be added up.

        Each item is `(recording, voice or 0, ms, lines, code points)`, for lines that begin in the
        quarter of an hour from `ms`.
        """
        return amounts_of(self.scan(selection, [], False, NO_LIMIT))

    def count_before(self, key: LineKey) -> int:
        """Return how many lines of the whole vault have a lower key than `key`."""
        return len(self._selected(Selection(stop=key)))

    def key_at(self, index: int) -> LineKey:
        """Return the key of the line that has `index` lines before it. There always is one."""
        return key_of(list(self.scan(Selection(), [], False, index + 1))[index])

    def line_ranges(self, ranges: Sequence[Span]) -> Sequence[Sequence[StoredLine]]:
        """Return the lines of each of the `ranges`, in order of position.

        A range is `(recording, start, stop)`, and means the lines with `start <= position < stop`.
        """
        wanted = {number for number, _, _ in ranges}
        lines = {number: self._selected(Selection(recording=number)) for number in wanted}
        return [_between(lines[number], start, stop) for number, start, stop in ranges]

    def message_ranges(self, ranges: Sequence[Span]) -> Sequence[Sequence[MessageRecord]]:
        """Return the messages of each of the `ranges`, in order of position.

        A range is `(conversation, start, stop)`, and means those with `start <= position < stop`.
        """
        messages = defaultdict(list)
        for message in self.find(MessageRecord, "conversation", {each[0] for each in ranges}):
            messages[message.conversation].append(message)
        return [_between(messages[number], start, stop) for number, start, stop in ranges]

    def tally_each(self, selections: Sequence[Selection]) -> Sequence[Tally]:
        """Return the `Tally` of each of the `selections`, whose `voices` is never None."""
        return [
            Tally(len(lines), len({ln.recording for ln in lines}), lines[-1][:2] if lines else None)
            for lines in map(self._selected, selections)
        ]

    def longest_each(self, selections: Sequence[Selection]) -> Sequence[Sequence[StoredLine]]:
        """Return the first `SAMPLE_SIZE` lines of each of the `selections`, by `longest_first`.

        Their `voices` is never None.
        """
        return [nsmallest(SAMPLE_SIZE, self._selected(each), longest_first) for each in selections]

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterable[HeardVoice]:
        """Return, in any order, each voice that has a line with `start <= key < stop`."""
        times = defaultdict(list)
        for line in self._selected(Selection(start, stop)):
            times[line.voice].append(line.spoken_ms)
        return [
            HeardVoice(voice.number, voice.person, voice.dismissed, len(spoken), spoken[-1])
            for voice in self.all(VoiceRecord)
            if (spoken := times[voice.number])
        ]

    def recordings_with(
        self, voices: Collection[int], before: tuple[int, int], limit: int
    ) -> Sequence[RecordingRecord]:
        """Return the recordings in which any of the `voices` has a line, newest first.

        Recordings are ordered by `(started_ms, number)`. Return only those below `before`, and at
        most `limit` of them.
        """
        lines = self._selected(Selection(voices=frozenset(voices)))
        heard = self.find(RecordingRecord, "number", {line.recording for line in lines})
        return nlargest(limit, (each for each in heard if listing_key(each) < before), listing_key)

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> Sequence[RecordingRecord | ConversationRecord]:
        """Return the first `limit` recordings and conversations, newest first.

        They are ordered by `(started_ms, number)`, with `BEFORE_ALL[0]` for a start of None. Return
        only those below `before` and, unless `start_ms` is None, with `ended_ms >= start_ms`.
        """
        every: list[TranscriptRecord] = [*self.all(RecordingRecord), *self.all(ConversationRecord)]
        earlier = (each for each in every if listing_key(each) < before)
        return nlargest(limit, (e for e in earlier if lasts_until(e, start_ms)), listing_key)

    def people_named(self, folded_names: Collection[str]) -> Sequence[PersonRecord]:
        """Return the people whose `fold(person.name)` is among `folded_names`, by number."""
        wanted = set(folded_names)
        return [person for person in self.all(PersonRecord) if fold(person.name) in wanted]

    def some_labels(self, voices: Collection[int], most: int) -> Sequence[LabelRecord]:
        """Return `most` labels of each of the `voices`, or all of a voice that has fewer.

        Any of a voice's labels will do, in any order. Returning more than `most` is allowed.
        """
        return self.find(LabelRecord, "voice", voices)

    def candidate_messages(self, needles: Sequence[str]) -> Iterable[MessageRecord]:
        """Return, in any order and each once, at least the messages that hold any of the `needles`.

        A message holds a needle that is a substring of any of `searched_texts(message)`. Further
        messages do no harm, since the caller checks each.
        """
        return self.all(MessageRecord)

    def transcripts_marked(self, choices: Sequence[Collection[str]]) -> Set[int] | None:
        """Return the numbers of at least the transcripts that have one mark of each of `choices`.

        A mark is an indexed word that stands for a transcript's kind, tag, title or project. Only
        hemory's own databases index marks. Return None to make the caller check every transcript.
        """
        return None

    def word_index(self) -> "WordIndex | None":
        """Return the index behind `find_passages`, which only hemory's own backends keep.

        If this returns None, each `find_passages` query reads the whole vault.
        """
        return None

    def _selected(self, selection: Selection) -> list[StoredLine]:
        return list(self.scan(selection, [], False, NO_LIMIT))


class VaultWriter(VaultReader):
    """A write transaction. Its reading methods see what it has written so far."""

    @abstractmethod
    def put(self, records: Iterable[Record]) -> None:
        """Store the `records`, each in place of any that has the same kind and number."""

    @abstractmethod
    def delete(self, records: Iterable[Record]) -> None:
        """Remove whatever is stored under the kind and number of each of the `records`."""

    @abstractmethod
    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        """Store `lines` of one recording, at rising positions beyond those that it has.

        The list may be empty. Positions are missing where lines have been erased.
        """

    @abstractmethod
    def delete_lines(self, recording: int) -> None:
        """Remove all lines of that `recording`."""

    def replace_line(self, old: StoredLine, new: StoredLine) -> None:
        """Store the `new` line in place of the `old` one, which has the same key."""
        (lines,) = self.line_ranges([(old.recording, 0, NO_LIMIT)])
        self.delete_lines(old.recording)
        self.add_lines([new if line == old else line for line in lines])

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        """Give `label.voice` to the lines of that `label`, which had the voice `former`."""
        (lines,) = self.line_ranges([(label.recording, 0, NO_LIMIT)])
        self.delete_lines(label.recording)
        self.add_lines(with_voice_of(label, lines))

    def begin_erasing(self) -> None:
        """Note that this transaction is meant to erase, before it looks for anything.

        An earlier erasure may have committed without wiping the removed bytes from the files. A
        backend that wipes must finish that wipe before `write()` ends, even if the `with` block
        raises `NotFoundError`.
        """

    def leave_no_trace(self) -> None:
        """Note that this transaction erases something, so that no copy of it may stay behind.

        A store that keeps removed bytes in its files or its log wipes them before `write()` ends.
        """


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


_Positioned = TypeVar("_Positioned", StoredLine, MessageRecord)


def _between(items: Iterable[_Positioned], start: int, stop: int) -> list[_Positioned]:
    """Return the lines or messages with `start <= position < stop`, in order of position."""
    inside = (item for item in items if start <= item.position < stop)
    return sorted(inside, key=lambda item: item.position)
