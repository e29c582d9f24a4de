"""The SQLite file format: how a vault is recognised, created, migrated, and read when it is older.

`application_id` is "hmry", and `user_version` is the format. There is a table for each kind of
record. `blocks` has the transcripts' lines, several to a row. `owed` has the pending steps of a
wipe, which removes erased text from the file's bytes. Times are milliseconds since 1970 in UTC.
`sqlite_file.rebuild` makes the derived tables, such as the word index, from these tables.

The current format is described once: the tables of records by `tables.columns_of` and each
record class's `LOOKUPS` (the fields to index), and the rest by `_OTHER_TABLES` and `_INDEXES`. An
older file is compared with that description:

- Opening it for writing adds the tables, columns and indexes that it lacks, in one transaction, so
  an interrupted migration leaves the vault as it was. A new file simply lacks all of them.
- Opening it read-only changes nothing. Temporary views supply what it lacks, so that every query
  can be written for the current format alone.

Either way, a missing column gets its field's default, unless `_COMPUTED` or `_CONVERSIONS` says
otherwise. So a new field with a default needs just a higher `current_format`.
"""

from functools import cache
from itertools import product
from sqlite3 import Connection

from hemory._backends import sqlite_connections
from hemory._backends.blocks import last_end_in
from hemory._backends.tables import FIELDS, TABLES, columns_of
from hemory._chats.own_answers import own_answers_by_position
from hemory._chats.written_files import files_in
from hemory._core.errors import VaultError
from hemory._core.system import logger
from hemory._storage.records import Record

APPLICATION_ID = int.from_bytes(b"hmry")
PAGE_SIZE = 16_384  # a block takes about 3,000 bytes, so smaller pages would be a fifth empty
FORMER_INDEXES = ("line_index", "message_index", "word_index")  # FTS5 tables of formats 1 and 2

_TYPES = {int: "INTEGER", float: "REAL", bool: "INTEGER", str: "TEXT", bytes: "BLOB"}

# `extents` reads where each block begins and ends from an index alone, without the block's text.
_OTHER_TABLES = """
CREATE TABLE IF NOT EXISTS blocks (
    id INTEGER PRIMARY KEY, recording INTEGER NOT NULL, first_ms INTEGER NOT NULL,
    last_ms INTEGER NOT NULL, line_count INTEGER NOT NULL, last_position INTEGER NOT NULL,
    speakers TEXT NOT NULL, numbers BLOB NOT NULL, folded TEXT, text TEXT NOT NULL,
    first_position INTEGER NOT NULL DEFAULT 0);
CREATE INDEX IF NOT EXISTS blocks_by_recording ON blocks (recording, last_position, first_position);
CREATE INDEX IF NOT EXISTS blocks_by_time ON blocks (
    id, first_ms, last_ms, line_count, recording, first_position, last_position);
CREATE VIEW IF NOT EXISTS extents AS
    SELECT id, first_ms, last_ms, line_count, recording, first_position, last_position
    FROM blocks INDEXED BY blocks_by_time;
CREATE TABLE IF NOT EXISTS index_state (version TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS owed (work TEXT PRIMARY KEY) WITHOUT ROWID;
"""

# Each field in `LOOKUPS` gets an index, unless it is unique or one of `_INDEXES` begins with it.
_UNIQUE = {"recordings": "id", "conversations": "id", "voices": "key"}
_BY_TIME = {"start": ["started_ms", "number", "ended_ms"], "length": ["ended_ms - started_ms"]}
_INDEXES = {  # by table: the end of each index's name, and its keys
    "recordings": _BY_TIME,
    "conversations": _BY_TIME,
    "labels": {"voice": ["voice", "recording"]},
    "messages": {"position": ["conversation", "position"]},
}

# By table and column: how a value is computed where an older format lacks the column.
_COMPUTED = {
    ("recordings", "ended_ms"): "coalesce("
    "(SELECT max(last_end(id, numbers)) FROM main.blocks WHERE recording = number), started_ms)",
    ("messages", "own_answers"): "own_answers(conversation, position)",
    ("conversations", "files"): "written_files(number)",
}

# Older formats did not keep a chat's agent and branch, so the next sync has to read its log again.
_READ_LOGS_AGAIN = """
DELETE FROM synced_files WHERE number NOT IN (
    SELECT file FROM feeds JOIN recordings ON recordings.number = transcript)"""

