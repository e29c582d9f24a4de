"""SubRip subtitles, and the same cues without numbers, as Teams once saved them."""

from collections.abc import Iterator

from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import TIMING, read_cues, said_in
from hemory._importers.formats.captions.repeats import without_repeats
from hemory._importers.transcript import Transcript
from hemory._values.errors import InvalidInputError


def recognises(source: Source) -> bool:
    head = [line.strip() for line in source.lines[:40] if line.strip()]
    has_broken_first_cue = len(head) > 1 and head[0].isdigit() and "-->" in head[1]
    timings = filter(None, map(TIMING.fullmatch, head))
    return has_broken_first_cue or any(
        _stands_alone(timing.string, timing.end(2)) for timing in timings
    )


def _stands_alone(line: str, times_end: int) -> bool:
    """Settings may follow the times. Speech on the same line makes it a text transcript."""
    return all(":" in setting for setting in line[times_end:].split())


def read(source: Source) -> Iterator[Transcript]:
    preamble, cues = read_cues(source, source.lines, named_ids=False)
    if not cues:
        raise InvalidInputError("line 1: there is no cue, such as 00:00:01,000 --> 00:00:02,000")
    for number, line in enumerate(preamble, 1):
        if line.strip():
            source.skip(number, number, "before the first cue", is_sure=False)
    yield Transcript(list(said_in(source, without_repeats(source, cues), always_carry=True)))
