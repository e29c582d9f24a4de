"""What a sync leaves out: the chats of skipped projects, and stores that it cannot read."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from hemory import forget, message_text, sync
from tests.importers.logs import at, claude, gemini, jsonl, pi

SECRET, OPEN = "/work/diary", "/work/diary-app"


def said(vault):
    chats = vault.conversations
    return [message_text(each) for id in sorted(chats.list()) for each in chats.get(id)]


def warnings(report):
    return " ".join(warning for each in report.imports for warning in each.warnings)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def execute(path, statement, *rows):
    with closing(sqlite3.connect(path)) as database, database:
        for row in rows or [()]:
            database.execute(statement, row)


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.mark.parametrize("project", [SECRET, OPEN])
def test_a_chat_waits_until_the_file_beside_it_names_its_project(vault, logs, project):
    header = {"sessionId": "g", "projectHash": "9f", "startTime": at(0)}
    put(logs / "p/chats/s.jsonl", jsonl(header, gemini("1", "user", "Hello")))
    for _ in range(2):
        assert "1 chat left out for now" in warnings(sync(vault, [logs], skip=[SECRET]))
        assert said(vault) == []
    put(logs / "p/.project_root", project)
    assert not warnings(sync(vault, [logs], skip=[SECRET]))
    assert said(vault) == ["Hello"] * (project == OPEN)
    assert not sync(vault, [logs], skip=[SECRET]).imports


@pytest.mark.parametrize("project", [SECRET, OPEN])
def test_a_late_row_gives_the_project_of_a_whole_long_log(vault, logs, project):
    long = "la " * 200_000
    rows = claude("1", "user", long, cwd=None), claude("2", "user", "End", cwd=project)
    put(logs / "s.jsonl", jsonl(*rows))
    assert not warnings(sync(vault, [logs], skip=[SECRET]))
    assert [text[:3] for text in said(vault)] == ["la ", "End"] * (project == OPEN)


@pytest.mark.parametrize(("project", "waits"), [(SECRET, False), (f"{SECRET}/old", True)])
def test_an_old_chat_of_gemini_is_skipped_by_the_hash_of_its_folder(vault, logs, project, waits):
    digest = sha256(project.encode()).hexdigest()
    chat = {"sessionId": "g", "projectHash": digest, "messages": [gemini("1", "user", "Hello")]}
    put(logs / digest / "chats/s.json", json.dumps(chat))
    assert bool(warnings(sync(vault, [logs], skip=[f"{SECRET}/"]))) == waits
    assert said(vault) == []


def test_chats_that_never_have_a_project_do_not_wait(vault, logs):
    message = {"uuid": "m", "sender": "human", "text": "One"}
    put(logs / "a/conversations.json", json.dumps([{"uuid": "a", "chat_messages": [message]}]))
    request = {"requestId": "r", "message": {"text": "Two"}}
    chat = {"sessionId": "b", "creationDate": 1780000000000, "requests": [request]}
    put(logs / "emptyWindowChatSessions/b.json", json.dumps(chat))
    sync(vault, [logs], skip=[SECRET])
    assert said(vault) == ["One", "Two"]


@pytest.mark.parametrize("project", [SECRET, OPEN])
def test_a_subagent_that_works_elsewhere_is_skipped_with_its_session(vault, logs, project):
    put(logs / "s1.jsonl", jsonl(claude("1", "user", "Main", cwd=project)))
    row = claude("2", "user", "Task", cwd="/tmp/tree", isSidechain=True, agentId="a")
    put(logs / "s1/subagents/agent-a.jsonl", jsonl(row))
    sync(vault, [logs], skip=[SECRET])
    assert said(vault) == ["Main", "Task"] * (project == OPEN)


@pytest.mark.parametrize(
    ("name", "skip", "is_stored"),
    [
        ("work-diary", SECRET, False),
        ("work-diary-old", SECRET, False),
        ("work-diary", "diary", False),
        ("c-Users-ann-my-diary", r"C:\Users\Ann\my_diary", False),
        ("work-diaryx", SECRET, True),
        ("home-work-diary", SECRET, True),
    ],
)
def test_a_folders_name_may_be_all_that_tells_the_project(vault, logs, name, skip, is_stored):
    row = {"role": "user", "message": {"content": "<user_query>Hi</user_query>"}}
    put(logs / name / "agent-transcripts/c.jsonl", jsonl(row))
    first, second = (warnings(sync(vault, [logs], skip=[skip])) for _ in range(2))
    assert (said(vault), second) == (["Hi"] * is_stored, first)


@pytest.mark.parametrize("project", [SECRET, OPEN])
def test_cursors_chat_waits_and_then_keeps_its_project(vault, logs, project):
    path, insert = logs / "state.vscdb", "REPLACE INTO cursorDiskKV VALUES (?, ?)"
    execute(path, "CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB)")

    def grow(numbers):
        bubbles = ({"type": 1, "text": str(n), "createdAt": at(n)} for n in numbers)
        execute(path, insert, *((f"bubbleId:c:{e['text']}", json.dumps(e)) for e in bubbles))
        sync(vault, [logs], skip=[SECRET])

    grow(range(20))
    assert (said(vault), sync(vault, [logs], skip=[SECRET]).imports) == ([], ())
    layout = json.dumps({"listDirV2Result": {"directoryTreeRoot": {"absPath": project}}})
    execute(path, insert, ("messageRequestContext:c:0", json.dumps({"projectLayouts": [layout]})))
    grow(range(20, 40))
    grow([40])
    assert said(vault) == [str(n) for n in range(41)] * (project == OPEN)


@pytest.mark.parametrize("project", [SECRET, OPEN])
def test_openclaws_chat_keeps_its_project_at_a_later_sync(vault, logs, project):
    path = logs / "openclaw-agent.sqlite"
    execute(path, "CREATE TABLE transcript_events (session_id, seq, event_json)")
    header = {"type": "session", "id": "s", "cwd": project}
    events = [header, *(pi(str(n), n, role="user", content=str(n)) for n in range(30))]
    rows = [(seq, json.dumps(event)) for seq, event in enumerate(events)]
    for some in rows[:25], rows[25:]:
        execute(path, "INSERT INTO transcript_events VALUES ('s', ?, ?)", *some)
        assert not warnings(sync(vault, [logs], skip=[SECRET]))
    assert len(said(vault)) == 30 * (project == OPEN)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home folder, with no variable that would lead a sync out of it."""
    home = tmp_path / "home"
    monkeypatch.setattr("os.environ", {"HOME": str(home), "USERPROFILE": str(home)})
    return home


