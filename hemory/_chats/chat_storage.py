"""Reading and writing the records of conversations, inside a transaction that is open already.

A conversation is one `ConversationRecord`, and a `MessageRecord` for each message. Every write
takes a new number for the conversation's `written`, so sorting by that field gives the order in
which conversations were last written.

A message's position never changes when another is erased: the erased one leaves a *gap*, which
keeps its position, time and role. A wholly erased conversation leaves a *tombstone*, which keeps
its `number`, tags and project. A `ConversationRecord` that has not been stored yet has 0 for
`written`, and also for `number` unless it takes over a tombstone's.

An *own answer* is a result of one of hemory's tools that a chat has stored. It is a copy of other
transcripts' words, so every erasure, of speech too, ends in `finish_erasing`.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, repeat
from typing import Any, Self

from attrs import evolve, frozen

from hemory._chats.messages import decode_message, is_tool_use, message_text, role_of
from hemory._chats.own_answers import AnswerFinder, keeping_placeholders, without_copies
from hemory._chats.providers import made_searchable
from hemory._chats.written_files import FileFinder
from hemory._core.arguments import read_conversation_id, read_tags, read_title
from hemory._core.credentials import without_credentials
from hemory._core.errors import FIRST_YEAR, LAST_YEAR, InvalidInputError
from hemory._core.localizer import SPOKEN_MS, read_instant, to_ms
from hemory._core.text import counted, fold, quoted
from hemory._reconciling.gaps import (
    FORGOTTEN,
    Item,
    free_positions,
    gaps_of,
    leave_gaps,
    number_of_erased,
    remove_tombstone,
    revived,
    set_gaps,
    was_deleted,
    write_tombstone,
)
from hemory._storage.details import LINES_REPLACED, described, files_written, outdate
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import Numbers, find_one, growth_of, messages_of
from hemory._storage.records import ConversationRecord, MarkRecord, MessageRecord
from hemory._storage.transactions import erase_receipts

_MOST_IDS = 50  # with more ids than this, `finish_erasing` scans all messages, not the index


@frozen
class Details:
    """What a write says about a conversation besides its messages. None changes nothing."""

    title: str | None = None
    project: str | None = None
    times: Sequence[int | None] = ()  # one for each message, or empty
    tags: Sequence[str] = ()
    agent: str | None = None
    branch: str | None = None
    # For a message without a time. It is not in `times`, since no gap may be matched by it.
    default_ms: int | None = None

    @classmethod
    def read(cls, title: object, project: object, times: object, count: int, tags: object) -> Self:
        """Check a caller's arguments for a write of `count` messages."""
        if times is None:
            times = [None] * count
        if not isinstance(times, Iterable) or isinstance(times, str | bytes | Mapping):
            raise InvalidInputError(f"times must be a list; got {quoted(times)}")
        given = [
            None if each is None else to_ms(read_instant(each, "each of times")) for each in times
        ]
        if len(given) != count:
            raise InvalidInputError(
                f"times has {len(given)} entries for {counted(count, 'message')}"
            )
        if any(ms is not None and ms not in SPOKEN_MS for ms in given):
            raise InvalidInputError(f"times must lie in the years {FIRST_YEAR} to {LAST_YEAR}")
        return cls(read_title(title), read_title(project, "a project"), given, read_tags(tags))

    def given_to(self, conversation: ConversationRecord) -> ConversationRecord:
        return described(
            conversation,
            self.tags,
            title=self.title,
            project=self.project,
            agent=self.agent,
            branch=self.branch,
        )


NO_DETAILS = Details()


def newest_first(conversations: Iterable[ConversationRecord]) -> list[ConversationRecord]:
    return sorted(conversations, key=lambda conversation: -conversation.written)


def find_conversation(reader: VaultReader, id: object) -> ConversationRecord | None:
    try:
        return find_one(reader, ConversationRecord, "id", read_conversation_id(id))
    except InvalidInputError:  # nothing can have been saved under such an id
        return None


