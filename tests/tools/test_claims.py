"""`check_claims`, `get_evidence`, `hemory verify` and the nightly job."""

import io
import runpy
import subprocess
import sys
from ast import literal_eval

import pytest

import hemory
from hemory import (
    InvalidInputError,
    MemoryVault,
    Recording,
    SQLiteVault,
    Toolkit,
    check_claims,
    get_evidence,
    parse,
)
from hemory.testing import SpyToolkit, VaultBuilder
from tests.helpers import add, code, main
from tests.shared import ROOT, shared_file

STANDUP = """\
Noor: When do the shelves ship?
Mei: On Thursday, all twenty five of them.
Noor: Good. We also need 40 chairs for the reading room.
Mei: Nordholz quoted 2.5 million for the whole renovation.
Noor: I adopted a greyhound called Biscuit last month.
Mei: Congratulations, Noor! My sister has one cat.
Noor: The plumber comes on 12 June to mend the boiler.
Mei: Fine. Dana will bring the spare keys.
Noor: The weather is dreadful.
Mei: It is, and the buses are late.
Noor: Lisbon was warmer.
Mei: I will sign the lease
Mei: for the warehouse tomorrow."""
CHINESE = """\
王小明: 我订了二十五个书架，周四发货。
李华: 好的，我负责联系搬家公司。
王小明: 预算是三万元，还要买两台打印机。"""
CHAT = [
    {"role": "user", "content": "I prefer tabs over spaces in every Makefile."},
    {"role": "assistant", "content": "Understood."},
    {"role": "user", "content": "Why does the invoice export hang?"},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "1", "name": "Read", "input": {}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]},
    {"role": "assistant", "content": "A deadlock in tax_rate.py blocks workers for 30 seconds."},
]


def meeting(vault, id, script, **fields):
    said = [line.split(": ", 1) for line in script.split("\n")]
    lines = [hemory.Line(at, at + 1, who, text) for at, (who, text) in enumerate(said)]
    friday = "2026-06-05T09:00:00Z"
    hemory.add_recording(vault, Recording.from_names(id, friday, lines=lines, **fields))


def filled(vault):
    meeting(vault, "standup", STANDUP, tags=["work"])
    meeting(vault, "zh", CHINESE)
    meeting(vault, "call", "Dana: Hello there.\nProject Manager: Hello.")
    vault.conversations.save("chat", CHAT)
    return vault


@pytest.fixture
def office(vault):
    return filled(vault)


def doubts(vault, claim, **filters):
    (evidence,) = get_evidence(vault, [claim], **filters)
    return evidence.doubts


def lines_of(evidence):
    return [line.text for passage in evidence.passages for line in passage.lines]


@pytest.mark.parametrize(
    "claim",
    [
        "Mei said that 25 shelves ship on Thursday.",
        "Noor asked when the shelves ship.",
        "Nordholz quoted 2,500,000 for the renovation.",
        "Nordholz quoted two point five million for the renovation.",
        "Noor has a greyhound named Biscuit.",
        "Noor said that the plumber mends the boiler on June 12th.",
        "On Friday, Noor said that they need forty chairs.",
        "On 2026-06-05 Noor needed chairs for the reading room.",
        "In 2026, Noor adopted a greyhound.",
        "Noor adopted one greyhound.",
        "Dana will bring the spare keys.",
        "Mei will sign the lease for the warehouse.",
        "Mei and Noor need chairs for the reading room.",
        "Project renovation was quoted by Nordholz.",
        "Needs chairs for the reading room.",
        "The Reading Room Needs Extra Chairs",
        'Mei said "sign the lease for the warehouse".',
        'Noor said "the weather is dreadful", and Mei said "all twenty five".',
        "王小明订了25个书架，星期四发货。",
        "王小明说预算是30000元，要买2台打印机。",
        "李华负责联系搬家公司。",
        "The user prefers tabs over spaces.",
        "The invoice export hangs for 30 seconds in tax_rate.py.",
        "The assistant found a deadlock in tax_rate.py.",
    ],
)
def test_a_true_claim_has_no_doubt(office, claim):
    assert doubts(office, claim) == {}


