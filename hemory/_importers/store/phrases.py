"""Finding the stored transcripts that have some of a given one's words, without reading them all.

A few phrases of each transcript are hashed, and each hash points at the latest transcript that had
it. That keeps the cost flat when thousands of files open alike. Three kinds are chosen:

- Each phrase whose hash is among the lowest so far. A shorter, longer or edited copy, in whatever
  format, chooses many of the same.
- Some whole items near the end, which tell apart transcripts with a long opening in common.
- The digests that gaps keep, since an erased transcript has no phrases.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import heapreplace
from itertools import accumulate, groupby, pairwise
from zlib import crc32

from hemory._reconciling.gaps import TranscriptKind
from hemory._reconciling.items import (
    INSTRUCTIONS,
    SHORTEST_RUN,
    Item,
    digest_of_total,
    letters_of,
    running_totals,
    runs_in,
    words_in,
)
from hemory._storage.marks import mark_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ConversationRecord, PhraseRecord

_PHRASE_WORDS = 5
_LOWEST_STORED, _LOWEST_SOUGHT = 3, 10
_MOST_OF_AN_ITEM = 2_000  # code points from which phrases are taken
_MOST_CANDIDATES = 4
_MOST_RUNS, _ITEMS_TO_A_FIRST_RUN = 8, 64


def mark(
    writer: VaultWriter,
    kind: TranscriptKind,
    number: int,
    items: Sequence[Item],
    ms: int | None,
    digest: str,
) -> None:
    """Store the hashes of a transcript, with its start and its file's digest if they are known."""
    told = [item for item in items if item.role not in INSTRUCTIONS and not item.cause]
    from_the_end = [told[-(2**power)] for power in range(len(told).bit_length())]
    hashes = {
        *_lowest_so_far(items, _LOWEST_STORED),
        *(mark_of(letters_of(item.text)) for item in from_the_end or items[:1] if not item.cause),
        *[item.run.digest for item in items if item.run][:_MOST_RUNS],
        *_start_and_opening(items, ms),
        *[mark_of(digest)] * bool(digest),
    }
    writer.delete(writer.find(PhraseRecord, "transcript", [number]))
    writer.put(PhraseRecord(each, number) for each in sorted(_of_kind(kind, hashes)))


def likely(
    reader: VaultReader, kind: TranscriptKind, given: Sequence[Item], ms: int | None, digest: str
) -> list[int]:
    """Give the numbers of the transcripts with which most is shared."""
    totals = running_totals(given)
    hashes = {
        *_lowest_so_far(given, _LOWEST_SOUGHT),
        *(after - before for before, after in pairwise(totals)),
        *(digest_of_total(totals[stop] - totals[start]) for start, stop in _possible_runs(given)),
    }
    exact = _of_kind(kind, [mark_of(digest), *_start_and_opening(given, ms)])
    found = reader.find(PhraseRecord, "number", _of_kind(kind, hashes) | exact)
    votes = Counter(each.transcript for each in found).most_common(_MOST_CANDIDATES)
    return [*(each.transcript for each in found if each.number in exact), *dict(votes)]


def _of_kind(kind: TranscriptKind, hashes: Iterable[int]) -> set[int]:
    """Keep the hashes of recordings apart from those of chats."""
    return {each << 1 | (kind is ConversationRecord) for each in hashes}


def _lowest_so_far(items: Sequence[Item], count: int) -> Iterator[int]:
    lowest = [-(2**32)] * count  # a heap, with the signs turned
    for is_left_out, run in groupby(
        items, lambda item: bool(item.cause) or item.role in INSTRUCTIONS
    ):
        words = [] if is_left_out else words_in(item.text[:_MOST_OF_AN_ITEM] for item in run)
        shifted = (words[start:] for start in range(min(_PHRASE_WORDS, len(words))))
        for phrase in map(" ".join, zip(*shifted, strict=False)):
            quick = -crc32(phrase.encode("utf-8", "surrogatepass"))
            if quick > lowest[0] and quick not in lowest:
                heapreplace(lowest, quick)
                yield mark_of(phrase)


def _start_and_opening(items: Sequence[Item], ms: int | None) -> list[int]:
    """The same words may come on many days. If they are erased, the start is all that is left."""
    opening = [] if items[0].cause else words_in([items[0].text])[:2]
    return [] if ms is None else [mark_of(str(ms)), mark_of(str(ms), *opening)]


def _possible_runs(given: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Give the runs that erasing all of it would leave, or an erasure near its beginning."""
    yield from runs_in(given)
    sizes = [0, *accumulate(len(item.text) for item in given[: 2 * _ITEMS_TO_A_FIRST_RUN])]
    for start in range(min(len(sizes), _ITEMS_TO_A_FIRST_RUN)):
        shortest = bisect_left(sizes, sizes[start] + SHORTEST_RUN)
        if shortest < len(sizes):  # a rest that is too short for a run joins the one before it
            longest = bisect_left(sizes, sizes[shortest] + SHORTEST_RUN)
            yield from ((start, stop) for stop in range(shortest, longest))
