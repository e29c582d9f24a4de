"""A folder's life: files are added, grown, cut, copied, renamed and reused, while the user erases.

Every line has a word that no other has. After each sync, a word that a file has had whole is in the
vault just once, or not at all if it was erased.
"""

import json
import os
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import pytest

import hemory
from hemory import MemoryVault, edit_line, forget, iter_recordings, message_text, parse, sync
from tests.effort import with_seeds
from tests.importers.logs import claude, jsonl

FILLER = "we should order the blue tiles before Thursday since 预算 café is tight again".split()
WORD = re.compile(r"q\d+z")
NAMES = ["Ana Lee", "Bo Chen"]


def as_captions(talk):
    cues = (
        f"00:{2 * n:02}.000 --> 00:{2 * n + 1:02}.000\n<v {NAMES[n % 2]}>{t}\n\n"
        for n, t in enumerate(talk.said)
    )
    return "WEBVTT\n\n" + "".join(cues)


def as_text(talk):
    return "".join(f"{NAMES[n % 2]}: {text}\n" for n, text in enumerate(talk.said))


def as_log(talk):
    rows = enumerate(talk.said)
    return jsonl(
        *(claude(f"{talk.id}-{n}", ["user", "assistant"][n % 2], t, n, talk.id) for n, t in rows)
    )


def as_messages(talk):
    turns = [{"role": ["user", "assistant"][n % 2], "content": t} for n, t in enumerate(talk.said)]
    return json.dumps([{"role": "system", "content": "You are a helpful assistant. " * 4}, *turns])


KINDS = {"vtt": as_captions, "txt": as_text, "jsonl": as_log, "json": as_messages}


class Talk:
    def __init__(self, id, kind):
        self.id, self.kind, self.said = id, kind, []
        self.written = 0  # bytes

    @property
    def content(self):
        return KINDS[self.kind](self).encode()


class Life:
    def __init__(self, vault, folder, seed):
        self.vault, self.folder, self.chance = vault, folder, Random(seed)
        self.numbers, self.files = count(1), {}  # the talk at each path, while it may still grow
        self.expected, self.erased, self.steps = set(), set(), []

    def say(self, talk):
        for _ in range(self.chance.randint(2, 5)):
            words = self.chance.sample(FILLER, self.chance.randint(4, 12))
            words = self.chance.sample(FILLER, len(FILLER)) if len(talk.said) == 1 else words
            talk.said += [f"It is q{next(self.numbers)}z, {' '.join(words)}."] * (
                len(talk.said) < 28
            )

    def save(self, path, talk, *, is_cut=False):
        """A file only ever grows, but a sync may come at any byte of that."""
        content = talk.content
        can_be_cut = is_cut and talk.kind != "json" and talk.written
        talk.written = (
            self.chance.randint(talk.written, len(content)) if can_be_cut else len(content)
        )
        path.write_bytes(content[: talk.written])
        os.utime(path, (0, 1_780_000_000 + 4_000 * next(self.numbers)))
        self.files[path] = talk

    def new_path(self, kind):
        day = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=(number := next(self.numbers)))
        return self.folder / self.chance.choice([f"{day:%Y-%m-%d}.{kind}", f"talk {number}.{kind}"])

    def add(self, path=None):
        kind = path.suffix[1:] if path else self.chance.choice(list(KINDS))
        self.say(talk := Talk(f"s{next(self.numbers)}", kind))
        self.save(path or self.new_path(kind), talk)

    def reuse(self, path, talk):
        self.save(path, talk)
        self.sync()
        self.add(path)

    def grow(self, path, talk):
        self.say(talk)
        self.save(path, talk, is_cut=self.chance.random() < 0.6)

    def copy(self, path, talk):
        (self.folder / f"{path.stem} copy {next(self.numbers)}{path.suffix}").write_bytes(
            path.read_bytes()
        )

    def rename(self, path, talk):
        (below := self.folder / f"old {next(self.numbers)}").mkdir()
        self.files[path.rename(below / path.name)] = self.files.pop(path)

    def whole_lines(self, talk):
        """Give those that are stored whole. One long line stays, or doubt would be right."""
        stored = set(self.texts())
        return [text for text in talk.said if text in stored and text != talk.said[1]]

    def erase(self, path, talk):
        lines = self.whole_lines(talk)
        if lines:
            (word,) = WORD.findall(self.chance.choice(lines))
            forget(self.vault, containing=word)
            self.erased.add(word)

    def edit(self, path, talk):
        lines = self.whole_lines(talk)
        if lines and talk.kind in ("vtt", "txt"):
            (word,) = WORD.findall(self.chance.choice(lines))
            (passage,) = parse.find_passages(hemory.find_passages(self.vault, f'"{word}"')).passages
            (line,) = (each for each in passage.lines if word in each.text)
            edit_line(
                self.vault,
                passage.id,
                line.number,
                text=f"Rather {(new := f'q{next(self.numbers)}z')}.",
            )
            self.erased.add(word)
            self.expected.add(new)

    def delete(self, path, talk):
        self.save(path, talk)
        self.sync()
        own = set(WORD.findall(" ".join(talk.said)))
        for (kind, id), texts in self.transcripts().items():
            if own & (words := set(WORD.findall(" ".join(texts)))):
                if kind == "chat":
                    self.vault.conversations.delete(id)
                else:
                    hemory.delete_recording(self.vault, id)
                self.erased |= words

    def transcripts(self):
        store = self.vault.conversations
        chats = {("chat", id): list(map(message_text, store.get(id))) for id in store.list()}
        return chats | {
            ("speech", r.id): [ln.text for ln in r.lines] for r in iter_recordings(self.vault)
        }

    def texts(self):
        return [text for texts in self.transcripts().values() for text in texts]

    def sync(self):
        assert sync(self.vault, [self.folder]).failures == (), self.steps
        for talk in self.files.values():
            written = talk.content[: talk.written].decode("utf-8", "ignore")
            self.expected.update(
                WORD.findall(written.rpartition("\n")[0] or written * (talk.kind == "json"))
            )
        found = Counter(WORD.findall(" ".join(self.texts())))
        returned, lost = found.keys() & self.erased, self.expected - self.erased - found.keys()
        assert (returned, lost, [w for w, n in found.items() if n > 1]) == (set(), set(), []), (
            self.steps
        )

    def live(self, steps):
        actions = (
            [self.grow] * 3
            + [self.erase] * 2
            + [self.copy, self.rename, self.reuse, self.edit, self.delete]
        )
        for _ in range(steps):
            if not self.files or self.chance.random() < 0.15:
                self.add()
            else:
                action, (path, talk) = (
                    self.chance.choice(actions),
                    self.chance.choice(list(self.files.items())),
                )
                self.steps.append((action.__name__, path.name))
                action(path, talk)
            if self.chance.random() < 0.7:
                self.sync()
        for path, talk in list(self.files.items()):
            self.save(path, talk)
        self.sync()


@pytest.mark.parametrize("seed", range(2))
def test_on_each_backend(vault, tmp_path, seed):
    (tmp_path / "in").mkdir()
    Life(vault, tmp_path / "in", seed).live(30)


@with_seeds(range(2, 40), quick=2)
def test_many_lives(tmp_path, seed):
    Life(MemoryVault("UTC"), tmp_path, seed).live(40)
