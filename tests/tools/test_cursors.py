import re

import pytest
from attrs import frozen
from hypothesis import given
from hypothesis import strategies as st

from hemory import InvalidInputError
from tests.internals import Cursor

field = st.none() | st.integers(-(2**50), 2**50) | st.text(max_size=30)


@frozen
class Loose(Cursor):
    TOOL, LETTER = "loose", "x"

    first: int | str | None
    second: int | str | None
    rest: tuple[str, ...]


@frozen
class Pair(Cursor):
    TOOL, LETTER = "pairs", "x"

    left: int
    right: int


@frozen
class One(Cursor):
    LETTER = "x"

    only: int


class OtherPair(Pair):
    LETTER = "y"


@given(field, field, st.lists(st.text(max_size=30), max_size=4).map(tuple))
def test_fields_come_back(first, second, rest):
    token = Loose(first, second, rest).token()
    assert re.fullmatch(r"[a-z][A-Za-z0-9_-]+", token)
    assert Loose.read(token) == Loose(first, second, rest)


def test_every_slip_of_the_pen_is_refused():
    token = Pair(-1_780_660_800_000, 12).token()
    slips = {token[:i] + c + token[i + 1 :] for i in range(len(token)) for c in ("A", "z", "_", "")}
    for slip in slips - {token} | {token + "A", token + "=", "预算", "x" * 10**6}:
        with pytest.raises(InvalidInputError, match="not a cursor of pairs"):
            Pair.read(slip)


@pytest.mark.parametrize(
    ("kind", "token"),
    [
        (Pair, Loose(1, 2, ("3",)).token()),
        (Pair, Loose(1, "2", ()).token()),
        (Pair, Loose(1, None, ()).token()),
        (Pair, Pair(1, 2**70).token()),
        (Loose, Loose(1, 2, (3,)).token()),
        (Loose, One(1).token()),
    ],
)
def test_a_well_signed_token_of_another_shape_is_refused(kind, token):
    with pytest.raises(InvalidInputError):
        kind.read(token)


def test_a_token_is_tied_to_its_tool():
    token = OtherPair(1, 2).token()
    for borrowed in (token, "x" + token[1:]):
        with pytest.raises(InvalidInputError):
            Pair.read(borrowed)
