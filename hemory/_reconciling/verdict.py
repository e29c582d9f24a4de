"""The one decision on an incoming transcript, and the one routine that carries it out.

A caller finds the stored transcript that the incoming one may be a version of, the *baseline*, and
makes a `Match` of the two. The match gathers into `Facts` everything that bears on the decision:
how the *items* (lines or messages) compare, what is left of the baseline, and what only the caller
can see, such as a different start time. An erased item leaves a *gap*, a marker without text. An
incoming item in the place of a gap or of an edited line is *held back*: it is not stored.

`verdict` is a pure function of those facts and of the caller's `Intent`. `carry_out` asks it, and
has a `Storer` do the writing. No caller can hand in or change a verdict, so a new rule belongs
here: add a field to `Facts`, and use it in `Facts.relation` or in `verdict`.
"""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Protocol, Self, cast

from attrs import frozen

from hemory._core.errors import ConflictError
from hemory._core.results import Status
from hemory._reconciling.alignment import (
    align,
    align_unrelated,
    resembles,
    still_edited,
    with_corrections,
)
from hemory._reconciling.comparison import Comparison, Link, Relation, compare
from hemory._reconciling.gaps import (
    DELETED,
    EDITED,
    INSTRUCTIONS,
    SHORTEST_RUN,
    UNNUMBERED,
    Item,
    LineRest,
    drop_fingerprints,
    gaps_of,
    set_gaps,
    was_deleted,
)
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import find_one
from hemory._storage.records import CorrectionRecord, ErasedRecord, TranscriptRecord

# Deciding.


class Verdict(Enum):
    ADD = "store it whole, as a new transcript"
    APPEND = "store what is new. Gaps and edits stay"
    REPLACE = "take the incoming version. Gaps stay"
    KEEP = "store no item, since none is new"
    CONFLICT = "store nothing, and ask the caller"


@frozen
class Intent:
    """What the caller has asked for."""

    replace: bool = False
    as_new: bool = False
    is_sync: bool = False  # a sync runs unattended, so it brings back nothing that was deleted
    is_save: bool = False  # `conversations.save`, whose callers reuse ids such as "default"

    def restores(self, gap: Item) -> bool:
        """Whether an incoming item may fill this gap. It never may if `forget` left the gap."""
        return gap.cause == DELETED and not self.is_sync


@frozen
class Facts:
    """Everything about an incoming transcript and its baseline that bears on the verdict."""

    compared: Relation  # judged by the items alone. `relation` weighs the other facts too
    found_by: Link
    evidence: int = 0  # code points of matching text, which show the two to be one transcript
    holds_back: bool = False  # some incoming item stands in the place of a gap or an edited line
    is_gone: bool = False  # the whole baseline was erased, so it has no record
    has_deleted: bool = False  # some of its gaps were left by a delete, and not by `forget`
    is_only_deleted: bool = False  # it consists of nothing but such gaps
    # The rest are only known of recordings.
    has_same_text: bool = False  # the file has the very text from which the baseline was read
    has_other_start: bool = False
    stored_start_is_firm: bool = False  # not guessed, and not the time in the file's name
    start_was_given: bool = False  # the incoming start is the caller's, and not the file's
    has_other_details: bool = False  # another timezone, or a speaker's voice embedding differs
    was_begun_empty: bool = False  # the baseline has no items yet, as when a live recording begins
    has_no_lines: bool = False  # the incoming recording is empty, as when a live recorder restarts

    @property
    def is_reread(self) -> bool:
        """Whether an unchanged file now gives other lines, as it may with a newer reader."""
        return self.has_same_text and self.compared is not Relation.SAME

    @property
    def link(self) -> Link:
        """What ties the two together. A reread file is the same file, wherever it lies now."""
        return Link.PATH if self.is_reread else self.found_by

    @property
    def relation(self) -> Relation:
        """How the incoming transcript relates to the baseline, all facts considered."""
        relation = Relation.SAME if self.is_reread else self.compared
        if self.has_other_start:
            return self._with_other_start(relation)
        if self.was_begun_empty:
            relation = Relation.SAME if self.has_no_lines else Relation.GROWN
        elif self.has_no_lines:
            relation = Relation.EARLIER
        if self.has_other_details and relation is not Relation.OTHER:
            return Relation.EDITED
        return relation

    def _with_other_start(self, relation: Relation) -> Relation:
        """Tell a recording whose start was changed from one that was made at another time."""
        if relation is Relation.OTHER:
            return relation
        if self.link is Link.ID:
            return Relation.OTHER if self.is_gone and not self.evidence else Relation.EDITED
        is_well_shown = self.evidence >= SHORTEST_RUN
        is_same_file = self.link is Link.PATH and (is_well_shown or relation is Relation.SAME)
        if self.stored_start_is_firm and not is_same_file:
            # The same words on another day are another recording, unless storing it whole would
            # bring erased words back.
            return Relation.EDITED if self.holds_back and is_well_shown else Relation.OTHER
        return Relation.EDITED if self.start_was_given else relation


