"""A whole transcript on one page."""

from random import Random

import pytest

import hemory
from hemory import parse, read_transcript
from hemory.testing import generate_recordings
from tests.benchmarks import digests
from tests.effort import quick_and_long
from tests.helpers import add, code
from tests.shared import shared_file


def digest(vault, size=6_000, **where):
    text = read_transcript(vault, **where or {"recording_id": "r"}, digest=True, page_chars=size)
    assert len(text) <= size
    return parse.read_transcript(text)


def made_up(chance, count):
    return " ".join("".join(chance.choices("bcdfgaeiou", k=6)) for _ in range(count)).capitalize()


@pytest.mark.parametrize("size", [300, 1_000, 6_000])
def test_it_has_sentences_word_for_word_and_in_order(vault, size):
    lines = [line for each in generate_recordings(900) for line in each.lines]
    add(vault, "r", *(f"{a.text} {b.text}" for a, b in zip(lines[::2], lines[1::2], strict=True)))
    hemory.forget(vault, containing=lines[5].text)
    whole = parse.read_transcript(read_transcript(vault, recording_id="r", page_chars=10**6))
    page, by_number = digest(vault, size), {line.number: line for line in whole.lines}
    assert (page.digest, whole.digest, page.size, page.more) == (True, False, whole.size, False)
    assert [line.number for line in page.lines] == sorted(line.number for line in page.lines) != []
    for row in page.lines:
        line = by_number[row.number]
        assert (row.text in line.text, row.clock, row.label) == (True, line.clock, line.label)


def test_a_short_one_is_given_whole(vault):
    said = ["Hi. Dr. Lee is here.", "Yeah.", "明天买茶叶。好吗？"]
    add(vault, "r", *said)
    assert [line.text for line in digest(vault).lines] == said
    add(vault, "empty")
    assert digest(vault, recording_id="empty").note == "nothing was said"


def test_no_part_is_left_out_however_dull(vault):
    chance = Random(1)
    dull = [f"Yes, the kettle number {number % 7} boiled." for number in range(300)]
    lively = [f"{made_up(chance, 9)}." for _ in range(300)]
    add(vault, "r", *lively, *dull, *lively)
    assert {(line.number - 1) // 150 for line in digest(vault).lines} == set(range(6))


def test_what_was_much_discussed_and_stands_by_itself_comes_before_small_talk(vault):
    chatter = ["Yeah, okay, I mean, you know, right.", "Um, the warehouse.", "Lease, lease?"] * 99
    point = "The warehouse lease ends in March."
    add(vault, "r", *chatter, "And the warehouse lease ends in March.", point, *chatter)
    assert point in [line.text for line in digest(vault, 400).lines]


@quick_and_long("turns", 6, 400)
def test_a_chat_has_its_requests_and_how_they_ended(vault, turns):
    chance, messages = Random(2), [{"role": "system", "content": "Secret prompt."}]
    for turn in range(turns):
        call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "noise " * 99}}
        ending = f"Certainly!\n```\nnoise()\n```\nFault {turn} is mended in the parser. "
        messages += [
            {"role": "user", "content": f"Mend fault {turn}."},
            {"role": "assistant", "content": [{"type": "text", "text": made_up(chance, 30)}, call]},
            {"role": "tool", "content": "noise " * 999},
            {"role": "assistant", "content": ending + made_up(chance, 200)},
        ]
    vault.conversations.save("c", messages)
    said = " ".join(line.text for line in digest(vault, 3_000, conversation_id="c").lines)
    asked = [turn for turn in range(turns) if f"Mend fault {turn}." in said]
    asked = [turn for turn in asked if f"Fault {turn} is mended" in said]
    assert (asked[0], asked[-1], len(asked) >= 6) == (0, turns - 1, True)
    assert not {"noise", "Secret", "Certainly!"} & set(said.split())


def test_credentials_stay_hidden(vault):
    key = "sk-ant-api03-" + "Xy7Qw2Lm9Zb4" * 4
    vault.conversations.save("c", [{"role": "user", "content": f"Use {key} now."}])
    assert digest(vault, conversation_id="c").lines[0].text.startswith("Use [redacted")


@pytest.mark.parametrize("more", [{"at": 2}, {"before": 1}, {"roles": ["user"]}, {"digest": "yes"}])
def test_it_goes_with_no_place(vault, more):
    add(vault, "r", "a", "b")
    assert (
        code(read_transcript(vault, recording_id="r", **{"digest": True} | more))
        == "invalid_arguments"
    )


def test_one_page_has_half_of_what_people_wrote_about_a_meeting():
    assert digests.coverage(shared_file("questions/digests.jsonl.gz")) >= digests.TARGET
