"""Segments: how the inverted index stores its words as rows of bytes.

Read `inverted_index` first: it has a worked example, and decides when segments are made or merged.

A *segment* is a sorted list of words, each with its *postings*: a string with two characters for
each place that has the word. The first is the *code* of a document, which is the document's number
within its *shard*, a run of 31,744 numbers. All documents of a segment are in one shard.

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
"""

import json
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress
from typing import Any, NamedTuple, Protocol, TypeVar

from hemory._index.words import Vocabulary, vocabularies_of

DIRECTORY, _FIRST_PAGE = 0, 4  # row numbers within a segment, as are those of the vocabularies
VOCABULARIES: dict[Vocabulary, int] = {"listed": 1, "identifiers": 2, "others": 3}

_ROW_BITS = 24  # the low bits of a row's number. The segment's serial number is above them
_PAGE_SIZE = 1_900  # code points of words and postings: at two bytes each, just under 4 KB
_PAGES_AT_A_TIME = 60  # bounds the memory of a merge or an erasure
_CACHE_BYTES = 40 * 2**20
_AFTER_ALL = "\U0010ffff"  # sorts after every word

T = TypeVar("T")
Entries = tuple[list[str], list[str]]  # words in order, and the postings of each


class BlobStore(Protocol):
    """All that the index needs of a database: numbered rows of bytes, within one transaction."""

    def fetch(self, numbers: Collection[int]) -> dict[int, bytes]:
        """Return those of the rows that exist, in a new dict."""

    def store(self, rows: Mapping[int, bytes]) -> None:
        """Write the rows, replacing any that have the same numbers."""

    def discard(self, first: int, last: int) -> None:
        """Delete the rows from `first` to `last`, both included."""


class MemoryBlobStore:
    """A `BlobStore` in a dict."""

    def __init__(self) -> None:
        self._rows: dict[int, bytes] = {}

    def fetch(self, numbers: Collection[int]) -> dict[int, bytes]:
        return {number: self._rows[number] for number in numbers if number in self._rows}

    def store(self, rows: Mapping[int, bytes]) -> None:
        self._rows.update(rows)

    def discard(self, first: int, last: int) -> None:
        numbers = range(first, last + 1) if last - first < len(self._rows) else list(self._rows)
        for number in numbers:
            if first <= number <= last:
                self._rows.pop(number, None)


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
        return sum(size for size in sizes if size > _PAGE_SIZE) // 2

    def pages_in_use(self) -> list[int]:
        return [page for page, size in enumerate(self.sizes) if size]


class _RowCache(dict[str, dict[int, tuple[Any, int]]]):
    """The rows that this process keeps: `cache[stamp][row]` is a value and its size in bytes."""

    size = 0  # the sum of those sizes


_CACHE = _RowCache()
_WORKED_OUT = -1  # in place of a row's number, for the value of `cached`


def header_rows(blobs: BlobStore, segments: Sequence[Segment], which: int) -> list[Any]:
    """Give each segment's parsed `DIRECTORY`, or the bytes of one of its `VOCABULARIES`."""
    stamps = {each.row(which): each.stamp for each in segments}
    found = fetch_cached(blobs, stamps, _parse_directory if which == DIRECTORY else None)
    if not all(found.values()):
        raise LookupError("a segment of the index has lost a row")
    return [found[row] for row in stamps]


def fetch_cached(
    blobs: BlobStore, stamps: Mapping[int, str], parse: Callable[[bytes], object] | None = None
) -> dict[int, Any]:
    """Fetch rows through the cache. `stamps` maps each row's number to its current stamp.

    A row that does not exist reads as empty.
    """
    known = ((row, _CACHE.get(stamp, {}).get(row)) for row, stamp in stamps.items())
    found = {row: entry[0] for row, entry in known if entry}
    if missing := stamps.keys() - found:
        rows = blobs.fetch(missing)
        for row in missing:
            body = rows.get(row, b"")
            found[row] = parse(body) if parse else body
            # Parsed JSON takes about six times the memory of its text.
            _keep(stamps[row], row, found[row], len(body) * (6 if parse is _parse_directory else 1))
    return found


