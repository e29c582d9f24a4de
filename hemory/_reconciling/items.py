"""Lines and messages in the one form in which they are compared, and the digests of erased ones."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from hemory._storage.marks import mark_of

FORGOTTEN, DELETED, EDITED = "forgotten", "deleted", "edited"
UNNUMBERED = "unnumbered"  # it was erased, but has no number of its own in the stored transcript

SHORTEST_RUN = 64  # code points of erased text of which a digest may be kept
INSTRUCTIONS = ("system", "developer")

_WORD = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u9fff]+|\w")
_PUNCTUATION = dict.fromkeys(map(ord, " .,:;!?'\"()-–—‘’“”。，、：；！？\ufffd"))


class Run(NamedTuple):
    """Some consecutive erased items, and the one digest of their text."""

    length: int
    digest: int


class Item(NamedTuple):
    """A line, a message, or the gap that one has left."""

    text: str  # without credentials, so that it is the same whether or not it was redacted
    ms: int | None = None  # a line's offset into its recording, or when a message was sent
    role: str = ""  # never empty for a message
    speaker: str = ""  # a line's: the name, or else the label
    rest: object = None  # whatever else has to be equal for two items to be just the same
    cause: str | None = None  # why nothing given may take its place, if that is so
    run: Run | None = None  # on the first gap of a run


def as_gap(item: Item, cause: str) -> Item:
    return Item("", item.ms, item.role, cause=cause)


def as_gaps(items: Sequence[Item], cause: str) -> list[Item]:
    """Turn consecutive items into gaps, with a digest for each of their runs."""
    gaps, totals = [as_gap(item, cause) for item in items], running_totals(items)
    for start, stop in runs_in(items):
        run = Run(stop - start, digest_of_total(totals[stop] - totals[start]))
        gaps[start] = gaps[start]._replace(run=run)
    return gaps


def runs_in(items: Sequence[Item]) -> list[tuple[int, int]]:
    """Cut a passage into runs that do not overlap, each of at least `SHORTEST_RUN` code points.

    They are short at both ends and long in the middle. So there are few, and a file that has only
    the passage's beginning or its end, or one word changed, still has some of them whole.
    """
    sizes = [0, *accumulate(len(item.text) for item in items)]
    end, cuts = len(items), [0]
    while sizes[end] - sizes[start := cuts[-1]] >= SHORTEST_RUN:
        long_enough = bisect_left(sizes, sizes[start] + SHORTEST_RUN)
        stop = max(long_enough, start + min(start, end - start) // 2)
        cuts.append(stop if sizes[end] - sizes[stop] >= SHORTEST_RUN else end)
    return list(pairwise(cuts))


def running_totals(items: Iterable[Item]) -> list[int]:
    """Add up the items' hashes, so that the digest of any stretch of them takes one step."""
    return [0, *accumulate(mark_of(letters_of(item.text)) for item in items)]


def digest_of_total(total: int) -> int:
    return mark_of(str(total))


def letters_of(text: str) -> str:
    """Reduce text to what stays the same from one format to another."""
    return text.lower().translate(_PUNCTUATION)


def words_in(texts: Iterable[str]) -> list[str]:
    """Split texts into words. In scripts without spaces, each character is one."""
    return _WORD.findall(" ".join(texts).lower())


def phrases_in(items: Iterable[Item], length: int) -> set[tuple[str, ...]]:
    words = words_in(item.text for item in items)
    return set(zip(*(words[start:] for start in range(min(length, len(words)))), strict=False))


def has_times(items: Sequence[Item]) -> bool:
    """Lines from a file without times were given made-up ones, a millisecond apart."""
    return any(item.ms is not None and item.ms > 2 * len(items) for item in items)
