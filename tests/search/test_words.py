"""Identifiers, symbols and the forms of words in several languages."""

import json

import pytest

from hemory import find_passages
from tests.helpers import add, texts
from tests.search.asking import FILLER, ids

HASH = "3f9a1c07be42d8e6a5b0c9f1d2e3a4b5c6d7e8f9"


def chat(vault, id, text, role="user"):
    vault.conversations.save(id, [{"role": role, "content": text}])


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("computeInvoiceTotal", "call computeInvoiceTotal()", "compute the invoice total"),
        ("InvoiceTotal", "call computeInvoiceTotal()", "the total of the invoice"),
        ("compute invoice total", "call computeInvoiceTotal()", "a total, an invoice"),
        ("max_retry_count", "set max_retry_count to 3", "count the max, retry the count"),
        ("max_retry_count", "set max_retry_count to 3", "set maxRetryCount to 3"),
        ("billing/tax.py", "edited src/billing/tax.py today", "billing, tax and py"),
        (HASH[:9], f"commit {HASH}", f"commit {HASH[::-1]}"),
        (HASH, f"commit {HASH[:7]}", "commit 3f9a"),
        ("3.12", "we run v3.12 now", "12 of them at 3"),
        ("C++", "written in C++ mostly", "plan C, or C# or C"),
        ("C#", "written in C# mostly", "plan C, or C++ or C"),
        ("🎉", "we shipped 🎉", "we shipped 🚀"),
    ],
)
@pytest.mark.parametrize("is_spoken", [True, False])
def test_a_token_as_typed_outranks_its_pieces(vault, query, right, wrong, is_spoken):
    put = add if is_spoken else chat
    put(vault, "right", right)
    for number in range(3):  # these are newer, which wins a tie
        put(vault, f"wrong{number}", wrong)
    assert ids(vault, query)[0] == "right"


def test_text_in_json_escapes_is_found(vault):
    chat(vault, "c", json.dumps({"city": "Zürich 北京"}), role="tool")
    assert ids(vault, "Zürich") == ids(vault, "北京") == ["c"]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("try", "we tried it"),
        ("תקציב", "דיברנו על התקציב"),
        ("ميزانية", "تحدثنا عن والميزانية"),
        ("예산", "예산에서는 부족합니다"),
        ("예산은", "예산이 부족합니다"),
        ("Vertrag", "Der Mietvertrag läuft aus"),
        ("کتاب", "اين كتاب خوب است"),
        ("预算", "今年的預算不夠"),
        ("會議", "明天的会议"),
    ],
)
def test_a_word_is_found_in_its_other_forms(vault, query, text):
    add(vault, "r", *FILLER, text)
    assert text in find_passages(vault, query)
    assert "never said" not in find_passages(vault, query)


def test_the_specified_search_stays_literal(vault):
    add(vault, "r", "今年的預算不夠", "we tried it")
    assert texts(vault, "预算", "try") == []


def test_an_english_question_finds_no_part_of_a_word(vault):
    add(vault, "r", "The undeparted met.")
    assert "never said: depart" in find_passages(vault, "When did they depart?")
