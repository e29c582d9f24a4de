"""`compute_voiceprints` and `hemory voiceprints`, with the real libraries.

A speaker here is a tone, and the model gives the share of energy in each band of frequencies.
"""

import math
import subprocess
import sys
import tracemalloc
import wave
from array import array
from functools import cache

import pytest

from hemory import (
    InvalidInputError,
    Line,
    MemoryVault,
    NotFoundError,
    edit_line,
    forget,
    get_recording,
    import_file,
    label_speaker,
)
from tests.helpers import add, main, names
from tests.shared import shared_file

av = pytest.importorskip("av")
voices = pytest.importorskip("hemory.voices", exc_type=ImportError)

RATE, LOW, MIDDLE, HIGH, SILENT = 16_000, 300, 1_200, 3_000, 0


def field(number, value):
    """One field of a Protocol Buffers message, which is what an ONNX file is."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n % 128 + 128]) + varint(n // 128)

    if isinstance(value, int):
        return varint(number * 8) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number * 8 + 2) + varint(len(data)) + data


def tiny_model(comment=""):
    """softmax(mean of the log filter banks over time). The numbers are those of onnx.proto."""

    def tensor(name, *sizes):
        shape = b"".join(field(1, field(1 if isinstance(n, int) else 2, n)) for n in sizes)
        return field(1, name) + field(2, field(1, field(1, 1) + field(2, shape)))

    axes = field(5, field(1, "axes") + field(8, 1) + field(20, 7))
    keepdims = field(5, field(1, "keepdims") + field(3, 0) + field(20, 2))
    mean = field(1, "x") + field(2, "mean") + field(4, "ReduceMean") + axes + keepdims
    softmax = field(1, "mean") + field(2, "y") + field(4, "Softmax")
    graph = field(1, mean) + field(1, softmax) + field(2, "tiny")
    graph += field(11, tensor("x", "N", "T", 80)) + field(12, tensor("y", "N", 80))
    facts = {"framework": "wespeaker", "output_dim": "80", "sample_rate": str(RATE)}
    facts |= {"normalize_samples": "1", "language": "none", "comment": comment}
    metadata = b"".join(field(14, field(1, key) + field(2, value)) for key, value in facts.items())
    return field(1, 7) + field(8, field(2, 13)) + field(7, graph) + metadata


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "tiny.onnx").write_bytes(tiny_model())
    return path


@cache
def second_of(pitch):
    return array("h", (int(9000 * math.sin(math.tau * pitch * n / RATE)) for n in range(RATE)))


def sound(path, *pitches, codec=None):
    """Write a second of each pitch, as WAV or else in stereo at 48 kHz with a codec."""
    plain = path.with_suffix(".wav")
    with wave.open(str(plain), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(b"".join(second_of(pitch).tobytes() for pitch in pitches))
    if codec:
        with av.open(plain) as source, av.open(path, "w") as target:
            stream = target.add_stream(codec, rate=48_000)
            for frame in [*source.decode(audio=0), None]:
                target.mux(stream.encode(frame))
        plain.unlink()
    return path


def call(vault, folder, id, first=LOW, second=HIGH):
    media = sound(folder / f"{id}.wav", first, first, second, second)
    add(vault, id, Line(0, 2, "s1", "Hello."), Line(2, 4, "s2", "Hi."), media=media)


def pitch_bands(vault, id):
    """Where each label's voiceprint has its peak, among the 80 bands."""
    vectors = {label: each.vector for label, each in get_recording(vault, id).voiceprints.items()}
    peaks = {label: vector.index(max(vector)) for label, vector in vectors.items()}
    return {k: LOW if peak < 20 else MIDDLE if peak < 42 else HIGH for k, peak in peaks.items()}


