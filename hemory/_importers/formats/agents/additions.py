"""Telling what a program has added to a message from what the user typed.

Programs wrap their additions in tags, and users who work on such programs type those tags too. An
addition stands on lines of its own. A tag inside a sentence, or inside a block of code, was typed.
"""

import re
from itertools import pairwise

_SENTENCE_GOES_ON = re.compile("`| [a-z]")


def without_elements(text: str, *tags: str) -> str:
    """Take out each `<tag>…</tag>` that a program added."""
    for tag in tags if "</" in text else ():
        text, _ = parted(text, tag)
    return text


def parted(text: str, tag: str) -> tuple[str, list[str]]:
    """Give the text without the added elements of one tag, and what was in each of them."""
    pieces, kept, inside = text.split(closing := f"</{tag}>"), list[str](), []
    fences = 0
    for piece, following in pairwise(pieces):
        start = max(piece.rfind(f"<{tag}>"), piece.rfind(f"<{tag} "))
        before, content = piece[:start], piece[start:].partition(">")[2]
        stands_apart = not before.rpartition("\n")[2].strip() or content.startswith("\n")
        is_in_code = (fences + before.count("```")) % 2
        if (
            start >= 0
            and stands_apart
            and not is_in_code
            and not _SENTENCE_GOES_ON.match(following)
        ):
            kept.append(before)
            inside.append(content.strip())
        else:
            kept.append(piece + closing)
        fences += kept[-1].count("```")
    return ("".join([*kept, pieces[-1]]).strip() if inside else text), inside


def inside_of(text: str, tag: str) -> str:
    """Give what is between a tag's first opening and its last closing, as it may hold the tag."""
    return (
        text.partition(">" if text.startswith(f"<{tag} ") else f"<{tag}>")[2]
        .rpartition(f"</{tag}>")[0]
        .strip()
    )
