"""Matching a question against text that has been read: lines, messages, titles and summaries.

A *term* is a word or an identifier of the question, and its *forms* are the indexed words that
match it. The index only says which *chunks* (32 consecutive lines, or one message) have a term.
`Matcher` finds which of their lines do, and how often. It also finds the question's quotations
(quoted phrases), and cuts a long message down to the pieces that match best.

`Annotations` lets the words of an *annotation*, which is a title or a summary, count for the lines
that it is about. A line that contains any term is also scored for the annotation's terms. So are a
few *anchor lines*, even if they contain no term, so that a question which matches only an
annotation still finds some lines. A title's anchor lines are the transcript's first lines. A
summary's are the lines that share most words with the summary's matching sentences.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest
from itertools import accumulate, chain
from typing import NamedTuple

from hemory._chats.messages import SPEAKING, shown_text, without_escaped_breaks
from hemory._core.text import cleaned_lines
from hemory._search.digest import gists_of, sentences_of
from hemory._search.question import Question
from hemory._search.terms import WEAK, Term
from hemory._search.word_index import (
    ANNOTATION_BIT,
    CHUNK_LINES,
    Annotation,
    Entry,
    chunk_id,
    chunk_of_entry,
    entries_of_messages,
    entry_of_line,
    is_chat,
    positions_of,
    summary_number_of,
    transcript_of,
    transcripts_of,
)
from hemory._search.words import (
    as_needle,
    identifier_words,
    is_unspaced,
    lines_with_identifiers,
    plain,
)
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import transcripts_numbered
from hemory._storage.records import Record, SummaryRecord, TranscriptRecord

_PIECE = 500  # code points. A long message is cut into pieces of about this size
_LONG_MESSAGE, _LONG_TOOL_USE = 1_000, 600  # code points, above which only an excerpt is shown
# Matches up to `_PIECE` code points, ending at the end of a sentence if possible, or else a word.
_SENTENCES = re.compile(
    rf".{{1,{_PIECE}}}(?:$|[.!?] |[。！？]|\\n)|.{{1,{_PIECE}}} |.{{1,{_PIECE}}}"
)
_LONG_LINE = 3_000  # code points. A paragraph is kept whole up to this, about half a page
# A needle is a substring to search for. With more than this many, it is faster to collect a text's
# words in a set first, and skip the needles that are not in the set.
_MANY_NEEDLES = 25
_SUBJECT = 0.7  # the share of its weight that a word loses for being in all pieces
_SECOND_PIECE = 0.7  # a second piece is shown if it has over this share of the best one's weight

Counts = dict[int, float]  # for one term: by the index of a text, how often the text has it


class Matcher:
    """Finds one question's terms and quotations in text.

    Attributes:
        terms: The question's terms that have any form in the vault, by ascending weight.
        quotations: The question's quoted phrases.
    """

    def __init__(self, question: Question, terms: Sequence[Term]) -> None:
        self.terms = sorted((term for term in terms if term.forms), key=lambda term: term.weight)
        self.quotations = question.quotations
        self._needles = list(map(_needles_of, self.terms))
        self._has_many_needles = sum(map(len, self._needles)) > _MANY_NEEDLES
        # Splitting a line's identifiers into words is slow. So `counts_in` does it only for lines
        # that contain one of `_parts`: the longest part of each needle, split at underscores.
        needles = (needle for of_term in self._needles for needle, _ in of_term)
        parts = {max(needle.strip(" _+#").split("_"), key=len) for needle in needles} - {""}
        self._parts = list[str]()
        for part in sorted(parts, key=len):
            if not any(shorter in part for shorter in self._parts):
                self._parts.append(part)

    def counts_in(self, texts: Sequence[str]) -> list[Counts]:
        """Give, for each of `self.terms`, how often each text has it.

        A form that may match by chance counts for less than 1. The texts must have no line breaks.
        They are normalised by `plain` and joined, so that each needle takes one pass of `str.find`.
        """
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
            if term.typed:  # an identifier counts once more where it is spelled just as typed
                for at in counts:
                    if term.typed in texts[at]:
                        counts[at] += 1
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

    def excerpt(self, entry: Entry, has_term: bool = True) -> Entry:
        """Cut a long message down to the one or two pieces of it that match best.

        If `has_term` is false and the question has no quotations, keep just the beginning.
        """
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
            # A quotation is required, so a piece that has one should win.
            weights[at] *= 1 + 4 * sum(each.is_in(piece) for each in self.quotations)
        best, *others = nlargest(2, range(len(pieces)), key=lambda at: weights[at])
        chosen = [best]
        if entry.role != "user" and not entry.is_tool_use:  # only a reply may show two
            chosen += [at for at in others if weights[at] > _SECOND_PIECE * weights[best]]
        if len(chosen) == len(pieces):
            return entry
        chosen.sort()
        between = " " if chosen[-1] - chosen[0] == 1 else " … "
        before = "…" if chosen[0] > 0 else ""
        after = "…" if chosen[-1] < len(pieces) - 1 else ""
        text = before + between.join(pieces[at] for at in chosen) + after
        return entry._replace(text=text, is_cut=True)


def _needles_of(term: Term) -> list[tuple[str, float]]:
    """Give the substrings to find in plain text for a term, each with what an occurrence counts.

    An identifier has two substrings. `_tax_rate_` also matches inside longer identifiers, and
    counts `WEAK`. The same with a space on each side matches only the whole identifier, and counts
    `1 - WEAK`. So a whole match counts 1 in all.
    """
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
        parts = map(str.strip, _SENTENCES.findall(line)) if len(line) > longest else [line]
        for part in parts:
            if pieces[-1] and len(pieces[-1]) + len(part) > _PIECE:
                pieces.append(part)
            else:
                pieces[-1] = f"{pieces[-1]} {part}".lstrip()
    return pieces


# Annotations.

_SHARE = 0.5  # of a term's weight, for a line that gains the term from an annotation
_SUMMARY_SHARE = 1.0  # the same, for the anchor lines of a summary
_MOST_READ = 100  # the most annotations that are read for one question, the best first
_ANCHORS = 3  # anchor lines of a title, or for each matching sentence of a summary
_SHORT = 6  # lines or messages. If a summary is about no more, all of them are its anchor lines
# For one question, anchor lines are sought in at most this many lines. A message counts as ten.
_MOST_SEARCHED, _COST_OF_MESSAGE = 6_000, 10


class _Match(NamedTuple):
    """An annotation that has some of the question's terms."""

    annotation: Annotation
    summary: SummaryRecord | None  # None for a title
    weight: float  # what `raise_chunks` adds to the weight of a chunk that the annotation covers
    terms: list[Term]
    has_quotations: bool  # whether it has all the question's quotations. True if there are none
    # The positions of its anchor lines. If empty, its first lines that pass the filters are used.
    anchors: Collection[int]


