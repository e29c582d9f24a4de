"""Finding the lines that bear on a claim, such as a note of an agent's.

The claim is ranked as if it were a question. Each of the best lines then gets a *weight*: the sum
of the weights of the claim's words that it has, where a rare word weighs most. Words in the line's
*context* count a little less. The context is the same speaker's lines next to it, and the question
that it answers. For the claim "Mei said that the shelves ship on Thursday":

    Noor: When do the shelves ship?     has `shelves` and `ship`
    Mei:  Thursday, all 25 of them.     has `Thursday`, and `shelves` and `ship` in its context

A *line* here is a line of a recording or a message of a chat. The ranking gives each as a `Pick`:
an index into a `Run` of consecutive lines. `doubts` judges the claim by the lines found here.
"""

import math
import re
from collections.abc import Collection, Iterator
from heapq import nlargest
from typing import NamedTuple

from hemory._index.words import is_unspaced
from hemory._search.claims import Subject, subjects_of, tells_about
from hemory._search.entries import Entry
from hemory._search.question import Question, Quotation, is_only_asking, without_quoted
from hemory._search.ranking import Pick
from hemory._search.runs import Run
from hemory._search.terms import Term
from hemory._storage.protocols import VaultReader
from hemory._tools.asking import Asking, Moment, people_named, unsaid_quotations
from hemory._tools.filters import Filters

_PICKS_READ = 40  # of the ranking's best
_LINES_KEPT = 12  # of those, by the weight of their own words
_IN_CONTEXT = 0.75  # of its weight, for a word that is only in a line's context
_NEARLY_AS_GOOD = 0.6  # of the best line's weight, for a line to match the rest of a claim too
_NEAR_LINES, _NEAR_MESSAGES = 2, 1  # the neighbours on each side that count as near a line
# By BM25's formula, a word that no line has weighs this much more than a word that one line has.
_UNSAID_EXTRA = math.log(3)
_CHINESE_PARTICLES = "的了是在和"  # which any paraphrase adds and drops
_QUESTIONS = re.compile(r"(?:^|(?<=[.?!。？！؟]))[^.?!。？！؟]+[?？؟]")


class Match(NamedTuple):
    """A line that bears on the claim."""

    pick: Pick
    weights: dict[str, float]  # of the claim's words that the line or its context has

    @property
    def run(self) -> Run:
        return self.pick.scored.run

    @property
    def entry(self) -> Entry:
        return self.run.shown(self.pick.at)

    def weight(self, without: Collection[str] = ()) -> float:
        return sum(weight for word, weight in self.weights.items() if word not in without)

    def near(self) -> list[int]:
        """Give the indexes in the run of this line and its neighbours, within the filters."""
        run, at = self.run, self.pick.at
        reach = _NEAR_MESSAGES if run.is_chat else _NEAR_LINES
        around = range(max(0, at - reach), min(len(run.positions), at + reach + 1))
        return [each for each in around if run.allowed[each]]

    def text_near(self) -> str:
        """Join the texts of this line and its neighbours."""
        texts = [self.run.shown(at).text for at in self.near()]
        if answer := self.run.answer_to(self.pick.at):  # tool calls keep it from being a neighbour
            texts.append(answer.text)
        return " ; ".join(texts)


