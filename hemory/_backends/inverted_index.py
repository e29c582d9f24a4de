"""The one index of both databases: for each word, the documents that hold it.

It answers `find_passages`, and it rules out most of the text for any search of a substring. A
*document* is a block of lines, one message or a heading. A word's *postings* are a string with one
character for each line that holds the word, and that character is its document's number.

The database only has to keep numbered rows of bytes, which is a `BlobStore`. On it are:

- **segments.** Each has the sorted words of some documents with their postings, cut into pages, and
  a directory of those pages. A transaction writes one new segment, and four of about the same size
  are merged into one. So a word is found by reading one page of each of a few segments.
- **the documents,** in order of number. Each says which chunk it is.
- **the catalogue,** which lists the segments.

A character can tell only so many documents apart, so they are numbered within a *shard* of about a
million lines. A full shard is merged into one segment, and no merge is ever larger than that.

Erasing a document rewrites just the pages that have its words. That is why this is not FTS5 or GIN,
which keep removed words until the whole index is written anew.

| Module | Does |
| --- | --- |
| `documents` | says which words a block or a message is indexed under |
| `segments` | reads, writes and merges segments |
| `numbering` | keeps the documents in order of number |
| `reading`, `writing` | the index as one transaction has it |
| `keywords` | finds the documents that may hold a substring |
| `checking` | compares the index with the documents |
"""

import json
import sys
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Sequence, Set
from functools import cached_property
from itertools import chain, compress, count, groupby, repeat, starmap
from operator import itemgetter, mul
from string import punctuation
from typing import Any, NamedTuple, Self

from attrs import astuple, define, field

from hemory._backends.blocks import Block
from hemory._backends.segments import (
    DIRECTORY,
    SHARD_SIZE,
    VOCABULARIES,
    BlobStore,
    Directory,
    Entries,
    Numbering,
    Place,
    Postings,
    Segment,
    code_of,
    discard_segment,
    entries_of,
    forget_heads,
    heads,
    merged,
    numbers_in,
    read_segment,
    without_documents,
    write_segment,
)
from hemory._backends.tables import reports_damage
from hemory._chats.messages import decode_message, spellings_in
from hemory._core import text
from hemory._core.text import fold
from hemory._search.word_index import (
    ANNOTATED,
    ANNOTATION_BIT,
    CHUNK_LINES,
    Annotation,
    chunk_id,
    chunk_of,
    is_chat,
    prefix_range,
    transcripts_of,
    words_of_annotation,
    words_of_lines,
    words_of_message,
)
from hemory._search.words import plain_of_folded, vocabularies_of, words_by_line
from hemory._storage.details import filter_terms
from hemory._storage.protocols import Vocabulary
from hemory._storage.records import MessageRecord, Record, SummaryRecord


def index_version() -> str:
    """Name all that a stored index depends on. Raise the number whenever its words change."""
    return f"index-6/{sys.byteorder}/{text.FOLD_VERSION}"


# The words under which a block, a message or a heading is indexed.
#
# First come the words that a question may find. The rest only serve the search for substrings, and
# are spelled so that no question can ask for them: marks of punctuation, and the words of a message
# that no tool shows, such as the ids of its calls.

UNSHOWN = " "  # ends such a word, so that it sorts right after the same word where that is shown
INDEXED: tuple[type[Record], ...] = (MessageRecord, *ANNOTATED)


