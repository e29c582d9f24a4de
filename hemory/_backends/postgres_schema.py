"""The tables in the schema `hemory`, which all vaults of a database share, and their migrations.

Every row has its vault's id, and every index begins with it, so a small vault never reads the
entries of a large one.
"""

from hemory._backends.postgres_session import Pool, Session, transaction
from hemory._chats.own_answers import own_answers_by_position
from hemory._core.errors import VaultError
from hemory._core.system import logger

LOCKS = int.from_bytes(b"hmry")  # the first key of our advisory locks. The second is a vault's id

_FORMAT_1 = """
CREATE TABLE hemory.format (version integer NOT NULL);
INSERT INTO hemory.format VALUES (0);
CREATE TABLE hemory.vaults (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text COLLATE "C" NOT NULL UNIQUE,
    fold_version text NOT NULL);
CREATE TABLE hemory.settings (
    vault integer NOT NULL, number bigint NOT NULL, timezone text COLLATE "C",
    last_person bigint NOT NULL, last_number bigint NOT NULL,
    centroids_version text COLLATE "C" NOT NULL, first_release_imports bigint,
    last_change bigint NOT NULL, compared_version text COLLATE "C" NOT NULL,
    PRIMARY KEY (vault, number));
CREATE TABLE hemory.recordings (
    vault integer NOT NULL, number bigint NOT NULL, id text COLLATE "C" NOT NULL,
    started_ms bigint NOT NULL, timezone text COLLATE "C", line_count bigint NOT NULL,
    title text COLLATE "C", ended_ms bigint, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.recordings (vault, left(id, 200));
CREATE TABLE hemory.labels (
    vault integer NOT NULL, number bigint NOT NULL, recording bigint NOT NULL,
    label text COLLATE "C" NOT NULL, voice bigint, given text COLLATE "C" NOT NULL,
    key text COLLATE "C", name text COLLATE "C", detached boolean NOT NULL,
    PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.labels (vault, recording);
CREATE INDEX ON hemory.labels (vault, voice);
CREATE TABLE hemory.voices (
    vault integer NOT NULL, number bigint NOT NULL, key text COLLATE "C", person bigint,
    dismissed boolean NOT NULL, ever_decided boolean NOT NULL, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.voices (vault, left(key, 200));
CREATE INDEX ON hemory.voices (vault, person);
CREATE TABLE hemory.people (
    vault integer NOT NULL, number bigint NOT NULL, name text COLLATE "C" NOT NULL,
    display_name text COLLATE "C", notes text COLLATE "C", folded text COLLATE "C" NOT NULL,
    PRIMARY KEY (vault, number));
CREATE TABLE hemory.embeddings (
    vault integer NOT NULL, number bigint NOT NULL, model text COLLATE "C" NOT NULL,
    threshold float8, vector bytea NOT NULL, PRIMARY KEY (vault, number));
CREATE TABLE hemory.centroids (
    vault integer NOT NULL, number bigint NOT NULL, model text COLLATE "C" NOT NULL,
    embedding_count bigint NOT NULL, total bytea NOT NULL, PRIMARY KEY (vault, number));
CREATE TABLE hemory.conversations (
    vault integer NOT NULL, number bigint NOT NULL, id text COLLATE "C" NOT NULL,
    written bigint NOT NULL, message_count bigint NOT NULL, title text COLLATE "C",
    project text COLLATE "C", started_ms bigint, ended_ms bigint, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.conversations (vault, left(id, 200));
CREATE TABLE hemory.messages (
    vault integer NOT NULL, number bigint NOT NULL, conversation bigint NOT NULL,
    position bigint NOT NULL, body text COLLATE "C" NOT NULL, sent_ms bigint,
    searched text COLLATE "C" NOT NULL, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.messages (vault, conversation, position);
CREATE TABLE hemory.sources (
    vault integer NOT NULL, number bigint NOT NULL, opening text COLLATE "C" NOT NULL,
    trail text COLLATE "C" NOT NULL, path text COLLATE "C" NOT NULL,
    start_is_guess boolean NOT NULL, size bigint NOT NULL, digest text COLLATE "C" NOT NULL,
    place text COLLATE "C" NOT NULL, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.sources (vault, left(opening, 200));
CREATE INDEX ON hemory.sources (vault, left(path, 200));
CREATE TABLE hemory.marks (
    vault integer NOT NULL, number bigint NOT NULL, transcript bigint NOT NULL, message bigint,
    PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.marks (vault, transcript);
CREATE TABLE hemory.synced_files (
    vault integer NOT NULL, number bigint NOT NULL, stamp text COLLATE "C" NOT NULL,
    bookmark text COLLATE "C", PRIMARY KEY (vault, number));
CREATE TABLE hemory.corrections (
    vault integer NOT NULL, number bigint NOT NULL, erased bigint NOT NULL,
    edited bigint NOT NULL, outline text COLLATE "C" NOT NULL, outlined bigint NOT NULL,
    started_ms bigint, size bigint NOT NULL, end_is_touched boolean NOT NULL,
    PRIMARY KEY (vault, number));
CREATE TABLE hemory.changes (
    vault integer NOT NULL, number bigint NOT NULL, at_ms bigint NOT NULL,
    summary text COLLATE "C" NOT NULL, delta text COLLATE "C", undone boolean NOT NULL,
    PRIMARY KEY (vault, number));
CREATE TABLE hemory.likenesses (
    vault integer NOT NULL, number bigint NOT NULL, older bigint NOT NULL, newer bigint NOT NULL,
    cosine bigint NOT NULL, sureness bigint NOT NULL, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.likenesses (vault, older);
CREATE INDEX ON hemory.likenesses (vault, newer);
CREATE INDEX ON hemory.likenesses (vault, sureness);
CREATE INDEX ON hemory.people (vault, left(folded, 200));
CREATE INDEX ON hemory.recordings (vault, started_ms, number);
CREATE INDEX ON hemory.recordings (vault, (ended_ms - started_ms));
CREATE INDEX ON hemory.conversations (vault, coalesce(started_ms, -1125899906842624), number);
CREATE INDEX ON hemory.conversations (vault, (ended_ms - started_ms));

CREATE TABLE hemory.blocks (
    vault integer NOT NULL, recording bigint NOT NULL, first_ms bigint NOT NULL,
    last_ms bigint NOT NULL, line_count integer NOT NULL, last_position bigint NOT NULL,
    speakers text NOT NULL, numbers bytea NOT NULL, folded text COLLATE "C",
    text text COLLATE "C" NOT NULL, first_position bigint NOT NULL, voices bigint[] NOT NULL,
    PRIMARY KEY (vault, recording, last_position)) WITH (toast_tuple_target = 8160);
CREATE INDEX ON hemory.blocks (vault, first_ms, recording, first_position);
CREATE INDEX ON hemory.blocks (vault, last_ms, recording, last_position);
CREATE TABLE hemory.counts (
    vault integer, level integer, bucket bigint, line_count bigint NOT NULL,
    PRIMARY KEY (vault, level, bucket));
CREATE TABLE hemory.talk (
    vault integer, voice bigint, period bigint, recording bigint, line_count bigint NOT NULL,
    first_ms bigint NOT NULL, last_ms bigint NOT NULL,
    PRIMARY KEY (vault, voice, period, recording));
CREATE INDEX ON hemory.talk (vault, period);
CREATE INDEX ON hemory.talk (vault, recording);
CREATE TABLE hemory.samples (
    vault integer, period bigint NOT NULL, length integer NOT NULL, spoken_ms bigint NOT NULL,
    recording bigint, position bigint, end_ms bigint NOT NULL, label text, voice bigint,
    text text NOT NULL, PRIMARY KEY (vault, recording, voice, position));
CREATE INDEX ON hemory.samples (vault, voice, length DESC, spoken_ms, recording, position);
CREATE INDEX ON hemory.samples (vault, period, voice);
CREATE TABLE hemory.stretches (
    vault integer NOT NULL, stretch bigint NOT NULL, words text COLLATE "C" NOT NULL)
    WITH (toast_tuple_target = 8160);
CREATE INDEX ON hemory.stretches (vault, stretch);
CREATE TABLE hemory.vocabulary (
    vault integer, word text COLLATE "C", lines bigint NOT NULL, PRIMARY KEY (vault, word))
    WITH (fillfactor = 60);

CREATE FUNCTION hemory.grams(vault integer, words text, voices bigint[]) RETURNS tsvector
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 100000 AS $$
DECLARE
    prefix text := vault::text || 'x';
    bytes bytea := convert_to(' ' || array_to_string(ARRAY(
        SELECT DISTINCT unnest(string_to_array(replace(words, chr(10), ' '), ' ')) COLLATE "C"
    ), '  ') || '  ', 'UTF8');
    terms text[] := ARRAY(
        SELECT prefix || encode(gram, 'hex') FROM (
            SELECT DISTINCT substr(bytes, generate_series(1, length(bytes) - 2), 3) gram) grams);
BEGIN
    IF cardinality(terms) > 40000 THEN terms := ARRAY[vault::text || 'all']; END IF;
    RETURN array_to_tsvector(terms || ARRAY(SELECT vault::text || 'v' || unnest(voices)::text));
END $$;
CREATE FUNCTION hemory.terms(vault integer, words text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 100000 AS $$
DECLARE
    prefix text := vault::text || ':';
BEGIN
    RETURN string_to_array(prefix || replace(words, ' ', ' ' || prefix), ' ');
END $$;
CREATE INDEX blocks_by_gram ON hemory.blocks
    USING gin (hemory.grams(vault, coalesce(folded, lower(text)), voices));
CREATE INDEX messages_by_gram ON hemory.messages USING gin (hemory.grams(vault, searched, NULL));
CREATE INDEX stretches_by_word ON hemory.stretches USING gin (hemory.terms(vault, words));
ALTER INDEX hemory.blocks_by_gram ALTER COLUMN 1 SET STATISTICS 0;
ALTER INDEX hemory.messages_by_gram ALTER COLUMN 1 SET STATISTICS 0;
ALTER INDEX hemory.stretches_by_word ALTER COLUMN 1 SET STATISTICS 0
"""


