"""`sync` and `hemory sync`. The fixture `home` is a scratch folder."""

import gzip
import os
import re
import signal
import subprocess
import sys
import threading

import pytest

from hemory import InvalidInputError, MemoryVault, SQLiteVault, restore_vault, sync
from tests.helpers import dump, main, said_in, texts
from tests.importers.logs import ANSWER, ROWS, chatgpt, claude, jsonl
from tests.internals import FORMATS, agent_logs, syncing

PLACES = {
    "claude-code": (".claude", "CLAUDE_CONFIG_DIR", "projects/-work-shop/s1.jsonl"),
    "codex": (".codex", "CODEX_HOME", "sessions/2026/06/05/rollout.jsonl"),
    "gemini-cli": ("", "GEMINI_CLI_HOME", ".gemini/tmp/shop/chats/session.jsonl"),
    "pi": (".pi/agent", "PI_CODING_AGENT_DIR", "sessions/--shop--/s1.jsonl"),
    "copilot-cli": (".copilot", "COPILOT_HOME", "session-state/s1/events.jsonl"),
}


def append(path, text):
    with path.open("a", encoding="utf-8") as log:
        log.write(text)


def numbered(count, start=0):
    return jsonl(*(claude(str(n), "user", f"note {n}") for n in range(start, start + count)))


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(agent_logs, "PART_BYTES", 1_000)
    monkeypatch.setattr(syncing, "_TRANSACTION_SECONDS", -1)


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("program", PLACES)
def test_each_programs_logs_are_found(vault, write, home, tmp_path, monkeypatch, program, moved):
    usual, variable, below = PLACES[program]
    if moved:
        monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))
    log = write(jsonl(*ROWS[program]), (tmp_path / "elsewhere" if moved else home / usual) / below)
    write("Ana: This is a tool's output.", log.with_name("output.txt"))
    before = log.read_bytes(), log.stat().st_mtime_ns
    report = sync(vault)
    assert (list(report.found.values()), report.imports[0].format) == ([1], program)
    assert (log.read_bytes(), log.stat().st_mtime_ns) == before
    log.unlink()
    assert (sync(vault).imports, said_in(vault, "s1")[-1]) == ((), ANSWER)


def test_a_folder_gives_transcripts_and_exports_too(vault, write, tmp_path):
    write("Ana: Hello.", "in/2026-06-05 call.txt")
    write([chatgpt("c1", "Hi")], "in/export/conversations.json")
    write({"text": "my account"}, "in/export/user.json")
    broken = write('{"segments": [', "in/broken.json")
    report = sync(vault, [tmp_path / "in"])
    assert (texts(vault), said_in(vault, "c1"), len(report.failures)) == (["Hello."], ["Hi"], 1)
    broken.write_text('{"text": "Mended."}')
    assert [each.path for each in sync(vault, [tmp_path / "in"]).imports] == [str(broken)]
    with pytest.raises(InvalidInputError, match="no such folder"):
        sync(vault, [tmp_path / "out"])


def test_only_new_rows_are_read(vault, write, monkeypatch):
    log, parsed, parse = write(numbered(500), "in/a.jsonl"), [], agent_logs._parsed
    sync(vault, [log.parent])
    monkeypatch.setattr(agent_logs, "_parsed", lambda raw: parsed.append(raw) or parse(raw))
    assert (sync(vault, [log.parent]).imports, parsed) == ((), [])
    for piece in (numbered(1, 500)[:40], numbered(1, 500)[40:]):
        append(log, piece)
        assert sync(vault, [log.parent]).imports[0].warnings == ()
    # Each sync also reads the first row, to know the format.
    assert (len(parsed), said_in(vault, "s1")[499:]) == (4, ["note 499", "note 500"])


def test_a_rewritten_log_is_read_again_and_loses_nothing(vault, write):
    for content in (numbered(3), numbered(9, 2)):
        sync(vault, [write(content, "in/a.jsonl").parent])
    assert said_in(vault, "s1") == [f"note {n}" for n in range(11)]


