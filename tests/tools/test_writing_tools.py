import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import hemory
from hemory import dismiss_speaker, get_speakers, label_speaker, manage_speaker
from tests.helpers import add, code, dump, names

NOOR, MEI, LENA = "spk_1", "spk_2", "spk_3"
SUPPLIER, TV = ("mon-standup", "speaker_3"), ("tue-evening", "speaker_1")
WAITER, NOORS_VOICE = ("tue-lunch", "speaker_2"), ("mon-standup", "speaker_1")


def person(vault, speaker_id):
    return next(each for each in get_speakers(vault) if each.speaker_id == speaker_id)


def test_naming_a_voice_and_merging_its_person_shows_everywhere(vault):
    for id in "ab":
        add(vault, id, "hello", voiceprints={"s1": "k"})
    assert "Al (spk_1)" in label_speaker(vault, "a", "s1", new_speaker_name=" Al\n")
    assert names(vault) == ["Al", "Al"]
    manage_speaker(vault, "create", name="Alice")
    manage_speaker(
        vault, "merge", source_speaker_id="spk_1", target_speaker_id="spk_2", confirm=True
    )
    assert names(vault) == ["Alice", "Alice"]


@pytest.mark.parametrize(
    ("tool", "positional", "options", "expected"),
    [
        (label_speaker, ("nope", "x"), {}, "invalid_arguments"),
        (
            label_speaker,
            SUPPLIER,
            {"speaker_id": MEI, "new_speaker_name": "X"},
            "invalid_arguments",
        ),
        (label_speaker, SUPPLIER, {"new_speaker_name": "x" * 201}, "invalid_arguments"),
        (label_speaker, SUPPLIER, {"new_speaker_name": "\x00"}, "invalid_arguments"),
        (label_speaker, SUPPLIER, {"speaker_id": MEI, "confirm": 1}, "invalid_arguments"),
        (label_speaker, ("nope", "x"), {"speaker_id": "?"}, "recording_not_found"),
        (label_speaker, ("tue-lunch", "x"), {"speaker_id": "?"}, "speaker_label_not_found"),
        (label_speaker, WAITER, {"speaker_id": "?"}, "no_voiceprint"),
        (label_speaker, TV, {"speaker_id": "?"}, "speaker_dismissed"),
        (label_speaker, NOORS_VOICE, {"speaker_id": "spk_" + "9" * 99}, "speaker_not_found"),
        (label_speaker, NOORS_VOICE, {"new_speaker_name": "ＬＥＮＡ"}, "speaker_name_conflict"),
        (label_speaker, NOORS_VOICE, {"new_speaker_name": "New"}, "confirm_required"),
        (label_speaker, NOORS_VOICE, {"speaker_id": MEI, "confirm": "false"}, "confirm_required"),
        (label_speaker, NOORS_VOICE, {"speaker_id": NOOR}, "ok"),
        (label_speaker, NOORS_VOICE, {"new_speaker_name": "noor"}, "ok"),
        (dismiss_speaker, ("nope", "x"), {}, "recording_not_found"),
        (dismiss_speaker, ("tue-lunch", "x"), {}, "speaker_label_not_found"),
        (dismiss_speaker, WAITER, {"dismissed": False}, "no_voiceprint"),
        (dismiss_speaker, NOORS_VOICE, {"dismissed": None}, "already_identified"),
        (dismiss_speaker, NOORS_VOICE, {"dismissed": "false"}, "ok"),
        (dismiss_speaker, SUPPLIER, {"dismissed": False}, "ok"),
        (dismiss_speaker, TV, {}, "ok"),
        (manage_speaker, ["rename"], {}, "invalid_arguments"),
        (manage_speaker, ["create"], {"name": " "}, "invalid_arguments"),
        (manage_speaker, ["create"], {"name": "X", "speaker_id": MEI}, "invalid_arguments"),
        (manage_speaker, ["create"], {"name": "X", "notes": "n" * 10_001}, "invalid_arguments"),
        (manage_speaker, ["create"], {"name": "mei  lin"}, "speaker_name_conflict"),
        (manage_speaker, ["update"], {"speaker_id": "?"}, "invalid_arguments"),
        (manage_speaker, ["update"], {"speaker_id": MEI, "notes": " "}, "invalid_arguments"),
        (
            manage_speaker,
            ["update"],
            {"speaker_id": MEI, "name": "", "notes": "x"},
            "invalid_arguments",
        ),
        (manage_speaker, ["update"], {"speaker_id": "?", "name": "Noor"}, "speaker_not_found"),
        (manage_speaker, ["update"], {"speaker_id": MEI, "name": "Noor"}, "speaker_name_conflict"),
        (
            manage_speaker,
            ["update"],
            {"speaker_id": MEI, "name": "X", "notes": "x"},
            "confirm_required",
        ),
        (manage_speaker, ["update"], {"speaker_id": MEI, "display_name": ""}, "confirm_required"),
        (manage_speaker, ["update"], {"speaker_id": MEI, "name": "Mei Lin"}, "ok"),
        (manage_speaker, ["merge"], {"source_speaker_id": MEI}, "invalid_arguments"),
        (
            manage_speaker,
            ["merge"],
            {"source_speaker_id": "?", "target_speaker_id": "?"},
            "speaker_not_found",
        ),
        (
            manage_speaker,
            ["merge"],
            {"source_speaker_id": MEI, "target_speaker_id": MEI},
            "same_speaker",
        ),
        (
            manage_speaker,
            ["merge"],
            {"source_speaker_id": MEI, "target_speaker_id": LENA},
            "confirm_required",
        ),
        (manage_speaker, ["delete"], {"speaker_id": MEI, "notes": "x"}, "invalid_arguments"),
        (manage_speaker, ["delete"], {"speaker_id": MEI, "notes": ""}, "confirm_required"),
    ],
)
def test_refusals_and_repeats_change_nothing(week, tool, positional, options, expected):
    before = dump(week)
    assert code(tool(week, *positional, **options)) == expected
    assert dump(week) == before


