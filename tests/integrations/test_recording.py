"""record(): each message is stored once, however the framework edits its history."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemory import InvalidInputError, MemoryVault, message_text
from hemory.integrations import anthropic, gemini, openai
from tests.effort import quick_and_long


@pytest.mark.parametrize(
    ("histories", "stored"),
    [
        (["ab", "abcd", "abcd", "ab"], "abcd"),
        (["abc", "bcd"], "abcd"),  # trimmed at the front
        (["xabab", "babc"], "xababc"),  # trimmed amid messages that repeat
        (["aab", "acbb"], "aabcbb"),  # the ends overlap, but not what is between them
        (["sabc", "sbcd", "scd"], "sabcd"),  # trimmed after the system prompt
        (["abc", "abX", "abXY", "abXY"], "abcXY"),  # an edit loses nothing
        (["ab", "abab"], "abab"),  # said again
        (["ab", "cd"], "abcd"),  # only the new messages
        (["ay", "by", "cy"], "aybycy"),  # only the new ones, with the same reply
        (["aybcd", "ye"], "aybcdye"),
        (["abcy", "abXy", "abXy"], "abcyXy"),  # another question gets the old reply
        (["abcde", "aXcdef", "aXcdefg"], "abcdeXfg"),  # an early message is edited
        (["abc", "aX", "aY", "aXZ"], "abcXYZ"),  # back to an earlier branch
        (["ab", "Abcd", "Bbcdef"], "abAcdBef"),  # a clock in the first message
    ],
)
def test_recording_adds_only_what_is_new(vault, histories, stored):
    for history in histories:
        openai.record(vault, "c", [{"role": "user", "content": letter} for letter in history])
    assert "".join(m["content"][0]["text"] for m in vault.conversations.get("c")) == stored


def conversation(turns):
    """Many messages are said again and again, word for word."""
    for number in range(turns):
        call = {"id": f"c{number}", "function": {"name": "look", "arguments": "{}"}}
        yield [
            {"role": "user", "content": f"Question {number}?" if number % 3 != 1 else "Go on."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": f"Result {number % 2}."},
            {"role": "assistant", "content": "Done."},
        ]


def cleared(history):
    old = (m | {"content": "[cleared]"} if m["role"] == "tool" else m for m in history[:-8])
    return [*old, *history[-8:]]


def summarised(role, every):
    def edit(history):
        cut = max(0, (len(history) - 6) // every * every)
        return [{"role": role, "content": f"Extra: summary of {cut}."}] * bool(cut) + history[cut:]

    return edit


def clocked(history):
    return [{"role": "system", "content": f"Extra: minute {len(history)}."}, *history]


EDITS = {
    "whole": lambda history: history,
    "clock": clocked,
    "window": lambda history: history[-10:],
    "only the new": lambda history: history[-4:],
    "pinned opening": lambda history: history[:1] + history[1:][-9:],
    "cleared results": cleared,
    "no old tool use": lambda h: (
        [m for m in h[:-8] if m.get("content", "Result")[:6] != "Result"] + h[-8:]
    ),
    "summary as system": summarised("system", 4),
    "summary as user": summarised("user", 4),
    "rare summary as user": summarised("user", 24),
    "all at once": lambda history: clocked(summarised("user", 24)(cleared(history))),
}


@pytest.mark.parametrize("edit", EDITS)
@quick_and_long("turns", 15, 60)
def test_what_was_said_is_stored_as_often_as_it_was_said(vault, edit, turns):
    history = []
    for turn in conversation(turns):
        history += turn
        openai.record(vault, "c", EDITS[edit](history))
        assert openai.record(vault, "c", EDITS[edit](history)) == 0
    openai.record(vault, "whole", history)
    stored = vault.conversations.get("c")
    extras = [message_text(m) for m in stored if message_text(m).startswith("Extra")]
    said = [m for m in stored if not message_text(m).startswith("Extra")]
    assert said == vault.conversations.get("whole")
    assert len(extras) == len(set(extras))


@given(st.lists(st.text("ab", min_size=1, max_size=3), max_size=8))
def test_a_history_that_only_grows_is_stored_as_it_is(additions):
    vault, history = MemoryVault(), []
    for letters in additions:
        history += [{"role": "user", "content": letter} for letter in letters]
        assert openai.record(vault, "c", clocked(history)) == len(letters) + 1


def test_a_branch_far_from_both_ends_of_a_long_chat_is_known_again(vault):
    def say(*contents):
        return openai.record(vault, "c", [{"role": "user", "content": each} for each in contents])

    for branch in range(150):
        say("Start.", f"Try {branch}.", f"More of {branch}.")
    assert say("Start.", "Try 70.", "More of 70.", "And on.") == 1


@pytest.mark.parametrize("module", [openai, anthropic, gemini])
def test_what_cannot_be_read_is_refused_by_its_index_and_nothing_is_stored(vault, module):
    deep = "a"
    for _ in range(2000):
        deep = {"type": "tool_result", "content": [deep]}
    fine = {"role": "user", "content": "a", "parts": ["a"]}
    call = {"function_call": {"name": "f", "args": deep}}
    for bad in (
        {"role": "user", "content": [deep], "parts": [call]},
        {"parts": 7, "tool_calls": 7},
    ):
        with pytest.raises(InvalidInputError, match=r"message \d"):
            module.record(vault, "c", [fine, bad])
    assert vault.conversations.list() == []
