r"""The inverted index kept in SQLite and PostgreSQL: for each word, the documents that hold it.

It answers `find_passages`, and it rules out most of the text when a substring is sought (see
`substrings`). A *document* is a block of up to 32 lines (see `blocks`), one chat message, or an
annotation: a title or a summary. Documents are numbered from 1. A word's *postings* are a string
with one character for each line that holds the word. That character, or *code*, is the document's
number. A search returns *chunks*: 32 consecutive lines of a recording, one message or one
annotation. A block has those lines of a chunk that begin in one *period*, a slot of 4.7 hours.

For example, one transaction adds a block with the lines "red car" and "red van", and a later one
adds a user's message "car". With the punctuation and the titles left out, the index then has:

    documents    1: the block's chunk id, tagged with its period of time
                 2: the message's chunk id, tagged with the flag BY_USER
    segment 1    car "\x01"    red "\x01\x01"    van "\x01"
    segment 2    car "\x02"
    catalogue    3 lines, the next document is 3, the segments are 1 and 2

A *segment* is a sorted list of words with their postings, cut into pages. Its *directory* has each
page's first word. To look up `car`, each directory is bisected for the page to read. That gives
"\x01" and "\x02": the word is in two lines, and the table of documents tells their chunks. With
postings as strings, counting is `len`, merging is `+` and erasing is `replace`, which all run in C.

The database only has to keep numbered rows of bytes, a `BlobStore`. Row 0 is the `Catalogue`, and
`segments` describes the other rows. As in a log-structured merge tree, a transaction writes a new
segment, and four of about the same size are merged into one. (Two as tiny as those above would be
merged at once.) A character can tell only so many documents apart, so it counts within a *shard*
of 32,768 documents, or about a million lines. A full shard is merged into one segment, and no merge
is ever larger than that. Erasing a document rewrites just the pages that have its words.

Why not SQLite's FTS5? Substrings and ranking would need two FTS5 tables, which took 39 MB where
this index takes 24. FTS5 can remove erased words, with `secure-delete`, but that took about seven
times as long, and needs SQLite 3.42 while Debian 12 has 3.40. And PostgreSQL has no FTS5, so it
would need a different index.
"""

import json
import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence, Set
from functools import cached_property
from itertools import chain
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
    DocumentKey,
    Numbering,
    Postings,
    Segment,
    clear_cache,
    code_of,
    discard_segment,
    entries_of,
    header_rows,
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
    """Name all that a stored index depends on. Raise `index-N` when the indexed words change."""
    return f"index-6/{sys.byteorder}/{text.FOLD_VERSION}"


# The suffix of a word that is in a message but that no tool shows, such as the id of a tool call.
# No question can ask for the suffixed word, which sorts right after the same word without it.
UNSHOWN = " "
INDEXED: tuple[type[Record], ...] = (MessageRecord, *ANNOTATED)  # the records that are documents