@pytest.mark.parametrize(
    ("claim", "kind", "words"),
    [
        ('Mei said "the buses are early".', "quote", "the buses are early"),
        ('"Lisbon was warmer" and "Lisbon was colder"', "quote", "Lisbon was colder"),
        ("Mei said that 26 shelves ship on Thursday.", "number", "26"),
        ("Noor needs 25 chairs for the reading room.", "number", "25"),
        ("Noor adopted a greyhound called Biscuits Jr.", "name", "Jr"),
        ("Mei will sign the lease for 40 warehouses.", "number", "40"),
        ("Nordholz quoted 2.6 million for the renovation.", "number", "2.6 million"),
        ("Noor needs one chair for the reading room.", "number", "one"),
        ("The plumber mends the boiler on 5 June.", "number", "5 June"),
        ("The shelves ship on Friday.", "name", "Friday"),
        ("Noor adopted a greyhound called Pretzel.", "name", "Pretzel"),
        ("Noor adopted a greyhound in Lisbon.", "name", "Lisbon"),
        ("Priya adopted a greyhound called Biscuit.", "name", "Priya"),
        ("Noor needs chairs for the reading room of Dana.", "name", "Dana"),
        ("Mei adopted a greyhound called Biscuit.", "speaker", "Mei"),
        ('Noor said "Congratulations, Noor!"', "speaker", "Noor"),
        ("王小明订了三十个书架。", "number", "三十"),
        ("王小明还要买五台打印机。", "number", "五台"),
        ("王小明订的书架周三发货。", "name", "周三"),
        ("王小明负责联系搬家公司。", "speaker", "王小明"),
        ("李华说“我负责联系装修公司”。", "quote", "我负责联系装修公司"),
        ("The assistant prefers tabs over spaces.", "speaker", "assistant"),
        ("I found a deadlock that blocks workers.", "speaker", "I"),
        ("A deadlock in tax_table.py blocks workers.", "name", "tax_table.py"),
        ("A deadlock blocks workers for 60 seconds.", "number", "60"),
    ],
)
def test_a_changed_detail_is_named(office, claim, kind, words):
    assert doubts(office, claim) == {kind: (words,)}


@pytest.mark.parametrize(
    "claim", ["Mei plays the cello in a quartet.", "李华周末喜欢爬山和摄影。", "?!", "Mei"]
)
def test_an_invented_claim_is_weak(office, claim):
    assert list(doubts(office, claim)) == ["weak"]
    assert list(doubts(MemoryVault(), claim)) == ["weak"]


def test_one_word_of_paraphrase_does_not_outweigh_a_vault_of_one_line(vault):
    meeting(vault, "r", "Mei: I'll order the shelves.")
    assert doubts(vault, "Mei promised to order the shelves.") == {}


def test_a_person_may_have_the_name_of_a_month(vault):
    meeting(vault, "r", "April: I ordered the shelves.")
    assert doubts(vault, "April ordered the shelves.") == {}


def test_an_unidentified_voice_is_someone_else_only_beside_the_subject(vault):
    add(vault, "known", ("a", "Good morning."), ("b", "I breed pigeons."), names={"a": "Mei"})
    add(vault, "unknown", "I collect stamps.")
    assert doubts(vault, "Mei collects stamps.") == {}
    assert doubts(vault, "Mei breeds pigeons.") == {"speaker": ("Mei",)}


def test_the_owner_is_the_user_in_speech_and_chats(office):
    hemory.set_owner(
        office, next(e.speaker_id for e in hemory.get_speakers(office) if e.name == "Mei")
    )
    assert doubts(office, "Mei prefers tabs over spaces.") == {}
    assert list(doubts(office, "Noor prefers tabs over spaces.")) == ["speaker"]
    assert list(doubts(office, "The user adopted a greyhound.")) == ["speaker"]


def test_a_summary_is_not_what_was_said(office):
    hemory.save_summary(office, "The shelves are made of walnut.", recording_id="standup")
    assert "quote" in doubts(office, 'Mei said "made of walnut".')
    assert "walnut" not in check_claims(office, ["shelves"])


