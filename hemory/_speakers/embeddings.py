"""Matching a speaker embedding to a voice, and finding the voices that sound alike.

A *label*, such as `speaker_1`, is a speaker within one recording, and may come with an embedding.
A *voice* is one speaker across recordings, to which labels are linked.

A voice's *centroid* is the sum of its embeddings, each scaled to unit length and then to integers.
Integers add up exactly, so an embedding can be taken out again without a trace, and every backend
links the same labels. An embedding joins the voice whose centroid has the highest cosine with it,
if that reaches the model's threshold and stands out from how alike strangers sound
(`_cosine_needed`).

Reading all centroids for every label would be slow, so this process caches their *directions* (unit
vectors). The key is the vault's `centroids_version`, a random string that is replaced whenever a
centroid changes. A counter would not do, since a value could recur after a rollback.

Linking would rather split one person into several voices than join two people. So pairs of voices
whose cosine is above the threshold or a little short of it are stored as `LikenessRecord`s, and
`suggest_speakers` shows them as possible matches. They are updated whenever a centroid changes.
"""

import math
import os
import struct
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from heapq import nsmallest
from itertools import pairwise
from statistics import median
from threading import RLock

from attrs import evolve

from hemory._core.errors import InvalidInputError
from hemory._core.recording import THRESHOLDS, Voiceprint, threshold_of
from hemory._core.system import holding
from hemory._core.text import quoted
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import by_number, hash_key, read_settings
from hemory._storage.records import (
    CentroidRecord,
    EmbeddingRecord,
    LabelRecord,
    LikenessRecord,
    SettingsRecord,
)

_SCALE = 2**30  # a unit vector's parts become integers up to this
_ROUNDING = 1e-9  # so that a threshold of 1 matches an equal vector
# The lead that a match needs over its best rival, as a share of the threshold's distance from 1.
_LEAD_SHARE = 0.4
_CACHED_VOICES = 10_000  # over all vaults; the most recently used vault is never evicted

Direction = tuple[float, ...]  # a unit vector
Directions = dict[int, tuple[str, Direction]]  # by voice: its model and its direction
Changed = Mapping[int, CentroidRecord | None]  # by voice: its new centroid, or None if it has gone

_cache: dict[str, Directions] = {}  # the values are never changed in place
_cache_lock = RLock()


def embedding_record(label: int, voiceprint: Voiceprint) -> EmbeddingRecord:
    vector = struct.pack(f"<{len(voiceprint.vector)}d", *voiceprint.vector)
    return EmbeddingRecord(label, voiceprint.model, voiceprint.threshold, vector)


def voiceprint_of(embedding: EmbeddingRecord) -> Voiceprint:
    vector = struct.unpack(f"<{len(embedding.vector) // 8}d", embedding.vector)
    return Voiceprint(vector, embedding.model, embedding.threshold)


def centroid_record(voice: int, model: str, count: int, total: Sequence[int]) -> CentroidRecord:
    return CentroidRecord(voice, model, count, struct.pack(f"<{len(total)}q", *total))


def total_of(centroid: CentroidRecord) -> tuple[int, ...]:
    return struct.unpack(f"<{len(centroid.total) // 8}q", centroid.total)


def adjusted_centroid(
    voice: int, centroid: CentroidRecord | None, voiceprints: Sequence[Voiceprint], sign: int
) -> CentroidRecord:
    """Add embeddings to a voice's centroid if `sign` is 1, or take them out of it if it is -1.

    A centroid has one model, and the embeddings of any other are left out.
    """
    model = (centroid or voiceprints[0]).model
    voiceprints = [each for each in voiceprints if each.model == model]
    total = list(total_of(centroid)) if centroid else [0] * len(voiceprints[0].vector)
    for voiceprint in voiceprints:
        scaled = (round(part * _SCALE) for part in _unit(voiceprint.vector))
        total = [so_far + sign * part for so_far, part in zip(total, scaled, strict=True)]
    count = (centroid.embedding_count if centroid else 0) + sign * len(voiceprints)
    return centroid_record(voice, model, count, total)


