"""Where keywords are in a text, so that a terminal or a web page can highlight them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from unicodedata import combining

from hemory._core.text import clean, fold, merged_ranges

Span = tuple[int, int]  # the offsets `start <= offset < stop`


def keyword_spans(text: str, keywords: Sequence[str]) -> list[Span]:
    """Find each keyword as a search would: in any case and form, and across any white space."""
    needles = filter(None, (fold(clean(each)) for each in keywords))
    patterns = [re.compile(r"\s+".join(map(re.escape, each.split()))) for each in needles]
    folded = fold(text) if patterns else ""
    if not any(pattern.search(folded) for pattern in patterns):
        return []
    if text.isascii():
        return merged_ranges(
            match.span() for pattern in patterns for match in pattern.finditer(folded)
        )
    # Folding changes lengths, as of `ß`. So each letter is folded alone, with its accents, and the
    # offsets of a match are mapped back.
    starts = [at for at, letter in enumerate(text) if not (at and combining(fold(letter)[0]))]
    starts.append(len(text))
    letters = [fold(text[start:stop]) for start, stop in pairwise(starts)]
    folded, offsets = "".join(letters), [0, *accumulate(map(len, letters))]
    found = (match.span() for pattern in patterns for match in pattern.finditer(folded))
    return merged_ranges(
        (starts[bisect_right(offsets, start) - 1], starts[bisect_left(offsets, stop)])
        for start, stop in found
    )


def split_at(text: str, spans: Iterable[Span]) -> list[str]:
    """Cut a text at merged spans. The pieces at odd indexes are the spans' own."""
    bounds = [0, *(offset for span in spans for offset in span), len(text)]
    return [text[start:stop] for start, stop in pairwise(bounds)]