def test_the_page(office):
    claims = ["Noor adopted a greyhound called Pretzel.", 'Noor said "Lisbon was warmer".']
    assert check_claims(office, claims, recording_id="standup").replace(
        " (UTC, timezone unknown)", ""
    ) == (
        "# claims=2 | doubted=1\n"
        "## claim 1 | doubts=name\n"
        "## recording standup\t2026-06-05\n"
        "5\t09:00\tNoor:speaker_1\tI adopted a greyhound called Biscuit last month.\n"
        "6\t09:00\tMei:speaker_2\tCongratulations, Noor! My sister has one cat.\n"
        "# note: the matching lines lack the name Pretzel\n"
        "## claim 2 | doubts=-\n"
        "## recording standup\t2026-06-05\n"
        "10\t09:00\tMei:speaker_2\tIt is, and the buses are late.\n"
        "11\t09:00\tNoor:speaker_1\tLisbon was warmer.\n"
        "12\t09:00\tMei:speaker_2\tI will sign the lease"
    )


def test_the_page_and_the_values_agree(office):
    claims = ["Mei needs 26 shelves and chairs on Monday.", "The invoice export hangs.", "cello"]
    page = parse.check_claims(Toolkit(office).call("check_claims", {"claims": claims}).text)
    assert (page.doubted, [each.number for each in page.claims]) == (2, [1, 2, 3])
    for claim, printed, evidence in zip(
        claims, page.claims, get_evidence(office, claims), strict=True
    ):
        assert (evidence.claim, list(evidence.doubts)) == (claim, printed.doubts)
        assert lines_of(evidence) == lines_of(printed)
        assert len(lines_of(evidence)) <= 3


@pytest.mark.parametrize("count", [1, 2, 7, 20])
def test_every_claim_gets_its_share_of_a_page_that_is_never_too_long(vault, count):
    filler = "and so on " * 90
    add(vault, "r", *[f"{filler} crate {n % 20 + 100} holds pears {filler}" for n in range(60)])
    claims = [f'Crate {100 + n} holds pears, "{"never said " * 50}"' for n in range(count)]
    for size in [*range(200, 1_500, 93), 6_000]:
        text = check_claims(vault, claims, page_chars=size)
        if text.startswith("# error"):
            assert "raise page_chars" in text
            assert size < 40 * count
        else:
            assert len(text) <= size
            assert len(parse.check_claims(text).claims) == count
    for number, claim in enumerate(parse.check_claims(text).claims, 100):
        assert claim.note.startswith('nobody said "never')
        assert any(str(number) in line for line in lines_of(claim))


@pytest.mark.parametrize("claims", [None, [], ["a"] * 21, ["a" * 1_001], ["a", " "], [5], {"a": 1}])
def test_bad_claims_are_refused(office, claims):
    assert code(check_claims(office, claims)) == "invalid_arguments"
    with pytest.raises(InvalidInputError):
        get_evidence(office, claims)


def test_claims_as_models_send_them(office):
    page = check_claims(office, ["Lisbon was warmer."])
    assert check_claims(office, "Lisbon was warmer.") == page
    assert check_claims(office, '["Lisbon was warmer."]') == page
    assert len(get_evidence(office, ["shelves " * 125] * 20)) == 20
    assert check_claims(office, ['"x\n## claim 9 \ud800"']).encode().count(b"\n## claim") == 1


def test_filters_hold_for_the_lines_and_their_neighbours(office):
    claim = "Noor adopted a greyhound."
    assert doubts(office, claim, tag="work", when="2026-06") == {}
    for filters in {"source": "chats"}, {"when": "2025"}, {"recording_id": "zh"}:
        assert "weak" in doubts(office, claim, **filters)
    assert list(doubts(office, "The shelves ship on Thursday.", speaker="Noor")) == ["name"]
    assert "weak" in doubts(office, "A deadlock blocks workers.", roles=["user"])
    assert code(check_claims(office, [claim], speaker="Zed")) == "speaker_not_found"
    with pytest.raises(InvalidInputError, match="colour"):
        get_evidence(office, [claim], colour="red")


