"""The rows about many transcripts on one page: counts, and digests in a list."""

import tracemalloc
from datetime import date, timedelta
from itertools import islice

import hemory
from hemory import Line, MemoryVault, Recording, list_transcripts, parse, read_transcript
from tests.benchmarks.timing import Row, times_as_long, typical

LONG_LINES, MOST_MEGABYTES = 100_000, 200


def rows(vault, day, question_seconds):
    for grouping in ("speaker", "month"):
        assert parse.list_transcripts(list_transcripts(vault, group_by=grouping)).groups
        seconds = typical(lambda by=grouping: list_transcripts(vault, group_by=by))
        yield times_as_long(f"counting by {grouping}", 10, seconds, question_seconds, "a question")

    def overview():
        week = f"{day}..{date.fromisoformat(day) + timedelta(6)}"
        return list_transcripts(vault, when=week, digest=True)

    ids = [each.id for each in parse.list_transcripts(overview()).transcripts]
    singly = typical(lambda: [read_transcript(vault, recording_id=id, digest=True) for id in ids])
    work = f"an overview of a week, with {len(ids)} recordings"
    yield times_as_long(work, 1, typical(overview), singly, "their digests")


def long_digest(path):
    """Give the row for the memory that the digest of one very long recording allocates."""
    with hemory.SQLiteVault(path) as source:
        texts = (line.text for each in hemory.iter_recordings(source) for line in each.lines)
        lines = [Line(at, None, "a", text) for at, text in enumerate(islice(texts, LONG_LINES))]
    vault = MemoryVault()
    hemory.add_recording(vault, Recording("long", "2026-06-05T09:00Z", lines=lines))
    tracemalloc.start()
    read_transcript(vault, recording_id="long", digest=True)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    work, target = f"memory for a digest of {len(lines):,} lines", f"≤ {MOST_MEGABYTES} MB"
    return Row(work, target, f"{megabytes:.0f} MB", megabytes > MOST_MEGABYTES)
