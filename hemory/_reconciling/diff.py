"""Finding what two long lists have in common, in about linear time.

`difflib` scans what is left of both lists for each block that it finds, so many short blocks take
quadratic time. Erasing one speaker's lines from a transcript leaves many such blocks. So long lists
are first split at *cuts*: pairs of equal tokens (list elements) that are rare in the lists, as in a
patience diff. `difflib` is given only short lists, and the pieces that cannot be split further.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

_SHORT = 200  # if either list has at most this many tokens, `difflib` compares the two unsplit

Block = tuple[int, int, int]  # its start in our list, its start in theirs, and its length


def matching_blocks(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> list[Block]:
    """List the blocks of equal tokens in order, and then an empty one that marks the ends."""
    if min(len(ours), len(theirs)) <= _SHORT:
        return list(SequenceMatcher(None, ours, theirs).get_matching_blocks())
    # A frequent token, such as the line "Yes.", would match in too many places. As in `difflib`, it
    # may extend a matching block but not start one.
    most = len(theirs) // 100 + 1
    common = {token for token, count in Counter(theirs).items() if count > most}
    matches: list[tuple[int, int]] = []
    pieces = [(range(len(ours)), range(len(theirs)))]
    while pieces:
        here, there = pieces.pop()
        left, right = ours[here.start : here.stop], theirs[there.start : there.stop]
        cuts = longest_rising(_counterparts(left, right, common))
        if not cuts:
            matcher = SequenceMatcher(lambda token: token in common, left, right, autojunk=False)
            blocks = matcher.get_matching_blocks()
            matches += [(here[i + n], there[j + n]) for i, j, size in blocks for n in range(size)]
            continue
        matches += [(here[i], there[j]) for i, j in cuts]
        for (i, j), (next_i, next_j) in pairwise([(-1, -1), *cuts, (len(left), len(right))]):
            if i + 1 < next_i and j + 1 < next_j:
                pieces.append((here[i + 1 : next_i], there[j + 1 : next_j]))
    return [*_joined(sorted(matches)), (len(ours), len(theirs), 0)]


def _counterparts(
    ours: Sequence[Hashable], theirs: Sequence[Hashable], common: set[Hashable]
) -> list[tuple[int, int]]:
    """List the candidate cuts, as sorted pairs of an index in `ours` and one in `theirs`.

    A token qualifies if it is not `common` and occurs equally often in both lists (usually once).
    Its nth occurrence in one list is paired with its nth in the other.
    """
    places: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, tokens in enumerate((ours, theirs)):
        for at, token in enumerate(tokens):
            places[token][side].append(at)
    return sorted(
        pair
        for token, (here, there) in places.items()
        if len(here) == len(there) and token not in common
        for pair in zip(here, there, strict=True)
    )


def longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Find the longest chain of the sorted pairs whose second numbers rise (patience sorting)."""
    # Of all the chains of n + 1 pairs so far, `pairs[ends[n]]` ends with the lowest second number.
    ends: list[int] = []
    previous: list[int | None] = []  # for each pair, the one before it in its chain
    for at, (_, second) in enumerate(pairs):
        length = bisect_left(ends, second, key=lambda end: pairs[end][1])
        previous.append(ends[length - 1] if length else None)
        ends[length : length + 1] = [at]
    chain, last = [], ends[-1] if ends else None
    while last is not None:
        chain.append(pairs[last])
        last = previous[last]
    return chain[::-1]


def _joined(matches: Sequence[tuple[int, int]]) -> Iterator[Block]:
    """Join matches that follow one another in both lists into blocks."""
    first = 0
    for at, (here, there) in enumerate(matches, 1):
        if at == len(matches) or matches[at] != (here + 1, there + 1):
            yield *matches[first], at - first
            first = at
