"""Matching a question against text that has been read.

A *term* is a word or an identifier of the question, and its *forms* are the indexed words that
match it. The index says which lines have a term, so the ranking seldom needs their text. `Matcher`
does what the index cannot. It finds terms in a part of a text, such as the rows of a page. It finds
the question's quotations (quoted phrases). And it cuts a long message down to its best pieces.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from heapq import nlargest
from itertools import accumulate

from hemory._chats.messages import shown_text, without_escaped_breaks
from hemory._index.documents import LONG_MESSAGE, MOST_PLACES, SENTENCES, pieces_of
from hemory._index.word_index import Counts
from hemory._index.words import (
    as_needle,
    closed_up,
    is_unspaced,
    lines_with_identifiers,
    plain,
    words_in,
)
from hemory._search.entries import Entry
from hemory._search.question import Question
from hemory._search.terms import Term

_LONG_TOOL_USE = 600  # code points, above which only an excerpt of a call or a result is shown
# A needle is a substring to search for. With more than this many, it is faster to collect a text's
# words in a set first, and skip the needles that are not in the set.
_MANY_NEEDLES = 25
_SUBJECT = 0.7  # the share of its weight that a word loses for being in all pieces
_SECOND_PIECE = 0.7  # a second piece is shown if it has over this share of the best one's weight
_QUOTED_PIECE = 5  # the factor for a piece that has a quotation, which is required and should win


class Matcher:
    """Finds one question's terms and quotations in text.

    Attributes:
        terms: The question's terms that have any form in the vault, by ascending weight.
        quotations: The question's quoted phrases.
        key_terms: The indexes of the terms that the question is likely to turn on: the rarest, and
            the rarest of those with a capital.
    """

    def __init__(self, question: Question, terms: Sequence[Term]) -> None:
        self.terms = sorted((term for term in terms if term.forms), key=lambda term: term.weight)
        self.quotations = question.quotations
        # A speaker's name has no label. It favours that speaker's lines, and is no key term.
        names = [
            at for at, t in enumerate(self.terms) if t.label and t.word in question.capitalised
        ]
        self.key_terms = sorted({*range(len(self.terms))[-1:], *names[-1:]})

    @cached_property
    def _needles(self) -> list[list[tuple[str, float]]]:
        """For each term, the substrings to find in plain text, with what an occurrence counts."""
        return [
            [(term.word, 1)]
            if len(term.word) == 1 and is_unspaced(term.word)
            else [(as_needle(form), share) for form, share in sorted(term.forms.items())]
            for term in self.terms
        ]

    @cached_property
    def _parts(self) -> list[str]:
        """Substrings, one of which a line has if any of its identifiers matches a term."""
        words = {word for term in self.terms for word in (term.word, *term.forms) if word[0] != "_"}
        for term in self.terms:
            words.add(max(re.split(r"[\W_]+", term.word), key=len))
        parts: list[str] = []
        for word in sorted(words, key=len):
            if not any(shorter in word for shorter in parts):
                parts.append(word)
        return parts

    def counts_in(self, texts: Sequence[str]) -> list[Counts]:
        """Give, for each of `self.terms`, how often each text has it.

        A form that may match by chance counts for less than 1. The texts must have no line breaks.
        They are normalised by `plain` and joined, so that each needle takes one pass of `str.find`.
        """
        joined = closed_up("\n".join(map(without_escaped_breaks, texts)))
        lines = f" {plain(joined)} ".replace("\n", " \n ").split("\n")
        for at, line in lines_with_identifiers(joined):
            # Splitting identifiers into words is slow, so do it only where one may match.
            unspaced = lines[at].replace(" ", "")
            if any(part in unspaced for part in self._parts):
                lines[at] += " ".join(["", *words_in(line).difference(lines[at].split()), ""])
        text, ends = "".join(lines), list(accumulate(map(len, lines)))
        found = []
        # Where a word has very many forms, it is quicker to see first which of them are here.
        here = set(text.split()) if sum(map(len, self._needles)) > _MANY_NEEDLES else None
        for needles in self._needles:
            counts: Counts = {}
            for needle, share in needles:
                is_absent = here is not None and needle[0] == " " and needle.split()[0] not in here
                start = -1 if is_absent else text.find(needle)
                while start >= 0:
                    at = bisect_right(ends, start)
                    counts[at] = counts.get(at, 0) + share
                    start = text.find(needle, start + 1)
            found.append(counts)
        return found

    def quotations_in(self, run: Sequence[Entry], allowed: Sequence[bool]) -> list[list[range]]:
        """For each quotation, give its occurrences in allowed entries, as ranges of indexes."""
        texts = [entry.text for entry in run]
        # Two messages are never one turn, whoever wrote them.
        speakers = [entry.line.label if entry.line else entry.position for entry in run]
        return [
            [span for span in each.spans_in(texts, speakers) if all(allowed[at] for at in span)]
            for each in self.quotations
        ]

    def excerpt(self, entry: Entry, has_term: bool, chosen: Sequence[int] | None) -> Entry:
        """Cut a long message down to the one or two pieces of it that match best.

        `chosen` are those pieces, if the index has told. If the message has no term and the
        question no quotation, just the beginning is kept.
        """
        longest = _LONG_TOOL_USE if entry.is_tool_use else LONG_MESSAGE
        if len(entry.text) <= longest:
            return entry
        if not (has_term or self.quotations):
            beginning = SENTENCES.findall(entry.text, 0, longest)[0].strip()
            return entry._replace(text=beginning + "…", is_cut=True)
        text = shown_text(entry.message)
        pieces = pieces_of(text, longest) if entry.is_tool_use else pieces_of(text)
        if not chosen or self.quotations or len(pieces) > MOST_PLACES:
            counted = zip(self.terms, self.counts_in(pieces), strict=True)
            quoting = [
                at for each in self.quotations for at, p in enumerate(pieces) if each.is_in(p)
            ]
            is_reply = entry.role != "user" and not entry.is_tool_use
            chosen = best_pieces(counted, len(pieces), quoting, is_reply=is_reply)
        if len(chosen) == len(pieces):
            return entry
        between = " " if chosen[-1] - chosen[0] == 1 else " … "
        before = "…" if chosen[0] > 0 else ""
        after = "…" if chosen[-1] < len(pieces) - 1 else ""
        text = before + between.join(pieces[at] for at in chosen) + after
        return entry._replace(text=text, is_cut=True)


def best_pieces(
    counted: Iterable[tuple[Term, Counts]],
    piece_count: int,
    quoting: Iterable[int] = (),
    *,
    is_reply: bool,
) -> list[int]:
    """Choose the piece of a message that matches best, and for a reply perhaps a second one.

    `counted` has each term's counts in the pieces, and `quoting` are the pieces with a quotation.
    """
    weights = [0.0] * piece_count
    for term, counts in counted:
        # A word that is in every piece is the message's subject, and singles none out.
        weight = term.weight * (1 - _SUBJECT * len(counts) / piece_count)
        for at, count in counts.items():
            weights[at] += weight * count / (count + 0.5)
    for at in quoting:
        weights[at] *= _QUOTED_PIECE
    best, *others = nlargest(2, range(piece_count), key=lambda at: weights[at])
    second = [at for at in others if is_reply and weights[at] > _SECOND_PIECE * weights[best]]
    return sorted([best, *second])
