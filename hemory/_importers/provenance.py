"""Knowing a file again, though it carries no id.

When something is imported, a few of its traits are hashed, and each hash is stored as a *mark* that
points at it. The traits are its path, its whole content, its content with its start time, and some
of its beginnings. A later import looks up its own traits, and so finds a few candidates without
going through what else the vault holds. The caller then compares those properly.

Content is hashed in two ways. As *pieces* (the lines or messages that were read), it is the same in
any format and in a file of many transcripts. As the file's *text*, it is the same however the
readers understand that text, which can change as a file grows and from release to release.

A mark points at one thing only, the latest that had the trait. That is what keeps the cost flat
when thousands of files share a path or an opening. The same file is always found again. So is one
that has grown, or an earlier state of one, unless a later file opened in just the same way for as
long.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, count, pairwise
from typing import Generic, Literal, TypeVar

from attrs import frozen

from hemory._chats.messages import compact_json
from hemory._importers.first_release import found_by_hashes
from hemory._importers.source import Source
from hemory._storage.lookup import import_records_of
from hemory._storage.marks import digest_of, trait_mark
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import ConversationRecord, MarkRecord, RecordingRecord, SourceRecord

Stored = TypeVar("Stored", bound=RecordingRecord | ConversationRecord)

TextRelation = Literal["same", "grown", "maybe shorter", "other"]


@frozen
class Candidate(Generic[Stored]):
    """Something stored that the file may be, with how the file relates to the one it came from."""

    stored: Stored
    source: SourceRecord
    same_path: bool
    text: TextRelation


class Provenance(Generic[Stored]):
    """The traits of one recording or conversation in a file."""

    def __init__(
        self,
        writer: VaultWriter,
        kind: type[Stored],
        source: Source,
        pieces: Sequence[str],
        *,
        alone: bool,
    ) -> None:
        """In a file that holds others too, the path and the text say nothing about this one."""
        self._writer = writer
        self._kind: type[Stored] = kind
        self._name = "-".join(re.findall(r"\w+", source.path.stem))[:40].strip("-") or "file"
        self._path = digest_of(source.real_path) if alone else None
        self._text = source.text if alone else ""
        self._pieces = pieces
        self._beginnings = _beginnings(pieces)

    def candidates(self, start_ms: int | None, also: Sequence[int] = ()) -> list[Candidate[Stored]]:
        """Find what this may be another state of, the likeliest first. `also` are some numbers."""
        at_path = [self._mark("path", self._path)] if self._path else []
        wholes = [self._exact_mark(start_ms), self._exact_mark(None)]
        wholes += [self._mark("whole", each) for each in reversed(self._beginnings)]
        beginnings = [self._mark("begins", each) for each in self._beginnings]
        texts = self._text_marks()[::-1]
        marks = self._writer.find(MarkRecord, "number", [*at_path, *wholes, *beginnings, *texts])
        found = {mark.number: mark.transcript for mark in marks}

        def pointed_at(marks: Sequence[int]) -> list[int]:
            return [found[mark] for mark in marks if mark in found]

        opening = self._pieces[0][:50] if self._kind is RecordingRecord else self._pieces[0]
        old_at_path, old_alike = found_by_hashes(self._writer, self._path, opening, self._pieces)
        here = pointed_at(at_path) or old_at_path
        likely = dict.fromkeys([*here, *pointed_at(wholes), *old_alike, *also])
        numbers = dict.fromkeys([*likely, *pointed_at([*texts, *reversed(beginnings)])])
        shared_pieces = {found[mark]: n for n, mark in enumerate(beginnings, 1) if mark in found}
        stored = {each.number: each for each in self._writer.find(self._kind, "number", numbers)}
        sources = {each.number: each for each in self._writer.find(SourceRecord, "number", stored)}

        candidates = []
        for number in filter(sources.__contains__, numbers):
            text = self._compare(sources[number], mostly_same=number in pointed_at(texts[:2]))
            runs_alike = self._runs_alike(stored[number], shared_pieces.get(number, 0))
            if number in likely or text != "other" or runs_alike:
                candidates.append(Candidate(stored[number], sources[number], number in here, text))
        return candidates

    def is_as_imported(self, stored: RecordingRecord, pieces: Sequence[str]) -> bool:
        """Whether a recording with these pieces has not been changed by other means since."""
        whole = _beginnings(pieces or [""])[-1]
        marks = [self._exact_mark(start_ms, whole) for start_ms in (stored.started_ms, None)]
        return bool(self._writer.find(MarkRecord, "number", marks))

    def new_id(self) -> str:
        base = f"{self._name}-{digest_of(compact_json(self._pieces))[:6]}"

        def with_suffix(number: int) -> str:
            return base if number == 1 else f"{base}-{number}"

        def is_free(number: int) -> bool:
            return not self._writer.find(self._kind, "id", [with_suffix(number)])

        # The same words may have come on thousands of days, so the suffixes are not tried in turn.
        free = next(2**power for power in count() if is_free(2**power))
        return with_suffix(bisect_left(range(free), True, free // 2 + 1, key=is_free))

    def note(self, id: str, start_ms: int | None = None, *, start_is_guess: bool = False) -> None:
        """Remember that what is stored under this id is now this file's content."""
        (stored,) = self._writer.find(self._kind, "id", [id])
        # Its last piece may still be growing, so the beginning just before that is always marked.
        marked = {*self._marked_lengths(), len(self._pieces) - 1} - {0}
        marks = {
            self._exact_mark(None if start_is_guess else start_ms),
            self._mark("whole", self._beginnings[-1]),
            *(self._mark("begins", self._beginnings[n - 1]) for n in marked),
            *self._text_marks(),
            *([self._mark("path", self._path)] if self._path else []),
        }
        digest = digest_of(self._text) if self._text else ""
        source = SourceRecord(
            stored.number, "", "", "", start_is_guess, len(self._text), digest, self._path or ""
        )
        self._writer.delete(import_records_of(self._writer, stored))
        self._writer.put([source, *(MarkRecord(mark, stored.number) for mark in sorted(marks))])

    def _marked_lengths(self) -> list[int]:
        """The beginnings that get a mark: every short one, and ever fewer of the longer ones."""
        return [n for n in range(1, len(self._pieces)) if n <= 16 or n.bit_count() <= 2]

    def _runs_alike(self, stored: Stored, shared_pieces: int) -> bool:
        """Whether the two are the same for as far as the marks of the shorter one reach."""
        length = stored.line_count if isinstance(stored, RecordingRecord) else stored.message_count
        return shared_pieces >= max(1, min(length - 1, max(self._marked_lengths(), default=0)))

    def _mark(self, trait: str, value: str) -> int:
        return trait_mark(self._kind, trait, value)

    def _exact_mark(self, start_ms: int | None, whole: str | None = None) -> int:
        return self._mark("exact", f"{whole or self._beginnings[-1]} {start_ms}")

    def _text_marks(self) -> list[int]:
        """Mark the first 32, 64, 128 and so on code points of the text, and then all of it."""
        sizes = [2**power for power in range(5, len(self._text).bit_length())]
        return [self._mark("text", self._text[:size]) for size in (*sizes, None) if self._text]

    def _compare(self, source: SourceRecord, *, mostly_same: bool) -> TextRelation:
        if source.size > len(self._text):
            return "maybe shorter" if mostly_same else "other"
        if not source.size or digest_of(self._text[: source.size]) != source.digest:
            return "other"
        return "same" if source.size == len(self._text) else "grown"


def _beginnings(pieces: Sequence[str]) -> list[str]:
    """Hash the first piece, the first two, and so on."""
    return list(accumulate(pieces, lambda so_far, piece: digest_of(so_far + piece), initial=""))[1:]


def is_edit(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether most of the wording is shared, so that this is no other file saved over the first."""
    before, after = _word_pairs(old), _word_pairs(new)
    return 2 * (before & after).total() > max(before.total(), after.total())


def shares_wording(part: Sequence[str], whole: Sequence[str]) -> bool:
    """Whether most of the wording of some texts is in the others."""
    pairs = _word_pairs(part)
    return 2 * (pairs & _word_pairs(whole)).total() > pairs.total()


def _word_pairs(texts: Sequence[str]) -> Counter[tuple[str, str]]:
    return Counter(pairwise(re.findall(r"[a-z]+|\w", " ".join(texts).lower())))
