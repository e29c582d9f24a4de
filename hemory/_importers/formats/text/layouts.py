"""The layouts of text in which each turn opens with its speaker and its time.

A layout is a pattern for that opening, which may span rows. It is matched against the file without
its blank rows and its Markdown. To add one, add it to `LAYOUTS`, and to the property test in
`tests/importers/test_layouts.py`. The layout that opens the most turns is the file's, as long as
most of what it takes for speakers either recurs or looks like names.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from attrs import frozen

from hemory._importers.speech.clock import ARROW, CLOCK, SPELLED, written_seconds
from hemory._importers.speech.speakers import is_heading, is_sentence, is_unnamed, looks_like_name

TIMES = rf"(?P<start>{CLOCK}(?: ?[APap][Mm]\b)?)(?:(?:{ARROW}| ?[-–] ?)(?P<end>{CLOCK}))?"
_WHO = r"(?P<who>[^\s:：\[(](?:[^\n:：]{0,148}?[^\s:：])??)"
_DAY = r"(?:\d{4}-\d\d-\d\d )?"
_DATE = re.compile(r"(?:\d,|\d \w{3,9}) (?:19|20)\d\d(?:,| at)?$|\d+[-/.年]\d+[-/.月]\d+")
_PLAUSIBLE = 0.6


@frozen
class Layout:
    name: str
    opening: str
    nameless_continues: bool = False  # whether a time without a name is the same speaker going on
    by_the_wall_clock: bool = False
    name_has_its_own_row: bool = False
    is_loose: bool = False  # whether ordinary speech can look like an opening


LAYOUTS = [
    Layout("Zoom captions", rf"\[(?P<who>[^\n]{{1,150}}?)\] {TIMES}$", by_the_wall_clock=True),
    Layout(
        "Zoom chat, saved",
        rf"{_DAY}{TIMES}\s+From\s+{_WHO}(?:\s+[Tt]o\s+[^\n:]{{1,150}}?)?[ \t]?:",
        by_the_wall_clock=True,
    ),
    Layout("Zoom chat, recorded", rf"{TIMES}\t{_WHO}:\t"),
    Layout(
        "Teams, copied",
        rf"(?:(?:(?!OK)[A-Z]{{2}}\n|(?P<initial>\w)\n(?=(?P=initial)))?"
        rf".+\n{SPELLED} ?{CLOCK}\n)?{_WHO} (?P<start>(?=\d){SPELLED})$",
    ),
    Layout(
        "time in brackets",
        rf"(?:{_WHO}:? ?)?[\[(]{TIMES}[\])] ?(?:[:：]|$)",
        nameless_continues=True,
    ),
    Layout("time in brackets, then speech", rf"{_WHO}:? ?[\[(]{TIMES}[\])](?= \S)", is_loose=True),
    Layout("Otter and Teams", rf"(?:{_WHO}(?:[ \t\xa0]{{2,9}}|\t| [-–|•] ))?{TIMES}:?$"),
    Layout("Feishu", rf"(?:{_WHO}[:：]? )?{TIMES}:?$", is_loose=True),
    Layout("Fathom", rf"@?[\[(]?{TIMES}[\])]? [-–|](?: {_WHO})?$"),
    Layout("time and name", rf"[\[(]?{TIMES}[\])]?[ \t]+{_WHO}$", is_loose=True),
    Layout("name above time", rf"{_WHO}:?\n[\[(]?{TIMES}[\])]?$", name_has_its_own_row=True),
    Layout(
        "time above name",
        rf"[\[(]?{TIMES}[\])]?\n{_WHO}$(?!\n[\[(]?{CLOCK}[\])]?$)",
        name_has_its_own_row=True,
    ),
]
# These have no times to bear them out, so they are tried only where nothing else names speakers.
UNTIMED = [
    Layout("name and dash", r"(?P<who>[^\s:：]+(?: [^\s:：]+){0,2}?)(?: [-–—] |\t)(?=\S)"),
    Layout("number", r"(?P<who>\d\d?)[:：] ?(?=[^\d\s])"),
]
NAME_ALONE = Layout("name alone", rf"{_WHO}(?<![.!?,…。！？，])$", is_loose=True)


class Opening(NamedTuple):
    span: tuple[int, int]  # in the text
    speaker: str | None
    start: str  # as it is written, or empty
    end: str


def best_layout(text: str) -> tuple[Layout, list[Opening]]:
    """Give the layout that names the most turns, and its openings. There are none if none fits."""
    fits = ((layout, openings_of(layout, text)) for layout in LAYOUTS)
    best, most = (LAYOUTS[0], list[Opening]()), 0.0
    for layout, openings in fits:
        # A loose layout finds a stricter one's turns and some speech, so it has to do far better.
        count = sum(each.speaker is not None for each in openings) * (0.7 if layout.is_loose else 1)
        if count > most:
            best, most = (layout, openings), count
    return best


def openings_of(layout: Layout, text: str) -> list[Opening]:
    """Find the layout's openings, or none if the text does not bear the layout out."""
    found = list(_matches(layout, text))
    times = Counter(each.speaker for each in found if each.speaker)
    sure = {name for name, count in times.items() if count > 1 or looks_like_name(name)}
    if layout in UNTIMED:
        recurring = {name for name in times if times[name] > 1 and looks_like_name(name)}
        turns = sum(times[name] for name in recurring)
        is_habit = turns >= 0.8 * times.total() and 3 * turns > text.count("\n")
        named = [each for each in found if each.speaker and looks_like_name(each.speaker)]
        return named if len(recurring) > 1 and is_habit else []
    if layout is NAME_ALONE:
        regulars = [name for name in sure if times[name] > 1 and (" " in name or is_unnamed(name))]
        named = [each for each in found if each.speaker and looks_like_name(each.speaker)]
        return named if len(regulars) > 1 and 8 * len(named) > text.count("\n") else []

    def evidence(name: str) -> float:
        is_suspect = layout.is_loose or layout.name_has_its_own_row
        if is_suspect and name[-1] in ".!?,。！？，":
            return 0
        return 1 if name in sure else 0 if is_sentence(name) else 0.4 if is_suspect else 1

    if sum(count * evidence(name) for name, count in times.items()) < _PLAUSIBLE * times.total():
        return []
    kept = list(_without_strays(found, sure, layout))
    stops = [*(each.span[0] for each in kept[1:]), len(text)]
    has_words = (each.span[1] + 1 < stop for each, stop in zip(kept, stops, strict=False))
    return kept if 2 * sum(has_words) > len(kept) else []


def _matches(layout: Layout, text: str) -> Iterator[Opening]:
    """In any layout a time alone opens a turn too. A date or `Duration 12:05` does not."""
    for match in re.finditer(f"^(?:{layout.opening}|(?P<alone>{CLOCK})$)", text, re.MULTILINE):
        parts = match.groupdict("")
        who, start = parts["who"], parts.get("start") or parts["alone"]
        if not (who and (is_heading(who) or _DATE.search(who) or who in "-*•")):
            yield Opening(match.span(), who or None, start, parts.get("end", ""))


def _without_strays(found: list[Opening], sure: set[str], layout: Layout) -> Iterator[Opening]:
    """`See you at 10:30` is speech, which shows in that its time or its place does not fit."""
    seconds = [written_seconds(each.start) for each in found]
    for index, each in enumerate(found):
        if seconds[index] is None:
            continue
        around = [time for time in seconds[max(0, index - 1) : index + 2] if time is not None]
        follows_at_once = index and found[index - 1].span[1] + 1 == each.span[0]
        is_odd = follows_at_once or around != sorted(around)
        name = each.speaker
        if name is None or name in sure or not (layout.is_loose and (is_odd or is_sentence(name))):
            yield each
