"""The rows about linking embeddings into voices."""

import gzip
import json
from collections import Counter
from math import comb
from random import Random
from statistics import mean

from hemory import Line, MemoryVault, Recording, Voiceprint, add_recording
from hemory.backend import Selection
from tests.benchmarks.timing import Row

ORDERS = 20


def read(path):
    """Rows of {"id": …, "labels": {label: {"person": …, "embedding": […]}}}."""
    with gzip.open(path, "rt", encoding="utf-8") as rows:
        return list(map(json.loads, rows))


def link(vault, meetings):
    """Load the meetings, and return the (voice, true person) of each label."""
    for meeting in meetings:
        labels = meeting["labels"]
        lines = [Line(i, None, label, labels[label]["person"]) for i, label in enumerate(labels)]
        prints = {label: Voiceprint(labels[label]["embedding"], "resemblyzer") for label in labels}
        add_recording(vault, Recording(meeting["id"], "2026-01-01T00:00Z", None, lines, prints))
    with vault.read() as reader:
        return [(line.voice, line.text) for line in reader.scan(Selection(), [], False, 10**6)]


def precision_and_recall(links):
    def pairs(items):
        return sum(comb(size, 2) for size in Counter(items).values())

    right = pairs(links)
    return right / pairs(voice for voice, _ in links), right / pairs(who for _, who in links)


def measure(path):
    meetings = read(path)
    shuffled = [Random(seed).sample(meetings, len(meetings)) for seed in range(ORDERS)]
    rows = []
    for what, orders in [("the file's order", [meetings]), (f"mean of {ORDERS} orders", shuffled)]:
        scores = [precision_and_recall(link(MemoryVault(), order)) for order in orders]
        precision, recall = map(mean, zip(*scores, strict=True))
        missed = precision < 0.999 or recall < 0.80
        work = f"voice linking, pairwise precision and recall: {what}"
        rows.append(Row(work, "0.999, 0.80", f"{precision:.4f}, {recall:.3f}", missed))
    return rows
