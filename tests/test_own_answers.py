"""Hemory's own answers in an agent's history are copies of the vault, and are handled whole."""

import asyncio
import json

import pytest

import hemory
from hemory import MemoryVault, Toolkit, forget, message_text
from hemory.integrations import openai
from tests.helpers import add, dump, said_in
from tests.importers.logs import claude, jsonl
from tests.internals import EXAMPLES

PLACEHOLDER = "[an answer from the vault, not kept]"
PAGE = "# passages=1 | more=false\n## recording visit\t2026-06-05\n1\t09:00\ts1\tzorblaxitis"
QUESTION = {"role": "user", "content": "What did she say?"}


def chat_completions(name, arguments, result, id="1"):
    call = {"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def anthropic(name, arguments, result, id="1"):
    call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    answer = {
        "type": "tool_result",
        "tool_use_id": id,
        "content": [{"type": "text", "text": result}],
    }
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]


def responses(name, arguments, result):
    return [
        {"type": "function_call", "call_id": "1", "name": name, "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": "1", "output": result},
    ]


def gemini(name, arguments, result):
    answer = {"name": name, "response": {"result": result}}
    return [
        {"role": "model", "parts": [{"functionCall": {"name": name, "args": arguments}}]},
        {"role": "user", "parts": [{"functionResponse": answer}]},
    ]


def bedrock(name, arguments, result):
    call = {"toolUseId": "1", "name": name, "input": arguments}
    answer = {"toolUseId": "1", "content": [{"text": result}]}
    return [
        {"role": "assistant", "content": [{"toolUse": call}]},
        {"role": "user", "content": [{"toolResult": answer}]},
    ]


def langchain(name, arguments, result):
    return [
        {"type": "ai", "data": {"tool_calls": [{"id": "1", "name": name, "args": arguments}]}},
        {"type": "tool", "data": {"tool_call_id": "1", "content": result}},
    ]


def pydantic_ai(name, arguments, result):
    return [
        {"parts": [{"tool_name": name, "tool_call_id": "1", "args": json.dumps(arguments)}]},
        {"parts": [{"tool_name": name, "tool_call_id": "1", "content": result}]},
    ]


def recorded(*messages):
    openai.record(vault := MemoryVault(), "c", messages)
    return message_text(vault.conversations.get("c")[-1])


@pytest.mark.parametrize(
    ("name", "result", "is_own"),
    [
        ("find_passages", PAGE, True),
        ("mcp__hemory__find_passages", json.dumps([{"type": "text", "text": PAGE}]), True),
        ("hemory.list_speakers", "Output too large. " * 20 + "# total=0 | more=false", True),
        ("manage_speaker", '# ok: updated Ana; the notes were "x"', True),
        ("manage_speaker", "# confirm_required: This would delete Ana", True),
        ("label_speaker", "# error: speaker_not_found — the nearest is Ana", True),
        ("transcript_search", "auth0|42#3 customer: hello", True),
        ("search_memory", '[{"memory": "Likes quinces"}]', False),  # another program's
        ("research_memory", PAGE, False),
        ("read_file", PAGE, False),
        (None, PAGE, True),  # the history lacks the call
        (None, f"Result: {PAGE}", True),
        (None, "c#3 user: hello", True),
        (None, "shop#3 fix: the totals", False),
        (None, "Some notes. " * 20 + PAGE, False),
    ],
)
def test_a_tools_result_is_known_by_its_call_and_its_opening(name, result, is_own):
    call, answer = chat_completions(name, {}, result)
    assert (recorded(*[call, answer] if name else [answer]) == PLACEHOLDER) == is_own


@pytest.mark.parametrize(
    ("command", "is_own"),
    [
        ("hemory find kiwi --json | jq .", True),
        ("cd /src && .venv/bin/hemory show visit", True),
        ("python -m hemory --vault 'my life.db' --vault-name=a search kiwi", True),
        ('"C:\\Program Files\\hemory.exe" speakers', True),
        ("bash -lc 'hemory list'", True),
        (["bash", "-lc", "hemory chats kiwi"], True),
        ('echo "$(hemory summaries visit)"', True),
        ("echo looking; hemory export", True),
        ('cd "$(pwd)" && hemory search "x"', True),
        ('bash -c "ls" && hemory search "x"', True),
        ('grep -E "foo|hemory search" f', False),
        ("hemory sync", False),
        ("hemory finder", False),
        ("not-hemory find", False),
        ("cat hemory/find.py", False),
        ("grep -r 'hemory find' docs", False),
        ('git commit -m "Make hemory find faster"', False),
        ("echo run hemory find next", False),
    ],
)
def test_a_shells_output_is_known_by_its_command_alone(command, is_own):
    assert (
        recorded(*chat_completions("shell", {"command": command}, "x")) == PLACEHOLDER
    ) == is_own