class Document(NamedTuple):
    """A block of lines, a message or an annotation, with all that decides how it is indexed.

    Equal documents have equal postings, so a change that leaves a document equal costs nothing.
    """

    chunk: int
    period: int | None  # of a block, and None for the other kinds
    text: str  # of a block or an annotation, or the stored body of a message
    # For a block, a `label_word` for each speaker label (such as `speaker_2`) that is not linked to
    # a voice (a speaker across recordings). For a message, its `own_answers`: which of its tool
    # results came from hemory. For a title, the arguments of `filter_terms`.
    extra: tuple[str, ...] = ()

    @classmethod
    def of_block(cls, block: Block) -> Self:
        chunk = chunk_id(block.recording, block.last_position // CHUNK_LINES, is_chat=False)
        labels = (label_word(block.recording, label) for label in block.labels_without_voice())
        return cls(chunk, block.period, block.text, tuple(labels))

    @classmethod
    def of_record(cls, record: Any) -> Self:
        """Make the document of an `INDEXED` record. A transcript's document is its title."""
        if isinstance(record, MessageRecord):
            return cls(chunk_of(record), None, record.body, (record.own_answers,))
        chunk, text, _ = Annotation.of(record)
        if isinstance(record, SummaryRecord):
            return cls(chunk, None, text)
        kind, project = "chats" if is_chat(chunk) else "speech", getattr(record, "project", None)
        return cls(chunk, None, text, (kind, text, record.tags, project or ""))

    @property
    def key(self) -> DocumentKey:
        """The document's identity. A chunk that spans several periods has one block for each."""
        return self.chunk, self.period

    @property
    def is_message(self) -> bool:
        return self.period is None and not self.chunk & ANNOTATION_BIT

    @property
    def line_count(self) -> int:
        return int(self.is_message) if self.period is None else self.text.count("\n") + 1

    def words_and_tag(self) -> tuple[list[str], int]:
        """Give each word once for each line that holds it, and the tag to store with the document.

        The words include some that no question can match: punctuation and `UNSHOWN` words (both
        for substring search), and the results of `label_word` and `filter_terms`.
        The tag is a block's period, a message's flags, or 0 for an annotation.
        """
        if self.chunk & ANNOTATION_BIT:
            for_filters = filter_terms(*self.extra) if self.extra else []
            return [*words_of_annotation(self.text), *for_filters], 0
        if self.period is not None:
            folded = self.text if self.text.isascii() else fold(self.text)
            said = chain.from_iterable(words_of_lines(self.text, folded))
            return [*said, *punctuation_in(folded), *self.extra], self.period
        message = decode_message(self.text)
        shown, flags = words_of_message(MessageRecord(0, 0, 0, self.text, None, *self.extra))
        searched = " ".join(spellings_in(message)).replace("\n", " ")
        (words,) = words_by_line(plain_of_folded(searched))
        unshown = [word + UNSHOWN for word in words - shown]
        return [*shown, *unshown, *punctuation_in(searched)], flags


def punctuation_in(text: str) -> list[str]:
    return [character for character in punctuation if character in text]


def label_word(recording: int, label: str) -> str:
    """Make the index word that finds a label's lines when the label is later linked to a voice."""
    return f":{recording}:{label}"


# Looking words up in the stored index.

CATALOGUE = 0  # the catalogue's row. The table of documents follows, and then the segments

# If a word is in more lines of one segment than this, `word_counts` skips its page and takes the
# count from the directory. A question seldom needs more than the count of so common a word.
_TOO_COMMON = 20_000

Range = tuple[str, str]  # the words with `low <= word < high`


@define
class Catalogue:
    """The root of the index, stored as a JSON list of these fields."""

    line_count: int = 0  # a message counts as one line
    message_count: int = 0
    next_document: int = 1  # the first number of each shard is skipped: its code would be a NUL
    last_serial: int = 0  # of the newest segment
    segments: list[Segment] = field(factory=list)  # the oldest first
    stamp: str = ""  # the cache key of the table of documents, new whenever a document changes


class IndexReader:
    """The stored index as one transaction reads it. `WordIndex` documents the main methods."""

    def __init__(self, blobs: BlobStore) -> None:
        self.blobs = blobs
        self._postings: dict[str, Postings] = {}  # `word_counts` caches these for `chunks_with`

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
        ranges = [*map(_shown_range, words), *map(prefix_range, prefixes)]
        found: dict[str, Postings] = {word: [] for word in words}
        unread: dict[int, tuple[str, int]] = {}
        for each in self.between(ranges, unread if among is None else None):
            found |= each
        unread_lines = Counter[str]()
        for word, lines in unread.values():
            unread_lines[word] += lines
            found.setdefault(word, [])
        self._postings |= {word: found[word] for word in found if word not in unread_lines}
        shards = {} if among is None else self.numbering.shards_for(chain(*found.values()))

        def lines_in(shard: int, codes: str) -> int:
            if among is None:
                return len(codes)
            chunks = shards[shard].chunks
            transcripts = transcripts_of([chunks[number] for number in numbers_in(codes)])
            return len([each for each in transcripts if each in among])

        counts = {}
        for word, postings in found.items():
            if not word.endswith(UNSHOWN):
                counts[word] = unread_lines[word] + sum(lines_in(*part) for part in postings)
        return {word: count for word, count in counts.items() if count}

    def said(self, words: set[str]) -> set[str]:
        return words

    @reports_damage
    def chunks_with(self, choices: Sequence[Collection[str]]) -> list[dict[int, int]]:
        if unknown := set(chain(*choices)).difference(self._postings):
            self._postings |= {word: [] for word in unknown}
            for each in self.between([_shown_range(word) for word in unknown]):
                self._postings |= each
        postings = [[part for word in words for part in self._postings[word]] for words in choices]
        shards = self.numbering.shards_for(chain(*postings))
        found = []
        for of_choice in postings:
            tags: dict[int, int] = {}  # by chunk
            for shard, codes in sorted(codes_by_shard(of_choice).items()):
                tags.update(shards[shard].chunks_and_tags(set(numbers_in(codes))))
            found.append(tags)
        return found

    @reports_damage
    def vocabulary(self, kind: Vocabulary) -> list[bytes]:
        return header_rows(self.blobs, self.catalogue.segments, VOCABULARIES[kind])

    def directories(self) -> list[Directory]:
        return header_rows(self.blobs, self.catalogue.segments, DIRECTORY)

    def between(
        self, ranges: Sequence[Range], unread: dict[int, tuple[str, int]] | None = None
    ) -> list[dict[str, Postings]]:
        """For each range, give the words in it with their postings. All pages come in one fetch.

        If `unread` is passed, the page of a very common word is skipped. `unread` then maps the
        page's row to the word and its number of lines.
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


def _shown_range(word: str) -> Range:
    """Give the range that has just this word, and not its `UNSHOWN` twin."""
    return word, word + UNSHOWN


def codes_by_shard(postings: Postings) -> dict[int, str]:
    """Join the postings that come from different words or segments of one shard."""
    parts = defaultdict(list)
    for shard, codes in postings:
        parts[shard].append(codes)
    return {shard: "".join(each) for shard, each in parts.items()}


# Adding documents to the stored index, and taking them out.

_MOST_WAITING = 2_000_000  # code points of unwritten text, which bounds a transaction's memory
# Sizes of segments, in code points. Those below `_SMALL` are always merged into one. A shard is
# closed early at `_FULL_SHARD`, so that long documents cannot make a merge huge.
_SMALL, _FULL_SHARD = 4_000, 12_000_000
_MERGED_AT_ONCE = 4  # segments


class Index(IndexReader):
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
        self._added, self._removed, self._waiting, self._postings = {}, {}, 0, {}
        former_numbers = self._remove(removed)
        self._add(added, former_numbers)
        self.catalogue.stamp = self.numbering.store()
        self.blobs.store({CATALOGUE: json.dumps(astuple(self.catalogue)).encode()})

    def _remove(self, documents: dict[DocumentKey, Document]) -> dict[DocumentKey, int]:
        """Erase documents from the segments that have them. Return the number that each one had."""
        catalogue = self.catalogue
        numbers = self.numbering.numbers_of(documents, catalogue.next_document)
        words: defaultdict[int, set[str]] = defaultdict(set)  # by shard
        for key, number in numbers.items():
            words[number // SHARD_SIZE].update(documents[key].words_and_tag()[0])
            catalogue.line_count -= documents[key].line_count
            catalogue.message_count -= documents[key].is_message
            self.numbering.assign(number, 0, 0)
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
        catalogue, numbers = self.catalogue, list[int]()
        postings: defaultdict[str, list[str]] = defaultdict(list)
        for key, document in documents.items():
            # A replaced document keeps its number if that is in the open shard. Live transcription
            # replaces a block at every line, and would otherwise use up the shard's numbers.
            number = former_numbers.get(key)
            if number is None or number // SHARD_SIZE != catalogue.next_document // SHARD_SIZE:
                number = catalogue.next_document
                catalogue.next_document += 1
            words, tag = document.words_and_tag()
            code = code_of(number)
            for word in words:
                postings[word].append(code)
            self.numbering.assign(number, document.chunk, tag)
            catalogue.line_count += document.line_count
            catalogue.message_count += document.is_message
            numbers.append(number)
            if catalogue.next_document % SHARD_SIZE == 0:
                self._write(postings, numbers)
                postings, numbers = defaultdict(list), []
        if numbers:
            self._write(postings, numbers)

    def _write(self, postings: dict[str, list[str]], numbers: list[int]) -> None:
        """Write the postings of the documents with these numbers as a segment.

        Any older segments that are due for merging go into the same pass, and are then discarded.
        """
        catalogue, shard, words = self.catalogue, numbers[0] // SHARD_SIZE, sorted(postings)
        codes = ["".join(postings[word]) for word in words]
        postings.clear()  # frees its memory before the merge
        size = sum(map(len, words)) + sum(map(len, codes))
        merging = [each for each in catalogue.segments if each.shard == shard]
        is_full = size + sum(each.size for each in merging) >= _FULL_SHARD
        if is_full or catalogue.next_document // SHARD_SIZE > shard:
            catalogue.next_document = (shard + 1) * SHARD_SIZE + 1  # close and merge the shard
        else:
            merging = _to_merge(merging, size)
        sources = [read_segment(self.blobs, each, discard=True) for each in merging]
        if words:
            sources.append(iter([(words, codes)]))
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


def holds_just(blobs: BlobStore, documents: Iterable[Document]) -> bool:
    """Whether the stored index has exactly these documents, with exactly their words.

    A second index to compare with would take too much memory, so this compares checksums. For each
    posting that should exist, `hash(word) * hash(document)` is added to a balance, and for each one
    that is stored it is taken off. The documents themselves count likewise. The result must be 0.
    """
    clear_cache()  # check what is stored now, and not what was read earlier
    index, balance, lines, messages = IndexReader(blobs), 0, 0, 0
    for document in documents:
        words, tag = document.words_and_tag()
        balance += (sum(map(hash, words)) + 1) * hash((document.chunk, tag))
        lines += document.line_count
        messages += document.is_message
    stored = index.numbering.every_document(index.catalogue.next_document)
    hashes = {number: hash((chunk, tag)) for number, chunk, tag in stored}
    balance -= sum(hashes.values())
    for segment in index.catalogue.segments:
        within = range(segment.lowest, segment.highest + 1)
        # A removed document hashes to 1, so a leftover posting of it makes the balance nonzero.
        by_code = {code_of(number): hashes.get(number, 1) for number in within}
        for words, postings in read_segment(blobs, segment):
            for word, codes in zip(words, postings, strict=True):
                balance -= hash(word) * sum([by_code[code] for code in codes])
        if not _has_true_header(index, segment):
            return False
    return not balance and (lines, messages) == (index.line_count, index.catalogue.message_count)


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
