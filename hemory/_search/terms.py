"""Turning a question's words into *terms*: the forms to look for, and how much each counts.

The index has words as they were said, without stemming. So a question's word is expanded instead.
For `decide`, the index is asked for the words that begin with `deci`, and those with the same stem
become the term's *forms*: `decide`, `decided`, `deciding`. Each form has a *share*, which is 1, or
`WEAK` if the match may be by chance. The term's weight is BM25's inverse document frequency, so a
word that few lines have counts for most.

A word that has no form in the vault (the store of transcripts) may have been misheard. The vault's
most similar words are then offered to the user, and those that are very close are searched for too.

The module has three parts: forms, similar words, and `terms_of`, which puts them together.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from heapq import nlargest, nsmallest
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from attrs import evolve, frozen

from hemory._core.text import lazy_pattern
from hemory._index.chunks import ANNOTATION_BIT, is_chat, span_of
from hemory._index.word_index import WordIndex
from hemory._index.words import JOINTS, Identifier, is_listed, is_unspaced, plain, words_holding
from hemory._search.entries import entries_in
from hemory._search.question import Question, spelling_in
from hemory._storage.protocols import VaultReader

# Which words are forms of one another.
#
# Nothing says which language a word is in, so its script decides. Words in Latin letters are taken
# for English. Unless the question is plainly English, two weaker kinds of match count too: the
# forms of the word in other languages, and compounds that have it as a part.

WEAK = 0.6  # the share of a form that may match by chance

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
# What can follow a stem less its last letter. Stemming is slow, and this rules out most words
# that only begin like it, as `filename` does for `file`.
_ENGLISH_ENDINGS = lazy_pattern(
    ".{0,2}(?:[bdeilsy]|ing|[eo]r|a[blt]|i[cmtvz]|ion|[ae]n[ct]|ment|is[mt]|ous|ful|ness)*"
)
_OTHER_LATIN = ("spanish", "french", "german", "italian", "portuguese", "dutch")
# The stemmer for each other script, with the script's first and last letter.
_BY_SCRIPT = {"greek": ("α", "ω"), "russian": ("а", "я"), "arabic": ("ء", "ي"), "hindi": ("ऄ", "ह")}
_SHORTEST_STEM, _LONGEST_ENDING = 4, 6  # letters, in the `_OTHER_LATIN` languages
_SHORTEST_PART = 5  # letters that a word needs to be sought inside compounds
# The article, conjunctions and prepositions that Hebrew and Arabic join to the next word.
_PREFIXES = lazy_pattern("ו?(?:כש|ש)?[בכלמ]?ה?|[وف]?(?:[بك]?ال|لل|[بكل])?")
# The plural, particles and copulas that Korean joins to the end of a noun, often several in a row.
_PARTICLES = lazy_pattern(
    "들?(?:(?:에게|한테|으로|[에로께])[서써]?|부터|까지|보다|처럼|마다|밖에|조차|이랑|이나|[와과랑만]){0,3}"
    "(?:입니다|이에요|예요|이다|[은는이가을를도만의])?"
)


def beginnings_of_forms(word: str, *, is_english: bool) -> list[str]:
    """Give the prefixes to look up in the index to find a word's forms.

    They find too much, which `kinship` then sifts. A form that has something before the word is
    found by `inner_part_of_forms` instead.
    """
    if _is_korean(word):
        return [min(_without_particles(word), key=len)[: max(2, len(word) - 2)]]
    if not word.isascii():
        beginning, root = word[: max(4, len(word) - 2)], _stem(word, _language_of(word))
        return [beginning, root] if len(root) > 2 else [beginning]
    root = _english_stem(word)
    # Some last letters are not in every form: `happy` has the stem `happi`, and `filing` `file`.
    may_change = root[-1] in "eil" if len(root) > 3 else root[1:] in ("ri", "li")
    beginnings = [root[:-1] if may_change else root, word]
    others = () if is_english else (_stem(word, language) for language in _OTHER_LATIN)
    long_enough = (each for each in others if len(each) >= _SHORTEST_STEM)
    return [*beginnings, *_IRREGULAR.get(word, ()), *_IRREGULAR.get(root, ()), *long_enough]


def inner_part_of_forms(word: str, *, is_english: bool) -> str | None:
    """Give the substring that finds forms with a prefix, and compounds, or None if none count."""
    if _is_semitic(word):
        return min(_without_prefixes(word), key=len)
    return word if not is_english and len(word) >= _SHORTEST_PART else None


def kinship(word: str, other: str, *, is_english: bool = False) -> float:
    """Give the share of `other` as a form of a question's `word`: 1, `WEAK` or 0.

    `budgets` has 1 for `budget`. Unless the question is English, a compound such as `haushaltsplan`
    has `WEAK` for `haushalt`, and so has a word with the same stem in another Latin language.
    """
    if word == other or _are_forms(word, other):
        return 1
    if is_english:
        return 0
    before, part, after = other.partition(word)
    if part and len(word) >= _SHORTEST_PART and (len(before) > 2 or len(after) > 3):
        return WEAK
    if not word.isascii() or other[:_SHORTEST_STEM] != word[:_SHORTEST_STEM]:
        return 0
    for language in _OTHER_LATIN:
        root = _stem(word, language)
        is_long_enough = len(root) >= max(_SHORTEST_STEM, len(other) - _LONGEST_ENDING)
        if is_long_enough and other.startswith(root) and _stem(other, language) == root:
            return WEAK
    return 0


def _are_forms(word: str, other: str) -> bool:
    """Whether two words are surely forms of one word, by the rules for the first one's script."""
    if word.isascii():
        root = _english_stem(word)
        may_be = other in _IRREGULAR or _ENGLISH_ENDINGS.fullmatch(other, len(root) - 1)
        return bool(may_be) and other.isascii() and _english_stem(other) == root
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
    """Whether they are equal but for their last two letters, and share a root of that length."""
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
    """Give each noun that a Korean word may be, with or without particles at its end."""
    return [word[:at] for at in range(1, len(word) + 1) if _PARTICLES.fullmatch(word, at)]


