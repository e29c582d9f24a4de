"""A reader's transcript as a `Recording`: labels, names, and a time for every line."""

from datetime import datetime
from itertools import count

from hemory._importers.speech.segments import split_monologue
from hemory._importers.speech.speakers import is_nobody, local_label, without_markup
from hemory._importers.transcript import Transcript, Utterance
from hemory._values.recording import Line, Recording
from hemory._values.text import clean, fold
from hemory._values.voiceprint import GivenVoiceprint, has_direction

# Speech with no time follows what came before it by this much: in order, and at a made-up time
# that is too close to mislead.
_UNTIMED_STEP = 0.001


def assemble(
    transcript: Transcript, id: str, started_at: datetime, timezone: str | None, title: str
) -> Recording:
    cast = _Cast(transcript)
    lines: list[Line] = []
    for whole in transcript.said:
        if not clean(whole.text.replace("\ufffd", "")):
            continue
        label = cast.label_of(whole)
        for said in split_monologue(whole):
            following = lines[-1].start + _UNTIMED_STEP if lines else 0
            start = following if said.start is None else said.start
            lines.append(Line(start, said.end, label, said.text))
    spoken = [line for line in lines if line.text]
    return Recording(
        id,
        started_at,
        timezone,
        spoken,
        cast.voiceprints,
        cast.names,
        title,
        transcript.tags,
        transcript.media,
    )


class _Cast:
    """Labels go by first appearance, so a file that grows keeps those that it had."""

    def __init__(self, transcript: Transcript) -> None:
        self._embeddings = transcript.embeddings
        self._labels: dict[tuple[str, str | None], str] = {}
        self._taken: set[str] = set()
        self._numbers = count(1)
        self.voiceprints: dict[str, GivenVoiceprint] = {}
        self.names: dict[str, str] = {}

    def label_of(self, said: Utterance) -> str | None:
        speaker = without_markup(clean(said.speaker or ""))
        if is_nobody(speaker):
            if said.voice_key is None:
                return None
            speaker = "speaker"
        identity = (fold(speaker), said.voice_key)
        if identity not in self._labels:
            self._labels[identity] = self._introduce(speaker, said.voice_key)
        return self._labels[identity]

    def _introduce(self, speaker: str, voice_key: str | None) -> str:
        label = placeholder = local_label(speaker)
        while label is None or label in self._taken:
            label = f"speaker_{next(self._numbers)}"
        self._taken.add(label)
        if placeholder is None:
            self.names[label] = speaker
        embedding = self._embeddings.get(speaker)
        if voice_key:
            self.voiceprints[label] = voice_key
        elif embedding and has_direction(embedding):
            self.voiceprints[label] = embedding
        elif self._embeddings and placeholder:
            self.voiceprints[label] = None  # the diarizer heard too little of this one
        return label
