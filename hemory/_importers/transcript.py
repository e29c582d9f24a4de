"""What a format's reader returns."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from attrs import field, frozen

from hemory._values.errors import InvalidInputError
from hemory._values.voiceprint import Voiceprint

WEARER = "wearer"  # the voice key of whoever wears the recorder


class NotATranscriptError(InvalidInputError):
    """The file is of some other kind altogether, which is no fault in a mixed folder."""


@frozen
class Said:
    """A word or a stretch of speech. Times are seconds, and None where the file has none."""

    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None  # as the file spells it: a name, a label or "Unknown Speaker"
    voice_key: str | None = None


@frozen
class Transcript:
    said: Sequence[Said]
    id: str | None = None  # only one that is the same in every export
    started_at: datetime | None = None
    embeddings: Mapping[str, Voiceprint | None] = field(factory=dict)  # by speaker
    title: str | None = None


@frozen
class Chat:
    messages: Sequence[Any]
    id: str | None = None

    title: str | None = None
    times: Sequence[int | None] = ()  # in milliseconds, for each message or for none
