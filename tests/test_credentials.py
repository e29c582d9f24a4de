"""Credentials. Each is built from parts, so that no scanner takes it for a leak."""

import base64
import gzip
import json
import random
from collections import Counter
from string import ascii_letters, digits

import pytest

from hemory import Toolkit, import_file, list_transcripts
from hemory.integrations import openai
from tests.helpers import START, dump, said_in, texts
from tests.importers.logs import CALL, RESULT, chatgpt, claude, claude_ai, jsonl, text
from tests.internals import credentials, redacted, without_credentials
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
    ("Google key", "AQ" + ".Ab8" + TAIL),
    ("GitLab token", "glwt-" + TAIL),
    ("GitLab token", "glffct-" + TAIL),
    ("Slack token", "xwfp-" + TAIL),
    ("Stripe key", "sk_org_" + TAIL),
    ("secret", "GEMINI_API_KEY=AQ" + ".Ab8" + TAIL),  # the kind under which it is stored already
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
    ("private key", f"{TAIL}\n{TAIL}\nZq7Zq7==\n-----END RSA PRIVATE " + "KEY-----"),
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


def test_nothing_in_the_shared_meetings_is_taken_for_a_credential():
    with gzip.open(shared_file("corpus") / "icsi.jsonl.gz", "rt", encoding="utf-8") as rows:
        said = [line for row in rows for _, line in json.loads(row)["lines"]]
    assert len(said) > 10_000
    assert [line for line in said if redacted(line) != line] == []


RANDOM = random.Random(5)
TOKEN = "".join(RANDOM.choices(ascii_letters + digits, k=32))
HEX = RANDOM.randbytes(20).hex()
UUID = "-".join([HEX[:8], HEX[8:12], HEX[12:16], HEX[16:20], HEX[20:32]])
ENCODED = base64.b64encode(RANDOM.randbytes(32)).decode()
KEY_BODY = base64.encodebytes(RANDOM.randbytes(2_400)).decode().split()
KEY_ROWS = ["-----BEGIN PRIVATE " + "KEY-----", *KEY_BODY, "-----END PRIVATE " + "KEY-----"]
AFTER_A_NAME = [
    "MAPS_KEY=§",
    "SHOP_TOKEN_2=${SHOP_TOKEN_2:-§}",
    "ENV LICENSE_KEY §",
    "- name: SHOP_TOKEN\n  value: §",
    "token: |\n  §",
    'key: Final[str] = "§"',
    'client.setApiKey("§");',
    '<add key="ApiKey" value="§" />',
    '{\\"auth\\":\\"§\\"}',
    '[{"keyName": "key1", "permissions": "FULL", "value": "§"}]',
    "https://example.com/v1?key=§&q=a",
    "| API key | `§` |",
    "Here is the token for staging: §.",
    "the api key is §",
    "密钥：§",
]
PASSWORD_PLACES = [
    "DB_PASSWORD=§",
    'DB_PASSWORD="§"',
    "curl -s -u 'ann:§' https://example.com",
    "curl https://example.com \\\n  --user ann:§",
    "mysqldump -u root -p§ shop",
    "sshpass -p § ssh host",
    "docker login -u ann -p § r.example.com",
    "redis-cli -h cache -a § ping",
    "sqlcmd -S db -U sa -P '§'",
    "CREATE USER ann IDENTIFIED BY '§';",
]


@pytest.mark.parametrize("value", [TOKEN, HEX, ENCODED])
@pytest.mark.parametrize("form", AFTER_A_NAME)
def test_a_random_value_after_a_secret_name_goes_and_nothing_else(form, value):
    assert redacted(form.replace("§", value)) == form.replace("§", "[redacted: secret]")


@pytest.mark.parametrize("value", ["tulips", "Winter.Sun2031", "Q(e71mv4Rt", "ab&Qe71mv4"])
@pytest.mark.parametrize("form", PASSWORD_PLACES)
def test_a_password_in_its_place_goes_however_it_looks(form, value):
    assert redacted(form.replace("§", value)) == form.replace("§", "[redacted: password]")


@pytest.mark.parametrize("form", ["My password is §, OK?", "**Password:** §", "Das Passwort ist §"])
def test_a_password_in_a_sentence_goes_if_it_has_a_digit(form):
    assert redacted(form.replace("§", "fern7!moss")) == form.replace("§", "[redacted: password]")


@pytest.mark.parametrize(
    "harmless",
    [
        f"Fixed the auth bug in {HEX}",
        f"{HEX} Rotate the key\n{HEX} Add a test",
        f"The key's sha256: {ENCODED}",
        f'{{"key": "{UUID}", "key_id": "{TOKEN}", "cache_key": "{HEX}"}}',
        f'{{"key": "colour", "etag": "{TOKEN}", "nextPageToken": "{TOKEN}"}}',
        f"The key is in https://docs.example.com/d/{TOKEN}/edit",
        f"https://example.com/keys/{TOKEN}?auth=no&page={TOKEN}",
        f"author: {TOKEN}, keyboard: {TOKEN}",
        f"{TOKEN}key+{TOKEN}\n{TOKEN}",
        "SORT_KEY=created_at key = ParserElement.DEFAULT_WHITE_CHARS",
        'SHOP_API_KEY="sk-ab-v1-your-key-here"',
        "mysql -u root -p shop; docker run -p 80:80 web; curl -u ann:$TOKEN example.com",
        "I changed my password on 2026-06-25 using 1Password.",
    ],
)
def test_hashes_ids_placeholders_and_prose_stay(harmless):
    assert redacted(harmless) == harmless


