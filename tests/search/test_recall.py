"""How much of the evidence for real questions is on one page. The floors are what was measured."""

import gzip
import json
from statistics import mean

import pytest

from hemory import MemoryVault, Recording, add_recordings, find_passages
from tests.shared import shared_file


@pytest.mark.parametrize(("name", "floor"), [("locomo", 0.86), ("committee", 0.5), ("vcsum", 0.37)])
def test_the_evidence_is_on_the_first_page(name, floor):
    shares = []
    with gzip.open(shared_file(f"questions/{name}.jsonl.gz"), "rt", encoding="utf-8") as rows:
        for data in map(json.loads, rows):
            add_recordings(
                vault := MemoryVault("UTC"), map(Recording.from_dict, data["recordings"])
            )
            for question in data["questions"]:
                page = find_passages(vault, question["query"])
                shares.append(mean(line in page for line in question["gold"]))
    assert mean(shares) >= floor
