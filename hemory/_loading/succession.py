"""Which labels of a replacement take over the voice of a label they replace.

A key, a name or an embedding finds its voice again by itself. A voice of a label's own has only
the label, and labels may trade places when the audio is transcribed again.
"""

from collections.abc import Mapping

from hemory._loading.voices import ABSENT
from hemory._values.instants import to_ms
from hemory._values.recording import Recording, milliseconds
from hemory._values.records import LabelRecord
from hemory._values.voiceprint import Voiceprint


def succession(
    old: Recording, new: Recording, labels: Mapping[str, LabelRecord], own_voices: set[int]
) -> tuple[dict[str, LabelRecord], list[str]]:
    """For new labels, the old label whose voice each takes over. And those that lose theirs."""
    heirs, reset = {}, []
    for label in dict.fromkeys(line.speaker for line in new.lines if line.speaker):
        given, former = new.voiceprints.get(label, ABSENT), labels.get(label)
        if isinstance(given, Voiceprint):
            # Its centroid may have drifted since, but the same embedding is the same voice.
            for twin in (label, *old.voiceprints):
                if old.voiceprints.get(twin) == given:
                    heirs[label] = labels[twin]
                    break
        elif former and former.voice in own_voices and _given_alike(old, new, label):
            if _same_speaker(old, new, label):
                heirs[label] = former
            else:
                reset.append(label)
    return heirs, reset


def _given_alike(old: Recording, new: Recording, label: str) -> bool:
    given = new.voiceprints.get(label, ABSENT)
    if given != old.voiceprints.get(label, ABSENT):
        return False
    return given is not ABSENT or new.names.get(label) in (None, old.names.get(label))


def _same_speaker(old: Recording, new: Recording, label: str) -> bool:
    """More than half of its instants are still its own, or only the start time was corrected."""
    before, after = _instants(old, label), _instants(new, label)
    return 2 * len(before & after) > len(before) or old.lines == new.lines


def _instants(recording: Recording, label: str) -> set[int]:
    origin = to_ms(recording.started_at)
    return {origin + milliseconds(line.start) for line in recording.lines if line.speaker == label}
