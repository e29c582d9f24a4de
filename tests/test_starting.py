"""A command starts quickly because of what it does not load."""

import json
import subprocess
import sys

import pytest

from hemory import SQLiteVault
from tests.helpers import add
from tests.internals import EXAMPLES, build_parser, command_in

# Runs a command as the installed script does, and then describes the process on standard error.
SCRIPT = """
import json, sys
from hemory._cli.main import main
status = main()
print(json.dumps([status, list(sys.modules)]), file=sys.stderr)
"""


def run(*arguments, script=SCRIPT):
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    return done.stdout.decode(), json.loads(done.stderr.splitlines()[-1])


def among(modules, unwanted):
    """Give the modules that are unwanted, or are in an unwanted package."""
    return [each for each in modules if f"{each}.".startswith(tuple(f"{x}." for x in unwanted))]


@pytest.fixture
def path(tmp_path):
    with SQLiteVault(tmp_path / "vault.db", "Europe/Berlin") as vault:
        add(vault, "r", "The shelves ship on Thursday.")
    return str(vault.path)


@pytest.mark.parametrize("is_vault_first", [False, True])
def test_find_loads_no_other_tool_no_importer_and_nothing_that_writes(path, is_vault_first):
    command, vault = ["find", "When do the shelves ship?"], ["--vault", path]
    output, (status, modules) = run(*(vault + command if is_vault_first else command + vault))
    assert status == 0
    assert "Thursday" in output
    libraries = "asyncio chardet dateutil psycopg xml zipfile".split()
    ours = """_importers _backends.memory_vault _chats.histories _cli.layout _reconciling.verdict
        _speakers.changes _tools.list_transcripts _tools.read_transcript _tools.speaker_lists
        _tools.writing""".split()
    assert among(modules, libraries + [f"hemory.{each}" for each in ours]) == []


def test_importing_hemory_loads_nothing_but_what_typing_needs():
    script = """
import importlib, json, sys, typing
before = set(sys.modules)
import hemory
print(json.dumps(list(set(sys.modules) - before)), file=sys.stderr)
"""
    assert run(script=script) == ("", ["hemory"])


def test_sync_loads_no_tool(path, tmp_path):
    (tmp_path / "empty").mkdir()
    _, (status, modules) = run("sync", str(tmp_path / "empty"), "--vault", path)
    assert status == 0
    unwanted = ["hemory._tools.declaration", "hemory._backends.memory_vault", "snowballstemmer"]
    assert among(modules, unwanted) == []


def test_a_server_runs_with_the_usual_garbage_collector():
    script = """
import gc, json, sys
from hemory._cli import main, vault_commands
def state(options=None):
    return [gc.isenabled(), gc.get_threshold()]
vault_commands.run_mcp = state
print(json.dumps([state(), main.main()]), file=sys.stderr)
"""
    _, (before, during) = run("mcp", script=script)
    assert during == before


@pytest.mark.parametrize("command", EXAMPLES)
def test_a_commands_own_parser_has_the_same_help_as_the_whole_one(command, capsys):
    helps = []
    for parser in (build_parser(), build_parser(command)):
        with pytest.raises(SystemExit) as stopped:
            parser.parse_args([command, "--help"])
        helps.append((stopped.value.code, capsys.readouterr().out))
    assert helps[0] == helps[1]
    assert helps[0][1].startswith(f"usage: hemory {command} ")


@pytest.mark.parametrize(
    ("arguments", "command"),
    [
        ("find list", "find"),
        ("--vault list find tea", "find"),
        ("--vault=v --vault-name show list", "list"),
        ("--help find", None),
        ("--vault find", None),
        ("fnid", None),
        ("", None),
    ],
)
def test_the_command_is_found_before_the_arguments_are_parsed(arguments, command):
    assert command_in(arguments.split()) == command