def _without_prefixes(word: str) -> list[str]:
    """Give each word of three letters or more that a Hebrew or Arabic one may be, less prefixes."""
    return [word[at:] for at in range(max(1, len(word) - 2)) if _PREFIXES.fullmatch(word, 0, at)]


# The words of a vault that are nearest to one that nobody said, by spelling and by sound.
#
# Recognisers write a name as it sounds, so `Kirstie` may be in the vault as `Kirsty`. Comparing a
# word with a whole vocabulary properly would be slow, so that is narrowed twice. A few passes over
# its bytes find the words with nearly the same consonants, or with three of its letters in a row.
# Of those, only the ones that share the most pairs of letters and of sounds are compared.

_COMPARED = 30  # words that are compared properly
_SPELLING = 0.6  # the weight of spelling in the similarity. Sound has the rest
_LONGER = 4  # letters by which a candidate's length may differ from the word's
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
    """Give the vault's nearest words as `(similarity from 0 to 1, word)`, the nearest first."""
    vocabulary = index.listed_words()
    found = _holding_part_of(word, 3, vocabulary)
    if word.isascii():
        found.update(_lines_matching(_nearly_the_consonants_of(word), vocabulary))
    likeliest = _likeliest(word, found, index)
    if len(likeliest) < _COMPARED:  # pairs of letters are common, so they are the last resort
        likeliest = _likeliest(word, found | _holding_part_of(word, 2, vocabulary), index)
    by_spelling, by_sound = SequenceMatcher(b=word), SequenceMatcher(b=_sound_of(word))
    scored = []
    for other, sound in likeliest:
        by_spelling.set_seq1(other)
        by_sound.set_seq1(sound)
        similarity = _SPELLING * by_spelling.ratio() + (1 - _SPELLING) * by_sound.ratio()
        if similarity:
            scored.append((similarity, other))
    return sorted(scored, key=lambda each: (-each[0], each[1]))


def _holding_part_of(word: str, length: int, vocabulary: bytes) -> set[str]:
    """Find the words that have so many of this word's letters in a row."""
    pieces = {word[at : at + length] for at in range(len(word) - length + 1)}
    return {other for piece in pieces for other in words_holding(vocabulary, piece)}


def _likeliest(word: str, candidates: set[str], index: WordIndex) -> list[tuple[str, str]]:
    """Give the candidates that share most pairs of letters and of sounds, each with its sound."""
    others = sorted([other for other in candidates if abs(len(other) - len(word)) <= _LONGER])
    sounds = _sound_of("\n".join(others)).split("\n") if others else []
    shared = [len(other) / -2 for other in others]  # a long word shares many by chance
    for ours, theirs in [(word, others), (_sound_of(word), sounds)]:
        padded = [f" {each} " for each in theirs]
        for pair in {a + b for a, b in pairwise(f" {ours} ")}:
            shared = [n + 1 if pair in each else n for n, each in zip(shared, padded, strict=True)]
    in_order = sorted(range(len(others)), key=lambda at: -shared[at])
    likeliest: list[tuple[str, str]] = []
    # In a restricted vault each word has to be looked up, so take only as many as are needed.
    for start in range(0, len(in_order), _COMPARED):
        some = in_order[start : start + _COMPARED]
        said = index.said([others[at] for at in some])
        likeliest += [(others[at], sounds[at]) for at in some if others[at] in said]
        if len(likeliest) >= _COMPARED:
            break
    return likeliest[:_COMPARED]


