"""Counting and sampling what voices said, from the tables that `voice_summaries` keeps."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from heapq import nsmallest
from sqlite3 import Connection

from hemory._backends.blocks import id_range, period_range
from hemory._backends.sqlite.block_reads import (
    blocks_by_extent,
    listed,
)
from hemory._backends.summaries import FEW_PERIODS, LONGEST, inside, periods
from hemory._storage.lines import (
    AFTER_ALL,
    BEFORE_ALL,
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    longest_first,
)
from hemory._storage.protocols import VaultReader
from hemory._values.errors import VaultError


class VoiceQueries:
    """The queries of one transaction. It keeps edge lines, so make a new one when lines change."""

    def __init__(self, db: Connection, reader: VaultReader) -> None:
        self._db, self._reader = db, reader
        self._edges: dict[Selection, list[StoredLine]] = {}

    def tally(self, selection: Selection) -> Tally:
        voices = selection.voices or frozenset()
        if len(voices) == 1 and selection == Selection(voices=voices):
            rows = self._db.execute("SELECT * FROM totals WHERE voice = ?", [*voices]).fetchall()
            return Tally(rows[0][1], rows[0][2], rows[0][3:]) if rows else Tally(0, 0, None)
        index = "" if selection.recording is None else "INDEXED BY talk_by_recording"
        rows = self._db.execute(
            f"SELECT last_ms, recording, line_count FROM talk {index}"
            f" WHERE {_chosen(selection)} AND {inside(selection, 'first_ms', 'last_ms')}"
        ).fetchall()
        rows += [(line.spoken_ms, line.recording, 1) for line in self._edge_lines(selection)]
        if not rows:
            return Tally(0, 0, None)
        _, recordings, counts = zip(*rows, strict=True)
        return Tally(sum(counts), len(set(recordings)), max(rows)[:2])

    def longest(self, selection: Selection) -> list[StoredLine]:
        first_period, last_period = period_range(selection)
        if selection.recording is not None:
            rows_of = "INDEXED BY samples_by_recording WHERE "
        elif last_period - first_period > FEW_PERIODS:
            rows_of = "INDEXED BY samples_by_length WHERE "
        else:
            rows_of = "WHERE +"  # `+voice` stops SQLite using an index on it, so it goes by period
        rows = self._db.execute(
            f"SELECT recording, position, position + 1 FROM samples {rows_of}{_chosen(selection)}"
            f" AND {inside(selection, 'spoken_ms', 'spoken_ms')} {LONGEST}"
        ).fetchall()
        if not all(samples := self._reader.line_ranges(rows)):
            raise VaultError("the vault's samples are damaged; reindex() rebuilds them")
        lines = set(self._edge_lines(selection)).union(*samples)
        return nsmallest(SAMPLE_SIZE, lines, key=longest_first)

    def heard_in(self, selection: Selection) -> set[tuple[int, int]]:
        index = "" if selection.recording is None else "INDEXED BY talk_by_recording"
        return set(
            self._db.execute(
                f"SELECT period, recording FROM talk {index} WHERE {_chosen(selection)}"
            )
        )

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterator[HeardVoice]:
        spoken = "totals" if (start, stop) == (BEFORE_ALL, AFTER_ALL) else self._totals(start, stop)
        rows = self._db.execute(
            f"SELECT voice, person, dismissed, line_count, last_ms FROM {spoken}"
            " CROSS JOIN voices ON number = voice"
        ).fetchall()
        if not all(type(row[3]) is type(row[4]) is int for row in rows):
            raise TypeError("a count or a time is no number")
        return map(partial(tuple.__new__, HeardVoice), rows)

    def _totals(self, start: LineKey, stop: LineKey) -> str:
        """A subquery like `totals`, for a window."""
        window = Selection(start, stop)
        parts = (
            "SELECT voice, line_count, last_ms FROM talk INDEXED BY talk_by_period"
            f" WHERE {periods(window)} AND {inside(window, 'first_ms', 'last_ms')}"
        )
        times = defaultdict(list)
        for line in self._edge_lines(window):
            times[line.voice or 0].append(line.spoken_ms)
        if times:
            edges = ",".join(listed([voice, len(ms), max(ms)]) for voice, ms in times.items())
            parts += f" UNION ALL SELECT * FROM (VALUES {edges})"
        sums = "voice, sum(line_count) line_count, max(last_ms) last_ms"
        return f"(SELECT {sums} FROM ({parts}) GROUP BY voice)"

    def _edge_lines(self, selection: Selection) -> list[StoredLine]:
        """The selected lines whose row of `talk` is not wholly inside the window."""
        window = Selection(selection.start, selection.stop)
        if window not in self._edges:
            self._edges[window] = list(self._read_edges(window))
        return selection.among(self._edges[window])

    def _read_edges(self, window: Selection) -> Iterator[StoredLine]:
        first_ms, last_ms = window.start[0], window.stop[0]
        reaches_in = "last_ms >= ? AND first_ms <= ?"
        cut = defaultdict(set)
        for voice, period, recording in self._db.execute(
            "SELECT voice, period, recording FROM talk INDEXED BY talk_by_period WHERE period IN"
            f" (?, ?) AND {reaches_in} AND NOT ({inside(window, 'first_ms', 'last_ms')})",
            (*period_range(window), first_ms, last_ms),
        ).fetchall():
            cut[period, recording].add(voice)
        for (period, recording), voices in cut.items():
            condition = f"id BETWEEN ? AND ? AND recording = ? AND {reaches_in}"
            parameters = (*id_range(period, period), recording, first_ms, last_ms)
            for block in blocks_by_extent(self._db, condition, *parameters):
                yield from (line for line in window.among(block.lines()) if line.voice in voices)


def _chosen(selection: Selection) -> str:
    """Write the condition that a row has one of the selection's voices, recording and periods."""
    recording = "" if selection.recording is None else f" AND recording = {selection.recording:d}"
    # SQLite will not use a named index for a condition that it can see is false.
    return f"voice IN {listed(selection.voices or [0])} AND {periods(selection)}{recording}"
