"""Finding the body of a text transcript: the stretch in which its own pattern of turns holds.

What lies above and below the body is notes, so no speech and no speaker comes from there. The range
is narrowed in steps: to what is under a heading such as `Transcript`, past the outlines that
`text_notes` finds, and then, once the turns are marked, past highlights, labels, and the headings
and footers at its ends.
"""

import re
from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from typing import NamedTuple

from hemory._importers.dates import written_seconds
from hemory._importers.formats.text_layouts import Layout, Row, front_matter_length, rows_of
from hemory._importers.formats.text_notes import set_notes_apart
from hemory._importers.formats.text_turns import is_saved_chat, mark_turns
from hemory._importers.speech import ends_sentence, is_unnamed

_TRANSCRIPT = re.compile(
    r"(?:\W*|.{1,100} [-–] |\w+ )"
    r"(?:transcript(?:ion)?|transkript|transcripción|文字记录|逐字稿|文字起こし)"
    r"(?: below| follows| (?:begins|starts)(?: here)?)?\W*",
    re.IGNORECASE,
)
_BOUNDARY_KINDS = ("heading", "footer")
_SAMPLE = 2_000  # rows that are enough to judge a file by
_NEARLY_ALL = 0.9  # the share of turns that makes a habit the file's pattern
_MOST_QUOTATIONS = 200  # at one end of a file. Each is sought in all of it
_SHORTEST_QUOTATION, _LONGEST_LABEL = 20, 40  # characters
_TURNS_TO_JUDGE_BY = 4  # fewer turns do not show that each has only one paragraph


def find_body(lines: Sequence[str]) -> tuple[list[Row], range, Layout | None]:
    """Return the file's marked rows, the range of them that is the transcript, and its layout."""
    rows = rows_of(lines, front_matter_length(lines))
    first, stop = stated_beginning(rows), len(rows)
    if first:
        above, below = _certain_turns(rows[:first]), _certain_turns(rows[first : first + _SAMPLE])
        if above > below / 2:  # the heading is mid-transcript
            first = 0
    if not is_saved_chat(rows[first : first + _SAMPLE]):  # whose messages may hold any list
        inner = set_notes_apart(rows[first:])
        first, stop = first + inner.start, first + inner.stop
    layout = mark_turns(rows[first:stop])
    for narrowed in (_without_quotations, _without_fields, _bounds_of):
        inner = narrowed(rows[first:stop])
        first, stop = first + inner.start, first + inner.stop
    return rows, range(first, stop), layout


def _certain_turns(rows: Sequence[Row]) -> int:
    rows = [copy(row) for row in rows]  # marking changes the rows
    mark_turns(rows)
    return sum(row.opens_turn and row.is_certain for row in rows)


class _Turn(NamedTuple):
    at: int  # the index of the row that opens it
    row: Row
    seconds: float | None
    texts: list[str]  # of its first paragraph's rows


def _turns_in(rows: Sequence[Row]) -> list[_Turn]:
    """List the turns that have words. In a file without speakers, each time opens one."""
    turns: list[_Turn] = []
    is_open = False
    for at, row in enumerate(rows):
        if row.opens_turn or (row.start and row.kind == "speech"):
            turns.append(_Turn(at, row, written_seconds(row.start), []))
            is_open = True
        elif is_open and turns[-1].texts and row.after_blank:
            is_open = False
        if is_open and row.text and row.kind == "speech":
            turns[-1].texts.append(row.text)
    return [turn for turn in turns if turn.texts]


