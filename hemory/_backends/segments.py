"""Segments: how the inverted index stores its words and its documents as rows of bytes.

Read `inverted_index` first: it has a worked example, and decides when segments are made or merged.

A *document* is a block of up to 32 transcript lines, one chat message, a title or a summary.
A *segment* is a sorted list of words, each with its *postings*: a string with one character, or
*code*, for each line that holds the word. The code is the number of that line's document within
its *shard*, a run of 32,768 document numbers. All documents of a segment are in one shard.

Every row is in a `BlobStore`. A segment's rows are numbered from `serial << 24`:

    0      the `Directory`, as JSON: the first word and the size of each page
    1-3    the vocabularies, for substring search: just the words, one to a line. Row 1 has the
           ordinary words, row 2 the identifiers and row 3 the others
    4...   the pages

A page has its words in UTF-8, one to a line, then a NUL, and then their postings in UTF-16 with a
NUL between each two. So one `decode` and one `split` unpack all its postings. A long string of
postings has a page to itself, so that looking up another word never reads it.

Rows 0 to 3 are the segment's *header rows*. Nearly every search needs them, so each process caches
them. The cache cannot go stale, because its key is a random *stamp* that changes with the segment.

`Numbering`, at the end, is the table that leads from a document's number back to its text.
"""

import json
import os
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress
from typing import Any, NamedTuple, Protocol

from hemory._search.words import vocabularies_of
from hemory._storage.protocols import Vocabulary

DIRECTORY, _FIRST_PAGE = 0, 4  # row numbers within a segment, as are those of the vocabularies
VOCABULARIES: dict[Vocabulary, int] = {"listed": 1, "identifiers": 2, "others": 3}

_ROW_BITS = 24  # the low bits of a row's number. The segment's serial number is above them
_PAGE_SIZE = 1_900  # code points of words and postings: at two bytes each, just under 4 KB
_PAGES_AT_A_TIME = 200  # bounds the memory of a merge or an erasure
_CACHE_BYTES = 24 * 2**20
_AFTER_ALL = "\U0010ffff"  # sorts after every word

Entries = tuple[list[str], list[str]]  # words in order, and the postings of each


class BlobStore(Protocol):
    """All that the index needs of a database: numbered rows of bytes, within one transaction."""

    def fetch(self, numbers: Collection[int]) -> Mapping[int, bytes]:
        """Return those of the rows that exist."""

    def store(self, rows: Mapping[int, bytes]) -> None:
        """Write the rows, replacing any that have the same numbers."""

    def discard(self, first: int, last: int) -> None:
        """Delete the rows from `first` to `last`, both included."""


class Segment(NamedTuple):
    """A segment's entry in the catalogue, which is row 0 of the blob store and lists them all."""

    serial: int  # says where its rows are
    shard: int
    size: int  # code points of words and postings
    lowest: int  # its documents' numbers are between these two, both included
    highest: int
    stamp: str = ""  # random, and new after each change

    def row(self, which: int) -> int:
        return self.serial << _ROW_BITS | which

    def page_row(self, page: int) -> int:
        return self.serial << _ROW_BITS | _FIRST_PAGE + page


class Directory(NamedTuple):
    """The first word and the size of each page of a segment.

    A page that erasure has emptied keeps its number, but has size 0 and no row. It takes the first
    word of the next page, so that the list stays sorted and the erased word is gone from it.
    """

    first_words: list[str]
    sizes: list[int]  # code points. A page above `_PAGE_SIZE` holds just one word

    def pages_between(self, low: str, high: str) -> list[int]:
        """Give the pages that may have a word with `low <= word < high`."""
        first = bisect_right(self.first_words, low) - 1
        # An oversized page has only its first word, so it is not worth reading for a later one.
        if first < 0 or (self.sizes[first] > _PAGE_SIZE and self.first_words[first] != low):
            first += 1
        stop = bisect_left(self.first_words, high)
        return [page for page in range(first, stop) if self.sizes[page]]

    def least_postings(self, low: str, high: str) -> int:
        """Give a rough minimum of the postings in a range of words: its oversized pages' sizes."""
        sizes = self.sizes[bisect_left(self.first_words, low) : bisect_left(self.first_words, high)]
        return sum(size for size in sizes if size > _PAGE_SIZE)

    def pages_in_use(self) -> list[int]:
        return [page for page, size in enumerate(self.sizes) if size]


class _RowCache(dict[str, dict[int, tuple[Any, int]]]):
    """The rows that this process keeps: `cache[stamp][row]` is a value and its size in bytes."""

    size = 0  # the sum of those sizes


_CACHE = _RowCache()


