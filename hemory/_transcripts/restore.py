"""`restore_vault`: reading an export into an empty vault, whole or not at all.

`export.py` describes the rows. An export may have been edited or cut short, so every field is
checked before it is stored, and everything happens in one transaction. Rows of an earlier version
are first converted by `as_current`.

An export has ordinals (1, 2, …) in place of the records' numbers, which are their keys. Its header
counts the transcripts and the voices (speakers as recognised across recordings). One range of
numbers is reserved for the transcripts and one for the voices, so both keep their original order.
"""

import json
import os
import struct
from collections.abc import Iterable, Mapping
from io import BufferedReader, TextIOWrapper
from types import UnionType
from typing import Any, TextIO

from attrs import evolve

from hemory._chats.chat_storage import Details, append_messages, find_conversation
from hemory._chats.messages import encode_messages, storable_json
from hemory._chats.own_answers import AnswerFinder
from hemory._core.arguments import (
    is_whole_path,
    person_number_of,
    read_conversation_id,
    read_folder,
    read_key,
    read_name,
    read_tags,
    read_title,
    speaker_id_of,
)
from hemory._core.errors import SUMMARY_LENGTH, ConflictError, InvalidInputError, Refusal
from hemory._core.localizer import SPOKEN_MS, read_instant, read_zone_name, to_ms
from hemory._core.recording import Recording
from hemory._core.system import read_path
from hemory._core.text import clean, clean_lines, encodable, fold, quoted
from hemory._reconciling.gaps import DELETED, EDITED, FORGOTTEN, Item, Run, free_positions, set_gaps
from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._speakers.embeddings import centroid_record, likeness_record, update_likenesses
from hemory._speakers.linking import ABSENT, labels_as_they_first_speak, new_label
from hemory._speakers.lookup import require_person
from hemory._storage.deltas import Delta
from hemory._storage.details import LINE_EDITED, LINES_REPLACED, T, put_summary
from hemory._storage.protocols import VaultWriter
from hemory._storage.queries import Numbers, find_one, read_settings
from hemory._storage.records import (
    ChangeRecord,
    ConversationRecord,
    CorrectionRecord,
    ErasedRecord,
    MarkRecord,
    PersonRecord,
    RecordingRecord,
    SourceRecord,
    SummaryRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._storage.sync_settings import SyncSettings, note_progress
from hemory._transcripts.export import EXPORT_VERSION, HEADER_TYPE
from hemory._transcripts.recording_storage import (
    Cleaned,
    Roster,
    empty_record,
    store_lines,
    stored_recording,
)
from hemory._vault import Vault

Row = Mapping[str, Any]


def field_in(row: object, name: str, kind: type | UnionType) -> Any:
    """Give a row's field, or raise if it is not of that type."""
    value = row.get(name) if isinstance(row, dict) else None
    if not isinstance(value, kind):
        raise InvalidInputError(f"{name} is missing or malformed: {quoted(value)}")
    return value


def ensure(condition: object, problem: str) -> None:
    if not condition:
        raise InvalidInputError(problem)


def count_in(row: Row, name: str) -> int:
    count: int = field_in(row, name, int)
    ensure(0 <= count < 2**31, f"{name} is out of range")
    return count


def revision_in(row: Row) -> int:
    revision: int = field_in(row, "revision", int | None) or 1  # versions 1 to 3 have none
    ensure(0 < revision < 2**53, "revision is out of range")
    return revision


def are_numbers(given: object, allowed: range) -> bool:
    return isinstance(given, list) and all(type(n) is int and n in allowed for n in given)


def as_current(row: Row) -> Row:
    """Convert a row of version 1 or 2, whose hashes of ids and paths were in other fields.

    Those versions also kept hashes of a file's words. These are dropped.
    """
    current = dict(row)
    if source := field_in(row, "source", dict | None):
        current["source"] = source | {"path_hash": source.get("place") or source.get("path")}
    if row["type"] == "conversation":
        marks = enumerate(field_in(row, "marks", list | None) or ())
        current["ids"] = [[mark, position] for position, each in marks for mark in each]
    elif row["type"] == "correction":
        source = {"start_is_guess": row.get("started_ms") is None}
        ids = [[mark, None] for mark in field_in(row, "marks", list)]
        current |= {"correction": dict(row), "source": source, "ids": ids, "started_ms": None}
    return current


_POSITIONS = range(2**29)


def restore_history(writer: VaultWriter, row: Row, number: int, kept: int) -> set[int]:
    """Store the gaps, id pointers and source hashes of the transcript with this number.

    A gap marks the position of an erased or edited line or message. An id pointer maps a message's
    hashed id to its position. `kept` is how many lines or messages the transcript still has.
    Return the positions of the erased ones, which must stay empty.
    """
    gaps: dict[int, Item] = {}
    for fields in field_in(row, "gaps", list | None) or ():
        items = _gaps(fields)
        ensure(gaps.keys().isdisjoint(items), "gaps overlap")
        gaps |= items
    empty = {position for position, gap in gaps.items() if gap.cause != EDITED}
    ensure(all(position < kept + len(empty) for position in gaps), "a gap is out of range")
    set_gaps(writer, number, {}, gaps)
    for id_hash, position in field_in(row, "ids", list | None) or ():
        is_place = position is None or are_numbers([position], _POSITIONS)
        ensure(is_place and are_numbers([id_hash], range(2**63)), "ids is malformed")
    writer.put(MarkRecord(id_hash, number, position) for id_hash, position in row.get("ids") or ())
    if source := field_in(row, "source", dict | None):
        hashes = [clean(field_in(source, k, str | None) or "") for k in ("path_hash", "digest")]
        is_guess = field_in(source, "start_is_guess", bool)
        writer.put([SourceRecord(number, is_guess, hashes[0], hashes[1])])
    if fields := field_in(row, "correction", dict | None):
        erased, edited, outlined = (count_in(fields, k) for k in ("erased", "edited", "outlined"))
        outline = clean(field_in(fields, "outline", str))
        ms = field_in(fields, "started_ms", int | None)
        ensure(ms is None or ms in SPOKEN_MS, "started_ms is out of range")
        writer.put([CorrectionRecord(number, erased, edited, outline, outlined, ms)])
    return empty


def with_edits(transcript: T, row: Row) -> T:
    """Copy the row's `pinned` (details that no import may change), time shift and revision."""
    moved_ms = field_in(row, "moved_ms", int | None) or 0
    ensure(abs(moved_ms) < len(SPOKEN_MS), "moved_ms is malformed")
    return evolve(transcript, pinned=pins_in(row), moved_ms=moved_ms, revision=revision_in(row))


def pins_in(row: Row) -> str:
    pins = field_in(row, "pinned", list | None) or []
    ensure(all(isinstance(each, str) for each in pins), "pinned is malformed")
    return clean(" ".join(pins))


def _gaps(fields: Row) -> dict[int, Item]:
    """Read one record of consecutive gaps, and give them by position."""
    cause, digest = field_in(fields, "cause", str), field_in(fields, "digest", int | None)
    ensure(cause in (FORGOTTEN, DELETED, EDITED), "a gap's cause is unknown")
    items = []
    for ms, role in field_in(fields, "traces", list):
        is_time = ms is None or are_numbers([ms], range(-(2**50), 2**50))
        ensure(is_time and isinstance(role, str), "traces is malformed")
        items.append(Item("", ms, role, cause=cause))
    if digest is not None:
        ensure(items and digest in range(2**60), "a gap's digest is out of range")
        items[0] = items[0]._replace(run=Run(len(items), digest))
    return dict(enumerate(items, count_in(fields, "position")))


def restore_summaries(writer: VaultWriter, row: Row, transcript: TranscriptRecord) -> None:
    stored: list[SummaryRecord] = []
    for fields in field_in(row, "summaries", list | None) or ():
        start, stop = count_in(fields, "start"), count_in(fields, "stop")
        text = field_in(fields, "text", str)
        changed = field_in(fields, "changed", str)
        is_text = text and text == clean(text) and len(text) <= SUMMARY_LENGTH
        is_known = changed in ("", LINE_EDITED, LINES_REPLACED)
        ensure(is_text and is_known and start < stop, "a summary is malformed")
        flags = {name: field_in(fields, name, bool) for name in ("is_whole", "is_from_file")}
        lines = range(start, stop)
        stored.append(
            put_summary(writer, transcript, stored, lines, text, changed=changed, **flags)
        )


def restore_vault(vault: Vault, source: str | os.PathLike[str] | TextIO) -> None:
    """Fill an empty vault from what `export_vault` wrote, in this release or in an earlier one.

    This is one transaction. Afterwards the tools answer as they did in the exported vault.

    Args:
        vault: An empty vault of any backend.
        source: The path of an export, or a text stream.

    Raises:
        ConflictError: The vault is not empty.
        InvalidInputError: The export cannot be read, is damaged or cut off, or comes from a later
            release. The message gives the line.
        VaultError: The storage failed, or is read-only.
    """
    if not isinstance(source, str | bytes | os.PathLike) and isinstance(source, Iterable):
        _restore(vault, source, "the export")
        return
    path = read_path(source)
    try:
        with path.open("rb") as stream:
            _restore(vault, export_text(stream), str(path))
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from error


def export_text(stream: BufferedReader) -> TextIO:
    """Read an export as text. It is UTF-8, unless a shell or an editor has saved it as UTF-16."""
    return TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), newline="\n")


