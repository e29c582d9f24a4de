"""Pairing incoming items with stored ones, to learn which of them stand in the place of a gap.

An *item* is a line of speech or a chat message; only a message has a `role`. *Incoming* items are
those being imported or saved. A *gap* is what an erased item leaves: its position, time and role.
A *run* is some consecutive gaps, with one hash of their erased text (see `gaps.py`).

Usually one list just begins with the other, and the two are paired by position. Otherwise they are
diffed. Items with the same text are *anchors*, and so is a run whose hash matches incoming items.
Between two anchors, items are paired one to one if every pair is plausible (`_stands_for`). If not,
the file was edited there. Then each incoming item that could be an erased one is *held back*: it is
paired with a gap, so that it is not stored. Restoring erased words is worse than losing a new line.

Stored items are passed around as `Item`s, and incoming ones as indexes. An *edited* line
was changed after it was stored, so its file still has the *original*. It is treated as a gap: both
have a `cause` (such as `DELETED` or `EDITED`), which keeps incoming items from replacing them.

An import with `replace=True` undoes edits, so there an edited line has `was_edited` set instead of
a `cause`. But the original may share no word with the edited line, and then looks like an erased
line. So near a gap, the edit is undone only if the incoming line's position, time or speaker shows
that it is the original. Otherwise the edit is kept.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, starmap, takewhile, zip_longest
from typing import NamedTuple, cast

from attrs import frozen

from hemory._reconciling.diff import matching_blocks
from hemory._reconciling.gaps import (
    DELETED,
    EDITED,
    INSTRUCTIONS,
    UNNUMBERED,
    Item,
    LineRest,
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

_SAME_TIME_MS = 999  # two times this close are the same, since formats round differently
_DRIFT_MS = 2000  # how much later a new transcription may begin the same line
_NEARBY = 4  # lines to either side
# A dummy gap, paired with an incoming item that must be held back when no stored gap is left.
_EXTRA_GAP = Item("", cause=UNNUMBERED)


class Pair(NamedTuple):
    """A stored item and the incoming one in its place. Either may be missing."""

    stored: Item | None
    incoming: int | None  # an index

    @property
    def is_held(self) -> bool:
        return self.incoming is not None and self.stored is not None and bool(self.stored.cause)


@frozen
class Alignment:
    """All items of both lists, each in one pair. The sets hold indexes of incoming items."""

    pairs: list[Pair]
    proven: set[int]  # a run's hash shows these to be the erased items
    doubted: set[int]  # paired with a gap whose hash, time or role they do not match
    # The doubted items after the last undoubted pair. In a chat that a program saves, they are new:
    # it dropped the erased messages and added others. In a file, they may be erased items reworded.
    continuing: set[int]

    @property
    def held(self) -> list[int]:
        """The indexes of the incoming items that are held back."""
        return [pair.incoming for pair in self.pairs if pair.incoming is not None and pair.is_held]

    @property
    def new(self) -> list[int]:
        """The indexes of the incoming items that are paired with nothing stored."""
        return [index for old, index in self.pairs if not old and index is not None]


def align(stored: Sequence[Item], incoming: Sequence[Item]) -> Alignment:
    aligner = _Aligner(stored, incoming)
    pairs = aligner.in_step() or list(aligner.by_anchors())
    pairs = list(aligner.holding_moved(pairs))
    doubted = set(aligner.doubted(pairs))
    sure = [at for old, at in pairs if old and at is not None and at not in doubted]
    last_sure = max(sure, default=-1)
    # An empty message is not new: it is the placeholder that `conversations.get` gives for a gap.
    continuing = {at for at in doubted if at > last_sure and incoming[at].text}
    return Alignment(pairs, aligner.proven, doubted, continuing)


def resembles(one: Item, others: Sequence[Item]) -> bool:
    """Whether most of an item's words are among those of the others that have its role."""
    alike = [other.text for other in others if other.role == one.role]
    if alike and one.role in INSTRUCTIONS:  # system prompts vary, so any two count as alike
        return True
    return _is_mostly_in(one, set(words_in(alike)))


def _is_mostly_in(item: Item, known: set[str]) -> bool:
    words = words_in([item.text])
    return 2 * sum(word in known for word in words) > len(words)


