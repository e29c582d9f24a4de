"""`Label: value` rows around a text transcript, which would pass for turns.

    Lieu : Paris                 fields, above or below the transcript
    Durée : 45 min

    Nächste Schritte             a list under a title that is not marked as a heading
    Ana: Mehl bestellen

`Ort: Hafen` has the same shape as `Cy: Hello`, so the fields are compared with the `Habits` of the
turns, and a field's fate depends on the evidence:

- With a date, an amount or a link among the fields, or times on all the turns, they are left out.
- If they are set apart and are no sentences, they get the kind "note", and are kept as a summary.
- If only one of those holds, they get the kind "doubt", and are kept as nobody's speech.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise, takewhile
from statistics import fmean
from typing import Literal, NamedTuple

from hemory._core.text import lazy_pattern
from hemory._importers.dates import DATE, written_seconds
from hemory._importers.formats.text_layouts import Row, without_bold
from hemory._importers.speech import ends_sentence, is_heading, is_unnamed, prefix_of

_BULLET = lazy_pattern(r"(?:[-*•]|\d{1,3}[.)]) +(?:\[[ xX]\] +)?")
_AMOUNT_OR_LINK = lazy_pattern(r"\d[\d\W]*\w*|https?://\S+")
_LONGEST_TITLE = 40  # characters
_TURNS_TO_JUDGE_BY = 3
SAMPLE_ROWS = 2_000  # enough to judge a file by
_NEARLY_ALL = 0.9  # the share of turns that must agree on a trait, such as having a time


class Turn(NamedTuple):
    """What one speaker says before the next."""

    at: int  # the index of the row that opens it
    row: Row
    texts: list[str]  # of its first paragraph's rows

    @property
    def seconds(self) -> float | None:
        return written_seconds(self.row.start)


class Habits:
    """How the turns of a body are written: the traits that nearly all of them share."""

    def __init__(self, turns: list[Turn]) -> None:
        self.speakers = {turn.row.speaker or "" for turn in turns}
        turns = turns[:SAMPLE_ROWS]
        traits = [self._traits(turn.row, turn.texts) for turn in turns]
        self._shares = {name: fmean(each[name] for each in traits) for name in traits[0]}
        self.are_timed = self._shares["time"] >= _NEARLY_ALL
        self.are_sentences = self._shares["sentences"] > 2 / 3
        # The first turn has the notes above it, so it says nothing of the space between turns.
        self._spacing = fmean(turn.row.after_blank for turn in turns[1:])

    @staticmethod
    def _traits(row: Row, texts: list[str]) -> dict[str, bool]:
        return {
            "time": bool(row.start),
            "words beside the name": bool(row.text),
            "bullet": row.with_bold.startswith(("- ", "* ", "• ")),
            "sentences": ends_sentence(texts[-1]),
        }

    def departures(self, turn: Turn) -> int:
        """Count the shared traits that a turn breaks."""
        traits = self._traits(turn.row, turn.texts)
        return sum(abs(traits[name] - share) >= _NEARLY_ALL for name, share in self._shares.items())

    def is_spaced_otherwise(self, row: Row) -> bool:
        """Whether a row has a blank line above it where the turns have none, or the reverse."""
        return abs(row.after_blank - self._spacing) >= _NEARLY_ALL


class _Entry(NamedTuple):
    """A label and the paragraph after it, which may be a field or a turn."""

    rows: range
    label: str
    value: str
    block: int  # the index of the nearest row above it, or its own, that follows a blank line

    @property
    def is_field(self) -> bool:
        """Whether it is unlike speech. A role such as `Host` has to have a name as its value."""
        is_name = " " in self.value and self.value.istitle()
        return not ends_sentence(self.value) and (is_name or not is_unnamed(self.label))

    @property
    def is_capitalised(self) -> bool:
        return not any(word.islower() for word in self.value.split())

    def has_data(self, speakers: Collection[str]) -> bool:
        """Whether it is a field with a heading's label, a date, an amount, a link or speakers."""
        names = sum(name in self.value for name in speakers)
        is_cast = names > 1 or self.value in speakers
        is_figure = DATE.match(self.value) or _AMOUNT_OR_LINK.fullmatch(self.value)
        return self.is_field and bool(is_heading(self.label) or is_figure or is_cast)


def _label_and_value(row: Row) -> tuple[str, str] | None:
    """Read an untimed row's label again, since not every such row has been marked as a turn."""
    bullet = _BULLET.match(row.with_bold)
    prefix = prefix_of(row.with_bold[bullet.end() if bullet else 0 :])
    if row.start or row.date or row.kind not in ("speech", "doubt"):
        return None
    if prefix is None:
        return (row.speaker, row.text) if row.speaker else None
    return prefix.speaker, without_bold(prefix.rest)


def _entries_in(rows: Sequence[Row], span: range) -> list[_Entry]:
    entries: list[_Entry] = []
    block = -1  # until a blank line, the rows may go on from the transcript
    for at in span:
        row, last = rows[at], entries[-1] if entries else None
        block = at if row.after_blank or not at else block
        if found := _label_and_value(row):
            entries.append(_Entry(range(at, at + 1), *found, block))
        elif last and last.rows.stop == at and not (row.start or (row.after_blank and last.value)):
            value = f"{last.value} {row.text}".strip()
            entries[-1] = last._replace(rows=range(last.rows.start, at + 1), value=value)
    return entries


