"""Summing up what each voice said, so that the lists need not read its lines.

For each voice in each recording and period, a row of `talk` counts the lines, and rows of `samples`
have the three longest. A question about a window takes the rows that lie wholly inside it as they
are. Only where the window's start or end cuts through a row are lines read, and those are called
the edge lines. Both databases keep these tables, and the conditions here suit either.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import nsmallest

from hemory._backends.blocks import period_of, period_range
from hemory._storage.lines import SAMPLE_SIZE, Selection, StoredLine, key_at_time, longest_first

LONGEST = f"ORDER BY length DESC, spoken_ms, recording, position LIMIT {SAMPLE_SIZE}"
# Up to this many periods, about a week, it is quicker to read all of their samples than to go
# down a voice's by length until three lie in the window.
FEW_PERIODS = 36
ERA_BITS = 7  # lines are counted for each period, and for each era of 128 periods

Talk = tuple[int, int, int, int, int, int]  # voice, period, recording, lines, first and last time


def summarize(lines: Iterable[StoredLine]) -> tuple[list[Talk], list[tuple[int, StoredLine]]]:
    """Give the rows of `talk` for some lines, and their samples, each with its period."""
    spoken = defaultdict(list)
    for line in lines:
        if line.voice is not None:
            spoken[line.voice, period_of(line.spoken_ms), line.recording].append(line)
    talk = [(*key, len(said), min(said)[0], max(said)[0]) for key, said in spoken.items()]
    samples = [
        (period, line)
        for (_, period, _), said in spoken.items()
        for line in nsmallest(SAMPLE_SIZE, said, longest_first)
    ]
    return talk, samples


def buckets_of(period: int) -> Iterator[tuple[int, int]]:
    """The `(level, bucket)` of the rows that count a period's lines."""
    return ((level, period >> level) for level in (ERA_BITS, 0))


def periods(selection: Selection) -> str:
    return "period BETWEEN {:d} AND {:d}".format(*period_range(selection))


def inside(selection: Selection, first_column: str, last_column: str) -> str:
    """Write the condition that a row's times lie wholly inside the selection.

    A key can fall between two lines of one instant, and that instant then counts as outside.
    """
    start_ms = selection.start[0]
    if selection.start > key_at_time(start_ms):
        start_ms += 1
    return f"{first_column} >= {start_ms:d} AND {last_column} < {selection.stop[0]:d}"
