"""AssemblyAI's transcript, and its sentences and paragraphs responses. Times are milliseconds."""

from collections.abc import Iterator
from math import inf

from hemory._importers.files.nodes import MILLISECONDS, Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import aligned, lines_of_segment, lines_of_words, tightened
from hemory._importers.transcript import Note, Transcript, Utterance


def recognises(source: Source) -> bool:
    top = source.json
    has_speech = top.has("utterances", "sentences", "paragraphs", "words", "text")
    return has_speech and top.has("audio_duration", "audio_url", "acoustic_model")


def read(source: Source) -> Iterator[Transcript]:
    top = source.json
    groups = (top[key].objects() for key in ("utterances", "sentences", "paragraphs"))
    segments = next(filter(None, groups), [])
    said = [line for each in segments for line in lines_of_segment(_piece(each), _words(each))]
    if not segments:
        text = top["text"].text() if top.has("words", "utterances") else top.speech("text")
        said = list(lines_of_words(aligned(tightened(text), _words(top))))
    yield Transcript(said, summaries=list(map(_chapter, top["chapters"].objects())))


def _chapter(node: Node) -> Note:
    start, end = node["start"].seconds(MILLISECONDS), node["end"].seconds(MILLISECONDS)
    return Note(node["summary"].text(), start, end or inf)


def _words(node: Node) -> list[Utterance]:
    return list(map(_piece, node["words"].objects()))


def _piece(node: Node) -> Utterance:
    start, end = node["start"].seconds(MILLISECONDS), node["end"].seconds(MILLISECONDS)
    return Utterance(tightened(node.speech("text")), start, end, node["speaker"].name())