@pytest.mark.parametrize(
    "script", ["await tools.mcp__hemory__find_passages({})", 'tools.exec({cmd: "hemory find x"})']
)
def test_a_call_from_a_script_counts(script):
    call = {"type": "custom_tool_call", "call_id": "1", "name": "exec", "input": script}
    answer = {"type": "custom_tool_call_output", "call_id": "1", "output": PAGE}
    assert recorded(call, answer) == PLACEHOLDER


def test_every_command_that_prints_stored_words_counts():
    quiet = "import sync label dismiss manage owner undo edit save-summary forget delete mcp info"
    quiet += " timezone check restore setup view voiceprints"
    calls = {name: chat_completions("sh", {"cmd": f"hemory {name}"}, "x") for name in EXAMPLES}
    assert {name for name in calls if recorded(*calls[name]) == "x"} == set(quiet.split())


def test_parallel_calls_under_one_id_are_answered_in_order():
    own, other = (chat_completions("sh", {"cmd": each}, each) for each in ("hemory find x", "ls"))
    openai.record(vault := MemoryVault(), "c", [own[0], other[0], own[1], other[1]])
    assert said_in(vault, "c")[2:] == [PLACEHOLDER, "ls"]


def test_a_call_that_got_no_result_does_not_take_the_next_ones():
    interrupted, _ = chat_completions("sh", {"cmd": "ls"}, "")
    own = chat_completions("sh", {"cmd": "hemory find x"}, "x")
    assert recorded(interrupted, QUESTION, *own) == PLACEHOLDER


@pytest.mark.parametrize("how", ["sync", "record", "append"])
def test_the_call_may_have_been_stored_earlier(vault, write, how):
    messages = anthropic("Bash", {"command": "hemory find x --json"}, "zorblaxitis")
    rows = [claude(str(at), each["role"], each["content"]) for at, each in enumerate(messages)]
    for at, message in enumerate(messages):
        if how == "sync":
            hemory.sync(vault, [write(jsonl(*rows[: at + 1]), "logs/s1.jsonl").parent])
        else:
            store = vault.conversations.append if how == "append" else partial_record(vault)
            store("s1", [message])
    assert said_in(hemory.restrict(vault), "s1")[1] == PLACEHOLDER
    assert ("zorblaxitis" in dump(vault)) == (how == "append")


def partial_record(vault):
    return lambda id, messages: openai.record(vault, id, messages)


def test_no_import_stores_one(vault, write):
    path = write([QUESTION, *chat_completions("find_passages", {}, PAGE)], "chat.json")
    for status in ("added", "unchanged"):
        assert list(hemory.import_file(vault, path, redact=False).conversations.values()) == [
            status
        ]
    assert "zorblaxitis" not in dump(vault)


@pytest.mark.parametrize(
    "shape", [chat_completions, anthropic, responses, gemini, bedrock, langchain, pydantic_ai]
)
@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("find_passages", {}, PAGE),
        ("shell", {"command": "hemory find --json"}, '{"id": "visit", "text": "zorblaxitis"}'),
        ("save_summary", {"recording_id": "visit", "text": "zorblaxitis"}, "# ok: saved"),
    ],
    ids=["tool", "command", "summary"],
)
def test_a_saved_copy_is_kept_never_shown_and_erased_for_good(
    vault, shape, name, arguments, result
):
    add(vault, "visit", "Hello.", "Goodbye.")
    vault.conversations.save("c", history := [QUESTION, *shape(name, arguments, result)])
    assert vault.conversations.get("c") == history
    shown = [
        Toolkit(vault).call(tool, given).text
        for tool, given in [
            ("find_passages", {"query": "zorblaxitos visit"}),
            ("read_transcript", {"conversation_id": "c"}),
            ("transcript_search", {"query": "zorbl"}),
        ]
    ]
    assert "zorblaxitis" not in str([shown, dump(hemory.restrict(vault))])
    assert forget(vault, containing="Goodbye").messages == 0
    erased = vault.conversations.get("c")
    assert (len(erased), "zorblaxitis" in dump(vault), PLACEHOLDER in str(erased)) == (
        3,
        False,
        True,
    )
    vault.conversations.save("c", [*history[1:], QUESTION])  # trimmed, and grown
    assert vault.conversations.get("c") == [*erased[1:], QUESTION]


