"""The tables in the PostgreSQL schema `hemory`: creating them, and migrating older ones.

All vaults of a database share these tables. Every row has its vault's id, and every index begins
with that id, so a small vault never reads the entries of a large one.

The current format is described once: the tables of records by `tables.columns_of` and each record
class's `LOOKUPS` (its indexed fields), and the rest by `_OTHER_TABLES` and `_INDEXES`. `upgrade`
adds whatever a database lacks of that description, which for a new database is everything. Only the
steps that drop, rename or compute data are written by hand. So a new field with a default needs
just a higher `CURRENT_FORMAT`.

Format n here holds what format n + 1 of a SQLite file does.
"""

import re
from collections import Counter
from collections.abc import Iterator

from hemory._backends.postgres_session import Pool, Session, transaction
from hemory._backends.tables import TABLES, columns_of
from hemory._chats.own_answers import own_answers_by_position
from hemory._core.errors import VaultError
from hemory._core.system import logger
from hemory._storage.lines import UNTIMED_MS

CURRENT_FORMAT = 3
# The first key of our advisory locks. The second is a vault's id, or 0 for migrating.
LOCKS = int.from_bytes(b"hmry")
# A B-tree entry holds at most about 2,700 bytes, so only this many code points of text are indexed.
INDEXED_LENGTH = 200
# The tables that `reindex` empties and fills again.
DERIVED_TABLES = ("counts", "amounts", "talk", "samples", "shelf")
STORED_FORMAT = "SELECT version FROM hemory.format"

_TYPES = {int: "bigint", float: "float8", bool: "boolean", str: 'text COLLATE "C"', bytes: "bytea"}

# A `toast_tuple_target` of a whole page keeps a row of several kilobytes in the table itself.
# The table `format` has no primary key. It gets a replica identity, without which PostgreSQL would
# refuse to update or delete its row if the table is published for logical replication.
_OTHER_TABLES = """
CREATE TABLE IF NOT EXISTS hemory.format (version integer NOT NULL);
ALTER TABLE hemory.format REPLICA IDENTITY FULL;
CREATE TABLE IF NOT EXISTS hemory.vaults (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text COLLATE "C" NOT NULL UNIQUE,
    fold_version text NOT NULL);
ALTER TABLE hemory.people ADD IF NOT EXISTS folded text COLLATE "C" NOT NULL;
CREATE TABLE IF NOT EXISTS hemory.blocks (
    vault integer NOT NULL, recording bigint NOT NULL, first_ms bigint NOT NULL,
    last_ms bigint NOT NULL, line_count integer NOT NULL, last_position bigint NOT NULL,
    speakers text NOT NULL, numbers bytea NOT NULL, folded text COLLATE "C",
    text text COLLATE "C" NOT NULL, first_position bigint NOT NULL, voices bigint[] NOT NULL,
    PRIMARY KEY (vault, recording, last_position)) WITH (toast_tuple_target = 8160);
CREATE TABLE IF NOT EXISTS hemory.counts (
    vault integer, level integer, bucket bigint, line_count bigint NOT NULL,
    PRIMARY KEY (vault, level, bucket));
CREATE TABLE IF NOT EXISTS hemory.amounts (
    vault integer, recording bigint, voice bigint, ms bigint, line_count bigint NOT NULL,
    chars bigint NOT NULL, PRIMARY KEY (vault, ms, recording, voice));
CREATE TABLE IF NOT EXISTS hemory.talk (
    vault integer, voice bigint, period bigint, recording bigint, line_count bigint NOT NULL,
    first_ms bigint NOT NULL, last_ms bigint NOT NULL,
    PRIMARY KEY (vault, voice, period, recording));
CREATE TABLE IF NOT EXISTS hemory.samples (
    vault integer, period bigint NOT NULL, length integer NOT NULL, spoken_ms bigint NOT NULL,
    recording bigint, position bigint, end_ms bigint NOT NULL, label text, voice bigint,
    text text COLLATE "C" NOT NULL, PRIMARY KEY (vault, recording, voice, position));
CREATE TABLE IF NOT EXISTS hemory.shelf (
    vault integer NOT NULL, number bigint NOT NULL, body bytea NOT NULL,
    PRIMARY KEY (vault, number)) WITH (toast_tuple_target = 8160);
ALTER TABLE hemory.shelf ALTER body SET STORAGE EXTERNAL
"""

