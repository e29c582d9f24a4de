"""How long a page of 50,000 lines takes to write, and to open in Chromium."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from attrs import evolve

import hemory
from hemory.testing import generate_recordings
from tests import browser
from tests.benchmarks.timing import Row, milliseconds, timed

LINES = 50_000
TARGET_SECONDS = 2
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def in_one_recording(recordings):
    lines = [line for recording in recordings for line in recording.lines]
    spaced = [evolve(line, start=4 * at, end=4 * at + 3) for at, line in enumerate(lines)]
    return [hemory.Recording("long", recordings[0].started_at, None, spaced)]


def opening(path):
    """The median seconds from asking for the file until its first transcript is painted."""
    runs = []
    with browser.chromium() as chromium:
        for _ in range(3):
            with chromium.new_page() as tab:
                runs.append(timed(lambda: (tab.goto(path.as_uri()), tab.evaluate(PAINTED))))
                assert tab.evaluate("document.querySelector('.open [data-at]').checkVisibility()")
    return median(runs)


def row(shape, recordings, lines):
    with TemporaryDirectory() as folder, hemory.SQLiteVault(Path(folder, "v.db"), "UTC") as vault:
        hemory.add_recordings(vault, recordings)
        path = Path(folder, "page.html")
        writing = timed(lambda: hemory.export_html(vault, path))
        result = f"{path.stat().st_size / 1e6:.0f} MB, written in {milliseconds(writing)}"
        seconds = opening(path) if browser.program() else None
    result += " (no Chromium)" if seconds is None else f", opened in {milliseconds(seconds)}"
    work, target = f"a page of {lines:,} lines in {shape}", f"opens in {TARGET_SECONDS} s"
    return Row(work, target, result, (seconds or 0) > TARGET_SECONDS)


def measure(lines):
    recordings = list(generate_recordings(lines))
    return [
        row(f"{len(recordings)} recordings", recordings, lines),
        row("one recording", in_one_recording(recordings), lines),
    ]
