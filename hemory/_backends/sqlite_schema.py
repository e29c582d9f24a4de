"""The file format: how a vault is recognised, created and brought up to date.

`application_id` is "hmry", and `user_version` is the format. There is a table for each kind of
record in `hemory._storage.records`, `blocks` has the lines, and `owed` notes that the file is still
to be wiped. Times are milliseconds since 1970 in UTC. A later format adds a step to `MIGRATIONS`.

Only the tables that hold a user's data are defined here. Indexes and summaries are derived from
those, and `derived` builds whichever of them a file lacks.

Opening an older vault for writing migrates it, in one transaction, so an interrupted migration
leaves the vault as it was. Opening it read-only changes nothing. Temporary views then supply what
it lacks, so that every query can be written for the current format alone.
"""

import re
from collections.abc import Mapping
from functools import cache
from itertools import product
from sqlite3 import Connection

from hemory._backends import sqlite_connections
from hemory._backends.blocks import last_end_in
from hemory._chats.own_answers import own_answers_by_position
from hemory._core.errors import VaultError
from hemory._core.system import logger

APPLICATION_ID = int.from_bytes(b"hmry")
PAGE_SIZE = 16_384  # a block takes about 3,000 bytes, so smaller pages would be a fifth empty
FORMER_INDEXES = ("line_index", "message_index", "word_index")  # FTS5 tables of formats 1 and 2
FORMAT_1 = """
CREATE TABLE settings (
    number INTEGER PRIMARY KEY, timezone TEXT, last_person INTEGER NOT NULL,
    last_number INTEGER NOT NULL, centroids_version TEXT NOT NULL);
CREATE TABLE recordings (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, started_ms INTEGER NOT NULL,
    timezone TEXT, line_count INTEGER NOT NULL);
CREATE TABLE labels (
    number INTEGER PRIMARY KEY, recording INTEGER NOT NULL, label TEXT NOT NULL, voice INTEGER,
    given TEXT NOT NULL, key TEXT, name TEXT, detached INTEGER NOT NULL);
CREATE INDEX labels_by_recording ON labels (recording);
CREATE INDEX labels_by_voice ON labels (voice, recording);
CREATE TABLE voices (
    number INTEGER PRIMARY KEY, key TEXT UNIQUE, person INTEGER, dismissed INTEGER NOT NULL,
    ever_decided INTEGER NOT NULL);
CREATE INDEX voices_by_person ON voices (person);
CREATE TABLE people (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL, display_name TEXT, notes TEXT);
CREATE TABLE embeddings (
    number INTEGER PRIMARY KEY, model TEXT NOT NULL, threshold REAL, vector BLOB NOT NULL);
CREATE TABLE centroids (
    number INTEGER PRIMARY KEY, model TEXT NOT NULL, embedding_count INTEGER NOT NULL,
    total BLOB NOT NULL);
CREATE TABLE conversations (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, written INTEGER NOT NULL,
    message_count INTEGER NOT NULL);
CREATE TABLE messages (
    number INTEGER PRIMARY KEY, conversation INTEGER NOT NULL, position INTEGER NOT NULL,
    body TEXT NOT NULL);
CREATE INDEX messages_by_conversation ON messages (conversation);
CREATE TABLE sources (
    number INTEGER PRIMARY KEY, opening TEXT NOT NULL, trail TEXT NOT NULL, path TEXT NOT NULL,
    start_is_guess INTEGER NOT NULL);
CREATE INDEX sources_by_opening ON sources (opening);
CREATE INDEX sources_by_path ON sources (path);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, recording INTEGER NOT NULL, first_ms INTEGER NOT NULL,
    last_ms INTEGER NOT NULL, line_count INTEGER NOT NULL, last_position INTEGER NOT NULL,
    speakers TEXT NOT NULL, numbers BLOB NOT NULL, folded TEXT, text TEXT NOT NULL);
CREATE INDEX blocks_by_time ON blocks (id, first_ms, last_ms, line_count, recording);
CREATE INDEX blocks_by_recording ON blocks (recording, last_position);
CREATE TABLE index_state (version TEXT NOT NULL);
"""


