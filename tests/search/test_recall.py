"""When `recall` gives text, and how much evidence the ranking finds for real questions.

A change to the ranking must not lose more than a point on any set.
"""

import gzip
import json
from collections import defaultdict
from datetime import UTC, datetime
from statistics import mean

import pytest

import hemory
from hemory.testing import generated_vault, sample_vault
from tests.benchmarks import recall
from tests.helpers import add
from tests.shared import shared_file


@pytest.mark.parametrize(("name", "target"), recall.TARGETS.items())
def test_the_evidence_is_on_the_first_page(name, target):
    assert recall.evidence(shared_file(f"questions/{name}.jsonl.gz")) >= target - 0.01


def test_a_misheard_name_is_among_the_similar_words():
    share = recall.misheard(shared_file("questions/misheard.jsonl.gz"))
    assert share >= recall.MISHEARD_TARGET - 0.01


def test_the_new_value_of_a_fact_is_on_the_first_page():
    assert recall.latest(shared_file("questions/beam.jsonl.gz")) >= recall.LATEST_TARGET


def test_recall_keeps_the_evidence_of_a_page_of_its_size():
    assert recall.share_recalled(shared_file("questions/locomo.jsonl.gz")) >= recall.RECALLED_TARGET


def test_recall_answers_a_vaults_own_questions_and_little_else():
    with gzip.open(shared_file("questions/offtopic.jsonl.gz"), "rt", encoding="utf-8") as file:
        cases = [json.loads(line) for line in file]
    recalled = defaultdict(list)
    for name in {case["set"] for case in cases}:
        vaults = [vault for _, vault in recall.vaults_in(shared_file(f"questions/{name}.jsonl.gz"))]
        for case in cases:
            if case["set"] == name:
                text = hemory.recall(vaults[case["vault"]], case["message"])
                recalled[case["kind"]].append(bool(text))
    assert mean(recalled["own"]) >= 0.85
    assert mean(recalled["request"]) <= 0.05
    assert mean(recalled["other"]) <= 0.12


STARTED = datetime(2026, 3, 2, 9, tzinfo=UTC)
FACTS = [
    "The kiln is due on Friday, from the pottery in Ghent.",
    "Please commit this to memory, and do not push it.",
    "We ran the tests, and that did work.",
    "You can review my glaze recipe tomorrow.",
    "The compressor trips the breaker whenever the dehumidifier starts.",
    "Kirsty keeps the spare key.",
    "Mark it as sold.",
    "窑炉的押金是三千元。",
    "我给你举个例子。",
    "Der Brennofen kostet neunhundert Euro.",
    "Schreib mir bitte einen kurzen Brief.",
]


@pytest.fixture(scope="module", params=[800, 8_000])
def studio(request):
    """Each of `FACTS` is said once, far from the others, among that many lines."""
    lines = [f"Shelf {n % 40} has room for more bowls." for n in range(request.param)]
    for at, fact in enumerate(FACTS):
        lines[at * 50] = fact
    add(vault := hemory.MemoryVault(), "studio", *lines)
    line = hemory.Line(0, 5, "Mark", "I would sell the wheel.")
    hemory.add_recording(vault, hemory.Recording.from_names("sale", STARTED, lines=[line]))
    return vault


@pytest.mark.parametrize(
    ("turn", "found"),
    [
        ("When is the kiln due?", "Friday"),
        ("when is the kiln due", "Friday"),
        ("kiln", "Friday"),
        ("Tell me about the kiln", "Friday"),
        ("Can you tell me when the kiln is due?", "Friday"),
        ("Do you remember the pottery?", "Ghent"),
        ("We discussed the pottery.", "Ghent"),
        ("Was the compressor for the kiln?", "<recalled>"),
        ("Traffic was dreadful and my umbrella snapped. When is the kiln due?", "Friday"),
        ("What would Mark sell for cash?", "wheel"),
        ("Does Kirstie keep the spare key?", "Kirsty"),
        ("Stop the compressor tripping the breaker when the dehumidifier starts", "trips"),
        ("窑炉的押金是多少？", "三千"),
        ("你还记得押金吗？", "三千"),
        ("Was kostet der Brennofen?", "neunhundert"),
    ],
)
def test_recall_gives_what_a_turn_asks_about(studio, turn, found):
    assert found in hemory.recall(studio, turn)


@pytest.mark.parametrize(
    "turn",
    [
        "commit this",
        "push it",
        "commit",
        "run tests",
        "Did that work?",
        "Can you review my bowls?",
        "How do I glaze?",
        "Mark it as sold",  # which does not name the speaker
        "do it tomorrow",
        "Tell me more",
        "I told you to push it",
        "Remember to commit",
        "Is the compressor for the kiln?",  # each was said, but not together
        "Which pottery did the Etruscans export?",
        "When did the kiln of Pompeii erupt?",
        "帮我举例",
        "Schreib einen Witz über Pinguine",
    ],
)
def test_recall_is_silent_though_some_words_of_the_turn_were_said(studio, turn):
    assert hemory.recall(studio, turn) == ""


@pytest.mark.parametrize(
    ("turn", "is_recalled"),
    [
        ("When will the shelves arrive?", True),  # nobody said "arrive"
        ("How much do the shelves cost?", True),
        ("Could you give me the order number?", True),
        ("What did Noor say?", True),
        ("Write a poem about oak", False),
        ("What is the largest prime number?", False),
    ],
)
def test_a_small_vault_need_not_have_every_word_of_a_question(turn, is_recalled):
    assert bool(hemory.recall(sample_vault(), turn)) == is_recalled


def test_small_talk_does_not_open_the_vault(tmp_path):
    vault = hemory.SQLiteVault(tmp_path / "vault.db")
    vault.close()
    assert hemory.recall(vault, "Thanks! Go on.") == ""
    with pytest.raises(hemory.VaultError):
        hemory.recall(vault, "When is the kiln due?")


@pytest.mark.parametrize(
    ("turn", "chats", "is_recalled"),
    [
        ("can you fix the lint errors?", 20, False),
        ("run the tests and fix the failures", 4, False),
        ("run the tests and fix the failures", 1, True),
        ("TypeError in computeInvoiceTotal after the upgrade", 5, True),
    ],
)
def test_a_request_that_many_chats_have_is_routine(turn, chats, is_recalled):
    vault = generated_vault(1_500)
    messages = [{"role": "user", "content": turn}, {"role": "assistant", "content": "Done."}]
    for number in range(chats):
        vault.conversations.save(f"c{number}", messages)
    assert bool(hemory.recall(vault, turn)) == is_recalled
