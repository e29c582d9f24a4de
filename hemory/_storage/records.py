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
    last_change: int = 0  # the counter of the journal
    compared_version: str = ""  # the `centroids_version` for which likenesses are stored
    last_growth: int = 0  # the counter of appends
    # The numbers of the user's person and of each whom they were merged into, with spaces between.
    owners: str = ""
    journal_expires_ms: int | None = None  # when the next deleted person is to leave the journal


@frozen
class RecordingRecord(Record):
    """A recording without its lines.

    Attributes:
        number: A recording that arrived later has a higher one.
        id: The id by which users know it.
        started_ms: When it began, in milliseconds since 1970 in UTC.
        timezone: The IANA zone in which it was made, or None.
        line_count: How many lines it has.
        title: Its title. It is None if it has none, and empty if it has been erased.
        ended_ms: When its last line ended.
        gap_count: How many of its lines have been erased. Their positions stay empty.
        tags: Its tags, with a line break between two.
        media: Where its sound is, or None.
        pinned: What `edit_transcript` has settled, with a space between two.
        moved_ms: How far `edit_transcript` has moved it from the start that its file gives.
    """

    LOOKUPS = ("id",)

    id: str
    started_ms: int
    timezone: str | None
    line_count: int
    title: str | None = None
    ended_ms: int | None = None
    gap_count: int = 0
    tags: str = ""
    media: str | None = None
    pinned: str = ""
    moved_ms: int = 0

    @property
    def size(self) -> int:
        """Return the position of the next line that is appended."""
        return self.line_count + self.gap_count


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
class RosterRecord(Record):
    """The labels that have not yet spoken in the recording with the same number."""

    body: str  # JSON: their `names` and `voiceprints`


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
        title: Its title. It is None if it has none, and empty if it has been erased.
        project: The folder that it was about, or None.
        started_ms: The earliest time among its messages, or None if none has a time.
        ended_ms: The latest of those times, or None.
        gap_count: How many of its messages have been erased. Their positions stay empty.
        tags: As in `RecordingRecord`.
        pinned: As in `RecordingRecord`.
        moved_ms: As in `RecordingRecord`.
    """

    LOOKUPS = ("id",)

    id: str
    written: int
    message_count: int
    title: str | None = None
    project: str | None = None
    started_ms: int | None = None
    ended_ms: int | None = None
    gap_count: int = 0
    tags: str = ""
    pinned: str = ""
    moved_ms: int = 0

    @property
    def size(self) -> int:
        """Return the position of the next message that is appended."""
        return self.message_count + self.gap_count


@frozen
class MessageRecord(Record):
    """One message of a conversation.

    Attributes:
        number: The record's key.
        conversation: The number of its conversation.
        position: Its index in that conversation, from 0.
        body: The message as JSON text.
        sent_ms: When it was sent, or None if that is not known.
        own_answers: Which of its tool results are hemory's own answers, counted from 0, with a
            space between two.
    """

    LOOKUPS = ("conversation",)

    conversation: int
    position: int
    body: str
    sent_ms: int | None = None
    own_answers: str = ""


@frozen
class SummaryRecord(Record):
    """What was written about some lines. Its number is its transcript's, with a slot after that."""

    LOOKUPS = ("transcript",)

    transcript: int
    start: int  # the positions that it is about
    stop: int
    text: str
    serial: int  # a number that was taken when it was saved
    changed: str = ""  # `edited` or `replaced`, once one of its lines has been
    is_chat: bool = field(default=False, converter=bool)
    is_whole: bool = field(default=False, converter=bool)  # whether it is about all the transcript
    is_from_file: bool = field(default=False, converter=bool)


@frozen
class GrowthRecord(Record):
    """One of the latest appends. A cursor needs these to see transcripts as its first page did."""

    serial: int  # the vault's `last_growth` then. Numbers are used again, so old ones go
    transcript: int
    size: int  # before the append


@frozen
class GapRecord(Record):
    """Consecutive lines or messages that were erased or edited. Nothing of their text is here."""

    LOOKUPS = ("transcript",)

    transcript: int
    position: int  # of the first
    cause: str  # `forgotten`, `deleted` or `edited`
    traces: str  # JSON: the time and the role of each
    digest: int | None  # of their text together, if that had 64 code points or more