def _empty(columns: str) -> str:
    return f"SELECT {', '.join(f'0 AS {column}' for column in columns.split())} WHERE false"


# How each format's tables are read off those of the format before it.
_FORMAT_2_OF_1 = {
    "settings": "SELECT *, 0 AS last_change, '' AS compared_version FROM settings",
    "recordings": "SELECT *, NULL AS title, coalesce((SELECT max(last_end(id, numbers))"
    " FROM main.blocks WHERE recording = number), started_ms) AS ended_ms FROM recordings",
    "conversations": "SELECT *, NULL AS title, NULL AS project, NULL AS started_ms,"
    " NULL AS ended_ms FROM conversations",
    "messages": "SELECT *, NULL AS sent_ms FROM messages",
    "sources": "SELECT *, '' AS place, '' AS digest FROM sources",
    "marks": _empty("number transcript message"),
    "synced_files": _empty("number stamp bookmark"),
    "corrections": _empty("number erased edited outline outlined started_ms"),
    "changes": _empty("number at_ms summary delta undone"),
    "likenesses": _empty("number older newer cosine sureness"),
    "blocks": "SELECT *, 0 AS first_position FROM blocks",
    "extents": "SELECT id, first_ms, last_ms, line_count, recording, 0 AS first_position,"
    " 1 << 32 AS last_position FROM main.blocks INDEXED BY blocks_by_time",
}
# Format 2 also kept hashes of a file's words among its marks. Those are dropped.
_FORMAT_3_OF_2 = {
    "recordings": "SELECT *, 0 AS gap_count, '' AS tags, NULL AS media, '' AS pinned,"
    " 0 AS moved_ms FROM recordings",
    "conversations": "SELECT *, 0 AS gap_count, '' AS tags, '' AS pinned, 0 AS moved_ms"
    " FROM conversations",
    "sources": "SELECT number, start_is_guess, iif(place = '', path, place) AS path_hash, digest,"
    " '' AS inode, 0 AS is_marked FROM sources WHERE number NOT IN (SELECT number FROM corrections)"
    " UNION ALL SELECT number, started_ms IS NULL, '', '', '', 0 FROM corrections",
    "marks": "SELECT m.number, transcript, position FROM marks m"
    " LEFT JOIN messages said ON said.number = message"
    " WHERE message NOT NULL OR transcript IN (SELECT number FROM corrections)",
    "corrections": "SELECT number, erased, edited, outline, outlined, started_ms FROM corrections",
    "settings": "SELECT *, 0 AS last_growth, '' AS owners FROM settings",
    "growths": _empty("number serial transcript size"),
    "approvals": _empty("number call asked_ms"),
    "rosters": _empty("number body"),
    "summaries": _empty(
        "number transcript start stop text serial changed is_chat is_whole is_from_file"
    ),
    "gaps": _empty("number transcript position cause traces digest"),
    "erased": _empty("number started_ms timezone"),
    "phrases": _empty("number transcript"),
    "feeds": _empty("number transcript file"),
}
_FORMAT_4_OF_3 = {
    "messages": "SELECT *, own_answers(conversation, position) AS own_answers FROM messages",
    "erased": "SELECT *, '' AS tags, NULL AS project, '' AS pinned FROM erased",
    "settings": "SELECT *, 0 AS journal_expires_ms FROM settings",
    "changes": "SELECT *, NULL AS people, 0 AS is_merge FROM changes",
    "receipts": _empty("number answered_ms status text was_approved"),
}

