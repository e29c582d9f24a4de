"""Transcripts that are edited around a gap, in the notation of `test_file_histories.after`."""

import pytest

from tests.rules.test_file_histories import after
from tests.rules.test_storing_again import table

RULES = {
    "an unrelated file loses only the lines that could be erased ones": """
        txt   | abt -t xyz                     | conflict
        txt   | tab -t xyz!                    | _yz (1)
        txt   | abtcd -t xyzk!                 | _y_k (2)
        txt   | tab -t tx!                     | _x (1)
        txt   | atbn -tn tn!                   | (2)
        txt   | abs -s xabs! defkny!           | def_ny (1)
    """,
    "a file that has only erased lines is no other file": """
        txt   | tab -t t!                      | (1)
        txt   | sab -s s                       | _ab (1)?
        txt   | ts -ts ts!                     | (2)
        txt   | kt -t j!                       | (1)
    """,
    "a transcript too short for a hash is known by its time after it was wholly erased": """
        vtt   | _t -t xt                       | conflict
        vtt   | _t -t xt!                      | x (1)
        vtt   | _t -t xtd! xtde                | x_de (1)
        dated | _t -t x^t                      | conflict
        dated | _t -t x^t!                     | x_ (1)
        vtt   | _t -t x_y                      | xy (0)
        vtt   | _t@5 -t xt@6                   | xt (0)
        vtt   | _s -s xy                       | xy (0)
        vtt   | _t -t /xt                      | xt (0)
        vtt   | _t delete xt                   | xt (0)
        vtt   | _tk -t xyz                     | _k xyz (0)
    """,
    "one kept or recognised line is enough to hold back all that follows it": """
        txt   | abtcd -t abxy                  | ab_cd (2)?
        txt   | sen -se sjK                    | __n (3)?
    """,
    "a half written line is stored when it is whole": """
        txt   | sbtu -t sBta!                  | sB_a (1)
        txt   | btacd -t bud!                  | b_ud (0)
    """,
    "a correction is no half written line": """
        vtt   | bc ~2a b_u                     | bau (0)
    """,
    "replacing undoes a correction unless its original may be held back": """
        vtt   | abtc ~2 -t a__c!               | a_c (0)
    """,
    "one line at the time of a gap is a coincidence if the other gaps have none": """
        vtt   | ctdab -td c_gb!                | c__gb (0)
    """,
    "a file that ends when the stored one did has not kept its times for that": """
        vtt   | a_t -t txA!                    | __A (2)
    """,
    "a deleted passage returns even if it has moved": """
        vtt   | tsabcd -t delete tabcds!       | __abcds (1)
        chat  | save=fdtas delete save=fsDxtaz | fsDxtaz
    """,
    "a message is never half written": """
        chat  | record=bu delete record=bac    | bac
    """,
    "a wholly erased chat stays away until it has a new message": """
        chat  | save=s -s save=s               | -
        chat  | record=s -s record=s           | -
        dated | tfs -tfs t_^S!                 | (2)
        chat  | record=s -s record=y           | y
    """,
    "a gap follows its message when nothing else changes": """
        chat  | 1t -t t1!                      | _1 (1)
    """,
    "any system prompt stands for another": """
        chat  | save=ab1t -bt save=ab9t        | a_1_
        chat  | record=ab1t -bt record=ab9t    | a_1_1
    """,
    "a system prompt or an empty message does not show that two chats are one": """
        chat  | record=1tb -t record=1xy       | 1_bxy
        chat  | record=ts -ts record=x.        | x_
        chat  | 1ntd 1xt                       | 1ntd 1xt (0)
    """,
    "a file elsewhere is the same chat only with evidence": """
        chat  | bn -b /n                       | _n n (0)
        chat  | abcd1e /abd1e                  | abcd1e abd1e (0)
        chat  | fsetbku -ks /sEtbfka           | conflict
    """,
}


@pytest.mark.parametrize(
    ("kind", "steps", "expected"), [row for rows in RULES.values() for row in table(rows)]
)
def test_a_transcript_that_comes_again(kind, steps, expected):
    assert after(kind, steps) == expected
