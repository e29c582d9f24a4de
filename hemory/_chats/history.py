"""Working out what is new in a history, given the messages that are stored already.

Recording an agent's run asks this. It passes two lists of messages as JSON text, in a form in which
equal messages are equal strings.

An agent's history has no ids, and its framework keeps editing it: a clock in the system prompt
moves on, old turns are dropped or summarised, and old tool results are cleared. Yet "yes" may truly
be said twice, so a message is not old just because it has been seen before.

`not_yet_stored` therefore first finds the point up to which the history retells what is stored.
Everything after that point is new. Before it, only a message that has never been stored is new,
such as a summary, and not even that if it is a cleared copy of a tool's call or result.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hemory._chats.messages import decode_message, objects_in


def _shared_opening(stored: Sequence[str], given: Sequence[str]) -> int:
    """Count the messages with which both histories begin."""
    for index, (ours, theirs) in enumerate(zip(stored, given, strict=False)):
        if ours != theirs:
            return index
    return min(len(stored), len(given))


def not_yet_stored(stored: Sequence[str], given: Sequence[str]) -> list[int]:
    """Give the indexes of the messages of an agent's history that have not been recorded."""
    left_out = set(stored).difference(given)
    calls = {block for body in left_out for block in _tool_blocks(body)}
    unseen = set(given).difference(stored)
    cleared = {body for body in unseen if (blocks := _tool_blocks(body)) and blocks <= calls}

    turns = [index for index, body in enumerate(given) if not is_instruction(body)]
    stored_turns = [body for body in stored if not is_instruction(body)]
    retold = _retold(stored_turns, [given[index] for index in turns], unseen - cleared)
    after_retelling, unused = set(turns[retold:]), Counter(stored)
    new = []
    for index, body in enumerate(given):
        unused[body] -= 1
        if index in after_retelling or (unused[body] < 0 and body not in cleared):
            new.append(index)
    return new


def is_instruction(body: str) -> bool:
    """Whether it is a system prompt or the like, which has no fixed place among the turns."""
    return body.startswith(('{"role":"system"', '{"role":"developer"'))


def _tool_blocks(body: str) -> set[tuple[str, str]]:
    """The type and the call's id of each tool call and tool result in a message."""
    if '"type":"tool_' not in body or not isinstance(message := decode_message(body), dict):
        return set()
    blocks = (each for each in objects_in(message.get("content")) if each.get("type") != "text")
    return {
        (str(each.get("type")), str(each.get("tool_use_id", each.get("id")))) for each in blocks
    }


def _retold(stored: Sequence[str], given: Sequence[str], novel: set[str]) -> int:
    """Count the turns at the start of `given` that go over what is stored, edited or not."""
    anchors = _anchors(stored, given)
    # Compare just the turns that both have, less the ones that are out of order. A summary is
    # such a one: it stands first in the history, but was stored when it appeared.
    shared = set(stored).intersection(given).difference(anchors.out_of_order)
    ours = [body for body in stored if body in shared]
    places = [index for index, body in enumerate(given) if body in shared]
    theirs = [given[index] for index in places]

    matched = max(_shared_opening(ours, theirs), _overlap(ours, theirs))
    if anchors.in_order:
        here, there = ours.index(anchors.in_order[-1]), theirs.index(anchors.in_order[-1])
        matched = max(matched, there + _shared_opening(ours[here:], theirs[there:]))

    # A familiar turn right after a novel one was said again. The exception is the reply to the very
    # first turn of a longer history, since that first turn may just have a clock in it.
    first_doubtful = 2 if len(given) > 2 else 1
    while (
        matched
        and places[matched - 1] >= first_doubtful
        and given[places[matched - 1] - 1] in novel
    ):
        matched -= 1
    # A history that retells the past begins at its first turn or reaches its last. A turn or two
    # that do neither, such as a "Yes" that was also said an hour ago, are new.
    if matched < 3 and set(theirs[:matched]).isdisjoint([*stored[:1], *stored[-1:]]):
        return 0
    return places[matched - 1] + 1


class _Anchors(NamedTuple):
    """The turns that each history has exactly once, so that there is no doubt which they are."""

    in_order: list[str]  # as many of them as come in the same order in both
    out_of_order: set[str]


def _anchors(stored: Sequence[str], given: Sequence[str]) -> _Anchors:
    times_stored, times_given = Counter(stored), Counter(given)
    unique = [body for body in given if times_stored[body] == times_given[body] == 1]
    place = {body: index for index, body in enumerate(stored)}
    # This is the usual search for a longest increasing subsequence. `ends[n]` is the turn with the
    # lowest place that ends a chain of n + 1 turns.
    ends: list[str] = []
    before: dict[str, str | None] = {}
    for body in unique:
        length = bisect_left(ends, place[body], key=place.__getitem__)
        before[body] = ends[length - 1] if length else None
        ends[length : length + 1] = [body]
    chain: list[str] = []
    link = ends[-1] if ends else None
    while link is not None:
        chain.append(link)
        link = before[link]
    return _Anchors(chain[::-1], set(unique).difference(chain))


def _overlap(stored: Sequence[str], given: Sequence[str]) -> int:
    """Find the longest run with which `stored` ends and `given` begins."""
    for length in range(min(len(stored), len(given)), 0, -1):
        ends_match = stored[-length] == given[0] and stored[-1] == given[length - 1]
        if ends_match and stored[-length:] == given[:length]:
            return length
    return 0
