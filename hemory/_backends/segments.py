"""Segments: sorted words with their postings, in pages.

A page has its words in UTF-8, one to a line, then a NUL, and then their postings in UTF-16 with a
NUL between each two. A long posting has a page to itself, so that no other word pays for it.

Beside its pages, a segment has four rows that are needed by nearly every search: its directory, and
its three kinds of words. A process keeps those in memory. It can, because a segment gets a new
random stamp whenever it changes.
"""

import json
import os
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress, count, filterfalse, repeat
from operator import add
from typing import Any, NamedTuple, Protocol

from hemory._search.words import vocabularies_of
from hemory._storage.protocols import Vocabulary

DIRECTORY, _FIRST_PAGE = 0, 4  # a segment's rows
VOCABULARIES: dict[Vocabulary, int] = {"listed": 1, "identifiers": 2, "others": 3}

_ROW_BITS = 24
_PAGE_SIZE = 1_900  # code points of words and postings
_PAGES_AT_A_TIME = 200
_MOST_REMEMBERED = 24 * 2**20  # bytes
_AFTER_ALL = "\U0010ffff"

Entries = tuple[list[str], list[str]]  # words in order, and the postings of each


class BlobStore(Protocol):
    """Numbered rows of bytes, in one transaction."""

    def fetch(self, numbers: Collection[int]) -> Mapping[int, bytes]: ...

    def store(self, rows: Mapping[int, bytes]) -> None: ...

    def discard(self, first: int, last: int) -> None: ...


class Segment(NamedTuple):
    serial: int
    shard: int
    size: int  # in code points
    lowest: int  # its documents' numbers are between these two
    highest: int
    stamp: str = ""

    def row(self, which: int) -> int:
        return self.serial << _ROW_BITS | which

    def page_row(self, page: int) -> int:
        return self.serial << _ROW_BITS | _FIRST_PAGE + page


class Directory(NamedTuple):
    """The first word and the size of each page. An emptied page has the word of the next."""

    first_words: list[str]
    sizes: list[int]

    def pages_between(self, low: str, high: str) -> list[int]:
        """Give the pages that may have a word with `low <= word < high`."""
        first = bisect_right(self.first_words, low) - 1
        if first < 0 or (self.sizes[first] > _PAGE_SIZE and self.first_words[first] != low):
            first += 1
        return list(
            filter(self.sizes.__getitem__, range(first, bisect_left(self.first_words, high)))
        )

    def least_postings(self, low: str, high: str) -> int:
        """Count the postings of the common words in a range, without reading them."""
        sizes = self.sizes[bisect_left(self.first_words, low) : bisect_left(self.first_words, high)]
        return sum(filter(_PAGE_SIZE.__lt__, sizes))


class _Remembered(dict[str, dict[int, tuple[Any, int]]]):
    """The rows that this process keeps, by stamp and number. Each is a value and its size."""

    size = 0


_REMEMBERED = _Remembered()


def heads(blobs: BlobStore, segments: Sequence[Segment], which: int) -> list[Any]:
    """Give the `DIRECTORY`, or one of the `VOCABULARIES`, of each segment."""
    stamps = {each.row(which): each.stamp for each in segments}
    found = remembered(blobs, stamps, _directory_in if which == DIRECTORY else None)
    if not all(found.values()):
        raise LookupError("a segment of the index has lost a row")
    return [found[row] for row in stamps]


def remembered(
    blobs: BlobStore, stamps: Mapping[int, str], parse: Callable[[bytes], object] | None = None
) -> dict[int, Any]:
    """Fetch rows, which stay the same for as long as their stamps do. A missing one is empty."""
    known = ((row, _REMEMBERED.get(stamp, {}).get(row)) for row, stamp in stamps.items())
    found = {row: entry[0] for row, entry in known if entry}
    if missing := stamps.keys() - found:
        rows = blobs.fetch(missing)
        for row in missing:
            body = rows.get(row, b"")
            found[row], size = parse(body) if parse else body, 500 + len(body) * (6 if parse else 1)
            if _REMEMBERED.size + size > _MOST_REMEMBERED:
                forget_heads()
            if size < _MOST_REMEMBERED:
                _REMEMBERED.setdefault(stamps[row], {})[row] = found[row], size
                _REMEMBERED.size += size
    return found


def _directory_in(row: bytes) -> Directory:
    return Directory(*json.loads(row))


def forget_stamp(stamp: str) -> None:
    _REMEMBERED.size -= sum(size for _, size in list(_REMEMBERED.pop(stamp, {}).values()))


def forget_heads() -> None:
    _REMEMBERED.clear()
    _REMEMBERED.size = 0