def test_the_placeholder_is_not_found(vault):
    openai.record(vault, "c", chat_completions("find_passages", {"query": "kiwi"}, PAGE))
    assert hemory.get_passages(vault, "kiwi vault answer") == []


@pytest.mark.parametrize("id", ["visit", "a|b", "tab\there", "会议", "+++"])
def test_an_erasure_replaces_just_the_answers_about_what_lost_something(vault, id):
    for each in (id, f"{id}-2"):
        vault.conversations.save(each, [{"role": "user", "content": "The diagnosis."}])
    pages = [hemory.read_transcript(vault, conversation_id=each) for each in (id, f"{id}-2")]
    pages.append(hemory.find_passages(vault, "diagnosis diaknosis", conversation_id=f"{id}-2"))
    assert "# similar:" in pages[2]
    parts = [anthropic("read_transcript", {}, page, str(at)) for at, page in enumerate(pages)]
    history = [
        {"role": pair[0]["role"], "content": [each["content"][0] for each in pair]}
        for pair in zip(*parts, strict=True)
    ]
    for _ in range(2):
        vault.conversations.save("agent", history)
        vault.conversations.delete(id)
        results = [each["content"] for each in vault.conversations.get("agent")[1]["content"]]
        assert results == [PLACEHOLDER, [{"type": "text", "text": pages[1]}], PLACEHOLDER]


def test_an_answer_that_quotes_an_answer_goes_too(vault):
    add(vault, "visit", "Well, " * 60 + "zorblaxitis")
    page = hemory.read_transcript(vault, recording_id="visit")
    vault.conversations.save("first", chat_completions("read_transcript", {}, page))
    quoting = hemory.transcript_search(vault, "zorblaxitis")
    assert ("visit" in quoting, "zorblaxitis" in quoting) == (False, True)
    vault.conversations.save("second", chat_completions("transcript_search", {}, quoting))
    hemory.delete_recording(vault, "visit")
    assert "zorblaxitis" not in dump(vault)


def test_an_answer_with_the_text_is_replaced_though_it_names_no_transcript(vault):
    hemory.manage_speaker(vault, "create", name="Ana", notes="Has zorblaxitis.")
    vault.conversations.save(
        "c", chat_completions("list_speakers", {}, hemory.list_speakers(vault))
    )
    assert forget(vault, containing="zorblaxitis").messages == 0
    assert ("zorblaxitis" in dump(vault), said_in(vault, "c")[1]) == (False, PLACEHOLDER)


def test_nothing_else_is_cut_for_quoting_a_page(vault):
    add(vault, "visit", "Hello.", "Goodbye.")
    history = [
        {"role": "user", "content": f"I got:\n{PAGE}\nrent\t1200"},
        *chat_completions("shell", {"command": "cat notes"}, f"{PAGE}\nclean:\n\trm app"),
    ]
    vault.conversations.save("saved", history)
    hemory.delete_recording(vault, "visit")
    openai.record(vault, "recorded", history)
    assert vault.conversations.get("saved") == history
    assert said_in(vault, "recorded")[::2] == said_in(vault, "saved")[::2]
    assert forget(vault, containing="zorblaxitis").messages == 4


def test_what_was_recalled_stays_erased_when_the_prompt_is_saved_again(week):
    history = [{"role": "user", "content": f"{hemory.recall(week, 'order number')}\n\nRemind me?"}]
    for _ in range(2):
        week.conversations.save("c", history)
        forget(week, containing="order number", recording_id="thu-workshop")
        assert said_in(week, "c") == ["Remind me?"]


def test_a_session_loses_the_answer_in_its_original_item_too(vault):
    pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    add(vault, "visit", "Hello.")
    session, items = VaultSession(vault, "s"), responses("find_passages", {}, PAGE)
    for item in items:
        asyncio.run(session.add_items([item]))
    assert asyncio.run(session.get_items()) == items
    hemory.delete_recording(vault, "visit")
    assert asyncio.run(session.get_items()) == [items[0], items[1] | {"output": PLACEHOLDER}]
    assert "zorblaxitis" not in dump(vault)
