"""How much of what people wrote about a meeting its digest has, and what a digest costs."""

import re
from statistics import mean

import hemory
from hemory import parse
from tests.benchmarks.recall import PAGE, vaults_in
from tests.benchmarks.timing import Row
from tests.internals import is_only_asking

TARGET = 0.5


def stems(text):
    return {w[:6] for w in re.findall(r"[a-z]{3,}", text.lower()) if not is_only_asking(w)}


def coverage(file):
    """Give the share of the summaries' words, among those that were said, that a page has."""
    shares = []
    for data, vault in vaults_in(file):
        for recording in data["recordings"]:
            id, said = recording["id"], " ".join(line["text"] for line in recording["lines"])
            page = hemory.read_transcript(vault, recording_id=id, digest=True, page_chars=PAGE)
            shown = " ".join(line.text for line in parse.read_transcript(page).lines)
            wanted = stems(data["summaries"][id]) & stems(said)
            shares.append(len(wanted & stems(shown)) / len(wanted))
    return mean(shares)


def measure(folder):
    share = coverage(folder / "digests.jsonl.gz")
    work = "what people wrote about a meeting, in its digest"
    return [Row(work, f"{TARGET:.2f}", f"{share:.3f}", share < TARGET)]