def verdict(facts: Facts | None, intent: Intent) -> Verdict:
    """Decide what to do with an incoming transcript. There are no facts if it has no baseline."""
    if facts is None or intent.as_new:
        return Verdict.ADD
    relation, link, replace = facts.relation, facts.link, intent.replace
    if facts.is_gone and facts.is_only_deleted and not intent.is_sync:
        return Verdict.ADD  # all of it was deleted, not forgotten, so it may be stored again
    if facts.is_gone and intent.is_save and not facts.evidence and relation is not Relation.GROWN:
        return Verdict.ADD  # only the id is in common, and it may now name another chat
    match relation:
        case Relation.SAME if facts.has_deleted and not intent.is_sync:
            return Verdict.REPLACE if replace else Verdict.APPEND  # the deleted items come back
        case Relation.SAME | Relation.EARLIER:
            # Replace only a baseline found by id or path. Otherwise importing a folder with
            # `replace` would let a stray copy overwrite the original.
            return Verdict.REPLACE if replace and link.is_name else Verdict.KEEP
        case Relation.GROWN:
            return Verdict.REPLACE if replace else Verdict.APPEND
        case Relation.EDITED | Relation.UNSURE:
            return Verdict.REPLACE if replace else Verdict.CONFLICT
        case Relation.OTHER if facts.is_gone or not link.is_name:
            return Verdict.ADD
        case Relation.OTHER if replace:
            return Verdict.REPLACE
        case Relation.OTHER:  # a path may be used again, but an id names one transcript
            return Verdict.CONFLICT if link is Link.ID else Verdict.ADD


# Gathering the facts.


@frozen
class Baseline:
    """The stored version of a transcript, with which incoming items are compared."""

    number: int
    record: TranscriptRecord | None  # None if only gaps are left
    started_ms: int | None  # as its file has it, before any move by `edit_transcript`
    gaps: Mapping[int, Item]  # the gaps and the edited lines, by position
    items: Sequence[Item]  # in order, with the gaps among them


def read_baseline(
    reader: VaultReader,
    number: int,
    record: TranscriptRecord | None,
    kept: Mapping[int, Item],
    incoming: Sequence[Item],
) -> Baseline:
    """Merge a transcript's `kept` lines or messages, which are by position, with its gaps.

    The `incoming` items only serve to work out where items were erased under version 2 of the
    vault's file format, which stored no gaps.
    """
    gaps = gaps_of(reader, number)
    by_position = {**gaps, **kept}
    for position in kept.keys() & gaps.keys():
        by_position[position] = kept[position]._replace(cause=EDITED)
    items = [by_position[position] for position in sorted(by_position)]
    correction = find_one(reader, CorrectionRecord, "number", number)
    if correction and incoming:
        items = with_corrections(correction, items, incoming)
    dated = record or find_one(reader, ErasedRecord, "number", number) or correction
    started_ms = dated.started_ms if dated else None
    if record and started_ms is not None:
        started_ms -= record.moved_ms
    return Baseline(number, record, started_ms, gaps, items)


@frozen
class Match:
    """Incoming items, compared with one baseline."""

    baseline: Baseline
    incoming: Sequence[Item]
    comparison: Comparison
    facts: Facts

    @classmethod
    def of(
        cls, baseline: Baseline, incoming: Sequence[Item], link: Link, text: str = "", **known: bool
    ) -> Self:
        """Compare the two. `text` is the incoming file's, and `known` are further `Facts`."""
        comparison = compare(baseline.items, incoming, link, text)
        causes = {item.cause for item in baseline.items}
        facts = Facts(
            comparison.relation,
            link,
            comparison.evidence,
            holds_back=bool(comparison.alignment.held),
            is_gone=baseline.record is None,
            has_deleted=DELETED in causes,
            is_only_deleted=causes <= {DELETED},
            **known,
        )
        return cls(baseline, incoming, comparison, facts)

    def is_exactly(self, relation: Relation) -> bool:
        """Whether the match has this `relation`, and the shared items agree in every detail."""
        facts = self.facts
        return facts.relation is relation and self.comparison.is_exact and not facts.is_reread


# Carrying out.

# What stands at each position afterwards: an incoming item, by its index, or else a gap or an
# edited line of the baseline.
Layout = Sequence[int | Item]


class Storer(Protocol):
    """Writes one incoming recording or chat as `carry_out` directs, and decides nothing."""

    def name(self, baseline: Baseline) -> str:
        """Return the name by which a `ConflictError` refers to the baseline."""

    def add(self) -> None:
        """Store the transcript whole."""

    def describe(self, baseline: Baseline) -> None:
        """Update the baseline's details, such as tags. This is called even if no item is new."""

    def append(self, indexes: Sequence[int]) -> bool:
        """Put these incoming items after the stored ones, or return False to get a `rewrite`."""

    def rewrite(self, baseline: Baseline, layout: Layout, status: Status) -> bool:
        """Make the baseline consist of the layout, or return False if it does already."""


