"""A vault's file is deleted, moved, replaced or protected."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import hemory
from hemory import SQLiteVault, Toolkit, VaultError, iter_recordings
from tests.helpers import add, run_sql, texts
from tests.shared import ROOT

pytestmark = pytest.mark.skipif(os.name == "nt", reason="an open file cannot be moved there")


@pytest.fixture
def vault(new_sqlite_vault):
    """An open vault whose latest recordings are only in its log, and a backup from before."""
    vault = new_sqlite_vault()
    add(vault, "old", "a")
    vault.backup(vault.path.with_name("backup.db"))
    for number in range(20):
        add(vault, f"new{number}", *"b" * 100)
    return vault


def whole(path):
    with SQLiteVault(path) as vault:
        assert vault.check() == []
        return len(list(iter_recordings(vault)))


def in_another_process(script, *arguments):
    command = [sys.executable, "-c", f"import os, shutil, sys\n{script}", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def copy_over(source, target):
    in_another_process("shutil.copyfile(*sys.argv[1:])", source, target)


@pytest.mark.parametrize(
    "lose",
    [
        Path.unlink,
        lambda path: path.rename(path.with_name("renamed.db")),
        lambda path: path.with_name("backup.db").replace(path),
        lambda path: copy_over(path.with_name("backup.db"), path),
        lambda path: path.with_name(path.name + "-wal").unlink(),
    ],
)
@pytest.mark.parametrize("call", [lambda vault: add(vault, "lost", "c"), hemory.search_memory])
def test_every_later_call_is_a_fault(vault, lose, call):
    lose(vault.path)
    for _ in range(2):
        with pytest.raises(VaultError, match="while it was open"):
            call(vault)


def test_a_write_is_not_acknowledged_if_the_file_went_during_it(vault):
    with pytest.raises(VaultError, match="deleted"), vault.write():
        vault.path.unlink()


@pytest.mark.parametrize("notices", [False, True])
def test_a_renamed_vault_has_everything_that_was_acknowledged(vault, notices):
    renamed = vault.path.rename(vault.path.with_name("renamed.db"))
    if notices:
        assert Toolkit(vault).call("list_speakers").is_error
    else:
        vault.close()
    assert whole(renamed) == 21


@pytest.mark.parametrize("put_in_place", [os.replace, copy_over])
def test_a_backup_put_in_its_place_is_refused_until_the_vault_is_closed(vault, put_in_place):
    put_in_place(vault.path.with_name("backup.db"), vault.path)
    for read_only in (False, True):
        with pytest.raises(VaultError, match="log of another vault"):
            SQLiteVault(vault.path, read_only=read_only)
    vault.close()
    assert whole(vault.path) == 1


def test_a_new_vault_under_the_name_of_a_deleted_one_shares_nothing_with_it(vault):
    vault.path.unlink()
    with SQLiteVault(vault.path) as new:
        add(new, "only", "c")
        vault.close()
        assert texts(new) == ["c"]
    assert whole(vault.path) == 1


def test_a_backup_opens_for_writing_and_then_has_a_log_like_any_vault(vault, new_sqlite_vault):
    backup = vault.path.with_name("backup.db")
    reading = new_sqlite_vault(path=backup, read_only=True)
    add(new_sqlite_vault(path=backup), "more", "c")
    assert run_sql(backup, "PRAGMA journal_mode") == [("wal",)]
    assert texts(reading) == texts(new_sqlite_vault(path=backup)) == ["a", "c"]


@pytest.fixture
def unprivileged():
    """Runs a script on a closed vault as a user whom file modes bind, and gives its output."""
    preamble = """
from hemory import *
from hemory.testing import sample_vault
path = sys.argv[1]
folder = os.path.dirname(path)
with SQLiteVault(path) as vault:
    search_memory(sample_vault(vault))
    vault.check()  # imports its module while the source can still be read
if os.getuid() == 0:
    for each in (folder, path):
        os.chown(each, 65534, 65534)
    os.seteuid(65534)
"""
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users

        def run(script):
            done = in_another_process(preamble + script, Path(folder, "v.db"))
            assert done.stderr == ""
            return done.stdout.split()

        yield run


@pytest.mark.parametrize(("file", "folder"), [(0o400, 0o500), (0o600, 0o500), (0o400, 0o700)])
def test_a_protected_vault_is_read_leaves_nothing_and_sees_later_writes(unprivileged, file, folder):
    script = f"""
def protect(file, folder):
    os.chmod(path, file)
    os.chmod(os.path.dirname(path), folder)

protect({file}, {folder})
reading = SQLiteVault(path, read_only=True)
print(len(get_speakers(reading)), reading.check(), *os.listdir(folder))
for name in "XY":
    protect(0o600, 0o700)
    writing = SQLiteVault(path)
    manage_speaker(writing, "create", name=name)
    if name == "X":
        writing.close()
    protect({file}, {folder})
    print(len(get_speakers(reading)))
protect(0o600, 0o700)
"""
    assert unprivileged(script) == ["3", "[]", "v.db", "4", "5"]


def test_a_read_without_locks_fails_if_the_file_changes_under_it(unprivileged):
    script = """
os.chmod(path, 0o400)
reading = SQLiteVault(path, read_only=True)
try:
    with reading.read():
        os.chmod(path, 0o600)
        with SQLiteVault(path) as writing:
            writing.conversations.save("c", ["x" * 99999])
except VaultError as error:
    print(str(error).split()[-1], reading.conversations.list()[0])
"""
    assert unprivileged(script) == ["again", "c"]


def test_protected_log_files_that_a_reader_left_do_not_block_writing(unprivileged):
    script = """
for ending in ("-wal", "-shm"):
    os.close(os.open(path + ending, os.O_CREAT, 0o400))
print(manage_speaker(SQLiteVault(path), "create", name="X"))
"""
    assert unprivileged(script)[:2] == ["#", "ok:"]
