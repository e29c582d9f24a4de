"""The exact point at which two transcripts, or a line and a gap, count as the same."""

import pytest

import hemory
from hemory import ConflictError, Line, MemoryVault, import_data
from tests.helpers import add
from tests.rules.test_known_files import hashed, note_erasure
from tests.rules.test_storing_again import (
    SAID,
    as_text,
    captions,
    erase,
    lines,
    outcome,
    recordings,
    stored_texts,
)


def status_of(vault, said, name="talk.txt", **options):
    try:
        report = import_data(vault, as_text(said), name=name, format="text", **options)
    except ConflictError:
        return "conflict"
    return report.recordings[0].status


@pytest.mark.parametrize(("length", "is_stored"), [(63, False), (64, True)])
def test_an_unrelated_file_keeps_a_first_line_that_a_hash_would_have_known(length, is_stored):
    status_of(vault := MemoryVault(), [SAID["a"], SAID["b"], SAID["t"]], id="r")
    erase(vault, "t")
    first = "x" * length
    status_of(vault, [first, SAID["y"], SAID["z"]], id="r", replace=True)
    assert (first in stored_texts(vault)) == is_stored


def test_an_unrelated_file_with_an_id_is_a_conflict_though_all_its_lines_are_held_back():
    status_of(vault := MemoryVault(), [SAID[letter] for letter in "abt"], id="r")
    erase(vault, "t")
    assert status_of(vault, [SAID[letter] for letter in "xyz"], id="r") == "conflict"


def test_a_phrase_in_common_does_not_make_a_file_elsewhere_a_conflict():
    """The vault compares the two, since one phrase has the same words across two lines."""
    status_of(vault := MemoryVault(), ["One two three four five six seven eight", SAID["t"]])
    erase(vault, "t")
    halves = ["a b c d e One two three four", "five six seven eight f g h i j"]
    assert status_of(vault, halves, "other.txt") == "added"


@pytest.mark.parametrize(("start", "expected"), [(20.999, "aB"), (21, "aBx")])
def test_a_line_that_starts_over_a_second_after_the_last_gap_is_new(start, expected):
    add(vault := MemoryVault(), "r", *lines("abt"))
    erase(vault, "t")
    add(vault, "r", *lines("aBt"), Line(start, 25, "s1", SAID["x"]), replace=True)
    assert recordings(vault) == expected


@pytest.mark.parametrize(
    ("agreeing", "size", "status"),
    [(4, 128, "conflict"), (4, 127, "added"), (3, 200, "added")],
    ids=["edited", "too short", "just three lines in four"],
)
def test_a_file_elsewhere_is_an_edited_copy_only_if_enough_agrees(agreeing, size, status):
    shared = [SAID[letter][:30].strip() + "." for letter in "abc"[: agreeing - 1]]
    shared.append("x" * (size - sum(map(len, shared))))
    status_of(vault := MemoryVault(), [*shared[:-1], "Yes.", shared[-1]])
    assert status_of(vault, [*shared[:-1], "No.", shared[-1]], "copy.txt") == status


@pytest.mark.parametrize(("repeats", "expected"), [(3, "aaabbb"), (4, "conflict")])
def test_a_file_may_lose_under_three_quarters_to_a_reader_that_drops_repeats(repeats, expected):
    repeated = lines("a" * repeats + "b" * repeats)
    add(vault := MemoryVault(), "r", *repeated, names={"s1": "Ann"}, title="one")
    found = outcome(vault, lambda: import_data(vault, captions("ab"), name="one", id="r"))
    assert found == expected


# Long transcripts, in which a frequent line is no sign of a place.


def test_a_frequent_line_does_not_pull_a_gap_from_its_neighbours():
    passage, agreement = [SAID[letter] for letter in "atb"], ["Yes."] * 250
    status_of(vault := MemoryVault(), passage + agreement, id="r")
    erase(vault, "t")
    status_of(vault, agreement + passage, id="r", replace=True)
    assert stored_texts(vault) == [*agreement, SAID["a"], SAID["b"]]


@pytest.mark.parametrize(("repeats", "is_known"), [(3, True), (4, False)])
def test_a_line_is_frequent_if_it_is_more_than_one_in_a_hundred(repeats, is_known):
    """If `Yes.` shows no place, the gap takes every unknown line up to the next known one."""
    rest = [f"Line {n}." for n in range(250)]
    status_of(vault := MemoryVault(), [SAID["t"], *["Yes."] * repeats, "Red.", *rest], id="r")
    erase(vault, "t")
    status_of(vault, [SAID["t"], *["Yes."] * repeats, "Blue.", "Tan.", *rest], id="r", replace=True)
    assert ("Blue." in stored_texts(vault)) == is_known


# What format 2 kept of a wholly erased recording: the times and lengths of its first lines.


@pytest.mark.parametrize(
    ("given", "expected"),
    [("_k", "conflict"), ("_kt", "conflict"), ("_at", "at")],
    ids=["too short to compare", "the same outline", "another outline"],
)
def test_format_2_holds_back_only_a_file_that_may_have_the_erased_outline(given, expected, write):
    vault, path = MemoryVault(), write(captions(given))
    at_path = hashed(str(path.resolve()))
    note_erasure(vault, "RecordingRecord", "path", at_path, 2, "['10.0', '20.0'] [5]")
    assert outcome(vault, lambda: hemory.import_file(vault, path)) == expected