class Document(NamedTuple):
    chunk: int
    period: int | None  # of a block
    text: str  # a block's or a heading's, or a message's body
    # A `label_word` for each label of a block that has no voice, a message's `own_answers`, or
    # what `filter_terms` takes.
    extra: tuple[str, ...] = ()

    @classmethod
    def of_block(cls, block: Block) -> Self:
        chunk = chunk_id(block.recording, block.last_position // CHUNK_LINES, is_chat=False)
        labels = (label_word(block.recording, label) for label in block.labels_without_voice())
        return cls(chunk, block.period, block.text, tuple(labels))

    @classmethod
    def of_record(cls, record: Any) -> Self:
        """It is of one of the `INDEXED` kinds."""
        if isinstance(record, MessageRecord):
            return cls(chunk_of(record), None, record.body, (record.own_answers,))
        chunk, text, _ = Annotation.of(record)
        if isinstance(record, SummaryRecord):
            return cls(chunk, None, text)
        kind, project = "chats" if is_chat(chunk) else "speech", getattr(record, "project", None)
        return cls(chunk, None, text, (kind, text, record.tags, project or ""))

    @property
    def is_message(self) -> bool:
        return self.period is None and not self.chunk & ANNOTATION_BIT

    @property
    def line_count(self) -> int:
        return int(self.is_message) if self.period is None else self.text.count("\n") + 1

    def indexed(self) -> tuple[list[str], int]:
        """Give each word once for each line that holds it, and the period or else the traits."""
        if self.chunk & ANNOTATION_BIT:
            return [
                *words_of_annotation(self.text),
                *(filter_terms(*self.extra) if self.extra else ()),
            ], 0
        if self.period is not None:
            folded = self.text if self.text.isascii() else fold(self.text)
            said = chain.from_iterable(words_of_lines(self.text, folded))
            return [*said, *punctuation_in(folded), *self.extra], self.period
        message = decode_message(self.text)
        shown, traits = words_of_message(MessageRecord(0, 0, 0, self.text, None, *self.extra))
        searched = " ".join(spellings_in(message)).replace("\n", " ")
        (words,) = words_by_line(plain_of_folded(searched))
        return [
            *shown,
            *(word + UNSHOWN for word in words - shown),
            *punctuation_in(searched),
        ], traits


def punctuation_in(text: str) -> list[str]:
    return list(filter(text.__contains__, punctuation))


def label_word(recording: int, label: str) -> str:
    """Make the word by which the lines of a label are found when it is given a voice at last."""
    return f":{recording}:{label}"


# Looking words up in the stored index.

CATALOGUE = 0  # its row. Those of the documents follow, and then those of the segments

# Lines in one segment. A question needs only the count of so common a word, which the directory
# has.
_TOO_COMMON = 20_000

Range = tuple[str, str]  # the words with `low <= word < high`


@define
class Catalogue:
    line_count: int = 0  # with the messages
    message_count: int = 0
    next_document: int = 1  # no number ends in 15 zeros, since a NUL separates postings
    last_serial: int = 0
    segments: list[Segment] = field(factory=list)  # the oldest first
    stamp: str = ""  # which is new whenever a document changes


class IndexReader:
    """The `WordIndex` of one transaction."""

    def __init__(self, blobs: BlobStore) -> None:
        self.blobs = blobs
        self._postings: dict[str, Postings] = {}  # of the words that a question has counted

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

    @property
    @reports_damage
    def line_count(self) -> int:
        return int(self.catalogue.line_count)

    @reports_damage
    def word_counts(
        self, words: Collection[str], prefixes: Collection[str], among: Set[int] | None = None
    ) -> dict[str, int]:
        ranges = [*((word, word + UNSHOWN) for word in words), *map(prefix_range, prefixes)]
        found: dict[str, Postings] = {word: [] for word in words}
        unread: dict[int, tuple[str, int]] = {}
        for each in self.between(ranges, unread if among is None else None):
            found |= each
        common = Counter[str]()
        for word, lines in unread.values():
            common[word] += lines
            found.setdefault(word, [])
        self._postings |= {word: its for word, its in found.items() if word not in common}
        shards = {} if among is None else self.numbering.shards_for(chain(*found.values()))

        def lines_in(shard: int, codes: str) -> int:
            if among is None:
                return len(codes)
            chunks = map(shards[shard].chunks.__getitem__, numbers_in(codes))
            return sum(map(among.__contains__, transcripts_of(chunks)))

        counts = (
            (w, common[w] + sum(starmap(lines_in, its)))
            for w, its in found.items()
            if w[-1] != UNSHOWN
        )
        return {word: count for word, count in counts if count}

    def said(self, words: set[str]) -> set[str]:
        return words

    @reports_damage
    def chunks_with(self, choices: Sequence[Collection[str]]) -> list[dict[int, int]]:
        if unknown := set(chain(*choices)).difference(self._postings):
            self._postings |= {word: [] for word in unknown}
            for each in self.between([(word, word + UNSHOWN) for word in unknown]):
                self._postings |= each
        postings = [list(chain(*map(self._postings.__getitem__, words))) for words in choices]
        shards = self.numbering.shards_for(chain(*postings))
        found = [dict[int, int]() for _ in choices]
        for chunks, parts in zip(found, postings, strict=True):
            for shard, some in groupby(sorted(parts, key=itemgetter(0)), itemgetter(0)):
                numbers = set(numbers_in("".join(map(itemgetter(1), some))))
                chunks.update(shards[shard].places(numbers))
        return found

    @reports_damage
    def vocabulary(self, kind: Vocabulary) -> list[bytes]:
        return heads(self.blobs, self.catalogue.segments, VOCABULARIES[kind])

    def directories(self) -> list[Directory]:
        return heads(self.blobs, self.catalogue.segments, DIRECTORY)

    def between(
        self, ranges: Sequence[Range], unread: dict[int, tuple[str, int]] | None = None
    ) -> list[dict[str, Postings]]:
        """Give the words of each range, with their postings.

        With `unread`, the page of a very common word is only noted there, with its count of lines.
        """
        wanted = []
        for segment, directory in zip(self.catalogue.segments, self.directories(), strict=True):
            for at, bounds in enumerate(ranges):
                for page in directory.pages_between(*bounds):
                    word, size = directory.first_words[page], directory.sizes[page]
                    if unread is not None and size > _TOO_COMMON:
                        unread[segment.page_row(page)] = word, size - len(word)
                    else:
                        wanted.append((at, segment.shard, segment.page_row(page)))
        stored = self.blobs.fetch({row for _, _, row in wanted}) if wanted else {}
        pages = {row: entries_of(page) for row, page in stored.items()}
        found: list[dict[str, Postings]] = [{} for _ in ranges]
        for at, shard, row in wanted:
            (words, postings), (low, high) = pages[row], ranges[at]
            for entry in range(bisect_left(words, low), bisect_left(words, high)):
                found[at].setdefault(words[entry], []).append((shard, postings[entry]))
        return found


# Adding documents to the stored index, and taking them out.

_MOST_WAITING = 2_000_000  # code points of text, which bounds the memory of a transaction
# The sizes of segments are in code points. Those up to `_SMALL` are always merged into one.
_SMALL, _FULL_SHARD = 4_000, 12_000_000
_MERGED_AT_ONCE = 4


class Index(IndexReader):
    """The changes of a transaction wait. Call `flush` before a search, and at the end."""

    def __init__(self, blobs: BlobStore) -> None:
        super().__init__(blobs)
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
        self.blobs.store({CATALOGUE: json.dumps(astuple(self.catalogue)).encode()})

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
                segments[at] = without_documents(self.blobs, segment, codes, words[segment.shard])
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
            self.numbering.note(number, document.chunk, tag)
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
            *(read_segment(self.blobs, each, discard=True) for each in taken),
            iter([entries] * bool(words)),
        ]
        segment = Segment(catalogue.last_serial, shard, 0, min(numbers), max(numbers))
        segment = write_segment(self.blobs, segment, merged(sources))
        for each in [*taken, *[segment] * (not segment.size)]:
            discard_segment(self.blobs, each)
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


