"""Tokenization: what a word is, for the index and for a question alike.

Words are compared in *plain* text, which has no case, accents or punctuation, and in which Chinese
is simplified: "Café-Bar!" becomes "cafe bar ". Text is made plain one character at a time, so a
substring of a text stays a substring of it. That is why one index of words can also serve the
search for any substring.

Chinese, Japanese, Thai and some others are *unspaced* scripts, with no spaces between words. There
each pair of neighbouring characters counts as a word, and so does the last character of a run, so
that every character begins some word: 预算表 gives 预算, 算表 and 表.

An *identifier* is made of several words, as a name in code, a path or a version is. Besides those
words, the index has each identifier in one spelling: its *pieces* between underscores. So
`computeInvoiceTotal` and `compute_invoice_total` are both `_compute_invoice_total_`. A query for
part of the name, such as `invoiceTotal`, is spelled `_invoice_total_`, and is found as a substring.
The spelling is followed by the identifier's punctuation, if any, so that the way in which it was
typed can be told apart too: `tax-rate` is indexed as `_tax_rate_-`.

Stored indexes depend on these rules. After changing one, raise `inverted_index.index_version`.
"""

import re
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from operator import add
from pathlib import Path
from string import punctuation
from typing import Literal, NamedTuple

from hemory._core.text import fold, is_known, lazy_pattern

Vocabulary = Literal["listed", "identifiers", "others"]  # see `vocabularies_of`

UNSPACED_RANGES = [
    ("\u0e01", "\u0eff"),  # Thai and Lao
    ("\u1000", "\u109f"),  # Burmese
    ("\u1780", "\u17ff"),  # Khmer
    ("\u3040", "\u30ff"),  # Japanese kana
    ("\u3400", "\u9fff"),  # Chinese characters
    ("\U00020000", "\U0003ffff"),  # rarer Chinese characters
]
UNSPACED = f"[{''.join(map('-'.join, UNSPACED_RANGES))}]"  # a class, for patterns
LONGEST_WORD = 100  # code points. A longer word is indexed truncated, and also as `TOO_LONG`
TOO_LONG = "*long"
_AT_A_TIME = 2**18  # code points of a huge text that are split into words at once

