"""The word index for ranked search: which chunks hold a word, and how to read those chunks.

A *chunk* is the unit of the index: 32 consecutive lines of a recording, or one message of a chat.
A title or a summary is indexed as a chunk of its own, and is called an *annotation*. A chunk's id
says where it is, so ids are the same in every backend:

    transcript's number | is a chat (1 bit) | is an annotation (1 bit) | offset (24 bits)

The offset is `position // 32` for speech, the position for a message, 0 for a title, and the low
bits of `SummaryRecord.number` for a summary. So line 70 of recording 5 is in chunk `5 << 26 | 2`.
Neighbouring chunks have consecutive ids, and a transcript that was added later has higher ones.

The `WordIndex` protocol says what an index must answer. SQLite and PostgreSQL store theirs as
`hemory._backends.inverted_index` describes, and a `MemoryVault` keeps a `WordTable`. For any other
backend, a `WordTable` is built for each query, which is correct but slow. The ranking trusts the
index to be exact: a chunk that the index does not name is not found.

The second half of the module reads lines and messages in one form, the `Entry`, so that the ranking
can treat them alike.
"""

import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, Self, cast

from hemory._chats.messages import (
    decode_message,
    in_roles,
    is_tool_use,
    role_of,
    shown_role,
    shown_text,
    without_escaped_breaks,
)
from hemory._chats.own_answers import searchable_message
from hemory._core.credentials import redacted
from hemory._core.localizer import Window
from hemory._core.text import clean, fold
from hemory._search.words import (
    identifier_words,
    lines_with_identifiers,
    plain,
    plain_of_folded,
    vocabularies_of,
    words_by_line,
)
from hemory._storage.details import SLOT_BITS
from hemory._storage.lines import StoredLine
from hemory._storage.protocols import NO_LIMIT, Span, VaultReader, Vocabulary, WordIndex
from hemory._storage.queries import lines_of, messages_of
from hemory._storage.records import (
    ConversationRecord,
    MessageRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
)

CHUNK_LINES = 32
# A message's *flags* are kept in the index, so that the ranking can weigh the message by who wrote
# it without reading it. A message has at most one of them, and an assistant's reply has neither.
BY_USER, BY_TOOL = 1, 2

_OFFSET_BITS = 25  # with the annotation's bit
ANNOTATION_BIT = 1 << (_OFFSET_BITS - 1)
CHAT_BIT = 1 << _OFFSET_BITS
_TRANSCRIPT_SHIFT = _OFFSET_BITS + 1


class Annotation(NamedTuple):
    """A title or a summary. A match on its words counts for the lines that it describes."""

    chunk: int
    text: str
    positions: range  # of those lines or messages

    @classmethod
    def of(cls, record: TranscriptRecord | SummaryRecord) -> Self:
        """Make the annotation for a summary, or for a transcript's title (which may be empty)."""
        if isinstance(record, SummaryRecord):
            offset = ANNOTATION_BIT | record.number % 2**SLOT_BITS
            chunk = chunk_id(record.transcript, offset, is_chat=record.is_chat)
            return cls(chunk, record.text, range(record.start, record.stop))
        chunk = chunk_id(record.number, ANNOTATION_BIT, is_chat=type(record) is ConversationRecord)
        return cls(chunk, record.title or "", range(NO_LIMIT))


# The kinds of record that have an annotation.
ANNOTATED = (RecordingRecord, ConversationRecord, SummaryRecord)


