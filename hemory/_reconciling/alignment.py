"""Pairing given items with stored ones, so as to know which of them stand in the place of a gap.

Items with the same text, and runs whose digest is found again, are *anchors*. Between two anchors
the rest is paired one to one if it all fits. If it does not, the file was edited there. Then
whatever could be the erased item is held back, since to bring one back is the greater harm.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, starmap, takewhile, zip_longest
from typing import NamedTuple

from attrs import frozen

from hemory._reconciling.gaps import (
    EDITED,
    INSTRUCTIONS,
    UNNUMBERED,
    Item,
    Run,
    TranscriptKind,
    as_gaps,
    has_times,
    hash_of_total,
    letters_of,
    running_totals,
    words_in,
)
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import hash_key, hex_hash, lookup_key
from hemory._storage.records import CorrectionRecord, MarkRecord

_SAME_TIME_MS = 999  # formats round times differently


class Pair(NamedTuple):
    """Either side may be missing."""

    stored: Item | None
    given: int | None  # an index

    @property
    def is_held(self) -> bool:
        return self.given is not None and self.stored is not None and bool(self.stored.cause)


@frozen
class Alignment:
    pairs: list[Pair]
    # Given items, by index: those that a digest shows to be erased ones, and those that stand in
    # the place of a gap although its digest, its time or its role speaks against them.
    proven: set[int]
    doubted: set[int]

    @property
    def held(self) -> list[int]:
        return [pair.given for pair in self.pairs if pair.given is not None and pair.is_held]

    @property
    def new(self) -> list[int]:
        """The indexes of the incoming items that are paired with nothing stored."""
        return [index for old, index in self.pairs if not old and index is not None]


def align(stored: Sequence[Item], given: Sequence[Item]) -> Alignment:
    aligner = _Aligner(stored, given)
    pairs = aligner.in_step() or list(aligner.by_anchors())
    return Alignment(pairs, aligner.proven, set(aligner.doubted(pairs)))


def resembles(one: Item, others: Sequence[Item]) -> bool:
    """Whether most of an item's words are among those of the others that have its role."""
    alike = [other.text for other in others if other.role == one.role]
    if alike and one.role in INSTRUCTIONS:  # which may have a clock or the like in them
        return True
    words, known = words_in([one.text]), set(words_in(alike))
    return 2 * sum(word in known for word in words) > len(words)