# Setting `journal_expires_ms` to 0 makes the next write check the journal (the undo history of
# speaker changes), and clear its entries on people deleted at least 30 days ago. Copying the row
# also drops `first_release_imports`, a column of formats 2 and 3 that nothing reads.
_OLDER_SETTINGS = "SELECT *, 0 AS journal_expires_ms FROM main.settings"

# By format and table: a query for the rows of a table that has changed by more than new columns.
# The query may leave out columns that have a default, and may give some that no longer exist.
_CONVERSIONS = {
    (1, "settings"): _OLDER_SETTINGS,
    (1, "sources"): "SELECT number, start_is_guess, path AS path_hash FROM main.sources",
    (2, "settings"): _OLDER_SETTINGS,
    # A transcript with a row in `corrections` (it had erasures or edits) gets a `sources` row with
    # empty hashes, in place of its old `sources` row.
    (2, "sources"): """
        SELECT number, start_is_guess, iif(place = '', path, place) AS path_hash, digest
        FROM main.sources WHERE number NOT IN (SELECT number FROM main.corrections)
        UNION ALL SELECT number, started_ms IS NULL, '', '' FROM main.corrections""",
    # A row of `marks` maps a hashed id from a log to a message: in format 2 by the message's
    # number, now by its position. Format 2's rows with hashes of a file's words are dropped.
    (2, "marks"): """
        SELECT m.number, transcript, position
        FROM main.marks m LEFT JOIN main.messages said ON said.number = message
        WHERE message NOT NULL OR transcript IN (SELECT number FROM main.corrections)""",
    (2, "corrections"): "SELECT * FROM main.corrections",  # which had two more columns
    (3, "settings"): _OLDER_SETTINGS,
}

# By old format: the SQL that a migration runs before it upgrades the tables of records.
_FIRST_STEPS = {
    1: """
        DROP INDEX messages_by_conversation;
        DROP INDEX blocks_by_recording;
        DROP INDEX blocks_by_time;
        ALTER TABLE blocks ADD COLUMN first_position INTEGER NOT NULL DEFAULT 0""",
    2: "UPDATE synced_files SET stamp = substr(stamp, instr(stamp, ' ') + 1), bookmark = NULL",
}

# Format 1 has no `first_position`, and `blocks_by_time` has no positions there. So these views use
# the widest bounds: 0 as the first position and, in `extents`, 2**32 as the last.
_FORMAT_1_VIEWS = """
CREATE TEMP VIEW blocks AS SELECT *, 0 AS first_position FROM main.blocks;
CREATE TEMP VIEW extents AS
    SELECT id, first_ms, last_ms, line_count, recording, 0 AS first_position,
    1 << 32 AS last_position FROM main.blocks INDEXED BY blocks_by_time
"""


def current_format() -> int:
    """Give the format that this release writes."""
    return 4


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
    if version:
        logger.info("migrating a vault from format %d to %d", version, current_format())
    _define_functions(db)
    run_script(db, _FIRST_STEPS.get(version, ""))
    run_script(db, _OTHER_TABLES)
    for kind in TABLES:
        _upgrade_table(db, kind, version)
        _add_indexes(db, kind)
    if version:
        _drop_former_indexes(db)
        db.execute(_READ_LOGS_AGAIN)
        # The free pages of an older file may still hold text that was erased.
        sqlite_connections.schedule_wipe(db, sqlite_connections.REWRITE)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {current_format()}")


def _upgrade_table(db: Connection, kind: type[Record], version: int) -> None:
    """Create a table of records, or convert its rows, or add the columns that it lacks."""
    table = TABLES[kind]
    stored = _stored_columns(db, table)
    if not stored:
        _create_table(db, kind)
    elif (version, table) in _CONVERSIONS:
        db.execute(f"CREATE TABLE converted AS {_current_rows(db, kind, version)}")
        db.execute(f"DROP TABLE {table}")
        _create_table(db, kind)
        db.execute(f"INSERT INTO {table} SELECT {', '.join(FIELDS[kind])} FROM converted")
        db.execute("DROP TABLE converted")
    else:
        for column in columns_of(kind):
            if (name := column.name) not in stored:
                db.execute(f"ALTER TABLE {table} ADD COLUMN {column.definition(_TYPES)}")
                if value := _COMPUTED.get((table, name)):
                    db.execute(f"UPDATE {table} SET {name} = {value} WHERE {name} IS NOT {value}")


def _create_table(db: Connection, kind: type[Record]) -> None:
    table, definitions = TABLES[kind], ["number INTEGER PRIMARY KEY"]
    for column in columns_of(kind):
        unique = " UNIQUE" if column.name == _UNIQUE.get(table) else ""
        definitions.append(column.definition(_TYPES) + unique)
    db.execute(f"CREATE TABLE {table} ({', '.join(definitions)})")


