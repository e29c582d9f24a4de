"""Items, the gaps that erased items leave, and the tombstones of wholly erased transcripts.

An `Item` is a line or a message in a common form, for comparing an imported file with a stored
transcript. A gap is an item with a `cause` and no text: it keeps a later import from restoring the
erased words. Gaps are stored as `GapRecord`s. So are the positions of edited lines, so that an
import does not undo the edits.

To recognise an erased passage without keeping its words, it is cut into *runs* of at least 64 code
points, and one hash is kept of each. Anything else that depends on a transcript's words, such as
the size of its file or its fingerprint (hashes of its phrases, by which a moved file is found
again), is cleared whenever an item is erased.
"""

import json
import time
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count, groupby, pairwise
from typing import Any, NamedTuple

from attrs import evolve

from hemory._core.text import lazy_pattern
from hemory._storage.details import (
    LINE_EDITED,
    T,
    is_tag_term,
    outdate,
    start_in_file,
    summaries_of,
)
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import find_one, hash_key, lookup_key
from hemory._storage.records import (
    ConversationRecord,
    CorrectionRecord,
    ErasedRecord,
    FeedRecord,
    GapRecord,
    MarkRecord,
    PhraseRecord,
    RecordingRecord,
    SourceRecord,
    SyncedFileRecord,
    TranscriptRecord,
)

# The causes of gaps. No import restores a forgotten item. A deleted one can be restored by an
# explicit import, but not by a sync.
FORGOTTEN, DELETED, EDITED = "forgotten", "deleted", "edited"
UNNUMBERED = "unnumbered"  # an erased item that takes up no position in the stored transcript

SHORTEST_RUN = 64  # code points. Shorter erased text could be guessed from its hash
INSTRUCTIONS = ("system", "developer")  # the roles of messages that many chats have in common

# Thai, Lao, Japanese and Chinese have no spaces, so each of their characters counts as a word.
_WORD = lazy_pattern(r"[^\W\u0e00-\u0eff\u3040-\u9fff]+|\w")
_PUNCTUATION = dict.fromkeys(map(ord, " .,:;!?'\"()-–—‘’“”。，、：；！？\ufffd"))
_SETTLED_NS = 50_000_000  # two writes to a file within this time may get the same timestamp

TranscriptKind = type[RecordingRecord] | type[ConversationRecord]
LineRest = tuple[float, str | None]  # the `rest` of a line's item: its end and its label


class Run(NamedTuple):
    """Some consecutive erased items, and the one hash of their text."""

    length: int
    digest: int


class Item(NamedTuple):
    """A line, a message, or the gap that one has left."""

    text: str  # without credentials, so that it is the same whether or not it was redacted
    ms: int | None = None  # a line's offset into its recording, or when a message was sent
    role: str = ""  # never empty for a message
    speaker: str = ""  # for a line: the speaker's name, or else a label such as `speaker_1`
    rest: object = None  # any other data that must be equal for two items to be identical
    cause: str | None = None  # set on a gap or an edited line: why an import must not replace it
    run: Run | None = None  # on the first gap of a run
    was_edited: bool = False  # an edited line that has no `cause`, since its edit may be undone


def as_gap(item: Item, cause: str) -> Item:
    return Item("", item.ms, item.role, cause=cause)


def as_gaps(items: Sequence[Item], cause: str) -> list[Item]:
    """Turn consecutive items into gaps, with a hash for each of their runs."""
    gaps, totals = [as_gap(item, cause) for item in items], running_totals(items)
    for start, stop in runs_in(items):
        run = Run(stop - start, hash_of_total(totals[stop] - totals[start]))
        gaps[start] = gaps[start]._replace(run=run)
    return gaps


