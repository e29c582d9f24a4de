"""The rows about linking embeddings into voices."""

import gzip
import json
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import chain, repeat
from math import comb
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

from hemory import (
    Line,
    MemoryVault,
    Recording,
    SQLiteVault,
    Toolkit,
    Voiceprint,
    add_recording,
    add_recordings,
    parse,
    suggest_speakers,
)
from hemory.backend import Selection, VoiceRecord
from tests.benchmarks.timing import TARGET_LINES, Row, against, typical
from tests.helpers import pages

ORDERS, SETTLED_ORDERS, SMALL_VAULTS = 20, 6, 100
THRESHOLDS = {"resemblyzer": 0.88, "campplus": 0.60}


def read(path):
    """Rows of {"id": …, "labels": {label: {"person": …, "embedding": […]}}}, and their model."""
    model = "campplus" if "campplus" in Path(path).name else "resemblyzer"
    with gzip.open(path, "rt", encoding="utf-8") as rows:
        return [json.loads(row) | {"model": model} for row in rows]


def link(vault, meetings):
    """Load the meetings, and return the (voice, true person) of each label."""
    for meeting in meetings:
        labels, model = meeting["labels"], meeting["model"]
        lines = [Line(i, None, label, labels[label]["person"]) for i, label in enumerate(labels)]
        prints = {
            label: Voiceprint(labels[label]["embedding"], model, THRESHOLDS[model])
            for label in labels
        }
        add_recording(vault, Recording(meeting["id"], "2026-01-01T00:00Z", None, lines, prints))
    with vault.read() as reader:
        return [(line.voice, line.text) for line in reader.scan(Selection(), [], False, 10**6)]


def precision_and_recall(links):
    def pairs(items):
        return sum(comb(size, 2) for size in Counter(items).values())

    right, linked = pairs(links), pairs(voice for voice, _ in links)
    return right / linked if linked else 1, right / pairs(who for _, who in links)


def over_orders(meetings, count):
    """The mean precision and recall over several orders of arrival."""
    orders = (Random(seed).sample(meetings, len(meetings)) for seed in range(count))
    scores = [precision_and_recall(link(MemoryVault(), order)) for order in orders]
    return tuple(map(mean, zip(*scores, strict=True)))


def in_small_vaults(meetings, size=10):
    """The precision and recall of all the pairs in many new vaults of a few meetings."""
    return precision_and_recall(
        [
            ((seed, voice), (seed, who))
            for seed in range(SMALL_VAULTS)
            for voice, who in link(MemoryVault(), Random(seed).sample(meetings, size))
        ]
    )


def right_among_first(meetings, count):
    """How many of the first suggestions join two labels of one person."""
    link(vault := MemoryVault(), meetings)
    labels = {meeting["id"]: meeting["labels"] for meeting in meetings}
    people = [
        {labels[given["recording_id"]][given["speaker_label"]]["person"] for _, given in each.calls}
        for each in parse.suggest_speakers(suggest_speakers(vault, limit=count)).suggestions
    ]
    return sum(len(each) == 1 for each in people)


def measure(path, crowd=5_000):
    meetings = read(path)
    shuffled = [Random(seed).sample(meetings, len(meetings)) for seed in range(ORDERS)]
    rows = []
    for what, orders in [("the file's order", [meetings]), (f"mean of {ORDERS} orders", shuffled)]:
        scores = [precision_and_recall(link(MemoryVault(), order)) for order in orders]
        precision, recall = map(mean, zip(*scores, strict=True))
        missed = precision < 0.999 or recall < 0.80
        work = f"voice linking, pairwise precision and recall: {what}"
        rows.append(Row(work, "0.999, 0.80", f"{precision:.4f}, {recall:.3f}", missed))
    precision, recall = in_small_vaults(meetings)
    rows.append(Row("the same in vaults of ten", "", f"{precision:.4f}, {recall:.3f}", False))
    right = right_among_first(meetings, 20)
    rows.append(Row("right among the first 20 suggestions", "16", str(right), right < 16))
    outcomes = [settled(order) for order in shuffled[:SETTLED_ORDERS]]
    scores = [(*precision_and_recall(links), right) for links, right in outcomes]
    precision, recall, right = map(mean, zip(*scores, strict=True))
    work = (
        "after the right suggestions are accepted: precision, recall, and the share that is right"
    )
    missed = precision < 0.999 or recall < 0.97 or right < 2 / 3
    rows.append(
        Row(work, "0.999, 0.97, 0.67", f"{precision:.4f}, {recall:.3f}, {right:.2f}", missed)
    )
    return [*rows, _page_among(crowd, meetings)] if crowd else rows


def _page_among(count, meetings):
    """Each voice is a real embedding with noise, which is enough to keep it from being linked."""
    chance = Random(0)
    real = [label["embedding"] for meeting in meetings for label in meeting["labels"].values()]

    def recording(n):
        vector = [part + chance.gauss(0, 0.028) for part in real[n % len(real)]]
        lines, prints = [Line(0, 1, "a", "Hello there.")], {"a": Voiceprint(vector, "resemblyzer")}
        return Recording(f"r{n}", "2026-01-01T00:00Z", None, lines, prints)

    with TemporaryDirectory() as folder, SQLiteVault(Path(folder, "vault.db")) as vault:
        add_recordings(vault, map(recording, range(count)))
        with vault.read() as reader:
            voices = len(reader.all(VoiceRecord))
        ours = typical(lambda: suggest_speakers(vault))
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE lines (text)")
        row = ["So I think that we should look at the budget again before we decide."]
        db.executemany("INSERT INTO lines VALUES (?)", repeat(row, TARGET_LINES))
        scan = typical(
            lambda: db.execute("SELECT count(*) FROM lines WHERE text LIKE '%quokka%'").fetchall()
        )
    return against(f"a page of `suggest_speakers` among {voices:,} voices", "`LIKE`", 1, ours, scan)


def settled(meetings):
    """Play a user who accepts just the right suggestions. Return the links, and the right share."""
    vault = MemoryVault()
    link(vault, meetings)
    toolkit = Toolkit(vault, tools="all")
    truth = {
        (m["id"], name): label["person"] for m in meetings for name, label in m["labels"].items()
    }
    who_is, refused, accepted = {}, set(), 0

    def people_in(suggestion):
        for _, given in suggestion.calls:
            if "recording_id" in given:
                yield truth[given["recording_id"], given["speaker_label"]]
            yield from (who_is[value] for value in given.values() if value in who_is)

    while True:
        for suggestion in chain(
            *(page.suggestions for page in pages(suggest_speakers, vault, limit=50))
        ):
            if len(set(people_in(suggestion))) == 1:
                break
            refused.add(repr(suggestion.calls))
        else:
            break
        accepted, person, new_id = accepted + 1, next(people_in(suggestion)), None
        for tool, given in suggestion.calls:
            if suggestion.kind == "name":
                given |= {"speaker_id": new_id} if new_id else {"new_speaker_name": f"P{accepted}"}
            new_id = parse.label_speaker(
                toolkit.call(tool, given | {"confirm": True}).text
            ).speaker_ids[-1]
            who_is[new_id] = person
    with vault.read() as reader:
        owners = {voice.number: voice.person or -voice.number for voice in reader.all(VoiceRecord)}
        links = [(owners[ln.voice], ln.text) for ln in reader.scan(Selection(), [], False, 10**6)]
    return links, accepted / (accepted + len(refused))
