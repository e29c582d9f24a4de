"""Text, Markdown and Word files: what meeting apps save, published transcripts, and bare prose.

The file is cut into `rows`. Its layout is worked out from all of them, and marks where turns open
(`turns`). Then the transcript is found among what surrounds it (`bounds`), and its rows
are gathered into paragraphs here.
"""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import chain
from math import inf

from hemory._importers.dates import (
    DATE,
    WEEKDAY,
    are_times_of_day,
    dates_in,
    has_clock,
    written_seconds,
)
from hemory._importers.documents import Node
from hemory._importers.formats.text_layouts import Layout, Row, front_matter_length, rows_of
from hemory._importers.formats.text_turns import bounds_of, mark_turns, stated_beginning
from hemory._importers.parsed import Note, Transcript, Utterance, usable_tags
from hemory._importers.source import Source
from hemory._importers.speech import ends_sentence, joined

# The title and the date that stand above a text transcript.

_DATE_LABEL = re.compile(
    r"(?:[\w ]{0,20}(?:date|datum|fecha|data|recorded|start(?:ed)?|time|when|日期|时间|日時|일시)"
    rf"(?:\w{{0,3}}| on| at)[^\w]{{1,4}})?{WEEKDAY}(?:[^\W\d]{{2,10}}\.?, )?",
    re.I,
)
_TIME_FIELD = re.compile(
    r"(?i)(?:start |meeting )?(?:time|start|uhrzeit|heure|hora|时间)[:：]\s*(?=\d)"
)
_TITLE_FIELD = re.compile(r"^(?:title|meeting|subject|topic): *(.+(?:\n +.+)*)", re.I | re.M)
_NO_TITLE = re.compile(
    r"\W*(?:transcript|notes|summary)\W*|[(\[].*|.*[:：.。]|.*: .*|\W*\d[\d\W]*", re.I
)
_LONGEST_TITLE = 150


def title_in(front_matter: Sequence[str], above: Sequence[Row]) -> str | None:
    if field := _TITLE_FIELD.search("\n".join([*front_matter, *(row.text for row in above[:10])])):
        return Node(field[1].strip().lstrip(">|-").strip("'\"")).title()
    headings = [row for row in above[:3] if row.kind == "heading" and not _is_generic(row.text)]
    opening = [row for row in above[:1] if not _NO_TITLE.fullmatch(row.text)]
    titles = (
        row.text.removesuffix(" - Transcript")
        for row in [*headings, *opening]
        if not _is_a_date(row.text)
    )
    return next((Node(text).title() for text in titles if len(text) <= _LONGEST_TITLE), None)


def tags_in(front_matter: Sequence[str]) -> tuple[str, ...]:
    """Read YAML's `tags: [a, b]`, or a list with a dash before each."""
    field = re.search(r"^tags: *(.*(?:\n *- .+)*)", "\n".join(front_matter), re.I | re.M)
    items = re.split(r",|\n *- ", field[1]) if field else []
    return usable_tags([each.strip(" []'\"#") for each in items])


def _is_generic(heading: str) -> bool:
    return ": " not in heading and bool(_NO_TITLE.fullmatch(heading))


def date_in(lines: Sequence[str]) -> str:
    """Find a line that opens with a date, or with a label and a date, or else a title with one."""
    opening = (line[label.end() :] for line in lines[:30] if (label := _DATE_LABEL.match(line)))
    in_title = (
        date
        for line in lines[:1]
        if len(line) <= _LONGEST_TITLE and not ends_sentence(line)
        for date in dates_in(line)
    )
    date = next((found[0] for text in chain(opening, in_title) if (found := DATE.match(text))), "")
    times = (line[field.end() :] for line in lines[:30] if (field := _TIME_FIELD.match(line)))
    if date and not has_clock(date) and has_clock(both := f"{date} {next(times, '')}"):
        return both
    return date


def _is_a_date(line: str) -> bool:
    label = _DATE_LABEL.match(line)
    return bool(DATE.match(line, label.end() if label else 0))


# The summary that a meeting app or a podcast puts around a text transcript.

