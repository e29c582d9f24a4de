"""`export_vault`: one snapshot of a whole vault as JSON Lines in UTF-8.

Each row has a `type`, and they come in this order:

- `hemory_vault`: the format's `version`, the user's `timezone`, `owners` (the person numbers that
  stand for the user), `people_ever` (the highest person number so far), and the highest ordinals
  of arrival and of voices, `arrivals` and `voices_ever`. If the vault has been synced, `sync` has
  the `folders` with their tags, the `agent_tags`, and the projects to `skip`. Its `revision` is
  the highest so far, and each person, voice and transcript has its own.
- `person`: `speaker_id`, `name`, `display_name` and `notes`.
- `voice`, one speaker across recordings: its ordinal `voice`, `key`, `speaker_id`, `dismissed`,
  `ever_decided`, any `centroid`, and `alike` (the earlier voices that sound similar).
- `recording`: the fields of `Recording.to_dict`, `voices` (the voice of each label, such as
  `speaker_1`), `detached` (labels unlinked from a wrong voice), `waiting` (the `names` and
  `voiceprints` of labels with no line yet), and `arrival` (its ordinal in the order of storing).
- `conversation`, the least recently written first: `id`, `title`, `project`, `messages`, their
  `times`, and `arrival` if it has times. JSON has no NaN or infinity, so a message with one has
  null there, and is also in `verbatim` as text, under its index. It also has `agent`, `branch`
  (empty if erased) and `files`, which a restore works out again from the messages.
- `erased`, for a transcript of which only *gaps* (placeholders for erased text) are left: a
  recording's start and zone, or a chat's `project`.
- `change`, an entry of the *journal* (the undo log of speaker changes): its number, `at`,
  `summary`, `undone`, the `people` whom it concerns, `is_merge`, and the `delta` that undoes it.
- `end`: the number of `rows` before it, so that a cut-off export is refused.

A `recording`, `conversation` or `erased` row may also have:

- `tags`, `summaries`, `gaps` and `title_is_erased`.
- `pinned` (the details that `edit_transcript` set, which no import may change) and `moved_ms` (how
  far that tool shifted the start time).
- `source` and `ids`: hashes of its file and of its message ids, by which an import recognises it.
- `correction`: what vault file format 2, which had no gaps, recorded of erasures and edits.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from attrs import asdict, filters

from hemory._chats.chat_storage import newest_first
from hemory._chats.messages import decode_message, storable_json
from hemory._core.arguments import speaker_id_of
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import iso_utc
from hemory._core.system import draft_of, log_of, read_path
from hemory._core.text import inert_json
from hemory._speakers.embeddings import all_likenesses, total_of
from hemory._speakers.lookup import labels_of
from hemory._storage.damage import reporting_damage
from hemory._storage.deltas import Delta, sealed
from hemory._storage.details import files_written, tags_of
from hemory._storage.lines import AFTER_ALL
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import find_one, messages_of, read_settings
from hemory._storage.records import (
    CentroidRecord,
    ChangeRecord,
    ConversationRecord,
    CorrectionRecord,
    ErasedRecord,
    GapRecord,
    MarkRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    RosterRecord,
    SourceRecord,
    SummaryRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._storage.sync_settings import SyncSettings
from hemory._transcripts.recording_storage import read_recording
from hemory._vault import Vault

EXPORT_VERSION = 4
HEADER_TYPE = "hemory_vault"


def export_vault(vault: Vault, target: str | os.PathLike[str] | TextIO) -> None:
    """Write everything in a vault as JSON Lines, which `restore_vault` reads into any backend.

    The export is one snapshot, so others may write meanwhile. A file appears whole or not at all,
    and only its owner can read it.

    Args:
        vault: The vault to read.
        target: A path, or a text stream. The only file that is overwritten is an earlier export.

    Raises:
        InvalidInputError: No file can have that path, or some other file is there.
        VaultError: The storage failed, or the file cannot be written.
    """
    if not isinstance(target, str | os.PathLike) and hasattr(target, "write"):
        _write(vault, target)
        return
    path = Path(os.path.realpath(read_path(target)))
    refuse_to_overwrite(path, f'{{"type":"{HEADER_TYPE}"', "an export")
    with draft_of(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as stream:
        _write(vault, stream)


def _write(vault: Vault, stream: TextIO) -> None:
    with vault.read() as reader:
        count = 0
        for row in reporting_damage(_rows(reader)):
            stream.write(inert_json(storable_json(row)) + "\n")
            count += 1
    stream.write(storable_json({"type": "end", "rows": count}) + "\n")


def refuse_to_overwrite(path: Path, opening: str, what: str) -> None:
    """Raise unless the path is free, or has an empty file or one with that ASCII `opening`."""
    if not os.path.exists(path):
        return
    # A file with a write-ahead log beside it may be an open SQLite vault. Do not even read it:
    # closing the file would release this process's POSIX locks on it.
    if path.is_file() and not os.path.exists(log_of(path)):
        with suppress(OSError), path.open("rb") as existing:
            if existing.read(len(opening)) in (b"", opening.encode()):
                return
    raise InvalidInputError(f"{path} exists and is not {what}, so it is not overwritten")


def _rows(reader: VaultReader) -> Iterator[dict[str, Any]]:
    settings, recordings = read_settings(reader), reader.all(RecordingRecord)
    conversations = reader.all(ConversationRecord)
    # Records' numbers are not exported, but their order settles ties in lists and rankings. So each
    # transcript gets its `arrival`, an ordinal. A chat without times never ties, and has none.
    timed = [each.number for each in conversations if each.started_ms is not None]
    timed += [each.number for each in recordings]
    arrivals = {number: ordinal for ordinal, number in enumerate(sorted(timed), 1)}
    voices, people = reader.all(VoiceRecord), reader.all(PersonRecord)
    entries = reader.all(ChangeRecord)
    without_the_deleted = sealed(entries, [person.number for person in people])
    journal = list({each.number: each for each in (*entries, *without_the_deleted)}.values())
    deltas = {each.number: Delta.of(each) for each in journal if each.delta}
    # An undo may restore a deleted voice, so the voices in the journal's deltas get ordinals too.
    numbers = {voice.number for voice in voices}.union(*map(Delta.voice_numbers, deltas.values()))
    ordinals: dict[int | None, int] = {n: ordinal for ordinal, n in enumerate(sorted(numbers), 1)}
    yield {
        "type": HEADER_TYPE,
        "version": EXPORT_VERSION,
        "timezone": settings.timezone,
        **({"owners": list(map(int, settings.owners.split()))} if settings.owners else {}),
        "people_ever": max([settings.last_person, *(person.number for person in people)]),
        "arrivals": len(arrivals),
        "voices_ever": len(ordinals),
        "revision": settings.last_revision,
        **({"sync": SyncSettings.of(reader).to_dict()} if settings.sync_settings else {}),
    }
    for person in people:
        yield {
            "type": "person",
            "speaker_id": speaker_id_of(person.number),
            "name": person.name,
            "display_name": person.display_name,
            "notes": person.notes,
            "revision": person.revision,
        }
    alike = defaultdict(list)
    for each in all_likenesses(reader):
        # In a vault from `hemory.testing`, a pair may name a voice that has since been deleted.
        if each.older in ordinals:
            alike[each.newer].append([ordinals[each.older], each.cosine, each.sureness])
    for voice in voices:
        row = {"type": "voice", "voice": ordinals[voice.number], **_voice(reader, voice)}
        yield row | ({"alike": sorted(alike[voice.number])} if voice.number in alike else {})
    for stored in recordings:
        labels = labels_of(reader, stored.number)
        roster = find_one(reader, RosterRecord, "number", stored.number)
        yield {
            "type": "recording",
            **read_recording(reader, stored).to_dict(),
            "voices": {name: ordinals.get(label.voice) for name, label in labels.items()},
            "detached": [name for name, label in labels.items() if label.detached],
            **({"waiting": json.loads(roster.body)} if roster else {}),
            **_history(reader, stored),
            "arrival": arrivals[stored.number],
            "revision": stored.revision,
        }
    for conversation in reversed(newest_first(conversations)):
        yield {
            "type": "conversation",
            "id": conversation.id,
            "title": conversation.title or None,
            "project": conversation.project,
            **({"tags": tags_of(conversation)} if conversation.tags else {}),
            "agent": conversation.agent,
            "branch": conversation.branch,
            "files": files_written(conversation),
            **_messages(reader, conversation),
            **_history(reader, conversation),
            "arrival": arrivals.get(conversation.number),
            "revision": conversation.revision,
        }
    yield from _erased(reader, {each.number for each in (*recordings, *conversations)})
    for entry in journal:
        delta = deltas.get(entry.number)
        yield {
            "type": "change",
            "change": entry.number,
            "at": iso_utc(entry.at_ms),
            "summary": entry.summary,
            "undone": entry.undone,
            "people": None if entry.people is None else list(map(int, entry.people.split())),
            "is_merge": entry.is_merge,
            "delta": delta and delta.renumbered(lambda voice: ordinals[voice]).to_json(),
        }


def _erased(reader: VaultReader, stored: set[int]) -> list[dict[str, Any]]:
    """Give a row for each transcript of which only gaps are left."""
    erased = {each.number: each for each in reader.all(ErasedRecord)}
    numbers = erased.keys() | {each.number for each in reader.all(CorrectionRecord)} - stored
    rows = []
    for number in numbers:
        about = erased.get(number) or ErasedRecord(number, None, None)
        details = _fields(about, "pinned") | {"tags": tags_of(about)}
        rows.append({"type": "erased", **details, **_history(reader, about)})
    return sorted(rows, key=storable_json)  # their numbers are not exported


def _messages(reader: VaultReader, conversation: ConversationRecord) -> dict[str, Any]:
    """Give a chat's `messages` and their `times`.

    JSON has no NaN or infinity. A message with one gets null there, and its exact text goes into
    `verbatim`.
    """
    messages, times, verbatim = [], [], {}
    for index, stored in enumerate(messages_of(reader, conversation.number)):
        messages.append(decode_message(stored.body, non_finite_as_null=True))
        times.append(None if stored.sent_ms is None else iso_utc(stored.sent_ms))
        if ("NaN" in stored.body or "Infinity" in stored.body) and (
            storable_json(messages[-1]) != stored.body
        ):
            verbatim[str(index)] = stored.body
    return {"messages": messages, "times": times} | ({"verbatim": verbatim} if verbatim else {})


def _history(reader: VaultReader, record: TranscriptRecord | ErasedRecord) -> dict[str, Any]:
    """Give the optional fields that all three kinds of transcript row share.

    They say what was erased or edited, and by which hashes the transcript's file is recognised.
    """
    number = record.number
    source = find_one(reader, SourceRecord, "number", number)
    correction = find_one(reader, CorrectionRecord, "number", number)
    fields = {
        "title_is_erased": not isinstance(record, ErasedRecord) and record.title == "",
        "pinned": getattr(record, "pinned", "").split(),
        "moved_ms": getattr(record, "moved_ms", 0),
        "gaps": [
            _fields(gap, "transcript") | {"traces": json.loads(gap.traces)}
            for gap in reader.find(GapRecord, "transcript", [number])
        ],
        "ids": [[m.number, m.position] for m in reader.find(MarkRecord, "transcript", [number])],
        "summaries": [
            _fields(each, "transcript", "serial", "is_chat")
            for each in reader.find(SummaryRecord, "transcript", [number])
        ],
        "source": source and _fields(source, "inode", "is_marked"),
        "correction": correction and _fields(correction),
    }
    return {name: value for name, value in fields.items() if value}


def _fields(record: Record, *left_out: str) -> dict[str, Any]:
    return asdict(record, filter=filters.exclude("number", *left_out))


def _voice(reader: VaultReader, voice: VoiceRecord) -> dict[str, Any]:
    centroid = find_one(reader, CentroidRecord, "number", voice.number)
    return {
        "key": voice.key,
        "speaker_id": voice.person and speaker_id_of(voice.person),
        "dismissed": voice.dismissed,
        "ever_decided": voice.ever_decided,
        "revision": voice.revision,
        "centroid": centroid
        and {
            "model": centroid.model,
            "count": centroid.embedding_count,
            "total": total_of(centroid),
        },
    }


def overview(vault: Vault) -> dict[str, object]:
    with vault.read() as reader:
        lines = reader.count_before(AFTER_ALL)
        voices, conversations = reader.all(VoiceRecord), reader.all(ConversationRecord)
        return {
            "timezone": read_settings(reader).timezone,
            "recordings": len(reader.all(RecordingRecord)),
            "lines": lines,
            "first line": iso_utc(reader.key_at(0)[0]) if lines else None,
            "last line": iso_utc(reader.key_at(lines - 1)[0]) if lines else None,
            "people": len(reader.all(PersonRecord)),
            "unidentified voices": sum(not (each.person or each.dismissed) for each in voices),
            "dismissed voices": sum(each.dismissed for each in voices),
            "conversations": len(conversations),
            "messages": sum(each.message_count for each in conversations),
        }
