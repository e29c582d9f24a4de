"""The lines of a `MemoryVault`.

One sorted list answers counts by bisection. For keywords, each day's text is folded into one
`bytes` when it is first searched, and dropped again when that day changes.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from hemory._backends.matching import matching_indexes
from hemory._storage.lines import LineKey, Selection, StoredLine, key_after, key_at_time, key_of
from hemory._values.text import fold

_DAY_MS = 86_400_000
_AT_A_TIME = 256  # lines, so that a page does not pay for the rest of a crowded day

Speaker = int | str  # a voice, or the label of lines that have none


class LineStore:
    def __init__(self, lines: Iterable[StoredLine] = ()) -> None:
        self._by_position: dict[int, dict[int, StoredLine]] = {}  # for each recording
        self._in_order: list[StoredLine] = []
        self._runs: dict[Speaker, dict[int, list[StoredLine]]] = {}  # by recording, and in order
        self._folded_days: dict[int, bytes] = {}
        self.swap([], list(lines))

    def swap(self, removed: Sequence[StoredLine], added: Sequence[StoredLine]) -> None:
        """Remove some lines and add others."""
        for line in removed:
            del self._by_position[line.recording][line.position]
        for line in added:
            self._by_position.setdefault(line.recording, {})[line.position] = line
        _swap_in_run(self._in_order, removed, added)
        for (speaker, recording), spoken in _by_speaker(removed).items():
            runs = self._runs[speaker]
            _swap_in_run(runs[recording], spoken, [])
            if not runs[recording]:
                del runs[recording]
        for (speaker, recording), spoken in _by_speaker(added).items():
            _swap_in_run(self._runs.setdefault(speaker, {}).setdefault(recording, []), [], spoken)
        for day in _days([*removed, *added]):
            self._folded_days.pop(day, None)

    def every_line(self) -> Iterator[StoredLine]:
        return chain.from_iterable(lines.values() for lines in self._by_position.values())

    def between(self, recording: int, start: int, stop: int) -> list[StoredLine]:
        lines = self._by_position.get(recording, {})
        positions = range(start, stop) if stop - start < len(lines) else sorted(lines)
        return [lines[at] for at in positions if start <= at < stop and at in lines]

    def of_label(self, recording: int, label: str, voice: int | None) -> list[StoredLine]:
        run = self._runs.get(voice or label, {}).get(recording, [])
        return [line for line in run if line.label == label]

    def count_before(self, key: LineKey) -> int:
        return bisect_left(self._in_order, key)

    def key_at(self, index: int) -> LineKey:
        return key_of(self._in_order[index])

    def recordings_with(self, voices: Collection[int]) -> set[int]:
        return {recording for voice in voices for recording in self._runs.get(voice, ())}

    def voice_runs(self, selection: Selection) -> Iterator[list[StoredLine]]:
        """The selected lines in sorted, non-empty runs: one for each voice in each recording."""
        for voice in selection.voices or ():
            runs = self._runs.get(voice, {})
            recording = selection.recording
            for run in runs.values() if recording is None else [runs.get(recording, [])]:
                inside = slice(bisect_left(run, selection.start), bisect_left(run, selection.stop))
                if inside.start < inside.stop:
                    yield run[inside]

    def scan(
        self, selection: Selection, keywords: Sequence[str], reverse: bool
    ) -> Iterator[StoredLine]:
        needles = [keyword.encode() for keyword in keywords]
        wanted_days = self._days_of(selection)
        first, stop = self.count_before(selection.start), self.count_before(selection.stop)
        while first < stop:
            day = self._in_order[stop - 1 if reverse else first].spoken_ms // _DAY_MS
            day_first = self.count_before(key_at_time(day * _DAY_MS))
            day_stop = self.count_before(key_at_time((day + 1) * _DAY_MS))
            if wanted_days is None or day in wanted_days:
                indexes: Sequence[int] = range(max(first, day_first), min(stop, day_stop))
                if needles:
                    found = matching_indexes(self._folded_day(day, day_first, day_stop), needles)
                    indexes = [day_first + index for index in found]
                indexes = indexes[::-1] if reverse else indexes
                for start in range(0, len(indexes), _AT_A_TIME):
                    some = indexes[start : start + _AT_A_TIME]
                    yield from selection.among(map(self._in_order.__getitem__, some))
            first, stop = (first, day_first) if reverse else (day_stop, stop)

    def _days_of(self, selection: Selection) -> set[int] | None:
        """The only days on which a selection with a filter can have lines."""
        if selection.recording is not None:
            return _days(self._by_position.get(selection.recording, {}).values())
        if selection.voices is None:
            return None
        return {
            day
            for voice in selection.voices
            for run in self._runs.get(voice, {}).values()
            for day in range(run[0].spoken_ms // _DAY_MS, run[-1].spoken_ms // _DAY_MS + 1)
        }

    def _folded_day(self, day: int, first: int, stop: int) -> bytes:
        if day not in self._folded_days:
            folded = [fold(line.text) for line in self._in_order[first:stop]]
            self._folded_days[day] = "\n".join(folded).encode()
        return self._folded_days[day]


def _days(lines: Iterable[StoredLine]) -> set[int]:
    return {line.spoken_ms // _DAY_MS for line in lines}


def _by_speaker(lines: Sequence[StoredLine]) -> dict[tuple[Speaker, int], list[StoredLine]]:
    grouped = defaultdict(list)
    for line in lines:
        if speaker := line.voice or line.label:
            grouped[speaker, line.recording].append(line)
    return grouped


def _swap_in_run(
    run: list[StoredLine], removed: Sequence[StoredLine], added: Sequence[StoredLine]
) -> None:
    """Change a sorted list, at the cost of the lines that change or of the stretch they span."""
    if not (keys := [line[:3] for line in (*removed, *added)]):
        return
    stretch = slice(bisect_left(run, min(keys)), bisect_left(run, key_after(max(keys))))
    if stretch.stop - stretch.start > 50 * len(keys):  # a few lines among many
        for line in removed:
            del run[bisect_left(run, line[:3])]
        for line in added:
            insort(run, line)
    else:
        gone = set(removed)
        run[stretch] = sorted([*(line for line in run[stretch] if line not in gone), *added])