def _add_indexes(db: Connection, kind: type[Record]) -> None:
    table = TABLES[kind]
    special = _INDEXES.get(table, {})
    covered = [_UNIQUE.get(table), *(keys[0] for keys in special.values())]
    plain = {field: [field] for field in kind.LOOKUPS if field not in covered}
    for name, keys in (plain | special).items():
        db.execute(f"CREATE INDEX IF NOT EXISTS {table}_by_{name} ON {table} ({', '.join(keys)})")


def _drop_former_indexes(db: Connection) -> None:
    """Drop the word indexes of formats 1 and 2.

    DROP TABLE would make FTS5 open each index, and a damaged one must not stop the migration. So
    the virtual tables are deleted from the schema, and the ordinary tables behind them are dropped.
    """
    db.execute("DROP TABLE IF EXISTS vocabulary")
    virtual = [(name + ending,) for name in FORMER_INDEXES for ending in ("", "_terms")]
    db.execute("PRAGMA writable_schema = ON")
    db.executemany("DELETE FROM sqlite_master WHERE name = ?", virtual)
    db.execute("PRAGMA writable_schema = OFF")
    # A new schema version makes every connection read the schema again, this one too.
    (version,) = db.execute("PRAGMA schema_version").fetchone()
    db.execute(f"PRAGMA schema_version = {version + 1}")
    for name, part in product(FORMER_INDEXES, ("data", "idx", "config")):
        db.execute(f"DROP TABLE IF EXISTS {name}_{part}")


def read_as_current(db: sqlite_connections.VaultConnection) -> None:
    """Make an older vault look current until the end of this read transaction."""
    if db.execute("PRAGMA query_only").fetchall() != [(1,)]:
        raise VaultError("the file was overwritten with an older vault; open it again")
    db.execute("PRAGMA query_only = OFF")  # the views live in memory, and the file is not written
    try:
        _define_functions(db)
        version = stored_format(db)
        if version not in db.views:  # cached: `_views` would slow a small search by a third
            db.views[version] = _views(db, version)
        run_script(db, db.views[version])
    finally:
        db.execute("PRAGMA query_only = ON")


def _views(db: Connection, version: int) -> str:
    """Write the script of temporary views, each of which hides the file's table of its name."""
    statements = [_FORMAT_1_VIEWS] if version == 1 else []
    for kind, table in TABLES.items():
        if rows := _current_rows(db, kind, version):
            statements.append(f"CREATE TEMP VIEW {table} AS {rows}")
    return ";".join(statements)


def _current_rows(db: Connection, kind: type[Record], version: int) -> str | None:
    """Write a query that gives an older table today's columns, or None if it needs no change."""
    table = TABLES[kind]
    if conversion := _CONVERSIONS.get((version, table)):
        source = f"({conversion})"
        stored = {each[0] for each in db.execute(f"SELECT * FROM {source} LIMIT 0").description}
    else:
        source, stored = f"main.{table}", _stored_columns(db, table)
        if stored.issuperset(FIELDS[kind]):
            return None
        if not stored:
            return f"SELECT {', '.join(f'0 AS {name}' for name in FIELDS[kind])} WHERE false"
    values = ["*"]
    for name, _, _, default in columns_of(kind):
        if name not in stored and default is not None:
            values.append(f"{_COMPUTED.get((table, name), default)} AS {name}")
    return f"SELECT {', '.join(values)} FROM {source}"


def _stored_columns(db: Connection, table: str) -> set[str]:
    """Read the names of a table's columns in the file. A missing table has none."""
    return {name for _, name, *_ in db.execute(f"PRAGMA main.table_info({table})")}


def _define_functions(db: Connection) -> None:
    """Define the SQL functions that `_COMPUTED` uses."""

    select = "SELECT position, body FROM main.messages WHERE conversation = ? ORDER BY position"

    @cache
    def written_files(conversation: int) -> str:
        return files_in(db.execute(select, [conversation]))

    @cache
    def by_position(conversation: int) -> dict[int, str]:
        return own_answers_by_position(db.execute(select, [conversation]))

    db.create_function("own_answers", 2, lambda chat, at: by_position(chat).get(at, ""))
    db.create_function("written_files", 1, written_files)
    db.create_function("last_end", 2, last_end_in)


def run_script(db: Connection, script: str) -> None:
    """Run several statements inside a transaction, which `executescript` would commit first."""
    for statement in script.split(";"):
        db.execute(statement)
