"""The word index as a question sees it: which chunks hold a word, and in how many lines.

A *chunk* is 32 consecutive lines of a recording, or one message of a chat. Its id says which, so
the ids are the same in every backend. A title or a summary is indexed as a chunk of its own,
which is called a *heading*. The index gives exact answers, and the ranking rests on them.

The two databases keep it as `hemory._backends.inverted_index` describes, and a `MemoryVault` keeps a
`WordTable`. For any other backend, one is built for each question, which is right but slow.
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
from hemory._storage.protocols import NO_LIMIT, VaultReader, Vocabulary, WordIndex
from hemory._storage.queries import lines_of, messages_of
from hemory._storage.records import (
    ConversationRecord,
    MessageRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
)

CHUNK_LINES = 32
# A message's *traits* let the ranking weigh it unread, by who wrote it.
BY_USER, BY_TOOL = 1, 2

_PLACE_BITS = 25
ANNOTATION_BIT = 1 << _PLACE_BITS - 1
CHAT_BIT = 1 << _PLACE_BITS


class Annotation(NamedTuple):
    """Text that is about some lines, and whose words count for them."""

    chunk: int
    text: str
    positions: range

    @classmethod
    def of(cls, record: TranscriptRecord | SummaryRecord) -> Self:
        if isinstance(record, SummaryRecord):
            place = ANNOTATION_BIT | record.number % 2**SLOT_BITS
            chunk = chunk_id(record.transcript, place, is_chat=record.is_chat)
            return cls(chunk, record.text, range(record.start, record.stop))
        chunk = chunk_id(record.number, ANNOTATION_BIT, is_chat=type(record) is ConversationRecord)
        return cls(chunk, record.title or "", range(NO_LIMIT))


ANNOTATED = (
    RecordingRecord,
    ConversationRecord,
    SummaryRecord,
)  # the kinds of record that have one


def chunk_of(item: StoredLine | MessageRecord) -> int:
    """Give the id of the chunk that a line or a message is in."""
    if isinstance(item, MessageRecord):
        return chunk_id(item.conversation, item.position, is_chat=True)
    return chunk_id(item.recording, item.position // CHUNK_LINES, is_chat=False)


def chunk_id(transcript: int, place: int, *, is_chat: bool) -> int:
    return (transcript << 1 | is_chat) << _PLACE_BITS | place


def transcript_of(chunk: int) -> int:
    return chunk >> _PLACE_BITS + 1


def transcripts_of(chunks: Iterable[int]) -> Iterator[int]:
    """Do the same for many, in a third of the time."""
    return map((_PLACE_BITS + 1).__rrshift__, chunks)


def is_chat(chunk: int) -> bool:
    return bool(chunk & CHAT_BIT)


def summary_number_of(heading: int) -> int | None:
    """Give None for the heading of a title."""
    slot = heading % 2**SLOT_BITS
    return transcript_of(heading) << SLOT_BITS | slot if slot else None


def positions_of(chunk: int) -> range:
    size = 1 if is_chat(chunk) else CHUNK_LINES
    first = chunk % (1 << _PLACE_BITS) * size
    return range(first, first + size)


def words_of_lines(text: str, folded: str | None = None) -> list[set[str]]:
    """Give the words by which a question finds each line. The text's fold saves making it again."""
    found = words_by_line(plain(text) if folded is None else plain_of_folded(folded))
    for at, line in lines_with_identifiers(text):
        found[at].update(identifier_words(line))
    return found


def words_of_message(stored: MessageRecord) -> tuple[set[str], int]:
    """Give the words by which a question finds a message, and the message's traits."""
    shown = searchable_message(stored)
    text = shown_text(shown)
    (words,) = words_of_lines(without_escaped_breaks(text.replace("\n", " ")))
    return words, BY_TOOL if is_tool_use(shown) else BY_USER * (role_of(shown) == "user")


