"""Embeddings for labels that are stored already, and the sound beside an imported file."""

import json
from io import StringIO

import pytest
from attrs import evolve

from hemory import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    ReadOnlyError,
    Voiceprint,
    add_recording,
    add_voiceprints,
    delete_recording,
    detach_label,
    dismiss_speaker,
    edit_line,
    edit_transcript,
    forget,
    get_recording,
    get_speakers,
    import_data,
    import_file,
    iter_recordings,
    label_speaker,
    parse,
    restore_vault,
    restrict,
    suggest_speakers,
    undo_speaker_change,
)
from tests.helpers import add, dump, names, recording, records_in, search
from tests.loading.test_embeddings import at, hear

SAID = [("s1", "The roof leaks."), ("s2", "Since when?"), ("s1", "Since May."), ("s2", "I see.")]
PLAIN = recording("r", *SAID)


def embedded(model="resemblyzer"):
    return {"s1": at(0, model), "s2": at(90, model)}


def decide(vault, id="r", labels=("s1", "s2")):
    label_speaker(vault, id, labels[0], new_speaker_name="Al")
    dismiss_speaker(vault, id, labels[1])


def decisions(vault, id="r"):
    return [(line.name, line.dismissed) for line in search(vault, recording_id=id).lines][:2]


DECIDED = [("Al", False), (None, True)]


def by_adding(vault, voiceprints):
    return add_voiceprints(vault, "r", voiceprints)


def by_replacing(vault, voiceprints):
    return add_recording(vault, evolve(PLAIN, voiceprints=voiceprints), replace=True)


both_ways = pytest.mark.parametrize("give", [by_adding, by_replacing])


@both_ways
@pytest.mark.parametrize("earlier", [{}, embedded("pyannote"), {"s1": "one", "s2": "two"}])
def test_decisions_stay_and_are_recognised_from_then_on(vault, give, earlier):
    add_recording(vault, evolve(PLAIN, voiceprints=earlier))
    decide(vault)
    assert give(vault, embedded()).voices_reset == ()
    add(vault, "later", *SAID, voiceprints=embedded())
    assert decisions(vault) == decisions(vault, "later") == DECIDED
    assert give(vault, embedded()).status == "unchanged"


def test_a_person_is_still_known_by_the_earlier_model(vault):
    hear(vault, "r", at(0, "pyannote"), "Al")
    add_voiceprints(vault, "r", {"s1": at(90)})
    assert hear(vault, "later", at(0, "pyannote")) == "Al"


@both_ways
def test_an_unidentified_label_joins_the_voice_that_it_matches(vault, give):
    hear(vault, "known", at(0), "Al")
    add_recording(vault, PLAIN)
    give(vault, embedded())
    assert names(vault, recording_id="r") == ["Al", None, "Al", None]
    assert records_in(vault)["VoiceRecord"] == 2


@both_ways
def test_one_who_sounds_like_somebody_else_is_only_suggested(vault, give):
    hear(vault, "known", at(0), "Bo")
    add_recording(vault, PLAIN)
    decide(vault)
    give(vault, embedded())
    assert decisions(vault) == DECIDED
    (merge,) = parse.suggest_speakers(suggest_speakers(vault)).suggestions
    assert merge.evidence == "Bo (spk_1) sounds (1.00) like Al (spk_2)"


def test_a_detached_label_does_not_rejoin_and_its_undo_survives_another_model(vault):
    hear(vault, "a", at(0), "Al")
    add(vault, "r", "x", voiceprints={"s1": at(0)})
    detach_label(vault, "r", "s1")
    add_voiceprints(vault, "r", {"s1": at(1)})
    assert names(vault, recording_id="r") == [None]
    add(vault, "b", "x", names={"s1": "Bo"})
    add(vault, "c", "x", names={"s1": "Bo"})
    detach_label(vault, "c", "s1")
    add_voiceprints(vault, "b", {"s1": at(90)})
    add_voiceprints(vault, "c", {"s1": Voiceprint([1, 2, 3], "other", 0.5)})
    undo_speaker_change(vault, confirm=True)
    delete_recording(vault, "c")
    assert hear(vault, "d", at(90)) == "Bo"


