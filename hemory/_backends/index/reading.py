"""Looking words up in the stored index."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence, Set
from functools import cached_property
from itertools import chain, groupby, starmap
from operator import itemgetter

from attrs import define, field

from hemory._backends.damage import reports_damage
from hemory._backends.index.documents import UNSHOWN
from hemory._backends.index.numbering import Numbering, Postings, numbers_in
from hemory._backends.index.segments import (
    DIRECTORY,
    VOCABULARIES,
    Directory,
    Segment,
    Shelf,
    entries_of,
    heads,
)
from hemory._search.index import prefix_range, transcripts_of
from hemory._storage.protocols import Vocabulary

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

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self._postings: dict[str, Postings] = {}  # of the words that a question has counted

    @cached_property
    def numbering(self) -> Numbering:
        return Numbering(self.shelf, self.catalogue.stamp)

    @cached_property
    def catalogue(self) -> Catalogue:
        stored = self.shelf.fetch([CATALOGUE]).get(CATALOGUE)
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
            stretches = map(shards[shard].stretches.__getitem__, numbers_in(codes))
            return sum(map(among.__contains__, transcripts_of(stretches)))

        counts = (
            (w, common[w] + sum(starmap(lines_in, its)))
            for w, its in found.items()
            if w[-1] != UNSHOWN
        )
        return {word: count for word, count in counts if count}

    def said(self, words: set[str]) -> set[str]:
        return words

    @reports_damage
    def stretches_with(self, choices: Sequence[Collection[str]]) -> list[dict[int, int]]:
        if unknown := set(chain(*choices)).difference(self._postings):
            self._postings |= {word: [] for word in unknown}
            for each in self.between([(word, word + UNSHOWN) for word in unknown]):
                self._postings |= each
        postings = [list(chain(*map(self._postings.__getitem__, words))) for words in choices]
        shards = self.numbering.shards_for(chain(*postings))
        found = [dict[int, int]() for _ in choices]
        for stretches, parts in zip(found, postings, strict=True):
            for shard, some in groupby(sorted(parts, key=itemgetter(0)), itemgetter(0)):
                numbers = set(numbers_in("".join(map(itemgetter(1), some))))
                stretches.update(shards[shard].places(numbers))
        return found

    @reports_damage
    def vocabulary(self, kind: Vocabulary) -> list[bytes]:
        return heads(self.shelf, self.catalogue.segments, VOCABULARIES[kind])

    def directories(self) -> list[Directory]:
        return heads(self.shelf, self.catalogue.segments, DIRECTORY)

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
        stored = self.shelf.fetch({row for _, _, row in wanted}) if wanted else {}
        pages = {row: entries_of(page) for row, page in stored.items()}
        found: list[dict[str, Postings]] = [{} for _ in ranges]
        for at, shard, row in wanted:
            (words, postings), (low, high) = pages[row], ranges[at]
            for entry in range(bisect_left(words, low), bisect_left(words, high)):
                found[at].setdefault(words[entry], []).append((shard, postings[entry]))
        return found
