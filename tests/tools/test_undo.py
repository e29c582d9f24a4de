"""The journal, and `undo_speaker_change`."""

import json
from datetime import UTC, datetime, timedelta
from io import StringIO

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from hemory import (
    MemoryVault,
    Toolkit,
    Voiceprint,
    delete_recording,
    detach_label,
    dismiss_speaker,
    get_changes,
    get_speakers,
    label_speaker,
    manage_speaker,
    parse,
    restore_vault,
    undo_speaker_change,
    unlabel_voice,
)
from tests.effort import quick_and_long
from tests.helpers import add, code, dump, names
from tests.internals import ChangeRecord, journal

NEAR, FAR = Voiceprint([1, 0.1], "m", 0.9), Voiceprint([0, 1], "m", 0.9)


def filled(vault):
    add(
        vault,
        "r1",
        ("a", "one"),
        ("b", "two"),
        ("c", "six"),
        voiceprints={"a": "k", "b": NEAR},
        names={"a": "Ana"},
    )
    add(
        vault,
        "r2",
        ("a", "three"),
        ("b", "four"),
        ("c", "five"),
        voiceprints={"a": "k", "b": NEAR, "c": FAR},
        names={"c": "Cy"},
    )
    add(
        vault,
        "gone",
        ("a", "seven"),
        ("b", "eight"),
        voiceprints={"a": "k2", "b": Voiceprint([-1, 0], "m", 0.9)},
        names={"a": "Cy", "b": "Cy"},
    )
    delete_recording(vault, "gone")
    return vault


def state(vault):
    """All that is exported but the journal, with the voices numbered by their order."""
    rows = list(map(json.loads, dump(vault).splitlines()))
    order = {row["voice"]: n for n, row in enumerate(row for row in rows if row["type"] == "voice")}
    for row in rows:
        row |= {
            "voice": order.get(row.get("voice")),
            "voices": {k: order[v] for k, v in row.get("voices", {}).items()},
        }
    return [row for row in rows if row["type"] in ("person", "voice", "recording")]


def undo(vault, change_id=None):
    return undo_speaker_change(vault, change_id, confirm=True)


@quick_and_long("examples", 6, 25)
def test_random_histories_are_undone_to_each_earlier_state(new_vault, examples):
    address = st.tuples(st.sampled_from(["r1", "r2"]), st.sampled_from("abc"))
    person = st.integers(1, 4).map("spk_{}".format)
    name = st.sampled_from(["Ana", "Bo", "Cy", "Di"])

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.vault, self.states = filled(new_vault()), []

        def change(self, function, *arguments, **options):
            before, count = state(self.vault), len(get_changes(self.vault))
            function(self.vault, *arguments, **options)
            if len(get_changes(self.vault)) > count:
                self.states.append(before)
            else:
                assert state(self.vault) == before

        @rule(
            at=address,
            who=st.fixed_dictionaries({"speaker_id": person})
            | st.fixed_dictionaries({"new_speaker_name": name}),
        )
        def label(self, at, who):
            self.change(label_speaker, *at, **who, confirm=True)

        @rule(at=address, function=st.sampled_from([dismiss_speaker, unlabel_voice, detach_label]))
        def correct(self, at, function):
            self.change(function, *at)

        @rule(id=person, name=name)
        def update(self, id, name):
            self.change(
                manage_speaker, "update", speaker_id=id, name=name, notes=name, confirm=True
            )

        @rule(source=person, into=person)
        def merge(self, source, into):
            self.change(
                manage_speaker,
                "merge",
                source_speaker_id=source,
                target_speaker_id=into,
                confirm=True,
            )

        @rule(id=person)
        def delete(self, id):
            self.change(manage_speaker, "delete", speaker_id=id, confirm=True)

        # An export holds nobody who has been deleted, so that could not be undone there.
        @precondition(lambda self: "deleted" not in str(get_changes(self.vault)))
        @rule()
        def move_to_another_vault(self):
            exported, self.vault = dump(self.vault), MemoryVault()
            restore_vault(self.vault, StringIO(exported))
            assert dump(self.vault) == exported

        @precondition(lambda self: self.states)
        @rule()
        def undo(self):
            assert code(undo(self.vault)) == "ok"
            assert state(self.vault) == self.states.pop()

        def teardown(self):
            while self.states:
                self.undo()
            assert code(undo(self.vault)) == "change_not_found"

    run_state_machine_as_test(
        History, settings=settings(max_examples=examples, stateful_step_count=20)
    )


def test_ok_gives_the_id_and_undoing_needs_confirmation(vault):
    first = parse.label_speaker(label_speaker(filled(vault), "r1", "b", new_speaker_name="Bo"))
    repeat = parse.label_speaker(label_speaker(vault, "r1", "b", new_speaker_name="Bo"))
    dismiss_speaker(vault, "r1", "c")
    asked = undo_speaker_change(vault)
    assert (first.change_id, repeat.change_id, code(asked)) == ("chg_1", None, "confirm_required")
    assert "undo chg_2, which dismissed" in asked
    assert "Before it: chg_1 labelled" in asked
    assert [code(undo(vault, id)) for id in ("chg_1", "chg_1", "chg_9")] == [
        "ok",
        "already_undone",
        "change_not_found",
    ]
    assert [(each.change_id, each.undone) for each in get_changes(vault)] == [
        ("chg_2", False),
        ("chg_1", True),
    ]


