"""YouTube's `json3` captions. Times are milliseconds."""

from collections.abc import Iterator

from hemory._importers.files.nodes import MILLISECONDS, Node
from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import Cue, said_in
from hemory._importers.transcript import Transcript


def recognises(source: Source) -> bool:
    return source.json["events"].first_item().has("tStartMs")


def read(source: Source) -> Iterator[Transcript]:
    cues = source.each_row(source.json.required("events").rows(), _cue)
    for number, cue in enumerate(cues, 1):
        cue.number = number
    yield Transcript(list(said_in(source, cues, always_carry=True)))


def _cue(event: Node) -> Cue:
    text = "".join(piece["utf8"].text() for piece in event["segs"].objects())
    start = event["tStartMs"].seconds(MILLISECONDS) or 0
    end = start + (event["dDurationMs"].seconds(MILLISECONDS) or 0)
    return Cue(start, end, list(filter(None, map(str.strip, text.split("\n")))), 0)
