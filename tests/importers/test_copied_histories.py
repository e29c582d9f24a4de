"""A history that a program copies is stored once, and what was forgotten of it stays away."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from hemory import forget, get_transcripts, import_data, import_file, message_text, sync
from tests.importers.agents import START, put, text

SECRET = "The safe opens with 8812."
PAST = ["Good morning.", "Morning!", SECRET, "That is noted."]
OWN = ["Try another way.", "Here is one."]
LATER = ["And a third?", "The last one."]
ROLES = ["user", "assistant"]
HOUR = 3_600_000

VERSION_1 = """
    CREATE TABLE IF NOT EXISTS session (
        id PRIMARY KEY, title, directory, time_created, time_updated);
    CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, data);"""
VERSION_2 = """
    CREATE TABLE IF NOT EXISTS session_v2 (
        id PRIMARY KEY, title, directory, time_created, time_updated);
    CREATE TABLE IF NOT EXISTS session_message (
        id PRIMARY KEY, session_id, type, seq, time_created, data);"""


def said(vault):
    """Give each conversation's texts, by the last word of its id."""
    return {
        id.rpartition("_")[2]: [
            t for each in vault.conversations.get(id) if (t := message_text(each))
        ]
        for id in vault.conversations.list()
    }


def spoken(vault, id):
    return [(each["role"], message_text(each)) for each in vault.conversations.get(id)]


