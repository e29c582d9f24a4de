"""The whole table of verdicts, and each fact that changes one."""

import pytest

from tests.internals import Facts, Intent, Link, Relation, Verdict, verdict

# For each relation and link: the verdict as asked, with `replace`, and both again if all is erased.
TABLE = """
SAME    ID PATH              KEEP     REPLACE  KEEP     REPLACE
SAME    START NONE           KEEP     KEEP     KEEP     KEEP
EARLIER ID PATH              KEEP     REPLACE  KEEP     REPLACE
EARLIER START NONE           KEEP     KEEP     KEEP     KEEP
GROWN   ID PATH START NONE   APPEND   REPLACE  APPEND   REPLACE
EDITED  ID PATH START NONE   CONFLICT REPLACE  CONFLICT REPLACE
UNSURE  ID PATH START NONE   CONFLICT REPLACE  CONFLICT REPLACE
OTHER   ID                   CONFLICT REPLACE  ADD      ADD
OTHER   PATH                 ADD      REPLACE  ADD      ADD
OTHER   START NONE           ADD      ADD      ADD      ADD
"""
EXPECTED = {
    (Relation[row[0]], Link[link]): [Verdict[name] for name in row[-4:]]
    for row in map(str.split, TABLE.strip().splitlines())
    for link in row[1:-4]
}


@pytest.mark.parametrize("link", Link, ids=lambda link: link.name)
@pytest.mark.parametrize("relation", Relation, ids=lambda relation: relation.name)
def test_each_case(relation, link):
    def column(*, has_deleted=False, **asked):
        return [
            verdict(
                Facts(relation, link, is_gone=gone, has_deleted=has_deleted),
                Intent(replace, **asked),
            )
            for gone in (False, True)
            for replace in (False, True)
        ]

    expected = EXPECTED[relation, link]
    assert column() == column(is_sync=True, has_deleted=True) == expected
    assert column(as_new=True) == [Verdict.ADD] * 4
    # An import brings back what was deleted, though the file has nothing new.
    returning = [Verdict.APPEND, Verdict.REPLACE] * 2 if relation is Relation.SAME else expected
    assert column(has_deleted=True) == returning


# How the items compare, the link, the evidence, the facts and options that hold, and the verdict.
FURTHER = """
GROWN   ID    0  has_other_start                                   CONFLICT
SAME    ID    0  has_other_start is_gone                           ADD
SAME    ID    1  has_other_start is_gone                           CONFLICT
OTHER   PATH  64 has_other_start start_was_given                   ADD
SAME    NONE  64 has_other_start                                   KEEP
SAME    NONE  64 has_other_start start_was_given                   CONFLICT
SAME    NONE  64 has_other_start stored_start_is_firm              ADD
SAME    NONE  64 has_other_start stored_start_is_firm holds_back   CONFLICT
SAME    NONE  63 has_other_start stored_start_is_firm holds_back   ADD
SAME    PATH  0  has_other_start stored_start_is_firm              KEEP
GROWN   PATH  64 has_other_start stored_start_is_firm              APPEND
GROWN   PATH  63 has_other_start stored_start_is_firm              ADD
GROWN   ID    0  has_other_details                                 CONFLICT
OTHER   NONE  0  has_same_text                                     KEEP
OTHER   NONE  0  has_same_text replace                             REPLACE
SAME    NONE  0  has_same_text replace                             KEEP
OTHER   ID    0  was_begun_empty                                   APPEND
OTHER   ID    0  was_begun_empty has_no_lines                      KEEP
OTHER   ID    0  was_begun_empty has_other_details                 CONFLICT
OTHER   ID    0  has_no_lines                                      KEEP
EDITED  ID    0  is_gone has_deleted is_only_deleted               ADD
SAME    ID    0  is_gone has_deleted is_only_deleted is_sync       KEEP
SAME    ID    0  is_gone replace is_save                           ADD
SAME    ID    1  is_gone replace is_save                           REPLACE
GROWN   ID    0  is_gone replace is_save                           REPLACE
SAME    ID    0  replace is_save                                   REPLACE
"""


@pytest.mark.parametrize("row", [" ".join(row.split()) for row in FURTHER.strip().splitlines()])
def test_each_further_fact(row):
    relation, link, evidence, *true, expected = row.split()
    asked = {name: True for name in true if name in ("replace", "is_sync", "is_save")}
    known = {name: True for name in true if name not in asked}
    facts = Facts(Relation[relation], Link[link], int(evidence), **known)
    assert verdict(facts, Intent(**asked)) is Verdict[expected]


def test_a_transcript_without_a_baseline_is_added():
    assert verdict(None, Intent(replace=True)) is Verdict.ADD
