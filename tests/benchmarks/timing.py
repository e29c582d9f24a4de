import time
from statistics import median
from typing import NamedTuple

TARGET_LINES = 1_000_000  # the targets are for this size and up


class Row(NamedTuple):
    work: str
    target: str
    result: str
    missed: bool = False

    def shown(self, lines=TARGET_LINES):
        return self.result + " **missed**" * (self.missed and lines >= TARGET_LINES)


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def typical(work, between=lambda: None):
    """The median seconds of 3 to 15 runs, after one that warms the caches."""
    runs = []
    while len(runs) < 4 or (len(runs) < 16 and sum(runs) < 1):
        runs.append(timed(work))
        between()
    return median(runs[1:])


def milliseconds(seconds):
    return f"{seconds * 1000:.2g} ms" if seconds < 0.01 else f"{seconds * 1000:,.0f} ms"


def against(work, peer_name, times_faster, ours, peer, show=milliseconds):
    """Our time, and how many times faster than the peer that is."""
    target = f"{times_faster}× {peer_name}"
    if peer is None:
        return Row(work, target, f"{show(ours)} (no {peer_name})")
    ratio = peer / ours
    return Row(
        work, target, f"{show(ours)}, {ratio:.{1 if ratio < 10 else 0}f}×", ratio < times_faster
    )


def times_as_long(work, most, ours, usual, usual_name="without"):
    ratio = ours / usual
    result = f"{milliseconds(ours)}, {ratio:.1f}× as long"
    return Row(work, f"≤ {most}× {usual_name}", result, ratio > most)
