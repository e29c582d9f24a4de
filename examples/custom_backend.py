"""The simplest backend there is: a dict of records, a sorted list of lines, and a lock.

It knows no rule of any tool, and passes `hemory.testing.VaultContract`. docs/backends.md says
what each method is for, and what it would be in SQL.
"""

from contextlib import contextmanager
from threading import Lock

from hemory import search_memory
from hemory.backend import (
    SAMPLE_SIZE,
    Conversations,
    HeardVoice,
    RecordingRecord,
    Selection,
    Tally,
    VoiceRecord,
    fold,
    longest_first,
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


class State:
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

    def count_before(self, key):
        return sum(line < key for line in self.lines)

    def key_at(self, index):
        return self.lines[index][:3]

    def recording_lines(self, recording, first_position):
        lines = Selection(recording=recording).among(self.lines)
        return sorted(lines, key=lambda line: line.position)[first_position:]

    def tally(self, selection):
        lines = selection.among(self.lines)
        last = (lines[-1].spoken_ms, lines[-1].recording) if lines else None
        return Tally(len(lines), len({line.recording for line in lines}), last)

    def longest(self, selection):
        return sorted(selection.among(self.lines), key=longest_first)[:SAMPLE_SIZE]

    def heard_voices(self, start, stop):
        for voice in self.all(VoiceRecord):
            lines = Selection(start, stop, voices=frozenset([voice.number])).among(self.lines)
            if lines:
                yield HeardVoice(
                    voice.number, voice.person, voice.dismissed, len(lines), lines[-1].spoken_ms
                )

    def recordings_with(self, voices, before, limit):
        def start(recording):
            return recording.started_ms, recording.number

        heard = {line.recording for line in self.lines if line.voice in voices}
        found = [r for r in self.find(RecordingRecord, "number", heard) if start(r) < before]
        return sorted(found, key=start, reverse=True)[:limit]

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
    print(search_memory(sample_vault(ListVault()), ["budget", "预算"]))
