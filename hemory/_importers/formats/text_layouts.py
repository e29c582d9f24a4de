"""The layouts of text in which each turn opens with its speaker and its time.

A layout is a pattern for that opening, which may span rows. It is matched against the file without
its blank rows and its Markdown. To add one, add it to `LAYOUTS`, and to the property test in
`tests/importers/test_layouts.py`. The layout that opens the most turns is the file's, as long as
most of what it takes for speakers either recurs or looks like names.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from attrs import define, frozen

from hemory._importers.dates import ARROW, CLOCK, SPELLED, clock_seconds, written_seconds
from hemory._importers.speech import is_heading, is_sentence, is_unnamed, looks_like_name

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


# Rarer ways to write a name or a time, turned into the usual ones before a layout is sought.

_EMPHASISED_NAME = re.compile(r"^(__|[`_*])([^\s_*`][^\n_*`:]{0,80})(?::\1|\1:)(?=\s|$)")
_QUOTED = re.compile(r"^> ")
_SECONDS = r"(\d{1,5}\.\d{1,3}|\d{1,5}(?=s))s?"
_RANGE_IN_SECONDS = re.compile(
    rf"^[\[(] ?{_SECONDS}(?:(?:{ARROW}| ?[-–] ?){_SECONDS}|(?<=s)) ?[\])]"
)
# Copied from YouTube's pane, a time runs into its spoken form, and that into the speech.
_PANE_TIME = re.compile(r"(\d\d?:[0-5]\d(?::[0-5]\d)?)(.*)")
_NUMBER = re.compile(r"[, ]*(?:[^\W\d]{1,3} )?(\d\d?)\s?")
# Each unit's word for one, and for several.
_UNITS = """hour hours hora horas heure heures Stunde Stunden ora ore 時間 時間 小时 小时 시간 시간
    minute minutes minuto minutos Minute Minuten minuto minuti 分钟 分钟 分 分 분 분
    second seconds segundo segundos seconde secondes Sekunde Sekunden secondo secondi
    秒钟 秒钟 秒 秒 초 초 минута минуты? секунда секунды?""".split()
_ONE, _MANY = (re.compile("|".join(sorted(_UNITS[n::2], key=len)[::-1])) for n in (0, 1))


def respelled(lines: Sequence[str], *, is_markdown: bool) -> list[str]:
    lines = [line.strip().lstrip("\u200e") for line in lines]
    lines = [_QUOTED.sub("", line) for line in lines] if is_markdown else lines
    lines = [_EMPHASISED_NAME.sub(r"[\2]:", line) for line in lines]
    return _without_spoken_times([_RANGE_IN_SECONDS.sub(_as_clocks, line) for line in lines])


def _as_clocks(found: re.Match[str]) -> str:
    times = (divmod(float(each), 60) for each in found.groups() if each)
    return f"[{' --> '.join(f'{minutes:.0f}:{seconds:06.3f}' for minutes, seconds in times)}]"


def _without_spoken_times(lines: list[str]) -> list[str]:
    times = {at: found for at, line in enumerate(lines) if (found := _PANE_TIME.fullmatch(line))}
    changed: dict[int, str] = {}
    for at, found in times.items():
        if (rest := _after_spoken(found[1], found[2])) is not None:
            changed[at] = f"[{found[1]}] {rest}"
        elif not found[2] and _after_spoken(found[1], "".join(lines[at + 1 : at + 2])) == "":
            changed[at + 1] = ""
    if 2 * len(changed) < len(times):
        return lines
    opening = {at: f"[{m[1]}] {m[2]}" for at, m in times.items() if not clock_seconds(m[1])}
    return [changed.get(at, opening.get(at, line)) for at, line in enumerate(lines)]


def _after_spoken(clock: str, text: str) -> str | None:
    """Take `1 minute, 12 seconds` off a text, if that is what the clock says."""
    counts = [count for count in map(int, clock.split(":")) if count]
    if not (counts and text[:1].isdigit()):
        return None
    for count in counts:
        number = _NUMBER.match(text)
        unit = number and (_ONE if count == 1 else _MANY).match(text, number.end())
        if not (number and unit and int(number[1]) == count):
            return None
        text = text[unit.end() :]
    return text


# The rows of a text transcript, without their Markdown, and which of them cannot be speech.

_RULE = re.compile(r"(?:[-=_*~] ?){3,}")
_BLANK = re.compile(r"[-=_*#~`>\\\s\ue000-\uf8ff]*|```\w*")  # the last are icons
_HEADING = re.compile(r"#{1,6}\s+")
_ESCAPE = re.compile(r"\\([-.!#+=_()\[\]<>&~|])")
_BOLD = re.compile(r"(?<![*\w])\*\*([^*]{1,300})\*\*(?!\*)")
_TIME_LINK = re.compile(rf"\[(@?{CLOCK})\]\([^()\s]{{0,500}}\)|`({CLOCK})`")
_ANCHOR = re.compile(r"\s?\{#[^{}]{1,200}\}$")
# What meeting apps write among the speech, and below it.
_REMARK = re.compile(
    r".{1,150} (?:started|stopped) transcription|<!--.*-->|!\[[^\]]*\]\S*"
    r"|- WATCH: https?://\S+|(?:ACTION ITEM|BOOKMARK|SCREEN SHARING): (?!.*WATCH: \S+\s+\S).*"
    r"|[A-Z][A-Z ]{2,40}: .* - WATCH(?:: \S+)?"
    r"|[-*] [^:\[]{1,80}:(?:[\s,|/]*\[[^\]]*\]\(http[^\s)]+\))+"  # a guest's links
)
_TITLE = r"[^\d\s:：][^:：]{0,100}(?<![.,。，])"
_ENTRY = re.compile(
    rf"(?:[-*•] |\d+\. )?(?:[\[(]?{CLOCK}[\])]?:? (?:[-–|] )?{_TITLE}|{_TITLE} [\[(]{CLOCK}[\])])"
)
_FOOTER = re.compile(
    r"[*_]*(?:Transcribed by https?://\S+$|(?:Transcription|Meeting) ended after \d"
    r"|This (?:editable )?transcript was computer generated|\[?END OF (?:TRANSCRIPT|RECORDING))",
    re.IGNORECASE,
)

Kind = Literal["speech", "doubt", "heading", "remark", "footer"]


@define
class Row:
    number: int
    marked: str  # with its bold marks, which can tell a speaker
    text: str
    kind: Kind
    after_blank: bool
    after_rule: bool
    # What the file's layout makes of it.
    opens_turn: bool = False
    is_anchor: bool = False  # whether it is surely part of the transcript
    speaker: str | None = None
    start: str = ""  # times as they are written
    end: str = ""
    date: str = ""


def rows_of(lines: Sequence[str], first: int = 0) -> list[Row]:
    """Make a row of each line that is not blank, from the index `first` on."""
    is_markdown = any(line.startswith(("# ", "## ", "### ", "**", "__", "`")) for line in lines)
    rows, after_blank, after_rule = [], True, False
    for number, line in enumerate(respelled(lines[first:], is_markdown=is_markdown), first + 1):
        if _BLANK.fullmatch(line):
            after_blank, after_rule = True, after_rule or bool(_RULE.fullmatch(line))
            continue
        heading = _HEADING.match(line)
        marked = _ANCHOR.sub("", line[heading.end() :]) if heading else line
        marked = _TIME_LINK.sub(lambda link: link[1] or link[2], marked)
        marked = _ESCAPE.sub(r"\1", marked) if is_markdown else marked
        if marked.count("**") == 1 and is_markdown:  # the bold began or ends on another line
            marked = marked.replace("**", "")
        text = without_bold(marked)
        kind: Kind = "heading" if heading else "speech"
        kind = "footer" if _FOOTER.match(text) else "remark" if _REMARK.fullmatch(text) else kind
        rows.append(Row(number, marked, text, kind, after_blank, after_rule))
        after_blank = after_rule = False
    _mark_contents(rows)
    return rows


def _mark_contents(rows: Sequence[Row]) -> None:
    """A table of contents has short titles at long intervals, and no talk goes on from it."""
    size, at = sum(len(row.text) for row in rows), 0
    for is_entry, group in groupby(
        rows, lambda r: r.kind == "speech" and bool(_ENTRY.fullmatch(r.text))
    ):
        run = list(group)
        at += len(run)
        if is_entry and len(run) > 2 and 3 * sum(len(row.text) for row in run) < size:
            times = [_first_time(row) or 0 for row in run]
            later = (time for row in rows[at : at + 50] if (time := _first_time(row)) is not None)
            is_sparse = times == sorted(set(times)) and times[-1] - times[0] >= 30 * len(run)
            if is_sparse and next(later, 0) < times[-1] and times[0] < 600:
                for row in run:
                    row.kind = "remark"


def _first_time(row: Row) -> float | None:
    return clock_seconds(found[0]) if (found := re.search(CLOCK, row.text)) else None


def without_bold(text: str) -> str:
    return _BOLD.sub(r"\1", text).strip() if "**" in text else text


def front_matter_length(lines: Sequence[str]) -> int:
    """Count the lines of the YAML between two `---` at the top, if there is any."""
    filled = [(index, line.rstrip()) for index, line in enumerate(lines[:500]) if line.strip()]
    if len(filled) > 2 and filled[0][1] == "---" and re.match(r"[a-z][\w-]*:", filled[1][1]):
        return next((index + 1 for index, line in filled[2:] if line in ("---", "...")), 0)
    return 0
