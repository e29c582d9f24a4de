"""add_recordings."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from attrs import evolve

import hemory
from hemory import (
    ConflictError,
    InvalidInputError,
    SQLiteVault,
    VaultError,
    add_recording,
    add_recordings,
    iter_recordings,
    search_memory,
)
from hemory.testing import SpyVault, generate_recordings
from tests.helpers import CountingVault, add, dump, recording
from tests.internals import inverted_index, loading


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(loading, "BATCH_RECORDINGS", 3)
    monkeypatch.setattr(loading, "BATCH_LINES", 300)


def ids_in(vault):
    return [each.id for each in iter_recordings(vault)]


def numbered_recordings(count):
    return [recording(f"r{n}", f"Line {n}.", names={"s1": f"Person {n % 4}"}) for n in range(count)]


def test_it_stores_and_reports_what_one_by_one_would(new_vault, small_batches):
    first = list(generate_recordings(1500))
    edited = evolve(first[0], lines=first[0].lines[1:])
    given = [*first, first[1], edited, edited, *numbered_recordings(5), first[0]]
    one_by_one, together = new_vault(), new_vault()
    reports = [add_recording(one_by_one, each, replace=True) for each in given]
    assert add_recordings(together, iter(given), replace=True) == reports
    assert {report.status for report in reports} == {"added", "unchanged", "replaced"}
    assert dump(together) == dump(one_by_one)
    assert search_memory(together, ["budget"]) == search_memory(one_by_one, ["budget"])
    assert not isinstance(together, SQLiteVault) or together.check() == []


def test_nothing_to_add_is_no_transaction(vault):
    assert add_recordings(SpyVault(vault).fail_on(1), []) == []


@pytest.mark.parametrize("index", [1, 3, 5])
@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (recording("r0", "Other words."), ConflictError),
        (
            recording("x", "a", ("b", "b"), voiceprints={"b": None}, names={"s1": "A", "b": "B"}),
            InvalidInputError,
        ),
        ({"id": "a dict"}, InvalidInputError),
    ],
)
def test_all_before_a_refused_one_is_stored_and_nothing_else(
    new_vault, small_batches, index, bad, error
):
    good, vault, expected = numbered_recordings(8), new_vault(), new_vault()
    with pytest.raises(error, match=rf"^recordings\[{index}\]: "):
        add_recordings(vault, [*good[:index], bad, *good[index:]])
    add_recordings(expected, good[:index])
    assert dump(vault) == dump(expected)


@pytest.mark.parametrize(("error", "kept"), [(OSError, 5), (KeyboardInterrupt, 3)])
def test_a_source_that_breaks_off_can_be_loaded_again(vault, small_batches, error, kept):
    def source():
        yield from numbered_recordings(5)
        raise error

    with pytest.raises(error):
        add_recordings(vault, source())
    statuses = [report.status for report in add_recordings(vault, numbered_recordings(7))]
    assert statuses == ["unchanged"] * kept + ["added"] * (7 - kept)


def test_a_storage_fault_costs_only_the_batch_in_progress(vault, small_batches):
    with pytest.raises(VaultError):
        add_recordings(SpyVault(vault).fail_on(3), numbered_recordings(9))
    assert len(ids_in(vault)) == 6


def test_a_batch_ends_after_so_many_lines_too(vault, small_batches):
    with pytest.raises(VaultError):
        add_recordings(SpyVault(vault).fail_on(2), [recording(id, *"x" * 150) for id in "abc"])
    assert ids_in(vault) == ["a", "b"]


def test_the_source_is_read_outside_any_transaction(vault, small_batches):
    def source(other_thread):
        for each in numbered_recordings(7):
            other_thread.submit(vault.conversations.append, "log", [each.id]).result(timeout=20)
            yield each

    with ThreadPoolExecutor(1) as other_thread:
        add_recordings(vault, source(other_thread))
    assert vault.conversations.get("log") == ids_in(vault)


def test_a_waiting_writer_gets_in_between_the_batches(vault, small_batches):
    class Interrupted(CountingVault):
        waiting = None

        @contextmanager
        def write(self):
            with vault.write() as writer:
                self.waiting = self.waiting or other_thread.submit(add, vault, "other", "Me too.")
                yield writer

    with ThreadPoolExecutor(1) as other_thread:
        add_recordings(Interrupted(vault), numbered_recordings(30))
    assert 3 <= ids_in(vault).index("other") < 30


@pytest.mark.parametrize("given", [None, recording("r", "a")])
def test_it_takes_only_something_to_iterate_over(vault, given):
    with pytest.raises(InvalidInputError, match="list of them"):
        hemory.add_recordings(vault, given)


def test_a_transaction_with_more_blocks_than_may_wait_indexes_them_all(
    new_sqlite_vault, monkeypatch
):
    monkeypatch.setattr(inverted_index, "_MOST_WAITING", 3)
    add_recordings(vault := new_sqlite_vault(), generate_recordings(2000))
    assert vault.check() == []
