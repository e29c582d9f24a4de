"""Adding documents to the stored index, and taking them out."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import repeat

from attrs import astuple

from hemory._backends.index.documents import Document
from hemory._backends.index.numbering import SHARD_SIZE, Place, code_of
from hemory._backends.index.reading import CATALOGUE, IndexReader
from hemory._backends.index.segments import (
    Entries,
    Segment,
    Shelf,
    discard_segment,
    merged,
    read_segment,
    without_documents,
    write_segment,
)

_MOST_WAITING = 2_000_000  # code points of text, which bounds the memory of a transaction
# The sizes of segments are in code points. Those up to `_SMALL` are always merged into one.
_SMALL, _FULL_SHARD = 4_000, 12_000_000
_MERGED_AT_ONCE = 4


class Index(IndexReader):
    """The changes of a transaction wait. Call `flush` before a search, and at the end."""

    def __init__(self, shelf: Shelf) -> None:
        super().__init__(shelf)
        self._added: dict[Place, Document] = {}
        self._removed: dict[Place, Document] = {}
        self._waiting = 0

    def replace(self, old: Iterable[Document], new: Iterable[Document]) -> None:
        """Take some documents out, and put others in. One that is unchanged costs nothing."""
        for document in old:
            if self._added.get(document[:2]) == document:
                del self._added[document[:2]]
            else:
                self._removed[document[:2]] = document
        for document in new:
            if self._removed.get(document[:2]) == document:
                del self._removed[document[:2]]
            else:
                self._added[document[:2]] = document
                self._waiting += len(document.text)
                if self._waiting >= _MOST_WAITING:
                    self.flush()

    def flush(self) -> None:
        if not (self._added or self._removed):
            return
        added, removed = self._added, self._removed
        self._added, self._removed, self._waiting, self._postings = {}, {}, 0, {}
        self._add(added, self._remove(removed))
        self.catalogue.stamp = self.numbering.store()
        self.shelf.store({CATALOGUE: json.dumps(astuple(self.catalogue)).encode()})

    def _remove(self, documents: dict[Place, Document]) -> dict[Place, int]:
        """Return the number that each had."""
        catalogue = self.catalogue
        numbers = self.numbering.numbers_of(documents, catalogue.next_document)
        words: defaultdict[int, set[str]] = defaultdict(set)  # by shard
        for place, number in numbers.items():
            words[number // SHARD_SIZE].update(documents[place].indexed()[0])
            catalogue.line_count -= documents[place].line_count
            catalogue.message_count -= documents[place].is_message
            self.numbering.note(number, 0, 0)
        segments: list[Segment | None] = list(catalogue.segments)
        for at, segment in enumerate(catalogue.segments):
            inside = (n for n in numbers.values() if segment.lowest <= n <= segment.highest)
            if codes := "".join(map(code_of, inside)):
                segments[at] = without_documents(self.shelf, segment, codes, words[segment.shard])
        catalogue.segments = list(filter(None, segments))
        return numbers

    def _add(self, documents: dict[Place, Document], former: dict[Place, int]) -> None:
        catalogue, numbers = self.catalogue, list[int]()
        postings: defaultdict[str, list[str]] = defaultdict(list)
        for place, document in documents.items():
            # Live transcription replaces a document at every line, and must not use up a shard.
            number = former.get(place, -1)
            if number // SHARD_SIZE != catalogue.next_document // SHARD_SIZE:
                number, catalogue.next_document = (
                    catalogue.next_document,
                    catalogue.next_document + 1,
                )
            words, tag = document.indexed()
            deque(map(list.append, map(postings.__getitem__, words), repeat(code_of(number))), 0)
            self.numbering.note(number, document.stretch, tag)
            catalogue.line_count += document.line_count
            catalogue.message_count += document.is_message
            numbers.append(number)
            if catalogue.next_document % SHARD_SIZE == 0:
                self._write(postings, numbers)
                postings, numbers = defaultdict(list), []
        if numbers:
            self._write(postings, numbers)

    def _write(self, postings: dict[str, list[str]], numbers: list[int]) -> None:
        """Write a new segment, together with those that it is to be merged with."""
        catalogue, shard, words = self.catalogue, numbers[0] // SHARD_SIZE, sorted(postings)
        entries: Entries = words, list(map("".join, map(postings.__getitem__, words)))
        postings.clear()
        size = sum(map(len, words)) + sum(map(len, entries[1]))
        taken = [each for each in catalogue.segments if each.shard == shard]
        is_full = size + sum(each.size for each in taken) >= _FULL_SHARD
        if is_full or catalogue.next_document // SHARD_SIZE > shard:
            catalogue.next_document = (shard + 1) * SHARD_SIZE + 1
        else:
            taken = _to_merge(taken, size)
        numbers = [*numbers, *(end for each in taken for end in (each.lowest, each.highest))]
        catalogue.last_serial += 1
        sources = [
            *(read_segment(self.shelf, each, discard=True) for each in taken),
            iter([entries] * bool(words)),
        ]
        segment = Segment(catalogue.last_serial, shard, 0, min(numbers), max(numbers))
        segment = write_segment(self.shelf, segment, merged(sources))
        for each in [*taken, *[segment] * (not segment.size)]:
            discard_segment(self.shelf, each)
        catalogue.segments = [
            each for each in (*catalogue.segments, segment) if each.size and each not in taken
        ]


def _to_merge(segments: list[Segment], size: int) -> list[Segment]:
    """Choose the newest segments, if enough of them are no larger in rank than the new one."""
    kept = len(segments)
    while True:
        first = kept
        while first and _rank(segments[first - 1].size) <= _rank(size):
            first -= 1
        if kept - first < (_MERGED_AT_ONCE - 1 if _rank(size) else 1):
            return segments[kept:]
        size, kept = size + sum(each.size for each in segments[first:kept]), first


def _rank(size: int) -> int:
    """Each rank has segments four times the size of those in the rank below."""
    return ((size // _SMALL).bit_length() + 1) // 2
