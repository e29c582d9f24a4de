"""ElevenLabs Scribe: a stream of words, in which the spaces are entries too."""

from collections.abc import Iterator

from hemory._importers.nodes import Node
from hemory._importers.source import Source
from hemory._importers.transcript import Said, Transcript
from hemory._importers.words import lines_of_words


def recognises(source: Source) -> bool:
    top = source.json["transcripts"].first_item() or source.json
    is_typed = top["words"].first_item()["type"].value in ("word", "spacing", "audio_event")
    return is_typed or (
        top.has("words") and top.has("language_probability") and not top.has("segments")
    )


def read(source: Source) -> Iterator[Transcript]:
    said: list[Said] = []
    for channel in source.json["transcripts"].objects() or [source.json]:
        words = list(map(_word, channel.required("words").objects()))
        said += lines_of_words(words) if words else [Said(channel["text"].text())]
    yield Transcript(said)


def _word(node: Node) -> Said:
    if node["type"].value == "spacing":  # its times span the pause, and would hide it
        return Said(node["text"].text())
    speaker = node["speaker_name"].name() or node["speaker_id"].name()
    return Said(node.speech("text"), node["start"].seconds(), node["end"].seconds(), speaker)
