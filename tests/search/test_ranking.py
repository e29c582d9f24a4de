"""What a page shows of chats, what it says that it lacks, and where paging ends."""

import pytest

from hemory import Line, append_lines, find_passages, forget
from tests.helpers import add
from tests.search.asking import FILLER, found, said


def test_a_fact_deep_in_a_long_reply_is_shown_without_the_rest(vault):
    steps = [f"Step {n}: tune the cache and measure the cache again." for n in range(200)]
    steps[120] = "The cache listens on port 6380."
    vault.conversations.save("c", [{"role": "assistant", "content": "\n".join(steps)}])
    (line,) = found(vault, "Which port does the cache use?").passages[0].lines
    assert "The cache listens on port 6380." in line.text
    assert line.cut
    assert len(line.text) < 1_100


def test_the_newest_passage_that_matches_nearly_as_well_is_on_the_first_page(vault):
    def say(day, text):
        message = {"role": "user", "content": f"{text} {'So it goes. ' * 20}"}
        vault.conversations.save(f"{day}", [message], times=[f"2026-03-{day:02}T09:00Z"])

    say(28, "By now, after a long and rather busy month, I have merged 165 commits.")
    for day in range(1, 28):
        say(day, "I merged 150 commits.")
    assert "165" in find_passages(vault, "How many commits were merged?", page_chars=1_500)


def test_a_note_tells_words_that_were_never_said_from_those_that_the_page_lacks(vault):
    add(vault, "office", "The office party is cancelled.")
    add(vault, "other", "Bring a cake.")
    page = find_passages(vault, "Christmas party cake", recording_id="office")
    assert page.endswith("# note: never said: Christmas; not on this page: cake")
    assert "# note" not in find_passages(vault, "office party")
    assert find_passages(vault, "Christmas").endswith("never said: Christmas")


def test_paging_ends_where_the_matches_become_much_weaker(vault):
    add(vault, "both", "The kiwi budget is fixed.")
    for number in range(80):
        add(vault, f"r{number}", f"The budget of team {number} " + "and so on " * 20)
    assert not found(vault, "kiwi budget").more
    assert found(vault, "budget").more


def test_a_short_answer_comes_with_its_question(vault):
    asked, answer = "Will they renew the lease for the warehouse?", "I don't think so, Priya."
    add(
        vault,
        "r",
        *FILLER,
        ("a", asked + " So?" * 30),
        ("b", answer),
        ("a", "Priya left."),
        *FILLER,
    )
    lines = said(vault, "don't think so, Priya", page_chars=500)
    assert lines[lines.index(answer) - 1].startswith(asked)


@pytest.mark.parametrize("change", ["append", "forget"])
def test_a_change_between_pages_repeats_and_skips_nothing(vault, change):
    kiwis = [f"kiwi {n} " + "so " * 20 + "end" for n in range(120)]
    add(vault, "r", *kiwis, "A secret.")
    seen, page = [], None
    while not page or page.more:
        page = found(vault, "kiwi", after=page and page.cursor, page_chars=1_500)
        seen += [line.text for each in page.passages for line in each.lines]
        if change == "append":
            append_lines(vault, "r", [Line(1_000 + len(seen), None, "s1", "kiwi kiwi kiwi")])
        else:
            forget(vault, containing="secret")
    assert sorted(each for each in seen if "kiwi" in each) == sorted(kiwis)
