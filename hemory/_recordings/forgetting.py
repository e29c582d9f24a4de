"""`forget`: erasing lines and messages for good.

The indexes find the transcripts that may be touched. Each of those is then read, and written again
without what meets the conditions.
"""

import re
from collections.abc import Sequence
from datetime import datetime

from attrs import evolve, frozen

from hemory._chats.conversations import find_conversation, put_in_order, stored_messages
from hemory._chats.messages import decode_message, every_text, message_text
from hemory._recordings.corrected import items_of_lines, items_of_messages, note_correction
from hemory._recordings.editing import rewrite_lines
from hemory._recordings.reading import as_lines, stored_recording
from hemory._speakers.lookup import require_person, voices_of
from hemory._storage.abilities import candidate_messages, newest_transcripts
from hemory._storage.lines import Selection, lines_in
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ConversationRecord, MarkRecord, MessageRecord, RecordingRecord
from hemory._values import arguments
from hemory._values.errors import InvalidInputError, NotFoundError
from hemory._values.limits import LINE_LENGTH, within_length
from hemory._values.reports import ForgetReport
from hemory._values.text import clean, fold, quoted
from hemory._values.window import ALL_TIME, Window
from hemory._values.zones import Localizer
from hemory._vault import Vault


def forget(
    vault: Vault,
    *,
    started_at: str | datetime | None = None,
    ended_at: str | datetime | None = None,
    speaker_id: str | None = None,
    recording_id: str | None = None,
    conversation_id: str | None = None,
    containing: str | None = None,
    dry_run: bool = False,
) -> ForgetReport:
    """Erase every line and message that meets all the conditions, in one transaction.

    This cannot be undone. What is erased stays so when its file is imported or synced again, unless
    that is done with `replace`. Call `compact()` afterwards to leave no trace of it in a file.
    docs/correcting.md says what this cannot reach.

    Args:
        vault: The vault to change.
        started_at: Only from this instant on: an aware datetime, or ISO 8601 with an offset.
        ended_at: Only before this instant.
        speaker_id: Only this person's speech, such as `spk_1`. The person stays.
        recording_id: Only in this recording.
        conversation_id: Only in this conversation.
        containing: Only what holds this text, in any case. A title that holds it is removed too.
        dry_run: Whether only to count.

    Returns:
        A report of how much was erased, or would be.

    Raises:
        InvalidInputError: No condition is given, or one is blank or malformed.
        NotFoundError: There is no such person, recording or conversation.
        VaultError: The storage failed, or is read-only.
    """
    given = {
        "started_at": started_at,
        "ended_at": ended_at,
        "speaker_id": speaker_id,
        "recording_id": recording_id,
        "conversation_id": conversation_id,
        "containing": containing,
    }
    for name, value in given.items():
        # Taking a blank for an omission would erase more than was meant.
        if isinstance(value, str) and not clean(value):
            raise InvalidInputError(f"{name} is blank; leave it out, or give it a value")
    if all(value is None for value in given.values()):
        raise InvalidInputError(f"forget needs at least one of {', '.join(given)}")
    text = arguments.text(containing, "containing")
    conditions = _Conditions(
        arguments.window(started_at, ended_at, None, Localizer(None)),
        arguments.identifier(speaker_id, "speaker_id"),
        recording_id,
        conversation_id,
        text and fold(clean(within_length(text, LINE_LENGTH, "containing"))),
    )
    if arguments.boolean(dry_run, "dry_run"):
        with vault.read() as reader:
            return _forget(reader, conditions, None)
    with vault.write() as writer:
        return _forget(writer, conditions, writer)


@frozen
class _Conditions:
    window: Window
    speaker_id: str | None
    recording_id: str | None
    conversation_id: str | None
    needle: str | None  # folded

    @property
    def take_whole_transcripts(self) -> bool:
        return self.window == ALL_TIME and not (self.speaker_id or self.needle)

    def take_title(self, title: str | None, erased: Sequence[str]) -> bool:
        """A title goes if it holds the text, or was cut from something that is erased."""
        opening = fold((title or "").removesuffix("…"))
        if opening and any(fold(clean(text)).startswith(opening) for text in erased):
            return True
        is_meant = bool(erased) or (self.window == ALL_TIME and not self.speaker_id)
        return is_meant and self.needle is not None and self.needle in opening


def _forget(
    reader: VaultReader, conditions: _Conditions, writer: VaultWriter | None
) -> ForgetReport:
    selection = lines_in(conditions.window)
    if conditions.speaker_id:
        voices = voices_of(reader, require_person(reader, conditions.speaker_id))
        selection = evolve(selection, voices=frozenset(voice.number for voice in voices))
    recordings, chats = _recordings(reader, conditions, selection), _chats(reader, conditions)
    lines = {
        each.id: _in_recording(reader, each, conditions, selection, writer) for each in recordings
    }
    messages = {each.id: _in_chat(reader, each, conditions, writer) for each in chats}
    return ForgetReport(
        lines=sum(filter(None, lines.values())),
        messages=sum(filter(None, messages.values())),
        recordings=tuple(id for id, count in lines.items() if count is not None),
        conversations=tuple(id for id, count in messages.items() if count is not None),
    )


