"""Finding the body of a text transcript: the speech, without the notes around it.

What lies above and below the body is notes, so no speech and no speaker comes from there. The range
is narrowed in steps: to what is under a heading such as `Transcript`, past the outlines that
`text_notes` finds, and then, once the rows are marked, past highlights (quoted turns), sections of
notes, fields such as `Place: Workshop`, and the headings and footers at its ends.

A row is a line that is not blank, and a turn is what one speaker says before the next. To mark a
row is to move its speaker and times out of its text into its attributes, as `mark_turns` does. A
row is *certain* if it surely belongs to the transcript: it has a time, say, or a recurring speaker.
A row of the kind "doubt" may be speech, and its words are stored without a speaker.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from copy import copy
from itertools import groupby

from hemory._core.text import lazy_pattern
from hemory._importers.formats.text_fields import (
    SAMPLE_ROWS,
    Habits,
    Turn,
    is_further_paragraph,
    set_kind,
    start_of_list,
    without_fields,
)
from hemory._importers.formats.text_layouts import (
    Layout,
    Row,
    front_matter_length,
    rows_of,
)
from hemory._importers.formats.text_notes import set_notes_apart
from hemory._importers.formats.text_turns import is_saved_chat, mark_turns
from hemory._importers.speech import ends_sentence, is_unnamed, looks_like_name

_TRANSCRIPT = lazy_pattern(
    r"(?:\W*|.{1,100} [-–] |\w+ )"
    r"(?:transcript(?:ion)?|transkript|transcripción|文字记录|逐字稿|文字起こし)"
    r"(?: below| follows| (?:begins|starts)(?: here)?)?\W*",
    re.IGNORECASE,
)
_BOUNDARY_KINDS = ("heading", "footer")
_LINK_LAST = lazy_pattern(r"https?://\S+$")
_MOST_QUOTATIONS = 200  # turns checked at each end. Capped, since each check scans all turns
_SHORTEST_QUOTATION, _LONGEST_LABEL = 20, 40  # characters
_CREDIT_WORDS = 6  # the most in a line such as `Transcrito por https://example.com`
_TURNS_TO_JUDGE_BY = 4  # fewer turns do not show that each has only one paragraph


def find_body(lines: Sequence[str]) -> tuple[list[Row], range, Layout | None]:
    """Return the file's rows, the range of them that is the transcript, and its layout.

    The layout is how a turn's speaker and time are written, or None if no `Layout` fits.
    """
    rows = rows_of(lines, front_matter_length(lines))
    first, stop = stated_beginning(rows), len(rows)
    if first:
        above, below = (
            _certain_turns(rows[:first]),
            _certain_turns(rows[first : first + SAMPLE_ROWS]),
        )
        if above > below / 2:  # the heading is mid-transcript
            first = 0
    # In a chat, a list of times is part of a message, so it must not be taken for an outline.
    if not is_saved_chat(rows[first : first + SAMPLE_ROWS]):
        inner = set_notes_apart(rows[first:])
        first, stop = first + inner.start, first + inner.stop
    layout = mark_turns(rows[first:stop])
    if not (layout and layout.is_typed):  # a chat's last message may hold a list
        stop = first + start_of_list(rows[first:stop])
    turns = _turns_in(rows[first:stop])
    for narrowed in (_without_quotations, _without_sections, _without_fields):
        inner = narrowed(rows[first:stop], turns)
        if len(inner) < stop - first:
            first, stop = first + inner.start, first + inner.stop
            turns = _turns_in(rows[first:stop])
    inner = _bounds_of(rows[first:stop])
    first, stop = first + inner.start, first + inner.stop
    return rows, range(first, stop), layout


def _certain_turns(rows: Sequence[Row]) -> int:
    rows = [copy(row) for row in rows]  # marking changes the rows
    mark_turns(rows)
    return sum(row.opens_turn and row.is_certain for row in rows)


def _turns_in(rows: Sequence[Row]) -> list[Turn]:
    """List the turns that have words. In a file without speakers, each time opens one."""
    turns: list[Turn] = []
    is_open = False
    for at, row in enumerate(rows):
        if row.opens_turn or (row.start and row.kind == "speech"):
            turns.append(Turn(at, row, []))
            is_open = True
        elif is_open and turns[-1].texts and row.after_blank:
            is_open = False
        if is_open and row.text and row.kind == "speech":
            turns[-1].texts.append(row.text)
    return [turn for turn in turns if turn.texts]


def _without_quotations(rows: Sequence[Row], turns: list[Turn]) -> range:
    """Leave out highlights: turns above or below the transcript that quote a turn inside it."""
    # Fields such as `Date: Monday` parse as turns, and may lie further out than the highlights.
    # Skip them, since the search for quotations stops at the first turn that is not one.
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
        is_further = is_further_paragraph(title, rows[stop - 2])
        if is_further and len(title.text) <= _LONGEST_LABEL and not ends_sentence(title.text):
            stop -= 1
    return range(first, stop)


def _count_quotations(rows: Sequence[Row], turns: list[Turn]) -> int:
    """Count the leading items of `turns` that only quote later items.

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


