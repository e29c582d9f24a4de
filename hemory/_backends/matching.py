"""Finding keywords in many lines at once, at the speed of `bytes.find`."""

from collections.abc import Iterator, Sequence


def matching_indexes(folded_lines: bytes, needles: Sequence[bytes]) -> list[int]:
    """Which lines of a text, folded and joined by line breaks, hold any needle."""
    return sorted({index for needle in needles for index in _lines_holding(folded_lines, needle)})


def _lines_holding(text: bytes, needle: bytes) -> Iterator[int]:
    index = line_start = 0
    while (found := text.find(needle, line_start)) >= 0:
        index += text.count(b"\n", line_start, found)
        yield index
        line_start = text.find(b"\n", found) + 1
        if not line_start:
            return
        index += 1