def rewrite_in_order_of_time(writer: VaultWriter, times: Mapping[str, int | None]) -> None:
    """Reorder the conversations of an import, so that the latest chat is the last one written.

    `times` maps a conversation's id to when it was last written. For None, `ended_ms` is used.
    """
    found = writer.find(ConversationRecord, "id", times)
    in_order = sorted(found, key=lambda each: (times[each.id] or each.ended_ms or 0, each.written))
    if in_order != newest_first(found)[::-1]:
        numbers = Numbers(writer)
        writer.put([evolve(each, written=numbers.take()) for each in in_order])
        writer.put([numbers.settings])


def spanning(conversation: ConversationRecord, times: Iterable[int | None]) -> ConversationRecord:
    """Make the conversation run from the earliest of these times that is known to the latest."""
    known = [ms for ms in times if ms is not None]
    return evolve(
        conversation, started_ms=min(known, default=None), ended_ms=max(known, default=None)
    )


def blank_conversation(id: str) -> ConversationRecord:
    """Make the record of a new conversation. It gets its number when it is first written."""
    return ConversationRecord(0, id, 0, 0)


def conversation_to_extend(reader: VaultReader, id: str) -> ConversationRecord:
    """Give the conversation to which messages with this id are appended, which may be a new one.

    If all its messages were erased with the cause `FORGOTTEN`, new messages go after their gaps.
    A conversation that was erased with the cause `DELETED` starts again at position 0.
    """
    if stored := find_conversation(reader, id):
        return stored
    number = number_of_erased(reader, ConversationRecord, id)
    if number and (gaps := gaps_of(reader, number)) and not was_deleted(gaps):
        return revived_conversation(reader, number, id, gaps)
    return blank_conversation(id)


def conversation_to_restart(reader: VaultReader, id: str) -> ConversationRecord:
    """Make a blank conversation, with the tags and project of any `FORGOTTEN` one of this id."""
    former = conversation_to_extend(reader, id)
    return evolve(blank_conversation(id), tags=former.tags, project=former.project)


def revived_conversation(
    reader: VaultReader, number: int, id: str, gaps: Mapping[int, Item]
) -> ConversationRecord:
    return revived(reader, ConversationRecord(number, id, 0, 0), gaps)


def read_messages(
    reader: VaultReader, conversation: ConversationRecord, start: int = 0
) -> list[Any]:
    """Give the messages from the position `start` on, with an empty one for each gap."""
    gaps = gaps_of(reader, conversation.number) if conversation.gap_count else {}
    messages: dict[int, Any] = {
        at: {"role": gap.role, "content": ""} for at, gap in gaps.items() if at >= start
    }
    for each in messages_of(reader, conversation.number, start):
        messages[each.position] = decode_message(each.body)
    return [messages[position] for position in sorted(messages)]


