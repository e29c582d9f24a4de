"""Where in a text the transcript begins and ends, among notes, headings and footers."""

import re
from collections.abc import Sequence

from hemory._importers.formats.text.rows import Row
from hemory._importers.speech.segments import ends_sentence

_TRANSCRIPT = re.compile(
    r"(?:\W*|.{1,100} [-–] |\w+ )"
    r"(?:transcript(?:ion)?|transkript|transcripción|文字记录|逐字稿|文字起こし)"
    r"(?: below| follows| (?:begins|starts)(?: here)?)?\W*",
    re.IGNORECASE,
)
_ENDS = ("heading", "footer")
_TURNS_TO_JUDGE_BY = 4


def stated_beginning(rows: Sequence[Row]) -> int:
    """Give the index after the first heading such as `Transcript`, or else 0."""
    for index, row in enumerate(rows):
        is_title = row.kind == "heading" or row.text.endswith("Transcript") or " " not in row.text
        is_title |= row.text.isupper() or row.marked.endswith("**")
        if is_title and _TRANSCRIPT.fullmatch(row.text) and not ends_sentence(row.text):
            return index + 1
    return 0


def bounds_of(rows: Sequence[Row]) -> range:
    """Find the transcript among marked rows. What may or may not be speech is marked as in doubt.

    It runs from the first row that surely belongs to it to the last, and outwards from those as far
    as turns follow one another with no heading or rule between them.
    """
    turns = [index for index, row in enumerate(rows) if row.opens_turn]
    anchors = [index for index, row in enumerate(rows) if row.is_anchor] or turns
    if not anchors:
        return range(len(rows))
    return range(_beginning(rows, anchors[0]), _end(rows, anchors[-1], turns))


def _beginning(rows: Sequence[Row], anchor: int) -> int:
    first = anchor
    for index in reversed(range(anchor)):
        is_timed = rows[index + 1].start and not rows[index].opens_turn
        if rows[index + 1].after_rule or is_timed or rows[index].kind in _ENDS:
            return first
        text = rows[index].text
        if rows[index].opens_turn and " " in text and text.istitle() and not ends_sentence(text):
            return first  # a field such as `Host: Ana Ruiz`
        first = index if rows[index].opens_turn else first
    above, body = rows[:first], rows[first:]
    is_dense = 2 * sum(row.opens_turn for row in body) > sum(bool(row.text) for row in body)
    is_prose = any(
        row.kind == "speech" and (ends_sentence(row.text) or len(row.text) > 200) for row in above
    )
    if is_prose and (len(above) > len(body) or not is_dense):
        rows[0].kind = "doubt"
        return 0
    return first


def _end(rows: Sequence[Row], anchor: int, turns: list[int]) -> int:
    stop = anchor + 1
    while stop < len(rows) and not (rows[stop].after_rule or rows[stop].kind in _ENDS):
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
    is_plain = row.kind == "speech" and not (row.opens_turn or row.start)
    return is_plain and row.after_blank and bool(before.text)
