"""The rows about `hemory hook` and `hemory mcp --sync`, on 2,000 made-up logs in a scratch home."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.agents.chats import Server, logs_in, write_chat
from tests.benchmarks.logs import Author
from tests.benchmarks.timing import Row, milliseconds, timed, times_as_long
from tests.shared import ROOT

LOGS, PROJECTS = 2_000, 10
QUESTION = "How did we fix the quokka timeout?"


def measure(megabytes):
    if not (find_spec("mcp") and Path("/proc/self/stat").exists()):
        return []
    with TemporaryDirectory() as folder:
        home = Path(folder)
        environment = {"HOME": folder, "PATH": folder, "PYTHONPATH": str(ROOT)}
        _write_logs(home, megabytes)
        with Server(env=environment) as first, Server(env=environment) as second:
            rows = _calls_during_a_sync(first, second, home)
            second.process.kill()
            rows.append(_idle(first, seconds=min(60, megabytes)))  # short in a trial run
        return rows + _hook(environment)


def _write_logs(home, megabytes):
    author, written = Author(), 0
    for number in range(LOGS):
        text = author.row(str(number), "user", author.words(200))
        while written + len(text) < megabytes * 1e6 * (number + 1) / LOGS:
            text += "".join(author.exchange(str(number)))
        project = f"p{number % PROJECTS}"
        path = logs_in(home).with_name(project) / f"{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        written += path.write_text(text.replace("/work/shop", f"/work/{project}"), "utf-8")
    fix = "We fixed the quokka timeout with a larger pool."
    write_chat(logs_in(home), "fix", "The quokka has a timeout.", fix, project="/work/p0")


def _calls_during_a_sync(first, second, home):
    """Ask both servers in turn. One of them does the sync."""
    reads, writes, answers = [], [], ["still being read"]
    for number in count():
        if "still being read" not in answers[-1]:
            break
        for server in first, second:
            ask = partial(server.call, "find_passages", query="Which file had the zyzzyva error?")
            reads.append(timed(lambda ask=ask: answers.append(ask())))
            create = {"action": "create", "name": f"Person {number} {server.process.pid}"}
            writes.append(timed(partial(server.call, "manage_speaker", **create)))
        time.sleep(0.1)
    write_chat(logs_in(home), "new", "The wombat is new.")
    time.sleep(2)
    assert "wombat is new" in first.call("find_passages", query="wombat")
    return [
        Row(f"the longest {what} during a first sync", "≤ 1 s", milliseconds(most), most > 1)
        for what, most in (("search", max(reads)), ("write", max(writes)))
    ]


def _idle(server, seconds):
    def cpu_seconds():
        fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = cpu_seconds()
    time.sleep(seconds)
    share = (cpu_seconds() - before) / seconds
    return Row(
        f"an idle server with {LOGS:,} logs", "< 1% of a core", f"{share:.2%}", share >= 0.01
    )


def _hook(environment):
    def cpu_seconds(*arguments, name=None):
        event = {"hook_event_name": name, "session_id": "now", "cwd": "/work/p0"}
        command = [sys.executable, "-m", "hemory", *arguments]
        before = _cpu_of_children()
        typed = json.dumps(event | {"prompt": QUESTION}).encode()
        assert b"larger pool" in subprocess.check_output(command, input=typed, env=environment)
        return _cpu_of_children() - before

    runs = [
        (
            cpu_seconds("find", QUESTION),
            cpu_seconds("hook", name="UserPromptSubmit"),
            cpu_seconds("hook", name="SessionStart"),
        )
        for _ in range(21)
    ]
    find, prompt, start = map(median, zip(*runs, strict=True))
    return [
        times_as_long(f"`hemory hook` {when}", 1, seconds, find, "`hemory find`")
        for when, seconds in (("for a prompt", prompt), ("at a session's start", start))
    ]


def _cpu_of_children():
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
