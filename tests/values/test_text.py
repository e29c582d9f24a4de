import hashlib
import re
import sys
import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemory import code_point_strings
from hemory.backend import FOLD_VERSION, fold
from tests.internals import (
    RUN_OF_MARKS,
    clean,
    cut,
    find_folded,
    fold_ascii,
    is_known,
    quoted,
    text_rules,
    without_unknown,
)

any_text = st.text(st.characters(codec=None) | st.sampled_from(" \t\n\x00\x1c\x85\u2028\ud800"))


@pytest.mark.parametrize(
    ("given_text", "cleaned"),
    [
        (" a \t\n b\u3000c\u2028d\x1ce ", "a b c d e"),
        ("a\x00b\x1b[31m\x7f\x9b", "ab[31m"),
        ("a \x00 b", "a b"),
        ("a\ud83db", "a\ufffdb"),
        ("👩\u200d👧 می\u200cروم", "👩\u200d👧 می\u200cروم"),
    ],
)
def test_clean(given_text, cleaned):
    assert clean(given_text) == cleaned


@given(any_text)
def test_clean_text_is_one_encodable_column_and_stays_as_it_is(text):
    cleaned = clean(text)
    assert cleaned == " ".join(cleaned.split()) == clean(cleaned) == cleaned.encode().decode()


@pytest.mark.parametrize(
    ("one", "other"),
    [("Straße", "STRASSE"), ("İzmir", "izmir"), ("it’s", "IT'S"), ("ＡＢ", "ab"), ("é", "E\u0301")],
)
def test_fold_equates(one, other):
    assert fold(one) == fold(other)


def test_fold_composes_what_losing_the_case_brings_together():
    assert fold("İ\u0301") == "í"


def test_fold_keeps_accents():
    assert fold("crème") != fold("creme")


@given(st.lists(any_text.map(clean)))
def test_lines_fold_the_same_together_as_apart(lines):
    assert fold("\n".join(lines)) == "\n".join(map(fold, lines))


def test_ascii_fold_touches_only_a_to_z():
    assert fold_ascii("ÄB\ud800İK") == "Äb\ud800İk"


def test_code_point_strings():
    assert code_point_strings("a😀\n\ud83d\ude00\ud83d") == [
        "a",
        "😀",
        "\n",
        "\ud83d\ude00",
        "\ud83d",
    ]


@pytest.mark.parametrize(
    ("start", "length", "piece"),
    [(-5, 3, "abc…"), (1, 3, "…bcd…"), (9, 3, "…def"), (2, 6, "abcdef")],
)
def test_cut(start, length, piece):
    assert cut("abcdef", start, length) == piece


def test_quoted_is_short_whatever_it_gets():
    assert all(len(quoted(value)) < 100 for value in ("x" * 10**6, 10**5000, [0] * 10**6))


AWKWARD = (
    "aA ßİ\u0301\u0316\u0345\u0344\u0f73\uff9e\uff76\u1100\u1161\u11a8가有，ﬃΣ\u0e33\u09c7\u09be"
)


def plain_fold(text):
    text = unicodedata.normalize("NFKC", text).replace("İ", "i")
    return unicodedata.normalize("NFKC", text.casefold())


@given(
    st.lists(st.tuples(st.text(AWKWARD, min_size=1, max_size=4), st.integers(1, 300)), max_size=5)
)
def test_long_text_folds_and_is_found_as_if_it_were_folded_whole(runs):
    text = "".join(piece * times for piece, times in runs) + "Ｎeedle, and more"
    assert fold(text) == plain_fold(text)
    assert find_folded(text, "needle") == text.index("Ｎ")
    assert find_folded(text, "absent") == -1


def test_every_combining_mark_is_one_whose_runs_are_sorted_in_advance():
    letters = map(chr, range(sys.maxunicode + 1))
    marks = [c for c in letters if unicodedata.combining(unicodedata.normalize("NFKD", c)[0])]
    assert RUN_OF_MARKS.fullmatch("".join(marks))


# The same on every version of Python.


@pytest.mark.parametrize(
    ("text", "folded"),
    [
        ("A\ua7cbB", "a\ua7cbb"),  # a capital in Unicode 16, with an old small letter
        ("É\U0001e030", "é\U0001e030"),  # Unicode 15 makes a plain Cyrillic letter of it
        ("\U0001ccd6", "\U0001ccd6"),  # an outlined A in Unicode 16
        ("A\U00010efd\u0301", "a\U00010efd\u0301"),  # in Unicode 15 the accent reaches past it
        ("\u0897\u0316", "\u0897\u0316"),  # marks that Unicode 16 would swap
        ("\U000105d2\u0307", "\U000105d2\u0307"),  # a pair that Unicode 16 would compose
    ],
)
def test_fold_leaves_a_character_newer_than_unicode_14_alone(text, folded):
    assert fold(text) == folded


def test_a_newer_python_neither_folds_nor_combines_an_unknown_character(monkeypatch):
    """Python 3.11 knows no newer character, so É and the acute accent stand in for two."""
    monkeypatch.setattr(text_rules, "_PYTHON_KNOWS_MORE", True)
    monkeypatch.setattr(text_rules, "_ORDINARY", re.compile(""))
    monkeypatch.setattr(text_rules, "_unknown_character", lambda: re.compile("([É\u0301])"))
    assert fold("ÉＡ E\u0301 E\u0300") == "Éa e\u0301 è"


def test_every_code_point_folds_as_in_the_indexes_that_are_stored():
    folded = fold(" ".join(map(chr, range(sys.maxunicode + 1))))
    digest = hashlib.sha256(folded.encode("utf-8", "surrogatepass")).hexdigest()
    assert (FOLD_VERSION, digest[:16]) == ("1/unicode-14.0.0", "2c0638d2f0eeac49")


def test_the_known_characters_are_those_of_unicode_14():
    known = list(filter(is_known, map(chr, range(sys.maxunicode + 1))))
    categories = Counter(map(unicodedata.category, known))
    assert categories["Cn"] == 0
    # The standard counts 144,697 characters, without controls, private use and surrogates.
    assert len(known) - categories["Cc"] - categories["Co"] - categories["Cs"] == 144_697


@pytest.mark.parametrize(
    ("text", "without"),
    [
        ("Crème, 你好 😀 \U0001fae7 \U00020000 שלום \ud800", None),
        ("a\U0001fae8b\u0897\u0378c\U0002ebf0", "a b  c "),
    ],
)
def test_without_unknown(text, without):
    assert without_unknown(text) == (without or text)
