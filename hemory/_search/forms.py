"""Which words are forms of one another."""

import re
from functools import lru_cache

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