class _Aligner:
    """The work of one `align`. The stored side is `_ours`, and the incoming side `_theirs`."""

    def __init__(self, stored: Sequence[Item], incoming: Sequence[Item]) -> None:
        self._stored, self._incoming = stored, incoming
        self._both_have_times = has_times(stored) and has_times(incoming)
        # Each item has a token, and equal tokens make an anchor. A gap's token is its index, which
        # no incoming item has until `_find_runs` recognises it.
        self._ours: list[Hashable] = [
            at if item.cause else (item.role, item.text) for at, item in enumerate(stored)
        ]
        self._theirs: list[Hashable] = [(item.role, item.text) for item in incoming]
        self.proven: set[int] = set()
        self._forgotten: set[int] = set()  # proven items, except `DELETED` ones (restorable)
        self._find_runs()

    def in_step(self) -> list[Pair]:
        """Pair the two by position if one just begins with the other. Otherwise give no pairs."""
        found = {self._theirs[index] for index in self.proven}  # indexes of gaps matched by hash
        for at, (item, token) in enumerate(zip(self._stored, self._theirs, strict=False)):
            is_taken = at in found or at in self.proven
            is_open = item.cause and not is_taken and self._fits(item, self._incoming[at])
            if token != self._ours[at] and not is_open:
                return []
        shorter = len(self._incoming) < len(self._stored)
        if shorter and self._incoming and self._ours[len(self._incoming) - 1] != self._theirs[-1]:
            return []  # `incoming` ends at a gap, but may be a copy without the erased items
        return list(_by_position(self._stored, range(len(self._incoming))))

    def by_anchors(self) -> Iterator[Pair]:
        """Diff the two lists, and pair what lies between the anchors."""
        ours = theirs = 0  # where the last block of anchors ended
        shifts: set[bool] = set()  # for each block, whether its time differs on the two sides
        blocks = matching_blocks(self._ours, self._theirs)
        for here, there, length in blocks:  # the last block is empty, and marks the end
            between, indexes = self._stored[ours:here], range(theirs, there)
            if length:
                stretch = self._between(between, indexes)
                shifts.add(self._stored[here].ms != self._incoming[there].ms)
            else:
                stretch = self._at_the_end(between, indexes, keeps_times=shifts == {False})
            yield from self._keeping_edits(stretch)
            ours, theirs = here + length, there + length
            yield from map(Pair, self._stored[here:ours], range(there, theirs))

    def holding_moved(self, pairs: Sequence[Pair]) -> Iterator[Pair]:
        """Hold back each `_forgotten` item that has moved, and so was not paired with its gap."""
        for pair in pairs:
            if pair.incoming in self._forgotten and not pair.is_held:
                if pair.stored:
                    yield Pair(pair.stored, None)
                yield Pair(_EXTRA_GAP, pair.incoming)
            else:
                yield pair

    def doubted(self, pairs: Sequence[Pair]) -> Iterator[int]:
        """Give the incoming items that are paired with a gap which they do not seem to fit."""
        # A copy that was made while its file was being written may break off in its last line.
        agrees = self.proven or not set(self._ours).isdisjoint(self._theirs)
        cut_off = len(self._incoming) - 1 if agrees and not self._incoming[-1].role else None
        for at, (gap, index) in enumerate(pairs):
            if gap and gap.cause and index is not None and index not in self.proven:
                if gap is _EXTRA_GAP or not self._fits(gap, self._incoming[index]):
                    yield index
                if gap.run:
                    run = [each.incoming for each in pairs[at : at + gap.run.length]]
                    if None not in run and cut_off not in run:  # a whole run, but the hash differs
                        yield from (each for each in run if each is not None)

    def _find_runs(self) -> None:
        """Find the incoming items that match each run's hash, and give them its gaps' tokens."""
        runs = [(at, item.run) for at, item in enumerate(self._stored) if item.run]
        totals, shift = running_totals(self._incoming) if runs else [], 0
        digests = {run.digest for _, run in runs}
        # One pass over the incoming items serves all the runs of one length.
        starts_by_digest = cache(partial(_starts_by_digest, totals, digests))
        for at, run in runs:
            start: int | None = at + shift
            if not self._is_at(run, at + shift, totals):
                starts = starts_by_digest(run.length)[run.digest]
                while starts and starts[0] in self.proven:
                    starts.popleft()
                start = starts[0] if starts else None
            if start is not None:
                self._theirs[start : start + run.length] = range(at, at + run.length)
                self.proven.update(range(start, start + run.length))
                if self._stored[at].cause != DELETED:
                    self._forgotten.update(range(start, start + run.length))
                shift = start - at

    def _is_at(self, run: Run, start: int, totals: list[int]) -> bool:
        """Whether a run's hash matches at `start`, even if its last line was stored incomplete."""
        last = start + run.length - 1
        if start < 0 or last >= len(self._incoming):
            return False
        but_last = totals[last] - totals[start]
        ways = _as_it_was_written(self._incoming[last : last + 2])
        return any(hash_of_total(but_last + hash_key(way)) == run.digest for way in ways)

    def _fits(self, gap: Item, item: Item) -> bool:
        """Whether an item has the gap's role and time. Missing or made-up times are ignored."""
        if gap.ms is None or item.ms is None or not (gap.role or self._both_have_times):
            return gap.role in ("", item.role)
        return gap.role == item.role and abs(gap.ms - item.ms) <= _SAME_TIME_MS

    def _stands_for(self, stored: Item, index: int) -> bool:
        """Whether an incoming item could be this stored one: completed, reworded, or erased."""
        item = self._incoming[index]
        if stored.cause:
            return self._fits(stored, item)
        return item.text.startswith(stored.text.rstrip("\ufffd")) or resembles(item, [stored])

    def _count_fitting(self, stored: Iterable[Item], indexes: Iterable[int]) -> int:
        """Count the incoming items that stand for the stored ones in turn, until one does not."""
        return len(list(takewhile(bool, map(self._stands_for, stored, indexes))))

    def _between(self, stored: Sequence[Item], indexes: range) -> Iterator[Pair]:
        """Pair the items that lie before an anchor."""
        has_gaps = any(item.cause for item in stored)
        if not has_gaps or len(stored) == len(indexes) == self._count_fitting(stored, indexes):
            return _by_position(stored, indexes)
        # A chat may have lost its older messages, so messages are paired from the anchor backwards.
        fitting = self._count_fitting(reversed(stored), reversed(indexes)) if stored[-1].role else 0
        before, earlier = stored[: len(stored) - fitting], indexes[: len(indexes) - fitting]
        return chain(
            self._around(before, earlier, self._could_be_erased(before, earlier), may_grow=False),
            map(Pair, stored[len(before) :], indexes[len(earlier) :]),
        )

    def _at_the_end(
        self, stored: Sequence[Item], indexes: range, *, keeps_times: bool
    ) -> Iterator[Pair]:
        """Pair the items after the last anchor.

        Appended lines look just like erased ones. So after the last incoming line that resembles
        kept text, at most as many are held back as there are stored items left to pair. If the
        anchors' times are unchanged (`keeps_times`), time decides instead: a line that could be an
        erased one is held back unless it begins later than the last stored item.
        """
        fitting = self._count_fitting(stored, indexes)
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
                held = [at for at in suspects if (self._incoming[at].ms or 0) <= latest]
        yield from self._around(stored, indexes, held, may_grow=True)

    def _could_be_erased(self, stored: Sequence[Item], indexes: range) -> list[int]:
        """Give the incoming items that may stand for a gap, judging by their times or words.

        An item is left out if most of its words occur in the kept (not erased) items of `stored`.
        """
        gaps = [item for item in stored if item.cause]
        kept = [item for item in stored if not item.cause]
        roles, known = {gap.role for gap in gaps}, set(words_in(item.text for item in kept))
        times = {gap.ms for gap in gaps}
        on_time = [at for at in indexes if self._incoming[at].ms in times]
        if self._both_have_times and len(on_time) == len(gaps) and len(indexes) <= len(stored):
            return on_time
        # A new transcription may join erased words to kept ones. So a line that spans the time of
        # a gap is a suspect if it has even one unknown word.
        covering = self._covering(gaps, indexes)
        strangers = set(self._strangers(stored, indexes))
        suspects = []
        for at in indexes:
            words = words_in([self._incoming[at].text])
            unknown = sum(word not in known for word in words)
            has_role = "" in roles or self._incoming[at].role in roles
            is_unknown = 2 * unknown >= len(words) or at in strangers
            if has_role and (is_unknown or (unknown and at in covering)):
                suspects.append(at)
        return suspects

    def _strangers(self, stored: Sequence[Item], indexes: range) -> Iterator[int]:
        """Find the incoming lines that begin beside a gap, and are unlike the kept lines near it.

        Only nearby lines are compared: a long `stored` has nearly every word somewhere, so an
        erased line would pass for a kept one.
        """
        if not (self._both_have_times and stored) or stored[0].role:
            return
        starts, words = [item.ms or 0 for item in stored], [words_in([e.text]) for e in stored]
        for at in indexes:
            after = bisect_right(starts, self._incoming[at].ms or 0)
            if any(item.cause for item in stored[max(0, after - 1) : after + 1]):
                near = range(max(0, after - _NEARBY), min(len(stored), after + _NEARBY))
                known = {word for each in near if not stored[each].cause for word in words[each]}
                if not _is_mostly_in(self._incoming[at], known):
                    yield at

    def _covering(self, gaps: Sequence[Item], indexes: range) -> set[int]:
        """Find the incoming lines that were being spoken when each gap began."""
        if not self._both_have_times:
            return set()
        starts = [self._incoming[at].ms or 0 for at in indexes]
        covering = set()
        for gap in gaps:
            if begun := bisect_right(starts, gap.ms or 0):
                line = self._incoming[at := indexes[begun - 1]]
                end_ms = 0 if line.role else 1000 * cast(LineRest, line.rest)[0]
                # Skip a line that ended before the gap began, if the next line begins soon enough
                # after that to be the erased one.
                is_over = (line.ms or 0) < end_ms < (gap.ms or 0)
                is_followed = begun < len(starts) and starts[begun] - (gap.ms or 0) <= _DRIFT_MS
                if not (is_over and is_followed):
                    covering.add(at)
        return covering

    def _around(
        self, stored: Sequence[Item], indexes: range, held: list[int], *, may_grow: bool
    ) -> Iterator[Pair]:
        """Pair the `held` items with the gaps in order, and the others with the kept items."""
        has_room = len(indexes) == len(stored) or (may_grow and len(indexes) > len(stored))
        if has_room and (pairs := self._in_place(stored, indexes, set(held))):
            yield from pairs
            return
        waiting, others = deque(held), deque(sorted(set(indexes).difference(held)))
        # If each held item has a gap's time, the pairs follow the incoming order: a gap must keep
        # its neighbours in the file, or the next import would not find it. Otherwise each gap
        # keeps its stored position.
        keeps_order = self._are_on_time(held, stored)
        for item in stored:
            limit = waiting[0] if waiting and keeps_order else indexes.stop
            if item.cause:
                while waiting and keeps_order and others and others[0] < limit:
                    yield Pair(None, others.popleft())
                yield Pair(item, waiting.popleft() if waiting else None)
            else:
                yield Pair(item, others.popleft() if others and others[0] < limit else None)
        yield from (Pair(_EXTRA_GAP, at) for at in waiting)
        yield from (Pair(None, at) for at in others)

    def _are_on_time(self, held: Iterable[int], stored: Iterable[Item]) -> bool:
        """Whether each held item has the real time of one of the gaps."""
        times = {item.ms for item in stored if item.cause and self._both_have_times}
        return all(self._incoming[at].ms in times for at in held)

    def _keeping_edits(self, stretch: Iterable[Pair]) -> Iterator[Pair]:
        """Keep each unpaired `was_edited` line, if its original may be among the held items."""
        pairs = list(stretch)
        held = [pair.incoming for pair in pairs if pair.is_held and pair.incoming is not None]
        are_all_erased = self._are_on_time(held, (old for old, _ in pairs if old))
        words = set(words_in(self._incoming[at].text for at in held))
        for old, at in pairs:
            is_left_over = old and old.was_edited and at is None
            if old and is_left_over and (not are_all_erased or _is_mostly_in(old, words)):
                yield Pair(_still_edited(old), None)
            else:
                yield Pair(old, at)

    def _in_place(self, stored: Sequence[Item], indexes: range, held: set[int]) -> list[Pair]:
        """Pair lines by position if every such pair is plausible. Otherwise give no pairs.

        A `held` line may be at the position of a kept line, not of a gap, since unknown words alone
        make a line `held`. It counts as a version of that kept line if all times are unchanged, or
        if the kept line has `was_edited` set and has the same time and speaker.
        """
        inside, beyond = indexes[: len(stored)], indexes[len(stored) :]
        if not held or stored[0].role or not held.isdisjoint(beyond):
            return []
        facing = [(old, at, self._incoming[at]) for old, at in zip(stored, inside, strict=True)]
        if self._both_have_times and all(old.ms == new.ms for old, _, new in facing):
            return list(_by_position(stored, indexes))
        # If most of an edited line's words occur in `beyond`, its original has moved there.
        elsewhere = set(words_in(self._incoming[at].text for at in beyond))
        pairs = []
        for old, at, new in facing:
            if old.cause:
                is_explained = at in held and self._fits(old, new)
            elif at in held:
                is_explained = (
                    old.was_edited and self._fits(old, new) and not _is_mostly_in(old, elsewhere)
                )
            else:
                is_explained = self._stands_for(old, at)
            if not is_explained:
                return []
            is_in_doubt = at in held and not old.cause and old.speaker != new.speaker
            pairs.append(Pair(_still_edited(old) if is_in_doubt else old, at))
        return [*pairs, *_by_position([], beyond)]


