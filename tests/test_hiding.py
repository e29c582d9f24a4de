"""No tool of a toolkit and no command prints a credential, however it was stored."""

import base64
from random import Random

import pytest

import hemory
from hemory import Toolkit, parse
from tests.helpers import add, main

TAIL = "a1B2c3D4e5" * 4
TOKEN = "gh" + "p_" + TAIL
VOICE = {"recording_id": "r", "speaker_label": "s1"}
CALLS = {
    "search_memory": {},
    "list_speakers": {},
    "list_unidentified_speakers": {},
    "list_speaker_lines": VOICE,
    "transcript_search": {"query": "use"},
    "find_passages": {"query": "use"},
    "list_transcripts": {},
    "read_transcript": {"recording_id": "r"},
    "manage_speaker": {"action": "update", "speaker_id": "spk_1", "notes": "New."},
}


def filled(vault):
    text = f"Use {TOKEN} now"
    # A sample is cut at 400 code points, which is inside the second line's token.
    add(vault, "r", text, f"{'x ' * 190}{TOKEN}", title=text, tags=[TOKEN])
    vault.conversations.save("c", [{"role": "user", "content": text}], project=f"/{TOKEN}")
    hemory.manage_speaker(vault, "create", name="Dana", notes=text)
    hemory.manage_speaker(vault, "create", name=TOKEN)
    return vault


@pytest.mark.parametrize("tool", CALLS)
def test_every_tool_hides_it(vault, tool):
    text = Toolkit(filled(vault)).call(tool, CALLS[tool]).text
    assert ("[redacted" in text, TAIL[:6] in text) == (True, False)


def test_the_specified_tools_print_what_is_stored(vault):
    toolkit = Toolkit(filled(vault), tools="specified")
    assert all(TOKEN in toolkit.call(tool, CALLS[tool]).text for tool in CALLS if tool in toolkit)


def test_a_write_keeps_what_is_stored(vault):
    merge = {"source_speaker_id": "spk_1", "target_speaker_id": "spk_2", "confirm": True}
    Toolkit(filled(vault)).call("manage_speaker", {"action": "merge", **merge})
    assert [each.notes for each in hemory.get_speakers(vault)] == [f"Use {TOKEN} now"]


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_search_cannot_guess_it_and_still_fills_its_page(vault, newest_first):
    add(vault, "r", *[TOKEN, TOKEN, "model a1B2"] * 3, TOKEN)
    query = {"keywords": ["a1B2"], "limit": 2, "newest_first": newest_first}
    first = parse.search_memory(Toolkit(vault).call("search_memory", query).text)
    rest = parse.search_memory(Toolkit(vault).call("search_memory", {"after": first.cursor}).text)
    assert [len(page.lines) for page in (first, rest)] == [2, 1]
    assert {line.text for line in first.lines + rest.lines} == {"model a1B2"}


@pytest.mark.parametrize("filler", [0, 600])  # with many hits, a database reads every block
@pytest.mark.parametrize(
    "secret",
    [TOKEN, "PASSWORD=ab\U0001fae8a1B2"],  # the index takes so new an emoji for a space
    ids=["token", "new emoji"],
)
def test_a_list_does_not_count_a_keyword_inside_it(vault, secret, filler):
    add(vault, "mixed", *["model a1B2"] * (40 + filler), secret, f"a1B2 has {secret}", tags=["in"])
    add(vault, "hidden", secret, tags=["in"])
    add(vault, "outside", "model a1B2", f"a1B2 has {secret}")

    def hits(vault):
        page = parse.list_transcripts(hemory.list_transcripts(vault, ["a1B2"]))
        return {each.id: each.hits for each in page.transcripts}

    assert hits(vault) == {"mixed": 41 + filler, "outside": 2}
    assert hits(hemory.restrict(vault, tags=["in"])) == {"mixed": 41 + filler}
    assert hits(hemory.restrict(vault, without=["mixed"])) == {"outside": 2}


@pytest.mark.parametrize(
    "command", ["search", "speakers", "lines r s1", "chats use", "show c", "list --json", "changes"]
)
def test_every_command_hides_it(new_sqlite_vault, capsys, command):
    assert main([*command.split(), "--vault", str(filled(new_sqlite_vault()).path)]) == 0
    printed = capsys.readouterr().out
    assert ("[redacted" in printed, TAIL[:6] in printed) == (True, False)


def test_a_private_key_that_was_stored_in_several_lines_is_hidden_and_known_again(vault):
    rows = base64.encodebytes(Random(1).randbytes(57 * 4)).decode().split()
    said = ["-----BEGIN " + "PRIVATE KEY-----", *rows, "-----END " + "PRIVATE KEY-----", "3f" * 32]
    add(vault, "r", *said)
    page = Toolkit(vault).call("search_memory").text
    assert ([row for row in rows if row in page], said[-1] in page) == ([], True)
    native = hemory.get_recording(vault, "r").to_dict()
    assert hemory.import_data(vault, native, name="r.json").recordings[0].status == "unchanged"


def test_an_imports_report_quotes_none(vault):
    text = f"WEBVTT\n\nUse {TOKEN}\n\n00:01.000 --> 00:02.000\nHello.\n"
    report = hemory.import_data(vault, text, name="a.vtt", started_at="2026-06-05T09:00Z")
    assert (bool(report.skipped + report.warnings), TAIL[:6] in repr(report)) == (True, False)
