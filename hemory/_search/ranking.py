"""Ranking the lines of a vault for a question.

The *question* is the search query, and its words are *terms*. The line with the answer often has
few of the terms, because they were said in the lines around it. So each line gets a BM25 weight for
each term, and passes shares of that on to its neighbours. A line then scores

- for each term, the best weight nearby. That falls by a quarter with each line, and far faster
  with each message, since a message says more by itself;
- a little for every match around it, fading slowly, which favours a long discussion over an aside;
- more if the question names its speaker or its date, or if the user wrote it, since people ask
  mostly about their own facts. A tool's call or result counts for less.

For example, take the question "remote battery", where `remote` weighs 2 and the rarer `battery` 4:

                                 remote    battery    sum
    Now, about the remote.       2         3          5
    Which battery does it take?  1.5       4          5.5
    Two of the small ones.       1.1       3          4.1

The last line has neither word, yet scores well. (Length and the slow fading are left out here.)

A long message is scored and shown as its best pieces. Facts change, so the newest line that scores
nearly as well as the best is ranked right after the best. So are the best lines with the question's
rarest word and its rarest name, which a long discussion of the other words would push off the page.

Scoring every line that way would take seconds in a large vault. So `chunk_ranking` first orders
whole *chunks* (32 lines, or one message). `Ranking.pool` then takes the best chunks, called a
*pool*, and scores their lines. Each result is a *pick*. Once a pool's picks have all been shown,
the next chunks make the next pool.

The ranking is computed again for each page of results. To keep the order stable, it ignores
whatever was added after the first page: see `Scope.sizes` and `Scope.last_number`.
"""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import accumulate, islice, takewhile
from operator import itemgetter
from typing import NamedTuple

from hemory._index.chunks import chunk_at
from hemory._index.documents import BY_TOOL, SPEECH
from hemory._index.word_index import WordIndex
from hemory._search.chunk_ranking import Browsed, ChunkRanking, Scope
from hemory._search.entries import Entry, MessageFetcher
from hemory._search.matches import Matcher
from hemory._search.question import Question
from hemory._search.runs import (
    MARGIN_LINES,
    MARGIN_MESSAGES,
    SHORT_ANSWER,
    USUAL_LINE,
    Run,
    runs_around,
)
from hemory._search.terms import Term
from hemory._storage.protocols import NO_LIMIT, VaultReader

# A pool holds 16 chunks of speech, or 48 messages, or 12 tool messages, which rarely rank high.
_POOL, _COST_OF_SPEECH, _COST_OF_MESSAGE, _COST_OF_TOOL_USE = 96, 6, 2, 8
_LARGER = 3, 8  # times that, for when a pool leaves too little for a page
_ROW_EXTRA = 20  # code points that a row has besides its text, at least
# The shares of a match's weight that the entries around it get, by their distance from it.
_NEAR_LINES = [(step, 0.75 ** abs(step)) for step in range(-3, 4)]
_NEAR_MESSAGES = [(-1, 0.3), (0, 1.0), (1, 0.3)]
_AROUND, _FADING = 0.13, 0.94  # the share of every match around a line, and its decay per line
_BESIDE = 0.75  # the factor on coverage for a term that is only in a neighbour or an annotation
_WORTH_SHOWING = 0.2  # of the best score, for a line that is not next to a match
_NEARLY_AS_GOOD = 0.8  # of the best score, for the newest pick to be raised
_SAMPLE, _SAMPLE_SHARE = 3, 0.4  # a named meeting's longest lines get 0.4 of the top term's weight
_QUOTATIONS_WITHIN = 6  # lines, in which all of a question's quotations must lie
_STEPS = 1024  # steps in a score of 1. A cursor carries a score as a whole number of steps
_KEY = itemgetter(0, 1, 2)  # `Pick.key`, in less time


class _Scored(NamedTuple):
    """A run of consecutive entries (lines or messages). The lists have an item for each entry."""

    run: Run
    scores: list[float]
    coverage: list[float]
    matches: list[Term | None]  # the entry's weightiest term


