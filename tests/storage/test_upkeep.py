"""check, reindex, backup and compact."""

import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event

import pytest

import hemory
from hemory import InvalidInputError, SQLiteVault, Toolkit, VaultError
from hemory.backend import Selection
from hemory.testing import sample_vault
from tests.effort import quick_and_long
from tests.fixtures.every_feature import answers, fill
from tests.helpers import add, dump, run_sql, texts
from tests.internals import (
    copy_snapshot,
    sqlite_connections,
    sqlite_file,
    text_rules,
    try_lock,
)


@pytest.fixture(scope="module")
def sound_file(tmp_path_factory):
    """The bytes of a vault that uses every feature."""
    with SQLiteVault(tmp_path_factory.mktemp("sound") / "v.db") as vault:
        assert fill(vault).check() == []
    return vault.path.read_bytes()


@pytest.fixture(scope="module")
def sound_answers():
    return answers(fill(hemory.MemoryVault()))


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM shelf",
        "DELETE FROM shelf WHERE number = 1",
        "DELETE FROM shelf WHERE number = (SELECT max(number) FROM shelf)",
        "UPDATE shelf SET body = x'ffffffffffffffffffffffffffff'",
        "UPDATE shelf SET body = x'0a' WHERE number & 0xffffff = 1 AND number > 1",
        "UPDATE shelf SET body = CAST('[[],[]]' AS BLOB) WHERE number & 0xffffff = 0 AND number",
        "DROP TABLE shelf",
        "UPDATE counts SET line_count = line_count + 1",
        "DELETE FROM talk WHERE line_count = 2",
        "DROP TABLE samples",
        "UPDATE totals SET recordings = 9",
        "UPDATE blocks SET last_ms = 0",
        "UPDATE blocks SET folded = NULL",
        "DELETE FROM names WHERE person = 2",
        "UPDATE index_state SET version = 'another'",
    ],
)
def test_check_finds_a_damaged_index_and_reindex_mends_it(write, sound_file, sound_answers, damage):
    run_sql(path := write(sound_file, "v.db"), damage)
    with SQLiteVault(path, read_only=True) as vault:
        assert vault.check()
    with SQLiteVault(vault.path) as vault:
        vault.reindex()
        assert vault.check() == []
        assert answers(vault) == sound_answers


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE blocks SET numbers = x'00'",
        "UPDATE blocks SET speakers = '['",
        "UPDATE blocks SET text = CAST(x'ff' AS TEXT)",
        "DELETE FROM recordings",
        "DELETE FROM people",
    ],
)
def test_damaged_lines_are_reported_and_are_a_fault(new_sqlite_vault, damage):
    vault = sample_vault(new_sqlite_vault())
    run_sql(vault.path, damage)
    assert vault.check()
    with pytest.raises(VaultError):
        hemory.search_memory(vault)
    with pytest.raises(VaultError):
        hemory.find_passages(vault, "budget")


def test_another_fold_is_read_around_and_then_rebuilt(new_sqlite_vault, monkeypatch):
    earlier = sample_vault(new_sqlite_vault())
    wrong = "DELETE FROM shelf", "UPDATE blocks SET folded = ''", "UPDATE names SET folded = ''"
    run_sql(earlier.path, *wrong)
    monkeypatch.setattr(text_rules, "FOLD_VERSION", "1/unicode-99")

    reading = new_sqlite_vault(path=earlier.path, read_only=True)
    assert len(texts(reading, "STRASSE")) == len(texts(reading, "签", speaker_id="spk_2")) == 1
    assert "raincoat" in hemory.transcript_search(reading, "raincoat")
    rename = {"action": "update", "speaker_id": "spk_1", "name": "LENA", "confirm": True}
    assert hemory.Toolkit(reading)["manage_speaker"].impact(rename) is None  # that name is taken
    assert "stale" in reading.check()[0]
    assert new_sqlite_vault(path=earlier.path).check() == []


def test_a_backup_never_overwrites(new_sqlite_vault):
    vault = sample_vault(new_sqlite_vault())
    with pytest.raises(InvalidInputError, match="exists"):
        vault.backup(vault.path)
    with pytest.raises(VaultError):
        vault.backup(vault.path.parent / "no" / "folder.db")


def test_what_is_deleted_and_compacted_is_nowhere_on_disk(new_sqlite_vault):
    vault, secret = sample_vault(new_sqlite_vault()), "Zyxwvut 饕餮"
    add(vault, "private", *[secret] * 200, voiceprints={"s1": "zyxwvut"})
    hemory.append_lines(vault, "private", [hemory.Line(999, None, "s1", secret)])
    vault.conversations.save("private", [{"role": "user", "content": secret}])
    traces = [b"xwv", b"private", "饕".encode()]  # the first is a trigram of the index too

    def found():
        # In a process of its own: closing a file here would drop SQLite's locks on it.
        on_disk = read_elsewhere(vault.path.parent)
        return [trace for trace in traces if trace in on_disk]

    assert found() == traces
    hemory.delete_recording(vault, "private")
    vault.conversations.delete("private")
    vault.compact()
    assert found() == []
    assert vault.check() == []


