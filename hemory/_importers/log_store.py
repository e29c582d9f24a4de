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

`PartWriter.store` finds where the vault has each turn, gives each turn a `_Fate`, and then writes.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import cache, partial
from itertools import chain, count
from typing import Any

from attrs import define, evolve, field

from hemory._chats.chat_storage import (
    Details,
    append_messages,
    blank_conversation,
    describe,
    find_conversation,
    item_of_message,
    revived_conversation,
    spanning,
    with_files,
)
from hemory._chats.histories import baseline_of_conversation
from hemory._chats.messages import (
    AGENT,
    decode_message,
    raw_text,
    redacted_body,
    role_of,
    storable_json,
    with_each_text,
)
from hemory._chats.own_answers import AnswerFinder, without_copies
from hemory._chats.providers import without_error_flags
from hemory._chats.titles import is_slight, opening_of, title_from
from hemory._core.credentials import RULES_VERSION, without_credentials
from hemory._core.results import Status
from hemory._importers.copies import Address, Incoming, OriginalFinder, Originals, orphan_pointers
from hemory._importers.documents import Node
from hemory._importers.parsed import LogPart, Turn
from hemory._importers.speech import without_colours
from hemory._importers.store import StoredChat
from hemory._reconciling.alignment import align, resembles
from hemory._reconciling.gaps import UNNUMBERED, gaps_of, has_lost_items, number_of_erased, set_gaps
from hemory._reconciling.verdict import Intent
from hemory._storage.details import LINE_EDITED, outdate
from hemory._storage.protocols import VaultWriter
from hemory._storage.queries import hash_key, messages_of, spans_of
from hemory._storage.records import ConversationRecord, MarkRecord, MessageRecord

_OPENING = 50  # how many of the stored messages are searched for a prompt that gives a title
_REPLAYED_MS = 500  # turns closer in time than this were copied by a fork, not typed


class _Fate(Enum):
    """What becomes of a turn. A copy is `STORED` or `ERASED`, as its original is."""

    NEW = auto()  # it is appended, or fills the gap that a delete left, unless this is a sync
    CHANGED = auto()  # it overwrites its stored message
    FLAGGED = auto()  # its stored message lacks only the mark of a failed call, and gains it
    STORED = auto()  # the vault has it already
    ERASED = auto()  # it is not stored again


@define(eq=False)
class _Entry:
    """A turn, with the keys of its pointers and what has been found out about it."""

    turn: Turn
    own_key: int
    shared_keys: Sequence[int] = ()
    copy_key: int = 0  # set if `copies` may have to look for its original
    message: Any = None  # the turn's, with a placeholder for any output of hemory
    body: str = ""  # that message as JSON text
    address: Address | None = None  # where its own pointer leads
    original: Address | None = None  # set if it is a copy
    fate: _Fate = _Fate.NEW
    redactions: Counter[str] = field(factory=Counter)


