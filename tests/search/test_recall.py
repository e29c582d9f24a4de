"""The ranking on real questions. A change to it must not lose more than a point on any set."""

import pytest

from tests.benchmarks import recall
from tests.shared import shared_file


@pytest.mark.parametrize(("name", "target"), recall.TARGETS.items())
def test_the_evidence_is_on_the_first_page(name, target):
    assert recall.evidence(shared_file(f"questions/{name}.jsonl.gz")) >= target - 0.01


def test_a_misheard_name_is_among_the_similar_words():
    share = recall.misheard(shared_file("questions/misheard.jsonl.gz"))
    assert share >= recall.MISHEARD_TARGET - 0.01


def test_the_new_value_of_a_fact_is_on_the_first_page():
    assert recall.latest(shared_file("questions/beam.jsonl.gz")) >= recall.LATEST_TARGET


def test_recall_keeps_the_evidence_of_a_page_of_its_size():
    assert recall.share_recalled(shared_file("questions/locomo.jsonl.gz")) >= recall.RECALLED_TARGET