@frozen
class ErasedRecord(Record):
    """A transcript of which only gaps are left. It has the number that the transcript had."""

    started_ms: int | None  # None for a conversation
    timezone: str | None
    # These are the transcript's. They stay so that what is appended later is restricted alike.
    tags: str = ""
    project: str | None = None
    pinned: str = ""


@frozen
class SourceRecord(Record):
    """That a transcript came from a file which gave it no id. It has the transcript's number."""

    LOOKUPS = ("path_hash", "inode", "is_marked")

    start_is_guess: bool = field(default=False, converter=bool)
    path_hash: str = ""  # of the file's path, until another transcript comes from there
    digest: str = ""  # a hash of its text, until anything of the transcript is erased
    inode: str = ""  # a hash of the file's inode and time of change, which a move keeps
    is_marked: bool = field(default=False, converter=bool)  # whether its phrases are stored


@frozen
class PhraseRecord(Record):
    """A pointer from some words to the latest such transcript that has them.

    Its number is a hash of the words. These are derived, and go whenever anything is erased.
    """

    LOOKUPS = ("transcript",)

    transcript: int


@frozen
class MarkRecord(Record):
    """A pointer from an id to what it names. Its number is a hash of the id.

    The id is one that a log gave a message, or that of a transcript which has been erased.
    """

    LOOKUPS = ("transcript",)

    transcript: int
    position: int | None = None  # of the message


@frozen
class SyncedFileRecord(Record):
    """A file as a sync last saw it. Its number is a hash of its path.

    These only save time: without its record, a file is read again and nothing is stored twice.
    """

    stamp: str  # its size (until an erasure), inode and time of change. Empty if it is half read
    bookmark: str | None = None  # how far it has been read, as only its reader understands


@frozen
class FeedRecord(Record):
    """That a synced file fed a transcript, so that an erasure can clear the file's record."""

    LOOKUPS = ("transcript",)

    transcript: int
    file: int


@frozen
class CorrectionRecord(Record):
    """How many lines or messages a transcript lost or changed before there were gaps.

    It has the transcript's number, and outlives it. Only a vault of format 2 brings any.
    """

    erased: int
    edited: int
    outline: str  # a hash of the times or roles, and of the lengths, of its items at first
    outlined: int  # how many those were
    started_ms: int | None  # None if that was only a guess


@frozen
class ChangeRecord(Record):
    """An entry in the journal of changes to speakers. Its number is the one in `chg_<number>`."""

    at_ms: int
    summary: str
    delta: str | None  # JSON, or None once it has been undone or can no longer be
    undone: bool = field(default=False, converter=bool)
    # The numbers of the people whom it concerns, with spaces between. None in file formats 2 and 3.
    people: str | None = None
    is_merge: bool = field(default=False, converter=bool)


@frozen
class LikenessRecord(Record):
    """Two voices that sound alike, though not enough to have been linked."""

    LOOKUPS = ("older", "newer", "sureness")

    older: int
    newer: int
    cosine: int  # in thousandths
    sureness: int  # 0 where asking begins to pay, 1000 at the threshold, and at most 1200


@frozen
class ApprovalRecord(Record):
    """That a call waits for a person's yes. Its number is a hash of the call and its impact."""

    LOOKUPS = ("call",)

    call: int  # a hash of the call alone
    asked_ms: int


@frozen
class ReceiptRecord(Record):
    """The answer to a writing call that may be replayed. Its number is a hash of the call's id."""

    answered_ms: int
    status: str
    text: str | None  # None after an erasure, since an answer may quote notes or a summary
    was_approved: bool = field(default=False, converter=bool)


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
    GrowthRecord,
    GapRecord,
    ErasedRecord,
    SourceRecord,
    PhraseRecord,
    MarkRecord,
    SyncedFileRecord,
    FeedRecord,
    CorrectionRecord,
    ChangeRecord,
    LikenessRecord,
    ApprovalRecord,
    RosterRecord,
    SummaryRecord,
    ReceiptRecord,
)
