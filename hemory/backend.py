"""Everything needed to write a backend. docs/backends.md is the guide."""

from hemory._storage.conversations import Conversations
from hemory._storage.protocols import Vault, VaultReader, VaultWriter
from hemory._values.lines import (
    SAMPLE_SIZE,
    HeardVoice,
    LineKey,
    Selection,
    StoredLine,
    Tally,
    longest_first,
)
from hemory._values.records import RECORD_KINDS, Record, RecordingRecord, VoiceRecord
from hemory._values.text import fold

__all__ = [
    "RECORD_KINDS",
    "SAMPLE_SIZE",
    "Conversations",
    "HeardVoice",
    "LineKey",
    "Record",
    "RecordingRecord",
    "Selection",
    "StoredLine",
    "Tally",
    "Vault",
    "VaultReader",
    "VaultWriter",
    "VoiceRecord",
    "fold",
    "longest_first",
]
