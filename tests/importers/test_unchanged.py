"""A file that was imported before is not read again, and that changes no outcome."""

import os

import pytest

import hemory
from hemory import ConflictError, Line, Recording, get_recording, import_data, import_file
from tests.helpers import texts
from tests.internals import FileReader, unchanged

TALK = "".join(
    f"[00:0{minute}:00] {who}: {text}\n"
    for minute, (who, text) in enumerate(
        [
            ("Ida", "Is the ferry on time this morning, or should we wait for the next?"),
            ("Tom", "It leaves at noon from the north pier."),
            ("Ida", "Then we pack the bikes tonight."),
            ("Tom", "I will bring the pump."),
        ]
    )
)


@pytest.fixture
def reads(monkeypatch):
    """Lists the reader of each file whose content is parsed."""
    readers, original = [], FileReader._steps_of
    monkeypatch.setattr(
        FileReader, "_steps_of", lambda self, *args: readers.append(self) or original(self, *args)
    )
    return readers


@pytest.fixture
def path(write):
    return write(TALK, "2026-06-05.txt")


@pytest.mark.parametrize("name", ["2026-06-05.txt", "undated.txt"])
@pytest.mark.parametrize("options", [{}, {"title": "Ferry", "tags": ["trip"], "id": "ferry"}])
def test_an_unchanged_file_is_not_read(vault, write, reads, name, options):
    path = write(TALK, name)
    (added,) = import_file(vault, path, **options).recordings
    again = import_file(vault, path, **options)
    assert (len(reads), again.format, again.encoding) == (1, "text", "utf-8")
    assert again.recordings == (
        hemory.LoadReport(recording_id=added.recording_id, status="unchanged", line_count=4),
    )


def test_unchanged_data_is_not_read(vault, reads):
    for data, status in (
        (TALK, "added"),
        (TALK, "unchanged"),
        (TALK + "[00:09:00] Ida: Bye.", "appended"),
    ):
        assert import_data(vault, data, name="a.txt").recordings[0].status == status
    assert len(reads) == 2


def test_other_bytes_of_the_same_size_and_time_are_read(vault, path):
    import_file(vault, path)
    before = path.stat()
    path.write_text(TALK.replace("noon", "nine"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ConflictError):
        import_file(vault, path)


def test_an_erasure_leaves_no_hash_of_the_file_and_holds(vault, path):
    import_file(vault, path)
    hemory.forget(vault, containing="pack the bikes")
    assert [import_file(vault, path).held_back for _ in range(2)] == [1, 1]
    with vault.read() as reader:
        records = reader.all(unchanged.SyncedFileRecord)
    assert [(each.stamp, each.bookmark) for each in records] == [("", None)]


def test_an_edit_is_reported_as_held_back(vault, path):
    id = import_file(vault, path).recordings[0].recording_id
    hemory.edit_line(vault, id, 1, text="At one.")
    assert [import_file(vault, path).held_back for _ in range(2)] == [1, 1]
    import_file(vault, path, replace=True)
    assert "At one." not in texts(vault)


def test_a_deleted_recording_comes_back(vault, path):
    hemory.delete_recording(vault, import_file(vault, path).recordings[0].recording_id)
    assert import_file(vault, path).recordings[0].status == "added"


def test_a_recording_that_was_replaced_meanwhile_is_compared(vault, path):
    stored = get_recording(vault, import_file(vault, path).recordings[0].recording_id)
    lines = [
        Line(ln.start, ln.end, ln.speaker, ln.text.replace("noon", "ten")) for ln in stored.lines
    ]
    other = Recording(stored.id, stored.started_at, None, lines, None, stored.names, stored.title)
    hemory.add_recording(vault, other, replace=True)
    with pytest.raises(ConflictError):
        import_file(vault, path)


def test_other_options_take_effect(vault, path):
    id = import_file(vault, path).recordings[0].recording_id
    import_file(vault, path, title="Ferry")
    import_file(vault, path, tags=["trip"])
    import_file(vault, path, timezone="Asia/Tokyo", replace=True)
    stored = get_recording(vault, id)
    assert (stored.title, stored.tags, stored.timezone) == ("Ferry", ("trip",), "Asia/Tokyo")
    for _ in range(2):
        assert import_file(vault, path, as_new=True).recordings[0].status == "added"


def test_the_same_title_is_set_again_after_it_was_edited(vault, path):
    id = import_file(vault, path, title="Ferry").recordings[0].recording_id
    hemory.edit_transcript(vault, recording_id=id, title="Boat")
    import_file(vault, path, title="Ferry")
    assert get_recording(vault, id).title == "Ferry"


def test_another_version_of_hemory_reads_the_file(vault, path, reads, monkeypatch):
    import_file(vault, path)
    monkeypatch.setattr(unchanged, "__version__", "99.0")
    import_file(vault, path)
    import_file(vault, path)
    assert len(reads) == 2


def test_a_warning_is_given_at_each_import(vault, write):
    path = write(
        TALK.encode() + b"[00:09:00] Ida: Caf\xc3\xa9 caf\xc3\xa9 \xc3\xa9 \xc3\xa9 \xff.",
        "2026-06-05.txt",
    )
    first, second = import_file(vault, path), import_file(vault, path)
    assert first.warnings == second.warnings != ()