# MIGRATIONS[n] turns format n + 1 into format n + 2. A new vault is made as format 1 and then
# migrated too, so a released step never changes.
MIGRATIONS = [
    """
    DROP INDEX messages_by_conversation;
    CREATE INDEX messages_by_position ON messages (conversation, position);
    ALTER TABLE settings ADD COLUMN first_release_imports INTEGER;
    ALTER TABLE settings ADD COLUMN last_change INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE settings ADD COLUMN compared_version TEXT NOT NULL DEFAULT '';
    CREATE TABLE corrections (
        number INTEGER PRIMARY KEY, erased INTEGER NOT NULL, edited INTEGER NOT NULL,
        outline TEXT NOT NULL, outlined INTEGER NOT NULL, started_ms INTEGER,
        size INTEGER NOT NULL, end_is_touched INTEGER NOT NULL);
    CREATE TABLE changes (
        number INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL, summary TEXT NOT NULL, delta TEXT,
        undone INTEGER NOT NULL);
    CREATE TABLE likenesses (
        number INTEGER PRIMARY KEY, older INTEGER NOT NULL, newer INTEGER NOT NULL,
        cosine INTEGER NOT NULL, sureness INTEGER NOT NULL);
    CREATE INDEX likenesses_by_older ON likenesses (older);
    CREATE INDEX likenesses_by_sureness ON likenesses (sureness);
    CREATE INDEX likenesses_by_newer ON likenesses (newer);
    ALTER TABLE sources ADD COLUMN size INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE sources ADD COLUMN digest TEXT NOT NULL DEFAULT '';
    ALTER TABLE sources ADD COLUMN place TEXT NOT NULL DEFAULT '';
    CREATE TABLE marks (number INTEGER PRIMARY KEY, transcript INTEGER NOT NULL, message INTEGER);
    CREATE TABLE synced_files (number INTEGER PRIMARY KEY, stamp TEXT NOT NULL, bookmark TEXT);
    CREATE INDEX marks_by_transcript ON marks (transcript);
    ALTER TABLE blocks ADD COLUMN first_position INTEGER NOT NULL DEFAULT 0;
    DROP INDEX blocks_by_recording;
    CREATE INDEX blocks_by_recording ON blocks (recording, last_position, first_position);
    DROP INDEX blocks_by_time;
    CREATE INDEX blocks_by_time ON blocks (
        id, first_ms, last_ms, line_count, recording, first_position, last_position);
    CREATE VIEW extents AS
        SELECT id, first_ms, last_ms, line_count, recording, first_position, last_position
        FROM blocks INDEXED BY blocks_by_time;
    ALTER TABLE recordings ADD COLUMN title TEXT;
    ALTER TABLE recordings ADD COLUMN ended_ms INTEGER;
    ALTER TABLE conversations ADD COLUMN title TEXT;
    ALTER TABLE conversations ADD COLUMN project TEXT;
    ALTER TABLE conversations ADD COLUMN started_ms INTEGER;
    ALTER TABLE conversations ADD COLUMN ended_ms INTEGER;
    ALTER TABLE messages ADD COLUMN sent_ms INTEGER;
    CREATE INDEX recordings_by_start ON recordings (started_ms, number, ended_ms);
    CREATE INDEX recordings_by_length ON recordings (ended_ms - started_ms);
    CREATE INDEX conversations_by_start ON conversations (started_ms, number, ended_ms);
    CREATE INDEX conversations_by_length ON conversations (ended_ms - started_ms);
    UPDATE recordings SET ended_ms = coalesce(
        (SELECT max(last_end(id, numbers)) FROM blocks WHERE recording = number), started_ms);
    """,
    """
    ALTER TABLE recordings ADD COLUMN gap_count INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE conversations ADD COLUMN gap_count INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE settings ADD COLUMN last_growth INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE settings ADD COLUMN owners TEXT NOT NULL DEFAULT '';
    ALTER TABLE recordings ADD COLUMN tags TEXT NOT NULL DEFAULT '';
    ALTER TABLE recordings ADD COLUMN media TEXT;
    ALTER TABLE recordings ADD COLUMN pinned TEXT NOT NULL DEFAULT '';
    ALTER TABLE recordings ADD COLUMN moved_ms INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE conversations ADD COLUMN tags TEXT NOT NULL DEFAULT '';
    ALTER TABLE conversations ADD COLUMN pinned TEXT NOT NULL DEFAULT '';
    ALTER TABLE conversations ADD COLUMN moved_ms INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE growths (
        number INTEGER PRIMARY KEY, serial INTEGER NOT NULL, transcript INTEGER NOT NULL,
        size INTEGER NOT NULL);
    CREATE TABLE approvals (
        number INTEGER PRIMARY KEY, call INTEGER NOT NULL, asked_ms INTEGER NOT NULL);
    CREATE INDEX approvals_by_call ON approvals (call);
    CREATE TABLE rosters (number INTEGER PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE summaries (
        number INTEGER PRIMARY KEY, transcript INTEGER NOT NULL, start INTEGER NOT NULL,
        stop INTEGER NOT NULL, text TEXT NOT NULL, serial INTEGER NOT NULL, changed TEXT NOT NULL,
        is_chat INTEGER NOT NULL, is_whole INTEGER NOT NULL, is_from_file INTEGER NOT NULL);
    CREATE INDEX summaries_by_transcript ON summaries (transcript);
    CREATE TABLE gaps (
        number INTEGER PRIMARY KEY, transcript INTEGER NOT NULL, position INTEGER NOT NULL,
        cause TEXT NOT NULL, traces TEXT NOT NULL, digest INTEGER);
    CREATE INDEX gaps_by_transcript ON gaps (transcript);
    CREATE TABLE erased (number INTEGER PRIMARY KEY, started_ms INTEGER, timezone TEXT);
    CREATE TABLE phrases (number INTEGER PRIMARY KEY, transcript INTEGER NOT NULL);
    CREATE INDEX phrases_by_transcript ON phrases (transcript);
    CREATE TABLE feeds (
        number INTEGER PRIMARY KEY, transcript INTEGER NOT NULL, file INTEGER NOT NULL);
    CREATE INDEX feeds_by_transcript ON feeds (transcript);
    CREATE TABLE former_sources AS {sources};
    DROP TABLE sources;
    CREATE TABLE sources (
        number INTEGER PRIMARY KEY, start_is_guess INTEGER NOT NULL, path_hash TEXT NOT NULL,
        digest TEXT NOT NULL, inode TEXT NOT NULL, is_marked INTEGER NOT NULL);
    INSERT INTO sources SELECT * FROM former_sources;
    DROP TABLE former_sources;
    CREATE INDEX sources_by_path_hash ON sources (path_hash);
    CREATE INDEX sources_by_inode ON sources (inode);
    CREATE INDEX sources_by_is_marked ON sources (is_marked);
    CREATE TABLE former_marks AS {marks};
    DROP TABLE marks;
    CREATE TABLE marks (number INTEGER PRIMARY KEY, transcript INTEGER NOT NULL, position INTEGER);
    INSERT INTO marks SELECT * FROM former_marks;
    DROP TABLE former_marks;
    CREATE INDEX marks_by_transcript ON marks (transcript);
    CREATE TABLE former_corrections AS {corrections};
    DROP TABLE corrections;
    CREATE TABLE corrections (
        number INTEGER PRIMARY KEY, erased INTEGER NOT NULL, edited INTEGER NOT NULL,
        outline TEXT NOT NULL, outlined INTEGER NOT NULL, started_ms INTEGER);
    INSERT INTO corrections SELECT * FROM former_corrections;
    DROP TABLE former_corrections;
    UPDATE synced_files SET stamp = substr(stamp, instr(stamp, ' ') + 1), bookmark = NULL;
    CREATE TABLE owed (work TEXT PRIMARY KEY) WITHOUT ROWID;
    DROP TABLE IF EXISTS vocabulary;
    """.format_map(_FORMAT_3_OF_2),
    """
    ALTER TABLE messages ADD COLUMN own_answers TEXT NOT NULL DEFAULT '';
    UPDATE messages SET own_answers = own_answers(conversation, position)
        WHERE own_answers(conversation, position) != '';
    ALTER TABLE changes ADD COLUMN people TEXT;
    ALTER TABLE changes ADD COLUMN is_merge INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE erased ADD COLUMN tags TEXT NOT NULL DEFAULT '';
    ALTER TABLE erased ADD COLUMN project TEXT;
    ALTER TABLE erased ADD COLUMN pinned TEXT NOT NULL DEFAULT '';
    ALTER TABLE settings ADD COLUMN journal_expires_ms INTEGER;
    UPDATE settings SET journal_expires_ms = 0;
    CREATE TABLE receipts (
        number INTEGER PRIMARY KEY, answered_ms INTEGER NOT NULL, status TEXT NOT NULL, text TEXT,
        was_approved INTEGER NOT NULL);
    """,
]


