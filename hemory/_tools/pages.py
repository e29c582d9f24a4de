"""What the reading tools share in printing a page. Each helper serves the whole page at once."""

from collections.abc import Sequence
from itertools import chain

from hemory._storage.lines import Selection, Tally
from hemory._storage.lookup import by_number, read_settings
from hemory._storage.protocols import VaultReader
from hemory._storage.records import RecordingRecord
from hemory._tools import output
from hemory._values.zones import Localizer

PAGE_CHARS = 24_000


def localizer(reader: VaultReader) -> Localizer:
    return Localizer(read_settings(reader).timezone)


def sample_rows(
    reader: VaultReader, selections: Sequence[Selection], clock: Localizer
) -> list[list[str]]:
    """For each selection, print its longest lines in the order in which they were spoken."""
    samples = reader.longest_each(selections)
    recordings = by_number(reader, RecordingRecord, (ln.recording for ln in chain(*samples)))
    return [
        [output.sample_row(line, recordings[line.recording], clock) for line in sorted(lines)]
        for lines in samples
    ]


def last_heard(
    reader: VaultReader, tallies: Sequence[Tally]
) -> list[tuple[int, str | None] | None]:
    """For each tally, give the time of its last line and the zone of that line's recording."""
    lasts = [tally.last for tally in tallies]
    recordings = by_number(reader, RecordingRecord, (last[1] for last in lasts if last))
    return [(last[0], recordings[last[1]].timezone) if last else None for last in lasts]
