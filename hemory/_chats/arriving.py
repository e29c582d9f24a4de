"""Holding a whole conversation, or an agent's history, against what is stored."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from hemory._chats.history import is_instruction, not_yet_stored
from hemory._chats.messages import decode_message, encode_messages, redacted_body
from hemory._chats.own_answers import AnswerFinder, without_copies
from hemory._chats.shapes.blocks import Message, converted
from hemory._chats.storing import (
    Details,
    append_messages,
    conversation_to_restart,
    describe,
    find_conversation,
    item_of_message,
    items_by_position,
    replace_messages,
    revived_conversation,
)
from hemory._reconciling.alignment import align
from hemory._reconciling.comparison import Link, Relation
from hemory._reconciling.gaps import number_of_erased, set_gaps, unmark, was_deleted
from hemory._reconciling.items import INSTRUCTIONS, Item
from hemory._reconciling.matching import Match, Past, gaps_among, read_past
from hemory._reconciling.verdict import Intent, Verdict
from hemory._storage.lookup import find_one, messages_of
from hemory._storage.protocols import Storage, VaultReader, VaultWriter
from hemory._storage.records import ConversationRecord, CorrectionRecord
from hemory._storage.writing import writing
from hemory._values.names import read_conversation_id, read_tags

_SAVING = Intent(replace=True)


def past_of_conversation(reader: VaultReader, number: int, given: Sequence[Item] = ()) -> Past:
    stored = find_one(reader, ConversationRecord, "number", number)
    kept = items_by_position(messages_of(reader, number), stored.moved_ms if stored else 0)
    return read_past(reader, number, stored, kept, given)


def conversation_of(reader: VaultReader, past: Past, id: str) -> ConversationRecord:
    if isinstance(past.record, ConversationRecord):
        return past.record
    return revived_conversation(reader, past.number, id, past.gaps)


def save_messages(writer: VaultWriter, id: str, bodies: Sequence[str], details: Details) -> None:
    """Do the work of `conversations.save`, which replaces what is stored but keeps its gaps."""
    stored = find_conversation(writer, id)
    if number := _number_if_erased_from(writer, id, stored):
        times = details.times or [None] * len(bodies)
        compared = AnswerFinder().bodies_without_copies(bodies)
        given = list(map(item_of_message, map(decode_message, compared), times))
        match = Match.of(past_of_conversation(writer, number, given), given, Link.ID)
        # With nothing to compare, only a history that has grown is taken for the erased one.
        is_same_chat = stored or match.comparison.evidence or match.relation is Relation.GROWN
        if is_same_chat and match.verdict(_SAVING) is not Verdict.ADD:
            lay_out(writer, match, id, bodies, details, _SAVING)
            return
    replace_messages(writer, stored or conversation_to_restart(writer, id), bodies, details)
    if stored:
        unmark(writer, stored.number)


def lay_out(
    writer: VaultWriter,
    match: Match,
    id: str,
    bodies: Sequence[str],
    details: Details,
    intent: Intent,
) -> tuple[int, bool]:
    """Store the messages around the gaps. Say how many are held back, and whether any is new."""
    slots, past = match.slots(intent), match.past
    taken, gaps = [slot for slot in slots if isinstance(slot, int)], gaps_among(slots)
    stored = [each.body for each in messages_of(writer, past.number)]
    has_changed = stored != [bodies[at] for at in taken] or (bool(stored) and gaps != past.gaps)
    if has_changed or (past.record and intent is _SAVING):
        details = evolve(details, times=[details.times[at] for at in taken if details.times])
        replace_messages(
            writer, conversation_of(writer, past, id), [bodies[at] for at in taken], details, gaps
        )
        set_gaps(writer, past.number, past.gaps, gaps)
        unmark(writer, past.number)
    return len(bodies) - len(taken), has_changed


def record_new(
    vault: Storage, conversation_id: str, history: Iterable[Message], *, redact: bool, tags: object
) -> int:
    """Append the messages that the conversation lacks, and return how many. Nothing is removed."""
    id, given = read_conversation_id(conversation_id), encode_messages(converted(history))
    details = Details(tags=read_tags(tags))
    with writing(vault) as writer:
        conversation = find_conversation(writer, id)
        end = (conversation.number, conversation.size) if conversation else (0, 0)
        given = AnswerFinder.continuing(writer, *end).bodies_without_copies(given)
        # Messages are compared without credentials, whichever way they were stored.
        compared = list(map(redacted_body, given))
        if number := _number_if_erased_from(writer, id, conversation):
            stored, conversation = _with_gaps_filled(writer, number, id, compared)
        else:
            stored = _worth_comparing(writer, conversation, compared) if conversation else []
        known = set(compared)
        stored = [body if body in known else redacted_body(body) for body in stored]
        new = not_yet_stored(stored, compared)
        if new:
            bodies = [compared[at] if redact else given[at] for at in new]
            append_messages(
                writer, conversation or conversation_to_restart(writer, id), bodies, details
            )
        else:
            describe(writer, id, details)
    return len(new)


def _number_if_erased_from(
    reader: VaultReader, id: str, stored: ConversationRecord | None
) -> int | None:
    if stored is None:
        return number_of_erased(reader, ConversationRecord, id)
    has_lost = stored.gap_count or find_one(reader, CorrectionRecord, "number", stored.number)
    return stored.number if has_lost else None


def _with_gaps_filled(
    reader: VaultReader, number: int, id: str, bodies: Sequence[str]
) -> tuple[list[str], ConversationRecord | None]:
    """Give what is stored as if nothing had been erased of it, as far as the history has that."""
    given = [item_of_message(decode_message(body)) for body in bodies]
    past = past_of_conversation(reader, number, given)
    alignment, kept = align(past.items, given), iter(messages_of(reader, number))
    is_anchored = bool(alignment.proven) or any(
        old
        and at is not None
        and not old.cause
        and old.role not in INSTRUCTIONS
        and old.text == given[at].text
        for old, at in alignment.pairs
    )
    # Only the id ties a history to a conversation that has no turn left, and after a delete that
    # may have been given to another.
    has_no_turn = all(item.cause or item.role in INSTRUCTIONS for item in past.items)
    is_same_chat = is_anchored or (
        has_no_turn and not was_deleted(past.gaps) and not alignment.doubted
    )
    if not (is_same_chat or past.record):
        return [], None
    last_sure = max((at for at in alignment.held if at not in alignment.doubted), default=-1)
    last_kept = max((at or 0 for old, at in alignment.pairs if old and not old.cause), default=-1)
    stored = []
    for old, at in alignment.pairs:
        if old and not old.cause:
            stored.append(without_copies(next(kept)).body)
        elif old and at is not None and is_same_chat:
            is_new = at in alignment.doubted and at > max(last_sure, last_kept)
            stored += [] if is_new else [bodies[at]]
    return stored, conversation_of(reader, past, id)


def _worth_comparing(
    reader: VaultReader, conversation: ConversationRecord, given: Sequence[str]
) -> list[str]:
    """Read the two ends of a long conversation, since a short history comes from those."""
    number, size, each_end = conversation.number, conversation.size, 2 * len(given) + 50
    if size > 2 * each_end:
        first = [without_copies(each).body for each in messages_of(reader, number, 0, each_end)]
        last = [without_copies(each).body for each in messages_of(reader, number, size - each_end)]
        opening = [body for body in first if not is_instruction(body)][:1]
        went_back = set(opening) <= set(given) and last[-1] not in given
        if not went_back:  # otherwise it may be on a branch that lies anywhere in between
            return first + last
    return [without_copies(each).body for each in messages_of(reader, number)]
