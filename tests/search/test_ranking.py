"""What a page shows of chats, what it says that it lacks, and where paging ends."""

import pytest

from hemory import Line, append_lines, find_passages, forget, save_summary, set_owner
from tests.helpers import add
from tests.search.asking import FILLER, found, ids, said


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


def tool_use(text):
    call = {"type": "tool_use", "id": "1", "name": "Read", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": text}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


@pytest.mark.parametrize(
    ("question", "usual", "rare"),
    [
        ("Did we ship the order to Tuvalu?", "We ship the order today.", "Rates for Tuvalu"),
        ("load_user_file", "Why is loadUserFile slow?", "def load_user_file():"),
    ],
)
def test_what_the_question_turns_on_is_shown_even_from_a_tools_output(vault, question, usual, rare):
    vault.conversations.save("tool", tool_use(rare))
    for n in range(120):
        vault.conversations.save(f"c{n}", [{"role": "user", "content": f"{usual} " * 8}])
        add(vault, f"r{n}", "Something else.", "And more of that.")
    assert rare in said(vault, question, page_chars=2_000)


def test_a_request_comes_with_the_reply_that_ends_its_turn(vault):
    messages = [
        {"role": "user", "content": "The backup hangs."},
        {"role": "assistant", "content": "Let me look."},
        *tool_use("one") * 3,
        {"role": "assistant", "content": "A stale lock did it."},
        {"role": "user", "content": "Now the menu."},
        *tool_use("two"),
        {"role": "assistant", "content": "It is blue."},
    ]
    vault.conversations.save("c", messages, times=[f"2026-06-05T09:{n:02}Z" for n in range(13)])
    assert said(vault, "backup hangs") == [
        "The backup hangs.",
        "Let me look.",
        "A stale lock did it.",
    ]
    assert "stale" not in find_passages(vault, "backup hangs", roles=["user"])
    assert "stale" not in find_passages(vault, "backup hangs", ended_at="2026-06-05T09:05Z")
    forget(vault, containing="stale lock")
    assert "blue" not in find_passages(vault, "backup hangs")


def test_i_favours_only_those_of_the_owners_lines_that_match(vault):
    turns = [("me", "Go on."), ("bo", "The roof leaks " + "and so on " * 20), *[("cy", "Hm.")] * 3]
    add(vault, "r", *turns * 30, names={"me": "Ana"})
    set_owner(vault, "Ana")
    theirs, mine = (said(vault, f"What do {who} know about the roof?") for who in ("we", "I"))
    assert mine == theirs


def test_a_meeting_that_is_named_by_who_and_when_comes_before_a_strangers_word(vault):
    names = {"a": "Ana", "b": "Bo"}
    add(
        vault,
        "may",
        ("a", "When?"),
        ("b", "I will post it today."),
        names=names,
        started_at="2026-05-12T09:00Z",
    )
    add(
        vault,
        "april",
        ("a", "Where?"),
        ("b", "I will bring it."),
        names=names,
        started_at="2026-04-12T09:00Z",
    )
    for n in range(30):
        add(vault, f"r{n}", *FILLER, "They agreed to it.")
    assert ids(vault, "What did Ana and Bo agree in May 2026?")[:2] == ["may", "r29"]


def test_a_summary_with_the_quotation_stands_in_only_for_its_own_lines(vault):
    add(vault, "r", "We talked.", *FILLER[:20], "A supply of tea.")
    save_summary(vault, "On the supply chain.", recording_id="r", first=1, last=1)
    assert said(vault, '"supply chain"') == ["We talked."]


def test_a_match_inside_a_turn_joins_the_passage_of_its_request_and_reply(vault):
    steps = [*tool_use("one"), *tool_use("two"), *tool_use("kiwi")]
    reply = {"role": "assistant", "content": "Done."}
    vault.conversations.save("c", [{"role": "user", "content": "kiwi"}, *steps, reply])
    (passage,) = found(vault, "kiwi").passages
    assert {0, 6, 7} <= {line.number for line in passage.lines}
