"""The whole table of verdicts."""

import pytest

from tests.internals import Intent, Link, Relation, Verdict, verdict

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
            verdict(relation, link, Intent(replace, **asked), is_gone=gone, has_deleted=has_deleted)
            for gone in (False, True)
            for replace in (False, True)
        ]

    expected = EXPECTED[relation, link]
    assert column() == column(is_sync=True, has_deleted=True) == expected
    assert column(as_new=True) == [Verdict.ADD] * 4
    # An import brings back what was deleted, though the file has nothing new.
    returning = [Verdict.APPEND, Verdict.REPLACE] * 2 if relation is Relation.SAME else expected
    assert column(has_deleted=True) == returning
