"""What `forget(containing=…)` matches: whatever a search for that text would show.

That is the text itself, anywhere, as `search_memory` finds it. It is also the same whole words with
other punctuation between them, as `find_passages` finds a quotation. Either may run over the break
between lines of one speaker, since captions break lines wherever they are full.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from operator import attrgetter

from hemory._search.words import UNSPACED, is_unspaced
from hemory._storage.lines import StoredLine
from hemory._values.text import clean, fold

_WORD = re.compile(rf"(?:(?!{UNSPACED})[^\W_])+|{UNSPACED}")
_MOST_PIECES, _LONGEST_PIECE = 3, 60


class Sought:
    def __init__(self, text: str) -> None:
        self._text = fold(clean(text))
        self._words = _WORD.findall(self._text)
        pattern = re.escape(self._text).replace("\\ ", r"\s")
        if len(self._words) > 1:
            first, *_, last = self._words
            # Signs at either end, as in `C++`, are a part of what is sought.
            before, after = self._text.partition(first)[0], self._text.rpartition(last)[2]
            words = first + "".join(
                (r"[\W_]*" if is_unspaced(one) or is_unspaced(other) else r"[\W_]+") + other
                for one, other in pairwise(self._words)
            )
            start = re.escape(before) or ("" if is_unspaced(first) else r"(?<![^\W_])")
            end = re.escape(after.strip(".,;:!?")) or ("" if is_unspaced(last) else r"(?![^\W_])")
            pattern += f"|{start}{words}{end}"
        self._pattern = re.compile(pattern)

    def is_in(self, folded: str) -> bool:
        return bool(self._pattern.search(folded))

    def among(self, lines: Sequence[StoredLine]) -> Iterator[StoredLine]:
        """Give the lines that hold the text, or a part of it that the next or the last goes on."""
        for _, group in groupby(lines, attrgetter("label")):
            turn = list(group)
            folded = [fold(line.text) for line in turn]
            ends, text = list(accumulate(len(each) + 1 for each in folded)), "\n".join(folded)
            hit: set[int] = set()
            match = self._pattern.search(text)
            while match:
                first, last = (bisect_right(ends, at) for at in (match.start(), match.end() - 1))
                hit.update(range(first, last + 1))
                match = self._pattern.search(text, match.start() + 1)
            yield from (turn[at] for at in sorted(hit))

    def pieces(self) -> list[str]:
        """Give keywords for an index. Wherever the text is, each of them is in one line."""
        words = sorted(set(self._words), key=lambda word: (-len(word), word))
        return [word[:_LONGEST_PIECE] for word in words[:_MOST_PIECES] or self._text.split()[:1]]
