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
nearly as well as the best is ranked right after the best. So is the best line with the question's
rarest word, which a long discussion of the other words would push off the page.

Scoring every line that way would take seconds in a large vault, so there are two steps:

1. `ranked_chunks` ranks whole chunks (32 lines, or one message) from the index, by the sum of the
   weights of the terms that they have. An annotation, which is a title or a summary, adds to that.
2. `Ranking.pool` reads the best chunks, called a *pool*, and scores their lines. Each result is a
   *pick*. Once a pool's picks have all been shown, the next chunks make the next pool.

The ranking is computed again for each page of results. To keep the order stable, it ignores
whatever was added after the first page: see `Scope.sizes` and `Scope.last_number`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from heapq import nlargest
from itertools import accumulate, islice
from operator import attrgetter
from typing import NamedTuple

from attrs import frozen

from hemory._chats.messages import SPEAKING, TOOL, tool_names
from hemory._search.matches import Annotations, Counts, Matcher
from hemory._search.question import Question
from hemory._search.terms import WEAK, Term
from hemory._search.word_index import (
    ANNOTATION_BIT,
    BY_TOOL,
    BY_USER,
    CHAT_BIT,
    Entry,
    chunk_of,
    chunk_of_entry,
    chunks_near,
    is_chat,
    positions_of,
    read_around,
    transcript_of,
    words_of_lines,
)
from hemory._search.words import plain
from hemory._storage.lines import Selection
from hemory._storage.protocols import NO_LIMIT, VaultReader, WordIndex

# The first step: ranking whole chunks.

# Factors on the scores of a named speaker's lines, a tool's call or result, and a user's message.
NAMED_SPEAKER, TOOL_USE, USER = 2.0, 0.3, 2.0
MOST_CHUNKS_READ = 128  # for one page
_MOST_LINES_LOOKED_UP = 20_000  # terms are looked up, rarest first, up to this many matching lines
_NEIGHBOUR = 0.25  # the share of its weight that a chunk gives to the one before and the one after
_RANKED_CLOSELY = 500  # the best chunks, for which neighbours, speakers and dates count too
# Of the chunks with at least this share of the best one's weight, the four newest are read first.
_CHUNK_NEARLY_AS_GOOD, _NEWEST = 0.7, 4


@frozen
class Scope:
    """Which lines may be shown, and which the question favours. `find_passages` builds it."""

    allowed_among: Callable[[Collection[int]], Iterable[int]]  # keeps the chunks that filters allow
    allows: Callable[[Entry], bool] | None  # None if every line of those chunks is allowed
    selection: Selection | None  # covers all allowed speech. None if the filters exclude speech
    roles: frozenset[str]  # of the parts of chats that are allowed, or empty for all
    named_voices: Collection[int]  # speaker ids (`line.voice`) of the people in the question
    on_named_date: Callable[[int], bool] | None  # tests a time, if the question names a date
    favoured: Mapping[int, int]  # by transcript: how many of the named people and dates it has
    # Set if the question names only people or a time: some chunks with those speakers or from
    # that time, and a test of whether an entry (a line or a message) is by them or from then.
    browsed: tuple[Sequence[int], Callable[[Entry], bool]] | None
    sizes: Mapping[int, int]  # for transcripts that have grown since the first page, the size then
    last_number: int  # the highest number that any record had at the first page


class Ranked(NamedTuple):
    chunks: list[int]  # in the order in which to read them
    tags: Mapping[int, int]  # by chunk with a term. For a message: `BY_USER`, `BY_TOOL` or 0
    annotations: Annotations


