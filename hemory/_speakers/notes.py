"""Erasing text from people's notes, and from the earlier notes that the journal keeps."""

from collections.abc import Callable
from operator import attrgetter

from attrs import evolve

from hemory._chats.messages import storable_json
from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._storage.deltas import Delta, Step
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ChangeRecord, PersonRecord


def erase_from_notes(
    reader: VaultReader,
    writer: VaultWriter | None,
    is_in: Callable[[str], bool],
    only: PersonRecord | None,
) -> list[int]:
    """Erase the lines of notes that hold the text if there is a writer, and say whose they are."""
    touched = set()

    def cleared(person: PersonRecord) -> PersonRecord:
        lines = (person.notes or "").splitlines()
        if (only and only.number != person.number) or not is_in(" ".join(lines)):
            return person
        touched.add(person.number)
        kept = [line for line in lines if not is_in(line)]
        runs_over_lines = is_in(" ".join(kept))
        return evolve(person, notes=None if runs_over_lines else "\n".join(kept).strip() or None)

    change = SpeakerChange(reader)
    change.put(*(new for old in reader.all(PersonRecord) if (new := cleared(old)) != old))
    entries = []
    for entry in filter(attrgetter("delta"), reader.all(ChangeRecord)):
        delta = Delta.of(entry)
        people = [
            Step(n, old and cleared(old), new and cleared(new)) for n, old, new in delta.people
        ]
        if people != delta.people:
            entries.append(
                evolve(entry, delta=storable_json(evolve(delta, people=people).to_json()))
            )
    if writer:
        apply_change(writer, change)
        writer.put(entries)
    return sorted(touched)