def test_a_key_or_a_detachment_outweighs_the_sound(vault):
    hear(vault, "known", at(0), "Al")
    for id in ("keyed", "other", "detached"):
        add(vault, id, "x", voiceprints={"s1": "wearer"})
    detach_label(vault, "detached", "s1")
    add_voiceprints(vault, "keyed", {"s1": at(0, "pyannote")})
    for id in ("keyed", "detached"):
        add_voiceprints(vault, id, {"s1": at(0)})
    label_speaker(vault, "other", "s1", new_speaker_name="Bo")
    assert names(vault) == ["Al", "Bo", "Bo", None]


def test_another_model_never_gives_a_named_label_to_somebody_else(vault):
    hear(vault, "known", at(0), "Bo")
    hear(vault, "r", at(0, "pyannote"), "Al")
    add_voiceprints(vault, "r", {"s1": at(0)})
    assert names(vault) == ["Bo", "Al"]


def test_in_a_replacement_embeddings_of_one_model_outweigh_the_times(vault):
    add_recording(vault, evolve(PLAIN, voiceprints=embedded()))
    decide(vault)
    by_replacing(vault, {"s1": at(91), "s2": at(1)})
    assert decisions(vault) == DECIDED[::-1]


def test_a_second_run_that_swaps_the_labels_keeps_each_decision_with_its_speaker(vault):
    add_recording(vault, PLAIN)
    decide(vault)
    swapped = [("s2" if label == "s1" else "s1", text) for label, text in SAID]
    add(vault, "r", *swapped, voiceprints=embedded(), replace=True)
    assert decisions(vault) == DECIDED


@pytest.mark.parametrize("shift", [0.02, 0.25])
@pytest.mark.parametrize(("before", "after"), [({}, embedded()), (embedded(), {})])
def test_a_second_run_that_moves_each_line_a_little_keeps_the_decisions(
    vault, shift, before, after
):
    add_recording(vault, evolve(PLAIN, voiceprints=before))
    decide(vault)
    moved = [evolve(line, start=line.start + shift) for line in PLAIN.lines]
    assert add(vault, "r", *moved, voiceprints=after, replace=True).voices_reset == ()
    assert decisions(vault) == DECIDED


def test_an_undo_reaches_the_voice_of_another_model(vault):
    add_recording(vault, evolve(PLAIN, voiceprints=embedded("pyannote")))
    decide(vault)
    add_voiceprints(vault, "r", embedded())
    undo_speaker_change(vault, confirm=True)
    assert decisions(vault) == [("Al", False), (None, False)]
    undo_speaker_change(vault, confirm=True)
    assert (decisions(vault), get_speakers(vault)) == ([(None, False)] * 2, [])


def test_a_file_may_grow_after_another_model_has_heard_it(vault):
    first = evolve(PLAIN, voiceprints=embedded("pyannote"))
    add_recording(vault, first)
    add_voiceprints(vault, "r", embedded())
    grown = evolve(first, lines=recording("r", *SAID, ("s1", "Call the roofer.")).lines)
    assert add_recording(vault, grown).lines_added == 1
    assert get_recording(vault, "r").voiceprints["s1"].model == "resemblyzer"


def test_a_label_that_speaks_at_other_times_is_reported(vault):
    add_recording(vault, PLAIN)
    decide(vault)
    other = [evolve(line, start=line.start + 0.5) for line in PLAIN.lines]
    report = add(vault, "r", *other, voiceprints=embedded(), replace=True)
    assert (report.voices_reset, set(names(vault))) == (("s1", "s2"), {None})


def test_the_transcript_without_them_can_come_again(vault):
    add_recording(vault, PLAIN)
    add_voiceprints(vault, "r", embedded())
    decide(vault)
    assert add_recording(vault, PLAIN).status == "unchanged"
    assert add_recording(vault, PLAIN, replace=True).status == "unchanged"
    assert add(vault, "r", *SAID, "More.").status == "appended"
    assert add(vault, "r", *SAID, "Other.", replace=True).status == "replaced"
    assert (decisions(vault), get_recording(vault, "r").voiceprints) == (DECIDED, embedded())
    with pytest.raises(ConflictError):
        add(vault, "r", *SAID, "Other.", voiceprints={"s1": at(5)})


