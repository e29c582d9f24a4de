"""What a word is.

Words are compared in *plain* text, which has no case, accents or punctuation, and in which Chinese
is simplified. Text is made plain one character at a time, so whatever is a part of a text stays a
part of it. That is why one index of words can also serve the search for any substring.

Chinese, Japanese and Thai put no spaces between words. There each pair of neighbouring characters
counts as a word, and so does the last character of a run.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import chain, compress, filterfalse
from operator import add
from pathlib import Path
from string import punctuation
from typing import NamedTuple

from hemory._core.text import fold
from hemory._storage.protocols import Vocabulary

UNSPACED_RANGES = [
    ("\u0e01", "\u0eff"),
    ("\u1000", "\u109f"),
    ("\u1780", "\u17ff"),
    ("\u3040", "\u30ff"),
    ("\u3400", "\u9fff"),
    ("\U00020000", "\U0003ffff"),
]
UNSPACED = f"[{''.join(map('-'.join, UNSPACED_RANGES))}]"
LONGEST_WORD = 100  # code points. A longer one counts as its beginning, and as `TOO_LONG`
TOO_LONG = "*long"
_AT_A_TIME = 2**18  # code points

_UNSPACED_RUN = re.compile(f"({UNSPACED}+)")
_BEYOND_ASCII = re.compile("[^\x00-\x7f]+")
# The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic. In the
# scripts of India a mark is a part of the spelling, and stays.
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
_BARE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Letters with two forms: Persian and Arabic yeh and kaf, and Hebrew's at the end of a word.
_BARE |= str.maketrans(dict(zip("یىکךםןףץ", "ييكכמנפצ", strict=True)))
_LISTED = re.compile(rf"^(?!{UNSPACED})[^\d\s*:_]{{2,30}}$", re.MULTILINE)


class _Spelling(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        category = unicodedata.category(letter)
        if category == "Cc" and not letter.isspace():
            spelled = ""  # as `clean` leaves it out
        elif category in ("So", "Sc") and letter > "\x7f" and letter != "\ufffd":
            spelled = f" {letter} "  # such as an emoji
        elif category[0] not in "LMN":
            spelled = letter if letter == "\n" else " "
        elif is_unspaced(letter):
            spelled = _simplified().get(letter, letter)
        elif letter == "й":
            spelled = letter  # a letter of its own, by which Russian endings are told
        else:
            bare = _ACCENT.sub("", unicodedata.normalize("NFD", letter))
            spelled = unicodedata.normalize("NFC", bare).translate(_BARE)
        self[code] = spelled
        return spelled


@cache
def _simplified() -> dict[str, str]:
    rows = Path(__file__).with_name("simplified.txt").read_text("utf-8").splitlines()
    return {pair[0]: pair[1] for row in rows if not row.startswith("#") for pair in row.split()}


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED_RUN.match(word))


_SPELLING = _Spelling()
_ASCII_SPELLING = bytes(ord(_SPELLING[code].lower() or " ") for code in range(128)) + bytes(
    range(128, 256)
)
_ASCII_LEFT_OUT = bytes(code for code in range(128) if not _SPELLING[code])
_SOLID = bytes(ord(" " if code in b" \n" else "x") for code in range(256))


def plain(text: str) -> str:
    """Reduce text to its words, with spaces between them. Line breaks stay."""
    return plain_of_folded(text if text.isascii() else fold(text))


def plain_of_folded(text: str) -> str:
    encoded = text.encode("utf-8", "surrogatepass").translate(_ASCII_SPELLING, _ASCII_LEFT_OUT)
    text = encoded.decode("utf-8", "surrogatepass")
    return text if text.isascii() else _BEYOND_ASCII.sub(_respelled, text)


def _respelled(run: re.Match[str]) -> str:
    return " ".join(_UNSPACED_RUN.split(run[0].translate(_SPELLING)))


def words_by_line(plain_text: str) -> list[set[str]]:
    """Give the distinct words of each line."""
    lines = plain_text.split("\n")
    is_huge = len(plain_text) > _AT_A_TIME
    found = list(map(distinct_words, lines) if is_huge else map(set, map(str.split, lines)))
    if not plain_text.isascii():
        for words, line in zip(found, lines, strict=True):
            if not line.isascii() and (runs := _UNSPACED_RUN.findall(line)):
                words.difference_update(runs)
                for run in runs:
                    words.update(map(add, run, run[1:]))
                    words.add(run[-1])
    if b"x" * (LONGEST_WORD + 1) in plain_text.encode().translate(_SOLID):
        for words in found:
            if long := [word for word in words if len(word) > LONGEST_WORD]:
                words.difference_update(long)
                words.update([TOO_LONG], (word[:LONGEST_WORD] for word in long))
    return found


def distinct_words(text: str) -> set[str]:
    """Split a text a part at a time. A list of all its words takes ten times its memory."""
    words, start = set[str](), 0
    while (stop := text.find(" ", start + _AT_A_TIME)) >= 0:
        words.update(text[start:stop].split())
        start = stop
    words.update(text[start:].split())
    return words


def pairs_in(run: str) -> Iterator[str]:
    return map(add, run, run[1:])


def vocabularies_of(words: list[str]) -> dict[Vocabulary, list[str]]:
    """Part sorted words by kind. Pairs of unspaced scripts are left out: nothing is inside one."""
    spaced, start = [], 0
    for first, last in UNSPACED_RANGES:
        spaced += words[start : bisect_left(words, first)]
        start = bisect_left(words, chr(ord(last) + 1))
    spaced += words[start:]
    identifiers = spaced[(start := bisect_left(spaced, "_")) : (stop := bisect_left(spaced, "`"))]
    del spaced[start:stop]
    listed = _LISTED.findall("\n".join(spaced))
    others = list(filterfalse(set(listed).__contains__, spaced))
    return {"listed": listed, "identifiers": identifiers, "others": others}


def is_listed(word: str) -> bool:
    """Whether it is made of letters, so that parts and similar words are sought among its like."""
    return bool(_LISTED.match(word))


def as_needle(word: str) -> str:
    """Write a word as it is sought in plain text."""
    return word if is_unspaced(word) else f" {word} "


# Identifiers: names in code, paths, versions, and other words that are made of several.
#
# Besides its words, the index has each identifier in one spelling: its *pieces* between
# underscores. So `computeInvoiceTotal` and `compute_invoice_total` are both
# `_compute_invoice_total_`. Some of its pieces, as people type them, are then a part of that:
# `_invoice_total_`, or `_billing_tax_py_`.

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