@pytest.mark.parametrize("is_named", [False, True])
def test_openclaws_reset_archive_adds_only_what_is_new(vault, home, is_named):
    sessions, folders = home / ".openclaw/agents/main/sessions", [home / ".openclaw"]
    rows = [{"type": "session", "id": "s", "cwd": OPEN}]
    rows += [pi(text, 0, role="user", content=text) for text in ("one", "two", "three")]
    put(sessions / "s.jsonl", jsonl(*rows[:3]))
    sync(vault, folders if is_named else None)
    forget(vault, containing="two")
    (sessions / "s.jsonl").unlink()
    put(sessions / "s.jsonl.reset.2026-06-06T04-00-00.000Z", jsonl(*rows))
    sync(vault, folders if is_named else None)
    assert [text for text in said(vault) if text] == ["one", "three"]


@pytest.mark.parametrize("is_named", [False, True])
def test_a_programs_database_of_unknown_tables_is_reported_at_every_sync(vault, home, is_named):
    folder = home / ".local/share/opencode"
    folder.mkdir(parents=True)
    for name in "opencode.db", "recipes.db":
        execute(folder / name, "CREATE TABLE novel (data)")
    for _ in range(2):
        report = sync(vault, [folder] if is_named else None)
        assert len(report.imports) == 1
        assert "opencode may have changed its format" in warnings(report)


def test_a_programs_log_of_unknown_rows_is_reported_and_an_empty_one_is_not(vault, home):
    put(home / ".codex/sessions/new.jsonl", jsonl({"v": 9, "said": "Hi"}))
    put(home / ".codex/sessions/empty.jsonl", "")
    report = sync(vault)
    assert len(report.imports) == 1
    assert "codex may have changed its format" in warnings(report)


@pytest.mark.parametrize("project", [SECRET, OPEN])
def test_a_subagent_of_cline_has_its_parents_project(vault, logs, project):
    messages = [{"id": "m", "role": "user", "content": "Task"}]
    session = {"agent": "subagent", "sessionId": "s", "messages": messages}
    put(logs / "s/s.json", json.dumps({"cwd": project}))
    put(logs / "s/helper.messages.json", json.dumps(session))
    assert not warnings(sync(vault, [logs], skip=[SECRET]))
    assert said(vault) == ["Task"] * (project == OPEN)


@pytest.mark.parametrize(
    ("project", "is_stored"), [(SECRET, False), ("work-diary-old", False), ("/work-diary", True)]
)
def test_any_of_several_folders_skips_and_a_path_is_no_slug(vault, logs, project, is_stored):
    put(logs / "s.jsonl", jsonl(claude("1", "user", "Hi", cwd=project)))
    sync(vault, [logs], skip=["/elsewhere", SECRET])
    assert said(vault) == ["Hi"] * is_stored


def test_a_log_without_messages_does_not_wait(vault, logs):
    put(logs / "p/chats/s.jsonl", jsonl({"sessionId": "g", "startTime": at(0)}))
    assert "left out" not in warnings(sync(vault, [logs], skip=[SECRET]))


def test_a_session_is_not_its_own_parent(vault, logs):
    put(logs / "s1.jsonl", jsonl(claude("1", "user", "Private", cwd=SECRET, session="s0")))
    put(logs / "open/a.jsonl", jsonl(claude("2", "user", "Hi", cwd=OPEN)))
    sync(vault, [logs], skip=[SECRET])
    assert said(vault) == ["Hi"]


def test_a_chat_in_a_database_waits_though_no_row_is_added(vault, logs):
    path = logs / "openclaw-agent.sqlite"
    execute(path, "CREATE TABLE transcript_events (session_id, seq, event_json)")
    event = json.dumps(pi("1", 0, role="user", content="Hi"))
    execute(path, "INSERT INTO transcript_events VALUES ('s', 0, ?)", [event])
    for _ in range(2):
        assert "1 chat left out for now" in warnings(sync(vault, [logs], skip=[SECRET]))
