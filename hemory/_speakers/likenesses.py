"""Which voices sound alike, worked out as their centroids change so that asking costs little.

Linking leans to splits, so one person often has several voices. Pairs whose cosine falls a little
short of the threshold are stored, and `suggest_speakers` puts them to the user. A vault from a
release that stored none is compared in full at its next change to speakers.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from heapq import nsmallest
from itertools import pairwise

from attrs import evolve

from hemory._speakers.centroids import Directions, current_directions
from hemory._storage.lookup import by_number, read_settings
from hemory._storage.marks import mark_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import EmbeddingRecord, LabelRecord, LikenessRecord, SettingsRecord
from hemory._values.voiceprint import THRESHOLDS

_SUREST = 1_200
_BANDS = (1_000, 900, 700, 0)  # the least sureness in each
_MOST_PER_VOICE = 8
_WIDEST_MARGIN = 0.15  # below the threshold
_MARGIN_SHARE = 0.6  # of the threshold's distance from 1


def all_likenesses(reader: VaultReader) -> Sequence[LikenessRecord]:
    settings = read_settings(reader)
    if settings.compared_version == settings.centroids_version:
        return reader.all(LikenessRecord)
    directions = current_directions(reader, settings.centroids_version, {})
    return list(_compared(reader, directions, directions, {}))


def likenesses_by_band(reader: VaultReader) -> Iterator[tuple[int, Sequence[LikenessRecord]]]:
    """Give the surest pairs and then ever more, each time with the least sureness among them."""
    settings, found = read_settings(reader), list[LikenessRecord]()
    if not settings.centroids_version or settings.compared_version != settings.centroids_version:
        yield 0, all_likenesses(reader)
        return
    for above, least in pairwise([_SUREST + 1, *_BANDS]):
        found += reader.find(LikenessRecord, "sureness", range(least, above))
        yield least, found


def update_likenesses(
    writer: VaultWriter,
    before: SettingsRecord,
    changed: Collection[int],
    arrived: Iterable[EmbeddingRecord | None],
) -> None:
    """Follow a change to the centroids of some voices, which has just been written."""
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
    return LikenessRecord(mark_of(str(older), str(newer)), older, newer, cosine, sureness)


def _compared(
    reader: VaultReader,
    directions: Directions,
    voices: Collection[int],
    by_model: Mapping[str, float | None],
) -> Iterator[LikenessRecord]:
    """Pair each of the voices with the nearest others. Each pair is measured once."""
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
            if (sureness := 1 + (cosine - threshold) / margin) >= 0:
                yield likeness_record(
                    min(voice, other),
                    max(voice, other),
                    round(cosine * 1000),
                    min(round(sureness * 1000), _SUREST),
                )


def _thresholds(reader: VaultReader, voices: Collection[int]) -> Mapping[int | None, float | None]:
    """A voice's threshold is the one that came with its latest embedding, if one did."""
    labels = reader.find(LabelRecord, "voice", voices) if voices else ()
    latest = {label.voice: label.number for label in labels if label.given == "embedding"}
    embeddings = by_number(reader, EmbeddingRecord, latest.values())
    return {voice: embeddings[label].threshold for voice, label in latest.items()}
