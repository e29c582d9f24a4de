"""Speakers at the edges: `me`, suggestions, undoing after other changes, and bad voiceprints."""

from io import StringIO

import pytest

import hemory
from hemory import InvalidInputError, MemoryVault, Voiceprint, parse
from hemory.testing import VaultBuilder
from tests.helpers import START, add, code, dump, names, texts


@pytest.fixture
def vault():
    return MemoryVault()


def suggested(vault):
    return [
        each.kind for each in parse.suggest_speakers(hemory.suggest_speakers(vault)).suggestions
    ]


def test_me_is_the_owner(vault):
    add(
        vault,
        "a",
        ("s1", "Mine."),
        ("s2", "Hers."),
        names={"s1": "Noor", "s2": "Ana"},
        voiceprints={"s1": "noor", "s2": "ana"},
    )
    hemory.set_owner(vault, "Noor")
    assert texts(vault, speaker_id="me") == ["Mine."]
    hemory.set_owner(vault, "me")
    hemory.manage_speaker(vault, "update", speaker_id="me", notes="Likes tea.")
    notes = {each.name: each.notes for each in hemory.get_speakers(vault)}
    assert notes == {"Noor": "Likes tea.", "Ana": None}


def test_me_is_nobody_until_there_is_an_owner(vault):
    add(vault, "a", "Hello.", names={"s1": "Noor"}, voiceprints={"s1": "noor"})
    assert code(hemory.search_memory(vault, speaker_id="me")) == "speaker_not_found"
    assert code(hemory.suggest_speakers(vault, speaker="me")) == "speaker_not_found"


def test_a_wearer_without_a_name_can_forget_their_own_words(vault):
    said = ("s1", "My zebra."), ("s2", "Your zebra."), ("s1", "Yes.")
    add(vault, "a", *said, voiceprints={"s1": "wearer", "s2": "other"})
    assert hemory.forget(vault, speaker_id="me", containing="zebra").lines == 1
    assert texts(vault) == ["Your zebra.", "Yes."]


@pytest.mark.parametrize(
    ("one", "other", "kinds"),
    [
        ("Ana Ruiz (work)", "Ana Ruiz (mobile)", ["merge"]),
        ("Ana (work)", "Ana (school)", []),  # here the brackets tell two people apart
        ("Dr", "Prof", []),  # a title is not a name
    ],
)
def test_names_that_differ_in_brackets_or_titles(vault, one, other, kinds):
    for name in (one, other):
        hemory.manage_speaker(vault, "create", name=name)
    assert suggested(vault) == kinds


def test_two_people_with_several_voices_alike_are_proposed_once():
    builder = VaultBuilder().person("Ana", "a1", "a2").person("Bea", "b")
    for who in ("a1", "a2", "b"):
        builder.recording(who, START, f"{who}: Hello.")
    assert suggested(builder.alike("a1", "b").alike("a2", "b").build()) == ["merge"]


def test_a_fake_is_exported_whole_after_one_of_two_alike_voices_has_gone():
    builder = VaultBuilder().recording("a", START, "a: One.").recording("b", START, "b: Two.")
    vault, restored = builder.alike("a", "b").build(), MemoryVault()
    hemory.delete_recording(vault, "a")
    hemory.restore_vault(restored, StringIO(dump(vault)))
    assert (texts(restored), suggested(restored)) == (["Two."], [])


@pytest.fixture
def twice_heard(vault):
    add(vault, "a", "One.", voiceprints={"s1": "voice"})
    add(vault, "b", "Two.", voiceprints={"s1": "voice"})
    return vault


def test_a_detachment_is_undone_after_its_recording_has_been_deleted(twice_heard):
    hemory.detach_label(twice_heard, "b", "s1")
    hemory.delete_recording(twice_heard, "b")
    answer = hemory.undo_speaker_change(twice_heard, confirm=True)
    assert parse.undo_speaker_change(answer).status == "ok"
    assert texts(twice_heard) == ["One."]
    assert [each.undone for each in hemory.get_changes(twice_heard)] == [True]


def test_a_detachment_is_undone_after_the_voice_that_it_left_has_gone(twice_heard):
    hemory.detach_label(twice_heard, "b", "s1")
    hemory.delete_recording(twice_heard, "a")
    assert code(hemory.undo_speaker_change(twice_heard, confirm=True)) == "ok"
    hemory.label_speaker(twice_heard, "b", "s1", new_speaker_name="Ana")
    assert names(twice_heard) == ["Ana"]


def test_a_line_can_be_given_to_nobody(vault):
    add(vault, "a", "One.", "Two.")
    hemory.edit_line(vault, "a", 2, speaker="-")
    assert [line.speaker for line in hemory.get_recording(vault, "a").lines] == ["s1", None]


@pytest.mark.parametrize("threshold", [0, -0.5, 1.01, True, "0.8", float("nan")])
def test_a_threshold_is_a_cosine_above_zero(threshold):
    with pytest.raises(InvalidInputError, match="threshold must be"):
        Voiceprint([1, 0], "model", threshold)


@pytest.mark.parametrize("vector", ["123", b"123", {1: 2}, [1] * 8_193], ids=lambda v: str(v)[:8])
def test_a_vector_is_a_list_of_numbers_within_the_limit(vector):
    with pytest.raises(InvalidInputError, match="vector"):
        Voiceprint(vector, "model", 0.8)


def test_the_longest_vector_and_the_highest_threshold_are_taken():
    voiceprint = Voiceprint([1] * 8_192, "model", 1)
    assert (len(voiceprint.vector), voiceprint.threshold) == (8_192, 1)


def test_a_label_cannot_be_undone_once_its_person_has_gone_for_good(twice_heard, time_machine):
    time_machine.move_to("2026-06-10T00:00Z")
    hemory.label_speaker(twice_heard, "a", "s1", new_speaker_name="Ana")
    hemory.manage_speaker(twice_heard, "create", name="Bea")
    hemory.label_speaker(twice_heard, "a", "s1", speaker_id="spk_2", confirm=True)
    relabelling = hemory.get_changes(twice_heard)[0].change_id
    hemory.manage_speaker(twice_heard, "delete", speaker_id="spk_1", confirm=True)
    time_machine.move_to("2027-06-10T00:00Z")
    hemory.manage_speaker(twice_heard, "create", name="Cai")  # a write expires the deletion
    answer = hemory.undo_speaker_change(twice_heard, relabelling, confirm=True)
    assert code(answer) == "change_sealed"
    assert names(twice_heard) == ["Bea", "Bea"]
