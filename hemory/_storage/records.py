"""The records that a backend stores, other than lines.

A backend needs to know nothing of their meaning. Each kind is a table whose key is `number`,
whose fields are `int`, `float`, `bool`, `str`, `bytes` or `None`, and which is looked up by
`number` and by the fields in `LOOKUPS`. Numbers are handed out above the backends, in order.
"""

from typing import ClassVar

from attrs import field, frozen


@frozen
class Record:
    """The base of every kind of record. Each kind is a frozen attrs class.

    Attributes:
        number: The record's key among those of its kind.
        LOOKUPS: The other fields by which records of this kind are looked up.
    """

    LOOKUPS: ClassVar[tuple[str, ...]] = ()

    number: int


@frozen
class SettingsRecord(Record):
    """The one record about the vault itself. An empty vault may lack it."""

    number: int = 1
    timezone: str | None = None
    last_person: int = 0  # the two counters of `Numbers`
    last_number: int = 0
    centroids_version: str = ""  # a random string, replaced whenever a centroid changes
    first_release_imports: int | None = None  # recordings that 0.1.0 imported, once counted
    last_change: int = 0  # the counter of the journal
    compared_version: str = ""  # the `centroids_version` for which likenesses are stored


@frozen
class RecordingRecord(Record):
    """A recording without its lines.

    Attributes:
        number: A recording that arrived later has a higher one.
        id: The id by which users know it.
        started_ms: When it began, in milliseconds since 1970 in UTC.
        timezone: The IANA zone in which it was made, or None.
        line_count: How many lines it has.
        title: Its title, or None.
        ended_ms: When its last line ended. None if release 0.1.0 stored it in another backend.
    """

    LOOKUPS = ("id",)

    id: str
    started_ms: int
    timezone: str | None
    line_count: int
    title: str | None = None
    ended_ms: int | None = None


@frozen
class LabelRecord(Record):
    """A label that speaks in one recording.

    Attributes:
        number: The record's key.
        recording: The number of its recording.
        label: The label itself, such as `speaker_1`.
        voice: The number of its voice, or None.
        given: The kind of voiceprint that it came with: `key`, `embedding`, `none` or `absent`.
        key: That voiceprint, if it was a key.
        name: The name that it came with, or None.
        detached: Whether it was taken out of a voice to which it had been wrongly linked.
    """

    LOOKUPS = ("recording", "voice")

    recording: int
    label: str
    voice: int | None
    given: str
    key: str | None
    name: str | None
    detached: bool = field(default=False, converter=bool)


@frozen
class VoiceRecord(Record):
    """A voice, which joins labels across recordings, and what has been decided about it.

    Attributes:
        number: The record's key.
        key: How a later recording finds it: `key:…` or `name:…`. None if it has no such way.
        person: The number of the person whose voice it is, or None.
        dismissed: Whether the user has set it aside.
        ever_decided: Whether it has ever been identified or dismissed. Loading then leaves it be.
    """

    LOOKUPS = ("key", "person")

    key: str | None = None
    person: int | None = None
    dismissed: bool = field(default=False, converter=bool)
    ever_decided: bool = field(default=False, converter=bool)


@frozen
class PersonRecord(Record):
    """A person.

    Attributes:
        number: The number in their id, `spk_<number>`.
        name: Their name, which differs from everyone else's after `fold`.
        display_name: A name to show instead, or None.
        notes: Free text, or None.
    """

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
    """A chat log without its messages.

    Attributes:
        number: The record's key.
        id: The id by which users know it.
        written: A number that every write raises, so the latest conversation has the highest.
        message_count: How many messages it has.
        title: Its title, or None.
        project: The folder that it was about, or None.
        started_ms: The earliest time among its messages, or None if none has a time.
        ended_ms: The latest of those times, or None.
    """

    LOOKUPS = ("id",)

    id: str
    written: int
    message_count: int
    title: str | None = None
    project: str | None = None
    started_ms: int | None = None
    ended_ms: int | None = None


@frozen
class MessageRecord(Record):
    """One message of a conversation.

    Attributes:
        number: The record's key.
        conversation: The number of its conversation.
        position: Its index in that conversation. The indexes run from 0 without a gap.
        body: The message as JSON text.
        sent_ms: When it was sent, or None if release 0.1.0 stored it.
    """

    LOOKUPS = ("conversation",)

    conversation: int
    position: int
    body: str
    sent_ms: int | None = None


@frozen
class SourceRecord(Record):
    """The file that a recording or conversation was imported from. It has the number of that."""

    LOOKUPS = ("opening", "path")

    # Hashes by which release 0.1.0 knew a file again. They are empty for any later import.
    opening: str
    trail: str
    path: str
    start_is_guess: bool = field(default=False, converter=bool)
    # The length and a hash of the file's text. They are empty if the file held other things too.
    size: int = 0
    digest: str = ""
    place: str = ""  # a hash of its path, likewise


@frozen
class MarkRecord(Record):
    """A pointer to what was last imported with some trait. Its number is a hash of that trait."""

    LOOKUPS = ("transcript",)

    transcript: int  # the number of a recording or a conversation
    message: int | None = None  # the number of one of its messages, if the trait is that one's


@frozen
class SyncedFileRecord(Record):
    """A file as a sync last saw it. Its number is a hash of its path.

    These only save time: without its record, a file is read again and nothing is stored twice.
    """

    stamp: str  # its size and time of change, or empty if it has not been read to its end
    bookmark: str | None = None  # for a log: JSON that says how far it has been read


@frozen
class CorrectionRecord(Record):
    """That a transcript has lost or changed some of its items, which are lines or messages.

    It has the transcript's number, and outlives it. Nothing in it depends on any erased word.
    """

    erased: int
    edited: int
    outline: str  # a hash of the times or roles, and of the lengths, of its items at first
    outlined: int  # how many those were
    started_ms: int | None  # None if that was only a guess
    size: int  # as in its `SourceRecord`
    end_is_touched: bool = field(default=False, converter=bool)


@frozen
class ChangeRecord(Record):
    """An entry in the journal of changes to speakers. Its number is the one in `chg_<number>`."""

    at_ms: int
    summary: str
    delta: str | None  # JSON, or None once it has been undone or can no longer be
    undone: bool = field(default=False, converter=bool)


@frozen
class LikenessRecord(Record):
    """Two voices that sound alike, though not enough to have been linked."""

    LOOKUPS = ("older", "newer", "sureness")

    older: int
    newer: int
    cosine: int  # in thousandths
    sureness: int  # 0 where asking begins to pay, 1000 at the threshold, and at most 1200


TranscriptRecord = RecordingRecord | ConversationRecord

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
    MarkRecord,
    SyncedFileRecord,
    CorrectionRecord,
    ChangeRecord,
    LikenessRecord,
)