def header_rows(blobs: BlobStore, segments: Sequence[Segment], which: int) -> list[Any]:
    """Give each segment's parsed `DIRECTORY`, or the bytes of one of its `VOCABULARIES`."""
    stamps = {each.row(which): each.stamp for each in segments}
    found = _fetch_cached(blobs, stamps, _parse_directory if which == DIRECTORY else None)
    if not all(found.values()):
        raise LookupError("a segment of the index has lost a row")
    return [found[row] for row in stamps]


def _fetch_cached(
    blobs: BlobStore, stamps: Mapping[int, str], parse: Callable[[bytes], object] | None = None
) -> dict[int, Any]:
    """Fetch rows through the cache. `stamps` maps each row's number to its current stamp.

    A row that does not exist reads as empty. When the cache is full, all of it is dropped.
    """
    cached = ((row, _CACHE.get(stamp, {}).get(row)) for row, stamp in stamps.items())
    found = {row: entry[0] for row, entry in cached if entry}
    if missing := stamps.keys() - found:
        rows = blobs.fetch(missing)
        for row in missing:
            body = rows.get(row, b"")
            found[row] = parse(body) if parse else body
            # Estimate the memory: 500 bytes per entry, and parsed JSON takes 6 times its text.
            size = 500 + len(body) * (6 if parse else 1)
            if _CACHE.size + size > _CACHE_BYTES:
                clear_cache()
            if size < _CACHE_BYTES:
                _CACHE.setdefault(stamps[row], {})[row] = found[row], size
                _CACHE.size += size
    return found


def _parse_directory(row: bytes) -> Directory:
    return Directory(*json.loads(row))


def _evict(stamp: str) -> None:
    _CACHE.size -= sum(size for _, size in list(_CACHE.pop(stamp, {}).values()))


def clear_cache() -> None:
    _CACHE.clear()
    _CACHE.size = 0


def _new_stamp() -> str:
    return os.urandom(12).hex()


def entries_of(page: bytes) -> Entries:
    words, _, postings = page.partition(b"\0")
    entries = words.decode().split("\n"), postings.decode("utf-16-le").split("\0")
    if len(entries[0]) != len(entries[1]):
        raise ValueError("a page of the index has lost some words or postings")
    return entries


def read_segment(blobs: BlobStore, segment: Segment, *, discard: bool = False) -> Iterator[Entries]:
    """Yield a segment's entries in batches. A merge passes `discard`, to free pages as it goes."""
    (directory,) = header_rows(blobs, [segment], DIRECTORY)
    rows = [segment.page_row(page) for page in directory.pages_in_use()]
    for start in range(0, len(rows), _PAGES_AT_A_TIME):
        batch = rows[start : start + _PAGES_AT_A_TIME]
        pages = blobs.fetch(batch)
        if discard:
            blobs.discard(batch[0], batch[-1])
        # Decode the batch as one large page. Two zero bytes are a NUL in UTF-16.
        words, _, postings = zip(*(pages[row].partition(b"\0") for row in batch), strict=True)
        yield entries_of(b"\n".join(words) + b"\0" + b"\0\0".join(postings))


def merged(sources: Sequence[Iterator[Entries]]) -> Iterator[Entries]:
    """Merge streams of sorted entries, joining the postings of a word that several of them have.

    Only one batch of each source is in memory. Each round takes the words up to the lowest of the
    batches' last words, since no later batch can have any of those.
    """
    waiting = {at: batch for at, source in enumerate(sources) if (batch := next(source, None))}
    while len(waiting) > 1:
        last = min(words[-1] for words, _ in waiting.values())
        joined: dict[str, str] = {}
        for at, (words, postings) in list(waiting.items()):
            stop = bisect_right(words, last)
            for word, codes in zip(words[:stop], postings, strict=False):
                joined[word] = joined.get(word, "") + codes
            if stop < len(words):
                waiting[at] = words[stop:], postings[stop:]
            elif following := next(sources[at], None):
                waiting[at] = following
            else:
                del waiting[at]
        in_order = sorted(joined)
        yield in_order, [joined[word] for word in in_order]
    for at, batch in waiting.items():
        yield batch
        yield from sources[at]