def entries_of(page: bytes) -> Entries:
    words, _, postings = page.partition(b"\0")
    entries = words.decode().split("\n"), postings.decode("utf-16-le").split("\0")
    if len(entries[0]) != len(entries[1]):
        raise ValueError("a page of the index has lost some words or postings")
    return entries


def read_segment(blobs: BlobStore, segment: Segment, *, discard: bool = False) -> Iterator[Entries]:
    """Give all its entries, some pages at a time. A merge discards each page that it has read."""
    (directory,) = heads(blobs, [segment], DIRECTORY)
    rows = list(map(segment.page_row, compress(count(), directory.sizes)))
    for start in range(0, len(rows), _PAGES_AT_A_TIME):
        pages = blobs.fetch(batch := rows[start : start + _PAGES_AT_A_TIME])
        if discard:
            blobs.discard(batch[0], batch[-1])
        words, _, postings = zip(*(pages[row].partition(b"\0") for row in batch), strict=True)
        yield entries_of(b"\n".join(words) + b"\0" + b"\0\0".join(postings))


def merged(sources: Sequence[Iterator[Entries]]) -> Iterator[Entries]:
    """Merge sorted entries a part at a time, so that memory does not grow with their number."""
    waiting = {at: part for at, source in enumerate(sources) if (part := next(source, None))}
    while len(waiting) > 1:
        last, joined = min(words[-1] for words, _ in waiting.values()), dict[str, str]()
        for at, (words, postings) in list(waiting.items()):
            taken = words[: (stop := bisect_right(words, last))]
            so_far = list(map(joined.get, taken, repeat("")))
            joined.update(zip(taken, map(add, so_far, postings), strict=True))
            if stop < len(words):
                waiting[at] = words[stop:], postings[stop:]
            elif following := next(sources[at], None):
                waiting[at] = following
            else:
                del waiting[at]
        yield in_order(joined)
    for at, part in waiting.items():
        yield part
        yield from sources[at]


def in_order(postings: Mapping[str, str]) -> Entries:
    words = sorted(postings)
    return words, list(map(postings.__getitem__, words))


def write_segment(blobs: BlobStore, segment: Segment, parts: Iterable[Entries]) -> Segment:
    directory, texts = Directory([], []), {which: [""] for which in VOCABULARIES.values()}
    for words, postings in parts:
        ends = [0, *accumulate(map(add, map(len, words), map(len, postings)))]
        pages, start = {}, 0
        while start < len(words):
            stop = max(start + 1, bisect_right(ends, ends[start] + _PAGE_SIZE, start) - 1)
            row = segment.page_row(len(directory.sizes))
            pages[row] = _page_of(words[start:stop], postings[start:stop])
            directory.first_words.append(words[start])
            directory.sizes.append(ends[stop] - ends[start])
            start = stop
        blobs.store(pages)
        for kind, of_kind in vocabularies_of(words).items():
            texts[VOCABULARIES[kind]] += filter(None, ["\n".join(of_kind)])
    return _finish(blobs, segment, directory, {k: "\n".join([*v, ""]) for k, v in texts.items()})


def discard_segment(blobs: BlobStore, segment: Segment) -> None:
    forget_stamp(segment.stamp)
    blobs.discard(segment.row(0), segment.row((1 << _ROW_BITS) - 1))


def without_documents(
    blobs: BlobStore, segment: Segment, codes: str, words: Iterable[str]
) -> Segment | None:
    """Take the documents with these characters out. `words` are all that they have."""
    (stored,) = heads(blobs, [segment], DIRECTORY)
    directory = Directory(list(stored.first_words), list(stored.sizes))
    pages = sorted({bisect_right(directory.first_words, word) - 1 for word in words} - {-1})
    pages = list(filter(directory.sizes.__getitem__, pages))
    any_of_them, vanished = re.compile(f"[{re.escape(codes)}]+"), set[str]()
    for start in range(0, len(pages), _PAGES_AT_A_TIME):
        batch, changed = pages[start : start + _PAGES_AT_A_TIME], {}
        rows = blobs.fetch(list(map(segment.page_row, batch)))
        for page in batch:
            its_words, postings = entries_of(rows[row := segment.page_row(page)])
            before = "\0".join(postings)
            after = before.replace(codes, "") if len(codes) == 1 else any_of_them.sub("", before)
            if len(after) == len(before):
                continue
            postings = after.split("\0")
            kept = list(compress(its_words, postings))
            vanished.update(set(its_words).difference(kept))
            directory.sizes[page] = sum(map(len, kept)) + sum(map(len, postings))
            if kept:
                directory.first_words[page] = kept[0]
                changed[row] = _page_of(kept, list(filter(None, postings)))
            else:
                blobs.discard(row, row)
        blobs.store(changed)
    if not any(directory.sizes):
        discard_segment(blobs, segment)
        return None
    if directory == stored:
        return segment
    following = _AFTER_ALL
    for page in reversed(range(len(directory.sizes))):
        following = directory.first_words[page] if directory.sizes[page] else following
        directory.first_words[page] = following
    texts = {}
    for which in VOCABULARIES.values() if vanished else ():
        known = heads(blobs, [segment], which)[0].decode().split("\n")
        texts[which] = "\n".join(filterfalse(vanished.__contains__, known))
    return _finish(blobs, segment, directory, texts)


