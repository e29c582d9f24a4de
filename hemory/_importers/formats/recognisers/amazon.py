"""Amazon Transcribe's result."""

from collections.abc import Iterator

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import lines_of_words, tightened, with_spaces
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    return source.json["results"].has("items", "transcripts")


def read(source: Source) -> Iterator[Transcript]:
    results = source.json.required("results")
    # Older files name the speakers apart from the words.
    speakers = {
        item["start_time"].seconds(): (item["speaker_label"] or segment["speaker_label"]).name()
        for segment in results["speaker_labels"]["segments"].objects()
        for item in segment["items"].objects()
    }
    channels = results["channel_labels"]["channels"].objects()
    said: list[Utterance] = []
    for channel in channels or [results]:  # the channels repeat the words
        words = [_word(item, speakers, channel) for item in channel["items"].objects()]
        said += lines_of_words(with_spaces(words))
    whole = [
        Utterance(tightened(each.speech("transcript"))) for each in results["transcripts"].objects()
    ]
    yield Transcript(sorted(said, key=lambda line: line.start or 0) or whole)


def _word(item: Node, speakers: dict[float | None, str | None], channel: Node) -> Utterance:
    text, start = item["alternatives"].first_item().speech("content"), item["start_time"].seconds()
    if start is None:  # punctuation
        return Utterance(text)
    speaker = item["speaker_label"].name() or speakers.get(start) or channel["channel_label"].name()
    return Utterance(text, start, item["end_time"].seconds(), speaker)