def item_of_message(message: object, ms: int | None = None) -> Item:
    """Make the `Item` by which messages are compared: searchable text without credentials."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):  # it may have any shape
        message = made_searchable(message)
    return Item(message_text(without_credentials(message)), ms, role_of(message))


def items_of_bodies(bodies: Sequence[str], times: Sequence[int | None] = ()) -> list[Item]:
    """Make items of messages in JSON text. `times` has an entry for each message, or none."""
    timed = zip(bodies, times or repeat(None), strict=False)
    return [item_of_message(decode_message(body), ms) for body, ms in timed]


def items_by_position(messages: Iterable[MessageRecord], moved_ms: int) -> dict[int, Item]:
    """Make items of stored messages, undoing the time shift `moved_ms` of `edit_transcript`."""
    return {
        each.position: item_of_message(
            decode_message(without_copies(each).body),
            None if each.sent_ms is None else each.sent_ms - moved_ms,
        )
        for each in messages
    }


def append_messages(
    writer: VaultWriter,
    before: ConversationRecord,
    bodies: Sequence[str],
    details: Details = NO_DETAILS,
    *,
    positions: Iterable[int] | None = None,
    stamp: bool = True,
    own_answers: Sequence[str] = (),
    redacted_by: int = 0,
) -> ConversationRecord:
    """Store messages at free `positions`, which are by default those after the conversation's end.

    With `stamp`, a message that has no time gets the current time. `own_answers` says for each
    message which of its tool results are own answers. Omit `own_answers` if those results have
    already been replaced by placeholder text.
    """
    before = details.given_to(before)  # before any write, since it raises on too many tags
    if before.number and not before.written:
        remove_tombstone(writer, before.number)
    numbers, now = Numbers(writer), to_ms(datetime.now(UTC)) if stamp else None
    written = numbers.take()
    default = now if details.default_ms is None else details.default_ms + before.moved_ms
    given = details.times or [None] * len(bodies)
    times = [default if ms is None else ms + before.moved_ms for ms in given]
    after = evolve(
        spanning(before, [before.started_ms, before.ended_ms, *times]),
        number=before.number or written,
        written=written,
        message_count=before.message_count + len(bodies),
    )
    positions = count(before.size) if positions is None else positions
    placed = zip(bodies, times, positions, own_answers or repeat(""), strict=False)
    messages = [
        MessageRecord(numbers.take(), after.number, at, body, ms, answers, redacted_by)
        for body, ms, at, answers in placed
    ]
    if any(each.position < before.size for each in messages):  # they fill gaps
        after = evolve(after, files_settled=0)
    after = with_files(writer, after, messages, is_stored=bool(before.message_count))
    writer.put([*growth_of(before, numbers.settings), after, *messages])
    return after


def with_files(
    reader: VaultReader,
    chat: ConversationRecord,
    added: Sequence[MessageRecord] = (),
    *,
    is_stored: bool = True,
) -> ConversationRecord:
    """Bring `files` up to date. `chat` already counts the `added` messages, which are not stored.

    Only the messages from `files_settled` on are read. So whoever changes or removes an earlier
    message sets that field to 0. `is_stored` is False if the chat has no other messages.
    """
    start = chat.files_settled
    must_read = is_stored and start < chat.size - len(added)
    stored = messages_of(reader, chat.number, start) if must_read else ()
    finder = FileFinder(sorted((each.position, each.body) for each in (*stored, *added)))
    if start and finder.has_retracted:  # the path may or may not have been written earlier too
        return with_files(reader, evolve(chat, files_settled=0), added)
    paths = sorted({*(files_written(chat) if start else ()), *finder.paths})
    settled = chat.size if finder.first_waiting is None else finder.first_waiting
    return evolve(chat, files="\n".join(paths), files_settled=settled)


def describe(writer: VaultWriter, id: str, details: Details) -> None:
    """Store the details of a write that has no new message."""
    stored = find_conversation(writer, id)
    if stored and (renewed := details.given_to(stored)) != stored:
        writer.put([renewed])


def replace_messages(
    writer: VaultWriter,
    before: ConversationRecord,
    bodies: Sequence[str],
    details: Details,
    gaps: Collection[int] = (),
) -> ConversationRecord:
    """Replace the messages with `bodies`, skipping the positions in `gaps`. Keep equal ones."""
    before = details.given_to(before)
    stored = {each.position: each for each in messages_of(writer, before.number)}
    kept, new = [], {}
    times = details.times or [None] * len(bodies)
    bodies, finder = keeping_placeholders(stored.values(), bodies), AnswerFinder()
    for body, ms, at in zip(bodies, times, free_positions(0, gaps), strict=False):
        answers = finder.answers_in(decode_message(body))
        is_there = at in stored and stored[at].body == body
        if is_there and (ms is None or ms + before.moved_ms == stored[at].sent_ms):
            kept.append(stored.pop(at))
        else:
            new[at] = body, ms, answers
    _remove(writer, before, list(stored.values()))
    if stored or len(gaps) != before.gap_count:
        before = evolve(before, files_settled=0)
    before = spanning(before, (each.sent_ms for each in kept))
    return append_messages(
        writer,
        evolve(before, message_count=len(kept), gap_count=len(gaps)),
        [body for body, _, _ in new.values()],
        evolve(details, times=[ms for _, ms, _ in new.values()]),
        positions=new,
        own_answers=[answers for _, _, answers in new.values()],
    )


def erase_messages(
    writer: VaultWriter, before: ConversationRecord, doomed: Sequence[MessageRecord], cause: str
) -> None:
    """Replace these messages with gaps. A conversation left empty becomes a tombstone."""
    leave_gaps(writer, before.number, items_by_position(doomed, before.moved_ms), cause)
    writer.delete(doomed)
    left = before.message_count - len(doomed)
    after = evolve(before, message_count=left, gap_count=before.size - left)
    if not left:
        write_tombstone(writer, after)
        return
    if {each.sent_ms for each in doomed} & {before.started_ms, before.ended_ms}:
        after = spanning(after, (each.sent_ms for each in messages_of(writer, before.number)))
    writer.put([with_files(writer, evolve(after, files_settled=0)) if doomed else after])


def finish_erasing(writer: VaultWriter, ids: Collection[str]) -> None:
    """End a transaction that erased content from the transcripts with these ids.

    Each stored own answer that has one of the ids is replaced by placeholder text. So is each with
    a `# similar:` row, in which `find_passages` suggests words that may come from any transcript.
    """
    if ids:
        erase_receipts(writer)
        writer.leave_no_trace()
    while ids:
        # The index has whole words, so each id is looked up by its longest word.
        words = [max(re.findall(r"\w*", fold(id)), key=len) for id in ids]
        found = writer.candidate_messages(["similar", *words] if len(ids) <= _MOST_IDS else [""])
        # Repeat for the chats just changed: `transcript_search` may have quoted their own answers.
        ids = erase_copies(writer, found, _naming_any(ids).search)


def _naming_any(ids: Collection[str]) -> re.Pattern[str]:
    """Make a pattern for text that has one of these ids, or a row of similar words."""
    # Tools print other characters in place of an id's `|` and control characters.
    pieces = (re.split(r"[|\s\x00-\x1f\x7f-\x9f]+", id) for id in ids)
    spellings = "|".join(".{1,20}?".join(map(re.escape, each)) for each in pieces)
    return re.compile(rf'(?<![\w-])(?:{spellings})(?![\w-])|# similar:|"similar": ?\[{{')


def erase_copies(
    writer: VaultWriter, messages: Iterable[MessageRecord], is_erased: Callable[[str], object]
) -> list[str]:
    """Put placeholders for the own answers whose text `is_erased`, and give their chats' ids."""
    changed = [new for old in messages if (new := without_copies(old, is_erased)) != old]
    writer.put(changed)
    conversations = {each.conversation for each in changed}
    for number in conversations:
        leave_gaps(writer, number, {}, FORGOTTEN)  # adds no gap; clears the chat's text hashes
    return [each.id for each in writer.find(ConversationRecord, "number", conversations)]


