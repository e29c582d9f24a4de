"""Vaults and exports of every format, in this release."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from io import StringIO
from pathlib import Path

import pytest

import hemory
from hemory import InvalidInputError, MemoryVault, SQLiteVault, Toolkit, VaultError
from hemory.backend import StoredLine
from tests.effort import quick_and_long
from tests.fixtures import erasures, every_feature
from tests.helpers import add, bytes_of, code, dump, main, names, pages, run_sql, said_in, texts
from tests.internals import (
    TABLES,
    Block,
    buckets_of,
    id_range,
    period_of,
    sqlite_schema,
)
from tests.shared import ROOT
from tests.storage.test_file import folder_of

RELEASED = [1, 2, 3, 4]
ERASURES = every_feature.FOLDER / "format-2-erasures"
migrating = pytest.mark.parametrize(
    "stem",
    [every_feature.FOLDER / "format-1", ERASURES, every_feature.FOLDER / "format-3"],
    ids=["1", "2", "3"],
)


@pytest.fixture(autouse=True)
def before_any_deletion_expires(time_machine):
    """The fixtures have deleted people, who would leave the journal at the first write."""
    time_machine.move_to("2026-06-10T00:00Z")


@pytest.fixture(params=RELEASED)
def stem(request):
    return every_feature.FOLDER / f"format-{request.param}"


@pytest.fixture
def old(stem, tmp_path):
    return Path(shutil.copy(stem.with_suffix(".db"), tmp_path / "old.db"))


def expected_answers(stem):
    return without_change_ids(json.loads(stem.with_suffix(".answers.json").read_bytes()))


def without_change_ids(answers):
    return [[text.partition(" | change_id=")[0] for text in each] for each in answers]


def format_of(path):
    return run_sql(path, "PRAGMA user_version")[0][0]


def faults(vault):
    return [each for each in vault.check() if "not yet wiped" not in each]  # as after a kill


def restored(stem):
    hemory.restore_vault(vault := MemoryVault(), stem.with_suffix(".jsonl"))
    return vault


def only_gained_fields(then, now):
    if not isinstance(then, dict):
        return then == now
    return all(name in now and only_gained_fields(then[name], now[name]) for name in then)


def test_an_export_restores_whole(stem):
    vault = restored(stem)
    rows = stem.with_suffix(".jsonl").read_text(encoding="utf-8").split("\n")[1:-1]
    content = ("person", "voice", "recording", "conversation")
    before, after = (
        [
            row | {"source": None, "marks": None, "revision": None}
            for row in map(json.loads, each)
            if row["type"] in content
        ]
        for each in (rows, dump(vault).split("\n")[1:-1])
    )
    for then, now in zip(before, after, strict=True):
        assert only_gained_fields(then, now)
    assert without_change_ids(every_feature.answers(vault)) == expected_answers(stem)


@pytest.mark.parametrize(("version", "cause"), [(5, "newer hemory"), (0, "out of range")])
def test_an_export_of_an_unknown_version_is_refused(version, cause):
    exported = dump(MemoryVault()).replace('"version":4', f'"version":{version}')
    with pytest.raises(InvalidInputError, match=cause):
        hemory.restore_vault(MemoryVault(), StringIO(exported))


def test_read_only_everything_works_and_the_file_is_untouched(stem, old, tmp_path_factory, capsys):
    before, copy = folder_of(old), tmp_path_factory.mktemp("backups") / "copy.db"
    with SQLiteVault(old, read_only=True) as vault:
        assert faults(vault) == []
        assert dump(vault) == dump(restored(stem))
        answers = every_feature.reading_answers(vault)
        assert answers == expected_answers(stem)[: len(answers)]
        rename = {"action": "update", "speaker_id": "spk_1", "confirm": True}
        manage = Toolkit(vault)["manage_speaker"]
        assert "rename Noor" in manage.impact(rename | {"name": "Nour"})
        assert manage.impact(rename | {"name": "LENA"}) is None  # that name is taken
        vault.backup(copy)
    assert main(["search", "ab-12", "--vault", str(old)]) == 0
    assert "The order number is AB-12." in capsys.readouterr().out
    assert folder_of(old) == before
    assert format_of(copy) == format_of(old)


def test_opening_for_writing_migrates(stem, old):
    with SQLiteVault(old) as vault:
        assert (format_of(old), vault.check()) == (sqlite_schema.current_format(), [])
        assert dump(vault) == dump(restored(stem))
        assert code(hemory.manage_speaker(vault, "create", name="LENA")) == "speaker_name_conflict"
        assert without_change_ids(every_feature.answers(vault)) == expected_answers(stem)


def matching_rows(page):
    """Leave out what a better ranking may change: the order, and the lines around the matches."""
    return sorted(row for row in page if re.search("(?i)^#|tea|embedding", row))


@pytest.mark.parametrize("stem", [every_feature.FOLDER / "format-2"])
def test_titles_the_journal_and_corrections_are_kept_too(stem, old, new_sqlite_vault):
    expected = json.loads(stem.with_suffix(".further.json").read_bytes())
    for vault in (new_sqlite_vault(path=old), restored(stem)):
        passages, *others = every_feature.further_answers(vault)
        passages = [row.replace("[shop] ", "") for row in passages]  # a call now shows its tool
        assert (matching_rows(passages), others) == (matching_rows(expected[0]), expected[1:])


@pytest.mark.parametrize(
    ("version", "asked"),
    [(n, asked) for n in RELEASED[2:] for asked in list(every_feature.ASKINGS)[:n]],
)
@pytest.mark.parametrize("kept_in", ["file", "export", "postgres"])
def test_a_later_format_opens_whole(kept_in, version, asked, request, new_sqlite_vault, tmp_path):
    stem = every_feature.FOLDER / f"format-{version}"
    if kept_in == "postgres":
        server, name = request.getfixturevalue("server"), f"format_{version}_{asked}"
        from hemory.postgres import PostgresVault

        server.run_sql(f"CREATE DATABASE {name}")
        server.run_sql(stem.with_suffix(".sql").read_text("utf-8"), database=name)
        request.addfinalizer((vault := PostgresVault(server.url(name))).close)
    elif kept_in == "file":
        vault = new_sqlite_vault(path=shutil.copy(stem.with_suffix(".db"), tmp_path))
    else:
        vault = restored(stem)
    expected = json.loads(stem.with_suffix(f".{asked}.json").read_bytes())
    found = every_feature.ASKINGS[asked](vault)
    if asked == "further":
        found[0], expected[0] = matching_rows(found[0]), matching_rows(expected[0])
    if (kept_in, asked) == ("export", "further"):  # an export cannot bring a deleted person back
        assert "change_sealed" in str(found[4:-1])
        del found[4:-1], expected[4:-1]
    assert found == expected


@pytest.mark.parametrize("stem", [every_feature.FOLDER / "format-4"])
def test_a_call_that_was_answered_in_format_4_is_not_made_again(stem, old):
    with SQLiteVault(old) as vault:
        assert every_feature.create_once(vault).startswith("# ok: created Only Once")


@pytest.mark.parametrize("stem", [every_feature.FOLDER / f"format-{RELEASED[-1]}"])
def test_the_latest_fixture_has_every_kind_of_record(stem, old):
    tables = {name for (name,) in run_sql(old, "SELECT name FROM sqlite_master")}
    empty = [
        each
        for each in TABLES.values()
        if each in tables and not run_sql(old, f"SELECT 1 FROM {each}")
    ]
    assert empty == ["corrections"]  # which only format 2 wrote


def test_a_migrated_vault_has_the_schema_of_a_new_one(old, new_sqlite_vault):
    tables = """
        SELECT m.name, c.cid, c.name, c.type, c."notnull", c.pk
        FROM sqlite_master m, pragma_table_info(m.name) c
        UNION SELECT m.name, k.seqno, k.name, m.tbl_name, k."desc", k.key
        FROM sqlite_master m, pragma_index_xinfo(m.name) k ORDER BY 1, 2, 3, 4"""
    assert run_sql(new_sqlite_vault(path=old).path, tables) == run_sql(
        new_sqlite_vault().path, tables
    )


def test_a_reader_goes_on_while_another_opening_migrates(old, new_sqlite_vault):
    reading = new_sqlite_vault(path=old, read_only=True)
    assert texts(reading, "ab-12")
    add(new_sqlite_vault(path=old), "later", "AB-12 again", names={"s1": "Newcomer"})
    assert names(reading, recording_id="later") == ["Newcomer"]
    assert reading.check() == []


KILLED_AT_A_STATEMENT = """
import os, sqlite3, sys
import hemory