def time_of(at):
    """Each pair of messages after `PAST` is said in the fork that began an hour later."""
    return START + 1000 * (at + 1) + HOUR * max(0, at // 2 - 1)


# Each of these writes a chat that began at `began`, and whose first `copied` messages are copies.


def cline(folder, id, began, texts, copied):
    rows = [
        {
            "id": f"msg_aB3dEf{at:02}{len(words)}",
            "ts": time_of(at),
            "role": ROLES[at % 2],
            "content": [text(words)],
        }
        for at, words in enumerate(texts)
    ]
    id = f"{began}_{id}"
    put(folder / f"{id}.messages.json", {"agent": "lead", "sessionId": id, "messages": rows})
    put(folder / f"{id}.json", {"metadata": {"title": SECRET if copied else "Safe"}})


def vscode(folder, id, began, texts, copied, has_ids=False):
    requests = [
        {
            "requestId": f"{id}-{at}",
            "timestamp": began + at // 2 if at < copied else time_of(at),
            "message": {"text": texts[at]},
            "response": [{"value": texts[at + 1]}],
            "result": {"metadata": {"responseId": f"for {texts[at]}"}} if has_ids else None,
        }
        for at in range(0, len(texts), 2)
    ]
    chat = {"sessionId": id, "creationDate": began, "customTitle": SECRET if copied else "Safe"}
    put(folder / f"{id}.jsonl", {"kind": 0, "v": chat | {"requests": requests}})


def vscode_with_ids(*arguments):
    """Copilot gives a request that it has finished an id, which a fork keeps."""
    vscode(*arguments, has_ids=True)


def write(folder, schema, **tables):
    with closing(sqlite3.connect(folder / "opencode.db")) as db, db:
        db.executescript(schema)
        for table, rows in tables.items():
            for row in rows:
                values = [json.dumps(each) if isinstance(each, dict) else each for each in row]
                db.execute(f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", values)


def opencode(folder, id, began, texts, copied):
    write(
        folder,
        VERSION_1,
        session=[(id, SECRET if copied else "Safe", "/p", began, time_of(len(texts)))],
        message=[
            (f"{id}{at}", id, time_of(at), {"role": ROLES[at % 2]}) for at in range(len(texts))
        ],
        part=[(f"p{id}{at}", f"{id}{at}", id, text(words)) for at, words in enumerate(texts)],
    )


def opencode_2(folder, id, began, texts, copied):
    bodies = [
        {"content": [text(each)]} if at % 2 else {"text": each} for at, each in enumerate(texts)
    ]
    write(
        folder,
        VERSION_2,
        session_v2=[(id, SECRET if copied else "Safe", "/p", began, time_of(len(texts)))],
        session_message=[
            (f"{id}{at}", id, ROLES[at % 2], at, time_of(at), body)
            for at, body in enumerate(bodies)
        ],
    )


each_program = pytest.mark.parametrize(
    "keep", [cline, vscode, vscode_with_ids, opencode, opencode_2]
)


@each_program
@pytest.mark.parametrize("erased", [None, SECRET, PAST[0], "everything"])
def test_forks_have_only_their_own_messages(vault, tmp_path, keep, erased):
    keep(tmp_path, "parent", START, PAST, 0)
    sync(vault, [tmp_path])
    expected = {"parent": [each for each in PAST if each != erased]}
    if erased == "everything":
        forget(vault, conversation_id=next(iter(vault.conversations.list())))
        expected = {}
    elif erased:
        forget(vault, containing=erased)
    keep(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    sync(vault, [tmp_path])
    assert said(vault) == expected | {"fork": OWN}

    forget(vault, containing=OWN[0])
    keep(tmp_path, "second", START + 2 * HOUR, PAST + OWN + LATER, 6)
    sync(vault, [tmp_path])
    for path in [
        *tmp_path.glob("*.messages.json"),
        *tmp_path.glob("*.jsonl"),
        *tmp_path.glob("opencode.db"),
    ]:
        import_file(vault, path)
    assert said(vault) == expected | {"fork": OWN[1:], "second": LATER}
    assert not erased or SECRET not in [each.title for each in get_transcripts(vault)]


@each_program
def test_a_parent_keeps_its_messages_though_it_was_written_after_its_fork(vault, tmp_path, keep):
    keep(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    for path in tmp_path.iterdir():
        os.utime(path, (1, 1))
    keep(tmp_path, "parent", START, PAST, 0)
    sync(vault, [tmp_path])
    assert said(vault) == {"parent": PAST, "fork": OWN}


@each_program
def test_a_fork_keeps_the_history_that_the_vault_never_had(vault, tmp_path, keep):
    vault.conversations.save(
        "other", [{"role": "user", "content": each} for each in ("Hi", "Oops")]
    )
    forget(vault, containing="Oops")
    keep(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    sync(vault, [tmp_path])
    assert said(vault) == {"other": ["Hi"], "fork": PAST + OWN}


@each_program
def test_a_fork_is_recognised_though_its_parent_has_no_shared_ids(vault, tmp_path, keep):
    """Earlier releases stored none for some programs, and neither does the option `id`."""
    keep(tmp_path, "parent", START, PAST, 0)
    (path,) = (
        p for p in tmp_path.iterdir() if p.name.endswith(("messages.json", "jsonl", "opencode.db"))
    )
    import_file(vault, path, id="parent")
    path.unlink()
    forget(vault, containing=SECRET)
    keep(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    sync(vault, [tmp_path])
    assert said(vault)["fork"] == OWN


@pytest.mark.parametrize("task_first", [True, False])
def test_a_resumed_task_of_cline_is_stored_once(vault, tmp_path, task_first):
    details = text("<environment_details>\nnoise\n</environment_details>")
    rows = [
        {"role": "user", "content": [text("<task>\nRead it.\n</task>"), details]},
        {"role": "assistant", "content": "<read_file>\n<path>a</path>\n</read_file>"},
        {"role": "user", "content": [text("[read_file for 'a'] Result:"), text(SECRET), details]},
    ]
    resumed = [*rows, {"role": "user", "content": f"<user_input>{OWN[0]}</user_input>"}]
    messages = [row | {"id": f"n{at}", "ts": START + HOUR} for at, row in enumerate(resumed)]
    put(task := tmp_path / str(START) / "api_conversation_history.json", rows)
    session = tmp_path / "s.messages.json"
    put(session, {"agent": "lead", "sessionId": str(START), "messages": messages})
    import_file(vault, task if task_first else session)
    forget(vault, containing=SECRET)
    for path in (session, task, session):
        import_file(vault, path)
    (texts,) = said(vault).values()
    assert (len(texts), texts[0], texts[-1]) == (3, "Read it.", OWN[0])


@pytest.mark.parametrize("keeps_old_tables", [True, False])
def test_the_upgrade_to_opencode_2_stores_nothing_again(vault, tmp_path, keeps_old_tables):
    opencode(tmp_path, "a", START, PAST, 0)
    sync(vault, [tmp_path])
    forget(vault, containing=SECRET)
    if not keeps_old_tables:
        (tmp_path / "opencode.db").unlink()
    for texts in (PAST + OWN, PAST + OWN + LATER):
        opencode_2(tmp_path, "a", START, texts, 0)
        (report,) = sync(vault, [tmp_path]).imports
        assert (said(vault), report.warnings) == ({"a": [t for t in texts if t != SECRET]}, ())


@pytest.mark.parametrize(
    "change",
    [
        f"CREATE TABLE message_v3 AS SELECT {START + HOUR} AS time_created",
        "INSERT INTO session_message VALUES ('x', 'a', 'prompt', 9, 9, '{\"text\": \"Hi\"}')",
    ],
)
def test_chats_of_opencode_in_an_unknown_form_are_reported(vault, tmp_path, change):
    opencode_2(tmp_path, "a", START, PAST, 0)
    sync(vault, [tmp_path])
    write(tmp_path, change)
    (report,) = sync(vault, [tmp_path]).imports
    assert len(report.warnings) == 1


def test_who_wrote_what_in_opencode_2(vault):
    rejection = (
        "The user rejected permission to use this specific tool call with the following feedback: "
    )
    state = {"status": "error", "input": {}, "error": {"message": rejection + "Keep it."}}
    rows = [
        {"type": "user", "text": "", "files": [{"name": "plan.pdf"}]},
        {"type": "synthetic", "text": "noise"},
        {
            "type": "assistant",
            "content": [{"type": "tool", "id": "c", "name": "rm", "state": state}],
        },
        {"type": "shell", "command": "ls", "output": {"output": "plan.pdf"}},
    ]
    messages = [
        row | {"id": f"m{at}", "time": {"created": START + at}} for at, row in enumerate(rows)
    ]
    import_data(vault, {"info": {"id": "a"}, "messages": messages}, name="a.json")
    typed = [words for role, words in spoken(vault, "a") if role == "user"]
    assert typed == ["[file: plan.pdf]", "Keep it.", "! ls"]
    assert spoken(vault, "a")[-1] == ("tool", "plan.pdf")


def test_who_wrote_what_in_cline(vault):
    resumption = "[TASK RESUMPTION] Please continue where you left off."
    denial = "The user denied this edit. Their feedback:\n<feedback>\nKeep it.\n</feedback>"
    result = {"type": "tool_result", "tool_use_id": "c", "content": json.dumps({"error": denial})}
    rows = [
        {"content": "<user_input><mode_notice>noise</mode_notice>\nTidy up.</user_input>"},
        {"content": "noise", "metadata": {"displayRole": "system"}},
        {"content": f"<user_input>{resumption}</user_input>"},
        {"content": [result]},
        {"content": [{"type": "file", "path": "/p/plan.txt", "content": "noise"}]},
    ]
    messages = [row | {"role": "user"} for row in rows]
    import_data(vault, {"agent": "lead", "sessionId": "a", "messages": messages}, name="a.json")
    assert spoken(vault, "a") == [("user", t) for t in ("Tidy up.", "Keep it.", "[file: plan.txt]")]


def test_vs_code_keeps_the_names_of_only_the_files_that_the_user_attached(vault):
    variables = [
        {"kind": "image", "id": "1", "name": "plan.png"},
        {"kind": "file", "id": "vscode.implicit.selection", "name": "file:open.py"},
    ]
    request = {"message": {"text": "See this."}, "variableData": {"variables": variables}}
    import_data(
        vault, {"sessionId": "a", "creationDate": START, "requests": [request]}, name="a.json"
    )
    assert spoken(vault, "a") == [("user", "See this. [file: plan.png]")]


@each_program
@pytest.mark.parametrize("erased", [SECRET, PAST[0]])
def test_what_was_forgotten_in_a_fork_does_not_come_with_its_parent(vault, tmp_path, keep, erased):
    keep(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    sync(vault, [tmp_path])
    forget(vault, containing=erased)
    for texts in (PAST, PAST + LATER):
        keep(tmp_path, "parent", START, texts, 0)
        sync(vault, [tmp_path])
        assert erased not in [each for chat in said(vault).values() for each in chat]
    assert said(vault)["parent"][-2:] == LATER


def test_a_gap_in_a_fork_takes_nothing_from_an_unrelated_chat(vault, tmp_path):
    vscode(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    sync(vault, [tmp_path])
    forget(vault, containing=SECRET)
    vscode(tmp_path, "other", START, PAST[:1] + OWN + LATER[:1], 0)
    sync(vault, [tmp_path])
    assert said(vault)["other"] == PAST[:1] + OWN + LATER[:1]


@each_program
def test_a_fork_of_a_chat_of_long_ago_is_recognised(vault, tmp_path, keep):
    keep(tmp_path, "parent", START, PAST, 0)
    for n in range(60):
        request = {"timestamp": START + 2000 + n, "message": {"text": f"Chat {n}"}}
        chat = {"sessionId": f"c{n}", "creationDate": START, "requests": [request]}
        put(tmp_path / f"c{n}.json", chat)
    sync(vault, [tmp_path])
    keep(tmp_path, "fork", START + HOUR, PAST + OWN, 4)
    sync(vault, [tmp_path])
    assert said(vault)["fork"] == OWN


LONG = [f"{each} It is said at such length that the vault keeps a hash of it." for each in PAST]


def erase(vault, texts):
    """Forget these texts one by one, or else the only conversation at once."""
    for each in texts:
        forget(vault, containing=each)
    if not texts:
        (id,) = vault.conversations.list()
        forget(vault, conversation_id=id)


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("keep", "past"),
    [(cline, PAST), (vscode, LONG), (vscode_with_ids, PAST), (opencode, PAST), (opencode_2, PAST)],
)
def test_a_parent_brings_back_nothing_of_a_forgotten_fork(vault, tmp_path, keep, past, at_once):
    keep(tmp_path, "fork", START + HOUR, past + OWN, 4)
    sync(vault, [tmp_path])
    erase(vault, [] if at_once else past)
    for texts in (past, past + LATER):
        keep(tmp_path, "parent", START, texts, 0)
        sync(vault, [tmp_path])
        assert said(vault).get("parent", []) == texts[4:]


def add_chat(vault, id, texts, times, created=START, ids=(), project=None):
    """Import a chat of VS Code. The requests at the indexes `ids` have an id from Copilot."""
    requests = [
        {
            "requestId": f"{id}-{n}",
            "timestamp": ms,
            "message": {"text": texts[2 * n]},
            "response": [{"value": texts[2 * n + 1], "baseUri": project}],
            "result": {"metadata": {"responseId": f"copilot-{n}"}} if n in ids else None,
        }
        for n, ms in enumerate(times)
    ]
    chat = {"sessionId": id, "creationDate": created, "requests": requests}
    return import_data(vault, chat, name=f"{id}.json")


EARLY = [START + 1000 * n for n in range(1, 9)]
FORKED = [START + HOUR + n for n in range(8)]
TOO_LATE = [START + 2 * HOUR + 1000 * n for n in range(8)]


@pytest.mark.parametrize("is_marked", [True, False], ids=["now", "as 0.3.0 stored it"])
@pytest.mark.parametrize(
    ("inherited", "erased", "texts", "times", "expected"),
    [
        (LONG, [], LONG + LATER, EARLY[:3], LATER),
        (LONG[:2], [], LONG, EARLY[:2], LONG[2:]),
        (PAST, [SECRET], PAST, EARLY[:2], [*PAST[:2], PAST[3]]),
        (LONG, [], LONG[:2] + LATER, [EARLY[0], TOO_LATE[0]], LATER),
        (LONG, [], LONG, TOO_LATE[:2], LONG),
        (LONG, [], LONG[::-1], EARLY[:2], LONG[::-1]),
        (LONG, [], LONG[:2] + LATER, EARLY[:2], LONG[:2] + LATER),
        (PAST, PAST, LATER, EARLY[:1], LATER),
    ],
    ids=[
        "the parent",
        "the parent of one request",
        "the parent of what is left",
        "the parent, rewound since",
        "a newer chat",
        "other words",
        "other words after the same",
        "no evidence",
    ],
)
def test_only_its_parent_loses_what_a_fork_has_lost(
    vault, is_marked, inherited, erased, texts, times, expected
):
    """Without its `creationDate`, a fork is stored as an ordinary chat, as it was by 0.3.0."""
    own = [f"{each} {'and so on ' * 7}" for each in OWN]
    copied = FORKED[: len(inherited) // 2]
    add_chat(vault, "fork", inherited + own, [*copied, TOO_LATE[0]], FORKED[0] * is_marked)
    erase(vault, erased)
    for _ in range(2):
        add_chat(vault, "other", texts, times)
        assert said(vault)["other"] == expected


def test_an_id_in_one_request_shows_the_parent_of_the_others(vault):
    add_chat(vault, "fork", PAST, FORKED[:2], FORKED[0], ids=[1])
    erase(vault, [])
    add_chat(vault, "parent", PAST + LATER, EARLY[:3], ids=[1])
    assert said(vault) == {"parent": LATER}


def test_a_parent_that_was_stored_in_part_brings_back_nothing_of_the_rest(vault):
    add_chat(vault, "parent", LATER, EARLY[:1])
    add_chat(vault, "fork", LATER + PAST, FORKED[:3], FORKED[0])
    erase(vault, [SECRET])
    add_chat(vault, "parent", LATER + PAST, EARLY[:3])
    assert said(vault)["parent"] == [*LATER, *PAST[:2], PAST[3]]


def test_a_parent_that_comes_after_its_fork_has_its_own_messages(vault):
    add_chat(vault, "fork", PAST, FORKED[:2], FORKED[0], ids=[0, 1])
    add_chat(vault, "parent", PAST, EARLY[:2], ids=[0, 1])
    assert said(vault) == {"fork": PAST, "parent": PAST}
