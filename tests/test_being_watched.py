"""What the people who run hemory see: its log, its help, and its pages on a terminal."""

import logging
import shlex
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from hemory import SQLiteVault, Toolkit, find_passages, sync
from hemory.testing import sample_vault
from tests.fixtures.every_feature import FOLDER
from tests.helpers import add, main
from tests.internals import build_parser, laid_out, system, terminal

PARSER = build_parser()


def test_the_log_has_migrations_retries_syncs_and_slow_calls_and_no_words(
    tmp_path, write, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG, "hemory")
    monkeypatch.setattr(system, "SLOW_SECONDS", -1)
    with SQLiteVault(shutil.copy(FOLDER / "format-2.db", tmp_path)) as vault:
        with closing(sqlite3.connect(vault.path, check_same_thread=False)) as other:
            other.execute("BEGIN IMMEDIATE")
            threading.Timer(0.3, other.rollback).start()
            add(vault, "r", "The walrus is asleep.")
        sync(vault, [write("Ann: The walrus is awake.", "in/walrus.txt").parent])
        find_passages(vault, "walrus")
    for expected in ("from format 2 to 4", "trying again", "1 changed files", "find_passages took"):
        assert expected in caplog.text
    assert "walrus" not in caplog.text
    assert {record.name for record in caplog.records} == {"hemory"}


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("list_speakers", {}),
        ("transcript_search", {"query": "tea"}),
        ("manage_speaker", {"action": "create", "name": "Al"}),
        ("manage_speaker", {"action": "delete", "speaker_id": "spk_1", "confirm": True}),
    ],
)
def test_a_toolkits_slow_call_is_logged_once_by_its_name(tool, given, caplog, monkeypatch):
    toolkit = Toolkit(sample_vault(), approve=lambda impact: True)
    monkeypatch.setattr(system, "SLOW_SECONDS", -1)
    assert not toolkit.call(tool, given).is_error
    assert [each.partition(" took ")[0] for each in caplog.messages] == [tool]


def test_the_log_is_silent_by_default():
    code = "import logging; from hemory import *; logging.getLogger('hemory').error('heard')"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


@pytest.mark.parametrize("command", PARSER._subparsers._group_actions[0].choices)
def test_each_command_is_under_a_task_and_has_an_example_that_parses(command, capsys):
    assert f"\n  {command} " in PARSER.format_help().partition("to fill a vault:")[2]
    with pytest.raises(SystemExit):
        main([command, "--help"])
    example = capsys.readouterr().out.partition("example:\n  hemory ")[2]
    assert PARSER.parse_args(shlex.split(example)).run


def test_on_a_terminal_columns_align_and_text_wraps_under_itself():
    page = "# more=false\n9\t王芳\t" + "好" * 18 + "\n10\tAl\t" + "tea and cake " * 3
    assert laid_out(page.split("\n"), 42).split("\n") == [
        "# more=false",
        "9   王芳  " + "好" * 16,
        " " * 10 + "好好",
        "10  Al    tea and cake tea and cake tea",
        " " * 10 + "and cake",
    ]
    assert (
        laid_out(["a long first column\tsome more words"], 24)
        == "a long first column\n    some more words"
    )


def test_long_work_shows_that_it_goes_on(monkeypatch):
    shown, first = [], threading.Event()
    monkeypatch.setattr(terminal, "progress", lambda text: (shown.append(text), first.set()))
    with terminal.working("Checking"):
        first.wait(10)
    assert (shown[0], shown[-1]) == ("Checking… 1 s", "")
