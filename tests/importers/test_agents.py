"""The programs of `agents`, and what no program may have mistaken for the user's words."""

import importlib
import json
import os
import shutil
import time
from contextlib import closing, suppress

import pytest

import hemory
from hemory import MemoryVault, get_transcripts, import_file, parse, sync
from tests.helpers import dump
from tests.importers import agents
from tests.importers.agents import DATABASES, NOISE, PROGRAMS, PROJECT, TOKEN, iso, put
from tests.internals import FileImport, agent_logs, contents, programs, without_elements
from tests.shared import shared_file

CHAT = [
    ("user", "Why is <task> in the view?"),
    ("assistant", "It is a typo."),
    ("user", "Mend the quince."),
    ("assistant", "Done."),
]


def said(vault, id):
    found = []
    for message in vault.conversations.get(id):
        parts = message["content"]
        texts = [parts] if isinstance(parts, str) else [part.get("text") for part in parts]
        found += [(message["role"], text) for text in texts if text]
    return found


def keep(program, *chat):
    time.sleep(0.01)  # so that the file gets another time of change
    program.keep(*chat)


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_sync_finds_each_chat_with_its_details_and_follows_it(vault, home, kind):
    program = kind(home)
    program.keep("a", CHAT[:2])
    program.keep("b", CHAT[:2])
    report = sync(vault)
    assert ({each.format for each in report.imports}, report.failures) == ({kind.format}, ())
    assert not any(each.warnings for each in report.imports)
    assert {
        (t.id, t.title, t.project, t.started_at.isoformat()) for t in get_transcripts(vault)
    } == {(id, f"On {id}" if kind.has_titles else CHAT[0][1], PROJECT, iso(0)) for id in "ab"}
    assert sync(vault).imports == ()
    hemory.forget(vault, containing="typo", conversation_id="a")
    if kind.rewrites:
        keep(program, "a", [*CHAT[:3], ("assistant", "Do")])
        sync(vault)
    keep(program, "a", CHAT)
    sync(vault)
    assert (said(vault, "a"), said(vault, "b")) == ([CHAT[0], *CHAT[2:]], CHAT[:2])
    assert NOISE not in dump(vault)
    assert TOKEN not in dump(vault)


@pytest.mark.parametrize(
    ("kind", "usual", "other", "variable"),
    [
        (agents.VSCode, ".config", "Library/Application Support", None),
        (agents.CursorEditor, ".config", "AppData/Roaming", None),
        (agents.Cline, ".config", "elsewhere", "APPDATA"),
        (agents.RooCode, ".config", "elsewhere", "XDG_CONFIG_HOME"),
        (agents.ClineSession, ".cline", "elsewhere", "CLINE_DIR"),
        (agents.CursorAgent, ".cursor", "elsewhere", "CURSOR_CONFIG_DIR"),
        (agents.OpenCode, ".local/share", "elsewhere", "XDG_DATA_HOME"),
        (agents.OpenCode, agents.OpenCode.file, "my chats?.data", "OPENCODE_DB"),
        (agents.QwenCode, ".qwen", "elsewhere", "QWEN_HOME"),
        (agents.OpenClaw, ".openclaw", "elsewhere", "OPENCLAW_STATE_DIR"),
    ],
)
def test_a_folder_is_found_on_each_system_or_where_it_was_moved(
    home, monkeypatch, kind, usual, other, variable
):
    other = other.replace("?", "#") if os.name == "nt" else other
    kind(home).keep("a", CHAT)
    (home / other).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(home / usual, home / other)
    if variable:
        monkeypatch.setenv(variable, str(home / other))
    sync(vault := MemoryVault())
    assert said(vault, "a") == CHAT


def test_a_chat_that_cursor_keeps_twice_is_stored_once(vault, home):
    agents.CursorEditor(home).keep("a", CHAT)
    for id in "ab":
        agents.CursorAgent(home).keep(id, CHAT)
    sync(vault)
    assert said(vault, "a") == said(vault, "b") == CHAT


