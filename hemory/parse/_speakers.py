"""The parsers of `suggest_speakers` and `undo_speaker_change`, with their records."""

import json
from typing import Any, Literal

from attrs import frozen

from hemory.parse._parsers import manage_speaker
from hemory.parse._records import Outcome
from hemory.parse._rows import matched, paging_of, split_page


@frozen(kw_only=True)
class Suggestion:
    """Two voices or people that seem to be one.

    Attributes:
        kind: `label` for a voice and a person, `merge` for two people, or `name` for two voices.
        evidence: A sentence that says who they are, and how they are alike.
        calls: The name and the arguments of each call that would settle it. For `name` there are
            two: fill in the first's `new_speaker_name`, and the second's `speaker_id`.
    """

    kind: Literal["label", "merge", "name"]
    evidence: str
    calls: list[tuple[str, dict[str, Any]]]


@frozen(kw_only=True)
class SuggestionsPage:
    """A page of `suggest_speakers`.

    Attributes:
        more: Whether another page follows.
        cursor: What to pass as `after` to get it, or None.
        suggestions: The suggestions, surest first.
    """

    more: bool
    cursor: str | None
    suggestions: list[Suggestion]


def suggest_speakers(text: str) -> SuggestionsPage:
    """Parse the answer of `hemory.suggest_speakers`.

    Args:
        text: What the tool returned.

    Returns:
        The page, with a record for each suggestion.

    Raises:
        ToolError: The text is an error.
        InvalidInputError: The text is not an answer of that tool.
    """
    header, rows = split_page(text, r"suggestions=\d+")
    return SuggestionsPage(**paging_of(header), suggestions=list(map(_suggestion, rows)))


def undo_speaker_change(text: str) -> Outcome:
    """Parse the answer of `hemory.undo_speaker_change`.

    Args:
        text: What the tool returned.

    Returns:
        Its status and message. An error is an outcome too, and is not raised.

    Raises:
        InvalidInputError: The text is not an answer of that tool.
    """
    return manage_speaker(text)


def _suggestion(row: str) -> Suggestion:
    fields: Any = matched(r"(label|merge|name)\t([^\t]+)\t(\w+ \{.*\})", row).groups()
    calls = (call.split(" ", 1) for call in fields[2].split("\t"))
    return Suggestion(
        kind=fields[0],
        evidence=fields[1],
        calls=[(tool, json.loads(given)) for tool, given in calls],
    )
