"""Whether text matches a quotation. `find_passages` shows, and `forget` erases, by this one rule.

A quotation matches whole words in the same order, compared as `plain` text: case, accents,
punctuation and simplified or traditional Chinese do not matter. It also matches the pieces of an
identifier, so "invoice total" is in `computeInvoiceTotal`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from hemory._chats.messages import without_escaped_breaks
from hemory._search.identifiers import identifier_words, identifiers_in, lines_with_identifiers
from hemory._search.words import LONGEST_WORD, is_unspaced, plain
from hemory._storage.protocols import WordIndex

# In a script without spaces, this many of a quotation's characters rule out nearly all other text.
_MOST_LETTERS = 4


class Quotation:
    def __init__(self, text: str) -> None:
        self.words = plain(text).split()
        # `plain` reads `C++` as `c`, so the identifier `_c++_` is required as well. Only names like
        # that one have a single piece.
        self._symbols = {each.spelling for each in identifiers_in(text) if len(each.pieces) == 1}
        self._pattern = re.compile(" *".join(map(_pattern_of, self.words)))

    def is_in(self, text: str) -> bool:
        return bool(self.spans_in([text], [None]))

    def spans_in(self, lines: Sequence[str], speakers: Sequence[object]) -> list[range]:
        """Give the indexes of the lines of each occurrence, in order.

        Captions break anywhere, so "card number 4111" may be stored as "my card" and "number 4111".
        An occurrence may therefore run over consecutive lines whose `speakers` are equal.
        """
        if not self.words:
            return []
        text = "\n".join(without_escaped_breaks(line.replace("\n", " ")) for line in lines)
        plain_lines = [f" {line} " for line in plain(text).split("\n")]
        identifiers = {
            at: identifier_words(line)
            for at, line in lines_with_identifiers(text)
            if self._symbols or self.words[0] in plain_lines[at].replace(" ", "")  # to save time
        }
        spans = {range(at, at + 1) for at, words in identifiers.items() if self._is_among(words)}
        for _, group in groupby(range(len(lines)), key=lambda at: speakers[at]):
            turn = list(group)
            spans.update(spans_of_matches(self._pattern, [plain_lines[at] for at in turn], turn[0]))
        with_symbols = (
            span
            for span in spans
            if all(any(each in identifiers.get(at, ()) for at in span) for each in self._symbols)
        )
        return sorted(with_symbols, key=lambda span: (span.start, span.stop))

    def index_words(self, index: WordIndex) -> list[list[str]]:
        """Give lists of the index's words. Text that matches has one word of each list."""
        spaced = {word[:LONGEST_WORD] for word in self.words if not is_unspaced(word)}
        letters = sorted(set("".join(filter(is_unspaced, self.words))))[:_MOST_LETTERS]
        return [
            *([word] for word in sorted(spaced | self._symbols)),
            *(list(index.word_counts((), prefixes=[letter])) for letter in letters),
        ]

    def _is_among(self, identifiers: set[str]) -> bool:
        """The index spells `computeInvoiceTotal` as `_compute_invoice_total_`."""
        return any(self._pattern.search(f" {each.replace('_', ' ')} ") for each in identifiers)


def spans_of_matches(pattern: re.Pattern[str], lines: Sequence[str], first: int) -> Iterator[range]:
    """Search the joined lines, and give the lines that each match touches, counted from `first`."""
    text, ends = "".join(lines), list(accumulate(map(len, lines)))
    match = pattern.search(text)
    while match:
        start, last = (bisect_right(ends, at) for at in (match.start(), match.end() - 1))
        yield range(first + start, first + last + 1)
        match = pattern.search(text, match.start() + 1)  # matches may overlap


def _pattern_of(word: str) -> str:
    return " *".join(word) if is_unspaced(word) else f"(?<= ){re.escape(word)}(?= )"
