"""The SBV captions of YouTube Studio."""

import re
from collections.abc import Iterator

from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import read_cues, said_in
from hemory._importers.formats.captions.repeats import without_repeats
from hemory._importers.transcript import Transcript
from hemory._values.errors import InvalidInputError

_TIME = r"\d{1,2}:\d\d:\d\d\.\d{1,3}"
_TIMING = re.compile(rf"\s*({_TIME}),({_TIME})\s*")


def recognises(source: Source) -> bool:
    return bool(_TIMING.fullmatch(source.first_row))


def read(source: Source) -> Iterator[Transcript]:
    _, cues = read_cues(source, source.lines, named_ids=False, timing=_TIMING)
    if not cues:
        raise InvalidInputError("line 1: there is no cue, such as 0:00:01.000,0:00:02.000")
    yield Transcript(list(said_in(source, without_repeats(source, cues), always_carry=True)))
