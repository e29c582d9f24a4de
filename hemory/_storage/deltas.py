"""The undo data for changes to speakers, such as renaming, merging or deleting a person.

The journal is the log of those changes, and each of its entries is a `ChangeRecord`. An entry
stores a `Delta` as JSON: the people and voices that the change touched, before it and after it.
A label names a speaker in one recording (`speaker_1`). A voice groups the labels of one speaker
across recordings, and may belong to a person.

A delta has no transcript text, but it may have the notes and voice data of a person who has since
been deleted. Its entry is then *sealed*: the delta is dropped and the summary is replaced, so the
change can no longer be undone. This happens in exports and backups, in the vault's `compact()`
method, and at the first write once the deletion is 30 days old.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, Generic, NamedTuple, Self, TypeVar

from attrs import asdict, evolve, frozen

from hemory._core.errors import VaultError
from hemory._storage.records import CentroidRecord, ChangeRecord, PersonRecord, VoiceRecord

T = TypeVar("T")

DELETED_KEPT_MS = 30 * 86_400_000  # 30 days, for which the deletion of a person can be undone


class Step(NamedTuple, Generic[T]):
    """One record before and after. None means that there was no such record."""

    number: int
    before: T | None
    after: T | None


class Move(NamedTuple):
    """A label that was detached: taken out of the voice `former`, and given the voice `voice`.

    `was_detached` is what the label's `detached` was before the move.
    """

    recording_id: str
    label: str
    former: int
    voice: int
    was_detached: bool


@frozen
class Delta:
    """Every record that one change to speakers touched."""

    people: list[Step[PersonRecord]]
    voices: list[Step[VoiceRecord]]
    centroids: list[CentroidRecord]  # the summed embeddings of each voice that was removed
    moves: list[Move]

    @classmethod
    def of(cls, change: ChangeRecord) -> Self:
        """Decode the delta of a journal entry, which must not have been undone or sealed."""
        try:
            return cls.from_json(json.loads(change.delta or ""))
        except (LookupError, TypeError, ValueError) as error:
            raise VaultError(f"entry {change.number} of the journal is damaged: {error}") from error

    @classmethod
    def from_json(cls, fields: Any) -> Self:
        def steps(kind: Callable[..., T], rows: Any) -> list[Step[T]]:
            return [
                Step(number, before and kind(number, **before), after and kind(number, **after))
                for number, before, after in rows
            ]

        centroids = [
            CentroidRecord(number, model, count, bytes.fromhex(total))
            for number, model, count, total in fields["centroids"]
        ]
        people, voices = steps(PersonRecord, fields["people"]), steps(VoiceRecord, fields["voices"])
        return cls(people, voices, centroids, [Move(*each) for each in fields["moves"]])

    def to_json(self) -> dict[str, Any]:
        def rows(steps: Iterable[Step[Any]]) -> list[Any]:
            return [
                [number, _without_number(before), _without_number(after)]
                for number, before, after in steps
            ]

        centroids = [[c.number, c.model, c.embedding_count, c.total.hex()] for c in self.centroids]
        return {
            "people": rows(self.people),
            "voices": rows(self.voices),
            "centroids": centroids,
            "moves": self.moves,
        }

    def voice_numbers(self) -> set[int]:
        moved = (voice for move in self.moves for voice in (move.former, move.voice))
        return {*(step.number for step in self.voices), *moved}

    def person_numbers(self) -> set[int]:
        """Return everyone whose record the change touched, or who gained or lost a voice by it."""
        owners = (side.person for _, *sides in self.voices for side in sides if side)
        return {*(step.number for step in self.people), *filter(None, owners)}

    def removed_people(self) -> set[int]:
        return {step.number for step in self.people if not step.after}

    def renumbered(self, number_of: Callable[[int], int]) -> "Delta":
        """Copy the delta with its voices numbered by `number_of`, for an export or a restore."""

        def voice(record: VoiceRecord | None) -> VoiceRecord | None:
            return record and evolve(record, number=number_of(record.number))

        voices = [
            Step(number_of(number), voice(before), voice(after))
            for number, before, after in self.voices
        ]
        centroids = [evolve(each, number=number_of(each.number)) for each in self.centroids]
        moves = [
            m._replace(former=number_of(m.former), voice=number_of(m.voice)) for m in self.moves
        ]
        return Delta(self.people, voices, centroids, moves)


def _without_number(record: Any) -> dict[str, Any] | None:
    if record is None:
        return None
    return asdict(record, filter=lambda field, _: field.name not in ("number", "revision"))


def sealed(changes: Iterable[ChangeRecord], living: Collection[int]) -> list[ChangeRecord]:
    """Return emptied copies of the entries that concern anyone who is not among the `living`.

    A person who was merged into a living one counts as living, so the merge can still be undone.
    Entries are read newest first, so if A was merged into B and then B into a living C, both A
    and B count as living.
    """
    present, found = set(living), []
    for change in sorted(changes, key=lambda change: -change.number):
        concerned, is_merge = _people_and_kind(change)
        if change.delta:
            delta = Delta.of(change)
            removed = delta.removed_people()
            if is_merge and present.issuperset(concerned - removed):
                present |= removed  # a person who was merged lives on in the other
            concerned = delta.person_numbers()
        if not present.issuperset(concerned):
            summary = "changed a person who has been deleted"
            found.append(evolve(change, delta=None, summary=summary))
    return found


def _people_and_kind(change: ChangeRecord) -> tuple[set[int], bool]:
    """Give the people whom an entry concerns, and whether it is a merge."""
    if change.people is not None:
        return set(map(int, change.people.split())), change.is_merge
    # Entries from vault file formats 2 and 3 lack `people` and `is_merge`, so parse the summary.
    # That is safe because those summaries were written by old code, so their wording is fixed.
    named = re.findall(r"\(spk_(\d{1,15})[,)]", change.summary)
    return set(map(int, named)), change.summary.startswith("merged ")
