"""Blocks of `Label: value` rows around a text transcript, which would pass for turns.

    Lieu : Paris                 fields, above or below the transcript
    Durée : 45 min

    Nächste Schritte             a list under a title that is not marked as a heading
    Ana: Mehl bestellen

One such row may be someone who speaks once, so a block is judged as a whole. The rows have been
marked by then, but not all as turns, so their labels are read again.
"""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from hemory._importers.dates import DATE
from hemory._importers.formats.text_layouts import Row, without_bold
from hemory._importers.speech import ends_sentence, is_heading, is_unnamed, prefix_of

_BULLET = re.compile(r"(?:[-*•]|\d{1,3}[.)]) +(?:\[[ xX]\] +)?")
_AMOUNT_OR_LINK = re.compile(r"\d[\d\W]*\w*|https?://\S+")
_LONGEST_TITLE = 40  # characters
_TIMES_TO_JUDGE_BY = 3
_ROUND = 3  # so many fields would have a date, an amount or a name among them


def blocks_in(rows: Sequence[Row]) -> list[range]:
    """Split the rows at blank lines."""
    starts = [at for at, row in enumerate(rows) if row.after_blank or not at]
    return [range(*each) for each in pairwise([*starts, len(rows)])]


def _field(row: Row) -> tuple[str, str] | None:
    """Return an untimed row's label and value, unless it reads as a sentence that was said."""
    bullet = _BULLET.match(row.with_bold)
    prefix = prefix_of(row.with_bold[bullet.end() if bullet else 0 :])
    if prefix is None or row.start or row.date or (ends_sentence(row.text) and not bullet):
        return None
    return prefix.speaker, without_bold(prefix.rest)


def _has_data(block: Sequence[Row], speakers: Collection[str]) -> bool | None:
    """Whether a value is a date, an amount, a link or only speakers, or a label is a heading.

    Returns None unless the block is several fields, with labels that differ and are no speakers.
    """
    fields = dict(field for row in block if (field := _field(row)))
    if not 1 < len(fields) == len(block) or any(f in speakers or is_unnamed(f) for f in fields):
        return None
    return any(
        is_heading(label)
        or DATE.match(value)
        or _AMOUNT_OR_LINK.fullmatch(value)
        or all(name.strip() in speakers for name in re.split("[,;，、&]", value))
        for label, value in fields.items()
    )


def are_fields(block: Sequence[Row], speakers: Collection[str]) -> bool:
    """Whether a block describes the recording, in which `speakers` are the regular ones."""
    return _has_data(block, speakers) is True


def is_round(block: Sequence[Row], speakers: Collection[str]) -> bool:
    """Whether a block is several people who each say a few words, such as a greeting."""
    has_digits = any(char.isdigit() for row in block for char in row.text)
    return len(block) >= _ROUND and not has_digits and _has_data(block, speakers) is False


def start_of_list(rows: Sequence[Row]) -> int:
    """Return the index of the title of a list below the last timed turn, or else `len(rows)`.

    The turns must all have times and be one paragraph each. Otherwise the title and the rows
    without times could be more of the same.
    """
    timed = [at for at, row in enumerate(rows) if row.start]
    if len(timed) < _TIMES_TO_JUDGE_BY:
        return len(rows)
    has_time = False  # whether a time is still waiting for its words
    for at, row in enumerate(rows[timed[0] :], timed[0]):
        has_time = has_time or bool(row.start)
        is_further = row.after_blank or row.opens_turn
        if _words(row) and is_further and not has_time and (at > timed[-1] or row.kind == "speech"):
            return at if at > timed[-1] and _is_titled_list(rows[at:]) else len(rows)
        has_time = has_time and not row.text
    return len(rows)


def _words(row: Row) -> str:
    """A title that ends in a colon has been marked as a speaker who is heard only once."""
    return row.text or ("" if row.is_certain else row.speaker or "")


def _is_titled_list(rows: Sequence[Row]) -> bool:
    """Whether the rows are a title, two fields, and then only more titles, fields or bullets."""

    def is_title(row: Row) -> bool:
        is_short = len(_words(row)) <= _LONGEST_TITLE and not ends_sentence(row.text)
        return is_short and row.after_blank and not (row.opens_turn and row.text)

    return (
        is_title(rows[0])
        and sum(_field(row) is not None for row in rows[1:3]) == 2
        and all(_field(row) or is_title(row) or _BULLET.match(row.with_bold) for row in rows)
    )
