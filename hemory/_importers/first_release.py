"""Knowing a file again that release 0.1.0 stored, even if it is read another way now.

That release kept hashes of a file's path and of some lines as it read them. The lines are no help
once the reading has changed, and the path is none for a copy. So the first import into a vault also
marks each of that release's recordings with a few of its phrases. They are the phrases whose hashes
are lowest, so any other reading of the same speech has most of them among its own lowest.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest
from itertools import chain
from typing import Literal

from attrs import evolve

from hemory._storage.lookup import read_settings
from hemory._storage.marks import digest_of, mark_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import MarkRecord, RecordingRecord, SourceRecord
from hemory._values.recording import Recording

_PHRASE_WORDS = 4
_MARKED, _LOOKED_UP = 16, 64  # phrases
_WORD = re.compile(r"[a-z]+|[^\W\d_]")
_BREAK = re.compile(r"[.!?:\]\n。！？：]")


def found_by_hashes(
    reader: VaultReader, path: str | None, opening: str, pieces: Sequence[str]
) -> tuple[list[int], list[int]]:
    """Give what was imported from this path, and what has the same pieces 0, 1, 2, 4, 8…"""
    here = reader.find(SourceRecord, "path", [path] if path else [])
    places = (2**power for power in range(max(0, len(pieces) - 2).bit_length()))
    trail = "".join(digest_of(pieces[place])[:4] for place in places)
    alike = [
        source.number
        for source in reader.find(SourceRecord, "opening", [digest_of(opening)])
        if source.trail.startswith(trail) or trail.startswith(source.trail)
    ]
    return [source.number for source in here[-1:]], alike


def found_by_phrases(writer: VaultWriter, texts: Sequence[str]) -> list[int]:
    """Give that release's recordings that share phrases with these lines, the likeliest first."""
    settings = read_settings(writer)
    if settings.first_release_imports is None:
        numbers = [source.number for source in writer.all(SourceRecord) if source.opening]
        recordings = writer.find(RecordingRecord, "number", numbers)
        for recording in recordings:
            lines = [line.text for line in writer.recording_lines(recording.number, 0)]
            writer.put(MarkRecord(mark, recording.number) for mark in _marks(lines, _MARKED))
        writer.put([settings := evolve(settings, first_release_imports=len(recordings))])
    if not settings.first_release_imports:
        return []
    found = Counter(
        each.transcript for each in writer.find(MarkRecord, "number", _marks(texts, _LOOKED_UP))
    )
    return [number for number, _ in found.most_common(5)]


def likeness(stored: Recording, new: Sequence[str], file: str) -> Literal["same", "close"] | None:
    """Say whether stored lines can be another reading of a file, or of an earlier state of it."""
    old = [line.text for line in stored.lines]
    old_words, new_words = _words(old), _words(new)
    old_phrases, new_phrases = set(_phrases(old)), set(_phrases(new))
    in_file = new_phrases.union(_phrases([file.replace("\n", " ")]), _phrases([file]))
    if 2 * len(old_phrases & in_file) <= len(old_phrases):
        return None
    has_nothing_new = new_words <= old_words | _words(stored.names.values())
    if has_nothing_new and old_words <= new_words | _words([file]):
        return "same"
    return "close" if len(old_phrases & in_file) >= 0.9 * len(old_phrases) > 20 else None


def _words(texts: Iterable[str]) -> set[str]:
    return set(_WORD.findall(" ".join(texts).lower()))


def _marks(texts: Iterable[str], count: int) -> list[int]:
    return nsmallest(count, {mark_of("phrase", *phrase) for phrase in _phrases(texts)})


def _phrases(texts: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """Phrases stay inside sentences, since readings differ in where lines and names begin."""
    for sentence in chain.from_iterable(map(_BREAK.split, texts)):
        words = _WORD.findall(sentence.lower())
        for start in range(max(len(words) - _PHRASE_WORDS + 1, bool(words))):
            yield tuple(words[start : start + _PHRASE_WORDS])
