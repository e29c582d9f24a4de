"""Knowing a transcript again though its file gives it no id, and making an id for a new one."""

import re
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import count, starmap
from math import inf

from attrs import evolve, frozen

from hemory._chats.arriving import past_of_conversation
from hemory._importers.store import phrases
from hemory._reconciling import renumbered
from hemory._reconciling.comparison import Link, Relation
from hemory._reconciling.gaps import TranscriptKind, number_of_erased
from hemory._reconciling.items import Item
from hemory._reconciling.matching import Match
from hemory._recordings.arriving import past_of_recording
from hemory._storage.marks import digest_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ConversationRecord, RecordingRecord, SourceRecord
from hemory._values.limits import NAME_LENGTH

_LIKELIEST_FIRST = [
    Relation.SAME,
    Relation.EARLIER,
    Relation.GROWN,
    Relation.EDITED,
    Relation.UNSURE,
    Relation.OTHER,
]


@frozen
class Origin:
    """Where in which file a transcript was found."""

    name: str  # the file's, without its ending
    path: str
    inode: str  # with its time of change. It is empty for a file in a zip
    text: str  # all of the file's, or empty if it was streamed
    ordinal: int = 0  # among the transcripts of the file
    is_alone: bool = True

    @property
    def path_hash(self) -> str:
        return digest_of(self.path + f"\0{self.ordinal}" * bool(self.ordinal))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.text) if self.text and self.is_alone else ""

    @property
    def inode_hash(self) -> str:
        return self.inode and digest_of(f"{self.inode} {self.ordinal}")


def best_match(
    writer: VaultWriter,
    kind: TranscriptKind,
    given: Sequence[Item],
    origin: Origin,
    started_ms: int | None,
    match: Callable[[int, Link], Match | None],
) -> Match | None:
    """Hold the given items against each candidate, and choose the one that explains them best."""
    mark_pending(writer)
    at_path, outlined = renumbered.candidates(writer, kind, origin.path_hash, given)
    here = [source.number for source in writer.find(SourceRecord, "path_hash", [origin.path_hash])]
    moved = writer.find(SourceRecord, "inode", [origin.inode_hash] if origin.inode else [])
    links = dict.fromkeys([*(here or at_path)[-1:], *(each.number for each in moved)], Link.PATH)
    for number in [*outlined, *phrases.likely(writer, kind, given, started_ms, origin.digest)]:
        links.setdefault(number, Link.NONE)

    def rank(found: Match) -> tuple[bool, bool, bool, int]:
        place = _LIKELIEST_FIRST.index(found.relation)
        is_state, is_gone = place < 3, found.past.record is None
        if is_state:
            return False, is_gone, found.link is not Link.PATH, place
        return True, found.relation is Relation.OTHER, found.link is not Link.PATH, place

    best = min(filter(None, starmap(match, links.items())), key=rank, default=None)
    # In a file of many, a path says too little for another transcript to be replaced.
    return best if best and (origin.is_alone or best.relation is not Relation.OTHER) else None


def remember(
    writer: VaultWriter,
    kind: TranscriptKind,
    id: str,
    origin: Origin,
    *,
    start_is_guess: bool = False,
    items: Sequence[Item] = (),
) -> None:
    """Note that the transcript is now what this file holds. `items` saves reading it back."""
    (stored,) = writer.find(kind, "id", [id])
    earlier = writer.find(SourceRecord, "path_hash", [origin.path_hash])
    writer.put(
        [evolve(each, path_hash="", inode="") for each in earlier if each.number != stored.number]
    )
    source = SourceRecord(
        stored.number,
        start_is_guess,
        origin.path_hash,
        origin.digest,
        origin.inode_hash,
        bool(items),
    )
    writer.put([source])
    if items:
        is_dated = kind is RecordingRecord and not start_is_guess
        phrases.mark(
            writer,
            kind,
            stored.number,
            items,
            stored.started_ms if is_dated else None,
            origin.digest,
        )


def mark_pending(writer: VaultWriter, deadline: float = inf) -> bool:
    """Store the phrases of transcripts that have changed, and say whether time ran out."""
    for source in writer.find(SourceRecord, "is_marked", [False]):
        kind: TranscriptKind = RecordingRecord
        past = past_of_recording(writer, source.number)
        if past.started_ms is None:
            kind, past = ConversationRecord, past_of_conversation(writer, source.number)
        if past.items:
            started_ms = None if source.start_is_guess else past.started_ms
            phrases.mark(writer, kind, source.number, past.items, started_ms, source.digest)
        writer.put([evolve(source, is_marked=True)])
        if time.monotonic() > deadline:
            return True
    return False


def new_id(
    reader: VaultReader, kind: TranscriptKind, origin: Origin, started_ms: int | None
) -> str:
    """Make an id of the file's name and its start. It must not depend on any word that was said."""
    name = "-".join(re.findall(r"\w+", origin.name))[:40].strip("-") or "file"
    return free_id(reader, kind, f"{name}-{digest_of(f'{origin.name} {started_ms}')[:6]}")


def free_id(reader: VaultReader, kind: TranscriptKind, base: str) -> str:
    """Give the first of `base`, `base-2`, `base-3` and so on that no transcript has or had."""

    def with_suffix(number: int) -> str:
        return base if number == 1 else f"{base[: NAME_LENGTH - 10]}-{number}"

    def is_free(number: int) -> bool:
        id = with_suffix(number)
        return not (reader.find(kind, "id", [id]) or number_of_erased(reader, kind, id))

    # One path may have been used thousands of times, so the suffixes are not tried in turn.
    free = next(2**power for power in count() if is_free(2**power))
    return with_suffix(bisect_left(range(free), True, free // 2 + 1, key=is_free))
