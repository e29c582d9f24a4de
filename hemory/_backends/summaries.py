"""Summing up what each voice said, so that the lists need not read its lines.

For each voice in each recording and period, a row of `talk` counts the lines, and rows of `samples`
have the three longest. A question about a window takes the rows that lie wholly inside it as they
are. Only where the window's start or end cuts through a row are lines read, and those are called
the edge lines. Both databases keep these tables, and the conditions here suit either.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest

from hemory._backends.blocks import period_range
from hemory._storage.lines import SAMPLE_SIZE, Selection, StoredLine, key_at_time

LONGEST = f"ORDER BY length DESC, spoken_ms, recording, position LIMIT {SAMPLE_SIZE}"
# Up to this many periods, about a week, it is quicker to read all of their samples than to go
# down a voice's by length until three lie in the window.
FEW_PERIODS = 36
ERA_BITS = 7  # lines are counted for each period, and for each era of 128 periods

Row = tuple[int, ...]
Placed = tuple[int, Sequence[StoredLine]]  # a block's id, and its lines


def summarize(period: int, blocks: Iterable[Placed]) -> tuple[list[Row], list[Row]]:
    """The rows of `talk` and of `samples` for the blocks of one period."""
    spoken = defaultdict(list)
    for block, lines in blocks:
        for ms, recording, position, _, _, voice, text in lines:
            if voice is not None:
                spoken[voice, recording].append((-len(text), ms, position, block))
    talk: list[Row] = []
    samples: list[Row] = []
    for (voice, recording), said in spoken.items():
        times = [ms for _, ms, _, _ in said]
        talk.append((voice, period, recording, len(said), min(times), max(times)))
        samples.extend(
            (voice, period, recording, position, -minus_length, ms, block)
            for minus_length, ms, position, block in nsmallest(SAMPLE_SIZE, said)
        )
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
