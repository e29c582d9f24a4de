"""The rows of a text transcript, and the layouts in which a turn opens with a speaker and a time.

A turn is what one speaker says before the next. Each app writes its opening differently:

    [Ana Ruiz] 09:30:05        Zoom
    Ana Ruiz  0:05             Otter and Teams
    0:05 - Ana Ruiz            Fathom

`rows_of` makes a `Row` of each line that is not blank, and removes its Markdown. A `Layout` is a
pattern for an opening, which may span rows, so it is matched against the rows joined into one text.
`best_layout` picks the layout that opens the most turns, as long as most of what it takes for
speakers either recurs or looks like names.

To add a layout, add it to `LAYOUTS` and to the property test in `tests/importers/test_layouts.py`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import ne
from typing import Literal, NamedTuple

from attrs import define, frozen

from hemory._core.text import lazy_pattern
from hemory._importers.dates import ARROW, CLOCK, SPELLED, clock_seconds, written_seconds
from hemory._importers.speech import is_heading, is_sentence, is_unnamed, looks_like_name

# A start and perhaps an end, such as `0:05`, `9:30 AM` or `00:05 --> 00:09`.
TIMES = rf"(?P<start>{CLOCK}(?: ?[APap][Mm]\b)?)(?:(?:{ARROW}| ?[-–] ?)(?P<end>{CLOCK}))?"
# Anything that could be a speaker: up to 150 characters without a colon.
_WHO = r"(?P<who>[^\s:：\[(](?:[^\n:：]{0,148}?[^\s:：])??)"
_DAY = r"(?:\d{4}-\d\d-\d\d )?"
# A date before a time of day, which a layout would otherwise take for the speaker.
_DATE = lazy_pattern(r"(?:\d,|\d \w{3,9}) (?:19|20)\d\d(?:,| at)?$|\d+[-/.年]\d+[-/.月]\d+")
_PLAUSIBLE = 0.6  # the share of a layout's openings whose speakers must be believable
_LOOSE_WEIGHT = 0.7  # the score of an opening if its layout `is_loose`; any other scores 1


@frozen
class Layout:
    """One way to open a turn."""

    name: str
    opening: str  # a pattern from the start of a row, with the groups `who`, `start` and `end`
    nameless_continues: bool = False  # whether a time without a name is the same speaker going on
    by_the_wall_clock: bool = False  # whether its times are usually times of day, not offsets
    name_has_its_own_row: bool = False
    is_loose: bool = False  # whether ordinary speech can look like an opening
    is_typed: bool = False  # whether it is a chat, whose senders wrote every word themselves


LAYOUTS = [
    Layout("Zoom captions", rf"\[(?P<who>[^\n]{{1,150}}?)\] {TIMES}$", by_the_wall_clock=True),
    Layout(
        "Zoom chat, saved",
        rf"{_DAY}{TIMES}\s+From\s+{_WHO}(?:\s+[Tt]o\s+[^\n:]{{1,150}}?)?[ \t]?:",
        by_the_wall_clock=True,
        is_typed=True,
    ),
    Layout("Zoom chat, recorded", rf"{TIMES}\t{_WHO}:\t", is_typed=True),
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
    Layout("Otter and Teams", rf"(?:{_WHO}(?:[ \t]{{2,9}}|\t| [-–|•] ))?{TIMES}:?$"),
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
# `Ana - Hello` and `1: Hello`. With no times to confirm them, these and `NAME_ALONE` are tried only
# if no timed layout fits, and must find far more turns than the `Name:` style does.
UNTIMED = [
    Layout("name and dash", r"(?P<who>[^\s:：]+(?: [^\s:：]+){0,2}?)(?: [-–—] |\t)(?=\S)"),
    Layout("number", r"(?P<who>\d\d?)[:：] ?(?=[^\d\s])"),
]
NAME_ALONE = Layout("name alone", rf"{_WHO}(?<![.!?,…。！？，])$", is_loose=True)


class Opening(NamedTuple):
    """One match of a layout: the name and times that open a turn."""

    span: tuple[int, int]  # its offsets in the joined text
    speaker: str | None
    start: str  # as it is written, or empty
    end: str


def best_layout(text: str) -> tuple[Layout, list[Opening]]:
    """Return the layout that names the most turns, and its openings: none if no layout fits."""
    best, most = (LAYOUTS[0], list[Opening]()), 0.0
    for layout in LAYOUTS:
        openings = openings_of(layout, text)
        score: float = sum(each.speaker is not None for each in openings)
        if layout.is_loose:  # scored lower, since it also matches some ordinary speech
            score *= _LOOSE_WEIGHT
        if score > most:
            best, most = (layout, openings), score
    return best


def openings_of(layout: Layout, text: str) -> list[Opening]:
    """Return the layout's openings, or none if its matches seem to be accidents.

    With times, most speakers must be believable and most turns must have words. Without times,
    two names at least must recur, and open a good share of the rows.
    """
    found = list(_matches(layout, text))
    counts = Counter(each.speaker for each in found if each.speaker)
    sure = {name for name, count in counts.items() if count > 1 or looks_like_name(name)}
    if layout in UNTIMED:
        recurring = {name for name in counts if counts[name] > 1 and looks_like_name(name)}
        turns = sum(counts[name] for name in recurring)
        is_habit = turns >= 0.8 * counts.total() and 3 * turns > text.count("\n")
        named = [each for each in found if each.speaker and looks_like_name(each.speaker)]
        return named if len(recurring) > 1 and is_habit else []
    if layout is NAME_ALONE:
        regulars = [name for name in sure if counts[name] > 1 and (" " in name or is_unnamed(name))]
        named = [each for each in found if each.speaker and looks_like_name(each.speaker)]
        return named if len(regulars) > 1 and 8 * len(named) > text.count("\n") else []

    # One row above a time is a title, or the end of some notes, if most times have no name.
    is_rare = 4 * counts.total() <= len(found) and counts.total() == len(counts)
    if layout.name_has_its_own_row and is_rare and not any(map(is_unnamed, counts)):
        return []

    def evidence(name: str) -> float:
        """Say how believable a speaker is, from 0 to 1."""
        may_be_speech = layout.is_loose or layout.name_has_its_own_row
        if may_be_speech and name[-1] in ".!?,。！？，":
            return 0
        if name in sure:
            return 1
        if is_sentence(name):
            return 0
        return 0.4 if may_be_speech else 1

    if sum(count * evidence(name) for name, count in counts.items()) < _PLAUSIBLE * counts.total():
        return []
    kept = list(_without_strays(found, sure, layout))
    stops = [*(each.span[0] for each in kept[1:]), len(text)]
    has_words = (each.span[1] + 1 < stop for each, stop in zip(kept, stops, strict=False))
    return kept if 2 * sum(has_words) > len(kept) else []


def _matches(layout: Layout, text: str) -> Iterator[Opening]:
    """Yield the layout's matches, and each time that is alone on its row.

    A match is dropped if its speaker is a date, a bullet or a field name, as in `Duration 12:05`.
    """
    for match in re.finditer(f"^(?:{layout.opening}|(?P<alone>{CLOCK})$)", text, re.MULTILINE):
        parts = match.groupdict("")
        who, start = parts["who"], parts.get("start") or parts["alone"]
        if not (who and _is_no_speaker(who)):
            yield Opening(match.span(), who or None, start, parts.get("end", ""))


@lru_cache(512)
def _is_no_speaker(who: str) -> bool:
    return is_heading(who) or bool(_DATE.search(who)) or who in "-*•"


def _without_strays(found: list[Opening], sure: set[str], layout: Layout) -> Iterator[Opening]:
    """Drop the matches with an impossible time, and those of a loose layout that are speech.

    `See you at 10:30` matches "name, then time". Unless its name is among the `sure` ones, it is
    speech if the name reads as a sentence, the time is out of order, or it directly follows another
    opening, whose turn would then be empty.
    """
    seconds = [written_seconds(each.start) for each in found]
    for index, each in enumerate(found):
        if seconds[index] is None:
            continue
        if each.speaker is None or each.speaker in sure or not layout.is_loose:
            yield each
            continue
        around = [time for time in seconds[max(0, index - 1) : index + 2] if time is not None]
        follows_at_once = index and found[index - 1].span[1] + 1 == each.span[0]
        is_odd = follows_at_once or around != sorted(around)
        if not (is_odd or is_sentence(each.speaker)):
            yield each


# Rarer ways to write a name or a time, turned into the usual ones before a layout is sought.

# `*Ana:*` or `__Ana__:`, which become `[Ana]:`.
_EMPHASISED_NAME = lazy_pattern(r"^(__|[`_*])([^\s_*`][^\n_*`:]{0,80})(?::\1|\1:)(?=\s|$)")
# `*Ana (0:15)*:`, `*Ana* (0:15):` or `_0:15_ Ana:`, which lose their emphasis.
_EMPHASISED_OPENING = lazy_pattern(
    rf"^(\*\*\*|__|[_*])(?=[^_*]{{0,80}}(?:\1:? ?[\[(]?)?{CLOCK})([^\s_*][^_*]{{0,100}})\1(?!\w)"
)
_SECONDS = r"(\d{1,5}\.\d{1,3}|\d{1,5}(?=s))s?"
# `[1.5s -> 4.0s]`, which becomes a range of clock times.
_RANGE_IN_SECONDS = lazy_pattern(
    rf"^[\[(] ?{_SECONDS}(?:(?:{ARROW}| ?[-–] ?){_SECONDS}|(?<=s)) ?[\])]"
)
# Text copied from YouTube's transcript pane has each time twice, the second spelled out for screen
# readers, with no spaces between: `1:121 minute, 12 secondsShall we start?`.
_PANE_TIME = lazy_pattern(r"(\d\d?:[0-5]\d(?::[0-5]\d)?)(.*)")
_NUMBER = lazy_pattern(r"[, ]*(?:[^\W\d]{1,3} )?(\d\d?)\s?")
# The words of a spelled-out time, in pairs: each unit's singular and plural.
_UNITS = """hour hours hora horas heure heures Stunde Stunden ora ore 時間 時間 小时 小时 시간 시간
    minute minutes minuto minutos Minute Minuten minuto minuti 分钟 分钟 分 分 분 분
    second seconds segundo segundos seconde secondes Sekunde Sekunden secondo secondi
    秒钟 秒钟 秒 秒 초 초 минута минуты? секунда секунды?""".split()
# The longest first, so that `秒钟` is not matched as `秒`.
_SINGULAR = lazy_pattern("|".join(sorted(_UNITS[0::2], key=len)[::-1]))
_PLURAL = lazy_pattern("|".join(sorted(_UNITS[1::2], key=len)[::-1]))


def _respelled(lines: Sequence[str], *, is_markdown: bool) -> list[str]:
    """Rewrite names and times in the usual forms, without changing any line's number."""
    lines = [line.strip().lstrip("\u200e") for line in lines]
    lines = [line.removeprefix("> ") for line in lines] if is_markdown else lines
    if any(line.startswith(("_", "*", "`")) for line in lines):
        lines = [_EMPHASISED_NAME.sub(r"[\2]:", line) for line in lines]
        opened = [_EMPHASISED_OPENING.sub(r"\2", line) for line in lines]
        if sum(map(ne, lines, opened)) > 1:  # a single such line is an editor's note
            lines = opened
    lines = [
        _RANGE_IN_SECONDS.sub(_as_clocks, each) if each.startswith(("[", "(")) else each
        for each in lines
    ]
    return _without_spelled_times(lines)


