"""The logs of coding agents, and the exports of chat services."""

import json
from contextlib import suppress
from io import StringIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemory import (
    HemoryError,
    InvalidInputError,
    MemoryVault,
    Toolkit,
    find_passages,
    import_file,
    list_transcripts,
    parse,
    restore_vault,
    transcript_search,
)
from tests.effort import quick_and_long
from tests.helpers import dump, said_in
from tests.importers.logs import (
    ANSWER,
    ASKED,
    CALL,
    CHAT,
    NOISE,
    PROJECT,
    RESULT,
    ROWS,
    THOUGHT,
    TITLE,
    chatgpt,
    claude,
    claude_ai,
    codex,
    codex_says,
    gemini,
    jsonl,
    pi,
    text,
)
from tests.importers.test_files import replaced_somewhere
from tests.internals import agent_logs
from tests.shared import shared_file

each_program = pytest.mark.parametrize("program", ROWS)


def row_of(vault):
    (row,) = parse.list_transcripts(list_transcripts(vault)).transcripts
    return row


@each_program
def test_what_was_said_is_stored_once_and_nothing_else(vault, write, program):
    write(PROJECT, "shop/.project_root")
    path = write(jsonl(*ROWS[program], {"type": "new-kind", "text": NOISE}), "shop/chats/log.txt")
    report = import_file(vault, path)
    assert (report.format, report.conversations, report.warnings) == (program, {"s1": "added"}, ())
    assert [each["role"] for each in vault.conversations.get("s1")] == [role for role, _ in CHAT]
    assert all(words in said for (_, words), said in zip(CHAT, said_in(vault, "s1"), strict=True))
    row, stored = row_of(vault), dump(vault)
    assert (row.title, row.project, row.start.minute, row.end.minute) == (TITLE, PROJECT, 0, 3)
    assert NOISE not in stored
    assert "u001b" not in stored
    assert (import_file(vault, path).conversations, dump(vault)) == ({"s1": "unchanged"}, stored)


@each_program
def test_a_log_imported_as_it_grows_ends_up_the_same(new_vault, write, program):
    whole, growing, content = new_vault(), new_vault(), jsonl(*ROWS[program])
    import_file(whole, write(content))
    for length in [*range(content.index("\n") + 1, len(content), 97), None]:
        assert set(import_file(growing, write(content[:length])).warnings) <= {
            "there is no speech and no message in it"
        }
    assert growing.conversations.get("s1") == whole.conversations.get("s1")


@each_program
def test_a_bad_row_costs_only_itself(vault, write, program):
    *rows, last = ROWS[program]
    report = import_file(vault, write(jsonl(*rows) + '{"type": "us\n' + jsonl(last)))
    assert report.warnings == (f"line {len(rows) + 1} was left out: it is not a JSON object",)
    assert said_in(vault, "s1")[-1] == ANSWER


@each_program
@quick_and_long("examples", 15, 100)
def test_no_row_of_any_shape_makes_a_reader_crash(write, program, examples):
    @settings(max_examples=examples)
    @given(st.data())
    def check(data):
        rows = list(ROWS[program])
        index = data.draw(st.integers(0, len(rows) - 1))
        rows[index] = replaced_somewhere(data.draw, rows[index])
        vault = MemoryVault()
        with suppress(HemoryError):
            import_file(vault, write(jsonl(*rows)), format=program)
        assert not list_transcripts(vault).startswith("# error")

    check()


def test_a_row_past_the_limit_is_left_out(vault, write, monkeypatch):
    monkeypatch.setattr(agent_logs, "MOST_ROW_BYTES", 2**20)
    rows = [claude(str(n), "user", words) for n, words in enumerate(["a", "b " * 2**20, "c"])]
    (warning,) = import_file(vault, write(jsonl(*rows))).warnings
    assert (warning, said_in(vault, "s1")) == (
        "line 2 was left out: it is past the limit of 1 MiB",
        ["a", "c"],
    )


def test_words_truly_said_twice_and_a_rewound_branch_stay(vault, write):
    rows = [claude(id, "user", "yes", parentUuid="0") for id in "12"]
    typed = {"type": "queued_command", "prompt": "and hurry"}
    import_file(vault, write(jsonl(*rows, claude("3", "attachment", "", attachment=typed))))
    assert (said_in(vault, "s1"), row_of(vault).title) == (["yes", "yes", "and hurry"], "yes")


def test_a_subagent_has_a_conversation_of_its_own(vault, write):
    import_file(vault, write(jsonl(claude("1", "user", "Go"))))
    import_file(vault, write(jsonl(claude("2", "user", "Look", isSidechain=True, agentId="a7"))))
    assert (said_in(vault, "s1"), said_in(vault, "s1/agent-a7")) == (["Go"], ["Look"])


_TURN = codex("turn_context", turn_id="0199aaaa-bbbb-cccc")
_PI_PARENT = [{"type": "session", "id": "s1", "cwd": "/"}, pi("a", 0, role="user", content="old")]
FORKS = {
    "the same ids": (
        [claude("1", "user", "old")],
        [claude("1", "user", "old", session="s2"), claude("2", "user", "new", session="s2")],
    ),
    "fresh ids": (
        [claude("1", "user", "old")],
        [
            claude("9", "user", "old", session="s2", forkedFrom={"messageUuid": "1"}),
            claude("2", "user", "new", session="s2"),
        ],
    ),
    "an id that clashes": (
        [claude("1", "user", "old")],
        [claude("1", "user", "new", session="s2")],
    ),
    "new times": (
        [codex("session_meta", id="s1"), _TURN, codex_says("user", "old")],
        [
            codex("session_meta", id="s2", forked_from_id="s1"),
            codex("session_meta", id="s1"),
            _TURN,
            codex_says("user", "old", minute=9),
            codex_says("user", "new", minute=9),
        ],
    ),
    "ordinals": (
        [codex("session_meta", id="s1"), codex_says("user", "old")],
        [
            codex("session_meta", id="s2", subagent_history_start_ordinal=2),
            codex_says("user", "old") | {"ordinal": 1},
            codex_says("user", "new") | {"ordinal": 2},
        ],
    ),
    "pi": (
        _PI_PARENT,
        [_PI_PARENT[0] | {"id": "s2"}, _PI_PARENT[1], pi("b", 1, role="user", content="new")],
    ),
}


