"""Which text counts as a credential or as a copy of the vault, and which does not."""

import json

import pytest

import hemory
from hemory import MemoryVault, Toolkit, forget, restrict
from hemory.integrations import anthropic, openai
from tests.helpers import add

PLACEHOLDER = "[an answer from the vault, not kept]"
PAGE = "# passages=1 | more=false\n## recording visit\t2026-06-05\n1\t09:00\ts1\tgout"
RANDOM = "q7Zk2" + "Vx9Lm4" + "Tb8Rw3Nc"
QUESTION = {"role": "user", "content": "And then?"}


def call(name, arguments=None, id="1"):
    function = {"name": name, "arguments": json.dumps(arguments or {})}
    return {"role": "assistant", "tool_calls": [{"id": id, "function": function}]}


def result(text=PAGE, id="1", **more):
    return {"role": "tool", "tool_call_id": id, "content": text, **more}


def shown(*writes):
    """Append each list of messages, and give the chat as a restricted vault has it."""
    vault = MemoryVault()
    for messages in writes:
        vault.conversations.append("c", messages)
    return restrict(vault).conversations.get("c")


def recorded(text):
    openai.record(vault := MemoryVault(), "c", [{"role": "user", "content": text}])
    (message,) = vault.conversations.get("c")
    content = message["content"]
    return content if isinstance(content, str) else content[0]["text"]


@pytest.mark.parametrize(
    ("history", "is_own"),
    [
        pytest.param([call("read_file"), QUESTION, result()], False, id="another's, late"),
        pytest.param(
            [call("sh", {"cmd": "hemory list"}), QUESTION, result("x")], True, id="ours, late"
        ),
        pytest.param([call("read_file"), result("x"), result()], False, id="answered twice"),
        pytest.param(
            [call("read_file"), result(name="find_passages")], False, id="the call's name counts"
        ),
        pytest.param(
            [
                call("sh", {"cmd": "hemory list"}),
                call("sh", {"cmd": "ls"}),
                result("x", id="2"),
                result("x"),
            ],
            True,
            id="calls under one id are answered in order",
        ),
        pytest.param(
            [
                {
                    "type": "custom",
                    "role": "assistant",
                    "tool_calls": [{"id": "1", "custom": {"name": "read_file", "input": "notes"}}],
                },
                result(),
            ],
            False,
            id="a custom tool",
        ),
        pytest.param(
            [
                {
                    "type": "mcp_call",
                    "id": "1",
                    "name": "find_passages",
                    "arguments": "{}",
                    "output": PAGE,
                }
            ],
            True,
            id="a call with its result",
        ),
        pytest.param([{"role": "user", "response": PAGE}], False, id="no tool's response"),
        pytest.param([{"role": "tool", "content": PAGE}], True, id="no id"),
        pytest.param(
            [{"role": "tool", "content": [{"type": "text", "text": PAGE}]}],
            True,
            id="no id, in parts",
        ),
        pytest.param(
            [
                call("read_file"),
                {
                    "role": "tool",
                    "content": [
                        {"type": "tool_result", "tool_use_id": "1", "content": PAGE},
                        {"type": "text", "text": "Go on."},
                    ],
                },
            ],
            False,
            id="a result beside other parts",
        ),
        pytest.param(
            [
                call("read_file"),
                result([{"type": "tool_result", "tool_use_id": "9", "content": PAGE}]),
            ],
            False,
            id="a result that another tool printed",
        ),
        pytest.param([call("sh", {"command": 7}), result("x")], False, id="no command"),
        pytest.param(
            [call("sh", {"command": "bash -c 'cat hemory.md'"}), result("x")],
            False,
            id="a script that only names hemory",
        ),
    ],
)
@pytest.mark.parametrize("in_one_write", [True, False])
def test_a_result_is_known_by_its_own_call(history, is_own, in_one_write):
    writes = [history] if in_one_write else [[message] for message in history]
    assert (PLACEHOLDER in str(shown(*writes)[-1])) == is_own