def test_a_restored_vault_stores_nothing_twice(vault, write):
    folder = write(numbered(3), "in/a.jsonl").parent
    sync(vault, [folder])
    restore_vault(copy := MemoryVault(), write(dump(vault), "export.jsonl"))
    assert sync(copy, [folder]).imports[0].conversations == {"s1": "unchanged"}


def test_the_latest_chat_is_listed_first_and_a_shared_past_stays_with_the_parent(vault, write):
    fork = [
        claude("9", "user", "old", 5, "fork", forkedFrom={"messageUuid": "1"}),
        claude("8", "user", "new", 6, "fork"),
    ]
    write(jsonl(*fork), "in/a.jsonl")
    write(jsonl(claude("2", "user", "last", 9, "late")), "in/b.jsonl")
    sync(vault, [write(jsonl(claude("1", "user", "old", 0, "early")), "in/c.jsonl").parent])
    assert (vault.conversations.list(), said_in(vault, "fork")) == (
        ["late", "fork", "early"],
        ["new"],
    )


@pytest.mark.usefixtures("small_steps")
def test_an_interrupted_sync_keeps_its_work_and_goes_on(vault, write):
    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    folder = write(numbered(40), "in/a.jsonl").parent
    with pytest.raises(KeyboardInterrupt):
        sync(vault, [folder], progress=interrupt)
    assert 20 <= len(said_in(vault, "s1")) < 40
    sync(vault, [folder])
    assert said_in(vault, "s1") == [f"note {n}" for n in range(40)]


@pytest.mark.usefixtures("small_steps")
def test_others_can_write_during_a_sync(vault, write):
    def from_another_thread(done, total):
        other = threading.Thread(target=vault.conversations.append, args=["other", [done]])
        other.start()
        other.join()

    sync(vault, [write(numbered(20), "in/a.jsonl").parent], progress=from_another_thread)
    assert len(set(vault.conversations.get("other"))) > 2


@pytest.mark.parametrize(
    ("flags", "ending"), [([], ", 1 redacted credential"), (["--no-redact"], "")]
)
def test_the_command_creates_the_vault_and_says_what_it_found(
    write, home, tmp_path, capsys, flags, ending
):
    write(jsonl(claude("1", "user", "ghp_" + "Zq7" * 12)), home / ".claude/projects/p/s1.jsonl")
    assert main(["sync", "--vault", str(tmp_path / "new.db"), *flags]) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"claude-code: 1 log in {home / '.claude/projects'}",
        f"1 file: 1 with news. 1 conversation{ending}.",
    ]


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
def test_watching_takes_in_new_rows_until_ctrl_c(write, tmp_path, new_sqlite_vault):
    log, path = write(numbered(1), "in/a.jsonl"), tmp_path / "watched.db"
    command = [sys.executable, "-m", "hemory", "sync", log.parent, "--watch", "--vault", path]

    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c
    ) as watcher:
        first = watcher.stdout.readline()
        append(log, numbered(1, 1))
        assert watcher.stdout.readline() == first == "1 file: 1 with news. 1 conversation.\n"
        watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 130
    assert said_in(new_sqlite_vault(path=path), "s1") == ["note 0", "note 1"]


def test_a_change_that_keeps_a_files_size_is_seen(vault, write):
    for minute, words in enumerate(["Name it otter.", "Name it stoat."]):
        path = write(jsonl(claude(f"u{minute}", "user", words)), "in/a.jsonl")
        os.utime(path, (0, 10**9 + 60 * minute))
        sync(vault, [path.parent])
    assert said_in(vault, "s1") == ["Name it otter.", "Name it stoat."]


