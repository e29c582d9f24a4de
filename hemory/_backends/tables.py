"""What SQLite and PostgreSQL share: the table and the columns of each kind of record.

Each kind of record has a table, with `number` as its key and a column for each other field. Both
schemas are generated from this description, and so are their migrations.
"""

from collections.abc import Mapping
from types import NoneType
from typing import NamedTuple, get_args

from attrs import NOTHING, fields

from hemory._storage import records
from hemory._storage.records import Record

TABLES: dict[type[Record], str] = {
    records.SettingsRecord: "settings",
    records.RecordingRecord: "recordings",
    records.LabelRecord: "labels",
    records.VoiceRecord: "voices",
    records.PersonRecord: "people",
    records.EmbeddingRecord: "embeddings",
    records.CentroidRecord: "centroids",
    records.ConversationRecord: "conversations",
    records.MessageRecord: "messages",
    records.GrowthRecord: "growths",
    records.GapRecord: "gaps",
    records.ErasedRecord: "erased",
    records.SourceRecord: "sources",
    records.PhraseRecord: "phrases",
    records.FeedRecord: "feeds",
    records.MarkRecord: "marks",
    records.SyncedFileRecord: "synced_files",
    records.CorrectionRecord: "corrections",
    records.ChangeRecord: "changes",
    records.LikenessRecord: "likenesses",
    records.ApprovalRecord: "approvals",
    records.RosterRecord: "rosters",
    records.SummaryRecord: "summaries",
    records.ReceiptRecord: "receipts",
}
FIELDS = {kind: [field.name for field in fields(kind)] for kind in TABLES}


class Column(NamedTuple):
    """The column for one field of a record."""

    name: str
    value_type: type  # int, float, bool, str or bytes
    is_nullable: bool
    default: str | None  # the field's default as SQL, given to existing rows by a migration

    def definition(self, sql_types: Mapping[type, str]) -> str:
        """Write the column for CREATE TABLE or ADD COLUMN, with one database's names for types."""
        not_null = "" if self.is_nullable else " NOT NULL"
        default = "" if self.default in (None, "NULL") else f" DEFAULT {self.default}"
        return f"{self.name} {sql_types[self.value_type]}{not_null}{default}"


def columns_of(kind: type[Record]) -> list[Column]:
    """Describe the columns of a record's table, other than its key `number`."""
    columns = []
    for field in fields(kind)[1:]:
        types = get_args(field.type) or (field.type,)  # `str | None` gives `(str, NoneType)`
        default = None
        if field.default is not NOTHING:
            # Both databases read `0`, `False` and `''` as Python writes them.
            default = "NULL" if field.default is None else repr(field.default)
        columns.append(Column(field.name, types[0], NoneType in types, default))
    return columns


def without_quoted_text(error: Exception) -> str:
    """Give an error's message without the stored text that sqlite3 quotes if it is not UTF-8."""
    return str(error).partition(" with text ")[0]
