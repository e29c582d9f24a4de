"""The JSON of whisper.cpp."""

from collections.abc import Iterator

from hemory._importers.files.nodes import MILLISECONDS, Node
from hemory._importers.files.source import Source
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    return isinstance(source.json["transcription"].value, list)


def read(source: Source) -> Iterator[Transcript]:
    yield Transcript(list(map(_said, source.json.required("transcription").objects())))


def _said(entry: Node) -> Utterance:
    times = entry.first_of("offsets", "timestamps")
    start, end = times["from"].seconds(MILLISECONDS), times["to"].seconds(MILLISECONDS)
    text = entry.speech("text").replace("[SPEAKER_TURN]", "")
    return Utterance(text, start, end, entry["speaker"].name())
