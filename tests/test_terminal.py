"""What a person at a terminal gets: readable chats, a pager, whole words and short ids."""

import io
import json
import os
import sys

import pytest

from hemory import SQLiteVault, Toolkit, iter_recordings, read_transcript, restrict
from tests.helpers import add, main
from tests.internals import laid_out

CHAT = "4f9c21aa-0b1c-4d2e-8f30-123456789abc"
LONG_PATH = "/home/noor/projects/tea-shop/packages/accounts/src/invoices/reconcile.py"
EDIT = {"file_path": LONG_PATH, "old_string": 'if a:\n\tsay("x")\n', "all": False}
MESSAGES = [
    {"role": "user", "content": "Steps:\r\n- one\r\n\r\n- two \x1b[2J"},
    {"role": "assistant", "content": [{"type": "tool_use", "name": "Edit", "input": EDIT}]},
    {
        "role": "assistant",
        "tool_calls": [{"function": {"name": "Edit", "arguments": json.dumps(EDIT)}}],
    },
    {"role": "tool", "content": json.dumps({"output": "done\nok", "seconds": 0.5})},
]
posix_only = pytest.mark.skipif(os.name == "nt", reason="POSIX shells")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEMORY_VAULT", "v.db")
    with SQLiteVault("v.db", "UTC") as vault:
        title = "Reconciling the quarterly invoices with the statements of both bank accounts"
        vault.conversations.save(CHAT, MESSAGES, title=title, project=LONG_PATH)
        for id in "call-1", "call-10", "standup-0a8f5d":
            add(vault, id, f"The shelves ship on Thursday, says {id}.")
        yield vault


@pytest.fixture
def run(stored, capfd, monkeypatch):
    def run(command, typed=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        status = main(command.split())
        return status, *(each.replace("\r\n", "\n") for each in capfd.readouterr())

    return run


@pytest.fixture
def on_a_terminal(run, monkeypatch):
    for name, value in {"PAGER": "", "COLUMNS": "100", "NO_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)

    def on_a_terminal(command):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        return run(command)[1]

    return on_a_terminal


def test_show_keeps_line_breaks_and_prints_an_edit_as_text(on_a_terminal):
    rows = on_a_terminal(f"show {CHAT}").splitlines()
    texts = [row[len("0  assistant  ") :] for row in rows[rows.index("0  user       Steps:") :]]
    edit = [
        "[Edit]",
        f"file_path: {LONG_PATH}",
        "old_string:",
        "  if a:",
        '    say("x")',
        "all: false",
    ]
    assert [text for text in texts if text != ""] == [
        *("Steps:", "- one", "- two \\x1b[2J"),
        *edit,
        *edit,
        *("output:", "  done", "  ok", "seconds: 0.5"),
    ]


def test_show_on_a_terminal_takes_the_tools_options(on_a_terminal):
    page = on_a_terminal(f"show {CHAT} --roles tool --limit 1")
    assert (page.count("[Edit]"), "Steps" in page) == (1, False)
    cursor = page.partition("cursor=")[2].split()[0]
    assert "2  assistant  [Edit]" in on_a_terminal(f"show --after {cursor}")
    assert on_a_terminal(f"show {CHAT} --at 99") == ""


def test_show_on_a_terminal_hides_credentials_and_cuts_nothing(on_a_terminal, stored):
    key = "ghp_" + "Zx81QmT4vLw9Rk2Bn7Yc5Hd3Jf6Gs0PaUeWi"
    stored.conversations.save("long", [{"role": "user", "content": "a row\n" * 3000 + key}])
    page = on_a_terminal("show long")
    assert (page.count("a row\n"), page.count("# chat="), key in page) == (3000, 1, False)


def test_a_pipe_gets_the_tools_page_and_no_pager(run, stored, monkeypatch):
    monkeypatch.setenv("PAGER", "exit 1")
    assert run(f"show {CHAT}") == (0, read_transcript(stored, conversation_id=CHAT) + "\n", "")


@posix_only
@pytest.mark.parametrize(
    ("pager", "start"),
    [("sed 's/^/> /'", "> # recording="), ("./no-such-pager", "# recording="), ("true", "")],
)
def test_show_uses_the_pager_if_it_starts(on_a_terminal, monkeypatch, pager, start):
    monkeypatch.setenv("PAGER", pager)
    assert on_a_terminal("show call-1").partition("call-1")[0] == start


@pytest.mark.parametrize(
    "command",
    [
        *("list", "list --digest", "list shelves", "find reconcile shelves", "search --limit 1"),
        *("chats reconcile", "unidentified", "lines call-1 s1", "show call-1"),
    ],
)
def test_no_word_is_broken_at_100_columns(run, on_a_terminal, command):
    piped, shown = run(command)[1], on_a_terminal(command)
    assert shown.split() == piped.split()
    assert [row for row in shown.splitlines() if len(row) > 100 and len(row.split()) > 1] == []


def test_long_and_korean_words_stay_whole_and_code_keeps_its_indentation():
    assert laid_out(["1\tsee " + "x" * 39], 40).split("\n") == ["1", "    see", "    " + "x" * 39]
    assert laid_out(["안녕하세요 반갑습니다"], 16) == "안녕하세요\n반갑습니다"
    assert laid_out(["def f():\n  one two three"], 10) == "def f():\n  one two\n  three"


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("show 4f9c", f"# chat={CHAT}"),
        ("show call-1", "# recording=call-1 "),  # a whole id wins
        ("find steps --conversation-id 4f", CHAT),
        ("chats steps --conversation-id 4f", CHAT),
        ("search --recording-id stand", "says standup"),
        ("label stand s1 --name Mei", "recording standup-0a8f5d"),
        ("edit stand 1 --text Hello", "Hello"),
        ("summaries 4f", ""),
        ("forget --recording-id stand --dry-run", "1 line in 1 recording"),
    ],
)
def test_the_start_of_an_id_is_enough(run, command, shown):
    status, out, _ = run(command)
    assert status == 0
    assert shown in out