@pytest.mark.parametrize("goes_on", [False, True])
@pytest.mark.parametrize("command", ["sync", "import"])
def test_a_fork_that_names_no_parent_leaves_the_past_to_it(write, tmp_path, command, goes_on):
    def log(session, *own):
        rows = [("1", "user", "old", 0), ("2", "assistant", "older", 1), *own]
        return write(jsonl(*(claude(*row, session) for row in rows)), f"in/{session}.jsonl")

    os.utime(log("a-fork", ("3", "user", "aside", 5)), (0, 10**9))
    log("parent", *[("4", "user", "on", 9)] * goes_on)
    assert main([command, str(tmp_path / "in"), "--vault", str(tmp_path / "v.db")]) == 0
    with SQLiteVault(tmp_path / "v.db") as vault:
        assert (said_in(vault, "parent")[:2], said_in(vault, "a-fork")) == (
            ["old", "older"],
            ["aside"],
        )


def test_an_exports_uploads_are_passed_over_and_a_transcript_beside_it_is_not(vault, write):
    for name in ("file-abc-logins.txt", "user-xyz/notes.txt"):
        write("Ana: The password is tulip.", f"in/{name}")
    write("Ana: Hello.", "in/2026-06-05.txt")
    sync(vault, [write([chatgpt("c1", "Hi")], "in/conversations.json").parent])
    assert (texts(vault), said_in(vault, "c1")) == (["Hello."], ["Hi"])


def test_bad_entries_cost_only_themselves(vault, write, monkeypatch):
    folder = write(numbered(1), "in/z.jsonl").parent
    loops = () if os.name == "nt" else ("latest", "loop.txt")  # links need a privilege there
    for name in loops:
        (folder / name).symlink_to(name)
    write(gzip.compress(b'{"a": [' + b"{}," * 2_100_000 + b"{}]}"), "in/many.json.gz")
    write(gzip.compress(b"Ana: Go on.\n" * 6_000_000, 1), "in/long.txt.gz")
    write("Ana: Too much.", "in/greedy.txt")

    def read(source):
        raise MemoryError

    monkeypatch.setitem(FORMATS, "text", (bool, read))
    failures = " ".join(sync(vault, [folder]).failures)
    causes = [*loops[1:], "2,000,000 objects", "limit of 64 MiB", "not enough memory"]
    assert ([each for each in causes if each not in failures], said_in(vault, "s1")) == (
        [],
        ["note 0"],
    )


def test_a_sync_advises_no_flag_that_it_lacks(write, tmp_path, capsys):
    cues = [f"00:0{n}.000 --> 00:0{n}.900\nThis is the line with the number {n}." for n in range(9)]
    for first in ("This", "That"):
        write("\n\n".join(["WEBVTT", *cues]).replace("This", first, 1), "in/undated.vtt")
        main(["sync", str(tmp_path / "in"), "--vault", str(tmp_path / "v.db"), "--timezone", "UTC"])
    said = capsys.readouterr().err
    assert (said.count("importing the file by itself"), re.findall(r"--\w+", said)) == (2, [])


def test_a_transaction_ends_when_its_time_is_up(vault, write, monkeypatch):
    monkeypatch.setattr(syncing, "_TRANSACTION_SECONDS", -1)
    sizes = [0]
    folder = write(
        [
            {
                "uuid": "c",
                "chat_messages": [{"sender": "human", "text": f"{n}"} for n in range(2_500)],
            }
        ],
        "in/c.json",
    ).parent
    sync(vault, [folder], progress=lambda *_: sizes.append(len(vault.conversations.get("c"))))
    assert sorted(set(sizes)) == [0, 1_000, 2_000, 2_500]


@pytest.mark.parametrize("ending", ["ass", "ssa"])
def test_a_folder_gives_substation_subtitles(vault, write, ending):
    content = "[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,Default,Ida,0,0,0,,On time.\n"
    sync(vault, [write(content, f"in/2026-06-05.{ending}").parent])
    assert texts(vault) == ["On time."]
