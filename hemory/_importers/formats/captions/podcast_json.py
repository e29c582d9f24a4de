"""The JSON of Podcasting 2.0, whose segments may be as short as a word."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import each_cue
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
        start, end = node["start_time"].seconds(), node["end_time"].seconds()
        return Utterance(node.speech("body"), start, end, speaker)

    pieces = each_cue(source, source.json.required("segments").objects(), piece)
    yield Transcript(list(lines_of_words(with_spaces(pieces))))
