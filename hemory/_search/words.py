"""What a word is, and which words are forms of one another.

Words are compared without case and without accents. Chinese, Japanese and Thai put no spaces
between words, so there each character counts as a word, and so does each pair of neighbouring
characters.
"""

import re
import unicodedata
from functools import lru_cache
from operator import add

from hemory._values.text import fold

UNSPACED = (
    "[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)
_IS_UNSPACED = re.compile(UNSPACED)
_UNSPACED_RUN = re.compile(f"{UNSPACED}(?:  {UNSPACED})+")
# The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic. In the
# scripts of India a mark is a part of the spelling, and stays.
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\ufe00-\ufe0f]")
_BARE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST_LISTED = 24  # letters of a word in the vocabulary


class _Spelling(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if unicodedata.category(letter)[0] not in "LMN":
            spelled = letter if letter == "\n" else " "
        elif _IS_UNSPACED.match(letter):
            spelled = f" {letter} "
        else:
            bare = _ACCENT.sub("", unicodedata.normalize("NFD", letter))
            spelled = unicodedata.normalize("NFC", bare).translate(_BARE)
        self[code] = spelled
        return spelled


_SPELLING = _Spelling()
_ASCII_SPELLING = bytes(ord(_SPELLING[code].lower()) for code in range(128)).ljust(256)


def spaced(text: str) -> str:
    """Reduce text to its words, with spaces between them. Line breaks stay."""
    if text.isascii():  # this gives the same, in a third of the time
        return text.encode().translate(_ASCII_SPELLING).decode()
    return fold(text).translate(_SPELLING)


def pairs_in(spaced_text: str) -> list[str]:
    """Find the pairs of neighbouring characters in scripts that have no spaces."""
    pairs: list[str] = []
    for run in () if spaced_text.isascii() else _UNSPACED_RUN.findall(spaced_text):
        pairs += map(add, run[::3], run[3::3])
    return pairs


def as_spaced(word: str) -> str:
    """Write a word or a pair as it stands in spaced text, with a space on each side."""
    return f" {'  '.join(word) if is_unspaced(word) else word} "


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


def is_listed(word: str) -> bool:
    """Whether a word belongs in the vocabulary, where its forms and similar words are sought."""
    has_digit = not word.isalpha() and any(map(str.isdigit, word))
    return len(word) <= _LONGEST_LISTED and not has_digit and not is_unspaced(word)


# Each row is the forms of one irregular English word.
_IRREGULAR = {
    form: forms.split()
    for forms in """begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn, drive drove
    driven, eat ate eaten, feel felt, find found, fly flew flown, forget forgot forgotten, get got
    gotten, give gave given, go went gone going goes, grow grew grown, hear heard, hold held, keep
    kept, know knew known, lose lost, make made, man men, meet met, pay paid, person people, run
    ran, see saw seen, sell sold, send sent, sing sang sung, speak spoke spoken, spend spent, swim
    swam swum, take took taken, teach taught, use using used uses, win won, woman women, write
    wrote written""".split(",")
    for form in forms.split()
}
_INFLECTED = re.compile(r"(?:(?<=\w{3})ie[sd]|(?<=\w{2}[^siu])s|(?<=\w{2}[^e])ed|(?<=\w{3})ings?)$")
_DERIVED = re.compile(r"(?<=\w{5})(?:at(?:e|ion|or)?|ion|ment|ness|ly|ful|ity|ive|al|er)$")
_SHORT_SYLLABLE = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]")


@lru_cache(maxsize=10_000)
def stem(word: str) -> str:
    """Cut the ending off an English word, so that `plans`, `planned` and `planning` are `plan`."""
    if word in _IRREGULAR:
        word = _IRREGULAR[word][0]
    elif (ending := _INFLECTED.search(word)) and re.search("[aeiouy]", word[: ending.start()]):
        word = word[: ending.start()]
        if ending[0].startswith("ie"):
            word += "y"
        elif ending[0] != "s" and re.search(r"\w\w([^aeiouflsz])\1$", word):
            word = word[:-1]
        elif ending[0] != "s" and _SHORT_SYLLABLE.fullmatch(word):  # `hoping` is not from `hop`
            word += "e"
    word = _DERIVED.sub("", word)
    is_silent_e = word.endswith("e") and len(word) > 3 and not _SHORT_SYLLABLE.fullmatch(word[:-1])
    return word[:-1] if is_silent_e else word


def beginnings_of_forms(word: str) -> list[str]:
    """Give prefixes, one of which every form of this word begins with."""
    if not word.isascii():
        return [word[: max(_shortest_root(word), len(word) - 2)]]
    root = stem(word)
    return [root[: max(3, len(root) - 1)], word, *_IRREGULAR.get(root, ())]


def are_forms(word: str, other: str) -> bool:
    """Outside English, two words count as forms if they differ only in a short ending."""
    if word.isascii() or word == other:
        return stem(word) == stem(other)
    shared = max(_shortest_root(word), len(word) - 2, len(other) - 2)
    return word[:shared] == other[:shared]


def _shortest_root(word: str) -> int:
    return 2 if "가" <= word[0] <= "힣" else 4  # a Korean syllable is several letters