def ranked_chunks(
    reader: VaultReader, index: WordIndex, question: Question, matcher: Matcher, scope: Scope
) -> Ranked:
    """Rank chunks by the terms that they, their neighbours and their annotations have."""
    rarest = matcher.terms[::-1]
    totals = accumulate(term.lines for term in rarest)
    affordable = sum(total <= _MOST_LINES_LOOKED_UP for total in totals)
    weights: defaultdict[int, float] = defaultdict(float)
    quoting = _with_quotations(reader, index, question, matcher, scope, weights)
    if scope.browsed:
        browsed_chunks, _ = scope.browsed
        weights.update(dict.fromkeys(browsed_chunks, 1.0))
    ranked: list[int] = []
    tags: dict[int, int] = {}
    # The commoner terms are needed only if the filters leave nothing that has the rarer ones.
    for chosen in [rarest[:affordable], *([each] for each in rarest[affordable:])]:
        for term, (sure, weak) in zip(chosen, _holding(reader, index, chosen, scope), strict=True):
            for chunks, weight in (sure, term.weight), (weak.keys() - sure, term.weight * WEAK):
                for chunk in chunks:
                    weights[chunk] += weight
            tags |= sure
            tags |= weak
        # The sorts that follow are stable, so the later of two equal chunks stays first.
        ranked = sorted(scope.allowed_among(weights if quoting is None else quoting), reverse=True)
        if ranked or quoting is not None:
            break
    of_annotations = {chunk: weights[chunk] for chunk in ranked if chunk & ANNOTATION_BIT}
    annotations = Annotations(reader, matcher, of_annotations, scope.last_number)
    if annotations.found:
        ranked = annotations.raise_chunks(ranked, weights)
    if scope.roles:
        _favour_roles(index, scope.roles, weights, tags)
    else:
        for chunk, flags in tags.items():
            if chunk & CHAT_BIT and flags:
                weights[chunk] *= TOOL_USE if flags == BY_TOOL else USER
    return Ranked(_in_reading_order(ranked, weights, scope.favoured), tags, annotations)


def _in_reading_order(
    chunks: list[int], weights: defaultdict[int, float], favoured: Mapping[int, int]
) -> list[int]:
    """Sort chunks by weight, and then the best of them again, by neighbours, speakers and dates."""
    ranked = sorted(chunks, key=lambda chunk: weights[chunk], reverse=True)
    best = ranked[:_RANKED_CLOSELY]
    if favoured:
        rest = (each for each in ranked[_RANKED_CLOSELY:] if transcript_of(each) in favoured)
        best += islice(rest, _RANKED_CLOSELY)
    scores = {}
    for chunk in best:
        neighbours = weights.get(chunk - 1, 0) + weights.get(chunk + 1, 0)
        favour = NAMED_SPEAKER ** favoured.get(transcript_of(chunk), 0)
        scores[chunk] = (weights[chunk] + _NEIGHBOUR * neighbours) * favour
    best.sort(key=lambda chunk: scores[chunk], reverse=True)
    good = (each for each in best if scores[each] >= _CHUNK_NEARLY_AS_GOOD * scores[best[0]])
    first = dict.fromkeys([*nlargest(_NEWEST, good), *best])
    return [*first, *[chunk for chunk in ranked if chunk not in first]]


def _favour_roles(
    index: WordIndex, roles: Set[str], weights: dict[int, float], tags: Mapping[int, int]
) -> None:
    """Put last the messages whose flags suggest that they have none of the wanted roles.

    They are not dropped, because a message may have parts of several roles. If a role is a tool's
    name, a message with that name keeps its weight, as does the next, which may hold the result.
    """
    names = [word for name in tool_names(roles) for word in plain(name).split()[-1:]]
    (calls,) = index.chunks_with([names]) if names else [{}]
    likely = {
        BY_USER: "user" in roles,
        BY_TOOL: TOOL in roles,
        0: bool(roles & SPEAKING - {"user"}),
    }
    for chunk, flags in tags.items():
        if chunk & CHAT_BIT and not (likely[flags] or chunk in calls or chunk - 1 in calls):
            weights[chunk] /= 100


