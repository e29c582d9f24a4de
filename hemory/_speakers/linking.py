"""Linking a recording's speaker labels to voices, and those voices to people.

A label, such as `speaker_1`, marks a speaker within one recording. A voice groups the labels of one
speaker across recordings. To identify a voice is to assign it to a person.

What a recording's `voiceprints` says about a label decides its voice:

- A string is a key. Every label with that key, in any recording, has the same voice.
- A `Voiceprint` joins the voice whose embeddings it matches, or starts a new one.
- None means no voice at all.
- A label that is not mentioned uses its name in the recording's `names` as a kind of key. If it has
  no name either, it gets a new voice with no key.

If `names` has the label, its voice is then assigned to the person with that name, unless the voice
has ever been identified, or dismissed (set aside by the user).

When a recording is replaced, a label with a key, a name or an embedding is linked by the same
rules. Any other label can find its old voice only by the label's text. But `speaker_1` and
`speaker_2` can swap when the same audio is transcribed again, which would attribute lines to the
wrong person. So such a label keeps its voice only if its lines start at mostly the same times as
before (`labels_that_carry_over`).

An embedding may come *late*, for a label that has a voice already. That never costs a name or a
dismissal, and never merges two people (`Linker._voice_with_late_embedding`).
"""

from bisect import bisect_left
from collections.abc import Mapping
from operator import attrgetter
from types import EllipsisType

from attrs import evolve

from hemory._core.arguments import speaker_id_of
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import to_ms
from hemory._core.recording import GivenVoiceprint, Recording, Voiceprint, milliseconds
from hemory._core.text import fold
from hemory._speakers.changes import SpeakerChange, add_embedding, leave_voices, voice_matching
from hemory._speakers.embeddings import embedding_record, sound_alike
from hemory._speakers.journal import share_history
from hemory._speakers.lookup import people_by_name
from hemory._storage.records import (
    CentroidRecord,
    EmbeddingRecord,
    LabelRecord,
    PersonRecord,
    VoiceRecord,
)

ABSENT = ...  # a label that `voiceprints` does not mention, which differs from one set to None
Given = GivenVoiceprint | EllipsisType
_SHIFT_MS = 250


def labels_as_they_first_speak(recording: Recording) -> list[str]:
    in_time = sorted(recording.lines, key=attrgetter("start"))
    return [label for label in dict.fromkeys(map(attrgetter("speaker"), in_time)) if label]


def new_label(
    change: SpeakerChange, number: int, recording: int, label: str, given: Given
) -> LabelRecord:
    """Make a label that has no voice or name yet. Add its embedding, if any, to `change`."""
    if isinstance(given, Voiceprint):
        change.put(embedding_record(number, given))
        return LabelRecord(number, recording, label, None, "embedding", None, None)
    if isinstance(given, str):
        return LabelRecord(number, recording, label, None, "key", given, None)
    kind = "absent" if given is ABSENT else "none"
    return LabelRecord(number, recording, label, None, kind, None, None)


