"""Many transcripts on one page: digests in a list, counts by group, and revisions."""

import json
from collections import Counter
from datetime import timedelta
from io import StringIO
from zoneinfo import ZoneInfo

import pytest

import hemory
from hemory import Line, get_counts, get_transcripts, list_transcripts, parse, read_transcript
from hemory.testing import generate_recordings, sample_vault
from tests.helpers import add, code

TOPICS = "harbour lantern orchard granite compass meadow saddle thimble".split()


def meeting(vault, id, count, day="05"):
    said = [
        ("ab"[n % 2], f"The {TOPICS[n % 8]}{n // 8} needs the {TOPICS[n % 7]}{n // 7} soon.")
        for n in range(count)
    ]
    add(vault, id, *said, names={"a": "Ana", "b": "Bo"}, started_at=f"2026-06-{day}T09:00Z")


def overview(vault, *keywords, **options):
    return parse.list_transcripts(list_transcripts(vault, keywords, digest=True, **options))


@pytest.mark.parametrize("size", [700, 3_000, 12_000])
def test_digests_share_a_page_and_every_transcript_gets_its_turn(vault, size):
    for n in range(12):
        meeting(vault, f"r{n}", 3 + 40 * n)
    seen, after = {}, None
    while len(seen) < 12:
        text = list_transcripts(vault, digest=after is None, after=after, page_chars=size)
        page = parse.list_transcripts(text)
        assert len(text) <= size
        seen |= {each.id: each.lines for each in page.transcripts}
        after = page.cursor
    assert after is None
    assert all(seen.values())


def test_a_digest_has_summaries_first_and_only_the_speakers_and_windows_sentences(vault):
    meeting(vault, "r", 200)
    hemory.save_summary(vault, "All about parts.", recording_id="r")
    (row,) = overview(vault, speaker="Bo", ended_at="2026-06-05T09:01Z").transcripts
    assert [each.text for each in row.summaries] == ["All about parts."]
    assert {(line.name, line.clock.minute) for line in row.lines} == {("Bo", row.start.minute)}


def test_a_digest_favours_the_keywords(vault):
    meeting(vault, "r", 400)
    hemory.append_lines(vault, "r", [Line(900, None, "a", "So, a fox.")])
    (row,) = overview(vault, "FOX", page_chars=900).transcripts
    assert "So, a fox." in [line.text for line in row.lines]
    assert "needs" not in list_transcripts(vault, ["fox"], digest=True, page_chars=200)


@pytest.mark.parametrize("limit", [1, 4, 10])
def test_a_digest_honours_limit(vault, limit):
    add(vault, "r", *[f"The {TOPICS[n % 8]} needs part p{n // 2} soon." for n in range(300)])
    page = parse.read_transcript(read_transcript(vault, recording_id="r", digest=True, limit=limit))
    assert len(page.lines) == limit


@pytest.mark.parametrize("settled", ["was moved to", "is postponed for", "is agreed for"])
def test_a_digest_favours_a_decision_or_a_change(vault, settled):
    add(
        vault,
        "r",
        *[f"The harbour lantern {verb} the meadow." for verb in ("is standing in", settled)] * 9,
    )
    assert settled in read_transcript(vault, recording_id="r", digest=True, limit=1)


def test_a_lead_in_stays_with_what_it_leads_to(vault):
    replies = (
        "Two causes:\n\n1. A stale lock.\n2. A full disk.",
        "Run this:\n```\nmake\n```\nIt ends.",
    )
    messages = [{"role": "assistant", "content": each} for each in replies]
    vault.conversations.save("c", [{"role": "user", "content": "Why?"}, *messages])
    for limit in 1, 2, 3, 9:
        page = read_transcript(vault, conversation_id="c", digest=True, limit=limit)
        assert not any(row.endswith(":") for row in page.splitlines())
    assert "Two causes: 1. A stale lock." in page


def test_a_limit_does_not_just_cut_off_a_transcript_that_fits_the_page(vault):
    turns = ["Fix the parser.", "Looking at it.", "Tests pass.", "Add docs.", "Docs added."]
    roles = ["user", "assistant", "assistant", "user", "assistant"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, turns, strict=True)]
    vault.conversations.save("c", messages)
    page = parse.read_transcript(read_transcript(vault, conversation_id="c", digest=True, limit=4))
    assert [line.number for line in page.lines] == [0, 2, 3, 4]


def test_a_spoken_lead_in_comes_with_the_next_line_or_not_at_all(vault):
    filler = [f"The garden committee talked about flower bed {n} again." for n in range(60)]
    add(vault, "r", *filler, "We agreed on the following:", "Sell the van.", *filler)
    pages = [read_transcript(vault, recording_id="r", digest=True, limit=n) for n in range(1, 9)]
    assert all("Sell the van" in page for page in pages if "following:" in page)
    assert "following:" in pages[-1]


