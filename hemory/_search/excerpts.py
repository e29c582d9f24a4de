"""Reading parts of recordings and chats in one form, so that the ranking treats them alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import islice
from typing import NamedTuple

from hemory._chats.messages import decode_message, is_tool_use, shown_text
from hemory._chats.own_answers import searchable_message
from hemory._chats.roles import in_roles, shown_role
from hemory._search.index import STRETCH_LINES, is_chat, positions_of, stretch_id, transcript_of
from hemory._storage.lines import StoredLine
from hemory._storage.lookup import messages_of
from hemory._storage.protocols import VaultReader
from hemory._storage.records import MessageRecord, TranscriptRecord
from hemory._values.text import clean, fold
from hemory._values.window import Window

_FIRST_MESSAGES, _AT_A_TIME = 20, 200


class Entry(NamedTuple):
    """A line of a recording, or a message of a chat."""

    transcript: int
    position: int
    ms: int | None
    text: str
    line: StoredLine | None = None
    role: str = ""  # of a message
    is_tool_use: bool = False
    message: object = None  # from which its text was made
    is_cut: bool = False  # whether that text is only some pieces of it


def entry_of_line(line: StoredLine) -> Entry:
    # A question makes a thousand of these, and this takes half the time of calling the class.
    fields = line.recording, line.position, line.spoken_ms, line.text, line, "", False, None, False
    return tuple.__new__(Entry, fields)


def entries_of_messages(
    reader: VaultReader,
    stored: Sequence[MessageRecord],
    roles: Set[str] = frozenset(),
    *,
    with_hemory: bool = False,
) -> Iterator[Entry]:
    """Give an entry for each. Other roles, and hemory's own calls and answers, have no text."""
    messages = [
        decode_message(each.body) if with_hemory else searchable_message(each) for each in stored
    ]
    return map(_entry, stored, in_roles(reader, stored, messages, roles) if roles else messages)


def _entry(stored: MessageRecord, message: object) -> Entry:
    place = stored.conversation, stored.position, stored.sent_ms
    role, text = clean(shown_role(message))[:40] or "unknown", clean(shown_text(message))
    return Entry(*place, text, None, role, is_tool_use(message), message)


def messages_holding(
    reader: VaultReader, needles: Sequence[str], window: Window, roles: Set[str] = frozenset()
) -> Iterator[Entry]:
    """Find the messages that show any of these folded keywords."""

    def holds(entry: Entry) -> bool:
        return any(map(fold(entry.text).__contains__, needles))

    candidates = (each for each in reader.candidate_messages(needles) if window.holds(each.sent_ms))
    while some := list(islice(candidates, _AT_A_TIME)):
        yield from filter(holds, entries_of_messages(reader, some, roles))


def stretches_near(entry: Entry, lines: int, messages: int) -> list[int]:
    """Give the stretches around which `read_around`, with these margins, reads the entry."""
    margin, size = (lines, STRETCH_LINES) if entry.line else (messages, 1)
    places = range(max(0, entry.position - margin) // size, (entry.position + margin) // size + 1)
    return [stretch_id(entry.transcript, place, is_chat=not entry.line) for place in places]


def read_around(
    reader: VaultReader,
    stretches: Iterable[int],
    lines: int = 0,
    messages: int = 0,
    sizes: Mapping[int, int] | None = None,
    roles: Set[str] = frozenset(),
) -> list[list[Entry]]:
    """Read stretches with so many neighbours on each side, as runs of consecutive entries.

    Hemory's own calls and answers are left without text, so that they are never found.
    `sizes` cuts some transcripts short.
    """
    spans: list[list[int]] = []  # a stretch, and the positions at which its run starts and stops
    for stretch in sorted(stretches):
        margin, positions = messages if is_chat(stretch) else lines, positions_of(stretch)
        start, stop = max(0, positions.start - margin), positions.stop + margin
        stop = min(stop, (sizes or {}).get(transcript_of(stretch), stop))
        is_same_transcript = spans and transcript_of(spans[-1][0]) == transcript_of(stretch)
        if is_same_transcript and start <= spans[-1][2]:
            spans[-1][2] = stop
        else:
            spans.append([stretch, start, stop])
    spoken, written = (
        [(transcript_of(each), start, stop) for each, start, stop in spans if is_chat(each) == kind]
        for kind in (False, True)
    )
    runs = [list(map(entry_of_line, run)) for run in reader.line_ranges(spoken)]
    for stored in reader.message_ranges(written) if written else ():
        runs.append(list(entries_of_messages(reader, stored, roles)))
    return list(filter(None, runs))


def entries_from(
    reader: VaultReader,
    chat: TranscriptRecord,
    position: int,
    roles: Set[str] = frozenset(),
    *,
    reverse: bool = False,
) -> Iterator[Entry]:
    """Read a chat from a position to its end, or back from just before it, as far as is asked."""
    count = _FIRST_MESSAGES  # a few long messages may be enough, or it may take many short ones
    while position > 0 if reverse else position < chat.size:
        start, stop = (
            (max(0, position - count), position) if reverse else (position, position + count)
        )
        stored = messages_of(reader, chat.number, start, stop)
        entries = entries_of_messages(
            reader, stored[::-1] if reverse else stored, roles, with_hemory=True
        )
        yield from (each for each in entries if each.text or not roles)
        position, count = start if reverse else stop, min(4 * count, 5 * _AT_A_TIME)
