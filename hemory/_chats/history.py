"""Working out what is new in a history, given the messages that are stored already.

Saving a conversation, importing its file again and recording an agent's run all ask this. Each
passes two lists of messages as JSON text, in a form in which equal messages are equal strings.
"""

from collections.abc import Sequence
from typing import Literal

Relation = Literal["same", "shorter", "longer", "different"]


def shared_opening(stored: Sequence[str], given: Sequence[str]) -> int:
    """Count the messages with which both histories begin."""
    for index, (ours, theirs) in enumerate(zip(stored, given, strict=False)):
        if ours != theirs:
            return index
    return min(len(stored), len(given))


def relation(stored: Sequence[str], given: Sequence[str]) -> Relation:
    """Say whether `given` is the stored history, its beginning, its continuation, or neither."""
    if shared_opening(stored, given) < min(len(stored), len(given)):
        return "different"
    if len(given) == len(stored):
        return "same"
    return "longer" if len(given) > len(stored) else "shorter"


def not_yet_stored(stored: Sequence[str], given: Sequence[str]) -> Sequence[str]:
    """Pick out the messages of an agent's history that have not been recorded.

    A framework may trim the middle of its history, or go back and take another turn. So after the
    shared opening, the rest of `given` may pick up anywhere in the rest of `stored`.
    """
    opening = shared_opening(stored, given)
    rest = given[opening:]
    for start in range(opening, len(stored) if rest else 0):
        if stored[start] == rest[0] and relation(stored[start:], rest) != "different":
            return rest[len(stored) - start :]
    return rest