def cached(stamp: str, make: Callable[[], T], bytes_of: Callable[[T], int]) -> T:
    """Give the one value that is worked out from the rows with this stamp, and cache it."""
    if entry := _CACHE.get(stamp, {}).get(_WORKED_OUT):
        value: T = entry[0]
    else:
        value = make()
        if stamp:
            _keep(stamp, _WORKED_OUT, value, bytes_of(value))
    return value


def _keep(stamp: str, row: int, value: object, size: int) -> None:
    """Put a value of about `size` bytes into the cache. When that is full, all of it is dropped."""
    size += 500  # for the entry itself
    if _CACHE.size + size > _CACHE_BYTES:
        clear_cache()
    if size < _CACHE_BYTES:
        _CACHE.setdefault(stamp, {})[row] = value, size
        _CACHE.size += size


def _parse_directory(row: bytes) -> Directory:
    return Directory(*json.loads(row))


def evict(stamp: str) -> None:
    _CACHE.size -= sum(size for _, size in list(_CACHE.pop(stamp, {}).values()))


def clear_cache() -> None:
    _CACHE.clear()
    _CACHE.size = 0


def new_stamp() -> str:
    return os.urandom(12).hex()


def entries_of(page: bytes) -> Entries:
    words, _, postings = page.partition(b"\0")
    entries = words.decode().split("\n"), postings.decode("utf-16-le").split("\0")
    if len(entries[0]) != len(entries[1]):
        raise ValueError("a page of the index has lost some words or postings")
    return entries


def entries_between(page: bytes, low: str, high: str) -> Iterator[tuple[str, str]]:
    """Give the words of a page with `low <= word < high`, each with its postings."""
    end = page.index(b"\0")
    words = page[:end].decode().split("\n")
    start = bisect_left(words, low)
    stop = bisect_left(words, high, start)
    if start == stop:
        return iter(())
    postings = str(memoryview(page)[end + 1 :], "utf-16-le")
    # The postings after the wanted ones are left unsplit.
    parts = postings.split("\0", stop) if len(words) > 1 else [postings]
    return zip(words[start:stop], parts[start:stop], strict=True)


def read_segment(blobs: BlobStore, segment: Segment, *, discard: bool = False) -> Iterator[Entries]:
    """Yield a segment's entries in batches. A merge passes `discard`, to free pages as it goes."""
    (directory,) = header_rows(blobs, [segment], DIRECTORY)
    for numbers in _in_batches(directory, directory.pages_in_use()):
        batch = [segment.page_row(page) for page in numbers]
        pages = blobs.fetch(batch)
        if discard:
            blobs.discard(batch[0], batch[-1])
        # Decode the batch as one large page. Two zero bytes are a NUL in UTF-16.
        words, _, postings = zip(*(pages[row].partition(b"\0") for row in batch), strict=True)
        yield entries_of(b"\n".join(words) + b"\0" + b"\0\0".join(postings))


def _in_batches(directory: Directory, pages: Iterable[int]) -> list[list[int]]:
    """Group pages by size, so that a batch has the room of about `_PAGES_AT_A_TIME` full pages."""
    batches: list[list[int]] = []
    room = 0
    for page in pages:
        if room <= 0:
            batches.append([])
            room = _PAGES_AT_A_TIME * _PAGE_SIZE
        batches[-1].append(page)
        room -= directory.sizes[page]
    return batches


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
    evict(segment.stamp)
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
    their_postings, vanished = re.compile(f"[{re.escape(codes)}].", re.DOTALL), set[str]()
    for batch in _in_batches(directory, pages):
        changed = {}
        rows = blobs.fetch(list(map(segment.page_row, batch)))
        for page in batch:
            row = segment.page_row(page)
            page_words, postings = entries_of(rows[row])
            before = "\0".join(postings)
            after = their_postings.sub("", before)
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
    return segment._replace(size=sum(directory.sizes), stamp=new_stamp())
