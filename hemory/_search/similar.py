"""The words of a vault that are nearest to one that nobody said, by spelling and by sound.

Recognisers write a name as it sounds, so `Kirstie` may be in the vault as `Kirsty`. Comparing a
word with a whole vocabulary properly would be slow, so that is narrowed twice. A few passes over
its bytes find the words with nearly the same consonants, or with three of its letters in a row. Of
those, only the ones that share the most pairs of letters and of sounds are compared.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import chain, groupby, pairwise, product, repeat, starmap
from operator import add, contains

from hemory._search.index import words_holding
from hemory._storage.protocols import WordIndex

_COMPARED = 30
_SPELLING = 0.6  # its share in the likeness. The rest is that of the sound
_FEW, _MOST = 200, 4_000  # candidates
# Consonants that sound alike become one, and the other letters go.
_ALIKE, _VOWELS = bytes.maketrans(b"pvdcgqjxzn", b"bftkkkkssm"), b"aeiouyhw"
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


def nearest_words(word: str, index: WordIndex) -> list[tuple[float, str]]:
    """Give the likeliest words with their likeness from 0 to 1, the nearest first."""
    others = _candidates(word, index)
    sound, sounds = _sound_of(word), _sound_of("\n".join(others)).split("\n")
    shared = [len(other) / -2 for other in others]  # a long word shares many pairs by chance
    for ours, theirs in [(word, others), (sound, sounds)]:
        marked = [f" {each} " for each in theirs]
        for pair in set(map("".join, pairwise(f" {ours} "))):
            shared = list(map(add, shared, map(contains, marked, repeat(pair))))
    by_spelling, by_sound = SequenceMatcher(b=word), SequenceMatcher(b=sound)
    scored = []
    for at in nlargest(_COMPARED, range(len(shared)), shared.__getitem__):
        by_spelling.set_seq1(others[at])
        by_sound.set_seq1(sounds[at])
        likeness = _SPELLING * by_spelling.ratio() + (1 - _SPELLING) * by_sound.ratio()
        scored.append((likeness, others[at]))
    return sorted((each for each in scored if each[0]), key=lambda each: (-each[0], each[1]))


def _candidates(word: str, index: WordIndex) -> list[str]:
    found, vocabulary = set[str](), index.vocabulary("listed")
    if word.isascii():
        pattern = _nearly_the_consonants_of(word)
        for text in vocabulary:
            found.update(_lines_matching(pattern, text))
    for length in 3, 2:  # pairs of letters are common, so they only make up for too few
        if length == 3 or len(found) < _FEW:
            pieces = {word[at : at + length] for at in range(len(word) - length + 1)}
            found.update(chain(*starmap(words_holding, product(vocabulary, pieces))))
            found = index.said(found)
    by_length = sorted(sorted(found), key=lambda other: abs(len(other) - len(word)))
    return sorted(by_length[:_MOST])


def _nearly_the_consonants_of(word: str) -> re.Pattern[bytes]:
    """Make a pattern for consonants that have one more, one fewer or one other than the word's."""
    own = [b"%c+" % each for each, _ in groupby(word.encode().translate(_ALIKE, _VOWELS))]
    rest = b"[a-z]?"
    for at in reversed(range(len(own))):
        after = b"".join(own[at + 1 :])
        rest = b"(?:%b%b|[a-z]{0,2}%b)" % (own[at], rest, after)
    return re.compile(b"\n%b(?=\n)" % rest)


def _lines_matching(pattern: re.Pattern[bytes], text: bytes) -> Iterator[str]:
    """Give the words whose consonants match."""
    consonants, words = text.translate(_ALIKE, _VOWELS), text.split(b"\n")
    line = start = 0
    for match in pattern.finditer(consonants):
        line, start = line + consonants.count(b"\n", start, match.end()), match.end()
        yield words[line].decode()


def _sound_of(words: str) -> str:
    for spelling, sound in _SOUNDS:
        words = spelling.sub(sound, words)
    return words
