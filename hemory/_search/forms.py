"""Which words are forms of one another.

Nothing says which language a word is in, so its script decides. Words in Latin letters are taken
for English. Unless the question is plainly English, two weaker kinds of match count too: the forms
of the word in other languages, and compounds that have it as a part.
"""

import re
from functools import lru_cache

WEAK = 0.6  # of a match, for one that may be by chance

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
_OTHER_LATIN = ("spanish", "french", "german", "italian", "portuguese", "dutch")
_BY_SCRIPT = {"greek": ("α", "ω"), "russian": ("а", "я"), "arabic": ("ء", "ي"), "hindi": ("ऄ", "ह")}
_SHORTEST_STEM, _LONGEST_ENDING = 4, 6  # in those other Latin languages
_SHORTEST_PART = 5  # of a compound, for the word that is asked about
# The article, conjunctions and prepositions that Hebrew and Arabic join to the next word.
_PREFIXES = re.compile("ו?(?:כש|ש)?[בכלמ]?ה?|[وف]?(?:[بك]?ال|لل|[بكل])?")
_PARTICLES = re.compile(
    "들?(?:에서|에게|한테|께서|으로|부터|까지|보다|처럼|마다|밖에|이랑|이나|[에로와과랑께])?"
    "(?:입니다|이에요|예요|이다|[은는이가을를도만의])?"
)


def beginnings_of_forms(word: str, *, is_english: bool) -> list[str]:
    """Give prefixes, one of which begins every form that has nothing before the word."""
    if _is_korean(word):
        return [min(_without_particles(word), key=len)[: max(2, len(word) - 2)]]
    if not word.isascii():
        root = _stem(word, _language_of(word))
        return [word[: max(4, len(word) - 2)], *[root] * (len(root) > 2)]
    root = _english_stem(word)
    beginnings = [root[:-1] if len(root) > 3 or root[1:] in ("ri", "li") else root, word]
    others = () if is_english else (_stem(word, language) for language in _OTHER_LATIN)
    long_enough = (each for each in others if len(each) >= _SHORTEST_STEM)
    return [*beginnings, *_IRREGULAR.get(word, ()), *_IRREGULAR.get(root, ()), *long_enough]


def inner_part_of_forms(word: str, *, is_english: bool) -> str | None:
    """Give what is inside each form that has a prefix, or another word, before this one."""
    if _is_semitic(word):
        return min(_without_prefixes(word), key=len)
    return word if not is_english and len(word) >= _SHORTEST_PART else None


def kinship(word: str, other: str, *, is_english: bool = False) -> float:
    """Say how well the other word matches one that is asked about: 1, `WEAK` or 0."""
    if word == other or _are_forms(word, other):
        return 1
    if is_english:
        return 0
    before, part, after = other.partition(word)
    if part and len(word) >= _SHORTEST_PART and (len(before) > 2 or len(after) > 3):
        return WEAK
    if not word.isascii() or other[:_SHORTEST_STEM] != word[:_SHORTEST_STEM]:
        return 0
    return WEAK * any(
        _SHORTEST_STEM <= len(root := _stem(word, language)) >= len(other) - _LONGEST_ENDING
        and other.startswith(root)
        and _stem(other, language) == root
        for language in _OTHER_LATIN
    )


def _are_forms(word: str, other: str) -> bool:
    if word.isascii():
        return other.isascii() and _english_stem(word) == _english_stem(other)
    if _is_korean(word):
        is_same_noun = not set(_without_particles(word)).isdisjoint(_without_particles(other))
        return is_same_noun or _differ_in_ending(word, other, 2)
    if _is_semitic(word):
        ours, theirs = _without_prefixes(word), _without_prefixes(other)
        if any(_differ_in_ending(a, b, 4) for a in ours for b in theirs):
            return True
    language = _language_of(word)
    return _differ_in_ending(word, other, 4) or _stem(word, language) == _stem(other, language)


def _differ_in_ending(word: str, other: str, shortest_root: int) -> bool:
    shared = max(shortest_root, len(word) - 2, len(other) - 2)
    return word[:shared] == other[:shared]


def _english_stem(word: str) -> str:
    root = _stem(_IRREGULAR.get(word, [word])[0], "english")
    # Snowball leaves the `s` of `APIs` and `CPUs`, as it does that of `basis`.
    return root[:-1] if len(root) == 4 and root.endswith(("pis", "pus", "ris")) else root


@lru_cache(maxsize=20_000)
def _stem(word: str, language: str | None) -> str:
    import snowballstemmer  # it takes as long to load as all of hemory's search

    # A stemmer has state, so threads cannot share one.
    return str(snowballstemmer.stemmer(language).stemWord(word)) if language else word


def _language_of(word: str) -> str | None:
    return next((name for name, (a, z) in _BY_SCRIPT.items() if a <= word[0] <= z), None)


def _is_korean(word: str) -> bool:
    return "가" <= word[0] <= "힣"


def _is_semitic(word: str) -> bool:
    return "א" <= word[0] <= "\u06ff"


def _without_particles(word: str) -> list[str]:
    return [word[:at] for at in range(1, len(word) + 1) if _PARTICLES.fullmatch(word, at)]


def _without_prefixes(word: str) -> list[str]:
    """Give each word that it may be, with a root of at least three letters."""
    return [word[at:] for at in range(max(1, len(word) - 2)) if _PREFIXES.fullmatch(word, 0, at)]