def test_a_new_embedding_takes_the_place_of_the_old(vault, new_vault):
    hear(vault, "r", at(0), "Al")
    add_voiceprints(vault, "r", {"s1": at(90)})
    restore_vault(copy := new_vault(), StringIO(dump(vault)))
    assert dump(copy) == dump(vault)
    assert [hear(copy, "b", at(0)), hear(copy, "c", at(90))] == [None, "Al"]


def test_bad_voiceprints_change_nothing(vault):
    hear(vault, "known", at(180))
    add(vault, "r", *SAID, tags=["work"])
    before = dump(vault)
    for error, message, given in [
        (NotFoundError, "its labels are: s1, s2", {"s1": at(0), "s9": at(0)}),
        (InvalidInputError, "expected a Voiceprint", {"s1": "key"}),
        (InvalidInputError, "3 numbers", {"s1": at(0), "s2": Voiceprint([1, 2, 3], "resemblyzer")}),
    ]:
        with pytest.raises(error, match=message):
            add_voiceprints(vault, "r", given)
    with pytest.raises(ReadOnlyError):
        add_voiceprints(restrict(vault, tags=["work"]), "r", embedded())
    report = add_voiceprints(vault, "r", {"s1": Voiceprint([0, 0], "resemblyzer")})
    assert (report.voiceprints_unusable, dump(vault)) == (("s1",), before)


def whisperx(said=SAID, **more):
    segments = [
        {"start": 5 * n, "end": 5 * n + 4, "text": text, "speaker": f"SPEAKER_0{label[1]}"}
        for n, (label, text) in enumerate(said)
    ]
    return json.dumps({"segments": segments, "word_segments": [], **more})


@pytest.mark.parametrize("options", [{}, {"id": "r"}])
@pytest.mark.parametrize("grown", [[], [("s1", "Call the roofer.")]])
def test_a_file_that_has_gained_embeddings(vault, tmp_path, options, grown):
    path = tmp_path / "2026-06-01 09-00 roof.json"
    path.write_text(whisperx())
    import_file(vault, path, **options)
    (stored,) = iter_recordings(vault)
    decide(vault, stored.id, [line.speaker for line in stored.lines])
    edit_line(vault, stored.id, 3, text="Since March.")
    forget(vault, containing="I see")
    vectors = {"SPEAKER_01": [1, 0], "SPEAKER_02": [0, 1]}
    path.write_text(whisperx(SAID + grown, speaker_embeddings=vectors))
    statuses = [import_file(vault, path, **options).recordings[0].status for _ in range(2)]
    assert statuses == ["appended", "unchanged"]
    assert decisions(vault, stored.id) == DECIDED
    texts = [line.text for line in get_recording(vault, stored.id).lines]
    assert texts[2:] == ["Since March.", *(text for _, text in grown)]
    assert hear(vault, "later", Voiceprint([1, 0], "pyannote")) == "Al"


@pytest.mark.parametrize(
    ("transcript", "beside", "media"),
    [
        ("roof.json", ["roof.mp4", "roof.mp3"], "roof.mp3"),
        ("roof.v2.json", ["roof.v2.MOV", "roof.mp3"], "roof.v2.MOV"),
        ("roof.wav.json", ["roof.wav"], "roof.wav"),
        ("roof.json", ["roof.pdf", "roof2.mp3"], None),
    ],
)
def test_an_import_finds_the_sound(vault, tmp_path, monkeypatch, transcript, beside, media):
    monkeypatch.chdir(tmp_path)
    (tmp_path / transcript).write_text(whisperx())
    import_file(vault, transcript)
    for name in beside:  # they come after the first import
        (tmp_path / name).touch()
    import_file(vault, transcript)
    (stored,) = iter_recordings(vault)
    assert (stored.media and stored.media.lower()) == (media and str(tmp_path / media).lower())
    edit_transcript(vault, recording_id=stored.id, media="elsewhere.mp3")
    import_file(vault, transcript)
    assert get_recording(vault, stored.id).media == "elsewhere.mp3"


def test_an_upload_has_no_neighbours(vault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "roof.mp3").touch()
    import_data(vault, whisperx().encode(), name="roof.json")
    assert [each.media for each in iter_recordings(vault)] == [None]