@pytest.mark.parametrize(("ending", "codec"), [("wav", None), ("mp3", "mp3"), ("m4a", "aac")])
def test_a_name_holds_across_recordings(vault, tmp_path, model, ending, codec):
    call(vault, tmp_path, "first", HIGH, LOW)
    sound(tmp_path / f"second.{ending}", LOW, LOW, MIDDLE, MIDDLE, codec=codec)
    cues = [
        "00:00.000 --> 00:02.000\n<v Speaker 1>Yes.",
        "00:02.000 --> 00:04.000\n<v Speaker 2>No.",
    ]
    (tmp_path / "second.vtt").write_text("\n\n".join(["WEBVTT", *cues]))
    import_file(vault, tmp_path / "second.vtt", id="second")
    label_speaker(vault, "second", "Speaker_1", new_speaker_name="Al")
    steps = []
    report = voices.compute_voiceprints(vault, model, progress=lambda *step: steps.append(step))
    assert (len(report.recordings), report.failures, steps) == (2, (), [(0, 2), (1, 2)])
    assert names(vault, recording_id="first") == [None, "Al"]
    assert voices.compute_voiceprints(vault, model).recordings == ()
    assert (
        import_file(vault, tmp_path / "second.vtt", id="second").recordings[0].status == "unchanged"
    )


def test_other_weights_under_one_file_name_are_another_model(vault, tmp_path, model):
    call(vault, tmp_path, "r")
    first = voices.compute_voiceprints(vault, model)
    label_speaker(vault, "r", "s1", new_speaker_name="Al")
    model.write_bytes(tiny_model("trained again"))
    second = voices.compute_voiceprints(vault, model, threshold=0.8)
    assert first.model.startswith("tiny-")
    assert get_recording(vault, "r").voiceprints["s1"].model == second.model != first.model
    assert names(vault) == ["Al", None]


WORDS = "so many words " * 9


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([(0, 5, "a"), (2, 5, "b")], {"a": LOW}),  # what two say at once is left out
        ([(0, 5, "a"), (2, 5, None)], {"a": LOW}),
        ([(0, 0.8, "a"), (2, 5, "b")], {"b": HIGH}),  # too little
        ([(0, 2, "a"), (5.1, 7, "b")], {"a": LOW}),  # silence
        ([(0, 2, "a"), (60, 70, "b")], {"a": LOW}),  # past the end
        ([(0, None, "a"), (2, None, "b"), (5, None, "a")], {"a": LOW, "b": HIGH}),  # only starts
        ([(0, None, "a"), (0.001, None, "b"), (0.002, None, "a")], {}),  # no real times
        ([(0, None, "a"), (0.001, None, "b"), (5, None, "a")], {}),
    ],
)
def test_what_is_listened_to(vault, tmp_path, model, lines, expected):
    media = sound(tmp_path / "r.wav", LOW, LOW, HIGH, HIGH, HIGH, SILENT, SILENT)
    add(vault, "r", *(Line(*each, WORDS) for each in lines), media=media)
    report = voices.compute_voiceprints(vault, model)
    assert (pitch_bands(vault, "r"), len(report.skipped)) == (expected, 0 if expected else 1)


def test_a_turn_does_not_run_on_into_an_erased_one(vault, tmp_path, model):
    media = sound(tmp_path / "r.wav", LOW, LOW, HIGH, HIGH, HIGH, HIGH)
    said = [(0, "a", "Tell me the code, please."), (2, "b", "Secret."), (6, "a", "Bye.")]
    add(vault, "r", *(Line(start, None, *rest) for start, *rest in said), media=media)
    forget(vault, containing="Secret")
    voices.compute_voiceprints(vault, model)
    assert pitch_bands(vault, "r") == {"a": LOW}