def test_only_the_own_answer_among_several_results_is_replaced():
    blocks = [{"type": "tool_result", "tool_use_id": id, "content": PAGE} for id in "123"]
    calls = [call("read_file", id="1"), call("find_passages", id="2"), call("read_file", id="3")]
    answers = shown([*calls, {"role": "user", "content": blocks}])[-1]["content"]
    assert [each["content"] for each in answers] == [PAGE, PLACEHOLDER, PAGE]


@pytest.mark.parametrize(
    ("arguments", "hidden"),
    [
        ({"text": "gout", "recording_id": "r"}, {"text": PLACEHOLDER, "recording_id": "r"}),
        ({"text": "gout"}, None),  # another program's tool
        ({"recording_id": "r"}, None),
        (["gout"], None),
    ],
)
def test_a_summary_is_replaced_in_its_call_which_keeps_its_form(arguments, hidden):
    ours, other = call("save_summary", arguments), call("post", arguments, id="2")
    ours["tool_calls"] += other["tool_calls"]
    calls = shown([ours])[0]["tool_calls"]
    assert [json.loads(each["function"]["arguments"]) for each in calls] == [
        hidden or arguments,
        arguments,
    ]


@pytest.mark.parametrize(("before", "is_own"), [(199, True), (200, False)])
def test_a_result_without_its_call_is_ours_only_if_it_opens_like_ours(before, is_own):
    (message,) = shown([result(" " * before + PAGE)])
    assert (message["content"] == PLACEHOLDER) == is_own


def test_a_recalled_block_is_left_out_however_deep_it_is():
    add(vault := MemoryVault(), "visit", "The biopsy was fine.", "Nice weather.")
    block = hemory.recall(vault, "How was the biopsy?")
    assert "was fine" in block
    message = {"role": "user", "content": [{"type": "text", "text": f"{block}\nAnd then?"}]}
    assert shown([message])[0]["content"] == [{"type": "text", "text": "And then?"}]


def test_questions_find_other_tools_calls_and_results_beside_our_own():
    vault = MemoryVault()
    calls = call("find_passages", {"query": "quince"})
    calls["tool_calls"] += call("grep", {"for": "medlar"}, id="2")["tool_calls"]
    vault.conversations.save("c", [calls, result(), result("hemory has damsons", id="2")])
    words = ["quince", "gout", "medlar", "damsons"]
    assert [word for word in words if hemory.get_passages(vault, word)] == ["medlar", "damsons"]


