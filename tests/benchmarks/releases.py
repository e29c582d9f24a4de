"""Time this tree against an earlier release, which is taken from the clone's history.

The two take turns, each in new processes, and every figure is CPU time. `jobs` has the timed work.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from collections import Counter
from io import BytesIO
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from tests.benchmarks import jobs, logs
from tests.benchmarks.speech import (
    MOST_SIZE,
    RARE_CHINESE,
    RARE_ENGLISH,
    memory_row,
    recordings,
    words_of,
)
from tests.benchmarks.timing import Row, against
from tests.shared import ROOT

PEER, COMMIT = "0.3.0", "adda481"
ROUNDS = 3
SAMPLE_LINES = 100_000  # from which questions, keywords and files to import are made
IMPORTED_LINES, FEW_LINES, MEMORY_LINES = 50_000, 500, 300_000
FORMATS = ("txt", "vtt", "csv", "json")

CODE_QUESTIONS = """why does the test fail; how is the socket timeout set; parse_args error; where
is TypeError raised; how do we close the connection; which encoding is the default; what did we
change in the logging handler; thread lock deadlock; zip archive compression level; why is the
decimal rounding wrong; add a command line option; remove the temporary directory; how does pickle
handle recursion; unicode escape in the parser; where do we read the environment variable; what is
the buffer size; datetime timezone offset; why did the subprocess hang; rename the function"""
STRANGERS = "Kirstiena Zorblat Mikkelsen Anastazia Okonkwo Vandermeer Thibodeaux Szymanski"


class Releases:
    """Runs jobs and commands on both releases. Each has a folder of its own, with its vaults."""

    def __init__(self, work):
        packed = subprocess.check_output(["git", "archive", "--format=zip", COMMIT], cwd=ROOT)
        ZipFile(BytesIO(packed)).extractall(work / "source")
        self.work, self.sources = work, {"now": ROOT, PEER: work / "source"}
        self.peaks = []  # megabytes of this tree's processes
        for release in self.sources:
            (work / release).mkdir()

    def job(self, what, target, job, *arguments, rounds=ROUNDS):
        """Give the row for a function of `jobs`."""

        def seconds(release):
            request = json.dumps([job.__name__, *arguments], default=str).encode()
            result, megabytes = json.loads(self._run(release, ["-P", jobs.__file__], request))
            if release == "now" and megabytes:
                self.peaks.append(megabytes)
            return result

        return self._in_turns(what, target, seconds, rounds)

    def tool(self, what, target, vault, tool, values, *, is_restricted=False):
        """Give a row for the tool as a function, and one for it in a `Toolkit`."""
        for name, interface in [(what, "function"), ("the same in a `Toolkit`", "toolkit")]:
            yield self.job(name, target, jobs.calls, vault, tool, values, interface, is_restricted)

    def command(self, what, target, vault, command, values):
        """Give the row for a command as a whole process, which runs once with each value."""
        import resource

        remaining = {release: iter(values) for release in self.sources}

        def seconds(release):
            arguments = ["-m", "hemory", command, next(remaining[release]), "--vault", vault]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            self._run(release, arguments)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        return self._in_turns(what, target, seconds, len(values))

    def _in_turns(self, what, target, seconds, rounds):
        ours, theirs = zip(*((seconds("now"), seconds(PEER)) for _ in range(rounds)), strict=True)
        return against(what, PEER, target, median(ours), median(theirs))

    def _run(self, release, arguments, request=b""):
        environment = os.environ | {
            "HOME": str(self.work / release),
            "PYTHONPATH": str(self.sources[release]),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(self.work / "bytecode"),
        }
        return subprocess.check_output(
            [sys.executable, *arguments], input=request, cwd=self.work / release, env=environment
        )


def measure(file, lines, log_folder=None):
    with TemporaryDirectory() as folder:
        work = Path(folder)
        releases, speech = Releases(work), work / "speech.jsonl"
        text_bytes = _write_speech(speech, recordings(file, lines))
        sample = min(lines, SAMPLE_LINES)
        texts = [line["text"] for each in recordings(speech, sample) for line in each["lines"]]
        words = Counter(word for each in recordings(speech, sample) for word in words_of(each))
        questions = _questions_about(texts)
        if not log_folder:
            log_folder = work / "logs"
            logs.write_logs(log_folder, lines / 20_000)

        yield releases.job("`add_recordings`", 1, jobs.load, "speech.db", speech, rounds=1)
        size = (work / "now" / "speech.db").stat().st_size / text_bytes
        yield Row("its file", f"≤ {MOST_SIZE}× the text", f"{size:.2f}×", size > MOST_SIZE)
        yield from _questions(releases, questions)
        yield from _keywords(releases, words)
        yield from _logs(releases, log_folder.resolve())
        yield memory_row("the highest peak of memory so far", max(releases.peaks, default=None))
        yield from _imports(releases, texts)
        what = "a `MemoryVault`'s first question after an edit"
        arguments = speech, MEMORY_LINES, questions[:6]
        yield releases.job(what, 20, jobs.question_after_edit, *arguments, rounds=1)


def _write_speech(path, source):
    """Write recordings with a tag on every second one. Give the size of their text in bytes."""
    text_bytes = 0
    with path.open("w", encoding="utf-8") as rows:
        for number, recording in enumerate(source):
            rows.write(json.dumps(recording | {"tags": [] if number % 2 else [jobs.HALF]}) + "\n")
            text_bytes += sum(len(line["text"].encode()) for line in recording["lines"])
    return text_bytes


def _questions_about(texts):
    """Each asks about three to ten words, or characters, from a line chosen at random."""
    chance, questions = Random(0), []
    for text in chance.choices([text for text in texts if len(text) > 50] or texts, k=60):
        text = text.replace('"', "")
        parts, space = (text.split(), " ") if text.isascii() else (list(text), "")
        length = chance.randint(3, 10)
        start = chance.randrange(max(1, len(parts) - length))
        questions.append(f"What was said about {space.join(parts[start : start + length])}?")
    return questions


def _questions(releases, questions):
    asking = "speech.db", "find_passages"
    unheard = [f"What did {name} say about the budget?" for name in STRANGERS.split()]
    yield from releases.tool("the median question", 3, *asking, questions)
    yield from releases.tool("a restricted question", 3.5, *asking, questions, is_restricted=True)
    yield from releases.tool("a question with a word that nobody said", 2, *asking, unheard)
    yield releases.command("`hemory find`", 1.6, "speech.db", "find", questions[:9])


def _keywords(releases, words):
    by_count = [word for word, _ in words.most_common()]
    rarest = [word for word in by_count if len(word) > 3][-500:]
    rare = [*Random(0).sample(rarest, min(40, len(rarest))), RARE_ENGLISH, RARE_CHINESE]
    what = "`search_memory`: a rare keyword"
    yield from releases.tool(what, 1.5, "speech.db", "search_memory", [[word] for word in rare])
    common = [[word] for word in by_count if len(word) > 2][:25:6]
    what = "`list_transcripts`: a common keyword"
    yield from releases.tool(what, 3, "speech.db", "list_transcripts", [[RARE_ENGLISH], *common])


def _logs(releases, folder):
    questions = [" ".join(each.split()) for each in CODE_QUESTIONS.split(";")]
    common = [logs.RARE, "error", "the", "return"]
    yield releases.job("the first sync of coding logs", 1.4, jobs.sync, "logs.db", folder, rounds=1)
    yield releases.job("a sync that finds nothing new", 1.6, jobs.sync, "logs.db", folder, 5)
    yield releases.command("the same as `hemory sync`", 1.6, "logs.db", "sync", [folder] * 9)
    yield from releases.tool(
        "the median question of logs", 3, "logs.db", "find_passages", questions
    )
    yield releases.command("the same as `hemory find`", 1.6, "logs.db", "find", questions[:9])
    what = "`list_transcripts`: a common keyword of logs"
    yield from releases.tool(what, 3, "logs.db", "list_transcripts", [[word] for word in common])
    what = "`transcript_search`: a common word"
    yield from releases.tool(what, 2, "logs.db", "transcript_search", common)


def _imports(releases, texts):
    for extension in FORMATS:
        warming = _write_transcript(releases.work, extension, texts[-20:])
        for some in texts[:IMPORTED_LINES], texts[:FEW_LINES]:
            file = _write_transcript(releases.work, extension, some)
            what = f"importing {len(some):,} lines of {extension}"
            yield releases.job(what, 2, jobs.import_file, file, warming, False)
            what = "the same file again"
            yield releases.job(what, 20, jobs.import_file, file, warming, True, rounds=1)


def _write_transcript(folder, extension, texts):
    """Write the texts as a file of that format, with made-up times and speakers."""
    chance, cues, start = Random(0), [], 0
    for text in texts:
        end = start + 1 + min(len(text), 400) // 16
        cues.append((start, end, chance.choice(["Ana Ruiz", "Tom Lund", "Ida Berg"]), text))
        start = end
    path, columns = (
        folder / f"2026-06-05 {len(texts)}.{extension}",
        "start end speaker text".split(),
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        if extension == "txt":
            file.writelines(f"[{_clock(start)}] {who}: {text}\n" for start, _, who, text in cues)
        elif extension == "vtt":
            file.write("WEBVTT\n\n")
            for start, end, who, text in cues:
                file.write(f"{_clock(start)}.000 --> {_clock(end)}.000\n{who}: {text}\n\n")
        elif extension == "csv":
            csv.writer(file).writerows([columns, *cues])
        else:
            json.dump({"segments": [dict(zip(columns, cue, strict=True)) for cue in cues]}, file)
    return path


def _clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def print_table(file, lines, log_folder=None):
    print(f"| Work | Target | {lines:,} lines |\n| --- | --- | --- |")
    for row in measure(file, lines, log_folder):
        print(f"| {row.work} | {row.target} | {row.shown(lines)} |", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.releases", description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="native JSON Lines (default: made up)")
    parser.add_argument("--lines", type=int, nargs="+", default=[100_000], help="sizes")
    parser.add_argument("--log-folder", type=Path, help="agents' logs (default: made up)")
    options = parser.parse_args()
    for lines in options.lines:
        print_table(options.file, lines, options.log_folder)


if __name__ == "__main__":
    main()