def _recordings(
    reader: VaultReader, conditions: _Conditions, selection: Selection
) -> Sequence[RecordingRecord]:
    if conditions.recording_id is not None:
        stored = stored_recording(reader, conditions.recording_id)
        return [stored] if conditions.conversation_id is None else []
    if conditions.conversation_id is not None:
        return []
    lines = reader.scan(selection, list(filter(None, [conditions.needle])), False, 2**62)
    numbers = {line.recording for line in lines}
    if conditions.needle:
        numbers.update(
            r.number for r in reader.all(RecordingRecord) if conditions.take_title(r.title, ())
        )
    return reader.find(RecordingRecord, "number", numbers)


def _chats(reader: VaultReader, conditions: _Conditions) -> Sequence[ConversationRecord]:
    is_about_speech = conditions.speaker_id or conditions.recording_id is not None
    if conditions.conversation_id is not None:
        stored = find_conversation(reader, conditions.conversation_id)
        if stored is None:
            raise NotFoundError(f"there is no conversation {quoted(conditions.conversation_id)}")
        return [] if is_about_speech else [stored]
    if is_about_speech:
        return []
    if not conditions.needle:
        before = lines_in(conditions.window).stop[:2]
        overlapping = newest_transcripts(reader, conditions.window.start_ms, before, 2**31)
        return [each for each in overlapping[::-1] if isinstance(each, ConversationRecord)]
    # JSON escapes some characters, so the index is asked about a piece that has none of those.
    piece = max(re.split(r'[\s"\\]', conditions.needle), key=len)
    candidates = candidate_messages(reader, [piece or " "])
    messages = reader.all(MessageRecord) if candidates is None else candidates
    numbers = {each.conversation for each in messages if _holds(each, conditions.needle)}
    return [
        chat
        for chat in reader.all(ConversationRecord)
        if chat.number in numbers or conditions.take_title(chat.title, ())
    ]


def _holds(stored: MessageRecord, needle: str) -> bool:
    message = decode_message(stored.body)
    return any(
        needle in fold(clean(text)) for text in (message_text(message), *every_text(message))
    )


def _in_recording(
    reader: VaultReader,
    stored: RecordingRecord,
    conditions: _Conditions,
    selection: Selection,
    writer: VaultWriter | None,
) -> int | None:
    """Erase if there is a writer. Return the count of lines, or None if it is not touched."""
    lines, needle = reader.recording_lines(stored.number, 0), conditions.needle or ""
    doomed = {ln.position: ln.text for ln in selection.among(lines) if needle in fold(ln.text)}
    loses_title = conditions.take_title(stored.title, list(doomed.values()))
    if not (doomed or loses_title or conditions.take_whole_transcripts):
        return None
    if writer:
        items = items_of_lines(as_lines(lines, stored))
        note_correction(writer, stored, items, doomed, is_edit=False)
        kept = [line for line in lines if line.position not in doomed]
        rewrite_lines(writer, evolve(stored, title=None) if loses_title else stored, kept)
        if not kept:
            writer.delete([stored])
    return len(doomed)


def _in_chat(
    reader: VaultReader,
    stored: ConversationRecord,
    conditions: _Conditions,
    writer: VaultWriter | None,
) -> int | None:
    """Erase if there is a writer. Return the count of messages, or None if it is not touched."""
    messages, needle = stored_messages(reader, stored), conditions.needle
    items = items_of_messages([decode_message(each.body) for each in messages])
    doomed = {
        each.position: each
        for each in messages
        if conditions.window.holds(each.sent_ms) and (not needle or _holds(each, needle))
    }
    loses_title = conditions.take_title(stored.title, [items[at][1] for at in doomed])
    if not (doomed or loses_title or conditions.take_whole_transcripts):
        return None
    if writer:
        note_correction(writer, stored, items, doomed, is_edit=False)
        # The marks of a log's messages stay, so that the log is known to have given them.
        numbers = {each.number for each in doomed.values()}
        marks = writer.find(MarkRecord, "transcript", [stored.number])
        writer.put(evolve(mark, message=None) for mark in marks if mark.message in numbers)
        writer.delete(doomed.values())
        kept = [each for each in messages if each.position not in doomed]
        put_in_order(writer, evolve(stored, title=None) if loses_title else stored, kept)
        if not kept:
            writer.delete([stored])
    return len(doomed)
