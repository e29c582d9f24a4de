"""What reaches a backend: how many calls, how many rows, and by which way speakers are written."""

import sys
from io import StringIO

import pytest

import hemory
from examples.custom_backend import ListVault, State
from hemory import Line, Recording
from hemory._speakers.changes import apply_change
from tests.fixtures.every_feature import fill
from tests.helpers import CountingVault, add, code, dump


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


def test_every_write_of_a_speaker_goes_through_apply_change(tmp_path):
    speaker_kinds = {"Label", "Voice", "Person", "Embedding", "Centroid"}
    written = set()

    class Watched(State):
        def put(self, records):
            super().put(self.noted(records))

        def delete(self, records):
            super().delete(self.noted(records))

        def noted(self, records):
            records, caller = list(records), sys._getframe(2).f_code
            kinds = {type(record).__name__.removesuffix("Record") for record in records}
            written.update((kind, caller) for kind in kinds & speaker_kinds)
            return records

    vault, copy = ListVault(), ListVault()
    vault.state, copy.state = Watched({}, []), Watched({}, [])
    fill(vault)
    hemory.unlabel_voice(vault, "kept", "c")
    add(vault, "kept", "Other words.", voiceprints={"s1": None}, replace=True)
    hemory.append_lines(vault, "kept", [], voiceprints={"s1": "late"})
    merge = {"source_speaker_id": "spk_1", "target_speaker_id": "spk_2", "confirm": True}
    assert code(hemory.manage_speaker(vault, "merge", **merge)) == "ok"
    hemory.restore_vault(copy, StringIO(dump(vault)))
    assert written == {(kind, apply_change.__code__) for kind in speaker_kinds}
