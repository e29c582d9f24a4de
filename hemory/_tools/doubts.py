"""Judging a claim by the lines that match it best: its doubts, and the three lines to show.

`evidence` finds the lines, and gives each a *weight*: that of the claim's words which it has.

- `quote`: nobody said a quotation.
- `number`, `name`: it is not in or near the lines that match the *rest* of the claim. That it was
  said somewhere else proves nothing. A date counts as a number, and a weekday as a name.
- `speaker`: someone else's line weighs clearly more than any line of the claim's *subject*, the
  person whom the claim is about.
- `weak`: no line has much of the claim's weight.

The rules compare words only, so a claim without a doubt may still be false.
"""

import re
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from hemory._core.credentials import redacted
from hemory._core.results import Doubt
from hemory._index.words import plain
from hemory._search.claims import (
    Day,
    Figure,
    Name,
    days_in,
    figures_in,
    name_as_typed,
    names_in,
    speaks_of_self,
    tells_about,
    without_days,
)
from hemory._search.question import Question, Quotation, spelling_in
from hemory._search.ranking import Pick, Ranking
from hemory._speakers.lookup import own_voices
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import transcripts_numbered
from hemory._storage.records import ConversationRecord, TranscriptRecord, VoiceRecord
from hemory._tools.asking import date_factor
from hemory._tools.evidence import Match, Matches
from hemory._tools.filters import Filters
from hemory._tools.find_passages import missing_words
from hemory._tools.formatters import localizer
from hemory._tools.transcript_rows import local_time

_LINES_SHOWN = 3
_LEAST_SHARE = 0.35  # of the claim's weight, which some line must have
# For a `speaker` doubt, someone else's line must weigh this many times the subject's best. Less is
# enough if they speak of themself, since a line about "you" may well be about the subject.
_CLEARLY_MORE, _CLEARLY_MORE_OF_SELF = 1.7, 1.25
# In choosing the lines to show: the part that the ranking's score plays beside a line's weight,
# and the factor for a line that is not the subject's.
_SCORE_SHARE, _BY_ANOTHER = 0.2, 0.5


class Finding(NamedTuple):
    """What was found for one claim."""

    picks: list[Pick]  # the lines to show, the best first
    ranking: Ranking | None  # None if the claim has no word
    doubts: dict[Doubt, tuple[str, ...]]  # the words in doubt, by kind


def examine(reader: VaultReader, claim: str, filters: Filters) -> Finding:
    """Find the lines that bear on a claim, and its doubts."""
    claim = redacted(claim)  # because the doubts repeat its words
    question = Question.read(claim)
    if not question.words:
        return Finding([], None, {"weak": ()})
    matches = Matches(reader, claim, question, filters)
    in_doubt: dict[Doubt, list[str]] = {"quote": matches.unsaid}
    if matches.lines:
        in_doubt |= _Details(reader, matches).in_doubt()
    doubts = {kind: tuple(dict.fromkeys(words)) for kind, words in in_doubt.items() if words}
    by_others = _lines_by_others(reader, matches)
    if _is_weak(matches):
        doubts["weak"] = _words_lacking(matches)
    elif _is_misattributed(matches, by_others):
        doubts["speaker"] = tuple(dict.fromkeys(each.typed for each in matches.subjects))
        by_others = by_others[1:]  # the weightiest is the reason for the doubt, so it must be shown
    return Finding(_lines_to_show(matches, by_others), matches.asking.ranking, doubts)


def _lines_to_show(matches: Matches, by_others: list[Match]) -> list[Pick]:
    """Choose the best lines, and prefer the subject's: a listener often repeats their words."""

    def merit(line: Match) -> float:
        weight = line.weight() * (_BY_ANOTHER if line in by_others else 1)
        return weight + _SCORE_SHARE * line.pick.score

    best = sorted(matches.lines, key=merit, reverse=True)
    picks = [line.pick.with_score(merit(line)) for line in best]
    picks += [pick.with_score(0) for pick in matches.around_quotations]
    distinct: dict[tuple[int, int], Pick] = {}
    for pick in picks:
        distinct.setdefault((pick.transcript, pick.minus_position), pick)
    return list(distinct.values())[:_LINES_SHOWN]


# `weak`


def _is_weak(matches: Matches) -> bool:
    if matches.is_quoted:
        return False
    best = matches.lines[0].weight() if matches.lines else 0
    return not best or best < _LEAST_SHARE * sum(matches.weights.values())


def _words_lacking(matches: Matches) -> tuple[str, ...]:
    """Give the words of the claim that its best line does not have."""
    lacking = matches.weights.keys() - (matches.lines[0].weights if matches.lines else ())
    terms = matches.asking.terms
    found = [term for term in terms if term.word not in lacking]
    return tuple(missing_words(matches.question, terms, found))


# `speaker`


def _is_misattributed(matches: Matches, by_others: list[Match]) -> bool:
    own = [line.weight() for line in matches.lines if line not in by_others]
    if matches.is_quoted:
        return not own
    for line in by_others:
        factor = _CLEARLY_MORE_OF_SELF if speaks_of_self(line.entry.text) else _CLEARLY_MORE
        if line.weight() > factor * max(own, default=0):
            return True
    return False


