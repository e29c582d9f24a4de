"""Transcripts that are edited around a gap, in the notation of `scripts`."""

import pytest

from tests.rules.scripts import played
from tests.rules.test_storing_again import table

RULES = {
    "an unrelated file loses only the lines that could be erased ones": """
        text     | abt    | -t        | xyz                         | conflict
        text     | tab    | -t        | xyz:replace                 | .yz
        text     | abtcd  | -t        | xyzk:replace                | .y.k
        text     | tab    | -t        | tx:replace                  | .x
        text     | atbn   | -t -n     | tn:replace                  | -
        text     | abs    | -s        | xabs:replace defkny:replace | def.ny
    """,
    "a file that has only erased lines is no other file": """
        text     | tab    | -t        | t:replace                   | -
        text     | sab    | -s        | s                           | .ab
        text     | ts     | -t -s     | ts:replace                  | -
        text     | kt     | -t        | j:replace                   | -
    """,
    "one kept or recognised line is enough to hold back all that follows it": """
        text     | abtcd  | -t        | abxy                        | ab.cd
        text     | sen    | -s -e     | sjK                         | ..n
    """,
    "a half written line is stored when it is whole": """
        text     | sbtd~  | -t        | sBtd:replace                | sB.d
        text     | atbcd  | -t        | ab~d:replace                | a.b~d
    """,
    "a correction is no half written line": """
        captions | ac     | =c        | a_z~                        | azz~
    """,
    "replacing undoes a correction unless its original may be held back": """
        captions | abtc   | =b -t     | a__c:replace                | a.c
    """,
    "one line at the time of a gap is a coincidence if the other gaps have none": """
        captions | ctdab  | -t -d     | c_gb:replace                | c..gb
    """,
    "a file that ends when the stored one did has not kept its times for that": """
        captions | a_t    | -t        | txA:replace                 | ..A
    """,
    "a deleted passage returns even if it has moved": """
        captions | tsabcd | -t delete | tabcds:replace              | ..abcds
        save     | fdtas  | delete    | fsDxtaz                     | fsDxtaz
    """,
    "a message is never half written": """
        record   | ab~    | delete    | abc                         | abc
    """,
    "a wholly erased chat stays away until it has a new message": """
        save     | s      | -s        | s                           | -
        record   | s      | -s        | s                           | -
        timed chat | tfs  | -t -f -s  | t_S:replace                 | -
        record   | s      | -s        | y                           | y
    """,
    "a gap follows its message when nothing else changes": """
        chat     | 1t     | -t        | t1:replace                  | .1
    """,
    "any system prompt stands for another": """
        save     | ab1t   | -b -t     | ab2t                        | a.2.
        record   | ab1t   | -b -t     | ab2t                        | a.1.2
    """,
    "a system prompt or an empty message does not show that two chats are one": """
        record   | 1tb    | -t        | 1xy                         | 1.bxy
        record   | ts     | -t -s     | x0                          | x.
        chat     | 1ntd   | -         | 1xt                         | 1ntd 1xt
    """,
    "a file elsewhere is the same chat only with evidence": """
        chat     | bn     | -b        | n:moved                     | .n n
        chat     | abcd1e | -         | abd1e:moved                 | abcd1e abd1e
        chat     | fsetb1a~ | -1 -s   | sEtbf1a:moved               | conflict
    """,
}


@pytest.mark.parametrize(
    ("kind", "stored", "changes", "given", "expected"),
    [row for rows in RULES.values() for row in table(rows)],
)
def test_a_transcript_that_comes_again(kind, stored, changes, given, expected):
    assert played(kind, stored, changes, given) == expected
