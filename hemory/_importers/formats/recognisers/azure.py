"""Azure's batch transcription, and its fast transcription."""

from collections.abc import Iterator

from hemory._importers.files.nodes import MILLISECONDS, Node
from hemory._importers.files.source import Source
from hemory._importers.transcript import Transcript, Utterance

_TICK = 1e-7


def recognises(source: Source) -> bool:
    return source.json.has("recognized_phrases", "combined_phrases")


def read(source: Source) -> Iterator[Transcript]:
    phrases = source.json.required("recognized_phrases", "phrases").objects()
    is_stereo = len({each["channel"].name() for each in phrases}) > 1
    said = [_said(each, is_stereo) for each in phrases if each["n_best"].value or each.has("text")]
    # A mono recording that was saved as stereo has every phrase in both channels.
    distinct = {(each.start, each.text): each for each in reversed(said)}
    yield Transcript(sorted(distinct.values(), key=lambda line: line.start or 0))


def _said(phrase: Node, is_stereo: bool) -> Utterance:
    def seconds(name: str) -> float | None:
        ticks = phrase[f"{name}_in_ticks"].seconds(_TICK)
        return phrase[f"{name}_milliseconds"].seconds(MILLISECONDS) if ticks is None else ticks

    speaker = phrase["speaker"].name()
    if is_stereo:
        speaker = f"channel_{phrase['channel'].name()}" + (f"_{speaker}" if speaker else "")
    text = (phrase["n_best"].first_item() or phrase).speech("display", "text")
    start = seconds("offset")
    return Utterance(text, start, (start or 0) + (seconds("duration") or 0), speaker)