class Pick(NamedTuple):
    """An entry with any context that it needs, which are shown together or not at all.

    Picks compare by their first three fields, the `key`. Of two with one score, a later
    transcript's earlier line is the higher. The coverage says how much of the question a pick
    answers, whatever its length or speaker, so the tools use that to tell when matches are weak.
    """

    steps: int  # its score
    transcript: int
    minus_position: int
    coverage: float  # the weights of the terms that are in it or beside it
    at: int  # the index of its last entry in the run
    scored: _Scored
    quoted: Sequence[int] = ()  # for a quotation, the indexes of all its entries

    @property
    def key(self) -> tuple[int, int, int]:
        return self[:3]

    @property
    def score(self) -> float:
        return self.steps / _STEPS

    def with_score(self, score: float) -> "Pick":
        return self._replace(steps=round(score * _STEPS))

    @property
    def term(self) -> Term | None:
        """The weightiest term of its last entry, if that has any."""
        return self.scored.matches[self.at]

    @property
    def least_length(self) -> float:
        """How many code points its last entry's text has at least. This reads nothing."""
        return self.scored.run.least_length(self.at)

    def essential(self) -> list[tuple[int, int]]:
        """Give the transcript and position of each entry that is more than context."""
        run, _, _, matches = self.scored
        if self.quoted and (matching := [at for at in self.quoted if matches[at]]):
            return [(self.transcript, run.positions[at]) for at in matching]
        return [(self.transcript, -self.minus_position)]

    def chunks_near_matches(self, *, with_margins: bool) -> list[set[int]]:
        """For each of its entries, give the chunks that have it, or also those whose margins do.

        Of a quotation's entries, only those with a term count.
        """
        run, _, _, matches = self.scored
        margin = MARGIN_MESSAGES if run.is_chat else MARGIN_LINES
        steps = (-margin, 0, margin) if with_margins else (0,)
        return [
            {
                chunk_at(run.transcript, max(0, run.positions[at] + step), is_chat=run.is_chat)
                for step in steps
            }
            for at in [at for at in self.quoted if matches[at]] or [self.at]
        ]

    def entries(self) -> list[tuple[Entry, Term | None]]:
        """Read its entries, each with its weightiest term.

        A short reply brings its question, and a user's request the answer after its tool calls.
        """
        (run, _, _, matches), at = self.scored, self.at
        if self.quoted:
            return [(run.shown(each), matches[each]) for each in self.quoted]
        entry = run.shown(at)
        if matches[at] and (answer := run.answer_to(at)):
            return [(entry, matches[at]), (answer, None)]
        if len(entry.text) <= SHORT_ANSWER and at and run.may_ask(at - 1):
            before = run.shown(at - 1)
            if _is_question_to(before, entry):
                return [(before, matches[at - 1]), (entry, matches[at])]
        return [(entry, matches[at])] if entry.text else []


class Pool(NamedTuple):
    picks: list[Pick]  # the best first
    start: int  # the index, among the ranked chunks, at which it begins
    stop: int
    is_last: bool


