"""Ranking the lines of a vault for a question.

A line that answers a question often has few of its words: they were said just before it, in the
question that it answers, or all around it while the subject lasted. So each line gets a BM25 weight
for each term, and passes shares of that on to its neighbours. A line then scores

- for each term, the best weight within three lines, which falls by a quarter with each step;
- a little for every match around it, fading slowly, which favours a long discussion over an aside;
- more if the question names its speaker or its date, and less if it is a tool's call or result.

Scoring every line that way would take seconds in a large vault. So the word index first ranks whole
stretches, by which terms they and their neighbours hold. The lines of the best stretches, called a
*pool*, are then scored. Once a pool's lines have all been shown, the next stretches make the next.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import accumulate, chain, filterfalse, islice
from typing import NamedTuple

from attrs import frozen

from hemory._search.excerpts import Entry, read_around, stretches_near
from hemory._search.index import BY_TOOL, is_chat, stretch_of, transcript_of
from hemory._search.question import Question
from hemory._search.terms import Term
from hemory._search.words import as_needle, is_unspaced, plain
from hemory._storage.lines import Selection
from hemory._storage.protocols import VaultReader, WordIndex
from hemory._values.text import fold

_POOL = 32  # stretches
_MOST_POOLS = 4  # read for one page, when filters or quotations leave little of each
_MOST_LINES_LOOKED_UP = 20_000  # commoner terms than fit in this do not help to choose stretches
_MARGIN_LINES, _MARGIN_MESSAGES = 4, 1
_NEIGHBOUR_STRETCH = 0.25
_RANKED_CLOSELY = 500  # stretches, for which their neighbours, speakers and dates count too

_SATURATION, _LENGTH_EFFECT, _USUAL_LENGTH = 2.0, 0.35, 150  # BM25's k1, b and mean length
_LONG_MESSAGE = 1_000  # code points. A longer one is penalised no further
_NEAR = [0.75 ** abs(step) for step in range(-3, 4)]
_AROUND, _FADING = 0.1, 0.93
_NAMED_SPEAKER, _NAMED_DATE, _TOOL_USE = 2.0, 3.0, 0.3
_WORTH_SHOWING = 0.2  # of the best score, for a line that is not next to a match
_QUOTATIONS_WITHIN = 6  # lines


@frozen
class Scope:
    """Which lines may be shown, and which the question favours."""

    allowed_among: Callable[[Iterable[int]], Iterable[int]]  # of some stretches
    allows: Callable[[Entry], bool] | None  # None if every line of those stretches is allowed
    selection: Selection | None  # at least the spoken lines that are allowed
    named_voices: Collection[int]
    on_named_date: Callable[[int], bool] | None
    favoured: Collection[int]  # the transcripts that have those voices or dates


class Pick(NamedTuple):
    """Entries that are shown together or not at all, and for each its best match if it has one."""

    score: float
    entries: list[tuple[Entry, str | None]]


class Ranking:
    def __init__(
        self,
        reader: VaultReader,
        index: WordIndex,
        question: Question,
        terms: Sequence[Term],
        scope: Scope,
    ) -> None:
        self._reader = reader
        self._scope = scope
        self._terms = [term for term in terms if term.forms]
        # Where no word has spaces around it, the slow work of spacing the lines can be left out.
        needs_spaces = question.phrases or not all(map(is_unspaced, question.words))
        self._plain = plain if needs_spaces else fold
        needle_of = as_needle if needs_spaces else str
        self._sought = [
            (term, [(form, needle_of(form)) for form in sorted(term.forms)])
            for term in sorted(self._terms, key=lambda term: term.weight)
        ]
        self._phrases = [_pattern_of(phrase) for phrase in question.phrases]
        self.stretches = self._rank_stretches(index, question)

    def pool(self, start: int, page_chars: int) -> tuple[list[Pick], int]:
        """Score the stretches from `start` on. Give the picks, best first, and where they end."""
        picks: list[Pick] = []
        earlier = set(self.stretches[:start])
        for stop in range(start + _POOL, start + _POOL * _MOST_POOLS + 1, _POOL):
            stretches = self.stretches[start:stop]
            runs = read_around(self._reader, stretches, _MARGIN_LINES, _MARGIN_MESSAGES)
            picks = self._picks(runs)
            if earlier:
                picks = [pick for pick in picks if not _was_in_reach(pick, earlier)]
            sizes = accumulate(len(entry.text) for pick in picks for entry, _ in pick.entries)
            if any(size >= page_chars for size in sizes) or stop >= len(self.stretches):
                break
        picks.sort(key=lambda pick: (pick.score, pick.entries[0][0].transcript), reverse=True)
        return picks, stop

    def _rank_stretches(self, index: WordIndex, question: Question) -> list[int]:
        rarest = sorted(self._terms, key=lambda term: -term.weight)
        totals = accumulate(term.lines for term in rarest)
        affordable = sum(total <= _MOST_LINES_LOOKED_UP for total in totals)
        own: defaultdict[int, float] = defaultdict(float)
        pieces = set(chain(*question.phrases))
        spaced = [[each] for each in sorted(pieces) if not is_unspaced(each)]
        letters = sorted(set("".join(filter(is_unspaced, pieces))))[:4]
        quoted = spaced + [list(index.word_counts((), [each])) for each in letters]
        quoting: set[int] | None = None
        ranked: list[int] = []
        # The commoner terms are needed only if the filters leave nothing that has the rarer ones.
        for chosen in [rarest[:affordable], *([each] for each in rarest[affordable:])]:
            fetched = map(set, index.stretches_with([*quoted, *(term.forms for term in chosen)]))
            if quoted:
                quoting = self._with_quotations(question, list(islice(fetched, len(quoted))), own)
            for term in chosen:
                for stretch in next(fetched):
                    own[stretch] += term.weight
            # The later of two equal stretches comes first.
            candidates = own if quoting is None else quoting
            ranked = sorted(self._scope.allowed_among(candidates), reverse=True)
            if ranked or quoting is not None:
                break

        chats = list(filter(is_chat, own))
        traits = index.traits if chats else {}
        for stretch in chats:
            own[stretch] *= _TOOL_USE if traits.get(stretch, 0) & BY_TOOL else 1
        score_of, favoured = own.get, self._scope.favoured
        ranked.sort(key=own.__getitem__, reverse=True)
        best = ranked[:_RANKED_CLOSELY]
        if favoured:
            rest = (each for each in ranked[_RANKED_CLOSELY:] if transcript_of(each) in favoured)
            best += islice(rest, _RANKED_CLOSELY)

        def with_neighbours(stretch: int) -> float:
            beside = score_of(stretch - 1, 0) + score_of(stretch + 1, 0)
            bonus = _NAMED_SPEAKER if transcript_of(stretch) in favoured else 1
            return (own[stretch] + _NEIGHBOUR_STRETCH * beside) * bonus

        best.sort(key=with_neighbours, reverse=True)
        return [*best, *filterfalse(set(best).__contains__, ranked)]

    def _with_quotations(
        self, question: Question, by_word: list[set[int]], own: defaultdict[int, float]
    ) -> set[int]:
        """Keep the stretches that, with their neighbours, have every quoted word."""
        kept, *others = sorted(by_word, key=len)
        for holding in others:
            kept -= {each for each in kept - holding if holding.isdisjoint((each - 1, each + 1))}
        longest = max(question.phrases, key=len)
        phrase, selection = " ".join(longest), self._scope.selection
        if len(kept) > _POOL * _MOST_POOLS and " " in phrase and selection:
            # Its words are common, so the index of substrings has to say where they come together.
            for line in self._reader.scan(selection, [phrase], True, _POOL):
                own[stretch_of(line)] += sum(term.weight for term in self._terms)
        return kept

    def _picks(self, runs: list[list[Entry]]) -> list[Pick]:
        scored, allows = [], self._scope.allows
        for run in runs:
            joined = self._plain("\n".join(entry.text for entry in run)).replace("\n", " \n ")
            text = f" {joined} "
            allowed = list(map(allows, run)) if allows else [True] * len(run)
            scores, matches = self._score(run, text, allowed)
            scored.append((run, text, allowed, scores, matches))
        enough = _WORTH_SHOWING * max((max(each[3]) for each in scored), default=0)

        picks = []
        for run, text, allowed, scores, matches in scored:
            if not self._phrases:
                beside = zip([None, *matches], matches, [*matches[1:], None], strict=False)
                picks += [
                    Pick(score, [(entry, near[1])])
                    for entry, score, near, may in zip(run, scores, beside, allowed, strict=True)
                    if may and score and entry.text and (score >= enough or any(near))
                ]
                continue
            for span in self._quoted_spans(run, text, allowed):
                if shown := [(run[at], matches[at]) for at in span if allowed[at] and run[at].text]:
                    picks.append(Pick(max(scores[span.start : span.stop]), shown))
        return picks

    def _score(
        self, run: list[Entry], text: str, allowed: list[bool]
    ) -> tuple[list[float], list[str | None]]:
        """Give each entry's score, and the weightiest word that it has itself."""
        size, ends = len(run), list(accumulate(len(line) + 1 for line in text.split("\n")))
        scores, own = [0.0] * size, [0.0] * size
        matches: list[str | None] = [None] * size
        for term, forms in self._sought:
            times: dict[int, int] = {}
            for form, needle in forms:
                for at in _occurrences(text, needle, ends):
                    if allowed[at]:
                        times[at] = times.get(at, 0) + 1
                        matches[at] = form
            near: dict[int, float] = {}
            for at, count in times.items():
                weight = term.weight * _strength(run[at], count)
                own[at] += 0 if run[at].is_tool_use else weight
                for other, share in enumerate(_NEAR, at - len(_NEAR) // 2):
                    if weight * share > near.get(other, 0):
                        near[other] = weight * share
            for at, weight in near.items():
                if 0 <= at < size:
                    scores[at] += weight
        earlier, later = _faded(own), _faded(own[::-1])[::-1]
        scores = [
            score + _AROUND * (before + after - here)
            for score, before, after, here in zip(scores, earlier, later, own, strict=True)
        ]
        self._favour(run, scores)
        return scores, matches

    def _favour(self, run: list[Entry], scores: list[float]) -> None:
        if voices := self._scope.named_voices:
            for at, entry in enumerate(run):
                if entry.line and entry.line.voice in voices:
                    scores[at] *= _NAMED_SPEAKER
        if on_named_date := self._scope.on_named_date:
            for at, entry in enumerate(run):
                if entry.ms is not None and on_named_date(entry.ms):
                    scores[at] *= _NAMED_DATE

    def _quoted_spans(self, run: list[Entry], text: str, allowed: list[bool]) -> Iterator[range]:
        """Find the shortest spans that hold every quotation, and add a line on each side."""
        lines = text.split("\n")
        places = [list(self._places_of(phrase, run, lines, allowed)) for phrase in self._phrases]
        for first in sorted({start for each in places for start, _ in each}):
            following = [
                next((end for start, end in each if start >= first), None) for each in places
            ]
            if all(end is not None and end - first < _QUOTATIONS_WITHIN for end in following):
                last = max(filter(None, following), default=0)
                yield range(max(0, first - 1), min(len(run), last + 2))

    def _places_of(
        self, phrase: str, run: list[Entry], lines: list[str], allowed: list[bool]
    ) -> Iterator[tuple[int, int]]:
        """Give the first and last line of each occurrence. One speaker's may span two lines."""
        holds = re.compile(phrase).search
        for at, line in enumerate(lines):
            if allowed[at] and holds(line):
                yield at, at
            elif allowed[at] and at + 1 < len(run) and allowed[at + 1]:
                here, there = run[at].line, run[at + 1].line
                one_speaker = here and there and here.label == there.label
                if one_speaker and holds(line + lines[at + 1]) and not holds(lines[at + 1]):
                    yield at, at + 1


def _strength(entry: Entry, count: int) -> float:
    """BM25's share for a term that an entry has so often. Speech always beats a tool's text."""
    if entry.is_tool_use:
        return _TOOL_USE
    size = len(entry.text) if entry.line else min(len(entry.text), _LONG_MESSAGE)
    length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * size / _USUAL_LENGTH
    return count * (_SATURATION + 1) / (count + _SATURATION * length)


def _was_in_reach(pick: Pick, stretches: set[int]) -> bool:
    """Whether it was read with these stretches or in their margins, and so has had its turn."""
    entries = [entry for entry, match in pick.entries if match] or [pick.entries[0][0]]
    return all(
        not stretches.isdisjoint(stretches_near(entry, _MARGIN_LINES, _MARGIN_MESSAGES))
        for entry in entries
    )


def _faded(weights: list[float]) -> list[float]:
    """Add to each weight those before it, which count for less with each step."""
    total = 0.0
    return [total := total * _FADING + weight for weight in weights]


def _occurrences(text: str, needle: str, line_ends: list[int]) -> Iterator[int]:
    """Give the index of the line for each occurrence of a word."""
    found = text.find(needle)
    while found >= 0:
        yield bisect_right(line_ends, found)
        found = text.find(needle, found + 1)


def _pattern_of(phrase: Sequence[str]) -> str:
    words = [
        " *".join(each) if is_unspaced(each) else f"(?<= ){re.escape(each)}(?= )" for each in phrase
    ]
    return " *".join(words)
