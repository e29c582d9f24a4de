"""Reading parts of recordings and chats in one form, so that the ranking treats them alike."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hemory._chats.messages import decode_message, is_tool_use, role_of, shown_text
from hemory._chats.own_calls import without_hemory
from hemory._search.index import STRETCH_LINES, is_chat, positions_of, stretch_id, transcript_of
from hemory._storage.lines import StoredLine
from hemory._storage.protocols import VaultReader
from hemory._storage.records import MessageRecord
from hemory._values.credentials import redacted, without_credentials
from hemory._values.text import clean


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


def entry_of_message(stored: MessageRecord, message: object = None) -> Entry:
    """`message` is what to show of it, if not all."""
    message = message or decode_message(stored.body)
    place, role = (
        (stored.conversation, stored.position, stored.sent_ms),
        clean(role_of(message))[:40],
    )
    text = clean(shown_text(message))
    return Entry(*place, text, None, role or "unknown", is_tool_use(message), message)


def without_secrets(entry: Entry) -> Entry:
    """A saved message is stored as it was given, so its credentials are hidden when shown."""
    if entry.line:
        return entry._replace(text=redacted(entry.text))
    safe = without_credentials(entry.message)
    return (
        entry
        if safe == entry.message
        else entry._replace(text=clean(shown_text(safe)), message=safe)
    )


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
        shown = without_hemory(decode_message(each.body) for each in stored)
        runs.append(list(map(entry_of_message, stored, shown)))
    return list(filter(None, runs))
