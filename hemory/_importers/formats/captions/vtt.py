"""WebVTT: Teams, Zoom, the Whisper family and YouTube's rolling captions."""

import re
from collections.abc import Iterator

from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import TIMING, Cue, read_cues, said_in
from hemory._importers.formats.captions.repeats import without_repeats
from hemory._importers.speech.segments import joined
from hemory._importers.transcript import Transcript, Utterance
from hemory._values.errors import InvalidInputError
from hemory._values.text import quoted

_VOICE = re.compile(r"<v(?:\.[^\s<>]{0,100})?\s([^<>]{0,300})>|</v>")
_BLOCK = re.compile(r"NOTE(?:\s|$)|(?:STYLE|REGION)\s*$")


def recognises(source: Source) -> bool:
    return any(line.lstrip().upper().startswith("WEBVTT") for line in source.lines[:10])


def read(source: Source) -> Iterator[Transcript]:
    preamble, cues = read_cues(source, list(_without_blocks(source.lines)), named_ids=True)
    _check_preamble(source, preamble, cues)
    if any(_VOICE.search(line) for cue in cues for line in cue.lines):
        for cue in cues:  # so that a speaker's name outlasts the removal of markup
            cue.lines = list(_with_voices_marked(cue.lines))
        said = [said for cue in without_repeats(source, cues) for said in _voice_spans(cue)]
    else:
        said = list(said_in(source, without_repeats(source, cues), always_carry=False))
    yield Transcript(said)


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


def _with_voices_marked(lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield _VOICE.sub(lambda tag: f"\0{tag[1] or ''}\0", line.replace("\0", ""))


def _voice_spans(cue: Cue) -> Iterator[Utterance]:
    opening, *parts = "\n".join(cue.lines).split("\0")
    for speaker, text in [(None, opening), *zip(parts[::2], parts[1::2], strict=False)]:
        yield Utterance(joined(text.split("\n")), cue.start, cue.end, speaker)