def _restore(vault: Vault, rows: Iterable[str | bytes], source: str) -> None:
    with vault.write() as writer:  # and not `writing`, which would stamp new revisions
        kinds = (RecordingRecord, VoiceRecord, PersonRecord, ConversationRecord, ChangeRecord)
        if any(writer.all(kind) for kind in kinds):
            raise ConflictError("an export can be restored into an empty vault only")
        restoration = _Restoration(writer)
        line = 0
        try:
            for text in rows:
                line += 1
                if text.strip():
                    restoration.take(json.loads(text))
        except (Refusal, TypeError, ValueError, RecursionError, struct.error) as error:
            raise InvalidInputError(f"{source}, line {line}: {error}") from error
        if not restoration.ended:
            raise InvalidInputError(f"{source} is cut off: it lacks its closing row")


def _sync_settings(row: Row) -> SyncSettings:
    folders, agent_tags = field_in(row, "folders", dict), field_in(row, "agent_tags", list | None)
    ensure(
        all(is_whole_path(path) and "\0" not in path for path in folders), "folders is malformed"
    )
    return SyncSettings(
        {path: read_tags(field_in(folders, path, list)) for path in folders},
        None if agent_tags is None else read_tags(agent_tags),
        tuple(read_folder(each, "each of skip") for each in field_in(row, "skip", list)),
    )


