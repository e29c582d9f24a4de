"""The table of documents, which leads from a document's number to its `Tag`.

Documents are numbered as they arrive, so the numbers depend on a vault's history. `Numbering` is
the stored table, in that order. A ranking must not depend on history, so it uses a `ChunkTable`:
the same documents in order of chunk id, which is the same in every backend.
"""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Self

from hemory._index.chunks import ANNOTATION_BIT, CHUNK_LINES, chunk_at, first_chunk_of
from hemory._index.documents import PERIOD_BITS, DocumentKey, Tag
from hemory._index.segments import BlobStore, evict, fetch_cached, new_stamp
from hemory._storage.protocols import NO_LIMIT, Span

# Codes begin above the places, and end below U+8000, up to which Python decodes UTF-16 fastest.
FIRST_CODE, SHARD_SIZE = 256, 31 * 1024

_ROW_SIZE = 2**10  # documents
_FIRST_ROW = 1  # in the blob store, where row 0 is the catalogue
_TYPES = "qqIBB"  # of the fields of a `Tag`, as the module `array` names them
_TAG_BYTES = 22
_UNUSED = Tag(0, 0, 0, 0, 0)  # the tag of a number that no document has


def code_of(number: int) -> str:
    """Give the character that stands for a document in the postings of its shard."""
    return chr(FIRST_CODE + number % SHARD_SIZE)


def codes_in(postings: str) -> Sequence[int]:
    """Give `ord` of each posting's code, without a loop. UTF-16 begins with a byte order mark."""
    return memoryview(postings.encode("utf-16")).cast("H")[1::2]


class _Tags(NamedTuple):
    """The tags of some documents, with an array for each field of `Tag`."""

    chunks: "array[int]"  # 0 for a number that is not in use
    times: "array[int]"
    lengths: "array[int]"
    places: "array[int]"
    kinds: "array[int]"

    @classmethod
    def of_row(cls, stored: bytes) -> Self:
        """Unpack a row of the blob store, which has one array after the other."""
        columns, count, start = [array(each) for each in _TYPES], len(stored) // _TAG_BYTES, 0
        for column in columns:
            stop = start + count * column.itemsize
            column.frombytes(stored[start:stop])
            start = stop
        return cls(*columns)

    def append(self, tag: Tag) -> None:
        self.chunks.append(tag.chunk)
        self.times.append(tag.ms)
        self.lengths.append(tag.length)
        self.places.append(tag.places)
        self.kinds.append(tag.kind)

    def as_row(self) -> bytes:
        return b"".join(column.tobytes() for column in self)