class _Aligner:
    def __init__(self, stored: Sequence[Item], given: Sequence[Item]) -> None:
        self._stored, self._given = stored, given
        self._both_have_times = has_times(stored) and has_times(given)
        # Equal tokens make an anchor. A gap's is equal to no other until its run is found.
        self._ours: list[Hashable] = [
            at if item.cause else (item.role, item.text) for at, item in enumerate(stored)
        ]
        self._theirs: list[Hashable] = [(item.role, item.text) for item in given]
        self.proven: set[int] = set()
        self._find_runs()

    def in_step(self) -> list[Pair]:
        """Pair the two by position if one just begins with the other, as is usual."""
        for at, (item, token) in enumerate(zip(self._stored, self._theirs, strict=False)):
            is_open = item.cause and at not in self.proven and self._fits(item, self._given[at])
            if token != self._ours[at] and not is_open:
                return []
        shorter = len(self._given) < len(self._stored)
        if shorter and self._given and self._ours[len(self._given) - 1] != self._theirs[-1]:
            return []  # it may lack the erased items instead
        return list(starmap(Pair, zip_longest(self._stored, range(len(self._given)))))

    def by_anchors(self) -> Iterator[Pair]:
        ours = theirs = 0
        shifts: set[bool] = set()
        for here, there, length in SequenceMatcher(
            None, self._ours, self._theirs
        ).get_matching_blocks():
            between, indexes = self._stored[ours:here], range(theirs, there)
            if length:
                yield from self._between(between, indexes)
                shifts.add(self._stored[here].ms != self._given[there].ms)
            else:
                yield from self._at_the_end(between, indexes, keeps_times=shifts == {False})
            ours, theirs = here + length, there + length
            yield from map(Pair, self._stored[here:ours], range(there, theirs))

    def doubted(self, pairs: Sequence[Pair]) -> Iterator[int]:
        # A copy that was made while its file was being written may break off in its last line.
        agrees = self.proven or not set(self._ours).isdisjoint(self._theirs)
        cut_off = len(self._given) - 1 if agrees and not self._given[-1].role else None
        for at, (gap, index) in enumerate(pairs):
            if gap and gap.cause and index is not None and index not in self.proven:
                if gap is _ONE_TOO_MANY or not self._fits(gap, self._given[index]):
                    yield index
                places = [each.given for each in pairs[at : at + gap.run.length]] if gap.run else []
                if {None, cut_off}.isdisjoint(places):  # it is all there, with another digest
                    yield from (each for each in places if each is not None)

    def _find_runs(self) -> None:
        runs = [(at, item.run) for at, item in enumerate(self._stored) if item.run]
        totals, shift = running_totals(self._given) if runs else [], 0
        for at, run in runs:
            if (start := self._start_of(run, at + shift, totals)) is not None:
                self._theirs[start : start + run.length] = range(at, at + run.length)
                self.proven.update(range(start, start + run.length))
                shift = start - at

    def _start_of(self, run: Run, expected: int, totals: list[int]) -> int | None:
        starts, length = range(len(self._given) - run.length + 1), run.length
        if expected in starts:
            last = expected + length - 1
            but_last = totals[last] - totals[expected]
            ways = _as_it_was_written(self._given[last : last + 2])
            if any(hash_of_total(but_last + hash_key(way)) == run.digest for way in ways):
                return expected
        free = (start for start in starts if start not in self.proven)
        return next(
            (s for s in free if hash_of_total(totals[s + length] - totals[s]) == run.digest), None
        )

    def _fits(self, gap: Item, item: Item) -> bool:
        if gap.ms is None or item.ms is None or not (gap.role or self._both_have_times):
            return gap.role in ("", item.role)
        return gap.role == item.role and abs(gap.ms - item.ms) <= _SAME_TIME_MS

    def _stands_for(self, stored: Item, index: int) -> bool:
        item = self._given[index]
        if stored.cause:
            return self._fits(stored, item)
        return item.text.startswith(stored.text.rstrip("\ufffd")) or resembles(item, [stored])

    def _between(self, stored: Sequence[Item], indexes: range) -> Iterator[Pair]:
        gaps = [item for item in stored if item.cause]
        if not gaps or (
            len(stored) == len(indexes) and all(map(self._stands_for, stored, indexes))
        ):
            return starmap(Pair, zip_longest(stored, indexes))
        # A history may have lost its older messages, so those are paired from the anchor backwards.
        backwards = map(self._stands_for, reversed(stored), reversed(indexes))
        fitting = len(list(takewhile(bool, backwards))) if stored[-1].role else 0
        before, earlier = stored[: len(stored) - fitting], indexes[: len(indexes) - fitting]
        return chain(
            self._around(before, earlier, self._could_be_erased(before, earlier)),
            map(Pair, stored[len(before) :], indexes[len(earlier) :]),
        )

    def _at_the_end(
        self, stored: Sequence[Item], indexes: range, *, keeps_times: bool
    ) -> Iterator[Pair]:
        """What is new follows here, so no more is held back than there is room for."""
        fitting = len(list(takewhile(bool, map(self._stands_for, stored, indexes))))
        yield from map(Pair, stored[:fitting], indexes)
        stored, indexes = stored[fitting:], indexes[fitting:]
        held: list[int] = []
        if any(item.cause for item in stored) and not stored[0].role:
            suspects = self._could_be_erased(stored, indexes)
            last_known = max(set(indexes).difference(suspects), default=-1)
            room = max(0, len(stored) - (len(indexes) - len(suspects)))
            held = [at for at in suspects if at < last_known]
            held += [at for at in suspects if at > last_known][:room]
            if keeps_times and self._both_have_times:
                latest = (stored[-1].ms or 0) + _SAME_TIME_MS
                held = [at for at in held if (self._given[at].ms or 0) <= latest]
        yield from self._around(stored, indexes, held)

    def _could_be_erased(self, stored: Sequence[Item], indexes: range) -> list[int]:
        """Give the items that may stand for a gap, and are not just what is kept beside it."""
        gaps, kept = [each for each in stored if each.cause], [e for e in stored if not e.cause]
        roles, known = {gap.role for gap in gaps}, set(words_in(item.text for item in kept))
        times = {gap.ms for gap in gaps}
        on_time = [at for at in indexes if self._given[at].ms in times]
        if self._both_have_times and len(on_time) == len(gaps) and len(indexes) <= len(stored):
            return on_time
        # A new transcription may join erased words to kept ones, and then one new word is enough.
        covering = self._covering(gaps, indexes)
        suspects = []
        for at in indexes:
            words = words_in([self._given[at].text])
            unknown = sum(word not in known for word in words)
            if roles & {"", self._given[at].role} and (
                2 * unknown >= len(words) or (unknown and at in covering)
            ):
                suspects.append(at)
        return suspects

    def _covering(self, gaps: Sequence[Item], indexes: range) -> set[int]:
        """Find the given lines that were being spoken when each gap began."""
        if not self._both_have_times:
            return set()
        starts = [self._given[at].ms or 0 for at in indexes]
        return {indexes.start + bisect_right(starts, gap.ms or 0) - 1 for gap in gaps}

    def _around(self, stored: Sequence[Item], indexes: range, held: list[int]) -> Iterator[Pair]:
        waiting, others = iter(held), iter(sorted(set(indexes).difference(held)))
        for item in stored:
            yield Pair(item, next(waiting if item.cause else others, None))
        yield from (Pair(_ONE_TOO_MANY, at) for at in waiting)
        yield from (Pair(None, at) for at in others)