def test_a_bad_sound_file_costs_only_its_recording(vault, tmp_path, model):
    (tmp_path / "text.mp3").write_text("This is no sound.\n" * 50)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "cues.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:02.000\nHello.\n")
    sound(tmp_path / "other.wav", LOW, LOW)
    (tmp_path / "list.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    bad = ["missing.mp3", "text.mp3", "empty.wav", "cues.vtt", "list.mp3"]
    for name in bad:
        add(vault, name, Line(0, 2, "s1", "Hello."), media=tmp_path / name)
    add(vault, "url", Line(0, 2, "s1", "Hello."), media=(tmp_path / "other.wav").as_uri())
    add(vault, "none", "Hello.")
    call(vault, tmp_path, "good")
    report = voices.compute_voiceprints(vault, model)
    assert [each.recording_id for each in report.recordings] == ["good"]
    assert [each.split(": ")[:2] for each in report.failures] == [
        [n, str(tmp_path / n)] for n in bad
    ]
    assert [each.split(":")[0] for each in report.skipped] == ["url", "none"]


def test_bad_arguments_are_refused(vault, tmp_path, model):
    (tmp_path / "text.onnx").write_text("no model")
    for path, options, error, message in [
        (tmp_path / "gone.onnx", {}, InvalidInputError, "no such model file"),
        (tmp_path / "text.onnx", {}, InvalidInputError, "not a speaker model"),
        (model, {"threshold": 7}, InvalidInputError, "threshold"),
        (model, {"recording_id": "r"}, NotFoundError, "no recording"),
    ]:
        with pytest.raises(error, match=message):
            voices.compute_voiceprints(vault, path, **options)


def test_an_interrupted_run_goes_on_where_it_stopped(vault, tmp_path, model):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    call(vault, tmp_path, "a")
    call(vault, tmp_path, "b")
    with pytest.raises(KeyboardInterrupt):
        voices.compute_voiceprints(vault, model, progress=interrupt)
    report = voices.compute_voiceprints(vault, model)
    assert [each.recording_id for each in report.recordings] == ["b"]


def test_a_recording_that_changes_meanwhile_gets_none(vault, tmp_path, model, monkeypatch):
    def open_after_an_edit(*arguments, real=av.open, **options):
        edit_line(vault, "r", 1, speaker="s2")
        return real(*arguments, **options)

    call(vault, tmp_path, "r")
    monkeypatch.setattr(av, "open", open_after_an_edit)
    (failure,) = voices.compute_voiceprints(vault, model).failures
    assert ("was changed" in failure, pitch_bands(vault, "r")) == (True, {})


def test_memory_does_not_grow_with_the_sound(tmp_path, model):
    def peak(seconds):
        media = sound(tmp_path / "r.wav", *[LOW] * seconds)
        lines = [Line(0, seconds - 2, "a", "On and on."), Line(seconds - 2, seconds, "b", "Stop.")]
        add(vault := MemoryVault(), "r", *lines, media=media)
        tracemalloc.start()
        try:
            assert voices.compute_voiceprints(vault, model).recordings
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 1.2 * peak(70)


def test_the_command(new_sqlite_vault, tmp_path, model, capsys, monkeypatch):
    call(vault := new_sqlite_vault(), tmp_path, "r")
    add(vault, "lost", "Hello.", media=tmp_path / "lost.mp3")
    command = ["voiceprints", "--vault", str(vault.path), "--model", str(model)]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(command) == 1
    printed = capsys.readouterr()
    assert printed.out == "Added voiceprints to 1 recording; 0 skipped, 1 failed.\n"
    assert "recording 2 of 2" in printed.err
    assert "lost.mp3: no such file" in printed.err
    monkeypatch.delitem(sys.modules, "hemory.voices")
    monkeypatch.setitem(sys.modules, "sherpa_onnx", None)
    assert main(command) == 1
    assert "needs the extra hemory[voices]" in capsys.readouterr().err


def test_the_core_does_not_import_the_extra():
    code = (
        "from hemory import *; import sys; sys.exit(bool({'av', 'sherpa_onnx'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_two_real_meetings_with_swapped_labels():
    vault, folder = MemoryVault(), shared_file("voices/sound")
    for id in ("dev00", "dev01"):
        import_file(vault, folder / f"{id}.vtt", id=id)
    label_speaker(vault, "dev01", "Speaker_1", new_speaker_name="Al")
    label_speaker(vault, "dev01", "Speaker_2", new_speaker_name="Bo")
    voices.compute_voiceprints(vault, shared_file("voices/campplus.onnx"))
    assert names(vault, recording_id="dev00")[:2] == ["Bo", "Al"]
