"""The user's decisions about speakers: the journal that records them, undoing, and corrections.

A *label*, such as `speaker_1`, is a speaker within one recording. A *voice* links one speaker's
labels across recordings, and may belong to a person. The *journal* is the undo log of changes.

The tools, `unlabel_voice` and `detach_label` apply a change through `apply_and_record`, which
stores a `Delta` of the people and voices before and after. Loading a recording is not a user's
decision, so it is not recorded. Undoing puts the earlier records back. Lines refer to voices, not
to people, so an undo also applies to recordings that were loaded after the change.

The journal holds old notes, so erasing text from notes is here too.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from operator import attrgetter

from attrs import evolve

from hemory._chats.messages import storable_json
from hemory._core import arguments
from hemory._core.arguments import change_id_of, positive, read_name, speaker_id_of
from hemory._core.errors import ConflictError
from hemory._core.localizer import from_ms, to_ms
from hemory._core.results import Change
from hemory._core.text import fold
from hemory._speakers.changes import SpeakerChange, apply_change, move_to_voice, remove_if_spent
from hemory._speakers.lookup import (
    chosen_owner,
    labels_of,
    people_by_name,
    person_meant,
    require_voice,
    voices_of,
)
from hemory._storage.deltas import DELETED_KEPT_MS, Delta, Move, Step
from hemory._storage.protocols import R, VaultReader, VaultWriter
from hemory._storage.queries import find_one, numbered, read_settings
from hemory._storage.records import (
    CentroidRecord,
    ChangeRecord,
    LabelRecord,
    PersonRecord,
    RecordingRecord,
    VoiceRecord,
)
from hemory._storage.transactions import writing
from hemory._vault import Vault

JOURNAL_LENGTH = 1_000  # changes


def get_changes(vault: Vault, limit: int | None = None) -> list[Change]:
    """Read the journal of changes to speakers, which keeps the latest 1,000.

    Args:
        vault: The vault to read.
        limit: The most changes to return. By default, all.

    Returns:
        The changes, newest first.

    Raises:
        InvalidInputError: The limit is not an integer of 1 or more.
        VaultError: The storage failed.
    """
    most = None if limit is None else positive(limit, "limit")
    with vault.read() as reader:
        entries = reader.all(ChangeRecord)[::-1][:most]
    return [
        Change(
            change_id=change_id_of(each.number),
            at=from_ms(each.at_ms),
            summary=each.summary,
            undone=each.undone,
        )
        for each in entries
    ]


def apply_and_record(
    writer: VaultWriter, change: SpeakerChange, summary: str, at: datetime | None = None
) -> str | None:
    """Apply a change, and return its id in the journal. One that changes nothing has none."""
    delta = _delta_of(change)
    apply_change(writer, change)
    if not (delta.people or delta.voices or delta.moves):
        return None
    settings = read_settings(writer)
    number, now = settings.last_change + 1, to_ms(at or datetime.now(UTC))
    people = delta.person_numbers() | set(filter(None, [change.merged_into]))
    entry = ChangeRecord(
        number,
        now,
        summary,
        storable_json(delta.to_json()),
        people=" ".join(map(str, sorted(people))),
        is_merge=change.merged_into is not None,
    )
    if delta.removed_people() and settings.journal_expires_ms is None:
        settings = evolve(settings, journal_expires_ms=now + DELETED_KEPT_MS)
    writer.put([evolve(settings, last_change=number), entry])
    if number > JOURNAL_LENGTH:
        writer.delete([evolve(entry, number=number - JOURNAL_LENGTH)])
    return change_id_of(number)


def _delta_of(change: SpeakerChange) -> Delta:
    """Compare a planned change with what is stored. This must come before the change is applied."""
    reader = change.reader

    def steps(kind: type[R]) -> list[Step[R]]:
        planned = change.planned(kind)
        found = reader.find(kind, "number", planned) if planned else ()
        stored = {each.number: each for each in found}
        return [
            Step(n, stored.get(n), after) for n, after in planned.items() if stored.get(n) != after
        ]

    voices, moves = steps(VoiceRecord), []
    for label, former in change.moved_labels:
        recording = numbered(reader, RecordingRecord, label.recording)
        stored = numbered(reader, LabelRecord, label.number)
        moves.append(
            Move(recording.id, label.label, former or 0, label.voice or 0, stored.detached)
        )
    # Save the centroid (summed embeddings) of each removed voice, for an undo. After a label's move
    # there is no need: moving the label back rebuilds the centroid from the label's embedding.
    removed = [step.number for step in voices if step.after is None and not moves]
    centroids = reader.find(CentroidRecord, "number", removed) if removed else ()
    return Delta(steps(PersonRecord), voices, list(centroids), moves)


def share_history(change: SpeakerChange, voice: int, successor: int) -> None:
    """Make each entry that changed a voice also cover a new voice that took over its decision.

    Otherwise an undo would take the name from the old voice, and leave it on the lines.
    """

    def copied(side: VoiceRecord | None) -> VoiceRecord | None:
        return side and evolve(side, number=successor, key=None)

    for stored in change.reader.all(ChangeRecord):
        entry = change.planned(ChangeRecord).get(stored.number) or stored
        if entry.delta and voice in (delta := Delta.of(entry)).voice_numbers():
            steps = [
                Step(successor, copied(before), copied(after))
                for number, before, after in delta.voices
                if number == voice
            ]
            delta = evolve(delta, voices=delta.voices + steps)
            change.put(evolve(entry, delta=storable_json(delta.to_json())))


def plan_undo(change: SpeakerChange, entry: ChangeRecord, later: Sequence[ChangeRecord]) -> None:
    """Plan the opposite of an entry, or refuse if one of the `later` entries depends on it."""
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
    """Whether the later change touched the same voices, people or names as the earlier one."""

    def people(delta: Delta, *, has: Callable[[Step[PersonRecord]], object]) -> set[int]:
        return {step.number for step in delta.people if has(step)}

    names_taken = {fold(step.after.name) for step in later.people if step.after}
    keys = {step.before.key for step in earlier.voices if step.before and step.before.key}
    return bool(
        later.voice_numbers() & earlier.voice_numbers()
        or any(step.before and step.before.key in keys for step in later.voices)
        or people(later, has=bool) & people(earlier, has=bool)
        # `later` uses a person whom `earlier` created, or removed a person whom `earlier` needs.
        or later.person_numbers() & people(earlier, has=lambda step: not step.before)
        or earlier.person_numbers() & people(later, has=lambda step: not step.after)
        or any(step.before and fold(step.before.name) in names_taken for step in earlier.people)
    )


def _require_people(change: SpeakerChange, delta: Delta, id: str) -> None:
    """Refuse if a name that would come back is taken, or a person who is needed has gone.

    Loading can cause either without leaving an entry in the journal.
    """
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
    """Put the voices back.

    A voice's `key` is what later recordings find it by. If a recording has since created a voice
    with the same key, the old values are written to that voice.
    """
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
        # Delete the person whom the change created, unless a voice still belongs to them. Then a
        # later recording has named them, and loading it would have created them anyway.
        voices = change.get(VoiceRecord, (v.number for v in voices_of(change.reader, step.after)))
        if not any(voice.person == step.number for voice in voices.values()):
            change.delete(step.after)


def erase_from_notes(
    reader: VaultReader,
    writer: VaultWriter | None,
    is_in: Callable[[str], bool],
    only: PersonRecord | None,
) -> list[int]:
    """Erase each line of people's notes for which `is_in` holds, and give those people's numbers.

    The journal's copies of earlier notes lose those lines too. Without a `writer` nothing is
    changed. With `only`, just that person's notes count.
    """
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


def unlabel_voice(vault: Vault, recording_id: str, speaker_label: str) -> None:
    """Make a voice unidentified again, in every recording. Its person stays in the vault.

    This also brings back a voice that was dismissed. Loading a recording again will not give the
    voice its old name back.

    Args:
        vault: The vault to change.
        recording_id: A recording in which the voice speaks.
        speaker_label: The voice's label in that recording.

    Raises:
        InvalidInputError: An argument is missing or malformed.
        NotFoundError: There is no such recording or label, or the label has no voice.
        VaultError: The storage failed, or is read-only.
    """
    address = arguments.address(recording_id, speaker_label)
    with writing(vault) as writer:
        _, voice = require_voice(writer, address)
        change = SpeakerChange(writer)
        change.put(evolve(voice, person=None, dismissed=False))
        apply_and_record(writer, change, f"made the voice of {address} unidentified")


def detach_label(vault: Vault, recording_id: str, speaker_label: str) -> None:
    """Take one label out of a voice to which it was wrongly linked.

    The label gets a new, unidentified voice, and keeps it if the recording is loaded again. The
    other labels of the old voice stay as they are.

    Args:
        vault: The vault to change.
        recording_id: The recording that has the label.
        speaker_label: The label, such as `speaker_2`.

    Raises:
        InvalidInputError: An argument is missing or malformed.
        NotFoundError: There is no such recording or label, or the label has no voice.
        VaultError: The storage failed, or is read-only.
    """
    address = arguments.address(recording_id, speaker_label)
    with writing(vault) as writer:
        label, _ = require_voice(writer, address)
        change = SpeakerChange(writer)
        move_to_voice(change, label, change.new_voice().number, detached=True)
        apply_and_record(writer, change, f"gave {address} a voice of its own")


def set_owner(vault: Vault, speaker_id: str | None) -> None:
    """Say which person is the user.

    `me` as a tool's speaker id then means that person, as do `I` and `my` in a search question.
    Without an owner, the wearer of a Limitless or Omi recorder is taken for the user.

    Args:
        vault: The vault to change.
        speaker_id: Their id, such as `spk_1`, or their name. None leaves the vault without one.

    Raises:
        InvalidInputError: The id is blank or no string.
        NotFoundError: There is no such person.
        VaultError: The storage failed, or is read-only.
    """
    with writing(vault) as writer:
        owner = (
            None
            if speaker_id is None
            else person_meant(writer, read_name(speaker_id, "speaker_id"))
        )
        writer.put([evolve(read_settings(writer), owners=str(owner.number) if owner else "")])


def hand_on(change: SpeakerChange, leaving: PersonRecord, heir: PersonRecord | None) -> None:
    """If the `leaving` person is the vault's owner, make `heir` the next owner.

    The owner is the user (see `set_owner`). `heir` is the target of a merge, or None in a deletion.
    The setting `owners` lists the owner and then each heir, and the first who still exists is the
    owner. So undoing a merge or a deletion restores the owner with no further work.
    """
    owners = read_settings(change.reader).owners.split()
    if leaving == chosen_owner(change.reader):
        so_far = owners[: owners.index(str(leaving.number)) + 1]
        change.owners = " ".join([*so_far, str(heir.number)] if heir else so_far)