def _checked(delta: Delta) -> Delta:
    """Validate a speaker change's undo data strictly, since an undo writes it into the vault."""
    for person in (side for _, *sides in delta.people for side in sides if side):
        names = [person.name, *filter(None, [person.display_name])]
        is_clean = names == list(map(read_name, names)) and isinstance(person.notes, str | None)
        ensure(
            is_clean and person.notes == (clean_lines(person.notes or "") or None),
            "a person in delta is malformed",
        )
    keys = (side.key for _, *sides in delta.voices for side in sides if side)
    ensure(all(isinstance(key, str | None) for key in keys), "a voice in delta is malformed")
    ensure(
        all(type(n) is int and 0 < n < 2**50 for n in delta.person_numbers()),
        "a person in delta is out of range",
    )
    return delta


class _Restoration:
    """Takes an export's rows in order, and stores each. It has a method for each type of row."""

    def __init__(self, writer: VaultWriter) -> None:
        self._writer = writer
        self._rows, self._version = 0, EXPORT_VERSION
        self._voices: dict[int, int] = {}  # ordinals in the export, to numbers here
        self._names: set[str] = set()
        self._reserved = range(0)  # the transcripts' numbers, in the order of the rows' `arrival`
        self._arrived: set[int] = set()
        self._voices_ever: range | None = None  # a number for each voice, from version 2 on
        self.ended = False

    def take(self, row: Any) -> None:
        kind = row.get("type") if isinstance(row, dict) else None
        ensure(self._rows or kind == HEADER_TYPE, "this is not an export of a vault")
        ensure(not self.ended, "there is more after the closing row")
        readers = {
            "person": self._person,
            "voice": self._voice,
            "recording": self._recording,
            "conversation": self._conversation,
            "erased": self._erased,
            "correction": self._correction,
            "change": self._change,
            "end": self._end,
        }
        ensure(not self._rows or str(kind) in readers, f"unexpected row type {quoted(kind)}")
        read_row = readers[str(kind)] if self._rows else self._header
        read_row(as_current(row) if self._version < 3 else row)
        self._rows += 1

    def _header(self, row: Row) -> None:
        self._version = version = field_in(row, "version", int)
        ensure(version >= 1, "version is out of range")
        ensure(version <= EXPORT_VERSION, f"export version {version} needs a newer hemory")
        people_ever = field_in(row, "people_ever", int)
        ensure(person_number_of(speaker_id_of(people_ever + 1)), "people_ever is out of range")
        timezone = read_zone_name(row.get("timezone"))
        arrivals = field_in(row, "arrivals", int | None) or 0
        ensure(0 <= arrivals < 2**31, "arrivals is out of range")
        numbers = Numbers(self._writer)
        first = numbers.take(arrivals)
        self._reserved = range(first, first + arrivals)
        if "voices_ever" in row:
            first = numbers.take(voices := count_in(row, "voices_ever"))
            self._voices_ever = range(first, first + voices)
        settings = numbers.settings
        last_person = max(people_ever, settings.last_person)
        owners = row.get("owners") or []
        ensure(are_numbers(owners, range(1, last_person + 1)), "owners is malformed")
        settings = evolve(settings, owners=" ".join(map(str, owners)))
        last_revision = max(revision_in(row), settings.last_revision)
        settings = evolve(settings, last_person=last_person, last_revision=last_revision)
        self._writer.put([evolve(settings, timezone=timezone)])
        if synced := field_in(row, "sync", dict | None):
            _sync_settings(synced).store(self._writer)
            note_progress(self._writer, is_done=True)  # so that the chats count as old in an hour

    def _person(self, row: Row) -> None:
        number = person_number_of(field_in(row, "speaker_id", str)) or 0
        ensure(0 < number <= read_settings(self._writer).last_person, "speaker_id is out of range")
        name, shown = read_name(row.get("name")), row.get("display_name")
        is_new = not find_one(self._writer, PersonRecord, "number", number)
        ensure(is_new and fold(name) not in self._names, "this person comes twice")
        self._names.add(fold(name))
        notes = clean_lines(field_in(row, "notes", str | None) or "") or None
        change = SpeakerChange(self._writer)
        shown = read_name(shown) if shown else None
        change.put(PersonRecord(number, name, shown, notes, revision_in(row)))
        apply_change(self._writer, change, compare=False)

    def _voice(self, row: Row) -> None:
        ordinal, key = field_in(row, "voice", int), field_in(row, "key", str | None)
        key = key and encodable(key)
        is_new = key is None or not find_one(self._writer, VoiceRecord, "key", key)
        ensure(is_new and ordinal not in self._voices, "this voice comes twice")
        change = SpeakerChange(self._writer)
        is_listed = self._voices_ever is not None
        number = self._voice_at(ordinal) if is_listed else change.numbers.take()
        self._voices[ordinal] = number
        speaker_id = field_in(row, "speaker_id", str | None)
        person = require_person(self._writer, speaker_id).number if speaker_id else None
        decision = field_in(row, "dismissed", bool), field_in(row, "ever_decided", bool)
        change.put(VoiceRecord(number, key, person, *decision, revision_in(row)))
        if centroid := field_in(row, "centroid", dict | None):
            model = read_key(centroid.get("model"), "model")
            count = field_in(centroid, "count", int)
            ensure(0 < count < 2**31, "count is out of range")
            total = field_in(centroid, "total", list)
            change.put(centroid_record(number, model, count, total))
        for each in field_in(row, "alike", list | None) or ():
            ensure(are_numbers(each, range(-1000, 2**40)), "alike is malformed")
            other, cosine, sureness = each
            ensure(other in self._voices, "alike has an unknown voice")
            change.put(likeness_record(self._voices[other], number, cosine, sureness))
        apply_change(self._writer, change, compare=False)

    def _voice_at(self, ordinal: object) -> int:
        voices = self._voices_ever or range(0)
        if type(ordinal) is not int or not 0 < ordinal <= len(voices):
            raise InvalidInputError("a voice is out of range")
        return voices[ordinal - 1]

    def _change(self, row: Row) -> None:
        number, settings = count_in(row, "change"), read_settings(self._writer)
        ensure(number > settings.last_change, "the changes are out of order")
        at_ms, delta = to_ms(read_instant(row.get("at"), "at")), None
        if given := field_in(row, "delta", dict | None):
            try:
                renumbered = _checked(Delta.from_json(given)).renumbered(self._voice_at)
                delta = storable_json(renumbered.to_json())
            except (LookupError, TypeError) as error:
                raise InvalidInputError(f"delta is malformed: {error!r}") from None
        people = field_in(row, "people", list | None)
        ensure(are_numbers(people or [], range(1, 2**50)), "people is malformed")
        entry = ChangeRecord(
            number,
            at_ms,
            clean(field_in(row, "summary", str)),
            delta,
            field_in(row, "undone", bool),
            None if people is None else " ".join(map(str, people)),
            bool(field_in(row, "is_merge", bool | None)),
        )
        self._writer.put([evolve(settings, last_change=number, journal_expires_ms=0), entry])

    def _recording(self, row: Row) -> None:
        content = Cleaned.of(Recording.from_dict(row)).content
        is_new = not find_one(self._writer, RecordingRecord, "id", content.id)
        ensure(is_new, "this recording comes twice")
        ordinals, detached = field_in(row, "voices", dict), field_in(row, "detached", list)
        # Create the speaker labels in the export's order, so that exporting again gives that order.
        speaking = labels_as_they_first_speak(content)
        ensure(set(ordinals) == set(speaking), "voices does not list the labels of the lines")
        change = SpeakerChange(self._writer)
        number = self._reserved_for(row) or change.numbers.take()
        labels = {}
        for label in ordinals:
            ordinal = field_in(ordinals, label, int | None)
            ensure(ordinal is None or ordinal in self._voices, f"{label} has an unknown voice")
            given, name = content.voiceprints.get(label, ABSENT), content.names.get(label)
            labels[label] = evolve(
                new_label(change, change.numbers.take(), number, label, given),
                name=name,
                voice=self._voices.get(ordinal),
                detached=label in detached,
            )
        change.put(*labels.values())
        apply_change(self._writer, change, compare=False)
        gaps = restore_history(self._writer, row, number, len(content.lines))
        empty = empty_record(number, content, "" if row.get("title_is_erased") else content.title)
        store_lines(self._writer, with_edits(empty, row), content.lines, labels, gaps)
        restore_summaries(self._writer, row, empty)
        if waiting := field_in(row, "waiting", dict | None):
            roster = Roster(self._writer, empty)
            announced = roster.addition([], waiting.get("voiceprints"), waiting.get("names"))
            roster.keep(self._writer, announced, labels)

    def _erased(self, row: Row) -> None:
        numbers, started_ms = Numbers(self._writer), field_in(row, "started_ms", int | None)
        ensure(started_ms is None or started_ms in SPOKEN_MS, "started_ms is out of range")
        details = Details.read(None, row.get("project"), None, 0, row.get("tags"))
        erased = ErasedRecord(
            numbers.take(),
            started_ms,
            read_zone_name(row.get("timezone")),
            "\n".join(details.tags),
            details.project,
            pins_in(row),
        )
        self._writer.put(
            [numbers.settings, *([] if row.get("correction") and not row.get("gaps") else [erased])]
        )
        restore_history(self._writer, row, erased.number, 0)

    def _correction(self, row: Row) -> None:
        """Restore a transcript's record of erasures and edits, a separate row in version 2."""
        stored: TranscriptRecord | None = (
            stored_recording(self._writer, row["recording"])
            if "recording" in row
            else find_conversation(self._writer, row.get("conversation"))
        )
        if stored:
            restore_history(self._writer, row, stored.number, stored.size)
        else:
            self._erased(row)

    def _conversation(self, row: Row) -> None:
        id = read_conversation_id(row.get("id"))
        ensure(not find_conversation(self._writer, id), "this conversation comes twice")
        messages = field_in(row, "messages", list)
        verbatim = field_in(row, "verbatim", dict | None) or {}
        for position in range(len(messages)):
            if str(position) in verbatim:
                messages[position] = json.loads(field_in(verbatim, str(position), str))
        details = Details.read(
            row.get("title"), row.get("project"), row.get("times"), len(messages), row.get("tags")
        )
        numbers = Numbers(self._writer)
        number = self._reserved_for(row) or numbers.take()
        self._writer.put([numbers.settings])
        gaps = restore_history(self._writer, row, number, len(messages))
        title = "" if row.get("title_is_erased") else None
        empty = ConversationRecord(number, id, number, 0, title, gap_count=len(gaps))
        branch = "" if row.get("branch") == "" else read_title(row.get("branch"), "a branch")
        empty = evolve(empty, agent=read_title(row.get("agent"), "an agent"), branch=branch)
        bodies, positions = encode_messages(messages), free_positions(0, gaps)
        answers = list(map(AnswerFinder().answers_in, messages))
        whole = append_messages(
            self._writer,
            empty,
            bodies,
            details,
            positions=positions,
            stamp=False,
            own_answers=answers,
        )
        self._writer.put([with_edits(whole, row)])
        restore_summaries(self._writer, row, whole)

    def _reserved_for(self, row: Row) -> int | None:
        """Give the transcript number reserved for the row's `arrival` ordinal, if it has one."""
        arrival: int | None = field_in(row, "arrival", int | None)
        if arrival is None:
            return None
        is_free = 0 < arrival <= len(self._reserved) and arrival not in self._arrived
        ensure(is_free, "arrival is out of range, or comes twice")
        self._arrived.add(arrival)
        return self._reserved[arrival - 1]

    def _end(self, row: Row) -> None:
        expected = field_in(row, "rows", int)
        ensure(expected == self._rows, f"the export had {expected} rows, and {self._rows} are here")
        settings = read_settings(self._writer)
        if self._voices_ever is None:  # version 1 lacks the voices' similarities, so compute them
            update_likenesses(self._writer, settings, (), ())
        else:
            self._writer.put([evolve(settings, compared_version=settings.centroids_version)])
        self.ended = True