def _without_quotations(rows: Sequence[Row]) -> range:
    """Leave out highlights: turns above or below the transcript that it also has in their place."""
    turns = _turns_in(rows)
    # Highlights may come between the transcript and some fields, which look like turns too.
    certain = [at for at, turn in enumerate(turns) if turn.row.is_certain]
    if certain and (
        turns[certain[0]].row.start or rows[turns[certain[0]].at - 1].kind == "heading"
    ):
        turns = turns[certain[0] : certain[-1] + 1]
    first, stop = 0, len(rows)
    if any(row.date for row in rows):  # in a chat, a repeated message was sent twice
        return range(stop)
    if count := _count_quotations(rows, turns):
        last = turns[count - 1]
        turns = turns[count:]
        # A row with only a time may open the first real turn.
        timed = (at for at in range(last.at + 1, turns[0].at) if rows[at].start)
        first = next(timed, turns[0].at)
    if count := _count_quotations(rows, turns[::-1]):
        stop, title = turns[-count].at, rows[turns[-count].at - 1]
        is_further = _is_further_paragraph(title, rows[stop - 2])
        if is_further and len(title.text) <= _LONGEST_LABEL and not ends_sentence(title.text):
            stop -= 1
    return range(first, stop)


def _count_quotations(rows: Sequence[Row], turns: list[_Turn]) -> int:
    """Count the turns, from the start of the list, that only quote those further in.

    People do repeat themselves, so the quotations must end at a seam: a heading, a rule, or the
    clock going back.
    """
    count, nearest = 0, len(turns)
    for index, turn in enumerate(turns[: min(len(turns) // 2, _MOST_QUOTATIONS)]):
        further = range(len(turns) - 1, index, -1)
        nearest = min(nearest, next((at for at in further if _quotes(turn, turns[at])), 0))
        if nearest <= index:
            break
        upper, lower = sorted((turn, turns[index + 1]), key=lambda each: each.at)
        between = rows[upper.at + 1 : lower.at + 1]
        goes_back = lower.seconds is not None and lower.seconds < (upper.seconds or 0)
        if goes_back or any(row.after_rule or row.kind == "heading" for row in between):
            count = index + 1
    return count


def _quotes(turn: _Turn, other: _Turn) -> bool:
    """Whether all of a turn is in another. Without a time, a few words could be chance."""
    if turn.row.speaker != other.row.speaker or turn.seconds not in (None, other.seconds):
        return False
    words = " ".join(turn.texts).strip(' ."“”…')
    is_telling = len(words) >= (_SHORTEST_QUOTATION if turn.seconds is None else 1)
    return is_telling and words in " ".join(other.texts)


def _without_fields(rows: Sequence[Row]) -> range:
    """Leave out labels such as `Ort: Werkstatt`, above the first regular turn or below the last.

    Someone who speaks only once is in the same place. But that turn is written like the others,
    while a label departs from their pattern in two ways at least.
    """
    turns = [turn for turn in _turns_in(rows) if turn.row.speaker]
    is_timed = 2 * sum(bool(turn.row.start) for turn in turns) > len(turns)
    known = {turn.row.speaker for turn in turns if turn.row.start or turn.row.date}
    known |= {turn.row.speaker for turn in turns if turn.row.is_certain and not is_timed}
    regular = [at for at, turn in enumerate(turns) if turn.row.speaker in known]
    if len(regular) < _TURNS_TO_JUDGE_BY - 1:
        return range(len(rows))
    body = turns[regular[0] : regular[-1] + 1]
    usual = [_habits(turn, turn.row) for turn in body[1:]]
    shares = [sum(values) / len(values) for values in zip(*usual, strict=True)]

    def is_label(turn: _Turn, inner: Row) -> bool:
        habits = zip(_habits(turn, inner), shares, strict=True)
        departures = sum(abs(has_it - share) >= _NEARLY_ALL for has_it, share in habits)
        text = " ".join(turn.texts)
        lists_speakers = not ends_sentence(text) and sum(str(name) in text for name in known) > 1
        return departures + lists_speakers > 1 and not is_unnamed(turn.row.speaker or "")

    first, stop = 0, len(rows)
    for turn, below in reversed(list(pairwise(turns[: regular[0] + 1]))):
        if is_label(turn, below.row):
            timed = (
                at for at in range(turn.at + 1, below.at) if rows[at].start or rows[at].opens_turn
            )
            first = next(timed, below.at)
            break
    for turn in turns[regular[-1] + 1 :]:
        if is_label(turn, turn.row):
            stop = turn.at
            break
    return range(first, stop)


def _habits(turn: _Turn, inner: Row) -> tuple[bool, ...]:
    """Describe how a turn is written. `inner` is the row at its border with the transcript."""
    has_time, is_inline = bool(turn.row.start), bool(turn.row.text)
    return has_time, is_inline, inner.after_blank, ends_sentence(turn.texts[-1])


def stated_beginning(rows: Sequence[Row]) -> int:
    """Give the index after the first heading such as `Transcript`, or else 0."""
    for index, row in enumerate(rows):
        is_title = row.kind == "heading" or row.text.endswith("Transcript") or " " not in row.text
        is_title |= row.text.isupper() or row.with_bold.endswith("**")
        if is_title and _TRANSCRIPT.fullmatch(row.text) and not ends_sentence(row.text):
            return index + 1
    return 0


def _bounds_of(rows: Sequence[Row]) -> range:
    """Return the range of the marked rows that is the transcript.

    The range covers the first certain row to the last, and extends both ways over further turns
    until a heading, footer or horizontal rule. A row at either edge that may or may not be speech
    is included, with the kind "doubt".
    """
    turns = [index for index, row in enumerate(rows) if row.opens_turn]
    certain = [index for index, row in enumerate(rows) if row.is_certain] or turns
    if not certain:
        return range(len(rows))
    return range(_beginning(rows, certain[0]), _end(rows, certain[-1], turns))


def _beginning(rows: Sequence[Row], certain_row: int) -> int:
    """Walk up from the first certain row, and return the index at which the transcript begins.

    Prose above the first turn is an introduction and is left out, if the transcript is longer and
    mostly rows that open turns. Otherwise the prose may be speech, and is kept with no speaker.
    """
    first = certain_row
    for index in reversed(range(certain_row)):
        is_timed = rows[index + 1].start and not rows[index].opens_turn
        if rows[index + 1].after_rule or is_timed or rows[index].kind in _BOUNDARY_KINDS:
            return first
        text = rows[index].text
        if rows[index].opens_turn and " " in text and text.istitle() and not ends_sentence(text):
            return first  # a field such as `Host: Ana Ruiz`
        if rows[index].opens_turn:
            first = index
    above, body = rows[:first], rows[first:]
    is_dense = 2 * sum(row.opens_turn for row in body) > sum(bool(row.text) for row in body)
    is_prose = any(
        row.kind == "speech" and (ends_sentence(row.text) or len(row.text) > 200) for row in above
    )
    if is_prose and (len(above) > len(body) or not is_dense):
        rows[0].kind = "doubt"
        return 0
    return first


def _end(rows: Sequence[Row], certain_row: int, turns: list[int]) -> int:
    """Walk down from the last certain row to a rule, heading or footer, and return that index."""
    stop = certain_row + 1
    while stop < len(rows) and not (rows[stop].after_rule or rows[stop].kind in _BOUNDARY_KINDS):
        stop += 1
    turns = [index for index in turns if index < stop]
    if len(turns) >= _TURNS_TO_JUDGE_BY:
        # A paragraph after the last turn is suspect if no other turn has a second paragraph.
        later = (
            i for i in range(turns[0] + 1, stop) if _is_further_paragraph(rows[i], rows[i - 1])
        )
        if (first := next(later, 0)) > turns[-1]:
            rows[first].kind = "doubt"
    return stop


def _is_further_paragraph(row: Row, before: Row) -> bool:
    """Whether the row begins a second or later paragraph of a turn."""
    is_plain = row.kind == "speech" and not (row.opens_turn or row.start)
    return is_plain and row.after_blank and bool(before.text)
