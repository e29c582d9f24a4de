"""Ranking the lines of a vault for a question.

A line that answers a question often has few of its words: they were said just before it, in the
question that it answers, or all around it while the subject lasted. So each line gets a BM25 weight
for each term, and passes shares of that on to its neighbours. A line then scores

- for each term, the best weight nearby. That falls by a quarter with each line, and far faster
  with each message, since a message says more by itself;
- a little for every match around it, fading slowly, which favours a long discussion over an aside;
- more if the question names its speaker or its date, or if the user wrote it, since people ask
  mostly about their own facts. A tool's call or result counts for less.

A long message is scored and shown as its best pieces. Facts change, so the newest line that scores
nearly as well as the best is raised to its side. So is the best line with the question's rarest
word, which a long discussion of the others would push off the page.

Scoring every line that way would take seconds in a large vault. So `chunks` first ranks whole
chunks from the index. The lines of the best ones, called a *pool*, are then scored. Once a
pool's lines have all been shown, the next chunks make the next.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from heapq import nlargest
from itertools import accumulate, compress, filterfalse, islice
from operator import attrgetter, itemgetter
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

# The first step of a question: ranking whole chunks, from the word index alone.

NAMED_SPEAKER, TOOL_USE, USER = 2.0, 0.3, 2.0  # how much more or less those count
MOST_CHUNKS_READ = 128  # for one page
_MOST_LINES_LOOKED_UP = 20_000  # commoner terms than fit in this do not help to choose chunks
_NEIGHBOUR = 0.25
_RANKED_CLOSELY = 500  # chunks, for which their neighbours, speakers and dates count too
_NEWEST, _CHUNK_NEARLY_AS_GOOD = (
    4,
    0.7,
)  # chunks that are read first for being the latest good ones


@frozen
class Scope:
    """Which lines may be shown, and which the question favours."""

    allowed_among: Callable[[Collection[int]], Iterable[int]]  # of some chunks
    allows: Callable[[Entry], bool] | None  # None if every line of those chunks is allowed
    selection: Selection | None  # at least the spoken lines that are allowed
    roles: frozenset[str]  # of the parts of chats that are allowed, or empty for all
    named_voices: Collection[int]
    on_named_date: Callable[[int], bool] | None
    favoured: Mapping[int, int]  # by transcript: how many of the named people and dates it has
    # If the question names only people or a time: some chunks of theirs, and a test for a line.
    browsed: tuple[Sequence[int], Callable[[Entry], bool]] | None
    sizes: Mapping[int, int]  # at the first page, of the transcripts that have grown since
    last_number: int  # at the first page


class Ranked(NamedTuple):
    chunks: list[int]
    traits: Mapping[int, int]  # of each message that has a term
    headings: Annotations


def ranked_chunks(
    reader: VaultReader, index: WordIndex, question: Question, matcher: Matcher, scope: Scope
) -> Ranked:
    """Rank chunks by the terms that they, their neighbours and their headings hold."""
    rarest = matcher.terms[::-1]
    totals = accumulate(term.lines for term in rarest)
    affordable = sum(total <= _MOST_LINES_LOOKED_UP for total in totals)
    own: defaultdict[int, float] = defaultdict(float)
    quoting = _with_quotations(reader, index, question, matcher, scope, own)
    own.update(dict.fromkeys(scope.browsed[0], 1.0) if scope.browsed else ())
    ranked: list[int] = []
    traits: dict[int, int] = {}
    # The commoner terms are needed only if the filters leave nothing that has the rarer ones.
    for chosen in [rarest[:affordable], *([each] for each in rarest[affordable:])]:
        for term, (sure, weak) in zip(chosen, _holding(reader, index, chosen, scope), strict=True):
            for chunks, weight in (sure, term.weight), (weak.keys() - sure, term.weight * WEAK):
                for chunk in chunks:
                    own[chunk] += weight
            traits |= sure
            traits |= weak
        # The later of two equal chunks comes first.
        ranked = sorted(scope.allowed_among(own if quoting is None else quoting), reverse=True)
        if ranked or quoting is not None:
            break
    headings = Annotations(
        reader,
        matcher,
        {at: own[at] for at in filter(ANNOTATION_BIT.__and__, ranked)},
        scope.last_number,
    )
    if headings.found:
        ranked = headings.raise_chunks(ranked, own)
    if scope.roles:
        _favour_roles(index, scope.roles, own, traits)
    else:
        for chunk in filter(CHAT_BIT.__and__, compress(traits, traits.values())):
            own[chunk] *= TOOL_USE if traits[chunk] == BY_TOOL else USER

    score_of, favoured = own.get, scope.favoured
    ranked.sort(key=own.__getitem__, reverse=True)
    best = ranked[:_RANKED_CLOSELY]
    if favoured:
        rest = (each for each in ranked[_RANKED_CLOSELY:] if transcript_of(each) in favoured)
        best += islice(rest, _RANKED_CLOSELY)
    closely = {
        each: (own[each] + _NEIGHBOUR * (score_of(each - 1, 0) + score_of(each + 1, 0)))
        * NAMED_SPEAKER ** favoured.get(transcript_of(each), 0)
        for each in best
    }
    best.sort(key=closely.__getitem__, reverse=True)
    good = (each for each in best if closely[each] >= _CHUNK_NEARLY_AS_GOOD * closely[best[0]])
    first = dict.fromkeys([*nlargest(_NEWEST, good), *best])
    return Ranked([*first, *filterfalse(first.__contains__, ranked)], traits, headings)


def _favour_roles(
    index: WordIndex, roles: Set[str], own: dict[int, float], traits: Mapping[int, int]
) -> None:
    """A message may have parts of several roles, so the unlikely ones are only put last."""
    names = [word for name in tool_names(roles) for word in plain(name).split()[-1:]]
    (calls,) = index.chunks_with([names]) if names else [{}]
    likely = {
        BY_USER: "user" in roles,
        BY_TOOL: TOOL in roles,
        0: bool(roles & SPEAKING - {"user"}),
    }
    for chunk in filter(CHAT_BIT.__and__, traits):
        if not (likely[traits[chunk]] or chunk in calls or chunk - 1 in calls):
            own[chunk] /= 100


def _holding(
    reader: VaultReader, index: WordIndex, terms: Sequence[Term], scope: Scope
) -> list[tuple[Mapping[int, int], Mapping[int, int]]]:
    """Give the chunks that hold each term, and those that hold a weak form of it."""
    choices = [
        {form for form, share in term.forms.items() if (share < 1) == is_weak}
        for term in terms
        for is_weak in (False, True)
    ]
    found = _chunks_with(reader, index, choices, scope.sizes)
    return list(zip(found[::2], found[1::2], strict=True))


def _chunks_with(
    reader: VaultReader,
    index: WordIndex,
    choices: Sequence[Collection[str]],
    sizes: Mapping[int, int],
) -> Sequence[Mapping[int, int]]:
    """Ask the index, and leave out what it has from lines that came after the first page."""
    found = index.chunks_with(choices)
    if not sizes:
        return found
    grown = {
        chunk
        for chunk in filterfalse(ANNOTATION_BIT.__and__, set[int]().union(*found))
        if positions_of(chunk).stop > sizes.get(transcript_of(chunk), NO_LIMIT)
    }
    partly_old = [each for each in grown if positions_of(each).start < sizes[transcript_of(each)]]
    words = {
        chunks_near(run[0], 0, 0)[0]: set[str]().union(
            *words_of_lines("\n".join(entry.text for entry in run))
        )
        for run in read_around(reader, partly_old, sizes=sizes)
    }
    return [
        {
            each: traits
            for each, traits in chunks.items()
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
    own: defaultdict[int, float],
) -> set[int] | None:
    """Find the chunks that, with their neighbours, have every quoted word."""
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
        # Its words are common, so a search for the substring has to say where they come together.
        for line in reader.scan(scope.selection, [phrase], True, MOST_CHUNKS_READ // 4):
            own[chunk_of(line)] += sum(term.weight for term in matcher.terms)
    return kept


# A pool has 32 chunks of speech or 48 messages, and fewer of a tool's, which rarely win.
_POOL, _COST_OF_SPEECH, _COST_OF_MESSAGE, _COST_OF_TOOL_USE = 96, 3, 2, 8
_LARGE_POOL = 4 * _POOL  # for when filters or quotations leave too little for a page
_MARGIN_LINES, _MARGIN_MESSAGES = 4, 1
_SATURATION, _LENGTH_EFFECT = 2.0, 0.35  # BM25's k1 and b
_USUAL_LINE, _USUAL_MESSAGE = 150, 300  # code points
_NEAR_LINES = [0.75 ** abs(step) for step in range(-3, 4)]
_NEAR_MESSAGES = [0.3, 1.0, 0.3]
_AROUND, _FADING = 0.13, 0.94
_BESIDE = 0.75  # of its weight, for the coverage of a term in the next line
_NAMED_DATE = 3.0
_TOGETHER = 1.25  # for each further named person, or date, that a recording has
_WORTH_SHOWING = 0.2  # of the best score, for a line that is not next to a match
_PICK_NEARLY_AS_GOOD = 0.8
_QUOTATIONS_WITHIN = 6  # lines
_SHORT_ANSWER = 60  # code points


class Pick(NamedTuple):
    """Entries that are shown together or not at all, each with its weightiest term, if any."""

    score: float
    entries: list[tuple[Entry, Term | None]]
    coverage: float  # the weights of the terms that are in it or beside it
    is_quotation: bool = False

    @property
    def last(self) -> Entry:
        return self.entries[-1][0]

    @property
    def key(self) -> tuple[int, int, int]:
        """The best pick has the highest."""
        return round(self.score * 1024), self.last.transcript, -self.last.position


class _Scored(NamedTuple):
    run: list[Entry]
    allowed: list[bool]
    scores: list[float]
    coverage: list[float]
    matches: list[Term | None]


class Ranking:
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
        self.chunks, self._traits, self.headings = ranked_chunks(
            reader, index, question, self.matcher, scope
        )

    def pool(self, start: int, page_chars: int) -> tuple[list[Pick], int]:
        """Score the chunks from `start` on. Give the picks, best first, and where they end."""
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
        return _with_two_raised(picks) if picks and not start else picks, stop

    def _cost_of(self, chunk: int) -> int:
        if not is_chat(chunk):
            return _COST_OF_SPEECH
        rarely_wins = self._traits.get(chunk, 0) & BY_TOOL and not self._scope.roles
        return _COST_OF_TOOL_USE if rarely_wins else _COST_OF_MESSAGE

    def _picks(self, runs: list[list[Entry]]) -> list[Pick]:
        scored = [self._score(*self._counted(run)) for run in runs]
        enough = _WORTH_SHOWING * max((max(each.scores) for each in scored), default=0)
        picks: list[Pick] = []
        for whole, each in zip(runs, scored, strict=True):
            if self.matcher.quotations and not any(map(self.headings.quote, whole)):
                picks += self._quoting(whole, each)
                continue
            run, allowed, scores, coverage, matches = each
            beside = [None, *matches, None]
            for at, score in enumerate(scores):
                is_worth = score >= enough or beside[at] or beside[at + 1] or beside[at + 2]
                if is_worth and score and allowed[at] and (entry := run[at]).text:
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
        has_term = [chunks_near(entry, 0, 0)[0] in self._traits for entry in run]
        run = list(map(self.matcher.excerpt, run, has_term))
        texts = [entry.text if has else "" for entry, has in zip(run, has_term, strict=True)]
        return run, self.matcher.counts_in(texts)

    def _score(self, run: list[Entry], counted: list[Counts]) -> _Scored:
        size, allows, is_speech = len(run), self._scope.allows, bool(run[0].line)
        allowed = list(map(allows, run)) if allows else [True] * size
        shares = _NEAR_LINES if is_speech else _NEAR_MESSAGES
        scores, own, coverage = [0.0] * size, [0.0] * size, [0.0] * size
        matches: list[Term | None] = [None] * size
        headed = self.headings.shares(run, allowed, set[int]().union(*counted))
        for term, counts in zip(self.matcher.terms, counted, strict=True):
            above = headed.get(term.word, {})
            if not (counts or above):
                continue
            near = {at: term.weight * share for at, share in above.items()}
            for at, count in counts.items():
                if allowed[at]:
                    weight, matches[at] = term.weight * _strength(run[at], count), term
                    own[at] += 0 if run[at].is_tool_use else weight
                    for other, share in enumerate(shares, at - len(shares) // 2):
                        if weight * share > near.get(other, 0):
                            near[other] = weight * share
            for at, weight in near.items():
                if 0 <= at < size:
                    scores[at] += weight
                    is_beside = at - 1 in counts or at + 1 in counts or at in above
                    coverage[at] += term.weight * (1 if at in counts else _BESIDE * is_beside)
        if is_speech:
            earlier, later = _faded(own), _faded(own[::-1])[::-1]
            scores = [
                score + _AROUND * (before + after - here)
                for score, before, after, here in zip(scores, earlier, later, own, strict=True)
            ]
        if browsed := self._scope.browsed:
            for at in compress(range(size), map(browsed[1], run)):
                scores[at] += min(1, len(run[at].text) / _USUAL_LINE)
                coverage[at] += 1
        self._favour(run, scores)
        return _Scored(run, allowed, scores, coverage, matches)

    def _favour(self, run: list[Entry], scores: list[float]) -> None:
        if not run[0].line:
            for at, entry in enumerate(run):
                if entry.role == "user" and not entry.is_tool_use:
                    scores[at] *= USER
        elif voices := self._scope.named_voices:
            named = NAMED_SPEAKER * _TOGETHER ** (
                self._scope.favoured.get(run[0].transcript, 1) - 1
            )
            for at, entry in enumerate(run):
                if entry.line and entry.line.voice in voices:
                    scores[at] *= named
        if on_named_date := self._scope.on_named_date:
            for at, entry in enumerate(run):
                if entry.ms is not None and on_named_date(entry.ms):
                    scores[at] *= _NAMED_DATE

    def _quoting(self, whole: list[Entry], scored: _Scored) -> Iterator[Pick]:
        """Find the shortest spans that hold every quotation, and add a line on each side."""
        run, allowed, scores, coverage, matches = scored
        places = self.matcher.places_of(whole, allowed)
        for first in sorted({place.start for each in places for place in each}):
            stops = [next((p.stop for p in each if p.start >= first), NO_LIMIT) for each in places]
            if (stop := max(stops)) - first <= _QUOTATIONS_WITHIN:
                span = range(max(0, first - 1), min(len(run), stop + 1))
                shown = [(run[at], matches[at]) for at in span if allowed[at] and run[at].text]
                yield Pick(
                    max(scores[span.start : span.stop]), shown, max(coverage[first:stop]), True
                )


def _strength(entry: Entry, count: float) -> float:
    """BM25's share for a term that an entry has so often. Speech always beats a tool's text."""
    if entry.is_tool_use:
        return TOOL_USE * count / (count + 0.5)
    length = (
        1
        - _LENGTH_EFFECT
        + _LENGTH_EFFECT * len(entry.text) / (_USUAL_LINE if entry.line else _USUAL_MESSAGE)
    )
    return count * (_SATURATION + 1) / (count + _SATURATION * length)


def _is_short_answer(entry: Entry, before: Entry) -> bool:
    """Whether it replies so briefly to a question that it means little without that."""
    if len(entry.text) > _SHORT_ANSWER or not before.text.rstrip("…").endswith(("?", "？", "؟")):
        return False
    speakers = {each.line.label if each.line else each.role for each in (entry, before)}
    return len(speakers) > 1 or None in speakers


def _with_two_raised(picks: list[Pick]) -> list[Pick]:
    """Put the newest good pick, and the best one with the rarest term, right after the best."""
    best = picks[0].score
    weighed = [(term.weight, pick) for pick in picks if (term := pick.entries[-1][1])]
    good = [pick for _, pick in weighed if pick.score >= _PICK_NEARLY_AS_GOOD * best]
    newest = max(good, key=lambda pick: (pick.last.ms or 0, pick.last[:2]), default=None)
    _, rarest = max(weighed, key=itemgetter(0), default=(0, None))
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
    """Whether it was read with these chunks or in their margins, and so has had its turn."""
    entries = [entry for entry, match in pick.entries if match] or [pick.entries[0][0]]
    return all(
        not chunks.isdisjoint(chunks_near(entry, _MARGIN_LINES, _MARGIN_MESSAGES))
        for entry in entries
    )


def _faded(weights: list[float]) -> list[float]:
    """Add to each weight those before it, which count for less with each step."""
    total = 0.0
    return [total := total * _FADING + weight for weight in weights]
