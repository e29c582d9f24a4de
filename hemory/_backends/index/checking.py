"""Comparing the stored index with the documents that it should hold, in little memory."""

from collections.abc import Iterable
from itertools import compress, count
from operator import mul

from hemory._backends.index.documents import Document
from hemory._backends.index.numbering import code_of
from hemory._backends.index.reading import IndexReader
from hemory._backends.index.segments import (
    DIRECTORY,
    VOCABULARIES,
    Segment,
    Shelf,
    entries_of,
    forget_heads,
    heads,
    read_segment,
)
from hemory._search.words import vocabularies_of


def holds_just(shelf: Shelf, documents: Iterable[Document]) -> bool:
    """Add up a hash for each word of each document, and take off one for each posting."""
    forget_heads()  # what is stored is to be checked, and not what was read from it earlier
    index, balance, lines, messages = IndexReader(shelf), 0, 0, 0
    for document in documents:
        words, tag = document.indexed()
        balance += (sum(map(hash, words)) + 1) * hash((document.stretch, tag))
        lines, messages = lines + document.line_count, messages + document.is_message
    places = index.numbering.every_place(index.catalogue.next_document)
    weights = {number: hash(place) for number, place in places}
    balance -= sum(weights.values())
    for segment in index.catalogue.segments:
        within = range(segment.lowest, segment.highest + 1)
        by_code = {code_of(number): weights.get(number, 1) for number in within}
        for words, postings in read_segment(shelf, segment):
            sums = (sum(map(by_code.__getitem__, codes)) for codes in postings)
            balance -= sum(map(mul, map(hash, words), sums))
        if not _has_true_heads(index, segment):
            return False
    return not balance and (lines, messages) == (index.line_count, index.catalogue.message_count)


def _has_true_heads(index: IndexReader, segment: Segment) -> bool:
    """Whether the directory leads to each page's words, and the vocabularies have them."""
    (directory,) = heads(index.shelf, [segment], DIRECTORY)
    vocabulary: list[str] = []
    for page in compress(count(), directory.sizes):
        (stored,) = index.shelf.fetch([segment.page_row(page)]).values()
        words, postings = entries_of(stored)
        own = words[0], sum(map(len, words + postings))
        if own != (directory.first_words[page], directory.sizes[page]) or words != sorted(words):
            return False
        vocabulary += words
    return directory.first_words == sorted(directory.first_words) and all(
        heads(index.shelf, [segment], VOCABULARIES[kind]) == ["\n".join(["", *words, ""]).encode()]
        for kind, words in vocabularies_of(vocabulary).items()
    )
