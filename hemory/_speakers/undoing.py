"""Taking back one entry of the journal, unless a later one stands in the way."""

from collections.abc import Callable, Sequence

from attrs import evolve

from hemory._speakers.changes import SpeakerChange
from hemory._speakers.lookup import labels_of, people_by_name, voices_of
from hemory._speakers.voices import move_to_voice, remove_if_spent
from hemory._storage.deltas import Delta, Move, Step
from hemory._storage.lookup import find_one
from hemory._storage.records import ChangeRecord, PersonRecord, RecordingRecord, VoiceRecord
from hemory._values.errors import ConflictError
from hemory._values.names import change_id_of, speaker_id_of
from hemory._values.text import fold


def plan_undo(change: SpeakerChange, entry: ChangeRecord, later: Sequence[ChangeRecord]) -> None:
    """Plan the opposite of an entry that has a delta, or refuse with the reason."""
    delta, id = Delta.of(entry), change_id_of(entry.number)
    for other in reversed(later):
        if other.delta and _is_in_the_way(Delta.of(other), delta):
            raise ConflictError(
                f"{id} cannot be undone while the later {change_id_of(other.number)} stands, which "
                f"{other.summary}; undo that one first",
                "change_blocked",
            )
    _require_people(change, delta, id)
    _restore_voices(change, delta)
    for move in delta.moves:
        _move_back(change, move)
    remove_if_spent(change, list(change.planned(VoiceRecord)))
    for step in delta.people:
        _restore_person(change, step)
    change.put(evolve(entry, delta=None, undone=True))


def _is_in_the_way(later: Delta, earlier: Delta) -> bool:
    def people(delta: Delta, *, has: Callable[[Step[PersonRecord]], object]) -> set[int]:
        return {step.number for step in delta.people if has(step)}

    names_taken = {fold(step.after.name) for step in later.people if step.after}
    keys = {step.before.key for step in earlier.voices if step.before and step.before.key}
    return bool(
        later.voice_numbers() & earlier.voice_numbers()
        or any(step.before and step.before.key in keys for step in later.voices)
        or people(later, has=bool) & people(earlier, has=bool)
        # It uses someone whom the earlier one created, or removed someone whom that one needs.
        or later.person_numbers() & people(earlier, has=lambda step: not step.before)
        or earlier.person_numbers() & people(later, has=lambda step: not step.after)
        or any(step.before and fold(step.before.name) in names_taken for step in earlier.people)
    )


def _require_people(change: SpeakerChange, delta: Delta, id: str) -> None:
    """Loading is not in the journal, but it may have given a name to someone new."""
    returning = {step.number: step.before.name for step in delta.people if step.before}
    for holder in people_by_name(change.reader, returning.values()).values():
        if holder.number not in {step.number for step in delta.people}:
            raise ConflictError(
                f"{id} cannot be undone, since the name {holder.name} now belongs to "
                f"{speaker_id_of(holder.number)}; rename that person first",
                "change_blocked",
            )
    needed = delta.person_numbers() - {step.number for step in delta.people if not step.after}
    if len(change.get(PersonRecord, needed)) < len(needed):
        raise ConflictError(f"{id} cannot be undone, since its person has gone", "change_blocked")


def _restore_voices(change: SpeakerChange, delta: Delta) -> None:
    """A voice may have gone since, and a later recording may have brought its key back."""
    voices = [step.before for step in delta.voices if step.before]
    keyed = change.reader.find(VoiceRecord, "key", [voice.key for voice in voices if voice.key])
    numbers = {voice.key: voice.number for voice in keyed}
    change.put(*(evolve(each, number=numbers.get(each.key, each.number)) for each in voices))
    change.put(*(each for each in delta.centroids if each.number in change.planned(VoiceRecord)))


def _move_back(change: SpeakerChange, move: Move) -> None:
    recording = find_one(change.reader, RecordingRecord, "id", move.recording_id)
    label = recording and labels_of(change.reader, recording.number).get(move.label)
    if label and label.voice == move.voice:  # unless its recording has been replaced or deleted
        if not change.get(VoiceRecord, [move.former]):
            change.put(VoiceRecord(move.former))
        move_to_voice(change, label, move.former, detached=move.was_detached)


def _restore_person(change: SpeakerChange, step: Step[PersonRecord]) -> None:
    if step.before:
        change.put(step.before)
    elif step.after:
        # Someone whom a recording has named since would have been created by that recording.
        voices = change.get(VoiceRecord, (v.number for v in voices_of(change.reader, step.after)))
        if not any(voice.person == step.number for voice in voices.values()):
            change.delete(step.after)
