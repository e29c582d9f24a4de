"""Finding keywords in many lines at once."""

from collections.abc import Sequence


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
