"""What a format's reader returns."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from math import inf
from typing import Any, NamedTuple

from attrs import field, frozen

from hemory._chats.providers import Message
from hemory._core.arguments import read_tags
from hemory._core.errors import NAME_LENGTH, TAG_COUNT, InvalidInputError
from hemory._core.recording import Recording, Voiceprint
from hemory._core.text import clean


class NotATranscriptError(InvalidInputError):
    """The file is of some other kind altogether, which is no fault in a mixed folder."""


@frozen
class Utterance:
    """A word or a stretch of speech. Times are seconds, and None where the file has none."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None  # as the file spells it: a name, a label or "Unknown Speaker"
    voice_key: str | None = None
    date: str = ""  # as it is written, perhaps with a time. Then `start` and `end` count from it
    end_date: str = ""


class Note(NamedTuple):
    """A summary that a file brings. It is about the lines that start in some seconds, or all."""

    text: str
    start: float | None = None
    stop: float = inf


@frozen
class Transcript:
    said: Sequence[Utterance]
    id: str | None = None  # only one that is the same in every export
    started_at: datetime | None = None
    embeddings: Mapping[str, Voiceprint | None] = field(factory=dict)  # by speaker
    title: str | None = None
    dated: str = ""  # a date above the transcript, as it is written
    has_times_of_day: bool = False  # if so, the times count from midnight
    tags: Sequence[str] = ()
    media: str | None = None
    summaries: Sequence[Note] = ()


@frozen
class Chat:
    messages: Sequence[Any]
    title: str | None = None
    times: Sequence[int | None] = ()  # in milliseconds, for each message or for none
    tags: Sequence[str] = ()


@frozen
class Turn:
    """A message that its file identifies, so that it is stored once however often it comes."""

    message: Message
    key: str  # tells it from the other messages of its conversation
    ms: int | None
    shared: Sequence[str] = ()  # keys that a copy of it in a fork would have too
    supersedes: bool = False  # whether it replaces an earlier message with the same key
    is_unique: bool = True  # false if its shared keys only say where in a thread it stands
    is_abridged: bool = False  # if so, it never replaces a message that is stored


@frozen
class Bookmark:
    """Says that all before it has been given. The next sync hands its state back to the reader.

    Only that reader understands the state. It is a JSON value, and holds nothing that was said.
    """

    state: Any
    done: int = 0  # about how many bytes of the file lie before it


@frozen
class LogPart:
    """Some turns of one conversation, in order."""

    id: str
    turns: Sequence[Turn]
    title: str | None
    project: str | None
    is_whole: bool = False  # whether these are all the turns that the file has of it
    written_ms: int | None = None  # when it was last written to, if the file says
    tags: Sequence[str] = ()


class Native(NamedTuple):
    """A recording that needs no interpreting, and where in its file it is."""

    where: str
    recording: Recording


Reading = Transcript | Native | Chat | LogPart | Bookmark


def usable_tags(given: object) -> tuple[str, ...]:
    """Odd tags are no reason to refuse a file, so they are passed over."""
    texts = (clean(each) for each in given if isinstance(each, str)) if type(given) is list else ()
    return read_tags([each for each in texts if 0 < len(each) <= NAME_LENGTH][: TAG_COUNT // 2])
