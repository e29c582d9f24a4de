"""Titles, tags, starts and media: what brings them, and `edit_transcript`."""

from io import StringIO

import pytest

import hemory
from hemory import (
    InvalidInputError,
    Line,
    NotFoundError,
    append_lines,
    edit_line,
    edit_transcript,
    find_passages,
    forget,
    get_recording,
    import_file,
    list_transcripts,
    parse,
    restore_vault,
    set_owner,
    sync,
)
from hemory.integrations import openai
from tests.helpers import add, dump, names, recording, texts

MEETING = """Date: 2026-06-05 09:00

Ana Lopez  0:00
The code is 4711.

Ben Okafor  0:05
The budget is fine.

Ana Lopez  0:09
Then we are done.
"""
HELLO = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]


def rows(vault, **filters):
    return parse.list_transcripts(list_transcripts(vault, **filters)).transcripts


def test_tags_are_cleaned_compared_folded_and_added(vault):
    add(vault, "r", "Hi.", tags=[" Road\ttrip ", "ROAD TRIP"], media="a.mp3")
    add(vault, "r", "Hi.", tags=["road trip", "Family"])
    stored = get_recording(vault, "r")
    assert (stored.tags, stored.media) == (("Road trip", "Family"), "a.mp3")
    vault.conversations.save("c", HELLO[:1], tags=["a"])
    openai.record(vault, "c", HELLO, tags=["b"])
    vault.conversations.append("c", HELLO, tags=["c"])
    assert [each.tags for each in rows(vault, tag="B")] == [["a", "b", "c"]]


@pytest.mark.parametrize("tags", [list(map(str, range(51))), ["x" * 201], [" "], [1]])
def test_bad_tags_are_refused(tags):
    with pytest.raises(InvalidInputError, match="tag"):
        recording("r", "Hi.", tags=tags)


def test_an_edit_keeps_corrections_and_outlasts_the_file_and_an_export(vault, new_vault, write):
    path = write(MEETING)
    id = import_file(vault, path, title="Draft", tags=["old", "kept"]).recordings[0].recording_id
    forget(vault, containing="4711")
    edit_line(vault, id, 2, text="The budget is tight.")
    set_owner(vault, "Ben")
    edit_transcript(vault, recording_id=id, title="Acme", tags=["kept"], timezone="Asia/Tokyo")
    edit_transcript(vault, recording_id=id, started_at="2026-07-01 10:00")
    restore_vault(copy := new_vault(), StringIO(dump(vault)))
    write(f"{MEETING}\nBen Okafor  0:20\nGoodbye.\n")
    for each in vault, copy:
        assert import_file(each, path, tags=["old", "new"]).recordings[0].status == "appended"
        (row,) = rows(each, when="2026-07-01", title="acme", speaker="me")
        assert (row.tags, str(row.start)) == (["kept", "new"], "2026-07-01 10:00:00")
        day = {"local_day": "2026-07-01"}
        assert texts(each, **day) == ["The budget is tight.", "Then we are done.", "Goodbye."]
        assert names(each) == ["Ben Okafor", "Ana Lopez", "Ben Okafor"]
        assert "# passages=0" in find_passages(each, "Draft")
    assert dump(copy) == dump(vault)


def test_a_moved_recording_goes_on_growing_and_a_cleared_title_stays_clear(vault):
    add(vault, "r", "One.", title="Old", media="a.wav")
    edit_transcript(vault, recording_id="r", started_at="2020-01-01T00:00Z", title="", media="")
    append_lines(vault, "r", [Line(1, 2, "s1", "Two.")], at=1)
    assert add(vault, "r", "One.", "Two.", title="Old", media="a.wav").status == "unchanged"
    stored = get_recording(vault, "r")
    assert (stored.title, stored.media, texts(vault, local_day="2020-01-01")) == (
        None,
        None,
        ["One.", "Two."],
    )


def test_a_chat_is_moved_and_given_another_project(vault):
    vault.conversations.save(
        "c", HELLO, project="/a", times=["2026-01-01T00:00Z", "2026-01-01T00:05Z"]
    )
    edit_transcript(vault, conversation_id="c", project="/b", started_at="2025-03-01T10:00Z")
    vault.conversations.append("c", [], project="/a")
    (row,) = rows(vault, project="/b", when="2025-03")
    assert (row.project, row.end.minute, rows(vault, project="/a")) == ("/b", 5, [])


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({}, InvalidInputError),
        ({"title": "New", "project": "/a"}, InvalidInputError),
        ({"title": "New", "started_at": "1800-01-01T00:00Z"}, InvalidInputError),
        ({"timezone": "Mars/Olympus"}, InvalidInputError),
        ({"title": "New", "recording_id": "other"}, NotFoundError),
    ],
)
def test_a_refused_edit_changes_nothing(vault, changes, error):
    add(vault, "r", "One.")
    before = dump(vault)
    with pytest.raises(error):
        edit_transcript(vault, **{"recording_id": "r"} | changes)
    assert dump(vault) == before


def test_a_file_brings_its_tags_and_its_sound(vault, write):
    note = "---\ntags: [health, Family]\n---\nAna: Hello.\nBen: Hi.\nAna: Bye.\n"
    reply = {
        "audio_url": "https://example.org/a.mp3",
        "status": "completed",
        "utterances": [{"speaker": "A", "start": 0, "end": 900, "text": "Hello there."}],
    }
    reports = [import_file(vault, write(*each)) for each in [(note, "a.md"), (reply, "b.json")]]
    stored = [get_recording(vault, each.recordings[0].recording_id) for each in reports]
    assert [(each.tags, each.media) for each in stored] == [
        (("health", "Family"), None),
        ((), "https://example.org/a.mp3"),
    ]


def test_a_sync_tags_what_it_finds_and_skips_projects(vault, write, tmp_path):
    for id, folder in ("a", "/src/shop"), ("b", "/src/shop/api"), ("c", "/src/shop-old"):
        row = {"type": "user", "uuid": id, "sessionId": id, "cwd": folder, "message": HELLO[0]}
        write(row | {"timestamp": "2026-06-05T09:00:00Z", "parentUuid": None}, f"logs/{id}.jsonl")
    sync(vault, [tmp_path / "logs"], tags=["code"], skip=["/src/shop"])
    assert [each.id for each in rows(vault)] == ["c"]
    sync(vault, [tmp_path / "logs"], tags=["all"], skip=[])
    assert {each.id: each.tags for each in rows(vault)} == {
        "a": ["all"],
        "b": ["all"],
        "c": ["code", "all"],
    }


@pytest.mark.parametrize("hours", [[10], [10, 12], [10, 8, 15], [10, 9], [10, 10]])
def test_the_original_is_known_again_however_often_it_was_moved(hours):
    add(vault := hemory.MemoryVault(), "r", "One.", "Two.")  # at nine
    for hour in hours:
        edit_transcript(vault, recording_id="r", started_at=f"2026-06-05T{hour:02}:00Z")
    assert add(vault, "r", "One.", "Two.").status == "unchanged"
    assert add(vault, "r", "One.", "Two.", "Three.").status == "appended"
    assert get_recording(vault, "r").started_at.hour == hours[-1]
    with pytest.raises(hemory.ConflictError):
        add(vault, "r", "One.", "Two.", started_at="2026-06-05T03:00Z")