@pytest.mark.parametrize("kind", DATABASES)
def test_a_database_is_only_read_and_its_program_never_waits(vault, home, kind, monkeypatch):
    program = kind(home)
    program.keep("a", CHAT)
    folder = (home / kind.file).parent
    before = {path: path.read_bytes() for path in folder.iterdir()}
    sync(vault)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    with closing(program.connect()) as db:
        with db:
            program.write(db, "b", CHAT)
        program.write(db, "not committed", CHAT)
        sync(vault)
        db.rollback()
        assert sorted(vault.conversations.list()) == ["a", "b"]
        # Without a log, any lock of a reader would make this writer fail at once.
        db.execute("PRAGMA journal_mode = delete")
        store = FileImport.store

        def writing_meanwhile(*arguments):
            with db:
                db.execute("INSERT INTO secrets VALUES (1)")
            return store(*arguments)

        monkeypatch.setattr(FileImport, "store", writing_meanwhile)
        assert len(import_file(MemoryVault(), home / kind.file).conversations) == 2


def test_no_other_table_can_be_read(home):
    agents.OpenCode(home).keep("a", CHAT)
    content = contents.content_at(home / agents.OpenCode.file)
    with (
        closing(programs.Database(content, b"", ["part"])) as database,
        pytest.raises(hemory.InvalidInputError),
    ):
        database.rows("SELECT * FROM secrets")


@pytest.mark.parametrize("kind", DATABASES)
def test_a_new_message_takes_as_many_queries_in_a_large_store_as_in_a_small_one(
    tmp_path, kind, monkeypatch
):
    rows, counts = programs.Database.rows, []
    for size in (20, 200):
        program, vault = kind(tmp_path / str(size)), MemoryVault()
        for number in range(size):
            program.keep(f"c{number}", CHAT[:2])
        sync(vault, [folder := (program.home / kind.file).parent])
        keep(program, "c0", CHAT[:3])
        fetched = []
        with monkeypatch.context() as patch:
            patch.setattr(
                programs.Database,
                "rows",
                lambda *a, f=fetched: f.append(found := rows(*a)) or found,
            )
            sync(vault, [folder])
        counts.append(len(fetched) + sum(map(len, fetched)))
        assert said(vault, "c0") == CHAT[:3]
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("kind", "table"),
    list(zip(DATABASES, ["cursorDiskKV2", "part_v2", "transcript_events_new"], strict=True)),
)
def test_a_later_version_of_a_table_of_chats_is_reported(vault, home, kind, table):
    (program := kind(home)).keep("a", CHAT)
    for name, is_reported in ("settings_v2", False), (table, True):
        with closing(program.connect()) as db, db:
            db.execute(f"CREATE TABLE {name} (data)")
        report = hemory.import_file(vault, home / kind.file)
        assert any(name in warning for warning in report.warnings) == is_reported
    assert said(vault, "a") == CHAT


@pytest.mark.parametrize("kind", DATABASES)
def test_a_database_that_was_made_anew_or_is_uploaded_is_read_whole(vault, home, kind):
    for id in "ab":
        (home / kind.file).unlink(missing_ok=True)
        keep(kind(home), id, CHAT)
        sync(vault)
    assert said(vault, "a") == said(vault, "b") == CHAT
    hemory.import_data(other := MemoryVault(), (home / kind.file).read_bytes(), name="upload")
    assert said(other, "b") == CHAT


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        (
            agents.CursorEditor,
            "UPDATE cursorDiskKV SET value = x'7bff' WHERE key = 'bubbleId:a:b1'",
        ),
        (agents.OpenCode, "UPDATE part SET data = '[' WHERE id = 'a-1-0'"),
        (agents.OpenClaw, "UPDATE transcript_events SET event_json = '{' WHERE seq = 2"),
    ],
)
def test_damage_costs_only_itself_and_is_reported(vault, home, kind, damage):
    (program := kind(home)).keep("a", CHAT)
    with closing(program.connect()) as db, db:
        db.execute(damage)
    (report,) = sync(vault).imports
    assert (said(vault, "a"), len(report.warnings)) == ([CHAT[0], *CHAT[2:]], 1)
    agents.Droid(home).keep("b", CHAT)
    (home / kind.file).write_bytes(programs.SIGNATURE + b"\xff" * 4_000)
    (failure,) = sync(vault).failures
    assert ("its database cannot be read" in failure, said(vault, "b")) == (True, CHAT)


