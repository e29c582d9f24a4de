"""Showing a person where the rows of a page match what they looked for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

from hemory._search.forms import kinship
from hemory._search.question import Question
from hemory._search.words import is_unspaced, plain
from hemory._values.text import clean, find_folded, fold

_ON, _OFF = "\x1b[1;31m", "\x1b[0m"


@frozen
class Wanted:
    substrings: Sequence[str] = ()  # which match anywhere
    words: Sequence[str] = ()  # which match whole or inflected


def words_of(arguments: Mapping[str, Any]) -> Wanted:
    words = Question.read(arguments.get("query") or "").words
    return Wanted([*(arguments.get("keywords") or ()), *filter(is_unspaced, words)], words)


def highlighted(text: str, wanted: Wanted) -> str:
    lit = {at for span in _matches(text, wanted) for at in span}
    marked = (f"{_ON}{letter}{_OFF}" if at in lit else letter for at, letter in enumerate(text))
    return "".join(marked).replace(_OFF + _ON, "")


def _matches(text: str, wanted: Wanted) -> Iterator[range]:
    for word in re.finditer(r"[^\W_]+", text):
        if any(kinship(each, plain(word[0]), is_english=True) for each in wanted.words):
            yield range(*word.span())
    for needle in filter(None, (fold(clean(each)) for each in wanted.substrings)):
        stop = 0
        while needle in fold(text[stop:]):
            start = stop + find_folded(text[stop:], needle)
            # Folding changes the length of some text, such as `ß`, so the end has to be found too.
            ends = range(start + 1, len(text))
            stop = next((end for end in ends if needle in fold(text[start:end])), len(text))
            yield range(start, stop)
