"""The records that a backend stores, other than the lines of speech in recordings.

A backend needs to know nothing of their meaning. Each kind is a table whose key is `number`,
whose fields are `int`, `float`, `bool`, `str`, `bytes` or `None`, and which is looked up by
`number` and by the fields in `LOOKUPS`.

A backend's callers choose the numbers. Most come from a counter, in order of arrival. Recordings
and conversations share that counter, so a field named `transcript` may hold the number of either.
Other records take the number of the record that they describe, or a *hash key*: a 60-bit hash of
whatever they are looked up by.

The names of the fields are the names of stored columns, and cannot change. A field that ends in
`_ms` is in milliseconds, and as an instant it counts from 1970 in UTC. Booleans have a converter
because SQLite returns them as 0 and 1.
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
    """The one record about the vault itself. An empty vault may lack it.

    Attributes:
        number: Always 1.
        timezone: The user's IANA zone, or None.
        last_person: The highest number that a person has been given.
        last_number: The highest number that the counter for other records has given out.
        centroids_version: A random string, replaced whenever a `CentroidRecord` changes.
        last_change: The number of the latest `ChangeRecord`.
        compared_version: The `centroids_version` from which the `LikenessRecord`s were worked out.
            If the two differ, those records are out of date.
        last_growth: The `serial` of the latest `GrowthRecord`.
        owners: Space-separated numbers: the person who is the user, and then each person into whom
            the user was merged. The first of these who still exists counts as the user.
        journal_expires_ms: When the next deleted person is due to be taken out of the journal,
            which is the undo history of changes to speakers (see `ChangeRecord`).
        last_revision: The highest `revision` of any record.
        sync_settings: The JSON of a `sync_settings.SyncSettings`, or empty before the first sync.
        synced_ms: When a sync last did some work or found none, or None.
        is_syncing: Whether that sync still had files to read.
    """

    number: int = 1
    timezone: str | None = None
    last_person: int = 0
    last_number: int = 0
    centroids_version: str = ""
    last_change: int = 0
    compared_version: str = ""
    last_growth: int = 0
    owners: str = ""
    journal_expires_ms: int | None = None
    last_revision: int = 1
    sync_settings: str = ""
    synced_ms: int | None = None
    is_syncing: bool = field(default=False, converter=bool)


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
        tags: Its tags, separated by line breaks.
        media: Where its sound is, or None.
        pinned: A space-separated list of what a later import must not change: the name of each
            field that `edit_transcript` set, a hash of each tag that it removed, and the word
            `summaries` once a summary has been removed.
        moved_ms: How far `edit_transcript` has moved it from the start that its file gives.
        revision: The number of the write that last changed it. Comparisons ignore it.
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
    revision: int = field(default=1, eq=False)

    @property
    def size(self) -> int:
        """Return the position of the next line that is appended."""
        return self.line_count + self.gap_count


@frozen
class LabelRecord(Record):
    """A label: the name by which one recording tells a speaker from its other speakers.

    Attributes:
        number: The record's key.
        recording: The number of its recording.
        label: The label itself, such as `speaker_1`.
        voice: The number of its `VoiceRecord`, or None.
        given: What `Recording.voiceprints` had for the label: `key` (a string that identifies a
            voice), `embedding`, `none` (an explicit None) or `absent` (no entry).
        key: The string, if `given` is `key`.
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
    """The names and voiceprints given for labels that have no line in a recording yet.

    Attributes:
        number: The number of the recording.
        body: A JSON object with their `names` and their `voiceprints`, each by label.
    """

    body: str


@frozen
class VoiceRecord(Record):
    """A voice: one speaker across recordings, to which each recording's label is linked.

    Attributes:
        number: The record's key.
        key: How a later recording finds it: `key:…` or `name:…`. None if it has no such way.
        person: The number of the person whose voice it is, or None.
        dismissed: Whether the user has dismissed it instead of assigning it to a person.
        ever_decided: Whether it has ever been assigned to a person or dismissed. If so, a name that
            comes with a recording is not applied to it.
        revision: As in `RecordingRecord`.
    """

    LOOKUPS = ("key", "person")

    key: str | None = None
    person: int | None = None
    dismissed: bool = field(default=False, converter=bool)
    ever_decided: bool = field(default=False, converter=bool)
    revision: int = field(default=1, eq=False)


@frozen
class PersonRecord(Record):
    """A person.

    Attributes:
        number: The number in their id, `spk_<number>`.
        name: Their name, which differs from everyone else's in NFKC and ignoring case.
        display_name: A name to show instead, or None.
        notes: Free text, or None.
        revision: As in `RecordingRecord`.
    """

    name: str
    display_name: str | None = None
    notes: str | None = None
    revision: int = field(default=1, eq=False)


