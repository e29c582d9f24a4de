"""WebVTT: Teams, Zoom, the Whisper family and YouTube's rolling captions."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import TIMING, Cue, read_cues, said_in
from hemory._importers.formats.captions.repeats import without_repeats
from hemory._importers.speech.clock import clock_seconds
from hemory._importers.speech.segments import joined
from hemory._importers.transcript import Transcript, Utterance
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

_VOICE = re.compile(r"<v(?:\.[^\s<>]{0,100})?\s([^<>]{0,300})>|</v>")
_BLOCK = re.compile(r"(?:NOTE|WEBVTT)(?:\s|$)|(?:STYLE|REGION)\s*$")
_TIME_MAP = re.compile(r"X-TIMESTAMP-MAP=(?=.*MPEGTS:(\d{1,12}))(?=.*LOCAL:([\d:.]+))")
_STREAM_TICKS = 90_000  # in a second


def recognises(source: Source) -> bool:
    return any(line.lstrip().upper().startswith("WEBVTT") for line in source.lines[:10])


def read(source: Source) -> Iterator[Transcript]:
    preamble, cues = read_cues(source, list(_without_blocks(source)), named_ids=True)
    _check_preamble(source, preamble, cues)
    cues = _on_one_timeline(source.lines, cues)
    if any(_VOICE.search(line) for cue in cues for line in cue.lines):
        for cue in cues:  # so that a speaker's name outlasts the removal of markup
            cue.lines = list(_with_voices_marked(cue.lines))
        said = [said for cue in without_repeats(source, cues) for said in _voice_spans(cue)]
    else:
        said = list(said_in(source, without_repeats(source, cues), always_carry=False))
    yield Transcript(said)


def _without_blocks(source: Source) -> Iterator[str]:
    """Give comments, styles and later headers as blank lines, so that line numbers hold."""
    # A line of spaces is a part of its cue, unless an editor has padded every line.
    is_padded = "" not in source.lines[:-1]
    in_block, after_blank, has_cues = False, True, False
    for number, line in enumerate(source.lines, 1):
        if (is_timing := bool(TIMING.fullmatch(line))) or not line.strip():
            in_block, has_cues = False, has_cues or is_timing
        elif (after_blank or line == "WEBVTT") and _BLOCK.match(line):
            in_block |= has_cues or not line.startswith("WEBVTT")
        after_blank = not (line.strip() if is_padded or not has_cues else line)
        if in_block:
            source.reported[f"line {number}"] = True
        yield "" if in_block else line


def _on_one_timeline(lines: list[str], cues: list[Cue]) -> list[Cue]:
    """Each segment of a stream may have its own clock, and repeat a cue that runs on into it."""
    maps = ((number, _TIME_MAP.match(line)) for number, line in enumerate(lines))
    zeros = {n: int(m[1]) / _STREAM_TICKS - (clock_seconds(m[2]) or 0) for n, m in maps if m}
    if len(zeros) < 2:
        return cues
    places = list(zeros)
    for cue in cues:
        shift = zeros[places[max(0, bisect_right(places, cue.number) - 1)]] - zeros[places[0]]
        cue.start, cue.end = cue.start + max(0, shift), cue.end + max(0, shift)
    return list({(cue.start, cue.end, joined(cue.lines)): cue for cue in cues}.values())


def _check_preamble(source: Source, preamble: list[str], cues: list[Cue]) -> None:
    """The header ends at a blank line. What else precedes the cues might be speech."""
    header = next((i for i, line in enumerate(preamble) if "WEBVTT" in line.upper()), -1)
    header_end = next(
        (i for i, line in enumerate(preamble) if i > header and not line.strip()), None
    )
    start = 0 if header < 0 else len(preamble) if header_end is None else header_end
    source.reported |= {f"line {number + 1}": True for number in range(start)}
    for number, line in enumerate(preamble[start:], start + 1):
        if line.strip() and not cues:
            raise InvalidInputError(
                f"line {number}: expected the times of a cue, found {quoted(line)}"
            )
        if line.strip():
            source.skip(number, number, "before the first cue", is_sure=False)


def _with_voices_marked(lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield _VOICE.sub(lambda tag: f"\0{tag[1] or ''}\0", line.replace("\0", ""))


def _voice_spans(cue: Cue) -> Iterator[Utterance]:
    opening, *parts = "\n".join(cue.lines).split("\0")
    for speaker, text in [(None, opening), *zip(parts[::2], parts[1::2], strict=False)]:
        yield Utterance(joined(text.split("\n")), cue.start, cue.end, speaker)
