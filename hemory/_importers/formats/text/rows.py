"""The rows of a text transcript, without their Markdown, and which of them cannot be speech."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from attrs import define

from hemory._importers.formats.text.respelling import respelled
from hemory._importers.speech.clock import CLOCK, clock_seconds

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
