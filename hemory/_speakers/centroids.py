"""Matching an embedding to a voice, by its cosine with each voice's centroid.

A voice's centroid is the sum of its embeddings, each scaled to unit length and then to integers.
Integers add up exactly, so an embedding can be taken out again without a trace, and every backend
links the same labels.

Reading all centroids for every label would be slow, so this process keeps their directions in
memory. The key is the vault's `centroids_version`, a random string that is replaced whenever a
centroid changes. It is random because a count could come round again after a rollback. A match
then costs one `math.dist` for each voice, and no reading. After another process has changed the
vault, its centroids are read again, but only those that differ are worked out again.
"""

import math
import os
import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from threading import RLock

from hemory._storage.interrupts import holding
from hemory._storage.protocols import VaultReader
from hemory._storage.records import CentroidRecord, EmbeddingRecord
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted
from hemory._values.voiceprint import Voiceprint, threshold_of

_SCALE = 2**30
_ROUNDING = 1e-9  # so that a threshold of 1 matches an equal vector
_CACHED_VOICES = 10_000  # in all vaults together, though the latest vault is always kept

Directions = dict[int, tuple[str, tuple[float, ...]]]  # by voice: its model and its unit vector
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
    """Add embeddings to a voice's centroid if `sign` is 1, or take them out of it if it is -1."""
    total = list(total_of(centroid)) if centroid else [0] * len(voiceprints[0].vector)
    for voiceprint in voiceprints:
        scaled = (round(part * _SCALE) for part in _unit(voiceprint.vector))
        total = [so_far + sign * part for so_far, part in zip(total, scaled, strict=True)]
    count = (centroid.embedding_count if centroid else 0) + sign * len(voiceprints)
    return centroid_record(voice, voiceprints[0].model, count, total)


def matching_voice(directions: Directions, voiceprint: Voiceprint) -> int | None:
    """Find the nearest voice of the same model, if it is near enough. The older wins a tie."""
    direction = _unit(voiceprint.vector)
    rivals = [(v, unit) for v, (model, unit) in directions.items() if model == voiceprint.model]
    if not rivals:
        return None
    if len(rivals[0][1]) != len(direction):
        raise InvalidInputError(
            f"a voiceprint of model {quoted(voiceprint.model)} has {len(direction)} numbers, and "
            f"the others have {len(rivals[0][1])}; give each model a name of its own"
        )
    distance, voice = min((math.dist(direction, unit), voice) for voice, unit in rivals)
    cosine = 1 - distance * distance / 2
    return voice if cosine >= threshold_of(voiceprint) - _ROUNDING else None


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


def _unit(vector: Iterable[float]) -> tuple[float, ...]:
    parts = tuple(vector)
    length = math.hypot(*parts) or 1
    return tuple([part / length for part in parts])
