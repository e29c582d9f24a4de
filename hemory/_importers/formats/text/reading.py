"""Text, Markdown and Word files: what meeting apps save, published transcripts, and bare prose.

The file is cut into `rows`. Its layout is worked out from all of them, and marks where turns open
(`turns`). Then the transcript is found among what surrounds it (`bounds`), and its rows
are gathered into paragraphs here.
"""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy

from hemory._importers.files.source import Source
from hemory._importers.formats.text.bounds import bounds_of, stated_beginning
from hemory._importers.formats.text.header import date_in, tags_in, title_in
from hemory._importers.formats.text.layouts import Layout
from hemory._importers.formats.text.notes import action_items, notes_around
from hemory._importers.formats.text.rows import Row, front_matter_length, rows_of
from hemory._importers.formats.text.turns import mark_turns
from hemory._importers.speech.clock import are_times_of_day, written_seconds
from hemory._importers.speech.segments import joined
from hemory._importers.transcript import Transcript, Utterance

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