# The keys, after `vault`, of each table's indexes beyond those that `LOOKUPS` asks for.
_INDEXES = {
    "recordings": [["started_ms", "number"], ["(ended_ms - started_ms)"]],
    "conversations": [
        [f"coalesce(started_ms, {UNTIMED_MS})", "number"],
        ["(ended_ms - started_ms)"],
    ],
    "messages": [["conversation", "position"]],
    "people": [[f"left(folded, {INDEXED_LENGTH})"]],
    "blocks": [
        ["first_ms", "recording", "first_position"],
        ["last_ms", "recording", "last_position"],
    ],
    "talk": [["period"], ["recording"]],
    "samples": [
        ["voice", "length DESC", "spoken_ms", "recording", "position"],
        ["period", "voice"],
    ],
}

# What format 2 dropped, renamed or rewrote:
# - hemory's word index replaced the GIN indexes. Emptying `fold_version`, the index's version,
#   makes each vault's next writer build the index.
# - A transcript with erasures or edits (listed in `corrections`) gets a `sources` row if needed.
# - A row of `marks`, which maps a hashed id from a log to a message, now holds the message's
#   position instead of its record number.
# - The hashes of an imported file's words are deleted.
_FROM_FORMAT_1 = """
DROP TABLE hemory.stretches, hemory.vocabulary;
DROP INDEX hemory.blocks_by_gram, hemory.messages_by_gram;
DROP FUNCTION hemory.grams, hemory.terms;
DROP INDEX hemory.voices_vault_person_idx, hemory.voices_vault_left_idx;
ALTER TABLE hemory.messages DROP searched;
ALTER TABLE hemory.settings DROP first_release_imports;
UPDATE hemory.sources SET place = path WHERE place = '';
ALTER TABLE hemory.sources DROP opening, DROP trail, DROP path, DROP size;
ALTER TABLE hemory.sources RENAME place TO path_hash;
INSERT INTO hemory.sources (vault, number, start_is_guess, path_hash, digest)
    SELECT vault, number, started_ms IS NULL, '', '' FROM hemory.corrections ON CONFLICT DO NOTHING;
DELETE FROM hemory.marks m WHERE message IS NULL AND NOT EXISTS (
    SELECT FROM hemory.corrections c WHERE (c.vault, c.number) = (m.vault, m.transcript));
UPDATE hemory.marks m SET message = (
    SELECT position FROM hemory.messages s WHERE (s.vault, s.number) = (m.vault, m.message));
ALTER TABLE hemory.marks RENAME message TO position;
ALTER TABLE hemory.corrections DROP size, DROP end_is_touched;
UPDATE hemory.synced_files SET stamp = split_part(stamp, ' ', 2), bookmark = NULL;
UPDATE hemory.vaults SET fold_version = ''
"""

# Format 1 let the server's statistics keep sample values of these columns, which would outlast an
# erasure. Giving a column its own type again drops its statistics.
_SAMPLED_IN_FORMAT_1 = {
    "recordings": ["title"],
    "conversations": ["title", "project"],
    "people": ["notes"],
    "messages": ["body"],
    "changes": ["delta"],
    "sources": ["digest"],
    "synced_files": ["stamp", "bookmark"],
    "blocks": ["text", "folded"],
    "samples": ["text"],
}

# This turns statistics off, since they describe only the vaults that existed at the last ANALYZE.
# The planner would assume that a newer vault is empty, and so rate all indexes alike. Without
# statistics it picks the index whose keys fit the query. The second loop is for the expressions in
# indexes, which have statistics separate from those of their columns.
_NO_STATISTICS = """
DO $$ DECLARE statement text; BEGIN
    FOR statement IN
        SELECT format('ALTER TABLE hemory.%I %s', table_name, string_agg(
            format('ALTER %I SET STATISTICS 0', column_name)
            || CASE column_name WHEN 'vault' THEN ', ALTER vault TYPE integer' ELSE '' END, ', '))
        FROM information_schema.columns WHERE table_schema = 'hemory' GROUP BY table_name
    LOOP EXECUTE statement; END LOOP;
    FOR statement IN
        SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS 0', indexrelid::regclass, n)
        FROM pg_index JOIN pg_class ON oid = indexrelid, unnest(indkey) WITH ORDINALITY k (part, n)
        WHERE relnamespace = 'hemory'::regnamespace AND part = 0
    LOOP EXECUTE statement; END LOOP;
END $$
"""

# Whether the schema exists, and whether its table `format` does. This reads the catalogue as a
# table, since `to_regclass` may not see what another connection has just created.
_EXISTING = (
    "SELECT count(*), count(c.oid) FROM pg_namespace n LEFT JOIN pg_class c"
    " ON relnamespace = n.oid AND relname = 'format' WHERE nspname = 'hemory'"
)


def refuse_later(version: int) -> None:
    if version > CURRENT_FORMAT:
        raise VaultError(
            f"the database has format {version}, and this hemory reads formats up to "
            f"{CURRENT_FORMAT}; upgrade hemory to open it"
        )


