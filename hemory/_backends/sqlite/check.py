"""Finding damage: SQLite's own check, and then everything derived is compared with the stored data.

A large table is compared by adding up the hashes of its rows, and the hashes of the rows that it
should have. So the check needs little memory, and writes nothing.
"""

import sqlite3
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import repeat
from sqlite3 import Connection

from hemory._backends.blocks import Block
from hemory._backends.sqlite import names, tables, words
from hemory._backends.sqlite.block_reads import every_block
from hemory._backends.sqlite.damage import SIGNS_OF_DAMAGE
from hemory._backends.sqlite.derived import Part, blocks_by_period, current_parts
from hemory._backends.sqlite.full_text import Documents, term
from hemory._backends.sqlite.schema import current_format, stored_format
from hemory._backends.sqlite.trigrams import (
    LINE_INDEX,
    MESSAGE_INDEX,
    TrigramIndex,
    block_documents,
    message_documents,
)
from hemory._backends.summaries import buckets_of, summarize
from hemory._search.index import words_by_stretch
from hemory._search.words import is_listed
from hemory._storage.records import RECORD_KINDS, MessageRecord, PersonRecord
from hemory._values.errors import VaultError

_MENDABLE = "; reindex() rebuilds it"
_ROW_WEIGHTS = 1_000_003

# What the table `totals` should hold.
_TOTALS = (
    "SELECT *, (SELECT max(recording) FROM talk WHERE (voice, last_ms) = (t.voice, t.ms))"
    " FROM (SELECT voice, sum(line_count), count(DISTINCT recording), max(last_ms) ms"
    " FROM talk GROUP BY voice) t"
)

# What each row refers to, or counts, and the query that finds a row for which that fails.
_CROSS_CHECKS = {
    "a recording has lost or gained lines": "SELECT 1 FROM recordings r WHERE line_count !="
    " (SELECT total(line_count) FROM blocks WHERE recording = r.number)",
    "lines have lost their recording": "SELECT 1 FROM blocks"
    " WHERE recording NOT IN (SELECT number FROM recordings)",
    "a label has lost its voice": "SELECT 1 FROM labels"
    " WHERE voice NOT NULL AND voice NOT IN (SELECT number FROM voices)",
    "a voice has lost its person": "SELECT 1 FROM voices"
    " WHERE person NOT NULL AND person NOT IN (SELECT number FROM people)",
    "a conversation has lost or gained messages": "SELECT 1 FROM conversations c WHERE"
    " message_count != (SELECT count(*) FROM messages WHERE conversation = c.number)",
}


def problems(db: Connection) -> list[str]:
    found: list[str] = []
    for what, check in [
        ("the file", _file),
        ("the state of the index", _freshness),
        ("the records", _records),
        ("the summaries", _summaries),
        ("the index of names", _names),
        ("the search index", _line_index),
        ("the message index", _message_index),
        ("the word index", _word_index),
    ]:
        try:
            found.extend(check(db))
        except (sqlite3.DatabaseError, VaultError, *SIGNS_OF_DAMAGE) as error:
            found.append(f"{what} cannot be read: {error}")
        if found and check is _file:  # a query over broken pages may never end
            break
    return found


def _file(db: Connection) -> Iterator[str]:
    for (verdict,) in db.execute("PRAGMA main.integrity_check(10)").fetchall():
        # SQLite 3.44.0 to 3.44.2 try to check an FTS5 index by writing to it.
        if verdict != "ok" and "attempt to write a readonly database" not in verdict:
            yield f"the file is damaged: {' '.join(verdict.split())}; try reindex(), or a backup"


def _freshness(db: Connection) -> Iterator[str]:
    if Part.SEARCH not in current_parts(db) and stored_format(db) == current_format():
        yield f"the index is stale: it was built for another fold or Unicode version{_MENDABLE}"


