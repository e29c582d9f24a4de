"""Pairing incoming items with stored ones, to learn which of them stand in the place of a gap.

An *item* is a line of speech or a chat message; only a message has a `role`. *Incoming* items are
those being imported or saved. A *gap* is what an erased item leaves: its position, time and role.
A *run* is some consecutive gaps, with one hash of their erased text (see `gaps.py`).

Usually one list just begins with the other, and the two are paired by position. Otherwise they are
diffed. Items with the same text are *anchors*, and so is a run whose hash matches incoming items.
Between two anchors, items are paired one to one if every pair is plausible (`_stands_for`). If not,
the file was edited there, and one rule holds: an incoming item that could be an erased one is *held
back*. It is paired with a gap, so it is not stored, and the import's report counts it.

Stored items are passed around as `Item`s, and incoming ones as indexes. An *edited* line
was changed after it was stored, so its file still has the *original*. It is treated as a gap: both
have a `cause` (such as `DELETED` or `EDITED`), which keeps incoming items from replacing them.

An import with `replace=True` undoes edits, so there an edited line has `was_edited` set instead of
a `cause`. Beside a gap, the edit stays unless words, time or position identify the original. Such
an import also keeps the gaps where the two sides have nothing in common (`_Aligner.by_place`).
"""

from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby, pairwise, starmap, takewhile, zip_longest
from typing import NamedTuple, cast

from attrs import frozen

