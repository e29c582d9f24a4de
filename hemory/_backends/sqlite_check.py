"""Finding damage in a vault's file, for `SQLiteVault.check`.

SQLite's own integrity check comes first. Then the records are checked against each other, and
every derived table is compared with what the records and lines say that it should hold.

A *block* is a row that packs up to 32 lines of a recording. A *rollup* is a voice's (a speaker's)
precomputed line count and longest lines, in the tables `talk` and `samples`. See `blocks.py`.

A large table is compared by a checksum: the sum of the hashes of its rows, against the same sum
for the rows that it should have. So the check needs little memory, and writes nothing.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from sqlite3 import Connection

from hemory._backends import sqlite_connections, sqlite_transaction
from hemory._backends.blocks import Block, buckets_of, change_of_amounts, roll_up
from hemory._backends.sqlite_file import has_table, is_current
from hemory._backends.sqlite_lines import every_block, sample_row
from hemory._backends.sqlite_schema import (
    current_format,
    stored_format,
)
from hemory._backends.sqlite_transaction import TableBlobStore
from hemory._backends.tables import without_quoted_text
from hemory._core.errors import VaultError, how_to_reindex
from hemory._index.documents import INDEXED, Document
from hemory._index.inverted_index import matches_documents
from hemory._storage.damage import SIGNS_OF_DAMAGE
from hemory._storage.lines import SAMPLE_SIZE
from hemory._storage.records import RECORD_KINDS, PersonRecord

# An edit may leave a rollup with extra samples. Only those that a rebuild would keep are compared.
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

# Each broken reference or wrong count, with a query that finds a row which has that problem.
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
    """Run every check, and give a sentence for each problem that says how to mend it."""
    found: list[str] = []
    for what, check in [
        ("the file", _file),
        ("the state of wiping", _wiping),
        ("the state of the index", _freshness),
        ("the records", _records),
        ("the summaries", _rollups),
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
            damage = " ".join(verdict.split())
            yield f"the file is damaged: {damage}; try {how_to_reindex()}, or a backup"


def _wiping(db: Connection) -> Iterator[str]:
    if has_table(db, "owed") and sqlite_connections.pending_wipe_steps(db):
        remedy = "free disk space, stop any long reader or replication, and run compact()"
        yield f"{sqlite_connections.NOT_WIPED}; {remedy}"


def _freshness(db: Connection) -> Iterator[str]:
    if not is_current(db) and stored_format(db) == current_format():
        yield f"the index is stale: it was built for another fold or Unicode version{_mendable()}"


def _records(db: Connection) -> Iterator[str]:
    for kind in RECORD_KINDS:
        for _ in sqlite_transaction.in_batches(db, kind):
            pass  # reading a row checks its types
    for problem, query in _CROSS_CHECKS.items():
        if db.execute(f"{query} LIMIT 1").fetchall():
            yield f"{problem}; restore a backup"


def _rollups(db: Connection) -> Iterator[str]:
    """Recompute each block's derived columns, the line counts and the rollups, and compare."""
    expected: Counter[str] = Counter()
    buckets: Counter[tuple[int, int]] = Counter()
    blocks_agree = True
    for period, blocks in groupby(every_block(db), lambda block: block.period):
        lines = []
        for block in blocks:
            own_lines = block.lines()
            lines += own_lines
            # Allow two differences: the packed column `numbers` has two valid encodings, and a
            # block written in file format 1 has 0 as its `first_position`.
            rebuilt = Block.of(block.id, own_lines)._replace(numbers=block.numbers)
            if block not in (rebuilt, rebuilt._replace(first_position=0)):
                blocks_agree = False
        rollups, samples = roll_up(lines)
        expected["talk"] += _checksum(rollups)
        expected["samples"] += _checksum(map(sample_row, samples))
        buckets.update(dict.fromkeys(buckets_of(period), len(lines)))
    expected["amounts"] = _checksum(change_of_amounts([], every_block(db)))
    expected["counts"] = _checksum((*bucket, count) for bucket, count in buckets.items())
    expected["totals"] = _checksum(db.execute(_TOTALS))
    if not blocks_agree:
        yield f"the fold or extent stored with some lines does not match them{_mendable()}"
    # Earlier formats have no table of amounts.
    for table in ("counts", "talk", "samples", "totals", *(["amounts"] if is_current(db) else [])):
        # Earlier formats have a seventh column in `samples`, which nothing reads.
        rows = db.execute(_LONGEST_SAMPLES if table == "samples" else f"SELECT * FROM {table}")
        if _checksum(row[:6] for row in rows) != expected[table]:
            yield f"the summary table {table} does not match the lines{_mendable()}"


def _names(db: Connection) -> Iterator[str]:
    if is_current(db):
        expected = sqlite_transaction.name_rows(
            sqlite_transaction.select(db, PersonRecord, "ORDER BY number")
        )
        if db.execute("SELECT * FROM names ORDER BY person").fetchall() != expected:
            yield f"the index of names does not match the people{_mendable()}"


def _words(db: Connection) -> Iterator[str]:
    records = chain(*(sqlite_transaction.in_batches(db, kind) for kind in INDEXED))
    documents = chain(map(Block.document, every_block(db)), map(Document.of_record, records))
    if is_current(db) and not matches_documents(TableBlobStore(db), documents):
        yield f"the index of words does not match the lines and messages{_mendable()}"


def _checksum(rows: Iterable[tuple[object, ...]]) -> int:
    """Hash some rows in a way that does not depend on their order."""
    return sum(map(hash, rows))


def _mendable() -> str:
    """Give the end of a message about derived data, which can always be rebuilt."""
    return f"; {how_to_reindex()} rebuilds it"
