"""What a question asks of the index: which words there are, how often, and where.

`WordIndex` serves one question. For a restricted vault it answers as if the transcripts outside had
never been stored. The ranking trusts it to be exact: what the index does not name is not found.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from hemory._index.chunks import chunk_of
from hemory._index.documents import FIRST_PLACE, INDEXED, OF_RECORDING, SPEECH, UNSHOWN, Document
from hemory._index.inverted_index import IndexReader, IndexWriter, Postings, by_shard, exactly
from hemory._index.numbering import SHARD_SIZE, ChunkTable, code_of, codes_in
from hemory._index.segments import MemoryBlobStore, cached
from hemory._index.words import Vocabulary, is_unspaced, pairs_in, prefix_range, words_holding
from hemory._storage.damage import reports_damage
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import lines_of
from hemory._storage.records import RecordingRecord

_TABLE_BYTES = 40  # for each document, about what a `ChunkTable` takes in memory
_MOST_KEPT = 32  # masks and restrictions that are kept with a `ChunkTable`
_MANY_POSTINGS = 200  # from which a restricted vault remembers a word's count

Counts = dict[int, float]  # for one term: how often each place, line or text has it


class Restriction(NamedTuple):
    """The transcripts that a restricted vault has."""

    key: Hashable  # while the index is unchanged, equal keys must give equal `transcripts`
    transcripts: Callable[[], Iterable[int]]  # gives their numbers


class _Inside(NamedTuple):
    """A restriction, worked out for one `ChunkTable`."""

    mask: int
    by_slot: bytes  # the mask as bytes
    by_code: list[bytes]  # for each shard: 1 at the code of each document inside, and else 0
    line_count: int
    counts: dict[str, int]  # of common words


class Occurrences:
    """Where some words are. Each word has a *share*, which is what one occurrence counts."""

    def __init__(self, table: ChunkTable, postings: Mapping[tuple[float, int], str]) -> None:
        """`postings` are joined by share and shard."""
        self._table = table
        self._by_shard: dict[int, list[tuple[float, str]]] = {}
        for (share, shard), joined in sorted(postings.items()):
            self._by_shard.setdefault(shard, []).append((share, joined))
        self._marked: bytearray | None = None

    @reports_damage
    def marks(self, weight: int) -> bytearray:
        """Give a byte for each slot: `weight` times the highest share that it has, or else 0."""
        marked = bytearray(len(self._table))
        for shard, parts in self._by_shard.items():
            slots = self._table.slots[shard]
            for share, postings in parts:  # the highest share comes last
                value = max(1, round(weight * share))
                for code in codes_in(postings):
                    marked[slots[code]] = value
        self._marked = marked
        return marked

    def counts_in(self, slots: Iterable[int]) -> dict[int, Counts]:
        """For each of the `slots` that has any of the words, count them at each place."""
        if marked := self._marked:  # which saves searching the postings in vain
            slots = [slot for slot in slots if marked[slot]]
        found = {}
        for slot in slots:
            counts: Counts = {}
            for number in self._table.documents_at(slot):
                code = code_of(number)
                for share, postings in self._by_shard.get(number // SHARD_SIZE, ()):
                    at = postings.find(code)
                    while at >= 0:
                        place = ord(postings[at + 1]) - FIRST_PLACE
                        counts[place] = counts.get(place, 0) + share
                        at = postings.find(code, at + 2)
            if counts:
                found[slot] = counts
        return found


class WordIndex:
    """The index as one question sees it. It keeps the postings that it has read."""

    def __init__(self, stored: IndexReader, restriction: Restriction | None = None) -> None:
        self.stored, self._restriction = stored, restriction
        self._postings: dict[str, Postings] = {}

    def restricted(self, restriction: Restriction) -> "WordIndex":
        """Give a view of only some transcripts, which must all be among those of this one."""
        if outer := self._restriction:
            restriction = restriction._replace(key=(outer.key, restriction.key))
        return WordIndex(self.stored, restriction)

    @cached_property
    @reports_damage
    def table(self) -> ChunkTable:
        catalogue = self.stored.catalogue
        return cached(
            catalogue.stamp,
            lambda: ChunkTable(self.stored.numbering, catalogue.next_document),
            lambda table: _TABLE_BYTES * len(table),
        )

    @property
    @reports_damage
    def line_count(self) -> int:
        """How many lines and pieces of messages there are."""
        return self._inside.line_count if self._inside else int(self.stored.catalogue.line_count)

    @property
    def visible(self) -> int:
        """The mask of the chunks that this vault has. All bits of -1 are set."""
        return self._inside.mask if self._inside else -1

    @reports_damage
    def look_up(self, words: Collection[str], prefixes: Collection[str] = ()) -> list[str]:
        """Give those of the `words` that are indexed, and all words that have one of the prefixes.

        They may be from outside a restricted vault, so check them with `word_counts`.
        """
        wanted = [*map(prefix_range, prefixes), *map(exactly, words)]
        found = self.stored.postings_between(wanted)
        self._postings |= {word: [] for word in words} | found
        return [word for word in found if not word.endswith(UNSHOWN)]

    @reports_damage
    def word_counts(self, words: Collection[str]) -> dict[str, int]:
        """Count the postings of each of the words. Those that have none are left out."""
        self._read(words)
        counts = {word: self._count(word) for word in words}
        return {word: count for word, count in counts.items() if count}

    @reports_damage
    def look_up_phrases(self, phrases: Collection[str]) -> None:
        """Let each of these plain texts serve as a word, which is wherever all its words are."""
        parts = {phrase: _words_of_phrase(phrase) for phrase in phrases}
        self._read({word for words in parts.values() for word in words})
        for phrase, words in parts.items():
            if words != [phrase]:
                self._postings[phrase] = _in_all([self._postings[word] for word in words])

    def said(self, words: Collection[str]) -> Collection[str]:
        """Keep those indexed words that are not only from outside a restricted vault."""
        return self.word_counts(words).keys() if self._restriction else words

    @reports_damage
    def lines_with(self, word: str) -> tuple[int, int]:
        """Count the lines and messages that have a word, and give the id of its first chunk.

        The chunk is an annotation's only if no line or message has the word.
        """
        self._read([word])
        lines, kinds = set[tuple[int, str]](), self.table.kinds
        for shard, postings in self._postings[word]:
            slots = self.table.slots[shard]
            for code, place in zip(codes_in(postings), postings[1::2], strict=True):
                slot = slots[code]
                if not self._inside or self._inside.by_slot[slot]:
                    lines.add((slot, place if kinds[slot] == SPEECH else ""))
        in_text = [slot for slot, _ in lines if kinds[slot] < OF_RECORDING]
        return len(lines), self.table.chunks[min(in_text or [slot for slot, _ in lines])]

    @reports_damage
    def occurrences(self, shares: Mapping[str, float]) -> Occurrences:
        """Give where these words are, also outside a restricted vault. Apply `visible` to that."""
        self._read(shares)
        parts = defaultdict(list)
        for word, share in shares.items():
            for shard, postings in self._postings[word]:
                parts[share, shard].append(postings)
        return Occurrences(self.table, {key: "".join(each) for key, each in parts.items()})

    def listed_words(self) -> bytes:
        """Give the whole vault's words of 2 to 30 letters, with line breaks around each."""
        kept = self.table.kept
        if "listed" not in kept:
            words = dict.fromkeys(b"".join(self.stored.vocabulary("listed")).split())
            kept["listed"] = b"\n".join([b"", *words, b""])
        return bytes(kept["listed"])

    def words_with(self, kind: Vocabulary, piece: str) -> Collection[str]:
        """Give the words of that kind that contain a piece."""
        texts = self.stored.vocabulary(kind)
        return self.said({word for text in texts for word in words_holding(text, piece)})

    def _read(self, words: Iterable[str]) -> None:
        if unknown := [word for word in words if word not in self._postings]:
            self.look_up(unknown)

    def _count(self, word: str) -> int:
        count = sum([len(postings) for _, postings in self._postings[word]]) // 2
        if not (count and self._inside):
            return count
        if word in self._inside.counts:
            return self._inside.counts[word]
        inside = 0
        for shard, postings in self._postings[word]:
            # This sums `by_code[shard][code]` in C. The 0 adds nothing, but ensures a tuple.
            inside += sum(itemgetter(0, *codes_in(postings))(self._inside.by_code[shard]))
        if count >= _MANY_POSTINGS:
            self._inside.counts[word] = inside
        return inside

    @cached_property
    @reports_damage
    def _inside(self) -> _Inside | None:
        if not self._restriction:
            return None
        table, (key, transcripts) = self.table, self._restriction
        if known := table.kept.get(key):
            return _Inside._make(known)
        mask = table.mask_of_transcripts(transcripts())
        by_slot = table.as_bytes(mask)
        by_code = [bytes([by_slot[slot] & 1 for slot in slots]) for slots in table.slots]
        inside = _Inside(mask, by_slot, by_code, table.count_places(by_slot), {})
        if len(table.kept) >= _MOST_KEPT:
            table.kept = {}
        table.kept[key] = inside
        return inside


