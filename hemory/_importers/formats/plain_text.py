"""Text, Markdown and Word files: what meeting apps save, published transcripts, and bare prose.

    # Budget review
    Date: 4 March 2025

    Ana  0:01
    Shall we start?

Such a file declares no format, so it is read in steps:

1. `text_layouts.rows_of` makes a `Row` of each line that is not blank.
2. `text_notes.set_notes_apart` finds the outlines and other notes that would pass for turns.
3. `text_turns.mark_turns` works out how this file opens a turn (what one speaker says before the
   next), and marks the rows that open one.
4. `text_body.find_body`, which runs these steps, finds where the transcript begins and ends.
   `text_fields` tells it which blocks of `Label: value` rows are no turns.
5. This module joins the transcript's rows into paragraphs, and takes a title, a date, tags and
   summaries from what surrounds them. Whatever is left out is reported.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from math import inf

from hemory._core.text import counted, lazy_pattern, quoted
from hemory._importers.dates import (
    DATE,
    WEEKDAY,
    are_times_of_day,
    dates_in,
    has_clock,
    written_seconds,
)
from hemory._importers.documents import Node
from hemory._importers.formats.text_body import find_body, stated_beginning
from hemory._importers.formats.text_layouts import Row, front_matter_length
from hemory._importers.parsed import Note, Transcript, Utterance, usable_tags
from hemory._importers.source import Source
from hemory._importers.speech import ends_sentence, joined

# The title and the date that stand above a text transcript.

# What may precede a date on its line: a label such as `Recorded on:`, and a weekday.
_DATE_LABEL = lazy_pattern(
    r"(?:[\w ]{0,20}(?:date|datum|fecha|data|recorded|start(?:ed)?|time|when|日期|时间|日時|일시)"
    rf"(?:\w{{0,3}}| on| at)[^\w]{{1,4}})?{WEEKDAY}(?:[^\W\d]{{2,10}}\.?, )?",
    re.I,
)
_TIME_FIELD = lazy_pattern(
    r"(?i)(?:start |meeting )?(?:time|start|uhrzeit|heure|hora|时间)[:：]\s*(?=\d)"
)
_TITLE_FIELD = lazy_pattern(r"^(?:title|meeting|subject|topic): *(.+(?:\n +.+)*)", re.I | re.M)
# Lines that are no title: a generic word, an aside, a sentence, a `Field: value`, or only numbers.
_NO_TITLE = lazy_pattern(
    r"\W*(?:transcript|notes|summary)\W*|[(\[].*|.*[:：.。]|.*: .*|\W*\d[\d\W]*", re.I
)
_LONGEST_TITLE = 150  # characters


def _title_in(front_matter: Sequence[str], above: Sequence[Row]) -> str | None:
    """Find the title: a field such as `Title:`, else an early heading, else the first row."""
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


def _tags_in(front_matter: Sequence[str]) -> tuple[str, ...]:
    """Read the front matter's `tags: [a, b]`, or its list of tags with a dash before each."""
    field = re.search(r"^tags: *(.*(?:\n *- .+)*)", "\n".join(front_matter), re.I | re.M)
    items = re.split(r",|\n *- ", field[1]) if field else []
    return usable_tags([each.strip(" []'\"#") for each in items])


def _is_generic(heading: str) -> bool:
    """Whether a heading is no title. Unlike a plain row, `# Episode 4: Tides` may have a colon."""
    return ": " not in heading and bool(_NO_TITLE.fullmatch(heading))


def _date_in(lines: Sequence[str]) -> str:
    """Return the recording's date as it is written, or an empty string.

    It opens one of the first lines, perhaps after a label, or else is inside the title. If it has
    no time of day, that of a separate field such as `Time: 09:30` is added.
    """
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

_SUMMARY_HEADING = lazy_pattern(
    r"\W*(?:(?:ai|meeting|call|episode|executive|general|quick|key|show|suggested) )*"
    r"(?:summary|overview|recap|notes|minutes|takeaways|purpose|action items|next steps|decisions"
    r"|description|zusammenfassung|resumen|résumé|(?:会议|智能)?(?:摘要|总结|纪要|概要)|要約)\W*",
    re.IGNORECASE,
)
_SUMMARY_FIELD = lazy_pattern(
    r"^(?:summary|description): *(.*(?:\n(?: +.*)?(?=\n|$))*)", re.I | re.M
)
# An app's boilerplate about the transcript, which is no summary of the talk.
_ABOUT_THE_FILE = lazy_pattern(r"(?i)transcri|gemini|\bVIEW RECORDING\b")
_ACTION_ITEM = lazy_pattern(r"ACTION ITEM: .+?(?= *- WATCH|$)")


