"""The first step of a question: ranking whole stretches, from the word index alone."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from heapq import nlargest
from itertools import accumulate, compress, filterfalse, islice
from typing import NamedTuple

from attrs import frozen

from hemory._chats.roles import SPEAKING, TOOL, tool_names
from hemory._search.excerpts import Entry, read_around, stretches_near
from hemory._search.forms import WEAK
from hemory._search.headings import Headings
from hemory._search.index import (
    BY_TOOL,
    BY_USER,
    CHAT_BIT,
    HEADING_BIT,
    positions_of,
    stretch_of,
    transcript_of,
    words_of_lines,
)
from hemory._search.matches import Matcher
from hemory._search.question import Question
from hemory._search.terms import Term
from hemory._search.words import plain
from hemory._storage.lines import Selection
from hemory._storage.protocols import NO_LIMIT, VaultReader, WordIndex

NAMED_SPEAKER, TOOL_USE, USER = 2.0, 0.3, 2.0  # how much more or less those count
MOST_STRETCHES_READ = 128  # for one page
_MOST_LINES_LOOKED_UP = 20_000  # commoner terms than fit in this do not help to choose stretches
_NEIGHBOUR = 0.25
_RANKED_CLOSELY = 500  # stretches, for which their neighbours, speakers and dates count too
_NEWEST, _NEARLY_AS_GOOD = 4, 0.7  # stretches that are read first for being the latest good ones


@frozen
class Scope:
    """Which lines may be shown, and which the question favours."""

    allowed_among: Callable[[Collection[int]], Iterable[int]]  # of some stretches
    allows: Callable[[Entry], bool] | None  # None if every line of those stretches is allowed
    selection: Selection | None  # at least the spoken lines that are allowed
    roles: frozenset[str]  # of the parts of chats that are allowed, or empty for all
    named_voices: Collection[int]
    on_named_date: Callable[[int], bool] | None
    favoured: Mapping[int, int]  # by transcript: how many of the named people and dates it has
    # If the question names only people or a time: some stretches of theirs, and a test for a line.
    browsed: tuple[Sequence[int], Callable[[Entry], bool]] | None
    sizes: Mapping[int, int]  # at the first page, of the transcripts that have grown since
    last_number: int  # at the first page


class Ranked(NamedTuple):
    stretches: list[int]
    traits: Mapping[int, int]  # of each message that has a term
    headings: Headings


def ranked_stretches(
    reader: VaultReader, index: WordIndex, question: Question, matcher: Matcher, scope: Scope
) -> Ranked:
    """Rank stretches by the terms that they, their neighbours and their headings hold."""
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
            for stretches, weight in (sure, term.weight), (weak.keys() - sure, term.weight * WEAK):
                for stretch in stretches:
                    own[stretch] += weight
            traits |= sure
            traits |= weak
        # The later of two equal stretches comes first.
        ranked = sorted(scope.allowed_among(own if quoting is None else quoting), reverse=True)
        if ranked or quoting is not None:
            break
    headings = Headings(
        reader,
        matcher,
        {at: own[at] for at in filter(HEADING_BIT.__and__, ranked)},
        scope.last_number,
    )
    if headings.found:
        ranked = headings.raise_stretches(ranked, own)
    if scope.roles:
        _favour_roles(index, scope.roles, own, traits)
    else:
        for stretch in filter(CHAT_BIT.__and__, compress(traits, traits.values())):
            own[stretch] *= TOOL_USE if traits[stretch] == BY_TOOL else USER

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
    good = (each for each in best if closely[each] >= _NEARLY_AS_GOOD * closely[best[0]])
    first = dict.fromkeys([*nlargest(_NEWEST, good), *best])
    return Ranked([*first, *filterfalse(first.__contains__, ranked)], traits, headings)


def _favour_roles(
    index: WordIndex, roles: Set[str], own: dict[int, float], traits: Mapping[int, int]
) -> None:
    """A message may have parts of several roles, so the unlikely ones are only put last."""
    names = [word for name in tool_names(roles) for word in plain(name).split()[-1:]]
    (calls,) = index.stretches_with([names]) if names else [{}]
    likely = {
        BY_USER: "user" in roles,
        BY_TOOL: TOOL in roles,
        0: bool(roles & SPEAKING - {"user"}),
    }
    for stretch in filter(CHAT_BIT.__and__, traits):
        if not (likely[traits[stretch]] or stretch in calls or stretch - 1 in calls):
            own[stretch] /= 100


def _holding(
    reader: VaultReader, index: WordIndex, terms: Sequence[Term], scope: Scope
) -> list[tuple[Mapping[int, int], Mapping[int, int]]]:
    """Give the stretches that hold each term, and those that hold a weak form of it."""
    choices = [
        {form for form, share in term.forms.items() if (share < 1) == is_weak}
        for term in terms
        for is_weak in (False, True)
    ]
    found = _stretches_with(reader, index, choices, scope.sizes)
    return list(zip(found[::2], found[1::2], strict=True))


def _stretches_with(
    reader: VaultReader,
    index: WordIndex,
    choices: Sequence[Collection[str]],
    sizes: Mapping[int, int],
) -> Sequence[Mapping[int, int]]:
    """Ask the index, and leave out what it has from lines that came after the first page."""
    found = index.stretches_with(choices)
    if not sizes:
        return found
    grown = {
        stretch
        for stretch in filterfalse(HEADING_BIT.__and__, set[int]().union(*found))
        if positions_of(stretch).stop > sizes.get(transcript_of(stretch), NO_LIMIT)
    }
    partly_old = [each for each in grown if positions_of(each).start < sizes[transcript_of(each)]]
    words = {
        stretches_near(run[0], 0, 0)[0]: set[str]().union(
            *words_of_lines("\n".join(entry.text for entry in run))
        )
        for run in read_around(reader, partly_old, sizes=sizes)
    }
    return [
        {
            each: traits
            for each, traits in stretches.items()
            if each not in grown or not words.get(each, set()).isdisjoint(choice)
        }
        for choice, stretches in zip(choices, found, strict=True)
    ]


def _with_quotations(
    reader: VaultReader,
    index: WordIndex,
    question: Question,
    matcher: Matcher,
    scope: Scope,
    own: defaultdict[int, float],
) -> set[int] | None:
    """Find the stretches that, with their neighbours, have every quoted word."""
    if not question.quotations:
        return None
    choices = [words for each in question.quotations for words in each.index_words(index)]
    found = map(set, _stretches_with(reader, index, choices, scope.sizes))
    kept, *others = sorted(found, key=len)
    for holding in others:
        kept -= {each for each in kept - holding if holding.isdisjoint((each - 1, each + 1))}
    longest = max(question.quotations, key=lambda each: len(each.words))
    phrase = " ".join(longest.words)
    if len(kept) > MOST_STRETCHES_READ and " " in phrase and scope.selection:
        # Its words are common, so a search for the substring has to say where they come together.
        for line in reader.scan(scope.selection, [phrase], True, MOST_STRETCHES_READ // 4):
            own[stretch_of(line)] += sum(term.weight for term in matcher.terms)
    return kept
