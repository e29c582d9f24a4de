"""Real processes on one real file."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

import hemory
from hemory import SQLiteVault, iter_recordings
from tests.effort import quick_and_long
from tests.helpers import code, search
from tests.shared import ROOT
from tests.storage.worker import LINES


@pytest.fixture
def path(tmp_path):
    return tmp_path / "v.db"


@pytest.fixture
def start(path):
    """Starts a worker for each job, and lets them all open the vault at the same moment."""
    with ExitStack() as stack:

        def start(*jobs):
            workers = []
            for job in jobs:
                command = [sys.executable, "-m", "tests.storage.worker", path, *job]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
                environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
                worker = subprocess.Popen(command, cwd=ROOT, env=environment, **pipes)
                workers.append(stack.enter_context(worker))
                stack.callback(worker.kill)
            assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * len(jobs)
            for worker in workers:
                print(file=worker.stdin, flush=True)
            return workers

        yield start


def finished(worker):
    printed = worker.stdout.read()
    assert worker.wait() == 0
    return printed.splitlines()


def whole_recordings(path):
    with SQLiteVault(path) as vault:
        assert vault.check() == []
        sizes = {each.id: len(each.lines) for each in iter_recordings(vault)}
    assert set(sizes.values()) == {LINES}
    return set(sizes)


@quick_and_long("rounds", 1, 4)
def test_killed_writers_leave_every_acknowledged_recording_and_no_partial_one(path, start, rounds):
    acknowledged = set()
    for round in range(rounds):
        workers = start(("load", f"a{round}"), ("load", f"b{round}"))
        acknowledged.update(worker.stdout.readline().strip() for worker in workers)
        time.sleep(0.007 * (3 - round))
        for worker in workers:
            worker.kill()
        for worker in workers:
            acknowledged.update(row.strip() for row in worker.stdout if row.endswith("\n"))
        assert whole_recordings(path) >= acknowledged


def test_four_processes_create_and_fill_one_new_file(path, start):
    workers = start(*[("load", name, "10") for name in "abcd"])
    assert {id for worker in workers for id in finished(worker)} == whole_recordings(path)
    with SQLiteVault(path) as vault:
        assert sorted(each.recordings for each in hemory.get_speakers(vault)) == [12, 12, 16]


def test_two_processes_that_create_one_name_get_one_ok_and_one_conflict(start):
    answers = [finished(worker)[0] for worker in start(("create", "Al"), ("create", "AL"))]
    assert sorted(map(code, answers)) == ["ok", "speaker_name_conflict"]


def test_each_call_reads_one_snapshot(path, start):
    (writer,) = start(("flip",))
    writer.stdout.readline()
    with SQLiteVault(path, read_only=True) as vault:
        changes, size = 0, None
        while changes < 20:
            page = search(vault, "0")
            changes, size = changes + (page.scanned != size), page.scanned
            assert [(line.name, line.text) for line in page.lines] == [(str(size),) * 2] * size
            assert writer.poll() is None


def test_a_backup_is_whole_while_another_process_writes(path, start):
    (writer,) = start(("load", "a"))
    acknowledged = {writer.stdout.readline().strip() for _ in range(3)}
    with SQLiteVault(path, read_only=True) as vault:
        vault.backup(path.with_name("copy.db"))
    assert writer.poll() is None
    writer.kill()
    assert whole_recordings(path.with_name("copy.db")) >= acknowledged


@pytest.mark.skipif(os.name == "nt", reason="POSIX limits")
def test_a_full_disk_is_an_error_that_loses_nothing(path, start):
    acknowledged = finished(*start(("fill_the_disk",)))
    assert len(acknowledged) > 2
    assert acknowledged[-1] == "room-again-0"
    assert whole_recordings(path) == set(acknowledged)
