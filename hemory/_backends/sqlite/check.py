"""Finding damage: SQLite's own check, and then everything derived is compared with the stored data.

A large table is compared by adding up the hashes of its rows, and the hashes of the rows that it
should have. So the check needs little memory, and writes nothing.
"""

import sqlite3
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from sqlite3 import Connection

from hemory._backends.blocks import Block
from hemory._backends.damage import SIGNS_OF_DAMAGE, without_quoted_text
from hemory._backends.index.checking import holds_just
from hemory._backends.index.documents import INDEXED, Document
from hemory._backends.sqlite import derived, files, names, tables, wiping
from hemory._backends.sqlite.block_reads import every_block
from hemory._backends.sqlite.schema import current_format, stored_format
from hemory._backends.sqlite.shelf import TableShelf
from hemory._backends.sqlite.voice_summaries import sample_row
from hemory._backends.summaries import buckets_of, summarize
from hemory._storage.lines import SAMPLE_SIZE
from hemory._storage.records import RECORD_KINDS, PersonRecord
from hemory._values.errors import VaultError

_MENDABLE = "; reindex() rebuilds it"
_LONGEST_SAMPLES = f"""
SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY voice, period, recording
    ORDER BY length DESC, spoken_ms, position) AS place FROM samples)
WHERE place <= {SAMPLE_SIZE}"""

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
        ("the state of wiping", _wiping),
        ("the state of the index", _freshness),
        ("the records", _records),
        ("the summaries", _summaries),
        ("the index of names", _names),
        ("the index of words", _words),
    ]:
        try:
            found.extend(check(db))
        except (sqlite3.DatabaseError, VaultError, *SIGNS_OF_DAMAGE) as error:
            found.append(f"{what} cannot be read: {without_quoted_text(error)}")
        if found and check is _file:  # a query over broken pages may never end
            break
    return found


def _file(db: Connection) -> Iterator[str]:
    for (verdict,) in db.execute("PRAGMA main.integrity_check(10)").fetchall():
        # SQLite 3.44.0 to 3.44.2 try to check an FTS5 index by writing to it.
        if verdict != "ok" and "attempt to write a readonly database" not in verdict:
            yield f"the file is damaged: {' '.join(verdict.split())}; try reindex(), or a backup"


def _wiping(db: Connection) -> Iterator[str]:
    if files.has_table(db, "owed") and wiping.owed(db):
        remedy = "free disk space, stop any long reader or replication, and run compact()"
        yield f"{wiping.NOT_WIPED}; {remedy}"


def _freshness(db: Connection) -> Iterator[str]:
    if not derived.is_current(db) and stored_format(db) == current_format():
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
    for period, blocks in groupby(every_block(db), lambda block: block.period):
        lines = []
        for block in blocks:
            lines += (own := block.lines())
            rebuilt = Block.of(block.id, own)._replace(numbers=block.numbers)  # which has two forms
            blocks_agree &= block in (rebuilt, rebuilt._replace(first_position=0))
        talk, samples = summarize(lines)
        expected.update(talk=_digest(talk), samples=_digest(sample_row(*each) for each in samples))
        buckets.update(dict.fromkeys(buckets_of(period), len(lines)))
    expected["counts"] = _digest((*bucket, count) for bucket, count in buckets.items())
    expected["totals"] = _digest(db.execute(_TOTALS))
    if not blocks_agree:
        yield f"the fold or extent stored with some lines does not match them{_MENDABLE}"
    for table in ("counts", "talk", "samples", "totals"):
        # Earlier formats have a seventh column in `samples`, which nothing reads.
        rows = db.execute(_LONGEST_SAMPLES if table == "samples" else f"SELECT * FROM {table}")
        if _digest(row[:6] for row in rows) != expected[table]:
            yield f"the summary table {table} does not match the lines{_MENDABLE}"


def _names(db: Connection) -> Iterator[str]:
    if derived.is_current(db):
        expected = names.rows_for(tables.select(db, PersonRecord, "ORDER BY number"))
        if db.execute("SELECT * FROM names ORDER BY person").fetchall() != expected:
            yield f"the index of names does not match the people{_MENDABLE}"


def _words(db: Connection) -> Iterator[str]:
    records = chain(*(tables.in_batches(db, kind) for kind in INDEXED))
    documents = chain(map(Document.of_block, every_block(db)), map(Document.of_record, records))
    if derived.is_current(db) and not holds_just(TableShelf(db), documents):
        yield f"the index of words does not match the lines and messages{_MENDABLE}"


def _digest(rows: Iterable[tuple[object, ...]]) -> int:
    return sum(map(hash, rows))