class Annotations:
    """The titles and summaries that have any of a question's terms."""

    def __init__(
        self, reader: VaultReader, matcher: Matcher, weights: Mapping[int, float], last_number: int
    ) -> None:
        """Read the best annotations. `weights` has the weight of each one's chunk.

        A summary whose serial number is above `last_number` was saved after the first page of the
        answer. It is left out, so that later pages rank as the first did.
        """
        self.found: defaultdict[int, list[_Match]] = defaultdict(list)  # by transcript
        if not weights:
            return
        best = nlargest(_MOST_READ, weights, key=lambda chunk: weights[chunk])
        titled = {transcript_of(chunk) for chunk in best if not summary_number_of(chunk)}
        numbers = {summary_number_of(chunk) for chunk in best} - {None}
        summaries = reader.find(SummaryRecord, "number", numbers)
        records: list[TranscriptRecord | SummaryRecord] = [
            *transcripts_numbered(reader, titled).values(),
            *(each for each in summaries if each.serial <= last_number),
        ]
        records.sort(key=lambda each: best.index(Annotation.of(each).chunk))
        annotations = list(map(Annotation.of, records))
        texts = [each.text for each in annotations]
        counted = list(zip(matcher.terms, matcher.counts_in(texts), strict=True))
        anchors = _anchor_lines(reader, matcher, records)
        for at, (annotation, record) in enumerate(zip(annotations, records, strict=True)):
            summary = record if isinstance(record, SummaryRecord) else None
            match = _Match(
                annotation,
                summary,
                (_SUMMARY_SHARE if summary else _SHARE) * weights[annotation.chunk],
                [term for term, counts in counted if at in counts],
                all(each.is_in(annotation.text) for each in matcher.quotations),
                anchors.get(record, ()),
            )
            self.found[transcript_of(annotation.chunk)].append(match)

    def summaries_over(self, entry: Entry) -> list[SummaryRecord]:
        """Give the summaries that match the question and are about this entry."""
        matches = self.found.get(entry.transcript, ())
        return [
            m.summary for m in matches if m.summary and entry.position in m.annotation.positions
        ]

    def raise_chunks(self, ranked: list[int], weights: defaultdict[int, float]) -> list[int]:
        """Add each annotation's weight to the chunks it covers that have a term or anchor line.

        Return the chunks to rank, the latest first: `ranked` without the chunks that index
        annotations, plus each chunk raised by an annotation that has all the question's quotations.
        """
        kept = {chunk for chunk in ranked if not chunk & ANNOTATION_BIT}
        under = defaultdict(set)
        for chunk, transcript in zip(weights, transcripts_of(weights), strict=True):
            if transcript in self.found:
                under[transcript].add(chunk)
        for transcript, matches in self.found.items():
            for match in matches:
                positions = match.annotation.positions
                inside = {at for at in under[transcript] if _reaches_into(at, positions)}
                inside.update(_anchor_chunks(match))
                for chunk in inside:
                    weights[chunk] += match.weight
                if match.has_quotations:
                    kept.update(inside)
        return sorted(kept, reverse=True)

    def quote(self, entry: Entry) -> bool:
        """Whether an annotation that is about this entry has all the question's quotations."""
        matches = self.found.get(entry.transcript, ())
        return any(m.has_quotations and entry.position in m.annotation.positions for m in matches)

    def shares(
        self, run: Sequence[Entry], allowed: Sequence[bool], matching: Collection[int]
    ) -> dict[str, dict[int, float]]:
        """Give what the entries of a run gain from annotations, as `gains[term.word][index]`.

        A gain is a share of the term's weight. `matching` has the indexes of the entries that have
        some term of their own. Where annotations overlap, the highest share counts.
        """
        gains: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for match in self.found.get(run[0].transcript, ()):
            positions = match.annotation.positions
            inside = [at for at, e in enumerate(run) if allowed[at] and e.position in positions]
            anchors = [at for at in inside if run[at].position in match.anchors]
            if not anchors:
                chunks = _anchor_chunks(match)
                anchors = [at for at in inside if chunk_of_entry(run[at]) in chunks][:_ANCHORS]
            shares = dict.fromkeys(set(inside).intersection(matching), _SHARE)
            shares |= dict.fromkeys(anchors, _SUMMARY_SHARE if match.summary else _SHARE)
            for term in match.terms:
                gained = gains[term.word]
                for at, share in shares.items():
                    gained[at] = max(share, gained.get(at, 0))
        return gains