def pop_message(writer: VaultWriter, id: str) -> MessageRecord | None:
    """Remove the conversation's last message and return it, if it has one."""
    conversation = find_conversation(writer, id)
    if not (conversation and conversation.message_count):
        return None
    *before, last = messages_of(writer, conversation.number, max(0, conversation.message_count - 2))
    _remove(writer, conversation, [last])
    if conversation.gap_count:  # the gaps after the popped message go too
        gaps = gaps_of(writer, conversation.number)
        earlier = {position: gap for position, gap in gaps.items() if position < last.position}
        set_gaps(writer, conversation.number, gaps, earlier)
        conversation = evolve(conversation, gap_count=len(earlier))
    # A session's messages come in order of time, so the others need not be read.
    ended_ms = before[-1].sent_ms if before else None
    shorter = spanning(
        conversation, [] if ended_ms is None else [conversation.started_ms, ended_ms]
    )
    may_change_files = shorter.files or is_tool_use(decode_message(last.body))
    settled = 0 if may_change_files else min(shorter.files_settled, last.position)
    shorter = evolve(shorter, message_count=shorter.message_count - 1, files_settled=settled)
    append_messages(writer, shorter, [])
    return last


def _remove(
    writer: VaultWriter, conversation: ConversationRecord, messages: Sequence[MessageRecord]
) -> None:
    """Remove messages without leaving gaps.

    Other messages may take their positions, so clear those positions from the `MarkRecord`s, which
    map the message ids of an imported log to stored messages.
    """
    if positions := {each.position for each in messages}:
        pointers = writer.find(MarkRecord, "transcript", [conversation.number])
        writer.put(evolve(each, position=None) for each in pointers if each.position in positions)
        writer.delete(messages)
        outdate(writer, conversation.number, positions, LINES_REPLACED)