def _summaries_around(
    front_matter: Sequence[str], above: Sequence[Row], below: Sequence[Row]
) -> Iterator[Note]:
    """Yield the summaries in the front matter, and in the rows above and below the transcript."""
    for field in _SUMMARY_FIELD.findall("\n".join(front_matter)):
        yield Note(field.strip().lstrip(">|-").strip().strip("'\""))
    stated = stated_beginning(above)
    if stated:
        above = above[: stated - 1]
    rows = _under_summary_heading(above)
    if stated and not rows:
        # Prose above a `Transcript` heading counts as a summary even without a `Summary` heading.
        prose = [row for row in above if ends_sentence(row.text) and " " in row.text]
        rows = [row for row in prose if not _ABOUT_THE_FILE.search(row.text)]
    yield from (Note(row.text) for row in (*rows, *_under_summary_heading(below)))


def _action_items(rows: Sequence[Row]) -> Iterator[Note]:
    """Yield each `ACTION ITEM:` that the app Fathom wrote in a turn, as that turn's summary."""
    written = ""
    for row in rows:
        written = row.start or written
        if "WATCH" in row.text or row.kind == "remark":
            start = written_seconds(written)
            for item in _ACTION_ITEM.findall(row.text):
                yield Note(item, start, inf if start is None else start)


def _under_summary_heading(rows: Sequence[Row]) -> list[Row]:
    """Return the rows after the first heading such as `Summary`, or from `Summary: text` on."""
    for at, row in enumerate(rows):
        label, colon, rest = row.text.replace("：", ":").partition(":")
        if _SUMMARY_HEADING.fullmatch(label):
            kept = rows[at if colon and rest.strip() else at + 1 :]
            return [each for each in kept if each.kind not in ("remark", "outline", "footer")]
    return []


# Recognising a text transcript, and reading its speech.

_ASIDE = lazy_pattern(r"[*_]?(?:\([^()]*\)|\[[^\[\]]*\])[*_]?")  # a row such as `[laughter]`
# What Fathom inserts into the middle of a turn.
_NOTE_IN_SPEECH = lazy_pattern(r"(?:ACTION ITEM|BOOKMARK|SCREEN SHARING): .{0,500}?WATCH: \S+")
_SOUND_FILE = lazy_pattern(r"(?i)\.(?:m4a|mp[34]|wav|ogg|webm|aac|flac)$")
_LINES_TO_RECOGNISE = 2_000
_FOOTER_ROWS = 3  # a closing line and a disclaimer. More rows may be speech


def recognises(source: Source) -> bool:
    """Accept any `.txt`, even bare prose. A file with another extension has to show turns.

    Otherwise every README in a folder would be imported. So turns must open at least one in 8 rows
    of the transcript, and one in 20 of the file.
    """
    if source.json:
        return False
    if source.path.suffix.lower() == ".txt":
        return True
    rows, body, _ = find_body(source.lines[:_LINES_TO_RECOGNISE])
    turns = [row for row in rows[body.start : body.stop] if row.opens_turn or row.start]
    has_heading = stated_beginning(rows) > 0
    if has_heading and any(_SOUND_FILE.search(row.text) for row in rows[: body.start]):
        return True  # Word's own transcription names its audio file above `Transcript`
    is_sure = (
        any(row.is_certain for row in turns)
        or 2 * len(turns) > len(rows)
        or (has_heading and len(turns) > 1)
    )
    return is_sure and 8 * len(turns) >= len(body) and 20 * len(turns) >= len(rows)