def _as_clocks(found: re.Match[str]) -> str:
    times = (divmod(float(each), 60) for each in found.groups() if each)
    return f"[{' --> '.join(f'{minutes:.0f}:{seconds:06.3f}' for minutes, seconds in times)}]"


def _without_spelled_times(lines: list[str]) -> list[str]:
    """Remove YouTube's spelled-out times, if at least half of the file's times have one.

    A spelled-out time either follows its clock time directly, or is the whole of the next line.
    """
    times = {at: found for at, line in enumerate(lines) if (found := _PANE_TIME.fullmatch(line))}
    changed: dict[int, str] = {}
    for at, found in times.items():
        clock, text = found.groups()
        if (speech := _after_spelled_time(clock, text)) is not None:
            changed[at] = f"[{clock}] {speech}"
        elif not text and _after_spelled_time(clock, "".join(lines[at + 1 : at + 2])) == "":
            changed[at + 1] = ""
    if 2 * len(changed) < len(times):
        return lines
    for at, found in times.items():
        clock, text = found.groups()
        if not clock_seconds(clock):  # `0:00` has no units to spell out
            changed.setdefault(at, f"[{clock}] {text}")
    return [changed.get(at, line) for at, line in enumerate(lines)]


def _after_spelled_time(clock: str, text: str) -> str | None:
    """For the clock `1:12`, return what follows `1 minute, 12 seconds` in the text, or None."""
    counts = [count for count in map(int, clock.split(":")) if count]
    if not (counts and text[:1].isdigit()):
        return None
    for count in counts:
        number = _NUMBER.match(text)
        unit = number and (_SINGULAR if count == 1 else _PLURAL).match(text, number.end())
        if not (number and unit and int(number[1]) == count):
            return None
        text = text[unit.end() :]
    return text


