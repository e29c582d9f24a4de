"""How much of the evidence for a real question is on one page, for hemory and for FTS5's BM25."""

import gzip
import json
import sqlite3
from contextlib import closing
from statistics import mean
from textwrap import wrap

from hemory import MemoryVault, Recording, add_recordings, find_passages, parse, recall
from tests.benchmarks.peers import bm25, index_words
from tests.benchmarks.timing import Row
from tests.internals import Question

TARGETS = {
    "locomo": 0.87,
    "committee": 0.54,
    "vcsum": 0.41,
    "icsi": 0.13,
    "multilingual": 0.97,
    "beam": 0.63,
    "replies": 0.97,
}
LATEST_TARGET = 17
MISHEARD_TARGET = 0.52
RECALLED_TARGET = 0.88
PAGE = 6_000
ROW_OVERHEAD = 30  # what the peer is charged for a line's number, time and label


def vaults_in(file):
    with gzip.open(file, "rt", encoding="utf-8") as rows:
        for data in map(json.loads, rows):
            vault = MemoryVault("UTC")
            add_recordings(vault, map(Recording.from_dict, data["recordings"]))
            for chat in data.get("conversations", ()):
                fields = {name: chat[name] for name in ("title", "times")}
                vault.conversations.save(chat["id"], chat["messages"], **fields)
            yield data, vault


def messages_in(data):
    chats = data.get("conversations", ())
    return [" ".join(each["content"].split()) for chat in chats for each in chat["messages"]]


def our_pages(data, vault):
    return [find_passages(vault, each["query"], page_chars=PAGE) for each in data["questions"]]


def small_pages(data, vault):
    return [find_passages(vault, each["query"], page_chars=2_000) for each in data["questions"]]


def recalled(data, vault):
    return [recall(vault, each["query"]) for each in data["questions"]]


def share_recalled(file):
    """How much `recall` keeps of the evidence that a page of its size has."""
    return evidence(file, recalled) / evidence(file, small_pages)


def peer_pages(data, _):
    lines = [
        f"{recording['names'].get(line['speaker'], '')} {line['text']}"
        for recording in data["recordings"]
        for line in recording["lines"]
    ]
    lines += (piece for message in messages_in(data) for piece in wrap(message, 500))
    with closing(sqlite3.connect(":memory:")) as db:
        index_words(db, lines)
        ranked = [bm25(db, Question.read(each["query"]).words) for each in data["questions"]]
    return ["".join(" " * ROW_OVERHEAD + lines[id - 1] for id in ids)[:PAGE] for ids in ranked]


def evidence(file, pages_of=our_pages):
    return mean(
        mean(line in page for line in question["gold"])
        for data, vault in vaults_in(file)
        for question, page in zip(data["questions"], pages_of(data, vault), strict=True)
    )


def latest(file):
    """For how many facts that were changed the later message is on the page."""
    count = 0
    for data, vault in vaults_in(file):
        everything = "\n".join(messages_in(data))
        for question in data["questions"]:
            if question["kind"] == "knowledge_update":
                last = max(question["gold"], key=everything.rfind)
                count += last in find_passages(vault, question["query"])
    return count


def misheard(file):
    """The share of names for which the similar words include what the recogniser wrote."""
    found = []
    for data, vault in vaults_in(file):
        for name, heard in data["names"].items():
            similar = parse.find_passages(find_passages(vault, name)).similar
            offered = [word.lower() for nearest in similar.values() for word in nearest]
            found.append(not set(heard).isdisjoint(offered[:5]))
    return mean(found)


def measure(folder):
    rows = []
    for name, target in TARGETS.items():
        file = folder / f"{name}.jsonl.gz"
        ours, peer = evidence(file), evidence(file, peer_pages)
        result = f"{ours:.3f}; FTS5's BM25 has {peer:.3f}"
        rows.append(Row(f"evidence on one page: `{name}`", f"{target:.2f}", result, ours < target))
    kept, work = share_recalled(folder / "locomo.jsonl.gz"), "`recall` against a page, on `locomo`"
    rows.append(Row(work, f"{RECALLED_TARGET}", f"{kept:.3f}", kept < RECALLED_TARGET))
    share = misheard(folder / "misheard.jsonl.gz")
    work = "a misheard name is among the similar words"
    count = latest(folder / "beam.jsonl.gz")
    changed = "the new value of a fact that changed, of 20"
    rows.append(Row(changed, f"{LATEST_TARGET}", f"{count}", count < LATEST_TARGET))
    return [*rows, Row(work, f"{MISHEARD_TARGET}", f"{share:.3f}", share < MISHEARD_TARGET)]
