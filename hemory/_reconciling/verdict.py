"""The one decision: what to do with a transcript, given how it relates to a stored one."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Self

from attrs import evolve, frozen

from hemory._core.errors import ConflictError
from hemory._reconciling.alignment import align, with_corrections
from hemory._reconciling.comparison import Comparison, Link, Relation, compare
from hemory._reconciling.gaps import DELETED, EDITED, UNNUMBERED, Item, gaps_of
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import find_one
from hemory._storage.records import CorrectionRecord, ErasedRecord, TranscriptRecord


class Verdict(Enum):
    ADD = "store it whole, as a new transcript"
    APPEND = "store what is new. Gaps and edits stay"
    REPLACE = "take its version. Gaps stay"
    KEEP = "store nothing, since nothing is new"
    CONFLICT = "store nothing, and ask"


@frozen
class Intent:
    """What the caller has asked for."""

    replace: bool = False
    as_new: bool = False
    is_sync: bool = False  # a sync runs by itself, so it brings back nothing that was deleted


def verdict(
    relation: Relation, link: Link, intent: Intent, *, is_gone: bool, has_deleted: bool
) -> Verdict:
    """`is_gone`: only gaps are left of the stored one. `has_deleted`: deleting it left some."""
    replace = intent.replace
    if intent.as_new:
        return Verdict.ADD
    match relation:
        case Relation.SAME if has_deleted and not intent.is_sync:
            return Verdict.REPLACE if replace else Verdict.APPEND
        case Relation.SAME | Relation.EARLIER:
            # A stray copy must not replace the original just because a whole folder is replaced.
            return Verdict.REPLACE if replace and link.is_name else Verdict.KEEP
        case Relation.GROWN:
            return Verdict.REPLACE if replace else Verdict.APPEND
        case Relation.EDITED | Relation.UNSURE:
            return Verdict.REPLACE if replace else Verdict.CONFLICT
        case Relation.OTHER if is_gone or not link.is_name:
            return Verdict.ADD
        case Relation.OTHER if replace:
            return Verdict.REPLACE
        case Relation.OTHER:
            return Verdict.CONFLICT if link is Link.ID else Verdict.ADD


# One stored transcript, held against given items, and what it is to consist of afterwards.

Placement = int | Item  # a given item, by its index, or a gap or an edited line that stays


@frozen
class Baseline:
    """What the vault has of a transcript."""

    number: int
    record: TranscriptRecord | None  # None if only gaps are left
    started_ms: int | None  # as its file has it
    gaps: Mapping[int, Item]  # and edited lines, by position
    items: Sequence[Item]  # in order, with the gaps among them


def read_baseline(
    reader: VaultReader,
    number: int,
    record: TranscriptRecord | None,
    kept: Mapping[int, Item],
    given: Sequence[Item],
) -> Baseline:
    """`kept` are the transcript's lines or messages, by position."""
    gaps = gaps_of(reader, number)
    by_position = {**gaps, **kept}
    for position in kept.keys() & gaps.keys():
        by_position[position] = kept[position]._replace(cause=EDITED)
    items = [by_position[position] for position in sorted(by_position)]
    correction = find_one(reader, CorrectionRecord, "number", number)
    if correction and given:
        items = with_corrections(correction, items, given)
    about = record or find_one(reader, ErasedRecord, "number", number) or correction
    started_ms = about.started_ms if about else None
    if record and started_ms is not None:
        started_ms -= record.moved_ms
    return Baseline(number, record, started_ms, gaps, items)


@frozen
class Match:
    baseline: Baseline
    given: Sequence[Item]
    link: Link
    comparison: Comparison

    @classmethod
    def of(cls, baseline: Baseline, given: Sequence[Item], link: Link, file_text: str = "") -> Self:
        return cls(baseline, given, link, compare(baseline.items, given, link, file_text))

    @property
    def relation(self) -> Relation:
        return self.comparison.relation

    @property
    def held(self) -> list[int]:
        return self.comparison.alignment.held

    @property
    def new(self) -> list[int]:
        """The given items that come after all that is stored, if it has only grown."""
        return [at for old, at in self.comparison.alignment.pairs if not old and at is not None]

    def judged(self, relation: Relation) -> Self:
        """Overrule the comparison, for a reason that the items do not show."""
        return evolve(self, comparison=evolve(self.comparison, relation=relation))

    def verdict(self, intent: Intent) -> Verdict:
        causes, is_gone = {item.cause for item in self.baseline.items}, self.baseline.record is None
        if is_gone and causes <= {DELETED} and not intent.is_sync:
            return Verdict.ADD  # nothing of it has to stay away
        has_deleted = DELETED in causes
        return verdict(self.relation, self.link, intent, is_gone=is_gone, has_deleted=has_deleted)

    def slots(self, intent: Intent) -> list[Placement]:
        """Lay the given items out, with gaps and edited lines in the places of those held back."""
        alignment = self.comparison.alignment
        if self.relation is Relation.OTHER:
            return list(range(len(self.given)))
        if intent.replace:  # which undoes edits
            items = [
                i._replace(cause=None) if i.cause == EDITED else i for i in self.baseline.items
            ]
            alignment = alignment if items == self.baseline.items else align(items, self.given)
        slots: list[Placement] = []
        for old, at in alignment.pairs:
            returns = old and old.cause == DELETED and at is not None and not intent.is_sync
            if old and old.cause and not returns:
                slots += [old] * (old.cause != UNNUMBERED)
            elif at is not None:
                slots.append(at)
        return slots


def gaps_among(slots: Sequence[Placement]) -> dict[int, Item]:
    return {
        position: slot._replace(text="", speaker="", rest=None)
        for position, slot in enumerate(slots)
        if isinstance(slot, Item)
    }


def conflict(what: str, match: Match, ways_on: str) -> ConflictError:
    if match.relation is Relation.UNSURE:
        problem = "may be the same one, and an erasure has left too little of it to tell"
    else:
        problem = "is stored with other content"
    return ConflictError(f"{what} {problem}; {ways_on}")