def matching_voice(
    directions: Directions,
    voiceprint: Voiceprint,
    companions: Iterable[Voiceprint],
    voices_of_same_person: Callable[[int], Collection[int]],
) -> int | None:
    """Find the nearest voice of the same model, if it is a clear match. The older wins a tie.

    `companions` are the embeddings of the other labels in the recording.
    """
    direction, threshold = _unit(voiceprint.vector), threshold_of(voiceprint)
    voices = {v: unit for v, (model, unit) in directions.items() if model == voiceprint.model}
    if not voices:
        return None
    if (length := len(next(iter(voices.values())))) != len(direction):
        raise InvalidInputError(
            f"a voiceprint of model {quoted(voiceprint.model)} has {len(direction)} numbers, and "
            f"the others have {length}; give each model a name of its own"
        )
    _, nearest = min((math.dist(direction, unit), voice) for voice, unit in voices.items())
    cosine = _cosine(direction, voices[nearest]) + _ROUNDING
    if cosine < threshold:
        return None
    own = {nearest, *voices_of_same_person(nearest)}
    others = [unit for voice, unit in voices.items() if voice not in own]
    present = [
        _unit(each.vector)
        for each in companions
        if each.model == voiceprint.model and len(each.vector) == length
    ]
    needed = _cosine_needed(direction, voices[nearest], others, present, threshold)
    return nearest if cosine >= needed else None


def _cosine_needed(
    label: Direction,
    voice: Direction,
    other_voices: Sequence[Direction],
    companions: Sequence[Direction],
    threshold: float,
) -> float:
    """Give the cosine that a label needs to join a voice, judging by how alike strangers sound.

    A shared room or telephone line makes strangers alike, so a threshold alone would join them.
    A *rival* is another voice, or another label of the recording (a *companion*), that does not
    itself sound like the voice. One that does may be the same speaker, split in two. Companions
    matter most in a new vault: it has few voices, and the companions share its sound.
    """
    lead = _LEAD_SHARE * (1 - threshold)
    strangers = [_cosine(label, each) for each in other_voices if _cosine(voice, each) < threshold]
    needed = [threshold]
    for companion in companions:
        if (with_voice := _cosine(voice, companion)) < threshold:
            strangers += [with_voice, _cosine(label, companion)]
        else:
            # Two labels claim one voice, though the diarizer heard two people. It is mostly right,
            # so overruling it takes more than the threshold.
            needed.append(threshold + lead)
    if strangers:
        needed.append(max(strangers) + lead)
        # A few rivals may all be far off by chance. Their median still shows how alike this room
        # or line makes strangers, so a match must be at least halfway from that to 1.
        needed.append((median(strangers) + 1) / 2)
    return max(needed)


def _cosine(one: Direction, other: Direction) -> float:
    return 1 - math.dist(one, other) ** 2 / 2  # far quicker than a dot product in Python


def sound_alike(one: Voiceprint, other: Voiceprint) -> bool:
    """Whether two embeddings can be compared, and reach the threshold of the second."""
    if (one.model, len(one.vector)) != (other.model, len(other.vector)):
        return False
    return _cosine(_unit(one.vector), _unit(other.vector)) + _ROUNDING >= threshold_of(other)


def current_directions(reader: VaultReader, version: str, changed: Changed) -> Directions:
    """The directions of the stored centroids, as they would be after the changes."""
    stored = _cache.get(version)
    if stored is None:
        stored = _with_changes({}, {each.number: each for each in reader.all(CentroidRecord)})
    _remember(version, stored)
    return _with_changes(stored, changed)


def next_version(version: str, changed: Changed) -> str:
    """Make the version that follows these changes, and carry the cached directions over to it."""
    following = os.urandom(12).hex()
    with holding(_cache_lock):
        outdated = _cache.pop(version, None)
    if outdated is not None:
        _remember(following, _with_changes(outdated, changed))
    return following


def _with_changes(directions: Directions, changed: Changed) -> Directions:
    result = dict(directions)
    for voice, centroid in changed.items():
        if centroid:
            result[voice] = (centroid.model, _direction(centroid.total))
        else:
            result.pop(voice, None)
    return result


def _remember(version: str, directions: Directions) -> None:
    with holding(_cache_lock):
        _cache.pop(version, None)
        _cache[version] = directions  # the last is the most recently used
        excess = sum(len(each) + 1 for each in _cache.values()) - _CACHED_VOICES
        while excess > 0 and len(_cache) > 1:
            excess -= len(_cache.pop(next(iter(_cache)))) + 1