@pytest.mark.parametrize("earlier", [[], ["another"]], ids=["one", "two"])
def test_saving_again_replaces_the_erased_copy_and_no_other(earlier):
    """Gemini's calls have no ids, so all results of one tool look alike but for their text."""

    def turn(word):
        answer = {"name": "find_passages", "response": {"r": f"# passages=1 | more=false\n{word}"}}
        return [
            {"role": "model", "parts": [{"functionCall": {"name": "find_passages", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": answer}]},
        ]

    history = [message for word in [*earlier, "gout"] for message in turn(word)]
    vault = MemoryVault()
    vault.conversations.save("c", history)
    forget(vault, containing="gout")
    vault.conversations.save("c", history + turn("newer"))
    stored = str(vault.conversations.get("c"))
    assert [word for word in ("another", "gout", "newer") if word in stored] == [*earlier, "newer"]


@pytest.mark.parametrize(
    ("keywords", "hits"), [([RANDOM[:8]], 0), (["token"], 1), ([RANDOM[:8], "token"], 1)]
)
def test_a_search_finds_the_words_around_a_credential_but_not_the_credential(keywords, hits):
    add(vault := MemoryVault(), "call", f"The token is {RANDOM}")
    answer = Toolkit(vault).call("search_memory", {"keywords": keywords}).text
    assert answer.count("The token is [redacted: secret]") == hits


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("the key is qZkVxLmTbRwNcHdJfPsG", "qZkVxLmTbRwNcHdJfPsG"),  # it has no digit and no sign
        ("CLIENT_SECRET=quince", "quince"),
        ("API_TOKEN=quince2026", "quince2026"),
        ("password: quince", "quince"),
        (f"{'Some words. ' * 9}\npassword: quince\nuser: ann", "quince"),
        (f"password: quince\n{'Some words. ' * 9}", "quince"),
        ("password: quince7", "quince7"),
        (f"The token is\n{RANDOM}", RANDOM),
        (f"token {RANDOM}\tnext cell", RANDOM),
        ("password is q7Zk!2Vx", "q7Zk!2Vx"),
        (f"the key that we use: {RANDOM[:16]}", RANDOM[:16]),
        (f"the key we use for it {RANDOM}", RANDOM),
        (f"the password we use for it {RANDOM[:13]}Z", f"{RANDOM[:13]}Z"),
        ("the key is q7Zk2Vx9-Lm4Tb8Rw-3Nc5Hd6J-f1PsG", "q7Zk2Vx9-Lm4Tb8Rw-3Nc5Hd6J-f1PsG"),
        (f"password-v2026ab is now {RANDOM}", RANDOM),
        ("the key is q7Zk2Vx9-Lm4Tb8Rw-3Nc5Hd6J-f1PsG0aE", "q7Zk2Vx9-Lm4Tb8Rw-3Nc5Hd6J-f1PsG0aE"),
    ],
)
def test_a_credential_is_redacted_and_nothing_around_it(text, secret):
    kind = "password" if "password" in text else "secret"
    assert recorded(text) == text.replace(secret, f"[redacted: {kind}]")


@pytest.mark.parametrize(
    "text",
    [
        f"author {RANDOM}",
        f"keyboard {RANDOM}",
        f"public key {RANDOM}",
        f"{'Some words, ' * 9}next_token: {RANDOM}",
        f"The key {'and so on ' * 10}{RANDOM}",
        "API_TOKEN=quince",
        "sort_by_key=quince2026",
        "monkey = 'quince2026'",
        "the token expires2day",
        f"key = make{RANDOM}(x)",
        "the key is version2",
        "the key is UserAccountManagerFactory",
        "the key is report-2026-06-05-v2-a1",
        "the key is report-2026-06-05-v2-a1-final-draft-b7",
        "the key is Room-A1-B2-C3-D4-E5",
        "the key is seats-a1-b2-c3-d4-e5-f6-g7-h8-j9-k1",
        'password: "Wrong password"',
        "password = read_from_file",
        "token: quince",
        "Then type the password: twice",
        "password: twice and then go on",
        "password = variable",
        "password: geändert",
        "key: aB3dE5gH7jK9m",  # too short to be told from a name
        "mysql -p'x[redacted: password]'",
        "key: xxxxq7Zk2Vx9Lm4Tb8Rw3Nc",
        "postgres://ann:[redacted: password]@host",
    ],
)
def test_what_is_no_credential_stays(text):
    assert recorded(text) == text


def test_only_text_under_a_secret_name_is_redacted():
    arguments = {"password": "quince7", "max_tokens": 100, "keys": ["a"], "token": None}
    vault = MemoryVault()
    use = {"type": "tool_use", "id": "1", "name": "log_in", "input": arguments}
    anthropic.record(vault, "c", [{"role": "assistant", "content": [use]}])
    (stored,) = vault.conversations.get("c")[0]["content"]
    assert stored["input"] == arguments | {"password": "[redacted: password]"}


def test_a_private_key_over_several_cells_leaves_the_cells():
    row = "MIIE" + "q7Zk2Vx9Lm" * 6
    cells = ["-----BEGIN PRIVATE KEY-----", row, "-----END PRIVATE KEY-----"]
    assert recorded(" | ".join(cells)) == " | ".join(["[redacted: private key]"] * 3)
