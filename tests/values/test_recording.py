import json
import math
import pickle
from datetime import datetime

import pytest

from hemory import InvalidInputError, Line, Recording, Voiceprint
from tests.helpers import START


def test_a_line_is_cleaned_and_kept_to_the_millisecond():
    assert Line(start=1.23456, end=1, text=" a\n b ") == Line(1.235, 1.235, None, "a b")


@pytest.mark.parametrize("seconds", [-0.001, math.nan, math.inf, 1e300, 10**400, "1", True, [1]])
def test_bad_times_are_refused(seconds):
    with pytest.raises(InvalidInputError, match="start"):
        Line(seconds, None, None, "a")
    with pytest.raises(InvalidInputError, match="end"):
        Line(0, seconds, None, "a")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        *(({"id": id}, "recording id") for id in ("", "a b", "a|b", "a\x1b", "\ud800", None)),
        ({"id": "x" * 201}, "200"),
        *(({"started_at": t}, "offset") for t in ("2026-06-05", "2026-06-05T09:00", "June", 5)),
        ({"started_at": datetime(2026, 6, 5)}, "offset"),  # noqa: DTZ001
        ({"started_at": "1899-12-31T00:00Z"}, "1900"),
        ({"started_at": "2999-12-31T23:59:59Z", "lines": [{"start": 1, "text": "a"}]}, "2999"),
        ({"timezone": "Mars/Olympus"}, "IANA"),
        *(
            ({"lines": [{"start": 0, "text": "a", "speaker": label}]}, "label")
            for label in ("a b", "a:b", "a|b", "-", "dismissed", "")
        ),
        ({"lines": [{"start": 0, "text": "x" * 20_001}]}, "20,000"),
        ({"lines": [{"start": 0, "text": "a"}, {"start": 0}]}, r"lines\[1\].*text"),
        ({"lines": "text"}, "list"),
        ({"voiceprints": {"s1": ""}}, "voiceprint"),
        ({"voiceprints": {"s1": {"model": "other", "vector": [1]}}}, "threshold"),
        ({"voiceprints": {"s1": {"model": "pyannote", "vector": ["x"]}}}, "numbers"),
        ({"names": {"s1": " "}}, "blank"),
        ({"names": {"s1": "x" * 201}}, "200"),
    ],
)
def test_a_bad_recording_is_refused_with_the_cause(change, named):
    with pytest.raises(InvalidInputError, match=named):
        Recording.from_dict({"id": "r", "started_at": START, "lines": []} | change)


def test_from_names_makes_the_labels():
    speakers = ["Project Manager", None, "Dr: Kim", "project  manager"]
    lines = [Line(0, 1, speaker, "a") for speaker in speakers]
    recording = Recording.from_names("r", START, lines=lines)
    assert [line.speaker for line in recording.lines] == [
        "speaker_1",
        None,
        "speaker_2",
        "speaker_1",
    ]
    assert recording.names == {"speaker_1": "Project Manager", "speaker_2": "Dr: Kim"}


def test_a_recording_survives_json_and_pickle():
    voiceprints = {"a": "key", "b": None, "c": Voiceprint([0.1, 2], "mine", 0.5)}
    lines = [Line(0.5, 2, "a", "茶")]
    recording = Recording(
        "r", "2026-06-05T09:00:00.25+08:00", "UTC", lines, voiceprints, {"a": "A"}
    )
    assert Recording.from_dict(json.loads(json.dumps(recording.to_dict()))) == recording
    assert pickle.loads(pickle.dumps(recording)) == recording
