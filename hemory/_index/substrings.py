"""Using the inverted index to find the documents that may contain a keyword, as any substring.

The index has whole words, but a keyword may begin and end in the middle of one. Take "ote control
bat". Any text that contains it has the word `control`, a word that begins with `bat`, and a word
that ends with `ote`. The first two are ranges of the sorted index. For the third, the list of all
indexed words (the *vocabulary*) is searched, which finds `remote` and `note`. Each of the three is
a *requirement*: some ranges of words, one of which a document must have. So is each punctuation
character of the keyword.

A *document* here is a chat message, or a *block* of up to 32 lines of a recording. A word's
*postings* name the document of each place that has the word. See `inverted_index` for an example.

The index only rules documents out, and the caller reads the rest to be sure. So a requirement that
would cost more to look up than it saves is simply left out.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from math import inf
from operator import itemgetter

from hemory._index.chunks import ANNOTATION_BIT
from hemory._index.documents import FIRST_PLACE, UNSHOWN, punctuation_in
from hemory._index.inverted_index import IndexReader, Postings, Range, by_shard, documents_in
from hemory._index.words import (
    LONGEST_WORD,
    TOO_LONG,
    is_unspaced,
    pairs_in,
    plain_of_folded,
    prefix_range,
    words_holding,
)

_MOST_REQUIREMENTS = 6  # for one keyword
_MOST_WORDS, _MOST_PAGES = 2_000, 500  # to look up for one requirement
_MOST_CANDIDATES = 5 * _MOST_WORDS  # words taken from the vocabularies, before they are sifted
_FEW = 200  # with fewer documents, `_in_both` scans a string, which is quicker than making a set
# Skip a requirement that has over this many times as many postings as the intersection so far.
_WORTH_COMPARING = 200

Requirement = list[Range]


def documents_holding(
    index: IndexReader, needles: Sequence[str], most: float = inf, *, reverse: bool = False
) -> Iterable[tuple[int, int]] | None:
    """Give `(chunk, ms)` for each document that may contain any of the case-folded `needles`.

    `chunk` is the id of a message or a run of 32 lines, and the results are sorted by `ms`, the
    time at which the document begins. Give None if the index cannot help, or if a keyword may be in
    over `most` lines and so is quicker to find by reading.
    """
    by_needle = [_requirements_of(index, needle, most) for needle in needles]
    if not all(by_needle):
        return None
    # The index has only the beginnings of very long words, so any keyword may be in one of those.
    has_long_words = any(TOO_LONG.encode() in each for each in index.vocabulary("others"))
    long_words = [_exactly(TOO_LONG)] if has_long_words else []
    postings = iter(_look_up(index, [long_words, *chain(*by_needle)]))
    found = next(postings)
    for requirements in by_needle:
        rarest, *others = sorted(islice(postings, len(requirements)), key=_size)
        if _size(rarest) > most:
            return None
        for other in others:
            if _size(other) <= _WORTH_COMPARING * _size(rarest):
                rarest = _in_both(rarest, other)
        found += rarest
    documents = index.numbering.chunks_and_times(documents_in(found))
    documents.sort(key=itemgetter(1), reverse=reverse)
    return (each for each in documents if not each[0] & ANNOTATION_BIT)


def chunks_with_credentials(index: IndexReader) -> set[int]:
    """Give at least the ids of the chunks in which indexing found a credential.

    Text is indexed as tools show it, so each of those has the first word of `[redacted: kind]`.
    """
    (chunks,) = index.chunks_with([["redacted"]])
    return chunks


def _in_both(rarer: Postings, other: Postings) -> Postings:
    """Give a posting for each document that is in both `rarer` and `other`."""
    both, other_by_shard = [], by_shard(other)
    for shard, ours in by_shard(rarer).items():
        codes, theirs = set(ours[::2]), other_by_shard.get(shard, "")
        if len(codes) < _FEW:
            codes = {code for code in codes if code in theirs}
        else:
            codes.intersection_update(theirs[::2])
        both.append((shard, "".join([code + chr(FIRST_PLACE) for code in codes])))
    return both


def _requirements_of(index: IndexReader, needle: str, most: float) -> list[Requirement]:
    """Derive requirements from a keyword's longest words, which are likely to be the rarest."""
    text = plain_of_folded(needle)
    pieces, found = text.split(), list[Requirement]()
    # A keyword that has a space or punctuation at one end cannot be inside a word there.
    may_start_inside, may_end_inside = bool(text[:1].strip()), bool(text[-1:].strip())
    for at, piece in sorted(enumerate(pieces), key=lambda each: -len(each[1])):
        if len(found) >= _MOST_REQUIREMENTS:
            break
        if at == 0 and may_start_inside:
            words = _inside_words(index, piece, most, is_end=text != piece)
            if words is not None:
                found.append(words)
        elif is_unspaced(piece) and len(piece) > 1:
            found += ([_exactly(pair)] for pair in dict.fromkeys(pairs_in(piece)))
        elif is_unspaced(piece) or (may_end_inside and at == len(pieces) - 1):
            found.append([prefix_range(piece[:LONGEST_WORD])])
        else:
            found.append([_exactly(piece[:LONGEST_WORD])])
    found += ([_exactly(character)] for character in punctuation_in(needle))
    return [each for each in found[:_MOST_REQUIREMENTS] if not _is_too_costly(index, each, most)]


def _inside_words(
    index: IndexReader, piece: str, most: float, *, is_end: bool
) -> Requirement | None:
    """Require a word that contains the piece, or with `is_end` one that ends with it.

    Give None if such words are too many or too common. An empty list means that there are none.
    """
    if _is_too_costly(index, [_exactly(piece) if is_end else prefix_range(piece)], most):
        return None
    texts = [*index.vocabulary("listed"), *index.vocabulary("others")]
    holding = (word for text in texts for word in words_holding(text, piece))
    words = list(islice(holding, _MOST_CANDIDATES))
    kept = {word.removesuffix(UNSHOWN) for word in words}
    if is_end:
        kept = {word for word in kept if word.endswith(piece)}
    if len(words) == _MOST_CANDIDATES or len(kept) > _MOST_WORDS:
        return None
    return [_exactly(word) for word in kept]


def _look_up(index: IndexReader, requirements: Sequence[Requirement]) -> list[Postings]:
    """Give, for each requirement, the postings of all its words."""
    by_word = index.postings_between(chain(*requirements))
    words, found = sorted(by_word), []
    for requirement in requirements:
        postings: Postings = []
        for low, high in requirement:
            for word in words[bisect_left(words, low) : bisect_left(words, high)]:
                postings += by_word[word]
        found.append(postings)
    return found


def _is_too_costly(index: IndexReader, ranges: Requirement, most: float) -> bool:
    """Whether the index's lists of pages show over `most` lines, or too many pages to read."""
    directories = index.directories()
    if sum(each.least_postings(*bounds) for each in directories for bounds in ranges) > most:
        return True
    return len(ranges) == 1 and any(
        len(d.pages_between(*ranges[0])) > _MOST_PAGES for d in directories
    )


def _exactly(word: str) -> Range:
    """Give the range that has just this word, with or without the `UNSHOWN` suffix.

    That suffix marks a word that no tool shows, such as a tool call's id or a credential.
    """
    return word, word + chr(ord(UNSHOWN) + 1)


def _size(postings: Postings) -> int:
    return sum(len(each) for _, each in postings) // 2
