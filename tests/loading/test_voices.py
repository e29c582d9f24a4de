import pytest

from hemory import (
    Line,
    append_lines,
    delete_recording,
    detach_label,
    dismiss_speaker,
    get_speakers,
    label_speaker,
    manage_speaker,
    unlabel_voice,
)
from tests.helpers import add, dump, names, search

KEYED = {"voiceprints": {"s1": "k"}}


def test_a_key_and_a_name_link_recordings_and_a_bare_label_does_not(vault):
    for id, spelling in [("a", "Bo"), ("b", "BO")]:
        add(vault, id, "1", ("s2", "2"), ("s3", "3"), **KEYED, names={"s2": spelling})
    label_speaker(vault, "a", "s1", new_speaker_name="Al")
    label_speaker(vault, "a", "s3", new_speaker_name="Cy")
    assert names(vault, recording_id="b") == ["Al", "Bo", None]
    assert [speaker.voices for speaker in get_speakers(vault)] == [1, 1, 1]


def test_a_key_is_not_a_name(vault):
    add(vault, "a", "x", names={"s1": "al"})
    add(vault, "b", "x", ("s2", "x"), voiceprints={"s1": "al", "s2": "name:al"})
    assert names(vault, recording_id="b") == [None, None]


def test_people_are_created_as_their_labels_first_speak(vault):
    add(vault, "r", Line(5, 5, "s1", "x"), Line(1, 1, "s2", "x"), names={"s1": "Al", "s2": "Bo"})
    assert {s.name: s.speaker_id for s in get_speakers(vault)} == {"Bo": "spk_1", "Al": "spk_2"}


def dismiss_and_restore(vault):
    dismiss_speaker(vault, "a", "s1")
    dismiss_speaker(vault, "a", "s1", dismissed=False)


def name(vault):
    label_speaker(vault, "a", "s1", new_speaker_name="Al")


@pytest.mark.parametrize(
    ("decide", "shown"),
    [
        (name, "Al"),
        (lambda vault: dismiss_speaker(vault, "a", "s1"), None),
        (dismiss_and_restore, None),
        (lambda vault: (name(vault), unlabel_voice(vault, "a", "s1")), None),
        (lambda v: (name(v), manage_speaker(v, "delete", speaker_id="spk_1", confirm=True)), None),
    ],
)
def test_loading_never_overrides_a_decision(vault, decide, shown):
    add(vault, "a", "x", **KEYED)
    decide(vault)
    report = add(vault, "b", "x", **KEYED, names={"s1": "Bo"})
    assert (report.names_not_applied, report.people_created) == ({"s1": "Bo"}, ())
    assert names(vault) == [shown, shown]


def test_a_decision_follows_the_voice_through_a_replacement(vault):
    add(vault, "a", "x", ("s2", "y"), **KEYED)
    name(vault)
    add(vault, "a", ("s2", "x"), "y", voiceprints={"s2": "k"}, replace=True)
    assert names(vault) == ["Al", None]


@pytest.mark.parametrize(("still_its_own", "shown"), [(4, "Al"), (3, "Al"), (2, None), (0, None)])
def test_an_own_voice_needs_more_than_half_of_its_instants(vault, still_its_own, shown):
    add(vault, "a", *"wxyz")
    name(vault)
    again = [("s1" if n < still_its_own else "s2", "reworded") for n in range(4)]
    report = add(vault, "a", *again, "new", replace=True)
    assert names(vault)[-1] == shown
    assert report.voices_reset == (() if shown else ("s1",))


def test_correcting_only_the_start_time_keeps_own_voices(vault):
    add(vault, "a", "x")
    name(vault)
    add(vault, "a", "x", started_at="2026-01-01T00:00Z", replace=True)
    assert names(vault) == ["Al"]


def test_a_voice_without_lines_is_kept_only_if_decided_and_recognisable(vault):
    voiceprints = {"s1": "named", "s2": "tv", "s3": "undecided"}
    said = [(f"s{n}", "x") for n in (1, 2, 3, 4)]
    add(vault, "a", *said, voiceprints=voiceprints)
    name(vault)
    label_speaker(vault, "a", "s4", speaker_id="spk_1")
    dismiss_speaker(vault, "a", "s2")
    delete_recording(vault, "a")
    assert (dump(vault).count('"type":"voice"'), get_speakers(vault)[0].voices) == (2, 1)
    add(vault, "b", *said, voiceprints=voiceprints)
    found = [(line.name, line.dismissed) for line in search(vault).lines]
    assert found == [("Al", False), (None, True), (None, False), (None, False)]


def test_deleting_a_person_forgets_their_voices_that_have_no_lines(vault):
    add(vault, "a", "x", names={"s1": "Al"})
    delete_recording(vault, "a")
    manage_speaker(vault, "delete", speaker_id="spk_1", confirm=True)
    assert add(vault, "b", "x", names={"s1": "Al"}).people_created == ("spk_2",)


def test_a_detached_label_stays_detached_through_every_kind_of_load(vault):
    speakers = {**KEYED, "names": {"s1": "Al"}}
    for id in "ab":
        add(vault, id, "x", "y", **speakers)
    detach_label(vault, "b", "s1")
    assert add(vault, "b", "x", "y", **speakers).status == "unchanged"
    add(vault, "b", "x", "y", "z", **speakers, replace=True)
    append_lines(vault, "b", [Line(9, 9, "s1", "later")], **speakers)
    assert names(vault, recording_id="a") == ["Al"] * 2
    assert names(vault, recording_id="b") == [None] * 4
    assert len(search(vault, speaker_id="spk_1").lines) == 2
