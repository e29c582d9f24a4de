"""What WebVTT and SRT share: timed cues, their markup, and speakers named in their text."""

import html
import re
from collections.abc import Iterator, Sequence

from attrs import define

from hemory._importers.clock import ARROW, CLOCK, clock_seconds
from hemory._importers.speakers import prefix_of, speaker_prefixes
from hemory._importers.transcript import Said
from hemory._importers.words import joined
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

TIMING = re.compile(rf"\s*({CLOCK}){ARROW}({CLOCK})(?:\s.*)?")
WORD_TIME = re.compile(rf"<{CLOCK}>")

_BROKEN_TIMING = re.compile(r"\S{0,20}\d:\S{1,20}\s*-->|\S{0,20}\s*-->\s*\S{0,20}:\d")
_CUT_TIMING = re.compile(r"\s*\d\d:[\d:,. >-]*")
_TAG = re.compile(
    r"<rt>[^<]*|</?(?:[bius]|c|v|em|strong|font|span|ruby|rt|lang)(?:[\s.][^<>]{0,300})?>"
    rf"|<{CLOCK}>|\{{\\[^{{}}]{{0,100}}\}}",
    re.IGNORECASE,
)
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,32};")
_SOUND = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|[♪♫\s]+")


@define
class Cue:
    start: float
    end: float
    lines: list[str]


def read_cues(lines: Sequence[str], *, named_ids: bool) -> tuple[list[str], list[Cue]]:
    """Split a file into the lines before its first cue, and its cues.

    Each line of times opens a cue, so a missing or an extra blank line loses nothing. A cue's id
    stands above its times, so it is first read as text and then taken out again. An id is a number,
    or with `named_ids` any line.
    """
    preamble: list[str] = []
    cues: list[Cue] = []
    text = preamble  # where the lines that are not times go
    expected_index: int | None = 1
    for number, line in enumerate(lines, 1):
        timing = TIMING.fullmatch(line)
        start, end = map(clock_seconds, timing.groups()) if timing else (None, None)
        if start is not None and end is not None:
            at = _find_id(text, named_ids, expected_index, is_preamble=not cues)
            index = None if at is None else _as_index(text.pop(at))
            expected_index = index + 1 if index else None
            text = []
            cues.append(Cue(start, end, text))
        elif timing or _BROKEN_TIMING.match(line.strip()) or _is_cut_timing(line, text):
            raise InvalidInputError(f"line {number}: the times of a cue are broken: {quoted(line)}")
        else:
            text.append(line)
    return preamble, cues


def _is_cut_timing(line: str, body: list[str]) -> bool:
    """Whether this is the line after a cue's number, and holds only the start of its times."""
    after_index = len(body) > 1 and body[-1].strip().isdigit() and not body[-2].strip()
    return after_index and bool(_CUT_TIMING.fullmatch(line))


def _find_id(
    text: list[str], named_ids: bool, expected_index: int | None, *, is_preamble: bool
) -> int | None:
    """Find the next cue's id at the end of the text before that cue, if it has one."""
    filled = [at for at, line in enumerate(text) if line.strip()]
    if not filled:
        return None
    at = filled[-1]
    index = _as_index(text[at])
    touches_times = at == len(text) - 1
    follows_gap = not text[at - 1].strip() if at else is_preamble
    if index is not None and index == expected_index:
        # The expected number may lack one of its two marks, but must not be all that was said.
        is_id = touches_times or (follows_gap and (is_preamble or len(filled) > 1))
    else:
        # A line of spaces is how some captions begin, so the words after it are no id.
        could_be_name = named_ids and (is_preamble or at > 1 or not text[0])
        is_id = touches_times and follows_gap and (index is not None or could_be_name)
    return at if is_id else None


def _as_index(line: str) -> int | None:
    digits = line.strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else None


def plain(markup: str) -> str:
    """Remove tags and then read entities, in that order, so that `&lt;i&gt;` stays text."""
    text = _TAG.sub("", _BREAK.sub(" ", markup))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip()


def said_in(cues: Sequence[Cue], *, always_carry: bool) -> Iterator[Said]:
    """Find who speaks in cues whose markup has been removed.

    Some files name the speaker in every cue, and a cue without a name then has none. Others name a
    speaker only when they change, which shows in that fewer than a third of the cues have a name.
    There the name is carried forward.
    """
    cues = [cue for cue in cues if cue.lines]
    prefixes = speaker_prefixes([cue.lines[0] for cue in cues])
    speakers = {prefix.speaker for prefix in prefixes if prefix}
    carry = always_carry or sum(prefix is not None for prefix in prefixes) < len(cues) / 3
    speaker = None
    for cue, prefix in zip(cues, prefixes, strict=True):
        if prefix:
            speaker = prefix.speaker
        elif not carry:
            speaker = None
        turn = [prefix.rest if prefix else cue.lines[0]]
        if not prefix and _SOUND.fullmatch(joined(cue.lines)):
            yield Said(joined(cue.lines), cue.start, cue.end)
            continue
        for line in cue.lines[1:]:
            other = prefix_of(line)
            if other and (other.certain or other.speaker in speakers):
                yield Said(joined(turn), cue.start, cue.end, speaker)
                speaker, turn = other.speaker, [other.rest]
            else:
                turn.append(line)
        yield Said(joined(turn), cue.start, cue.end, speaker)
