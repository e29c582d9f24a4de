"""Deepgram's response: its utterances, else its paragraphs, else its words."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import (
    lines_of_segment,
    lines_of_words,
    tightened,
    with_spaces,
)
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    return source.json["results"].has("channels", "utterances")


def read(source: Source) -> Iterator[Transcript]:
    results = source.json.required("results")
    channels = results["channels"].objects()
    utterances = results["utterances"].objects()
    # Each channel numbers its speakers from 0.
    stereo = len(channels) > 1 or any(each["channel"].value for each in utterances)
    said = []
    for utterance in utterances:
        channel = (utterance["channel"].name() or "0") if stereo else None
        segment = _piece(utterance, channel, "transcript")
        said += lines_of_segment(segment, _words(utterance, channel))
    if not utterances:
        for number, node in enumerate(channels):
            said += _channel(node["alternatives"].first_item(), str(number) if stereo else None)
    yield Transcript(said)


def _channel(best: Node, channel: str | None) -> list[Utterance]:
    sentences = [
        _piece(sentence, channel, "text", spoken_in=paragraph)
        for paragraph in best["paragraphs"]["paragraphs"].objects()
        for sentence in paragraph["sentences"].objects()
    ]
    words = lines_of_words(with_spaces(_words(best, channel)))
    return sentences or list(words) or [Utterance(tightened(best["transcript"].text()))]


def _words(node: Node, channel: str | None) -> list[Utterance]:
    return [_piece(word, channel, "punctuated_word", "word") for word in node["words"].objects()]


def _piece(
    node: Node, channel: str | None, *text_keys: str, spoken_in: Node | None = None
) -> Utterance:
    speaker = (spoken_in or node)["speaker"].name()
    if channel is not None:
        speaker = f"channel_{channel}" + ("" if speaker is None else f"_{speaker}")
    text = tightened(node.speech(*text_keys))
    return Utterance(text, node["start"].seconds(), node["end"].seconds(), speaker)