# The rows of a text transcript, without their Markdown, and which of them cannot be speech.

_RULE = lazy_pattern(r"(?:[-=_*~] ?){3,}")
# An empty line, or one with only Markdown's marks, icons (private-use characters) or a code fence.
_BLANK = lazy_pattern(r"[-=_*#~`>\\\s\ue000-\uf8ff]*|```\w*")
_HEADING = lazy_pattern(r"#{1,6}\s+")
_ESCAPE = lazy_pattern(r"\\([-.!#+=_()\[\]<>&~|])")
_BOLD = lazy_pattern(r"(?<![*\w])\*\*([^*]{1,300})\*\*(?!\*)")
_TIME_LINK = lazy_pattern(rf"\[(@?{CLOCK})\]\([^()\s]{{0,500}}\)|`({CLOCK})`")
_HEADING_ID = lazy_pattern(r"\s?\{#[^{}]{1,200}\}$")
# What meeting apps and publishers write among the speech.
_REMARK = lazy_pattern(
    r".{1,150} (?:started|stopped) transcription|<!--.*-->|!\[[^\]]*\]\S*"
    r"|- WATCH: https?://\S+|(?:ACTION ITEM|BOOKMARK|SCREEN SHARING): (?!.*WATCH: \S+\s+\S).*"
    r"|[A-Z][A-Z ]{2,40}: .* - WATCH(?:: \S+)?"
    r"|[-*] [^:\[]{1,80}:(?:[\s,|/]*\[[^\]]*\]\(http[^\s)]+\))+"  # a guest's links
)
# What apps write below a transcript.
_FOOTER = lazy_pattern(
    r"[*_]*(?:Transcribed by https?://\S+$|(?:Transcription|Meeting) ended after \d"
    r"|This (?:editable )?transcript was computer generated|\[?END OF (?:TRANSCRIPT|RECORDING))",
    re.IGNORECASE,
)