# The server's statistics keep sample values, which would outlast an erasure. Giving a column its
# own type again drops those that it has.
_NOT_SAMPLED = {
    "recordings": ["title", "tags", "media"],
    "conversations": ["title", "project", "tags"],
    "people": ["notes"],
    "messages": ["body"],
    "changes": ["delta"],
    "sources": ["digest"],
    "synced_files": ["stamp", "bookmark"],
    "blocks": ["text", "folded"],
    "samples": ["text"],
}

_NO_SAMPLES = "".join(
    f'ALTER TABLE hemory.{table} ALTER {column} TYPE text COLLATE "C";'
    for table, columns in _NOT_SAMPLED.items()
    for column in columns
)

# Statistics describe the vaults that were there then. The planner would take a new one for empty,
# and any index for as good as another. Without them it goes by the indexes, as the queries intend.
# The second loop is for the expressions in indexes, which are sampled apart from their columns.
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

_FORMAT_2 = f"""
ALTER TABLE hemory.format REPLICA IDENTITY FULL;
DROP TABLE hemory.stretches, hemory.vocabulary;
DROP INDEX hemory.blocks_by_gram, hemory.messages_by_gram;
DROP FUNCTION hemory.grams, hemory.terms;
DROP INDEX hemory.voices_vault_person_idx, hemory.voices_vault_left_idx;
CREATE INDEX ON hemory.voices (vault, person) WHERE person IS NOT NULL;
CREATE INDEX ON hemory.voices (vault, left(key, 200)) WHERE key IS NOT NULL;
ALTER TABLE hemory.messages DROP searched;
CREATE TABLE hemory.shelf (
    vault integer NOT NULL, number bigint NOT NULL, body bytea NOT NULL,
    PRIMARY KEY (vault, number)) WITH (toast_tuple_target = 8160);
ALTER TABLE hemory.shelf ALTER body SET STORAGE EXTERNAL;
ALTER TABLE hemory.settings DROP first_release_imports;
ALTER TABLE hemory.recordings ADD gap_count bigint NOT NULL DEFAULT 0, ADD media text,
    ADD tags text NOT NULL DEFAULT '', ADD pinned text NOT NULL DEFAULT '',
    ADD moved_ms bigint NOT NULL DEFAULT 0;
ALTER TABLE hemory.conversations ADD gap_count bigint NOT NULL DEFAULT 0,
    ADD tags text NOT NULL DEFAULT '', ADD pinned text NOT NULL DEFAULT '',
    ADD moved_ms bigint NOT NULL DEFAULT 0;
ALTER TABLE hemory.settings ADD last_growth bigint NOT NULL DEFAULT 0,
    ADD owners text NOT NULL DEFAULT '';
CREATE TABLE hemory.growths (
    vault integer NOT NULL, number bigint NOT NULL, serial bigint NOT NULL,
    transcript bigint NOT NULL, size bigint NOT NULL, PRIMARY KEY (vault, number));
CREATE TABLE hemory.approvals (
    vault integer NOT NULL, number bigint NOT NULL, call bigint NOT NULL,
    asked_ms bigint NOT NULL, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.approvals (vault, call);
CREATE TABLE hemory.rosters (
    vault integer NOT NULL, number bigint NOT NULL, body text NOT NULL,
    PRIMARY KEY (vault, number));
CREATE TABLE hemory.summaries (
    vault integer NOT NULL, number bigint NOT NULL, transcript bigint NOT NULL,
    start bigint NOT NULL, stop bigint NOT NULL, text text NOT NULL, serial bigint NOT NULL,
    changed text NOT NULL, is_chat boolean NOT NULL, is_whole boolean NOT NULL,
    is_from_file boolean NOT NULL, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.summaries (vault, transcript);
CREATE TABLE hemory.gaps (
    vault integer NOT NULL, number bigint NOT NULL, transcript bigint NOT NULL,
    position bigint NOT NULL, cause text NOT NULL, traces text NOT NULL, digest bigint,
    PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.gaps (vault, transcript);
CREATE TABLE hemory.erased (
    vault integer NOT NULL, number bigint NOT NULL, started_ms bigint, timezone text,
    PRIMARY KEY (vault, number));
CREATE TABLE hemory.phrases (
    vault integer NOT NULL, number bigint NOT NULL, transcript bigint NOT NULL,
    PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.phrases (vault, transcript);
CREATE TABLE hemory.feeds (
    vault integer NOT NULL, number bigint NOT NULL, transcript bigint NOT NULL,
    file bigint NOT NULL, PRIMARY KEY (vault, number));
CREATE INDEX ON hemory.feeds (vault, transcript);

UPDATE hemory.sources SET place = path WHERE place = '';
ALTER TABLE hemory.sources DROP opening, DROP trail, DROP path, DROP size,
    ADD inode text COLLATE "C" NOT NULL DEFAULT '', ADD is_marked boolean NOT NULL DEFAULT false;
INSERT INTO hemory.sources (vault, number, start_is_guess, place, digest)
    SELECT vault, number, started_ms IS NULL, '', '' FROM hemory.corrections ON CONFLICT DO NOTHING;
ALTER TABLE hemory.sources RENAME place TO path_hash;
CREATE INDEX ON hemory.sources (vault, left(path_hash, 200));
CREATE INDEX ON hemory.sources (vault, left(inode, 200));
CREATE INDEX ON hemory.sources (vault, is_marked);
DELETE FROM hemory.marks m WHERE message IS NULL AND NOT EXISTS (
    SELECT FROM hemory.corrections c WHERE (c.vault, c.number) = (m.vault, m.transcript));
UPDATE hemory.marks m SET message = (
    SELECT position FROM hemory.messages s WHERE (s.vault, s.number) = (m.vault, m.message));
ALTER TABLE hemory.marks RENAME message TO position;
ALTER TABLE hemory.corrections DROP size, DROP end_is_touched;
UPDATE hemory.synced_files SET stamp = split_part(stamp, ' ', 2), bookmark = NULL;
UPDATE hemory.vaults SET fold_version = '';
{_NO_SAMPLES}
{_NO_STATISTICS}
"""

