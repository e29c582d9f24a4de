"""Whisper's JSON and its relatives: WhisperX, and OpenAI's verbose and diarized responses."""

from collections.abc import Iterator

from attrs import evolve

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.segments import aligned, joined, lines_of_segment, lines_of_words
from hemory._importers.transcript import Transcript, Utterance
from hemory._values.voiceprint import Voiceprint


def recognises(source: Source) -> bool:
    top = source.json
    return top.has("segments", "words") or isinstance(top["text"].value, str) or _is_bare(top)


def recognises_whisperx(source: Source) -> bool:
    top = source.json
    is_aligned = top["segments"].first_item()["words"].first_item().has("score")
    return is_aligned or top.has("word_segments", "speaker_embeddings") or _is_bare(top)


def _is_bare(top: Node) -> bool:
    return top.first_item().has("text") and top.first_item().has("start", "speaker")


def read(source: Source) -> Iterator[Transcript]:
    top = source.json
    segments = (top if isinstance(top.value, list) else top["segments"]).objects()
    said = [line for segment in segments for line in _lines(segment)]
    if not segments:
        words = list(map(_word, top.first_of("words", "word_segments").objects()))
        text = top["text"].text() if top.has("segments", "words") else top.speech("text")
        said = list(lines_of_words(aligned(text, words)))
    yield Transcript(said, embeddings=_embeddings(top["speaker_embeddings"]))


def _lines(node: Node) -> list[Utterance]:
    words = list(map(_word, node["words"].objects()))
    only_words = words and not node["text"]
    segment = _piece(node, joined(w.text for w in words) if only_words else node.speech("text"))
    if segment.speaker:  # a segment's speaker is the vote of its words, which are noisier
        words = [evolve(word, speaker=None) for word in words]
    return lines_of_segment(segment, words)


def _word(node: Node) -> Utterance:
    return _piece(node, node.speech("word", "text"))


def _piece(node: Node, text: str) -> Utterance:
    speaker = node["speaker_name"].name() or node.first_of("speaker", "speaker_id").name()
    return Utterance(text, node["start"].seconds(), node["end"].seconds(), speaker)


def _embeddings(node: Node) -> dict[str, Voiceprint | None]:
    if not isinstance(node.value, dict | None):
        raise node.error("an object")
    embeddings: dict[str, Voiceprint | None] = {}
    for label, vector in (node.value or {}).items():
        # Writers that know no NaN put null in its place.
        unusable = (
            not vector or isinstance(vector, float) or (isinstance(vector, list) and None in vector)
        )
        embeddings[label] = None if unusable else Voiceprint(vector, "pyannote")
    return embeddings