def _holding(
    reader: VaultReader, index: WordIndex, terms: Sequence[Term], scope: Scope
) -> list[tuple[Mapping[int, int], Mapping[int, int]]]:
    """For each term, give the chunks that have a sure form of it, and those with a weak form.

    A form is an indexed word that matches the term. A weak one may match only by chance.
    """
    choices = []
    for term in terms:
        choices.append({form for form, share in term.forms.items() if share >= 1})
        choices.append({form for form, share in term.forms.items() if share < 1})
    found = _chunks_with(reader, index, choices, scope.sizes)
    return list(zip(found[::2], found[1::2], strict=True))


def _chunks_with(
    reader: VaultReader,
    index: WordIndex,
    choices: Sequence[Collection[str]],
    sizes: Mapping[int, int],
) -> Sequence[Mapping[int, int]]:
    """Give `index.chunks_with(choices)` as it was when some transcripts had only these `sizes`.

    A chunk that has grown since is read, to see whether its older lines have the words.
    """
    found = index.chunks_with(choices)
    if not sizes:
        return found
    grown = {
        chunk
        for chunk in set[int]().union(*found)
        if not chunk & ANNOTATION_BIT
        and positions_of(chunk).stop > sizes.get(transcript_of(chunk), NO_LIMIT)
    }
    partly_old = [each for each in grown if positions_of(each).start < sizes[transcript_of(each)]]
    words = {
        chunk_of_entry(run[0]): set[str]().union(
            *words_of_lines("\n".join(entry.text for entry in run))
        )
        for run in read_around(reader, partly_old, sizes=sizes)
    }
    return [
        {
            each: tag
            for each, tag in chunks.items()
            if each not in grown or not words.get(each, set()).isdisjoint(choice)
        }
        for choice, chunks in zip(choices, found, strict=True)
    ]


