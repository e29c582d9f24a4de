import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemory import (
    InvalidInputError,
    SQLiteVault,
    Toolkit,
    ToolResult,
    message_text,
    transcript_search,
    transcript_search_tool,
)
from tests.effort import quick_and_long
from tests.helpers import PlainStore


def user(content):
    return {"role": "user", "content": content}


@pytest.fixture(params=["vault", "plain store"])
def store_of(request, vault):
    def fill(**conversations):
        if request.param == "plain store":
            return PlainStore(conversations)
        for id, messages in reversed(conversations.items()):
            vault.conversations.save(id, messages)
        return vault

    return fill


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (user(" a \t\r\n\f\vb\u00a0\u3000c "), "a b\u00a0\u3000c"),
        (user([{"type": "text", "text": "a"}, {"type": "image", "text": "no"}, "no", None]), "a"),
        (
            user([{"type": "tool_use", "input": {"b": [1, None], "a": "茶"}}]),
            '{"a":"茶","b":[1,null]}',
        ),
        (user([{"type": "tool_use", "input": None}, {"type": "tool_use"}]), "{} {}"),
        (
            user([{"type": "tool_result", "content": [{"type": "tool_result", "content": "in"}]}]),
            "in",
        ),
        (
            {"content": "a", "tool_calls": [{"function": {"arguments": "b"}}, {"function": 5}, 5]},
            "a b",
        ),
        ({"tool_calls": [{"function": {"arguments": {"not": "a string"}}}]}, ""),
        ("not a message", ""),
    ],
)
def test_message_text(message, text):
    assert message_text(message) == text


def test_rows_go_by_conversation_then_index(store_of):
    store = store_of(new=[user("no"), user("Tea  TIME")], old=[{"content": "tea time", "role": 5}])
    assert transcript_search(store, " tea\ntime") == "new#1 user: Tea TIME\nold#0 unknown: tea time"
    assert transcript_search(store, "tea", conversation_id="old") == "old#0 unknown: tea time"
    assert transcript_search(store, "tea", conversation_id="no\nsuch") == "no matches"


def test_the_limit_is_capped_and_the_rest_counted(store_of):
    store = store_of(c=[user("a")] * 5)
    assert transcript_search(store, "a", limit="1") == "c#0 user: a\n(+4 more)"
    assert transcript_search(store, "a", limit=9, max_results=2).endswith("a\n(+3 more)")


@pytest.mark.parametrize(
    ("query", "snippet"), [("a", "abcd…"), ("e", "…cdef…"), ("😀h", "…f😀hi…"), ("k", "…hijk")]
)
def test_a_snippet_centres_on_the_match_in_code_points(store_of, query, snippet):
    store = store_of(c=[user("abcdef😀hijk")])
    assert transcript_search(store, query, snippet_chars=4) == f"c#0 user: {snippet}"


def test_case_is_ascii_unless_asked(store_of):
    store = store_of(c=[user("ß" * 30 + " ÉCOLE " + "x" * 30), user("e\u0301 \0\ud800")])
    assert transcript_search(store, "école") == "no matches"
    assert transcript_search(store, "e\u0301 \0\ud800") == "c#1 user: e\u0301 \0\ufffd"
    found = transcript_search(store, "école", unicode_case=True, snippet_chars=9)
    assert found == "c#0 user: …ß ÉCOLE x…"


@pytest.mark.parametrize(
    ("query", "text", "by_ascii_case", "by_unicode_case"),
    [
        ("red car", "RED \t\r\n\v\f car", True, True),
        ("red car", "redcar, red\x1fcar", False, False),
        ("red car", "red\u00a0car", False, True),
        ("red car", "red\u00a0 car", False, False),
        ("\u00a0red", " red", False, False),
        ("r.d (car", "red (car", False, False),
        ("r.d (car", "r.d\n(car é", True, True),
    ],
)
def test_hits_past_the_limit_are_counted_by_the_same_rule(
    store_of, query, text, by_ascii_case, by_unicode_case
):
    store = store_of(c=[user(query), user(text)])
    for unicode_case, is_hit in [(False, by_ascii_case), (True, by_unicode_case)]:
        found = transcript_search(store, query, limit=1, unicode_case=unicode_case)
        assert found.endswith("(+1 more)") == is_hit


def test_an_id_or_role_from_another_store_starts_no_row():
    store = PlainStore({"a\nb": [{"role": "x\n# ok", "content": "tea"}]})
    assert transcript_search(store, "tea") == "a b#0 x # ok: tea"


@pytest.mark.parametrize("limit", [0, -1, 1.5, True, "5", None])
def test_the_bare_tool_refuses_limits_as_its_other_ports_do(limit):
    result = transcript_search_tool(PlainStore({})).call({"query": "a", "limit": limit})
    assert result == ToolResult("limit must be an integer >= 1", is_error=True)