def write_segment(blobs: BlobStore, segment: Segment, batches: Iterable[Entries]) -> Segment:
    """Store sorted entries as the segment's rows. Return the segment with its size and stamp."""
    directory = Directory([], [])
    vocabularies: dict[int, list[str]] = {which: [] for which in VOCABULARIES.values()}
    for words, postings in batches:
        sizes = [len(word) + len(codes) for word, codes in zip(words, postings, strict=True)]
        ends = [0, *accumulate(sizes)]
        pages, start = {}, 0
        while start < len(words):
            # A page takes as many words as fit, and at least one.
            stop = max(start + 1, bisect_right(ends, ends[start] + _PAGE_SIZE, start) - 1)
            row = segment.page_row(len(directory.sizes))
            pages[row] = _page_of(words[start:stop], postings[start:stop])
            directory.first_words.append(words[start])
            directory.sizes.append(ends[stop] - ends[start])
            start = stop
        blobs.store(pages)
        for kind, of_kind in vocabularies_of(words).items():
            if of_kind:
                vocabularies[VOCABULARIES[kind]].append("\n".join(of_kind))
    texts = {which: "\n".join(["", *parts, ""]) for which, parts in vocabularies.items()}
    return _store_header(blobs, segment, directory, texts)


def discard_segment(blobs: BlobStore, segment: Segment) -> None:
    _evict(segment.stamp)
    blobs.discard(segment.row(0), segment.row((1 << _ROW_BITS) - 1))


def without_documents(
    blobs: BlobStore, segment: Segment, codes: str, words: Iterable[str]
) -> Segment | None:
    """Erase the documents with these `codes` from a segment, in place. Return None if it is empty.

    `words` must include every word of those documents: only the pages of those words are read. A
    word that is left without postings is also taken out of the directory and the vocabularies.
    """
    (stored,) = header_rows(blobs, [segment], DIRECTORY)
    directory = Directory(list(stored.first_words), list(stored.sizes))
    pages = sorted({bisect_right(directory.first_words, word) - 1 for word in words} - {-1})
    pages = [page for page in pages if directory.sizes[page]]
    any_of_them, vanished = re.compile(f"[{re.escape(codes)}]+"), set[str]()
    for start in range(0, len(pages), _PAGES_AT_A_TIME):
        batch, changed = pages[start : start + _PAGES_AT_A_TIME], {}
        rows = blobs.fetch(list(map(segment.page_row, batch)))
        for page in batch:
            row = segment.page_row(page)
            page_words, postings = entries_of(rows[row])
            before = "\0".join(postings)
            after = before.replace(codes, "") if len(codes) == 1 else any_of_them.sub("", before)
            if len(after) == len(before):
                continue
            postings = after.split("\0")
            kept = list(compress(page_words, postings))
            vanished.update(set(page_words).difference(kept))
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
    following = _AFTER_ALL  # each emptied page takes the first word of the next page in use
    for page in reversed(range(len(directory.sizes))):
        following = directory.first_words[page] if directory.sizes[page] else following
        directory.first_words[page] = following
    texts = {}
    if vanished:
        for which in VOCABULARIES.values():
            known = header_rows(blobs, [segment], which)[0].decode().split("\n")
            texts[which] = "\n".join([word for word in known if word not in vanished])
    return _store_header(blobs, segment, directory, texts)


def _page_of(words: list[str], postings: list[str]) -> bytes:
    return "\n".join(words).encode() + b"\0" + "\0".join(postings).encode("utf-16-le")


def _store_header(
    blobs: BlobStore, segment: Segment, directory: Directory, texts: dict[int, str]
) -> Segment:
    """Store the directory and any vocabularies in `texts`, and give the segment a new stamp."""
    texts[DIRECTORY] = json.dumps(directory, ensure_ascii=False, separators=(",", ":"))
    blobs.store({segment.row(which): text.encode() for which, text in texts.items()})
    return segment._replace(size=sum(directory.sizes), stamp=_new_stamp())


# The table of documents.

SHARD_SIZE = 2**15  # so that a code is one unit of UTF-16, and is below the surrogates

_ROW_SIZE = 2**10  # documents
_ROWS_A_SHARD = SHARD_SIZE // _ROW_SIZE
_FIRST_ROW = 1  # in the blob store, where row 0 is the catalogue
_FEW = 100  # postings. With fewer, `shards_for` reads only the rows needed, not the whole shard

Postings = list[tuple[int, str]]  # a word's postings from each segment: the shard and the codes
# A document's chunk id, and its period (a slot of 4.7 hours) if it is a block of lines. A *chunk*
# is what a search returns: 32 consecutive lines of a recording, a message, a title or a summary.
DocumentKey = tuple[int, int | None]


