"""Finding a question's terms and quotations in text, and the best pieces of a long message."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest
from itertools import accumulate, chain, compress, filterfalse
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
    chunks_near,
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


# Counting the words of a title or a summary for the lines under it.
#
# A line that has a term of its own gains the heading's terms too. A few lines, its *leads*, gain
# them in any case, so that a question which matches only a heading is still shown something that
# was said. A title's leads are its first lines. A summary's are those that have most of its other
# words.

_SHARE, _SUMMARY_SHARE = 0.5, 1.0  # of a term's weight. The second is for the leads of a summary
_MOST_READ = 100  # the best headings, for one question
_LEADS, _SHORT = 3, 6  # lines or messages. All of a short summary's are its leads
_MOST_SEARCHED, _COST_OF_MESSAGE = 6_000, 10  # lines in which leads are sought, for one question


class _Match(NamedTuple):
    heading: Annotation
    summary: SummaryRecord | None
    weight: float
    terms: list[Term]
    has_quotations: bool
    leads: Collection[int]  # their positions, or none for the first that are allowed


class Annotations:
    """The headings that have any of a question's terms."""

    def __init__(
        self, reader: VaultReader, matcher: Matcher, weights: Mapping[int, float], last_number: int
    ) -> None:
        """A summary that was saved after `last_number` was taken is left out."""
        self.found: defaultdict[int, list[_Match]] = defaultdict(list)  # by transcript
        if not weights:
            return
        best = nlargest(_MOST_READ, weights, weights.__getitem__)
        titled = set(transcripts_of(filterfalse(summary_number_of, best)))
        summaries = reader.find(
            SummaryRecord, "number", set(filter(None, map(summary_number_of, best)))
        )
        records: list[TranscriptRecord | SummaryRecord] = [
            *transcripts_numbered(reader, titled).values(),
            *(each for each in summaries if each.serial <= last_number),
        ]
        records.sort(key=lambda each: best.index(Annotation.of(each).chunk))
        headings = list(map(Annotation.of, records))
        texts = [each.text for each in headings]
        counted = list(zip(matcher.terms, matcher.counts_in(texts), strict=True))
        leads = _leads(reader, matcher, records)
        for at, (heading, record) in enumerate(zip(headings, records, strict=True)):
            summary = record if isinstance(record, SummaryRecord) else None
            match = _Match(
                heading,
                summary,
                (_SUMMARY_SHARE if summary else _SHARE) * weights[heading.chunk],
                [term for term, counts in counted if at in counts],
                all(each.is_in(heading.text) for each in matcher.quotations),
                leads.get(record, ()),
            )
            self.found[transcript_of(heading.chunk)].append(match)

    def summaries_over(self, entry: Entry) -> list[SummaryRecord]:
        """Give those that match the question and are about this line."""
        matches = self.found.get(entry.transcript, ())
        return [m.summary for m in matches if m.summary and entry.position in m.heading.positions]

    def raise_chunks(self, ranked: list[int], own: defaultdict[int, float]) -> list[int]:
        """Add to the weights of the chunks under the headings, and give those to rank now."""
        kept = set(filterfalse(ANNOTATION_BIT.__and__, ranked))
        under = defaultdict(set)
        for chunk in compress(own, map(self.found.__contains__, transcripts_of(own))):
            under[transcript_of(chunk)].add(chunk)
        for transcript, matches in self.found.items():
            for match in matches:
                positions = match.heading.positions
                inside = {at for at in under[transcript] if _reaches_into(at, positions)}
                inside.update(_leading_chunks(match))
                for chunk in inside:
                    own[chunk] += match.weight
                kept.update(inside if match.has_quotations else ())
        return sorted(kept, reverse=True)

    def quote(self, entry: Entry) -> bool:
        """Whether a heading of its own has all the question's quotations."""
        matches = self.found.get(entry.transcript, ())
        return any(m.has_quotations and entry.position in m.heading.positions for m in matches)

    def shares(
        self, run: Sequence[Entry], allowed: Sequence[bool], matching: Collection[int]
    ) -> dict[str, dict[int, float]]:
        """By a term's word, give the share of it that lines gain. `matching` have some term."""
        gains: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for match in self.found.get(run[0].transcript, ()):
            positions, leading = match.heading.positions, _leading_chunks(match)
            inside = [at for at, e in enumerate(run) if allowed[at] and e.position in positions]
            leads = [at for at in inside if run[at].position in match.leads] or [
                at for at in inside if chunks_near(run[at], 0, 0)[0] in leading
            ][:_LEADS]
            shares = dict.fromkeys(set(inside).intersection(matching), _SHARE)
            shares |= dict.fromkeys(leads, _SUMMARY_SHARE if match.summary else _SHARE)
            for its in (gains[term.word] for term in match.terms):
                its |= {at: share for at, share in shares.items() if share > its.get(at, 0)}
        return gains


def _reaches_into(chunk: int, positions: range) -> bool:
    own = positions_of(chunk)
    return not chunk & ANNOTATION_BIT and own.start < positions.stop and positions.start < own.stop


def _leading_chunks(match: _Match) -> set[int]:
    chunk = match.heading.chunk
    size = 1 if is_chat(chunk) else CHUNK_LINES
    places = {position // size for position in match.leads or match.heading.positions[:_LEADS]}
    return {chunk_id(transcript_of(chunk), place, is_chat=size == 1) for place in places}


def _leads(
    reader: VaultReader, matcher: Matcher, best_first: Sequence[Record]
) -> dict[Record, Collection[int]]:
    leads: dict[Record, Collection[int]] = {}
    searched, room = [], _MOST_SEARCHED
    for each in best_first:
        if isinstance(each, SummaryRecord):
            cost = (each.stop - each.start) * (_COST_OF_MESSAGE if each.is_chat else 1)
            if each.stop - each.start <= _SHORT:
                leads[each] = range(each.start, each.stop)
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
        leads[each] = _most_alike(entries, [sentences[at] for at in asked_about])
    return leads


def _most_alike(entries: Sequence[Entry], sentences: Sequence[str]) -> set[int]:
    """Find where each sentence's words were said. A word that few lines have tells most."""
    said, positions = gists_of([entry.text for entry in entries]), set[int]()
    lines_with = Counter(chain.from_iterable(said))
    for words in gists_of(sentences):
        scores = [sum(1 / lines_with[word] for word in sorted(words & own)) for own in said]
        best = nlargest(_LEADS, range(len(scores)), scores.__getitem__)
        positions.update(entries[at].position for at in best if 2 * scores[at] > scores[best[0]])
    return positions