class Linker:
    """Adds one recording's labels, voices and people to a `SpeakerChange`, to be written later.

    It collects `people_created` and `names_not_applied` for the `LoadReport`.

    The stored voices and people that match the recording's keys and names are fetched together at
    the start, so the number of calls to the backend does not grow with the number of either.
    """

    def __init__(self, change: SpeakerChange, recording: int, content: Recording) -> None:
        self._change = change
        self._recording = recording
        self._content = content
        keys = set(filter(None, map(self._key_of, [*content.voiceprints, *content.names])))
        keyed = change.reader.find(VoiceRecord, "key", keys) if keys else ()
        self._voices = {voice.number: voice for voice in keyed}
        self._voices_by_key = {voice.key: voice.number for voice in keyed}
        self._people = people_by_name(change.reader, content.names.values())
        self.people_created: list[str] = []
        self.names_not_applied: dict[str, str] = {}

    def link(self, label: str, predecessor: LabelRecord | None = None) -> LabelRecord:
        """Plan a new label. In a replacement, it takes over the voice of its `predecessor`."""
        record = self._with_voice(self._change.numbers.take(), label, predecessor)
        self._change.put(record)
        return self.name(record)

    def link_late(self, stored: LabelRecord) -> LabelRecord:
        """Plan the voice of a label whose lines were stored before it had this voiceprint."""
        outdated = self._change.get(EmbeddingRecord, [stored.number])
        record = self._with_voice(stored.number, stored.label, stored if stored.voice else None)
        record = evolve(record, name=stored.name)
        if record.voice == stored.voice:
            self._change.put(record)
        else:
            self._change.move_label(record, stored.voice)
        leave_voices(self._change, [stored], outdated, wrong_link=False)
        return self.name(record)

    def name(self, label: LabelRecord) -> LabelRecord:
        """Assign the label's voice to the named person, if it was never assigned or dismissed."""
        name = self._content.names.get(label.label)
        if name is None:
            return label
        if label.voice is None:
            raise InvalidInputError(
                f"names has {label.label}, which has no voiceprint and so no voice to name"
            )
        voice, person = self._voice(label.voice), self._people.get(fold(name))
        # A detached label was moved to a new voice because it had been linked to the wrong one.
        # Applying its old name to the new voice would repeat that mistake.
        came_with_wrong_link = label.detached and fold(label.name or "") == fold(name)
        if not (voice.ever_decided or came_with_wrong_link):
            person = person or self._new_person(name)
            self._voices[voice.number] = self._change.identify(voice, person)
        elif person is None or person.number != voice.person:
            self.names_not_applied[label.label] = name
        if label.name != name:
            label = evolve(label, name=name)
            self._change.put(label)
        return label

    def _with_voice(self, number: int, label: str, predecessor: LabelRecord | None) -> LabelRecord:
        given = self._content.voiceprints.get(label, ABSENT)
        record = new_label(self._change, number, self._recording, label, given)
        if predecessor:
            name = predecessor.name if label in self._content.names else None
            voice = predecessor.voice
            if isinstance(given, Voiceprint):
                voice = self._voice_with_late_embedding(label, given, predecessor)
            record = evolve(record, voice=voice, detached=predecessor.detached, name=name)
        elif given is not None:
            record = evolve(record, voice=self._find_or_make_voice(label, given))
        if isinstance(given, Voiceprint) and record.voice:
            add_embedding(self._change, record.voice, given)
        return record

    def _voice_with_late_embedding(self, label: str, given: Voiceprint, former: LabelRecord) -> int:
        """Choose the voice of a label that had the voice of `former`, and now has this embedding.

        If the user or a key has settled who it is, the sound does not overrule that. Where it
        sounds like somebody else, `suggest_speakers` will say so.
        """
        assert former.voice
        voice, match = self._voice(former.voice), self._matching(label, given)
        centroid = self._change.get(CentroidRecord, [voice.number]).get(voice.number)
        if centroid and centroid.model == given.model:
            return voice.number  # a link that was made stays
        if match and not (voice.ever_decided or voice.key or former.detached):
            return match
        if not centroid or (voice.key and not voice.ever_decided):
            return voice.number
        # A voice is recognised by one model. So the decision goes on in a voice of the new model,
        # and the old voice stays for the recordings that come with the old one.
        decision = _decision_on(voice)
        if match and any(decision) and _decision_on(self._voice(match)) == decision:
            return match
        successor = evolve(voice, number=self._change.numbers.take(), key=None)
        self._change.put(successor)
        share_history(self._change, voice.number, successor.number)
        return successor.number

    def _matching(self, label: str, given: Voiceprint) -> int | None:
        companions = (
            each for other, each in embeddings_in(self._content).items() if other != label
        )
        return voice_matching(self._change, given, companions)

    def _find_or_make_voice(self, label: str, given: Given) -> int:
        key = self._key_of(label)
        if isinstance(given, Voiceprint):
            known = self._matching(label, given)
        else:
            known = self._voices_by_key.get(key) if key else None
        if known:
            return known
        voice = self._change.new_voice(key)
        self._voices[voice.number], self._voices_by_key[key] = voice, voice.number
        return voice.number

    def _key_of(self, label: str) -> str | None:
        """The key under which every recording finds this label's voice, if it has one."""
        given = self._content.voiceprints.get(label, ABSENT)
        if isinstance(given, str):
            return f"key:{given}"
        name = self._content.names.get(label)
        return f"name:{fold(name)}" if name and given is ABSENT else None

    def _voice(self, number: int) -> VoiceRecord:
        return self._voices.get(number) or self._change.get(VoiceRecord, [number])[number]

    def _new_person(self, name: str) -> PersonRecord:
        person = self._people[fold(name)] = self._change.new_person(name)
        self.people_created.append(speaker_id_of(person.number))
        return person


def _decision_on(voice: VoiceRecord) -> tuple[int | None, bool]:
    return voice.person, voice.dismissed


def embeddings_in(recording: Recording) -> dict[str, Voiceprint]:
    return {k: each for k, each in recording.voiceprints.items() if isinstance(each, Voiceprint)}


# Matching the labels of two versions of one recording.