def current_format() -> int:
    return len(MIGRATIONS) + 1


def stored_format(db: Connection) -> int:
    """Read the format of the file, or 0 if it is a blank database. Refuse any other file."""
    application_id, version = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if application_id == APPLICATION_ID and version > current_format():
        raise VaultError(
            f"the vault has format {version}, and this hemory reads formats up to "
            f"{current_format()}; upgrade hemory to open it"
        )
    if application_id == APPLICATION_ID and version > 0:
        return int(version)
    if application_id or version or db.execute("SELECT 1 FROM sqlite_master").fetchall():
        raise VaultError("the file is a database of some other program, not a hemory vault")
    return 0


def upgrade(db: Connection) -> None:
    """Create or migrate the vault, inside a write transaction."""
    version = stored_format(db)
    if version == current_format():
        return
    if version == 0:
        run_script(db, FORMAT_1)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    else:
        logger.info("migrating a vault from format %d to %d", version, current_format())
    _define_functions(db)
    for script in MIGRATIONS[max(version, 1) - 1 :]:
        run_script(db, script)
    if version:
        _drop_former_indexes(db)
        # Its free pages may still hold what it had erased.
        sqlite_connections.schedule_wipe(db, sqlite_connections.REWRITE)
    db.execute(f"PRAGMA user_version = {current_format()}")


