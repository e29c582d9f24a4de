"""The work that `releases` times. Each job runs in a new process, on one release of hemory.

So this script uses only names that every compared release has, and nothing else from `tests`. It
reads a job's name and arguments as JSON, and prints the result as JSON. Times are CPU seconds.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import hemory
from hemory import MemoryVault, Recording, SQLiteVault, Toolkit

ARGUMENTS = {
    "find_passages": "query",
    "transcript_search": "query",
    "search_memory": "keywords",
    "list_transcripts": "keywords",
}
HALF = "half"  # the tag of every second recording


def cpu_seconds(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def peak_megabytes():
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def load(path, file):
    """Time `add_recordings`, without the reading of its input."""
    reading = 0

    def recordings(rows):
        nonlocal reading
        started = time.process_time()
        for row in rows:
            recording = Recording.from_dict(json.loads(row))
            reading += time.process_time() - started
            yield recording
            started = time.process_time()

    with SQLiteVault(path, "UTC") as vault, open(file, encoding="utf-8") as rows:
        return cpu_seconds(hemory.add_recordings, vault, recordings(rows)) - reading


def sync(path, folder, times=1):
    with SQLiteVault(path, "UTC") as vault:
        return median(cpu_seconds(hemory.sync, vault, [folder]) for _ in range(times))


def calls(path, tool, values, interface, is_restricted=False):
    """Give the median time of a tool over some values. The first value only warms the caches."""
    with SQLiteVault(path) as whole:
        vault = hemory.restrict(whole, tags=[HALF]) if is_restricted else whole
        toolkit, function = Toolkit(vault), getattr(hemory, tool)

        def call(value):
            if interface == "toolkit":
                text = toolkit.call(tool, {ARGUMENTS[tool]: value}).text
            else:
                text = function(vault, value)
            assert not text.startswith("# error"), text

        return median([cpu_seconds(call, value) for value in values][1:])


def import_file(file, warming, is_unchanged):
    """Time a file's first import, or its second. `warming` is another file of the same format."""
    with TemporaryDirectory() as folder, SQLiteVault(Path(folder, "v.db"), "UTC") as vault:
        hemory.import_file(MemoryVault("UTC"), warming)
        first = cpu_seconds(hemory.import_file, vault, file)
        return cpu_seconds(hemory.import_file, vault, file) if is_unchanged else first


def question_after_edit(file, most_lines, questions):
    """Give the median time of a `MemoryVault`'s first question after an edit."""
    vault, seconds = MemoryVault("UTC"), []
    with open(file, encoding="utf-8") as rows:
        while most_lines > 0 and (row := rows.readline()):
            recording = Recording.from_dict(json.loads(row))
            hemory.add_recording(vault, recording)
            most_lines -= len(recording.lines)
    hemory.find_passages(vault, questions[0])
    for number, question in enumerate(questions[1:]):
        hemory.edit_line(vault, recording.id, 1, text=f"This is correction {number}.")
        seconds.append(cpu_seconds(hemory.find_passages, vault, question))
    return median(seconds)


if __name__ == "__main__":
    name, *arguments = json.load(sys.stdin)
    print(json.dumps([globals()[name](*arguments), peak_megabytes()]))
