"""Speechmatics: a list of words and punctuation."""

from collections.abc import Iterator

from attrs import evolve

from hemory._importers.files.source import Source
from hemory._importers.speech.segments import lines_of_words, with_spaces
from hemory._importers.speech.speakers import is_nobody
from hemory._importers.transcript import Transcript, Utterance


def recognises(source: Source) -> bool:
    results = source.json["results"]
    is_empty = results.value == [] and source.json.has("job")
    return is_empty or results.first_item()["alternatives"].first_item().has("content")


def read(source: Source) -> Iterator[Transcript]:
    words: list[Utterance] = []
    opening = ""  # punctuation that belongs to the next word, such as `¿`
    for node in source.json.required("results").objects():
        best = node["alternatives"].first_item()
        text = best.speech("content") if best else ""
        if node["attaches_to"].value == "next":
            opening += text
        elif node["type"].value == "punctuation" and words:
            words[-1] = evolve(words[-1], text=words[-1].text + text)
        elif text:
            speaker, channel = best["speaker"].name(), node["channel"].name()
            start, end = node["start_time"].seconds(), node["end_time"].seconds()
            who = channel if channel and is_nobody(speaker or "") else speaker
            words.append(Utterance(opening + text, start, end, who))
            opening = ""
    yield Transcript(list(lines_of_words(with_spaces(words))))
