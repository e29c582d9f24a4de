"""`edit_transcript`: correcting a transcript's title, tags, start and other details."""

import os
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from attrs import evolve

from hemory._recordings.editing import rewrite_lines
from hemory._storage.details import edited
from hemory._storage.lookup import lines_of, messages_of, read_settings
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import RecordingRecord, TranscriptRecord
from hemory._storage.writing import writing
from hemory._transcripts.lookup import require_transcript
from hemory._values.errors import InvalidInputError
from hemory._values.folders import read_folder
from hemory._values.instants import SPOKEN_MS, read_local, to_ms
from hemory._values.limits import FIRST_YEAR, LAST_YEAR
from hemory._values.names import read_media, read_tags, read_title
from hemory._values.zones import load_zone, read_zone_name, zone_names
from hemory._vault import Vault


def edit_transcript(
    vault: Vault,
    *,
    recording_id: str | None = None,
    conversation_id: str | None = None,
    title: str | None = None,
    tags: Iterable[str] | None = None,
    started_at: str | datetime | None = None,
    timezone: str | None = None,
    media: str | os.PathLike[str] | None = None,
    project: str | os.PathLike[str] | None = None,
) -> None:
    """Change the details that are given, in one transaction. `""` or `[]` clears one.

    No later import or other write undoes this, though it may add other tags.

    Args:
        vault: The vault to change.
        recording_id: The recording to change. Give this or `conversation_id`.
        conversation_id: The chat to change.
        title: Its title.
        tags: All its tags.
        started_at: When it began. Every line moves with it, and keeps its number and its speaker.
            Without an offset, this is a time in the transcript's zone.
        timezone: The IANA zone in which a recording was made.
        media: The path or the URL of a recording's sound.
        project: The folder that a chat is about.

    Raises:
        InvalidInputError: Nothing is to change, a value is malformed, or that kind of transcript
            has no such detail.
        NotFoundError: There is no such recording or conversation.
        VaultError: The storage failed, or is read-only.
    """
    readers: dict[str, tuple[object, Callable[[Any], str | None]]] = {
        "title": (title, lambda given: read_title(given) or ""),
        "timezone": (timezone, lambda given: read_zone_name(None if given == "" else given)),
        "media": (media, read_media),
        "project": (project, lambda given: None if given == "" else read_folder(given)),
    }
    details = {name: read(given) for name, (given, read) in readers.items() if given is not None}
    new_tags = None if tags is None else read_tags(None if tags == "" else tags)
    if not details and tags is None and started_at is None:
        raise InvalidInputError(f"give at least one of tags, started_at, {', '.join(readers)}")
    with writing(vault) as writer:
        stored = require_transcript(writer, recording_id, conversation_id)
        if lacking := [name for name in details if not hasattr(stored, name)]:
            raise InvalidInputError(f"only a {_OWNERS[lacking[0]]} has a {lacking[0]}")
        writer.put([stored := edited(stored, new_tags, **details)])
        if started_at is not None:
            zone = getattr(stored, "timezone", None) or read_settings(writer).timezone
            start = read_local(
                started_at, "started_at", load_zone(zone) if zone in zone_names() else None
            )
            _move(writer, stored, to_ms(start))


_OWNERS = {"timezone": "recording", "media": "recording", "project": "chat"}


def _move(writer: VaultWriter, stored: TranscriptRecord, started_ms: int) -> None:
    shift = 0 if stored.started_ms is None else started_ms - stored.started_ms
    ended_ms = started_ms if stored.ended_ms is None else stored.ended_ms + shift
    if started_ms not in SPOKEN_MS or ended_ms not in SPOKEN_MS:
        raise InvalidInputError(f"it must lie within the years {FIRST_YEAR} to {LAST_YEAR}")
    moved = evolve(
        stored, started_ms=started_ms, ended_ms=ended_ms, moved_ms=stored.moved_ms + shift
    )
    if isinstance(moved, RecordingRecord):
        lines = [
            line._replace(spoken_ms=line.spoken_ms + shift, end_ms=line.end_ms + shift)
            for line in lines_of(writer, moved.number)
        ]
        rewrite_lines(writer, moved, lines)
    else:
        writer.put(
            evolve(each, sent_ms=started_ms if each.sent_ms is None else each.sent_ms + shift)
            for each in messages_of(writer, moved.number)
        )
        writer.put([moved])