def _nearly_the_consonants_of(word: str) -> re.Pattern[bytes]:
    """Make a pattern for the word's consonants, with at most one added, dropped or changed.

    It is built from the end. At each consonant, either that matches and the rest may still differ,
    or the one difference is here and the rest must match exactly.
    """
    own = [b"%c+" % each for each, _ in groupby(word.encode().translate(_ALIKE, _VOWELS))]
    rest = b"[a-z]?"
    for at in reversed(range(len(own))):
        after = b"".join(own[at + 1 :])
        rest = b"(?:%b%b|[a-z]{0,2}%b)" % (own[at], rest, after)
    return re.compile(b"\n%b(?=\n)" % rest)


def _lines_matching(pattern: re.Pattern[bytes], text: bytes) -> Iterator[str]:
    """Yield the words of a vocabulary, which has one on each line, whose consonants match."""
    consonants, words = text.translate(_ALIKE, _VOWELS), text.split(b"\n")
    line = start = 0
    for match in pattern.finditer(consonants):
        line, start = line + consonants.count(b"\n", start, match.end()), match.end()
        yield words[line].decode()


def _sound_of(words: str) -> str:
    """Respell words roughly as they sound, so that `kirstie` and `kirsty` are both `karsta`."""
    for spelling, sound in _SOUNDS:
        words = spelling.sub(sound, words)
    return words


# Making the terms.

SIMILAR_SHOWN = 5  # similar words shown for each word of the question
_SIMILAR_SAMPLED = 8  # similar words whose spelling is looked up, to choose those to show
# A similar word in more lines than this is shown in lower case, to save looking up its spelling.
_MOST_LINES_SAMPLED = 2_000
_MOST_UNHEARD = 3  # words of one question for which similar ones are sought
_CLOSE = 0.85  # the similarity from which a similar word is searched for too
_CAPITAL_BONUS = 0.06  # a name is likelier to be misheard as another name
# A word that the caller has added gets at most this share of its weight, and all of them together
# at most so many times the weight of the question's own.
_RELATED_SHARE, _RELATED_IN_ALL = 0.8, 0.75
_HINT_SHARE = 0.1  # of its weight, for a word that names a speaker or a date

_PIECES_SHARE = 0.1  # of an identifier's weight, for all its pieces together, if it is in the vault
_MOST_FORMS = 300  # the most words taken that contain a given substring, shortest first
_SHORTEST_HASH = 7  # characters, as git abbreviates one
_HASH = lazy_pattern(rf"(?=.*[a-f])(?=.*\d)[\da-f]{{{_SHORTEST_HASH},}}|\d{{9,}}")


@frozen
class Term:
    """A word or an identifier of a question, with all that the ranking needs to know of it."""

    word: str  # as the index would have it
    forms: Mapping[str, float]  # the index's words that match it, each with its share
    lines: float  # about how many lines hold it
    weight: float
    label: str | None  # its name in a note that the results lack it, or None for no such note
    was_said: bool  # whether the vault has a form of it, and not just a similar word
    # Whether it only says that an identifier is spelled just as it was typed, which is better.
    is_spelling: bool = False

    @property
    def covers(self) -> float:
        """How much of the question a line answers by having this term."""
        return 0 if self.is_spelling else self.weight


@frozen
class Similar:
    """The nearest words to one that nobody said, as they are spelled, and their line counts."""

    word: str
    nearest: list[tuple[str, int]]


class _SimilarWord(NamedTuple):
    similarity: float
    word: str  # as the index has it
    spelling: str  # as it was written


