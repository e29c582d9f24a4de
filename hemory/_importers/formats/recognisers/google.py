"""Google Cloud Speech-to-Text, bare or inside the operation that made it."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import aligned, lines_of_words, with_spaces
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    return any(
        each["alternatives"].first_item().has("transcript", "words")
        for each in _results(source).items()[:20]
    )


def read(source: Source) -> Iterator[Transcript]:
    results = _results(source).required().objects()
    is_stereo = len({each["channel_tag"].name() for each in results} - {None, "0"}) > 1
    said: list[Utterance] = []
    ends: dict[str | None, float] = {}
    for result in results:
        best, channel = result["alternatives"].first_item(), result["channel_tag"].name()
        speaker = f"channel_{channel}" if is_stereo else None
        words = [_word(node, speaker) for node in best["words"].objects()]
        text = best["transcript"].text()
        end = _seconds(result.first_of("result_end_time", "result_end_offset"))
        if said and words and words[0].speaker != speaker and words[0].start == said[0].start:
            # With speakers, the last result has every word again.
            said = list(lines_of_words(with_spaces(words)))
        elif words:
            said += lines_of_words(aligned(text, words))
        else:
            said.append(Utterance(text, ends.get(channel, 0) if end else None, end, speaker))
        ends[channel] = end or ends.get(channel, 0)
    yield Transcript(said)


def _results(source: Source) -> Node:
    return (source.json["response"] or source.json)["results"]


def _word(node: Node, speaker: str | None) -> Utterance:
    tag = node["speaker_tag"].name() if node["speaker_tag"].value else None  # 0 means none
    start = _seconds(node.first_of("start_time", "start_offset")) or 0  # a zero is left out
    end = _seconds(node.first_of("end_time", "end_offset"))
    return Utterance(
        node.speech("word"), start, end, node["speaker_label"].name() or tag or speaker
    )


def _seconds(node: Node) -> float | None:
    if isinstance(node.value, dict):
        return (node["seconds"].seconds() or 0) + (node["nanos"].seconds(1e-9) or 0)
    return Node(node.text().removesuffix("s"), node.path).seconds()
