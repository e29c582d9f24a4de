"""Real forks. Each scenario runs in a process of its own, so that pytest itself is not forked."""

import os
import subprocess
import sys

import pytest

from hemory import SQLiteVault, iter_recordings
from tests.shared import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")

PREAMBLE = """
import ctypes, os, sys, threading
from hemory import *
from tests.helpers import add

path = sys.argv[1]
vault = SQLiteVault(path)
add(vault, "first", "a")

def load(vault, prefix, count=10):
    try:
        for number in range(count):
            print(add(vault, f"{prefix}-{number}", "a").recording_id, flush=True)
    except VaultError as error:
        print(error, file=sys.stderr, flush=True)
"""


@pytest.fixture
def run(tmp_path):
    """Runs a scenario, checks that what it acknowledged is stored, and gives its errors too."""

    def run(scenario):
        path = tmp_path / "v.db"
        command = [sys.executable, "-W", "ignore", "-c", PREAMBLE + scenario, path]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
        with SQLiteVault(path) as vault:
            assert vault.check() == []
            assert {each.id for each in iter_recordings(vault)} == {"first", *done.stdout.split()}
        return len(done.stdout.split()), done.stderr

    return run


@pytest.mark.parametrize("in_child", ["vault", "SQLiteVault(path)"])
def test_a_child_goes_on_writing_after_its_parent_has_closed_the_vault(run, in_child):
    scenario = f"""
to_parent, to_child = os.pipe(), os.pipe()
if not os.fork():
    mine = {in_child}
    for step in "ab":
        load(mine, f"child-{{step}}")
        os.write(to_parent[1], b"x")
        os.read(to_child[0], 1)
    sys.exit()
os.read(to_parent[0], 1)
vault.close()
os.write(to_child[1], b"x")
os.read(to_parent[0], 1)
with SQLiteVault(path) as again:
    load(again, "parent")
os.write(to_child[1], b"x")
os.wait()
"""
    assert run(scenario) == (30, "")


def test_a_fork_waits_for_the_calls_of_other_threads(run):
    scenario = """
stop = threading.Event()
def keep_busy(work):
    while not stop.is_set():
        work()
for work in (lambda: search_memory(vault), lambda: vault.conversations.append("c", ["x" * 9999])):
    threading.Thread(target=keep_busy, args=[work]).start()
for child in range(8):
    if not os.fork():
        load(vault, child, 2)
        os._exit(0)
    os.wait()
stop.set()
"""
    assert run(scenario) == (16, "")


@pytest.mark.parametrize("fork", ["os.fork()", "ctypes.PyDLL(None).fork()"])
def test_a_child_forked_inside_a_transaction_refuses_and_does_no_harm(run, fork):
    scenario = f"""
try:
    with vault.write() as writer:
        writer.delete_lines(99)
        if not (child := {fork}):
            try:
                SQLiteVault(path)
            except VaultError as error:
                print(error, file=sys.stderr)
        else:
            os.wait()
except VaultError as error:
    print(error, file=sys.stderr)
load(vault, "parent" if child else "child")
"""
    stored, errors = run(scenario)
    assert (stored, errors.count("'spawn'"), errors.count("cannot go on in a forked")) == (10, 2, 1)


def test_a_child_that_exits_does_not_roll_back_its_parents_transaction(run):
    scenario = """
from hemory.backend import PersonRecord
with vault.write() as writer:
    writer._db.execute("PRAGMA cache_size = 10")  # so that uncommitted pages go to the log
    writer.put([PersonRecord(n, f"Name {n}", None, "x" * 5000) for n in range(1, 2000)])
    if not os.fork():
        sys.exit()
    os.wait()
"""
    assert run(scenario) == (0, "")