def _words_of_phrase(phrase: str) -> list[str]:
    words: list[str] = []
    for run in phrase.split():
        words += pairs_in(run) if is_unspaced(run) and len(run) > 1 else [run]
    return words


def _in_all(of_each_word: Sequence[Postings]) -> Postings:
    """Give the postings that all the words have. Each is compared as one 32-bit number."""
    joined = sorted(map(by_shard, of_each_word), key=lambda each: sum(map(len, each.values())))
    found = []
    for shard, rarest in joined[0].items():
        common = set(array("I", rarest.encode("utf-16-le")))
        for other in joined[1:]:
            if common:
                common = common.intersection(array("I", other.get(shard, "").encode("utf-16-le")))
        found.append((shard, array("I", common).tobytes().decode("utf-16-le")))
    return found


def built_in_memory(reader: VaultReader, recordings: Iterable[int]) -> IndexWriter:
    """Index a reader's records, and the lines of the recordings with these numbers."""
    index = IndexWriter(MemoryBlobStore())
    for kind in INDEXED:
        index.replace([], map(Document.of_record, reader.all(kind)))
    for recording in recordings:
        chunks = groupby(lines_of(reader, recording), chunk_of)
        index.replace([], [Document.of_lines(list(lines)) for _, lines in chunks])
    index.flush()
    return index


def index_of(reader: VaultReader) -> WordIndex:
    """Give the backend's own index, or else build one now, which is correct but slow."""
    if index := reader.word_index():
        return index
    return WordIndex(built_in_memory(reader, [each.number for each in reader.all(RecordingRecord)]))