def _lines_by_others(reader: VaultReader, matches: Matches) -> list[Match]:
    """Give the lines that are surely by none of the subjects, and do not tell about one either."""
    if not matches.subjects:
        return []
    people = [each.person for each in matches.subjects if each.person]
    roles = {each.role for each in matches.subjects if each.role}
    heard = {voice for line in matches.lines for voice in line.run.voices if voice}
    identified = {each.number for each in reader.find(VoiceRecord, "number", heard) if each.person}
    voices = {each.number for each in reader.find(VoiceRecord, "person", people)}
    users_voices = own_voices(reader)
    if "user" in roles or voices & users_voices:
        roles.add("user")
        voices |= users_voices

    def is_by_another(line: Match) -> bool:
        entry = line.entry
        if any(each.person and tells_about(each.typed, entry.text) for each in matches.subjects):
            return False
        if entry.line is None:
            return entry.role not in roles and not entry.is_tool_use
        if not voices or entry.line.voice in voices or entry.line.voice is None:
            return False
        # An unidentified voice may be the subject's, unless the subject is heard beside it.
        return entry.line.voice in identified or not voices.isdisjoint(line.run.voices)

    return [line for line in matches.lines if is_by_another(line)]


# `number` and `name`


class _Details:
    """Looks for each number, date and name of a claim near the lines that match the rest of it.

    A *rival* is another detail of the same kind in those lines, which the claim lacks.
    """

    def __init__(self, reader: VaultReader, matches: Matches) -> None:
        self._reader, self._matches = reader, matches
        names = {word for words in matches.people.values() for word in words}  # such as April
        self._days = [day for day in days_in(matches.unquoted) if plain(day.typed) not in names]
        self._undated = without_days(matches.unquoted)
        self._figures = figures_in(self._undated)

    def in_doubt(self) -> dict[Doubt, list[str]]:
        numbers = [each.typed for each in self._figures if not self._has_figure(each)]
        names = [each.typed for each in names_in(self._undated) if not self._has_name(each)]
        for day in self._days:
            if not self._has_day(day):
                (numbers if re.search(r"\d", day.typed) else names).append(day.typed)
        return {"number": numbers, "name": names + self._absent_people()}

    def _has_figure(self, figure: Figure) -> bool:
        """A rival has the same unit: "25 shelves" refutes "40 shelves", even beside "40 chairs"."""
        lines = self._matches.matching_the_rest(figure.typed)
        claimed = {each.value for each in self._figures}
        has_rival = any(
            figure.unit and each.unit == figure.unit and each.value not in claimed
            for each in figures_in(without_days(lines[0].entry.text))
        )
        said = (each for line in lines for each in figures_in(line.text_near()))
        if has_rival:
            return any((each.value, each.unit) == (figure.value, figure.unit) for each in said)
        if figure.is_loose or any(each.value == figure.value for each in said):
            return True
        return any(figure.value == moment.year for moment in self._times_of(lines))

    def _has_day(self, day: Day) -> bool:
        """The day must be named. Without a rival, it may also be the day on which that was said."""
        lines = self._matches.matching_the_rest(day.typed)
        if any(day.agrees_with(each) for line in lines for each in days_in(line.text_near())):
            return True
        for each in days_in(" ; ".join(line.entry.text for line in lines)):
            is_same_kind = (each.weekday is None) == (day.weekday is None)
            if is_same_kind and not any(claimed.agrees_with(each) for claimed in self._days):
                return False
        return any(
            day.weekday == moment.weekday() or date_factor(day.readings, moment.date()) > 1
            for moment in self._times_of(lines)
        )

    def _has_name(self, name: Name) -> bool:
        """The name must be said, or be in the transcript's title or project."""
        matches = self._matches
        words = matches.words_of(name.typed) & matches.weights.keys()
        if not words or any(words & of_person for of_person in matches.people.values()):
            return True  # subjects and other known people have their own rules
        if name.opens_sentence and self._is_common_word(plain(name.typed)):
            return True
        # An identifier's own word begins with `_`. Its pieces, such as `py`, are not enough.
        words = {word for word in words if word.startswith("_")} or words
        for line in matches.matching_the_rest(name.typed):
            transcript = self._transcripts[line.run.transcript]
            project = transcript.project if isinstance(transcript, ConversationRecord) else None
            about = f"{transcript.title or ''} {project or ''}"
            if words & matches.words_near(line) or Quotation(name.typed).is_in(about):
                return True
        return False

    def _is_common_word(self, word: str) -> bool:
        """Whether the vault has the word, and no matching line gives it a capital."""
        texts = (line.entry.text for line in self._matches.lines if word in line.weights)
        if any((spelling_in(text, word) or word).istitle() for text in texts):
            return False
        return any(term.word == word and term.was_said for term in self._matches.asking.terms)

    def _absent_people(self) -> list[str]:
        """Give the known people, other than subjects, who are neither named nor heard nearby."""
        matches, absent = self._matches, []
        of_subjects = {matches.people[each.person] for each in matches.subjects if each.person}
        for words in dict.fromkeys(matches.people.values()):
            typed = name_as_typed(words, matches.unquoted)
            # A capital that only opens the claim is no sign of a name: "Project costs are low".
            if words in of_subjects or typed.islower() or matches.unquoted.startswith(typed):
                continue
            # Several people may have that name.
            people = [person for person, own in matches.people.items() if own == words]
            voices = {each.number for each in self._reader.find(VoiceRecord, "person", people)}
            if not any(
                words & matches.words_near(line) or voices.intersection(line.run.voices)
                for line in matches.matching_the_rest(typed)
            ):
                absent.append(typed)
        return absent

    @cached_property
    def _transcripts(self) -> Mapping[int, TranscriptRecord]:
        numbers = {line.run.transcript for line in self._matches.lines}
        return transcripts_numbered(self._reader, numbers)

    def _times_of(self, lines: list[Match]) -> list[datetime]:
        """Give the local time of each line that has one."""
        clock, transcripts = localizer(self._reader), self._transcripts
        times = (local_time(e.entry.ms, transcripts[e.run.transcript], clock) for e in lines)
        return [moment for moment in times if moment]
