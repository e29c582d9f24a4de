"""Turning a question's words into terms: the forms to look for, and how much each counts."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from heapq import nlargest, nsmallest
from itertools import chain, filterfalse, groupby, pairwise, product, repeat, starmap
from operator import add, contains

from attrs import evolve, frozen

from hemory._search.question import Question, spelling_in
from hemory._search.word_index import (
    ANNOTATION_BIT,
    chunks_near,
    read_around,
    words_holding,
    words_with,
)
from hemory._search.words import Identifier, is_listed, is_unspaced, plain
from hemory._storage.protocols import VaultReader, WordIndex

# Which words are forms of one another.
#
# Nothing says which language a word is in, so its script decides. Words in Latin letters are taken
# for English. Unless the question is plainly English, two weaker kinds of match count too: the
# forms of the word in other languages, and compounds that have it as a part.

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


# The words of a vault that are nearest to one that nobody said, by spelling and by sound.
#
# Recognisers write a name as it sounds, so `Kirstie` may be in the vault as `Kirsty`. Comparing a
# word with a whole vocabulary properly would be slow, so that is narrowed twice. A few passes over
# its bytes find the words with nearly the same consonants, or with three of its letters in a row.
# Of those, only the ones that share the most pairs of letters and of sounds are compared.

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


SIMILAR_SHOWN = 5
_SIMILAR_SAMPLED = 8
_MOST_LINES_SAMPLED = 2_000  # a commoner word is printed without capitals, which saves finding it
_MOST_UNHEARD = 3  # words of one question for which similar ones are sought
_CLOSE = 0.85  # the likeness from which a similar word is searched for too
_CAPITAL_BONUS = 0.06  # a name is likelier to be misheard as another name
_HINT_SHARE = 0.1  # of its weight, for a word that names a speaker or a date

_PIECES_SHARE = 0.1  # of an identifier's weight, for all its pieces, once it is known to be there
_MOST_FORMS = 300  # that hold a word as a part. The shortest are taken
_SHORTEST_HASH = 7
_HASH = re.compile(rf"(?=.*[a-f])(?=.*\d)[\da-f]{{{_SHORTEST_HASH},}}|\d{{9,}}")


@frozen
class Term:
    """Something that is asked about. Each of its forms counts for a share of a match."""

    word: str  # as the index would have it
    forms: Mapping[str, float]
    lines: float  # about how many lines hold it
    weight: float
    label: str | None  # by which to tell that a page lacks it, if that is worth telling
    was_said: bool
    typed: str | None = None  # if it is an identifier


@frozen
class Similar:
    """The nearest words to one that nobody said, as they are spelled, and their line counts."""

    word: str
    nearest: list[tuple[str, int]]


def terms_of(
    reader: VaultReader, index: WordIndex, question: Question, hints: Collection[str]
) -> tuple[list[Term], list[Similar]]:
    """Give a term for each word and identifier. `hints` name a speaker or a date."""
    spellings = {each: _spellings_of(index, each) for each in question.identifiers}
    forms, counts = _forms_of_words(index, question, list(chain(*spellings.values())))
    wholes: dict[Identifier, Term] = {}
    part_of: dict[str, Identifier] = {}

    def term(word: str, its: Mapping[str, float], label: str | None, is_hint: bool) -> Term:
        lines = sum(counts[form] * share for form, share in its.items())
        rarity = math.log(1 + (max(index.line_count - lines, 0) + 0.5) / (lines + 0.5))
        weight = rarity * (_HINT_SHARE if is_hint else 1)
        return Term(word, its, lines, weight, None if is_hint else label, bool(its))

    for each, spelled in spellings.items():
        its = {form: share for form, share in spelled.items() if form in counts}
        its |= forms.get(each.as_one_word or "", {})
        label = None if " " in each.typed else each.typed  # with spaces, it is only a guess
        whole = term(each.spelling, its, label, set(each.pieces).issubset(hints))
        wholes[each] = evolve(whole, typed=each.typed)
        if label:
            part_of |= dict.fromkeys([*plain(label).split(), *each.pieces], each)

    found_whole = {word for word, each in part_of.items() if wholes[each].was_said}
    unheard = [
        word
        for word in question.words
        if word not in hints
        and word not in found_whole
        and _is_unheard(word, forms[word], question)
    ]
    nearest = _similar_to(reader, index, unheard[:_MOST_UNHEARD], counts)

    terms = []
    for word in question.words:
        close = {each: 1 for likeness, each, _ in nearest.get(word, ()) if likeness >= _CLOSE}
        one = term(word, forms[word] | close, question.spelling_of(word), word in hints)
        one = evolve(one, was_said=bool(forms[word]))
        if identifier := part_of.get(word):
            whole = wholes[identifier]
            one = evolve(one, label=None if identifier.is_code else whole.label)
            if identifier.is_code and whole.was_said:
                one = evolve(one, weight=_PIECES_SHARE * whole.weight / len(identifier.pieces))
        terms.append(one)
    similar = [
        Similar(question.spelling_of(word), [(spelling, counts[each]) for _, each, spelling in its])
        for word, its in nearest.items()
        if its
    ]
    return [*terms, *wholes.values()], similar


def _is_unheard(word: str, forms: Mapping[str, float], question: Question) -> bool:
    """Whether to look for similar words. `Robbie` has the stem of `Robby`, but is another name."""
    sure = [form for form, share in forms.items() if share == 1]
    if word in question.capitalised and word.isascii():
        sure = [form for form in sure if form.startswith(word) or word.startswith(form)]
    return is_listed(word) and len(word) > 2 and not sure


def _spellings_of(index: WordIndex, identifier: Identifier) -> dict[str, float]:
    """Find the identifiers that have this one as a part."""
    holding = nsmallest(
        _MOST_FORMS, sorted(words_with(index, "identifiers", identifier.spelling)), len
    )
    whole = filter(None, [identifier.spelling, identifier.as_one_word])
    return dict.fromkeys(holding, WEAK) | dict.fromkeys(whole, 1)


def _forms_of_words(
    index: WordIndex, question: Question, others: list[str]
) -> tuple[dict[str, dict[str, float]], dict[str, int]]:
    """Find the forms of each word that were said. Count their lines, and those of the others."""
    beginnings: dict[str, list[str]] = {}
    candidates: dict[str, set[str]] = {}
    is_english = question.is_english
    for word in question.words:
        beginnings[word], candidates[word] = [], {word}
        if _HASH.fullmatch(word):  # which people and programs cut short
            beginnings[word] = [word[:_SHORTEST_HASH]]
        elif is_unspaced(word):
            beginnings[word] = [word] * (len(word) == 1)
        elif is_listed(word) or (word.isalpha() and not word.isascii()):
            beginnings[word] = beginnings_of_forms(word, is_english=is_english)
            if part := inner_part_of_forms(word, is_english=is_english):
                holding = sorted(words_with(index, "listed", part))
                candidates[word].update(nsmallest(_MOST_FORMS, holding, len))
    counts = index.word_counts(
        {*others, *chain(*candidates.values())}, {*chain(*beginnings.values())}
    )
    forms = {}
    for word, its in candidates.items():
        prefixes = tuple(beginnings[word])
        its.update(each for each in counts if each.startswith(prefixes))
        shares = ((each, _share(word, each, is_english)) for each in its if each in counts)
        forms[word] = {each: share for each, share in shares if share}
    return forms, counts


def _share(word: str, other: str, is_english: bool) -> float:
    if word == other or is_unspaced(word) or _HASH.fullmatch(word):
        return other.startswith(word) or word.startswith(other)
    return kinship(word, other, is_english=is_english) if is_listed(other) or len(other) < 2 else 0


def _similar_to(
    reader: VaultReader, index: WordIndex, words: list[str], counts: dict[str, int]
) -> dict[str, list[tuple[float, str, str]]]:
    """Find the nearest words to each, and add their lines to the counts."""
    if not words:
        return {}
    likely = {word: nearest_words(word, index)[:_SIMILAR_SAMPLED] for word in words}
    others = {other for each in likely.values() for _, other in each}
    counts |= index.word_counts(others, ())
    rare = [each for each in others if counts[each] <= _MOST_LINES_SAMPLED]
    found = index.chunks_with([[word] for word in rare])
    spelled = _spellings(reader, dict(zip(rare, map(set, found), strict=True)))
    return {word: _nearest(candidates, spelled) for word, candidates in likely.items()}


def _spellings(reader: VaultReader, holding: dict[str, set[int]]) -> dict[str, str]:
    """Find how each word is spelled in the first chunk that has it, or "" in a credential."""
    spoken = {word: list(filterfalse(ANNOTATION_BIT.__and__, its)) for word, its in holding.items()}
    first = {word: min(chunks) for word, chunks in spoken.items() if chunks}
    texts = defaultdict(list)
    for entry in chain(*read_around(reader, set(first.values()))) if first else ():
        texts[chunks_near(entry, 0, 0)[0]].append(entry.text)
    joined = {at: "\n".join(texts[at]) for at in first.values()}
    return {
        word: spelling_in(joined[at], word) or (word if word in plain(joined[at]) else "")
        for word, at in first.items()
    }


def _nearest(
    candidates: list[tuple[float, str]], spelled: dict[str, str]
) -> list[tuple[float, str, str]]:
    """Choose the words to show, each with its likeness and its spelling."""
    found = [(likeness, word, spelled.get(word, word)) for likeness, word in candidates]
    found = [each for each in found if each[2]]
    found.sort(key=lambda each: -each[0] - (_CAPITAL_BONUS if each[2][0].isupper() else 0))
    return found[:SIMILAR_SHOWN]
