"""What the parsers return."""

from datetime import date, datetime
from typing import Literal

from attrs import frozen

from hemory._values.errors import HemoryError


class ToolError(HemoryError):
    """The text is a tool's error, not a page."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.code}: {self.reason}"


@frozen(kw_only=True)
class SpokenLine:
    """A row of `search_memory`. `spoken_at` has the offset of `timezone`."""

    spoken_at: datetime
    timezone: str | None
    recording_id: str
    name: str | None
    label: str | None
    dismissed: bool
    text: str


@frozen(kw_only=True)
class SearchPage:
    keywords: list[str]
    started_at: datetime | None
    ended_at: datetime | None
    scanned: int
    more: bool
    cursor: str | None
    lines: list[SpokenLine]
    note: str | None


@frozen(kw_only=True)
class SpeakerRow:
    speaker_id: str
    name: str
    display_name: str | None
    voices: int
    recordings: int
    last: date | None
    notes: str | None


@frozen(kw_only=True)
class SpeakersPage:
    total: int
    more: bool
    cursor: str | None
    speakers: list[SpeakerRow]


@frozen(kw_only=True)
class Sample:
    """A sample row. `ctx` is the `started_at` and `ended_at` of the talk around it."""

    spoken_at: datetime
    timezone: str | None
    recording_id: str
    label: str
    ctx: tuple[str, str]
    text: str


@frozen(kw_only=True)
class UnidentifiedVoice:
    number: int
    lines: int
    recordings: int
    last: datetime
    samples: list[Sample]


@frozen(kw_only=True)
class UnidentifiedPage:
    started_at: datetime | None
    ended_at: datetime | None
    total: int
    more: bool
    cursor: str | None
    voices: list[UnidentifiedVoice]


@frozen(kw_only=True)
class RecordingSamples:
    recording_id: str
    started_at: datetime
    lines: int
    samples: list[Sample]


@frozen(kw_only=True)
class SpeakerLinesPage:
    name: str | None
    speaker_id: str | None
    dismissed: bool
    voices: int
    total: int  # recordings, on all pages
    more: bool
    cursor: str | None
    recordings: list[RecordingSamples]


@frozen(kw_only=True)
class Outcome:
    """The answer of a writing tool. `code` is set for an error."""

    status: Literal["ok", "confirm_required", "error"]
    code: str | None
    message: str
    speaker_ids: list[str]  # those in the message, in order


@frozen(kw_only=True)
class MessageHit:
    conversation_id: str
    index: int
    role: str
    snippet: str


@frozen(kw_only=True)
class MessageHits:
    hits: list[MessageHit]
    omitted: int  # hits past the limit
