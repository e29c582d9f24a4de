"""Everything that is needed to write a backend. docs/backends.md is the guide."""

from hemory._chats.conversations import Conversations
from hemory._chats.messages import searched_texts
from hemory._core.errors import ReadOnlyError, VaultError
from hemory._core.text import FOLD_VERSION, fold
from hemory._storage.lines import (
    AFTER_ALL,
    BEFORE_ALL,
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    longest_first,
)
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import (
    RECORD_KINDS,
    ConversationRecord,
    LabelRecord,
    MessageRecord,
    PersonRecord,
    Record,
    RecordingRecord,
    VoiceRecord,
)
from hemory._vault import Vault

__all__ = [
    "AFTER_ALL",
    "BEFORE_ALL",
    "FOLD_VERSION",
    "RECORD_KINDS",
    "SAMPLE_SIZE",
    "ConversationRecord",
    "Conversations",
    "HeardVoice",
    "LabelRecord",
    "LineKey",
    "MessageRecord",
    "PersonRecord",
    "ReadOnlyError",
    "Record",
    "RecordingRecord",
    "Selection",
    "StoredLine",
    "Tally",
    "Vault",
    "VaultError",
    "VaultReader",
    "VaultWriter",
    "VoiceRecord",
    "fold",
    "longest_first",
    "searched_texts",
]
