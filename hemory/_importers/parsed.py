"""The plain values that a format's reader returns.

A reader yields a series of `Reading`s. Speech is a `Transcript`, or a `Native` if the file is in
hemory's own format. Messages are a `LogPart` if the file gives them ids, and a `Chat` if it does
not. A reader of a file that grows also yields a `Bookmark` now and then, for a sync to resume from.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from math import inf
from typing import Any, Literal, NamedTuple

from attrs import field, frozen

from hemory._chats.messages import storable_json
from hemory._chats.providers import Message
from hemory._core.arguments import read_tags
from hemory._core.errors import NAME_LENGTH, TAG_COUNT, InvalidInputError
from hemory._core.recording import Recording, Voiceprint
from hemory._core.text import clean


class NotATranscriptError(InvalidInputError):
    """The file is not a transcript at all. Such files are expected when importing a folder."""


@frozen
class Utterance:
    """A word or a longer piece of speech. Times are in seconds, or None if the file has none."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None  # as the file spells it: a name, a label or "Unknown Speaker"
    voice_key: str | None = None  # the recogniser's id for this voice across recordings
    # A date as the file writes it, perhaps with a time of day. `start` and `end` count from it.
    date: str = ""
    end_date: str = ""


class Note(NamedTuple):
    """A summary that comes with a file.

    It covers the lines that start between `start` and `stop`, in seconds, or the whole transcript
    if `start` is None.
    """

    text: str
    start: float | None = None
    stop: float = inf


@frozen
class Transcript:
    """One recording as its file has it.

    The importer later works out its start time, and gives each speaker a label (`speaker_1`).
    """

    said: Sequence[Utterance]
    id: str | None = None  # set only if every export of this recording has the same id
    started_at: datetime | None = None
    embeddings: Mapping[str, Voiceprint | None] = field(factory=dict)  # by speaker
    title: str | None = None
    dated: str = ""  # a date in the file's header, as it is written
    has_times_of_day: bool = False  # if so, the times in `said` count from midnight
    tags: Sequence[str] = ()
    media: str | None = None  # the path or URL of the sound
    summaries: Sequence[Note] = ()


@frozen
class Chat:
    """A conversation whose messages have no ids, so that only its content can identify it."""

    messages: Sequence[Any]
    title: str | None = None
    times: Sequence[int | None] = ()  # in milliseconds, for each message or for none
    tags: Sequence[str] = ()
    default_ms: int | None = None  # the time to store if no message has one


@frozen
class Turn:
    """A message with an id from its file. The id keeps a re-import from storing it twice.

    A *fork* is a conversation that begins with a copy of another's messages.

    Attributes:
        message: The message to store.
        key: The message's id, unique within its conversation.
        ms: When it was sent, in milliseconds since 1970.
        shared: Ids that stay the same when a fork copies the message, used to detect such copies.
        supersedes: Whether it replaces an earlier message with the same key.
        is_unique: False if the `shared` values are only positions in a thread, not real ids.
        is_abridged: Whether the log left part of it out. If so, it never replaces a stored message.
        is_inherited: Whether the file shows that it was copied from another conversation. Its
            original is then looked for even if no id leads to it. This needs a `shared` id.
        id_group: Set if the program may have written this conversation before, with other ids. It
            names the turns that get new ids together. If none of them is known by its id, their
            originals are looked for in the conversation.
        is_redated: Whether its original, if it has one, may have another time.
        time_in_forks: Set if a fork would copy it under a new id: whether the copy keeps its time.
            If such a copy was stored first and then erased, the message is not stored.
    """

    message: Message
    key: str
    ms: int | None
    shared: Sequence[str] = ()
    supersedes: bool = False
    is_unique: bool = True
    is_abridged: bool = False
    is_inherited: bool = False
    id_group: str | None = None
    is_redated: bool = False
    time_in_forks: Literal["kept", "new"] | None = None

    @cached_property
    def body(self) -> str:
        """The message as JSON text. Most messages are stored just so."""
        return storable_json(self.message)


@frozen
class Bookmark:
    """A point in a file up to which the reader has yielded everything.

    The next sync hands `state` back to the same reader, which resumes there. Only that reader
    understands the state. It is a JSON value that is stored in the vault, so it must hold no text
    of a line or a message.
    """

    state: Any
    done: int = 0  # about how many bytes of the file lie before this point, for showing progress


@frozen
class LogPart:
    """Some turns of one conversation, in order."""

    id: str
    turns: Sequence[Turn]
    title: str | None
    project: str | None  # the folder in which the agent worked
    is_whole: bool = False  # whether these are all the turns that the file has of the conversation
    written_ms: int | None = None  # when the conversation was last written to, if the file says
    tags: Sequence[str] = ()
    is_export: bool = False  # whether it is from an account's export, and so grows only at its end
    agent: str | None = None  # the name of the file's format, which `preparing` fills in
    branch: str | None = None  # the Git branch on which the agent worked


class Native(NamedTuple):
    """A recording in hemory's own format, which needs no interpreting."""

    where: str  # its position in the file, for an error message
    recording: Recording


Reading = Transcript | Native | Chat | LogPart | Bookmark


def usable_tags(listed: object) -> tuple[str, ...]:
    """Return the valid tags in a JSON value. An odd tag is no reason to refuse a file.

    At most half of the limit `TAG_COUNT` is returned, to leave room for tags that the user adds.
    """
    if type(listed) is not list:
        return ()
    texts = [clean(each) for each in listed if isinstance(each, str)]
    valid = [text for text in texts if 0 < len(text) <= NAME_LENGTH]
    return read_tags(valid[: TAG_COUNT // 2])