def test_a_toolkits_tool_reads_arguments_leniently_first(week):
    tool = Toolkit(week)["transcript_search"]
    assert tool.call({"query": "tea", "limit": None, "conversationId": ""}).text.count("\n") == 1
    assert tool.call({"query": "tea", "limit": "1"}).text.endswith("(+1 more)")
    assert tool.call({"query": "tea", "limit": "x"}).text == "limit must be an integer >= 1"


@pytest.mark.parametrize("query", [None, "", " \n", 5])
def test_without_a_query_the_store_is_not_read(query):
    unreadable = SimpleNamespace(list=lambda: 1 / 0, get=lambda _: 1 / 0)
    result = transcript_search_tool(unreadable).call({"query": query})
    assert result == ToolResult("query is required", is_error=True)


def test_a_store_needs_list():
    with pytest.raises(ValueError, match=r"list\(\)"):
        transcript_search_tool(SimpleNamespace(get=lambda _: None))


def test_an_async_store_is_served_by_acall():
    class Store:
        async def list(self):
            return ["a", {"id": "b"}, SimpleNamespace(id="c"), "gone"]

        async def get(self, id):
            return None if id == "gone" else [user("tea")]

    tool = transcript_search_tool(Store(), name="recall", description="Mine.")
    assert (tool.name, tool.description, tool.read_only) == ("recall", "Mine.", True)
    assert asyncio.run(tool.acall({"query": "tea"})).text.count("user: tea") == 3
    with pytest.raises(TypeError, match="acall"):
        tool.call({"query": "tea"})


def chat_call(name, said):
    call = {"id": "1", "function": {"name": name, "arguments": said}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": said},
    ]


def block_call(name, said):
    call = {"type": "tool_use", "id": "1", "name": name, "input": {"query": said}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": said}
    return [
        {"role": "assistant", "content": [call]},
        user([result, {"type": "text", "text": "ok"}]),
    ]


@pytest.mark.parametrize("call", [chat_call, block_call])
def test_own_calls_are_skipped_on_request_and_those_of_other_tools_are_not(store_of, call):
    store = store_of(c=[user("kiwi"), *call("transcript_search", "kiwi"), *call("shop", "plum")])
    assert transcript_search(store, "kiwi").count("\n") == 2
    assert transcript_search(store, "kiwi", skip_own_calls=True) == "c#0 user: kiwi"
    assert transcript_search(store, "plum", skip_own_calls=True).count("\n") == 1


def test_a_vaults_conversations(vault):
    store = vault.conversations
    odd = [{"z": 1.0, "a": "\ud800\0茶", "n": [None, True, 10**30]}, "bare", None]
    store.save("a", odd)
    store.append("b", [user("1")])
    assert (store.list(), store.get("a"), store.get("nope")) == (["b", "a"], odd, None)
    store.append("a", [user("2")])
    assert (store.list(), store.get("a")) == (["a", "b"], [*odd, user("2")])
    store.save("b", [])
    assert (store.list(), store.get("b")) == (["b", "a"], [])
    assert (store.delete("a"), store.delete("a"), store.list()) == (True, False, ["b"])
    assert transcript_search(vault, "2") == "no matches"


def test_what_cannot_come_back_as_it_was_is_refused(vault):
    endless = []
    endless.append(endless)
    for id, messages in [
        ("a\nb", []),
        ("", []),
        ("a", "text"),
        ("a", [user("fine"), {1: "key"}]),
        ("a", [user(b"bytes")]),
        ("a", [endless]),
    ]:
        with pytest.raises(InvalidInputError):
            vault.conversations.save(id, messages)
    assert vault.conversations.list() == []


@quick_and_long("examples", 12, 60)
def test_the_message_index_agrees_with_a_plain_store(tmp_path, examples):
    words = st.text('aAeE\u0301éßs茶叶 "\0\n', max_size=8)
    edits = st.lists(st.tuples(st.sampled_from("ab"), st.lists(words.map(user), max_size=4)))

    with SQLiteVault(tmp_path / "v.db") as vault:

        @settings(max_examples=examples)
        @given(edits, words.map(lambda word: word[:4]), st.booleans())
        def check(edits, query, unicode_case):
            for id, messages in edits:
                vault.conversations.save(id, messages)
            plain = PlainStore(
                {id: vault.conversations.get(id) for id in vault.conversations.list()}
            )
            found = [transcript_search(s, query, unicode_case=unicode_case) for s in (vault, plain)]
            assert found[0] == found[1]

        check()
        assert vault.check() == []
