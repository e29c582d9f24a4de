"""Plain text: Otter's export, speaker-prefixed lines with or without times, and bare prose."""

import re
from collections.abc import Iterator

from attrs import define

from hemory._importers.clock import ARROW, CLOCK, clock_seconds
from hemory._importers.source import Source
from hemory._importers.speakers import (
    could_be_name,
    is_heading,
    is_nobody,
    looks_like_name,
    placeholder_label,
    speaker_prefixes,
)
from hemory._importers.transcript import Said, Transcript
from hemory._importers.words import ends_sentence, joined
from hemory._values.text import quoted

_TIMES = rf"(?P<start>{CLOCK})(?:(?:{ARROW}|\s?[-–]\s?)(?P<end>{CLOCK}))?"
_WHO = r"\[?(?P<who>[^\W_][^\[\]:!?]{0,59}?)\]?"
_TIME_FIRST = re.compile(rf"(?P<open>[\[(])?{_TIMES}(?:[\])]:?\s*|\s+|$)(?:[-–|]\s+)?(?P<text>.*)")
_NAME_THEN_TIME = re.compile(rf"{_WHO}\s*[\[(]{_TIMES}[\])]\s*[:：]?\s*(?P<text>.*)")
_HEADER = re.compile(rf"{_WHO}(?P<gap>\s+)(?:[-–|]\s+)?{_TIMES}:?(?P<text>)")
_FOOTER = re.compile(r"Transcribed by https?://otter\.ai/?", re.IGNORECASE)
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_RULE = re.compile(r"[-=_*#~`\s]+")


@define
class _Row:
    number: int
    text: str
    after_blank: bool
    start: float | None = None
    end: float | None = None
    speaker: str | None = None

    @property
    def opens_turn(self) -> bool:
        return self.start is not None or self.speaker is not None


def recognises(source: Source) -> bool:
    """Any text could be prose, so only a `.txt` counts as that. Other files need turns."""
    if source.json:
        return False
    if source.path.suffix.lower() == ".txt":
        return True
    rows = _rows(source.lines[:200])
    turns = sum(row.opens_turn for row in rows)
    return bool(turns) and turns * 4 >= len(rows)


def read(source: Source) -> Iterator[Transcript]:
    rows = _speech(source, _rows(source.lines))
    has_turns = any(row.opens_turn for row in rows)
    times_name_speakers = any(row.start is not None and not row.text for row in rows)
    paragraphs: list[list[_Row]] = []
    speaker = None
    for row in rows:
        last = paragraphs[-1] if paragraphs else None
        awaits_text = last is not None and not last[-1].text
        if (
            last
            and awaits_text
            and row.start is None
            and (row.speaker is None or last[0].speaker is None)
        ):
            last[0].speaker = speaker = row.speaker or last[0].speaker
            last.append(row)
        elif last and has_turns and not (row.opens_turn or row.after_blank):
            last.append(row)
        else:
            # In Otter's layout, a header that is only a time is an unknown speaker.
            unknown = row.start is not None and times_name_speakers and not awaits_text
            row.speaker = speaker = row.speaker or (None if unknown else speaker)
            paragraphs.append([row])
    yield Transcript(
        [
            Said(joined(row.text for row in each), each[0].start, each[0].end, each[0].speaker)
            for each in paragraphs
        ]
    )


def _rows(lines: list[str]) -> list[_Row]:
    rows, after_blank = [], True
    for number, line in enumerate(map(str.strip, lines), 1):
        is_blank = not line or bool(_RULE.fullmatch(line))
        if not is_blank:
            rows.append(_timed(_Row(number, line, after_blank)))
        after_blank = is_blank
    _untime_strays(rows, lines)
    if not any(row.speaker for row in rows):  # else a colon in the speech is only a colon
        spoken = [row for row in rows if row.text]
        for row, prefix in zip(spoken, speaker_prefixes([r.text for r in spoken]), strict=True):
            if prefix:
                row.speaker, row.text = prefix.speaker, prefix.rest
    return rows


def _timed(row: _Row) -> _Row:
    for pattern in (_TIME_FIRST, _NAME_THEN_TIME, _HEADER):
        match = pattern.fullmatch(row.text)
        if match and _is_speaker(match) and (start := clock_seconds(match["start"])) is not None:
            end, who = clock_seconds(match["end"] or ""), match.groupdict().get("who")
            return _Row(row.number, match["text"], row.after_blank, start, end, who and who.strip())
    return row


def _is_speaker(match: re.Match[str]) -> bool:
    """Not so in "See you at 10:30"."""
    fields = match.groupdict()
    who = (fields.get("who") or "").strip()
    if not who or is_nobody(who) or placeholder_label(who):
        return True
    set_off = fields.get("gap") not in (None, " ")
    return not is_heading(who) and (looks_like_name(who) or (set_off and could_be_name(who)))


def _untime_strays(rows: list[_Row], lines: list[str]) -> None:
    """Speech may open with a time of day. It is a timestamp only where others are too."""
    inline = [row for row in rows if row.start is not None and row.text and not row.speaker]
    for row in inline if len(inline) * 3 < len(rows) else ():
        line = lines[row.number - 1].strip()
        if re.match(r"\d\d?:\d\d [a-z]", line):
            row.text, row.start, row.end = line, None, None


def _speech(source: Source, rows: list[_Row]) -> list[_Row]:
    """The rows without a title above the first turn, stage directions, and Otter's footer."""
    first_turn = next((i for i, row in enumerate(rows) if row.opens_turn), 0)
    above = [row.text for row in rows[:first_turn]]
    has_title = len(above) <= 12 and not any(ends_sentence(t) or len(t) > 200 for t in above)
    is_timed = any(row.start is not None and row.text for row in rows)
    speech = []
    for index, row in enumerate(rows):
        is_aside = is_timed and not row.opens_turn and _ASIDE.fullmatch(row.text)
        if (has_title and index < first_turn) or is_aside or _FOOTER.fullmatch(row.text):
            source.skipped.append(f"line {row.number}, which is not speech: {quoted(row.text)}")
        else:
            speech.append(row)
    return speech
