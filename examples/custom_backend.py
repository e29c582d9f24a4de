"""The simplest backend there is: a dict of records, a sorted list of lines, and a lock.

It knows no rule of any tool, and passes `hemory.testing.VaultContract`. docs/backends.md says
what each method is for, and what it would be in SQL.
"""

from contextlib import contextmanager
from threading import Lock

from hemory import search_memory
from hemory.backend import (
    Conversations,
    VaultWriter,
    fold,
)
from hemory.testing import sample_vault


class ListVault:
    def __init__(self):
        self.conversations = Conversations(self)
        self.state = State({}, [])
        self.lock = Lock()

    @contextmanager
    def read(self):
        yield self.state  # never changed once it is published, so it is a snapshot

    @contextmanager
    def write(self):
        with self.lock:
            draft = type(self.state)(dict(self.state.records), list(self.state.lines))
            yield draft
            self.state = draft  # not reached if the block raised


class State(VaultWriter):
    def __init__(self, records, lines):
        self.records = records  # by (kind, number)
        self.lines = lines  # sorted

    def all(self, kind):
        found = [record for record in self.records.values() if type(record) is kind]
        return sorted(found, key=lambda record: record.number)

    def find(self, kind, field, values):
        return [record for record in self.all(kind) if getattr(record, field) in values]

    def scan(self, selection, keywords, reverse, limit):
        lines = selection.among(self.lines)
        if keywords:
            lines = [line for line in lines if any(word in fold(line.text) for word in keywords)]
        return (lines[::-1] if reverse else lines)[:limit]

    def put(self, records):
        for record in records:
            self.records[type(record), record.number] = record

    def delete(self, records):
        for record in records:
            self.records.pop((type(record), record.number), None)

    def add_lines(self, lines):
        self.lines = sorted([*self.lines, *lines])

    def delete_lines(self, recording):
        self.lines = [line for line in self.lines if line.recording != recording]


if __name__ == "__main__":
    print(search_memory(sample_vault(ListVault()), ["budget"]))
