"""Where a database keeps records: a table for each kind, and a column for each field."""

from attrs import fields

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