def words_of_annotation(text: str) -> set[str]:
    return words_of_lines(redacted(text).replace("\n", " "))[0]


def every_annotation(reader: VaultReader) -> Iterator[Annotation]:
    return (Annotation.of(cast(Any, each)) for kind in ANNOTATED for each in reader.all(kind))


def prefix_range(prefix: str) -> tuple[str, str]:
    """The words that begin with the prefix sort between these two."""
    return prefix, prefix + chr(sys.maxunicode)


class WordTable:
    """The word index in Python's own objects."""

    def __init__(self) -> None:
        self.line_count = 0
        self._traits: dict[int, int] = {}
        self._chunks: defaultdict[str, list[int]] = defaultdict(list)  # once for each line
        self._in_order: list[str] | None = None  # these two are made when they are needed
        self._vocabularies: dict[Vocabulary, bytes] = {}

    def add_lines(self, lines: Iterable[StoredLine]) -> None:
        for chunk, run in groupby(lines, chunk_of):
            self._add(chunk, words_of_lines("\n".join(line.text for line in run)))

    def add_message(self, stored: MessageRecord) -> None:
        words, self._traits[chunk_of(stored)] = words_of_message(stored)
        self._add(chunk_of(stored), [words])

    def add_annotation(self, heading: Annotation) -> None:
        self._add(heading.chunk, [words_of_annotation(heading.text)])
        self.line_count -= 1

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
        return [{chunk: self._traits.get(chunk, 0) for chunk in each} for each in found]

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
    for heading in every_annotation(reader):
        table.add_annotation(heading)
    for recording in reader.all(RecordingRecord):
        table.add_lines(lines_of(reader, recording.number))
    for message in reader.all(MessageRecord):
        table.add_message(message)
    return table


def words_holding(vocabulary: bytes, piece: str) -> Iterator[str]:
    """Find the words with a piece in them, in a text that has each between two line breaks."""
    needle, stop = piece.encode(), 0
    while (found := vocabulary.find(needle, stop)) >= 0:
        start, stop = vocabulary.rindex(b"\n", 0, found), vocabulary.index(b"\n", found)
        yield vocabulary[start + 1 : stop].decode()


def words_with(index: WordIndex, kind: Vocabulary, piece: str) -> set[str]:
    return index.said({w for text in index.vocabulary(kind) for w in words_holding(text, piece)})


# Reading parts of recordings and chats in one form, so that the ranking treats them alike.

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


def chunks_near(entry: Entry, lines: int, messages: int) -> list[int]:
    """Give the chunks around which `read_around`, with these margins, reads the entry."""
    margin, size = (lines, CHUNK_LINES) if entry.line else (messages, 1)
    places = range(max(0, entry.position - margin) // size, (entry.position + margin) // size + 1)
    return [chunk_id(entry.transcript, place, is_chat=not entry.line) for place in places]


def read_around(
    reader: VaultReader,
    chunks: Iterable[int],
    lines: int = 0,
    messages: int = 0,
    sizes: Mapping[int, int] | None = None,
    roles: Set[str] = frozenset(),
) -> list[list[Entry]]:
    """Read chunks with so many neighbours on each side, as runs of consecutive entries.

    Hemory's own calls and answers are left without text, so that they are never found.
    `sizes` cuts some transcripts short.
    """
    spans: list[list[int]] = []  # a chunk, and the positions at which its run starts and stops
    for chunk in sorted(chunks):
        margin, positions = messages if is_chat(chunk) else lines, positions_of(chunk)
        start, stop = max(0, positions.start - margin), positions.stop + margin
        stop = min(stop, (sizes or {}).get(transcript_of(chunk), stop))
        is_same_transcript = spans and transcript_of(spans[-1][0]) == transcript_of(chunk)
        if is_same_transcript and start <= spans[-1][2]:
            spans[-1][2] = stop
        else:
            spans.append([chunk, start, stop])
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
