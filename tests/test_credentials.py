"""Credentials. Each is built from parts, so that no scanner takes it for a leak."""

from collections import Counter

import pytest

from hemory import Toolkit, import_file, list_transcripts
from hemory._values.credentials import redacted
from hemory.integrations import openai
from tests.helpers import START, dump, said_in, texts
from tests.importers.logs import CALL, RESULT, chatgpt, claude, claude_ai, jsonl, text
from tests.shared import shared_file

TAIL = "Zq7" * 14
KEY = "sk-ant-" + TAIL
SECRETS = [
    ("Anthropic key", KEY),
    ("API key", "sk-proj-" + TAIL),
    ("API key", "sk-" + TAIL),
    ("GitHub token", "ghp_" + TAIL),
    ("GitLab token", "glpat-" + TAIL),
    ("AWS key", "AKIA" + "ZQ7Z" * 4),
    ("AWS key", "aws_secret_access_key = " + TAIL[:40]),
    ("Google key", "AIza" + TAIL),
    ("Slack token", "xoxb-" + TAIL),
    ("Stripe key", "sk_live_" + TAIL),
    ("Hugging Face token", "hf_" + TAIL),
    ("bearer token", "Authorization: Bearer " + TAIL),
    ("JSON web token", f"eyJ{TAIL}.{TAIL}.{TAIL}"),
    ("Google key", "GOCSPX-" + TAIL),
    ("Google token", "ya29.c." + TAIL),
    ("GitLab token", "glrt-" + TAIL),
    ("Stripe key", "whsec_" + TAIL),
    ("private key", "1\t-----BEGIN PRIVATE " + f"KEY-----\n2\t{TAIL}"),
    ("password", "DB_PASSWORD=Zq7zebra"),
    ("password", "PGPASSWORD=Zq7zebra"),
    ("password", '{"dbPassword": "Zq7z and more"}'),
    ("password", "mysql --password Zq7zebra"),
    ("password", "<password>Zq7zebra</password>"),
    ("password", "jdbc:x://h/db?user=a&password=Zq7zebra"),
    ("secret", 'SECRET_KEY="Zq7Zq7Zq7"'),
    ("secret", "x-api-key: Zq7Zq7Zq7"),
    ("secret", "client_secret = 'Zq7Zq7Zq7'"),
    ("password", "postgres://shop:Zq7Zq7@db.example/shop"),
    *(
        ("private key", "-----BEGIN RSA PRIVATE " + f"KEY-----\n{TAIL}\n{TAIL}\n{end}")
        for end in ("-----END RSA PRIVATE KEY-----", "")
    ),
]


@pytest.mark.parametrize(("kind", "secret"), SECRETS)
def test_a_credential_is_taken_out_wherever_it_stands(vault, write, kind, secret):
    rows = [
        claude("1", "user", f"Use {secret} now"),
        claude("2", "assistant", [CALL | {"input": {"env": [secret]}}]),
        claude("3", "user", [RESULT | {"content": f"first\n{secret}"}]),
    ]
    assert import_file(vault, path := write(jsonl(*rows))).redacted == {kind: 3}
    assert all(f"[redacted: {kind}]" in said for said in said_in(vault, "s1"))
    assert "zq7z" not in dump(vault).lower()
    assert import_file(vault, path).redacted == {}


@pytest.mark.parametrize(
    "harmless",
    [
        "the task-sk-list-of-many-long-words",
        "a bearer instrument",
        "http://localhost:8080/a@b",
        "postgres://shop:${PASSWORD}@db",
        "the authorization token expiration is wrong",
        "def disk_test_ReadWriteLatencyCheck():",
        "http://localhost:3000?email=ann@example.com",
        "see the bearer src/auth/middleware/bearer_token_handler.py file",
        "It has -----BEGIN PRIVATE " + "KEY-----, and so it ends with -----END PRIVATE KEY-----.",
        "password = request.form['password']; token = get_token(); MAX_TOKENS=4096",
        "def login(user: str, password: str, api_key: str | None = None):",
        "DB_PASSWORD=${DB_PASSWORD} API_KEY=your_key_here PWD=/home/ann PORT=8080",
        '<label for="password">Password:</label>',
        "The secret: patience. Your password: forgotten again.",
        "commit " + "3f" * 20,
    ],
)
def test_what_only_resembles_one_stays(vault, write, harmless):
    import_file(vault, write(jsonl(claude("1", "user", harmless))))
    assert said_in(vault, "s1") == [harmless]


@pytest.mark.parametrize("options", [{}, {"redact": False}])
@pytest.mark.parametrize(
    "content",
    [
        jsonl(claude("1", "user", KEY)),
        [claude_ai("c", ("human", 0, [text(KEY)]), name=KEY)],
        [chatgpt("c", KEY)],
        [{"role": "user", "content": "Hi.", "metadata": {"password": TAIL}}],
        f"10:02:11 From Ana to Everyone:\n\tmy key is {KEY}\n",
        {"id": "r", "started_at": START, "title": KEY, "lines": [{"start": 0, "text": KEY}]},
    ],
)
def test_every_format_is_redacted_unless_that_is_turned_off(vault, write, content, options):
    report = import_file(vault, write(content), **options)
    assert (TAIL in dump(vault), not report.redacted) == (bool(options),) * 2
    import_file(vault, write(content))
    assert len(vault.conversations.list()) + len(texts(vault)) == 1


@pytest.mark.parametrize("first", [{}, {"redact": False}])
def test_a_history_is_redacted_and_is_known_again_either_way(vault, first):
    history = [{"role": "user", "content": f"Use {KEY}."}, {"role": "assistant", "content": "OK."}]
    assert (openai.record(vault, "c", history, **first), TAIL in dump(vault)) == (2, bool(first))
    assert [openai.record(vault, "c", history, redact=each) for each in (True, False)] == [0, 0]


def test_what_is_saved_comes_back_exactly_and_the_tools_hide_it(vault):
    saved = [{"role": "user", "content": f"{'Hello. ' * 40}My key is {KEY}\npassword: tulipgarden"}]
    vault.conversations.save("c", saved, title=f"My key is {KEY}")
    assert vault.conversations.get("c") == saved
    for name, arguments in [
        ("find_passages", {"query": "key tulipgardan"}),
        ("read_transcript", {"conversation_id": "c"}),
        ("list_transcripts", {}),
        ("transcript_search", {"query": "key is"}),
    ]:
        page = Toolkit(vault).call(name, arguments).text
        assert ("[redacted: " in page, "Zq7" in page, "tulipgarden" in page) == (True, False, False)
    assert Toolkit(vault).call("transcript_search", {"query": "tulipg"}).text == "no matches"
    assert "total=0" in list_transcripts(vault, ["tulipg"])
    assert KEY in Toolkit(vault, tools="specified").call("transcript_search", {"query": "key"}).text


def test_nothing_in_the_shared_chats_is_taken_for_a_credential():
    logs = list(shared_file("chats").glob("*/**/*.json*"))
    counts = Counter()
    for path in logs:
        redacted(path.read_text(encoding="utf-8"), counts)
    assert (len(logs) > 10, counts) == (True, {})
