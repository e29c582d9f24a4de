"""`vault.conversations`: chat logs, kept in the records of any backend.

A conversation is one `ConversationRecord`, and a `MessageRecord` for each message. Every write
takes a new number for the conversation's `written`, so sorting by that field gives the order in
which conversations were last written.
"""

import builtins
from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Protocol, Self, runtime_checkable

from attrs import evolve, frozen

from hemory._chats.history import is_instruction, not_yet_stored, shared_opening
from hemory._chats.messages import decode_message, encode_messages
from hemory._chats.shapes.blocks import Message, converted
from hemory._storage.abilities import message_range
from hemory._storage.lookup import find_one, import_records_of
from hemory._storage.numbers import Numbers
from hemory._storage.protocols import Storage, VaultReader, VaultWriter
from hemory._storage.records import ConversationRecord, MessageRecord
from hemory._values.errors import InvalidInputError
from hemory._values.instants import SPOKEN_MS, read_instant, to_ms
from hemory._values.limits import FIRST_YEAR, LAST_YEAR
from hemory._values.names import read_conversation_id, read_title
from hemory._values.text import counted, quoted

Times = Iterable[datetime | str | None] | None


@frozen
class Details:
    """What a write says about a conversation besides its messages. None changes nothing."""

    title: str | None = None
    project: str | None = None
    times: Sequence[int | None] = ()  # for each message, or for none

    @classmethod
    def read(cls, title: object, project: object, times: object, count: int) -> Self:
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
        return cls(read_title(title), read_title(project, "a project"), given)


NO_DETAILS = Details()


@runtime_checkable
class ConversationStore(Protocol):
    """Any store of chat logs that `transcript_search` can read, such as one of your own.

    Either method may be async. Such a store is searched with `await tool.acall(…)` on the tool that
    `transcript_search_tool` builds.
    """

    def list(self) -> Iterable[Any] | Awaitable[Iterable[Any]]:
        """Return the conversations, newest first, as ids or as mappings or objects with an `id`."""

    def get(self, id: str, /) -> Iterable[Any] | Awaitable[Iterable[Any] | None] | None:
        """Return the messages of the conversation with that `id`, or None if there is none."""


class Conversations:
    """The chat logs of a vault. Every vault has one as `vault.conversations`.

    It is a `ConversationStore` that can also be written to. Each call is one transaction, and
    raises `VaultError` if the storage fails or a write meets a read-only vault.

    Args:
        vault: The vault whose transactions it uses. Only a backend needs to build one.
    """

    def __init__(self, vault: Storage) -> None:
        self._vault = vault

    def list(self) -> builtins.list[str]:
        """List the conversations.

        Returns:
            Their ids, the most recently written first.
        """
        with self._vault.read() as reader:
            return [each.id for each in newest_first(reader.all(ConversationRecord))]

    def get(self, id: str) -> builtins.list[Any] | None:
        """Read a conversation.

        Args:
            id: The conversation's id.

        Returns:
            Its messages as they were saved, or None if there is no such conversation.
        """
        with self._vault.read() as reader:
            conversation = find_conversation(reader, id)
            return None if conversation is None else read_messages(reader, conversation)

    def save(
        self,
        id: str,
        messages: Iterable[Any],
        *,
        title: str | None = None,
        project: str | None = None,
        times: Times = None,
    ) -> None:
        """Store a conversation, in place of any that has the same id.

        Args:
            id: Up to 200 code points, with no line break.
            messages: JSON values, usually dicts with a `role` and a `content`.
            title: What to call it in a list. None keeps any title that it has.
            project: The folder that it is about. None keeps any that it has.
            times: For each message, when it was sent: an aware datetime, ISO 8601 text with an
                offset, or None. A new message without one gets the present time.

        Raises:
            InvalidInputError: An argument is malformed, or a message cannot be stored as JSON.
        """
        id, bodies = read_conversation_id(id), encode_messages(messages)
        details = Details.read(title, project, times, len(bodies))
        with self._vault.write() as writer:
            save_messages(writer, id, bodies, details)

    def append(
        self,
        id: str,
        messages: Iterable[Any],
        *,
        title: str | None = None,
        project: str | None = None,
        times: Times = None,
    ) -> None:
        """Add messages to the end of a conversation, and create it if it is new.

        Args:
            id: Up to 200 code points, with no line break.
            messages: JSON values, usually dicts with a `role` and a `content`.
            title: What to call it in a list. None keeps any title that it has.
            project: The folder that it is about. None keeps any that it has.
            times: For each message, when it was sent: an aware datetime, ISO 8601 text with an
                offset, or None. A new message without one gets the present time.

        Raises:
            InvalidInputError: An argument is malformed, or a message cannot be stored as JSON.
        """
        id, bodies = read_conversation_id(id), encode_messages(messages)
        details = Details.read(title, project, times, len(bodies))
        with self._vault.write() as writer:
            append_messages(writer, id, bodies, details)

    def delete(self, id: str) -> bool:
        """Remove a conversation and its messages.

        Args:
            id: The conversation's id.

        Returns:
            True, or False if there was no such conversation.

        Raises:
            InvalidInputError: No conversation could have that id.
        """
        id = read_conversation_id(id)
        with self._vault.write() as writer:
            conversation = find_conversation(writer, id)
            if conversation:
                messages = stored_messages(writer, conversation)
                writer.delete([conversation, *messages, *import_records_of(writer, conversation)])
            return conversation is not None


