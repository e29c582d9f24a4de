"""Every private name of hemory that a test uses, so that moving a module changes this file alone.

Prefer a public name. These are for injecting a fault, shrinking a limit, or a pure function's table
of examples. A module is listed where a test patches it, so it must be the one that reads the name.
"""

# ruff: noqa: F401

from importlib.util import find_spec

from hemory import _page as html_page
from hemory._backends import (
    sqlite_connections,
    sqlite_file,
    sqlite_schema,
)
from hemory._backends.blocks import Block, buckets_of, id_range, period_of
from hemory._backends.sqlite_file import copy_snapshot
from hemory._backends.sqlite_schema import current_format
from hemory._backends.tables import TABLES
from hemory._chats import providers
from hemory._chats.chat_storage import erase_messages
from hemory._cli import terminal
from hemory._cli.layout import laid_out
from hemory._cli.parser import EXAMPLES, TASKS, build_parser, command_in
from hemory._cli.settings_files import SettingsFile
from hemory._core import credentials, system
from hemory._core import text as text_rules
from hemory._core.credentials import redacted, without_credentials
from hemory._core.localizer import days_of, is_relative, period_in
from hemory._core.system import try_lock
from hemory._core.text import _RUN_OF_MARKS as RUN_OF_MARKS
from hemory._core.text import clean, cut, find_folded, fold_ascii, is_known, quoted, without_unknown
from hemory._importers import background, contents, documents, syncing, unchanged
from hemory._importers import source as given_data
from hemory._importers.agents import PROGRAMS, programs
from hemory._importers.agents import logs as agent_logs
from hemory._importers.agents.logs import without_elements
from hemory._importers.file_import import FileImport
from hemory._importers.formats import FORMATS
from hemory._importers.parsed import Transcript, Utterance
from hemory._importers.preparing import FileReader, Options
from hemory._importers.source import MOST_BYTES
from hemory._index import inverted_index, segments
from hemory._index.numbering import SHARD_SIZE
from hemory._index.words import is_unspaced, pairs_in, plain
from hemory._reconciling.comparison import Link, Relation
from hemory._reconciling.gaps import FORGOTTEN, Item, runs_in
from hemory._reconciling.verdict import Facts, Intent, Verdict, verdict
from hemory._search import chunk_ranking
from hemory._search.question import Question, is_only_asking
from hemory._search.spellings import dates_in, numbers_in, spellings_of
from hemory._speakers import embeddings, journal
from hemory._storage.queries import hex_hash, read_settings
from hemory._storage.records import (
    CentroidRecord,
    ChangeRecord,
    EmbeddingRecord,
    LikenessRecord,
    SourceRecord,
)
from hemory._storage.sync_settings import SyncSettings
from hemory._tools import declaration, retrieval
from hemory._tools import writing as writing_tools
from hemory._tools.cursors import Cursor
from hemory._tools.declaration import Caller, note_question
from hemory._tools.toolkit import call_for, declarations
from hemory._transcripts import export, forgetting, loading
from hemory.testing import _contract_data as contract_data

if find_spec("psycopg") and find_spec("psycopg_pool"):
    from hemory._backends import postgres_schema, postgres_session
    from hemory._backends.postgres_session import OwnConnections, Session
    from hemory._backends.postgres_transaction import Transaction as PostgresTransaction