def carry_out(
    writer: VaultWriter, match: Match | None, intent: Intent, storer: Storer, ways_on: str = ""
) -> tuple[Status, int]:
    """Do what the verdict says. Return the status, and how many incoming items were held back.

    A conflict raises before anything is written. Its message ends with the advice in `ways_on`.
    """
    decision = verdict(match.facts if match else None, intent)
    if match is None or decision is Verdict.ADD:
        storer.add()
        return "added", 0
    baseline, alignment = match.baseline, match.comparison.alignment
    if decision is Verdict.CONFLICT:
        problem = "is stored with other content"
        if match.facts.relation is Relation.UNSURE:
            problem = "may be the same one, and erasures or edits have left too little to tell"
        raise ConflictError(f"{storer.name(baseline)} {problem}; {ways_on}")
    storer.describe(baseline)
    if decision is Verdict.KEEP:
        return "unchanged", len(alignment.held)

    status: Status = "appended" if decision is Verdict.APPEND else "replaced"
    if baseline.record is None:
        status = "added"
    only_grows = match.is_exactly(Relation.GROWN) and not was_deleted(baseline.gaps)
    if status == "appended" and only_grows and storer.append(alignment.new):
        return status, len(alignment.held)
    layout = _lay_out(match, intent)
    held_back = len(match.incoming) - sum(isinstance(placed, int) for placed in layout)
    if not storer.rewrite(baseline, layout, status):
        return "unchanged", held_back
    set_gaps(writer, baseline.number, baseline.gaps, gaps_in(layout))
    drop_fingerprints(writer, baseline.number)
    return status, held_back


def _lay_out(match: Match, intent: Intent) -> Layout:
    """List what the transcript will consist of, with gaps in the places of the items held back."""
    alignment, stored = match.comparison.alignment, match.baseline.items
    is_unrelated = match.facts.relation is Relation.OTHER and not _has_a_kept_item(match)
    if is_unrelated and (intent.is_save or match.facts.has_other_start):
        return list(range(len(match.incoming)))  # the id now names another transcript
    if intent.replace and not intent.is_save and any(item.cause for item in stored):
        # Replacing undoes edits, so an edited line no longer holds an incoming one back.
        unedited = [
            item._replace(cause=None, was_edited=True) if item.cause == EDITED else item
            for item in stored
        ]
        if is_unrelated or match.comparison.is_unanchored:
            alignment = align_unrelated(unedited, match.incoming)
        else:
            alignment = align(unedited, match.incoming, replaces=True)
    layout: list[int | Item] = []
    continuing = alignment.continuing if intent.is_save else set()
    # A program that drops an erased message from its history puts its next message in that place.
    # Such `continuing` items are new, so they and any that follow them go after the gaps.
    after_gaps: list[int] = []
    for old, index in alignment.pairs:
        if old and index in alignment.joined:
            old = still_edited(old)
        if index is not None and old and index in continuing and not intent.restores(old):
            after_gaps.append(index)
            index = None
        if index is not None and (old is None or not old.cause or intent.restores(old)):
            (after_gaps if after_gaps else layout).append(index)
        elif old and old.cause and old.cause != UNNUMBERED:
            layout.append(old)
    if intent.replace:
        layout = _with_incoming_labels(layout, match.incoming)
    return [*layout, *after_gaps]


def _has_a_kept_item(match: Match) -> bool:
    """Whether any item that was kept comes in again. If so, the erased ones may come with it."""
    return any(
        resembles(match.incoming[at], [old])
        for old, at in match.comparison.alignment.pairs
        if old and at is not None and old.role not in INSTRUCTIONS
    )


def _with_incoming_labels(layout: Layout, incoming: Sequence[Item]) -> list[int | Item]:
    """Give each edited line that stays the label that its speaker now has, or else none.

    The incoming labels replace the stored ones, so its own label may have become somebody else's.
    """
    labels = {item.speaker: cast(LineRest, item.rest)[1] for item in incoming if not item.role}
    placed = list(layout)
    for at, item in enumerate(layout):
        if isinstance(item, Item) and item.cause == EDITED:
            end, _ = cast(LineRest, item.rest)
            placed[at] = item._replace(rest=(end, labels.get(item.speaker)))
    return placed


def gaps_in(layout: Layout) -> dict[int, Item]:
    """Give a layout's gaps and edited lines by position, in the form that `Baseline.gaps` has."""
    return {
        position: placed._replace(text="", speaker="", rest=None)
        for position, placed in enumerate(layout)
        if isinstance(placed, Item)
    }