def chunk_of(item: StoredLine | MessageRecord) -> int:
    """Give the id of the chunk that a line or a message is in."""
    if isinstance(item, MessageRecord):
        return chunk_id(item.conversation, item.position, is_chat=True)
    return chunk_id(item.recording, item.position // CHUNK_LINES, is_chat=False)


def chunk_id(transcript: int, offset: int, *, is_chat: bool) -> int:
    return transcript << _TRANSCRIPT_SHIFT | (CHAT_BIT if is_chat else 0) | offset


def transcript_of(chunk: int) -> int:
    return chunk >> _TRANSCRIPT_SHIFT


def transcripts_of(chunks: Iterable[int]) -> list[int]:
    """Give `transcript_of` each chunk, without the cost of a call for each."""
    return [chunk >> _TRANSCRIPT_SHIFT for chunk in chunks]


def is_chat(chunk: int) -> bool:
    return bool(chunk & CHAT_BIT)


def summary_number_of(chunk: int) -> int | None:
    """Give the number of the `SummaryRecord` behind an annotation's chunk, or None for a title."""
    serial = chunk % 2**SLOT_BITS  # which of its transcript's summaries it is, from 1
    return transcript_of(chunk) << SLOT_BITS | serial if serial else None


def positions_of(chunk: int) -> range:
    """Give the positions that a chunk of lines or a message covers. Some may have no line."""
    size = 1 if is_chat(chunk) else CHUNK_LINES
    first = chunk % (1 << _OFFSET_BITS) * size
    return range(first, first + size)


def words_of_lines(text: str, folded: str | None = None) -> list[set[str]]:
    """Give the index words of each line. A caller that has `fold(text)` passes it, to save time."""
    found = words_by_line(plain(text) if folded is None else plain_of_folded(folded))
    for at, line in lines_with_identifiers(text):
        found[at].update(identifier_words(line))
    return found


def words_of_message(stored: MessageRecord) -> tuple[set[str], int]:
    """Give a message's index words, and its flags: `BY_USER`, `BY_TOOL` or 0."""
    shown = searchable_message(stored)
    text = shown_text(shown)
    (words,) = words_of_lines(without_escaped_breaks(text.replace("\n", " ")))
    if is_tool_use(shown):
        return words, BY_TOOL
    return words, BY_USER if role_of(shown) == "user" else 0


def words_of_annotation(text: str) -> set[str]:
    """Give the index words of a title or a summary, without any credential that is in it."""
    return words_of_lines(redacted(text).replace("\n", " "))[0]


def every_annotation(reader: VaultReader) -> Iterator[Annotation]:
    return (Annotation.of(cast(Any, each)) for kind in ANNOTATED for each in reader.all(kind))


def prefix_range(prefix: str) -> tuple[str, str]:
    """The words that begin with the prefix sort between these two."""
    return prefix, prefix + chr(sys.maxunicode)


class WordTable:
    """A `WordIndex` in Python's own objects. Text can be added to it, but not removed."""

    def __init__(self) -> None:
        self.line_count = 0
        self._flags: dict[int, int] = {}
        # For each word, the chunk id of every line that has the word, so ids can repeat.
        self._chunks: defaultdict[str, list[int]] = defaultdict(list)
        self._in_order: list[str] | None = None  # these two are made when they are needed
        self._vocabularies: dict[Vocabulary, bytes] = {}

    def add_lines(self, lines: Iterable[StoredLine]) -> None:
        for chunk, run in groupby(lines, chunk_of):
            self._add(chunk, words_of_lines("\n".join(line.text for line in run)))

    def add_message(self, stored: MessageRecord) -> None:
        words, self._flags[chunk_of(stored)] = words_of_message(stored)
        self._add(chunk_of(stored), [words])

    def add_annotation(self, annotation: Annotation) -> None:
        self._add(annotation.chunk, [words_of_annotation(annotation.text)])
        self.line_count -= 1  # an annotation is not a line

    def word_counts(
        self, words: Collection[str], prefixes: Collection[str], among: Set[int] | None = None
    ) -> dict[str, int]:
        found = [word for word in words if word in self._chunks]
        for prefix in prefixes:
            start, stop = (bisect_left(self._words(), end) for end in prefix_range(prefix))
            found += self._words()[start:stop]
        if among is None:
            return {word: len(self._chunks[word]) for word in found}
        each_line = ((word, chunk) for word in set(found) for chunk in self._chunks[word])
        return Counter(word for word, chunk in each_line if transcript_of(chunk) in among)

    def said(self, words: set[str]) -> set[str]:
        return words

    def chunks_with(self, choices: Sequence[Collection[str]]) -> list[dict[int, int]]:
        found = (set(chain(*(self._chunks.get(word, ()) for word in each))) for each in choices)
        return [{chunk: self._flags.get(chunk, 0) for chunk in each} for each in found]

    def vocabulary(self, kind: Vocabulary) -> list[bytes]:
        if not self._vocabularies:
            self._vocabularies = {
                each: "\n".join(["", *words, ""]).encode()
                for each, words in vocabularies_of(self._words()).items()
            }
        return [self._vocabularies[kind]]

    def _add(self, chunk: int, lines: list[set[str]]) -> None:
        known = len(self._chunks)
        for word in chain.from_iterable(lines):
            self._chunks[word].append(chunk)
        self.line_count += len(lines)
        if len(self._chunks) > known:
            self._in_order, self._vocabularies = None, {}

    def _words(self) -> list[str]:
        if self._in_order is None:
            self._in_order = sorted(self._chunks)
        return self._in_order


def index_of(reader: VaultReader) -> WordIndex:
    """Give the backend's own index, or else build one now."""
    if index := reader.word_index():
        return index
    table = WordTable()
    for annotation in every_annotation(reader):
        table.add_annotation(annotation)
    for recording in reader.all(RecordingRecord):
        table.add_lines(lines_of(reader, recording.number))
    for message in reader.all(MessageRecord):
        table.add_message(message)
    return table


def words_holding(vocabulary: bytes, piece: str) -> Iterator[str]:
    """Yield the words that contain a piece. The vocabulary has each word between line breaks."""
    needle, stop = piece.encode(), 0
    while (found := vocabulary.find(needle, stop)) >= 0:
        start, stop = vocabulary.rindex(b"\n", 0, found), vocabulary.index(b"\n", found)
        yield vocabulary[start + 1 : stop].decode()


def words_with(index: WordIndex, kind: Vocabulary, piece: str) -> set[str]:
    """Give the words of one of the index's vocabularies that contain a piece."""
    return index.said({w for text in index.vocabulary(kind) for w in words_holding(text, piece)})


# Reading lines and messages as entries.

_FIRST_MESSAGES, _AT_A_TIME = 20, 200  # sizes of batches of messages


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

    A search makes about a thousand, and `tuple.__new__` takes a quarter less time than `Entry()`.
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
) -> Iterator[Entry]:
    """Find the messages whose displayed text has any of `needles`: keywords after `fold`."""

    def holds(entry: Entry) -> bool:
        folded = fold(entry.text)
        return any(needle in folded for needle in needles)

    candidates = (each for each in reader.candidate_messages(needles) if window.holds(each.sent_ms))
    while some := list(islice(candidates, _AT_A_TIME)):
        yield from filter(holds, entries_of_messages(reader, some, roles))