class PartWriter:
    """Stores one part of a log. Make one for each part, and call `store` once."""

    def __init__(self, writer: VaultWriter, part: LogPart, intent: Intent, redact: bool) -> None:
        self._writer, self._part, self._intent, self._redact = writer, part, intent, redact
        self._redacted_by = RULES_VERSION if redact else 0
        self._gaps = cache(partial(gaps_of, writer))
        self._before = self._conversation()
        self._entries = _entries_of(part, may_be_copies=not intent.as_new)
        # This key has a pointer if the log has a message that was erased from another conversation:
        # from its parent, or from one that had this id before.
        self._heir_key = hash_key("heir", part.id)
        keys = {key for e in self._entries for key in (e.own_key, e.copy_key, *e.shared_keys)}
        found = writer.find(MarkRecord, "number", keys | {self._heir_key})
        self._pointers = {each.number: Address(each.transcript, each.position) for each in found}
        self._stored: dict[Address, MessageRecord] = {}  # the messages at the addresses found

    def store(self) -> tuple[StoredChat, Counter[str]]:
        """Store what is new, and count the credentials redacted from the stored text."""
        self._replace_own_answers()
        self._find_by_own_keys()
        self._find_by_shared_keys()
        self._find_by_content()
        for entry in self._entries:
            entry.fate = self._fate_of(entry)
        if self._part.is_export:
            self._extend_erased_stretches()
        self._remember_what_was_found()
        status = self._write()

        written = self._with_fate(_Fate.NEW, _Fate.CHANGED)
        redactions = sum((each.redactions for each in written if each.redactions), Counter[str]())
        numbers = {entry.original.conversation for entry in self._entries if entry.original}
        numbers |= {self._conversation().number} - {0}
        held_back = len(self._with_fate(_Fate.ERASED))
        return StoredChat(self._part.id, status, numbers, held_back), redactions

    def _conversation(self) -> ConversationRecord:
        """Give the part's conversation: the stored one, an erased one revived, or a new one."""
        id = self._part.id
        if stored := find_conversation(self._writer, id):
            return stored
        if number := number_of_erased(self._writer, ConversationRecord, id):
            return revived_conversation(self._writer, number, id, self._gaps(number))
        return blank_conversation(id)

    def _replace_own_answers(self) -> None:
        # Hemory's output is recognised by its tool call. If the part begins with a tool result,
        # that call is in the stored message before position `first`.
        start = self._pointers.get(self._entries[0].own_key) if self._entries else None
        first = self._position_here(start)
        first = self._before.size if first is None else first
        finder = AnswerFinder.continuing(self._writer, self._before.number, first)
        for entry in self._entries:
            entry.message, entry.body = finder.without_copies(entry.turn.message, entry.turn.body)

    # Finding where the vault has each turn.

    def _find_by_own_keys(self) -> None:
        own = (self._pointers.get(entry.own_key) for entry in self._entries)
        is_known = any(self._position_here(address) is not None for address in own)
        # `_adopt` reads the whole conversation. So for a partial log it runs only if there are
        # gaps, to keep erased messages from being stored again.
        if self._before.number and not is_known and (self._part.is_whole or self._before.gap_count):
            self._adopt()
        for entry in self._entries:
            entry.address = self._pointers.get(entry.own_key)
        self._fetch(self._pointers.values())

    def _adopt(self) -> None:
        """Give id pointers to the messages of a conversation that was stored without any.

        A program may have saved a chat directly, under the same id as in the file now imported. The
        turns are aligned with the stored messages and gaps, so that only missing turns are added.
        """
        number = self._before.number
        pointers = self._writer.find(MarkRecord, "transcript", [number])
        if any(each.position is not None for each in pointers):
            return
        incoming = [item_of_message(entry.message, entry.turn.ms) for entry in self._entries]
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
                    adopted[self._entries[at].own_key] = Address(number, position)
        self._add_pointers(adopted)

    def _find_by_shared_keys(self) -> None:
        """Find the turns that another conversation has, or had until they were erased."""
        precedes_a_copy = False  # a fork copies a prefix, so such a turn is a copy too
        for at, entry in reversed(list(enumerate(self._entries))):
            keys = () if entry.address else entry.shared_keys
            for address in (self._pointers[key] for key in keys if key in self._pointers):
                if address in self._stored:
                    is_copy = self._is_copy_of(entry, self._stored[address])
                else:
                    is_copy = not self._may_return(address) and (
                        entry.turn.is_unique or precedes_a_copy or self._was_replayed(at, address)
                    )
                if is_copy:
                    entry.original, precedes_a_copy = address, True
                    break

    def _is_copy_of(self, entry: _Entry, message: MessageRecord) -> bool:
        turn = entry.turn
        if turn.time_in_forks == "new" and not turn.is_inherited and turn.ms != message.sent_ms:
            return False  # the message is a fork's copy, and only the turn has the true time
        stored, given = map(without_error_flags, (without_copies(message).body, self._body(entry)))
        return redacted_body(stored) == redacted_body(given)

    def _was_replayed(self, at: int, address: Address) -> bool:
        """Whether the turn at index `at` is a fork's copy of the erased message at `address`.

        The turn's shared key is only a position in a thread, so a new turn could have it too. If
        the gap has a hash of the erased text, that hash decides. Otherwise the turn is a copy if it
        has the gap's time, or is within `_REPLAYED_MS` of the previous or next turn.
        """
        baseline = baseline_of_conversation(self._writer, address.conversation)
        alignment = align(baseline.items, [item_of_message(e.message) for e in self._entries])
        if at in alignment.proven or at in alignment.doubted:
            return at in alignment.proven
        times = [entry.turn.ms or 0 for entry in self._entries]
        gaps = self._gaps(address.conversation)
        if address.position in gaps and gaps[address.position].ms == times[at]:
            return True
        neighbours = (*times[max(0, at - 1) : at], *times[at + 1 : at + 2])
        return any(abs(times[at] - ms) < _REPLAYED_MS for ms in neighbours)

    def _find_by_content(self) -> None:
        """Find the copies that no id gives away, among the turns that the reader has marked."""
        marked = [entry for entry in self._entries if entry.copy_key]
        unknown = [entry for entry in marked if not entry.address]
        for entry in unknown:
            entry.original = entry.original or self._pointers.get(entry.copy_key)
        same_ids = {None, *(entry.turn.id_group for entry in marked if entry.address)}
        for is_redated, time in ((False, "kept"), (True, "new")) if unknown else ():
            finder = OriginalFinder(self._writer, self._gaps, self._part.project, is_redated)
            alike = [entry for entry in unknown if entry.turn.is_redated == is_redated]
            if self._before.number:
                rewritten = [entry for entry in alike if entry.turn.id_group not in same_ids]
                self._search(rewritten, partial(finder.within, self._before))
            inherited = [entry for entry in alike if entry.turn.is_inherited and entry.shared_keys]
            self._search(inherited, finder.anywhere)
            forkable = [entry for entry in marked if entry.turn.time_in_forks == time]
            if forkable and (orphans := list(finder.orphans())):
                known = {entry: at for entry in forkable if (at := entry.address or entry.original)}
                self._search(forkable, partial(finder.erased_in, orphans, known))
        for entry in unknown:
            if entry.original and self._may_return(entry.original):
                entry.original = None
        self._fetch(entry.original for entry in unknown if entry.original)

    def _search(self, entries: Sequence[_Entry], find: Callable[[Incoming], Originals]) -> None:
        """Find originals for the entries that lack one. Order matters, so all are compared."""
        lacking = [entry for entry in entries if not (entry.address or entry.original)]
        if lacking:
            found = find({e: item_of_message(self._tidied(e.message), e.turn.ms) for e in entries})
            for entry in lacking:
                entry.original = found.get(entry)

    def _fetch(self, addresses: Iterable[Address]) -> None:
        spans = spans_of({(number, at) for number, at in addresses if at is not None})
        for each in chain(*self._writer.message_ranges(spans)) if spans else ():
            self._stored[Address(each.conversation, each.position)] = each

    # Deciding.

    def _fate_of(self, entry: _Entry) -> _Fate:
        if entry.original:
            return _Fate.STORED if entry.original in self._stored else _Fate.ERASED
        if entry.address is None:
            return _Fate.NEW
        if old := self._stored.get(entry.address):
            new = self._updated(entry)
            differs = (new.body, new.sent_ms) != (without_copies(old).body, old.sent_ms)
            if not differs or entry.turn.is_abridged:
                return _Fate.STORED
            is_same = (without_error_flags(new.body), new.sent_ms) == (old.body, old.sent_ms)
            return _Fate.FLAGGED if is_same else _Fate.CHANGED
        return _Fate.NEW if self._may_return(entry.address) else _Fate.ERASED

    def _updated(self, entry: _Entry) -> MessageRecord:
        """Give a turn's stored message with the turn's body, and its time if it had none."""
        assert entry.address
        old = self._stored[entry.address]
        ms = entry.turn.ms if old.sent_ms is None else old.sent_ms
        return evolve(
            old, body=self._body(entry), sent_ms=ms, own_answers="", redacted_by=self._redacted_by
        )

    def _extend_erased_stretches(self) -> None:
        """Count a new turn before an erased one as erased too.

        An export grows only at its end. So such a turn is what an earlier release left out, as it
        did an upload with no text, and the user meant to erase it with the rest.
        """
        is_before_erased = False
        for entry in reversed(self._entries):
            if entry.address:
                is_before_erased = entry.fate is _Fate.ERASED
            elif is_before_erased:
                entry.fate = _Fate.ERASED

    def _may_return(self, address: Address) -> bool:
        """Whether the address has a gap which this import may fill."""
        gaps = self._gaps(address.conversation)
        return address.position in gaps and self._intent.restores(gaps[address.position])

    def _position_here(self, address: Address | None) -> int | None:
        """Give an address's position, if that is in the part's conversation."""
        return address.position if address and address.conversation == self._before.number else None

    def _with_fate(self, *fates: _Fate) -> list[_Entry]:
        return [entry for entry in self._entries if entry.fate in fates]

    # Writing.

    def _remember_what_was_found(self) -> None:
        """Point the keys of the turns that the vault has or had at them, for the next import.

        A fork of this fork will have these shared keys. A turn that an earlier release stored may
        lack its shared pointers too.
        """
        pointers: dict[int, Address] = {}
        for entry in self._with_fate(_Fate.STORED, _Fate.FLAGGED, _Fate.CHANGED, _Fate.ERASED):
            if address := entry.original or entry.address:
                pointers |= dict.fromkeys(entry.shared_keys, address)
                if entry.fate is _Fate.ERASED and address.conversation != self._before.number:
                    pointers[self._heir_key] = Address(address.conversation, None)
            if entry.original and entry.copy_key:
                pointers[entry.copy_key] = entry.original
        self._add_pointers(pointers)

    def _add_pointers(self, pointers: dict[int, Address]) -> None:
        """Store those of the pointers whose keys have none yet."""
        new = {key: pointers[key] for key in sorted(pointers.keys() - self._pointers.keys())}
        self._writer.put([MarkRecord(key, *address) for key, address in new.items()])
        self._pointers |= new

    def _write(self) -> Status | None:
        """Write the messages and their pointers. Give None if there is still no conversation."""
        writer, added = self._writer, self._with_fate(_Fate.NEW)
        changed = [self._updated(entry) for entry in self._with_fate(_Fate.CHANGED)]
        filled = {e: at for e in added if (at := self._position_here(e.address)) is not None}
        if filled:
            gaps = self._gaps(self._before.number)
            left = {at: gaps[at] for at in gaps.keys() - filled.values()}
            set_gaps(writer, self._before.number, gaps, left)
        before = evolve(self._before, gap_count=self._before.gap_count - len(filled))
        details = self._details(before, added)
        if flagged := [self._updated(entry) for entry in self._with_fate(_Fate.FLAGGED)]:
            writer.put(flagged)
            writer.put([before := with_files(writer, evolve(before, files_settled=0))])
        if not (added or changed):
            if before.written:
                describe(writer, before.id, details)
            return "unchanged" if before.number else None

        writer.put(changed)
        if changed:
            before = evolve(before, files_settled=0)
        outdate(writer, before.number, (each.position for each in changed), LINE_EDITED)
        times = [before.started_ms, before.ended_ms, *(each.sent_ms for each in changed)]
        at_the_end = count(self._before.size)
        positions = [filled[entry] if entry in filled else next(at_the_end) for entry in added]
        bodies = [self._body(entry) for entry in added]
        after = append_messages(
            writer,
            spanning(details.given_to(before), times),
            bodies,
            details,
            positions=positions,
            redacted_by=self._redacted_by,
        )
        addresses = (Address(after.number, position) for position in positions)
        self._point_at(dict(zip(added, addresses, strict=True)))
        if changed:
            return "replaced"
        return "appended" if before.written else "added"

    def _point_at(self, addresses: dict[_Entry, Address]) -> None:
        """Store the pointers of the messages just added, and mark an orphan as such."""
        self._writer.put([MarkRecord(e.own_key, *address) for e, address in addresses.items()])
        self._add_pointers({key: at for e, at in addresses.items() for key in e.shared_keys})
        inherited = [entry for entry in addresses if entry.turn.is_inherited]
        if inherited and (last := inherited[-1]).turn.time_in_forks:
            self._writer.put(orphan_pointers(addresses[last], is_redated=last.turn.is_redated))

    def _body(self, entry: _Entry) -> str:
        """Give a turn's message as it is to be stored, and count its credentials."""
        entry.redactions.clear()
        if "\\u001b" in entry.body:  # it may have colours
            return storable_json(self._tidied(entry.message, entry.redactions))
        message = entry.message
        if self._redact:
            message = without_credentials(message, entry.redactions)
        return storable_json(message) if entry.redactions else entry.body

    def _tidied(self, value: Any, counts: Counter[str] | None = None) -> Any:
        value = with_each_text(without_colours, value)
        return without_credentials(value, counts) if self._redact else value

    def _details(self, before: ConversationRecord, added: Sequence[_Entry]) -> Details:
        """Gather the part's details. Without a title, a prompt gives one."""
        # The file's title or branch may quote what was erased, from this chat or from its parent.
        may_quote_erased = self._heir_key in self._pointers or has_lost_items(self._writer, before)
        title = None if may_quote_erased else self._tidied(self._part.title)
        title = title or self._title_from_prompts(before, added)
        part, times = self._part, [entry.turn.ms for entry in added]
        branch = None if may_quote_erased and not before.branch else self._tidied(part.branch)
        return Details(Node(title).title(), part.project, times, part.tags, part.agent, branch)

    def _title_from_prompts(self, before: ConversationRecord, added: Sequence[_Entry]) -> str:
        """Make a title if the chat has none, or only the bare opening of its first prompt.

        That opening may be a greeting from an earlier sync, or a lead-in that 0.3.0 took.
        """
        earlier = []
        if before.title:
            if not (is_slight(before.title) or "#" in before.title):
                return ""
            stored = messages_of(self._writer, before.number, 0, _OPENING)
            messages = (decode_message(without_copies(each).body) for each in stored)
            earlier = [raw_text(each) for each in messages if role_of(each) in ("user", AGENT)]
            if not earlier or opening_of(earlier[0]) != before.title:
                return ""
        prompts = (entry.message for entry in added if entry.message["role"] in ("user", AGENT))
        return title_from(chain(earlier, (raw_text(self._tidied(each)) for each in prompts)))


def _entries_of(part: LogPart, *, may_be_copies: bool) -> list[_Entry]:
    """Make an entry for each key, of its first turn unless a later one `supersedes` that."""
    entries: dict[str, _Entry] = {}
    for turn in part.turns:
        if (turn.supersedes and not turn.is_abridged) or turn.key not in entries:
            entries[turn.key] = entry = _Entry(turn, hash_key("own", part.id, turn.key))
            if may_be_copies:
                entry.shared_keys = [hash_key("shared", key) for key in turn.shared]
                if turn.is_inherited or turn.id_group or turn.time_in_forks:
                    entry.copy_key = hash_key("copy", part.id, turn.key)
    return list(entries.values())