def test_what_is_outside_a_restricted_vault_or_erased_is_no_evidence(office):
    claims = ["Noor adopted a greyhound.", 'Noor said "I adopted a greyhound".']
    alone = MemoryVault()
    meeting(alone, "zh", CHINESE)
    view = hemory.restrict(office, without=["standup", "call", "chat"])
    assert check_claims(view, claims) == check_claims(alone, claims)
    assert "Biscuit" in check_claims(office, claims)
    hemory.forget(office, containing="greyhound")
    page = check_claims(office, claims)
    assert ("Biscuit" in page, parse.check_claims(page).doubted) == (False, 2)


def test_no_credential_is_shown_from_a_line_or_a_claim(vault):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    add(vault, "r", f"The deploy token is {key} for now.")
    claims = ["The deploy token is known.", f'Bo said "use {key} today".', f"The token is {key}x."]
    page = check_claims(vault, claims)
    assert "deploy token" in page
    assert "a1B2" not in page + str([(e.passages, e.doubts) for e in get_evidence(vault, claims)])


@pytest.mark.parametrize(
    "call",
    [
        {"name": "mcp__hemory__check_claims", "input": {"claims": ["x"]}},
        {"name": "Bash", "input": {"command": "hemory verify notes.md"}},
    ],
)
def test_a_stored_page_is_no_evidence(office, call):
    page = check_claims(office, ['Mei said "we bought a zeppelin".'])
    result = {"type": "tool_result", "tool_use_id": "1", "content": page}
    messages = [{"role": "assistant", "content": [{"type": "tool_use", "id": "1", **call}]}]
    office.conversations.save("night", [*messages, {"role": "user", "content": [result]}])
    assert "quote" in doubts(office, '"we bought a zeppelin"')


def test_a_spy_counts_lines_as_shown_and_doubts_as_remarks(office):
    spy = SpyToolkit(office, read_only=True, page_size=1)
    spy.call("check_claims", {"claims": ["Noor adopted a greyhound called Pretzel."]})
    spy.assert_no_errors()
    spy.assert_nothing_written()
    spy.assert_shown("called Biscuit")
    for remark in "Pretzel", "doubts=name":
        with pytest.raises(AssertionError, match="never shown"):
            spy.assert_shown(remark)


# `hemory verify`

NOTES = """\
---
title: Notes
---
# What I know

Work
====

About the office:

- **Noor** needs 40 chairs for the
  [reading room](https://example.com/7).
  * [x] Noor adopted a greyhound called _Pretzel_.
1. A deadlock in `tax_rate.py` blocks workers.

<!-- a comment -->
```sh
rm -r 99
```
> 王小明订了25个书架，周四发货，预算是三万元。
The plumber comes on the twelfth, so Noor told us all,
to mend the boiler.

---

| Who | What |
| --- | --- |
| Mei | signs the lease |
"""


@pytest.fixture
def verify(tmp_path, capsys):
    with SQLiteVault(tmp_path / "v.db") as vault:
        filled(vault)

    def run(*arguments):
        status = main(["verify", *map(str, arguments), "--vault", str(tmp_path / "v.db")])
        printed = capsys.readouterr()
        return printed.out.rstrip("\n") if status == 0 else (status, printed.err)

    return run


def test_verify_prints_the_tools_page_for_arguments(verify):
    claims = ["Noor needs 41 chairs.", "Lisbon was warmer."]
    page = verify(*claims, "--speaker", "Noor", "--started-at", "2026-06-05T08:00Z")
    assert page == check_claims(filled(MemoryVault()), claims, speaker="Noor")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_verify_reads_markdown(verify, tmp_path, encoding):
    (path := tmp_path / "notes.md").write_bytes(NOTES.replace("\n", "\r\n").encode(encoding))
    page = parse.check_claims(verify(path))
    assert [(each.claim, each.doubts) for each in page.claims] == [
        ("Noor needs 40 chairs for the reading room.", []),
        ("Noor adopted a greyhound called Pretzel.", ["name"]),
        ("A deadlock in tax_rate.py blocks workers.", []),
        ("王小明订了25个书架，周四发货，预算是三万元。", []),
        ("The plumber comes on the twelfth, so Noor told us all, to mend the boiler.", []),
        ("Mei | signs the lease", []),
    ]


