"""Recognising a transcript whose file gives it no id, and making an id for a new one.

`remember` notes which file a transcript came from. `best_match` later gathers a few candidates for
an incoming transcript: the one from the same path, any from the same inode (a moved file), and
the ones whose *fingerprints* share the most hashes with it. Only those few are read and compared.
A transcript is compared as a list of *items*, which are its lines or messages.

A fingerprint is a handful of hashes. Each hash maps to just the latest transcript that had it, so
a lookup stays cheap when thousands of files begin with the same words. They are the hashes of:

- each phrase whose checksum is among the lowest so far, as in MinHash. A shorter, longer or edited
  copy, in whatever format, chooses many of the same phrases;
- some whole items near the end, which tell apart transcripts with a long opening in common;
- the *runs* of erased passages, which have no phrases left. An erased item leaves a *gap* without
  text, and only one hash is kept for each run of erased items (64 code points or more);
- the start time, and the file's whole text. A match on either is enough to make a candidate.
"""

import re
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from heapq import heapreplace
from itertools import accumulate, count, groupby, pairwise
from math import inf
from zlib import crc32

from attrs import evolve, frozen

from hemory._chats.histories import baseline_of_conversation
from hemory._core.errors import NAME_LENGTH
from hemory._reconciling.alignment import corrected_candidates
from hemory._reconciling.comparison import Link, Relation
from hemory._reconciling.gaps import (
    INSTRUCTIONS,
    SHORTEST_RUN,
    Item,
    TranscriptKind,
    has_lost_items,
    hash_of_total,
    letters_of,
    number_by_id,
    running_totals,
    runs_in,
    words_in,
)
from hemory._reconciling.verdict import Facts, Match
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import hash_key, hex_hash
from hemory._storage.records import ConversationRecord, PhraseRecord, RecordingRecord, SourceRecord
from hemory._transcripts.loading import baseline_of_recording

_PHRASE_WORDS = 5
# How many of the lowest checksums are tracked. A search tracks more, so that it still chooses the
# stored phrases when a copy has some others before them.
_LOWEST_STORED, _LOWEST_SOUGHT = 3, 10
_MOST_OF_AN_ITEM = 2_000  # code points from which phrases are taken
_MOST_CANDIDATES = 4  # transcripts chosen because they share the most hashes
_MOST_RUNS = 8  # hashes of erased runs in one fingerprint
_ITEMS_TO_A_FIRST_RUN = 64  # a search tries this many first items as the start of an erased run


class Phrased:
    """A transcript's items, with the phrases that its fingerprint is chosen from.

    Choosing them takes a pass over every word, which the search and the storing then share.
    """

    def __init__(self, make_items: Callable[[], Sequence[Item]]) -> None:
        self._make_items = make_items  # not called for a transcript that its id identifies

    @cached_property
    def items(self) -> Sequence[Item]:
        return self._make_items()

    @cached_property
    def sought(self) -> list[str]:
        return _lowest_so_far(_phrases_of(self.items), _LOWEST_SOUGHT)

    @property
    def stored(self) -> list[str]:
        return _lowest_so_far(self.sought, _LOWEST_STORED)


def _store_fingerprint(
    writer: VaultWriter,
    kind: TranscriptKind,
    number: int,
    phrased: Phrased,
    started_ms: int | None,
    text_hash: str,
) -> None:
    """Replace a transcript's fingerprint, including its start time and file hash if known."""
    items = phrased.items
    said = [item for item in items if item.role not in INSTRUCTIONS and not item.cause]
    from_the_end = [said[-(2**power)] for power in range(len(said).bit_length())]
    hashes = {
        *map(hash_key, phrased.stored),
        *(hash_key(letters_of(item.text)) for item in from_the_end or items[:1] if not item.cause),
        *[item.run.digest for item in items if item.run][:_MOST_RUNS],
        *_start_and_opening(items, started_ms),
    }
    if text_hash:
        hashes.add(hash_key(text_hash))
    writer.delete(writer.find(PhraseRecord, "transcript", [number]))
    writer.put(PhraseRecord(each, number) for each in sorted(_of_kind(kind, hashes)))


