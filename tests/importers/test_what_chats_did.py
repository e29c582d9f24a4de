"""A chat's agent, branch and files, the filters on them, and the titles made from prompts."""

import json
import sqlite3
from contextlib import closing
from io import StringIO

import pytest

import hemory
from hemory import InvalidInputError, MemoryVault, SQLiteVault, Toolkit, parse
from hemory.integrations.anthropic import record
from hemory.testing import VaultBuilder
from tests.helpers import bytes_of, dump, main, run_sql
from tests.importers.logs import claude, codex, codex_says, copilot, gemini, jsonl, pi, text
from tests.shared import shared_file

PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n*** Add File: c.py\n+x\n"


def use(path="/work/shop/a.py", id="t1", name="Edit", given=None):
    return {"type": "tool_use", "id": id, "name": name, "input": given or {"file_path": path}}


def outcome(said="Done.", id="t1", **more):
    return {"type": "tool_result", "tool_use_id": id, "content": said} | more


def call(*arguments, **named):
    return {"role": "assistant", "content": [use(*arguments, **named)]}


def result(*arguments, **named):
    return {"role": "user", "content": [outcome(*arguments, **named)]}


def says(role, words="Carry on, please."):
    return {"role": role, "content": words}


def chat_in(vault):
    (chat,) = hemory.get_transcripts(vault)
    return chat


def files_of(*messages):
    """Give the files of a chat, which are the same whether it comes whole or bit by bit."""
    whole, growing = MemoryVault(), MemoryVault()
    whole.conversations.save("c", messages)
    for message in messages:
        growing.conversations.append("c", [message])
    assert chat_in(whole).files == chat_in(growing).files
    return list(chat_in(whole).files)


@pytest.mark.parametrize(
    ("name", "given", "paths"),
    [
        ("Write", {"file_path": "a.py", "content": PATCH}, ["a.py"]),
        ("NotebookEdit", {"notebook_path": "a.ipynb"}, ["a.ipynb"]),
        ("mcp__disk__write_file", {"path": "a.py"}, ["a.py"]),
        ("edit_file", {"target_file": "a.py"}, ["a.py"]),
        ("multi_replace_string_in_file", {"replacements": [{"filePath": "a"}]}, ["a"]),
        ("apply_patch", {"patchText": PATCH}, ["a.py", "b.py", "c.py"]),
        ("shell", {"command": ["apply_patch", PATCH]}, ["a.py", "b.py", "c.py"]),
        ("shell", {"cmd": f"cd x && apply_patch <<'E'\n{PATCH}E"}, ["a.py", "b.py", "c.py"]),
        ("shell", {"cmd": f"cat > notes <<'E'\n{PATCH}E"}, []),
        ("str_replace_editor", {"command": "create", "path": "a.py"}, ["a.py"]),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, []),
        ("Read", {"file_path": "a.py"}, []),
        ("Edit", {"file_path": 7}, []),
    ],
)
def test_which_calls_write(name, given, paths):
    assert files_of(call(name=name, given=given), result()) == paths


@pytest.mark.parametrize(
    ("said", "is_written"),
    [
        ("The file /src/error.py has been updated.\n1 raise Error('not found')", True),
        ("Successfully wrote 9 bytes to not found", True),
        ("Exit code: 0\nOutput:\nSuccess.", True),
        ('{"diff": "raise Error"}', True),
        ("<tool_use_error>File has not been read yet.</tool_use_error>", False),
        ("The user doesn't want to proceed with this tool use.", False),
        ("EACCES: open '/etc/hosts'", False),
        ("Found 2 matches of the string", False),
        ("Wall time: 1\nProcess exited with code 1", False),
        ('{"success": false}', False),
        ('{"status": "denied"}', False),
        ('{"status": "completed", "output": "Exit code: 1"}', False),
        ("The file was not successfully written.", False),
    ],
)
def test_a_result_without_a_flag_is_read_by_its_opening(said, is_written):
    assert bool(files_of(call(), result(said), says("assistant"))) == is_written


@pytest.mark.parametrize(
    ("messages", "paths"),
    [
        ([call("a")], []),
        ([call("a"), result("Hm.", is_error=True)], []),
        ([call("a"), call("b", "t2"), result(id="t2"), result(is_error=True)], ["b"]),
        ([call("a"), says("assistant")], ["a"]),
        ([call("a"), says("user"), says("assistant")], []),
        ([call("a"), says("user"), result()], ["a"]),
        ([says("user"), call("a"), says("assistant"), result(is_error=True)], []),
        ([call("a"), result(), call("a"), says("assistant"), result(is_error=True)], ["a"]),
        ([call("a"), *[call(name="Read", id="r"), result(id="r")] * 40, result()], ["a"]),
    ],
)
def test_calls_are_paired_with_their_results(messages, paths):
    assert files_of(*messages) == paths


