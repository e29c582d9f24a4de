"""The word index of a file: an FTS5 table of each stretch's words, and a table of their counts.

FTS5 keeps no text here, so to remove a stretch it must be told the words again. As with the index
of substrings, what a transaction adds waits, and is written all at once.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from sqlite3 import Connection

from hemory._backends.sqlite import tables
from hemory._backends.sqlite.block_reads import lines_between
from hemory._backends.sqlite.full_text import FullTextTable, term
from hemory._backends.sqlite.schema import run_script
from hemory._search.index import ALL_LINES, prefix_range, words_by_stretch
from hemory._search.words import is_listed
from hemory._storage.lines import StoredLine
from hemory._storage.records import MessageRecord, RecordingRecord

_OPTIONS = "text, content='', detail=none, columnsize=0, tokenize=ascii"
_VOCABULARY = """
DROP TABLE IF EXISTS vocabulary;
CREATE TABLE vocabulary (word TEXT PRIMARY KEY, lines INTEGER NOT NULL) WITHOUT ROWID;
"""
_MOST_WAITING = 4_000  # stretches

WORD_INDEX = FullTextTable("word_index", _OPTIONS)

Indexed = StoredLine | MessageRecord


class WordWriter:
    """The changes of one transaction. Call `flush` before a question, and at the end."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._waiting: dict[int, str] = {}  # the words of each stretch
        self._counts: Counter[str] = Counter()

    def add(self, items: Iterable[Indexed]) -> None:
        """Index whole stretches, none of which is in the index."""
        for stretch, words in words_by_stretch(items, self._counts).items():
            self._waiting[stretch] = " ".join(words)
        if len(self._waiting) >= _MOST_WAITING:
            self.flush()

    def remove(self, items: Iterable[Indexed]) -> None:
        """Take whole stretches out of the index."""
        gone: Counter[str] = Counter()
        stretches = sorted(words_by_stretch(items, gone).items())
        self._counts.subtract(gone)
        indexed = [(id, " ".join(words)) for id, words in stretches if id not in self._waiting]
        WORD_INDEX.remove(self._db, indexed)
        for id, _ in stretches:
            self._waiting.pop(id, None)

    def flush(self) -> None:
        changes = sorted(each for each in self._counts.items() if each[1] and is_listed(each[0]))
        self._db.executemany(
            "INSERT INTO vocabulary VALUES (?, ?)"
            " ON CONFLICT (word) DO UPDATE SET lines = lines + excluded.lines",
            changes,
        )
        fewer = [[word] for word, change in changes if change < 0]
        self._db.executemany("DELETE FROM vocabulary WHERE word = ? AND lines = 0", fewer)
        WORD_INDEX.add(self._db, sorted(self._waiting.items()))
        self._waiting, self._counts = {}, Counter()

    @property
    def has_changes(self) -> bool:
        return bool(self._waiting or self._counts)


def every_item(db: Connection) -> Iterator[Sequence[Indexed]]:
    """Read each recording's lines, and then each message."""
    for recording in tables.in_batches(db, RecordingRecord):
        yield lines_between(db, recording.number, 0, recording.size)
    yield from ([message] for message in tables.in_batches(db, MessageRecord))


def rebuild(db: Connection) -> None:
    WORD_INDEX.recreate(db)
    run_script(db, _VOCABULARY)
    writer = WordWriter(db)
    for items in every_item(db):
        writer.add(items)
    writer.flush()


def word_counts(db: Connection, prefixes: Sequence[str]) -> dict[str, int]:
    # Joined into two texts, since handing over a row for each word takes several times as long.
    query = (
        "SELECT group_concat('=' || word, ''), '[' || group_concat(lines) || ']'"
        " FROM vocabulary WHERE word >= ? AND word < ?"
    )
    counts: dict[str, int] = {}
    for bounds in [(ALL_LINES, "\x01"), *map(prefix_range, set(prefixes))]:
        words, lines = db.execute(query, bounds).fetchone()
        if lines:
            counts.update(zip(words.split("=")[1:], json.loads(lines), strict=True))
    if counts and (set(map(type, counts.values())) != {int} or min(counts.values()) < 1):
        raise ValueError("the vocabulary has a row that is not a word and a count")
    return counts


def stretches_with(db: Connection, words: Collection[str]) -> list[int]:
    # As one JSON array, since handing over a row for each takes several times as long.
    query = "SELECT '[' || coalesce(group_concat(rowid), '') || ']' FROM word_index(?)"
    (ids,) = db.execute(query, [" OR ".join(map(term, words))]).fetchone()
    return list(json.loads(ids))
