"""Summing up what each voice said, so that the lists need not read its lines.

For each voice in each recording and period, a row of `talk` counts the lines, and rows of `samples`
have the three longest, or a few more after an edit. A question about a window takes the rows that
lie wholly inside it as they are. Only where the window's start or end cuts through a row are lines
read, and those are called the edge lines. Both databases keep these tables, and the conditions here
suit either.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest
from operator import itemgetter

from attrs import evolve

from hemory._backends.blocks import by_period, period_of, period_range, period_start
from hemory._storage.lines import SAMPLE_SIZE, Selection, StoredLine, key_at_time, longest_first
from hemory._storage.protocols import NO_LIMIT, VaultReader

LONGEST = f"ORDER BY length DESC, spoken_ms, recording, position LIMIT {SAMPLE_SIZE}"
# Up to this many periods, about a week, it is quicker to read all of their samples than to go
# down a voice's by length until three lie in the window.
FEW_PERIODS = 36
ERA_BITS = 7  # lines are counted for each period, and for each era of 128 periods

_MOST_SAMPLES, _NEAR = 8, 100  # lines

Talk = tuple[int, int, int, int, int, int]  # voice, period, recording, lines, first and last time


def summarize(lines: Iterable[StoredLine]) -> tuple[list[Talk], list[tuple[int, StoredLine]]]:
    """Give the rows of `talk` for some lines, and their samples, each with its period."""
    spoken = defaultdict(list)
    for period, run in by_period(lines):
        for line in run:
            spoken[line[5], period, line[1]].append(line)
    talk, samples = list[Talk](), list[tuple[int, StoredLine]]()
    for (voice, period, recording), said in spoken.items():
        if voice is not None:
            talk.append((voice, period, recording, len(said), said[0][0], said[-1][0]))
            # The sort is stable, so of two that are equally long the earlier comes first.
            lengths = list(map(len, map(itemgetter(6), said)))
            longest = sorted(range(len(said)), key=lengths.__getitem__, reverse=True)
            samples += [(period, said[at]) for at in longest[:SAMPLE_SIZE]]
    return talk, samples


def summaries_after(
    reader: VaultReader,
    voice: int,
    talk: Sequence[Talk],
    samples: Sequence[StoredLine],
    old: StoredLine,
    new: StoredLine,
) -> tuple[list[Talk], list[StoredLine]]:
    """Bring a voice's summaries in one recording up to date, now that a line has been replaced.

    Its other lines of that period are read only if the summaries and the nearest lines cannot tell.
    """
    period, ms = period_of(old.spoken_ms), old.spoken_ms
    start, stop = (key_at_time(period_start(each)) for each in (period, period + 1))
    there = Selection(start, stop, old.recording)
    *_, count, first, last = next((t for t in talk if t[1] == period), (0, 0, 0, 0, ms, ms))
    best = sorted(there.among(samples), key=longest_first)
    # The samples stay the longest lines only if no line that they lack could beat the new one.
    may_join = len(best) == count or longest_first(new) <= longest_first(best[-1])
    best = [line for line in best if line != old] + [new] * (new.voice == voice and may_join)
    count += (new.voice == voice) - (old.voice == voice)

    def nearest(side: Selection, reverse: bool) -> int | None:
        lines = reader.scan(side, [], reverse, _NEAR)
        return next((line.spoken_ms for line in lines if line.voice == voice), None)

    ends: list[int | None] = [min(first, ms), max(last, ms)]
    if new.voice != voice and count and ms == first:
        ends[0] = nearest(evolve(there, start=key_at_time(ms)), False)
    if new.voice != voice and count and ms == last:
        ends[1] = nearest(evolve(there, stop=key_at_time(ms + 1)), True)
    if ends[0] is None or ends[1] is None or len(best) < min(count, SAMPLE_SIZE):
        lines = reader.scan(evolve(there, voices=frozenset([voice])), [], False, NO_LIMIT)
        rows, longest = summarize(lines)
        best = [line for _, line in longest]
    else:
        rows = [(voice, period, old.recording, count, ends[0], ends[1])] * bool(count)
    return (
        [*(row for row in talk if row[1] != period), *rows],
        [
            *(ln for ln in samples if period_of(ln.spoken_ms) != period),
            *nsmallest(_MOST_SAMPLES, best, longest_first),
        ],
    )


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
