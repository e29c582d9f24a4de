"""The JSON of whisper.cpp."""

from collections.abc import Iterator

from hemory._importers.nodes import MILLISECONDS, Node
from hemory._importers.source import Source
from hemory._importers.transcript import Said, Transcript


def recognises(source: Source) -> bool:
    return isinstance(source.json["transcription"].value, list)


def read(source: Source) -> Iterator[Transcript]:
    yield Transcript(list(map(_said, source.json.required("transcription").objects())))


def _said(entry: Node) -> Said:
    times = entry.first_of("offsets", "timestamps")
    start, end = times["from"].seconds(MILLISECONDS), times["to"].seconds(MILLISECONDS)
    text = entry.speech("text").replace("[SPEAKER_TURN]", "")
    return Said(text, start, end, entry["speaker"].name())
