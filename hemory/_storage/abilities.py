"""What a backend may offer beyond the 14 required methods, and what is done when it does not.

Each ability is a protocol with one method, and beside it stands a function of the same name. The
rest of hemory calls only the function. It uses the reader's method if there is one, and otherwise
works out the same answer from the required methods. So an ability never changes a result: a
backend that offers it is only faster, and a backend written for an earlier release keeps working.

A reading method may also return None, for instance while its index is out of date. That counts as
not offering the ability for this call.

To add an ability, write its protocol and its function here, check it in `VaultContract`, export
the protocol from `hemory.backend`, and describe it in docs/backends.md.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import wraps
from heapq import nlargest
from operator import attrgetter
from typing import Concatenate, ParamSpec, Protocol, TypeVar, runtime_checkable

from hemory._storage.lines import BEFORE_ALL, Selection, StoredLine, Tally, with_voice_of
from hemory._storage.lookup import end_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    RecordingRecord,
    TranscriptRecord,
)
from hemory._values.text import fold

P = ParamSpec("P")
T = TypeVar("T")


def _unless_offered(
    default: Callable[Concatenate[VaultReader, P], T],
) -> Callable[Concatenate[VaultReader, P], T]:
    """Make a function give way to the reader's own method of the same name."""

    @wraps(default)
    def ask(reader: VaultReader, /, *args: P.args, **kwargs: P.kwargs) -> T:
        method = getattr(reader, default.__name__, None)
        answer: T | None = method(*args, **kwargs) if callable(method) else None
        return default(reader, *args, **kwargs) if answer is None else answer

    return ask


@runtime_checkable
class BatchedTallies(Protocol):
    """An optional ability of a reader: all the counts of a page in one call."""

    def tally_each(self, selections: Sequence[Selection]) -> Sequence[Tally] | None:
        """Return what `tally` would for each of the `selections`, in their order."""


@_unless_offered
def tally_each(reader: VaultReader, selections: Sequence[Selection]) -> Sequence[Tally]:
    return [reader.tally(selection) for selection in selections]


@runtime_checkable
class BatchedSamples(Protocol):
    """An optional ability of a reader: all the sample lines of a page in one call."""

    def longest_each(
        self, selections: Sequence[Selection]
    ) -> Sequence[Sequence[StoredLine]] | None:
        """Return what `longest` would for each of the `selections`, in their order."""


@_unless_offered
def longest_each(
    reader: VaultReader, selections: Sequence[Selection]
) -> Sequence[Sequence[StoredLine]]:
    return [reader.longest(selection) for selection in selections]


@runtime_checkable
class NameIndex(Protocol):
    """An optional ability of a reader: finding people by name without reading them all."""

    def people_named(self, folded_names: Collection[str]) -> Sequence[PersonRecord] | None:
        """Return the people whose `fold(person.name)` is among `folded_names`, by number.

        If you store folded names, store `FOLD_VERSION` too, and fold them again when it differs.
        """


@_unless_offered
def people_named(reader: VaultReader, folded_names: Collection[str]) -> Sequence[PersonRecord]:
    wanted = set(folded_names)
    return [person for person in reader.all(PersonRecord) if fold(person.name) in wanted]


@runtime_checkable
class VoiceLabels(Protocol):
    """An optional ability of a reader: seeing whether a voice has labels without reading all."""

    def some_labels(self, voices: Collection[int], most: int) -> Sequence[LabelRecord] | None:
        """Return `most` labels of each of the `voices`, or all of a voice that has fewer.

        It may be any of them, in any order, and more do no harm.
        """


@_unless_offered
def some_labels(reader: VaultReader, voices: Collection[int], most: int) -> Sequence[LabelRecord]:
    return reader.find(LabelRecord, "voice", voices)


@runtime_checkable
class LineRanges(Protocol):
    """An optional ability of a reader: reading parts of recordings without the rest."""

    def line_ranges(
        self, ranges: Sequence[tuple[int, int, int]]
    ) -> Sequence[Sequence[StoredLine]] | None:
        """Return the lines of each of the `ranges`, in order of position.

        A range is `(recording, start, stop)`, and means the lines with `start <= position < stop`.
        """


