"""SubStation Alpha subtitles: ASS, and the older SSA."""

import re
from collections.abc import Iterator

from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import Cue, said_in
from hemory._importers.speech.clock import clock_seconds
from hemory._importers.speech.segments import joined
from hemory._importers.transcript import Transcript, Utterance
from hemory._values.text import quoted

_USUAL_FIELDS = "layer start end style name marginl marginr marginv effect text".split()
# In braces are styles and comments. After `\p1` come the points of a drawing.
_NOT_SHOWN = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{[^{}]*\}")


def recognises(source: Source) -> bool:
    return source.first_row.lower() in ("[script info]", "[events]")


def read(source: Source) -> Iterator[Transcript]:
    fields, broken = _USUAL_FIELDS, []
    found: dict[tuple[float, str], tuple[Cue, str | None]] = {}  # a line may be on several layers
    for number, line in enumerate(source.lines, 1):
        kind, _, rest = line.strip().partition(":")
        if kind == "Format" and "Text" in rest:
            fields = rest.lower().replace(" ", "").split(",")
        elif kind == "Dialogue":
            row = dict(zip(fields, map(str.strip, rest.split(",", len(fields) - 1)), strict=False))
            start, end = clock_seconds(row.get("start", "")), clock_seconds(row.get("end", ""))
            if start is None or end is None or "text" not in row:
                broken.append(f"line {number}: the times of a cue are broken: {quoted(line)}")
                continue
            text = _NOT_SHOWN.sub("", row["text"]).replace("\\h", " ")
            lines = list(filter(None, map(str.strip, re.split(r"\\[Nn]", text))))
            found[start, text] = Cue(start, end, lines, number), row.get("name") or row.get("actor")
    source.warn_of(broken, "was left out", has_others=bool(found))
    cues = sorted(found.values(), key=lambda each: each[0].start)
    source.pieces = [(f"line {cue.number}", joined(cue.lines)) for cue, _ in cues]
    if any(speaker for _, speaker in cues):
        yield Transcript([Utterance(joined(c.lines), c.start, c.end, who) for c, who in cues])
    else:
        yield Transcript(list(said_in(source, [cue for cue, _ in cues], always_carry=True)))