def read_elsewhere(folder):
    script = "import sys, pathlib\nfor f in pathlib.Path(sys.argv[1]).iterdir(): sys.stdout.buffer.write(f.read_bytes())"  # noqa: E501
    return subprocess.run(
        [sys.executable, "-c", script, folder], capture_output=True, check=True
    ).stdout


@pytest.mark.parametrize(
    ("damage", "call", "cause"),
    [
        (
            "UPDATE blocks SET numbers = CAST(numbers || numbers AS BLOB)",
            hemory.search_memory,
            "differ in number",
        ),
        ("UPDATE messages SET body = '{'", dump, "message is damaged"),
        ("UPDATE people SET name = x'41'", hemory.list_speakers, "table people"),
        ("UPDATE totals SET last_ms = 1 << 60", hemory.list_speakers, "not a time"),
        (
            "UPDATE samples SET position = position + 999",
            hemory.list_unidentified_speakers,
            "reindex",
        ),
        (
            "UPDATE counts SET line_count = 0 WHERE level = 0",
            lambda vault: hemory.search_memory(vault, scan_limit=3),
            "reindex",
        ),
    ],
)
def test_damage_that_a_call_meets_is_named(new_sqlite_vault, damage, call, cause):
    vault = sample_vault(new_sqlite_vault())
    run_sql(vault.path, damage)
    with pytest.raises(VaultError, match=cause):
        call(vault)


def test_a_line_whose_voice_is_missing_is_a_fault_and_not_a_line_of_nobody(new_sqlite_vault):
    vault = sample_vault(new_sqlite_vault())
    run_sql(vault.path, "DELETE FROM voices")
    with pytest.raises(VaultError, match="VoiceRecord that is referred to is missing"):
        hemory.read_transcript(vault, recording_id="thu-call")


def test_a_rebuilt_index_is_no_longer_marked_as_another_versions(new_sqlite_vault, monkeypatch):
    earlier = sample_vault(new_sqlite_vault())
    with monkeypatch.context() as another_python:
        another_python.setattr(text_rules, "FOLD_VERSION", "1/unicode-99")
        new_sqlite_vault(path=earlier.path)
    assert "stale" in earlier.check()[0]


def test_a_backup_holds_nothing_that_was_deleted_before_it(new_sqlite_vault, tmp_path_factory):
    vault, folder = sample_vault(new_sqlite_vault()), tmp_path_factory.mktemp("backups")
    add(vault, "private", *["Zyxwvut 饕餮"] * 2000)
    vault.conversations.save("private", [{"role": "user", "content": "Zyxwvut " * 5000}])
    hemory.delete_recording(vault, "private")
    vault.conversations.delete("private")
    vault.backup(folder / "copy.db")
    assert [each.name for each in folder.iterdir()] == ["copy.db"]
    assert [t for t in (b"xwv", b"private", "饕".encode()) if t in read_elsewhere(folder)] == []
    copy = new_sqlite_vault(path=folder / "copy.db")
    assert (copy.check(), dump(copy)) == ([], dump(vault))


@pytest.mark.parametrize(
    "clean_up",
    [
        SQLiteVault.compact,
        lambda vault: vault.backup(vault.path.with_name("copy.db")),
        lambda vault: hemory.export_vault(vault, vault.path.with_name("copy.jsonl")),
    ],
)
def test_the_draft_of_a_killed_export_is_removed_and_a_living_one_is_not(
    new_sqlite_vault, clean_up
):
    vault = sample_vault(new_sqlite_vault())
    script = """
import sys, hemory

class Stuck(hemory.MemoryVault):
    def read(self):
        print(flush=True)
        input()

hemory.export_vault(Stuck(), sys.argv[1])
"""

    def drafts():
        return len(list(vault.path.parent.glob("hemory-*.part")))

    command = [sys.executable, "-c", script, vault.path.with_name("out.jsonl")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as exporting:
        exporting.stdout.readline()
        clean_up(vault)
        assert drafts() == 1
        exporting.kill()
    vault.path.with_name("copy.db").unlink(missing_ok=True)
    clean_up(vault)
    assert list(vault.path.parent.glob("hemory-*")) == []


def test_on_macos_a_file_is_flushed_from_the_drives_cache_before_it_appears(tmp_path, monkeypatch):
    fcntl, target, seen = pytest.importorskip("fcntl"), tmp_path / "export.jsonl", []
    vault = hemory.MemoryVault()
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: seen.append((command, target.exists())))
    hemory.export_vault(vault, target)
    assert (seen, target.exists()) == ([(51, False)], True)