def test_calls_in_the_shape_of_openai():
    function = {"name": "write_file", "arguments": json.dumps({"path": "a.py"})}
    asked = {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}
    assert files_of(asked, {"role": "tool", "tool_call_id": "1", "content": "ok"}) == ["a.py"]
    assert files_of(asked, {"role": "tool", "tool_call_id": "1", "content": "Error: x"}) == []


def log_of(program, path, has_failed):
    """Write a log in which only the program's own flag tells that the write failed."""
    if program == "claude-code":
        return [
            claude("1", "assistant", [use(path)], gitBranch="old"),
            claude("2", "user", [outcome("Hm.", is_error=has_failed)], gitBranch="tea"),
        ]
    if program == "codex":
        output = json.dumps({"output": "Hm.", "metadata": {"exit_code": int(has_failed)}})
        patch = f"*** Begin Patch\n*** Add File: {path}\n"
        asked = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
        return [
            codex("session_meta", id="s1", cwd="/work/shop", git={"branch": "tea"}),
            codex("response_item", call_id="t", **asked),
            codex("response_item", type="custom_tool_call_output", call_id="t", output=output),
            codex_says("assistant", "So."),
        ]
    if program == "copilot-cli":
        asked = {"toolCallId": "t", "name": "create", "arguments": {"path": path}}
        answered = {"toolCallId": "t", "success": not has_failed, "result": {"content": "Hm."}}
        return [
            copilot("0", "session.start", sessionId="s1", context={"branch": "tea"}),
            copilot("1", "assistant.message", toolRequests=[asked]),
            copilot("2", "tool.execution_complete", **answered),
        ]
    if program == "pi":
        asked = {"type": "toolCall", "id": "t", "name": "write", "arguments": {"path": path}}
        return [
            {"type": "session", "id": "s1", "cwd": "/work/shop"},
            pi("1", 0, role="assistant", content=[asked]),
            pi("2", 0, role="toolResult", toolCallId="t", content="Hm.", isError=has_failed),
        ]
    response = {"id": "t", "response": {"error" if has_failed else "output": "Hm."}}
    asked = {"id": "t", "name": "replace", "args": {"file_path": path}}
    return [
        {"sessionId": "s1", "projectHash": "9f"},
        gemini("1", "gemini", "", toolCalls=[asked | {"result": [{"functionResponse": response}]}]),
    ]


@pytest.mark.parametrize("has_failed", [False, True])
@pytest.mark.parametrize(
    ("program", "branch"),
    [
        ("claude-code", "tea"),
        ("codex", "tea"),
        ("copilot-cli", "tea"),
        ("pi", None),
        ("gemini-cli", None),
    ],
)
def test_a_log_that_is_synced_row_by_row(vault, write, program, branch, has_failed):
    rows = log_of(program, "a.py", has_failed)
    for count in range(len(rows)):
        hemory.sync(vault, [write(jsonl(*rows[: count + 1]), "logs/s1.jsonl").parent])
    chat = chat_in(vault)
    assert (chat.agent, chat.branch, chat.files) == (
        program,
        branch,
        () if has_failed else ("a.py",),
    )
    hemory.restore_vault(copy := MemoryVault(), StringIO(dump(vault)))
    assert chat_in(copy) == chat


@pytest.mark.parametrize(
    ("folder", "count"),
    {
        "claude-code": 1,
        "cline": 0,
        "codex": 1,
        "cursor": 2,
        "droid": 1,
        "gemini-cli": 4,
        "openclaw": 0,
        "opencode": 1,
        "pi": 3,
        "qwen-code": 0,
        "roo-code": 0,
        "vscode-copilot": 2,
    }.items(),
)
def test_the_real_logs(folder, count):
    hemory.sync(vault := MemoryVault(), [shared_file(f"chats/{folder}")])
    assert sum(len(chat.files) for chat in hemory.get_transcripts(vault)) == count


def imported(path):
    hemory.import_file(vault := MemoryVault(), path)
    return chat_in(vault)


def test_cline_with_calls_as_xml(write):
    messages = [says("user", "<task>Tidy the shop</task>")]
    for path, said in ("a", "The user denied this operation."), ("b", "It was saved."):
        asked = f"Now.\n<write_to_file>\n<path>{path}</path>\n</write_to_file>"
        answer = [text(f"[write_to_file for '{path}'] Result:"), text(said)]
        messages += [says("assistant", asked), says("user", answer)]
    assert imported(write(messages, "1/api_conversation_history.json")).files == ("b",)