def _with_quotations(
    reader: VaultReader,
    index: WordIndex,
    question: Question,
    matcher: Matcher,
    scope: Scope,
    weights: defaultdict[int, float],
) -> set[int] | None:
    """Find the chunks that, with their neighbours, have every quoted word. None if none is quoted.

    If those are too many to read, add to the `weights` of some that have the very phrase.
    """
    if not question.quotations:
        return None
    choices = [words for each in question.quotations for words in each.index_words(index)]
    found = map(set, _chunks_with(reader, index, choices, scope.sizes))
    kept, *others = sorted(found, key=len)
    for holding in others:
        kept -= {each for each in kept - holding if holding.isdisjoint((each - 1, each + 1))}
    longest = max(question.quotations, key=lambda each: len(each.words))
    phrase = " ".join(longest.words)
    if len(kept) > MOST_CHUNKS_READ and " " in phrase and scope.selection:
        # The index does not know word order, so scan the text for the phrase itself.
        for line in reader.scan(scope.selection, [phrase], True, MOST_CHUNKS_READ // 4):
            weights[chunk_of(line)] += sum(term.weight for term in matcher.terms)
    return kept


# The second step: scoring the lines of a pool.

# A pool holds 32 chunks of speech, or 48 messages, or 12 tool messages, which rarely rank high.
_POOL, _COST_OF_SPEECH, _COST_OF_MESSAGE, _COST_OF_TOOL_USE = 96, 3, 2, 8
_LARGE_POOL = 4 * _POOL  # for when filters or quotations leave too little for a page
_MARGIN_LINES, _MARGIN_MESSAGES = 4, 1  # read on each side of a chunk
_SATURATION, _LENGTH_EFFECT = 2.0, 0.35  # BM25's k1 and b
_USUAL_LINE, _USUAL_MESSAGE = 150, 300  # code points, which stand for BM25's average length
# The shares of a match's weight that the entries around it get. The match is in the middle.
_NEAR_LINES = [0.75 ** abs(step) for step in range(-3, 4)]
_NEAR_MESSAGES = [0.3, 1.0, 0.3]
_AROUND, _FADING = 0.13, 0.94  # the share of every match around a line, and its decay per line
_BESIDE = 0.75  # the factor on coverage for a term that is only in a neighbour or an annotation
_NAMED_DATE = 3.0  # the factor for what was said on a date that the question names
_TOGETHER = 1.25  # the factor for each further named person, or date, that a recording has
_WORTH_SHOWING = 0.2  # of the best score, for a line that is not next to a match
_PICK_NEARLY_AS_GOOD = 0.8  # of the best score, for the newest pick to be raised
_QUOTATIONS_WITHIN = 6  # lines, in which all of a question's quotations must lie
_SHORT_ANSWER = 60  # code points


class Pick(NamedTuple):
    """Entries that are shown together or not at all, each with its weightiest term, if any.

    The score orders picks. The coverage says how much of the question a pick answers, whatever
    its length or speaker, so the tools use that to tell when the matches have become weak.
    """

    score: float
    entries: list[tuple[Entry, Term | None]]
    coverage: float  # the weights of the terms that are in it or beside it
    is_quotation: bool = False

    @property
    def last(self) -> Entry:
        return self.entries[-1][0]

    @property
    def key(self) -> tuple[int, int, int]:
        """Its sort key, highest for the best. Of equals, a later transcript's earlier line wins."""
        return round(self.score * 1024), self.last.transcript, -self.last.position


class _Scored(NamedTuple):
    """A run of consecutive entries. The other lists have an item for each entry."""

    run: list[Entry]  # with long messages cut down to excerpts
    allowed: list[bool]
    scores: list[float]
    coverage: list[float]
    matches: list[Term | None]  # the entry's weightiest term


class Ranking:
    """The ranking for one page. Making it ranks the `chunks`, and `pool` then scores lines."""

    def __init__(
        self,
        reader: VaultReader,
        index: WordIndex,
        question: Question,
        terms: Sequence[Term],
        scope: Scope,
    ) -> None:
        self._reader, self._scope = reader, scope
        self.matcher = Matcher(question, terms)
        self.chunks, self._tags, self.annotations = ranked_chunks(
            reader, index, question, self.matcher, scope
        )

    def pool(self, start: int, page_chars: int) -> tuple[list[Pick], int]:
        """Score the pool that begins at `self.chunks[start]`.

        Return its picks, the best first, and the index at which the next pool begins. If the picks
        would not fill a page of `page_chars`, a larger pool is taken instead.
        """
        earlier, stop = set(self.chunks[:start]), start
        for room in _POOL, _LARGE_POOL:
            costs = map(self._cost_of, self.chunks[start : start + room])
            stop = start + sum(total <= room for total in accumulate(costs))
            chunks, sizes = self.chunks[start:stop], self._scope.sizes
            margins = _MARGIN_LINES, _MARGIN_MESSAGES
            runs = read_around(self._reader, chunks, *margins, sizes, self._scope.roles)
            picks = self._picks(runs)
            if earlier:
                picks = [pick for pick in picks if not _was_in_reach(pick, earlier)]
            lengths = accumulate(len(entry.text) for pick in picks for entry, _ in pick.entries)
            if any(length >= page_chars for length in lengths) or stop >= len(self.chunks):
                break
        picks.sort(key=attrgetter("key"), reverse=True)
        if picks and start == 0:
            picks = _with_two_raised(picks)
        return picks, stop

    def _cost_of(self, chunk: int) -> int:
        if not is_chat(chunk):
            return _COST_OF_SPEECH
        rarely_wins = self._tags.get(chunk, 0) & BY_TOOL and not self._scope.roles
        return _COST_OF_TOOL_USE if rarely_wins else _COST_OF_MESSAGE

    def _picks(self, runs: list[list[Entry]]) -> list[Pick]:
        """Score the runs, and make a pick of each entry that is worth showing."""
        scored = [self._score(*self._counted(run)) for run in runs]
        enough = _WORTH_SHOWING * max((max(each.scores) for each in scored), default=0)
        picks: list[Pick] = []
        for whole, each in zip(runs, scored, strict=True):
            if self.matcher.quotations and not any(map(self.annotations.quote, whole)):
                picks += self._quoting(whole, each)
                continue
            run, allowed, scores, coverage, matches = each
            padded = [None, *matches, None]  # so entry `at` is `padded[at + 1]`
            for at, (entry, score) in enumerate(zip(run, scores, strict=True)):
                is_worth = score >= enough or padded[at] or padded[at + 1] or padded[at + 2]
                if is_worth and score and allowed[at] and entry.text:
                    entries = [(entry, matches[at])]
                    if at and allowed[at - 1] and _is_short_answer(entry, run[at - 1]):
                        entries.insert(0, (run[at - 1], matches[at - 1]))
                    picks.append(Pick(score, entries, coverage[at]))
        return picks

    def _counted(self, run: list[Entry]) -> tuple[list[Entry], list[Counts]]:
        """Give the entries as they would be shown, and the counts of each term in them."""
        if run[0].line:
            return run, self.matcher.counts_in([entry.text for entry in run])
        # The index has told which messages have any term, and the others need no search.
        has_term = [chunk_of_entry(entry) in self._tags for entry in run]
        run = list(map(self.matcher.excerpt, run, has_term))
        texts = [entry.text if has else "" for entry, has in zip(run, has_term, strict=True)]
        return run, self.matcher.counts_in(texts)

    def _score(self, run: list[Entry], counted: list[Counts]) -> _Scored:
        """Score each entry of a run, as the module's docstring describes."""
        size, allows, is_speech = len(run), self._scope.allows, bool(run[0].line)
        allowed = list(map(allows, run)) if allows else [True] * size
        shares = _NEAR_LINES if is_speech else _NEAR_MESSAGES
        scores, coverage = [0.0] * size, [0.0] * size
        own = [0.0] * size  # the weights of each entry's own matches
        matches: list[Term | None] = [None] * size
        gains = self.annotations.shares(run, allowed, set[int]().union(*counted))
        # The weightiest term comes last, and so is the one that stays in `matches`.
        for term, counts in zip(self.matcher.terms, counted, strict=True):
            gained = gains.get(term.word, {})  # from annotations
            if not (counts or gained):
                continue
            near = {at: term.weight * share for at, share in gained.items()}  # the best one nearby
            for at, count in counts.items():
                if allowed[at]:
                    weight = term.weight * _strength(run[at], count)
                    matches[at] = term
                    own[at] += weight
                    for other, share in enumerate(shares, at - len(shares) // 2):
                        if weight * share > near.get(other, 0):
                            near[other] = weight * share
            for at, weight in near.items():
                if 0 <= at < size:
                    scores[at] += weight
                    if at in counts:
                        coverage[at] += term.weight
                    elif at - 1 in counts or at + 1 in counts or at in gained:
                        coverage[at] += term.weight * _BESIDE
        if is_speech:
            # Both of these include a line's own weight, which must count only once.
            earlier, later = _faded(own), _faded(own[::-1])[::-1]
            scores = [
                score + _AROUND * (before + after - here)
                for score, before, after, here in zip(scores, earlier, later, own, strict=True)
            ]
        if self._scope.browsed:
            # The question has no subject, so favour long lines of the people or time it names.
            _, is_browsed = self._scope.browsed
            for at, entry in enumerate(run):
                if is_browsed(entry):
                    scores[at] += min(1, len(entry.text) / _USUAL_LINE)
                    coverage[at] += 1
        self._favour(run, scores)
        return _Scored(run, allowed, scores, coverage, matches)

    def _favour(self, run: list[Entry], scores: list[float]) -> None:
        """Multiply the scores of the user's messages, and of the named speakers and dates."""
        if not run[0].line:
            for at, entry in enumerate(run):
                if entry.role == "user" and not entry.is_tool_use:
                    scores[at] *= USER
        elif voices := self._scope.named_voices:
            further = self._scope.favoured.get(run[0].transcript, 1) - 1
            named = NAMED_SPEAKER * _TOGETHER**further
            for at, entry in enumerate(run):
                if entry.line and entry.line.voice in voices:
                    scores[at] *= named
        if on_named_date := self._scope.on_named_date:
            for at, entry in enumerate(run):
                if entry.ms is not None and on_named_date(entry.ms):
                    scores[at] *= _NAMED_DATE

    def _quoting(self, whole: list[Entry], scored: _Scored) -> Iterator[Pick]:
        """Pick the shortest spans that have every quotation, with a line more on each side.

        Quotations are sought in the `whole` entries, since an excerpt may have cut through one.
        """
        run, allowed, scores, coverage, matches = scored
        found = self.matcher.quotations_in(whole, allowed)
        for first in sorted({span.start for spans in found for span in spans}):
            # Where each quotation's next occurrence ends.
            stops = [next((s.stop for s in spans if s.start >= first), NO_LIMIT) for spans in found]
            stop = max(stops)
            if stop - first <= _QUOTATIONS_WITHIN:
                span = range(max(0, first - 1), min(len(run), stop + 1))
                shown = [(run[at], matches[at]) for at in span if allowed[at] and run[at].text]
                yield Pick(
                    max(scores[span.start : span.stop]), shown, max(coverage[first:stop]), True
                )


def _strength(entry: Entry, count: float) -> float:
    """Give BM25's factor for a term that is `count` times in an entry: 1 for once in a usual line.

    In a tool's call or result it stays below `TOOL_USE`, so that repetition cannot make a log win.
    """
    if entry.is_tool_use:
        return TOOL_USE * count / (count + 0.5)
    usual = _USUAL_LINE if entry.line else _USUAL_MESSAGE
    length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(entry.text) / usual
    return count * (_SATURATION + 1) / (count + _SATURATION * length)


def _is_short_answer(entry: Entry, before: Entry) -> bool:
    """Whether the entry is a reply like "Yes, Friday", which needs the question `before` it."""
    if len(entry.text) > _SHORT_ANSWER or not before.text.rstrip("…").endswith(("?", "？", "؟")):
        return False
    speakers = {each.line.label if each.line else each.role for each in (entry, before)}
    return len(speakers) > 1 or None in speakers


def _with_two_raised(picks: list[Pick]) -> list[Pick]:
    """Put the newest good pick, and the best one with the rarest term, right after the best."""
    best = picks[0].score
    matching, term_weights = [], []  # the picks whose last entry has a term, and its weight
    for pick in picks:
        _, term = pick.entries[-1]
        if term:
            matching.append(pick)
            term_weights.append(term.weight)
    good = [pick for pick in matching if pick.score >= _PICK_NEARLY_AS_GOOD * best]
    newest = max(
        good, key=lambda p: (p.last.ms or 0, p.last.transcript, p.last.position), default=None
    )
    rarest = matching[term_weights.index(max(term_weights))] if matching else None
    others, raised = [], []
    for pick in picks[1:]:
        if pick is newest or pick is rarest:
            raised.append(pick._replace(score=best + 0.01))
        else:
            others.append(pick)
    raised.sort(key=attrgetter("key"), reverse=True)
    # The best goes up too, so that the two are above any that tie with it.
    return [picks[0]._replace(score=best + 0.02), *raised, *others]


def _was_in_reach(pick: Pick, chunks: set[int]) -> bool:
    """Whether the earlier pools' `chunks`, with their margins, already covered this pick."""
    entries = [entry for entry, match in pick.entries if match] or [pick.entries[0][0]]
    return all(
        not chunks.isdisjoint(chunks_near(entry, _MARGIN_LINES, _MARGIN_MESSAGES))
        for entry in entries
    )


def _faded(weights: list[float]) -> list[float]:
    """Give the running sum of the weights, in which earlier ones fade by `_FADING` at each step."""
    sums, total = [], 0.0
    for weight in weights:
        total = total * _FADING + weight
        sums.append(total)
    return sums