class Numbering:
    """The stored table of documents, as one transaction sees it.

    A row of the blob store has the tags of up to 1,024 documents. It is read when one of those is
    needed, and is cached under the table's stamp.
    """

    def __init__(self, blobs: BlobStore, stamp: str) -> None:
        self._blobs, self._stamp = blobs, stamp
        self._changed: dict[int, _Tags] = {}  # by row

    def chunks_and_times(self, numbers: Collection[int]) -> list[tuple[int, int]]:
        """Give each document's chunk id, and the time at which it begins."""
        rows, found = self.rows({number // _ROW_SIZE for number in numbers}), []
        for number in numbers:
            row, at = rows[number // _ROW_SIZE], number % _ROW_SIZE
            found.append((row.chunks[at], row.times[at]))
        return found

    def numbers_of(self, keys: Collection[DocumentKey], stop: int) -> dict[DocumentKey, int]:
        """Find the numbers of documents. `stop` is the next unused number.

        The newest row is searched first, since new documents change most often.
        """
        chunks, found = {chunk for chunk, _ in keys}, dict[DocumentKey, int]()
        newest = stop // _ROW_SIZE
        for wanted in [newest], range(newest):
            if len(found) == len(keys):
                break
            for row, tags in self.rows(wanted).items():
                if chunks.isdisjoint(tags.chunks):
                    continue
                for at, chunk in enumerate(tags.chunks):
                    if chunk in chunks and (key := (chunk, tags.times[at] >> PERIOD_BITS)) in keys:
                        found[key] = row * _ROW_SIZE + at
        return found

    def assign(self, number: int, tag: Tag | None) -> None:
        """Give a number to a document, or with None free it. Nothing is written until `store`."""
        row, at = divmod(number, _ROW_SIZE)
        if row not in self._changed:
            self._changed[row] = _Tags.of_row(self.rows([row])[row].as_row())  # not the cache's
        tags = self._changed[row]
        while len(tags.chunks) < at:
            tags.append(_UNUSED)
        if at == len(tags.chunks):
            tags.append(tag or _UNUSED)
        else:
            for column, value in zip(tags, tag or _UNUSED, strict=True):
                column[at] = value

    def store(self) -> str:
        """Write the rows that have changed, and return the stamp that the table now has."""
        self._blobs.store({_FIRST_ROW + row: tags.as_row() for row, tags in self._changed.items()})
        evict(self._stamp)
        self._changed, self._stamp = {}, new_stamp()
        return self._stamp

    def rows(self, wanted: Iterable[int]) -> dict[int, _Tags]:
        """Give some rows as they are stored."""
        if not self._stamp:  # nothing has ever been stored
            return {row: _Tags.of_row(b"") for row in wanted}
        stamps = {_FIRST_ROW + row: self._stamp for row in wanted}
        stored = fetch_cached(self._blobs, stamps, _Tags.of_row)
        return {number - _FIRST_ROW: tags for number, tags in stored.items()}


class ChunkTable:
    """All chunks in order of id. A chunk's index in that order is its *slot*.

    The ranking keeps a byte for each slot. So a chunk's neighbours are the bytes beside it, and a
    transcript is a slice. A *mask* is such bytes as one big integer, with 255 for a chosen chunk
    and 0 for the others. Slot 0 stands for no chunk.

    Attributes:
        chunks: The chunk id of each slot.
        kinds: The `Tag.kind` of each slot.
        slots: For each shard, the slot of each document's code.
        kept: A cache of values that are derived from the table, and are discarded with it.
    """

    def __init__(self, numbering: Numbering, next_document: int) -> None:
        tags, numbers = _Tags.of_row(bytes(_TAG_BYTES)), array("I", [0])
        for row, more in numbering.rows(range(next_document // _ROW_SIZE + 1)).items():
            numbers.extend(range(row * _ROW_SIZE, row * _ROW_SIZE + len(more.chunks)))
            for column, values in zip(tags, more, strict=True):
                column.extend(values)
        self._tags, self._numbers = tags, numbers
        self._firsts = array("I")  # for each slot, the index in `_tags` of a document
        self._further: dict[int, list[int]] = {}  # and of any others, if the chunk is split
        self.chunks = array("q")
        slots, slot, last = array("I", [0]) * (next_document + 1), -1, None
        chunks = tags.chunks.tolist()
        for at in sorted(range(len(chunks)), key=lambda at: chunks[at]):
            if chunks[at] != last:
                slot, last = slot + 1, chunks[at]
                self.chunks.append(last)
                self._firsts.append(at)
            elif slot:
                self._further.setdefault(slot, []).append(at)
            slots[numbers[at]] = slot
        no_codes = array("I", [0]) * FIRST_CODE
        self.slots = [
            no_codes + slots[at : at + SHARD_SIZE] for at in range(0, len(slots), SHARD_SIZE)
        ]
        kinds = tags.kinds
        self.kinds = bytes([kinds[at] for at in self._firsts])
        self.kept: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self.chunks)

    def slots_between(self, first_chunk: int, stop_chunk: int) -> range:
        """Give the slots of the chunks with `first_chunk <= id < stop_chunk`."""
        start = bisect_left(self.chunks, first_chunk, 1)
        return range(start, bisect_left(self.chunks, stop_chunk, start))

    def slots_of(self, chunk: int) -> range:
        """Give a chunk's slot, or none if it has no text."""
        return self.slots_between(chunk, chunk + 1)

    def slots_over(self, span: Span, *, is_chat: bool) -> range:
        """Give the slots of the chunks that have any of these positions."""
        transcript, start, stop = span
        if start >= stop:
            return range(0)
        most = ANNOTATION_BIT if is_chat else ANNOTATION_BIT * CHUNK_LINES  # positions
        last = chunk_at(transcript, min(stop, most) - 1, is_chat=is_chat)
        return self.slots_between(chunk_at(transcript, start, is_chat=is_chat), last + 1)

    def slots_from(self, transcript: int, position: int) -> range:
        """Give the slots of a transcript's chunks that begin at that position or later."""
        # The number does not say which kind of transcript it is, so try both.
        spoken = self.slots_over((transcript, position + CHUNK_LINES - 1, NO_LIMIT), is_chat=False)
        return spoken or self.slots_over((transcript, position, NO_LIMIT), is_chat=True)

    def documents_at(self, slot: int) -> list[int]:
        """Give the numbers of a chunk's documents. Nearly always it has just one."""
        numbers = self._numbers
        if slot in self._further:
            return [numbers[at] for at in (self._firsts[slot], *self._further[slot])]
        return [numbers[self._firsts[slot]]]

    def tag_at(self, slot: int) -> Tag:
        """Give the tag of a message or an annotation."""
        at = self._firsts[slot]
        return Tag._make([column[at] for column in self._tags])

    def times_and_lengths(self, span: Span) -> list[tuple[int, int]]:
        """Give `Tag.ms` and `Tag.length` of each message in a span of a chat."""
        slots, tags = self.slots_over(span, is_chat=True), self._tags
        return [(tags.times[at], tags.lengths[at]) for at in self._firsts[slots.start : slots.stop]]

    def tags_of_chunk(self, chunk: int) -> dict[int, Tag]:
        """Give the tag of each of a chunk's documents, by number."""
        return {
            self._numbers[at]: Tag._make([column[at] for column in self._tags])
            for slot in self.slots_of(chunk)
            for at in (self._firsts[slot], *self._further.get(slot, ()))
        }

    def count_documents(self) -> int:
        return len(self._tags.chunks) - self._tags.chunks.count(0)

    def count_places(self, chosen: bytes) -> int:
        """Count the lines and pieces of messages in the slots whose byte is not 0."""
        places = self._tags.places
        count = sum([places[at] for at, byte in zip(self._firsts, chosen, strict=True) if byte])
        further = (at for slot, each in self._further.items() if chosen[slot] for at in each)
        return count + sum(places[at] for at in further)

    def mask_of_kinds(self, *kinds: int) -> int:
        if kinds not in self.kept:
            choice = bytes([255 if kind in kinds else 0 for kind in range(256)])
            self.kept[kinds] = as_integer(self.kinds.translate(choice))
        return int(self.kept[kinds])

    def mask_of_slots(self, ranges: Iterable[range]) -> int:
        chosen = bytearray(len(self))
        for slots in ranges:
            chosen[slots.start : slots.stop] = b"\xff" * len(slots)
        return as_integer(chosen)

    def mask_of_transcripts(self, numbers: Iterable[int]) -> int:
        return self.mask_of_slots(
            self.slots_between(first_chunk_of(each), first_chunk_of(each + 1)) for each in numbers
        )

    def as_bytes(self, integer: int) -> bytes:
        """Undo `as_integer`."""
        return integer.to_bytes(len(self), "little")


def as_integer(by_slot: bytes | bytearray) -> int:
    """Turn a byte for each slot into one integer, so that `+`, `&` and `|` work on all at once."""
    return int.from_bytes(by_slot, "little")
