import pytest

import hemory
from hemory import (
    ConflictError,
    InvalidInputError,
    Line,
    NotFoundError,
    add_recording,
    append_lines,
    delete_recording,
    get_recording,
    iter_recordings,
)
from tests.helpers import add, dump, names, recording, texts


def test_the_report_says_what_was_done(vault):
    report = add(vault, "r", "a", " \n", ("s2", ""), names={"s1": "Al", "s2": "Ghost"})
    assert (report.status, report.line_count, report.lines_added) == ("added", 1, 1)
    assert (report.lines_dropped, report.people_created) == (2, ("spk_1",))
    assert [speaker.name for speaker in hemory.get_speakers(vault)] == ["Al"]


def test_a_recording_comes_back_as_it_was_given(vault):
    lines = [Line(9.001, 12.5, "s1", "late"), Line(0, None, None, "早"), Line(3, 4, "s2", "x")]
    given = recording("r", *lines, timezone="UTC", voiceprints={"s2": None}, names={"s1": "Al"})
    add_recording(vault, given)
    assert get_recording(vault, "r") == given


def test_loading_again_needs_replace_only_for_other_content(vault):
    add(vault, "r", "a")
    before = dump(vault)
    assert add(vault, "r", "a ", "", voiceprints={"silent": "k"}).status == "unchanged"
    for other in ({"timezone": "UTC"}, {"names": {"s1": "Al"}}, {"voiceprints": {"s1": None}}):
        with pytest.raises(ConflictError, match="replace=True"):
            add(vault, "r", "a", **other)
    assert dump(vault) == before
    assert add(vault, "r", "b", replace=True).status == "replaced"
    assert texts(vault, "a", "b") == ["b"]


def test_a_load_that_fails_halfway_changes_nothing(vault):
    add(vault, "r", "old")
    before = dump(vault)
    speakers = {"names": {"s1": "Al", "s2": "Bo"}, "voiceprints": {"s2": None}}
    with pytest.raises(InvalidInputError, match="s2"):
        add(vault, "r", "a", ("s2", "b"), replace=True, **speakers)
    assert dump(vault) == before


def test_what_is_missing_raises(vault):
    add(vault, "r", "a", voiceprints={"s1": None})
    for call in (get_recording, delete_recording, lambda v, id: append_lines(v, id, [])):
        with pytest.raises(NotFoundError, match="nope"):
            call(vault, "nope")
    for correct in (hemory.unlabel_voice, hemory.detach_label):
        for address in [("nope", "s1"), ("r", "s9"), ("r", "s1")]:
            with pytest.raises(NotFoundError):
                correct(vault, *address)
    with pytest.raises(InvalidInputError, match="from_dict"):
        add_recording(vault, {"id": "r"})


def test_the_vault_can_be_written_while_iterating(vault):
    for id in "cab":
        add(vault, id, "x")
    seen = []
    for each in iter_recordings(vault):
        seen.append(each.id)
        if each.id == "c":
            delete_recording(vault, "a")
    assert seen == ["c", "b"]


def test_appending_line_by_line_equals_loading_whole(new_vault):
    lines = [Line(n * 7 % 100 * 400, None, f"s{n % 3}", f"line {n}") for n in range(100)]
    speakers = {"voiceprints": {"s1": "k"}, "names": {"s2": "Al"}}
    whole, live = new_vault(), new_vault()
    add(whole, "r", *lines, **speakers)
    at = add(live, "r").line_count
    for line in lines:
        at = append_lines(live, "r", [line], at=at, **speakers).line_count
    assert get_recording(live, "r") == get_recording(whole, "r")
    for tool in (hemory.search_memory, hemory.list_unidentified_speakers, hemory.list_speakers):
        assert tool(live) == tool(whole)


def test_at_makes_a_retry_harmless_and_any_other_mismatch_an_error(vault):
    add(vault, "r", "a")
    b, c = Line(1, 2, "s1", "b"), Line(2, 3, "s1", "c")
    append_lines(vault, "r", [b], at=1)
    append_lines(vault, "r", [c], at=2)
    assert append_lines(vault, "r", [b], at=1).status == "unchanged"
    for lines, at in [([c], 1), ([c, b], 2), ([c], 4), ([], 0), ([c], 10**30)]:
        with pytest.raises(ConflictError, match="3 lines"):
            append_lines(vault, "r", lines, at=at)
    assert texts(vault) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("first", "then"), [({"s1": "k"}, "other"), ({"s1": "k"}, None), ({}, "k")]
)
def test_a_label_with_a_voice_takes_no_other_voiceprint(vault, first, then):
    add(vault, "r", "a", voiceprints=first)
    with pytest.raises(ConflictError, match="s1"):
        append_lines(vault, "r", [Line(1, 2, "s1", "b")], voiceprints={"s1": then})
    assert texts(vault) == ["a"]


def test_a_voiceprint_or_name_that_comes_late_covers_the_earlier_lines(vault):
    add(vault, "known", "x", voiceprints={"s1": "k"}, names={"s1": "Al"})
    add(vault, "r", "a", ("s2", "b"), voiceprints={"s1": None})
    append_lines(vault, "r", [], voiceprints={"s1": "k"}, names={"s2": "Bo"})
    assert names(vault, recording_id="r") == ["Al", "Bo"]


def test_a_search_finds_a_line_that_was_appended_after_the_last_search(vault):
    add(vault, "r", "tea")
    assert texts(vault, "tea") == ["tea"]
    hemory.append_lines(vault, "r", [Line(5, None, "s1", "more tea")])
    assert texts(vault, "tea") == ["tea", "more tea"]


@pytest.mark.parametrize("at", [-1, True, "1", 1.0])
def test_at_must_be_a_count(vault, at):
    add(vault, "r", "a")
    with pytest.raises(hemory.InvalidInputError, match="count of lines"):
        hemory.append_lines(vault, "r", [Line(5, None, "s1", "b")], at=at)