def _records(db: Connection) -> Iterator[str]:
    for kind in RECORD_KINDS:
        deque(tables.in_batches(db, kind), maxlen=0)  # reading a row checks its types
    for problem, query in _CROSS_CHECKS.items():
        if db.execute(f"{query} LIMIT 1").fetchall():
            yield f"{problem}; restore a backup"


def _summaries(db: Connection) -> Iterator[str]:
    expected: Counter[str] = Counter()
    buckets: Counter[tuple[int, int]] = Counter()
    blocks_agree = True
    for period, blocks in blocks_by_period(db):
        placed = []
        for block in blocks:
            placed.append((block.id, block.lines()))
            rebuilt = Block.of(*placed[-1])
            blocks_agree &= block in (rebuilt, rebuilt._replace(first_position=0))
        talk, samples = summarize(period, placed)
        expected.update(talk=_digest(talk), samples=_digest(samples))
        for bucket in buckets_of(period):
            buckets[bucket] += sum(len(lines) for _, lines in placed)
    expected["counts"] = _digest((*bucket, count) for bucket, count in buckets.items())
    expected["totals"] = _digest(db.execute(_TOTALS))
    if not blocks_agree:
        yield f"the fold or extent stored with some lines does not match them{_MENDABLE}"
    for table in ("counts", "talk", "samples", "totals"):
        if _digest(db.execute(f"SELECT * FROM {table}")) != expected[table]:
            yield f"the summary table {table} does not match the lines{_MENDABLE}"


def _names(db: Connection) -> Iterator[str]:
    if Part.NAMES in current_parts(db):
        expected = names.rows_for(tables.select(db, PersonRecord, "ORDER BY number"))
        if db.execute("SELECT * FROM names ORDER BY person").fetchall() != expected:
            yield f"the index of names does not match the people{_MENDABLE}"


def _line_index(db: Connection) -> Iterator[str]:
    if Part.SEARCH in current_parts(db) and not _index_holds(
        db, LINE_INDEX, block_documents(every_block(db))
    ):
        yield f"the search index does not match the lines{_MENDABLE}"


def _message_index(db: Connection) -> Iterator[str]:
    documents = message_documents(tables.in_batches(db, MessageRecord))
    if Part.SEARCH in current_parts(db) and not _index_holds(db, MESSAGE_INDEX, documents):
        yield f"the message index does not match the messages{_MENDABLE}"


def _word_index(db: Connection) -> Iterator[str]:
    if Part.WORDS not in current_parts(db):
        return
    counts: Counter[str] = Counter()
    expected = 0
    for items in words.every_item(db):
        for stretch, its_words in words_by_stretch(items, counts).items():
            expected += _digest(zip(its_words, repeat(stretch)))
    listed = (each for each in counts.items() if is_listed(each[0]))
    same_counts = _digest(listed) == _digest(db.execute("SELECT * FROM vocabulary"))
    if not same_counts or expected != _digest(db.execute("SELECT term, doc FROM word_index_terms")):
        yield f"the word index does not match the lines and messages{_MENDABLE}"


def _index_holds(db: Connection, index: TrigramIndex, documents: Documents) -> bool:
    """Whether asking for each trigram, as a search does, gives exactly the rows that have it."""
    balance = sum(
        (id % _ROW_WEIGHTS + 1) * _digest(set(zip(text, text[1:], text[2:], strict=False)))
        for id, text in documents
    )
    previous = ""
    while (trigram := index.next_trigram(db, previous)) is not None:
        if trigram <= previous:
            return False
        query = f"SELECT sum(rowid % {_ROW_WEIGHTS} + 1) FROM {index.table}(?)"
        (weight,) = db.execute(query, [term(trigram)]).fetchone()
        balance -= (weight or 0) * hash(tuple(trigram))
        previous = trigram
    return balance == 0


def _digest(rows: Iterable[tuple[object, ...]]) -> int:
    return sum(map(hash, rows))
