"""When an erasure returns, no byte of what went is in the vault's files."""

import re
import subprocess
import sys
from random import Random

import pytest

from hemory import (
    Line,
    SQLiteVault,
    VaultError,
    append_lines,
    delete_recording,
    edit_line,
    find_passages,
    forget,
)
from hemory._backends.sqlite import wiping
from hemory._reconciling.verdict import Intent
from hemory._recordings import arriving
from tests.helpers import add, bytes_of, recording, run_sql, texts
from tests.shared import ROOT

WORD = re.compile(rb"[a-j]{10}qz")


def fill(vault, count):
    """Recordings that overlap and grow, so that SQLite moves their rows from page to page."""
    random, words = Random(3), {}
    with vault.write() as writer:
        for number in range(count):
            own = ["".join(random.choices("abcdefghij", k=10)) + "qz" for _ in range(12)]
            said = [f"{word} {'and so on ' * random.randrange(30)}" for word in own]
            start = f"2026-06-{random.randrange(1, 29):02}T09:00Z"
            arriving.add(writer, recording(f"r{number}", *said, started_at=start), Intent())
            words[f"r{number}"] = {word.encode() for word in own}
    return words


def left_after_deleting_some(vault):
    words = fill(vault, 200)
    gone = set()
    for day in (3, 9, 15, 21):
        window = {
            "started_at": f"2026-06-{day:02}T00:00Z",
            "ended_at": f"2026-06-{day + 3:02}T00:00Z",
        }
        gone.update(*(words[id] for id in forget(vault, **window).recordings))
    assert (len(gone) > 600, vault.check()) == (True, [])
    return gone.intersection(WORD.findall(bytes_of(vault)))


def test_no_word_is_left_of_hundreds_that_were_erased(new_sqlite_vault):
    assert left_after_deleting_some(new_sqlite_vault()) == set()


def test_sqlites_own_secure_delete_would_leave_some(new_sqlite_vault, monkeypatch):
    monkeypatch.setattr(wiping, "_clear_unused_middles", lambda *_: None)
    assert left_after_deleting_some(new_sqlite_vault())


@pytest.mark.parametrize(
    "erase",
    [
        lambda vault: forget(vault, containing="zorblaxitis"),
        lambda vault: (delete_recording(vault, "r"), vault.conversations.delete("c")),
    ],
)
def test_what_was_appended_edited_and_searched_is_gone_too(new_sqlite_vault, erase):
    vault = new_sqlite_vault()
    other = new_sqlite_vault(path=vault.path)
    add(vault, "r", "It is zorblaxitis.", title="Zorblaxitis")
    for n in range(1, 5):
        append_lines(other, "r", [Line(n, text=f"Line {n}, on zorblaxitis.")])
    edit_line(vault, "r", 2, text="Mended.")
    vault.conversations.save("c", [{"role": "user", "content": "Is zorblaxitis bad?"}])
    assert "zorblaxitis" in find_passages(other, "zorblaxitis")
    erase(vault)
    add(other, "later", "The other connection writes again.")
    found = bytes_of(vault).lower()
    assert [piece for piece in (b"zorbl", b"laxitis") if piece in found] == []
    assert vault.check() == []


def test_a_reader_in_the_way_is_an_error_and_the_next_opening_finishes(
    new_sqlite_vault, monkeypatch
):
    monkeypatch.setattr("hemory._backends.sqlite.connections.LOCK_WAIT_SECONDS", 0.05)
    add(vault := new_sqlite_vault(), "r", "It is zorblaxitis.", "Oh.")
    with vault.read(), pytest.raises(VaultError, match="a reader keeps"):
        forget(vault, containing="zorblaxitis")
    assert (texts(vault), b"zorblaxitis" in bytes_of(vault)) == (["Oh."], True)
    assert b"zorblaxitis" not in bytes_of(new_sqlite_vault(path=vault.path))


def test_wiping_drops_no_lock_of_this_process(new_sqlite_vault):
    add(vault := new_sqlite_vault(), "r", "One.", "Two.")
    with SQLiteVault(vault.path) as other:
        forget(other, containing="one")
    # A process that finds no lock takes itself for the last one, and removes the log as it closes.
    script = "import sys, hemory; hemory.SQLiteVault(sys.argv[1]).close()"
    subprocess.run([sys.executable, "-c", script, vault.path], cwd=ROOT, check=True)
    assert texts(vault) == ["Two."]


def test_a_file_with_pointer_maps_is_rewritten_instead(new_sqlite_vault):
    with new_sqlite_vault() as vault:
        words = fill(vault, 20)
    run_sql(vault.path, "PRAGMA auto_vacuum = FULL", "VACUUM")
    delete_recording(vault := new_sqlite_vault(path=vault.path), "r3")
    assert (words["r3"] & set(WORD.findall(bytes_of(vault))), vault.check()) == (set(), [])
