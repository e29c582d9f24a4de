"""The word index as a question sees it: which stretches hold a word, and in how many lines.

A *stretch* is 32 consecutive lines of a recording, or one message of a chat. Its id says which, so
the ids are the same in every backend. A title or a summary is indexed as a stretch of its own,
which is called a *heading*. The index gives exact answers, and the ranking rests on them.

The two databases keep it as `hemory._backends.index` describes, and a `MemoryVault` keeps a
`WordTable`. For any other backend, one is built for each question, which is right but slow.
"""

import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import chain, groupby
from typing import Any, NamedTuple, Self, cast

from hemory._chats.messages import (
    is_tool_use,
    role_of,
    shown_text,
    without_escaped_breaks,
)
from hemory._chats.own_answers import searchable_message
from hemory._search.identifiers import identifier_words, lines_with_identifiers
from hemory._search.words import (
    plain,
    plain_of_folded,
    vocabularies_of,
    words_by_line,
)
from hemory._storage.lines import StoredLine
from hemory._storage.lookup import lines_of
from hemory._storage.protocols import NO_LIMIT, VaultReader, Vocabulary, WordIndex
from hemory._storage.records import (
    ConversationRecord,
    MessageRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
)
from hemory._storage.summaries import SLOT_BITS
from hemory._values.credentials import redacted

STRETCH_LINES = 32
# A message's *traits* let the ranking weigh it unread, by who wrote it.
BY_USER, BY_TOOL = 1, 2

_PLACE_BITS = 25
HEADING_BIT = 1 << _PLACE_BITS - 1
CHAT_BIT = 1 << _PLACE_BITS


class Heading(NamedTuple):
    """Text that is about some lines, and whose words count for them."""

    stretch: int
    text: str
    positions: range

    @classmethod
    def of(cls, record: TranscriptRecord | SummaryRecord) -> Self:
        if isinstance(record, SummaryRecord):
            place = HEADING_BIT | record.number % 2**SLOT_BITS
            stretch = stretch_id(record.transcript, place, is_chat=record.is_chat)
            return cls(stretch, record.text, range(record.start, record.stop))
        stretch = stretch_id(record.number, HEADING_BIT, is_chat=type(record) is ConversationRecord)
        return cls(stretch, record.title or "", range(NO_LIMIT))


HEADED = (RecordingRecord, ConversationRecord, SummaryRecord)  # the kinds of record that have one


def stretch_of(item: StoredLine | MessageRecord) -> int:
    """Give the id of the stretch that a line or a message is in."""
    if isinstance(item, MessageRecord):
        return stretch_id(item.conversation, item.position, is_chat=True)
    return stretch_id(item.recording, item.position // STRETCH_LINES, is_chat=False)


def stretch_id(transcript: int, place: int, *, is_chat: bool) -> int:
    return (transcript << 1 | is_chat) << _PLACE_BITS | place


def transcript_of(stretch: int) -> int:
    return stretch >> _PLACE_BITS + 1


def transcripts_of(stretches: Iterable[int]) -> Iterator[int]:
    """Do the same for many, in a third of the time."""
    return map((_PLACE_BITS + 1).__rrshift__, stretches)


def is_chat(stretch: int) -> bool:
    return bool(stretch & CHAT_BIT)


def summary_number_of(heading: int) -> int | None:
    """Give None for the heading of a title."""
    slot = heading % 2**SLOT_BITS
    return transcript_of(heading) << SLOT_BITS | slot if slot else None


def positions_of(stretch: int) -> range:
    size = 1 if is_chat(stretch) else STRETCH_LINES
    first = stretch % (1 << _PLACE_BITS) * size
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


def words_of_heading(text: str) -> set[str]:
    return words_of_lines(redacted(text).replace("\n", " "))[0]


def every_heading(reader: VaultReader) -> Iterator[Heading]:
    return (Heading.of(cast(Any, each)) for kind in HEADED for each in reader.all(kind))


def prefix_range(prefix: str) -> tuple[str, str]:
    """The words that begin with the prefix sort between these two."""
    return prefix, prefix + chr(sys.maxunicode)


class WordTable:
    """The word index in Python's own objects."""

    def __init__(self) -> None:
        self.line_count = 0
        self._traits: dict[int, int] = {}
        self._stretches: defaultdict[str, list[int]] = defaultdict(list)  # once for each line
        self._in_order: list[str] | None = None  # these two are made when they are needed
        self._vocabularies: dict[Vocabulary, bytes] = {}

    def add_lines(self, lines: Iterable[StoredLine]) -> None:
        for stretch, run in groupby(lines, stretch_of):
            self._add(stretch, words_of_lines("\n".join(line.text for line in run)))

    def add_message(self, stored: MessageRecord) -> None:
        words, self._traits[stretch_of(stored)] = words_of_message(stored)
        self._add(stretch_of(stored), [words])

    def add_heading(self, heading: Heading) -> None:
        self._add(heading.stretch, [words_of_heading(heading.text)])
        self.line_count -= 1

    def word_counts(
        self, words: Collection[str], prefixes: Collection[str], among: Set[int] | None = None
    ) -> dict[str, int]:
        found = [word for word in words if word in self._stretches]
        for prefix in prefixes:
            start, stop = (bisect_left(self._words(), end) for end in prefix_range(prefix))
            found += self._words()[start:stop]
        if among is None:
            return {word: len(self._stretches[word]) for word in found}
        each_line = ((word, stretch) for word in set(found) for stretch in self._stretches[word])
        return Counter(word for word, stretch in each_line if transcript_of(stretch) in among)

    def said(self, words: set[str]) -> set[str]:
        return words

    def stretches_with(self, choices: Sequence[Collection[str]]) -> list[dict[int, int]]:
        found = (set(chain(*(self._stretches.get(word, ()) for word in each))) for each in choices)
        return [{stretch: self._traits.get(stretch, 0) for stretch in each} for each in found]

    def vocabulary(self, kind: Vocabulary) -> list[bytes]:
        if not self._vocabularies:
            self._vocabularies = {
                each: "\n".join(["", *words, ""]).encode()
                for each, words in vocabularies_of(self._words()).items()
            }
        return [self._vocabularies[kind]]

    def _add(self, stretch: int, lines: list[set[str]]) -> None:
        known = len(self._stretches)
        for word in chain.from_iterable(lines):
            self._stretches[word].append(stretch)
        self.line_count += len(lines)
        if len(self._stretches) > known:
            self._in_order, self._vocabularies = None, {}

    def _words(self) -> list[str]:
        if self._in_order is None:
            self._in_order = sorted(self._stretches)
        return self._in_order


def index_of(reader: VaultReader) -> WordIndex:
    """Give the backend's own index, or else build one now."""
    if index := reader.word_index():
        return index
    table = WordTable()
    for heading in every_heading(reader):
        table.add_heading(heading)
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