@pytest.mark.parametrize("word", ["token", "password", "password:", "api_key=", '"secret": "'])
def test_a_page_keeps_its_cursor_and_its_ids(word):
    page = (
        f"# kw={word} | window=all | more=true | next={TOKEN}\n"
        f"# recording_id=key-meeting-3fa9c1d2\n"
        f'{TOKEN}\tAnn\tWhere is the key\n{TOKEN}\tThe token\t{TOKEN}\t"\n'
    )
    assert redacted(page) == page


def test_a_private_key_over_rows_leaves_their_other_cells():
    counts = Counter()
    page = redacted("\n".join(f"{at}\tBob\t{row}" for at, row in enumerate(KEY_ROWS)), counts)
    assert page.split("\n") == [
        f"{at}\tBob\t[redacted: private key]" for at in range(len(KEY_ROWS))
    ]
    assert counts == {"private key": 1}


def test_redacting_keeps_every_cell_and_doing_it_again_changes_nothing():
    chance, forms = random.Random(1), AFTER_A_NAME + PASSWORD_PLACES
    for _ in range(1_000):
        values = chance.choices([TOKEN, HEX, UUID, KEY, "tulips", ""], k=3)
        cells = [chance.choice(forms).replace("§", value) for value in values]
        given = chance.choice([" ", "\t", "\n", " | "]).join(cells)
        once = redacted(given)
        assert redacted(once) == once
        assert all(once.count(mark) == given.count(mark) for mark in ("\t", "\n", " | "))


def test_a_shape_is_found_at_its_shortest_though_it_is_not_sought_everywhere(monkeypatch):
    middles = ["", *"p_ pat- KIA BSK proj- live_ b-".split(), " -p", " -P ", " -w ", " --user a:"]
    middles += [" -U a%", " -b f u ", " AUTH "]
    texts = [
        f"é {shape.start}{middle}{('ZQ7' * 20)[:length]} é"
        for shape in credentials._SHAPES + credentials._LATER_SHAPES
        for middle in middles
        for length in (4, 10, 16, 20, 24, 30, 40, 60)
    ]
    found = [redacted(each) for each in texts]
    assert sum("[redacted" in each for each in found) > 500
    everything = credentials._SHAPES, credentials._LATER_SHAPES
    monkeypatch.setattr(credentials, "_long_runs", lambda text: text)
    monkeypatch.setattr(credentials, "_shapes_to_try", lambda *_: everything)
    assert found == [redacted(each) for each in texts]


def test_secret_names_are_found_where_their_pattern_finds_them():
    chance = random.Random(1)
    pieces = [*sorted(credentials._NAME_STARTS), *"word d orization s ( = _ é".split(), " "]
    for _ in range(2_000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        expected = [name.span() for name in credentials._SECRET_WORD.finditer(text)]
        assert list(credentials._names_in(text)) == expected, text


def test_the_key_of_a_json_value_is_its_name():
    given = {"shopKey": TOKEN, "id": TOKEN, 1: [{"password": "tulips"}]}
    assert without_credentials(given) == {
        "shopKey": "[redacted: secret]",
        "id": TOKEN,
        1: [{"password": "[redacted: password]"}],
    }


def transcripts_of(rows):
    """The same rows as files of several formats, by the name of each file."""
    timed = list(enumerate(rows))
    cues = "".join(f"{n + 1}\n00:00:{n:02}.000 --> 00:00:{n:02}.900\n{row}\n\n" for n, row in timed)
    lines = [{"start": n, "end": n + 1, "text": row} for n, row in timed]
    return {
        "chat.txt": "6/25/26, 09:00 - Ann Lee: Hi.\n6/25/26, 09:01 - Bob Ray: " + "\n".join(rows),
        "prose.txt": "\n".join(rows),
        "cues.srt": cues,
        "cues.vtt": "WEBVTT\n\n" + cues,
        "table.csv": "start,speaker,text\n" + "".join(f"{n},Bob,{row}\n" for n, row in timed),
        "whisper.json": json.dumps({"segments": lines}),
        "native.jsonl": json.dumps({"id": "r", "started_at": START, "lines": lines}),
    }


@pytest.mark.parametrize("name", transcripts_of([]))
@pytest.mark.parametrize("rows", [KEY_ROWS, KEY_ROWS[:-2]], ids=["whole", "cut off"])
@pytest.mark.parametrize("redact", [True, False])
def test_a_private_key_over_several_lines_goes_whole(vault, tmp_path, name, rows, redact):
    path = tmp_path / name
    path.write_text(transcripts_of(["Here it is.", *rows, "Keep it safe."])[name], encoding="utf-8")
    report, stored = import_file(vault, path, redact=redact), dump(vault)
    assert report.redacted == ({"private key": 1} if redact else {})
    assert {row in stored for row in rows[1:-1]} == {not redact}
    assert (KEY_BODY[-1] in stored) == (not redact and KEY_BODY[-1] in rows)
    assert "Here it is." in stored
    assert "Keep it safe." in stored
    assert import_file(vault, path, redact=redact).redacted == {}
    assert dump(vault) == stored


@pytest.mark.parametrize("name", transcripts_of([]))
def test_a_value_on_the_line_after_its_name_goes(vault, tmp_path, name):
    path = tmp_path / name
    path.write_text(transcripts_of(["The new key is", TOKEN, "Bye."])[name], encoding="utf-8")
    assert (import_file(vault, path).redacted, TOKEN in dump(vault)) == ({"secret": 1}, False)


def test_a_secret_name_that_is_read_as_a_speaker_still_counts(vault, write):
    report = import_file(vault, write(f"Ann: Hi.\nBob: Hello.\nToken: {TOKEN}\nAnn: Thanks.\n"))
    assert (report.redacted, TOKEN in dump(vault)) == ({"secret": 1}, False)
