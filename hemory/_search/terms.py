"""Turning a question's words into terms: the forms to look for, and how much each counts."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from heapq import nsmallest
from itertools import chain, filterfalse

from attrs import evolve, frozen

from hemory._search.excerpts import read_around, stretches_near
from hemory._search.forms import WEAK, beginnings_of_forms, inner_part_of_forms, kinship
from hemory._search.identifiers import Identifier
from hemory._search.index import HEADING_BIT, words_with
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
    found = index.stretches_with([[word] for word in rare])
    spelled = _spellings(reader, dict(zip(rare, map(set, found), strict=True)))
    return {word: _nearest(candidates, spelled) for word, candidates in likely.items()}


def _spellings(reader: VaultReader, holding: dict[str, set[int]]) -> dict[str, str]:
    """Find how each word is spelled in the first stretch that has it, or "" in a credential."""
    spoken = {word: list(filterfalse(HEADING_BIT.__and__, its)) for word, its in holding.items()}
    first = {word: min(stretches) for word, stretches in spoken.items() if stretches}
    texts = defaultdict(list)
    for entry in chain(*read_around(reader, set(first.values()))) if first else ():
        texts[stretches_near(entry, 0, 0)[0]].append(entry.text)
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
