"""Where a database keeps records: a table for each kind, and a column for each field."""

import struct
from collections.abc import Callable, Generator, Iterable
from functools import wraps
from typing import ParamSpec, TypeVar

from attrs import fields

from hemory._core.errors import VaultError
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


# Making damage to a database show as a `VaultError`, and not as whatever it happens to cause.
#
# SQLite checks the structure of its pages, but not the values in them. A flipped bit can turn a
# number into text, or into a year that no calendar has. The code that then trips over it is spread
# across the backends, so its exceptions are translated in one place, on their way out.

P = ParamSpec("P")
T = TypeVar("T")

SIGNS_OF_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    struct.error,
)


def damaged(error: Exception) -> VaultError:
    """The error's own message may quote what was said, so only its kind is given."""
    kind = type(error).__name__
    return VaultError(f"the vault seems to be damaged ({kind}); check() may say where")


def reports_damage(method: Callable[P, T]) -> Callable[P, T]:
    @wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except SIGNS_OF_DAMAGE as error:
            raise damaged(error) from error

    return guarded


def reporting_damage(items: Iterable[T]) -> Generator[T, None, None]:
    """Do for a lazy result what `reports_damage` does for a method."""
    try:
        yield from items
    except SIGNS_OF_DAMAGE as error:
        raise damaged(error) from error


def without_quoted_text(error: Exception) -> str:
    """Give a database's message, which for text that it cannot decode goes on with that text."""
    return str(error).partition(" with text ")[0]
