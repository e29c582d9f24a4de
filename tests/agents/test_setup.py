"""`hemory setup`, on files as people have edited them."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.agents.chats import SHOP, logs_in, write_chat
from tests.internals import SettingsFile
from tests.shared import ROOT

SERVE = ["-P", "-m", "hemory", "mcp", "--sync"]
# By program: the file and the key of its servers, the file of its hooks, and a prompt's event.
PLACES = {
    "claude-code": (".claude.json", "mcpServers", ".claude/settings.json", "UserPromptSubmit"),
    "codex": (".codex/config.toml", "mcp_servers", ".codex/hooks.json", "UserPromptSubmit"),
    "gemini-cli": (".gemini/settings.json", "mcpServers", ".gemini/settings.json", "BeforeAgent"),
}
GEMINI, CODEX = PLACES["gemini-cli"][0], PLACES["codex"][0]
JSON = """\ufeff{\r
\t"name": "Zo\\u00eb 周", "size": 1.50, "list": [1,2],\r
\t"mcpServers": {"other": {"command": "$HOME/x", "env": {"KEY": "hunter2"}}},\r
\t"hooks": {\r
\t\t"SessionStart": [\r
\t\t\t{"matcher": "startup", "hooks": [{"type": "command", "command": "date"}]}\r
\t\t]\r
\t}\r
}"""
TOML = """# Mine
model = 'x'  # the best

