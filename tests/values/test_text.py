import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemory import code_point_strings
from hemory.backend import fold
from tests.internals import RUN_OF_MARKS, clean, cut, find_folded, fold_ascii, quoted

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
