"""Storing the turns of a log or an export, each of them once.

A log repeats itself: within a file, in the next import of that file, and in every fork, which
begins with a copy of its parent. So each stored message gets *marks*, which are hashes of the ids
that the log gave it. One mark is its own, and holds in its conversation. The others are shared with
forks. Ids may clash between unrelated logs, so a turn with a shared mark is a copy only if its text
is the same too.

A mark points at a position, and depends on nothing that was said. So it stays when its message is
erased, and the turn is then known to stand in the place of a gap.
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
from hemory._importers.documents import Node
from hemory._importers.parsed import LogPart, Turn
from hemory._importers.speech import without_colours
from hemory._importers.store import StoredChat
from hemory._reconciling.alignment import align, resembles
from hemory._reconciling.gaps import UNNUMBERED, gaps_of, has_lost_items, number_of_erased, set_gaps
from hemory._reconciling.verdict import Intent
from hemory._storage.details import LINE_EDITED, outdate
from hemory._storage.protocols import VaultWriter
from hemory._storage.queries import hash_key, spans_of
from hemory._storage.records import ConversationRecord, MarkRecord, MessageRecord

_TITLE_LENGTH = 80  # of a title that is taken from the first prompt
_REPLAYED_MS = 500  # a fork writes the turns that it copies quicker than anyone takes one

Place = tuple[int, int | None]  # a conversation's number and a position in it, as a mark has them


def store_part(
    writer: VaultWriter, part: LogPart, intent: Intent, *, redact: bool
) -> tuple[StoredChat, Counter[str]]:
    """Store what is new in a part, and count the credentials that were taken out of that."""
    return _PartWriter(writer, part, intent, redact).store()


class _PartWriter:
    def __init__(self, writer: VaultWriter, part: LogPart, intent: Intent, redact: bool) -> None:
        self._writer, self._part, self._intent, self._redact = writer, part, intent, redact
        self._turns = _by_own_mark(part)
        self._shared = {
            own: [] if intent.as_new else [hash_key("shared", key) for key in turn.shared]
            for own, turn in self._turns.items()
        }
        self._gaps = cache(partial(gaps_of, writer))
        self._messages: dict[int, Any] = {}  # by own mark, with placeholders for copies
        self._redactions: dict[int, Counter[str]] = {}  # by own mark

    def store(self) -> tuple[StoredChat, Counter[str]]:
        writer, turns = self._writer, self._turns
        found = writer.find(MarkRecord, "number", [*turns, *chain(*self._shared.values())])
        marks = {mark.number: (mark.transcript, mark.position) for mark in found}
        before = self._conversation()
        # A part may begin with a result, whose call is then the stored message before it.
        number, first = marks.get(next(iter(turns), 0), (0, None))
        first = before.size if first is None or number != before.number else first
        finder = AnswerFinder.continuing(writer, before.number, first)
        self._messages = {own: finder.without_copies(turn.message) for own, turn in turns.items()}
        if self._part.is_whole and before.number and marks.keys().isdisjoint(turns):
            marks |= self._adopted(before.number)
        stored = self._messages_at(marks.values())

        new: dict[int, str] = {}
        changed: dict[int, MessageRecord] = {}
        returning: dict[int, int] = {}  # the position of each deleted turn that comes back
        copies = self._copies(marks, stored)
        for own, turn in turns.items():
            if own in copies:
                continue
            if old := stored.get(marks[own]) if own in marks else None:
                body, ms = self._body(own), turn.ms if old.sent_ms is None else old.sent_ms
                if (body, ms) != (without_copies(old).body, old.sent_ms) and not turn.is_abridged:
                    changed[own] = evolve(old, body=body, sent_ms=ms, own_answers="")
            elif own not in marks or self._may_return(marks[own]):
                new[own] = self._body(own)
                number, position = marks.get(own, (0, None))
                if number == before.number and position is not None:
                    returning[own] = position
        erased = [own for own, place in copies.items() if place not in stored]
        erased += [own for own in turns.keys() - new if own in marks and marks[own] not in stored]

        # A fork of this fork will use its other ids for what it has copied.
        aliases = {n: place for own, place in copies.items() for n in self._shared[own]}
        writer.put([MarkRecord(n, *place) for n, place in aliases.items() if n not in marks])
        if erased and self._part.title and not before.title:
            self._part = evolve(self._part, title=None)  # a fork has its parent's title
        status = self._write(before, new, changed, returning, marks)
        redactions = sum((self._redactions[own] for own in (*new, *changed)), Counter[str]())
        numbers = {self._conversation().number, *(number for number, _ in copies.values())} - {0}
        return StoredChat(self._part.id, status, numbers, len(erased)), redactions

    def _conversation(self) -> ConversationRecord:
        id = self._part.id
        if stored := find_conversation(self._writer, id):
            return stored
        if number := number_of_erased(self._writer, ConversationRecord, id):
            return revived_conversation(self._writer, number, id, self._gaps(number))
        return blank_conversation(id)

    def _messages_at(self, places: Iterable[Place]) -> dict[Place, MessageRecord]:
        spans = spans_of({(number, at) for number, at in places if at is not None})
        messages = chain(*self._writer.message_ranges(spans)) if spans else ()
        return {(each.conversation, each.position): each for each in messages}

    def _may_return(self, place: Place) -> bool:
        gap = self._gaps(place[0]).get(-1 if place[1] is None else place[1])
        return gap is not None and self._intent.restores(gap)

    def _copies(
        self, marks: Mapping[int, Place], stored: Mapping[Place, MessageRecord]
    ) -> dict[int, Place]:
        """Find the turns that another conversation has, or had until they were erased."""
        copies: dict[int, Place] = {}
        in_order = list(self._turns)
        for at, own in reversed(list(enumerate(in_order))):
            known = () if own in marks else (marks[n] for n in self._shared[own] if n in marks)
            for place in known:
                if place in stored:
                    theirs = without_copies(stored[place]).body
                    is_copy = redacted_body(theirs) == redacted_body(self._body(own))
                else:  # a fork copies a beginning, so all that comes before a copy is one too
                    is_erased_one = (
                        self._turns[own].is_unique or bool(copies) or self._was_replayed(at, place)
                    )
                    is_copy = is_erased_one and not self._may_return(place)
                if is_copy:
                    copies[own] = place
                    break
        return copies

    def _was_replayed(self, at: int, place: Place) -> bool:
        """Whether a turn that has only its place for an id is the erased one that was there."""
        turns = list(self._turns.values())
        given = list(map(item_of_message, self._messages.values()))
        alignment = align(baseline_of_conversation(self._writer, place[0]).items, given)
        if at in alignment.proven or at in alignment.doubted:
            return at in alignment.proven
        gap, ms = self._gaps(place[0]).get(place[1] or 0), turns[at].ms or 0
        neighbours = (
            turn.ms or 0 for turn in (*turns[max(0, at - 1) : at], *turns[at + 1 : at + 2])
        )
        return (gap is not None and gap.ms == ms) or any(
            abs(ms - n) < _REPLAYED_MS for n in neighbours
        )

    def _adopted(self, number: int) -> dict[int, Place]:
        """Give marks to the messages of a conversation that was stored without any."""
        if any(
            each.position is not None
            for each in self._writer.find(MarkRecord, "transcript", [number])
        ):
            return {}
        owns = list(self._turns)
        given = [item_of_message(self._messages[own], self._turns[own].ms) for own in owns]
        baseline = baseline_of_conversation(self._writer, number, given)
        alignment, positions = align(baseline.items, given), count()
        adopted: dict[int, Place] = {}
        for old, at in alignment.pairs:
            position = next(positions) if old and old.cause != UNNUMBERED else None
            if old and at is not None:
                is_same = old.text == given[at].text or (
                    old.ms in (None, given[at].ms) and resembles(given[at], [old])
                )
                if old.cause or is_same:
                    adopted[owns[at]] = number, position
        self._writer.put(MarkRecord(own, *place) for own, place in adopted.items())
        return adopted

    def _body(self, own: int) -> str:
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
        marks: Mapping[int, Place],
    ) -> Status | None:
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
        new_marks = {
            number: MarkRecord(number, after.number, position)
            for own, position in zip(new, positions, strict=True)
            for number in (own, *self._shared[own])
            if number == own or number not in marks
        }
        writer.put([new_marks[number] for number in sorted(new_marks)])
        return "replaced" if changed else "appended" if before.written else "added"

    def _details(self, before: ConversationRecord, new: Sequence[int]) -> Details:
        title = self._tidied(self._part.title)
        if has_lost_items(self._writer, before):
            title = None  # it may hold what was erased
        if not (title or before.title):
            prompts = (
                each for own in new if (each := self._messages[own])["role"] in ("user", AGENT)
            )
            title = cut(clean(message_text(self._tidied(next(prompts, None)))), 0, _TITLE_LENGTH)
        times = [self._turns[own].ms for own in new]
        return Details(Node(title).title(), self._part.project, times, self._part.tags)


def _by_own_mark(part: LogPart) -> dict[int, Turn]:
    """A turn that supersedes another takes its place in the order."""
    turns: dict[int, Turn] = {}
    for turn in part.turns:
        own = hash_key("own", part.id, turn.key)
        if (turn.supersedes and not turn.is_abridged) or own not in turns:
            turns[own] = turn
    return turns