@lru_cache(maxsize=_CACHED_VOICES // 2)
def _direction(total: bytes) -> tuple[float, ...]:
    return _unit(struct.unpack(f"<{len(total) // 8}q", total))


def _unit(vector: Sequence[float]) -> Direction:
    length = math.hypot(*vector) or 1
    return tuple([part / length for part in vector])


# Pairs of similar voices.

# A pair is stored only if its cosine is at least the threshold minus a *margin*. Its confidence
# (`sureness`) is 0 at that lowest cosine, 1,000 at the threshold, and 1,200 at a cosine of 1.
_MOST_CONFIDENCE = 1_200
_BANDS = (1_000, 900, 700, 0)  # the least confidence in each batch that is read
_MOST_PER_VOICE = 8
_WIDEST_MARGIN = 0.15  # below the threshold
_MARGIN_SHARE = 0.6  # but the margin is at most this share of the threshold's distance from 1


def all_likenesses(reader: VaultReader) -> Sequence[LikenessRecord]:
    """Give every pair of similar voices.

    If the stored pairs are out of date, compute the pairs from the centroids instead.
    """
    settings = read_settings(reader)
    if settings.compared_version == settings.centroids_version:
        return reader.all(LikenessRecord)
    directions = current_directions(reader, settings.centroids_version, {})
    return list(_compared(reader, directions, directions, {}))


def likenesses_by_band(reader: VaultReader) -> Iterator[tuple[int, Sequence[LikenessRecord]]]:
    """Yield each confidence in `_BANDS`, highest first, with all pairs at least that confident.

    A caller that has enough for a page stops early, and the less confident pairs are never read.
    """
    settings, found = read_settings(reader), list[LikenessRecord]()
    if not settings.centroids_version or settings.compared_version != settings.centroids_version:
        yield 0, all_likenesses(reader)
        return
    for above, least in pairwise([_MOST_CONFIDENCE + 1, *_BANDS]):
        found += reader.find(LikenessRecord, "sureness", range(least, above))
        yield least, found


def update_likenesses(
    writer: VaultWriter,
    before: SettingsRecord,
    changed: Collection[int],
    arrived: Iterable[EmbeddingRecord | None],
) -> None:
    """Compare again the voices whose centroids have just `changed`, and store their similar pairs.

    `before` are the settings before the change. If the pairs were out of date even then, as in a
    vault of file format 1, all voices are compared. The new embeddings, `arrived`, give the
    threshold for their model.
    """
    settings = read_settings(writer)
    directions = current_directions(writer, settings.centroids_version, {})
    if before.compared_version == before.centroids_version:
        stale = [
            each
            for side in ("older", "newer")
            for each in writer.find(LikenessRecord, side, changed)
        ]
    else:
        stale, changed = list(writer.all(LikenessRecord)), directions
    writer.delete(stale)
    thresholds = {each.model: each.threshold for each in arrived if each}
    compared = evolve(settings, compared_version=settings.centroids_version)
    writer.put([compared, *_compared(writer, directions, changed, thresholds)])


def likeness_record(older: int, newer: int, cosine: int, sureness: int) -> LikenessRecord:
    return LikenessRecord(hash_key(str(older), str(newer)), older, newer, cosine, sureness)


def _compared(
    reader: VaultReader,
    directions: Directions,
    voices: Collection[int],
    by_model: Mapping[str, float | None],
) -> Iterator[LikenessRecord]:
    """Pair each of the `voices` with its nearest others.

    `by_model` maps a model to a threshold, which overrides those of its stored embeddings.
    """
    others = dict(directions)
    thresholds = _thresholds(
        reader, [v for v in voices if v in others and others[v][0] not in by_model]
    )
    for voice in sorted(voices, reverse=True):
        if voice not in others:
            continue
        model, direction = others.pop(voice)
        threshold = by_model.get(model) or thresholds.get(voice) or THRESHOLDS.get(model, 1.0)
        margin = min(_WIDEST_MARGIN, _MARGIN_SHARE * (1 - threshold)) or 1e-6
        distances = [
            (math.dist(direction, unit), other)
            for other, (its_model, unit) in others.items()
            if its_model == model
        ]
        for distance, other in nsmallest(_MOST_PER_VOICE, distances):
            cosine = 1 - distance * distance / 2
            if cosine >= threshold - margin:
                sides = min(voice, other), max(voice, other)
                confidence = _confidence(cosine, threshold, margin)
                yield likeness_record(*sides, round(cosine * 1000), confidence)


def _confidence(cosine: float, threshold: float, margin: float) -> int:
    """Rise all the way to a cosine of 1, so that the best suggestions do not tie."""
    if cosine <= threshold:
        return round(1000 * (1 + (cosine - threshold) / margin))
    return 1000 + round((_MOST_CONFIDENCE - 1000) * (cosine - threshold) / (1 - threshold))


def _thresholds(reader: VaultReader, voices: Collection[int]) -> Mapping[int | None, float | None]:
    """Give each voice the threshold that came with its latest embedding, if one did."""
    labels = reader.find(LabelRecord, "voice", voices) if voices else ()
    latest = {label.voice: label.number for label in labels if label.given == "embedding"}
    embeddings = by_number(reader, EmbeddingRecord, latest.values())
    return {voice: embeddings[label].threshold for voice, label in latest.items()}
