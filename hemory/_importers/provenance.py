"""Knowing a file again, though it carries no id.

A `SourceRecord` holds hashes: of how the file opened, which survives copying and growing; of a few
later pieces, which tell apart files that open alike; and of its path, which tells an edit.
"""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from itertools import chain, count, pairwise
from pathlib import Path
from typing import Any, Generic, TypeVar

from hemory._chats.messages import compact_json
from hemory._storage.lookup import find_one
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import ConversationRecord, RecordingRecord, SourceRecord
from hemory._values.recording import Recording

Stored = TypeVar("Stored", RecordingRecord, ConversationRecord)


class Provenance(Generic[Stored]):
    """Of one recording or conversation in a file."""

    def __init__(
        self,
        writer: VaultWriter,
        kind: type[Stored],
        path: Path,
        opening: str,
        pieces: Sequence[str],
    ) -> None:
        self._writer = writer
        self._kind: type[Stored] = kind
        self._name = "-".join(re.findall(r"\w+", path.stem))[:40].strip("-") or "file"
        self._path = _digest(str(path.resolve()))
        self._opening = _digest(opening)
        self._pieces = pieces
        # Pieces 1, 2, 4, 8, …, but never the last, which may still be growing.
        places = (2**power for power in range(max(0, len(pieces) - 2).bit_length()))
        self._trail = "".join(_digest(pieces[place])[:4] for place in places)

    def candidates(self, *, by_path: bool) -> list[tuple[SourceRecord, Stored, bool]]:
        """What came from this path, latest first, and then from files that run alike.

        Each comes with whether it is from this path.
        """
        paths = [self._path] if by_path else []
        here: Sequence[SourceRecord] = self._writer.find(SourceRecord, "path", paths)
        alike: Sequence[SourceRecord] = [
            source
            for source in self._writer.find(SourceRecord, "opening", [self._opening])
            if source.trail.startswith(self._trail) or self._trail.startswith(source.trail)
        ]
        return [
            (source, stored, source in here)
            for source in dict.fromkeys([*reversed(here), *alike])
            if (stored := find_one(self._writer, self._kind, "number", source.number))
        ]

    def new_id(self) -> str:
        base = f"{self._name}-{_digest(compact_json(self._pieces))[:6]}"
        ids = chain([base], (f"{base}-{number}" for number in count(2)))
        return next(id for id in ids if not self._writer.find(self._kind, "id", [id]))

    def note(self, id: str, *, start_is_guess: bool = False) -> None:
        """Remember that what is stored under this id is now this file's content."""
        (stored,) = self._writer.find(self._kind, "id", [id])
        source = SourceRecord(stored.number, self._opening, self._trail, self._path, start_is_guess)
        self._writer.put([source])


def of_recording(writer: VaultWriter, path: Path, new: Recording) -> Provenance[RecordingRecord]:
    pieces = [f"{line.start} {line.text}" for line in new.lines]
    return Provenance(writer, RecordingRecord, path, pieces[0][:50], pieces)


def of_chat(
    writer: VaultWriter, path: Path, messages: Sequence[Any]
) -> Provenance[ConversationRecord]:
    pieces = list(map(compact_json, messages))
    return Provenance(writer, ConversationRecord, path, pieces[0], pieces)


def is_edit(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether most of the wording is shared, so that this is no other file saved over the first."""
    before, after = _word_pairs(old), _word_pairs(new)
    return 2 * (before & after).total() > max(before.total(), after.total())


def _word_pairs(texts: Sequence[str]) -> Counter[tuple[str, str]]:
    return Counter(pairwise(re.findall(r"[a-z]+|\w", " ".join(texts).lower())))


def _digest(text: str) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]
