r"""The inverted index: for each word, the places that have it.

It answers `find_passages`, and in a database it rules out most of the text when a substring is
sought (see `substrings`). A *document* is up to 32 lines of a recording, one chat message, a title
or a summary, and documents are numbered from 1. A word's *postings* are a string with two
characters for each place that has the word: the document's number, and the place within it, such
as a line. `documents` has the details.

For example, one transaction adds the lines "red car" and "red van", and a later one adds a user's
message "car". Write the posting for line 0 of document 1 as `1a`, and that for line 1 as `1b`. With
the punctuation and the titles left out, the index then has:

    documents    1: speech with 2 lines, and its chunk id and time
                 2: a user's message of 3 code points, and its chunk id and time
    segment 1    car "1a"    red "1a1b"    van "1b"
    segment 2    car "2a"
    catalogue    3 lines, the next document is 3, the segments are 1 and 2

A *segment* is a sorted list of words with their postings, cut into pages. Its *directory* has each
page's first word. To look up `car`, each directory is bisected for the page to read. That gives
"1a" and "2a": the word is in line 0 of document 1, and in document 2. The table of documents tells
where their text is. With postings as strings, counting is `len`, merging is `+`, and finding a
document's lines is `find`, which all run in C.

A backend only has to keep numbered rows of bytes, a `BlobStore`. Row 0 is the `Catalogue`, and
`numbering` and `segments` describe the other rows. As in a log-structured merge tree, a transaction
writes a new segment, and four of about the same size are merged into one. (Two as tiny as those
above would be merged at once.) A posting has a document's number in one character, so the count
starts again with each *shard* of 31,744 documents, or about a million lines. A full shard is merged
into one segment, and no merge is ever larger than that. Erasing a document rewrites just the pages
that have its words.

Why not SQLite's FTS5? Substrings and ranking would need two FTS5 tables. FTS5 can remove erased
words, with `secure-delete`, but that took about seven times as long, and needs SQLite 3.42 while
Debian 12 has 3.40. And PostgreSQL has no FTS5, so it would need a different index.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from attrs import astuple, define, field

from hemory._core import text
from hemory._core.credentials import RULES_VERSION
from hemory._index.documents import (
    BY_TOOL,
    BY_USER,
    PERIOD_BITS,
    REPLY,
    UNSHOWN,
    Batch,
    Document,
    DocumentKey,
    Tag,
)
from hemory._index.numbering import FIRST_CODE, SHARD_SIZE, ChunkTable, Numbering, code_of, codes_in
from hemory._index.segments import (
    DIRECTORY,
    VOCABULARIES,
    BlobStore,
    Directory,
    Entries,
    Segment,
    clear_cache,
    discard_segment,
    entries_between,
    entries_of,
    header_rows,
    merged,
    read_segment,
    without_documents,
    write_segment,
)
from hemory._index.words import Vocabulary, vocabularies_of
from hemory._storage.damage import reports_damage


def index_version() -> str:
    """Give the version of a stored index. Increment `index-N` when the indexed words change."""
    return f"index-8/redaction-{RULES_VERSION}/{sys.byteorder}/{text.FOLD_VERSION}"


# Looking words up in the stored index.

CATALOGUE = 0  # the catalogue's row. The table of documents follows, and then the segments

Range = tuple[str, str]  # the words with `low <= word < high`
Postings = list[tuple[int, str]]  # a word's postings from each segment, with the segment's shard


@define
class Catalogue:
    """The root of the index, stored as a JSON list of these fields."""

    line_count: int = 0  # each piece of a message counts as a line
    message_count: int = 0
    next_document: int = 1
    last_serial: int = 0  # of the newest segment
    segments: list[Segment] = field(factory=list)  # the oldest first
    stamp: str = ""  # the cache key of the table of documents, new whenever a document changes

    def count(self, tag: Tag, change: int) -> None:
        """Count a document that is added, with a `change` of 1, or removed, with -1."""
        self.line_count += change * tag.places
        if tag.kind in (BY_USER, REPLY, BY_TOOL):
            self.message_count += change


class IndexReader:
    """The stored index as one transaction reads it."""

    def __init__(self, blobs: BlobStore) -> None:
        self.blobs = blobs

    @cached_property
    def numbering(self) -> Numbering:
        return Numbering(self.blobs, self.catalogue.stamp)

    @cached_property
    def catalogue(self) -> Catalogue:
        stored = self.blobs.fetch([CATALOGUE]).get(CATALOGUE)
        if not stored:
            return Catalogue()
        catalogue = Catalogue(*json.loads(stored))
        catalogue.segments = list(map(Segment._make, catalogue.segments))
        return catalogue

    @reports_damage
    def chunks_with(self, choices: Sequence[Collection[str]]) -> list[set[int]]:
        """For each collection of words, give the ids of the chunks that have any of them."""
        postings = self.postings_between([exactly(word) for words in choices for word in words])
        found = []
        for words in choices:
            numbers = documents_in([part for word in words for part in postings.get(word, ())])
            found.append({chunk for chunk, _ in self.numbering.chunks_and_times(numbers)})
        return found

    @reports_damage
    def vocabulary(self, kind: Vocabulary) -> list[bytes]:
        return header_rows(self.blobs, self.catalogue.segments, VOCABULARIES[kind])

    def directories(self) -> list[Directory]:
        return header_rows(self.blobs, self.catalogue.segments, DIRECTORY)

    def postings_between(self, ranges: Iterable[Range]) -> dict[str, Postings]:
        """Give the words in any of the ranges, with their postings. All pages come in one fetch."""
        ranges, wanted = text.merged_ranges(ranges), defaultdict(list)
        for segment, directory in zip(self.catalogue.segments, self.directories(), strict=True):
            for low, high in ranges:
                for page in directory.pages_between(low, high):
                    wanted[segment.shard, segment.page_row(page)].append((low, high))
        pages = self.blobs.fetch({row for _, row in wanted}) if wanted else {}
        found: dict[str, Postings] = {}
        for (shard, row), its_ranges in wanted.items():
            body = pages.pop(row)  # a common word has megabytes, which must not be held twice
            for low, high in its_ranges:
                for word, postings in entries_between(body, low, high):
                    found.setdefault(word, []).append((shard, postings))
        return found


def exactly(word: str) -> Range:
    """Give the range that has just this word, without the suffix that marks a hidden one."""
    return word, word + UNSHOWN


def by_shard(postings: Postings) -> dict[int, str]:
    """Join the postings that come from different words or segments of one shard."""
    parts = defaultdict(list)
    for shard, each in postings:
        parts[shard].append(each)
    return {shard: "".join(each) for shard, each in parts.items()}


def documents_in(postings: Postings) -> set[int]:
    """Give the numbers of the documents that some postings name."""
    return {
        shard * SHARD_SIZE + code - FIRST_CODE
        for shard, each in postings
        for code in set(codes_in(each))
    }


# Adding documents to the stored index, and taking them out.

_MOST_WAITING = 4_000_000  # code points of unwritten text, which bounds a transaction's memory
# Sizes of segments, in code points. Those below `_SMALL` are always merged into one. A shard is
# closed early at `_FULL_SHARD`, so that long documents cannot make a merge huge.
_SMALL, _FULL_SHARD = 2_000, 24_000_000
_MERGED_AT_ONCE = 4  # segments


class IndexWriter(IndexReader):
    """The index of a transaction that may write.

    Changes are buffered. Call `flush` before a search, and before the commit.
    """

    def __init__(self, blobs: BlobStore) -> None:
        super().__init__(blobs)
        self._added: dict[DocumentKey, Document] = {}
        self._removed: dict[DocumentKey, Document] = {}
        self._waiting = 0

    def replace(self, old: Iterable[Document], new: Iterable[Document]) -> None:
        """Take some documents out, and put others in. One that is unchanged costs nothing."""
        for document in old:
            if self._added.get(document.key) == document:
                del self._added[document.key]
            else:
                self._removed[document.key] = document
        for document in new:
            if self._removed.get(document.key) == document:
                del self._removed[document.key]
            else:
                self._added[document.key] = document
                self._waiting += len(document.text)
                if self._waiting >= _MOST_WAITING:
                    self.flush()

    def flush(self) -> None:
        if not (self._added or self._removed):
            return
        added, removed = self._added, self._removed
        self._added, self._removed, self._waiting = {}, {}, 0
        former_numbers = self._remove(removed)
        self._add(added, former_numbers)
        self.catalogue.stamp = self.numbering.store()
        self.blobs.store({CATALOGUE: json.dumps(astuple(self.catalogue)).encode()})

    def _remove(self, documents: dict[DocumentKey, Document]) -> dict[DocumentKey, int]:
        """Erase documents from the segments that have them. Return the number that each one had."""
        catalogue = self.catalogue
        numbers = self.numbering.numbers_of(documents, catalogue.next_document)
        batches: defaultdict[int, Batch] = defaultdict(Batch)  # by shard
        for key, number in numbers.items():
            catalogue.count(batches[number // SHARD_SIZE].add(documents[key], code_of(number)), -1)
            self.numbering.assign(number, None)
        words = {shard: batch.entries()[0] for shard, batch in batches.items()}
        segments: list[Segment | None] = list(catalogue.segments)
        for at, segment in enumerate(catalogue.segments):
            inside = (n for n in numbers.values() if segment.lowest <= n <= segment.highest)
            if codes := "".join(map(code_of, inside)):
                segments[at] = without_documents(self.blobs, segment, codes, words[segment.shard])
        catalogue.segments = list(filter(None, segments))
        return numbers

    def _add(
        self, documents: dict[DocumentKey, Document], former_numbers: dict[DocumentKey, int]
    ) -> None:
        """Number the documents, and write their postings as one new segment for each shard."""
        catalogue, batch, numbers = self.catalogue, Batch(), list[int]()
        for key, document in documents.items():
            # A replaced document keeps its number if that is in the open shard. Live transcription
            # replaces a document at every line, and would otherwise use up the shard's numbers.
            number = former_numbers.get(key)
            if number is None or number // SHARD_SIZE != catalogue.next_document // SHARD_SIZE:
                number = catalogue.next_document
                catalogue.next_document += 1
            tag = batch.add(document, code_of(number))
            self.numbering.assign(number, tag)
            catalogue.count(tag, 1)
            numbers.append(number)
            if catalogue.next_document % SHARD_SIZE == 0:
                self._write(batch.entries(), numbers)
                batch, numbers = Batch(), []
        if numbers:
            self._write(batch.entries(), numbers)

    def _write(self, entries: Entries, numbers: list[int]) -> None:
        """Write the postings of the documents with these numbers as a segment.

        Any older segments that are due for merging go into the same pass, and are then discarded.
        """
        catalogue, shard, (words, postings) = self.catalogue, numbers[0] // SHARD_SIZE, entries
        size = sum(map(len, words)) + sum(map(len, postings))
        merging = [each for each in catalogue.segments if each.shard == shard]
        is_full = size + sum(each.size for each in merging) >= _FULL_SHARD
        if is_full or catalogue.next_document // SHARD_SIZE > shard:
            catalogue.next_document = (shard + 1) * SHARD_SIZE  # close and merge the shard
        else:
            merging = _to_merge(merging, size)
        sources = [read_segment(self.blobs, each, discard=True) for each in merging]
        if words:
            sources.append(iter([entries]))
        lowest = min([*numbers, *(each.lowest for each in merging)])
        highest = max([*numbers, *(each.highest for each in merging)])
        catalogue.last_serial += 1
        segment = Segment(catalogue.last_serial, shard, 0, lowest, highest)
        segment = write_segment(self.blobs, segment, merged(sources))
        for each in merging:
            discard_segment(self.blobs, each)
        if not segment.size:
            discard_segment(self.blobs, segment)
        catalogue.segments = [
            each for each in (*catalogue.segments, segment) if each.size and each not in merging
        ]


def _to_merge(segments: list[Segment], size: int) -> list[Segment]:
    """Choose which of a shard's newest segments to merge with a new one of this size.

    The newest segments whose `_rank` is at most the new one's are merged if there are three or
    more. At rank 0, one is enough. The same rule is then applied to the merged segment.
    """
    kept = len(segments)
    while True:
        first = kept
        while first and _rank(segments[first - 1].size) <= _rank(size):
            first -= 1
        needed = _MERGED_AT_ONCE - 1 if _rank(size) else 1
        if kept - first < needed:
            return segments[kept:]
        size += sum(each.size for each in segments[first:kept])
        kept = first


def _rank(size: int) -> int:
    """Give a segment's size class: 0 below `_SMALL`, and then one more for each factor of four."""
    return ((size // _SMALL).bit_length() + 1) // 2


# Checking the stored index.


def matches_documents(blobs: BlobStore, documents: Iterable[Document]) -> bool:
    """Whether the stored index has exactly these documents, and their postings.

    A second index to compare with would take too much memory, so this compares checksums.
    """
    clear_cache()  # check what is stored now, and not what was read earlier
    index, counted, balance = IndexReader(blobs), Catalogue(), 0
    catalogue = index.catalogue
    table = ChunkTable(index.numbering, catalogue.next_document)
    batches: defaultdict[int, Batch] = defaultdict(Batch)  # by shard
    waiting = count = 0
    for document in documents:
        stored = table.tags_of_chunk(document.chunk)
        key = document.key
        same = [n for n, tag in stored.items() if (tag.chunk, tag.ms >> PERIOD_BITS) == key]
        if not same:
            return False
        tag = batches[same[0] // SHARD_SIZE].add(document, code_of(same[0]))
        if tag != stored[same[0]]:
            return False
        counted.count(tag, 1)
        waiting, count = waiting + len(document.text), count + 1
        if waiting >= _MOST_WAITING:
            balance += _checksum_of_batches(batches)
            batches, waiting = defaultdict(Batch), 0
    balance += _checksum_of_batches(batches)
    for segment in catalogue.segments:
        for words, postings in read_segment(blobs, segment):
            for word, joined in zip(words, postings, strict=True):
                balance -= _checksum(segment.shard, word, joined)
    return (
        not balance
        and count == table.count_documents()
        and counted.line_count == catalogue.line_count
        and counted.message_count == catalogue.message_count
        and all(_has_true_header(index, segment) for segment in catalogue.segments)
    )


def _checksum_of_batches(batches: Mapping[int, Batch]) -> int:
    return sum(
        _checksum(shard, word, postings)
        for shard, batch in batches.items()
        for word, postings in zip(*batch.entries(), strict=True)
    )


def _checksum(shard: int, word: str, postings: str) -> int:
    """Sum up a word's postings, in a way that depends neither on their order nor on segments."""
    return hash((shard, word)) * sum(memoryview(postings.encode("utf-16-le")).cast("I"))


def _has_true_header(index: IndexReader, segment: Segment) -> bool:
    """Whether a segment's directory and vocabularies agree with its pages."""
    (directory,) = header_rows(index.blobs, [segment], DIRECTORY)
    vocabulary: list[str] = []
    for page in directory.pages_in_use():
        (stored,) = index.blobs.fetch([segment.page_row(page)]).values()
        words, postings = entries_of(stored)
        own = words[0], sum(map(len, words + postings))
        if own != (directory.first_words[page], directory.sizes[page]) or words != sorted(words):
            return False
        vocabulary += words
    return directory.first_words == sorted(directory.first_words) and all(
        header_rows(index.blobs, [segment], VOCABULARIES[kind])
        == ["\n".join(["", *words, ""]).encode()]
        for kind, words in vocabularies_of(vocabulary).items()
    )