def test_recordings_loaded_since_follow_their_voices(vault):
    manage_speaker(
        filled(vault), "merge", source_speaker_id="spk_1", target_speaker_id="spk_2", confirm=True
    )
    manage_speaker(vault, "delete", speaker_id="spk_2", confirm=True)
    add(vault, "r3", ("a", "x"), ("b", "y"), voiceprints={"a": "k", "b": "k2"})
    for expected in (["Cy", "Cy"], ["Ana", "Cy"]):
        undo(vault)
        assert names(vault, recording_id="r3") == expected


def test_a_person_whom_a_recording_has_named_since_stays(vault):
    label_speaker(filled(vault), "r1", "c", new_speaker_name="Bo")
    add(vault, "r3", "x", names={"s1": "Bo"})
    undo(vault)
    assert (names(vault, recording_id="r1")[2], names(vault, recording_id="r3")) == (None, ["Bo"])


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (("create", {"name": "Bo"}), ("update", {"speaker_id": "spk_3", "notes": "x"})),
        (("delete", {"speaker_id": "spk_1"}), ("create", {"name": "ANA"})),
        (
            ("merge", {"source_speaker_id": "spk_1", "target_speaker_id": "spk_2"}),
            ("delete", {"speaker_id": "spk_2"}),
        ),
    ],
)
def test_a_later_change_in_the_way_is_named(vault, first, later):
    filled(vault)
    for action, given in (first, later):
        manage_speaker(vault, action, **given, confirm=True)
    before, refusal = dump(vault), undo(vault, "chg_1")
    assert (code(refusal), "later chg_2" in refusal, dump(vault)) == (
        "change_blocked",
        True,
        before,
    )
    assert [code(undo(vault, id)) for id in ("chg_2", "chg_1")] == ["ok", "ok"]


def test_a_name_that_loading_has_given_away_blocks_too(vault):
    manage_speaker(filled(vault), "delete", speaker_id="spk_1", confirm=True)
    add(vault, "r3", "x", names={"s1": "Ana"})
    assert "now belongs to spk_3" in undo(vault)


@pytest.mark.parametrize("agrees", [False, True])
def test_undoing_goes_through_approval(vault, agrees):
    dismiss_speaker(filled(vault), "r1", "c")
    toolkit = Toolkit(vault, tools="all", approve=lambda impact: agrees and "chg_1" in impact)
    toolkit.call("undo_speaker_change", {"confirm": True})
    assert get_changes(vault)[0].undone == agrees


def test_the_journal_is_bounded_and_holds_no_speech_or_notes_in_its_summaries(vault, monkeypatch):
    monkeypatch.setattr(journal, "JOURNAL_LENGTH", 3)
    filled(vault)
    for n in range(5):
        manage_speaker(vault, "update", speaker_id="spk_1", notes=f"secret {n}")
    assert [each.change_id for each in get_changes(vault)] == ["chg_5", "chg_4", "chg_3"]
    assert [each.summary for each in get_changes(vault, 1)] == ["updated the notes of Ana (spk_1)"]


def test_a_deleted_person_is_gone_after_compacting_and_from_a_backup(new_sqlite_vault, tmp_path):
    vault = filled(new_sqlite_vault())
    manage_speaker(vault, "update", speaker_id="spk_1", notes="stays")
    manage_speaker(vault, "create", name="Quill", notes="allergic")
    manage_speaker(
        vault, "merge", source_speaker_id="spk_3", target_speaker_id="spk_2", confirm=True
    )
    manage_speaker(vault, "delete", speaker_id="spk_2", confirm=True)
    with vault.read() as reader:
        voice = json.loads(reader.all(ChangeRecord)[-1].delta)["centroids"][0][3].encode()
    assert [each for each in ("allergic", "Quill", voice.decode()) if each in dump(vault)] == []
    vault.backup(backup := tmp_path / "backup.db")
    vault.compact()
    assert (code(undo(vault)), code(undo(vault, "chg_1"))) == ("change_sealed", "ok")
    assert [each.name for each in get_speakers(vault)] == ["Ana"]
    vault.close()
    for path in (backup, vault.path):
        assert [each for each in (b"allergic", b"Quill", voice) if each in path.read_bytes()] == []


def test_a_refusal_names_the_later_change_that_removed_the_person(vault):
    add(vault, "r", ("a", "One."), names={"a": "Ana"})
    unlabel_voice(vault, "r", "a")
    manage_speaker(vault, "delete", speaker_id="spk_1", confirm=True)
    refusal = undo(vault, "chg_1")
    assert (code(refusal), "the later chg_2" in refusal) == ("change_blocked", True)


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_deleted_person_leaves_the_journal_at_the_first_write_after_30_days(
    vault, time_machine, is_undone
):
    def write_on(day):
        time_machine.move_to(datetime(2026, 1, 1, tzinfo=UTC) + timedelta(day), tick=False)
        vault.conversations.append("c", [])
        return {name for name in ("Ana", "Ben", "Cleo") if name in str(get_changes(vault))}

    write_on(0)
    for name in ("Ana", "Ben", "Cleo"):
        manage_speaker(vault, "create", name=name, notes="Private.")
    manage_speaker(vault, "delete", speaker_id="spk_1", confirm=True)
    write_on(10)
    manage_speaker(vault, "delete", speaker_id="spk_2", confirm=True)
    assert write_on(29.999) == {"Ana", "Ben", "Cleo"}
    assert write_on(30) == write_on(39.999) == {"Ben", "Cleo"}
    assert code(undo_speaker_change(vault, "chg_4", confirm=True)) == "change_sealed"
    if is_undone:
        assert code(undo_speaker_change(vault, "chg_5", confirm=True)) == "ok"
    assert write_on(40) == ({"Ben", "Cleo"} if is_undone else {"Cleo"})
