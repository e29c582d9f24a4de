"""What becomes of a voice as labels join it and leave it, and when its person is deleted.

A voice is removed with its last label, since nothing is left to ask about. The exception is a voice
that someone has named or dismissed, and that a later recording could meet again through its key or
its embeddings. That one stays, so that the decision is not lost.
"""

from collections.abc import Collection, Mapping, Sequence

from attrs import evolve

from hemory._speakers.centroids import (
    adjusted_centroid,
    current_directions,
    matching_voice,
    voiceprint_of,
)
from hemory._speakers.changes import SpeakerChange
from hemory._storage.records import CentroidRecord, EmbeddingRecord, LabelRecord, VoiceRecord
from hemory._values.voiceprint import Voiceprint


def voice_matching(change: SpeakerChange, voiceprint: Voiceprint) -> int | None:
    """Find the voice that an embedding belongs to, among the stored and the planned ones."""
    version = change.numbers.settings.centroids_version
    directions = current_directions(change.reader, version, change.planned(CentroidRecord))
    return matching_voice(directions, voiceprint)


def add_embedding(change: SpeakerChange, voice: int, voiceprint: Voiceprint) -> None:
    centroid = change.get(CentroidRecord, [voice]).get(voice)
    change.put(adjusted_centroid(voice, centroid, [voiceprint], +1))


def remove_labels(change: SpeakerChange, labels: Collection[LabelRecord]) -> None:
    """Delete labels with their embeddings, and tidy up the voices that they leave."""
    embeddings = change.get(EmbeddingRecord, (label.number for label in labels))
    change.delete(*labels, *embeddings.values())
    _leave_voices(change, labels, embeddings, wrong_link=False)


def move_to_voice(change: SpeakerChange, label: LabelRecord, voice: int, *, detached: bool) -> None:
    """Move a label, with its embedding, out of a voice in which it does not belong."""
    change.move_label(evolve(label, voice=voice, detached=detached), label.voice)
    embeddings = change.get(EmbeddingRecord, [label.number])
    for embedding in embeddings.values():
        add_embedding(change, voice, voiceprint_of(embedding))
    _leave_voices(change, [label], embeddings, wrong_link=True)


def remove_if_spent(change: SpeakerChange, voices: Collection[int]) -> None:
    """Remove those of the voices that have no label, unless they are kept for their decision."""
    heard = _voices_with_labels(change, voices)
    silent = change.get(VoiceRecord, (number for number in voices if number not in heard))
    centroids = change.get(CentroidRecord, silent)
    spent = [
        voice
        for number, voice in silent.items()
        if not (_has_decision(voice) and (voice.key or number in centroids))
    ]
    _remove_voices(change, spent)


def _has_decision(voice: VoiceRecord) -> bool:
    return voice.person is not None or voice.dismissed


def clear_decisions(change: SpeakerChange, voices: Sequence[VoiceRecord]) -> None:
    """Make voices unidentified. One without labels was kept only for its decision, so it goes."""
    heard = _voices_with_labels(change, [voice.number for voice in voices])
    change.put(*(evolve(v, person=None, dismissed=False) for v in voices if v.number in heard))
    _remove_voices(change, [voice for voice in voices if voice.number not in heard])


def _leave_voices(
    change: SpeakerChange,
    labels: Collection[LabelRecord],
    embeddings: Mapping[int, EmbeddingRecord],
    *,
    wrong_link: bool,
) -> None:
    """Take the labels' embeddings out of their former voices, and remove voices that are done."""
    leaving: dict[int, list[Voiceprint]] = {label.voice: [] for label in labels if label.voice}
    for label in labels:
        if label.voice and label.number in embeddings:
            leaving[label.voice].append(voiceprint_of(embeddings[label.number]))
    centroids = change.get(CentroidRecord, (number for number in leaving if leaving[number]))
    for number, voice in change.get(VoiceRecord, centroids).items():
        rest = adjusted_centroid(number, centroids[number], leaving[number], -1)
        if rest.embedding_count > 0:
            change.put(rest)
        elif wrong_link or not _has_decision(voice):
            change.delete(centroids[number])
        # Otherwise it keeps its last embeddings, so that it can be recognised again.
    remove_if_spent(change, leaving)


def _remove_voices(change: SpeakerChange, voices: Sequence[VoiceRecord]) -> None:
    change.delete(*voices, *change.get(CentroidRecord, (v.number for v in voices)).values())


def _voices_with_labels(change: SpeakerChange, voices: Collection[int]) -> set[int | None]:
    """Those of the voices that would still have a label after the change."""
    planned = change.planned(LabelRecord)
    # If a voice has more labels than the change touches, one of them is sure to stay.
    stored = change.reader.some_labels(voices, len(planned) + 1) if voices else ()
    staying = [label for label in stored if label.number not in planned]
    return {label.voice for label in (*staying, *filter(None, planned.values()))}