def rows(vault, group_by, *keywords, **filters):
    counts = get_counts(vault, group_by, keywords, **filters)
    page = list_transcripts(vault, keywords, group_by=group_by, **filters)
    assert parse.list_transcripts(page).groups == counts
    return [tuple(each.to_dict().values())[: 5 if keywords else 4] for each in counts]


@pytest.fixture
def mixed(new_vault):
    vault = new_vault("Asia/Kathmandu")  # whose days begin at 18:15 UTC
    lines = Line(0, 1, "a", "tea"), Line(5, 6, None, "hm"), Line(120, 121, "b", "more tea")
    add(vault, "r", *lines, names={"a": "Ana"}, started_at="2026-05-31T18:14Z", tags=["Work", "x"])
    add(vault, "s", ("c", "coffee"), names={"c": "Ana"}, started_at="2026-06-02T09:00Z")
    messages = [{"role": "user", "content": "tea?"}, {"role": "assistant", "content": "Yes."}]
    times = ["2026-06-02T09:00Z", "2026-06-09T09:00Z"]
    vault.conversations.save("c", messages, times=times, project="/src/shop", tags=["work"])
    return vault


def test_counts_by_each_kind_of_group(mixed):
    assert rows(mixed, "speaker") == [("-", 1, 2, 10), ("Ana", 2, 2, 9)]
    assert rows(mixed, "month") == [("2026-05", 1, 2, 5), ("2026-06", 3, 4, 22)]
    assert rows(mixed, "week") == [
        ("2026-05-25", 1, 2, 5),
        ("2026-06-01", 3, 3, 18),
        ("2026-06-08", 1, 1, 4),
    ]
    assert [row[0][5:] for row in rows(mixed, "day")] == ["05-31", "06-01", "06-02", "06-09"]
    assert rows(mixed, "project") == [("-", 2, 4, 19), ("/src/shop", 1, 2, 8)]
    assert rows(mixed, "tag") == [("Work", 2, 5, 21), ("x", 1, 3, 13), ("-", 1, 1, 6)]
    assert rows(mixed, "agent") == [("-", 3, 6, 27)]


@pytest.mark.parametrize(
    ("projects", "count"),
    [(["/shop", "/shop/"], 1), (["C:\\Shop", "c:/shop"], 1), (["/shop", "/Shop", "/shop/api"], 3)],
)
def test_a_project_is_one_group_however_its_path_is_spelled(vault, projects, count):
    for n, project in enumerate(projects):
        vault.conversations.save(str(n), [{"role": "user", "content": "Hello"}])
        hemory.edit_transcript(vault, conversation_id=str(n), project=project)
    groups = [row[0] for row in rows(vault, "project")]
    assert sorted(groups) == sorted(projects[:count])


def test_counts_with_keywords_and_filters(mixed):
    assert rows(mixed, "month", "TEA") == [("2026-05", 1, 2, 5, 1), ("2026-06", 2, 3, 16, 2)]
    assert rows(mixed, "month", speaker="Ana") == [("2026-05", 1, 1, 3), ("2026-06", 1, 1, 6)]
    assert rows(mixed, "month", roles=["assistant"]) == [("2026-06", 1, 1, 4)]
    window = {"started_at": "2026-05-31T18:14:03Z", "ended_at": "2026-06-03T00:00Z"}
    assert rows(mixed, "agent", **window) == [("-", 3, 4, 20)]


def test_counts_follow_changes_and_show_nothing_erased_or_outside(mixed):
    hemory.forget(mixed, containing="more")
    hemory.edit_line(mixed, "s", 1, text="espresso")
    assert rows(mixed, "speaker") == [("Ana", 2, 2, 11), ("-", 1, 1, 2)]
    assert rows(hemory.restrict(mixed, tags=["x"]), "month") == [("2026-05", 1, 2, 5)]
    hemory.delete_recording(mixed, "r")
    assert rows(mixed, "speaker") == [("Ana", 1, 1, 8)]
    assert getattr(mixed, "check", list)() == []


def test_counts_by_day_are_those_of_the_lines_and_come_in_pages(new_vault):
    vault, expected = new_vault("America/St_Johns"), Counter()
    hemory.add_recordings(vault, recordings := list(generate_recordings(3_000)))
    for recording in recordings:
        for line in recording.lines:
            at = recording.started_at + timedelta(seconds=line.start)
            expected[str(at.astimezone(ZoneInfo("America/St_Johns")).date())] += len(line.text)
    pages = [parse.list_transcripts(list_transcripts(vault, group_by="day", limit=1))]
    while pages[-1].more:
        text = list_transcripts(vault, after=pages[-1].cursor, page_chars=250)
        pages.append(parse.list_transcripts(text))
    counted = [(each.group, each.chars) for page in pages for each in page.groups]
    assert (len(pages) > 1, counted) == (True, sorted(expected.items()))