@pytest.mark.skipif(sys.platform != "linux", reason="it imitates other systems with Linux's locks")
def test_backup_works_where_flock_and_fcntl_locks_share_a_table(new_sqlite_vault, monkeypatch):
    """That is so on macOS, the BSDs and NFS. Linux's locks of an open file behave alike."""
    import fcntl

    def flock(handle, how):
        is_writable = fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        kind = fcntl.F_WRLCK if is_writable else fcntl.F_RDLCK
        whole_file = struct.pack(
            "hhqqi4x", fcntl.F_UNLCK if how & fcntl.LOCK_UN else kind, 0, 0, 0, 0
        )
        fcntl.fcntl(handle, fcntl.F_OFD_SETLK, whole_file)

    def copy_unless_locked(db, draft):
        run_sql(draft, "BEGIN EXCLUSIVE")  # this fails, where the copy would wait for good
        copy_snapshot(db, draft)

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(sqlite_file, "copy_snapshot", copy_unless_locked)
    vault = sample_vault(new_sqlite_vault())
    vault.backup(copy := vault.path.with_name("copy.db"))
    assert dump(new_sqlite_vault(path=copy)) == dump(vault)


def test_a_draft_without_a_lock_file_is_removed_once_its_own_lock_is_free(new_sqlite_vault):
    """Earlier releases write such drafts."""
    vault = new_sqlite_vault()
    with (draft := vault.path.with_name("hemory-0123456789ab.part")).open("wb") as file:
        assert try_lock(file.fileno())
        vault.compact()
        assert draft.exists()
    vault.compact()
    assert not draft.exists()


def test_compacting_says_so_if_a_reader_keeps_the_old_pages(new_sqlite_vault, monkeypatch):
    monkeypatch.setattr(sqlite_connections, "LOCK_WAIT_SECONDS", 0.05)
    vault = sample_vault(new_sqlite_vault())
    with vault.read() as reader:
        unfinished = iter(reader.scan(Selection(), [], False, 99))
        next(unfinished)
        with pytest.raises(VaultError, match=r"not yet wiped.*a long reader"):
            vault.compact()
    vault.compact()


def test_the_log_stays_short_under_readers_that_never_pause(new_sqlite_vault, monkeypatch):
    monkeypatch.setattr(sqlite_connections, "LOG_BYTES", 500_000)
    vault, stop, sizes = sample_vault(new_sqlite_vault()), Event(), []
    log = vault.path.with_name(vault.path.name + "-wal")
    vault.compact()

    def overlap_snapshots():
        while not stop.is_set():
            with vault.read():
                stop.wait(0.005)

    with ThreadPoolExecutor(3) as threads:
        readers = [threads.submit(overlap_snapshots) for _ in range(3)]
        try:
            for number in range(100):
                add(vault, f"r{number}", "a")
                sizes.append(log.stat().st_size)
        finally:
            stop.set()
    assert [reader.result() for reader in readers] == [None] * 3
    assert max(sizes) < 1_100_000


def test_no_write_begins_while_another_connection_may_be_checkpointing(
    new_sqlite_vault, monkeypatch
):
    """That is the race of SQLite's WAL-reset bug, and SQLite's own lock is free at that time."""
    monkeypatch.setattr(sqlite_connections, "LOCK_WAIT_SECONDS", 0.05)
    vault, refused = new_sqlite_vault(), []
    other = new_sqlite_vault(path=vault.path)

    def checkpoint(db, size_before):
        run_sql(vault.path, "BEGIN IMMEDIATE")
        refused.append(
            Toolkit(other).call("manage_speaker", {"action": "create", "name": "A"}).text
        )

    monkeypatch.setattr(sqlite_file, "trim_log", checkpoint)
    add(vault, "r", "a")
    assert ["locked" in text for text in refused] == [True]


@quick_and_long("files", 12, 60)
def test_flipped_bits_raise_nothing_but_hemory_errors_which_quote_no_speech(
    tmp_path, caplog, files
):
    with SQLiteVault(tmp_path / "v.db") as vault:
        fill(vault).compact()
    sound, dice, refused = vault.path.read_bytes(), Random(0), 0
    used = [at for at in range(16_384, len(sound)) if any(sound[at - 3 : at + 3])]
    for number in range(files):
        damaged = bytearray(sound)
        for at in dice.sample(used, 12):
            damaged[at] ^= 1 << dice.randrange(8)
        (path := tmp_path / f"{number}.db").write_bytes(damaged)
        for use in (SQLiteVault.check, dump, hemory.get_speakers, answers, SQLiteVault.reindex):
            try:
                with SQLiteVault(path) as vault:
                    use(vault)
            except hemory.HemoryError:
                refused += 1
    assert refused > files / 2
    assert ("damaged" in caplog.text, "thousand" in caplog.text) == (True, False)


@pytest.mark.parametrize("row", [1, 2, 3])
def test_a_missing_vocabulary_is_damage_and_no_empty_one(new_sqlite_vault, row):
    add(vault := new_sqlite_vault(), "r", "The teapot of computeTotal costs x47y.")
    run_sql(vault.path, f"DELETE FROM shelf WHERE number = 1 << 24 | {row}")
    with pytest.raises(VaultError, match="damaged"):
        texts(vault, "eapo"), hemory.find_passages(vault, "computeTotal")


def test_check_quotes_no_text_that_it_cannot_decode(new_sqlite_vault):
    add(vault := new_sqlite_vault(), "r", "The door code is Zebra.")
    run_sql(vault.path, "UPDATE blocks SET text = text || CAST(x'ff' AS TEXT)")
    problems = vault.check()
    assert problems
    assert "Zebra" not in str(problems)