def test_verify_takes_any_number_of_notes_of_any_length(verify, monkeypatch):
    notes = "".join(f"Noor needs {n} chairs\n" for n in range(1, 46)) + "Lisbon was warmer. " * 60
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(notes.encode())))
    page = parse.check_claims(verify("--notes", "-"))
    assert [each.number for each in page.claims if not each.doubts] == [40, *range(46, 106)]


def test_verify_refuses_what_it_cannot_check(verify, tmp_path):
    (tmp_path / "picture").write_bytes(bytes(range(256)) * 9)
    for arguments, reason in [
        ([], "give some claims"),
        (["absent.md"], "absent.md"),
        (["--notes", tmp_path / "picture"], "not a text file"),
        (["chairs", "--speaker", "Zed"], "# error: speaker_not_found"),
    ]:
        status, error = verify(*arguments)
        assert (status, reason in error) == (1, True)


def test_the_nightly_job_reports_only_the_doubted_notes(capsys):
    dream = runpy.run_path(str(ROOT / "examples/dreaming.py"))["dream"]
    builder = (
        VaultBuilder("UTC").person("Mei").recording("r", "2026-06-05 09:00", "Mei: I keep 3 hens.")
    )
    notes = "# Notes\n" + "- Mei keeps three hens.\n" * 24 + "* Mei keeps 4 hens.\n"
    assert dream(builder.build(), notes) == 1
    assert capsys.readouterr().out == (
        "Mei keeps 4 hens.\n  doubt: number (4)\n  r 1 Mei: I keep 3 hens.\n"
        "1 of 25 notes are in doubt.\n"
    )


@pytest.mark.long
def test_locomos_claims():
    command = [sys.executable, shared_file("tools/asking.py"), "claims"]
    shares = literal_eval(subprocess.check_output(command, text=True).removeprefix("claims "))
    least = {"quote altered": 1, "speaker": 0.7, "quote, wrong speaker": 0.7, "invented": 0.7}
    least |= dict.fromkeys(["number", "name never said", "name said elsewhere"], 0.9)
    assert [kind for kind in least if shares[f"locomo: {kind}"] < least[kind]] == []
    assert max(shares["locomo: true"], shares["locomo: true quote"]) <= 0.1
    assert shares["evidence shown"] >= 0.9


def test_a_short_claim_whose_words_every_line_has_is_not_weak():
    said = [f"Mei: I ordered oak shelves, batch {n}" for n in range(9)]
    vault = VaultBuilder("UTC").person("Mei").recording("r", "2026-06-05 09:00", *said).build()
    assert get_evidence(vault, ["Mei ordered oak shelves"])[0].doubts == {}


@pytest.mark.parametrize(
    ("claim", "doubts"),
    [
        ("The ferry leaves on July 21.", set()),
        ("The ferry leaves on July 20.", {"number"}),
        ("Will said the ferry leaves from Oban.", {"speaker"}),
        ("Tomas will say the ferry leaves from Oban.", set()),
    ],
)
def test_an_ordinal_in_words_and_a_name_that_is_also_a_common_word(claim, doubts):
    said = "Tomas: The ferry leaves from Oban on July twenty-first."
    builder = VaultBuilder("UTC").person("Tomas").person("Will")
    builder.recording("r", "2026-03-10 09:00", said).recording("s", "2026-03-11 09:00", "Will: Hi.")
    assert get_evidence(builder.build(), [claim])[0].doubts.keys() == doubts


def test_the_parser_takes_what_the_command_prints():
    page = check_claims(MemoryVault(), ["The ferry leaves."])
    assert parse.check_claims(page + "\n") == parse.check_claims(page)