def terms_of(
    reader: VaultReader,
    index: WordIndex,
    question: Question,
    hints: Collection[str],
    related: Sequence[str],
    *,
    may_be_misheard: Collection[str] | None = None,
) -> tuple[list[Term], list[Similar]]:
    """Give a term for each word and identifier, and similar words for those that nobody said.

    `hints` are the words that name a speaker or a date. They weigh little as text, because the
    ranking favours that speaker's or that date's lines in any case. The terms of the `related`
    words come last, one for each. Similar words are slow to find, so `may_be_misheard` can
    limit the words for which they are sought.
    """
    spellings = {each: _spellings_of(index, each) for each in question.identifiers}
    others = set(chain(*question.other_spellings.values()))
    index.look_up_phrases(others)
    others.update(*spellings.values())
    forms, counts = _forms_of_words(index, [*question.words, *related], question.is_english, others)
    for word, spelled_otherwise in question.other_spellings.items():
        # "One" is seldom a number.
        found = {each: WEAK if each in ("1", "one") else 1 for each in sorted(spelled_otherwise)}
        forms[word] = {k: share for k, share in found.items() if k in counts} | forms.get(word, {})
    wholes: dict[Identifier, Term] = {}  # the terms of whole identifiers
    as_typed: list[Term] = []
    part_of: dict[str, Identifier] = {}  # the identifier that a word is a piece of

    def term(word: str, shares: Mapping[str, float], label: str | None, is_hint: bool) -> Term:
        lines = sum(counts[form] * share for form, share in shares.items())
        rarity = math.log(1 + (max(index.line_count - lines, 0) + 0.5) / (lines + 0.5))
        weight = rarity * (_HINT_SHARE if is_hint else 1)
        return Term(word, shares, lines, weight, None if is_hint else label, bool(shares))

    for each, spelled in spellings.items():
        shares = {form: share for form, share in spelled.items() if form in counts}
        shares |= forms.get(each.as_one_word or "", {}) | forms.get(each.spelling, {})
        label = None if " " in each.typed else each.typed  # with spaces, it is only a guess
        is_hint = set(each.pieces).issubset(hints)
        wholes[each] = term(each.spelling, shares, label, is_hint)
        if label and each.is_code:
            exact = {each.word: 1} if each.word in counts else {}
            as_typed.append(evolve(term(each.word, exact, None, is_hint), is_spelling=True))
        if label:
            part_of |= dict.fromkeys([*plain(label).split(), *each.pieces], each)

    found_whole = {word for word, each in part_of.items() if wholes[each].was_said}
    unheard = [
        word
        for word in question.words
        if word not in hints
        and word not in found_whole
        and (may_be_misheard is None or word in may_be_misheard)
        and _is_unheard(word, forms[word], question)
    ]
    nearest = _similar_to(reader, index, unheard[:_MOST_UNHEARD], counts)

    terms = []
    for word in question.words:
        close = {each.word: 1 for each in nearest.get(word, ()) if each.similarity >= _CLOSE}
        one = term(word, forms[word] | close, question.spelling_of(word), word in hints)
        one = evolve(one, was_said=bool(forms[word]))
        if identifier := part_of.get(word):
            # Whoever asks for `tax_rate.py` is after that, and hardly after `rate` or `py`.
            whole = wholes[identifier]
            one = evolve(one, label=None if identifier.is_code else whole.label)
            if identifier.is_code and whole.was_said:
                one = evolve(one, weight=_PIECES_SHARE * whole.weight / len(identifier.pieces))
        terms.append(one)
    similar = [
        Similar(question.spelling_of(word), [(each.spelling, counts[each.word]) for each in found])
        for word, found in nearest.items()
        if found
    ]
    terms += [*wholes.values(), *as_typed]
    taken = {form for each in terms for form in each.forms}
    added = []
    for word in related:
        new = {form: share for form, share in forms[word].items() if form not in taken}
        added.append(term(word, new, None, False))
        taken.update(new)
    return [*terms, *_weighed_against(terms, added)], similar


def _weighed_against(own: Sequence[Term], added: Sequence[Term]) -> list[Term]:
    """Scale down the words that a caller has added, so that they cannot drown the question's."""
    asked, offered = (sum(each.weight for each in terms if each.forms) for terms in (own, added))
    share = min(_RELATED_SHARE, _RELATED_IN_ALL * asked / offered) if asked and offered else 1
    return [evolve(each, weight=share * each.weight) for each in added]


def _is_unheard(word: str, forms: Mapping[str, float], question: Question) -> bool:
    """Whether the vault has no sure form of the word, so that similar words should be sought.

    For a name, a shared stem is not enough: `Robbie` has the stem of `Robby`, but is another name.
    """
    sure = [form for form, share in forms.items() if share == 1]
    if word in question.capitalised and word.isascii():
        sure = [form for form in sure if form.startswith(word) or word.startswith(form)]
    return is_listed(word) and len(word) > 2 and not sure


