"""A transcript's title, tags and other details, and what a later write may do to them.

A write fills in or renews a detail, and adds tags. But it brings back no title that was erased, and
undoes nothing that `edit_transcript` has *pinned*: a detail that it set, or a tag that it removed.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from attrs import evolve

from hemory._storage.marks import digest_of
from hemory._storage.records import ErasedRecord, RecordingRecord, TranscriptRecord
from hemory._values.names import read_tags
from hemory._values.text import fold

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
    if new := [tag for tag in tags if not is_pinned(stored, tag_mark(tag))]:
        changes["tags"] = "\n".join(read_tags([*tags_of(stored), *new]))
    return evolve(stored, **changes) if changes else stored


def edited(stored: T, tags: Sequence[str] | None, **details: Any) -> T:
    """Set some details, and pin them."""
    pins = {*stored.pinned.split(), *details}
    if tags is not None:
        pins = pins.union(map(tag_mark, tags_of(stored))).difference(map(tag_mark, tags))
        details["tags"] = "\n".join(tags)
    return evolve(stored, pinned=" ".join(sorted(pins)), **details)


def tag_mark(tag: str) -> str:
    return f":{digest_of(fold(tag))[:16]}"


def is_tag_mark(pin: str) -> bool:
    return pin.startswith(":")


def start_in_file(transcript: RecordingRecord) -> int:
    return transcript.started_ms - transcript.moved_ms


def marks_of(kind: str, title: str, tags: str, project: str) -> list[str]:
    """Give the words under which a database indexes a transcript, for its filters."""
    tagged = map(tag_mark, filter(None, tags.split("\n")))
    return [f":{kind}", *tagged, *pair_marks("t", title), *pair_marks("p", project)]


def pair_marks(detail: str, text: str) -> list[str]:
    """A text that holds another has each of its pairs of letters."""
    return list(dict.fromkeys(f":{detail}{pair}" for pair in re.findall(r"(?=(\w\w))", fold(text))))
