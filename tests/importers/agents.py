"""A chat as each of the newer programs keeps it, in that program's usual place.

`Program(home).keep(id, messages)` writes what the program would have by then. A message is a role
and a text. Each program also adds `NOISE` in the ways that it really does.
"""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

NOISE, TOKEN, PROJECT = "noisy", "signed-in-token", "/src/tea-shop"
START = 1_780_650_000_000  # 2026-06-05T09:00Z


def ms(at):
    return START + 60_000 * at


def iso(at):
    return datetime.fromtimestamp(ms(at) / 1000, UTC).isoformat()


def text(words):
    return {"type": "text", "text": words}


def put(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


class Program:
    has_titles = rewrites = True

    def __init__(self, home):
        self.home, self.editor = home, home / ".config" / "Code" / "User"


class QwenCode(Program):
    format, rewrites = "qwen-code", False

    def keep(self, id, messages):
        rows = [
            {
                "type": "system",
                "subtype": "custom_title",
                "systemPayload": {"customTitle": f"On {id}"},
            }
        ]
        for at, (role, words) in enumerate(messages):
            noise = [{"text": "\n--- Content from referenced files ---"}, {"text": NOISE}]
            parts = [{"text": NOISE, "thought": True}, {"text": words}, *noise * (role == "user")]
            rows.append(
                {
                    "type": role,
                    "uuid": f"{id}{at}",
                    "timestamp": iso(at),
                    "message": {"parts": parts},
                }
            )
        shared = {"sessionId": id, "cwd": PROJECT, "parentUuid": None}
        put(self.home / f".qwen/projects/-src/chats/{id}.jsonl", *(row | shared for row in rows))


class Droid(Program):
    format, rewrites = "droid", False

    def keep(self, id, messages):
        rows = [
            {
                "type": "session_start",
                "id": id,
                "cwd": PROJECT,
                "title": f"On {id}",
                "sessionTitle": "New Session",
            }
        ]
        for at, (role, words) in enumerate(messages):
            content = [text(words)]
            if role == "user":
                content = [
                    text(f"<system-reminder>{NOISE}</system-reminder>"),
                    *content,
                    text(f"Contents of a.py:\n{NOISE}"),
                ]
            row = {"type": "message", "id": f"{id}{at}", "parentId": None, "timestamp": iso(at)}
            rows.append(row | {"message": {"role": role, "content": content}})
            rows.append(
                row
                | {
                    "id": f"n{at}",
                    "message": {"role": "user", "content": NOISE, "visibility": "llm_only"},
                }
            )
        put(self.home / f".factory/sessions/-src/{id}.jsonl", *rows)


class CursorAgent(Program):
    format, has_titles = "cursor", False

    def keep(self, id, messages):
        rows = []
        for at, (role, words) in enumerate(messages):
            call = {"type": "tool_use", "name": "Read", "input": {"path": f"{PROJECT}/a.py"}}
            content = [text(f"{words}\n\n[REDACTED]"), call]
            if role == "user":
                time = f"<timestamp>Friday, Jun 5, 2026, 5:{30 + at} AM (UTC-3:30)</timestamp>"
                content = [
                    text(f"{time}\n<files>{NOISE}</files>\n<user_query>\n{words}\n</user_query>")
                ]
            rows.append({"role": role, "message": {"content": content}})
        put(self.home / f".cursor/projects/src-tea-shop/agent-transcripts/{id}/{id}.jsonl", *rows)


class VSCode(Program):
    format = "vscode-copilot"

    def keep(self, id, messages):
        chat = {"creationDate": START, "sessionId": id, "customTitle": f"On {id}", "requests": []}
        requests = []
        for at, (role, words) in enumerate(messages):
            if role == "user":
                requests.append(
                    {
                        "requestId": f"{id}{at}",
                        "timestamp": ms(at),
                        "message": {"text": words},
                        "response": [],
                    }
                )
            else:
                requests[-1]["response"] = [{"kind": "thinking", "value": NOISE}, {"value": words}]
        put(self.editor / "workspaceStorage/a1/workspace.json", {"folder": f"file://{PROJECT}"})
        self.write(self.editor / "workspaceStorage/a1/chatSessions" / id, chat, requests)

    def write(self, path, chat, requests):
        put(path.with_suffix(".json"), chat | {"requests": requests})


class VSCodeLog(VSCode):
    def write(self, path, chat, requests):
        rows = [{"kind": 0, "v": chat}, {"kind": 1, "k": ["inputState"], "v": NOISE}]
        for at, request in enumerate(requests):
            rows += [
                {"kind": 2, "k": ["requests"], "v": [request | {"response": [{"value": NOISE}]}]},
                {"kind": 2, "k": ["requests", at, "response"], "i": 0, "v": request["response"]},
                {"kind": 3, "k": ["inputState"]},
            ]
        put(path.with_suffix(".jsonl"), *rows)


class Cline(Program):
    format, extension = "cline", "saoudrizwan.claude-dev"

    def keep(self, id, messages):
        rows = []
        for at, (role, words) in enumerate(messages):
            content = [
                text(
                    f"<thinking>{NOISE}</thinking>\n<attempt_completion>\n<result>\n{words}\n</result>\n</attempt_completion>"
                )
            ]
            if role == "user":
                time = f"# Current Time\n6/5/2026, 11:{at:02}:00 AM (Europe/Paris, UTC+2:00)"
                asked = [f"<task>\n{words}\n</task>", f"# task_progress {NOISE}"]
                if at:
                    asked = [
                        "[attempt_completion] Result:",
                        f"The user has provided feedback.\n<feedback>\n{words}\n</feedback>",
                    ]
                content = [
                    *map(text, asked),
                    text(f"<environment_details>\n{NOISE}\n{time}\n</environment_details>"),
                ]
            rows.append({"role": role, "content": content})
        self.write(self.editor / "globalStorage" / self.extension / "tasks" / id, rows)

    def write(self, folder, rows):
        put(folder / "api_conversation_history.json", rows)
        put(folder / "ui_messages.json", [{"role": "user", "content": NOISE}])
        ids = [each.name for each in folder.parent.iterdir()]
        history = [{"id": id, "task": f"On {id}", "cwdOnTaskInitialization": PROJECT} for id in ids]
        put(folder.parent.parent / "state/taskHistory.json", history)


class RooCode(Cline):
    format, extension = "roo-code", "rooveterinaryinc.roo-cline"

    def write(self, folder, rows):
        rows = [row | {"ts": ms(at)} for at, row in enumerate(rows)]
        rows.insert(
            len(rows) - 1 or 1,
            {"role": "assistant", "content": NOISE, "ts": ms(len(rows)) - 1, "isSummary": True},
        )
        put(folder / "api_conversation_history.json", rows)
        put(folder / "history_item.json", {"task": f"On {folder.name}", "workspace": PROJECT})


class ClineSession(Program):
    format = "cline"

    def keep(self, id, messages):
        rows = [
            {"id": f"m{at}", "role": role, "content": [text(words)]}
            | ({"ts": ms(at - 1)} if at % 2 else {})
            for at, (role, words) in enumerate(messages)
        ]
        folder = self.home / ".cline/data/sessions" / id
        put(
            folder / f"{id}.messages.json",
            {"sessionId": id, "agent": "lead", "system_prompt": NOISE, "messages": rows},
        )
        put(folder / f"{id}.json", {"cwd": PROJECT, "metadata": {"title": f"On {id}"}})


class InDatabase(Program):
    def keep(self, id, messages):
        with closing(self.connect()) as db, db:
            self.write(db, id, messages)

    def connect(self):
        (path := self.home / self.file).parent.mkdir(parents=True, exist_ok=True)
        is_new, db = not path.exists(), sqlite3.connect(path, timeout=0)
        db.execute("PRAGMA synchronous = off")
        if is_new:
            db.executescript(
                f"PRAGMA journal_mode = wal; CREATE TABLE secrets AS SELECT '{TOKEN}'; "
                f"{self.schema}"
            )
        return db


class CursorEditor(InDatabase):
    format, file = "cursor", ".config/Cursor/User/globalStorage/state.vscdb"
    schema = "CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"

    def write(self, db, id, messages):
        layout = json.dumps({"listDirV2Result": {"directoryTreeRoot": {"absPath": PROJECT}}})
        rows = {
            f"messageRequestContext:{id}:b0": {"projectLayouts": [layout], "gitStatusRaw": NOISE},
            f"bubbleId:{id}:gone": None,
        }
        for at, (role, words) in reversed(list(enumerate(messages))):
            rows[f"bubbleId:{id}:b{at}"] = {
                "type": 1 + (role != "user"),
                "text": words,
                "createdAt": iso(at),
                "richText": NOISE,
            }
        headers = [{"bubbleId": f"b{at}"} for at in range(len(messages))]
        rows[f"composerData:{id}"] = {
            "name": f"On {id}",
            "createdAt": START,
            "fullConversationHeadersOnly": headers,
        }
        db.executemany(
            "INSERT INTO cursorDiskKV SELECT ?, ? WHERE NOT EXISTS (SELECT 1 FROM "
            "cursorDiskKV WHERE key = ? AND value IS ?)",
            [(key, value and json.dumps(value)) * 2 for key, value in rows.items()],
        )


class OpenCode(InDatabase):
    format, file = "opencode", ".local/share/opencode/opencode.db"
    schema = """
        CREATE TABLE session (id TEXT PRIMARY KEY, title, directory, time_created, time_updated);
        CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, data);
        CREATE INDEX by_session ON message (session_id, time_created, id);
        CREATE TABLE part (id TEXT PRIMARY KEY, message_id, session_id, data);
        CREATE INDEX by_message ON part (message_id, id);"""

    def write(self, db, id, messages):
        (latest,) = db.execute("SELECT coalesce(max(time_updated), 0) + 1 FROM session").fetchone()
        db.execute(
            "REPLACE INTO session VALUES (?, ?, ?, ?, ?)", [id, f"On {id}", PROJECT, START, latest]
        )
        for at, (role, words) in enumerate(messages):
            about = {"role": role, "time": {"created": ms(at), "completed": ms(at)}}
            db.execute(
                "INSERT OR IGNORE INTO message VALUES (?, ?, ?, ?)",
                [key := f"{id}-{at}", id, ms(at), json.dumps(about)],
            )
            for n, part in enumerate([text(words), text(NOISE) | {"synthetic": True}]):
                db.execute(
                    "INSERT INTO part VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET data = "
                    "excluded.data",
                    [f"{key}-{n}", key, id, json.dumps(part)],
                )


def claw_rows(id, messages):
    envelope = f'Sender (untrusted metadata):\n```json\n{{"name": "{NOISE}"}}\n```\n\n'
    envelope += "[Fri 2026-06-05 09:00 UTC] "
    yield {"type": "session", "id": id, "cwd": PROJECT}
    for at, (role, words) in enumerate(messages):
        message = {"role": role, "content": envelope * (role == "user") + words}
        yield {"type": "message", "id": f"{id}{at}", "timestamp": iso(at), "message": message}


class OpenClaw(InDatabase):
    format, file, rewrites = "openclaw", ".openclaw/agents/main/agent/openclaw-agent.sqlite", False
    schema = """
        CREATE TABLE session_windows (session_id TEXT PRIMARY KEY, display_name);
        CREATE TABLE transcript_events (
            session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq))"""

    def write(self, db, id, messages):
        db.execute("REPLACE INTO session_windows VALUES (?, ?)", [id, f"On {id}"])
        rows = [(id, seq, json.dumps(row)) for seq, row in enumerate(claw_rows(id, messages))]
        db.executemany("INSERT OR IGNORE INTO transcript_events VALUES (?, ?, ?, NULL)", rows)


class OpenClawLog(Program):
    format, has_titles, rewrites = "openclaw", False, False

    def keep(self, id, messages):
        folder = self.home / ".openclaw/agents/main/sessions"
        put(folder / f"{id}.jsonl", *claw_rows(id, messages))
        put(folder / f"{id}.checkpoint.1.jsonl", *claw_rows("copy", [("user", NOISE)]))


DATABASES = [CursorEditor, OpenCode, OpenClaw]
PROGRAMS = [
    QwenCode,
    Droid,
    CursorAgent,
    VSCode,
    VSCodeLog,
    Cline,
    RooCode,
    ClineSession,
    OpenClawLog,
    *DATABASES,
]