def test_opencode_with_a_blank_result(write):
    states = {"a": {"status": "error"}, "b": {"status": "completed", "output": ""}}
    parts = [
        {
            "id": path,
            "callID": path,
            "type": "tool",
            "tool": "write",
            "state": state | {"input": {"filePath": path}},
        }
        for path, state in states.items()
    ]
    about = {"role": "assistant", "time": {"created": 1741078800000}}
    message = {"info": about, "parts": [*parts, {"id": "p", **text("So.")}]}
    assert imported(write({"info": {"id": "s"}, "messages": [message]}, "s.json")).files == ("b",)


def test_vscode_with_a_call_that_never_ran(write):
    calls = [{"id": p, "name": "create_file", "arguments": {"filePath": p}} for p in "ab"]
    about = {"toolCallRounds": [{"toolCalls": calls}], "toolCallResults": {"b": "Made."}}
    about["renderedUserMessage"] = [text("Owner: a\nCurrent branch: tea\nDefault branch: main")]
    request = {"message": "Tidy", "response": [{"value": "So."}], "result": {"metadata": about}}
    chat = imported(write({"responderUsername": "x", "requests": [request]}, "s.json"))
    assert (chat.branch, chat.files) == ("tea", ("b",))


def test_cursor_with_a_rejected_call(tmp_path):
    rows = {"composerData:c": {}, "messageRequestContext:c:a": {"gitStatusRaw": "On branch tea\n"}}
    for path, decision in ("a", "rejected"), ("b", "accepted"):
        tool = {"name": "write", "rawArgs": {"path": path}, "result": "{}"}
        rows[f"bubbleId:c:{path}"] = {"toolFormerData": tool | {"userDecision": decision}}
    with closing(sqlite3.connect(file := tmp_path / "state.vscdb")) as db, db:
        db.execute("CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value)")
        pairs = [(key, json.dumps(value)) for key, value in rows.items()]
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", pairs)
    assert (imported(file).branch, imported(file).files) == ("tea", ("b",))


@pytest.mark.parametrize(
    "shown", ["rev-parse --abbrev-ref HEAD\nv1.2", "status -b --porcelain\n## v1.2...origin/v1.2"]
)
def test_the_branch_of_droid(write, shown):
    content = [text(f"<system-reminder>\n% git {shown}\n</system-reminder>"), text("Tidy")]
    rows = (
        {"type": "session_start", "id": "s"},
        {"type": "message", "message": says("user", content)},
    )
    assert imported(write(jsonl(*rows), "s.jsonl")).branch == "v1.2"


def test_saving_again_and_recording(vault):
    vault.conversations.save("c", [call("a"), result(), call("b"), result()])
    vault.conversations.save("c", [call("a"), result()])
    assert chat_in(vault).files == ("a",)
    vault.conversations.delete("c")
    history = [says("user"), call("a"), result("Hm.", is_error=True), call("b", "t2")]
    record(vault, "d", history)
    record(vault, "d", [*history, result(id="t2")])
    assert chat_in(vault).files == ("b",)


@pytest.mark.parametrize("erased", ["zebra", "Saved it"])
def test_erasing_a_call_or_its_result_takes_the_path_out(vault, erased):
    first = [call("zebra.py"), result("Saved it."), says("assistant")]
    vault.conversations.save("c", [*first, call("b.py"), result()])
    hemory.forget(vault, containing=erased)
    vault.conversations.append("c", [says("assistant")])
    assert chat_in(vault).files == ("b.py",)


def test_an_erased_path_and_branch_leave_the_file(tmp_path, write):
    rows = [
        claude("0", "user", "Tidy the shop, please."),
        *log_of("claude-code", "zebra.py", False),
    ]
    log = write(jsonl(*rows).replace('"tea"', '"zebra-fix"'), "logs/s1.jsonl")
    with SQLiteVault(tmp_path / "v.db") as vault:
        hemory.import_file(vault, log)
        assert b"zebra" in bytes_of(vault)
        hemory.forget(vault, containing="zebra")
        hemory.import_file(vault, log)
        assert (chat_in(vault).branch, chat_in(vault).files) == (None, ())
        assert b"zebra" not in bytes_of(vault)


def test_credentials_are_hidden():
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    vault = VaultBuilder().chat("c", "user: Hi", branch=key, files=[f"/x/{key}/a.py"]).build()
    assert key not in repr(chat_in(vault)) + hemory.read_transcript(vault, conversation_id="c")
    assert not list(hemory.get_transcripts(vault, file=f"{key}/a.py"))


