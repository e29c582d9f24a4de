"""What the journal keeps of a change to speakers, which is just enough to take it back.

A `Delta` has the people and voices that the change touched, as they were before it and after it.
It is stored as JSON. It has no speech, but it may have the notes and the voice of someone who has
been deleted since. `sealed` takes those out: from exports and backups, at `compact()`, and at the
first write 30 days after the deletion.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, Generic, NamedTuple, Self, TypeVar

from attrs import asdict, evolve, frozen

from hemory._core.errors import VaultError
from hemory._storage.records import CentroidRecord, ChangeRecord, PersonRecord, VoiceRecord

T = TypeVar("T")

DELETED_KEPT_MS = 30 * 86_400_000  # for which the deletion of a person can be undone


class Step(NamedTuple, Generic[T]):
    """One record before and after. None means that there was no such record."""

    number: int
    before: T | None
    after: T | None


class Move(NamedTuple):
    """A label that was taken out of its voice."""

    recording_id: str
    label: str
    former: int
    voice: int
    was_detached: bool


@frozen
class Delta:
    people: list[Step[PersonRecord]]
    voices: list[Step[VoiceRecord]]
    centroids: list[CentroidRecord]  # of the voices that it removed
    moves: list[Move]

    @classmethod
    def of(cls, change: ChangeRecord) -> Self:
        try:
            return cls.from_json(json.loads(change.delta or ""))
        except (LookupError, TypeError, ValueError) as error:
            raise VaultError(f"entry {change.number} of the journal is damaged: {error}") from error

    @classmethod
    def from_json(cls, fields: Any) -> Self:
        def steps(kind: Callable[..., T], rows: Any) -> list[Step[T]]:
            return [Step(n, a and kind(n, **a), b and kind(n, **b)) for n, a, b in rows]

        centroids = [
            CentroidRecord(number, model, count, bytes.fromhex(total))
            for number, model, count, total in fields["centroids"]
        ]
        people, voices = steps(PersonRecord, fields["people"]), steps(VoiceRecord, fields["voices"])
        return cls(people, voices, centroids, [Move(*each) for each in fields["moves"]])

    def to_json(self) -> dict[str, Any]:
        def rows(steps: Iterable[Step[Any]]) -> list[Any]:
            return [[n, *(side and _without_number(side) for side in sides)] for n, *sides in steps]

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
        """Everyone whom it changed, or whose voices it changed."""
        owners = (side.person for _, *sides in self.voices for side in sides if side)
        return {*(step.number for step in self.people), *filter(None, owners)}

    def removed_people(self) -> set[int]:
        return {step.number for step in self.people if not step.after}

    def renumbered(self, number_of: Callable[[int], int]) -> "Delta":
        """Give its voices other numbers, as an export and a restore do."""
        voices = [
            Step(number_of(n), *(side and evolve(side, number=number_of(n)) for side in sides))
            for n, *sides in self.voices
        ]
        centroids = [evolve(each, number=number_of(each.number)) for each in self.centroids]
        moves = [
            m._replace(former=number_of(m.former), voice=number_of(m.voice)) for m in self.moves
        ]
        return Delta(self.people, voices, centroids, moves)


def _without_number(record: Any) -> dict[str, Any]:
    return asdict(record, filter=lambda field, _: field.name != "number")


def sealed(changes: Iterable[ChangeRecord], living: Collection[int]) -> list[ChangeRecord]:
    """Give the entries about people who have been deleted, emptied so that they hold nothing."""
    present, found = set(living), []
    for change in sorted(changes, key=lambda change: -change.number):
        concerned, is_merge = _people_and_kind(change)
        if change.delta:
            delta = Delta.of(change)
            removed = delta.removed_people()
            if is_merge and present >= concerned - removed:
                present |= removed  # a person who was merged lives on in the other
            concerned = delta.person_numbers()
        if not present >= concerned:
            summary = "changed a person who has been deleted"
            found.append(evolve(change, delta=None, summary=summary))
    return found


def _people_and_kind(change: ChangeRecord) -> tuple[set[int], bool]:
    """Give the people whom an entry concerns, and whether it is a merge."""
    if change.people is not None:
        return set(map(int, change.people.split())), change.is_merge
    # File formats 2 and 3 stored only the sentence, whose wording can no longer change.
    named = re.findall(r"\(spk_(\d{1,15})[,)]", change.summary)
    return set(map(int, named)), change.summary.startswith("merged ")
