"""Storing a list of messages from a file that gives neither it nor them an id."""

from collections.abc import Collection
from typing import NamedTuple

from attrs import evolve

from hemory._chats.arriving import lay_out, past_of_conversation
from hemory._chats.messages import decode_message, encode_messages
from hemory._chats.own_answers import AnswerFinder
from hemory._chats.storing import (
    Details,
    append_messages,
    conversation_to_restart,
    describe,
    find_conversation,
    item_of_message,
)
from hemory._importers.store.origins import Origin, best_match, free_id, new_id, remember
from hemory._importers.store.recordings import WAYS_ON
from hemory._importers.transcript import Chat
from hemory._reconciling.comparison import Link
from hemory._reconciling.gaps import number_of_erased
from hemory._reconciling.matching import Match, conflict
from hemory._reconciling.verdict import Intent, Verdict
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import ConversationRecord
from hemory._values.reports import Status


class StoredChat(NamedTuple):
    id: str
    status: Status | None  # None if it has no message of its own
    numbers: Collection[int]  # its own, and those of any others that have some of its messages
    held_back: int = 0


def store_chat(
    writer: VaultWriter, chat: Chat, origin: Origin, intent: Intent, given_id: str | None
) -> StoredChat:
    bodies = AnswerFinder().bodies_without_copies(encode_messages(chat.messages))
    details = Details(chat.title, None, chat.times, chat.tags)
    times = details.times or [None] * len(bodies)
    given = list(map(item_of_message, map(decode_message, bodies), times))

    def match_with(number: int, link: Link) -> Match | None:
        past = past_of_conversation(writer, number, given)
        is_chat = past.items and (past.record or past.started_ms is None)
        return Match.of(past, given, link) if is_chat else None

    if given_id is None:
        match = best_match(writer, ConversationRecord, given, origin, None, match_with)
    else:
        known = find_conversation(writer, given_id)
        number = known.number if known else number_of_erased(writer, ConversationRecord, given_id)
        match = match_with(number, Link.ID) if number else None
    decision = match.verdict(intent) if match else Verdict.ADD
    stored = match.past.record if match and decision is not Verdict.ADD else None
    id = stored.id if stored else given_id or new_id(writer, ConversationRecord, origin, None)
    if given_id and intent.as_new:
        id = free_id(writer, ConversationRecord, given_id)
    if not match or decision is Verdict.ADD:
        empty = find_conversation(writer, id) or conversation_to_restart(writer, id)
        added = append_messages(writer, empty, bodies, details)
        remember(writer, ConversationRecord, id, origin, items=given)
        return StoredChat(id, "added", [added.number])
    if decision is Verdict.CONFLICT:
        raise conflict(f"conversation {id}" if stored else "an erased conversation", match, WAYS_ON)
    describe(writer, id, Details(tags=chat.tags))
    if decision is Verdict.KEEP:
        return StoredChat(id, "unchanged", [match.past.number], len(match.held))

    if match.past.gaps:
        details = evolve(details, title=None)  # it may hold what was erased
    held_back, has_changed = lay_out(writer, match, id, bodies, details, intent)
    if not has_changed:
        return StoredChat(id, "unchanged", [match.past.number], held_back)
    remember(writer, ConversationRecord, id, origin)
    status: Status = "appended" if decision is Verdict.APPEND else "replaced"
    return StoredChat(id, status if stored else "added", [match.past.number], held_back)
