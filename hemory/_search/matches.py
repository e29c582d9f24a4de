"""Finding a question's terms and quotations in text, and the best pieces of a long message."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from heapq import nlargest
from itertools import accumulate

from hemory._chats.messages import shown_text, without_escaped_breaks
from hemory._search.excerpts import Entry
from hemory._search.forms import WEAK
from hemory._search.identifiers import identifier_words, lines_with_identifiers
from hemory._search.question import Question
from hemory._search.terms import Term
from hemory._search.words import as_needle, is_unspaced, plain
from hemory._values.text import cleaned_lines

_PIECE = 500  # code points
_LONG_MESSAGE, _LONG_TOOL_USE = 1_000, 600
_SENTENCES = re.compile(
    rf".{{1,{_PIECE}}}(?:$|[.!?] |[。！？]|\\n)|.{{1,{_PIECE}}} |.{{1,{_PIECE}}}"
)
_LONG_LINE = 3_000  # a paragraph is kept whole up to half a page
_MANY_NEEDLES = 25
_SUBJECT = 0.7  # the share of its weight that a word loses for being in all pieces
_SECOND_PIECE = 0.7  # of the best piece's weight, for another to be shown too

Counts = dict[int, float]  # how often a term is in each line that has it


class Matcher:
    def __init__(self, question: Question, terms: Sequence[Term]) -> None:
        self.terms = sorted((term for term in terms if term.forms), key=lambda term: term.weight)
        self.quotations = question.quotations
        self._needles = list(map(_needles_of, self.terms))
        self._has_many_needles = sum(map(len, self._needles)) > _MANY_NEEDLES
        pieces = (needle.strip(" _+#").split("_") for its in self._needles for needle, _ in its)
        parts = {max(each, key=len) for each in pieces} - {""}
        # An identifier matters only if it holds a needle, and so only if it holds one of these.
        self._parts = list[str]()
        for part in sorted(parts, key=len):
            self._parts += [part] * (not any(map(part.__contains__, self._parts)))

    def counts_in(self, texts: Sequence[str]) -> list[Counts]:
        """Count each term in some texts."""
        joined = "\n".join(map(without_escaped_breaks, texts))
        lines = f" {plain(joined)} ".replace("\n", " \n ").split("\n")
        for at, line in lines_with_identifiers(joined):
            unspaced = lines[at].replace(" ", "")
            if any(part in unspaced for part in self._parts):
                lines[at] += " ".join(["", *identifier_words(line), ""])
        text, ends = "".join(lines), list(accumulate(map(len, lines)))
        found = []
        # Where a word has very many forms, it is quicker to see first which of them are here.
        here = set(text.split()) if self._has_many_needles else None
        for term, needles in zip(self.terms, self._needles, strict=True):
            counts: Counts = {}
            for needle, share in needles:
                is_absent = here is not None and needle[0] == " " and needle[1:-1] not in here
                start = -1 if is_absent else text.find(needle)
                while start >= 0:
                    at = bisect_right(ends, start)
                    counts[at] = counts.get(at, 0) + share
                    start = text.find(needle, start + 1)
            for at in counts if term.typed else ():
                counts[at] += (term.typed or "") in texts[at]
            found.append(counts)
        return found

    def places_of(self, run: Sequence[Entry], allowed: Sequence[bool]) -> list[list[range]]:
        """Give the lines of each occurrence of each quotation."""
        texts = [entry.text for entry in run]
        # Two messages are never one turn, whoever wrote them.
        speakers = [entry.line.label if entry.line else entry.position for entry in run]
        return [
            [span for span in each.spans_in(texts, speakers) if all(allowed[at] for at in span)]
            for each in self.quotations
        ]

    def excerpt(self, entry: Entry, has_term: bool = True) -> Entry:
        """Cut a long message down to the one or two pieces of it that match best."""
        longest = _LONG_TOOL_USE if entry.is_tool_use else _LONG_MESSAGE
        if entry.line or len(entry.text) <= longest or entry.is_cut:
            return entry
        if not (has_term or self.quotations):
            return entry._replace(
                text=_SENTENCES.findall(entry.text, 0, longest)[0].strip() + "…", is_cut=True
            )
        pieces = _pieces_of(shown_text(entry.message), longest if entry.is_tool_use else _LONG_LINE)
        weights = [0.0] * len(pieces)
        for term, counts in zip(self.terms, self.counts_in(pieces), strict=True):
            # A word that is in every piece is the message's subject, and singles none out.
            weight = term.weight * (1 - _SUBJECT * len(counts) / len(pieces))
            for at, count in counts.items():
                weights[at] += weight * count / (count + 0.5)
        for at, piece in enumerate(pieces):
            weights[at] *= 1 + 4 * sum(each.is_in(piece) for each in self.quotations)
        best, *others = nlargest(2, range(len(pieces)), weights.__getitem__)
        is_reply = entry.role != "user" and not entry.is_tool_use
        chosen = sorted(
            [
                best,
                *(at for at in others if is_reply and weights[at] > _SECOND_PIECE * weights[best]),
            ]
        )
        between = " " if chosen[-1] - chosen[0] == 1 else " … "
        text = "…" * (chosen[0] > 0) + between.join(pieces[at] for at in chosen)
        text += "…" * (chosen[-1] < len(pieces) - 1)
        return entry._replace(text=text, is_cut=True) if len(chosen) < len(pieces) else entry


def _needles_of(term: Term) -> list[tuple[str, float]]:
    """One needle finds all the identifiers that have another as a part."""
    whole = [(f" {term.word} ", 1 - WEAK), (term.word, WEAK)] if term.typed else []
    words = ((form, share) for form, share in sorted(term.forms.items()) if form[0] != "_")
    if len(term.word) == 1 and is_unspaced(term.word):
        return [(term.word, 1)]
    return whole + [
        (as_needle(form), share) for form, share in words if not (term.typed and "_" in form)
    ]


def _pieces_of(text: str, longest: int) -> list[str]:
    """Group a text's lines into pieces. A line that is too long is parted between sentences."""
    pieces = [""]
    for line in filter(None, cleaned_lines(text)):
        for part in map(str.strip, _SENTENCES.findall(line)) if len(line) > longest else [line]:
            if pieces[-1] and len(pieces[-1]) + len(part) > _PIECE:
                pieces.append(part)
            else:
                pieces[-1] = f"{pieces[-1]} {part}".lstrip()
    return pieces
