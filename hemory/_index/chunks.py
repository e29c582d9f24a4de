"""Chunks, the unit that the index finds, and their ids.

A *chunk* is 32 consecutive lines of a recording, or one message of a chat. A title or a summary is
a chunk of its own, and is called an *annotation*. A chunk's id says where it is, so ids are the
same in every backend:

    transcript's number | is a chat (1 bit) | is an annotation (1 bit) | offset (24 bits)

The offset is `position // 32` for speech, the position for a message, 0 for a title, and the low
bits of `SummaryRecord.number` for a summary. So line 70 of recording 5 is in chunk `5 << 26 | 2`.
In order of id, a transcript's chunks stand together, with its annotations last, and a transcript
that was added later has higher ids.
"""

from hemory._storage.details import SLOT_BITS
from hemory._storage.lines import StoredLine
from hemory._storage.protocols import Span
from hemory._storage.records import (
    ConversationRecord,
    MessageRecord,
    SummaryRecord,
    TranscriptRecord,
)

CHUNK_LINES = 32

_OFFSET_BITS = 25  # with the annotation's bit
ANNOTATION_BIT = 1 << (_OFFSET_BITS - 1)
CHAT_BIT = 1 << _OFFSET_BITS
_TRANSCRIPT_SHIFT = _OFFSET_BITS + 1


def chunk_at(transcript: int, position: int, *, is_chat: bool) -> int:
    """Give the id of the chunk that has a line's or a message's position."""
    offset = CHAT_BIT | position if is_chat else position // CHUNK_LINES
    return transcript << _TRANSCRIPT_SHIFT | offset


def chunk_of(item: StoredLine | MessageRecord | SummaryRecord | TranscriptRecord) -> int:
    """Give the id of the chunk of a line, a message, a summary, or a transcript's title."""
    if isinstance(item, StoredLine):
        return chunk_at(item.recording, item.position, is_chat=False)
    if isinstance(item, MessageRecord):
        return chunk_at(item.conversation, item.position, is_chat=True)
    if isinstance(item, SummaryRecord):
        first = chunk_at(item.transcript, 0, is_chat=item.is_chat)
        return first | ANNOTATION_BIT | item.number % (1 << SLOT_BITS)
    return chunk_at(item.number, 0, is_chat=isinstance(item, ConversationRecord)) | ANNOTATION_BIT


def first_chunk_of(transcript: int) -> int:
    """Give an id that is above those of earlier transcripts, and not above any of this one's."""
    return transcript << _TRANSCRIPT_SHIFT


def transcript_of(chunk: int) -> int:
    return chunk >> _TRANSCRIPT_SHIFT


def is_chat(chunk: int) -> bool:
    return bool(chunk & CHAT_BIT)


def summary_number_of(chunk: int) -> int | None:
    """Give the number of the `SummaryRecord` behind an annotation's chunk, or None for a title."""
    serial = chunk % 2**SLOT_BITS  # which of its transcript's summaries it is, from 1
    return transcript_of(chunk) << SLOT_BITS | serial if serial else None


def positions_of(chunk: int) -> range:
    """Give the positions that a chunk of lines or a message covers. Some may have no line."""
    size = 1 if chunk & CHAT_BIT else CHUNK_LINES
    first = chunk % (1 << _OFFSET_BITS) * size
    return range(first, first + size)


def span_of(chunk: int) -> Span:
    positions = positions_of(chunk)
    return transcript_of(chunk), positions.start, positions.stop