def test_a_compressed_row_waits_for_a_python_that_can_read_it(vault, home, monkeypatch):
    zstd = next(filter(None, map(module_if_there, contents._ZSTD)), None) or pytest.skip(
        "no Zstandard"
    )
    (program := agents.OpenClaw(home)).keep("a", CHAT[:2])
    with closing(program.connect()) as db, db:
        db.create_function("packed", 1, lambda text: zstd.compress(text.encode()))
        db.execute(
            "UPDATE transcript_events SET event_zstd = packed(event_json), event_json = NULL "
            "WHERE seq = 2"
        )
    with monkeypatch.context() as patch:
        patch.setattr(contents, "_ZSTD", [])
        assert "backports.zstd" in sync(vault).imports[0].warnings[0]
    keep(program, "a", CHAT)
    sync(vault)
    assert said(vault, "a") == CHAT


def module_if_there(name):
    with suppress(ImportError):
        return importlib.import_module(name)


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("<r>added</r>Typed.", "Typed."),
        ("Typed.<r>\nadded\n</r>", "Typed."),
        ('<r id="1">added</r>\n<r>added</r>', ""),
        ("<r> shows up. Hide it.\n\n<r>\nadded\n</r>", "<r> shows up. Hide it."),
        ("Drop `<r>` up to `</r>`.", None),
        ("What is <r>this</r>", None),
        ("<r>this</r> is what I see", None),
        ("I see:\n```\n<r>\nthis\n</r>\n```", None),
        ("No opening </r>", None),
    ],
)
def test_a_tag_that_the_user_typed_stays(text, typed):
    assert without_elements(text, "r") == (text if typed is None else typed)


def claude(at, content, role="user", **more):
    return {
        "type": role,
        "sessionId": "s",
        "uuid": str(at),
        "timestamp": iso(at),
        "message": {"content": content},
        **more,
    }


def test_claude_codes_commands_teammates_and_large_results(vault, tmp_path):
    preview = "<persisted-output>\nFull output saved to: /gone/s/tool-results/b1.txt\nPreview"
    put(
        log := tmp_path / "s.jsonl",
        claude(0, "<command-name>/clear</command-name>\n<command-args></command-args>"),
        claude(1, "<command-message>tidy</command-message>\n<command-name>/tidy</command-name>"),
        claude(
            2, '<teammate-message teammate_id="bo">\nI am done.\n</teammate-message>\nThanks, Bo.'
        ),
        claude(3, "Look for a heron.", isSidechain=True),
        claude(4, [{"type": "tool_result", "tool_use_id": "t", "content": preview}]),
    )
    put(whole := tmp_path / "s/tool-results/b1.txt", "quokka")
    for _ in range(2):
        import_file(vault, log)
        whole.unlink(missing_ok=True)
    assert said(vault, "s") == [
        ("user", "/tidy"),
        ("user", "Thanks, Bo."),
        ("agent", "I am done."),
        ("agent", "Look for a heron."),
    ]
    assert hemory.transcript_search(vault, "quokka").startswith("s#4 tool")


@pytest.mark.parametrize("removal", ["$patch", "$set"])
def test_what_gemini_writes_again_is_stored_once_but_a_true_repeat_twice(vault, tmp_path, removal):
    def row(at, role, text):
        return {"id": str(at), "timestamp": iso(at), "type": role, "content": [{"text": text}]}

    chat = [("user", "Go on."), ("gemini", "A quokka."), ("user", "Go on.")]
    rows = [
        {"sessionId": "g", "projectHash": "p"},
        *(row(at, *each) for at, each in enumerate(chat)),
    ]
    put(tmp_path / "g.jsonl", *rows)
    sync(vault, [tmp_path])
    hemory.forget(vault, containing="quokka")
    again = [row(at, *each) for at, each in enumerate(chat, 3)]
    change = {"removeIds": list("012")} if removal == "$patch" else {"messages": again}
    put(tmp_path / "g.jsonl", *rows, *again, {removal: change}, row(9, "user", "Go on."))
    sync(vault, [tmp_path])
    assert said(vault, "g") == [("user", "Go on.")] * 3