def storage_of(conversations: Conversations) -> Storage:
    return conversations._vault


def newest_first(conversations: Iterable[ConversationRecord]) -> list[ConversationRecord]:
    return sorted(conversations, key=lambda conversation: -conversation.written)


def find_conversation(reader: VaultReader, id: object) -> ConversationRecord | None:
    try:
        return find_one(reader, ConversationRecord, "id", read_conversation_id(id))
    except InvalidInputError:  # nothing can have been saved under such an id
        return None


def stored_messages(
    reader: VaultReader, conversation: ConversationRecord, start: int = 0
) -> Sequence[MessageRecord]:
    """Fetch the conversation's messages, from the position `start` to its end."""
    return message_range(reader, conversation.number, start, conversation.message_count)


def read_messages(
    reader: VaultReader, conversation: ConversationRecord, start: int = 0
) -> list[Any]:
    return [decode_message(each.body) for each in stored_messages(reader, conversation, start)]


def save_messages(
    writer: VaultWriter, id: str, bodies: Sequence[str], details: Details = NO_DETAILS
) -> None:
    """Make these the conversation's messages. Those at its start that are unchanged stay."""
    kept = 0
    if conversation := find_conversation(writer, id):
        stored = stored_messages(writer, conversation)
        kept = shared_opening([message.body for message in stored], bodies)
        pairs = enumerate(zip(stored[:kept], details.times, strict=False))
        kept = next((at for at, (each, ms) in pairs if ms not in (None, each.sent_ms)), kept)
        _remove_last(writer, conversation, stored[kept:], (m.sent_ms for m in stored[:kept]))
    append_messages(writer, id, bodies[kept:], evolve(details, times=details.times[kept:]))


def append_messages(
    writer: VaultWriter,
    id: str,
    bodies: Sequence[str],
    details: Details = NO_DETAILS,
    *,
    stamp: bool = True,
) -> tuple[ConversationRecord, list[MessageRecord]]:
    """Add messages to the end of a conversation, and return it with their records.

    With `stamp`, a message that has no time gets the present one.
    """
    numbers, now = Numbers(writer), to_ms(datetime.now(UTC)) if stamp else None
    written = numbers.take()
    before = find_conversation(writer, id) or ConversationRecord(written, id, written, 0)
    times = [now if ms is None else ms for ms in details.times or [None] * len(bodies)]
    messages = [
        MessageRecord(numbers.take(), before.number, position, body, ms)
        for position, (body, ms) in enumerate(zip(bodies, times, strict=True), before.message_count)
    ]
    after = evolve(
        _spanning(before, [before.started_ms, before.ended_ms, *times]),
        written=written,
        message_count=before.message_count + len(messages),
        title=details.title or before.title,
        project=details.project or before.project,
    )
    writer.put([numbers.settings, after, *messages])
    return after, messages