def _still_edited(item: Item) -> Item:
    return item._replace(cause=EDITED, was_edited=False)


def _by_position(stored: Sequence[Item], indexes: range) -> Iterator[Pair]:
    return starmap(Pair, zip_longest(stored, indexes))


def _starts_by_digest(
    totals: Sequence[int], digests: set[int], length: int
) -> defaultdict[int, deque[int]]:
    """Find every index from which `length` items have one of the hashes."""
    starts: defaultdict[int, deque[int]] = defaultdict(deque)
    for start in range(len(totals) - length):
        if (digest := hash_of_total(totals[start + length] - totals[start])) in digests:
            starts[digest].append(start)
    return starts


def _as_it_was_written(items: Sequence[Item]) -> Iterator[str]:
    """Give each text that the first item may have had when it was stored, reduced to its letters.

    If the file was still being written then, its last line may have broken off anywhere. A
    speaker's name that broke off was read as speech, so the names are tried too.
    """
    item, letters = items[0], letters_of(items[0].text)
    yield letters
    if not item.role:
        following = "".join(each.speaker for each in items[1:])
        for text in (letters + letters_of(following), letters_of(item.speaker)):
            yield from (text[:length] for length in range(len(text) + 1))


# Erasures that were made in format 2, an older version of the vault's file format.
#
# That format had no gaps. It numbered the remaining items anew, and kept a `CorrectionRecord`: how
# many items were erased or edited, and a hash of the *outline* of the transcript, which is the time
# or role and the length of each item. Users may have cited the new numbers, so those must not
# change. Instead, each import of the file works out anew where the erased items were.