def runs_in(items: Sequence[Item]) -> list[tuple[int, int]]:
    """Cut a passage into runs that do not overlap, each of at least `SHORTEST_RUN` code points.

    Runs are short at the passage's ends and long in its middle. So there are few, and a file with
    only the passage's beginning or its end, or one word changed, still has some runs whole.
    Each run is given as its start and its stop.
    """
    sizes = [0, *accumulate(len(item.text) for item in items)]
    end, cuts = len(items), [0]
    while sizes[end] - sizes[cuts[-1]] >= SHORTEST_RUN:
        start = cuts[-1]
        long_enough = bisect_left(sizes, sizes[start] + SHORTEST_RUN)
        stop = max(long_enough, start + min(start, end - start) // 2)
        cuts.append(stop if sizes[end] - sizes[stop] >= SHORTEST_RUN else end)
    return list(pairwise(cuts))


def running_totals(items: Iterable[Item]) -> list[int]:
    """Add up the items' hashes, so that hashing any consecutive items takes one subtraction."""
    return [0, *accumulate(hash_key(letters_of(item.text)) for item in items)]


def hash_of_total(total: int) -> int:
    """Give the hash of a run, from the difference of two `running_totals`."""
    return hash_key(str(total))


def letters_of(text: str) -> str:
    """Lower the text and drop spaces and punctuation, which differ between file formats."""
    return text.lower().translate(_PUNCTUATION)


def words_in(texts: Iterable[str]) -> list[str]:
    """Split texts into words. In scripts without spaces, each character is one."""
    return _WORD.findall(" ".join(texts).lower())


def phrases_in(items: Iterable[Item], length: int) -> set[tuple[str, ...]]:
    words = words_in(item.text for item in items)
    return set(zip(*(words[start:] for start in range(min(length, len(words)))), strict=False))


def has_times(items: Sequence[Item]) -> bool:
    """Whether the times are real. A file without any gets made-up ones, a millisecond apart."""
    return any(item.ms is not None and item.ms > 2 * len(items) for item in items)


# Storing gaps.


def gaps_of(reader: VaultReader, transcript: int) -> dict[int, Item]:
    """Give a transcript's gaps and its edited lines, by position."""
    gaps: dict[int, Item] = {}
    for record in reader.find(GapRecord, "transcript", [transcript]):
        items = [Item("", ms, role, cause=record.cause) for ms, role in json.loads(record.traces)]
        if record.digest is not None:
            items[0] = items[0]._replace(run=Run(len(items), record.digest))
        gaps.update(enumerate(items, record.position))
    return gaps


def gap_records(transcript: int, gaps: Mapping[int, Item]) -> Iterator[GapRecord]:
    """Pack gaps into records: one for each run, and one for other neighbours with the same cause.

    A run that has lost a gap, because that item came back, loses its hash too.
    """
    positions, at = sorted(gaps), 0
    while at < len(positions):
        start = positions[at]
        first = gaps[start]
        items, most = [first], first.run.length if first.run else len(positions)
        if first.cause == EDITED:  # each has a record of its own, so that an edit reads no other
            most = 1
        while len(items) < most and (following := gaps.get(start + len(items))):
            if following.run or following.cause != first.cause:
                break
            items.append(following)
        traces = json.dumps([[item.ms, item.role] for item in items], separators=(",", ":"))
        digest = first.run.digest if first.run and len(items) == most else None
        number = transcript << 32 | start
        yield GapRecord(number, transcript, start, first.cause or "", traces, digest)
        at += len(items)


def set_gaps(
    writer: VaultWriter, transcript: int, before: Mapping[int, Item], after: Mapping[int, Item]
) -> None:
    """Change a transcript's gaps from `before` to `after`, writing only records that differ."""
    if before != after:
        old, new = set(gap_records(transcript, before)), set(gap_records(transcript, after))
        writer.delete(old - new)
        writer.put(new - old)


def leave_gaps(
    writer: VaultWriter, transcript: int, erased: Mapping[int, Item], cause: str
) -> None:
    """Store gaps for the `erased` items, by position, and drop hashes of their text."""
    before = gaps_of(writer, transcript)
    # The file has other words for a line that was edited, so no hash may cover that one.
    after = before | {at: as_gap(erased[at], cause) for at in erased.keys() & before.keys()}
    unedited = sorted(erased.keys() - before.keys())
    # Consecutive positions lie equally far from their indexes, so each group is one passage.
    for _, group in groupby(enumerate(unedited), key=lambda each: each[1] - each[0]):
        positions = [position for _, position in group]
        after.update(zip(positions, as_gaps([erased[at] for at in positions], cause), strict=True))
    set_gaps(writer, transcript, before, after)
    drop_fingerprints(writer, transcript)
    _clear_synced_files(writer, transcript)


def note_edit(writer: VaultWriter, transcript: int, position: int, ms: int) -> None:
    """Note that a line no longer has the words or the speaker that its file gives it."""
    writer.put(gap_records(transcript, {position: Item("", ms, cause=EDITED)}))
    outdate(writer, transcript, [position], LINE_EDITED)
    drop_fingerprints(writer, transcript)
    _clear_synced_files(writer, transcript)


def drop_fingerprints(writer: VaultWriter, transcript: int) -> None:
    """Remove the hashes of a transcript's phrases and file. An import fingerprints it anew."""
    if source := find_one(writer, SourceRecord, "number", transcript):
        writer.delete(writer.find(PhraseRecord, "transcript", [transcript]))
        writer.put([evolve(source, digest="", is_marked=False)])


def _clear_synced_files(writer: VaultWriter, transcript: int) -> None:
    """Make the sync forget the size and the bookmark of each file that fed the transcript.

    The size and the bookmark (how far the file was read) depend on the erased words. The inode and
    time of change stay, so that the next sync can skip the file, unless that time is too recent.
    """
    files = {feed.file for feed in writer.find(FeedRecord, "transcript", [transcript])}
    for record in writer.find(SyncedFileRecord, "number", files):
        without_size = record.stamp.split(" ")[-2:]
        changed = without_size[-1]
        is_settled = changed.isdigit() and abs(time.time_ns() - int(changed)) > _SETTLED_NS
        writer.put([SyncedFileRecord(record.number, " ".join(without_size) if is_settled else "")])


# Tombstones.


def write_tombstone(writer: VaultWriter, transcript: TranscriptRecord) -> None:
    """Put an `ErasedRecord` in the place of a transcript that has no line or message left.

    The transcript's id is erased too. A `MarkRecord` maps the id's hash to the tombstone.
    """
    number, key = transcript.number, id_key(type(transcript), transcript.id)
    pins = [pin for pin in transcript.pinned.split() if pin == "project" or is_tag_term(pin)]
    erased = ErasedRecord(number, None, None, transcript.tags, pinned=" ".join(pins))
    if isinstance(transcript, RecordingRecord):
        erased = evolve(erased, started_ms=start_in_file(transcript), timezone=transcript.timezone)
    else:
        erased = evolve(erased, project=transcript.project)
    writer.delete([transcript, *summaries_of(writer, number)])
    writer.put([erased, MarkRecord(key, number)])


def number_of_erased(reader: VaultReader, kind: TranscriptKind, id: str) -> int | None:
    """Find the transcript that had this id until it was erased or deleted."""
    pointer = find_one(reader, MarkRecord, "number", id_key(kind, id))
    return pointer.transcript if pointer else None


def number_by_id(reader: VaultReader, kind: TranscriptKind, id: str) -> int | None:
    """Find the transcript that has this id, or else the tombstone of one that had it."""
    stored = reader.find(kind, "id", [id])
    return stored[0].number if stored else number_of_erased(reader, kind, id)


def has_lost_items(reader: VaultReader, stored: TranscriptRecord) -> bool:
    """Whether the transcript has gaps, or was erased from or edited in vault format 2.

    That format had no gaps, and kept a `CorrectionRecord` instead.
    """
    return bool(stored.gap_count or find_one(reader, CorrectionRecord, "number", stored.number))


def remove_tombstone(writer: VaultWriter, number: int) -> None:
    """Note that an erased transcript has lines or messages again."""
    writer.delete([ErasedRecord(number, None, None)])


def id_key(kind: TranscriptKind, id: str) -> int:
    return lookup_key(kind, "id", id)


def was_deleted(gaps: Mapping[int, Item]) -> bool:
    return any(gap.cause == DELETED for gap in gaps.values())


def free_positions(start: int, gaps: Collection[int]) -> Iterator[int]:
    """Count up from `start` without end, passing over the positions of gaps."""
    return (at for at in count(start) if at not in gaps) if gaps else count(start)


def revived(reader: VaultReader, blank: T, gaps: Mapping[int, Item]) -> T:
    """Make the record of an erased transcript that is about to get lines or messages again.

    It is `blank` with the tombstone's gaps, tags and project. Its title is "", which later writes
    do not fill in. If every gap's cause is `DELETED`, the title is None instead.
    """
    is_only_deleted = {gap.cause for gap in gaps.values()} == {DELETED}
    record = evolve(blank, title=None if is_only_deleted else "", gap_count=len(gaps))
    if erased := find_one(reader, ErasedRecord, "number", blank.number):
        details: dict[str, Any] = {"project": erased.project} if erased.project else {}
        record = evolve(record, tags=erased.tags, pinned=erased.pinned, **details)
    return record