def _spellings_of(index: WordIndex, identifier: Identifier) -> dict[str, float]:
    """Give an identifier's forms: its own spellings, and weakly the identifiers that contain it."""
    spelling = identifier.spelling
    holding = nsmallest(_MOST_FORMS, sorted(index.words_with("identifiers", spelling)), len)
    # An index word ends with the punctuation that the identifier was typed with.
    own = [word for word in holding if not word.removeprefix(spelling).strip(JOINTS)]
    whole = filter(None, [*own, identifier.as_one_word])
    return dict.fromkeys(holding, WEAK) | dict.fromkeys(whole, 1)


def _forms_of_words(
    index: WordIndex, words: Sequence[str], is_english: bool, others: Collection[str]
) -> tuple[dict[str, dict[str, float]], dict[str, int]]:
    """Give each word's forms that are in the vault, with their shares, and counts of lines.

    The counts cover those forms and the `others`.
    """
    beginnings: dict[str, list[str]] = {}
    candidates: dict[str, set[str]] = {}
    for word in words:
        beginnings[word], candidates[word] = [], {word}
        if _HASH.fullmatch(word):  # a hash is often abbreviated, so look it up by its prefix
            beginnings[word] = [word[:_SHORTEST_HASH]]
        elif is_unspaced(word):
            # Scripts without spaces are indexed as pairs of characters. A single character
            # matches the pairs that begin with it.
            beginnings[word] = [word] if len(word) == 1 else []
        elif is_listed(word) or (word.isalpha() and not word.isascii()):
            beginnings[word] = beginnings_of_forms(word, is_english=is_english)
            if part := inner_part_of_forms(word, is_english=is_english):
                holding = sorted(index.words_with("listed", part))
                candidates[word].update(nsmallest(_MOST_FORMS, holding, len))
    known = index.look_up({*chain(*candidates.values())}, {*chain(*beginnings.values())})
    shares = {}
    for word, possible in candidates.items():
        prefixes = tuple(beginnings[word])
        related = (each for each in known if each in possible or each.startswith(prefixes))
        pairs = ((each, _share(word, each, is_english)) for each in related)
        shares[word] = {each: share for each, share in pairs if share}
    counts = index.word_counts({*others, *chain(*shares.values())})
    forms = {
        word: {form: share for form, share in sorted(own.items()) if form in counts}
        for word, own in shares.items()
    }
    return forms, counts


def _share(word: str, other: str, is_english: bool) -> float:
    """Extend `kinship`: hashes and unspaced words match if either is a prefix of the other."""
    if word == other or is_unspaced(word) or _HASH.fullmatch(word):
        return 1 if other.startswith(word) or word.startswith(other) else 0
    return kinship(word, other, is_english=is_english) if is_listed(other) or len(other) < 2 else 0


def _similar_to(
    reader: VaultReader, index: WordIndex, words: list[str], counts: dict[str, int]
) -> dict[str, list[_SimilarWord]]:
    """Find the nearest words to each of the words, and add their numbers of lines to `counts`."""
    likely = {word: nearest_words(word, index)[:_SIMILAR_SAMPLED] for word in words}
    others = {other for each in likely.values() for _, other in each}
    counts |= index.word_counts(others)
    first_chunks = {}
    for word in others:
        if counts[word] <= _MOST_LINES_SAMPLED:
            counts[word], first_chunks[word] = index.lines_with(word)
    texts = _texts_of(reader, {each for each in first_chunks.values() if not each & ANNOTATION_BIT})
    spelled = {
        word: spelling_in(texts.get(chunk, ""), word) or word
        for word, chunk in first_chunks.items()
    }
    return {word: _nearest(candidates, spelled) for word, candidates in likely.items()}


def _texts_of(reader: VaultReader, chunks: Collection[int]) -> dict[int, str]:
    """Read some chunks, each of which is 32 lines of a recording or one message."""
    texts = {}
    for in_chats in False, True:
        own = [chunk for chunk in chunks if is_chat(chunk) == in_chats]
        runs = entries_in(reader, list(map(span_of, own)), is_chat=in_chats) if own else []
        for chunk, entries in zip(own, runs, strict=True):
            texts[chunk] = "\n".join(entry.text for entry in entries)
    return texts


def _nearest(candidates: list[tuple[float, str]], spelled: dict[str, str]) -> list[_SimilarWord]:
    """Choose the similar words to show, with a preference for names."""

    def rank(each: _SimilarWord) -> float:
        return each.similarity + (_CAPITAL_BONUS if each.spelling[0].isupper() else 0)

    found = [_SimilarWord(score, word, spelled.get(word, word)) for score, word in candidates]
    return nlargest(SIMILAR_SHOWN, found, key=rank)
