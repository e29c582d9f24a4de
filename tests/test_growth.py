"""Ten times the data is ten times the work in all, and no more work for one small call.

Work is counted in function calls and in steps of SQLite, so nothing here depends on a clock.
"""

import asyncio
import sqlite3
import sys
from functools import partial

import pytest

import hemory
from hemory.testing import generate_recordings
from tests.benchmarks.shapes import MOST_GROWTH, SHAPES, forget_in_a_long_chat
from tests.helpers import CountingVault, add


@pytest.fixture
def steps_of(monkeypatch):
    steps, connect = 0, sqlite3.connect

    def step(*_):
        nonlocal steps
        steps += 1

    def counting(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_progress_handler(step, 20)
        return db

    def steps_of(work):
        before = steps
        sys.setprofile(step)
        try:
            work()
        finally:
            sys.setprofile(None)
        return steps - before

    monkeypatch.setattr(sqlite3, "connect", counting)
    return steps_of


@pytest.mark.long
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.prepare.__name__)
def test_work_follows_the_size(steps_of, new_vault, tmp_path_factory, shape):
    if shape.prepare is forget_in_a_long_chat and isinstance(new_vault(), hemory.MemoryVault):
        pytest.skip("a MemoryVault has no index of substrings, so it reads every message")
    large = min(max(shape.size // 10, 300), 20_000) if shape.size > 50_000 else shape.size // 10
    steps = []
    for size in (large // 10, large):
        work = shape.prepare(new_vault(), tmp_path_factory.mktemp("shape"), size)
        steps.append(steps_of(work))
    assert steps[1] <= steps[0] * MOST_GROWTH[shape.cost]


@pytest.mark.parametrize(
    "query", [{"keywords": ["quokka"]}, {"speaker_id": "spk_1"}, {"recording_id": "rare"}]
)
@pytest.mark.long
def test_the_indexes_spare_a_search_the_other_lines(steps_of, new_sqlite_vault, query):
    steps = []
    for size in (2_000, 20_000):
        hemory.add_recordings(vault := new_sqlite_vault(), generate_recordings(size))
        add(vault, "rare", "A quokka.", names={"s1": "Rare"}, started_at="2026-01-01T12:00Z")
        steps.append(steps_of(partial(hemory.search_memory, vault, **query)))
    assert steps[1] < steps[0] * 1.5


def test_the_last_items_of_a_session_are_read_alone(vault):
    pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    vault.conversations.save("c", [{"role": "user", "content": str(n)} for n in range(500)])
    session = VaultSession(counted := CountingVault(vault), "c")
    assert counted.rows_read_by(lambda: asyncio.run(session.get_items(5))) < 10
    assert counted.rows_read_by(lambda: asyncio.run(session.pop_item())) < 10
