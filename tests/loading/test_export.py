import json
import math
import os
from io import StringIO

import pytest

import hemory
from hemory import ConflictError, InvalidInputError, MemoryVault, export_vault, restore_vault
from tests.fixtures.every_feature import answers, fill
from tests.helpers import add, dump


@pytest.fixture(scope="module")
def exported():
    return dump(fill(MemoryVault()))


@pytest.mark.parametrize("into_sqlite", [False, True])
def test_every_tool_prints_the_same_after_a_restore(vault, new_sqlite_vault, into_sqlite, tmp_path):
    export_vault(fill(vault), tmp_path / "export.jsonl")
    restored = new_sqlite_vault("UTC") if into_sqlite else MemoryVault("UTC")
    restore_vault(restored, tmp_path / "export.jsonl")
    assert dump(restored) == dump(vault)
    assert answers(restored) == answers(vault)


def test_only_an_empty_vault_is_restored_into(week, exported):
    with pytest.raises(ConflictError, match="empty"):
        restore_vault(week, StringIO(exported))


def test_an_export_that_is_cut_or_has_lost_a_row_stores_nothing(vault, exported):
    rows, empty = exported.split("\n")[:-1], dump(vault)
    damaged = [rows[:n] for n in range(len(rows))] + [
        rows[:n] + rows[n + 1 :] for n in range(len(rows))
    ]
    for broken in [*damaged, [*rows, rows[1]], [*rows[:3], rows[3][:-9]]]:
        with pytest.raises(InvalidInputError):
            restore_vault(vault, StringIO("\n".join(broken)))
        assert dump(vault) == empty


def test_a_wrong_value_in_any_field_is_refused_with_its_line_or_is_harmless(vault, exported):
    rows = [json.loads(row) for row in exported.split("\n")[:-1]]
    refused = 0
    for index, row in {row["type"]: (i, row) for i, row in enumerate(rows)}.values():
        for key in row:
            for value in (None, -1, 10**30, "\ud800", [[]], {"a": {}}):
                changed = [*rows[:index], row | {key: value}, *rows[index + 1 : -1]]
                with pytest.raises(InvalidInputError) as error:  # at the latest, it has no end
                    restore_vault(vault, StringIO("\n".join(map(json.dumps, changed))))
                refused += f"line {index + 1}:" in str(error.value)
    assert refused > 100


@pytest.mark.skipif(os.name == "nt", reason="file modes")
def test_the_file_is_private_and_overwrites_only_an_export(week, tmp_path):
    target, precious = tmp_path / "export.jsonl", tmp_path / "notes.txt"
    precious.write_text("mine")
    for _ in range(2):
        export_vault(week, target)
    assert target.stat().st_mode & 0o777 == 0o600
    for path in (precious, getattr(week, "path", tmp_path)):
        with pytest.raises(InvalidInputError, match="not overwritten"):
            export_vault(week, path)
    with pytest.raises(hemory.VaultError, match="cannot be written"):
        export_vault(week, tmp_path / "no" / "folder.jsonl")
    assert precious.read_text() == "mine"


def first_of(kind, change):
    """Changes the first row of that type, where `change` gives the rows to put in its place."""

    def changed(rows):
        at = next(index for index, row in enumerate(rows) if row["type"] == kind)
        return [*rows[:at], *change(rows[at]), *rows[at + 1 :]]

    return changed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (first_of("hemory_vault", lambda row: []), "not an export"),
        (first_of("person", lambda row: [row | {"speaker_id": "spk_99"}]), "out of range"),
        (first_of("person", lambda row: [row, row | {"name": "Other"}]), "person comes twice"),
        (
            first_of("person", lambda row: [row, row | {"speaker_id": "spk_5"}]),
            "person comes twice",
        ),
        (first_of("voice", lambda row: [row, row | {"voice": 99}]), "voice comes twice"),
        (first_of("voice", lambda row: [row, row | {"key": None}]), "voice comes twice"),
        (
            first_of(
                "voice", lambda row: [row | {"centroid": {"model": "m", "count": 0, "total": []}}]
            ),
            "count is out of range",
        ),
        (first_of("recording", lambda row: [row, row]), "recording comes twice"),
        (first_of("recording", lambda row: [row | {"voices": {}}]), "does not list the labels"),
        (
            first_of("recording", lambda row: [row | {"voices": dict.fromkeys(row["voices"], 99)}]),
            "unknown voice",
        ),
        (first_of("conversation", lambda row: [row, row]), "conversation comes twice"),
    ],
)
def test_an_export_that_contradicts_itself_is_refused_for_that_reason(
    vault, exported, change, cause
):
    rows = change([json.loads(row) for row in exported.split("\n")[:-1]])
    with pytest.raises(InvalidInputError, match=cause):
        restore_vault(vault, StringIO("\n".join(map(json.dumps, rows))))


def test_a_missing_export_is_named(vault, tmp_path):
    with pytest.raises(InvalidInputError, match=r"missing\.jsonl: No such file"):
        restore_vault(vault, tmp_path / "missing.jsonl")


def test_numbers_that_json_lacks_are_exported_as_json_and_come_back(vault):
    messages = [{"content": "NaN"}, {"score": math.nan, "range": [-math.inf, math.inf]}]
    vault.conversations.save("c", messages)
    rows = [json.loads(row, parse_constant=pytest.fail) for row in dump(vault).splitlines()]
    assert rows[1]["messages"] == [messages[0], {"score": None, "range": [None, None]}]
    restore_vault(copy := MemoryVault(), StringIO(dump(vault)))
    assert repr(copy.conversations.get("c")) == repr(messages)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig", "utf-32"])
def test_an_export_that_a_shell_saved_in_its_own_way_restores(vault, exported, tmp_path, encoding):
    (tmp_path / "export.jsonl").write_text(exported, encoding=encoding, newline="\r\n")
    restore_vault(vault, tmp_path / "export.jsonl")
    assert dump(vault) == exported


def test_a_waiting_name_whose_label_is_given_no_voice_is_restored_as_exported(new_vault):
    add(vault := new_vault(), "a", ("s1", "Hi."), names={"s2": "Mei"})
    add(vault, "a", ("s2", "Other."), voiceprints={"s2": None}, replace=True)
    restore_vault(copy := new_vault(), StringIO(dump(vault)))
    assert dump(copy) == dump(vault)