left, connect = int(sys.argv[2]), sqlite3.connect

def count(statement):
    global left
    left -= 1
    if left < 0:
        os._exit(9)

def traced(*arguments, **options):
    db = connect(*arguments, **options)
    db.execute("PRAGMA cache_spill = 1")  # so that unfinished work reaches the disk
    db.set_trace_callback(count)
    return db

sqlite3.connect = traced
hemory.SQLiteVault(sys.argv[1])
"""


@migrating
@quick_and_long("growth", 2, 1.25)
def test_a_kill_at_any_point_of_the_migration_loses_nothing(stem, old, growth):
    """Each process gets further than the last, and finds the file as the last one left it."""
    first, expected, statements, kills = format_of(old), dump(restored(stem)), 20, 0
    while format_of(old) == first:
        command = [sys.executable, "-c", KILLED_AT_A_STATEMENT, old, str(statements)]
        kills += subprocess.run(command, cwd=ROOT, check=False).returncode == 9
        with SQLiteVault(old, read_only=True) as vault:
            assert (faults(vault), dump(vault)) == ([], expected)
        statements = 1 + int(statements * growth)
    assert kills > 4 / growth


@migrating
def test_a_migration_that_fails_leaves_the_older_format(old, monkeypatch):
    before = folder_of(old)
    monkeypatch.setattr(sqlite_schema, "_drop_former_indexes", lambda db: db.execute("no SQL"))
    with pytest.raises(VaultError):
        SQLiteVault(old)
    assert folder_of(old) == before


@pytest.mark.parametrize("read_only", [False, True])
def test_an_open_vault_stops_when_a_later_release_migrates_its_file(new_sqlite_vault, read_only):
    vault = new_sqlite_vault(path=new_sqlite_vault().path, read_only=read_only)
    assert texts(vault) == []
    run_sql(vault.path, f"PRAGMA user_version = {sqlite_schema.current_format() + 1}")
    with pytest.raises(VaultError, match="upgrade hemory"):
        texts(vault) if read_only else add(vault, "r", "a")


@pytest.mark.parametrize("stem", [every_feature.FOLDER / "format-1"])
def test_the_further_tools_answer_alike_before_and_after_migrating(stem, old):
    def answers(vault):
        recordings = [each.id for each in hemory.iter_recordings(vault)]
        return [
            hemory.find_passages(vault, "When does the shoppe open?"),
            hemory.list_transcripts(vault),
            hemory.list_transcripts(vault, ["shop"]),
            hemory.list_transcripts(vault, local_day="2026-06-04"),
            *(hemory.read_transcript(vault, recording_id=id, at=1) for id in recordings),
            hemory.read_transcript(vault, conversation_id="opening-date"),
        ]

    with SQLiteVault(old, read_only=True) as vault:
        before = answers(vault)
        assert "opening-date" in before[0]
        assert "chat" not in hemory.list_transcripts(vault, ended_at="2999-01-01T00:00Z")
    with SQLiteVault(old) as vault:
        assert answers(vault) == before


@pytest.fixture(params=["file", "export", "export of the file", "server"])
def erased_by_0_2_0(request, new_sqlite_vault, tmp_path):
    path = shutil.copy(ERASURES.with_suffix(".db"), tmp_path)
    if request.param == "file":
        yield new_sqlite_vault(path=path)
    elif request.param == "export":
        yield restored(ERASURES)
    elif request.param == "export of the file":
        hemory.restore_vault(
            vault := MemoryVault(), StringIO(dump(new_sqlite_vault(path=path, read_only=True)))
        )
        yield vault
    else:
        server, name = request.getfixturevalue("server"), tmp_path.name.lower()
        from hemory.postgres import PostgresVault, list_vaults

        server.run_sql(f"CREATE DATABASE {name}")
        schema = (every_feature.FOLDER / "postgres-format-1-schema.sql").read_text("utf-8")
        tables = ["CREATE SCHEMA hemory", schema, "UPDATE hemory.format SET version = 1"]
        server.run_sql(*tables, ERASURES.with_suffix(".sql").read_text("utf-8"), database=name)
        assert list_vaults(server.url(name)) == ["default"]
        with PostgresVault(server.url(name)) as vault:
            yield vault


def test_what_format_2_erased_or_edited_stays_so_when_its_files_grow(erased_by_0_2_0, tmp_path):
    def stored():
        chats = (said_in(vault, id) for id in vault.conversations.list())
        return sorted([*texts(vault), *(text for chat in chats for text in chat)])

    vault, folder = erased_by_0_2_0, tmp_path / "in"
    expected = stored()
    assert len(expected) == 18
    folder.mkdir()
    for count in (4, 5, 5, 6):
        erasures.write(folder, count)
        assert hemory.sync(vault, [folder]).failures == ()
        new = [text for kind in erasures.KINDS for text in erasures.said(kind, count)[4:]]
        assert stored() == sorted([*expected, *new])
    assert "\n2\t-\tEdited.\n" in hemory.read_transcript(vault, recording_id="native")


@migrating
def test_migrating_clears_what_an_earlier_release_left_in_free_pages(stem, old):
    filling = "CREATE TABLE t AS SELECT replace(hex(zeroblob(9000)), '00', 'Zebra')"
    run_sql(old, "PRAGMA secure_delete = OFF", filling, "DROP TABLE t")
    assert b"ZebraZebra" in old.read_bytes()
    with SQLiteVault(old) as vault:
        assert b"ZebraZebra" not in bytes_of(vault)


@pytest.mark.parametrize("stem", [every_feature.FOLDER / "format-1"])
def test_a_read_only_vault_of_format_1_pages_through_lines_of_one_instant(stem, old):
    run_sql(old, "INSERT INTO recordings VALUES (900, 'instant', 0, NULL, 200)")
    with closing(sqlite3.connect(old)) as db, db:
        for start in range(0, 200, 40):
            lines = [
                StoredLine(0, 900, at, 0, None, None, f"{at}") for at in range(start, start + 40)
            ]
            block = Block.of(id_range(period_of(0), period_of(0))[0] + 1000 + start, lines)
            db.execute(f"INSERT INTO blocks VALUES ({', '.join('?' * 10)})", block[:10])
        db.executemany(
            "INSERT INTO counts VALUES (?, ?, 200)"
            " ON CONFLICT (level, bucket) DO UPDATE SET line_count = line_count + 200",
            buckets_of(period_of(0)),
        )
    with SQLiteVault(old, read_only=True) as vault:
        found = pages(hemory.read_transcript, vault, recording_id="instant", limit=30)
        said = list(map(str, range(200)))
        assert [line.text for page in found for line in page.lines] == said
        for is_back in (False, True):
            which = {"recording_id": "instant", "newest_first": is_back}
            found = pages(hemory.search_memory, vault, **which, limit=30)
            assert [line.text for page in found for line in page.lines] == said[:: 1 - 2 * is_back]


@pytest.mark.parametrize("kept_in", ["read-only file", "file", "postgres"])
def test_the_own_answers_that_format_3_stored_are_hidden(
    kept_in, request, new_sqlite_vault, tmp_path
):
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "hemory find x"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "zorblaxitis"}
    bodies = [json.dumps({"role": "user", "content": [part]}) for part in (call, result)]
    # The fixture's longest chat gets these for its first two messages.
    updates = [
        f"UPDATE {{0}}messages SET body = '{body}' WHERE position = {at} AND conversation ="
        " (SELECT number FROM {0}conversations WHERE gap_count = 0"
        " ORDER BY message_count DESC LIMIT 1)"
        for at, body in enumerate(bodies)
    ]
    stem = every_feature.FOLDER / "format-3"
    if kept_in == "postgres":
        server = request.getfixturevalue("server")
        from hemory.postgres import PostgresVault

        server.run_sql("CREATE DATABASE own_answers")
        server.run_sql(stem.with_suffix(".sql").read_text("utf-8"), database="own_answers")
        server.run_sql(
            *(each.replace("{0}", "hemory.") for each in updates), database="own_answers"
        )
        PostgresVault(server.url("own_answers"), "another").close()  # which migrates the tables
        vault = PostgresVault(server.url("own_answers"), read_only=True)
        request.addfinalizer(vault.close)
    else:
        path = shutil.copy(stem.with_suffix(".db"), tmp_path)
        run_sql(path, *(each.replace("{0}", "") for each in updates))
        vault = new_sqlite_vault(path=path, read_only=kept_in != "file")
    assert ("zorblaxitis" in dump(vault), "zorblaxitis" in dump(hemory.restrict(vault))) == (
        True,
        False,
    )
    assert hemory.get_passages(vault, "zorblaxitis") == []
