"""Finding the originals of turns that a program has copied under new ids.

Programs copy a chat's past when it is forked, edited, resumed or migrated. A copy must not be
stored again, least of all if its original was erased. If it keeps its id, `log_store` finds the
original by an *id pointer*, a record that maps a hashed id to a stored message. Otherwise the file
format's reader flags the turns (incoming messages) that may be copies (see `parsed.Turn`), and this
module looks for the originals. A turn whose original the vault (the database) never had is not a
copy.

A stored original is recognised by its text. An erased one has left only a gap, with a time and a
role. So a copy that has kept its time is matched by that, and one with a new time (`is_redated`) by
its place in the conversation. A turn that might be a copy of an erased message is treated as one,
so that erased text is not stored again.

A fork's *inherited* turns are those it copied from its parent. If the fork is imported first, they
are stored in the fork, which is then called an *orphan*. What is erased from those turns must not
come back with the parent, so an id pointer records where each orphan's inherited turns end.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from hemory._chats.chat_storage import items_by_position
from hemory._reconciling.gaps import FORGOTTEN, Item
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import hash_key, messages_of
from hemory._storage.records import (
    ConversationRecord,
    ErasedRecord,
    GapRecord,
    MarkRecord,
    MessageRecord,
)


class Address(NamedTuple):
    """Where a message is, or was."""

    conversation: int
    position: int | None  # None if the message has gone and left no gap


History = dict[Address, Item]  # messages and gaps, in order
Incoming = Mapping[int, Item]  # turns in order, by any key
Originals = dict[int, Address]  # by the keys of `Incoming`

_RECENT = 50  # this many of the newest transcripts (chats or recordings) are searched first
# An id pointer with this key is stored with any orphan. If there is none, orphans are not searched.
ANY_ORPHAN = hash_key("orphan")


def orphan_pointers(last: Address, *, is_redated: bool) -> list[MarkRecord]:
    """Make the pointers that mark an orphan, given where its last inherited turn is stored."""
    return [
        MarkRecord(key, *last) for key in (ANY_ORPHAN, _orphan_key(last.conversation, is_redated))
    ]


def _orphan_key(conversation: int, is_redated: bool) -> int:
    return hash_key("orphan", str(conversation), "redated" if is_redated else "dated")


class OriginalFinder:
    """Looks for originals in the vault as `reader` sees it.

    `gaps_of` takes a conversation's number and returns its gaps by position.
    """

    def __init__(self, reader: VaultReader, gaps_of: Callable[[int], Mapping[int, Item]]) -> None:
        self._reader, self._gaps_of = reader, gaps_of

    def within(self, chat: ConversationRecord, turns: Incoming, *, is_redated: bool) -> Originals:
        """Find the originals in the turns' own conversation, if the program changed their ids."""
        if is_redated:
            return _by_order(turns, [self._history(chat)])
        if not (chat.gap_count or _spans_any(chat, turns)):
            return {}
        return _by_time(turns, self._history(chat, turns))

    def anywhere(self, turns: Incoming, project: str | None, *, is_redated: bool) -> Originals:
        """Find the originals of a fork's inherited turns, whichever conversation has them."""
        # Most forks are of a recent conversation, which spares reading all the others.
        before = max(turn.ms or 0 for turn in turns.values()) + 1, 0
        recent = self._reader.newest_transcripts(None, before, _RECENT)
        intact = [c for c in recent if isinstance(c, ConversationRecord) and not c.gap_count]
        found = self._among(intact, turns, project, is_redated)
        if len(found) == len(turns):
            return found
        return self._among(self._conversations(), turns, project, is_redated)

    def _among(
        self,
        chats: Sequence[ConversationRecord],
        turns: Incoming,
        project: str | None,
        is_redated: bool,
    ) -> Originals:
        if not is_redated:
            history: History = {}
            for chat in chats:
                if chat.gap_count or _spans_any(chat, turns):
                    history |= self._history(chat, turns)
            return _by_time(turns, history)

        texts = {_words(turn) for turn in turns.values() if turn.text}
        copied_ms = max(turn.ms or 0 for turn in turns.values())
        related: list[History] = []
        possible: list[History] = []  # share no text with the turns, perhaps as it was erased
        for chat in self._opening_with(texts, chats):
            history = self._history(chat)
            if not history or (next(iter(history.values())).ms or 0) >= copied_ms:
                continue  # an original is older than its copy
            if not texts.isdisjoint(map(_words, history.values())):
                related.append(history)
            elif _may_be_in(chat, project):
                possible.append(history)
        related.sort(key=lambda each: -len(texts.intersection(map(_words, each.values()))))
        surviving = {_words(item) for each in related for item in each.values() if not item.cause}
        rest = {key: turn for key, turn in turns.items() if _words(turn) not in surviving}
        openings: History = {}
        for history in possible:
            gaps = dict(takewhile(lambda each: each[1].cause, history.items()))
            # This history shares no text with the fork, so only its leading gaps can be originals.
            # If no history shares any, the gaps must cover all the turns or this whole history.
            if related or len(gaps) >= min(len(rest), len(history)):
                openings |= gaps
        return _by_order(rest, [openings]) | _by_order(turns, related)

    def erased_in_orphans(self, turns: Incoming, *, is_redated: bool) -> Originals:
        """Find the gaps that copies of the turns have left in forks that were imported earlier."""
        reader = self._reader
        keys = {_orphan_key(each.transcript, is_redated) for each in reader.all(GapRecord)}
        found: Originals = {}
        for pointer in reader.find(MarkRecord, "number", keys):
            number, last = pointer.transcript, pointer.position or 0
            gaps = {at: gap for at, gap in self._gaps_of(number).items() if at <= last}
            if not gaps:
                continue
            chat = next(iter(reader.find(ConversationRecord, "number", [number])), None)
            (messages,) = reader.message_ranges([(number, 0, last + 1)])
            items = items_by_position(messages, chat.moved_ms if chat else 0) | gaps
            history = {Address(number, at): items[at] for at in sorted(items)}
            matches = _as_opening(turns, history) if is_redated else _by_time(turns, history)
            found |= {key: at for key, at in matches.items() if history[at].cause}
        return found

    def _conversations(self) -> list[ConversationRecord]:
        """List the conversations, with a stand-in for each that was wholly erased."""
        chats = list(self._reader.all(ConversationRecord))
        with_gaps = {each.transcript for each in self._reader.all(GapRecord)}
        for erased in self._reader.find(ErasedRecord, "number", with_gaps):
            if erased.started_ms is None:  # only an erased speech recording has a start time
                chats.append(
                    ConversationRecord(
                        erased.number,
                        id="",
                        written=0,
                        message_count=0,
                        project=erased.project,
                        gap_count=len(self._gaps_of(erased.number)),
                        pinned=erased.pinned,
                    )
                )
        return chats

    def _opening_with(
        self, texts: set[tuple[bool, str]], chats: Sequence[ConversationRecord]
    ) -> Iterator[ConversationRecord]:
        """Yield the conversations that have gaps, or whose first message has one of the texts."""
        firsts = self._reader.message_ranges([(chat.number, 0, 1) for chat in chats])
        for chat, first in zip(chats, firsts, strict=True):
            opening = items_by_position(first, 0).values()
            if chat.gap_count or not texts.isdisjoint(map(_words, opening)):
                yield chat

    def _history(self, chat: ConversationRecord, at_times_of: Incoming | None = None) -> History:
        """Read a conversation's messages and gaps: all, or those at the times of some turns."""
        messages: Sequence[MessageRecord] = ()
        gaps = dict(self._gaps_of(chat.number))
        if at_times_of is None:
            messages = messages_of(self._reader, chat.number)
        else:
            times = {turn.ms for turn in at_times_of.values()}
            gaps = {at: gap for at, gap in gaps.items() if gap.ms in times}
            if _spans_any(chat, at_times_of):
                every = messages_of(self._reader, chat.number)
                messages = [each for each in every if (each.sent_ms or 0) - chat.moved_ms in times]
        items = items_by_position(messages, chat.moved_ms) | gaps
        return {Address(chat.number, at): items[at] for at in sorted(items)}