@pytest.mark.parametrize("kind", FORKS)
def test_a_fork_adds_only_what_is_its_own(vault, write, kind):
    for rows in FORKS[kind] * 2:
        import_file(vault, write(jsonl(*rows)))
    assert (said_in(vault, "s1"), said_in(vault, "s2")) == (["old"], ["new"])


def test_a_gemini_document_and_its_twin_are_one_conversation(vault, write):
    header, first = ROWS["gemini-cli"][0], gemini("1", "user", "Hello")
    import_file(vault, write(json.dumps(header | {"messages": [first]}, indent=1), "a.json"))
    import_file(vault, write(jsonl(header, first, gemini("2", "gemini", "Hi")), "a.jsonl"))
    import_file(vault, write(jsonl(header, first, gemini("2", "gemini", "Hi there")), "a.jsonl"))
    assert said_in(vault, "s1") == ["Hello", "Hi there"]
    assert "Hi there" in find_passages(vault, "there")


def test_codex_titles_come_from_its_index(vault, write):
    write(jsonl({"id": "s1", "thread_name": "Named later"}), "session_index.jsonl")
    import_file(vault, write(jsonl(*ROWS["codex"]), "sessions/2026/06/05/rollout.jsonl"))
    assert row_of(vault).title == "Named later"


def test_a_claude_ai_export_is_put_in_order_and_keeps_text_that_a_later_one_lost(vault, write):
    chat = claude_ai("c1", ("assistant", 1, [THOUGHT, text(ANSWER)]), ("human", 1, [text(ASKED)]))
    report = import_file(vault, write([{"uuid": "bad", "chat_messages": 7}, chat]))
    assert (report.format, len(report.warnings), row_of(vault).title) == ("claude-ai", 1, TITLE)
    import_file(vault, write([claude_ai("c1", ("assistant", 1, []))]))
    assert said_in(vault, "c1") == [ASKED, ANSWER]


def test_chatgpt_chats_of_an_earlier_release_get_titles_and_times_and_lose_their_marks(
    vault, write
):
    marked = 'Ask \ue200entity\ue202["people", "Marta Olsen", 0]\ue201.'
    header = {"type": "hemory_vault", "version": 1, "people_ever": 0}
    stored = {"type": "conversation", "id": "c1", "messages": [{"role": "user", "content": marked}]}
    restore_vault(vault, StringIO(jsonl(header, stored, {"type": "end", "rows": 2})))
    report = import_file(vault, write([chatgpt("c1", marked), {"id": "c2", "mapping": 3}]))
    assert (report.conversations, len(report.warnings)) == ({"c1": "replaced"}, 1)
    assert (said_in(vault, "c1"), row_of(vault).title) == (["Ask Marta Olsen."], TITLE)
    assert f"{row_of(vault).start:%F %R}" == "2026-06-05 09:00"


def test_an_export_with_no_good_conversation_is_refused(vault, write):
    with pytest.raises(InvalidInputError, match=r"\[0\]\.chat_messages"):
        import_file(vault, write([{"uuid": "bad", "chat_messages": 7}]))


def test_speech_ranks_above_tool_output_which_is_cut_around_its_match(vault, write):
    output = RESULT | {"content": "line of a log " * 5_000 + "kiwi kiwi kiwi" + " more" * 5_000}
    import_file(vault, write(jsonl(claude("1", "user", "I like a kiwi. " + "And so on. " * 40))))
    import_file(vault, write(jsonl(claude("2", "user", [output], session="s2"))))
    said, result = parse.find_passages(find_passages(vault, "kiwi")).passages
    assert (said.id, result.lines[0].cut, "kiwi" in result.lines[0].text) == ("s1", True, True)


OWN_TOOLS = [f"mcp__hemory__{tool.name}" for tool in Toolkit(MemoryVault(), tools="all")]


@pytest.mark.parametrize("name", [*OWN_TOOLS, "Bash"])
def test_hemory_never_finds_its_own_answers(vault, write, name):
    call = CALL | {
        "name": name,
        "input": {"command": "hemory find kiwi"} if name == "Bash" else {"query": "kiwi"},
    }
    page = RESULT | {"content": "# passages=1 | more=false\n## chat c\n0\t09:00\tuser\ta kiwi"}
    import_file(vault, write(jsonl(claude("1", "assistant", [call]), claude("2", "user", [page]))))
    assert parse.find_passages(find_passages(vault, "kiwi")).passages == []
    assert said_in(vault, "s1")[1] == "[an answer from the vault, not kept]"


def test_real_logs(new_vault):
    folder = shared_file("chats")
    for case in json.loads((folder / "manifest.json").read_bytes()):
        vault = new_vault("UTC")
        for _ in range(2):
            import_file(vault, folder / case["file"])
        assert len(vault.conversations.list()) == case["conversations"]
        for phrase in case["once"]:
            assert len(parse.transcript_search(transcript_search(vault, phrase["text"])).hits) == 1
        assert {transcript_search(vault, noise) for noise in case["never"]} <= {"no matches"}
