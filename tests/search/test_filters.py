"""Who, when and which part: the filters that questions and lists share."""

import pytest
import time_machine

from hemory import (
    Toolkit,
    find_passages,
    forget,
    list_transcripts,
    manage_speaker,
    parse,
    read_transcript,
    set_owner,
    undo_speaker_change,
)
from hemory.testing import VaultBuilder
from tests.helpers import add, code, pages
from tests.search.asking import found, ids, said


def call(id, tool, path):
    part = {"type": "tool_use", "id": id, "name": tool, "input": {"path": path}}
    return {"role": "assistant", "content": [{"type": "text", "text": "Next step."}, part]}


def result(id, text):
    return {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": id, "content": text}],
    }


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel("2026-12-30T12:00Z", tick=False) as traveller:
        yield traveller


@pytest.fixture
def work(vault):
    return (
        VaultBuilder("Asia/Tokyo")
        .recording(
            "october",
            "2026-10-31 23:50",
            "Noor: I promise a budget of ten.",
            "Dana Núñez: Thanks.",
            tags=["Work"],
        )
        .recording(
            "november",
            "2026-11-01 00:10",
            "Noor: I promise a budget of twenty, the budget we need.",
            "Dana Núñez: And I promise cake.",
            "Jonas Berg: Good.",
            title="Acme renewal",
            tags=["work", "Acme"],
        )
        .recording(
            "december", "2026-12-29 09:00", "Jonas Berg: The budget is thirty.", "Jonas Lind: No."
        )
        .chat(
            "editing",
            "user: I promise to fix the tax.",
            call("1", "Edit", "tax.py"),
            result("1", "Changed tax.py"),
            "assistant: The tax is fixed.",
            project="/src/shop",
        )
        .chat(
            "reading",
            "user: Look.",
            call("1", "Read", "tax.py"),
            result("1", "def tax(): pass"),
            project="/src/shop-old",
            tags=["work"],
        )
        .owner("Noor")
        .person("Dana Núñez")
        .person("Jonas Berg")
        .person("Jonas Lind")
        .fill(vault)
    )


def listed(vault, *keywords, **filters):
    page = parse.list_transcripts(list_transcripts(vault, keywords, **filters))
    return {each.id for each in page.transcripts}


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"when": "last month"}, "november"),
        ({"when": "2026-10..2026-11"}, "october november"),
        ({"present": ["dana", "Berg"]}, "november"),
        ({"present": ["nunez"]}, "october november"),
        ({"present": ["me"], "source": "speech"}, "october november"),
        ({"speaker": "me"}, "october november editing reading"),
        ({"tag": "WORK"}, "october november reading"),
        ({"tag": "wor"}, ""),
        ({"title": "ME REN"}, "november"),
        ({"title": "e"}, "november"),
        ({"project": "/src/shop/"}, "editing"),
        ({"project": "/src"}, "editing reading"),
        ({"project": "shop"}, "editing reading"),
        ({"roles": ["edit", "Write"]}, "editing"),
        ({"roles": ["tool"]}, "editing reading"),
        ({"tag": "work", "speaker": "Dana", "when": "2026-10"}, "october"),
    ],
)
def test_a_filter_keeps_the_same_transcripts_for_lists_and_questions(work, filters, expected):
    assert listed(work, **filters) == listed(work, "a", "o", **filters) == set(expected.split())
    paged = pages(list_transcripts, work, limit=1, **filters)
    assert [each.id for page in paged for each in page.transcripts] == [
        each.id for each in parse.list_transcripts(list_transcripts(work, **filters)).transcripts
    ]
    if "title" not in filters:
        assert set(ids(work, "budget tax thanks look cake", **filters)) == set(expected.split())


@pytest.mark.parametrize(
    ("filters", "error", "reason"),
    [
        ({"when": "soonish"}, "invalid_arguments", "last Tuesday, past 30 days"),
        ({"when": "today", "local_day": "today"}, "invalid_arguments", "does not go with"),
        ({"speaker": "Jonas"}, "speaker_not_found", "Jonas Lind"),
        ({"present": ["Dan"]}, "speaker_not_found", "Dana Núñez"),
        ({"present": ["Dana"], "roles": ["user"]}, "invalid_arguments", "one kind"),
    ],
)
def test_refusals(work, filters, error, reason):
    for answer in list_transcripts(work, **filters), find_passages(work, "budget", **filters):
        assert (code(answer), reason in answer) == (error, True)