_HEADING = re.compile(
    r"\W*(?:(?:ai|meeting|call|episode|executive|general|quick|key|show|suggested) )*"
    r"(?:summary|overview|recap|notes|minutes|takeaways|purpose|action items|next steps|decisions"
    r"|description|zusammenfassung|resumen|résumé|(?:会议|智能)?(?:摘要|总结|纪要|概要)|要約)\W*",
    re.IGNORECASE,
)
_IN_FRONT_MATTER = re.compile(
    r"^(?:summary|description): *(.*(?:\n(?: +.*)?(?=\n|$))*)", re.I | re.M
)
_ABOUT_THE_FILE = re.compile(r"(?i)transcri|gemini|\bVIEW RECORDING\b")
_ACTION_ITEM = re.compile(r"ACTION ITEM: .+?(?= *- WATCH|$)")


def notes_around(
    front_matter: Sequence[str], above: Sequence[Row], below: Sequence[Row]
) -> Iterator[Note]:
    for field in _IN_FRONT_MATTER.findall("\n".join(front_matter)):
        yield Note(field.strip().lstrip(">|-").strip().strip("'\""))
    stated = stated_beginning(above)
    above = above[: stated - 1] if stated else above
    # Prose above the word `Transcript` needs no heading of its own to be a show's notes.
    prose = (row for row in above if stated and ends_sentence(row.text) and " " in row.text)
    rows = _under_a_heading(above) or [e for e in prose if not _ABOUT_THE_FILE.search(e.text)]
    yield from (Note(row.text) for row in (*rows, *_under_a_heading(below)))


def action_items(rows: Sequence[Row]) -> Iterator[Note]:
    """Fathom writes these into the turn that they are about."""
    start = None
    for row in rows:
        start = written_seconds(row.start) if row.start else start
        for item in (
            _ACTION_ITEM.findall(row.text) if "WATCH" in row.text or row.kind == "remark" else ()
        ):
            yield Note(item, start, inf if start is None else start)


def _under_a_heading(rows: Sequence[Row]) -> list[Row]:
    for at, row in enumerate(rows):
        label, colon, rest = row.text.replace("：", ":").partition(":")
        if _HEADING.fullmatch(label):
            kept = rows[at if colon and rest.strip() else at + 1 :]
            return [each for each in kept if each.kind not in ("remark", "footer")]
    return []


_ASIDE = re.compile(r"[*_]?(?:\([^()]*\)|\[[^\[\]]*\])[*_]?")
_NOTE_IN_SPEECH = re.compile(r"(?:ACTION ITEM|BOOKMARK|SCREEN SHARING): .{0,500}?WATCH: \S+")
_SOUND_FILE = re.compile(r"(?i)\.(?:m4a|mp[34]|wav|ogg|webm|aac|flac)$")
_LINES_TO_RECOGNISE = 2_000


def recognises(source: Source) -> bool:
    """Any text could be prose, so only a `.txt` counts as that. Other files need turns."""
    if source.json:
        return False
    if source.path.suffix.lower() == ".txt":
        return True
    rows, body, _ = _laid_out(source.lines[:_LINES_TO_RECOGNISE])
    turns = [row for row in rows[body.start : body.stop] if row.opens_turn or row.start]
    is_sure = any(row.is_anchor for row in turns) or 2 * len(turns) > len(rows)
    if stated_beginning(rows) and any(_SOUND_FILE.search(row.text) for row in rows[: body.start]):
        return True  # as Word's own transcription is headed
    is_sure |= len(turns) > 1 and stated_beginning(rows) > 0
    return is_sure and 8 * len(turns) >= len(body) and 20 * len(turns) >= len(rows)