def read(source: Source) -> Iterator[Transcript]:
    front_matter = source.lines[: front_matter_length(source.lines)]
    rows, body, layout = find_body(source.lines)
    above, inside, below = rows[: body.start], rows[body.start : body.stop], rows[body.stop :]
    if front_matter:
        source.skip(1, len(front_matter), "the front matter")
    _skip(source, above, "above the transcript", is_sure=stated_beginning(above) > 0)
    summaries = [*_summaries_around(front_matter, above, below), *_action_items(inside)]
    for side in (above, below):
        if notes := [row for row in side if row.kind == "note"]:
            summaries += [Note(row.text) for row in notes]
            source.warnings.append(
                f"{counted(len(notes), 'line')} from line {notes[0].number} went into the summary, "
                f"as notes and not speech: {quoted(notes[0].text)}"
            )
    is_typed = any(row.date for row in inside) or (layout is not None and layout.is_typed)
    said = list(_paragraphs(source, inside, is_typed=is_typed))
    is_footer = 0 < len(below) <= _FOOTER_ROWS and below[0].kind == "footer"
    _skip(source, below, "below the transcript", is_sure=is_footer)

    times = [row.start for row in inside if row.start and row.kind != "heading"]
    is_from_zoom = source.path.name.startswith(("meeting_saved", "closed_caption"))
    # Zoom writes times of day, but other programs use its layouts for offsets into the recording.
    # So a first time within ten minutes of 00:00 suggests offsets.
    by_the_clock = layout is not None and layout.by_the_wall_clock
    looks_like_clock = by_the_clock and bool(times) and not times[0].startswith("00:0")
    dated_rows = source.lines[: inside[0].number] if by_the_clock else []
    yield Transcript(
        said,
        title=_title_in(front_matter, above),
        tags=_tags_in(front_matter),
        summaries=summaries,
        dated=_date_in([*front_matter, *(row.text for row in above), *dated_rows]),
        has_times_of_day=are_times_of_day(times, likely=is_from_zoom or looks_like_clock),
    )


def _paragraphs(source: Source, rows: Sequence[Row], *, is_typed: bool) -> Iterator[Utterance]:
    """Join the transcript's marked rows into an utterance for each paragraph.

    A paragraph belongs to the speaker of the last turn that opened. But text under a heading may be
    an editor's, so it gets no speaker until the next turn opens. A row in brackets is a
    transcriber's aside, unless the file `is_typed`: a chat has no transcriber.
    """
    has_turns = any(row.opens_turn or row.start for row in rows)
    paragraphs: list[list[Row]] = []
    speaker, is_under_heading = None, False
    for row in rows:
        if row.kind == "speech" and "WATCH" in row.text and _NOTE_IN_SPEECH.search(row.text):
            _skip(source, [row], "only Fathom's note in it")
            row.text = _NOTE_IN_SPEECH.sub("", row.text)
        last = paragraphs[-1] if paragraphs else None
        # The last paragraph may so far have only a name or a time.
        awaits_text = last is not None and not last[-1].text
        is_plain = not (row.opens_turn or row.start)
        may_be_aside = has_turns and is_plain and not (awaits_text or is_typed)
        is_aside = may_be_aside and _ASIDE.fullmatch(row.text)
        if is_aside or row.kind in ("heading", "remark", "outline", "footer"):
            _skip(source, [row], "which is not speech")
            if row.kind == "heading" and speaker is not None:
                is_under_heading = True
            continue
        if row.kind == "doubt" or (is_under_heading and not row.opens_turn and row.text):
            source.doubt(row.number, row.text)
            row.opens_turn, is_plain = True, False
        if row.text or row.opens_turn:
            is_under_heading = False
        if row.opens_turn:
            speaker = row.speaker
        row.speaker = speaker
        if last and awaits_text and not _opens_again(row, last[0]):
            last[0].speaker, last[0].start = speaker, last[0].start or row.start
            last.append(row)
        elif last and has_turns and is_plain and not row.after_blank:
            last.append(row)
        else:
            paragraphs.append([row])
    for paragraph in paragraphs:
        first, text = paragraph[0], joined([row.text for row in paragraph])
        start, end = written_seconds(first.start), written_seconds(first.end)
        yield Utterance(text, start, end, first.speaker, date=first.date)


def _opens_again(row: Row, first: Row) -> bool:
    """Whether `row` starts a new paragraph: it and `first` both have a time or both open a turn."""
    return bool(row.start and first.start) or (row.opens_turn and first.opens_turn)


def _skip(source: Source, rows: Sequence[Row], why: str, *, is_sure: bool = True) -> None:
    if rows:
        source.skip(rows[0].number, rows[-1].number, why, is_sure=is_sure)
