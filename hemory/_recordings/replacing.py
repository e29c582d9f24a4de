"""Deciding which labels keep their voice when a recording is replaced.

A key, a name or an embedding finds its voice again by itself. But a voice that has none of those
hangs on its label alone, and labels can trade places when the same audio is transcribed again: last
time's `speaker_1` may be this time's `speaker_2`. Carrying a name across blindly would put words
into the wrong mouth. So such a label keeps its voice only if it still speaks when it used to.
"""

from collections.abc import Mapping

from hemory._speakers.linking import ABSENT
from hemory._storage.records import LabelRecord
from hemory._values.instants import to_ms
from hemory._values.recording import Recording, milliseconds
from hemory._values.voiceprint import Voiceprint


def labels_that_carry_over(
    old: Recording, new: Recording, labels: Mapping[str, LabelRecord], own_voices: set[int]
) -> tuple[dict[str, LabelRecord], list[str]]:
    """Match the labels of a replacement with the stored `labels` that they replace.

    `own_voices` are the voices that have no key. The result has, for some new labels, the stored
    label whose voice each takes over. It also lists the labels that had to give up such a voice.
    """
    predecessors, reset = {}, []
    for label in dict.fromkeys(line.speaker for line in new.lines if line.speaker):
        given, former = new.voiceprints.get(label, ABSENT), labels.get(label)
        if isinstance(given, Voiceprint):
            # Its centroid may have drifted since, but the same embedding is the same voice.
            for twin in (label, *old.voiceprints):
                if old.voiceprints.get(twin) == given:
                    predecessors[label] = labels[twin]
                    break
        elif former and former.voice in own_voices and _given_alike(old, new, label):
            if _same_speaker(old, new, label):
                predecessors[label] = former
            else:
                reset.append(label)
    return predecessors, reset


def _given_alike(old: Recording, new: Recording, label: str) -> bool:
    """Whether the label comes with the same voiceprint as before, and with no other name."""
    given = new.voiceprints.get(label, ABSENT)
    if given != old.voiceprints.get(label, ABSENT):
        return False
    return given is not ABSENT or new.names.get(label) in (None, old.names.get(label))


def _same_speaker(old: Recording, new: Recording, label: str) -> bool:
    """Whether the label kept more than half of its instants, or has only lines of its own."""
    before, after = _instants(old, label), _instants(new, label)
    return 2 * len(before & after) > len(before) or _lines(new, label) <= _lines(old, label)


def _lines(recording: Recording, label: str) -> set[tuple[float, str]]:
    return {(line.start, line.text) for line in recording.lines if line.speaker == label}


def _instants(recording: Recording, label: str) -> set[int]:
    origin = to_ms(recording.started_at)
    return {origin + milliseconds(line.start) for line in recording.lines if line.speaker == label}
