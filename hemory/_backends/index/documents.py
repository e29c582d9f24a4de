"""The words under which a block, a message or a heading is indexed.

First come the words that a question may find. The rest only serve the search for substrings, and
are spelled so that no question can ask for them: marks of punctuation, and the words of a message
that no tool shows, such as the ids of its calls.
"""

from itertools import chain
from string import punctuation
from typing import Any, NamedTuple, Self

from hemory._backends.blocks import Block
from hemory._chats.messages import decode_message, spellings_in
from hemory._search.index import (
    HEADED,
    HEADING_BIT,
    STRETCH_LINES,
    Heading,
    is_chat,
    stretch_id,
    stretch_of,
    words_of_heading,
    words_of_lines,
    words_of_message,
)
from hemory._search.words import plain_of_folded, words_by_line
from hemory._storage.details import marks_of
from hemory._storage.records import MessageRecord, Record, SummaryRecord
from hemory._values.text import fold

UNSHOWN = " "  # ends such a word, so that it sorts right after the same word where that is shown
INDEXED: tuple[type[Record], ...] = (MessageRecord, *HEADED)


class Document(NamedTuple):
    stretch: int
    period: int | None  # of a block
    text: str  # a block's or a heading's, or a message's body
    # A `label_word` for each label of a block that has no voice, a message's `own_answers`, or
    # what `marks_of` takes.
    extra: tuple[str, ...] = ()

    @classmethod
    def of_block(cls, block: Block) -> Self:
        stretch = stretch_id(block.recording, block.last_position // STRETCH_LINES, is_chat=False)
        labels = (label_word(block.recording, label) for label in block.labels_without_voice())
        return cls(stretch, block.period, block.text, tuple(labels))

    @classmethod
    def of_record(cls, record: Any) -> Self:
        """It is of one of the `INDEXED` kinds."""
        if isinstance(record, MessageRecord):
            return cls(stretch_of(record), None, record.body, (record.own_answers,))
        stretch, text, _ = Heading.of(record)
        if isinstance(record, SummaryRecord):
            return cls(stretch, None, text)
        kind, project = "chats" if is_chat(stretch) else "speech", getattr(record, "project", None)
        return cls(stretch, None, text, (kind, text, record.tags, project or ""))

    @property
    def is_message(self) -> bool:
        return self.period is None and not self.stretch & HEADING_BIT

    @property
    def line_count(self) -> int:
        return int(self.is_message) if self.period is None else self.text.count("\n") + 1

    def indexed(self) -> tuple[list[str], int]:
        """Give each word once for each line that holds it, and the period or else the traits."""
        if self.stretch & HEADING_BIT:
            return [*words_of_heading(self.text), *(marks_of(*self.extra) if self.extra else ())], 0
        if self.period is not None:
            folded = self.text if self.text.isascii() else fold(self.text)
            said = chain.from_iterable(words_of_lines(self.text, folded))
            return [*said, *marks_in(folded), *self.extra], self.period
        message = decode_message(self.text)
        shown, traits = words_of_message(MessageRecord(0, 0, 0, self.text, None, *self.extra))
        searched = " ".join(spellings_in(message)).replace("\n", " ")
        (words,) = words_by_line(plain_of_folded(searched))
        return [*shown, *(word + UNSHOWN for word in words - shown), *marks_in(searched)], traits


def marks_in(text: str) -> list[str]:
    return list(filter(text.__contains__, punctuation))


def label_word(recording: int, label: str) -> str:
    """Make the word by which the lines of a label are found when it is given a voice at last."""
    return f":{recording}:{label}"
