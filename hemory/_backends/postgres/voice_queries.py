"""Counting and sampling what voices said, from the tables of `hemory._backends.summaries`.

All the selections of a page that share a window are answered by one query.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from heapq import nsmallest

from hemory._backends.blocks import PERIOD_BITS, period_range, period_start
from hemory._backends.postgres.line_reads import BLOCK_COLUMNS, block_of
from hemory._backends.postgres.records import Records
from hemory._backends.postgres.session import Session
from hemory._backends.postgres.wire import Rows
from hemory._backends.summaries import FEW_PERIODS, LONGEST, inside, periods
from hemory._storage.lines import (
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    longest_first,
    new_line,
)

_EVERYTHING = Selection()


class VoiceQueries:
    """The queries of one transaction. It keeps edge lines, so make a new one when lines change."""

    def __init__(self, session: Session, vault: int, records: Records) -> None:
        self._session = session
        self._vault = vault
        self._records = records
        self._edges: dict[Selection, list[StoredLine]] = {_EVERYTHING: []}

    def tally_each(self, selections: Sequence[Selection]) -> list[Tally]:
        def query(window: Selection, wanted: str, by_recording: bool) -> str:
            # The edge lines may be in the same recordings, so with a window those are listed.
            recordings = (
                "count(DISTINCT recording)"
                if window == _EVERYTHING
                else "array_agg(DISTINCT recording)"
            )
            return (
                f"SELECT n, sum(line_count)::bigint, {recordings}, max(ARRAY[last_ms, recording])"
                f" FROM {wanted},"
                " LATERAL (SELECT * FROM hemory.talk WHERE"
                f" {self._chosen(window, by_recording, few=window != _EVERYTHING)}"
                f" AND {inside(window, 'first_ms', 'last_ms')} OFFSET 0) t GROUP BY n"
            )

        tallies = []
        for rows, edge in self._for_each(selections, query):
            lines, recordings, last = rows[0] if rows else (0, [], None)
            if isinstance(recordings, list):
                recordings = len({*recordings, *(line.recording for line in edge)})
            lasts = [line[:2] for line in edge] + ([tuple(last)] if last else [])
            tallies.append(Tally(lines + len(edge), recordings, max(lasts, default=None)))
        self._records.expect((each.last[1] for each in tallies if each.last), ())
        return tallies

    def longest_each(self, selections: Sequence[Selection]) -> list[list[StoredLine]]:
        def query(window: Selection, wanted: str, by_recording: bool) -> str:
            first, last = period_range(window)
            few = last - first <= FEW_PERIODS
            order = LONGEST.replace("length", "length + 0") if few or by_recording else LONGEST
            return (
                f"SELECT n, s.* FROM {wanted}, LATERAL (SELECT {', '.join(StoredLine._fields)}"
                " FROM hemory.samples"
                f" WHERE {self._chosen(window, by_recording, few=few)}"
                f" AND {inside(window, 'spoken_ms', 'spoken_ms')} {order}) s"
            )

        samples = [
            nsmallest(SAMPLE_SIZE, {*map(new_line, rows), *edge}, key=longest_first)
            for rows, edge in self._for_each(selections, query)
        ]
        self._records.expect((line.recording for lines in samples for line in lines), ())
        return samples

    def heard_in(self, selection: Selection) -> set[tuple[int, int]]:
        chosen = self._chosen(selection, selection.recording is not None, few=True)
        return set(
            self._session.ask(
                "SELECT t.* FROM unnest(?::bigint[]) its_voice, CAST(? AS bigint) its_recording,"
                f" LATERAL (SELECT period, recording FROM hemory.talk WHERE {chosen} OFFSET 0) t",
                selection.voices,
                selection.recording,
            )
        )

    def heard_voices(self, start: LineKey, stop: LineKey) -> list[HeardVoice]:
        window = Selection(start, stop)
        self._ask([window], [])
        edge = [(line.voice, 1, line.spoken_ms) for line in self._edges[window]]
        parts = (
            f"SELECT voice, line_count, last_ms FROM hemory.talk WHERE vault = {self._vault}"
            f" AND {periods(window)} AND {inside(window, 'first_ms', 'last_ms')}"
        ) + (f" UNION ALL VALUES {self._session.rows(edge)}" if edge else "")
        rows = self._session.ask(
            "SELECT voice, person, dismissed, lines, last_ms"
            " FROM (SELECT voice, sum(line_count)::bigint lines,"
            f" max(last_ms) last_ms FROM ({parts}) p GROUP BY voice) t,"
            " LATERAL (SELECT person, dismissed"
            f" FROM hemory.voices WHERE vault = {self._vault} AND number = voice OFFSET 0) v"
        )
        return list(map(HeardVoice._make, rows))

    def _chosen(self, window: Selection, by_recording: bool, *, few: bool) -> str:
        """Write the condition for one wanted voice. Adding 0 keeps the planner off an index."""
        if by_recording:
            return f"vault = {self._vault} AND recording = its_recording AND voice + 0 = its_voice"
        within = f" AND {periods(window)}" if few else ""
        return f"vault = {self._vault} AND voice = its_voice{within}"

    def _for_each(
        self, selections: Sequence[Selection], query: Callable[[Selection, str, bool], str]
    ) -> list[tuple[Rows, list[StoredLine]]]:
        """Give each selection's rows of the query, and its edge lines."""
        groups = defaultdict(list)
        for index, each in enumerate(selections):
            group = Selection(each.start, each.stop), each.recording is not None
            for voice in each.voices or ():
                groups[group].append((index, voice, each.recording or 0))
        wanted = "unnest(?::int[], ?::bigint[], ?::bigint[]) w (n, its_voice, its_recording)"
        queries = [
            query(window, self._session.sql(wanted, *zip(*rows, strict=True)), by_recording)
            for (window, by_recording), rows in groups.items()
        ]
        found = defaultdict(list)
        for rows in self._ask([window for window, _ in groups], queries):
            for row in rows:
                found[row[0]].append(row[1:])
        return [
            (found[index], each.among(self._edges.get(Selection(each.start, each.stop), [])))
            for index, each in enumerate(selections)
        ]

    def _ask(self, windows: Sequence[Selection], queries: list[str]) -> list[Rows]:
        """Run the queries, and in the same round trip read any edge lines that are not known."""
        unread = [window for window in dict.fromkeys(windows) if window not in self._edges]
        if not (unread or queries):
            return []
        results = self._session.ask_all([*map(self._edge_query, unread), *queries])
        for window, rows in zip(unread, results, strict=False):
            lines = (ln for cut, *row in rows for ln in block_of(row).lines() if ln.voice in cut)
            self._edges[window] = window.among(lines)
        return results[len(unread) :]

    def _edge_query(self, window: Selection) -> str:
        first, last = period_range(window)
        reaches_in = f"last_ms + 0 >= {window.start[0]:d} AND first_ms + 0 <= {window.stop[0]:d}"
        return (
            "SELECT cut, b.* FROM (SELECT period, recording number, array_agg(voice) cut"
            " FROM hemory.talk"
            f" WHERE vault = {self._vault} AND period IN ({first}, {last}) AND {reaches_in}"
            f" AND NOT ({inside(window, 'first_ms', 'last_ms')}) GROUP BY 1, 2) t,"
            f" LATERAL (SELECT {BLOCK_COLUMNS} FROM hemory.blocks WHERE vault = {self._vault}"
            f" AND recording = number AND {reaches_in} AND voices && cut"
            f" AND first_ms - ({period_start(0)}) >> {PERIOD_BITS} = period OFFSET 0) b"
        )