def _quotes(turn: Turn, other: Turn) -> bool:
    """Whether all of a turn is in another. Without a time, a few words could be chance."""
    if turn.row.speaker != other.row.speaker:
        return False
    words = " ".join(turn.texts).strip(' ."“”…')
    if words not in " ".join(other.texts) or turn.seconds not in (None, other.seconds):
        return False
    return len(words) >= (_SHORTEST_QUOTATION if turn.seconds is None else 1)


def _in_dialogue(turns: list[Turn]) -> set[str]:
    """Return the speakers who each have several turns of sentences, if there are two or more."""
    counts = Counter(turn.row.speaker for turn in turns if ends_sentence(turn.texts[-1]))
    regulars = {speaker for speaker, count in counts.items() if speaker and count > 1}
    return regulars if len(regulars) > 1 else set()


def _without_sections(rows: Sequence[Row], turns: list[Turn]) -> range:
    """Leave out the sections at either end in which no turn is like those of the longest section.

    Names alone do not tell notes from speech: a task such as `- Ana: book the room` parses as a
    turn of Ana's. So a turn is unlike the others only if it departs from them in two ways, of
    which a new name can be one.
    """
    starts = [at for at, row in enumerate(rows) if row.after_rule or row.kind == "heading"]
    named = [turn for turn in turns if turn.row.speaker]
    grouped = groupby(named, lambda turn: bisect_right(starts, turn.at))
    sections = {number: list(its) for number, its in grouped}
    longest = max(sections.values(), key=len, default=[])
    if len(sections) < 2 or len(longest) < 2:
        return range(len(rows))
    habits, edges = Habits(longest), [0, *starts, len(rows)]

    def is_speech(turn: Turn) -> bool:
        is_new = turn.row.speaker not in habits.speakers
        return bool(turn.row.start or turn.row.date) or habits.departures(turn) + is_new < 2

    def is_guest(turn: Turn) -> bool:
        name = turn.row.speaker or ""
        is_whole_name = is_unnamed(name) or (" " in name and looks_like_name(name))
        return is_whole_name and ends_sentence(turn.texts[-1]) and not habits.departures(turn)

    spoken = [
        number for number, its in sections.items() if any(map(is_speech, its)) or _in_dialogue(its)
    ]
    if not spoken:
        return range(len(rows))
    # If headings divide the speech, a section of nothing but turns is one more chapter, even if
    # its speaker is heard nowhere else.
    if sum(any(turn.row.is_certain for turn in sections[number]) for number in spoken) > 1:
        for number in spoken:
            filled = sum(row.kind != "heading" for row in rows[edges[number] : edges[number + 1]])
            if all(map(is_guest, sections[number])) and filled == len(sections[number]):
                for turn in sections[number]:
                    turn.row.is_certain = True
    above = [number for number in sections if number < spoken[0]]
    below = [number for number in sections if number > spoken[-1]]
    return range(edges[above[-1] + 1] if above else 0, edges[below[0]] if below else len(rows))


def _without_fields(rows: Sequence[Row], turns: list[Turn]) -> range:
    """Leave out fields such as `Place: Workshop`, above or below the known speakers' turns.

    A person who speaks only once, at the start or the end, also has an unknown name. But that turn
    is written like the others, while a field departs from their habits.
    """
    turns = [turn for turn in turns if turn.row.speaker]
    is_timed = 2 * sum(bool(turn.row.start) for turn in turns) > len(turns)
    known = {turn.row.speaker for turn in turns if turn.row.start or turn.row.date}
    known |= {turn.row.speaker for turn in turns if turn.row.is_certain and not is_timed}
    known |= _in_dialogue([turn for turn in turns if turn.row.speaker not in known])
    regular = [at for at, turn in enumerate(turns) if turn.row.speaker in known]
    if len(regular) < _TURNS_TO_JUDGE_BY - 1:
        return range(len(rows))
    inside = turns[regular[0] : regular[-1] + 1]
    sure = [inside[0].at, inside[-1].at, *(at for at, row in enumerate(rows) if row.start)]
    return without_fields(rows, range(min(sure), max(sure) + 1), Habits(inside))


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
            set_kind([row for row in rows[: index + 1] if row.opens_turn], "note")
            return first  # a field such as `Host: Ana Ruiz`, in a file too short to have habits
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
        later = (i for i in range(turns[0] + 1, stop) if is_further_paragraph(rows[i], rows[i - 1]))
        is_last_in_doubt = rows[stop - 1].kind == "doubt" and rows[stop - 1].after_blank
        if (first := next(later, stop - 1 if is_last_in_doubt else 0)) > turns[-1]:
            text = rows[first].text
            if first + 1 == stop and _LINK_LAST.search(text) and len(text.split()) <= _CREDIT_WORDS:
                return first  # an app's credit
            rows[first].kind = "doubt"
    return stop
