"""Voiceprints computed from a recording's sound. docs/voices.md is the guide.

The transcript already says who speaks when, so nothing is diarized here. For each label, up to a
minute in which it speaks alone is cut from the sound, and a speaker model turns that into an
embedding. PyAV decodes, and sherpa-onnx runs the model. No other module imports either.
"""

import math
import os
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from hashlib import file_digest
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from hemory._core.errors import InvalidInputError, needs_extra
from hemory._core.recording import Line, Voiceprint
from hemory._core.results import LoadReport, Value
from hemory._core.system import read_path
from hemory._core.text import clean
from hemory._speakers.lookup import labels_of
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import by_number, find_one, lines_of
from hemory._storage.records import EmbeddingRecord, RecordingRecord, VoiceRecord
from hemory._storage.transactions import writing
from hemory._transcripts.recording_storage import as_lines, store_embeddings, stored_recording
from hemory._vault import Vault

with needs_extra("voices"):
    import av
    import sherpa_onnx

__all__ = ["VoiceprintReport", "compute_voiceprints"]

_THRESHOLD = 0.60  # measured for CAM++, the speaker model that the manual names
_TO_SET_MEDIA = "import its file again with the sound beside it, or edit its media"
_RATE = 16_000  # samples a second
_PIECE_SECONDS = 10  # the model hears this much at a time
_MOST_SECONDS, _LEAST_SECONDS = 60, 1  # of one label's speech
_SILENCE = 1e-4  # an amplitude. All silence has one embedding, which would join strangers
_CODE_POINTS_A_SECOND = 15  # of usual English speech. Denser scripts are underestimated
_SAME_START = 0.1  # seconds. Lines that have no time of their own are stored a millisecond apart


@frozen(kw_only=True)
class VoiceprintReport(Value):
    """What `compute_voiceprints` did.

    Attributes:
        model: The `Voiceprint.model` of the embeddings: the file's name, and a hash of its bytes.
        recordings: A report for each recording that was given voiceprints.
        skipped: A sentence for each recording that has no local sound, or too little timed speech.
        failures: A sentence for each recording whose sound could not be used.
    """

    model: str
    recordings: tuple[LoadReport, ...] = ()
    skipped: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()


