"""The lines of a `MemoryVault`.

One sorted list answers counts by bisection. For keywords, each day's text is folded into one
`bytes` when it is first searched, and dropped again when that day changes.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from hemory._backends.matching import matching_indexes
from hemory._storage.lines import LineKey, Selection, StoredLine, key_after, key_at_time, key_of
from hemory._values.text import fold

_DAY_MS = 86_400_000


class LineStore:
    def __init__(self) -> None:
        self._in_order: list[StoredLine] = []
        self._by_position: dict[int, list[StoredLine]] = {}  # for each recording
        self._runs: dict[int, dict[int, list[StoredLine]]] = {}  # voice, recording, in order
        self._folded_days: dict[int, bytes] = {}

    def add(self, lines: Sequence[StoredLine]) -> None:
        """Add lines of one recording, given by position."""
        recording = lines[0].recording
        self._by_position.setdefault(recording, []).extend(lines)
        _merge_into(self._in_order, lines)
        for voice, spoken in _by_voice(lines).items():
            _merge_into(self._runs.setdefault(voice, {}).setdefault(recording, []), spoken)
        self._forget_days(lines)

    def remove(self, recording: int, first_position: int) -> list[StoredLine]:
        """Remove a recording's lines from that position on, and return them."""
        lines = self.of_recording(recording, first_position)
        if lines:
            del self._by_position[recording][first_position:]
            _remove_from(self._in_order, lines)
            for voice, spoken in _by_voice(lines).items():
                runs = self._runs[voice]
                _remove_from(runs[recording], spoken)
                if not runs[recording]:
                    del runs[recording]
            self._forget_days(lines)
        return lines

    def of_recording(self, recording: int, first_position: int) -> list[StoredLine]:
        return self._by_position.get(recording, [])[first_position:]

    def count_before(self, key: LineKey) -> int:
        return bisect_left(self._in_order, key)

    def key_at(self, index: int) -> LineKey:
        return key_of(self._in_order[index])

    def recordings_with(self, voices: Collection[int]) -> set[int]:
        return {recording for voice in voices for recording in self._runs.get(voice, ())}

    def voice_runs(self, selection: Selection) -> Iterator[list[StoredLine]]:
        """The selected lines in sorted, non-empty runs: one for each voice in each recording."""
        for voice in selection.voices or ():
            for recording, run in self._runs.get(voice, {}).items():
                if selection.recording in (None, recording):
                    inside = slice(
                        bisect_left(run, selection.start), bisect_left(run, selection.stop)
                    )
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
                if needles:
                    found = matching_indexes(self._folded_day(day, day_first, day_stop), needles)
                    lines = [self._in_order[day_first + index] for index in found]
                else:
                    lines = self._in_order[max(first, day_first) : min(stop, day_stop)]
                yield from selection.among(reversed(lines) if reverse else lines)
            first, stop = (first, day_first) if reverse else (day_stop, stop)

    def _days_of(self, selection: Selection) -> set[int] | None:
        """The only days on which a selection with a filter can have lines."""
        if selection.recording is not None:
            return _days(self._by_position.get(selection.recording, ()))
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

    def _forget_days(self, lines: Sequence[StoredLine]) -> None:
        for day in _days(lines):
            self._folded_days.pop(day, None)


def _days(lines: Sequence[StoredLine]) -> set[int]:
    return {line.spoken_ms // _DAY_MS for line in lines}


def _by_voice(lines: Sequence[StoredLine]) -> dict[int, list[StoredLine]]:
    grouped = defaultdict(list)
    for line in lines:
        if line.voice is not None:
            grouped[line.voice].append(line)
    return grouped


def _stretch(run: list[StoredLine], lines: Sequence[StoredLine]) -> slice:
    """The part of a sorted run that lies among these lines."""
    return slice(bisect_left(run, min(lines)), bisect_left(run, key_after(key_of(max(lines)))))


def _merge_into(run: list[StoredLine], lines: Sequence[StoredLine]) -> None:
    stretch = _stretch(run, lines)
    run[stretch] = sorted([*run[stretch], *lines])


def _remove_from(run: list[StoredLine], lines: Sequence[StoredLine]) -> None:
    stretch, gone = _stretch(run, lines), set(lines)
    run[stretch] = [line for line in run[stretch] if line not in gone]