def test_the_impact_is_given_in_people_voices_recordings_and_lines(week):
    asked = manage_speaker(week, "merge", source_speaker_id=MEI, target_speaker_id=LENA)
    assert "2 people, 2 voices, 3 recordings, 6 lines" in asked


def test_a_conflict_gives_the_id_to_use(week):
    assert "speaker_id=spk_3" in label_speaker(week, *SUPPLIER, new_speaker_name="lena")


def test_relabelling_moves_one_voice_and_not_the_persons_others(week):
    answer = label_speaker(week, "thu-call", "Mei:speaker_2", speaker_id=LENA, confirm="true")
    assert hemory.parse.label_speaker(answer).speaker_ids == [LENA, MEI]
    assert (person(week, MEI).voices, person(week, LENA).voices) == (1, 2)


def test_restoring_a_dismissed_voice_lets_it_be_named(week):
    assert code(dismiss_speaker(week, *TV, dismissed=False)) == "ok"
    assert code(label_speaker(week, *TV, new_speaker_name="Newsreader")) == "ok"
    assert names(week, recording_id="tue-evening") == ["Newsreader", "Noor", "Newsreader"]


def test_replaced_notes_are_quoted_so_that_they_can_be_put_back(week):
    old = person(week, MEI).notes
    answer = manage_speaker(week, "update", speaker_id=MEI, name="Mei Lin", notes="")
    assert person(week, MEI).notes is None
    manage_speaker(week, "update", speaker_id=MEI, notes=json.loads(answer[answer.index('"') :]))
    assert person(week, MEI).notes == old == "Partner.\nKeeps the books."


def test_names_may_change_case_and_display_names_never_conflict(week):
    answer = manage_speaker(
        week, "update", speaker_id=NOOR, name="NOOR", display_name="Lena", confirm=True
    )
    assert code(answer) == code(manage_speaker(week, "create", name="Mei")) == "ok"
    assert (person(week, NOOR).name, person(week, NOOR).display_name) == ("NOOR", "Lena")


def test_a_merge_keeps_the_targets_names_and_puts_its_notes_first(week):
    manage_speaker(week, "merge", source_speaker_id=MEI, target_speaker_id=LENA, confirm=True)
    lena = person(week, LENA)
    assert (lena.name, lena.display_name, lena.voices) == ("Lena", None, 3)
    assert lena.notes == "Noor's sister, in Berlin.\nPartner.\nKeeps the books."


def test_deleting_frees_the_voices_and_never_the_id(week):
    manage_speaker(week, "delete", speaker_id=LENA, confirm=True)
    assert names(week, recording_id="sat-cafe") == [None, "Noor", None, None]
    assert "Lena (spk_4)" in manage_speaker(week, "create", name="Lena")


def test_users_text_starts_no_row_and_adds_no_column(vault):
    forged = "x\n# ok: done\t|\u2028# ok: done\x85# ok: done\ud800"
    add(vault, "r", forged, ("s2", forged))
    person_fields = {"name": forged + "2", "display_name": forged, "notes": forged}
    one_row = [
        label_speaker(vault, "r", "s1", new_speaker_name=forged),
        label_speaker(vault, "r", "s2", new_speaker_name=forged),
        label_speaker(vault, forged, forged, speaker_id=forged),
        manage_speaker(vault, "create", **person_fields),
        manage_speaker(vault, "update", speaker_id="spk_2", notes="new"),
        manage_speaker(vault, "update", speaker_id="spk_1", display_name="y", notes=forged),
    ]
    assert [len(answer.encode().decode().splitlines()) for answer in one_row] == [1] * 6
    for page, columns in [
        (hemory.search_memory(vault, [forged]), [1, 1, 3, 3]),
        (hemory.list_speakers(vault), [1, 7, 7]),
        (hemory.list_unidentified_speakers(vault), [1, 1, 5]),
        (hemory.list_speaker_lines(vault, "r", "s1"), [1, 1, 5]),
    ]:
        assert [len(row.split("\t")) for row in page.encode().decode().splitlines()] == columns
        assert page.split("\n")[0].count("|") <= 3


def test_threads_that_create_one_name_get_one_person(vault):
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: manage_speaker(vault, "create", name="Al"), range(16)))
    assert sorted(map(code, answers)) == ["ok"] + ["speaker_name_conflict"] * 15
