"""Every private name of hemory that a test uses, so that moving a module changes this file alone.

Prefer a public name. These are for injecting a fault, shrinking a limit, or a pure function's table
of examples. A module is listed where a test patches it, so it must be the one that reads the name.
"""

# ruff: noqa: F401

from importlib.util import find_spec

from hemory._archive import export
from hemory._backends.blocks import Block, id_range, period_of
from hemory._backends.index import segments
from hemory._backends.index import writing as index_writing
from hemory._backends.index.numbering import SHARD_SIZE
from hemory._backends.sqlite import connections, counts, schema, wiping
from hemory._backends.sqlite import files as sqlite_files
from hemory._backends.sqlite import log as sqlite_log
from hemory._backends.sqlite import pool as sqlite_pool
from hemory._backends.sqlite.files import copy_snapshot
from hemory._backends.sqlite.schema import current_format
from hemory._backends.summaries import buckets_of
from hemory._backends.tables import TABLES
from hemory._chats.shapes import pydantic_ai as pydantic_shapes
from hemory._chats.storing import erase_messages
from hemory._cli import terminal
from hemory._cli.columns import laid_out
from hemory._cli.overview import EXAMPLES, TASKS
from hemory._cli.parser import build_parser
from hemory._importers import syncing
from hemory._importers.files import contents, json_text, xml_trees
from hemory._importers.files import given as given_data
from hemory._importers.files.source import MOST_BYTES
from hemory._importers.formats import FORMATS
from hemory._importers.formats.agents import PROGRAMS, databases
from hemory._importers.formats.agents import logs as agent_logs
from hemory._importers.formats.agents.additions import without_elements
from hemory._importers.run import FileImport
from hemory._importers.transcript import Transcript, Utterance
from hemory._reconciling.comparison import Link, Relation
from hemory._reconciling.items import FORGOTTEN, Item, runs_in
from hemory._reconciling.verdict import Intent, Verdict, verdict
from hemory._recordings import batches
from hemory._search import stretches
from hemory._search.question import Question, is_only_asking
from hemory._search.words import is_unspaced, pairs_in, plain
from hemory._speakers import centroids, journal
from hemory._storage.files import try_lock
from hemory._storage.lookup import read_settings
from hemory._storage.marks import digest_of
from hemory._storage.records import (
    CentroidRecord,
    ChangeRecord,
    EmbeddingRecord,
    LikenessRecord,
    SourceRecord,
)
from hemory._tools import approvals
from hemory._tools.approvals import note_question
from hemory._tools.catalogue import TOOLS
from hemory._tools.cursors import Cursor
from hemory._tools.questions import values as question_values
from hemory._transcripts import forgetting
from hemory._values import log as call_log
from hemory._values import text as text_rules
from hemory._values.credentials import redacted, without_credentials
from hemory._values.periods import days_of
from hemory._values.text import _RUN_OF_MARKS as RUN_OF_MARKS
from hemory._values.text import clean, cut, find_folded, fold_ascii, quoted
from hemory.testing import _contract_data as contract_data

if find_spec("psycopg") and find_spec("psycopg_pool"):
    from hemory._backends.postgres import schema as postgres_schema
    from hemory._backends.postgres import wire as postgres_wire
    from hemory._backends.postgres.connections import OwnConnections
    from hemory._backends.postgres.schema import MIGRATIONS as POSTGRES_MIGRATIONS
    from hemory._backends.postgres.session import Session
    from hemory._backends.postgres.transaction import Transaction as PostgresTransaction
