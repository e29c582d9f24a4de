import math

import pytest

import hemory
from hemory import (
    InvalidInputError,
    MemoryVault,
    Voiceprint,
    delete_recording,
    detach_label,
    dismiss_speaker,
    label_speaker,
)
from tests.benchmarks import voices
from tests.helpers import CountingVault, add, code, names, records_in, search
from tests.internals import CentroidRecord, EmbeddingRecord, embeddings
from tests.shared import shared_file


def at(degrees, model="resemblyzer", threshold=None):
    """Resemblyzer's threshold of 0.88 is an angle of 28.4 degrees."""
    angle = math.radians(degrees)
    return Voiceprint([7 * math.cos(angle), 7 * math.sin(angle)], model, threshold)


def hear(vault, id, voiceprint, name=None, **options):
    given = {"s1": name} if name else None
    add(vault, id, "x", voiceprints={"s1": voiceprint}, names=given, **options)
    return names(vault, recording_id=id)[0]


def test_a_new_recording_of_a_named_voice_shows_the_name_at_once(vault):
    hear(vault, "a", at(0), "Al")
    assert [hear(vault, "far", at(-29)), hear(vault, "near", at(28))] == [None, "Al"]


def test_the_nearest_voice_wins(vault):
    hear(vault, "a", at(0), "Al")
    hear(vault, "b", at(40), "Bo")
    assert hear(vault, "c", at(28)) == "Bo"


def test_a_dismissed_voice_stays_dismissed_even_after_its_recordings_are_deleted(vault):
    hear(vault, "a", at(0))
    dismiss_speaker(vault, "a", "s1")
    delete_recording(vault, "a")
    hear(vault, "b", at(5))
    assert search(vault).lines[0].dismissed


def test_models_are_kept_apart_and_have_their_own_thresholds(vault):
    hear(vault, "a", at(0, "pyannote"), "Al")
    assert hear(vault, "b", at(0)) is None
    assert hear(vault, "c", at(50, "pyannote", threshold=0.9)) is None
    assert hear(vault, "d", at(-50, "pyannote")) == "Al"
    with pytest.raises(InvalidInputError, match="3 numbers"):
        hear(vault, "e", Voiceprint([1, 2, 3], "pyannote"))


@pytest.mark.parametrize("vector", [[], [0, 0], [math.nan, 1], [math.inf, 1]])
def test_a_vector_without_a_direction_is_no_voiceprint(vault, vector):
    report = add(vault, "a", "x", voiceprints={"s1": Voiceprint(vector, "pyannote")})
    assert report.voiceprints_unusable == ("s1",)
    assert code(label_speaker(vault, "a", "s1", new_speaker_name="Al")) == "no_voiceprint"


@pytest.mark.parametrize("remove", [delete_recording, lambda v, id: detach_label(v, id, "s1")])
def test_a_removed_embedding_no_longer_pulls_its_voice(vault, remove):
    hear(vault, "a", at(0), "Al")
    hear(vault, "wrong", at(28))
    remove(vault, "wrong")
    assert [hear(vault, "b", at(40)), hear(vault, "c", at(-27))] == [None, "Al"]


def test_a_replacement_with_new_labels_and_vectors_keeps_the_name(vault):
    hear(vault, "a", at(0), "Al")
    add(vault, "a", ("s9", "x"), "y", voiceprints={"s9": at(9), "s1": at(90)}, replace=True)
    assert names(vault) == ["Al", None]


def test_a_load_that_is_rolled_back_leaves_no_voice_to_match(vault):
    hear(vault, "a", at(0), "Al")
    with pytest.raises(InvalidInputError):
        add(vault, "b", "x", ("s2", "y"), voiceprints={"s1": at(28), "s2": None}, names={"s2": "B"})
    assert hear(vault, "c", at(40)) is None


def test_what_another_connection_loaded_is_matched(new_sqlite_vault, monkeypatch):
    one = new_sqlite_vault()
    hear(one, "a", at(0))
    with monkeypatch.context() as another_process:
        another_process.setattr(embeddings, "_cache", {})
        hear(new_sqlite_vault(path=one.path), "b", at(90), "Bo")
    assert hear(one, "c", at(91)) == "Bo"


def test_loading_does_not_read_the_stored_embeddings_again(new_sqlite_vault):
    vault = CountingVault(new_sqlite_vault())
    hear(vault, "first", at(0))
    vault.calls.clear()
    for n in range(1, 9):
        hear(vault, f"r{n}", at(40 * n))
    kinds_read = {given[0] for method, given, _ in vault.calls if method == "all"}
    assert kinds_read
    assert not {CentroidRecord, EmbeddingRecord} & kinds_read


