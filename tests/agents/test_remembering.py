"""The default vault, what a vault remembers of its syncs, and the note that it may be behind."""

import io
import json
import shutil
import sys
import time

import pytest
import time_machine

import hemory
from hemory import InvalidInputError, find_passages, get_transcripts, restrict, sync
from tests.agents.chats import SHOP, logs_in, write_chat
from tests.helpers import dump
from tests.internals import SyncSettings, syncing
from tests.shared import ROOT

SECRET = "/src/secret"


def tags(vault):
    return {each.id: set(each.tags) for each in get_transcripts(vault)}


def test_the_default_vault_is_in_the_home_folder_unless_one_is_named(run, home, monkeypatch):
    write_chat(logs_in(home), "a", "Use the blue pool.")
    assert run("find", "pool")[0] == 1
    assert not (home / ".hemory").exists()
    assert run("sync")[0] == 0
    assert "blue pool" in run("find", "pool")[1]
    assert str(home / ".hemory" / "vault.db") in run("info")[1]
    assert sys.platform == "win32" or (home / ".hemory").stat().st_mode & 0o077 == 0
    assert "--vault is empty" in run("info", "--vault", "")[2]
    monkeypatch.setenv("HEMORY_VAULT", str(home / "other.db"))
    assert "other.db: no such vault" in run("info")[2]


def test_skipped_projects_stay_skipped_until_a_sync_is_told_otherwise(vault, home):
    write_chat(logs_in(home), "a", "Open")
    sync(vault, skip=[SECRET])
    write_chat(logs_in(home), "b", "Closed", project=SECRET)
    sync(vault)
    sync(vault, [logs_in(home)])
    assert tags(vault).keys() == {"a"}
    sync(vault, skip=[])
    assert tags(vault).keys() == {"a", "b"}


def test_a_plain_sync_reads_remembered_folders_with_their_own_tags(vault, home, tmp_path):
    work = tmp_path / "work"
    write_chat(work, "a", "One")
    sync(vault, [work], tags=["work"])
    write_chat(work, "b", "Two")
    write_chat(logs_in(home), "c", "Three")
    sync(vault, tags=["code"])
    write_chat(logs_in(home), "d", "Four")
    assert len(sync(vault).imports) == 1
    assert tags(vault) == {"a": {"work"}, "b": {"work"}, "c": {"code"}, "d": {"code"}}
    write_chat(work, "e", "Five")
    sync(vault, [work], tags=[])
    assert tags(vault)["e"] == set()


def test_a_file_gets_the_tags_of_every_remembered_folder_above_it(vault, tmp_path):
    top = tmp_path / "all"
    (top / "hr").mkdir(parents=True)
    sync(vault, [top / "hr"], tags=["private"])
    write_chat(top / "hr", "a", "One")
    write_chat(top / "hr-old", "b", "Two")
    sync(vault, [top], tags=["work"])
    assert tags(vault) == {"a": {"private", "work"}, "b": {"work"}}
    assert not sync(vault).imports


@pytest.mark.parametrize(
    ("remembered", "synced", "is_tagged"),
    [
        ("/Users/noor/Diary", "/Users/noor/diary/2026/", True),
        ("C:\\Diary", "c:\\diary\\", True),
        ("/home/noor/Diary", "/home/noor/diary/", False),
        ("/", "/home/noor/", True),
    ],
)
def test_a_folder_has_its_tags_in_any_case_that_its_system_allows(remembered, synced, is_tagged):
    settings = SyncSettings({remembered: ("private",)})
    assert ("private" in settings.tags_in(synced, is_an_agents=False)) == is_tagged


