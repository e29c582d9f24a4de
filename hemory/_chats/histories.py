"""Storing a whole chat, or what is new in an agent's history, when its messages have no ids.

**A whole chat** is saved or imported. `_reconciling.verdict` decides what becomes of it, and
`ChatStorer` does the writing.

**A history** is an agent's list of messages, which `record` in `hemory.integrations.*` passes here
after each run of the agent. Recording only ever appends. The agent's framework edits the history
between runs: it updates the time in the system prompt, drops or summarises old turns, and clears
old tool results. Yet "yes" may truly be said twice, so a message is not old just because it has
been seen before.

`not_yet_stored` therefore first finds the point up to which the history *retells* what is stored.
Everything after that point is new. Before it, only a message that has never been stored is new,
such as a summary. A *cleared copy* is not new there: it is a stored tool call or result whose
content the framework has removed or changed. With A B C D stored, the history S C D E adds the
summary S and the turn E.

A *body* is a message as JSON text, in a form in which equal messages are equal strings. A *turn*
is any message but a system prompt. A *gap* is what an erased message leaves: its position, time and
role. A *baseline* is the stored version of a chat, with its gaps, to compare incoming messages to.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from attrs import evolve, frozen

from hemory._chats.chat_storage import (
    Details,
    append_messages,
    conversation_to_restart,
    describe,
    find_conversation,
    items_by_position,
    items_of_bodies,
    replace_messages,
    revived_conversation,
)
from hemory._chats.messages import decode_message, encode_messages, objects_in, redacted_body
from hemory._chats.own_answers import AnswerFinder, without_copies
from hemory._chats.providers import Message, converted
from hemory._core.arguments import read_conversation_id, read_tags
from hemory._core.results import Status
from hemory._reconciling.alignment import align
from hemory._reconciling.comparison import Link
from hemory._reconciling.diff import longest_rising
from hemory._reconciling.gaps import (
    INSTRUCTIONS,
    Item,
    drop_fingerprints,
    has_lost_items,
    number_of_erased,
    was_deleted,
)
from hemory._reconciling.verdict import (
    Baseline,
    Intent,
    Layout,
    Match,
    carry_out,
    gaps_in,
    read_baseline,
)
from hemory._storage.protocols import Storage, VaultReader, VaultWriter
from hemory._storage.queries import find_one, messages_of
from hemory._storage.records import ConversationRecord
from hemory._storage.transactions import writing

# Whole chats.


def baseline_of_conversation(
    reader: VaultReader, number: int, incoming: Sequence[Item] = ()
) -> Baseline:
    """Read the messages and gaps of the conversation whose record key is `number`."""
    stored = find_one(reader, ConversationRecord, "number", number)
    kept = items_by_position(messages_of(reader, number), stored.moved_ms if stored else 0)
    return read_baseline(reader, number, stored, kept, incoming)


def _conversation_of(reader: VaultReader, baseline: Baseline, id: str) -> ConversationRecord:
    """Give the baseline's record. If it was wholly erased, rebuild the record with this id."""
    if isinstance(baseline.record, ConversationRecord):
        return baseline.record
    return revived_conversation(reader, baseline.number, id, baseline.gaps)


@frozen
class ChatStorer:
    """Writes a saved or imported chat as `carry_out` directs. It implements `verdict.Storer`."""

    writer: VaultWriter
    id: str
    stored: ConversationRecord | None  # the conversation that has this id now
    bodies: Sequence[str]
    details: Details
    is_save: bool = False

    def name(self, baseline: Baseline) -> str:
        return f"conversation {self.id}" if baseline.record else "an erased conversation"

    def add(self) -> None:
        before = self.stored or conversation_to_restart(self.writer, self.id)
        if not self.is_save:  # an import calls `add` only if no messages are stored under this id
            append_messages(self.writer, before, self.bodies, self.details)
            return
        replace_messages(self.writer, before, self.bodies, self.details)
        if self.stored:
            drop_fingerprints(self.writer, self.stored.number)

    def describe(self, baseline: Baseline) -> None:
        describe(self.writer, self.id, Details(tags=self.details.tags))

    def append(self, indexes: Sequence[int]) -> bool:
        return False  # makes `carry_out` call `rewrite`, which writes only what has changed

    def rewrite(self, baseline: Baseline, layout: Layout, status: Status) -> bool:
        taken, gaps = [placed for placed in layout if isinstance(placed, int)], gaps_in(layout)
        bodies, times = [self.bodies[index] for index in taken], self.details.times
        old = [each.body for each in messages_of(self.writer, baseline.number)]
        is_unchanged = old == bodies and (not old or gaps == baseline.gaps)
        # Even a save that changes nothing makes the conversation the most recently written one.
        if is_unchanged and not (self.is_save and self.stored):
            return False
        details = evolve(self.details, times=[times[index] for index in taken] if times else ())
        before = _conversation_of(self.writer, baseline, self.id)
        replace_messages(self.writer, before, bodies, details, gaps)
        return True


