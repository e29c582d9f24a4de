"""WebVTT: Teams, Zoom, the Whisper family and YouTube's rolling captions."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hemory._importers.cues import TIMING, WORD_TIME, Cue, plain, read_cues, said_in
from hemory._importers.source import Source
from hemory._importers.transcript import Said, Transcript
from hemory._importers.words import joined
from hemory._values.errors import InvalidInputError
from hemory._values.text import counted, quoted

_VOICE = re.compile(r"<v(?:\.[^\s<>]{0,100})?\s([^<>]{0,300})>|</v>")
_BLOCK = re.compile(r"NOTE(?:\s|$)|(?:STYLE|REGION)\s*$")


def recognises(source: Source) -> bool:
    return any(line.lstrip().upper().startswith("WEBVTT") for line in source.lines[:10])


def read(source: Source) -> Iterator[Transcript]:
    preamble, cues = read_cues(list(_without_blocks(source.lines)), named_ids=True)
    _check_preamble(source, preamble, cues)
    if any(_VOICE.search(line) for cue in cues for line in cue.lines):
        yield Transcript([said for cue in cues for said in _voice_spans(cue)])
        return
    for cue in cues:
        cue.lines = [text for text in map(plain, cue.lines) if text]
    if _is_rolling(source, cues):
        source.skipped.append(
            f"{counted(_drop_repeats(cues), 'line')} that rolling captions repeat"
        )
    yield Transcript(list(said_in(cues, always_carry=False)))


def _without_blocks(lines: list[str]) -> Iterator[str]:
    """Comments and styles as blank lines, so that line numbers hold."""
    in_block, after_blank = False, True
    for line in lines:
        if not line.strip() or TIMING.fullmatch(line):
            in_block = False
        elif after_blank and _BLOCK.match(line):
            in_block = True
        after_blank = not line.strip()
        yield "" if in_block else line


def _check_preamble(source: Source, preamble: list[str], cues: list[Cue]) -> None:
    """The header ends at a blank line. What else precedes the cues might be speech."""
    header = next((i for i, line in enumerate(preamble) if "WEBVTT" in line.upper()), -1)
    header_end = next(
        (i for i, line in enumerate(preamble) if i > header and not line.strip()), None
    )
    start = 0 if header < 0 else len(preamble) if header_end is None else header_end
    for number, line in enumerate(preamble[start:], start + 1):
        if line.strip() and not cues:
            raise InvalidInputError(
                f"line {number}: expected the times of a cue, found {quoted(line)}"
            )
        if line.strip():
            source.skipped.append(f"line {number}, before the first cue: {quoted(line)}")


def _voice_spans(cue: Cue) -> Iterator[Said]:
    opening, *parts = _VOICE.split("\n".join(cue.lines))
    for speaker, markup in [(None, opening), *zip(parts[::2], parts[1::2], strict=True)]:
        text = joined(map(plain, markup.split("\n")))
        yield Said(text, cue.start, cue.end, speaker and plain(speaker))


def _is_rolling(source: Source, cues: list[Cue]) -> bool:
    """In other captions a line that comes twice was said twice."""
    marks = "Kind: captions" in source.text[:500], bool(WORD_TIME.search(source.text))
    rolls = any(len(b.lines) > 1 and a.lines[-1:] == b.lines[:1] for a, b in pairwise(cues))
    return all(marks) or (any(marks) and rolls)


def _drop_repeats(cues: list[Cue]) -> int:
    dropped, shown = 0, list[str]()
    for cue in cues:
        repeated = int(bool(shown) and cue.lines[:1] == shown[-1:])
        if len(shown) > 1 and cue.lines[: len(shown)] == shown and shown[0] != shown[-1]:
            repeated = len(shown)
        shown, cue.lines = cue.lines, cue.lines[repeated:]
        dropped += repeated
    return dropped