def test_codex_reads_its_index_once_and_tells_the_user_from_the_program(
    vault, tmp_path, monkeypatch
):
    def item(role, text, **more):
        return {
            "type": "response_item",
            "payload": {"type": "message", "role": role, "content": text},
            **more,
        }

    put(tmp_path / "session_index.jsonl", *({"id": id, "thread_name": f"On {id}"} for id in "ab"))
    for id in "ab":
        put(
            tmp_path / f"sessions/{id}.jsonl",
            {"type": "session_meta", "payload": {"id": id}},
            item("user", "# Files mentioned by the user:\n\n## My request:\nFix it"),
            item("user", "Why\n## My request for Codex:\nthere?"),
            item(
                "user",
                "<user_shell_command>\n<command>\nmake\n</command>\n<result>\nok\n</result>\n</user_shell_command>",
            ),
            item("user", "<user_action>\n<results>\nA bug.\n</results>\n</user_action>"),
            item("assistant", "A recap.", metadata={"compaction_output": True}),
        )
    reads, read = [], agent_logs.text_beside
    monkeypatch.setattr(agent_logs, "text_beside", lambda path: reads.append(path) or read(path))
    sync(vault, [tmp_path / "sessions"])
    assert (len(reads), {each.title for each in get_transcripts(vault)}) == (1, {"On a", "On b"})
    assert [text for _, text in said(vault, "a")] == [
        "Fix it",
        "Why\n## My request for Codex:\nthere?",
        "! make",
    ]
    assert "tool: A bug." in hemory.transcript_search(vault, "bug")


def test_a_research_report_is_kept(vault, write):
    state = json.dumps({"report_message": {"content": {"parts": ["Lime cures slowly."]}}})
    node = {"author": {"role": "tool"}, "metadata": {"chatgpt_sdk": {"widget_state": state}}}
    import_file(
        vault, write([{"id": "c", "current_node": "a", "mapping": {"a": {"message": node}}}])
    )
    assert said(vault, "c") == [("assistant", "Lime cures slowly.")]


def test_a_sync_says_once_what_it_passed_over_and_a_plain_list_keeps_its_details(vault, tmp_path):
    put(tmp_path / "logs/odd.jsonl", *[{"who": "user", "says": "Hello."}] * 2)
    put(tmp_path / "logs/settings.json", {"theme": "dark"})
    messages = [
        {"role": "user", "content": "Hi."},
        {"role": "assistant", "content": "Hi.", "timestamp": 1_780_650_000},
    ]
    put(tmp_path / "logs/old.json", {"title": "Old", "messages": messages})
    warned = [each.path for each in sync(vault, [tmp_path / "logs"]).imports if each.warnings]
    assert (warned, sync(vault, [tmp_path / "logs"]).imports) == (
        [str(tmp_path / "logs/odd.jsonl")],
        (),
    )
    assert [(each.title, each.started_at.isoformat()) for each in get_transcripts(vault)] == [
        ("Old", iso(0))
    ]


def test_real_logs_of_the_newer_programs():
    listing = shared_file("chats/more.json")
    for case in json.loads(listing.read_text(encoding="utf-8")):
        if not import_file(vault := MemoryVault("UTC"), listing.parent / case["file"]).warnings:
            for phrase in case["once"]:
                (hit,) = parse.transcript_search(
                    hemory.transcript_search(vault, phrase["text"])
                ).hits
                assert phrase["role"] in (None, hit.role)
        else:
            assert case["file"].endswith(".sqlite")  # and this Python cannot read Zstandard
        assert {hemory.transcript_search(vault, noise) for noise in case["never"]} == {"no matches"}
        assert case["first_time"][:16].replace("T", " ") in hemory.list_transcripts(vault)


@pytest.mark.parametrize(
    ("from_the_end", "is_read"), [(1, True), (2, True), (16, True), (17, False)]
)
def test_the_last_16_rows_of_a_database_are_read_again(home, from_the_end, is_read):
    """A program changes a message in place while it streams, and others may be writing too."""
    program, vault = agents.OpenCode(home), MemoryVault()
    for number in range(10):
        program.keep(f"c{number}", CHAT[:1])
    program.keep("last", [])  # the newest chat is read again in any case
    sync(vault)
    time.sleep(0.01)
    with closing(program.connect()) as db, db:
        changed = json.dumps(agents.text("Streamed later."))
        db.execute("UPDATE part SET data = ? WHERE rowid = ?", [changed, 21 - from_the_end])
    sync(vault)
    assert ("Streamed later." in dump(vault)) == is_read
