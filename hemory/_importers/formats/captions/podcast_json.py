"""The JSON of Podcasting 2.0, whose segments may be as short as a word."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import lines_of_words, with_spaces
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    return source.json["segments"].first_item().has("body")


def read(source: Source) -> Iterator[Transcript]:
    speaker = None

    def piece(node: Node) -> Utterance:
        nonlocal speaker
        if node.has("speaker"):  # it may be given only when it changes
            speaker = node["speaker"].name()
        start, end = source.seconds(node["start_time"]), source.seconds(node["end_time"])
        return Utterance(node.speech("body"), start, end, speaker)

    pieces = source.each_row(source.json.required("segments").rows(), piece)
    yield Transcript(list(lines_of_words(with_spaces(pieces))))
