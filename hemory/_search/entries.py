"""Lines and messages in one form, the `Entry`, so that a search can treat them alike."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain, islice
from typing import NamedTuple

from hemory._chats.messages import decode_message, in_roles, is_tool_use, shown_role, shown_text
from hemory._chats.own_answers import searchable_message
from hemory._core.errors import VaultError, how_to_reindex
from hemory._core.localizer import Window
from hemory._core.text import clean, fold
from hemory._storage.lines import StoredLine
from hemory._storage.protocols import NO_LIMIT, Span, VaultReader
from hemory._storage.queries import messages_of, spans_of
from hemory._storage.records import MessageRecord, TranscriptRecord

_FIRST_MESSAGES, _AT_A_TIME = 24, 200  # sizes of batches of messages


class Entry(NamedTuple):
    """A line of a recording, or a message of a chat."""

    transcript: int
    position: int
    ms: int | None  # when it was said or sent, if that is known
    text: str
    line: StoredLine | None = None  # None for a message. The other fields are for messages only
    role: str = ""
    is_tool_use: bool = False  # a tool's call or its result
    message: object = None  # as decoded, from which `text` was made
    is_cut: bool = False  # whether `text` is only an excerpt


def entry_of_line(line: StoredLine) -> Entry:
    """Make the `Entry` for a line.

    A digest makes thousands, and `tuple.__new__` takes a quarter less time than `Entry()`.
    """
    fields = line.recording, line.position, line.spoken_ms, line.text, line, "", False, None, False
    return tuple.__new__(Entry, fields)


def entries_of_messages(
    reader: VaultReader,
    stored: Sequence[MessageRecord],
    roles: Set[str] = frozenset(),
    *,
    with_hemory: bool = False,
) -> Iterator[Entry]:
    """Give an entry for each message. Parts that a search must not match are left out of its text.

    If `roles` are given, parts with any other role are left out. Unless `with_hemory` is true, so
    are calls to hemory's tools and their results, which only repeat other text in the vault.
    """
    messages = [
        decode_message(each.body) if with_hemory else searchable_message(each) for each in stored
    ]
    if roles:
        return map(_entry, stored, in_roles(reader, stored, messages, roles))
    return map(_entry, stored, messages)


def _entry(stored: MessageRecord, message: object) -> Entry:
    where = stored.conversation, stored.position, stored.sent_ms
    role, text = clean(shown_role(message))[:40] or "unknown", clean(shown_text(message))
    return Entry(*where, text, None, role, is_tool_use(message), message)


def messages_holding(
    reader: VaultReader, needles: Sequence[str], window: Window, roles: Set[str] = frozenset()
) -> Iterator[MessageRecord]:
    """Find the messages whose displayed text has any of `needles`: keywords after `fold`."""
    # `clean` is slow, and cannot take away a match that has no space or control character.
    unbroken = [needle for needle in needles if needle.isprintable() and " " not in needle]

    def holds(text: str) -> bool:
        if text.isascii() and _has_any(text.lower(), unbroken):
            return True
        return _has_any(fold(clean(text)), needles)

    candidates = (each for each in reader.candidate_messages(needles) if window.holds(each.sent_ms))
    while some := list(islice(candidates, _AT_A_TIME)):
        messages: Iterable[object] = map(searchable_message, some)
        if roles:
            messages = in_roles(reader, some, messages, roles)
        for stored, message in zip(some, messages, strict=True):
            if holds(shown_text(message)):
                yield stored


def _has_any(text: str, needles: Sequence[str]) -> bool:
    return any(needle in text for needle in needles)


def entries_in(
    reader: VaultReader, spans: Sequence[Span], roles: Set[str] = frozenset(), *, is_chat: bool
) -> list[list[Entry]]:
    """Read some runs of consecutive lines or messages."""
    if is_chat:
        return [
            list(entries_of_messages(reader, run, roles)) for run in reader.message_ranges(spans)
        ]
    return [list(map(entry_of_line, run)) for run in reader.line_ranges(spans)]


Place = tuple[int, int]  # a transcript's number, and a position in it


class MessageFetcher:
    """Reads messages when they are asked for, and with each some of those that will be next.

    That reads few messages in vain, and yet takes few round trips to a database server.
    """

    def __init__(self, reader: VaultReader, roles: Set[str]) -> None:
        self._reader, self._roles = reader, roles
        self._expected: Iterator[Place] = iter(())
        self._count = _FIRST_MESSAGES
        self._stored: dict[Place, MessageRecord] = {}
        self._entries: dict[Place, Entry] = {}

    def expect(self, places: Iterable[Place], *, at_once: bool = False) -> None:
        """Say which messages are likely to be asked for, in that order."""
        self._expected, self._count = iter(places), NO_LIMIT if at_once else _FIRST_MESSAGES

    def entry_at(self, place: Place) -> Entry:
        """Give a message that the index has named."""
        if place not in self._stored:
            self._fetch({place, *islice(self._expected, self._count)} - self._stored.keys())
            self._count = min(4 * self._count, NO_LIMIT)
        if place not in self._entries:
            (self._entries[place],) = entries_of_messages(self._reader, [self._stored[place]])
        return self._entries[place]

    def _fetch(self, places: Set[Place]) -> None:
        stored = list(chain(*self._reader.message_ranges(spans_of(places))))
        found = [(each.conversation, each.position) for each in stored]
        if set(found) != places:
            raise VaultError(f"the index of words is damaged; {how_to_reindex()} rebuilds it")
        self._stored.update(zip(found, stored, strict=True))
        if self._roles:  # a result's role depends on its call, so they are decoded together
            entries = entries_of_messages(self._reader, stored, self._roles)
            self._entries.update(zip(found, entries, strict=True))


def entries_from(
    reader: VaultReader,
    chat: TranscriptRecord,
    position: int,
    roles: Set[str] = frozenset(),
    *,
    reverse: bool = False,
) -> Iterator[Entry]:
    """Yield a chat's messages from a position on, or in `reverse` from just before it.

    They are fetched lazily, in growing batches. With `roles`, messages of other roles are skipped.
    """
    count = _FIRST_MESSAGES  # a few long messages may be enough, or it may take many short ones
    while position > 0 if reverse else position < chat.size:
        if reverse:
            start, stop = max(0, position - count), position
        else:
            start, stop = position, position + count
        stored = messages_of(reader, chat.number, start, stop)
        entries = entries_of_messages(
            reader, stored[::-1] if reverse else stored, roles, with_hemory=True
        )
        yield from (each for each in entries if each.text or not roles)
        position = start if reverse else stop
        count = min(4 * count, 5 * _AT_A_TIME)