@pytest.fixture
def work(vault):
    builder = VaultBuilder().recording("r", "2026-06-05 09:00", "Ann: The tea is ready.")
    builder.chat("unix", "user: tea", agent="codex", branch="a|b", files=["/shop/src/app.py"])
    builder.chat("windows", "user: tea", agent="cursor", files=["C:\\Shop\\Src\\App.py"])
    builder.chat("relative", "user: tea", project="/bar", files=["./lib/app.py"])
    builder.fill(vault)
    return vault


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({"agent": "Codex"}, {"unix"}),
        ({"agent": "code"}, set()),
        ({"file": "app.py"}, {"unix", "windows", "relative"}),
        ({"file": "pp.py"}, set()),
        ({"file": "src"}, set()),
        ({"file": "APP.py"}, {"windows"}),
        ({"file": "src\\app.py"}, {"unix", "windows"}),
        ({"file": "c:/shop/src/app.py"}, {"windows"}),
        ({"file": "/src/app.py"}, set()),
        ({"file": "/bar/lib/app.py"}, {"relative"}),
        ({"file": "./app.py", "agent": "cursor"}, {"windows"}),
    ],
)
def test_filters(work, filters, ids):
    assert {each.id for each in hemory.get_transcripts(work, **filters)} == ids
    assert {each.transcript.id for each in hemory.get_passages(work, "tea", **filters)} == ids
    listed = parse.list_transcripts(Toolkit(work).call("list_transcripts", filters).text)
    assert {each.id for each in listed.transcripts} == ids


def test_a_cursor_carries_the_filter_and_speech_is_refused(work):
    first = parse.list_transcripts(hemory.list_transcripts(work, file="src/app.py", limit=1))
    rest = parse.list_transcripts(hemory.list_transcripts(work, after=first.cursor))
    assert len(rest.transcripts) == 1
    with pytest.raises(InvalidInputError, match="one kind"):
        list(hemory.get_transcripts(work, agent="codex", source="speech"))


def test_the_command_line(tmp_path, capsys):
    with SQLiteVault(path := tmp_path / "v.db") as vault:
        VaultBuilder().chat("one", "user: x", files=["a.py"]).chat("other", "user: x").fill(vault)
    main(["list", "--file", "a.py", "--vault", str(path)])
    printed = capsys.readouterr().out
    assert "one" in printed
    assert "other" not in printed


def test_the_header(work):
    page = parse.read_transcript(hemory.read_transcript(work, conversation_id="unix"))
    assert (page.agent, page.branch, page.files) == ("codex", "a|b", ["/shop/src/app.py"])


@pytest.mark.parametrize("size", [300, 2_000, 50_000])
def test_the_header_is_bounded(size):
    paths = [f'/shop/a, "b" | {number:03}.py' for number in range(500)]
    vault = VaultBuilder().chat("c", "user: Hi", agent="codex", files=paths).build()
    printed = hemory.read_transcript(vault, conversation_id="c", page_chars=size)
    page = parse.read_transcript(printed)
    assert len(printed) <= size
    assert len(printed.partition("\n")[0]) < 1_000
    assert page.files == paths[: 500 - page.more_files]


@pytest.mark.parametrize("way", ["forget", "delete", "skip"])
def test_a_sync_leaves_no_bytes_of_a_branch_that_is_not_to_be_kept(new_sqlite_vault, write, way):
    rows = [claude(str(n), "user", f"Zebra {n}.", n, gitBranch="fix/zebra") for n in range(2)]
    vault, folder = new_sqlite_vault(), write(jsonl(*rows), "logs/s1.jsonl").parent
    hemory.sync(vault, [folder], skip=["/work"] if way == "skip" else [])
    if way == "forget":
        hemory.forget(vault, containing="zebra")
    elif way == "delete":
        vault.conversations.delete("s1")
    if way == "forget":  # the chat goes on
        rows.append(claude("2", "user", "Lunch?", 2, gitBranch="fix/zebra"))
    write(jsonl(*rows) + "\n", "logs/s1.jsonl")
    hemory.sync(vault, [folder])
    assert b"zebra" not in bytes_of(vault).lower()


# Chats that 0.3.0 stored.