def _by_time(turns: Incoming, history: History) -> Originals:
    """Match each turn with a message or a gap that has its time.

    One text may be only a part of the other, as when a migration joins the parts of a message.
    """
    moments: defaultdict[object, History] = defaultdict(dict)
    for address, item in history.items():
        moments[item.ms, _is_answer(item)][address] = item
    found: Originals = {}
    for key, turn in turns.items():
        moment = moments[turn.ms, _is_answer(turn)]
        same = [at for at, item in moment.items() if not item.cause and item.text == turn.text]
        like = (
            at
            for at, item in moment.items()
            if item.text and turn.text and (item.text in turn.text or turn.text in item.text)
        )
        if addresses := same or _gaps_for(turn, moment) or list(like):
            found[key] = addresses[0]
    return found


def _by_order(turns: Incoming, histories: Sequence[History]) -> Originals:
    """Match turns by their text, then match the remaining turns with gaps.

    A history's gaps can match only the turns up to `len(history)` past its first text match.
    Positions cannot pair a turn with its own gap, since a history also keeps messages that the user
    undid by rewinding the chat. So several turns may match the same gap.
    """
    found: Originals = {}
    keys, starts = list(turns), []
    for history in histories:
        by_text = {_words(item): at for at, item in history.items() if not item.cause}
        same = {key: by_text[text] for key in keys if (text := _words(turns[key])) in by_text}
        # A fork of a fork inherits consecutive runs of turns from several conversations. This
        # history's run starts no later than the first turn that it matches and no earlier one did.
        matches = (at for at, key in enumerate(keys) if key in same and key not in found)
        starts.append(next(matches, 0))
        found = same | found
    for history, start in zip(histories, starts, strict=True):
        gaps = {at: item for at, item in history.items() if item.cause}
        for key in keys[: start + len(history)]:
            if key not in found and (addresses := _gaps_for(turns[key], gaps)):
                found[key] = addresses[0]
    return found