def test_real_voices_link_precisely_and_alike_on_both_backends(new_sqlite_vault):
    meetings = voices.read(shared_file("voices/librispeech.jsonl.gz"))
    links = voices.link(MemoryVault(), meetings)
    precision, recall = voices.precision_and_recall(links)
    assert precision >= 0.999
    assert recall >= 0.80
    assert voices.link(new_sqlite_vault(), meetings) == links


def test_a_voice_that_was_removed_is_not_matched_again(vault):
    hear(vault, "a", at(0), "Al")
    delete_recording(vault, "a")  # the voice stays, for Al's sake
    hemory.manage_speaker(vault, "delete", speaker_id="spk_1", confirm=True)
    assert records_in(vault) == {}
    assert hear(vault, "b", at(1), "Bo") == "Bo"
    assert records_in(vault)["VoiceRecord"] == 1


def test_deleting_and_replacing_leave_no_embedding_behind(vault):
    hear(vault, "a", at(0))
    before = records_in(vault)
    hear(vault, "a", at(90), replace=True)
    assert records_in(vault) == before
    delete_recording(vault, "a")
    assert records_in(vault) == {}


def test_a_detached_label_stays_detached_when_its_recording_is_replaced(vault):
    hear(vault, "a", at(0), "Al")
    hear(vault, "wrong", at(0))
    detach_label(vault, "wrong", "s1")
    add(vault, "wrong", ("s2", "other words"), voiceprints={"s2": at(0)}, replace=True)
    assert names(vault) == ["Al", None]


def test_a_detached_label_takes_its_embedding_along_even_if_it_was_the_last(vault):
    hear(vault, "a", at(0), "Al")
    detach_label(vault, "a", "s1")
    label_speaker(vault, "a", "s1", new_speaker_name="Bo")
    assert hear(vault, "b", at(1)) == "Bo"
    assert records_in(vault)["CentroidRecord"] == 1


@pytest.mark.parametrize(("degrees", "name"), [(15, "Al"), (17, None), (20, None), (25, "Bo")])
def test_a_match_needs_a_lead_over_its_rival(vault, degrees, name):
    hear(vault, "a", at(0), "Al")
    hear(vault, "b", at(40), "Bo")
    assert hear(vault, "c", at(degrees)) == name


def test_another_voice_of_the_same_person_is_no_rival(vault):
    hear(vault, "a", at(0), "Al")
    hear(vault, "b", at(40), "Al")
    assert hear(vault, "c", at(19)) == "Al"


def test_a_voice_that_sounds_like_the_nearest_is_no_rival(vault):
    hear(vault, "a", at(0), "Al")
    hear(vault, "b", at(10))
    detach_label(vault, "b", "s1")
    assert hear(vault, "c", at(4)) == "Al"


@pytest.mark.parametrize(
    ("label", "companion", "name"),
    [
        (25, 120, "Al"),
        (25, 50, None),  # it is as like the stranger in its recording
        (25, -30, None),  # that stranger is nearly as like Al
        (25, -10, None),  # the other label has a better claim
        (15, -10, "Al"),  # the diarizer has split Al
    ],
)
def test_the_other_labels_of_a_recording_are_rivals(vault, label, companion, name):
    hear(vault, "a", at(0), "Al")
    add(vault, "b", "x", ("s2", "y"), voiceprints={"s1": at(label), "s2": at(companion)})
    assert names(vault, recording_id="b")[0] == name


@pytest.mark.parametrize(("with_stranger", "name"), [(0.2, "Al"), (0.4, None)])
def test_a_match_is_nearer_to_a_perfect_one_than_to_the_usual_stranger(vault, with_stranger, name):
    rest = math.sqrt(1 - 0.65**2 - with_stranger**2)
    hear(vault, "a", Voiceprint([1, 0, 0], "m", 0.6), "Al")
    hear(vault, "b", Voiceprint([0, 1, 0], "m", 0.6))
    assert hear(vault, "c", Voiceprint([0.65, with_stranger, rest], "m", 0.6)) == name


@pytest.mark.parametrize(
    ("model", "precision", "recall"), [("resemblyzer", 0.92, 0.42), ("campplus", 0.97, 0.77)]
)
def test_strangers_on_a_telephone_stay_apart(model, precision, recall):
    calls = voices.read(shared_file(f"voices/librispeech-phone.{model}.jsonl.gz"))
    measured = voices.over_orders(calls, 3)
    assert measured[0] >= precision
    assert measured[1] >= recall
    assert voices.in_small_vaults(calls)[0] >= 0.75
    assert voices.right_among_first(calls, 20) >= 16
