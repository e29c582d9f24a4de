"""Identifiers: names in code, paths, versions, and other words that are made of several.

Besides its words, the index has each identifier in one spelling: its *pieces* between underscores.
So `computeInvoiceTotal` and `compute_invoice_total` are both `_compute_invoice_total_`. Some of its
pieces, as people type them, are then a part of that: `_invoice_total_`, or `_billing_tax_py_`.
"""

import re
from collections.abc import Iterator
from itertools import chain, compress
from string import punctuation
from typing import NamedTuple

from hemory._search.words import LONGEST_WORD, UNSPACED, distinct_words, plain

_LONGEST_TOKEN = 400  # code points. What is longer is data, such as base64
_REMEMBERED = 60_000  # tokens
_LETTERS = rf"[^\W_{UNSPACED[1:]}+"
_IDENTIFIER = re.compile(
    r"\b[A-Za-z](?:\+\+|#)(?![\w+#](?<!\d))"
    rf"|{_LETTERS}(?:(?:[-_./\\]+|::|(?<=\d),(?=\d{{3}}\b)){_LETTERS})*"
)
_HUMP = re.compile(
    r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d+\.\d)"  # `v3.12` too
)
_ONLY_HYPHENATED = re.compile(r"[^\W_]+(?:[-,][^\W_]+)+")
_VERSION = re.compile(r"\d\.\d")
# A quick sign that a text may have an identifier: a capital, or a mark, inside a word.
_JOINT = re.compile(r"[-_./\\:,+#A-Z](?<=\w.)(?:(?<=[A-Z+#])|[-./\\:]*\w)")
_BETWEEN_TOKENS = bytes(
    32 if chr(code) in punctuation and chr(code) not in "-_./\\:,+#" else code
    for code in range(256)
)


class Identifier(NamedTuple):
    typed: str
    pieces: tuple[str, ...]

    @property
    def spelling(self) -> str:
        """Give it as the index has it. Of a long path, the end is what people type."""
        return f"_{'_'.join(self.pieces)}_"[-LONGEST_WORD:]

    @property
    def is_code(self) -> bool:
        """Whether its pieces mean little by themselves, unlike those of `long-term`."""
        return not _ONLY_HYPHENATED.fullmatch(self.typed)

    @property
    def as_one_word(self) -> str | None:
        """Give it as it may also be written, like `wifi` or `12500`."""
        word = "".join(self.pieces)
        is_one = self.typed.isalnum() or (
            not self.is_code and (len(self.pieces) == 2 or "," in self.typed)
        )
        return word if is_one and len(word) <= LONGEST_WORD else None


def identifiers_in(text: str) -> Iterator[Identifier]:
    for typed in _IDENTIFIER.findall(text):
        if typed[-1] in "+#":
            yield Identifier(typed, (typed.lower(),))
        elif len(pieces := plain(_HUMP.sub(" ", typed)).split()) > 1:
            is_version = pieces[0] == "v" and _VERSION.search(typed)
            yield Identifier(typed, tuple(pieces[1:] if is_version else pieces))


def lines_with_identifiers(text: str) -> Iterator[tuple[int, str]]:
    """Give, with their indexes, at least the lines that have any."""
    lines = text.split("\n") if _JOINT.search(text) else []
    return compress(enumerate(lines), map(_JOINT.search, lines))


def identifier_words(text: str) -> set[str]:
    """Give the words by which the identifiers in a text are found, and which `plain` lacks."""
    tokens = text.encode("utf-8", "replace").translate(_BETWEEN_TOKENS).decode()
    return set(chain.from_iterable(map(_WORDS_OF_TOKEN.__getitem__, distinct_words(tokens))))


class _WordsOfToken(dict[str, tuple[str, ...]]):
    """Works out a token's words when it is first met, and keeps them. Code repeats its names."""

    def __missing__(self, token: str) -> tuple[str, ...]:
        if len(token) > _LONGEST_TOKEN:
            return ()
        if len(self) >= _REMEMBERED:
            self.clear()
        words = set()
        for each in identifiers_in(token) if _JOINT.search(token) else ():
            words.update([each.spelling, each.as_one_word or each.spelling])
            words.update(piece[:LONGEST_WORD] for piece in each.pieces if piece.isalnum())
        self[token] = found = tuple(words and words.difference(plain(token).split()))
        return found


_WORDS_OF_TOKEN = _WordsOfToken()