def test_an_error_lists_the_candidates(run, stored):
    assert "'call' is the start of 'call-10', 'call-1'; give more" in run("show call")[2]
    for number in range(20, 32):
        add(stored, f"call-{number}", "Hello.")
    assert "'call-22' and 4 more" in run("lines call s1")[2]


def test_nothing_is_erased_by_the_start_of_an_id_without_asking(run, stored):
    assert "'standup-0a8f5d'; with --yes" in run("delete stand --yes")[2]
    assert run("forget --recording-id stand --yes")[0] == 1
    assert run("delete call-1", typed="y\n")[0] == 0
    assert run("delete call-1", typed="y\n")[0] == 1  # and not call-10
    assert "Deleted recording standup-0a8f5d" in run("delete stand", typed="y\n")[1]
    assert [each.id for each in iter_recordings(stored)] == ["call-10"]
    assert "add --chat" in run(f"delete {CHAT}")[2]


@pytest.mark.parametrize("tool", ["read_transcript", "find_passages", "save_summary"])
def test_a_tool_says_which_argument_an_id_belongs_to(stored, tool):
    rest = {"find_passages": {"query": "tea"}, "save_summary": {"text": "Tea."}}.get(tool, {})
    call = Toolkit(stored)[tool].call
    assert call({"recording_id": CHAT, **rest}).text.endswith("as conversation_id")
    assert call({"conversation_id": "call-1", **rest}).text.endswith("as recording_id")


def test_a_restricted_vault_does_not_tell_that_an_id_exists_outside(stored):
    view = restrict(stored, tags=[])
    assert "that is" not in read_transcript(view, recording_id=CHAT)
    assert "that is" not in read_transcript(view, conversation_id="call-1")


def test_find_takes_its_words_without_quotes_and_a_month_or_a_range(run, capfd, time_machine):
    time_machine.move_to("2026-12-30T12:00Z")
    main(["find", "when do shelves ship", "--when", "2026-06"])
    quoted = capfd.readouterr().out.replace("\r\n", "\n")
    assert "Thursday" in quoted
    assert run("find when do shelves ship --when june")[1] == quoted
    assert "call-1" in run("list --when 2026-06-01..today")[1]
    assert "call-1" not in run("list --when 2026-11-01..today")[1]


def test_a_chats_subagents_do_not_compete_with_the_start_of_its_id(run, stored):
    stored.conversations.save(f"{CHAT}/agent-a7", [{"role": "user", "content": "Look."}])
    assert f"# chat={CHAT} " in run("show 4f9c")[1]
    assert f"# chat={CHAT}/agent-a7 " in run(f"show {CHAT}/ag")[1]
