"""Finding recordings, labels, voices and people.

Each `require_…` function raises the refusal that tells a model what is missing and where to look.
"""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from heapq import nsmallest

from hemory._search.words import is_unspaced, plain
from hemory._storage.lookup import find_one, numbered, read_settings
from hemory._storage.protocols import VaultReader
from hemory._storage.records import (
    LabelRecord,
    PersonRecord,
    RecordingRecord,
    VoiceRecord,
)
from hemory._values.errors import NotFoundError
from hemory._values.names import ME, WEARER, Address, person_number_of, speaker_id_of
from hemory._values.text import clean, fold, quoted


def require_recording(reader: VaultReader, recording_id: str) -> RecordingRecord:
    recording = find_one(reader, RecordingRecord, "id", recording_id)
    if recording is None:
        raise NotFoundError(
            f"there is no recording {quoted(recording_id)}; a search shows the ids after '##'",
            "recording_not_found",
        )
    return recording


def labels_of(reader: VaultReader, recording: int) -> dict[str, LabelRecord]:
    return {label.label: label for label in reader.find(LabelRecord, "recording", [recording])}


def require_voice(reader: VaultReader, address: Address) -> tuple[LabelRecord, VoiceRecord]:
    recording = require_recording(reader, address.recording_id)
    label = labels_of(reader, recording.number).get(address.label)
    if label is None:
        raise NotFoundError(
            f"recording {address.recording_id} has no label {quoted(address.label)}; search again "
            "and take the label from a line of that recording",
            "speaker_label_not_found",
        )
    if label.voice is None:
        raise NotFoundError(
            f"{address} has no voiceprint, so it cannot be named, dismissed or followed; its lines "
            "can still be searched",
            "no_voiceprint",
        )
    return label, numbered(reader, VoiceRecord, label.voice)


def require_person(reader: VaultReader, speaker_id: str) -> PersonRecord:
    number = person_number_of(speaker_id)
    person = None if number is None else find_one(reader, PersonRecord, "number", number)
    if person is None and speaker_id == ME:
        return _require_owner(reader)
    if person is None:
        raise NotFoundError(
            f"there is no person {quoted(speaker_id)}; list_speakers shows every speaker_id",
            "speaker_not_found",
        )
    return person


def person_of(reader: VaultReader, voice: VoiceRecord) -> PersonRecord | None:
    return None if voice.person is None else numbered(reader, PersonRecord, voice.person)


def voices_of(reader: VaultReader, person: PersonRecord) -> list[VoiceRecord]:
    return list(reader.find(VoiceRecord, "person", [person.number]))


def people_by_name(reader: VaultReader, names: Iterable[str]) -> dict[str, PersonRecord]:
    """Find the people who have any of these names, and return them by their folded name."""
    wanted = set(map(fold, names))
    return {fold(each.name): each for each in reader.people_named(wanted)} if wanted else {}


def person_meant(reader: VaultReader, who: str, *, whole: bool = False) -> PersonRecord:
    """Find the one person who has this id, name or words of a name, or else say who is nearest.

    With `whole`, some words of a name are not enough.
    """
    number = person_number_of(who)
    if number is not None and (person := find_one(reader, PersonRecord, "number", number)):
        return person
    wanted, people = fold(clean(who)), reader.all(PersonRecord)
    fitting = [p for p in people if wanted in map(fold, (p.name, p.display_name or ""))]
    if wanted == ME and (own_voices(reader) or chosen_owner(reader) or not fitting):
        return _require_owner(reader)
    if not (fitting or whole) and (words := plain(wanted).split()):
        fitting = [
            p for p in people if _has_words(p.name, words) or _has_words(p.display_name, words)
        ]
    if len(fitting) == 1:
        return fitting[0]

    def distance(person: PersonRecord) -> float:
        name = fold(f"{person.name} {person.display_name or ''}")
        parts = [name.strip(), *name.split()]
        likeness = max(SequenceMatcher(None, wanted, part).ratio() for part in parts)
        return -(likeness + 1 if wanted in name else likeness)

    nearest = nsmallest(5, fitting or people, key=lambda each: (distance(each), each.name))
    listed = ", ".join(f"{each.name} ({speaker_id_of(each.number)})" for each in nearest)
    problem = "several people are" if fitting else "nobody is"
    advice = (
        f"send the id of one of the nearest: {listed}" if listed else "nobody has been named yet"
    )
    raise NotFoundError(f"{problem} called {quoted(who)}; {advice}", "speaker_not_found")


def _has_words(name: str | None, words: Sequence[str]) -> bool:
    """In a script without spaces, a word is any two characters or more."""
    own = plain(name or "")
    return all(w in own.split() or (len(w) > 1 and is_unspaced(w) and w in own) for w in words)


def chosen_owner(reader: VaultReader) -> PersonRecord | None:
    """Find the person whom `set_owner` named, or who has taken their place in a merge."""
    numbers = list(map(int, read_settings(reader).owners.split()))
    alive = reader.find(PersonRecord, "number", numbers) if numbers else ()
    return min(alive, key=lambda person: numbers.index(person.number), default=None)


def own_voices(reader: VaultReader) -> frozenset[int]:
    """Give the voices of the user, who may be a wearer without a name."""
    owner = _owner(reader)
    voices = voices_of(reader, owner) if isinstance(owner, PersonRecord) else filter(None, [owner])
    return frozenset(voice.number for voice in voices)


def voices_of_id(reader: VaultReader, speaker_id: str) -> frozenset[int]:
    if speaker_id == ME and (own := own_voices(reader)):
        return own
    return frozenset(each.number for each in voices_of(reader, require_person(reader, speaker_id)))


def no_owner() -> NotFoundError:
    return NotFoundError(
        "the vault has not been told which speaker is the user; send their name instead of 'me'",
        "speaker_not_found",
    )


def _owner(reader: VaultReader) -> PersonRecord | VoiceRecord | None:
    if owner := chosen_owner(reader):
        return owner
    wearer = find_one(reader, VoiceRecord, "key", f"key:{WEARER}")
    return wearer and (person_of(reader, wearer) or wearer)


def _require_owner(reader: VaultReader) -> PersonRecord:
    if isinstance(owner := _owner(reader), PersonRecord):
        return owner
    raise no_owner()