OLD_ROWS = [
    claude("0", "user", "Do this:\n\n# Sell tea by post\n\nFirst, stamps."),
    *log_of("claude-code", "a.py", False),
    claude("3", "assistant", [use("b.py", "t2")]),
    claude("4", "user", [outcome("Hm.", "t2", is_error=True)]),
]
NEW_COLUMNS = ["agent", "branch", "files", "files_settled"]
AS_IN_0_3_0 = [
    *(f"ALTER TABLE {{}}conversations DROP COLUMN {name}" for name in NEW_COLUMNS),
    "UPDATE {}conversations SET title = 'Do this: # Sell tea by post First, stamps.'",
    """UPDATE {}messages SET body = replace(body, ',"is_error":true', '')""",
]


def check_the_migration(vault, folder):
    """Nothing stored says that `b.py` failed, until the log has been read again."""
    assert (chat_in(vault).agent, chat_in(vault).files) == (None, ("a.py", "b.py"))
    assert hemory.sync(vault, [folder]).imports[0].conversations == {"s1": "unchanged"}
    chat = chat_in(vault)
    assert (chat.agent, chat.branch, chat.files) == ("claude-code", "tea", ("a.py",))
    assert (chat.title, chat.size) == ("Sell tea by post", len(OLD_ROWS))
    assert not hemory.sync(vault, [folder]).imports


def test_migrating_sqlite(tmp_path, write):
    folder = write(jsonl(*OLD_ROWS), "logs/s1.jsonl").parent
    with SQLiteVault(path := tmp_path / "v.db") as vault:
        hemory.sync(vault, [folder])
    for statement in [*AS_IN_0_3_0, "PRAGMA user_version = 3"]:
        run_sql(path, statement.format(""))
    with SQLiteVault(path, read_only=True) as vault:
        assert chat_in(vault).files == ("a.py", "b.py")
    with SQLiteVault(path) as vault:
        check_the_migration(vault, folder)


def test_migrating_postgres(server, write):
    from hemory.postgres import PostgresVault

    folder = write(jsonl(*OLD_ROWS), "logs/s1.jsonl").parent
    server.run_sql("CREATE DATABASE older_chats")
    with PostgresVault(server.url("older_chats")) as vault:
        hemory.sync(vault, [folder])
    statements = [each.format("hemory.") for each in AS_IN_0_3_0]
    server.run_sql(*statements, "UPDATE hemory.format SET version = 2", database="older_chats")
    with PostgresVault(server.url("older_chats")) as vault:
        check_the_migration(vault, folder)


def test_restoring_an_older_export(vault, write):
    folder = write(jsonl(*OLD_ROWS), "logs/s1.jsonl").parent
    hemory.sync(old := MemoryVault(), [folder])
    rows = list(map(json.loads, dump(old).replace(',"is_error":true', "").splitlines()))
    rows = [{name: row[name] for name in row if name not in NEW_COLUMNS} for row in rows]
    for row in rows:
        if row["type"] == "conversation":
            row["title"] = "Do this: # Sell tea by post First, stamps."
    hemory.restore_vault(vault, StringIO(jsonl(*rows)))
    check_the_migration(vault, folder)


# Titles.


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        (["Carry out this plan:\n\n# Sell tea by post\n\nFirst, stamps."], "Sell tea by post"),
        (["Voici le plan :\n## Plan\nVendre du thé"], "Plan Vendre du thé"),
        (["Fix this error:\nKeyError: tea"], "Fix this error: KeyError: tea"),
        (["hi", "你好", "Why is the tea cold?", "And the milk, too?"], "Why is the tea cold?"),
        (["hi", "ok"], "hi"),
        (["为什么茶是凉的", "And the milk, too?"], "为什么茶是凉的"),
    ],
)
def test_titles_from_prompts(vault, write, prompts, title):
    rows = [claude(str(at), "user", [text(each)]) for at, each in enumerate(prompts)]
    hemory.import_file(whole := MemoryVault(), write(jsonl(*rows), "whole.jsonl"))
    for count in range(len(rows)):
        hemory.sync(vault, [write(jsonl(*rows[: count + 1]), "logs/s1.jsonl").parent])
    assert chat_in(vault).title == chat_in(whole).title == title


def test_a_short_title_of_its_own_stays(write):
    rows = [claude("1", "user", "hi"), {"type": "custom-title", "customTitle": "Tea"}]
    hemory.sync(vault := MemoryVault(), [write(jsonl(*rows), "logs/s1.jsonl").parent])
    rows.append(claude("2", "user", "Why is the tea cold?"))
    hemory.sync(vault, [write(jsonl(*rows), "logs/s1.jsonl").parent])
    assert chat_in(vault).title == "Tea"


def test_a_heading_goes_with_its_prompt(vault, write):
    hemory.import_file(vault, write(jsonl(*OLD_ROWS), "s1.jsonl"))
    hemory.forget(vault, containing="stamps")
    assert chat_in(vault).title is None