_OUTLINE_ITEMS = 8  # the most items of an outline by which format 2 looked a transcript up


def corrected_candidates(
    reader: VaultReader, kind: TranscriptKind, path_hash: str, incoming: Sequence[Item]
) -> tuple[list[int], list[int]]:
    """Find the transcripts with a `CorrectionRecord` that match this path or this outline.

    Returns two lists of transcript numbers: the matches by path, and the matches by outline.
    """
    lengths = range(1, min(len(incoming), _OUTLINE_ITEMS) + 1)
    path_key = lookup_key(kind, "path", path_hash)
    outline_keys = [lookup_key(kind, "outline", _outline(incoming[:length])) for length in lengths]
    pointers = reader.find(MarkRecord, "number", [path_key, *outline_keys])
    at_path = [each.transcript for each in pointers if each.number == path_key]
    return at_path, [each.transcript for each in pointers if each.number != path_key]


def with_corrections(
    record: CorrectionRecord, stored: Sequence[Item], incoming: Sequence[Item]
) -> list[Item]:
    """Give the stored items as they would be had the corrections left gaps.

    A gap goes wherever the incoming side has an extra item, and an item that differs counts as
    edited, until the record's counts of each are used up.
    """
    if not stored:
        return _all_erased(record, incoming)
    placed: list[Item] = []
    erased, edited = record.erased, record.edited
    pairs = align(stored, incoming).pairs
    last = max(at for at, pair in enumerate(pairs) if pair.stored)
    agrees = any(old and at is not None and old.text == incoming[at].text for old, at in pairs)
    # `align` pairs differing items by position. Times are better evidence, so pair the items anew.
    waiting = deque(item for item, _ in pairs if item and item.cause != UNNUMBERED)
    for at, (_, index) in enumerate(pairs):
        if index is None:
            continue
        old, new = waiting[0] if waiting else None, incoming[index]
        is_its_gap = old and old.cause and (not erased or old.role or old.ms in (None, new.ms))
        if old and (is_its_gap or _is_the_same_item(old, new, may_be_edited=edited > 0)):
            if edited > 0 and not old.cause and old != new:
                old, edited = old._replace(cause=EDITED), edited - 1
            placed.append(old)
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


def _all_erased(record: CorrectionRecord, incoming: Sequence[Item]) -> list[Item]:
    """Make up the gaps of a transcript that was wholly erased, and so has nothing to compare.

    If the incoming items have the record's outline, they are the erased ones, and are turned into
    gaps. With another outline there are no gaps. If too few items came in to compare outlines, the
    gaps are blank, and so match any item.
    """
    if len(incoming) < record.outlined:
        return [Item("", cause=UNNUMBERED)] * record.erased
    if _outline(incoming[: record.outlined]) != record.outline:
        return []
    return as_gaps(incoming[: record.erased], UNNUMBERED)


def _outline(items: Sequence[Item]) -> str:
    """Hash an outline as format 2 did. The last item may still grow, so its length is left out."""
    keys = [item.role or str((item.ms or 0) / 1000) for item in items]
    return hex_hash(f"{keys} {[len(item.text) for item in items[:-1]]}")
