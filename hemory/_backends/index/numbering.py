"""The documents by number: which stretch each is, and its *tag*.

A block's tag is its period, and a message's is its traits. A document that has been removed has the
stretch 0. A row of the shelf has 1,024 documents, and is read when one of them is needed.
"""

import os
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress, count

from hemory._backends.index.segments import Shelf, forget_stamp, remembered

SHARD_SIZE = 2**15

_ROW_SIZE = 2**10
_ROWS_A_SHARD = SHARD_SIZE // _ROW_SIZE
_FIRST_ROW = 1  # on the shelf, after the catalogue
_FEW = 100  # postings, for which it pays to see which rows they need

Postings = list[tuple[int, str]]  # in parts, each with its shard
Place = tuple[int, int | None]  # a stretch and a period, or None for a message


class Shard:
    def __init__(self) -> None:
        self.stretches, self.tags = array("q", [0]) * SHARD_SIZE, array("I", [0]) * SHARD_SIZE

    def places(self, numbers: Collection[int]) -> Iterator[tuple[int, int]]:
        """Give the stretch and the tag of each of these documents."""
        stretches, tags = self.stretches.__getitem__, self.tags.__getitem__
        return zip(map(stretches, numbers), map(tags, numbers), strict=True)


class Numbering:
    def __init__(self, shelf: Shelf, stamp: str) -> None:
        self._shelf, self._stamp = shelf, stamp
        self._shards: defaultdict[int, Shard] = defaultdict(Shard)
        self._known_rows: set[int] = set()
        self._changed_rows: set[int] = set()

    def shards_for(self, postings: Iterable[tuple[int, str]]) -> Mapping[int, Shard]:
        """Give the shards, with at least the documents of these postings filled in."""
        rows: set[int] = set()
        for shard, codes in postings:
            few = (ord(code) // _ROW_SIZE for code in codes)
            own = few if len(codes) < _FEW else range(_ROWS_A_SHARD)
            rows.update(map((shard * _ROWS_A_SHARD).__add__, own))
        self._read(rows)
        return self._shards

    def every_place(self, stop: int) -> Iterator[tuple[int, tuple[int, int]]]:
        """Give each document's number, with its stretch and its tag."""
        self._read(range(stop // _ROW_SIZE + 1))
        for at, shard in self._shards.items():
            places = enumerate(zip(shard.stretches, shard.tags, strict=True), at * SHARD_SIZE)
            yield from compress(places, shard.stretches)

    def numbers_of(self, places: Collection[Place], stop: int) -> dict[Place, int]:
        """Look from the newest documents back, since those change most often."""
        stretches, found = {stretch for stretch, _ in places}, dict[Place, int]()
        newest = stop // _ROW_SIZE
        for row in range(newest, -1, -1):
            if len(found) == len(places):
                break
            if row not in self._known_rows:
                self._read([row] if row == newest else range(newest))
            shard, part = self._part_of(row)
            for at in compress(
                count(part.start), map(stretches.__contains__, shard.stretches[part])
            ):
                for place in ((shard.stretches[at], tag) for tag in (shard.tags[at], None)):
                    if place in places:
                        found[place] = row // _ROWS_A_SHARD * SHARD_SIZE + at
        return found

    def note(self, number: int, stretch: int, tag: int) -> None:
        if (row := number // _ROW_SIZE) not in self._changed_rows:
            self._read([row])
            self._changed_rows.add(row)
        shard, at = self._shards[number // SHARD_SIZE], number % SHARD_SIZE
        shard.stretches[at], shard.tags[at] = stretch, tag

    def store(self) -> str:
        """Write the rows that have changed, and return the stamp that they now have."""
        rows = {}
        for row in self._changed_rows:
            shard, part = self._part_of(row)
            used = max(compress(count(part.start + 1), shard.stretches[part]), default=part.start)
            columns = shard.stretches[part.start : used], shard.tags[part.start : used]
            rows[_FIRST_ROW + row] = b"".join(map(array.tobytes, columns))
        self._shelf.store(rows)
        forget_stamp(self._stamp)
        self._changed_rows, self._stamp = set(), os.urandom(12).hex()
        return self._stamp

    def _read(self, rows: Iterable[int]) -> None:
        missing = set(rows) - self._known_rows
        stamps = {_FIRST_ROW + row: self._stamp for row in missing}
        stored = remembered(self._shelf, stamps) if self._stamp else {}
        for number, body in stored.items():
            (shard, part), size = self._part_of(number - _FIRST_ROW), len(body) // 12
            used = slice(part.start, part.start + size)
            shard.stretches[used] = array("q", body[: 8 * size])
            shard.tags[used] = array("I", body[8 * size :])
        self._known_rows |= missing

    def _part_of(self, row: int) -> tuple[Shard, slice]:
        shard, start = divmod(row * _ROW_SIZE, SHARD_SIZE)
        return self._shards[shard], slice(start, start + _ROW_SIZE)


def code_of(number: int) -> str:
    """Give the character that stands for a document in the postings of its shard."""
    return chr(number % SHARD_SIZE)


def numbers_in(codes: str) -> Sequence[int]:
    """Give the number within the shard for each character."""
    return memoryview(codes.encode("utf-16")).cast("H")[1:]