_FORMAT_3 = f"""
ALTER TABLE hemory.messages ADD own_answers text NOT NULL DEFAULT '';
ALTER TABLE hemory.erased ADD tags text NOT NULL DEFAULT '', ADD project text,
    ADD pinned text NOT NULL DEFAULT '';
ALTER TABLE hemory.changes ADD people text, ADD is_merge boolean NOT NULL DEFAULT false;
ALTER TABLE hemory.settings ADD journal_expires_ms bigint;
UPDATE hemory.settings SET journal_expires_ms = 0;
CREATE TABLE hemory.receipts (
    vault integer NOT NULL, number bigint NOT NULL, answered_ms bigint NOT NULL,
    status text NOT NULL, text text, was_approved boolean NOT NULL, PRIMARY KEY (vault, number));
{_NO_STATISTICS}
"""

# MIGRATIONS[n] turns format n into format n + 1. A released step never changes.
MIGRATIONS = [_FORMAT_1, _FORMAT_2, _FORMAT_3]

DERIVED_TABLES = ("counts", "talk", "samples", "shelf")

STORED_FORMAT = "SELECT version FROM hemory.format"
# This reads the catalogue as a table, since `to_regclass` may not see what another host just made.
_EXISTING = (
    "SELECT count(*), count(c.oid) FROM pg_namespace n LEFT JOIN pg_class c"
    " ON relnamespace = n.oid AND relname = 'format' WHERE nspname = 'hemory'"
)