_UNSPACED_RUN = lazy_pattern(f"({UNSPACED}+)")
# Single characters of such a script with a space between each two, as some recognisers write them.
_SPACED_OUT = lazy_pattern(f"{UNSPACED}(?<!{UNSPACED}.)(?: {UNSPACED}(?!{UNSPACED}))+")
_BEYOND_ASCII = lazy_pattern("[^\x00-\x7f]+")
# The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic. In the
# scripts of India a mark is a part of the spelling, and stays.
_ACCENT = lazy_pattern("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
_BARE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Letters with two forms: Persian and Arabic yeh and kaf, and Hebrew's at the end of a word.
_BARE |= str.maketrans(dict(zip("یىکךםןףץ", "ييكכמנפצ", strict=True)))
# A word of the `listed` vocabulary, which is like one in a dictionary: 2 to 30 letters, no digits.
_LISTED = lazy_pattern(rf"^(?!{UNSPACED})[^\d\s*:_]{{2,30}}$", re.MULTILINE)


class _Spelling(dict[int, str]):
    """A table for `str.translate`, from a folded character to its plain form.

    Unicode is too large to list beforehand, so each character is worked out when it is first met.
    """

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        category = unicodedata.category(letter) if is_known(letter) else "Cn"  # on any Python
        if category == "Cc" and not letter.isspace():
            spelled = ""  # a control character, which `_core.text.clean` also drops
        elif category in ("So", "Sc") and letter > "\x7f" and letter != "\ufffd":
            spelled = f" {letter} "  # an emoji or a currency sign is a word by itself
        elif category[0] not in "LMN":  # not a letter, a combining mark or a number
            spelled = letter if letter == "\n" else " "
        elif is_unspaced(letter):
            spelled = _simplified().get(letter, letter)
        elif letter == "й":
            spelled = letter  # not reduced to и, since Russian word endings differ by it
        else:
            bare = _ACCENT.sub("", unicodedata.normalize("NFD", letter))
            spelled = unicodedata.normalize("NFC", bare).translate(_BARE)
        self[code] = spelled
        return spelled


@cache
def _simplified() -> dict[str, str]:
    """Map each traditional Chinese character to its simplified form."""
    rows = Path(__file__).with_name("simplified.txt").read_text("utf-8").splitlines()
    return {pair[0]: pair[1] for row in rows if not row.startswith("#") for pair in row.split()}


def is_unspaced(word: str) -> bool:
    """Whether the word begins in a script that has no spaces between words."""
    return bool(_UNSPACED_RUN.match(word))


_SPELLING = _Spelling()
# The same for ASCII, as tables for `bytes.translate`, which is far quicker than `str.translate`.
_ASCII_SPELLING = bytes(ord(_SPELLING[code].lower() or " ") for code in range(128)) + bytes(
    range(128, 256)
)
_ASCII_LEFT_OUT = bytes(code for code in range(128) if not _SPELLING[code])


def plain(text: str) -> str:
    """Reduce text to its words, with spaces between them. Line breaks stay."""
    return plain_of_folded(text if text.isascii() else fold(text))


def plain_of_folded(text: str) -> str:
    """Do what `plain` does, for text that is ASCII or has been through `fold` already."""
    encoded = text.encode("utf-8", "surrogatepass").translate(_ASCII_SPELLING, _ASCII_LEFT_OUT)
    text = encoded.decode("utf-8", "surrogatepass")
    return text if text.isascii() else _BEYOND_ASCII.sub(_respelled, text)


def _respelled(run: re.Match[str]) -> str:
    """Make non-ASCII characters plain, and put spaces around each run of an unspaced script."""
    return " ".join(_UNSPACED_RUN.split(run[0].translate(_SPELLING)))


def closed_up(text: str) -> str:
    """Take the spaces out of `予 算 を`, but not out of `予算 を`, where someone meant them."""
    if text.isascii() or " " not in text:
        return text
    return _SPACED_OUT.sub(lambda run: run[0].replace(" ", ""), text)


def words_of_plain(plain_text: str) -> set[str]:
    """Give the distinct words of plain text."""
    words = set(plain_text.split())
    if not plain_text.isascii():
        for run in _UNSPACED_RUN.findall(plain_text):
            if len(run) > 2:
                words.discard(run)
            words.update(pairs_in(run), run[-1])
    if len(plain_text) > LONGEST_WORD and (long := [w for w in words if len(w) > LONGEST_WORD]):
        words.difference_update(long)
        words.update([TOO_LONG], (word[:LONGEST_WORD] for word in long))
    return words


def distinct_words(text: str) -> set[str]:
    """Give `set(text.split())` in little memory. A list of all words is ten times the text."""
    words, start = set[str](), 0
    while (stop := text.find(" ", start + _AT_A_TIME)) >= 0:
        words.update(text[start:stop].split())
        start = stop
    words.update(text[start:].split())
    return words


def pairs_in(run: str) -> Iterator[str]:
    """Give each pair of neighbouring characters."""
    return map(add, run, run[1:])


def vocabularies_of(words: list[str]) -> dict[Vocabulary, list[str]]:
    """Divide the index's sorted words into the vocabularies in which substrings are sought.

    Those are the `listed` words (see `is_listed`), the spellings of `identifiers`, and all
    `others`. Pairs of unspaced scripts are left out, since nothing is sought inside a pair.
    """
    spaced, start = [], 0
    for first, last in UNSPACED_RANGES:
        spaced += words[start : bisect_left(words, first)]
        start = bisect_left(words, chr(ord(last) + 1))
    spaced += words[start:]
    underscored = slice(bisect_left(spaced, "_"), bisect_left(spaced, "`"))  # ` follows _ in ASCII
    identifiers = spaced[underscored]
    del spaced[underscored]
    listed = _LISTED.findall("\n".join(spaced))
    listed_set = set(listed)
    others = [word for word in spaced if word not in listed_set]
    return {"listed": listed, "identifiers": identifiers, "others": others}


def words_holding(vocabulary: bytes, piece: str) -> Iterator[str]:
    """Yield the words that contain a piece. The vocabulary has each word between line breaks."""
    needle, stop = piece.encode(), 0
    while (found := vocabulary.find(needle, stop)) >= 0:
        start, stop = vocabulary.rindex(b"\n", 0, found), vocabulary.index(b"\n", found)
        yield vocabulary[start + 1 : stop].decode()


def prefix_range(prefix: str) -> tuple[str, str]:
    """The words that begin with the prefix sort between these two."""
    return prefix, prefix + chr(sys.maxunicode)


def is_listed(word: str) -> bool:
    """Whether the word belongs in the `listed` vocabulary: an ordinary word of 2 to 30 letters."""
    return bool(_LISTED.match(word))


def as_needle(word: str) -> str:
    """Give the substring that finds a whole word in plain text that is padded with spaces."""
    return word if is_unspaced(word) else f" {word} "


# Identifiers.

_LONGEST_TOKEN = 400  # code points. What is longer is data, such as base64
_LETTERS = rf"[^\W_{UNSPACED[1:]}+"  # a run of letters and digits of spaced scripts
# A name like `C++` or `F#`, or runs of letters joined as in `a_b`, `a/b.py`, `a::b` or `12,500`.
_IDENTIFIER = lazy_pattern(
    r"\b[A-Za-z](?:\+\+|#)(?![\w+#](?<!\d))"
    rf"|{_LETTERS}(?:(?:[-_./\\]+|::|(?<=\d),(?=\d{{3}}\b)){_LETTERS})*"
)
# Where camel case is cut: `invoice|Total`, `HTTP|Server`, and also `v|3.12`.
_HUMP = lazy_pattern(
    r"(?=[A-Z\d])"  # which rules out most positions at once
    r"(?:(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d+\.\d))"
)
_ONLY_HYPHENATED = lazy_pattern(r"[^\W_]+(?:[-,][^\W_]+)+")
_VERSION = lazy_pattern(r"\d\.\d")
# A quick sign that a text may have an identifier: a capital, or punctuation, inside a word.
_JOINT = lazy_pattern(r"[-_./\\:,+#A-Z](?<=\w.)(?:(?<=[A-Z+#])|[-./\\:]*\w)")
JOINTS = "-_./\\:,"  # the punctuation that may stand between the pieces of an identifier


class Identifier(NamedTuple):
    typed: str  # `billing/taxRate.py`
    pieces: tuple[str, ...]  # `("billing", "tax", "rate", "py")`

    @property
    def spelling(self) -> str:
        """Its pieces between underscores. A long path keeps its end, which is what people type."""
        return f"_{'_'.join(self.pieces)}_"[-LONGEST_WORD:]

    @property
    def word(self) -> str:
        """Its word in the index: the spelling, and then the punctuation that was typed in it."""
        return self.spelling + "".join([joint for joint in JOINTS if joint in self.typed])

    @property
    def is_code(self) -> bool:
        """Whether its pieces mean little by themselves, unlike those of `long-term`."""
        return not _ONLY_HYPHENATED.fullmatch(self.typed)

    @property
    def as_one_word(self) -> str | None:
        """Its pieces joined, if people also write it so: `wifi` for `Wi-Fi`, or `12500`."""
        word = "".join(self.pieces)
        is_one = self.typed.isalnum() or (
            not self.is_code and (len(self.pieces) == 2 or "," in self.typed)
        )
        return word if is_one and len(word) <= LONGEST_WORD else None


def identifiers_in(text: str) -> Iterator[Identifier]:
    """Yield the identifiers in a text. A version loses its `v`, so that `v3.12` matches `3.12`."""
    for typed in _IDENTIFIER.findall(text):
        if typed[-1] in "+#":
            yield Identifier(typed, (typed.lower(),))
            continue
        pieces = plain(_HUMP.sub(" ", typed)).split()
        if len(pieces) > 1:
            is_version = pieces[0] == "v" and _VERSION.search(typed)
            yield Identifier(typed, tuple(pieces[1:] if is_version else pieces))


def lines_with_identifiers(text: str) -> list[tuple[int, str]]:
    """Give the lines that may have an identifier, with their indexes. Most speech has none."""
    if not _JOINT.search(text):
        return []
    return [(at, line) for at, line in enumerate(text.split("\n")) if _JOINT.search(line)]


# Tokens. A *token* is what stands between white space and the punctuation that no identifier has.
# The words of a text are those of its tokens.

_BETWEEN_TOKENS = bytes(
    32 if chr(code) in punctuation and chr(code) not in f"{JOINTS}+#" else code
    for code in range(256)
)
# Common signs beyond ASCII that are no part of a word in any form. Some agents write `12→` before
# each line of a file, which would make a new token of every line's first word.
_SIGNS_BETWEEN_TOKENS = "→—–“”。、"
_LONGEST_CACHED = 60  # code points


def spaced_into_tokens(text: str) -> str:
    """Put spaces for the punctuation between tokens, so that `split` gives the tokens."""
    if not text.isascii():
        text = closed_up(text)
        for sign in _SIGNS_BETWEEN_TOKENS:
            text = text.replace(sign, " ")
    return text.encode("utf-8", "replace").translate(_BETWEEN_TOKENS).decode()


def words_in(text: str) -> set[str]:
    """Give all the index words of a text."""
    tokens = distinct_words(spaced_into_tokens(text))
    return {word for token in tokens for word in words_of_token(token)}


def words_of_token(token: str) -> Collection[str]:
    """Give a token's index words. For `taxRate` they are `taxrate`, `_tax_rate_`, `tax`, `rate`."""
    # A token beyond ASCII may be a whole sentence, and would only crowd the cache.
    if len(token) > _LONGEST_CACHED or not token.isascii():
        return _words_of_any_token(token)
    token = token.strip(".,:-/\\")  # which join nothing at a token's ends
    if token.isdigit() or (token.isalpha() and token[1:].islower()):
        return (token.lower(),)
    return _words_of_short_token(token)


@lru_cache(maxsize=40_000)
def _words_of_short_token(token: str) -> tuple[str, ...]:
    return tuple(_words_of_any_token(token))


def _words_of_any_token(token: str) -> set[str]:
    words = words_of_plain(plain(token))
    if len(token) <= _LONGEST_TOKEN and _JOINT.search(token):
        for each in identifiers_in(token):
            words.add(each.word)
            words.update([piece[:LONGEST_WORD] for piece in each.pieces if piece.isalnum()])
            if one_word := each.as_one_word:
                words.add(one_word)
    return words
