"""How often an identifier in coding agents' logs is on the first page, as people type it."""

import random
import re
from statistics import mean

from hemory import find_passages, message_text
from tests.benchmarks.timing import Row

CAMEL = r"\b[a-z]{2,}(?:[A-Z][a-z]{2,}){2,}\b"
HUMP = r"(?=[A-Z])"
# What is looked for in the logs, how it is typed, and the share that should be found.
KINDS = {
    "a camelCase name": (CAMEL, str, 0.9),
    "its last two parts": (CAMEL, lambda name: "".join(re.split(HUMP, name)[-2:]), 0.9),
    "its words, with spaces": (CAMEL, lambda name: " ".join(re.split(HUMP, name)).lower(), 0.7),
    "a snake_case name": (r"\b[a-z]+(?:_[a-z]+)+\b", str, 0.9),
    "a file's path": (r"(?<=/)[\w-]+/[\w-]+\.[a-z]{2,4}\b", str, 0.9),
    "nine digits of a hash": (r"\b[0-9a-f]{32,40}\b", lambda digits: digits[:9], 0.9),
}


def shares(vault):
    store = vault.conversations
    text = " ".join(message_text(each) for id in store.list()[-100:] for each in store.get(id))
    text = re.sub(r"\\[nrt]", " ", text)
    for kind, (pattern, as_typed, target) in KINDS.items():
        known = sorted(set(re.findall(pattern, text)))
        if asked := random.Random(0).sample(known, min(100, len(known))):
            pages = (find_passages(vault, as_typed(each)).partition("\n")[2] for each in asked)
            yield kind, mean(each in page for each, page in zip(asked, pages, strict=True)), target


def measure(vault):
    return [
        Row(f"on the first page: {kind}", f"{target}", f"{share:.2f}", share < target)
        for kind, share, target in shares(vault)
    ]