@_unless_offered
def line_ranges(
    reader: VaultReader, ranges: Sequence[tuple[int, int, int]]
) -> Sequence[Sequence[StoredLine]]:
    return [
        reader.recording_lines(each, start)[: max(0, stop - start)] for each, start, stop in ranges
    ]


UNTIMED_MS = BEFORE_ALL[0]  # the start under which a chat without times is listed


def listing_key(transcript: TranscriptRecord) -> tuple[int, int]:
    started_ms = transcript.started_ms
    return UNTIMED_MS if started_ms is None else started_ms, transcript.number


@runtime_checkable
class Timeline(Protocol):
    """An optional ability of a reader: listing transcripts by time without reading them all."""

    def newest_transcripts(
        self, start_ms: int | None, before: tuple[int, int], limit: int
    ) -> Sequence[RecordingRecord | ConversationRecord] | None:
        """Return the first `limit` recordings and conversations, newest first.

        They are ordered by `(started_ms, number)`, with `BEFORE_ALL[0]` for a start of None. Return
        only those below `before` and, unless `start_ms` is None, with `ended_ms >= start_ms`.
        """


@_unless_offered
def newest_transcripts(
    reader: VaultReader, start_ms: int | None, before: tuple[int, int], limit: int
) -> Sequence[TranscriptRecord]:
    everything: list[TranscriptRecord] = [
        *reader.all(RecordingRecord),
        *reader.all(ConversationRecord),
    ]
    earlier = (each for each in everything if listing_key(each) < before)
    return nlargest(
        limit, (each for each in earlier if lasts_until(reader, each, start_ms)), listing_key
    )


def lasts_until(reader: VaultReader, transcript: TranscriptRecord, ms: int | None) -> bool:
    if ms is None:
        return True
    if isinstance(transcript, RecordingRecord):
        return end_of(reader, transcript) >= ms
    return transcript.ended_ms is not None and transcript.ended_ms >= ms


@runtime_checkable
class MessageRanges(Protocol):
    """An optional ability of a reader: reading parts of conversations without the rest."""

    def message_ranges(
        self, ranges: Sequence[tuple[int, int, int]]
    ) -> Sequence[Sequence[MessageRecord]] | None:
        """Return the messages of each of the `ranges`, in order of position.

        A range is `(conversation, start, stop)`, and means those with `start <= position < stop`.
        """


@_unless_offered
def message_ranges(
    reader: VaultReader, ranges: Sequence[tuple[int, int, int]]
) -> Sequence[Sequence[MessageRecord]]:
    messages = defaultdict(list)
    found = reader.find(MessageRecord, "conversation", {number for number, _, _ in ranges})
    for message in sorted(found, key=attrgetter("position")):
        messages[message.conversation].append(message)
    return [messages[number][start:stop] for number, start, stop in ranges]


def message_range(
    reader: VaultReader, conversation: int, start: int, stop: int
) -> Sequence[MessageRecord]:
    return message_ranges(reader, [(conversation, start, stop)])[0]


@runtime_checkable
class MessageIndex(Protocol):
    """An optional ability of a reader: ruling messages out, so that a search reads fewer."""

    def candidate_messages(self, needles: Sequence[str]) -> Iterable[MessageRecord] | None:
        """Return, in any order and each once, at least the messages that hold any of the `needles`.

        A message holds one if it is in one of `searched_texts(message)`. Further messages do no
        harm, since each is checked. Return None if no message can be ruled out.
        """


@_unless_offered
def candidate_messages(
    reader: VaultReader, needles: Sequence[str]
) -> Iterable[MessageRecord] | None:
    return None


@runtime_checkable
class VoiceUpdates(Protocol):
    """An optional ability of a writer: changing some lines' voice without rewriting the others."""

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        """Give `label.voice` to the lines of that `label`, which had the voice `former`."""


def change_voice(writer: VaultWriter, label: LabelRecord, former: int | None) -> None:
    if callable(offered := getattr(writer, "change_voice", None)):
        offered(label, former)
        return
    lines = writer.recording_lines(label.recording, 0)
    writer.delete_lines(label.recording)
    writer.add_lines(with_voice_of(label, lines))
