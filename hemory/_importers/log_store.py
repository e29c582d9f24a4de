"""Storing the turns of a log or an export whose messages have ids, each turn once.

A *turn* is a message with its ids, and a *part* (`LogPart`) is some turns of one conversation.
The same turn can appear twice in a file, in the next import of that file, and in every *fork*: a
conversation that begins with a copy of another. So each stored message gets *id pointers*
(`MarkRecord`), which map the hashes of its ids to its conversation and position. A turn's *own* key
identifies it within its conversation. Its *shared* keys are those that a fork's copy would have
too. Ids may clash between unrelated logs, so a turn with a shared key is a copy only if its text is
the same too. If a program gives its copies new ids, `copies` finds their originals, and a pointer
from the turn's *copy* key remembers the result.

A pointer holds nothing of the message's text, so it is kept when the message is erased. It then
points to a *gap*, the marker left at that position, which tells a later import of the erasure.

Each turn is handled separately, as one of these:

- *new*: it has no pointer, and is appended;
- *stored*: it is skipped, or overwrites its stored message if it has changed;
- *a copy*: the vault has it under another id, so it is not stored again;
- *erased*: it is skipped. But if it was erased by a delete, not by `forget`, and the import is not
  a sync (an unattended import), it *returns*: it is stored again at its old position.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain, count
from typing import Any

from attrs import evolve

from hemory._chats.chat_storage import (
    Details,
    append_messages,
    blank_conversation,
    describe,
    find_conversation,
    item_of_message,
    revived_conversation,
    spanning,
)
from hemory._chats.histories import baseline_of_conversation
from hemory._chats.messages import AGENT, message_text, redacted_body, storable_json, with_each_text
from hemory._chats.own_answers import AnswerFinder, without_copies
from hemory._core.credentials import without_credentials
from hemory._core.results import Status
from hemory._core.text import clean, cut
from hemory._importers.copies import ANY_ORPHAN, Address, OriginalFinder, orphan_pointers
from hemory._importers.documents import Node
from hemory._importers.parsed import LogPart, Turn
from hemory._importers.speech import without_colours
from hemory._importers.store import StoredChat
from hemory._reconciling.alignment import align, resembles
from hemory._reconciling.gaps import (
    UNNUMBERED,
    Item,
    gaps_of,
    has_lost_items,
    number_of_erased,
    set_gaps,
)
from hemory._reconciling.verdict import Intent
from hemory._storage.details import LINE_EDITED, outdate
from hemory._storage.protocols import VaultWriter
from hemory._storage.queries import hash_key, spans_of
from hemory._storage.records import ConversationRecord, MarkRecord, MessageRecord

_TITLE_LENGTH = 80  # the longest title that is made from the first prompt
_REPLAYED_MS = 500  # turns closer in time than this were copied by a fork, not typed


def store_part(
    writer: VaultWriter, part: LogPart, intent: Intent, *, redact: bool
) -> tuple[StoredChat, Counter[str]]:
    """Store what is new in a part, and count the credentials redacted from the stored text."""
    return _PartWriter(writer, part, intent, redact).store()


class _PartWriter:
    """The work of one `store_part`. Turns are referred to by their own keys, called `own`."""

    def __init__(self, writer: VaultWriter, part: LogPart, intent: Intent, redact: bool) -> None:
        self._writer, self._part, self._intent, self._redact = writer, part, intent, redact
        self._turns = _by_own_key(part)
        self._shared = {
            own: [] if intent.as_new else [hash_key("shared", key) for key in turn.shared]
            for own, turn in self._turns.items()
        }
        self._copy_keys = {
            own: hash_key("copy", part.id, turn.key)
            for own, turn in self._turns.items()
            if (turn.is_inherited or turn.id_group or turn.time_in_forks) and not intent.as_new
        }
        # This key has a pointer if the conversation began with a copy of an erased message.
        self._heir_key = hash_key("heir", part.id)
        self._gaps = cache(partial(gaps_of, writer))
        self._messages: dict[int, Any] = {}  # by own key; hemory's output becomes a placeholder
        self._redactions: dict[int, Counter[str]] = {}  # by own key

    def store(self) -> tuple[StoredChat, Counter[str]]:
        writer, turns = self._writer, self._turns
        keys = [*turns, *chain(*self._shared.values()), *self._copy_keys.values(), self._heir_key]
        found = writer.find(MarkRecord, "number", [*keys, ANY_ORPHAN])
        pointers = {each.number: Address(each.transcript, each.position) for each in found}
        before = self._conversation()
        # `AnswerFinder` recognises hemory's output by its tool call. If the part begins with a tool
        # result, that call is in the stored message before position `first`.
        number, first = pointers.get(next(iter(turns), 0), (0, None))
        first = before.size if first is None or number != before.number else first
        finder = AnswerFinder.continuing(writer, before.number, first)
        self._messages = {own: finder.without_copies(turn.message) for own, turn in turns.items()}
        # `_adopted` reads the whole conversation. So for a partial log it runs only if there are
        # gaps, to keep erased messages from being stored again.
        may_adopt = self._part.is_whole or before.gap_count
        if may_adopt and before.number and pointers.keys().isdisjoint(turns):
            pointers |= self._adopted(before.number)
        stored = self._messages_at(pointers.values())

        new: dict[int, str] = {}
        changed: dict[int, MessageRecord] = {}
        returning: dict[int, int] = {}  # the position of each deleted turn that comes back
        copies = self._copies(pointers, stored)
        if renamed := self._copies_with_new_ids(before, pointers, copies):
            copies |= renamed
            stored |= self._messages_at(renamed.values())
        for own, turn in turns.items():
            if own in copies:
                continue
            if own in pointers and (old := stored.get(pointers[own])):
                body, ms = self._body(own), turn.ms if old.sent_ms is None else old.sent_ms
                if (body, ms) != (without_copies(old).body, old.sent_ms) and not turn.is_abridged:
                    changed[own] = evolve(old, body=body, sent_ms=ms, own_answers="")
            elif own not in pointers or self._may_return(pointers[own]):
                new[own] = self._body(own)
                number, position = pointers.get(own, (0, None))
                if number == before.number and position is not None:
                    returning[own] = position
        if self._part.is_export:
            # An export grows only at its end. So a new turn before an erased one is what an earlier
            # release left out, such as an upload with no text, and belongs to the erased stretch.
            is_before_erased = False
            for own in reversed(turns):
                if own in pointers:
                    is_before_erased = pointers[own] not in stored and own not in new
                elif is_before_erased:
                    new.pop(own, None)
        erased = [own for own, address in copies.items() if address not in stored]
        if erased and self._heir_key not in pointers:
            pointers[self._heir_key] = Address(copies[erased[0]].conversation, None)
            writer.put([MarkRecord(self._heir_key, *pointers[self._heir_key])])
        erased += [
            own for own in turns.keys() - new if own in pointers and pointers[own] not in stored
        ]

        # Store pointers for this fork's ids of the copied turns: a fork of this fork will use them.
        # A turn that an earlier release stored may lack its shared pointers too.
        known = {own: pointers[own] for own in turns if own in pointers and own not in new} | copies
        aliases = {key: address for own, address in known.items() for key in self._shared[own]}
        aliases |= {self._copy_keys[own]: address for own, address in renamed.items()}
        writer.put([MarkRecord(key, *to) for key, to in aliases.items() if key not in pointers])
        if self._heir_key in pointers or (erased and not before.title):
            self._part = evolve(self._part, title=None)  # the parent's title may quote erased text
        status = self._write(before, new, changed, returning, pointers)
        redactions = sum((self._redactions[own] for own in (*new, *changed)), Counter[str]())
        numbers = {self._conversation().number, *(number for number, _ in copies.values())} - {0}
        return StoredChat(self._part.id, status, numbers, len(erased)), redactions

    def _conversation(self) -> ConversationRecord:
        """Give the part's conversation: the stored one, an erased one revived, or a new one."""
        id = self._part.id
        if stored := find_conversation(self._writer, id):
            return stored
        if number := number_of_erased(self._writer, ConversationRecord, id):
            return revived_conversation(self._writer, number, id, self._gaps(number))
        return blank_conversation(id)

    def _messages_at(self, addresses: Iterable[Address]) -> dict[Address, MessageRecord]:
        spans = spans_of({(number, at) for number, at in addresses if at is not None})
        messages = chain(*self._writer.message_ranges(spans)) if spans else ()
        return {Address(each.conversation, each.position): each for each in messages}

    def _may_return(self, address: Address) -> bool:
        """Whether the address has a gap which this import may fill."""
        gaps = self._gaps(address.conversation)
        return address.position in gaps and self._intent.restores(gaps[address.position])

    def _copies(
        self, pointers: Mapping[int, Address], stored: Mapping[Address, MessageRecord]
    ) -> dict[int, Address]:
        """Find the turns that another conversation has, or had until they were erased."""
        copies: dict[int, Address] = {}
        in_order = list(self._turns)
        for at, own in reversed(list(enumerate(in_order))):
            if own in pointers:
                continue
            for address in (pointers[key] for key in self._shared[own] if key in pointers):
                if address in stored:
                    theirs = without_copies(stored[address]).body
                    is_copy = redacted_body(theirs) == redacted_body(self._body(own))
                else:  # a fork copies a prefix, so a turn that precedes a copy is a copy too
                    is_erased_one = (
                        self._turns[own].is_unique
                        or bool(copies)
                        or self._was_replayed(at, address)
                    )
                    is_copy = is_erased_one and not self._may_return(address)
                if is_copy:
                    copies[own] = address
                    break
        return copies

    def _copies_with_new_ids(
        self,
        before: ConversationRecord,
        pointers: Mapping[int, Address],
        copies: Mapping[int, Address],
    ) -> dict[int, Address]:
        """Find the copies that no id gives away, among the turns that the reader has marked."""
        turns, finder = self._turns, OriginalFinder(self._writer, self._gaps)
        unknown = {o: key for o, key in self._copy_keys.items() if o not in pointers}
        found = {own: pointers[key] for own, key in unknown.items() if key in pointers}
        same_ids = {None, *(turn.id_group for own, turn in turns.items() if own in pointers)}

        def items(owns: Iterable[int], is_redated: bool) -> dict[int, Item]:
            """Give the turns to compare, or none if all are settled. Order needs them all."""
            alike = [own for own in owns if turns[own].is_redated == is_redated]
            if all(own in found or own in copies for own in alike):
                return {}
            return {
                own: item_of_message(self._tidied(self._messages[own]), turns[own].ms)
                for own in alike
            }

        rewritten = [own for own in unknown if turns[own].id_group not in same_ids]
        inherited = [own for own in unknown if turns[own].is_inherited and self._shared[own]]
        for is_redated in (False, True):
            if before.number and (incoming := items(rewritten, is_redated)):
                found = finder.within(before, incoming, is_redated=is_redated) | found
            if incoming := items(inherited, is_redated):
                found = finder.anywhere(incoming, self._part.project, is_redated=is_redated) | found
        for time in ("kept", "new") if ANY_ORPHAN in pointers else ():
            owns = [
                o for o in turns if turns[o].time_in_forks == time and not turns[o].is_inherited
            ]
            if not unknown.keys().isdisjoint(owns) and (incoming := items(owns, False)):
                erased = finder.erased_in_orphans(incoming, is_redated=time == "new")
                found = {own: at for own, at in erased.items() if own in unknown} | found
        return {o: at for o, at in found.items() if o not in copies and not self._may_return(at)}

    def _was_replayed(self, at: int, address: Address) -> bool:
        """Whether the turn at index `at` is a fork's copy of the erased message at `address`.

        The turn's shared key is only a position in a thread, so a new turn could have it too. If
        the gap has a hash of the erased text, that hash decides. Otherwise the turn is a copy if it
        has the gap's time, or is within `_REPLAYED_MS` of the previous or next turn.
        """
        turns = list(self._turns.values())
        incoming = list(map(item_of_message, self._messages.values()))
        alignment = align(
            baseline_of_conversation(self._writer, address.conversation).items, incoming
        )
        if at in alignment.proven or at in alignment.doubted:
            return at in alignment.proven
        gap, ms = self._gaps(address.conversation).get(address.position or 0), turns[at].ms or 0
        if gap is not None and gap.ms == ms:
            return True
        neighbours = (*turns[max(0, at - 1) : at], *turns[at + 1 : at + 2])
        return any(abs(ms - (turn.ms or 0)) < _REPLAYED_MS for turn in neighbours)

    def _adopted(self, number: int) -> dict[int, Address]:
        """Give id pointers to the messages of a conversation that was stored without any.

        A program may have saved a chat directly, under the same id as in the file now imported. The
        turns are aligned with the stored messages and gaps, so that only missing turns are added.
        """
        pointers = self._writer.find(MarkRecord, "transcript", [number])
        if any(each.position is not None for each in pointers):
            return {}
        owns = list(self._turns)
        incoming = [item_of_message(self._messages[own], self._turns[own].ms) for own in owns]
        baseline = baseline_of_conversation(self._writer, number, incoming)
        alignment, positions = align(baseline.items, incoming), count()
        adopted: dict[int, Address] = {}
        for old, at in alignment.pairs:
            position = next(positions) if old and old.cause != UNNUMBERED else None
            if old and at is not None:
                is_same = old.text == incoming[at].text or (
                    old.ms in (None, incoming[at].ms) and resembles(incoming[at], [old])
                )
                if old.cause or is_same:
                    adopted[owns[at]] = Address(number, position)
        self._writer.put(MarkRecord(own, *address) for own, address in adopted.items())
        return adopted

    def _body(self, own: int) -> str:
        """Give a turn's message as it is to be stored, and count its credentials."""
        self._redactions[own] = counts = Counter[str]()
        return storable_json(self._tidied(self._messages[own], counts))

    def _tidied(self, value: Any, counts: Counter[str] | None = None) -> Any:
        value = with_each_text(without_colours, value)
        return without_credentials(value, counts) if self._redact else value

    def _write(
        self,
        before: ConversationRecord,
        new: Mapping[int, str],
        changed: Mapping[int, MessageRecord],
        returning: Mapping[int, int],
        pointers: Mapping[int, Address],
    ) -> Status | None:
        """Write the messages and their pointers. Give None if there is still no conversation."""
        writer = self._writer
        if returning:
            gaps, filled = self._gaps(before.number), set(returning.values())
            set_gaps(writer, before.number, gaps, {at: gaps[at] for at in gaps.keys() - filled})
        at_the_end = count(before.size)
        positions = [returning[own] if own in returning else next(at_the_end) for own in new]
        before = evolve(before, gap_count=before.gap_count - len(returning))
        details = self._details(before, list(new))
        if not (new or changed):
            if not before.written:
                return "unchanged" if before.number else None
            describe(writer, before.id, details)
            return "unchanged"
        before = details.given_to(before)
        writer.put(changed.values())
        outdate(writer, before.number, (each.position for each in changed.values()), LINE_EDITED)
        times = [before.started_ms, before.ended_ms, *(each.sent_ms for each in changed.values())]
        after = append_messages(
            writer, spanning(before, times), list(new.values()), details, positions=positions
        )
        new_pointers = {
            number: MarkRecord(number, after.number, position)
            for own, position in zip(new, positions, strict=True)
            for number in (own, *self._shared[own])
            if number == own or number not in pointers
        }
        writer.put([new_pointers[number] for number in sorted(new_pointers)])
        inherited = [own for own in new if self._turns[own].is_inherited and own not in returning]
        if inherited and (turn := self._turns[inherited[-1]]).time_in_forks:
            last = Address(after.number, new_pointers[inherited[-1]].position)
            writer.put(orphan_pointers(last, is_redated=turn.is_redated))
        if changed:
            return "replaced"
        return "appended" if before.written else "added"

    def _details(self, before: ConversationRecord, new: Sequence[int]) -> Details:
        """Gather the part's details. Without a title, the first new prompt gives one."""
        title = self._tidied(self._part.title)
        if has_lost_items(self._writer, before):
            title = None  # it may quote what was erased
        if not (title or before.title):
            messages = (self._messages[own] for own in new)
            prompts = (each for each in messages if each["role"] in ("user", AGENT))
            title = cut(clean(message_text(self._tidied(next(prompts, None)))), 0, _TITLE_LENGTH)
        times = [self._turns[own].ms for own in new]
        return Details(Node(title).title(), self._part.project, times, self._part.tags)


def _by_own_key(part: LogPart) -> dict[int, Turn]:
    """Map own keys to turns. A key keeps its first turn, unless a later turn `supersedes` it."""
    turns: dict[int, Turn] = {}
    for turn in part.turns:
        own = hash_key("own", part.id, turn.key)
        if (turn.supersedes and not turn.is_abridged) or own not in turns:
            turns[own] = turn
    return turns
