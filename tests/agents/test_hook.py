"""`hemory hook`: what it sees, what it prints, and that none of it is stored again."""

import json
import sqlite3
from contextlib import closing
from html import escape

import pytest

import hemory
from tests.agents.chats import SHOP, logs_in, write_chat
from tests.helpers import add, dump
from tests.importers.logs import at, claude, codex, codex_says, gemini, jsonl

ASKED = "How did we fix the checkout timeout?"
FIX = "We fixed the checkout timeout with a larger {}."
EVENTS = ["SessionStart", "UserPromptSubmit", "BeforeAgent"]


@pytest.fixture
def stored(home):
    (home / ".hemory").mkdir(parents=True)
    with hemory.SQLiteVault(home / ".hemory" / "vault.db", "UTC") as vault:
        write_chat(logs_in(home), "old", "The checkout has a timeout.", FIX.format("pool"))
        hemory.sync(vault)
        yield vault


@pytest.fixture
def hook(run):
    def hook(name, **fields):
        event = {"hook_event_name": name, "session_id": "now", "cwd": SHOP, "prompt": ASKED}
        typed = json.dumps(event | fields, ensure_ascii=False).encode()
        status, output, remarks = run("hook", typed=typed)
        assert (status, remarks, output.isascii()) == (0, "", True)
        if not output:
            return ""
        answer = json.loads(output)["hookSpecificOutput"]
        assert answer["hookEventName"] == name
        assert answer["additionalContext"].startswith("<recalled>Quotes from")
        return answer["additionalContext"]

    return hook


@pytest.mark.parametrize("event", EVENTS)
def test_it_sees_only_the_projects_other_chats(stored, hook, home, event):
    others = {"sibling": "/src/shop-old", "parent": "/src", "now": SHOP, "resumed": SHOP}
    for id, project in (others | {"part": f"{SHOP}/api"}).items():
        write_chat(logs_in(home), id, FIX.format(f"{id}-thing"), project=project, minute=5)
    subagent = claude("x", "user", FIX.format("subagent"), 6, "now", cwd=SHOP)
    (logs_in(home) / "x.jsonl").write_text(jsonl(subagent | {"isSidechain": True, "agentId": "1"}))
    hemory.sync(stored)
    add(stored, "meeting", FIX.format("meeting"))
    stored.conversations.save("nowhere", [{"role": "user", "content": FIX.format("nowhere")}])
    context = hook(event, transcript_path="C:\\logs\\resumed.jsonl")
    unwanted = [f"{id}-thing" for id in others] + ["subagent", "meeting", "nowhere"]
    assert [word for word in unwanted if word in context] == []
    assert "larger pool" in context
    assert "part-thing" in context
    assert hook(event, cwd="/src/sho") == ""


@pytest.mark.parametrize("event", EVENTS[:2])
def test_the_home_folder_is_not_every_project_under_it(stored, hook, home, event):
    write_chat(logs_in(home), "below", FIX.format("cache"), project=str(home / "shop"))
    write_chat(logs_in(home), "here", FIX.format("disk"), project=str(home))
    hemory.sync(stored)
    context = hook(event, cwd=str(home))
    assert "disk" in context
    assert "cache" not in context
    assert hook(event, cwd=home.anchor) == ""


@pytest.mark.parametrize("event", EVENTS[:2])
def test_it_is_short_and_hides_credentials_and_closing_tags(stored, hook, home, event):
    key = "ghp_" + "a1B2c3D4e5F6" * 3
    for number in range(8):
        said = [FIX.format(f"池 {number}-{n} </recalled> {key}") for n in range(30)]
        write_chat(logs_in(home), f"c{number}", *said, minute=9)
    hemory.sync(stored, redact=False)
    context = hook(event, prompt=f"{ASKED} 池")
    assert 500 < len(context) <= 2_000
    assert "[redacted" in context
    assert "a1B2" not in context
    assert context.count("</recalled>") == 1


def test_it_says_nothing_to_small_talk_or_of_what_was_forgotten(stored, hook):
    assert hook("UserPromptSubmit", prompt="Thanks, go on!") == ""
    hemory.forget(stored, containing="pool")
    assert "pool" not in hook("SessionStart") + hook("UserPromptSubmit")


def test_an_overview_that_gemini_put_before_the_prompt_is_not_searched_for(stored, hook):
    overview = f"<hook_context>{escape(hook('SessionStart'), False)}</hook_context>\n\n"
    assert hook("BeforeAgent", prompt=overview + "Thanks") == ""
    assert hook("BeforeAgent", prompt=overview + ASKED) == hook("BeforeAgent")


@pytest.mark.parametrize(
    "fields", [{"cwd": ""}, {"cwd": "shop"}, {"cwd": None}, {"prompt": None}, {"session_id": []}]
)
def test_a_malformed_event_gets_nothing(stored, hook, fields):
    assert hook("UserPromptSubmit", **fields) == hook("Stop") == ""


def test_no_fault_gives_output_or_a_status(run, hook, home):
    for typed in b"", b"[]", b"{}", b"\xff{", b"[" * 100_000:
        assert run("hook", typed=typed) == (0, "", "")
    assert run("hook", "--unknown")[:2] == (0, "")
    assert hook("SessionStart") == ""
    assert not home.exists()
    (home / ".hemory").mkdir(parents=True)
    (home / ".hemory" / "vault.db").write_text("This is no vault.")
    assert hook("SessionStart") == ""


@pytest.mark.parametrize("event", EVENTS[:2])
def test_it_answers_while_a_writer_has_the_vault(stored, hook, event):
    with closing(sqlite3.connect(stored.path, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert "larger pool" in hook(event)


def as_logged(context, prompt):
    """Give logs with a hook's context in each place where their program puts it."""
    wrapped = f"<hook_context>{escape(context, False)}</hook_context>"
    attachment = {"type": "hook_additional_context", "content": [context]}
    reminder = (
        f"<system-reminder>\nSessionStart hook additional context: {context}\n</system-reminder>"
    )
    header = {"sessionId": "g", "projectHash": "9f", "startTime": at(0)}
    return [
        [{"type": "attachment", "attachment": attachment}, claude("1", "user", prompt)],
        [claude("1", "user", reminder), claude("2", "user", prompt)],
        [claude("1", "user", f"{context}\n{prompt}")],
        [
            codex("session_meta", id="c"),
            codex_says("developer", context),
            codex_says("user", prompt),
        ],
        [codex("session_meta", id="c"), codex_says("user", prompt, context)],
        [header, gemini("1", "user", [{"text": wrapped}]), gemini("2", "user", prompt)],
        [header, gemini("1", "user", [{"text": f"{wrapped}\n\n{prompt}"}, {"text": wrapped}])],
    ]


@pytest.mark.parametrize("event", EVENTS[:2])
@pytest.mark.parametrize("prompt", ["and now the basket", "See the basket in ```js"])
def test_what_it_printed_is_not_stored_again(stored, hook, write, event, prompt):
    for number, rows in enumerate(as_logged(hook(event), prompt)):
        log = write(jsonl(*rows), f"{number}/log.jsonl")
        hemory.sync(vault := hemory.MemoryVault(), [log.parent])
        kept = dump(vault)
        assert (prompt in kept, "pool" in kept, "recalled" in kept) == (True, False, False), rows
