"""What may be opened as a vault, and what opening does to a file."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import hemory
from hemory import MemoryVault, ReadOnlyError, SQLiteVault, Toolkit, VaultError
from hemory.backend import AFTER_ALL
from hemory.testing import sample_vault
from tests.helpers import add, code, run_sql, texts
from tests.internals import sqlite_connections

posix_only = pytest.mark.skipif(os.name == "nt", reason="POSIX files")


@pytest.fixture
def path(tmp_path):
    with SQLiteVault(tmp_path / ("life #1%.db" if os.name == "nt" else "life #1?.db")) as vault:
        return sample_vault(vault).path


def folder_of(path):
    return {each.name: each.read_bytes() for each in path.parent.iterdir()}


@posix_only
@pytest.mark.parametrize("there_but_empty", [False, True])
def test_a_new_vault_is_marked_and_private(tmp_path, there_but_empty):
    path = tmp_path / "v.db"
    if there_but_empty:
        path.touch(0o644)
    with SQLiteVault(path) as vault:
        add(vault, "r", "a")
        vault.backup(tmp_path / "copy.db")
        modes = {each.name: each.stat().st_mode & 0o777 for each in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["v.db", "v.db-wal", "v.db-shm", "copy.db"], 0o600)
    assert run_sql(path, "PRAGMA application_id") == [(0x686D7279,)]
    assert run_sql(path, "PRAGMA user_version") == [(4,)]


def test_the_zone_is_stored_and_none_keeps_it(path, new_sqlite_vault):
    def zone(*given, **options):
        return hemory.search_memory(new_sqlite_vault(*given, path=path, **options), limit=1)

    assert "(Asia/Shanghai)" in zone()
    assert "(Asia/Tokyo)" in zone("Asia/Tokyo", read_only=True)
    assert "(Asia/Shanghai)" in zone()
    assert "(UTC)" in zone("UTC")
    assert "(UTC)" in zone()


def foreign(path, journal_mode):
    path.unlink()
    run_sql(path, f"PRAGMA journal_mode = {journal_mode}", "CREATE TABLE lines (text)")


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 5"), "upgrade hemory"),
        (lambda path: foreign(path, "DELETE"), "other program"),
        (lambda path: foreign(path, "WAL"), "other program"),
        (lambda path: path.write_text("Dear diary,\n" * 100), "not a database"),
        (lambda path: path.write_bytes(b"x"), "not a (vault|database)"),
        (lambda path: os.truncate(path, 50), "not a database|malformed"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "malformed|cut off"),
        (lambda path: os.truncate(path, path.stat().st_size - 1), "cut off"),
    ],
)
def test_what_is_no_whole_vault_is_refused_and_left_untouched(path, spoil, cause, read_only):
    spoil(path)
    before = folder_of(path)
    with pytest.raises(VaultError, match=cause):
        SQLiteVault(path, "UTC", read_only=read_only)
    assert folder_of(path) == before


def test_a_foreign_database_with_a_live_log_keeps_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
        copies = [
            shutil.copy(tmp_path / f"a.db{end}", tmp_path / f"b.db{end}") for end in ("", "-wal")
        ]
    before = [copy.read_bytes() for copy in copies]
    with pytest.raises(VaultError, match="other program"):
        SQLiteVault(copies[0])
    assert [copy.read_bytes() for copy in copies] == before


def test_a_read_only_open_creates_and_changes_nothing(path):
    before = folder_of(path)
    with pytest.raises(VaultError, match="no such vault"):
        SQLiteVault(path.with_name("missing.db"), read_only=True)
    with SQLiteVault(path, read_only=True) as vault:
        assert len(texts(vault, "budget")) == 3
        assert code(hemory.manage_speaker(vault, "create", name="X")) == "vault_read_only"
        assert Toolkit(vault).call("manage_speaker", {"action": "create", "name": "X"}).is_error
        for write in (vault.reindex, vault.compact, lambda: add(vault, "r", "a")):
            with pytest.raises(ReadOnlyError):
                write()
    assert folder_of(path) == before


@pytest.mark.parametrize(
    "use",
    [
        lambda vault, path: SQLiteVault(path),
        lambda vault, path: SQLiteVault(path, read_only=True),
        SQLiteVault.backup,
        hemory.export_vault,
        hemory.import_file,
        lambda vault, path: hemory.restore_vault(MemoryVault(), path),
    ],
)
def test_paths_that_no_file_can_have(new_sqlite_vault, tmp_path, use):
    vault = new_sqlite_vault()
    impossible = [tmp_path, tmp_path / "no" / "folder", vault.path / "under a file"]
    impossible += [tmp_path / ("x" * 300), "nul\0", "\ud800", "~nobody-at-all/x", "", None, 7, b"x"]
    if os.name != "nt":
        (tmp_path / "loop").symlink_to("loop")
        impossible.append(tmp_path / "loop" / "x")
    before = set(tmp_path.iterdir())
    for path in impossible:
        with pytest.raises(hemory.HemoryError):
            use(vault, path)
    assert set(tmp_path.iterdir()) == before


def test_a_path_that_means_memory_and_an_empty_file_to_read_are_refused(tmp_path):
    with pytest.raises(hemory.InvalidInputError, match="MemoryVault"):
        SQLiteVault(":memory:")
    (tmp_path / "empty.db").touch()
    with pytest.raises(VaultError, match="empty"):
        SQLiteVault(tmp_path / "empty.db", read_only=True)


def test_a_closed_vault_is_a_fault_and_not_an_empty_answer(path):
    vault = SQLiteVault(path)
    vault.close()
    with pytest.raises(VaultError, match="closed"):
        hemory.search_memory(vault)
    assert (
        code(Toolkit(vault).call("transcript_search", {"query": "a"}).text) == "vault_unavailable"
    )


def test_a_writer_that_never_lets_go_is_a_fault_and_holds_up_no_reader(path, monkeypatch):
    monkeypatch.setattr(sqlite_connections, "LOCK_WAIT_SECONDS", 0.05)
    with SQLiteVault(path) as one, one.write(), SQLiteVault(path) as other:
        assert texts(other, "ab-12")
        with pytest.raises(VaultError, match="locked"):
            add(other, "r", "a")


def test_every_commit_is_synced_to_the_disk(path):
    with closing(sqlite_connections.connect(path, read_only=False)) as db:
        assert db.execute("PRAGMA synchronous").fetchall() == [(2,)]  # FULL
        assert db.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def test_a_snapshot_begins_when_it_is_opened_and_not_at_its_first_query(path):
    with SQLiteVault(path) as vault, vault.read() as reader:
        add(vault, "later", "a")
        assert reader.count_before(AFTER_ALL) == 25


def test_a_read_only_connection_cannot_write_even_by_mistake(path):
    with (
        closing(sqlite_connections.connect(path, read_only=True)) as db,
        pytest.raises(sqlite3.Error, match="readonly"),
    ):
        db.execute("DELETE FROM people")


@posix_only
@pytest.mark.parametrize("write", [SQLiteVault.backup, hemory.export_vault])
def test_a_pipe_is_not_replaced_by_a_file(new_sqlite_vault, tmp_path, write):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(hemory.InvalidInputError, match="exists"):
        write(new_sqlite_vault(), tmp_path / "pipe")