# A row of kind "doubt" may be speech, but its speaker is unknown: it is kept without a speaker.
# A "note" is outside the transcript, but might be speech: it is kept as a summary.
# Headings, remarks, the entries of an outline and footers are not speech.
Kind = Literal["speech", "doubt", "note", "heading", "remark", "outline", "footer"]


@define
class Row:
    """A line that is not blank. `mark_turns` moves its speaker and times from `text` to fields."""

    number: int  # of its line in the file
    with_bold: str  # the text with its `**`, which can show that a word is a speaker's name
    text: str
    kind: Kind
    after_blank: bool
    after_rule: bool  # whether a horizontal rule, such as `---`, precedes it
    # These are set by `text_turns.mark_turns`.
    opens_turn: bool = False
    is_certain: bool = False  # whether it is surely part of the transcript
    speaker: str | None = None
    start: str = ""  # times as they are written
    end: str = ""
    date: str = ""


def rows_of(lines: Sequence[str], first: int) -> list[Row]:
    """Make a row of each line that is not blank, from the index `first` on."""
    # Text that was copied from a web page has no-break spaces.
    lines = [line.replace("\xa0", " ").replace("\u202f", " ") for line in lines]
    is_markdown = any(line.startswith(("# ", "## ", "### ", "**", "__", "`")) for line in lines)
    rows, after_blank, after_rule = [], True, False
    for number, line in enumerate(_respelled(lines[first:], is_markdown=is_markdown), first + 1):
        if _BLANK.fullmatch(line):
            after_blank, after_rule = True, after_rule or bool(_RULE.fullmatch(line))
            continue
        heading = _HEADING.match(line)
        with_bold = _HEADING_ID.sub("", line[heading.end() :]) if heading else line
        if "](" in with_bold or "`" in with_bold:
            with_bold = _TIME_LINK.sub(lambda link: link[1] or link[2], with_bold)
        with_bold = _ESCAPE.sub(r"\1", with_bold) if is_markdown else with_bold
        if is_markdown and with_bold.count("**") == 1:  # the bold began or ends on another line
            with_bold = with_bold.replace("**", "")
        text = without_bold(with_bold)
        kind: Kind
        if _FOOTER.match(text):
            kind = "footer"
        elif _REMARK.fullmatch(text):
            kind = "remark"
        else:
            kind = "heading" if heading else "speech"
        rows.append(Row(number, with_bold, text, kind, after_blank, after_rule))
        after_blank = after_rule = False
    return rows


def without_bold(text: str) -> str:
    return _BOLD.sub(r"\1", text).strip() if "**" in text else text


def front_matter_length(lines: Sequence[str]) -> int:
    """Count the lines of the YAML between two `---` at the top, if there is any."""
    filled = [(index, line.rstrip()) for index, line in enumerate(lines[:500]) if line.strip()]
    if len(filled) > 2 and filled[0][1] == "---" and re.match(r"[a-z][\w-]*:", filled[1][1]):
        return next((index + 1 for index, line in filled[2:] if line in ("---", "...")), 0)
    return 0
