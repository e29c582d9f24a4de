"""Lines as a backend holds them, and the questions and answers about many of them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from attrs import frozen

# (spoken_ms, recording, position): unique, and the one order of all lines.
LineKey = tuple[int, int, int]

BEFORE_ALL: LineKey = (-(2**50), 0, 0)
AFTER_ALL: LineKey = (2**50, 0, 0)

# How many lines `VaultReader.longest` returns.
SAMPLE_SIZE = 3


class StoredLine(NamedTuple):
    """A tuple that opens with its key, so it sorts, and compares with keys, as it is."""

    spoken_ms: int
    recording: int
    position: int
    end_ms: int
    label: str | None
    voice: int | None
    text: str


# `StoredLine(*fields)` at a third of the cost, for the loops that make every line.
new_line: Callable[[tuple[object, ...]], StoredLine] = partial(tuple.__new__, StoredLine)


def key_of(line: StoredLine) -> LineKey:
    return line[:3]


def key_at_time(ms: int) -> LineKey:
    """The key before every line spoken at that instant."""
    return (ms, 0, 0)


def key_after(key: LineKey) -> LineKey:
    return (key[0], key[1], key[2] + 1)


def longest_first(line: StoredLine) -> tuple[int, StoredLine]:
    """The sort key of `VaultReader.longest`: by code points, the earlier line winning a tie."""
    return -len(line.text), line


@frozen
class Selection:
    """The lines with `start <= key < stop`, of one recording and of some voices if set."""

    start: LineKey = BEFORE_ALL
    stop: LineKey = AFTER_ALL
    recording: int | None = None
    voices: frozenset[int] | None = None

    def among(self, lines: Iterable[StoredLine]) -> list[StoredLine]:
        """Those of the lines that are selected."""
        start, stop, recording, voices = self.start, self.stop, self.recording, self.voices
        return [
            line
            for line in lines
            if (voices is None or line.voice in voices)
            and (recording is None or line.recording == recording)
            and start <= line < stop
        ]


class Tally(NamedTuple):
    """How much some voices said. `last` is the `(spoken_ms, recording)` of their last line."""

    lines: int
    recordings: int
    last: tuple[int, int] | None


class HeardVoice(NamedTuple):
    """A voice, its decision, and how many lines it spoke up to when."""

    voice: int
    person: int | None
    dismissed: bool
    lines: int
    last_ms: int