def _page_of(words: list[str], postings: list[str]) -> bytes:
    return "\n".join(words).encode() + b"\0" + "\0".join(postings).encode("utf-16-le")


def _finish(
    blobs: BlobStore, segment: Segment, directory: Directory, texts: dict[int, str]
) -> Segment:
    texts[DIRECTORY] = json.dumps(directory, ensure_ascii=False, separators=(",", ":"))
    blobs.store({segment.row(which): text.encode() for which, text in texts.items()})
    return segment._replace(size=sum(directory.sizes), stamp=os.urandom(12).hex())


# The documents by number: which chunk each is, and its *tag*.
#
# A block's tag is its period, and a message's is its traits. A document that has been removed has
# the chunk 0. A row of the shelf has 1,024 documents, and is read when one of them is needed.

SHARD_SIZE = 2**15

_ROW_SIZE = 2**10
_ROWS_A_SHARD = SHARD_SIZE // _ROW_SIZE
_FIRST_ROW = 1  # on the shelf, after the catalogue
_FEW = 100  # postings, for which it pays to see which rows they need

Postings = list[tuple[int, str]]  # in parts, each with its shard
Place = tuple[int, int | None]  # a chunk and a period, or None for a message


class Shard:
    def __init__(self) -> None:
        self.chunks, self.tags = array("q", [0]) * SHARD_SIZE, array("I", [0]) * SHARD_SIZE

    def places(self, numbers: Collection[int]) -> Iterator[tuple[int, int]]:
        """Give the chunk and the tag of each of these documents."""
        chunks, tags = self.chunks.__getitem__, self.tags.__getitem__
        return zip(map(chunks, numbers), map(tags, numbers), strict=True)


class Numbering:
    def __init__(self, blobs: BlobStore, stamp: str) -> None:
        self._blobs, self._stamp = blobs, stamp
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
        """Give each document's number, with its chunk and its tag."""
        self._read(range(stop // _ROW_SIZE + 1))
        for at, shard in self._shards.items():
            places = enumerate(zip(shard.chunks, shard.tags, strict=True), at * SHARD_SIZE)
            yield from compress(places, shard.chunks)

    def numbers_of(self, places: Collection[Place], stop: int) -> dict[Place, int]:
        """Look from the newest documents back, since those change most often."""
        chunks, found = {chunk for chunk, _ in places}, dict[Place, int]()
        newest = stop // _ROW_SIZE
        for row in range(newest, -1, -1):
            if len(found) == len(places):
                break
            if row not in self._known_rows:
                self._read([row] if row == newest else range(newest))
            shard, part = self._part_of(row)
            for at in compress(count(part.start), map(chunks.__contains__, shard.chunks[part])):
                for place in ((shard.chunks[at], tag) for tag in (shard.tags[at], None)):
                    if place in places:
                        found[place] = row // _ROWS_A_SHARD * SHARD_SIZE + at
        return found

    def note(self, number: int, chunk: int, tag: int) -> None:
        if (row := number // _ROW_SIZE) not in self._changed_rows:
            self._read([row])
            self._changed_rows.add(row)
        shard, at = self._shards[number // SHARD_SIZE], number % SHARD_SIZE
        shard.chunks[at], shard.tags[at] = chunk, tag

    def store(self) -> str:
        """Write the rows that have changed, and return the stamp that they now have."""
        rows = {}
        for row in self._changed_rows:
            shard, part = self._part_of(row)
            used = max(compress(count(part.start + 1), shard.chunks[part]), default=part.start)
            columns = shard.chunks[part.start : used], shard.tags[part.start : used]
            rows[_FIRST_ROW + row] = b"".join(map(array.tobytes, columns))
        self._blobs.store(rows)
        forget_stamp(self._stamp)
        self._changed_rows, self._stamp = set(), os.urandom(12).hex()
        return self._stamp

    def _read(self, rows: Iterable[int]) -> None:
        missing = set(rows) - self._known_rows
        stamps = {_FIRST_ROW + row: self._stamp for row in missing}
        stored = remembered(self._blobs, stamps) if self._stamp else {}
        for number, body in stored.items():
            (shard, part), size = self._part_of(number - _FIRST_ROW), len(body) // 12
            used = slice(part.start, part.start + size)
            shard.chunks[used] = array("q", body[: 8 * size])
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
