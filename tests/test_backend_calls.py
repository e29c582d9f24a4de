"""What reaches a backend: how many calls, and how many rows."""

import pytest

import hemory
from hemory import Line, Recording
from tests.helpers import CountingVault, add


def crowd(vault, size):
    """Each recording has a person of its own, a stranger, and the owner."""
    for number in range(size):
        said = [("a", f"I am number {number}."), ("b", "And I am nobody."), ("c", "Welcome.")]
        add(vault, f"r{number}", *said, names={"a": f"Person {number}", "c": "Owner"})
    return CountingVault(vault)


@pytest.mark.parametrize(
    "page",
    [
        hemory.list_speakers,
        hemory.get_speakers,
        lambda vault: hemory.list_unidentified_speakers(vault, limit=20),
        lambda vault: hemory.list_speaker_lines(vault, "r0", "c", limit=20),
        hemory.search_memory,
    ],
)
def test_a_page_takes_a_few_calls_however_much_it_holds(new_vault, page):
    few, many = crowd(new_vault(), 2), crowd(new_vault(), 50)
    assert len(few.calls_of(lambda: page(few))) == len(many.calls_of(lambda: page(many))) <= 10


@pytest.mark.parametrize("speakers", [4, 400])
def test_loading_takes_a_few_calls_however_many_people_speak(vault, speakers):
    counted = crowd(vault, 3)
    lines = [Line(number, None, f"Person {number}", "Hello.") for number in range(speakers)]
    meeting = Recording.from_names("meeting", "2026-06-05T09:00Z", lines=lines)
    assert len(counted.calls_of(lambda: hemory.add_recording(counted, meeting))) <= 9


def test_a_name_is_looked_up_without_reading_everyone(vault):
    counted = crowd(vault, 50)
    assert counted.rows_read_by(lambda: add(counted, "new", "Hi.", names={"s1": "person 7"})) < 5
    assert counted.rows_read_by(lambda: hemory.manage_speaker(counted, "create", name="New")) < 5