def rewrite_in_order_of_time(writer: VaultWriter, ids: Collection[str]) -> None:
    """Make these the conversations written last, the one with the latest message last of all."""
    found = writer.find(ConversationRecord, "id", ids)
    in_order = sorted(found, key=lambda each: (each.ended_ms or 0, each.written))
    if in_order != newest_first(found)[::-1]:
        numbers = Numbers(writer)
        writer.put([evolve(each, written=numbers.take()) for each in in_order])
        writer.put([numbers.settings])


def put_in_order(
    writer: VaultWriter, conversation: ConversationRecord, messages: Sequence[MessageRecord]
) -> None:
    """Number the stored messages anew in this order. They are all that the conversation has."""
    moved = [evolve(each, position=at) for at, each in enumerate(messages) if each.position != at]
    conversation = _spanning(conversation, (each.sent_ms for each in messages))
    writer.put([evolve(conversation, message_count=len(messages)), *moved])


def _spanning(conversation: ConversationRecord, times: Iterable[int | None]) -> ConversationRecord:
    """Make the conversation run from the earliest of these times that is known to the latest."""
    known = [ms for ms in times if ms is not None]
    return evolve(
        conversation, started_ms=min(known, default=None), ended_ms=max(known, default=None)
    )


def pop_message(writer: VaultWriter, id: str) -> MessageRecord | None:
    """Remove the conversation's last message and return it, if it has one."""
    conversation = find_conversation(writer, id)
    if not (conversation and conversation.message_count):
        return None
    *before, last = stored_messages(writer, conversation, max(0, conversation.message_count - 2))
    # A session's messages come in order of time, so the others need not be read.
    ended_ms = before[0].sent_ms if before else None
    times_left = [] if ended_ms is None else [conversation.started_ms, ended_ms]
    _remove_last(writer, conversation, [last], times_left)
    append_messages(writer, id, [])  # this counts as writing to it
    return last


def record_new(vault: Storage, conversation_id: str, history: Iterable[Message]) -> int:
    """Append the messages that the conversation lacks, and return how many. Nothing is removed."""
    id, bodies = read_conversation_id(conversation_id), encode_messages(converted(history))
    with vault.write() as writer:
        conversation = find_conversation(writer, id)
        stored = _worth_comparing(writer, conversation, bodies) if conversation else []
        new = not_yet_stored(stored, bodies)
        if new:
            append_messages(writer, id, new)
    return len(new)


def _worth_comparing(
    reader: VaultReader, conversation: ConversationRecord, given: Sequence[str]
) -> list[str]:
    """Read the two ends of a long conversation, since a short history comes from those."""
    count, each_end = conversation.message_count, 2 * len(given) + 50
    if count > 2 * each_end:
        first = [each.body for each in message_range(reader, conversation.number, 0, each_end)]
        last = [each.body for each in stored_messages(reader, conversation, count - each_end)]
        opening = [body for body in first if not is_instruction(body)][:1]
        went_back = set(opening) <= set(given) and last[-1] not in given
        if not went_back:  # otherwise it may be on a branch that lies anywhere in between
            return first + last
    return [each.body for each in stored_messages(reader, conversation)]


def _remove_last(
    writer: VaultWriter,
    conversation: ConversationRecord,
    last: Sequence[MessageRecord],
    times_left: Iterable[int | None],
) -> None:
    writer.delete(last)
    shorter = evolve(conversation, message_count=conversation.message_count - len(last))
    writer.put([_spanning(shorter, times_left)])