def save_messages(writer: VaultWriter, id: str, bodies: Sequence[str], details: Details) -> None:
    """Do the work of `conversations.save`, which replaces what is stored but keeps its gaps."""
    stored, match = find_conversation(writer, id), None
    # A save compares only to keep erased messages from coming back, so skip it if none was erased.
    if number := _number_if_erased_from(writer, id, stored):
        incoming = items_of_bodies(AnswerFinder().bodies_without_copies(bodies), details.times)
        match = Match.of(baseline_of_conversation(writer, number, incoming), incoming, Link.ID)
    storer = ChatStorer(writer, id, stored, bodies, details, is_save=True)
    carry_out(writer, match, Intent(replace=True, is_save=True), storer)


# Histories.


def record_new(
    vault: Storage, conversation_id: str, history: Iterable[Message], *, redact: bool, tags: object
) -> int:
    """Append the messages that the conversation lacks, and return how many. Nothing is removed."""
    id, incoming = read_conversation_id(conversation_id), encode_messages(converted(history))
    details = Details(tags=read_tags(tags))
    with writing(vault) as writer:
        conversation = find_conversation(writer, id)
        end = (conversation.number, conversation.size) if conversation else (0, 0)
        incoming = AnswerFinder.continuing(writer, *end).bodies_without_copies(incoming)
        # Redact credentials on both sides, since earlier calls may have had another `redact`.
        compared = list(map(redacted_body, incoming))
        erased: set[int] = set()
        if number := _number_if_erased_from(writer, id, conversation):
            stored, erased, conversation = _with_gaps_filled(writer, number, id, compared)
        else:
            stored = _worth_comparing(writer, conversation, compared) if conversation else []
        known = set(compared)
        stored = [body if body in known else redacted_body(body) for body in stored]
        new = [at for at in not_yet_stored(stored, compared) if at not in erased]
        if new:
            bodies = [compared[at] if redact else incoming[at] for at in new]
            conversation = conversation or conversation_to_restart(writer, id)
            append_messages(writer, conversation, bodies, details)
        else:
            describe(writer, id, details)
    return len(new)


def _number_if_erased_from(
    reader: VaultReader, id: str, stored: ConversationRecord | None
) -> int | None:
    """Give the number of the conversation with this id, if some or all of it has been erased."""
    if stored is None:
        return number_of_erased(reader, ConversationRecord, id)
    return stored.number if has_lost_items(reader, stored) else None


def _with_gaps_filled(
    reader: VaultReader, number: int, id: str, bodies: Sequence[str]
) -> tuple[list[str], set[int], ConversationRecord | None]:
    """Give the stored bodies, the indexes of `bodies` that are surely erased, and the conversation.

    In the stored bodies, each gap gets the one of `bodies` that aligns with it. `not_yet_stored`
    then takes the erased messages for stored ones, so they are not recorded again.
    The conversation is None if it was wholly erased and this history is another chat.
    """
    incoming = items_of_bodies(bodies)
    baseline = baseline_of_conversation(reader, number, incoming)
    alignment, kept = align(baseline.items, incoming), iter(messages_of(reader, number))
    kept_pairs = [(old, at) for old, at in alignment.pairs if old and not old.cause]
    is_anchored = bool(alignment.proven) or any(
        at is not None and old.role not in INSTRUCTIONS and old.text == incoming[at].text
        for old, at in kept_pairs
    )
    # Only the id ties a history to a conversation that has no turn left, and after a delete the id
    # may have been reused for another chat.
    has_no_turn = all(item.cause or item.role in INSTRUCTIONS for item in baseline.items)
    is_same_chat = is_anchored or (
        has_no_turn and not was_deleted(baseline.gaps) and not alignment.doubted
    )
    if not (is_same_chat or baseline.record):
        return [], set(), None
    stored = []
    for old, at in alignment.pairs:
        if old and not old.cause:
            stored.append(without_copies(next(kept)).body)
        elif old and at is not None and is_same_chat and at not in alignment.continuing:
            stored.append(bodies[at])
    return stored, alignment.proven, _conversation_of(reader, baseline, id)


def _worth_comparing(
    reader: VaultReader, conversation: ConversationRecord, incoming: Sequence[str]
) -> list[str]:
    """Read the stored bodies that a history may retell.

    A trimmed history has only the first and the latest messages. So just the two ends of a much
    longer conversation are read, with a wide margin, and recording does not slow down as it grows.
    """
    number, size, each_end = conversation.number, conversation.size, 2 * len(incoming) + 50
    if size > 2 * each_end:
        first = [without_copies(each).body for each in messages_of(reader, number, 0, each_end)]
        last = [without_copies(each).body for each in messages_of(reader, number, size - each_end)]
        opening = [body for body in first if not _is_instruction(body)][:1]
        went_back = set(opening) <= set(incoming) and last[-1] not in incoming
        if not went_back:  # a history that was rewound may retell any part of the middle
            return first + last
    return [without_copies(each).body for each in messages_of(reader, number)]


