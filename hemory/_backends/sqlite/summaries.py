"""What each voice said in each recording and period, summed up for the lists.

`talk` counts the lines, and `samples` points at the longest. A question about a window takes the
rows that lie wholly inside it, and reads lines only where an edge cuts through a row.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest
from sqlite3 import Connection

from hemory._backends.sqlite.blocks import id_range, period_range
from hemory._backends.sqlite.queries import block_with_id, blocks_where, listed
from hemory._values.lines import (
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    key_at_time,
    longest_first,
)

SCHEMA = """
DROP TABLE IF EXISTS talk;
CREATE TABLE talk (
    voice INTEGER NOT NULL, period INTEGER NOT NULL, recording INTEGER NOT NULL,
    line_count INTEGER NOT NULL, first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL,
    PRIMARY KEY (voice, period, recording)) WITHOUT ROWID;
CREATE INDEX talk_by_period ON talk (period, first_ms, last_ms, line_count);
CREATE INDEX talk_by_recording ON talk (recording);
DROP TABLE IF EXISTS samples;
CREATE TABLE samples (
    voice INTEGER NOT NULL, period INTEGER NOT NULL, recording INTEGER NOT NULL,
    position INTEGER NOT NULL, length INTEGER NOT NULL, spoken_ms INTEGER NOT NULL,
    block INTEGER NOT NULL, PRIMARY KEY (voice, period, recording, position)) WITHOUT ROWID;
CREATE INDEX samples_by_recording ON samples (recording);
"""

_LONGEST = f"ORDER BY length DESC, spoken_ms, recording, position LIMIT {SAMPLE_SIZE}"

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


def add(db: Connection, period: int, blocks: Iterable[Placed]) -> None:
    talk, samples = summarize(period, blocks)
    db.executemany(
        "INSERT INTO talk VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (voice, period, recording)"
        " DO UPDATE SET line_count = line_count + excluded.line_count,"
        " first_ms = min(first_ms, excluded.first_ms), last_ms = max(last_ms, excluded.last_ms)",
        talk,
    )
    db.executemany("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?)", samples)
    same_talk = "voice = ?1 AND period = ?2 AND recording = ?3"
    db.executemany(
        f"DELETE FROM samples WHERE {same_talk} AND position NOT IN"
        f" (SELECT position FROM samples WHERE {same_talk} {_LONGEST})",
        [row[:3] for row in talk],
    )


def remove(db: Connection, recording: int) -> None:
    db.execute("DELETE FROM talk WHERE recording = ?", (recording,))
    db.execute("DELETE FROM samples WHERE recording = ?", (recording,))


class Summaries:
    """The questions of the lists, within one unchanging view."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._edges: dict[Selection, list[StoredLine]] = {}

    def tally(self, selection: Selection) -> Tally:
        rows = self._db.execute(
            f"SELECT last_ms, recording, line_count FROM {_of('talk', selection)}"
            f" AND {_inside(selection, 'first_ms', 'last_ms')}"
        ).fetchall()
        rows += [(line.spoken_ms, line.recording, 1) for line in self._edge_lines(selection)]
        if not rows:
            return Tally(0, 0, None)
        _, recordings, counts = zip(*rows, strict=True)
        return Tally(sum(counts), len(set(recordings)), max(rows)[:2])

    def longest(self, selection: Selection) -> list[StoredLine]:
        rows = self._db.execute(
            f"SELECT block, position FROM {_of('samples', selection)}"
            f" AND {_inside(selection, 'spoken_ms', 'spoken_ms')} {_LONGEST}"
        ).fetchall()
        lines = set(self._edge_lines(selection))
        for block, position in rows:
            lines.update(each for each in block_with_id(self._db, block).lines()
                         if each.position == position)  # fmt: skip
        return nsmallest(SAMPLE_SIZE, lines, key=longest_first)

    def heard_voices(self, start: LineKey, stop: LineKey) -> Iterator[HeardVoice]:
        window = Selection(start, stop)
        talk = "talk"
        if window != Selection():
            inside = _inside(window, "first_ms", "last_ms")
            talk = f"talk INDEXED BY talk_by_period WHERE {_periods(window)} AND {inside}"
        parts = [f"SELECT voice, sum(line_count) n, max(last_ms) ms FROM {talk} GROUP BY voice"]
        if edges := _totals_by_voice(self._edge_lines(window)):
            parts.append(f"VALUES {','.join(map(listed, edges))}")
            parts = [f"SELECT voice, sum(n) n, max(ms) ms FROM ({' UNION ALL '.join(parts)})"
                     " GROUP BY voice"]  # fmt: skip
        rows = self._db.execute(
            f"SELECT voice, person, dismissed, n, ms FROM ({parts[0]})"
            " CROSS JOIN voices ON number = voice"
        ).fetchall()
        return (HeardVoice(voice, person, bool(gone), n, ms) for voice, person, gone, n, ms in rows)

    def _edge_lines(self, selection: Selection) -> list[StoredLine]:
        """The selected lines whose row of `talk` is not wholly inside the window."""
        window = Selection(selection.start, selection.stop)
        if window not in self._edges:
            self._edges[window] = list(self._read_edges(window))
        voices, recording = selection.voices, selection.recording
        return [
            line
            for line in self._edges[window]
            if (voices is None or line.voice in voices) and recording in (None, line.recording)
        ]

    def _read_edges(self, window: Selection) -> Iterator[StoredLine]:
        first_ms, last_ms = window.start[0], window.stop[0]
        reaches_in = "last_ms >= ? AND first_ms <= ?"
        cut = defaultdict(set)
        for voice, period, recording in self._db.execute(
            "SELECT voice, period, recording FROM talk INDEXED BY talk_by_period WHERE period IN"
            f" (?, ?) AND {reaches_in} AND NOT ({_inside(window, 'first_ms', 'last_ms')})",
            (*period_range(window), first_ms, last_ms),
        ).fetchall():
            cut[period, recording].add(voice)
        for (period, recording), voices in cut.items():
            for block in blocks_where(
                self._db,
                f"id BETWEEN ? AND ? AND recording = ? AND {reaches_in}",
                *(*id_range(period, period), recording, first_ms, last_ms),
                by="time",
            ):
                yield from (ln for ln in block.lines() if ln.voice in voices and ln in window)


def _of(table: str, selection: Selection) -> str:
    """The rows of the selection's voices, recording and periods: a table and its WHERE."""
    condition = f"voice IN {listed(selection.voices or ())} AND {_periods(selection)}"
    if selection.recording is None:
        return f"{table} WHERE {condition}"
    return (
        f"{table} INDEXED BY {table}_by_recording"
        f" WHERE recording = {selection.recording:d} AND {condition}"
    )


def _periods(selection: Selection) -> str:
    return "period BETWEEN {:d} AND {:d}".format(*period_range(selection))


def _inside(selection: Selection, first_column: str, last_column: str) -> str:
    """True of times at which every line is selected. A key may part the lines of one instant."""
    start_ms = selection.start[0] + (selection.start > key_at_time(selection.start[0]))
    return f"{first_column} >= {start_ms:d} AND {last_column} < {selection.stop[0]:d}"


def _totals_by_voice(lines: Iterable[StoredLine]) -> list[Row]:
    times = defaultdict(list)
    for line in lines:
        times[line.voice].append(line.spoken_ms)
    return [(voice, len(ms), max(ms)) for voice, ms in times.items() if voice is not None]
