"""A transcript's details (its title, tags, project and so on) and its summaries.

**Details.** A write, such as an import, sets or updates details and adds tags. But it never
restores an erased title, and never changes what is *pinned*: a detail that `edit_transcript` set,
or a tag that `edit_transcript` removed. So importing a file again keeps the user's corrections.

**Summaries.** A summary covers a range of *positions*: line indexes, which stay the same when a
line is edited or erased. Editing one of those lines marks the summary as outdated. Erasing one
erases the summary, which may repeat its words. Only replacing a transcript can move its lines. The
summary may then be about any line, so any later erasure in that transcript erases the summary too.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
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


def files_written(transcript: TranscriptRecord) -> list[str]:
    """List the paths that a chat's tools wrote. A recording has none."""
    return transcript.files.splitlines() if isinstance(transcript, ConversationRecord) else []


def is_pinned(transcript: TranscriptRecord, detail: str) -> bool:
    """Tell whether a detail is pinned. Pass its name, or `tag_term(tag)` for a removed tag."""
    return detail in transcript.pinned.split()


def described(stored: T, tags: Iterable[str] = (), **details: str | None) -> T:
    """Apply the tags and details that come with a write, such as an import.

    A detail is left alone if the new value is None or empty, if it has been erased (it is stored as
    ""), or if it is pinned. Tags are only added, and never one that the user removed.
    """
    changes: dict[str, Any] = {
        name: value
        for name, value in details.items()
        if value and getattr(stored, name) not in ("", value) and not is_pinned(stored, name)
    }
    if new := [tag for tag in tags if not is_pinned(stored, tag_term(tag))]:
        changes["tags"] = "\n".join(read_tags([*tags_of(stored), *new]))
    return evolve(stored, **changes) if changes else stored


def edited(stored: T, tags: Sequence[str] | None, **details: Any) -> T:
    """Apply the user's own edit, and pin it against later writes.

    `tags` replaces all the tags, unless it is None. Each dropped tag is pinned, so that no later
    write adds it again. Each tag in `tags` is unpinned.
    """
    pins = {*stored.pinned.split(), *details}
    if tags is not None:
        pins |= {tag_term(tag) for tag in tags_of(stored)}
        pins -= {tag_term(tag) for tag in tags}
        details["tags"] = "\n".join(tags)
    return evolve(stored, pinned=" ".join(sorted(pins)), **details)


def tag_term(tag: str) -> str:
    """Return the word that stands for a tag in `filter_terms` and in a transcript's `pinned`.

    It is a hash, so it has no spaces, and a pin does not keep the text of a removed tag.
    """
    return f":{hex_hash(fold(tag))[:16]}"


def is_tag_term(pin: str) -> bool:
    return pin.startswith(":")


def start_in_file(transcript: RecordingRecord) -> int:
    """Return the start that the recording came with, before `edit_transcript` moved it."""
    return transcript.started_ms - transcript.moved_ms


def filter_terms(kind: str, title: str, tags: str, project: str) -> list[str]:
    """Return the words under which a database indexes a transcript, so that filters find it.

    There is one for its kind, one for each tag, and one for each bigram of its title and project.
    Each begins with `:`, which no spoken word does.
    """
    tagged = [tag_term(tag) for tag in tags.split("\n") if tag]
    return [f":{kind}", *tagged, *bigram_terms("t", title), *bigram_terms("p", project)]


def bigram_terms(detail: str, text: str) -> list[str]:
    """Return a filter term for each pair of adjacent letters: `("t", "Tea")` gives `:tte`, `:tea`.

    `detail` is `t` for a title and `p` for a project. A title that contains some text has all the
    bigrams of that text, so these narrow a search for a substring.
    """
    return list(dict.fromkeys(f":{detail}{pair}" for pair in re.findall(r"(?=(\w\w))", fold(text))))


# Summaries.

# A summary's number is `(transcript.number << SLOT_BITS) + slot`. Slots count from 1, because the
# search index uses slot 0 for the title.
SLOT_BITS = 8
# Added to a transcript's `pinned` when a summary is removed, so that no import restores it.
NO_FILES = "summaries"
LINE_EDITED, LINES_REPLACED = "edited", "replaced"  # the values of `SummaryRecord.changed`


def summaries_of(reader: VaultReader, transcript: int) -> list[SummaryRecord]:
    """Fetch a transcript's summaries in order of their lines, a wider before those inside it."""
    found = reader.find(SummaryRecord, "transcript", [transcript])
    return sorted(found, key=lambda each: (each.start, not each.is_whole, -each.stop))


def numbers_of(summary: SummaryRecord) -> tuple[int, int]:
    """Give the numbers of the first and the last line that a summary is about."""
    return summary.start + (not summary.is_chat), summary.stop - summary.is_chat


def is_outdated(summary: SummaryRecord, transcript: TranscriptRecord) -> bool:
    """Tell whether a summary's lines changed, or it covers a whole transcript that has grown."""
    return bool(summary.changed) or (summary.is_whole and transcript.size > summary.stop)


def on_the_same_lines(
    summaries: Iterable[SummaryRecord], transcript: TranscriptRecord, lines: range | None
) -> list[SummaryRecord]:
    """Return the summaries that a new one about these `lines` would replace.

    `lines` are positions, or None for the whole transcript.
    """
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
    """Store a new summary. `fields` sets further fields of its record, such as `is_from_file`."""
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
    """Make a summary's record, under the lowest number that the `others` leave free."""
    if len(others) >= SUMMARY_COUNT:
        raise InvalidInputError(
            f"{transcript.id} has {SUMMARY_COUNT} summaries, which is the limit; save this one "
            "for the same lines as another, to replace that"
        )
    taken = {each.number for each in others}
    number = (transcript.number << SLOT_BITS) + 1
    while number in taken:
        number += 1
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
    """Set `changed` to `cause` in the summaries about any of these positions.

    `LINES_REPLACED` is never overwritten: `going_with` needs it to erase the summary later.
    """
    if positions := sorted(positions):
        touched = _about_any(summaries_of(writer, transcript), positions)
        writer.put(
            evolve(each, changed=cause) for each in touched if each.changed != LINES_REPLACED
        )


def going_with(summaries: Sequence[SummaryRecord], erased: Iterable[int]) -> set[SummaryRecord]:
    """Return the summaries that must be erased with the lines at these positions."""
    if not (positions := sorted(erased)):
        return set()
    moved = (each for each in summaries if each.changed == LINES_REPLACED)
    return {*_about_any(summaries, positions), *moved}


def closed_to_files(transcript: T) -> T:
    """Pin a transcript's summaries, so that importing its file again adds none."""
    return evolve(transcript, pinned=" ".join(sorted({*transcript.pinned.split(), NO_FILES})))


def _about_any(summaries: Iterable[SummaryRecord], in_order: Sequence[int]) -> list[SummaryRecord]:
    """Return the summaries whose range holds any of the sorted positions."""
    return [
        each
        for each in summaries
        if bisect_left(in_order, each.start) < bisect_left(in_order, each.stop)
    ]