def read(source: Source) -> Iterator[Transcript]:
    front_matter = source.lines[: front_matter_length(source.lines)]
    rows, body, layout = _laid_out(source.lines)
    above, inside = rows[: body.start], rows[body.start : body.stop]
    if front_matter:
        source.skip(1, len(front_matter), "the front matter")
    _skip(source, above, "above the transcript", is_sure=stated_beginning(above) > 0)
    summaries = [*notes_around(front_matter, above, rows[body.stop :]), *action_items(inside)]
    said = list(_paragraphs(source, inside))
    _skip(source, rows[body.stop :], "below the transcript", is_sure=False)

    times = [row.start for row in inside if row.start and row.kind != "heading"]
    is_from_zoom = source.path.name.startswith(("meeting_saved", "closed_caption"))
    # Other programs write offsets in Zoom's layouts, and those begin in the first minutes.
    by_the_clock = layout is not None and layout.by_the_wall_clock
    could_be = by_the_clock and bool(times) and not times[0].startswith("00:0")
    dated_rows = source.lines[: inside[0].number] if by_the_clock else []
    yield Transcript(
        said,
        title=title_in(front_matter, above),
        tags=tags_in(front_matter),
        summaries=summaries,
        dated=date_in([*front_matter, *(row.text for row in above), *dated_rows]),
        has_times_of_day=are_times_of_day(times, likely=is_from_zoom or could_be),
    )


def _laid_out(lines: Sequence[str]) -> tuple[list[Row], range, Layout | None]:
    """Give the marked rows, those of them that are the transcript, and its layout."""
    rows = rows_of(lines, front_matter_length(lines))
    first = stated_beginning(rows)
    if first:
        above, below = deepcopy(rows[:first]), deepcopy(rows[first : first + _LINES_TO_RECOGNISE])
        if _sure_turns(above) > _sure_turns(below) / 2:  # then the word was no such heading
            first = 0
    layout = mark_turns(rows[first:])
    body = bounds_of(rows[first:])
    return rows, range(first + body.start, first + body.stop), layout


def _sure_turns(rows: Sequence[Row]) -> int:
    mark_turns(rows)
    return sum(row.opens_turn and row.is_anchor for row in rows)


def _paragraphs(source: Source, rows: Sequence[Row]) -> Iterator[Utterance]:
    has_turns = any(row.opens_turn or row.start for row in rows)
    paragraphs: list[list[Row]] = []
    speaker, is_cut_off = None, False
    for row in rows:
        if row.kind == "speech" and (text := _NOTE_IN_SPEECH.sub("", row.text)) != row.text:
            _skip(source, [row], "only Fathom's note in it")
            row.text = text
        last = paragraphs[-1] if paragraphs else None
        awaits_text = last is not None and not last[-1].text
        is_plain = not (row.opens_turn or row.start)
        is_aside = has_turns and is_plain and not awaits_text and _ASIDE.fullmatch(row.text)
        if is_aside or row.kind in ("heading", "remark", "footer"):
            _skip(source, [row], "which is not speech")
            is_cut_off |= row.kind == "heading" and speaker is not None
            continue
        if row.kind == "doubt" or (is_cut_off and not row.opens_turn and row.text):
            source.doubt(row.number, row.text)
            row.opens_turn, is_plain = True, False
        is_cut_off &= not row.text and not row.opens_turn
        row.speaker = speaker = row.speaker if row.opens_turn else speaker
        if last and awaits_text and not _opens_again(row, last[0]):
            last[0].speaker, last[0].start = speaker, last[0].start or row.start
            last.append(row)
        elif last and has_turns and is_plain and not row.after_blank:
            last.append(row)
        else:
            paragraphs.append([row])
    for each in paragraphs:
        start, end = written_seconds(each[0].start), written_seconds(each[0].end)
        yield Utterance(
            joined(row.text for row in each), start, end, each[0].speaker, date=each[0].date
        )


def _opens_again(row: Row, first: Row) -> bool:
    """Whether the row gives a time or a speaker that the paragraph's first row has given."""
    return bool(row.start and first.start) or (row.opens_turn and first.opens_turn)


def _skip(source: Source, rows: Sequence[Row], why: str, *, is_sure: bool = True) -> None:
    if rows:
        source.skip(rows[0].number, rows[-1].number, why, is_sure=is_sure)


# Transcripts as text, Markdown or Word. `reading` uses the others, in the order that it gives.
