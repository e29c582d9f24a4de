import asyncio
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from attrs import asdict

from hemory import Line, Recording, SQLiteVault, add_recording, iter_recordings, parse
from hemory.testing import generate_recordings, sample_vault
from tests.helpers import add, dump, main, run_sql
from tests.importers.samples import SAMPLES
from tests.shared import ROOT

MERGE = ("manage", "merge", "--source-speaker-id", "spk_2", "--target-speaker-id", "spk_3")
posix_only = pytest.mark.skipif(os.name == "nt", reason="POSIX signals and terminals")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEMORY_VAULT", "v.db")

    def run(*arguments, typed=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        return main(arguments), *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def sample_file(tmp_path_factory):
    with SQLiteVault(tmp_path_factory.mktemp("sample") / "v.db") as vault:
        sample_vault(vault)
    return vault.path


@pytest.fixture
def filled(sample_file, tmp_path):
    with SQLiteVault(shutil.copy(sample_file, tmp_path)) as vault:
        yield vault


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "hemory", *arguments], **pipes | options)


def test_a_folder_is_imported_past_a_bad_file_and_then_searched(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    (tmp_path / "sub").mkdir()
    for name, content in {
        "a-bad.csv": "start,text\n500,Hello",
        "sub/2026-06-05.vtt": SAMPLES["zoom"][2],
        "audio.mp3": "\0\1\2" * 50,
        "README.md": "Some notes about this folder",
        ".hidden.txt": "Ann: hidden",
    }.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    status, out, err = run("import", ".")
    assert status == 1
    assert "timezone Asia/Tokyo (this machine's)" in err
    assert "failed: a-bad.csv: line 2" in err
    assert "--format csv-seconds" in err
    assert out.endswith("4 files: 2 passed over, 1 failed, 1 imported. 1 recording, 2 lines.\n")
    assert run("import", "sub") == (0, "1 file: 1 unchanged.\n", "")
    assert "00:00:01 (Asia/Tokyo)\tAnn Lee:speaker_1\tCrème" in run("search", "CAFÉ")[1]


def test_the_zone_of_a_new_vault_can_be_given_and_changed(run, tmp_path):
    (tmp_path / "a.txt").write_text("Ann: hi")
    assert "America/Lima." in run("import", "a.txt", "--timezone", "America/Lima")[2]
    run("timezone", "UTC")
    assert "timezone: UTC\n" in run("info")[1]


@pytest.mark.parametrize(
    "command",
    [
        *("search", "speakers", "unidentified", "lines r s", "chats", "info", "export", "check"),
        *("label r s --name A", "dismiss r s", "manage create --name A", "delete r", "mcp"),
        *("import missing.vtt", "restore missing.jsonl", "import . --timezone Nowhere"),
    ],
)
def test_a_command_that_cannot_work_creates_no_vault(run, tmp_path, command):
    status, out, err = run(*command.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert list(tmp_path.iterdir()) == []


def test_the_vault_is_named_before_or_after_the_command(run, filled, monkeypatch):
    monkeypatch.delenv("HEMORY_VAULT")
    assert run("--vault", "v.db", "speakers") == run("speakers", "--vault", "v.db")
    assert "--vault PATH" in run("speakers")[2]


def test_reading(run, filled):
    assert run("search", "budget", "--limit", "1", "--all")[1].count("# kw=budget") == 4
    assert run("search", "--local-day", "2026-06-01", "--speaker-id", "spk_2")[1].count("Mei:") == 2
    assert "## unidentified 2" in run("unidentified", "--limit", "1", "--all")[1]
    assert run("lines", "thu-call", "speaker_2")[1].startswith("# speaker=Mei (spk_2)")
    assert run("chats")[1] == "opening-date\npacking\n"
    assert run("chats", "raincoat")[1].startswith("packing#1 assistant:")
    assert "lines: 25\n" in run("info")[1]
    status, out, err = run("search", "--started-at", "June")
    assert (status, out, err.startswith("# error: invalid_arguments")) == (1, "", True)


def test_writing(run, filled):
    assert run("label", "mon-standup", "speaker_3", "--name", "Tomas")[0] == 0
    assert run("dismiss", "tue-evening", "speaker_1", "--restore")[0] == 0
    assert run("manage", "update", "--speaker-id", "spk_4", "--notes", "joiner")[0] == 0
    assert (
        "Tomas\tdisplay=-\tvoices=1\trecordings=2\tlast=2026-06-04\tnotes=joiner"
        in run("speakers")[1]
    )
    assert run("dismiss", "mon-standup", "speaker_3")[0] == 1


@pytest.mark.parametrize(
    "command", [MERGE, ("delete", "sat-cafe", "--compact"), ("delete", "--chat", "packing")]
)
@pytest.mark.parametrize(
    ("flags", "typed", "done"), [((), "", 0), ((), "n\n", 0), ((), "Y\n", 1), (("--yes",), "", 1)]
)
def test_a_change_is_asked_about_first(run, filled, command, flags, typed, done):
    before = dump(filled)
    status, _, err = run(*command, *flags, typed=typed)
    assert (status, dump(filled) != before, "This would" in err) == (1 - done, done, not flags)


def test_export_restore_and_check(run, filled):
    exported = run("export")[1]
    assert run("export", "file.jsonl")[0] == run("restore", "file.jsonl", "--vault", "a.db")[0] == 0
    assert run("restore", "-", "--vault", "b.db", typed=exported)[0] == 0
    assert run("export", "--vault", "a.db")[1] == run("export", "--vault", "b.db")[1] == exported
    assert "The order number is AB-12." in exported
    run_sql(filled.path, "DELETE FROM counts")
    assert run("check")[:2] == (
        1,
        "the summary table counts does not match the lines; `hemory check --reindex` rebuilds it\n",
    )
    assert run("check", "--reindex")[:2] == (0, "ok\n")


def test_control_codes_never_reach_the_terminal(run, filled):
    filled.conversations.save("\x1b[2J", [{"role": "user", "content": "zap\x1b]0;x\x07\x9b"}])
    assert run("chats", "zap")[1] == "\\x1b[2J#0 user: zap\\x1b]0;x\\x07\\x9b\n"
    assert "\x1b" not in run("import", "\x1b[2J.txt")[2]


def test_output_is_utf8_in_any_locale(filled):
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    out, _ = spawn("search", "tomas", "--vault", filled.path, env=environment).communicate()
    assert "谢谢你" in out.decode()


@posix_only
@pytest.mark.parametrize("command", ["export", "search --all"])
def test_a_closed_pipe_is_no_traceback(filled, command):
    for recording in generate_recordings(4000):
        add_recording(filled, recording)
    with spawn(*command.split(), "--vault", filled.path) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix_only
def test_ctrl_c_is_no_traceback_and_changes_nothing(filled):
    before = dump(filled)
    as_in_a_terminal = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with spawn(
        *MERGE, "--vault", filled.path, stdin=subprocess.PIPE, **as_in_a_terminal
    ) as process:
        assert process.stderr.readline().startswith(b"This would merge")
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith(b"hemory: interrupted\n")
        assert process.wait() == 130
    assert dump(filled) == before


@posix_only
def test_a_terminal_sees_progress(tmp_path):
    (tmp_path / "a.txt").write_text("Ann: hi")
    ours, theirs = os.openpty()
    spawn("import", "a.txt", "--vault", "v.db", stderr=theirs, cwd=tmp_path).communicate()
    assert b"[1/1] a.txt" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


@posix_only
def test_ctrl_c_ends_the_mcp_server_while_its_input_is_open(filled):
    pytest.importorskip("mcp")
    with spawn("mcp", "--vault", filled.path, stdin=subprocess.PIPE) as process:
        process.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        process.stdin.flush()
        assert b'"id":1' in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == -signal.SIGINT
        assert b"Traceback" not in process.stderr.read()


def test_a_pattern_that_the_shell_left_alone_is_expanded(run, tmp_path):
    for name in ("a.txt", "b.txt", "c[1].txt", "other.vtt"):
        (tmp_path / name).write_text(f"Ann: This is {name}.")
    assert "1 file: 1 imported" in run("import", "c[1].txt")[1]
    assert "3 files: 2 imported, 1 unchanged" in run("import", "*.txt")[1]
    assert "*.srt: no such file" in run("import", "*.srt")[2]


@posix_only
def test_a_machine_whose_zone_has_no_name_reads_file_names_by_its_clock(tmp_path):
    for name in ("2026-01-05 09.00.txt", "2026-07-05 09.00.txt"):
        (tmp_path / name).write_text(f"Ann: This is {name}.")
    environment = os.environ | {"TZ": "AAA-3BBB,M3.5.0,M10.5.0"}  # UTC+3, and +4 in summer
    spawn("import", ".", "--vault", "v.db", cwd=tmp_path, env=environment).communicate()
    with SQLiteVault(tmp_path / "v.db") as vault:
        assert [each.started_at.hour for each in iter_recordings(vault)] == [6, 5]


def test_an_export_in_utf16_restores_from_standard_input(filled, tmp_path):
    restoring = spawn("restore", "-", "--vault", tmp_path / "new.db", stdin=subprocess.PIPE)
    assert b"lines: 25" in restoring.communicate(dump(filled).encode("utf-16"))[0]


@posix_only
def test_an_export_that_is_told_to_end_leaves_no_draft(filled, tmp_path):
    script = (
        "import os, sys; from tests.helpers import main; from tests.internals import export\n"
        "export._write = lambda *_: os.kill(os.getpid(), 15); main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "export", tmp_path / "out", "--vault", filled.path]
    assert subprocess.run(command, cwd=ROOT, check=False).returncode == 143
    assert [each.name for each in tmp_path.iterdir() if "v.db" not in each.name] == []


def test_find_list_and_show(run, filled):
    assert "The order number is AB-12." in run("find", "What is the order number?")[1]
    assert "\tthu-call\t" in run("list", "oak", "--local-day", "2026-06-04")[1]
    filled.conversations.save("long", [{"content": f"message {n}"} for n in range(3000)])
    status, out, _ = run("show", "long")
    assert (status, out.count("\tmessage ")) == (0, 3000)
    assert run("show", "long", "--at", "5", "--limit", "2")[1].count("\tmessage ") == 2
    assert run("show", "thu-call") == run("show", "--recording-id", "thu-call")
    assert "recording_not_found" in run("show", "nothing")[2]
    assert run("show", "long", "--recording-id", "thu-call")[0] == 1


@pytest.mark.parametrize(
    ("command", "field"),
    [
        *[("search oak", "lines"), ("speakers", "speakers"), ("unidentified", "voices")],
        *[("lines thu-call speaker_2", "recordings"), ("chats", "conversations")],
        *[("chats july", "hits"), ("find oak", "passages"), ("list", "transcripts")],
        *[("show thu-call", "lines"), ("info", "recordings")],
    ],
)
def test_reading_commands_print_json(run, filled, command, field):
    assert json.loads(run(*command.split(), "--json")[1])[field]


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        ("find launch", "find_passages"),
        ("list", "list_transcripts"),
        ("list the --limit 2", "list_transcripts"),
        ("show {recording}", "read_transcript"),
        ("show {recording} --digest", "read_transcript"),
        ("show {chat}", "read_transcript"),
        ("search the --limit 3", "search_memory"),
        ("chats the --limit 2", "transcript_search"),
        ("speakers", "list_speakers"),
        ("unidentified", "list_unidentified_speakers"),
        ("suggest", "suggest_speakers"),
        ("verify launch zeppelin", "check_claims"),
        ("lines {recording} speaker_1", "list_speaker_lines"),
    ],
)
def test_json_is_what_parse_reads_from_the_page(run, filled, command, tool):
    with SQLiteVault("v.db") as vault:
        ids = {"recording": next(iter_recordings(vault)).id, "chat": vault.conversations.list()[0]}
    words = command.format(**ids).split()
    record = asdict(getattr(parse, tool)(run(*words)[1].removesuffix("\n")))
    expected = json.dumps(record, default=lambda moment: moment.isoformat())
    assert json.loads(run(*words, "--json")[1]) == json.loads(expected)


def test_json_is_exact_where_the_page_is_ambiguous(run):
    with SQLiteVault("v.db", timezone="Europe/Berlin") as vault:
        second_pass = datetime(2026, 10, 25, 1, 30, tzinfo=UTC)  # of the hour that is repeated
        lines = [Line(0, 1, "s1", "a, b [cut]")]
        add_recording(vault, Recording("r", second_pass, None, lines, names={"s1": "Li; Jr"}))
        vault.conversations.save("PR #12 x", [{"role": "user", "content": "hello"}])

    def read(*words):
        return json.loads(run(*words, "--json")[1])

    (hit,) = read("chats", "hello")["hits"]
    assert (hit["conversation_id"], hit["index"]) == ("PR #12 x", 0)
    found = read("search", "a, b")
    assert found["keywords"] == ["a, b"]
    assert "02:30:00+01:00" in json.dumps(found)
    assert read("list", "a, b")["transcripts"][0]["speakers"] == ["Li; Jr"]
    (line,) = read("show", "r")["lines"]
    assert (line["text"], line["cut"]) == ("a, b [cut]", False)


def test_json_has_the_text_as_it_is_and_no_control_codes(run, filled):
    filled.conversations.save("a\x9b\x1b", [])
    out = run("chats", "--json")[1]
    assert out[:-1].isprintable()
    assert "a\x9b\x1b" in json.loads(out)["conversations"]


def test_a_time_without_an_offset_is_in_the_users_zone(run, filled):
    out = run("search", "--started-at", "2026-06-04", "--ended-at", "2026-06-04 16:30")[1]
    assert "window=2026-06-03T16:00:00Z~2026-06-04T08:30:00Z" in out


def test_a_terminal_gets_highlights_and_the_names_of_commands(run, filled, monkeypatch):
    assert "\x1b" not in run("find", "shelves")[1]
    assert "list_transcripts" in run("show", "--conversation-id", "nothing")[2]
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "is \x1b[1;31mfrom\x1b[0m" not in run("find", "oaks from Berlin")[1]
    assert "This \x1b[1;31moak\x1b[0m is" in run("find", "oaks from Berlin")[1]
    assert "Hafen\x1b[1;31mstraße\x1b[0m." in run("search", "STRASSE")[1]
    assert "`hemory list`" in run("show", "--conversation-id", "nothing")[2]
    assert "--started-at must" in run("search", "--started-at", "soon")[2]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in run("find", "shelves")[1]


@pytest.mark.parametrize(("tools", "count"), [("all", 15), ("find_passages,list_speakers", 2)])
def test_the_mcp_server_offers_the_tools_that_were_asked_for(filled, tools, count):
    mcp = pytest.importorskip("mcp")
    arguments = ["-m", "hemory", "mcp", "--vault", str(filled.path), "--tools", tools]

    async def ask():
        server = mcp.StdioServerParameters(command=sys.executable, args=arguments)
        async with mcp.Client(server) as client:
            answer = await client.call_tool("find_passages", {"query": "order number"})
            return len((await client.list_tools()).tools), "AB-12" in answer.content[0].text

    assert asyncio.run(ask()) == (count, True)


@pytest.mark.parametrize(
    "command", ["search", "list", "speakers", "show r", "show c", "export", "find pay --json"]
)
def test_nothing_that_is_stored_can_steer_a_terminal(new_sqlite_vault, capsys, command):
    vault = new_sqlite_vault("UTC")
    add(vault, "r", "Pay \u2067nine.", names={"s1": "Ann\u202e"}, title="Budget\u202d")
    vault.conversations.save("c", [{"role": "user", "content": "pay \x9b2J \u202e"}])
    assert main([*command.split(), "--vault", str(vault.path)]) == 0
    printed = capsys.readouterr().out
    assert ("\\u20" in printed, set(printed) & set("\x9b\u2067\u202d\u202e")) == (True, set())


@pytest.mark.parametrize("folder", ["/var/db/timezone/zoneinfo", "/usr/share/zoneinfo.default"])
def test_a_new_vault_takes_the_zone_that_macos_links_to(folder, write, capsys, monkeypatch):
    path, readlink = write("Ann: Hello\nBo: Hi\n", "call.txt"), os.readlink
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr(
        os,
        "readlink",
        lambda link: f"{folder}/Asia/Tokyo" if link == "/etc/localtime" else readlink(link),
    )
    main(["import", str(path), "--vault", str(path.with_name("new.db"))])
    assert "timezone Asia/Tokyo" in capsys.readouterr().err


@pytest.mark.parametrize(
    "vault",
    [
        "host={folder} password=S3cretPw",
        " postgresql://app:S3cretPw@/hemory?host={folder}",
        "'postgresql://app:S3cretPw@/hemory?host={folder}'",
        "jdbc:postgresql:///hemory?host={folder}&password=S3cretPw",
    ],
)
def test_a_servers_address_is_never_taken_for_a_files_name(vault, tmp_path, capsys):
    assert main(["info", "--vault", vault.format(folder=tmp_path)]) == 1
    assert "S3cretPw" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("command", ["--valt {} list", "info --valt {}", "info {}"])
def test_a_misplaced_url_is_quoted_without_its_password(command, capsys):
    with pytest.raises(SystemExit):
        main(command.format("postgresql://app:S3cretPw@db.invalid/hemory").split())
    error = capsys.readouterr().err
    assert ("db.invalid" in error, "S3cretPw" in error) == (True, False)


def test_tags_details_and_the_owner_are_set_and_used(run, filled, write):
    path = write("Ana Lopez: The oak is late.\nBen Berg: Again?\nAna Lopez: Yes.")
    assert run("import", str(path), "--title", "Delays", "--tag", "work", "--tag", "oak")[0] == 0
    assert run("edit", "thu-call", "--tag", "work", "--started-at", "2025-01-02 09:00")[0] == 0
    assert run("owner", "Lopez")[0] == 0
    assert run("list", "--tag", "work")[1].count("\nrecording") == 2
    assert (
        "\tthu-call\t" in run("list", "--when", "2025", "--present", "Mei", "--present", "Noor")[1]
    )
    assert "\tDelays\n" in run("find", "oak", "--speaker", "me", "--order", "time")[1]
    assert run("show", "thu-call", "--at", "-1")[1].endswith("\n4\tMei:speaker_2\t那就签吧。\n")
    assert run("forget", "--tag", "oak", "--yes")[0] == 0
    assert run("list", "--tag", "work")[1].count("\nrecording") == 1


def test_the_mcp_server_shows_only_its_share(filled):
    mcp = pytest.importorskip("mcp")
    for id, tags in ("r1", ["work"]), ("r2", ["work", "health"]):
        add(filled, id, "Hello.", tags=tags)
    arguments = ["-m", "hemory", "mcp", "--vault", str(filled.path)]
    arguments += ["--tag", "work", "--without-tag", "health"]

    async def ask():
        server = mcp.StdioServerParameters(command=sys.executable, args=arguments)
        async with mcp.Client(server) as client:
            rows = (await client.call_tool("list_transcripts", {})).content[0].text.split("\n")
            names = {tool.name for tool in (await client.list_tools()).tools}
            return [row.split("\t")[1] for row in rows[1:]], "label_speaker" in names

    assert asyncio.run(ask()) == (["r1"], False)


def test_summaries_are_saved_listed_and_deleted(new_sqlite_vault, capsys):
    add(vault := new_sqlite_vault(), "r", "One.", "Two.")

    def printed(*words):
        assert main([*words, "--vault", str(vault.path)]) == 0
        return capsys.readouterr().out

    printed("save-summary", "Counting.", "--recording-id", "r")
    printed("save-summary", "A pair.", "--recording-id", "r", "--first", "2", "--last", "2")
    assert "digest=true | more=false\n# summary 1-2: Counting.\n" in printed(
        "show", "r", "--digest"
    )
    assert printed("summaries", "r", "--delete") == "2-2\tcurrent\tA pair.\n"
    assert "with 1 summary" in printed("forget", "--containing", "pair", "--yes")
    assert printed("summaries", "r") == ""
