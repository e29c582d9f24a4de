"""Lines as a backend holds them, how to select some, and what a backend counts about them.

All the lines of a vault are in one order, that of their `LineKey`: by time, then by recording, then
by position. So a time window is a range of keys, and the next page of results starts after the key
of this page's last line.

A *label* stands for a speaker within one recording, and a *voice* groups the labels of one speaker
across recordings. A record's *number* is its primary key.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from attrs import evolve, frozen

from hemory._core.localizer import Window
from hemory._storage.records import LabelRecord, TranscriptRecord

# (spoken_ms, recording, position): unique, and the one order of all lines.
LineKey = tuple[int, int, int]

# 2**50 ms is 35,000 years: beyond any time that can be printed, and well inside 64 bits.
BEFORE_ALL: LineKey = (-(2**50), 0, 0)
AFTER_ALL: LineKey = (2**50, 0, 0)

# How many lines `VaultReader.longest_each` returns for each selection.
SAMPLE_SIZE = 3


class StoredLine(NamedTuple):
    """A line as a backend holds it.

    Its first three fields are its `LineKey`. So lines sort into spoken order as they are, and can
    be compared with keys.

    Attributes:
        spoken_ms: When it began, in milliseconds since 1970 in UTC.
        recording: The number of its `RecordingRecord`.
        position: Its place among the recording's lines as they were given, from 0.
        end_ms: When it ended.
        label: Its speaker's label in that recording, or None.
        voice: The number of that label's `VoiceRecord`, or None.
        text: The words, which hold no line break or other control character.
    """

    spoken_ms: int
    recording: int
    position: int
    end_ms: int
    label: str | None
    voice: int | None
    text: str


# This does what `StoredLine(*fields)` does in about half the time, for loops over every line.
new_line: Callable[[tuple[object, ...]], StoredLine] = partial(tuple.__new__, StoredLine)


def key_of(line: StoredLine) -> LineKey:
    return line[:3]


def key_at_time(ms: int) -> LineKey:
    """Make a key that comes just before every line spoken at that instant."""
    return (ms, 0, 0)


def key_after(key: LineKey) -> LineKey:
    """Make the lowest key that is higher than this one. No line need have it."""
    spoken_ms, recording, position = key
    return (spoken_ms, recording, position + 1)


def longest_first(line: StoredLine) -> tuple[int, StoredLine]:
    """Give the sort key by which `VaultReader.longest_each` chooses lines.

    Args:
        line: Any line.

    Returns:
        A key that puts more code points first, and the earlier of two equally long lines.
    """
    return -len(line.text), line


@frozen
class Selection:
    """A description of some lines. A line is selected if it meets every condition.

    Attributes:
        start: Its key is this one or higher.
        stop: Its key is lower than this one.
        recording: It belongs to the recording of this number. None allows any.
        voices: It has one of these voices. None allows any line, and an empty set allows none.
    """

    start: LineKey = BEFORE_ALL
    stop: LineKey = AFTER_ALL
    recording: int | None = None
    voices: frozenset[int] | None = None

    def beyond(self, key: LineKey, reverse: bool) -> "Selection":
        """Return what is left for a scan, forwards or in `reverse`, that has reached that `key`."""
        return evolve(self, stop=key) if reverse else evolve(self, start=key_after(key))

    def among(self, lines: Iterable[StoredLine]) -> list[StoredLine]:
        """Return those of the `lines` that are selected, in their order."""
        start, stop, recording, voices = self.start, self.stop, self.recording, self.voices
        return [
            line
            for line in lines
            if (voices is None or line.voice in voices)
            and (recording is None or line.recording == recording)
            and start <= line < stop
        ]


class Tally(NamedTuple):
    """How much some voices said.

    Attributes:
        lines: How many lines they spoke.
        recordings: In how many recordings.
        last: The `(spoken_ms, recording)` of their last line, or None if there is none.
    """

    lines: int
    recordings: int
    last: tuple[int, int] | None


class HeardVoice(NamedTuple):
    """A voice that speaks inside some window.

    Attributes:
        voice: The number of its `VoiceRecord`.
        person: The number of the person whose voice it is, or None.
        dismissed: Whether the user has set the voice aside without naming it.
        lines: How many lines it speaks inside the window.
        last_ms: When the last of them was spoken.
    """

    voice: int
    person: int | None
    dismissed: bool
    lines: int
    last_ms: int


QUARTER_MS = 900_000  # a quarter of an hour. In every zone, a day begins at the start of one

# How much one voice said in one recording and quarter of an hour: the recording's number, the voice
# (0 for lines that have none), the start of the quarter, and the counts of lines and code points.
Amount = tuple[int, int, int, int, int]


def amounts_of(lines: Iterable[StoredLine]) -> list[Amount]:
    lengths = defaultdict(list)
    for ms, recording, _, _, _, voice, text in lines:
        lengths[recording, voice or 0, ms - ms % QUARTER_MS].append(len(text))
    return [(*where, len(own), sum(own)) for where, own in lengths.items()]


def lines_in(window: Window) -> Selection:
    """Select every line that was spoken inside the window."""
    return Selection(
        BEFORE_ALL if window.start_ms is None else key_at_time(window.start_ms),
        AFTER_ALL if window.end_ms is None else key_at_time(window.end_ms),
    )


def with_voice_of(label: LabelRecord, lines: Iterable[StoredLine]) -> list[StoredLine]:
    """Copy one recording's `lines`, setting `voice` to `label.voice` on those with this label."""
    return [ln._replace(voice=label.voice) if ln.label == label.label else ln for ln in lines]


UNTIMED_MS = BEFORE_ALL[0]  # the start under which a chat without times is listed


def listing_key(transcript: TranscriptRecord) -> tuple[int, int]:
    """Return the key by which transcripts are listed: their start, and then their number."""
    started_ms = transcript.started_ms
    return UNTIMED_MS if started_ms is None else started_ms, transcript.number


def lasts_until(transcript: TranscriptRecord, ms: int | None) -> bool:
    """Tell whether a transcript ends at `ms` or later. If `ms` is None, every transcript does."""
    return ms is None or (transcript.ended_ms is not None and transcript.ended_ms >= ms)
