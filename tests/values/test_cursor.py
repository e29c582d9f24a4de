import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemory import InvalidInputError
from hemory._values.cursor import Cursor

field = st.none() | st.integers(-(2**50), 2**50) | st.text(max_size=30)
ANY = int | str | None


@given(st.lists(field, max_size=8))
def test_fields_come_back(fields):
    token = Cursor.search_memory.encode(*fields)
    assert re.fullmatch(r"[a-z][A-Za-z0-9_-]+", token)
    assert Cursor.search_memory.decode(token, [ANY] * len(fields)) == fields


def test_every_slip_of_the_pen_is_refused():
    token = Cursor.list_speakers.encode(-1_780_660_800_000, 12)
    slips = {token[:i] + c + token[i + 1 :] for i in range(len(token)) for c in ("A", "z", "_", "")}
    for slip in slips - {token} | {token + "A", token + "=", "", "预算", "p" * 10**6}:
        with pytest.raises(InvalidInputError, match="not a cursor of list_speakers"):
            Cursor.list_speakers.decode(slip, (int, int))


@pytest.mark.parametrize("fields", [(1,), (1, 2, 3), (1, "2"), (1, None), (1, 2**70)])
def test_a_well_signed_token_of_another_shape_is_refused(fields):
    with pytest.raises(InvalidInputError):
        Cursor.list_speakers.decode(Cursor.list_speakers.encode(*fields), (int, int))


def test_a_token_is_tied_to_its_tool():
    token = Cursor.list_speaker_lines.encode(1, 2)
    for borrowed in (token, "p" + token[1:]):
        with pytest.raises(InvalidInputError):
            Cursor.list_speakers.decode(borrowed, (int, int))
