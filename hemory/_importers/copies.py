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
from itertools import dropwhile, islice, pairwise, takewhile
from typing import Any, NamedTuple

from attrs import frozen

from hemory._chats.chat_storage import items_by_position
from hemory._reconciling.gaps import FORGOTTEN, Item, hash_of_total, running_totals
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
Incoming = Mapping[Any, Item]  # turns in order, by any key
Originals = dict[Any, Address]  # by the keys of `Incoming`

_RECENT = 50  # this many of the newest transcripts (chats or recordings) are searched first
# An id pointer with this key is stored with any orphan, so one lookup tells if any is marked.
_ANY_ORPHAN = hash_key("orphan")


def orphan_pointers(last: Address, *, is_redated: bool) -> list[MarkRecord]:
    """Make the pointers that mark an orphan, given where its last inherited turn is stored."""
    return [
        MarkRecord(key, *last) for key in (_ANY_ORPHAN, _orphan_key(last.conversation, is_redated))
    ]


def _orphan_key(conversation: int, is_redated: bool) -> int:
    return hash_key("orphan", str(conversation), "redated" if is_redated else "dated")


@frozen
class OriginalFinder:
    """Looks for the originals of some turns, which are all redated or all not."""

    _reader: VaultReader
    _gaps_of: Callable[[int], Mapping[int, Item]]  # gives a conversation's gaps, by position
    _project: str | None  # of the turns' conversation
    _is_redated: bool

    def within(self, chat: ConversationRecord, turns: Incoming) -> Originals:
        """Find the originals in the turns' own conversation, if the program changed their ids."""
        if self._is_redated:
            return _by_order(turns, [self._history(chat)])
        return _by_time(turns, self._history(chat, turns))

    def anywhere(self, turns: Incoming) -> Originals:
        """Find the originals of a fork's inherited turns, whichever conversation has them."""
        # Most forks are of a recent conversation, which spares reading all the others.
        before = max(turn.ms or 0 for turn in turns.values()) + 1, 0
        recent = self._reader.newest_transcripts(None, before, _RECENT)
        intact = [c for c in recent if isinstance(c, ConversationRecord) and not c.gap_count]
        found = self._among(intact, turns)
        if len(found) == len(turns):
            return found
        intact = [chat for chat in self._reader.all(ConversationRecord) if not chat.gap_count]
        return self._among([*intact, *self._with_gaps()], turns)

    def _among(self, chats: Sequence[ConversationRecord], turns: Incoming) -> Originals:
        if not self._is_redated:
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
            if (next(iter(history.values())).ms or 0) >= copied_ms:
                continue  # an original is older than its copy
            if not texts.isdisjoint(map(_words, history.values())):
                related.append(history)
            elif _may_be_in(chat, self._project):
                possible.append(history)
        related.sort(key=lambda each: -len(texts.intersection(map(_words, each.values()))))
        surviving = {_words(item) for each in related for item in each.values()}
        rest = {key: turn for key, turn in turns.items() if _words(turn) not in surviving}
        openings: History = {}
        for history in possible:
            gaps = dict(takewhile(lambda each: each[1].cause, history.items()))
            # This history shares no text with the fork, so only its leading gaps can be originals.
            # If no history shares any, the gaps must cover all the turns or this whole history.
            if related or len(gaps) >= min(len(rest), len(history)):
                openings |= gaps
        return _by_order(rest, [openings]) | _by_order(turns, related)

    def orphans(self) -> Iterator[History]:
        """Yield the inherited turns of each orphan that has gaps.

        Release 0.3.0 marked no orphans, but the redated ones can be told by their times.
        """
        if not (self._is_redated or self._reader.find(MarkRecord, "number", [_ANY_ORPHAN])):
            return
        forks = self._with_gaps()
        keys = [_orphan_key(fork.number, self._is_redated) for fork in forks]
        pointers = self._reader.find(MarkRecord, "number", keys)
        ends = {each.transcript: each.position or 0 for each in pointers}
        for fork in forks:
            if fork.number in ends:
                yield dict(islice(self._history(fork).items(), ends[fork.number] + 1))
            elif self._is_redated and _may_be_in(fork, self._project):
                yield _redated_opening(self._history(fork))

    def erased_in(self, orphans: Sequence[History], known: Originals, turns: Incoming) -> Originals:
        """Find the gaps that copies of the turns have left in orphans. Some turns are `known`."""
        # An orphan lacks the first turns if the vault already had them.
        later = {key: turns[key] for key in dropwhile(lambda key: key in known, turns)}
        found: Originals = {}
        for orphan in orphans:
            if self._is_redated:
                matches = _as_opening(later, orphan, known) | _as_opening(turns, orphan, known)
            else:
                matches = _by_time(turns, orphan)
            found |= {key: at for key, at in matches.items() if orphan[at].cause}
        return found

    def _with_gaps(self) -> list[ConversationRecord]:
        """List the conversations that have gaps, with a stand-in for each wholly erased one."""
        numbers = {each.transcript for each in self._reader.all(GapRecord)}
        chats = list(self._reader.find(ConversationRecord, "number", numbers))
        for erased in self._reader.find(ErasedRecord, "number", numbers):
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
        """Read a conversation's gaps and messages: all, or the messages at some turns' times."""
        messages: Sequence[MessageRecord] = ()
        if at_times_of is None:
            messages = messages_of(self._reader, chat.number)
        elif _spans_any(chat, at_times_of):
            times = {(turn.ms or 0) + chat.moved_ms for turn in at_times_of.values()}
            messages = [e for e in messages_of(self._reader, chat.number) if e.sent_ms in times]
        items = items_by_position(messages, chat.moved_ms) | dict(self._gaps_of(chat.number))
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
        same = [at for at, item in moment.items() if item.text == turn.text]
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
        for key in keys[: start + len(history)]:
            if key not in found and (addresses := _gaps_for(turns[key], history)):
                found[key] = addresses[0]
    return found


def _as_opening(turns: Incoming, history: History, known: Originals) -> Originals:
    """Pair the first turns, in order, with `history`, an orphan's possible copy of them.

    That takes evidence, or the history would fit the start of every older conversation: a text that
    is left, the hash of an erased run, or a pair already `known` by an id. None of it may disagree.
    """
    pairs: Originals = {}
    for key, address in zip(turns, history, strict=False):
        if (turns[key].ms or 0) > (history[address].ms or 0):
            break  # said after the fork
        pairs[key] = address
    totals = running_totals(turns[key] for key in pairs)
    agreements = []
    for index, (key, address) in enumerate(pairs.items()):
        item = history[address]
        if known.get(key) == address:
            agreements.append(True)
        elif item.run and (stop := index + item.run.length) <= len(pairs):
            agreements.append(hash_of_total(totals[stop] - totals[index]) == item.run.digest)
        elif item.text:
            agreements.append(_words(turns[key]) == _words(item))
    return pairs if agreements and all(agreements) else {}


def _redated_opening(history: History) -> History:
    """Give the first items of a history, as far as their times are those that a fork gives.

    VS Code dates the copied requests a millisecond apart. A single time may also be that of an
    ordinary first request, so then only its leading gaps are given, for their hashes to decide.
    """
    steps = [(b.ms or 0) - (a.ms or 0) for a, b in pairwise(history.values())]
    steps = list(takewhile(lambda step: step in (0, 1), steps))
    opening = list(history.items())[: len(steps) + 1]
    return dict(opening if any(steps) else takewhile(lambda each: each[1].cause, opening))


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