def require_current(version: int) -> None:
    if version > len(MIGRATIONS):
        raise VaultError(
            f"the database has format {version}, and this hemory reads formats up to "
            f"{len(MIGRATIONS)}; upgrade hemory to open it"
        )
    if version < len(MIGRATIONS):
        raise VaultError("the database has an older format; open a vault for writing to migrate it")


def stored_format(session: Session) -> int:
    """Read the format of the database, which is 0 if it has none of our tables."""
    ((_, has_format),) = session.ask(_EXISTING)
    return session.ask(STORED_FORMAT)[0][0] if has_format else 0


def upgrade(pool: Pool) -> None:
    """Create or migrate the tables, in one transaction. Hosts that start at once take turns."""
    turn = f"SELECT pg_advisory_xact_lock({LOCKS}, 0)"
    with transaction(pool, [], write=True) as (session, _):
        session.is_patient = True
        _, [(has_schema, _)] = session.ask_all([turn, _EXISTING])
        version = stored_format(session)
        if version < len(MIGRATIONS):
            logger.info("migrating the tables from format %d to %d", version, len(MIGRATIONS))
            if not has_schema:  # asking anyway would need the right to create one
                session.later("CREATE SCHEMA hemory")
            for script in MIGRATIONS[version:]:
                session.later(script)
            if 0 < version < 3:
                _note_own_answers(session)
            session.later(f"UPDATE hemory.format SET version = {len(MIGRATIONS)}")


def _note_own_answers(session: Session) -> None:
    """Fill in that column for every vault, since a read-only one could not do so for itself."""
    inside = "WHERE vault = ? AND conversation = ?"
    for chat in session.ask("SELECT vault, number FROM hemory.conversations"):
        select = f"SELECT position, body FROM hemory.messages {inside} ORDER BY position"
        for position, answers in own_answers_by_position(session.ask(select, *chat)).items():
            update = f"UPDATE hemory.messages SET own_answers = ? {inside} AND position = ?"
            session.later(session.sql(update, answers, *chat, position))