def _by_fingerprint(
    reader: VaultReader, kind: TranscriptKind, phrased: Phrased, ms: int | None, text_hash: str
) -> list[int]:
    """Find transcripts with this start time (`ms`) or file text, then by most shared hashes."""
    items = phrased.items
    totals = running_totals(items)
    hashes = {
        *map(hash_key, phrased.sought),
        *(after - before for before, after in pairwise(totals)),  # the hash of each whole item
        *(hash_of_total(totals[stop] - totals[start]) for start, stop in _possible_runs(items)),
    }
    exact = _of_kind(kind, [hash_key(text_hash), *_start_and_opening(items, ms)])
    found = reader.find(PhraseRecord, "number", _of_kind(kind, hashes) | exact)
    votes = Counter(each.transcript for each in found).most_common(_MOST_CANDIDATES)
    return [*(each.transcript for each in found if each.number in exact), *dict(votes)]


def _of_kind(kind: TranscriptKind, hashes: Iterable[int]) -> set[int]:
    """Keep the hashes of recordings apart from those of chats, by their lowest bit."""
    return {each << 1 | (kind is ConversationRecord) for each in hashes}


def _phrases_of(items: Sequence[Item]) -> Iterator[str]:
    """Give every phrase, in order. None spans a gap or a system prompt."""
    passages = groupby(items, lambda item: bool(item.cause) or item.role in INSTRUCTIONS)
    for is_left_out, passage in passages:
        words = [] if is_left_out else words_in(item.text[:_MOST_OF_AN_ITEM] for item in passage)
        shifted = (words[start:] for start in range(min(_PHRASE_WORDS, len(words))))
        yield from map(" ".join, zip(*shifted, strict=False))


def _lowest_so_far(phrases: Iterable[str], count: int) -> list[str]:
    """Choose each phrase whose checksum is among the `count` lowest when it is reached.

    The choice depends only on what comes before, so a file that grows keeps its earlier choices.
    Their number grows with the logarithm of the length.
    """
    lowest = [-(2**32)] * count  # negated, so that the top of the heap is the highest checksum
    chosen = []
    for phrase in phrases:
        quick = -crc32(phrase.encode())  # words have no surrogates
        if quick > lowest[0] and quick not in lowest:
            heapreplace(lowest, quick)
            chosen.append(phrase)
    return chosen


def _start_and_opening(items: Sequence[Item], ms: int | None) -> list[int]:
    """Hash the start time, both alone and together with the first two words.

    The words tell apart transcripts that start at the same time. The time alone still matches
    after the words are erased. The words alone are not hashed, since they may recur on many days.
    """
    opening = words_in([items[0].text])[:2]
    return [] if ms is None else [hash_key(str(ms)), hash_key(str(ms), *opening)]


