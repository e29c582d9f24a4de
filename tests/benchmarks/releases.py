"""The rows whose peer is an earlier release, which is taken from the clone's history."""

import json
import os
import subprocess
import sys
from collections import Counter
from io import BytesIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from tests.benchmarks import logs
from tests.benchmarks.speech import RARE_ENGLISH, recordings, words_of
from tests.benchmarks.timing import against, timed
from tests.shared import ROOT

COMMITS = {"0.1.0": "e5b612a", "0.2.0": "856751e"}
# Each of these runs in a new process, with `vault` open.
OPENING = (
    "import json, sys, timeit; from hemory import *; vault = SQLiteVault(sys.argv[1], 'UTC')\n"
)
LOADING = (
    "for row in open('lines.jsonl'): add_recording(vault, Recording.from_dict(json.loads(row)))"
)
CODE_QUESTIONS = ["how is the socket timeout set", "parse_args error", "where is TypeError raised"]


def measure(file, lines):
    with TemporaryDirectory() as folder:
        work = Path(folder)
        with (work / "lines.jsonl").open("w") as rows:
            rows.writelines(json.dumps(each) + "\n" for each in recordings(file, lines))
        logs.write_logs(work / "logs", lines / 20_000)
        for name, commit in COMMITS.items():
            packed = subprocess.check_output(["git", "archive", "--format=zip", commit], cwd=ROOT)
            ZipFile(BytesIO(packed)).extractall(work / name)

        def run(release, *arguments):
            source = work / release if release in COMMITS else ROOT
            compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "pyc")}
            environment = os.environ | compiled | {"PYTHONPATH": str(source)}
            return subprocess.check_output([sys.executable, *arguments], cwd=work, env=environment)

        def inside(call, repeats, before="", vault="speech"):
            timing = (
                f"{before}\nprint(min(timeit.repeat(lambda: {call}, number=1, repeat={repeats})))"
            )
            return lambda release: float(run(release, "-c", OPENING + timing, f"{release}.{vault}"))

        def whole_process(release):
            arguments = "-m", "hemory", "find", "the budgets", "--vault", f"{release}.speech"
            return timed(lambda: run(release, *arguments))

        for release in ("now", *COMMITS):
            run(release, "-c", OPENING + LOADING, f"{release}.speech")
        for release in ("now", "0.2.0"):
            run(release, "-c", OPENING + "sync(vault, ['logs'])", f"{release}.code")
        counts = Counter(word for each in recordings(file, lines // 3) for word in words_of(each))
        phrase = " ".join(word for word, _ in counts.most_common(6)[::-1])
        unheard = "find_passages(vault, 'What did Kirstiena say about the budget?')"
        of_code = f"[find_passages(vault, each) for each in {CODE_QUESTIONS}]"
        warming = "find_passages(vault, 'the budget')"
        for what, peer, target, seconds in [
            ("a rare word", "0.1.0", 1, inside(f"search_memory(vault, [{RARE_ENGLISH!r}])", 20)),
            (
                "an absent phrase of common words",
                "0.1.0",
                1,
                inside(f"search_memory(vault, [{phrase!r}])", 3),
            ),
            (
                "the first question with a word that nobody said",
                "0.2.0",
                3,
                inside(unheard, 1, warming),
            ),
            ("the same in chats full of code", "0.2.0", 3, inside(unheard, 1, warming, "code")),
            ("three questions in chats full of code", "0.2.0", 1, inside(of_code, 3, vault="code")),
            ("`hemory find`, the whole process", "0.2.0", 1.8, whole_process),
        ]:
            ours, theirs = zip(*((seconds("now"), seconds(peer)) for _ in range(3)), strict=True)
            yield against(what, peer, target, median(ours), median(theirs))
