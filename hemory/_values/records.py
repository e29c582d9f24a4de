"""The records that a backend stores, other than lines.

A backend needs to know nothing of their meaning. Each kind is a table whose key is `number`,
whose fields are `int`, `float`, `bool`, `str`, `bytes` or `None`, and which is looked up by
`number` and by the fields in `LOOKUPS`. Numbers are handed out above the backends, in order.
"""

from typing import ClassVar

from attrs import field, frozen


@frozen
class Record:
    """The base of every kind of record."""

    LOOKUPS: ClassVar[tuple[str, ...]] = ()

    number: int


@frozen
class SettingsRecord(Record):
    """The one record about the vault itself. An empty vault may lack it."""

    number: int = 1
    timezone: str | None = None
    last_person: int = 0  # apart from the rest, because it shows in `speaker_id`
    last_number: int = 0
    centroids_version: str = ""  # differs after every change to a centroid


@frozen
class RecordingRecord(Record):
    """A recording without its lines. Numbers follow the order of arrival."""

    LOOKUPS = ("id",)

    id: str
    started_ms: int
    timezone: str | None
    line_count: int


@frozen
class LabelRecord(Record):
    """A local label that has a line, with the voiceprint and name it was loaded with."""

    LOOKUPS = ("recording", "voice")

    recording: int
    label: str
    voice: int | None
    given: str  # which voiceprint it came with: "key", "embedding", "none" or "absent"
    key: str | None
    name: str | None
    detached: bool = field(default=False, converter=bool)


@frozen
class VoiceRecord(Record):
    """A cluster of labels, and the decision about it."""

    LOOKUPS = ("key", "person")

    key: str | None = None  # how a later recording finds it: "key:…" or "name:…"
    person: int | None = None
    dismissed: bool = field(default=False, converter=bool)
    ever_decided: bool = field(default=False, converter=bool)


@frozen
class PersonRecord(Record):
    """A person. The number is the one in `spk_<number>`."""

    name: str
    display_name: str | None = None
    notes: str | None = None


@frozen
class EmbeddingRecord(Record):
    """The `Voiceprint` of the label with the same number."""

    model: str
    threshold: float | None
    vector: bytes  # little-endian doubles


@frozen
class CentroidRecord(Record):
    """The sum of the embeddings in the voice with the same number."""

    model: str
    embedding_count: int
    total: bytes  # little-endian 64-bit integers


@frozen
class ConversationRecord(Record):
    """A chat log without its messages."""

    LOOKUPS = ("id",)

    id: str
    written: int  # highest in the conversation written last
    message_count: int


@frozen
class MessageRecord(Record):
    """One message of a conversation, as JSON text."""

    LOOKUPS = ("conversation",)

    conversation: int
    position: int
    body: str


@frozen
class SourceRecord(Record):
    """How to know again the file that the recording or conversation of this number came from."""

    LOOKUPS = ("opening", "path")

    opening: str  # a hash of its first words
    trail: str  # short hashes of some later pieces
    path: str  # a hash too
    start_is_guess: bool = field(default=False, converter=bool)


RECORD_KINDS: tuple[type[Record], ...] = (
    SettingsRecord,
    RecordingRecord,
    LabelRecord,
    VoiceRecord,
    PersonRecord,
    EmbeddingRecord,
    CentroidRecord,
    ConversationRecord,
    MessageRecord,
    SourceRecord,
)
