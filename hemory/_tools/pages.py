"""What the reading tools share in printing a page."""

from collections.abc import Sequence

from hemory._storage.lookup import by_number, numbered, read_settings
from hemory._storage.protocols import VaultReader
from hemory._tools import arguments
from hemory._values import output
from hemory._values.lines import Selection, StoredLine, Tally
from hemory._values.records import RecordingRecord
from hemory._values.window import ALL_TIME, Window
from hemory._values.zones import Localizer

PAGE_CHARS = 24_000


def localizer(reader: VaultReader) -> Localizer:
    return Localizer(read_settings(reader).timezone)


def continued_window(given: Window, carried: Window) -> Window:
    arguments.same_query("window", given, carried, omitted=given == ALL_TIME)
    return carried


def sample_rows(reader: VaultReader, selection: Selection, clock: Localizer) -> list[str]:
    samples: Sequence[StoredLine] = sorted(reader.longest(selection))
    recordings = by_number(reader, RecordingRecord, (line.recording for line in samples))
    return [output.sample_row(line, recordings[line.recording], clock) for line in samples]


def last_heard(reader: VaultReader, tally: Tally) -> tuple[int, str | None] | None:
    """When the last line was spoken, and the zone of its recording."""
    if tally.last is None:
        return None
    ms, recording = tally.last
    return ms, numbered(reader, RecordingRecord, recording).timezone