def _reaches_into(chunk: int, positions: range) -> bool:
    own = positions_of(chunk)
    return not chunk & ANNOTATION_BIT and own.start < positions.stop and positions.start < own.stop


def _anchor_chunks(match: _Match) -> set[int]:
    chunk = match.annotation.chunk
    size = 1 if is_chat(chunk) else CHUNK_LINES
    positions = match.anchors or match.annotation.positions[:_ANCHORS]
    transcript = transcript_of(chunk)
    return {chunk_id(transcript, at // size, is_chat=is_chat(chunk)) for at in positions}


def _anchor_lines(
    reader: VaultReader, matcher: Matcher, best_first: Sequence[Record]
) -> dict[Record, Collection[int]]:
    """Give the positions of the summaries' anchor lines, for as many as `_MOST_SEARCHED` allows."""
    anchors: dict[Record, Collection[int]] = {}
    searched, room = [], _MOST_SEARCHED
    for each in best_first:
        if isinstance(each, SummaryRecord):
            cost = (each.stop - each.start) * (_COST_OF_MESSAGE if each.is_chat else 1)
            if each.stop - each.start <= _SHORT:
                anchors[each] = range(each.start, each.stop)
            elif cost <= room:
                searched.append(each)
                room -= cost
    for each in searched:
        span = [(each.transcript, each.start, each.stop)]
        entries = list(
            entries_of_messages(reader, reader.message_ranges(span)[0], SPEAKING)
            if each.is_chat
            else map(entry_of_line, reader.line_ranges(span)[0])
        )
        sentences = sentences_of(each.text)
        asked_about = sorted(set[int]().union(*matcher.counts_in(sentences)))
        anchors[each] = _most_alike(entries, [sentences[at] for at in asked_about])
    return anchors


def _most_alike(entries: Sequence[Entry], sentences: Sequence[str]) -> set[int]:
    """Give the positions of the entries that share most words with each of a summary's sentences.

    A word that few entries have counts for most. An entry needs over half the best one's score.
    """
    said, positions = gists_of([entry.text for entry in entries]), set[int]()
    lines_with = Counter(chain.from_iterable(said))
    for words in gists_of(sentences):
        scores = [sum(1 / lines_with[word] for word in sorted(words & own)) for own in said]
        best = nlargest(_ANCHORS, range(len(scores)), key=lambda at: scores[at])
        positions.update(entries[at].position for at in best if 2 * scores[at] > scores[best[0]])
    return positions