@pytest.mark.parametrize("given", [{"group_by": "year"}, {"group_by": "day", "digest": True}])
def test_a_wrong_grouping_lists_the_choices(vault, given):
    answer = list_transcripts(vault, **given)
    assert code(answer) == "invalid_arguments"
    assert "speaker, day, week, month, project, agent, tag" in answer


def manage(action, **given):
    return lambda vault: hemory.manage_speaker(vault, action, confirm=True, **given)


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        (lambda vault: hemory.edit_line(vault, "s", 1, text="toffee"), "s"),
        (lambda vault: hemory.append_lines(vault, "s", [Line(9, 9, "c", "x")]), "s"),
        (lambda vault: hemory.forget(vault, containing="tea"), "c r"),
        (lambda vault: hemory.edit_transcript(vault, recording_id="r", title="T"), "r"),
        (lambda vault: hemory.save_summary(vault, "On tea.", conversation_id="c"), "c"),
        (lambda vault: vault.conversations.append("c", [{"content": "x"}]), "c"),
        (lambda vault: hemory.label_speaker(vault, "r", "b", new_speaker_name="Bo"), "r"),
        (manage("update", speaker_id="spk_1", name="Anna"), "r s"),
        (manage("delete", speaker_id="spk_1"), "r s"),
        (manage("update", speaker_id="spk_1", notes="Likes tea."), ""),
        (lambda vault: hemory.add_recording(vault, hemory.get_recording(vault, "s")), ""),
        (lambda vault: hemory.delete_recording(vault, "s"), ""),
    ],
)
def test_a_revision_rises_with_just_what_has_changed(mixed, change, changed):
    last = max(each.revision for each in get_transcripts(mixed))
    assert not str(change(mixed)).startswith("# error")
    assert sorted(each.id for each in get_transcripts(mixed, changed_since=last)) == changed.split()


def test_an_undo_raises_the_revision_and_a_change_outside_does_not(mixed):
    view = hemory.restrict(mixed, tags=["x"])
    manage("update", speaker_id="spk_1", name="Anna")(mixed)
    (renamed,) = get_transcripts(view)
    hemory.edit_line(mixed, "s", 1, text="toffee")
    assert list(get_transcripts(view, changed_since=renamed.revision)) == []
    hemory.undo_speaker_change(mixed, confirm=True)
    assert [each.id for each in get_transcripts(view, changed_since=renamed.revision)] == ["r"]


def exported(vault):
    hemory.export_vault(vault, stream := StringIO())
    return stream.getvalue()


def test_a_nightly_job_goes_on_after_a_restore(mixed):
    manage("update", speaker_id="spk_1", name="Anna")(mixed)
    hemory.label_speaker(mixed, "r", "b", new_speaker_name="Bo")
    hemory.edit_line(mixed, "s", 1, text="toffee")
    seen = max(each.revision for each in get_transcripts(mixed))
    hemory.delete_recording(mixed, "s")  # so no transcript has the highest revision

    hemory.restore_vault(restored := hemory.MemoryVault(), StringIO(exported(mixed)))
    assert list(get_transcripts(restored)) == list(get_transcripts(mixed))
    assert exported(restored) == exported(mixed)
    restored.conversations.append("c", [{"content": "x"}])
    assert [each.id for each in get_transcripts(restored, changed_since=seen)] == ["c"]


def test_a_write_that_changes_no_transcript_takes_no_revision(mixed):
    before = exported(mixed)
    zone = json.loads(before.split("\n")[0])["timezone"]
    hemory.set_timezone(mixed, "Europe/Oslo")
    hemory.set_timezone(mixed, zone)
    assert exported(mixed) == before


def test_every_value_that_is_returned_can_be_written_as_json():
    vault = sample_vault()
    report = hemory.import_data(vault, b"Ana: Tea?\nBo: Yes.\n", name="2026-01-01.txt")
    values = [
        report,
        *hemory.get_passages(vault, "tea"),
        *hemory.get_speakers(vault),
        *hemory.get_recording(vault, "thu-call").lines,
        hemory.forget(vault, containing="tea", dry_run=True),
        hemory.Toolkit(vault).call("list_speakers", {}),
        hemory.Voiceprint([1.0, 0.0], "resemblyzer"),
        parse.list_transcripts(list_transcripts(vault, digest=True)),
    ]
    for value in values:
        assert json.loads(json.dumps(value.to_dict())) == value.to_dict()
    passage = values[1]
    assert passage.to_dict()["lines"][0]["at"] == passage.lines[0].at.isoformat()