class Matches:
    """One claim, and the lines within the filters that match it best.

    Attributes:
        question: The claim, parsed as a question.
        unquoted: Its text without its quotations, which are checked whole.
        people: For the number of each known person whom it names, the words with which it does.
        subjects: Those whom it is about.
        asking: Its terms and its ranking.
        weights: The weight of each of its words.
        unsaid: Its quotations that nobody said.
        is_quoted: Whether its quotations were found. `lines` are then just the lines with them.
        lines: The matches, the weightiest first.
        around_quotations: If `is_quoted`, the lines next to those.
    """

    def __init__(
        self, reader: VaultReader, claim: str, question: Question, filters: Filters
    ) -> None:
        self.question, self.unquoted = question, without_quoted(claim)
        self.asking, picks, self.unsaid = _ranked(reader, question, filters)
        self._matcher = self.asking.ranking.matcher
        self.people = self.asking.people
        # The ranking overlooks Mei in `Mei said "I am Mei"`. It also drops the name in `Will said`,
        # as it would from `Will they come?`, unless another word stands before it.
        first = self.unquoted.lstrip().partition(" ")[0]
        opens_with_name = is_only_asking(first.lower()) and tells_about(first, self.unquoted)
        if question.quotations or opens_with_name:
            text = f"a {self.unquoted}" if opens_with_name else self.unquoted
            self.people = people_named(reader, Question.read(text))
        self.subjects: list[Subject] = subjects_of(self.unquoted, self.people)
        self.weights = self._weigh_words()

        quoting = self._quoting(picks)
        self.is_quoted = bool(quoting)
        best = nlargest(_LINES_KEPT, map(self._match, quoting or picks), key=Match.weight)
        self.lines = sorted(self._with_context(best), key=Match.weight, reverse=True)
        self.around_quotations = [_alone(pick, at) for pick in picks for at in pick.quoted]

    def words_of(self, typed: str) -> set[str]:
        """Give the words in `weights` that come from this part of the claim."""
        wholes = (each.spelling for each in self.question.identifiers if each.typed == typed)
        return {*Question.read(typed).words, *wholes}

    def matching_the_rest(self, typed: str) -> list[Match]:
        """Give the lines that best match the claim without this part of it, the best first."""
        words = self.words_of(typed)
        lines = sorted(self.lines, key=lambda line: line.weight(words), reverse=True)
        enough = _NEARLY_AS_GOOD * lines[0].weight(words)
        return [line for line in lines if line.weight(words) >= enough]

    def words_near(self, line: Match) -> set[str]:
        """Give the claim's words that a line or its neighbours have, in any of their forms."""
        terms = [term for at in line.near() for term in self._terms_at(line.run, at)]
        if answer := line.run.answer_to(line.pick.at):
            terms += self._terms_in([answer.text])[0]
        return {term.word for term in terms}

    def _weigh_words(self) -> dict[str, float]:
        # People do not say their own names, so the subjects' names have no weight.
        of_subjects = {word for each in self.subjects for word in self.words_of(each.typed)}
        # A short claim is also tried as one identifier. That guess is no word that the claim has.
        guesses = {each.spelling for each in self.question.identifiers if " " in each.typed}
        left_out = of_subjects | guesses
        terms = [term for term in self.asking.terms if term.covers and term.word not in left_out]
        said = [term.word for term in terms if term.forms]
        not_missing = set("".join([*said, *of_subjects, _CHINESE_PARTICLES]))  # characters
        weights = {}
        for term in terms:
            weight = term.weight
            if not term.forms:
                # In a small vault, one word of paraphrase would outweigh all that was said.
                weight = max(0, weight - _UNSAID_EXTRA)
            if not term.forms and is_unspaced(term.word):
                # Chinese is searched by pairs of characters, and most pairs only span two words.
                weight *= len(set(term.word) - not_missing) / len(term.word)
            if weight:
                weights[term.word] = weight
        return weights

    def _terms_at(self, run: Run, at: int) -> list[Term]:
        return [self._matcher.terms[term] for term, counts in run.counts.items() if counts.get(at)]

    def _terms_in(self, texts: list[str]) -> list[list[Term]]:
        """Give the terms of each text, which unlike a whole line the index cannot tell."""
        counted = list(zip(self._matcher.terms, self._matcher.counts_in(texts), strict=True))
        return [[term for term, counts in counted if at in counts] for at in range(len(texts))]

    def _match(self, pick: Pick) -> Match:
        terms = self._terms_at(pick.scored.run, pick.at)
        return Match(pick, {term.word: self.weights.get(term.word, 0) for term in terms})

    def _quoting(self, picks: list[Pick]) -> list[Pick]:
        """Pick each line that has a quotation, and add to `unsaid` those that no line has.

        The ranking also accepts a quotation from a title or a summary, which nobody said.
        """
        quotations = self._matcher.quotations
        if not quotations:
            return []
        quoting: list[Pick] = []
        found: set[Quotation] = set()
        for run, pick in {pick.scored.run: pick for pick in picks}.items():
            entries = [run.whole(at) for at in range(len(run.positions))]
            spans = self._matcher.quotations_in(entries, run.allowed)
            found.update(each for each, own in zip(quotations, spans, strict=True) if own)
            places = {at for own in spans for span in own for at in span}
            quoting += [_alone(pick, at) for at in sorted(places)]
        self.unsaid += [each.text for each in quotations if each not in found]
        return quoting

    def _with_context(self, lines: list[Match]) -> Iterator[Match]:
        """Add the words of each line's context to its weights. Drop a line that has no word."""
        asked = self._terms_in([_question_before(line) for line in lines])
        for line, in_question in zip(lines, asked, strict=True):
            in_turn = [term for at in _same_turn(line) for term in self._terms_at(line.run, at)]
            words = [term.word for term in in_question + in_turn]
            context = {word: _IN_CONTEXT * self.weights.get(word, 0) for word in words}
            if line.weights or context or self.is_quoted:
                yield Match(line.pick, context | line.weights)


def _ranked(
    reader: VaultReader, question: Question, filters: Filters
) -> tuple[Asking, list[Pick], list[str]]:
    """Rank the vault for a claim. Give the best picks, and the quotations that nobody said.

    The ranking requires all quotations in one passage. If there is none, it goes by their words.
    Similar words are not sought, since `Marie` must not pass for `Maria`.
    """
    moment = Moment.now(reader, question)
    asking = Asking(reader, question, filters, moment, may_be_misheard=())
    picks, unsaid = asking.pool(0, 1).picks, []
    if question.quotations and not picks:
        every = range(len(question.quotations))
        which = unsaid_quotations(reader, question, filters, moment) if len(every) > 1 else every
        unsaid = [question.quotations[at].text for at in which]
        loose = question.without_quotations(every)
        asking = Asking(reader, loose, filters, moment, may_be_misheard=())
        picks = asking.pool(0, 1).picks
    return asking, picks[:_PICKS_READ], unsaid


def _alone(pick: Pick, at: int) -> Pick:
    """Make a pick of just one line of another pick's run."""
    return pick._replace(minus_position=-pick.scored.run.positions[at], at=at, quoted=())


def _same_turn(line: Match) -> list[int]:
    """Give the indexes of the lines just before and after, if they are by the same speaker."""
    if line.run.is_chat:
        return []
    voices, at = line.run.voices, line.pick.at
    return [each for each in line.near() if abs(each - at) == 1 and voices[each] == voices[at]]


def _question_before(line: Match) -> str:
    """Give those sentences of the line before that are questions."""
    run, at = line.run, line.pick.at
    if not (at and run.allowed[at - 1]):
        return ""
    return " ".join(_QUESTIONS.findall(run.shown(at - 1).text))
