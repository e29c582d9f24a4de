"""Finding keywords in many lines at once, and the trigrams by which an index rules lines out."""

from collections.abc import Sequence

_MOST_TRIGRAMS = 32  # of a long keyword; more would cost more than they rule out


def matching_indexes(folded_lines: bytes, needles: Sequence[bytes]) -> list[int]:
    """Which lines of a text, folded and joined by line breaks, hold any needle."""
    indexes = []
    for needle in needles:
        index = line_start = 0
        while (found := folded_lines.find(needle, line_start)) >= 0:
            index += folded_lines.count(b"\n", line_start, found)
            indexes.append(index)
            index += 1
            line_start = folded_lines.find(b"\n", found) + 1 or len(folded_lines)
    return indexes if len(needles) == 1 else sorted(set(indexes))


def distinct_words(text: bytes) -> bytes:
    """Give each word once. With two spaces around each, their order changes no trigram."""
    return b"  ".join([b"", *set(text.split()), b""])


def trigrams_of(needle: str) -> list[str]:
    """Choose trigrams that the `distinct_words` of any text with this keyword have.

    The keyword is given as its UTF-8 bytes, read as Latin-1. One that is too short has none.
    """
    within_words = (needle[i : i + 3] for i in range(len(needle) - 2) if needle[i + 1] != " ")
    trigrams = list(dict.fromkeys(within_words))
    return trigrams[:: 1 + max(0, len(trigrams) - 1) // _MOST_TRIGRAMS]
