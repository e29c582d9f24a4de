"""Google Cloud Speech-to-Text, bare or inside the operation that made it."""

import re
from collections.abc import Iterator

from attrs import evolve

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import aligned, lines_of_words, with_spaces
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    return any(
        each.at("alternatives.0").has("transcript", "words")
        for results in _results(source)
        for each in results.items()[:20]
    )


def read(source: Source) -> Iterator[Transcript]:
    return (_transcript(source, each.required().rows()) for each in _results(source))


def _results(source: Source) -> list[Node]:
    """The second version's batch has those of each file under its address."""
    results = (source.json["response"] or source.json)["results"]
    if not isinstance(results.value, dict):
        return [results]
    files = map(results.__getitem__, results.value)
    return [(each["inline_result"] or each).at("transcript.results") for each in files]


def _transcript(source: Source, results: list[Node]) -> Transcript:
    is_stereo = len({str(each["channel_tag"].value or 0) for each in results} - {"0"}) > 1
    said: list[Utterance] = []
    ends: dict[str | None, float] = {}

    def take(result: Node) -> None:
        best, channel = result["alternatives"].first_item(), result["channel_tag"].name()
        speaker = f"channel_{channel}" if is_stereo else None
        words = [_word(source, node, speaker) for node in best["words"].objects()]
        text = best["transcript"].text()
        end = _seconds(source, result.first_of("result_end_time", "result_end_offset"))
        start = ends.get(channel, 0) if end else None
        # With speakers, the first version's last result has every word again.
        is_again = words and words[0].speaker != speaker and _begin_alike(words, said)
        if is_again:
            said[:] = lines_of_words(with_spaces(words))
        elif words:
            first, *rest = lines_of_words(aligned(text, words))
            said.extend([evolve(first, start=start) if first.start is None else first, *rest])
        else:
            said.append(Utterance(text, start, end, speaker))
        ends[channel] = end or ends.get(channel, 0)

    source.each_row(results, take)
    return Transcript(said)


def _begin_alike(words: list[Utterance], said: list[Utterance]) -> bool:
    if not said or words[0].start is not None:
        return bool(said) and words[0].start == said[0].start
    again, before = (re.sub(r"\W", "", "".join(e.text for e in each)) for each in (words, said))
    return len(before) > len(words[0].text) and again.lower().startswith(before.lower())


def _word(source: Source, node: Node, speaker: str | None) -> Utterance:
    tag = node["speaker_tag"].name() if node["speaker_tag"].value else None  # 0 means none
    start = _seconds(source, node.first_of("start_time", "start_offset"))
    end = _seconds(source, node.first_of("end_time", "end_offset"))
    start = start if end is None else start or 0  # a zero is left out
    return Utterance(
        node.speech("word"), start, end, node["speaker_label"].name() or tag or speaker
    )


def _seconds(source: Source, node: Node) -> float | None:
    if isinstance(node.value, dict):
        return (source.seconds(node["seconds"]) or 0) + (source.seconds(node["nanos"], 1e-9) or 0)
    return source.seconds(node)