[mcp_servers.hemory-old]
args = [
  "hunter2",  # why
]
"""
each_program = pytest.mark.parametrize("program", PLACES)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell or modes")


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def files(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def read(path):
    text = path.read_text("utf-8-sig")
    return tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)


def entries(home, program):
    """Give the server, and the last hook of each of the two events."""
    servers, key, hooks, event = PLACES[program]
    groups = [read(home / hooks)["hooks"][name][-1] for name in ("SessionStart", event)]
    return read(home / servers)[key]["hemory"], *(group["hooks"][-1] for group in groups)


@each_program
def test_it_adds_once_and_removing_gives_back_every_byte(run, home, program):
    for name in PLACES[program][::2]:
        put(home / name, TOML if name.endswith("toml") else JSON)
    before = files(home)
    status, output, _ = run("setup", program, typed=b"y\n")
    assert (status, "hunter2" in output) == (0, False)
    server, start, prompt = entries(home, program)
    assert server == {"command": sys.executable, "args": SERVE}
    assert start == prompt
    assert start["timeout"] == (10_000 if program == "gemini-cli" else 10)
    after = files(home)
    assert after.keys() == before.keys()
    assert run("setup", program)[:2] == (0, "There is nothing to change.\n")
    assert files(home) == after
    assert run("setup", program, "--remove", "--yes")[0] == 0
    assert files(home) == before


@each_program
def test_nothing_is_written_without_a_yes(run, home, program):
    for options, typed, status in ([], b"", 1), ([], b"n\n", 1), (["--print", "--yes"], b"", 0):
        result = run("setup", program, *options, typed=typed)
        assert (result[0], '"--sync"' in result[1], "SessionStart" in result[1]) == (status, 1, 1)
    assert run("setup", program, "--remove", "--yes")[0] == 0
    assert not home.exists()


def test_any_other_client_gets_json_to_paste(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = json.loads(run("setup", "--print", "--vault", "my.db")[1])["mcpServers"]["hemory"]
    assert server["args"] == [*SERVE, "--vault", str(tmp_path / "my.db")]
    assert "name one of claude-code" in run("setup")[2]


@pytest.mark.parametrize("url", ["postgresql://ann:hunter2@db/x", "host=db password = hunter2"])
def test_a_password_is_not_written_into_settings(run, home, url):
    status, output, remarks = run("setup", "codex", "--yes", "--vault", url)
    assert (status, "hunter2" in output + remarks, home.exists()) == (1, False, False)


@pytest.mark.parametrize(
    ("program", "name", "text"),
    [
        ("gemini-cli", GEMINI, '{\n  // mine\n  "ui": {}\n}'),
        ("gemini-cli", GEMINI, '{"ui": 1,}'),
        ("gemini-cli", GEMINI, '{"ui": 1, "ui": 2}'),
        ("gemini-cli", GEMINI, "[]"),
        ("gemini-cli", GEMINI, '{"hooks": []}'),
        ("gemini-cli", GEMINI, '{"ui": 1}'.encode("utf-16")),
        ("gemini-cli", GEMINI, '{"mcpServers": {"hemory": {"args": ["mcp", "--tag", "work"]}}}'),
        ("codex", CODEX, "model = "),
        ("codex", CODEX, 'mcp_servers = { other = { command = "x" } }'),
    ],
)
def test_a_file_that_cannot_be_kept_is_left_and_the_lines_are_printed(
    run, home, program, name, text
):
    before = put(home / name, text).read_bytes()
    status, output, remarks = run("setup", program, "--yes")
    assert (status, "--sync" in output, "was left as it is" in remarks) == (1, True, True)
    run("setup", program, "--remove", "--yes")
    assert (home / name).read_bytes() == before


@each_program
def test_a_later_run_follows_a_move_and_keeps_the_users_additions(run, home, program, monkeypatch):
    run("setup", program, "--yes", "--vault", "old.db")
    path = home / PLACES[program][0]
    text = path.read_text().replace('old.db"', 'old.db", "--read-only", "--vault", "old.db"', 1)
    put(path, text + ("[mcp_servers.hemory.env]\nA = 'b'\n# End\n" if program == "codex" else ""))
    monkeypatch.setattr(sys, "executable", "/new/python")
    assert run("setup", program, "--yes")[0] == 0
    server, start, _ = entries(home, program)
    assert (server["command"], server["args"]) == ("/new/python", [*SERVE, "--read-only"])
    assert program != "codex" or (server["env"], "# End" in path.read_text()) == ({"A": "b"}, True)
    assert "/new/python" in start["command"]
    assert b"old.db" not in b"".join(files(home).values())


def test_a_second_vault_is_said_to_take_the_place_of_the_first(run, home, tmp_path):
    said = [
        run("setup", "claude-code", "--yes", "--vault", tmp_path / name)[1]
        for name in ("a.db", "b.db")
    ]
    assert ["takes the place" in each for each in said] == [False, True]


def test_removing_leaves_a_hook_that_the_user_put_beside_ours(run, home):
    run("setup", "gemini-cli", "--yes")
    settings, own = read(home / GEMINI), {"type": "command", "command": "hemory hook"}
    settings["hooks"]["BeforeAgent"][0]["hooks"].append(own)
    put(home / GEMINI, json.dumps(settings))
    run("setup", "gemini-cli", "--remove", "--yes")
    assert read(home / GEMINI) == {"hooks": {"BeforeAgent": [{"hooks": [own]}]}}


@posix_only
def test_a_link_and_the_permissions_stay(run, home, tmp_path):
    (real := put(tmp_path / "dotfiles" / "gemini.json", "{}")).chmod(0o640)
    (home / ".gemini").mkdir(parents=True)
    (home / GEMINI).symlink_to(real)
    run("setup", "gemini-cli", "--yes")
    assert (home / GEMINI).is_symlink()
    assert (real.stat().st_mode & 0o777, "hemory" in real.read_text()) == (0o640, True)


def test_an_interrupted_write_leaves_the_old_file(run, home, monkeypatch):
    put(home / GEMINI, JSON)
    before = files(home)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert run("setup", "gemini-cli", "--yes")[0] == 130
    assert files(home) == before


def test_moved_folders_are_followed(run, home, monkeypatch):
    for variable in "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME":
        monkeypatch.setenv(variable, str(home / "moved"))
    for program in PLACES:
        run("setup", program, "--yes")
    names = {path.relative_to(home / "moved").as_posix() for path in files(home)}
    assert names == {".claude.json", "settings.json", "config.toml", "hooks.json", GEMINI}
    server = read(home / "moved" / "config.toml")["mcp_servers"]["hemory"]
    assert server["env"] == {"CODEX_HOME": str(home / "moved")}


@posix_only
@pytest.mark.parametrize(
    ("program", "command", "scope"),
    [("claude-code", "claude", ["--scope", "user"]), ("codex", "codex", [])],
)
def test_the_programs_own_command_is_used(run, home, programs, program, command, scope):
    log, servers = programs / "log", home / PLACES[program][0]
    script = put(programs / command, "#!/bin/sh\necho Locked >&2; exit 1")
    script.chmod(0o755)
    assert "Locked" in run("setup", program, "--yes")[2]
    put(script, f'#!/bin/sh\nprintf "%s\\n" "$@" > "{log}"')
    assert run("setup", program, "--yes")[0] == 0
    added = ["mcp", "add", *scope, "hemory", "--", sys.executable, *SERVE]
    assert (log.read_text().splitlines(), servers.exists()) == (added, False)
    script.chmod(0o644)
    run("setup", program, "--yes")
    script.chmod(0o755)
    run("setup", program, "--remove", "--yes")
    assert log.read_text().split() == ["mcp", "remove", *scope, "hemory"]


@posix_only
def test_the_hook_runs_as_written_with_spaces_and_in_any_project(run, home, tmp_path, monkeypatch):
    python = put(tmp_path / "Ann's $tools" / "python", f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv("HEMORY_VAULT", str(tmp_path / "my chats.db"))
    write_chat(logs_in(home), "a", "The zebra is blue.")
    run("sync")
    run("setup", "codex", "--yes")
    put(tmp_path / "project" / "hemory.py", "raise SystemExit(2)")
    output = subprocess.check_output(
        entries(home, "codex")[1]["command"],
        shell=True,
        input=json.dumps({"hook_event_name": "SessionStart", "session_id": "b", "cwd": SHOP}),
        text=True,
        cwd=tmp_path / "project",
        env={"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)},
    )
    assert "The zebra is blue." in output


@each_program
def test_a_path_with_spaces_is_spelled_for_windows(run, program, monkeypatch):
    python = r"C:\Ann's Tools\python.exe"
    run("setup", program, "--print")  # imports its modules for the real system
    with monkeypatch.context() as windows:
        windows.setattr(sys, "executable", python)
        windows.setattr(sys, "platform", "win32")
        output = run("setup", program, "--print")[1]
    hook = json.loads(output.rpartition(".json:\n")[2])["hooks"]["SessionStart"][0]["hooks"][0]
    if program == "claude-code":
        assert [hook["command"], *hook["args"]] == [python, "-P", "-m", "hemory", "hook"]
    else:
        assert hook["command"] == r"& 'C:\Ann''s Tools\python.exe' -P -m hemory hook"


KEYS = st.sampled_from(["a", "b", '"', ",]"])
VALUES = st.recursive(
    st.sampled_from([None, 2, 1.5, "}", "é\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES)


@given(OBJECTS, OBJECTS, st.sampled_from([None, 0, 4]))
def test_any_json_can_be_changed_into_any_other(tmp_path, old, new, indent):
    text = json.dumps(old, indent=indent, separators=(" , ", " : "))
    file = SettingsFile(put(Path(tmp_path, "any.json"), text))
    assert file.text_with(old) == text
    assert json.loads(file.text_with(new)) == new


def test_a_vault_that_could_not_be_created_is_refused(run, home):
    status, _, remarks = run("setup", "claude-code", "--yes", "--vault", "missing/v.db")
    assert (status, "no such folder" in remarks, files(home)) == (1, True, {})


def test_comments_in_our_own_table_are_not_lost(run, home):
    run("setup", "codex", "--yes")
    path = put(home / CODEX, (home / CODEX).read_text() + "startup_timeout_sec = 30  # slow disk\n")
    before = path.read_bytes()
    assert (run("setup", "codex", "--yes", "--vault", "v.db")[0], path.read_bytes()) == (1, before)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="it needs root")
def test_a_file_keeps_its_owner(run, home):
    os.chown(path := put(home / GEMINI, "{}"), 1234, 1234)
    assert (run("setup", "gemini-cli", "--yes")[0], path.stat().st_uid) == (0, 1234)