def test_a_missing_folder_is_synced_when_it_is_back_and_a_dropped_one_is_not(vault, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    sync(vault, [disk])
    disk.rmdir()
    assert not sync(vault).failures
    write_chat(disk, "a", "One")
    sync(vault)
    write_chat(disk, "b", "Two")
    sync(vault, drop=[disk])
    sync(vault)
    assert tags(vault).keys() == {"a"}
    with pytest.raises(InvalidInputError, match="not among the folders"):
        sync(vault, drop=[disk])


def test_the_settings_survive_an_export(new_vault, home, tmp_path):
    (work := tmp_path / "wörk").mkdir()
    sync(first := new_vault(), [work], tags=["work"], skip=[SECRET])
    sync(first, tags=["code"])
    hemory.restore_vault(second := new_vault(), io.StringIO(dump(first)))
    assert dump(second) == dump(first)
    write_chat(work, "a", "One")
    write_chat(logs_in(home), "b", "Two")
    write_chat(logs_in(home), "c", "Three", project=SECRET)
    sync(second)
    assert tags(second) == {"a": {"work"}, "b": {"code"}}
    assert SECRET not in dump(restrict(second, project=SHOP))


@pytest.mark.parametrize(
    "damage", [{"skip": ["."]}, {"skip": "/a"}, {"folders": {"here": []}}, {"folders": {"/a": 1}}]
)
def test_damaged_settings_in_an_export_are_refused(damage):
    sync(vault := hemory.MemoryVault())
    header, rest = dump(vault).split("\n", 1)
    (header := json.loads(header))["sync"] |= damage
    with pytest.raises(InvalidInputError, match="line 1"):
        hemory.restore_vault(hemory.MemoryVault(), io.StringIO(f"{json.dumps(header)}\n{rest}"))


def test_an_upgraded_vault_remembers(run, home):
    write_chat(logs_in(home), "closed", "Closed", project=SECRET)
    path = shutil.copy(ROOT / "tests/fixtures/format-3.db", home)
    run("sync", "--skip", SECRET, "--vault", path)
    assert f"Skipping the chats of {SECRET}." in run("sync", "--vault", path)[2]
    assert "closed" not in run("list", "--all", "--vault", path)[1]
    assert f"No longer skipping those of {SECRET}." in run("sync", "--no-skip", "--vault", path)[2]
    assert "closed" in run("list", "--all", "--vault", path)[1]


def test_the_command_adds_to_the_skipped_projects(run, home):
    write_chat(logs_in(home), "closed", "Closed", project=SECRET)
    write_chat(logs_in(home), "late", "Late", project="/work/late")
    for skipped in (["/work/late", SECRET], ["/work/late"], ["/work/other"]):
        remarks = run("sync", *(f"--skip={each}" for each in skipped))[2]
        assert remarks.count("/work/late") == 1
        assert "chat" not in run("list")[1].replace("chats", "")
    run("sync", "--no-skip", "--skip", SECRET)
    assert ("late" in run("list")[1], "closed" in run("list")[1]) == (True, False)


def test_the_command_clears_tags_and_drops_folders(run, tmp_path):
    write_chat(work := tmp_path / "work", "a", "One")
    run("sync", work, "--tag", "job")
    write_chat(work, "b", "Two")
    assert f"2 files in {work}" in run("sync")[1]
    write_chat(work, "c", "Three")
    run("sync", work, "--no-tags")
    assert run("list")[1].count("job") == 2
    assert str(work) not in run("sync", "--drop", work)[1]


def test_a_running_sync_stops_when_another_is_told_to_skip(vault, home, monkeypatch):
    monkeypatch.setattr(syncing, "_TRANSACTION_SECONDS", -1)
    write_chat(logs_in(home), "a", "Open")
    write_chat(logs_in(home), "b", "Closed", project=SECRET)
    sync(vault, progress=lambda *_: sync(vault, [], skip=[SECRET]))
    sync(vault)
    assert tags(vault).keys() == {"a"}


def note(vault, question="Which pool had the zebra?"):
    return find_passages(vault, question).splitlines()[-1]


def test_never_said_comes_with_the_age_of_the_last_sync(vault, home, tmp_path):
    write_chat(logs_in(home), "a", "Use the blue pool.")
    sync(vault)
    assert note(vault) == "# note: never said: zebra"
    with time_machine.travel(time.time() + 3_700):
        for each in vault, restrict(vault, project=SHOP):
            assert "over an hour ago" in note(each)
            assert "never said: zebra" in note(each)
        assert "hour" in note(vault, "zebra")
        assert "hour" in note(vault, '"pool blue"')
        assert "hour" not in note(vault, "blue pool")
        sync(vault, [tmp_path / "bin"])  # which does not look at the agents' chats
        assert "hour" in note(vault)
        sync(vault)
        assert note(vault) == "# note: never said: zebra"


def test_a_vault_that_was_never_synced_is_never_behind(week):
    with time_machine.travel(time.time() + 3_700):
        assert "sync" not in note(week)


def test_never_said_comes_with_word_of_an_unfinished_sync(vault, home, monkeypatch):
    monkeypatch.setattr(syncing, "_TRANSACTION_SECONDS", -1)
    for id in "ab":
        write_chat(logs_in(home), id, f"Use the {id} pool.")

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sync(vault, progress=interrupt)
    assert "still being read" in note(vault)
    sync(vault)
    assert note(vault) == "# note: never said: zebra"


@pytest.mark.parametrize(
    ("project", "typed", "is_skipped"),
    [
        ("/Users/noor/Src/Secret", "/Users/noor/src/secret", True),
        ("/Users/noor/Cafe\u0301", "café", True),  # as macOS may spell it
        ("C:\\Src\\Secret", "Src\\Secret", True),
        ("/Users/noor/Secrets", "secret", False),
        ("/home/noor/Secret", "/home/noor/secret", False),
    ],
)
def test_a_skipped_folder_has_any_case_where_its_system_allows(home, project, typed, is_skipped):
    write_chat(logs_in(home), "closed", "Closed", project=project)
    sync(vault := hemory.MemoryVault(), skip=[typed])
    assert (vault.conversations.list() == []) == is_skipped


@pytest.mark.skipif(sys.platform == "win32", reason="a link needs a privilege")
def test_a_skipped_folder_may_be_named_through_a_link(home):
    (real := home.resolve() / "real").mkdir(parents=True)
    (home / "link").symlink_to(real)
    write_chat(logs_in(home), "closed", "Closed", project=str(real))
    sync(vault := hemory.MemoryVault(), skip=[home / "link"])
    assert vault.conversations.list() == []


def test_a_claim_that_nothing_supports_says_that_the_last_sync_is_old(home):
    write_chat(logs_in(home), "a", "Use the blue pool.")
    sync(vault := hemory.MemoryVault())
    claims = ['I said "zebra"', 'I said "blue pool"']
    assert "last synced" not in hemory.check_claims(vault, claims)
    with time_machine.travel(time.time() + 7_200):
        assert hemory.check_claims(vault, claims).count("last synced over an hour ago") == 1