def test_a_question_says_who_and_when_by_itself(work):
    page = found(work, "What did I promise Dana last month?")
    assert page.passages[0].id == "november"
    assert "'last month' was read as 2026-11-01..2026-11-30" in page.note


def test_only_the_speakers_lines_count_but_everyones_where_they_are_present(work):
    assert said(work, "cake", speaker="me") == []
    assert "And I promise cake." in said(work, "cake", present=["Berg"])


def test_a_title_counts_for_its_lines_and_tags_are_a_column(work):
    assert ids(work, "Acme renewal") == ["november"]
    rows = parse.list_transcripts(list_transcripts(work, source="speech")).transcripts
    assert [each.tags for each in rows] == [[], ["work", "Acme"], ["Work"]]


def test_passages_come_in_order_of_time(work):
    assert ids(work, "budget", order="time") == ["october", "november", "december"]
    assert ids(work, "budget")[0] != "october"


def test_later_pages_keep_the_window_past_midnight(work, clock):
    add(work, "also", "Hello.", started_at="2026-12-29T03:00Z")
    first = parse.list_transcripts(list_transcripts(work, when="yesterday", limit=1))
    clock.shift(86_400)
    assert listed(work, when="yesterday", after=first.cursor) == {"december"}


def test_roles_keep_parts_of_chats_under_their_own_numbers(work):
    def rows(**options):
        page = parse.read_transcript(read_transcript(work, conversation_id="editing", **options))
        return [(each.number, each.label, each.text) for each in page.lines]

    assert rows(roles=["Edit"]) == [
        (1, "assistant", '[Edit] {"path":"tax.py"}'),
        (2, "tool", "Changed tax.py"),
    ]
    assert rows(roles=["user"]) == [(0, "user", "I promise to fix the tax.")]
    assert (
        rows(at=-1) == rows(at="-1", roles=["assistant"]) == [(3, "assistant", "The tax is fixed.")]
    )
    assert rows(at=-2, roles=["assistant"])[0] == (1, "assistant", "Next step.")
    assert listed(work, "tax.py", roles=["Edit"]) == {"editing"}


def test_counting_from_the_end_passes_over_gaps(work):
    forget(work, containing="Good.")
    for at, expected in (-1, [2]), (-99, [1, 2]):
        page = parse.read_transcript(read_transcript(work, recording_id="november", at=at))
        assert [each.number for each in page.lines] == expected


def test_the_owner_follows_a_merge_and_its_undoing_and_goes_with_a_delete(work):
    def mine():
        return listed(work, speaker="me", source="speech")

    set_owner(work, "Jonas Lind")
    assert mine() == {"december"}
    manage_speaker(
        work, "merge", source_speaker_id="spk_3", target_speaker_id="spk_1", confirm=True
    )
    assert mine() == {"october", "november", "december"}
    undo_speaker_change(work, confirm=True)
    assert mine() == {"december"}
    manage_speaker(work, "delete", speaker_id="spk_3", confirm=True)
    assert code(list_transcripts(work, speaker="me", source="speech")) == "speaker_not_found"
    assert listed(work, speaker="me") == {"editing", "reading"}


def test_the_wearer_is_the_owner_until_one_is_set(work):
    add(work, "walk", "Nice day.", voiceprints={"s1": "wearer"})
    assert "walk" not in listed(work, speaker="me")
    set_owner(work, None)
    assert listed(work, speaker="me", source="speech") == {"walk"}


def test_a_model_can_give_the_filters(work):
    arguments = {"present": ["Dana", "Berg"], "tag": "acme", "when": "2026", "title": "acme"}
    assert Toolkit(work).call("list_transcripts", arguments).text.count("\tnovember\t") == 1


def test_forget_takes_a_tag_or_a_project(work):
    assert forget(work, project="shop").conversations == ("editing",)
    assert forget(work, tag="WORK", containing="promise").lines == 3
    forget(work, tag="work")
    assert (listed(work), listed(work, tag="work")) == ({"december"}, set())