# Comparing the stored index with the documents that it should hold, in little memory.


def holds_just(blobs: BlobStore, documents: Iterable[Document]) -> bool:
    """Add up a hash for each word of each document, and take off one for each posting."""
    forget_heads()  # what is stored is to be checked, and not what was read from it earlier
    index, balance, lines, messages = IndexReader(blobs), 0, 0, 0
    for document in documents:
        words, tag = document.indexed()
        balance += (sum(map(hash, words)) + 1) * hash((document.chunk, tag))
        lines, messages = lines + document.line_count, messages + document.is_message
    places = index.numbering.every_place(index.catalogue.next_document)
    weights = {number: hash(place) for number, place in places}
    balance -= sum(weights.values())
    for segment in index.catalogue.segments:
        within = range(segment.lowest, segment.highest + 1)
        by_code = {code_of(number): weights.get(number, 1) for number in within}
        for words, postings in read_segment(blobs, segment):
            sums = (sum(map(by_code.__getitem__, codes)) for codes in postings)
            balance -= sum(map(mul, map(hash, words), sums))
        if not _has_true_heads(index, segment):
            return False
    return not balance and (lines, messages) == (index.line_count, index.catalogue.message_count)


def _has_true_heads(index: IndexReader, segment: Segment) -> bool:
    """Whether the directory leads to each page's words, and the vocabularies have them."""
    (directory,) = heads(index.blobs, [segment], DIRECTORY)
    vocabulary: list[str] = []
    for page in compress(count(), directory.sizes):
        (stored,) = index.blobs.fetch([segment.page_row(page)]).values()
        words, postings = entries_of(stored)
        own = words[0], sum(map(len, words + postings))
        if own != (directory.first_words[page], directory.sizes[page]) or words != sorted(words):
            return False
        vocabulary += words
    return directory.first_words == sorted(directory.first_words) and all(
        heads(index.blobs, [segment], VOCABULARIES[kind]) == ["\n".join(["", *words, ""]).encode()]
        for kind, words in vocabularies_of(vocabulary).items()
    )