def _drop_former_indexes(db: Connection) -> None:
    """FTS5 has to open an index to drop it, and a damaged one must not stop the migration."""
    virtual = [(name + ending,) for name in FORMER_INDEXES for ending in ("", "_terms")]
    db.execute("PRAGMA writable_schema = ON")
    db.executemany("DELETE FROM sqlite_master WHERE name = ?", virtual)
    db.execute("PRAGMA writable_schema = OFF")
    # A new schema version makes every connection read the schema again, this one too.
    (version,) = db.execute("PRAGMA schema_version").fetchone()
    db.execute(f"PRAGMA schema_version = {version + 1}")
    for name, part in product(FORMER_INDEXES, ("data", "idx", "config")):
        db.execute(f"DROP TABLE IF EXISTS {name}_{part}")


def read_as_current(db: Connection) -> None:
    """Make an older vault look current until the end of this read transaction."""
    if db.execute("PRAGMA query_only").fetchall() != [(1,)]:
        raise VaultError("the file was overwritten with an older vault; open it again")
    db.execute("PRAGMA query_only = OFF")  # the views live in memory, and the file is not written
    views: dict[str, str] = {}
    for step in [_FORMAT_2_OF_1, _FORMAT_3_OF_2, _FORMAT_4_OF_3][stored_format(db) - 1 :]:
        views |= {table: _reading(views, select) for table, select in step.items()}
    try:
        _define_functions(db)
        for table, select in views.items():  # each hides the table of its name
            db.execute(f"CREATE TEMP VIEW {table} AS {select}")
    finally:
        db.execute("PRAGMA query_only = ON")


def _define_functions(db: Connection) -> None:
    """Define the SQL functions that work out columns which earlier formats lack."""

    @cache
    def by_position(conversation: int) -> dict[int, str]:
        select = "SELECT position, body FROM main.messages WHERE conversation = ? ORDER BY position"
        return own_answers_by_position(db.execute(select, [conversation]))

    db.create_function("own_answers", 2, lambda chat, at: by_position(chat).get(at, ""))
    db.create_function("last_end", 2, last_end_in)


def _reading(views: Mapping[str, str], select: str) -> str:
    """Make a query read these views, or else the file's own tables."""
    return re.sub(
        r"(?<=FROM |JOIN )\w+\b(?!\.)",
        lambda table: f"({views[table[0]]})" if table[0] in views else f"main.{table[0]}",
        select,
    )


def run_script(db: Connection, script: str) -> None:
    # `executescript` would commit the transaction first.
    for statement in script.split(";"):
        db.execute(statement)