_ONE_TOO_MANY = Item("", cause=UNNUMBERED)


def _as_it_was_written(items: Sequence[Item]) -> Iterator[str]:
    """Give the first item's letters, and what a file that was still being written may have had.

    There, a line may break off anywhere, and a name that breaks off is read as speech.
    """
    item, letters = items[0], letters_of(items[0].text)
    yield letters
    if not item.role:
        following = "".join(each.speaker for each in items[1:])
        for text in (letters + letters_of(following), letters_of(item.speaker)):
            yield from (text[:length] for length in range(len(text) + 1))


# What a vault of format 2 brings of its erasures, and all that is known here about that format.
#
# It had no gaps. It numbered the remaining items anew, and kept a `CorrectionRecord`: how many
# items were erased or edited, and a hash of the *outline* of the transcript, which is the time or
# role and the length of each item. Those numbers have been cited since, so they stay. Where the
# erased items were is worked out each time that their file comes again.

_OUTLINE_MARKED = 8  # items


def candidates(
    reader: VaultReader, kind: TranscriptKind, path_hash: str, given: Sequence[Item]
) -> tuple[list[int], list[int]]:
    """Find the corrected transcripts that came from this path, and those with this outline."""
    lengths = range(1, min(len(given), _OUTLINE_MARKED) + 1)
    marks = [lookup_key(kind, "outline", _outline(given[:length])) for length in lengths]
    found = reader.find(MarkRecord, "number", [path := lookup_key(kind, "path", path_hash), *marks])
    here = [mark.transcript for mark in found if mark.number == path]
    return here, [mark.transcript for mark in found if mark.number != path]


def with_corrections(
    record: CorrectionRecord, stored: Sequence[Item], given: Sequence[Item]
) -> list[Item]:
    """Put gaps among the stored items where the given ones have more, and mark the edited ones."""
    if not stored:
        return _all_erased(record, given)
    placed: list[Item] = []
    erased, edited = record.erased, record.edited
    pairs = align(stored, given).pairs
    last = max(at for at, pair in enumerate(pairs) if pair.stored)
    agrees = any(old and at is not None and old.text == given[at].text for old, at in pairs)
    # The alignment pairs unlike items by position, and here their times say more.
    waiting = deque(item for item, _ in pairs if item and item.cause != UNNUMBERED)
    for at, (_, index) in enumerate(pairs):
        if index is None:
            continue
        old, new = waiting[0] if waiting else None, given[index]
        is_its_gap = old and old.cause and (not erased or old.role or old.ms in (None, new.ms))
        if old and (is_its_gap or _is_the_same_item(old, new, may_be_edited=edited > 0)):
            is_edited = edited > 0 and not old.cause and old != new
            placed.append(old._replace(cause=EDITED) if is_edited else old)
            edited -= is_edited
            waiting.popleft()
        elif erased > 0 and (agrees or at <= last):
            placed.append(Item("", cause=UNNUMBERED))
            erased -= 1
        elif old:
            placed.append(waiting.popleft())
    return [*placed, *waiting]


def _is_the_same_item(old: Item, new: Item, *, may_be_edited: bool) -> bool:
    if not old.role and old.ms == new.ms and (may_be_edited or resembles(new, [old])):
        return True
    return old.role == new.role and (old.text == new.text or old.role in INSTRUCTIONS)


def _all_erased(record: CorrectionRecord, given: Sequence[Item]) -> list[Item]:
    """If the outline agrees, it stands in for the digests. Otherwise this is no state of it."""
    erased = given[: record.erased]
    if len(given) < record.outlined:
        return [Item("", cause=UNNUMBERED)] * record.erased
    return (
        as_gaps(erased, UNNUMBERED) if _outline(given[: record.outlined]) == record.outline else []
    )


def _outline(items: Sequence[Item]) -> str:
    keys = [item.role or str((item.ms or 0) / 1000) for item in items]
    return hex_hash(f"{keys} {[len(item.text) for item in items[:-1]]}")