def compute_voiceprints(
    vault: Vault,
    model: str | os.PathLike[str],
    *,
    recording_id: str | None = None,
    threshold: float | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> VoiceprintReport:
    """Add voiceprints from the local `media` of each recording that has none of this model.

    Each recording is stored as by `add_voiceprints`, in a transaction of its own, so an interrupted
    call can be repeated. No lock is held while sound is read, and a URL is never opened.

    Args:
        vault: The vault to change.
        model: The path of a speaker embedding model in sherpa-onnx's form.
        recording_id: Only this recording.
        threshold: As in `Voiceprint`. The default of 0.6 suits CAM++.
        progress: Called before each recording, with how many are done and how many there are.

    Returns:
        A report. A missing or broken sound file is among its `failures`, and stops nothing.

    Raises:
        InvalidInputError: The model is missing or no speaker model, or the threshold is malformed.
        NotFoundError: There is no such recording.
        VaultError: The storage failed, or is read-only.
    """
    speaker_model = _SpeakerModel(read_path(model), _THRESHOLD if threshold is None else threshold)
    with writing(vault) as writer:  # a read-only vault refuses before any work is done
        if recording_id is None:
            chosen = writer.all(RecordingRecord)
        else:
            chosen = [stored_recording(writer, recording_id)]
    with vault.read() as reader:
        waiting = _waiting(reader, chosen, speaker_model.name)
    reports, skipped, failures = [], [], []
    if recording_id is not None and not waiting:
        skipped.append(f"{recording_id}: it has voiceprints of this model already")
    for done, stored in enumerate(waiting):
        if progress:
            progress(done, len(waiting))
        if not stored.media or "://" in stored.media:
            skipped.append(f"{stored.id}: it has no local sound; {_TO_SET_MEDIA}")
            continue
        try:
            report = _add_from_sound(vault, stored.number, read_path(stored.media), speaker_model)
        except InvalidInputError as error:
            failures.append(f"{stored.id}: {error}")
            continue
        if report:
            reports.append(report)
        else:
            skipped.append(f"{stored.id}: no speaker is heard alone for a second at a known time")
    return VoiceprintReport(
        model=speaker_model.name,
        recordings=tuple(reports),
        skipped=tuple(skipped),
        failures=tuple(failures),
    )


def _waiting(
    reader: VaultReader, recordings: Sequence[RecordingRecord], model: str
) -> list[RecordingRecord]:
    """Keep the recordings that have no embedding of the model.

    Those with a named or dismissed voice come first, so that the others can be linked to it.
    """
    decided: list[RecordingRecord] = []
    others: list[RecordingRecord] = []
    for stored in recordings:
        labels = labels_of(reader, stored.number).values()
        embeddings = reader.find(EmbeddingRecord, "number", [label.number for label in labels])
        if all(each.model != model for each in embeddings):
            voices = by_number(reader, VoiceRecord, (label.voice for label in labels))
            is_decided = any(voice.ever_decided for voice in voices.values())
            (decided if is_decided else others).append(stored)
    return decided + others


def _add_from_sound(
    vault: Vault, number: int, sound: Path, model: "_SpeakerModel"
) -> LoadReport | None:
    """Give one recording its voiceprints. Return None if no label says enough for one."""
    with vault.read() as reader:
        lines = _current_lines(reader, number)
    speech = _cut_from(sound, _spans_to_hear(lines))
    voiceprints = {k: each for k, samples in speech.items() if (each := model.voiceprint(samples))}
    if not voiceprints:
        return None
    with writing(vault) as writer:
        # Lines may have been appended, but after any other change a label may be somebody else's.
        if _current_lines(writer, number)[: len(lines)] != lines:
            raise InvalidInputError("it was changed while its sound was read; try again")
        (stored,) = writer.find(RecordingRecord, "number", [number])
        return store_embeddings(writer, stored, voiceprints)


def _current_lines(reader: VaultReader, number: int) -> tuple[Line, ...]:
    stored = find_one(reader, RecordingRecord, "number", number)
    return as_lines(lines_of(reader, number), stored) if stored else ()


# Choosing what to listen to.


class _Span(NamedTuple):
    """A time in which one label speaks, in seconds from the start of the sound."""

    start: float
    end: float
    label: str


def _spans_to_hear(lines: Sequence[Line]) -> list[_Span]:
    """Choose each label's longest spans, and put all in order of time.

    A transcript's times are inexact, so a span's edges may have another speaker. A long span has
    the least of that.
    """
    chosen, seconds = [], defaultdict[str, float](float)
    for start, end, label in sorted(_spoken_alone(lines), key=lambda span: span.start - span.end):
        if (length := min(end - start, _MOST_SECONDS - seconds[label])) > 0:
            chosen.append(_Span(start, start + length, label))
            seconds[label] += length
    return sorted(chosen)


def _spoken_alone(lines: Sequence[Line]) -> Iterator[_Span]:
    """Give the times in which just one label speaks."""
    starts, changes = sorted(line.start for line in lines), []
    for line in lines:
        changes += [(line.start, +1, line.speaker), (_end_of(line, starts), -1, line.speaker)]
    changes.sort(key=lambda change: change[0])
    speaking = Counter[str | None]()  # how many lines of each label are going on
    for (time, step, label), (following, _, _) in pairwise(changes):
        speaking[label] += step
        if not speaking[label]:
            del speaking[label]
        if len(speaking) == 1 and (alone := next(iter(speaking))):
            yield _Span(time, following, alone)


def _end_of(line: Line, starts: Sequence[float]) -> float:
    """Give a line's end, or estimate it, since many transcripts say only when a turn begins.

    It lasts until the next line, but no longer than its words take: a pause or an erased line may
    follow. With no later line, the transcript may have no real times, so the line is not used.
    """
    if line.end > line.start:
        return line.end
    following = bisect_right(starts, line.start + _SAME_START)
    if following == len(starts):
        return line.start
    return min(starts[following], line.start + len(line.text) / _CODE_POINTS_A_SECOND)


# Reading the sound.


def _cut_from(sound: Path, spans: Sequence[_Span]) -> Mapping[str, "array[float]"]:
    """Collect each label's samples. The file is read once, and no further than the last span."""
    if not os.path.isfile(sound):
        raise InvalidInputError(f"{sound}: no such file")
    speech = defaultdict[str, "array[float]"](lambda: array("f"))
    ahead = list(reversed(spans))
    # One resampler takes one kind of frame, and a file that was joined together may have several.
    resamplers = defaultdict[object, av.AudioResampler](
        lambda: av.AudioResampler("flt", "mono", _RATE)
    )
    try:
        with closing(_frames(sound)) as frames:
            for middle, frame in frames:
                while ahead and ahead[-1].end <= middle:
                    ahead.pop()
                if not ahead:
                    break
                if ahead[-1].start <= middle:
                    resampler = resamplers[frame.format.name, frame.layout.name, frame.sample_rate]
                    for mono in resampler.resample(frame):
                        # A plane is padded beyond its samples, which have four bytes each.
                        speech[ahead[-1].label].frombytes(bytes(mono.planes[0])[: 4 * mono.samples])
    except (av.FFmpegError, OSError) as error:
        raise InvalidInputError(f"{sound}: cannot be read as sound ({error.strerror})") from None
    return speech


def _frames(sound: Path) -> Generator[tuple[float, av.AudioFrame], None, None]:
    """Decode the first sound track, and give each frame with the time of its middle.

    Seeking would be quicker, but in an MP3 it can miss by seconds, and so hear the wrong speaker.
    """
    # FFmpeg gets an open file and may use no protocol, so it cannot follow a playlist's addresses.
    with (
        sound.open("rb") as file,
        av.open(file, "r", options={"protocol_whitelist": "none"}) as media,
    ):
        if not media.streams.audio:
            raise InvalidInputError(f"{sound}: it has no sound track")
        origin, end = None, 0.0
        for packet in media.demux(media.streams.audio[0]):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                continue  # players skip a damaged packet too
            for frame in frames:
                start = end if frame.time is None else frame.time
                end = start + frame.samples / frame.sample_rate
                origin = start if origin is None else origin
                yield (start + end) / 2 - origin, frame
        if origin is None:
            raise InvalidInputError(f"{sound}: cannot be read as sound")


class _SpeakerModel:
    """A model file, loaded. Its `name` differs from that of any other weights."""

    def __init__(self, path: Path, threshold: float) -> None:
        if not os.path.isfile(path):
            raise InvalidInputError(
                f"{path}: no such model file; docs/voices.md says where to get one"
            )
        try:
            with path.open("rb") as file:
                self.name = (
                    f"{clean(path.stem)[:100]}-{file_digest(file, 'sha256').hexdigest()[:8]}"
                )
            config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(path))
            self._extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
            trial = self._embedding(array("f", [0.0]) * _RATE)
        except (RuntimeError, OSError) as error:
            raise InvalidInputError(
                f"{path}: not a speaker model in sherpa-onnx's form ({clean(str(error))})"
            ) from None
        Voiceprint(trial, self.name, threshold)  # refuses a bad threshold before any work is done
        self._threshold = threshold

    def voiceprint(self, samples: "array[float]") -> Voiceprint | None:
        """Average the embeddings of equal pieces of a label's speech, if there is enough."""
        if len(samples) < _LEAST_SECONDS * _RATE:
            return None
        count = math.ceil(len(samples) / (_PIECE_SECONDS * _RATE))
        size = len(samples) // count
        pieces = (samples[index * size : (index + 1) * size] for index in range(count))
        vectors = [self._embedding(piece) for piece in pieces if max(piece) > _SILENCE]
        if not vectors:
            return None
        mean = [sum(parts) / len(vectors) for parts in zip(*vectors, strict=True)]
        return Voiceprint(mean, self.name, self._threshold)

    def _embedding(self, samples: "array[float]") -> list[float]:
        """Give an embedding of unit length."""
        stream = self._extractor.create_stream()
        stream.accept_waveform(_RATE, samples)
        stream.input_finished()
        vector = self._extractor.compute(stream)
        length = math.hypot(*vector) or 1
        return [part / length for part in vector]