class Ranking:
    """The ranking for one page. Making it ranks the chunks, and `pool` then scores lines."""

    def __init__(
        self,
        reader: VaultReader,
        index: WordIndex,
        question: Question,
        terms: Sequence[Term],
        scope: Scope,
    ) -> None:
        self._reader, self._table, self._scope = reader, index.table, scope
        self.matcher = Matcher(question, terms)
        self._chunks = ChunkRanking(reader, index, self.matcher, scope)
        self.annotations = self._chunks.annotations

    def pool(self, start: int, page_chars: int) -> Pool:
        """Score the pool that begins at that index among the ranked chunks.

        If the picks would not fill a page of `page_chars`, a larger pool is taken instead.
        """
        table, chunks = self._table, self._chunks
        fetcher = MessageFetcher(self._reader, self._scope.roles)
        earlier = {table.chunks[slot] for slot in chunks.slots(0, start)}
        for room in _POOL, *(_POOL * factor for factor in _LARGER):
            slots = chunks.slots(start, start + room // _COST_OF_MESSAGE + 1)
            count = sum(total <= room for total in accumulate(map(self._cost_of, slots)))
            runs = runs_around(self._reader, fetcher, chunks, slots[:count])
            picks = self._picks(runs)
            if earlier:
                picks = [pick for pick in picks if not _was_in_reach(pick, earlier)]
            if count == len(slots) or _fill_a_page(picks, page_chars):
                break
        picks.sort(key=_KEY, reverse=True)
        if picks and start == 0:
            picks = _with_some_raised(picks, self.matcher.key_terms)
        fetcher.expect(place for pick in picks for place in pick.scored.run.places_to_read(pick.at))
        return Pool(picks, start, start + count, count == len(slots))

    def _cost_of(self, slot: int) -> int:
        kind = self._table.kinds[slot]
        if kind == SPEECH:
            return _COST_OF_SPEECH
        return _COST_OF_TOOL_USE if kind == BY_TOOL and not self._scope.roles else _COST_OF_MESSAGE

    def _picks(self, runs: list[Run]) -> list[Pick]:
        """Score the runs, and make a pick of each entry that is worth showing."""
        every = list(map(self._score, runs))
        enough = _WORTH_SHOWING * max([max(each.scores) for each in every], default=0)
        picks: list[Pick] = []
        for scored in every:
            run, scores, coverage, matches = scored
            transcript, positions, allowed = run.transcript, run.positions, run.allowed
            if self.matcher.quotations:
                # Under an annotation that has the quotations, an entry need not have them itself.
                allowed = self.annotations.under_quotations(run)
                picks += [pick for pick in self._quoting(scored) if not allowed[pick.at]]
            padded = [None, *matches, None]  # so entry `at` is `padded[at + 1]`
            for at, score in enumerate(scores):
                is_worth = score >= enough or padded[at] or padded[at + 1] or padded[at + 2]
                if is_worth and score and allowed[at]:
                    steps = round(score * _STEPS)
                    picks.append(Pick(steps, transcript, -positions[at], coverage[at], at, scored))
        return picks

    def _score(self, run: Run) -> _Scored:
        """Score each entry of a run, as the module's docstring describes."""
        size, allowed, terms = len(run.positions), run.allowed, self.matcher.terms
        shares = _NEAR_MESSAGES if run.is_chat else _NEAR_LINES
        scores, coverage = [0.0] * size, [0.0] * size
        own = [0.0] * size  # the weights of each entry's own matches
        matches: list[Term | None] = [None] * size
        gains = self.annotations.shares(run)
        # The weightiest term comes last, and so is the one that stays in `matches`.
        for which in sorted(run.counts.keys() | gains.keys()):
            term, counts, gained = terms[which], run.counts.get(which, {}), gains.get(which, {})
            near = {at: term.weight * share for at, share in gained.items()}  # the best one nearby
            for at, count in counts.items():
                if allowed[at]:
                    weight = term.weight * run.strength(at, count)
                    matches[at] = term
                    own[at] += weight
                    for step, share in shares:
                        if weight * share > near.get(at + step, 0):
                            near[at + step] = weight * share
            for at, weight in near.items():
                if 0 <= at < size:
                    scores[at] += weight
                    if at in counts:
                        coverage[at] += term.covers
                    elif at - 1 in counts or at + 1 in counts or at in gained:
                        coverage[at] += term.covers * _BESIDE
        if not run.is_chat:
            # Both of these include a line's own weight, which must count only once.
            earlier, later = _faded(own), _faded(own[::-1])[::-1]
            scores = [
                score + _AROUND * (before + after - here)
                for score, before, after, here in zip(scores, earlier, later, own, strict=True)
            ]
        if self._scope.browsed:
            self._browse(self._scope.browsed, run, scores, coverage)
        for at, factor in run.favours(self._scope):
            scores[at] *= factor
        if time_factor := self._scope.time_factor:
            for at, ms in enumerate(run.times):
                if ms is not None and scores[at]:
                    scores[at] *= time_factor(ms)
        return _Scored(run, scores, coverage, matches)

    def _browse(
        self, browsed: Browsed, run: Run, scores: list[float], coverage: list[float]
    ) -> None:
        """Score the lines of the people and the time that the question names, the longest most."""
        if browsed.is_all:
            for at, length in enumerate(run.lengths):
                if browsed.is_meant(run.shown(at)):
                    scores[at] += min(1, length / USUAL_LINE)
                    coverage[at] += 1
        elif not run.is_chat:
            # The meeting may have the answer in other words, so show a little of it.
            meant = [at for at in range(len(scores)) if browsed.is_meant(run.shown(at))]
            weight = max([term.weight for term in self.matcher.terms], default=1)
            for at in nlargest(_SAMPLE, meant, key=lambda at: run.lengths[at]):
                scores[at] += _SAMPLE_SHARE * weight

    def _quoting(self, scored: _Scored) -> Iterator[Pick]:
        """Pick the shortest spans that have every quotation, with a line more on each side."""
        run, scores, coverage, _ = scored
        size = len(scores)
        found = self.matcher.quotations_in(list(map(run.whole, range(size))), run.allowed)
        for first in sorted({span.start for spans in found for span in spans}):
            # Where each quotation's next occurrence ends.
            stops = [next((s.stop for s in spans if s.start >= first), NO_LIMIT) for spans in found]
            stop = max(stops)
            if stop - first <= _QUOTATIONS_WITHIN:
                span = range(max(0, first - 1), min(size, stop + 1))
                shown = [at for at in span if run.allowed[at] and run.whole(at).text]
                yield Pick(
                    round(max(scores[span.start : span.stop]) * _STEPS),
                    run.transcript,
                    -run.positions[shown[-1]],
                    max(coverage[first:stop]),
                    shown[-1],
                    scored,
                    shown,
                )


def _fill_a_page(picks: list[Pick], page_chars: int) -> bool:
    lengths = (pick.scored.run.lengths[at] for pick in picks for at in pick.quoted or [pick.at])
    return any(total >= page_chars for total in accumulate(n + _ROW_EXTRA for n in lengths))


def _is_question_to(before: Entry, reply: Entry) -> bool:
    """Whether an entry is a question that a short reply after it, like "Yes, Friday", needs."""
    if not before.text.rstrip("…").endswith(("?", "？", "؟")):
        return False
    speakers = {each.line.label if each.line else each.role for each in (reply, before)}
    return len(speakers) > 1 or None in speakers


def _with_some_raised(picks: list[Pick], key_terms: Sequence[int]) -> list[Pick]:
    """Put the newest good pick, and the best one with each key term, right after the best."""
    best = picks[0]
    good = takewhile(lambda pick: pick.steps >= _NEARLY_AS_GOOD * best.steps, picks)
    chosen = nlargest(1, (pick for pick in good if pick.term), key=_time_of)
    for term in key_terms:
        holding = (pick for pick in picks if pick.at in pick.scored.run.counts.get(term, ()))
        chosen += islice(holding, 1)
    keys = {pick.key for pick in chosen} - {best.key}
    raised = {pick.key: pick._replace(steps=best.steps + 1) for pick in chosen if pick.key in keys}
    others = [pick for pick in picks[1:] if _KEY(pick) not in keys]
    # The best goes up too, so that those are above any that tie with it.
    return [best._replace(steps=best.steps + 2), *sorted(raised.values(), key=_KEY)[::-1], *others]


def _time_of(pick: Pick) -> tuple[int, int, int]:
    return pick.scored.run.times[pick.at] or 0, pick.transcript, -pick.minus_position


def _was_in_reach(pick: Pick, chunks: set[int]) -> bool:
    """Whether the earlier pools' `chunks`, with their margins, already covered this pick."""
    reaching = pick.chunks_near_matches(with_margins=True)
    return all(not chunks.isdisjoint(each) for each in reaching)


def _faded(weights: list[float]) -> list[float]:
    """Give the running sum of the weights, in which earlier ones fade by `_FADING` at each step."""
    sums, total = [], 0.0
    for weight in weights:
        total = total * _FADING + weight
        sums.append(total)
    return sums