def labels_that_carry_over(
    old: Recording, new: Recording, labels: Mapping[str, LabelRecord], own_voices: set[int]
) -> tuple[dict[str, LabelRecord], list[str]]:
    """Match the labels of a replacement with the stored `labels` that they replace.

    `own_voices` are the voices that have no key. Returns a dict from new labels to the stored
    labels whose voices they take over, and a list of the labels that lose one of `own_voices`
    because they now seem to be another speaker.
    """
    predecessors, reset = {}, []
    for label in dict.fromkeys(line.speaker for line in new.lines if line.speaker):
        given, former = new.voiceprints.get(label, ABSENT), labels.get(label)
        if isinstance(given, Voiceprint):
            earlier = _earlier_label_with_embedding(old, new, label, given)
            if earlier and labels[earlier].voice:
                predecessors[label] = labels[earlier]
            elif former and former.voice and former.given != "embedding":
                reset.append(label)
        elif former and former.voice in own_voices and _given_alike(old, new, label):
            if _same_speaker(old, label, new, label):
                predecessors[label] = former
            else:
                reset.append(label)
    return predecessors, reset


def _earlier_label_with_embedding(
    old: Recording, new: Recording, label: str, given: Voiceprint
) -> str | None:
    """Find the old label whose voice goes to a label that now has an embedding."""
    stored = embeddings_in(old)
    # An identical embedding keeps its old voice, even if that voice's centroid (the mean of its
    # embeddings) has since moved too far to match it.
    for twin in (label, *stored):
        if stored.get(twin) == given:
            return twin
    earlier = _earlier_label(old, new, label)
    before = stored.get(earlier or "")
    is_contradicted = before and before.model == given.model and not sound_alike(before, given)
    return None if is_contradicted else earlier


def with_embeddings_kept(old: Recording, new: Recording) -> Recording:
    """Give each label that a replacement says nothing about the embedding that its speaker had.

    A transcript's file does not have the embeddings that were computed from its sound.
    """
    stored = embeddings_in(old)
    kept = {
        label: stored[earlier]
        for label in (labels_as_they_first_speak(new) if stored else ())
        if label not in new.voiceprints and (earlier := _earlier_label(old, new, label)) in stored
    }
    return evolve(new, voiceprints={**new.voiceprints, **kept}) if kept else new


def embeddings_gained(old: Recording, new: Recording) -> dict[str, Voiceprint]:
    """Give the embeddings in `new` of the speakers who have none in `old`, by their old label."""
    stored = embeddings_in(old)
    return {
        earlier: given
        for label, given in embeddings_in(new).items()
        if (earlier := _earlier_label(old, new, label)) and earlier not in stored
    }


def _earlier_label(old: Recording, new: Recording, label: str) -> str | None:
    """Find the one old label that spoke when this one does, unless this one has another name."""
    labels = labels_as_they_first_speak(old)
    same = [k for k in labels if _same_speaker(old, k, new, label)]
    same = same or [k for k in labels if _speaks_at_nearly_the_same_times(old, k, new, label)]
    if label in same:
        same = [label]
    if len(same) == 1 and new.names.get(label) in (None, old.names.get(same[0])):
        return same[0]
    return None


def _given_alike(old: Recording, new: Recording, label: str) -> bool:
    """Whether the label's voiceprint is unchanged and, if it is `ABSENT`, there is no new name."""
    given = new.voiceprints.get(label, ABSENT)
    if given != old.voiceprints.get(label, ABSENT):
        return False
    return given is not ABSENT or new.names.get(label) in (None, old.names.get(label))


def _same_speaker(old: Recording, old_label: str, new: Recording, label: str) -> bool:
    """Whether `label` has over half of the old one's start times, or no new or edited line."""
    before, after = _instants(old, old_label), _instants(new, label)
    return 2 * len(before & after) > len(before) or _lines(new, label) <= _lines(old, old_label)


def _speaks_at_nearly_the_same_times(
    old: Recording, old_label: str, new: Recording, label: str
) -> bool:
    """Whether `label` has the nearest line to over half of the old one's, within `_SHIFT_MS`.

    To get embeddings people run their recogniser again, and it then moves each line a little.
    """
    origin, before, kept = to_ms(new.started_at), _instants(old, old_label), 0
    starts = sorted((origin + milliseconds(line.start), line.speaker or "") for line in new.lines)
    for ms in before:
        at = bisect_left(starts, (ms, ""))
        neighbours = starts[max(0, at - 1) : at + 1]
        distance, speaker = min((abs(start - ms), who) for start, who in neighbours)
        kept += distance <= _SHIFT_MS and speaker == label
    return 2 * kept > len(before)


def _lines(recording: Recording, label: str) -> set[tuple[float, str]]:
    return {(line.start, line.text) for line in recording.lines if line.speaker == label}


def _instants(recording: Recording, label: str) -> set[int]:
    origin = to_ms(recording.started_at)
    return {origin + milliseconds(line.start) for line in recording.lines if line.speaker == label}
