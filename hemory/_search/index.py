"""The word index: which stretches of the transcripts hold a word, and how many lines do.

A *stretch* is 32 consecutive lines of a recording, or one message of a chat. Its id says which, so
the ids are the same in every backend. The index gives exact answers, and the ranking rests on them.
A message that is only a tool's call or result is filed under its id with a minus sign, so that the
ranking can prefer what was said without reading either.

Hemory's own backends keep the index. For any other, a `WordTable` is built from the whole vault for
each question, which is right but slow.
"""

import sys
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, groupby
from typing import Any

from hemory._chats.messages import decode_message, is_tool_use, message_text
from hemory._chats.own_calls import without_hemory
from hemory._search.words import is_listed, pairs_in, spaced
from hemory._storage.lines import StoredLine
from hemory._storage.lookup import lines_of
from hemory._storage.protocols import VaultReader
from hemory._storage.records import MessageRecord, RecordingRecord

STRETCH_LINES = 32
ALL_LINES = ""  # the vocabulary counts every line and message under this word

_PLACE_BITS = 24
# FTS5 cuts a word at 32,768 bytes. No question can hold one of even this length.
_LONGEST_WORD = 2_000
_SHORT_LINE = 1_000


def stretch_of(item: StoredLine | MessageRecord) -> int:
    """Give the id of the stretch that a line or a message is in."""
    if isinstance(item, MessageRecord):
        return stretch_id(item.conversation, item.position, is_chat=True)
    return stretch_id(item.recording, item.position // STRETCH_LINES, is_chat=False)


def stretch_id(transcript: int, place: int, *, is_chat: bool) -> int:
    return (transcript << 1 | is_chat) << _PLACE_BITS | place


def transcript_of(stretch: int) -> int:
    return stretch >> _PLACE_BITS + 1


def is_chat(stretch: int) -> bool:
    return bool(stretch >> _PLACE_BITS & 1)


def positions_of(stretch: int) -> range:
    size = 1 if is_chat(stretch) else STRETCH_LINES
    first = stretch % (1 << _PLACE_BITS) * size
    return range(first, first + size)


def words_by_stretch(
    items: Iterable[StoredLine | MessageRecord], counts: Counter[str]
) -> dict[int, set[str]]:
    """Give the words of each stretch, and add to `counts` how many of the items hold each."""
    found: dict[int, set[str]] = {}
    for stretch, texts in _texts_by_stretch(items):
        text = spaced("\n".join(texts))
        words = list(chain.from_iterable(map(set, map(str.split, text.split("\n")))))
        if max(map(len, texts)) > _SHORT_LINE and max(map(len, words), default=0) > _LONGEST_WORD:
            words = [word for word in words if len(word) <= _LONGEST_WORD]
        counts.update(words)
        counts[ALL_LINES] += text.count("\n") + 1
        found.setdefault(stretch, set()).update(words, pairs_in(text))
    return found


def _texts_by_stretch(items: Iterable[Any]) -> Iterator[tuple[int, list[str]]]:
    for kind, run in groupby(items, type):
        if issubclass(kind, MessageRecord):
            for stored in run:
                (message,) = without_hemory([decode_message(stored.body)])
                sign = -1 if is_tool_use(message) else 1
                yield sign * stretch_of(stored), [message_text(message)]
            continue
        for place, lines in groupby(run, lambda line: (line[1], line[2] // STRETCH_LINES)):
            yield stretch_id(*place, is_chat=False), [line.text for line in lines]


class WordTable:
    """The word index in Python's own objects."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._stretches: defaultdict[str, set[int]] = defaultdict(set)
        self._listed: list[str] | None = None  # the vocabulary in order, made when it is needed

    def add(self, items: Iterable[StoredLine | MessageRecord]) -> None:
        for stretch, words in words_by_stretch(items, self._counts).items():
            for word in words:
                self._stretches[word].add(stretch)
        self._listed = None

    def word_counts(self, prefixes: Sequence[str]) -> dict[str, int]:
        """Count the words that begin with one of the prefixes, and always `ALL_LINES`."""
        if self._listed is None:
            self._listed = sorted(filter(is_listed, self._counts))
        found = [ALL_LINES]
        for prefix in prefixes:
            start, stop = (bisect_left(self._listed, end) for end in prefix_range(prefix))
            found += self._listed[start:stop]
        return {word: self._counts[word] for word in found}

    def stretches_with(self, choices: Sequence[Collection[str]]) -> list[set[int]]:
        """Give, for each choice of words, the stretches that hold any of them."""
        return [
            set[int]().union(*(self._stretches.get(word, ()) for word in words))
            for words in choices
        ]


def prefix_range(prefix: str) -> tuple[str, str]:
    """The words that begin with the prefix sort between these two."""
    return prefix, prefix + chr(sys.maxunicode)


class Vocabulary:
    """The word index as one question sees it: the backend's own, or else one that is built now."""

    def __init__(self, reader: VaultReader) -> None:
        self.tool_uses: set[int] = set()  # among the stretches that have been looked up
        self._index = reader.word_index() or _built_now(reader)

    def counts(self, prefixes: Sequence[str]) -> dict[str, int]:
        # A backend may return more than the listed words, and that must not change an answer.
        counts = self._index.word_counts(prefixes)
        return {word: count for word, count in counts.items() if count and is_listed(word)}

    @cached_property
    def everything(self) -> Mapping[str, int]:
        """The counts of the whole vocabulary, which may have more than the listed words."""
        counts: Mapping[str, int] = self._index.word_counts([""])
        return counts if all(counts.values()) else {w: n for w, n in counts.items() if n}

    def stretches(self, choices: Sequence[Collection[str]]) -> list[set[int]]:
        found = list(map(set, self._index.stretches_with(choices))) if choices else []
        for stretches in found:
            if min(stretches, default=0) < 0:
                signed = set(filter((0).__gt__, stretches))
                stretches -= signed
                stretches.update(map(abs, signed))
                self.tool_uses.update(map(abs, signed))
        return found


def _built_now(reader: VaultReader) -> WordTable:
    table = WordTable()
    for recording in reader.all(RecordingRecord):
        table.add(lines_of(reader, recording.number))
    table.add(reader.all(MessageRecord))
    return table
