"""Storing the turns of a log, each of them once.

A log repeats itself: within a file, in the next import of that file, and in every fork, which
begins with a copy of its parent. So each stored message gets *marks*, which are hashes of the ids
that the log gave it. One mark is its own, and holds in its conversation. A turn that has that mark
is known, whatever its text now looks like. The others are shared with forks. Ids may clash between
unrelated logs, so a turn with a shared mark is a copy only if its text is the same too.

No mark depends on what was said. The marks of a message that `forget` has erased stay, and point at
no message, so that the turn is still known.
"""

from collections import Counter
from itertools import chain
from typing import Any

from attrs import evolve

from hemory._chats.conversations import (
    Details,
    append_messages,
    find_conversation,
    put_in_order,
    stored_messages,
)
from hemory._chats.messages import message_text, storable_json
from hemory._importers.nodes import Node
from hemory._importers.redaction import redacted, with_each_text
from hemory._importers.transcript import LogPart, Turn
from hemory._importers.words import without_colours
from hemory._storage.lookup import find_one
from hemory._storage.marks import mark_of, trait_mark
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ConversationRecord, MarkRecord, MessageRecord
from hemory._values.reports import Status
from hemory._values.text import clean, cut

_TITLE_LENGTH = 80  # of a title that is taken from the first prompt


class TurnWriter:
    """Stores the parts of one file, and counts the credentials that it took out of them."""

    def __init__(self, redactions: Counter[str], *, replace: bool, redact: bool) -> None:
        self._redactions = redactions
        self._replace = replace
        self._redact = redact

    def store(self, writer: VaultWriter, part: LogPart) -> Status | None:
        """Return what became of the conversation, or None if it has no message of its own."""
        turns = _by_own_mark(part)
        shared = {own: [mark_of("shared", key) for key in turns[own].shared] for own in turns}
        found = writer.find(MarkRecord, "number", [*turns, *chain(*shared.values())])
        erased = {mark.number for mark in found if mark.message is None and mark.number in turns}
        revived = {n for own in erased for n in (own, *shared[own])} if self._replace else set()
        marks = {mark.number: mark for mark in found if mark.number not in revived}
        unsettled = [own for own in turns if own not in marks or self._may_change(turns[own])]
        compared = (
            marks[n].message for own in unsettled for n in (own, *shared[own]) if n in marks
        )
        stored = {m.number: m for m in writer.find(MessageRecord, "number", set(compared))}

        new: dict[int, str] = {}
        changed: list[MessageRecord] = []
        aliases: list[MarkRecord] = []
        for own in unsettled:
            redactions: Counter[str] = Counter()
            body = storable_json(self._tidied(turns[own].message, redactions))
            if own in marks:
                if (old := stored.get(marks[own].message or 0)) and old.body != body:
                    changed.append(evolve(old, body=body))
                    self._redactions += redactions
                continue
            known = [marks[each] for each in shared[own] if each in marks]
            copies = (m for m in known if m.message not in stored or stored[m.message].body == body)
            if original := next(copies, None):  # a fork of this fork will use its other ids
                aliases += [evolve(original, number=n) for n in shared[own] if n not in marks]
            else:
                new[own] = body
                self._redactions += redactions
        writer.put([*changed, *aliases])

        before = find_conversation(writer, part.id)
        details = self._details(writer, part, before, [turns[own] for own in new])
        if not (new or changed):
            if before and details.title not in (None, before.title):
                writer.put([evolve(before, title=details.title)])
            return "unchanged" if before else None
        after, messages = append_messages(writer, part.id, list(new.values()), details)
        new_marks = {
            number: MarkRecord(number, after.number, message.number)
            for own, message in zip(new, messages, strict=True)
            for number in (own, *shared[own])
            if number not in marks
        }
        writer.put([new_marks[number] for number in sorted(new_marks)])
        if revived:
            every_mark = marks | new_marks
            _put_back_in_place(
                writer,
                after,
                [every_mark[own].message for own in turns if own in every_mark],
                {new_marks[own].message for own in erased if own in new_marks},
            )
        return "replaced" if changed or revived else "appended" if before else "added"

    def _may_change(self, turn: Turn) -> bool:
        return self._replace or turn.supersedes

    def _tidied(self, value: Any, redactions: Counter[str]) -> Any:
        def tidy(text: str) -> str:
            text = without_colours(text)
            return redacted(text, redactions) if self._redact else text

        return with_each_text(tidy, value)

    def _details(
        self, reader: VaultReader, part: LogPart, before: ConversationRecord | None, new: list[Turn]
    ) -> Details:
        title = self._tidied(part.title, Counter())
        if title and not self._replace and _is_corrected(reader, part.id):
            title = None  # it may hold what was erased
        if not (title or (before and before.title)):
            prompts = (turn.message for turn in new if turn.message["role"] == "user")
            first = clean(message_text(self._tidied(next(prompts, None), Counter())))
            title = cut(first, 0, _TITLE_LENGTH)
        project = None if before and before.project else part.project
        return Details(Node(title).title(), project, [turn.ms for turn in new])


def _by_own_mark(part: LogPart) -> dict[int, Turn]:
    """A turn that supersedes another takes its place in the order."""
    turns: dict[int, Turn] = {}
    for turn in part.turns:
        own = mark_of("own", part.id, turn.key)
        if turn.supersedes or own not in turns:
            turns[own] = turn
    return turns


def _is_corrected(reader: VaultReader, id: str) -> bool:
    return bool(find_one(reader, MarkRecord, "number", trait_mark(ConversationRecord, "id", id)))


def _put_back_in_place(
    writer: VaultWriter,
    conversation: ConversationRecord,
    in_file: list[int | None],
    revived: set[int | None],
) -> None:
    """Move messages that were erased, and have just been appended, to where the file has them."""
    messages = {each.number: each for each in stored_messages(writer, conversation)}
    ours = [number for number in in_file if number in messages]
    places: dict[int | None, float] = {n: each.position for n, each in messages.items()}
    staying = [each for each in messages.values() if each.number not in revived]
    for previous, number in zip([None, *ours], ours, strict=False):
        if number in revived and previous:
            places[number] = places[previous] + 1e-6
        elif number in revived:  # it opens this part of the file, so only its time can place it
            ms = messages[number].sent_ms or 0
            earlier = (each.position for each in staying if (each.sent_ms or 0) < ms)
            places[number] = max(earlier, default=-1) + 0.5
    put_in_order(
        writer, conversation, sorted(messages.values(), key=lambda each: places[each.number])
    )