def _possible_runs(incoming: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Give `(start, stop)` of the runs that a stored, erased copy of these items may have.

    Two cases are covered: all items were erased, or an erasure began among the first items.
    """
    yield from runs_in(incoming)
    sizes = [0, *accumulate(len(item.text) for item in incoming[: 2 * _ITEMS_TO_A_FIRST_RUN])]
    for start in range(min(len(sizes), _ITEMS_TO_A_FIRST_RUN)):
        shortest = bisect_left(sizes, sizes[start] + SHORTEST_RUN)
        if shortest < len(sizes):  # a remainder too short to be a run extends the previous run
            longest = bisect_left(sizes, sizes[shortest] + SHORTEST_RUN)
            yield from ((start, stop) for stop in range(shortest, longest))


@frozen
class Origin:
    """Where in which file a transcript was found."""

    name: str  # the file's name, without its extension
    path: str
    inode: str  # the file's inode number and modification time. Empty for a file in a zip
    text: str  # the file's whole text, or empty if the file was streamed
    ordinal: int = 0  # among the transcripts of the file
    is_alone: bool = True  # whether the file has no other transcript

    @property
    def path_hash(self) -> str:
        return hex_hash(f"{self.path}\0{self.ordinal}" if self.ordinal else self.path)

    @cached_property
    def text_hash(self) -> str:
        """The hash of the file's text, or "" if that does not identify this one transcript."""
        return hex_hash(self.text) if self.text and self.is_alone else ""

    @property
    def inode_hash(self) -> str:
        return self.inode and hex_hash(f"{self.inode} {self.ordinal}")


def best_match(
    writer: VaultWriter,
    kind: TranscriptKind,
    incoming: Phrased,
    origin: Origin,
    started_ms: int | None,
    match: Callable[[int, Link], Match | None],
) -> Match | None:
    """Compare the incoming items with each candidate, and choose the one that explains them best.

    `match` compares the items with the transcript of a given number, or gives None to skip it.
    """
    fingerprint_pending(writer)
    at_path, corrected = corrected_candidates(writer, kind, origin.path_hash, incoming.items)
    here = [source.number for source in writer.find(SourceRecord, "path_hash", [origin.path_hash])]
    moved = writer.find(SourceRecord, "inode", [origin.inode_hash] if origin.inode else [])
    links = dict.fromkeys([*(here or at_path)[-1:], *(each.number for each in moved)], Link.PATH)
    similar = _by_fingerprint(writer, kind, incoming, started_ms, origin.text_hash)
    for number in [*corrected, *similar]:
        links.setdefault(number, Link.NONE)

    matches = (match(number, link) for number, link in links.items())
    best = min(filter(None, matches), key=lambda each: _rank(each.facts), default=None)
    # In a file of many transcripts, a place in the file is too weak a link to an unrelated one.
    if best and best.facts.relation is Relation.OTHER and not origin.is_alone:
        return None
    return best


def _rank(facts: Facts) -> tuple[bool, bool, bool, int]:
    """Sort the best candidate first.

    First come candidates of which the incoming transcript is an equal, earlier or longer version,
    with wholly erased ones after the others. Then come edited or doubtful candidates, and last
    unrelated ones. Among equals, the one from the same file wins.
    """
    relation = facts.relation
    is_state = relation in (Relation.SAME, Relation.EARLIER, Relation.GROWN)
    is_worse = facts.is_gone if is_state else relation is Relation.OTHER
    return not is_state, is_worse, facts.link is not Link.PATH, list(Relation).index(relation)


def remember(
    writer: VaultWriter,
    kind: TranscriptKind,
    id: str,
    origin: Origin,
    *,
    start_is_guess: bool = False,
    phrased: Phrased | None = None,
) -> None:
    """Note that this file now holds the transcript with this id, and no longer any other.

    If `phrased` is given, it is fingerprinted at once. Otherwise `fingerprint_pending` reads it
    back later.
    """
    (stored,) = writer.find(kind, "id", [id])
    earlier = writer.find(SourceRecord, "path_hash", [origin.path_hash])
    writer.put(
        [evolve(each, path_hash="", inode="") for each in earlier if each.number != stored.number]
    )
    # With the rest of the file at hand, a short erased passage could be guessed from its hash.
    text_hash = "" if has_lost_items(writer, stored) else origin.text_hash
    hashes = origin.path_hash, text_hash, origin.inode_hash
    is_marked = bool(phrased and phrased.items)
    writer.put([SourceRecord(stored.number, start_is_guess, *hashes, is_marked=is_marked)])
    if phrased and is_marked:
        started_ms = stored.started_ms if kind is RecordingRecord and not start_is_guess else None
        _store_fingerprint(writer, kind, stored.number, phrased, started_ms, text_hash)


def fingerprint_pending(writer: VaultWriter, deadline: float = inf) -> bool:
    """Fingerprint the transcripts that have changed. Say whether it stopped at the `deadline`."""
    for source in writer.find(SourceRecord, "is_marked", [False]):
        kind: TranscriptKind = RecordingRecord
        baseline = baseline_of_recording(writer, source.number)
        if baseline.started_ms is None:  # only recordings have a start, so this is a chat
            kind, baseline = ConversationRecord, baseline_of_conversation(writer, source.number)
        if baseline.items:
            started_ms = None if source.start_is_guess else baseline.started_ms
            phrased = Phrased(partial(list, baseline.items))
            _store_fingerprint(writer, kind, source.number, phrased, started_ms, source.digest)
        writer.put([evolve(source, is_marked=True)])
        if time.monotonic() > deadline:
            return True
    return False


def new_id(
    reader: VaultReader, kind: TranscriptKind, origin: Origin, started_ms: int | None
) -> str:
    """Make an id from the file's name and the start time, never from the transcript's words."""
    name = "-".join(re.findall(r"\w+", origin.name))[:40].strip("-") or "file"
    return free_id(reader, kind, f"{name}-{hex_hash(f'{origin.name} {started_ms}')[:6]}")


def free_id(reader: VaultReader, kind: TranscriptKind, base: str) -> str:
    """Give the first of `base`, `base-2`, `base-3` and so on that no transcript has or had."""

    def with_suffix(number: int) -> str:
        return base if number == 1 else f"{base[: NAME_LENGTH - 10]}-{number}"

    def is_free(number: int) -> bool:
        return not number_by_id(reader, kind, with_suffix(number))

    # One path may have been used thousands of times, so the suffixes are not tried in turn:
    # doubling finds a free one, and bisecting the first.
    free = next(2**power for power in count() if is_free(2**power))
    return with_suffix(bisect_left(range(free), True, free // 2 + 1, key=is_free))
