"""Finding the documents that may hold a keyword, wherever in a word that begins or ends.

In plain text, a keyword is some words. Its inner ones are whole words of any text that holds it,
and its last is the beginning of one. Its first may be anywhere inside a word, so that one is sought
in the vocabulary. Each gives a *clue*: some ranges of words, one of which a document must have.

The index only rules documents out, and the caller reads the rest. So a clue that would cost more
than it saves is simply left out.
"""

from collections.abc import Iterable, Sequence
from heapq import merge
from itertools import chain, islice
from math import inf
from operator import itemgetter

from hemory._backends.inverted_index import UNSHOWN, IndexReader, Range, punctuation_in
from hemory._backends.segments import Postings, numbers_in
from hemory._search.word_index import ANNOTATION_BIT, prefix_range, words_holding
from hemory._search.words import LONGEST_WORD, TOO_LONG, is_unspaced, pairs_in, plain_of_folded

_MOST_CLUES = 6  # for one keyword
_MOST_WORDS, _MOST_PAGES = 2_000, 500  # for one clue
_FEW = 200  # postings, each of which is quicker to look for than a set is to make
_WORTH_COMPARING = 200  # times as many postings as there are documents left

Clue = list[Range]


def places_holding(
    index: IndexReader, needles: Sequence[str], most: float = inf, *, reverse: bool = False
) -> Iterable[tuple[int, int]] | None:
    """Give the chunk and the tag of each document that may hold a keyword, by tag.

    Give None if one of them may be in over `most` lines, and so is quicker to find by reading.
    """
    clues = [_clues_of(index, needle, most) for needle in needles]
    if not all(clues):
        return None
    # The index has only the beginnings of very long words, so any keyword may be in one of those.
    postings = iter(_look_up(index, [[_exactly(TOO_LONG)], *chain(*clues)]))
    found = next(postings)
    for own in clues:
        rarest, *others = sorted(islice(postings, len(own)), key=_size)
        if _size(rarest) > most:
            return None
        for other in others:
            if _size(other) <= _WORTH_COMPARING * _size(rarest):
                rarest = _in_both(rarest, other)
        found += rarest
    shards = index.numbering.shards_for(found)
    in_order = []
    for at in {shard for shard, _ in found}:
        numbers = set(numbers_in(_codes_in(found, at)))
        by_tag = sorted(numbers, key=shards[at].tags.__getitem__, reverse=reverse)
        in_order.append(shards[at].places(by_tag))
    places = merge(*in_order, key=itemgetter(1), reverse=reverse)
    return (place for place in places if not place[0] & ANNOTATION_BIT)


def _in_both(rarer: Postings, other: Postings) -> Postings:
    both = []
    for shard in {shard for shard, _ in rarer}:
        ours, theirs = _codes_in(rarer, shard), _codes_in(other, shard)
        kept = (
            filter(theirs.__contains__, ours)
            if len(ours) < _FEW
            else set(ours).intersection(theirs)
        )
        both.append((shard, "".join(kept)))
    return both


def _codes_in(postings: Postings, shard: int) -> str:
    return "".join(codes for at, codes in postings if at == shard)


def _clues_of(index: IndexReader, needle: str, most: float) -> list[Clue]:
    text = plain_of_folded(needle)
    pieces, clues = text.split(), list[Clue]()
    opens_inside, ends_inside = (bool(end.strip()) for end in (text[:1], text[-1:]))
    for at, piece in sorted(enumerate(pieces), key=lambda each: -len(each[1])):
        if len(clues) >= _MOST_CLUES:
            break
        if at == 0 and opens_inside:
            clue = _inside_words(index, piece, most, is_end=text != piece)
            clues += [] if clue is None else [clue]
        elif is_unspaced(piece) and len(piece) > 1:
            clues += ([_exactly(pair)] for pair in dict.fromkeys(pairs_in(piece)))
        elif is_unspaced(piece) or (ends_inside and at == len(pieces) - 1):
            clues.append([prefix_range(piece[:LONGEST_WORD])])
        else:
            clues.append([_exactly(piece[:LONGEST_WORD])])
    clues += ([_exactly(mark)] for mark in punctuation_in(needle))
    return [clue for clue in clues[:_MOST_CLUES] if not _is_too_costly(index, clue, most)]


def _inside_words(index: IndexReader, piece: str, most: float, *, is_end: bool) -> Clue | None:
    """Find the words that hold a piece, or that end with it. Give None if they are too many."""
    if _is_too_costly(index, [_exactly(piece) if is_end else prefix_range(piece)], most):
        return None
    texts = [*index.vocabulary("listed"), *index.vocabulary("others")]
    holding = (word for text in texts for word in words_holding(text, piece))
    words = list(islice(holding, _MOST_WORDS * 5))
    kept = {word.removesuffix(UNSHOWN) for word in words}
    kept = {word for word in kept if word.endswith(piece)} if is_end else kept
    is_whole = len(words) < _MOST_WORDS * 5 and len(kept) <= _MOST_WORDS
    return list(map(_exactly, kept)) if is_whole else None


def _look_up(index: IndexReader, clues: Sequence[Clue]) -> list[Postings]:
    found = iter(index.between(list(chain(*clues))))
    return [
        [part for words in islice(found, len(clue)) for each in words.values() for part in each]
        for clue in clues
    ]


def _is_too_costly(index: IndexReader, clue: Clue, most: float) -> bool:
    directories = index.directories()
    if sum(each.least_postings(*bounds) for each in directories for bounds in clue) > most:
        return True
    return len(clue) == 1 and any(len(d.pages_between(*clue[0])) > _MOST_PAGES for d in directories)


def _exactly(word: str) -> Range:
    """Give the range of a word, whether it is shown or not."""
    return word, word + chr(ord(UNSHOWN) + 1)


def _size(postings: Postings) -> int:
    return sum(len(codes) for _, codes in postings)
