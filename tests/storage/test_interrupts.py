"""Ctrl-C at every point of a write, and transactions inside one another."""

import gc
import os
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count
from threading import Timer, get_ident

import pytest

import hemory
from hemory import MemoryVault, SQLiteVault, VaultError, add_recording
from hemory.backend import AFTER_ALL, PersonRecord
from tests.helpers import add, dump, recording, records_in, texts
from tests.internals import sqlite_connections

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def interrupted(work, at):
    """Raise where Python checks for signals: on entering a function, and after a built-in one.

    Returns the exception, with the traceback that a notebook would keep, or None if it came late.
    """
    points = count()

    def maybe_raise(frame, event, argument):
        is_closing = frame.f_code.co_flags & 0x20 and event == "call"  # a generator being resumed
        if event in ("call", "c_return") and not is_closing and next(points) == at:
            raise KeyboardInterrupt

    gc.disable()  # the collector's callbacks, such as Hypothesis's, would swallow the interrupt
    try:
        sys.setprofile(maybe_raise)
        work()
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.setprofile(None)
        gc.enable()
    return None


def version(word):
    return recording("r", word, ("s2", f"{word} again"), names={"s2": word})


def assert_nothing_is_locked(vault, other_thread):
    if isinstance(vault, SQLiteVault):
        with closing(sqlite3.connect(vault.path, timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")
    other_thread.submit(hemory.set_timezone, vault, None).result(timeout=20)


@pytest.mark.long
def test_an_interrupt_at_any_point_leaves_the_old_or_the_new_and_no_lock(vault):
    def state():
        return hemory.search_memory(vault, ["e"]), hemory.list_unidentified_speakers(vault)

    states = []
    for word in ("new", "old"):
        add_recording(vault, version(word), replace=True)
        states.append(state())
    with ThreadPoolExecutor(1) as other_thread:
        # On a server each try is slow, and Wine runs out of handles, so only some are tried there.
        for at in count(step=11 if hasattr(vault, "name") or os.name == "nt" else 1):
            kept = interrupted(lambda: add_recording(vault, version("new"), replace=True), at)
            assert_nothing_is_locked(vault, other_thread)
            assert state() in states, at
            if kept is None and at > 500:
                break
            add_recording(vault, version("old"), replace=True)
    assert not isinstance(vault, SQLiteVault) or vault.check() == []


def test_an_interrupt_while_a_failed_write_is_undone_loses_nothing():
    add_recording(vault := MemoryVault(), version("old"))
    before = dump(vault)
    hemory.list_speakers(vault)  # its first use imports it, and an import may swallow an interrupt
    for at in count():
        with suppress(ZeroDivisionError), vault.write() as writer:
            writer.delete_lines(1)
            writer.put([PersonRecord(1, "Other"), PersonRecord(2, "More")])
            raise ZeroDivisionError
        kept = interrupted(lambda: hemory.list_speakers(vault), at)
        assert dump(vault) == before
        if kept is None:
            break
    assert at > 50


@pytest.mark.skipif(os.name == "nt", reason="a signal cannot be sent to a thread there")
def test_an_interrupt_while_waiting_for_another_thread_leaves_that_thread_its_turn():
    vault = MemoryVault()

    def wait_until_interrupted():
        before = signal.signal(signal.SIGINT, signal.default_int_handler)  # it may be ignored
        try:
            Timer(0.05, signal.pthread_kill, [get_ident(), signal.SIGINT]).start()
            hemory.list_speakers(vault)
        finally:
            signal.signal(signal.SIGINT, before)

    with ThreadPoolExecutor(1) as other_thread, ExitStack() as stack:
        writer = other_thread.submit(stack.enter_context, vault.write()).result()
        with pytest.raises(KeyboardInterrupt):
            wait_until_interrupted()
        writer.put([PersonRecord(1, "Al")])
        other_thread.submit(stack.close).result()
    assert "Al" in hemory.list_speakers(vault)


def test_a_write_does_not_show_in_a_snapshot_of_the_same_thread(vault):
    with vault.read() as reader:
        add(vault, "r", "a", names={"s1": "Al"})
        assert (reader.count_before(AFTER_ALL), list(reader.all(PersonRecord))) == (0, [])
    assert texts(vault) == ["a"]


def test_a_read_inside_a_write_sees_only_what_is_committed(vault):
    add(vault, "r", "a")
    with vault.write() as writer:
        writer.delete_lines(1)
        assert texts(vault) == ["a"]
    assert texts(vault) == []


def test_a_write_inside_a_write_is_refused(vault, monkeypatch):
    monkeypatch.setattr(sqlite_connections, "LOCK_WAIT_SECONDS", 0.05)
    with vault.write(), pytest.raises(VaultError):
        add(vault, "r", "a")
    assert texts(vault) == []


@pytest.mark.parametrize("error", [StopIteration, GeneratorExit, ValueError])
def test_a_transaction_passes_exceptions_on_and_works_in_an_exit_stack(vault, error):
    def fail():
        with ExitStack() as stack:
            stack.enter_context(vault.write()).put([PersonRecord(1, "Al")])
            raise error

    with pytest.raises(error):
        fail()
    assert records_in(vault) == {}


@pytest.fixture
def pool(server):
    """Its URL, since an interrupt inside psycopg's own pool can cost that pool a connection."""
    return server.url()