def require_current(version: int) -> None:
    refuse_later(version)
    if version < CURRENT_FORMAT:
        raise VaultError("the database has an older format; open a vault for writing to migrate it")


def stored_format(session: Session) -> int:
    """Read the format of the database, which is 0 if it has none of our tables."""
    ((_, has_format),) = session.ask(_EXISTING)
    return session.ask(STORED_FORMAT)[0][0] if has_format else 0


def upgrade(pool: Pool) -> None:
    """Create or migrate the tables, in one transaction. Concurrent callers wait on a lock."""
    turn = f"SELECT pg_advisory_xact_lock({LOCKS}, 0)"
    with transaction(pool, [], write=True) as (session, _):
        session.is_patient = True
        _, [(has_schema, _)] = session.ask_all([turn, _EXISTING])
        version = stored_format(session)
        if version >= CURRENT_FORMAT:
            return
        logger.info("migrating the tables from format %d to %d", version, CURRENT_FORMAT)
        if not has_schema:  # even with IF NOT EXISTS, this needs the right to create a schema
            session.later("CREATE SCHEMA hemory")
        if version == 1:
            session.later(_FROM_FORMAT_1)
            for table, columns in _SAMPLED_IN_FORMAT_1.items():
                for column in columns:
                    session.later(f"ALTER TABLE hemory.{table} ALTER {column} TYPE {_TYPES[str]}")
        for statement in [*_record_tables(), _OTHER_TABLES, *_indexes(), _NO_STATISTICS]:
            session.later(statement)
        if version in (1, 2):
            # This makes the next writer check the journal (the undo history of speaker changes),
            # and clear its entries on people deleted at least 30 days ago.
            session.later("UPDATE hemory.settings SET journal_expires_ms = 0")
            _fill_own_answers(session)
        session.later("DELETE FROM hemory.format")
        session.later(f"INSERT INTO hemory.format VALUES ({CURRENT_FORMAT})")


def _record_tables() -> Iterator[str]:
    """Write the statements that add whichever tables and columns of records are missing."""
    for kind, table in TABLES.items():
        yield (
            f"CREATE TABLE IF NOT EXISTS hemory.{table}"
            " (vault integer, number bigint, PRIMARY KEY (vault, number))"
        )
        additions = [f"ADD IF NOT EXISTS {each.definition(_TYPES)}" for each in columns_of(kind)]
        yield f"ALTER TABLE hemory.{table} {', '.join(additions)}"


def _indexes() -> Iterator[str]:
    """Write the statements that add whichever indexes are missing."""
    indexes: list[tuple[str, list[str], str]] = []  # a table, the keys, and a WHERE clause
    for kind, table in TABLES.items():
        leading_keys = [keys[0] for keys in _INDEXES.get(table, [])]
        for column in columns_of(kind):
            name = column.name
            if name in kind.LOOKUPS and name not in leading_keys:
                key = f"left({name}, {INDEXED_LENGTH})" if column.value_type is str else name
                # In `voices`, `key` and `person` are often NULL, and no query looks for NULL.
                where = f"WHERE {name} IS NOT NULL" if table == "voices" else ""
                indexes.append((table, [key], where))
    indexes += [(table, keys, "") for table, each in _INDEXES.items() for keys in each]

    # Formats 1 and 2 let the server name their indexes, so IF NOT EXISTS needs those same names:
    # each key's column or function, and a number after a repeat, as in `sources_vault_left_idx1`.
    repeats: Counter[str] = Counter()
    for table, keys, where in indexes:
        words = [re.split(r"\W", key)[0] or "expr" for key in keys]
        name = f"{table}_vault_{'_'.join(words)}_idx"
        yield (
            f"CREATE INDEX IF NOT EXISTS {name}{repeats[name] or ''}"
            f" ON hemory.{table} (vault, {', '.join(keys)}) {where}"
        )
        repeats[name] += 1


def _fill_own_answers(session: Session) -> None:
    """Fill `messages.own_answers`, which marks the output of hemory's own tools inside a chat.

    This is done for all vaults now, since a vault that is opened read-only cannot do it later.
    """
    inside = "WHERE vault = ? AND conversation = ?"
    for chat in session.ask("SELECT vault, number FROM hemory.conversations"):
        select = f"SELECT position, body FROM hemory.messages {inside} ORDER BY position"
        for position, answers in own_answers_by_position(session.ask(select, *chat)).items():
            update = f"UPDATE hemory.messages SET own_answers = ? {inside} AND position = ?"
            session.later(session.sql(update, answers, *chat, position))
