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
    """The lines before the first cue, and the cues. A missing or extra blank line loses nothing."""
    preamble: list[str] = []
    cues: list[Cue] = []
    body, last_index = preamble, 0
    for number, line in enumerate(lines, 1):
        timing = TIMING.fullmatch(line)
        start, end = map(clock_seconds, timing.groups()) if timing else (None, None)
        if start is not None and end is not None:
            last_index = _take_id(body, named_ids, last_index, first=not cues)
            cues.append(Cue(start, end, body := []))
        elif timing or _BROKEN_TIMING.match(line.strip()) or _is_cut_timing(line, body):
            raise InvalidInputError(f"line {number}: the times of a cue are broken: {quoted(line)}")
        else:
            body.append(line)
    return preamble, cues


def _is_cut_timing(line: str, body: list[str]) -> bool:
    after_index = len(body) > 1 and body[-1].strip().isdigit() and not body[-2].strip()
    return after_index and bool(_CUT_TIMING.fullmatch(line))


def _take_id(body: list[str], named_ids: bool, last_index: int, *, first: bool) -> int:
    """Remove the next cue's id from the end of the text before it, and return its index."""
    filled = [i for i, line in enumerate(body) if line.strip()]
    if not filled:
        return 0
    at, id = filled[-1], body[filled[-1]].strip()
    adjacent = at == len(body) - 1
    set_apart = (at > 0 and not body[at - 1].strip()) or (first and at == 0)
    is_index = id.isascii() and id.isdigit() and len(id) < 10
    in_sequence = is_index and int(id) == last_index + 1 and (last_index or first)
    if (
        adjacent and set_apart and (is_index or (named_ids and (at > 1 or first or not body[0])))
    ) or (in_sequence and (adjacent or (set_apart and (first or len(filled) > 1)))):
        del body[at]
        return int(id) if is_index else 0
    return 0


def plain(markup: str) -> str:
    """Without its tags, and then with its entities read, so that `&lt;i&gt;` stays text."""
    text = _TAG.sub("", _BREAK.sub(" ", markup))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip()


def said_in(cues: Sequence[Cue], *, always_carry: bool) -> Iterator[Said]:
    """Cues of plain lines. A speaker who is named only on a change is carried forward."""
    cues = [cue for cue in cues if cue.lines]
    prefixes = speaker_prefixes([cue.lines[0] for cue in cues])
    speakers = {prefix.speaker for prefix in prefixes if prefix}
    carry = always_carry or sum(map(bool, prefixes)) * 3 < len(cues)
    speaker = None
    for cue, prefix in zip(cues, prefixes, strict=True):
        speaker = prefix.speaker if prefix else speaker if carry else None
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
