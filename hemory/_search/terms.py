"""Turning a question's words into terms: the forms to look for, and how much each counts."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain

from attrs import frozen

from hemory._search.excerpts import read_around, stretches_near, without_secrets
from hemory._search.forms import are_forms, beginnings_of_forms
from hemory._search.question import Question, spelling_in
from hemory._search.similar import nearest_words
from hemory._search.words import is_listed, is_unspaced, plain
from hemory._storage.protocols import VaultReader, WordIndex

SIMILAR_SHOWN = 5
_SIMILAR_SAMPLED = 8
_MOST_LINES_SAMPLED = 2_000  # a commoner word is printed without capitals, which saves finding it
_MOST_UNHEARD = 3  # words of one question for which similar ones are sought
_CLOSE = 0.85  # the likeness from which a similar word is searched for too
_CAPITAL_BONUS = 0.06  # a name is likelier to be misheard as another name
_HINT_SHARE = 0.1  # of its weight, for a word that names a speaker or a date


@frozen
class Term:
    forms: frozenset[str]
    lines: float  # about how many lines hold it
    weight: float


@frozen
class Similar:
    """The nearest words to one that nobody said, as they are spelled, and their line counts."""

    word: str
    nearest: list[tuple[str, int]]


def terms_of(
    reader: VaultReader, index: WordIndex, question: Question, hints: Collection[str]
) -> tuple[list[Term], list[Similar]]:
    """Give a term for each word. `hints` are the words that name a speaker or a date."""
    listed = list(filter(is_listed, question.words))
    prefixes = [prefix for word in listed for prefix in beginnings_of_forms(word)]
    lone = [word for word in question.words if is_unspaced(word) and len(word) == 1]
    counts, total = index.word_counts(question.words, prefixes + lone), index.line_count
    if set(question.words).issubset(hints):
        hints = ()

    forms = {word: {word} & counts.keys() for word in question.words}
    forms |= {word: _forms_of(word, filter(is_listed, counts)) for word in listed}
    forms |= {word: {each for each in counts if each[0] == word} for word in lone}
    unheard = [word for word in listed if not forms[word] and word not in hints and len(word) > 2]
    everything = b"".join(index.listed_words()).decode().split() if unheard else []
    likely = {
        word: nearest_words(word, sorted(set(everything)))[:_SIMILAR_SAMPLED]
        for word in unheard[:_MOST_UNHEARD]
    }
    others = {other for each in likely.values() for _, other in each}
    counts |= index.word_counts(others, ())
    rare = [each for each in others if counts[each] <= _MOST_LINES_SAMPLED]
    found = index.stretches_with([[word] for word in rare])
    spelled = _spellings(reader, dict(zip(rare, map(set, found), strict=True)))

    similar = []
    for word, candidates in likely.items():
        nearest = _nearest(candidates, spelled)
        shown = [(spelling, counts[each]) for _, each, spelling in nearest]
        similar.append(Similar(question.spelling_of(word), shown))
        forms[word] = {each for likeness, each, _ in nearest if likeness >= _CLOSE}

    terms = []
    for word in question.words:
        lines = sum(counts[each] for each in forms[word])
        rarity = math.log(1 + (max(total - lines, 0) + 0.5) / (lines + 0.5))
        weight = rarity * (_HINT_SHARE if word in hints else 1)
        terms.append(Term(frozenset(forms[word]), lines, weight))
    return terms, [each for each in similar if each.nearest]


def _forms_of(word: str, known: Iterable[str]) -> set[str]:
    beginnings = tuple(beginnings_of_forms(word))
    return {each for each in known if each.startswith(beginnings) and are_forms(word, each)}


def _spellings(reader: VaultReader, holding: dict[str, set[int]]) -> dict[str, str]:
    """Find how each word is spelled in the first stretch that has it, or "" in a credential."""
    first = {word: min(stretches) for word, stretches in holding.items() if stretches}
    texts = defaultdict(list)
    for entry in chain(*read_around(reader, set(first.values()))) if first else ():
        texts[stretches_near(entry, 0, 0)[0]].append(without_secrets(entry).text)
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