class Shard:
    """The chunk id and the tag of each document of a shard, by its number within the shard."""

    def __init__(self) -> None:
        self.chunks, self.tags = array("q", [0]) * SHARD_SIZE, array("I", [0]) * SHARD_SIZE

    def chunks_and_tags(self, numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
        chunks, tags = self.chunks, self.tags
        return ((chunks[number], tags[number]) for number in numbers)


class Numbering:
    """The table of documents, as one transaction sees it: the chunk id and the tag of each number.

    The chunk id says where the document's text is, and is 0 for a number that is not in use. The
    *tag* is what a search needs before it reads that text: the period (span of time) of a block of
    lines, or the flags that say who wrote a message.

    A stored row has up to 1,024 documents: their chunk ids at 8 bytes each, and then their tags at
    4. A row is read when one of its documents is needed, and is cached under the table's stamp.
    """

    def __init__(self, blobs: BlobStore, stamp: str) -> None:
        self._blobs, self._stamp = blobs, stamp
        self._shards: defaultdict[int, Shard] = defaultdict(Shard)
        self._known_rows: set[int] = set()
        self._changed_rows: set[int] = set()

    def shards_for(self, postings: Iterable[tuple[int, str]]) -> Mapping[int, Shard]:
        """Give the shards, with at least the documents of these postings filled in."""
        rows: set[int] = set()
        for shard, codes in postings:
            first = shard * _ROWS_A_SHARD
            if len(codes) < _FEW:
                for code in codes:
                    rows.add(first + ord(code) // _ROW_SIZE)
            else:
                rows.update(range(first, first + _ROWS_A_SHARD))
        self._read(rows)
        return self._shards

    def every_document(self, stop: int) -> Iterator[tuple[int, int, int]]:
        """Yield each document's number, chunk and tag. `stop` is the next unused number."""
        self._read(range(stop // _ROW_SIZE + 1))
        for shard_number, shard in self._shards.items():
            for at, chunk in enumerate(shard.chunks):
                if chunk:
                    yield shard_number * SHARD_SIZE + at, chunk, shard.tags[at]

    def numbers_of(self, keys: Collection[DocumentKey], stop: int) -> dict[DocumentKey, int]:
        """Find the numbers of documents. `stop` is the next unused number.

        This scans the table from its newest row back, since new documents change most often.
        """
        chunks, found = {chunk for chunk, _ in keys}, dict[DocumentKey, int]()
        newest = stop // _ROW_SIZE
        for row in range(newest, -1, -1):
            if len(found) == len(keys):
                break
            if row not in self._known_rows:
                self._read([row] if row == newest else range(newest))
            shard, part = self._part_of(row)
            if chunks.isdisjoint(shard.chunks[part]):
                continue
            for at, chunk in enumerate(shard.chunks[part], part.start):
                if chunk in chunks:
                    # A block's key is `(chunk, tag)`. Any other document's is `(chunk, None)`.
                    for key in (chunk, shard.tags[at]), (chunk, None):
                        if key in keys:
                            found[key] = row // _ROWS_A_SHARD * SHARD_SIZE + at
        return found

    def assign(self, number: int, chunk: int, tag: int) -> None:
        """Say which document a number stands for. Nothing is written until `store`."""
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
            stop = part.stop
            while stop > part.start and not shard.chunks[stop - 1]:
                stop -= 1  # unused numbers at the end of a row are not stored
            used = slice(part.start, stop)
            rows[_FIRST_ROW + row] = shard.chunks[used].tobytes() + shard.tags[used].tobytes()
        self._blobs.store(rows)
        _evict(self._stamp)
        self._changed_rows, self._stamp = set(), _new_stamp()
        return self._stamp

    def _read(self, rows: Iterable[int]) -> None:
        missing = set(rows) - self._known_rows
        stamps = {_FIRST_ROW + row: self._stamp for row in missing}
        stored = _fetch_cached(self._blobs, stamps) if self._stamp else {}
        for number, body in stored.items():
            shard, part = self._part_of(number - _FIRST_ROW)
            size = len(body) // 12  # documents
            used = slice(part.start, part.start + size)
            shard.chunks[used] = array("q", body[: 8 * size])
            shard.tags[used] = array("I", body[8 * size :])
        self._known_rows |= missing

    def _part_of(self, row: int) -> tuple[Shard, slice]:
        """Give the shard that a row belongs to, and the row's slice of that shard's arrays."""
        shard, start = divmod(row * _ROW_SIZE, SHARD_SIZE)
        return self._shards[shard], slice(start, start + _ROW_SIZE)


def code_of(number: int) -> str:
    """Give the character that stands for a document in the postings of its shard."""
    return chr(number % SHARD_SIZE)


def numbers_in(codes: str) -> Sequence[int]:
    """Give `ord` of each code, without a loop. The `[1:]` skips UTF-16's byte order mark."""
    return memoryview(codes.encode("utf-16")).cast("H")[1:]
