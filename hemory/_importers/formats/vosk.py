"""Vosk's results, and videogrep's copy of them."""

from collections.abc import Iterator

from hemory._importers.nodes import Node
from hemory._importers.source import Source
from hemory._importers.transcript import Said, Transcript
from hemory._importers.words import lines_of_segment, tightened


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
            segment = Said(
                tightened(node.speech("text", "content")),
                node["start"].seconds(),
                end,
                node["speaker"].name(),
            )
            said += lines_of_segment(segment, words)
    yield Transcript(said)


def _piece(node: Node) -> Said:
    return Said(node.speech("word"), node["start"].seconds(), node["end"].seconds())
