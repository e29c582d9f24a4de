"""The words of a vault that are nearest to one that nobody said, by spelling and by sound.

Recognisers write a name as it sounds, so `Kirstie` may be in the vault as `Kirsty`. Comparing a
word with a whole vocabulary properly would be slow. So the words that share the most pairs of
letters and of sounds with it are picked out first, and only those are compared.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import chain, compress, pairwise, repeat
from operator import contains

from hemory._search.words import is_listed

_COMPARED = 30
# Spellings of one sound in English, which is what recognisers mostly guess in.
_SOUNDS = [
    (re.compile(spelling), sound)
    for spelling, sound in [
        ("ph", "f"),
        (r"\bkn|gn\b", "n"),
        ("t?s?ch|sh", "S"),
        ("c(?=[eiy])|z", "s"),
        ("[cq]", "k"),
        ("x", "ks"),
        (r"\B(?:gh|h)|e\b", ""),
        ("[aeiouy]+w?", "a"),
        (r"(\w)\1+", r"\1"),
    ]
]


def nearest_words(word: str, vocabulary: Iterable[str]) -> list[tuple[float, str]]:
    """Give the likeliest words with their likeness from 0 to 1, the nearest first."""
    spellings, sounds = _prepared("\n".join(vocabulary))
    sound, others = _sound_of(word), spellings.words
    shared = Counter(chain(*spellings.sharing_pairs(word), *sounds.sharing_pairs(sound)))
    most = sorted(shared, key=shared.__getitem__, reverse=True)[: _COMPARED * 6]
    # A long word shares many pairs by chance.
    likely = sorted(most, key=lambda at: (len(others[at]) / 2 - shared[at], at))[:_COMPARED]

    by_spelling, by_sound = SequenceMatcher(b=word), SequenceMatcher(b=sound)
    scored = []
    for at in likely:
        by_spelling.set_seq1(others[at])
        by_sound.set_seq1(sounds.words[at])
        scored.append(((by_spelling.ratio() + by_sound.ratio()) / 2, others[at]))
    return sorted(scored, key=lambda each: (-each[0], each[1]))


class _Pairs:
    """Some words, and which of them have each pair of letters that has been asked about."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._marked = [f" {word} " for word in words]
        self._indexes = list(range(len(words)))
        self._holders: dict[str, list[int]] = {}

    def sharing_pairs(self, word: str) -> Iterator[list[int]]:
        for pair in dict.fromkeys(map("".join, pairwise(f" {word} "))):
            if pair not in self._holders:
                has_it = map(contains, self._marked, repeat(pair))
                self._holders[pair] = list(compress(self._indexes, has_it))
            yield self._holders[pair]


@lru_cache(maxsize=2)  # a vault's words seldom change between two questions
def _prepared(vocabulary: str) -> tuple[_Pairs, _Pairs]:
    words = sorted(filter(is_listed, vocabulary.split()))
    sounds = _sound_of("\n".join(words)).split("\n")
    return _Pairs(words), _Pairs(sounds[: len(words)])


def _sound_of(words: str) -> str:
    for spelling, sound in _SOUNDS:
        words = spelling.sub(sound, words)
    return words
