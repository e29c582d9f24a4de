"""ElevenLabs Scribe: a stream of words, in which the spaces are entries too."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import lines_of_words
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    top = source.json["transcripts"].first_item() or source.json
    is_typed = top["words"].first_item()["type"].value in ("word", "spacing", "audio_event")
    return is_typed or (
        top.has("words") and top.has("language_probability") and not top.has("segments")
    )


def read(source: Source) -> Iterator[Transcript]:
    said: list[Utterance] = []
    for channel in source.json["transcripts"].objects() or [source.json]:
        words = list(map(_word, channel.required("words").objects()))
        said += lines_of_words(words) if words else [Utterance(channel["text"].text())]
    yield Transcript(said)


def _word(node: Node) -> Utterance:
    if node["type"].value == "spacing":  # its times span the pause, and would hide it
        return Utterance(node["text"].text())
    speaker = node["speaker_name"].name() or node["speaker_id"].name()
    return Utterance(node.speech("text"), node["start"].seconds(), node["end"].seconds(), speaker)
