"""Telling which words of a question a page does not have, so that a model can stop looking."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse

from hemory._search.matches import Matcher
from hemory._search.question import Question
from hemory._search.terms import Term
from hemory._search.words import is_unspaced, plain


def lacking_note(
    question: Question,
    terms: Sequence[Term],
    matcher: Matcher,
    texts: Sequence[str],
) -> str:
    """`texts` are those on the page. With none, only the words that were never said are named."""
    counted = zip(matcher.terms, matcher.counts_in(texts), strict=True)
    on_page = [term for term, counts in counted if counts and term.was_said]
    unsaid = list(_missing(question, terms, [term for term in terms if term.was_said]))
    absent = [each for each in _missing(question, terms, on_page) if each not in unsaid]
    parts = {"never said": unsaid, "not on this page": absent if texts else []}
    return "; ".join(f"{what}: {', '.join(words)}" for what, words in parts.items() if words)


def _missing(question: Question, terms: Sequence[Term], found: Sequence[Term]) -> Iterator[str]:
    """Give the question's words that none of the terms that were found stands for."""
    labels = dict.fromkeys(
        term.label for term in terms if term.label and not is_unspaced(term.word)
    )
    yield from filterfalse({term.label for term in found}.__contains__, labels)
    # Not every pair of characters is a word, so only those in no pair that was found are named.
    asked, there = (
        {t.word for t in some if t.label and is_unspaced(t.word)} for some in (terms, found)
    )
    for run in dict.fromkeys(filter(is_unspaced, plain(question.text).split())):
        near = [{run[max(0, at - 1) : at + 1], run[at : at + 2]} for at in range(len(run))]
        kept = (
            letter if pairs & asked and not pairs & there else " "
            for letter, pairs in zip(run, near, strict=True)
        )
        yield from (each for each in "".join(kept).split() if len(each) > 1 or each in asked)