def without_fields(rows: Sequence[Row], regular: range, habits: Habits) -> range:
    """Leave out the fields above and below the `regular` rows, and mark the doubtful ones."""
    above = _entries_in(rows, range(regular.start))
    below = _entries_in(rows, range(regular.stop, len(rows)))[::-1]
    # A colon in the last turn's own paragraphs is speech, unless it has a block of its like.
    sizes = Counter(each.block for each in below if each.block >= regular.stop)
    below = [each for each in below if rows[each.rows.start].opens_turn or sizes[each.block] > 1]
    # The transcript's own first and last blocks are not set apart from it.
    touching = max(at for at in range(regular.start + 1) if rows[at].after_blank or not at)
    count = _count_notes(rows, above, [rows[each.rows.stop] for each in above], touching, habits)
    first = above[count - 1].rows.stop if count else 0
    count = _count_notes(rows, below, [rows[each.rows.start] for each in below], -1, habits)
    return range(first, below[count - 1].rows.start if count else len(rows))


def _count_notes(
    rows: Sequence[Row], entries: list[_Entry], borders: list[Row], touching: int, habits: Habits
) -> int:
    """Count the leading entries that lie outside the transcript, and mark those that are in doubt.

    The entries run from the end of the file inwards. An entry's border is the row just below where
    a cut on its inner side would be. `touching` is the block that the transcript shares.
    """
    blocks: dict[int, list[_Entry]] = {}
    for entry in entries:
        blocks.setdefault(entry.block, []).append(entry)
    blocks.pop(touching, None)
    # In a block of fields, one that is a sentence is a field too.
    forms = {at for at, its in blocks.items() if len(its) > 1 and _mostly(e.is_field for e in its)}
    sure_forms = {at for at in forms if any(each.has_data(habits.speakers) for each in blocks[at])}

    sure = 0
    for count, (entry, border) in enumerate(zip(entries, borders, strict=True), 1):
        is_stranger = entry.is_field or not is_unnamed(entry.label)
        has_proof = entry.has_data(habits.speakers) or (habits.are_timed and is_stranger)
        departs = (entry.is_field and habits.are_sentences) or habits.is_spaced_otherwise(border)
        if entry.block in sure_forms or (has_proof and departs):
            sure = count

    fields = list(takewhile(lambda each: each.is_field or each.block in forms, entries[sure:]))
    if not fields:
        return sure
    inner = borders[sure : sure + len(fields)]
    is_spaced_otherwise = any(habits.is_spaced_otherwise(border) for border in inner)
    are_values = 2 * sum(each.is_capitalised for each in fields) >= len(fields)
    is_apart = is_spaced_otherwise and inner[-1].after_blank
    if is_apart and habits.are_sentences and (are_values or len(fields) > 1):
        set_kind([rows[at] for each in fields for at in each.rows], "note")
        return sure + len(fields)
    if are_values and (habits.are_sentences or is_spaced_otherwise):
        set_kind([rows[each.rows.start] for each in fields], "doubt")
    return sure


def start_of_list(rows: Sequence[Row]) -> int:
    """Return the index of the title of a list that ends the file, or else `len(rows)`.

    The list has two items at least, and the turns above it must be unlike them. If any turn has a
    second paragraph, so may the last. The items must then be labelled with the speakers' names.
    """
    start = at = len(rows)
    while at and (_is_item(rows[at - 1]) or _is_title(rows[at - 1]) or _is_bullet(rows[at - 1])):
        at -= 1
        has_items = sum(_is_item(row) for row in rows[at + 1 : at + 3]) == 2
        if has_items and _is_title(rows[at]) and at and rows[at - 1].text:
            start = at
    if start == len(rows):
        return start
    turns = [row for row in rows[:start] if row.opens_turn or row.start]
    if len(turns) < _TURNS_TO_JUDGE_BY or _mostly(_is_item(row) for row in turns):
        return len(rows)
    body = rows[rows.index(turns[0]) : start]
    has_paragraphs = any(is_further_paragraph(row, before) for before, row in pairwise(body))
    speakers = {row.speaker for row in turns}
    labels = {found[0] for row in rows[start + 1 : start + 3] if (found := _label_and_value(row))}
    if has_paragraphs and not labels <= speakers:
        return len(rows)
    if has_paragraphs or not all(row.start for row in turns):
        set_kind(rows[start:], "note")
    return start


def _is_bullet(row: Row) -> bool:
    return not row.start and bool(_BULLET.match(row.with_bold))


def _is_item(row: Row) -> bool:
    """Whether a row has a label, and then either a bullet or words that are no sentence."""
    _, value = _label_and_value(row) or ("", "")
    return bool(value) and (_is_bullet(row) or not ends_sentence(value))


def _is_title(row: Row) -> bool:
    """A title that ends in a colon has been marked as a speaker who is heard only once."""
    is_turn = row.start or (row.opens_turn and (row.text or row.is_certain))
    is_short = len(row.with_bold) <= _LONGEST_TITLE and not ends_sentence(row.text)
    return is_short and row.after_blank and not is_turn


def is_further_paragraph(row: Row, before: Row) -> bool:
    """Whether the row begins a second or later paragraph of a turn."""
    is_plain = row.kind == "speech" and not (row.opens_turn or row.start)
    return is_plain and row.after_blank and bool(before.text)


def set_kind(rows: Iterable[Row], kind: Literal["note", "doubt"]) -> None:
    """Make rows nobody's, with their labels back in their text, so that every word is kept."""
    for row in rows:
        row.kind, row.speaker, row.text = kind, None, without_bold(row.with_bold)
        row.is_certain = kind == "doubt"


def _mostly(facts: Iterable[bool]) -> bool:
    return fmean(facts) > 0.5