def chunk_of_entry(entry: Entry) -> int:
    offset = entry.position // CHUNK_LINES if entry.line else entry.position
    return chunk_id(entry.transcript, offset, is_chat=not entry.line)


def chunks_near(entry: Entry, lines: int, messages: int) -> list[int]:
    """Give the chunks that are within so many lines, or messages, of an entry.

    Given any of these chunks and the same `lines` and `messages`, `read_around` reads the entry.
    """
    margin, size = (lines, CHUNK_LINES) if entry.line else (messages, 1)
    offsets = range(max(0, entry.position - margin) // size, (entry.position + margin) // size + 1)
    return [chunk_id(entry.transcript, offset, is_chat=not entry.line) for offset in offsets]


def read_around(
    reader: VaultReader,
    chunks: Iterable[int],
    lines: int = 0,
    messages: int = 0,
    sizes: Mapping[int, int] | None = None,
    roles: Set[str] = frozenset(),
) -> list[list[Entry]]:
    """Read chunks with a margin of so many `lines` or `messages` on each side.

    The result is *runs* of consecutive entries: chunks that touch or overlap make one run.
    Calls to hemory's tools and their results get no text, so that a search never matches them.
    `sizes` maps a transcript's number to the position at which reading of it must stop.
    """
    spoken: list[Span] = []
    written: list[Span] = []
    for chunk in sorted(chunks):
        transcript, positions = transcript_of(chunk), positions_of(chunk)
        spans, margin = (written, messages) if is_chat(chunk) else (spoken, lines)
        start, stop = max(0, positions.start - margin), positions.stop + margin
        if sizes and transcript in sizes:
            stop = min(stop, sizes[transcript])
        if spans:
            last_transcript, last_start, last_stop = spans[-1]
            if last_transcript == transcript and start <= last_stop:
                start = last_start
                spans.pop()
        spans.append((transcript, start, stop))
    runs = [list(map(entry_of_line, run)) for run in reader.line_ranges(spoken)]
    if written:
        for stored in reader.message_ranges(written):
            runs.append(list(entries_of_messages(reader, stored, roles)))
    return [run for run in runs if run]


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