@frozen
class EmbeddingRecord(Record):
    """The `Voiceprint` that a label came with.

    Attributes:
        number: The number of the `LabelRecord`.
        model: The name of the model that made the embedding.
        threshold: The least cosine at which it matches a voice, or None for the model's default.
        vector: The embedding, as little-endian doubles.
    """

    model: str
    threshold: float | None
    vector: bytes


@frozen
class CentroidRecord(Record):
    """The sum of a voice's embeddings, with which new embeddings are compared.

    Attributes:
        number: The number of the `VoiceRecord`.
        model: The name of the model that made the embeddings.
        embedding_count: How many are in the sum.
        total: The sum in fixed point, as little-endian 64-bit integers.
    """

    model: str
    embedding_count: int
    total: bytes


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
        revision: As in `RecordingRecord`.
        agent: The name of the format that it was imported from, such as `codex`, or None.
        branch: The last Git branch that its log names. None if unknown, and empty if erased.
        files: The paths that its tools wrote with success, separated by line breaks.
        files_settled: The position from which messages must be read again to update `files`. No
            write before it still waits for its result.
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
    revision: int = field(default=1, eq=False)
    agent: str | None = None
    branch: str | None = None
    files: str = ""
    files_settled: int = 0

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
        own_answers: The space-separated indexes, from 0, of those of its tool results that are the
            output of hemory's own tools or commands.
        redacted_by: The version of the rules for credentials that the body has been through, or 0.
    """

    LOOKUPS = ("conversation",)

    conversation: int
    position: int
    body: str
    sent_ms: int | None = None
    own_answers: str = ""
    redacted_by: int = 0


@frozen
class SummaryRecord(Record):
    """A summary: text that a user, an agent or an app wrote about some lines or messages.

    Attributes:
        number: The transcript's number, shifted left by 8 bits, plus an index from 1.
        transcript: The number of its transcript.
        start: The first position that it is about.
        stop: The position after the last.
        text: Its words.
        serial: A number taken from the counter when it was saved, by which a later page of a search
            leaves out summaries that are newer than the first page.
        changed: Empty until one of its lines is changed, and then `edited` or `replaced`.
        is_chat: Whether the transcript is a conversation.
        is_whole: Whether it is about the whole transcript. `stop` is then the size at that time.
        is_from_file: Whether it was imported with the transcript.
    """

    LOOKUPS = ("transcript",)

    transcript: int
    start: int
    stop: int
    text: str
    serial: int
    changed: str = ""
    is_chat: bool = field(default=False, converter=bool)
    is_whole: bool = field(default=False, converter=bool)
    is_from_file: bool = field(default=False, converter=bool)


@frozen
class GrowthRecord(Record):
    """One of the latest appends to a transcript.

    Later pages of a search use these to find the size that each transcript had at the first page.

    Attributes:
        number: Its index in a ring buffer, so a new append overwrites the oldest.
        serial: Which append it was, counted over the whole vault.
        transcript: The number of the transcript that grew.
        size: The transcript's size before the append.
    """

    serial: int
    transcript: int
    size: int


@frozen
class GapRecord(Record):
    """A gap: what is kept of consecutive erased or edited lines or messages, without their text.

    It keeps a later import of the same file from bringing the old words back.

    Attributes:
        number: The transcript's number, shifted left by 32 bits, plus `position`.
        transcript: The number of its transcript.
        position: The position of the first of them.
        cause: `forgotten`, `deleted` or `edited`.
        traces: A JSON list with `[ms, role]` for each. A line has its offset into the recording and
            an empty role. A message has the time at which it was sent, or null.
        digest: A hash of their text together. It is None if that was under 64 code points, since
            so short a text could be guessed from its hash.
    """

    LOOKUPS = ("transcript",)

    transcript: int
    position: int
    cause: str
    traces: str
    digest: int | None


@frozen
class ErasedRecord(Record):
    """A tombstone: what is left of a transcript that has nothing but gaps.

    The tags and the project stay because a restricted view of a vault hides transcripts by them.
    If the transcript grows again, such a view then hides the new part too.

    Attributes:
        number: The number that the transcript had.
        started_ms: The start that a recording's file gave it. None for a conversation.
        timezone: A recording's zone, or None.
        tags: As in `RecordingRecord`.
        project: A conversation's folder, or None.
        pinned: As in `RecordingRecord`, but only for the tags and the project.
    """

    started_ms: int | None
    timezone: str | None
    tags: str = ""
    project: str | None = None
    pinned: str = ""


@frozen
class SourceRecord(Record):
    """The file that a transcript came from, if the file had no id for a later import to match.

    Attributes:
        number: The number of the transcript.
        start_is_guess: Whether its start was guessed, since the file did not give one.
        path_hash: A hash of the file's path. Emptied when a later import finds another transcript
            in the file at that path.
        digest: A hash of the file's text. Emptied when any of the transcript is erased or edited.
        inode: A hash of the file's inode and time of change, both of which a move keeps.
        is_marked: Whether its `PhraseRecord`s are stored. If not, the next import computes them.
    """

    LOOKUPS = ("path_hash", "inode", "is_marked")

    start_is_guess: bool = field(default=False, converter=bool)
    path_hash: str = ""
    digest: str = ""
    inode: str = ""
    is_marked: bool = field(default=False, converter=bool)


@frozen
class PhraseRecord(Record):
    """One hash in the fingerprint of a transcript that has a `SourceRecord`.

    A fingerprint is the hashes of a few phrases, by which a copy is recognised under any name and
    in any format. It is derived, and is dropped when any of the transcript is erased or edited.

    Attributes:
        number: A hash of the phrase. Its lowest bit is 1 for a conversation.
        transcript: The number of the latest transcript that had the phrase.
    """

    LOOKUPS = ("transcript",)

    transcript: int


@frozen
class MarkRecord(Record):
    """An id pointer: from a hashed id to the transcript or the message that it names.

    The id is a message's id from an agent's log, or the id of an erased transcript. A transcript
    with a `CorrectionRecord` also has pointers from its file's path and from its outline (see
    `CorrectionRecord.outline`).

    Attributes:
        number: The hash key of the id.
        transcript: The number of the transcript.
        position: The position of the message, or None for the transcript as a whole.
    """

    LOOKUPS = ("transcript",)

    transcript: int
    position: int | None = None


@frozen
class SyncedFileRecord(Record):
    """A file as a sync last saw it.

    These only save time: without its record, a file is read again and nothing is stored twice.

    Attributes:
        number: The hash key of its path together with the sync's tags and skipped folders.
        stamp: Its size, inode and time of change, or empty while it is only partly read. An erasure
            takes out the size, which could reveal the length of the erased text.
        bookmark: How far it has been read, in a form that only the reader of its format knows.
    """

    stamp: str
    bookmark: str | None = None


@frozen
class FeedRecord(Record):
    """A link from a transcript to a synced file that it was imported from.

    An erasure in the transcript follows the link to take the size out of the file's `stamp`.

    Attributes:
        number: The hash key of the other two fields.
        transcript: The number of the transcript.
        file: The number of the `SyncedFileRecord`.
    """

    LOOKUPS = ("transcript",)

    transcript: int
    file: int


@frozen
class CorrectionRecord(Record):
    """What vault format 2, which had no `GapRecord`s, kept of a transcript's erasures and edits.

    These records come only from vaults of that format. Each outlives its transcript.

    Attributes:
        number: The number of the transcript.
        erased: How many of its lines or messages were erased.
        edited: How many were edited.
        outline: A hash of each line's time or message's role, and of their lengths, as they were
            before the erasures and edits.
        outlined: How many lines or messages that hash covers.
        started_ms: The transcript's start, or None if that was only a guess.
    """

    erased: int
    edited: int
    outline: str
    outlined: int
    started_ms: int | None


@frozen
class ChangeRecord(Record):
    """An entry in the journal of changes to speakers.

    Attributes:
        number: The number in its id, `chg_<number>`.
        at_ms: When the change was made.
        summary: A sentence that says what was done.
        delta: The JSON of a `deltas.Delta`, or None if the change was undone or cannot be undone.
        undone: Whether it has been undone.
        people: The space-separated numbers of the people whom it concerns. None in an
            entry from file format 2 or 3.
        is_merge: Whether it merged two people.
    """

    at_ms: int
    summary: str
    delta: str | None
    undone: bool = field(default=False, converter=bool)
    people: str | None = None
    is_merge: bool = field(default=False, converter=bool)


@frozen
class LikenessRecord(Record):
    """The similarity of two voices that sound alike, but have not been linked.

    Attributes:
        number: The hash key of the two voices' numbers.
        older: The lower of those numbers.
        newer: The higher.
        cosine: The cosine of their centroids, in thousandths.
        sureness: The confidence that they are one voice. It rises with the cosine, from 0 at the
            lowest that is worth suggesting, through 1000 at the model's threshold, to 1200 at a
            cosine of 1. Unlike the cosine, it can be compared across models.
    """

    LOOKUPS = ("older", "newer", "sureness")

    older: int
    newer: int
    cosine: int
    sureness: int


@frozen
class ApprovalRecord(Record):
    """A call of a tool that waits for a person's approval.

    Attributes:
        number: The hash key of the call together with its impact: the sentence, shown to the
            person, that says what the call would change.
        call: The hash key of the call alone.
        asked_ms: When the person was asked. The oldest records are dropped first.
    """

    LOOKUPS = ("call",)

    call: int
    asked_ms: int


@frozen
class ReceiptRecord(Record):
    """The answer to a writing call, so that a replay of the call does not write again.

    Attributes:
        number: The hash key of the call's id.
        answered_ms: When it was answered. The oldest records are dropped first.
        status: The answer's status, such as `ok`.
        text: The answer. None after an erasure, since it may quote notes or a summary.
        was_approved: Whether a person was asked, and said yes.
    """

    answered_ms: int
    status: str
    text: str | None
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