from hemory._reconciling.diff import longest_rising, matching_blocks
from hemory._reconciling.gaps import (
    DELETED,
    EDITED,
    INSTRUCTIONS,
    SHORTEST_RUN,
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
    joined: set[int]  # versions of kept lines, to which an erased line may have been joined

    @property
    def held(self) -> list[int]:
        """The indexes of the incoming items that are held back."""
        return [pair.incoming for pair in self.pairs if pair.incoming is not None and pair.is_held]

    @property
    def new(self) -> list[int]:
        """The indexes of the incoming items that are paired with nothing stored."""
        return [index for old, index in self.pairs if not old and index is not None]


def align(stored: Sequence[Item], incoming: Sequence[Item], *, replaces: bool = False) -> Alignment:
    """Pair the two lists. `replaces` says that a file is to take the place of the stored items.

    Otherwise a chat that parts from the stored one has gone another way, and the rest is new.
    """
    aligner = _Aligner(stored, incoming, replaces=replaces)
    pairs = aligner.in_step() or list(aligner.by_anchors())
    pairs = list(aligner.holding_moved(pairs))
    doubted = set(aligner.doubted(pairs))
    sure = [at for old, at in pairs if old and at is not None and at not in doubted]
    last_sure = max(sure, default=-1)
    # An empty message is not new: it is the placeholder that `conversations.get` gives for a gap.
    continuing = {at for at in doubted if at > last_sure and incoming[at].text}
    return Alignment(pairs, aligner.proven, doubted, continuing, set(aligner.joined(pairs)))


def align_unrelated(stored: Sequence[Item], incoming: Sequence[Item]) -> Alignment:
    """Pair the gaps with the items of a replacing file that has none of the kept items."""
    pairs = _Aligner(stored, incoming, replaces=True).by_place(stored, range(len(incoming)))
    return Alignment(list(pairs), set(), set(), set(), set())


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

    def __init__(self, stored: Sequence[Item], incoming: Sequence[Item], *, replaces: bool) -> None:
        self._stored, self._incoming, self._replaces = stored, incoming, replaces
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
        said = {(item.text, item.ms) for item in stored}
        texts = {text for text, _ in said}
        self._keeps_times = self._both_have_times and all(
            (item.text, item.ms) in said for item in incoming if item.text in texts
        )
        # A copy may have all its times moved, as when the silence at its start was cut off.
        same = (
            (old, new) for old, new in zip(stored, incoming, strict=False) if old.text == new.text
        )
        self._moved_ms = next(((new.ms or 0) - (old.ms or 0) for old, new in same), 0)

    def in_step(self) -> list[Pair]:
        """Pair the two by position if one just begins with the other. Otherwise give no pairs."""
        found = {self._theirs[index] for index in self.proven}  # indexes of gaps matched by hash
        for at, (item, token) in enumerate(zip(self._stored, self._theirs, strict=False)):
            is_taken = at in found or at in self.proven
            is_open = item.cause and not is_taken and self._fits(item, self._incoming[at])
            if token != self._ours[at] and not (is_open or self._is_cut_short(at)):
                return []
        last = len(self._incoming) - 1
        is_shorter = 0 <= last < len(self._stored) - 1
        if is_shorter and self._stored[last].cause and self._ours[last] != self._theirs[last]:
            return []  # `incoming` ends at a gap, but may be a copy without the erased items
        return list(_by_position(self._stored, range(len(self._incoming))))

    def _is_cut_short(self, at: int) -> bool:
        """Whether one side ends at `at`, with the other side's line as it was when half written."""
        ours, theirs = self._stored[at : at + 2], self._incoming[at : at + 2]
        if ours[0].cause:
            return False
        return any(
            (letters := letters_of(cut[0].text)) and letters in _as_it_was_written(whole)
            for cut, whole in ((ours, theirs), (theirs, ours))
            if len(cut) == 1
        )

    def by_anchors(self) -> Iterator[Pair]:
        """Diff the two lists, and pair what lies between the anchors."""
        ours = theirs = 0  # where the last block of anchors ended
        blocks = matching_blocks(self._ours, self._theirs)
        for here, there, length in blocks:  # the last block is empty, and marks the end
            between, indexes = self._stored[ours:here], range(theirs, there)
            if not any(item.cause for item in between):
                yield from _by_position(between, indexes)
            elif any(item.role for item in between):
                yield from self._pair_messages(between, indexes, is_last=not length)
            else:
                yield from self._pair_lines(between, indexes, is_last=not length)
            ours, theirs = here + length, there + length
            yield from map(Pair, self._stored[here:ours], range(there, theirs))

    def by_place(self, stored: Sequence[Item], indexes: range) -> Iterator[Pair]:
        """Pair gaps with incoming items where no kept item shows which ones are the erased ones.

        Any of them could be, but holding all back would lose a file that is simply new. So a gap
        holds back the item at its time or position. The file may also have lost its beginning, so
        its first items are held back too if they are too short for a hash to recognise them.
        """
        start = indexes.start + _count_prompts(self._incoming[indexes.start :])
        by_time = {self._incoming[at].ms: at for at in indexes} if self._both_have_times else {}
        held: dict[int, Item] = {}  # the gap of each incoming item that is held back
        unpaired = []
        for place, item in enumerate(stored, start - _count_prompts(stored)):
            at = by_time.get(item.ms, place)
            is_free = at in indexes and at not in held
            if item.cause and is_free and self._fits(item, self._incoming[at]):
                held[at] = item
            else:
                unpaired.append(item)
        passages = [list(group) for cause, group in groupby(stored, lambda e: e.cause) if cause]
        # An item that was hashed on its own has been found already, wherever it is.
        gaps = [item for item in stored if item.cause and not (item.run and item.run.length == 1)]
        for at in range(start, indexes.stop)[: max(map(len, passages), default=0)]:
            item = self._incoming[at]
            gap = next((each for each in gaps if self._fits(each, item)), None)
            if gap is None or len(item.text) >= SHORTEST_RUN:
                break
            held.setdefault(at, gap._replace(run=None))
        yield from (Pair(held.get(at), at) for at in indexes)
        yield from (Pair(item, None) for item in unpaired)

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
        agrees = not set(self._ours).isdisjoint(self._theirs)
        cut_off = len(self._incoming) - 1 if agrees and not self._incoming[-1].role else None
        for at, (gap, index) in enumerate(pairs):
            if gap and gap.cause and index is not None and index not in self.proven:
                if gap is _EXTRA_GAP or not self._fits(gap, self._incoming[index]):
                    yield index
                if gap.run:
                    run = [each.incoming for each in pairs[at : at + gap.run.length]]
                    if None not in run and cut_off not in run:  # a whole run, but the hash differs
                        yield from (each for each in run if each is not None)

    def joined(self, pairs: Sequence[Pair]) -> Iterator[int]:
        """Give the lines that have gained words on the side of a gap for which no line came in."""
        if self._both_have_times:  # `_covering` has judged by the times
            return
        for one, other in pairwise(pairs):
            for (old, at), (gap, held), side in (one, other, -1), (other, one, 0):
                if old and not old.role and at is not None and gap and gap.cause and held is None:
                    before, after = words_in([old.text]), words_in([self._incoming[at].text])
                    if 0 < len(before) < len(after) and after[side] != before[side]:
                        yield at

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
        if last >= len(self._incoming):
            return False
        but_last = totals[last] - totals[start]
        ways = _as_it_was_written(self._incoming[last : last + 2])
        return any(hash_of_total(but_last + hash_key(way)) == run.digest for way in ways)

    def _fits(self, gap: Item, item: Item) -> bool:
        """Whether an item has the gap's role and time. Missing or made-up times are ignored."""
        if gap.ms is None or item.ms is None or not self._both_have_times:
            return gap.role in ("", item.role)
        late = item.ms - gap.ms
        return gap.role == item.role and min(abs(late), abs(late - self._moved_ms)) <= _SAME_TIME_MS

    def _stands_for(self, stored: Item, index: int) -> bool:
        """Whether an incoming item could be this stored one: completed, reworded, or erased."""
        item = self._incoming[index]
        if stored.cause:
            return self._fits(stored, item)
        return item.text.startswith(stored.text.rstrip("\ufffd")) or resembles(item, [stored])

    def _count_fitting(self, stored: Iterable[Item], indexes: Iterable[int]) -> int:
        """Count the incoming items that stand for the stored ones in turn, until one does not."""
        return len(list(takewhile(bool, map(self._stands_for, stored, indexes))))

    def _pair_messages(
        self, stored: Sequence[Item], indexes: range, *, is_last: bool
    ) -> Iterator[Pair]:
        """Pair the messages before an anchor, or after the last one."""
        if is_last:
            # Either side may have a system prompt that the other lacks.
            ours, theirs = _count_prompts(stored), _count_prompts(self._incoming[indexes.start :])
            yield from _by_position(stored[:ours], indexes[:theirs])
            stored, indexes = stored[ours:], indexes[theirs:]
            fitting = self._count_fitting(stored, indexes)
            yield from map(Pair, stored[:fitting], indexes)
            stored, indexes = stored[fitting:], indexes[fitting:]
            if self._replaces:
                yield from self.by_place(stored, indexes)
            else:
                yield from _around(stored, indexes, [])
            return
        # A chat may have lost its older messages, so messages are paired from the anchor backwards.
        fitting = self._count_fitting(reversed(stored), reversed(indexes))
        before, earlier = stored[: len(stored) - fitting], indexes[: len(indexes) - fitting]
        yield from _around(before, earlier, self._could_be_erased(before, earlier))
        yield from map(Pair, stored[len(before) :], indexes[len(earlier) :])

    def _pair_lines(
        self, stored: Sequence[Item], indexes: range, *, is_last: bool
    ) -> Iterator[Pair]:
        """Pair the lines before an anchor, or after the last one. Reworded lines divide them."""
        if len(stored) == len(indexes) == self._count_fitting(stored, indexes):
            yield from _by_position(stored, indexes)
            return
        suspects = set(self._could_be_erased(stored, indexes))
        if is_last and self._stops_among_gaps(stored, indexes):
            suspects = set(indexes)
        ours, theirs = 0, indexes.start
        for here, there in self._reworded(stored, [at for at in indexes if at not in suspects]):
            yield from self._beside_gaps(stored[ours:here], range(theirs, there), suspects)
            yield Pair(stored[here], there)
            ours, theirs = here + 1, there + 1
        stored, indexes = stored[ours:], range(theirs, indexes.stop)
        if is_last:
            suspects.difference_update(self._appended(stored, indexes, suspects))
        yield from self._beside_gaps(stored, indexes, suspects, is_last=is_last)

    def _stops_among_gaps(self, stored: Sequence[Item], indexes: range) -> bool:
        """Whether the last incoming lines fit the first gaps, and are too few to be the kept lines.

        The file is then an earlier copy. Words cannot show that, since the lines that it lacks may
        well have most of an erased line's words between them.
        """
        gaps = takewhile(lambda item: item.cause, stored)
        kept = sum(not item.cause for item in stored)
        return self._count_fitting(gaps, indexes) == len(indexes) < kept

    def _reworded(self, stored: Sequence[Item], indexes: Sequence[int]) -> list[tuple[int, int]]:
        """Pair kept lines in order with incoming ones like them, found by a word that is rare."""
        words = [set(words_in([item.text])) for item in stored]
        counts = Counter(word for each in words for word in each)
        homes = {
            word: here for here, each in enumerate(words) for word in each if counts[word] == 1
        }
        pairs = {
            (homes[word], at)
            for at in indexes
            for word in homes.keys() & words_in([self._incoming[at].text])
        }
        alike = [(here, at) for here, at in pairs if _is_mostly_in(self._incoming[at], words[here])]
        # With the later incoming line first, no rising chain can have a stored line twice.
        return longest_rising(sorted(alike, key=lambda pair: (pair[0], -pair[1])))

    def _appended(self, last: Sequence[Item], indexes: range, suspects: set[int]) -> Iterable[int]:
        """Give the incoming lines that come after the `last` stored items, and so are new.

        Appended lines look just like erased ones. Unchanged times tell them apart. So do positions,
        unless lines were put in or taken out earlier, in a file without times.
        """
        start = len(self._stored) - len(last)
        has_anchor = self._both_have_times and last and start
        if has_anchor and self._stored[start - 1].ms == self._incoming[indexes.start - 1].ms:
            latest = (last[-1].ms or 0) + _SAME_TIME_MS
            return [at for at in indexes if (self._incoming[at].ms or 0) > latest]
        is_in_place = start == indexes.start and all(map(self._may_be, last, indexes))
        if not (is_in_place or self._both_have_times):
            return []
        last_known = max(set(indexes).difference(suspects), default=-1)
        return [at for at in indexes[len(last) :] if at > last_known]

    def _may_be(self, stored: Item, index: int) -> bool:
        """Whether a line has an item's time, and its speaker too if it is an edited line."""
        line = self._incoming[index]
        return self._fits(stored, line) and (
            not stored.was_edited or stored.speaker == line.speaker
        )

    def _beside_gaps(
        self, stored: Sequence[Item], indexes: range, suspects: set[int], *, is_last: bool = False
    ) -> Iterator[Pair]:
        """Hold back the `suspects`, except those whose time or position is that of a kept line."""
        gaps = [item for item in stored if item.cause]
        if not gaps:
            return _by_position(stored, indexes)
        held = [at for at in indexes if at in suspects]
        unknown = [item for item in stored if item.cause or item.was_edited]
        times = {self._incoming[at].ms for at in held}
        if self._keeps_times and all(gap.ms in times for gap in gaps):
            # The times are unchanged, so an erased line lasts until the next stored line's time.
            in_time = sorted((item.ms or 0, bool(item.cause)) for item in stored)
            begun = {at: bisect_right(in_time, (self._incoming[at].ms or 0, True)) for at in held}
            held = [at for at in held if begun[at] and in_time[begun[at] - 1][1]]
        elif len(held) == len(unknown) and all(map(self._may_be, unknown, held)):
            held = [at for item, at in zip(unknown, held, strict=True) if item.cause]
        elif held:  # the original of an edited line may be among them, so the edit stays
            stored = [still_edited(item) if item.was_edited else item for item in stored]
        if is_last and len(held) > len(unknown):
            # Each held line needs a gap of its own, or the next import would take it for appended.
            stored = [*stored, *[gaps[-1]._replace(run=None)] * (len(held) - len(gaps))]
        return _around(stored, indexes, held)

    def _could_be_erased(self, stored: Sequence[Item], indexes: range) -> list[int]:
        """Give the incoming items that may stand for a gap, judging by their times or words.

        An item is left out if most of its words occur in the kept (not erased) items of `stored`.
        """
        gaps = [item for item in stored if item.cause]
        kept = [item for item in stored if not item.cause]
        roles, known = {gap.role for gap in gaps}, set(words_in(item.text for item in kept))
        times = {gap.ms for gap in gaps}
        on_time = {at for at in indexes if self._both_have_times and self._incoming[at].ms in times}
        # A new transcription may join erased words to kept ones. So a line that spans the time of
        # a gap is a suspect if it has even one unknown word.
        covering = self._covering(gaps, indexes)
        strangers = set(self._strangers(stored, indexes))
        if len(on_time) == len(gaps):
            strangers |= on_time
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
                known = {word for each in near for word in words[each]}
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


def _around(stored: Sequence[Item], indexes: range, held: list[int]) -> Iterator[Pair]:
    """Pair the `held` items with the gaps in order, and the others with the kept items.

    The pairs follow the incoming order: a gap must keep its neighbours in the file, or the next
    import would not find it.
    """
    waiting, others = deque(held), deque(sorted(set(indexes).difference(held)))
    for item in stored:
        limit = waiting[0] if waiting else indexes.stop
        if item.cause:
            while waiting and others and others[0] < limit:
                yield Pair(None, others.popleft())
            yield Pair(item, waiting.popleft() if waiting else None)
        else:
            yield Pair(item, others.popleft() if others and others[0] < limit else None)
    yield from (Pair(_EXTRA_GAP, at) for at in waiting)
    yield from (Pair(None, at) for at in others)


def _count_prompts(items: Iterable[Item]) -> int:
    return len(list(takewhile(lambda item: item.role in INSTRUCTIONS, items)))


def still_edited(item: Item) -> Item:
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

    Returns two lists of transcript numbers: the matches by path, and all the matches.
    """
    lengths = range(1, min(len(incoming), _OUTLINE_ITEMS) + 1)
    path_key = lookup_key(kind, "path", path_hash)
    outline_keys = [lookup_key(kind, "outline", _outline(incoming[:length])) for length in lengths]
    pointers = reader.find(MarkRecord, "number", [path_key, *outline_keys])
    at_path = [each.transcript for each in pointers if each.number == path_key]
    return at_path, [each.transcript for each in pointers]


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
        is_its_gap = old and old.cause and (old.role or old.ms in (None, new.ms))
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
