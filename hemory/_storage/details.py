"""A transcript's title, tags and other details, and what a later write may do to them.

A write fills in or renews a detail, and adds tags. But it brings back no title that was erased, and
undoes nothing that `edit_transcript` has *pinned*: a detail that it set, or a tag that it removed.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import count, filterfalse
from typing import Any, TypeVar

from attrs import evolve

from hemory._core.arguments import read_tags
from hemory._core.errors import SUMMARY_COUNT, InvalidInputError
from hemory._core.text import fold
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import Numbers, hex_hash
from hemory._storage.records import (
    ConversationRecord,
    ErasedRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
)

T = TypeVar("T", bound=TranscriptRecord)


def tags_of(transcript: TranscriptRecord | ErasedRecord) -> list[str]:
    return transcript.tags.split("\n") if transcript.tags else []


def is_pinned(transcript: TranscriptRecord, detail: str) -> bool:
    return detail in transcript.pinned.split()


def described(stored: T, tags: Iterable[str] = (), **details: str | None) -> T:
    """Give a transcript what a write says of it. None says nothing."""
    changes: dict[str, Any] = {
        name: value
        for name, value in details.items()
        if value and getattr(stored, name) not in ("", value) and not is_pinned(stored, name)
    }
    if new := [tag for tag in tags if not is_pinned(stored, tag_term(tag))]:
        changes["tags"] = "\n".join(read_tags([*tags_of(stored), *new]))
    return evolve(stored, **changes) if changes else stored


def edited(stored: T, tags: Sequence[str] | None, **details: Any) -> T:
    """Set some details, and pin them."""
    pins = {*stored.pinned.split(), *details}
    if tags is not None:
        pins = pins.union(map(tag_term, tags_of(stored))).difference(map(tag_term, tags))
        details["tags"] = "\n".join(tags)
    return evolve(stored, pinned=" ".join(sorted(pins)), **details)


def tag_term(tag: str) -> str:
    return f":{hex_hash(fold(tag))[:16]}"


def is_tag_term(pin: str) -> bool:
    return pin.startswith(":")


def start_in_file(transcript: RecordingRecord) -> int:
    return transcript.started_ms - transcript.moved_ms


def filter_terms(kind: str, title: str, tags: str, project: str) -> list[str]:
    """Give the words under which a database indexes a transcript, for its filters."""
    tagged = map(tag_term, filter(None, tags.split("\n")))
    return [f":{kind}", *tagged, *bigram_terms("t", title), *bigram_terms("p", project)]


def bigram_terms(detail: str, text: str) -> list[str]:
    """A text that holds another has each of its pairs of letters."""
    return list(dict.fromkeys(f":{detail}{pair}" for pair in re.findall(r"(?=(\w\w))", fold(text))))


# How summaries are kept, and what becomes of them when their lines change.
#
# A summary is tied to positions, and those hold for good when a line is edited or erased. So it
# becomes outdated with an edit, and goes with an erasure. Only replacing a transcript can move its
# lines. A summary that has seen that goes with any later erasure there, since it may be about any
# line.

SLOT_BITS = 8
NO_FILES = "summaries"  # pinned to a transcript that has lost one, so that no file brings it back
LINE_EDITED, LINES_REPLACED = "edited", "replaced"


def summaries_of(reader: VaultReader, transcript: int) -> list[SummaryRecord]:
    """Give them in the order of their lines, with a wider one before those inside it."""
    found = reader.find(SummaryRecord, "transcript", [transcript])
    return sorted(found, key=lambda each: (each.start, not each.is_whole, -each.stop))


def is_outdated(summary: SummaryRecord, transcript: TranscriptRecord) -> bool:
    return bool(summary.changed) or (summary.is_whole and transcript.size > summary.stop)


def on_the_same_lines(
    summaries: Iterable[SummaryRecord], transcript: TranscriptRecord, lines: range | None
) -> list[SummaryRecord]:
    """`lines` are positions, or None for the whole transcript."""
    wanted = lines or range(transcript.size)
    return [
        each
        for each in summaries
        if range(each.start, each.stop) == wanted or (each.is_whole and lines is None)
    ]


def put_summary(
    writer: VaultWriter,
    transcript: TranscriptRecord,
    others: Collection[SummaryRecord],
    lines: range | None,
    text: str,
    **fields: Any,
) -> SummaryRecord:
    """Store one beside the `others` of its transcript."""
    numbers = Numbers(writer)
    summary = evolve(new_summary(numbers, transcript, others, lines, text), **fields)
    writer.put([numbers.settings, summary])
    return summary


def new_summary(
    numbers: Numbers,
    transcript: TranscriptRecord,
    others: Collection[SummaryRecord],
    lines: range | None,
    text: str,
) -> SummaryRecord:
    if len(others) >= SUMMARY_COUNT:
        raise InvalidInputError(
            f"{transcript.id} has {SUMMARY_COUNT} summaries, which is the limit; save this one "
            "for the same lines as another, to replace that"
        )
    taken = {each.number for each in others}
    number = next(filterfalse(taken.__contains__, count(transcript.number << SLOT_BITS | 1)))
    span = lines or range(transcript.size)
    return SummaryRecord(
        number,
        transcript.number,
        span.start,
        span.stop,
        text,
        numbers.take(),
        is_chat=isinstance(transcript, ConversationRecord),
        is_whole=lines is None,
    )


def outdate(writer: VaultWriter, transcript: int, positions: Iterable[int], cause: str) -> None:
    if positions := sorted(positions):
        touched = _about_any(summaries_of(writer, transcript), positions)
        writer.put(
            evolve(each, changed=cause) for each in touched if each.changed != LINES_REPLACED
        )


def going_with(summaries: Sequence[SummaryRecord], erased: Iterable[int]) -> set[SummaryRecord]:
    """Give those that have to go when the lines at these positions do."""
    if not (positions := sorted(erased)):
        return set()
    moved = (each for each in summaries if each.changed == LINES_REPLACED)
    return {*_about_any(summaries, positions), *moved}


def closed_to_files(transcript: T) -> T:
    return evolve(transcript, pinned=" ".join(sorted({*transcript.pinned.split(), NO_FILES})))


def _about_any(summaries: Iterable[SummaryRecord], in_order: Sequence[int]) -> list[SummaryRecord]:
    return [e for e in summaries if bisect_left(in_order, e.start) < bisect_left(in_order, e.stop)]