def _as_opening(turns: Incoming, history: History) -> Originals:
    """Pair the first turns, in order, with `history`, an orphan's possible copy of them.

    Nothing matches unless each text left in `history` equals its turn's, and no turn is newer than
    its copy. At least one text must be left, or it would fit the start of every older conversation.
    """
    pairs = list(zip(turns.values(), history.values(), strict=False))
    agreements = [
        _words(turn) == _words(item) for turn, item in pairs if item.text and not item.cause
    ]
    is_older = all((turn.ms or 0) <= (item.ms or 0) for turn, item in pairs)
    if agreements and all(agreements) and is_older:
        return dict(zip(turns, history, strict=False))
    return {}


def _gaps_for(turn: Item, history: History) -> list[Address]:
    """List the gaps with the turn's role. `FORGOTTEN` ones, which no import restores, are first."""
    gaps = [
        at for at, item in history.items() if item.cause and _is_answer(item) == _is_answer(turn)
    ]
    return sorted(gaps, key=lambda at: history[at].cause != FORGOTTEN)


def _may_be_in(chat: ConversationRecord, project: str | None) -> bool:
    """Whether the conversation may belong to `project`, the folder in which the agent worked.

    A pinned project was set by an edit, so the one that the log gave is no longer known.
    """
    return not project or chat.project in (None, project) or "project" in chat.pinned.split()


def _spans_any(chat: ConversationRecord, turns: Incoming) -> bool:
    """Whether the time of any of the turns lies between a conversation's first and last."""
    if chat.started_ms is None or chat.ended_ms is None:
        return False
    span = range(chat.started_ms - chat.moved_ms, chat.ended_ms - chat.moved_ms + 1)
    return any((turn.ms or 0) in span for turn in turns.values())


def _is_answer(item: Item) -> bool:
    """Whether the role is `assistant`.

    Other roles are not told apart, since one version of a program may log a tool result as a user
    message and another may not.
    """
    return item.role == "assistant"


def _words(item: Item) -> tuple[bool, str]:
    return _is_answer(item), item.text
