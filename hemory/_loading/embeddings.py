"""Matching embeddings to voices, by cosine against each voice's centroid.

A centroid is a sum of unit vectors scaled to integers. Taking one out again is therefore exact,
and every backend links alike. Centroids are kept in memory between recordings, under the vault's
`centroids_version`, so a match costs one `math.dist` for each voice and no reading.
"""

import math
import struct
from collections.abc import Iterable, Sequence
from threading import Lock

from hemory._storage.lookup import find_one, read_settings
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.speakers import centroids_changed
from hemory._values.errors import InvalidInputError
from hemory._values.records import CentroidRecord, EmbeddingRecord
from hemory._values.text import quoted
from hemory._values.voiceprint import Voiceprint, threshold_of

_SCALE = 2**30
_ROUNDING = 1e-9  # so that a threshold of 1 matches an equal vector
_CACHED_VAULTS = 4

Directions = dict[int, tuple[str, tuple[float, ...]]]  # by voice: its model and its unit vector

_cache: dict[str, Directions] = {}  # the values are never changed in place
_cache_lock = Lock()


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


def matching_voice(reader: VaultReader, voiceprint: Voiceprint) -> int | None:
    """The nearest voice of the same model, the older on a tie, if it reaches the threshold."""
    direction = _unit(voiceprint.vector)
    rivals = [
        (v, unit) for v, (model, unit) in _directions(reader).items() if model == voiceprint.model
    ]
    if not rivals:
        return None
    if len(rivals[0][1]) != len(direction):
        raise InvalidInputError(
            f"a voiceprint of model {quoted(voiceprint.model)} has {len(direction)} numbers, and "
            f"the others have {len(rivals[0][1])}; give each model a name of its own"
        )
    distance, voice = min((math.dist(direction, unit), voice) for voice, unit in rivals)
    return voice if 1 - distance * distance / 2 >= threshold_of(voiceprint) - _ROUNDING else None


def count_in_voice(reader: VaultReader, voice: int) -> int:
    centroid = find_one(reader, CentroidRecord, "number", voice)
    return centroid.embedding_count if centroid else 0


def add_to_voice(writer: VaultWriter, voice: int, voiceprint: Voiceprint) -> None:
    _adjust(writer, voice, [voiceprint], +1)


def take_from_voice(writer: VaultWriter, voice: int, voiceprints: Sequence[Voiceprint]) -> None:
    _adjust(writer, voice, voiceprints, -1)


def _adjust(writer: VaultWriter, voice: int, voiceprints: Sequence[Voiceprint], sign: int) -> None:
    model, stored = voiceprints[0].model, find_one(writer, CentroidRecord, "number", voice)
    total = list(total_of(stored)) if stored else [0] * len(voiceprints[0].vector)
    for voiceprint in voiceprints:
        scaled = (round(part * _SCALE) for part in _unit(voiceprint.vector))
        total = [so_far + sign * part for so_far, part in zip(total, scaled, strict=True)]
    count = (stored.embedding_count if stored else 0) + sign * len(voiceprints)
    centroid = centroid_record(voice, model, count, total)

    directions = dict(_directions(writer))
    if count > 0:
        writer.put([centroid])
        directions[voice] = (model, _unit(total))
    else:
        writer.delete([centroid])
        directions.pop(voice, None)
    outdated, settings = read_settings(writer).centroids_version, centroids_changed(writer)
    writer.put([settings])
    _remember(settings.centroids_version, directions, outdated)


def _directions(reader: VaultReader) -> Directions:
    version = read_settings(reader).centroids_version
    directions = _cache.get(version)
    if directions is None:
        centroids = reader.all(CentroidRecord)
        directions = {each.number: (each.model, _unit(total_of(each))) for each in centroids}
        _remember(version, directions)
    return directions


def _remember(version: str, directions: Directions, outdated: str = "") -> None:
    with _cache_lock:
        _cache[version] = directions
        _cache.pop(outdated, None)
        while len(_cache) > _CACHED_VAULTS:
            del _cache[next(iter(_cache))]


def _unit(vector: Iterable[float]) -> tuple[float, ...]:
    parts = tuple(vector)
    length = math.hypot(*parts) or 1
    return tuple([part / length for part in parts])
