"""Vosk's results, and videogrep's copy of them."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import lines_of_segment, tightened
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    return any(
        each["result"].first_item().has("word")
        or (each.has("content") and each.has("start") and each.has("end"))
        for each in source.json.items()[:20]
    )


def read(source: Source) -> Iterator[Transcript]:
    said = []
    for node in source.json.required().one_or_many():
        if not node.has("partial"):
            words = list(map(_piece, node.first_of("result", "words").objects()))
            end = node["end"].seconds() or (words[-1].end if words else None)
            segment = Utterance(
                tightened(node.speech("text", "content")),
                node["start"].seconds(),
                end,
                node["speaker"].name(),
            )
            said += lines_of_segment(segment, words)
    yield Transcript(said)


def _piece(node: Node) -> Utterance:
    return Utterance(node.speech("word"), node["start"].seconds(), node["end"].seconds())