# Finding what is new in a history. These functions are pure.


def not_yet_stored(stored: Sequence[str], incoming: Sequence[str]) -> list[int]:
    """Give the indexes of the messages of an agent's history that have not been recorded."""
    left_out = set(stored).difference(incoming)
    calls = {block for body in left_out for block in _tool_blocks(body)}
    unseen = set(incoming).difference(stored)
    # A cleared copy has new text, but the tool call ids of stored messages that the history lacks.
    cleared = {body for body in unseen if (blocks := _tool_blocks(body)) and blocks <= calls}

    turns = [index for index, body in enumerate(incoming) if not _is_instruction(body)]
    stored_turns = [body for body in stored if not _is_instruction(body)]
    retold = _retold(stored_turns, [incoming[index] for index in turns], unseen - cleared)
    after_retelling, unused = set(turns[retold:]), Counter(stored)
    new = []
    for index, body in enumerate(incoming):
        unused[body] -= 1
        if index in after_retelling or (unused[body] < 0 and body not in cleared):
            new.append(index)
    return new


def _is_instruction(body: str) -> bool:
    """Whether it is a system prompt or the like, which has no fixed place among the turns."""
    return body.startswith(('{"role":"system"', '{"role":"developer"'))


def _tool_blocks(body: str) -> set[tuple[str, str]]:
    """The type and the call's id of each tool call and tool result in a message."""
    if '"type":"tool_' not in body or not isinstance(message := decode_message(body), dict):
        return set()
    blocks = (each for each in objects_in(message.get("content")) if each.get("type") != "text")
    return {
        (str(each.get("type")), str(each.get("tool_use_id", each.get("id")))) for each in blocks
    }


def _retold(stored: Sequence[str], incoming: Sequence[str], novel: set[str]) -> int:
    """Count the turns at the start of `incoming` that go over what is stored, edited or not.

    `novel` are the bodies that have never been stored.
    """
    in_order, out_of_order = _anchors(stored, incoming)
    # Compare just the turns that both have, less the ones that are out of order. A summary is
    # out of order: it stands first in the history, but was stored when it appeared.
    shared = set(stored).intersection(incoming).difference(out_of_order)
    ours = [body for body in stored if body in shared]
    indexes = [index for index, body in enumerate(incoming) if body in shared]
    theirs = [incoming[index] for index in indexes]

    matched = max(_shared_opening(ours, theirs), _overlap(ours, theirs))
    if in_order:
        here, there = ours.index(in_order[-1]), theirs.index(in_order[-1])
        matched = max(matched, there + _shared_opening(ours[here:], theirs[there:]))

    # If the match ends in a turn that directly follows a novel one, that turn was said again, so
    # drop it from the match. The second turn of three or more is exempt: the first may look novel
    # only because it contains the current time.
    first_doubtful = 2 if len(incoming) > 2 else 1
    while (
        matched
        and indexes[matched - 1] >= first_doubtful
        and incoming[indexes[matched - 1] - 1] in novel
    ):
        matched -= 1
    # A history that retells the stored one begins at its first turn or reaches its last. A turn or
    # two that do neither, such as a "Yes" that was also said an hour ago, are new.
    if matched < 3 and set(theirs[:matched]).isdisjoint([*stored[:1], *stored[-1:]]):
        return 0
    return indexes[matched - 1] + 1


def _anchors(stored: Sequence[str], incoming: Sequence[str]) -> tuple[list[str], set[str]]:
    """Find the turns that occur once on each side, and so pair unambiguously.

    Returns as many of them as come in the same order in both, and then the others.
    """
    times_stored, times_given = Counter(stored), Counter(incoming)
    unique = [body for body in incoming if times_stored[body] == times_given[body] == 1]
    position = {body: index for index, body in enumerate(stored)}
    rising = longest_rising([(index, position[body]) for index, body in enumerate(unique)])
    in_order = [unique[index] for index, _ in rising]
    return in_order, set(unique).difference(in_order)


def _overlap(stored: Sequence[str], incoming: Sequence[str]) -> int:
    """Count the most messages with which `stored` ends and `incoming` begins."""
    for length in range(min(len(stored), len(incoming)), 0, -1):
        ends_match = stored[-length] == incoming[0] and stored[-1] == incoming[length - 1]
        if ends_match and stored[-length:] == incoming[:length]:
            return length
    return 0


def _shared_opening(stored: Sequence[str], incoming: Sequence[str]) -> int:
    """Count the messages with which both histories begin."""
    for index, (ours, theirs) in enumerate(zip(stored, incoming, strict=False)):
        if ours != theirs:
            return index
    return min(len(stored), len(incoming))
