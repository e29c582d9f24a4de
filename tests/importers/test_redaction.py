"""Credentials in chats. Each is built from parts, so that no scanner takes it for a leak."""

import pytest

from hemory import import_file
from tests.helpers import dump, said_in
from tests.importers.logs import CALL, RESULT, chatgpt, claude, claude_ai, jsonl, text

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
        "commit " + "3f" * 20,
    ],
)
def test_what_only_resembles_one_stays(vault, write, harmless):
    import_file(vault, write(jsonl(claude("1", "user", harmless))))
    assert said_in(vault, "s1") == [harmless]


@pytest.mark.parametrize("redact", [None, True, False])
@pytest.mark.parametrize(
    ("content", "by_default"),
    [
        (jsonl(claude("1", "user", KEY)), True),
        ([claude_ai("c", ("human", 0, [text(KEY)]), name=KEY)], True),
        ([chatgpt("c", KEY)], False),
        ([{"role": "user", "content": KEY}], False),
    ],
)
def test_redact_overrides_the_default_of_each_format(vault, write, content, by_default, redact):
    import_file(vault, write(content), redact=redact)
    assert (KEY not in dump(vault)) == (by_default if redact is None else redact)
