"""Remembering that a transcript was corrected, so that its file does not undo that.

The usual hashes by which a file is known again cover its words, and would let an erased word be
guessed back. So the first correction replaces them with hashes of what has no words: the file's
path, the transcript's id if the file gives it, and its *outline*, which is the time or role and the
length of each item. `hemory._importers.corrected` uses those to know the file again.
"""

from collections.abc import Collection, Sequence

from attrs import evolve

from hemory._chats.messages import message_text
from hemory._storage.lookup import find_one
from hemory._storage.marks import digest_of, trait_mark
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import (
    CorrectionRecord,
    MarkRecord,
    RecordingRecord,
    SourceRecord,
    TranscriptRecord,
)
from hemory._values.recording import Line

Item = tuple[str, str]  # a line's start or a message's role, and its text

OUTLINE_MARKED = 8  # items


def items_of_lines(lines: Sequence[Line]) -> list[Item]:
    return [(str(line.start), line.text) for line in lines]


def items_of_messages(messages: Sequence[object]) -> list[Item]:
    roles = (each.get("role") if isinstance(each, dict) else None for each in messages)
    return [(str(role), message_text(each)) for role, each in zip(roles, messages, strict=True)]


def outline_of(items: Sequence[Item]) -> str:
    """The last item may still be growing, so its length is left out."""
    lengths = [len(text) for _, text in items[:-1]]
    return digest_of(f"{[key for key, _ in items]} {lengths}")


def note_correction(
    writer: VaultWriter,
    stored: TranscriptRecord,
    items: Sequence[Item],
    touched: Collection[int],
    *,
    is_edit: bool,
) -> None:
    """Call this before the items at the `touched` positions are erased or edited."""
    record = find_one(writer, CorrectionRecord, "number", stored.number)
    record = record or _first_correction(writer, stored, items)
    record = evolve(
        record,
        erased=record.erased + (0 if is_edit else len(touched)),
        edited=record.edited + is_edit,
        end_is_touched=record.end_is_touched or len(items) - 1 in touched,
    )
    writer.put([record])


def _first_correction(
    writer: VaultWriter, stored: TranscriptRecord, items: Sequence[Item]
) -> CorrectionRecord:
    kind, source = type(stored), find_one(writer, SourceRecord, "number", stored.number)
    marks = writer.find(MarkRecord, "transcript", [stored.number])
    writer.delete([*filter(None, [source]), *(mark for mark in marks if mark.message is None)])
    traits = {"id": stored.id}
    if source:  # then its id was made from its words
        traits = {
            "outline": outline_of(items[:OUTLINE_MARKED]),
            "path": source.place or source.path,
        }
    writer.put(
        MarkRecord(trait_mark(kind, *each), stored.number) for each in traits.items() if each[1]
    )
    is_known = isinstance(stored, RecordingRecord) and not (source and source.start_is_guess)
    started_ms, size = stored.started_ms if is_known else None, source.size if source else 0
    return CorrectionRecord(stored.number, 0, 0, outline_of(items), len(items), started_ms, size)
