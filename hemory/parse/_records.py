"""The records that the parsers in `_specified.py` make of a tool's text, and every parser's error.

A *line* is one utterance in a recording. A *label*, such as `speaker_1`, stands for a speaker
within one recording. A *voice* is the set of labels, across recordings, that are taken to be the
same speaker. It is unidentified, assigned to a person, or *dismissed* (marked as not worth naming).
A *window* is the time range that a tool was asked to cover.

`hemory … --json` prints the same fields in the same order, but does not use these classes: each
tool in `hemory/_tools/` builds that data itself, as the `record` of the `Answer` that it returns.
So a field that is added here must be added to the tool too.
"""

from datetime import date, datetime
from typing import Literal

from attrs import frozen

from hemory._core.errors import HemoryError
from hemory._core.results import Value


class ToolError(HemoryError):
    """The text is a tool's error, where a page was expected.

    Attributes:
        code: The error code, such as `invalid_arguments`.
        reason: The sentence that follows the code.
    """

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.code}: {self.reason}"


@frozen(kw_only=True)
class SpokenLine(Value):
    """A line that `search_memory` found.

    Attributes:
        spoken_at: When it was spoken, to the second, with the offset of its zone.
        timezone: The name of that zone, or None if it is unknown and the time is in UTC.
        recording_id: Its recording.
        name: The speaker's display name if set, else their name. None if they are not identified.
        label: The speaker's label in that recording, or None if the line has no speaker.
        dismissed: Whether the speaker's voice has been dismissed.
        text: The words.
    """

    spoken_at: datetime
    timezone: str | None
    recording_id: str
    name: str | None
    label: str | None
    dismissed: bool
    text: str


@frozen(kw_only=True)
class SearchPage(Value):
    """A page of `search_memory`.

    Attributes:
        keywords: The keywords as they were given. It is empty if every line is a hit.
        started_at: The start of the window, or None if it is open.
        ended_at: The end of the window, or None if it is open.
        scanned: How many lines this page examined, whether or not they were hits.
        more: Whether there is a further page.
        cursor: What to pass as `after` to get it, or None if there is none.
        lines: The hits.
        note: On a page without hits, advice such as to stop or to keep paging. Otherwise None.
    """

    keywords: list[str]
    started_at: datetime | None
    ended_at: datetime | None
    scanned: int
    more: bool
    cursor: str | None
    lines: list[SpokenLine]
    note: str | None


@frozen(kw_only=True)
class SpeakerRow(Value):
    """A person in `list_speakers`.

    Attributes:
        speaker_id: Their id, such as `spk_1`.
        name: Their name.
        display_name: The name that is shown instead, or None.
        voices: How many voices are theirs.
        recordings: In how many recordings they speak.
        last: The local date of their last line, or None if they have none.
        notes: The notes on them, or None.
    """

    speaker_id: str
    name: str
    display_name: str | None
    voices: int
    recordings: int
    last: date | None
    notes: str | None


@frozen(kw_only=True)
class SpeakersPage(Value):
    """A page of `list_speakers`.

    Attributes:
        total: How many people there are on all pages.
        more: Whether there is a further page.
        cursor: What to pass as `after` to get it, or None if there is none.
        speakers: The people on this page.
    """

    total: int
    more: bool
    cursor: str | None
    speakers: list[SpeakerRow]


@frozen(kw_only=True)
class Sample(Value):
    """One of a speaker's longest lines.

    Attributes:
        spoken_at: When it was spoken, to the second, with the offset of its zone.
        timezone: The name of that zone, or None if it is unknown and the time is in UTC.
        recording_id: Its recording.
        label: The speaker's label in that recording.
        ctx: The `started_at` and `ended_at` to pass to `search_memory` to read the lines around it.
        text: The words, cut after 400 code points.
    """

    spoken_at: datetime
    timezone: str | None
    recording_id: str
    label: str
    ctx: tuple[str, str]
    text: str


@frozen(kw_only=True)
class UnidentifiedVoice(Value):
    """A voice in `list_unidentified_speakers`. Its fields cover only its lines in the window.

    Attributes:
        number: Its place in the list, counted from 1 across the pages.
        lines: How many lines it speaks.
        recordings: In how many recordings.
        last: When it last spoke.
        samples: Up to three of its lines.
    """

    number: int
    lines: int
    recordings: int
    last: datetime
    samples: list[Sample]


@frozen(kw_only=True)
class UnidentifiedPage(Value):
    """A page of `list_unidentified_speakers`.

    Attributes:
        started_at: The start of the window, or None if it is open.
        ended_at: The end of the window, or None if it is open.
        total: How many voices there are on all pages.
        more: Whether there is a further page.
        cursor: What to pass as `after` to get it, or None if there is none.
        voices: The voices on this page.
    """

    started_at: datetime | None
    ended_at: datetime | None
    total: int
    more: bool
    cursor: str | None
    voices: list[UnidentifiedVoice]


@frozen(kw_only=True)
class RecordingSamples(Value):
    """What a speaker said in one recording.

    Attributes:
        recording_id: The recording's id.
        started_at: When it began.
        lines: How many lines the speaker has in it.
        samples: Up to three of those lines.
    """

    recording_id: str
    started_at: datetime
    lines: int
    samples: list[Sample]


@frozen(kw_only=True)
class SpeakerLinesPage(Value):
    """A page of `list_speaker_lines`.

    Attributes:
        name: The speaker's display name if set, else their name. None if they are not identified.
        speaker_id: Their id, or None if they are not identified.
        dismissed: Whether the voice has been dismissed.
        voices: How many voices the page covers.
        total: How many recordings there are on all pages.
        more: Whether there is a further page.
        cursor: What to pass as `after` to get it, or None if there is none.
        recordings: The recordings on this page.
    """

    name: str | None
    speaker_id: str | None
    dismissed: bool
    voices: int
    total: int
    more: bool
    cursor: str | None
    recordings: list[RecordingSamples]


@frozen(kw_only=True)
class Outcome(Value):
    """The answer of a tool that writes.

    Attributes:
        status: `ok`, `confirm_required` or `error`. Only `ok` can have changed anything.
        code: The error code, or None if it is no error.
        message: The sentence that follows the status or the code.
        speaker_ids: The ids of the people in that sentence, in order.
        change_id: The change's id in the undo journal of speaker changes, or None if not logged.
    """

    status: Literal["ok", "confirm_required", "error"]
    code: str | None
    message: str
    speaker_ids: list[str]
    change_id: str | None = None


@frozen(kw_only=True)
class MessageHit(Value):
    """A message that `transcript_search` found.

    Attributes:
        conversation_id: Its conversation.
        index: Its place in that conversation, from 0.
        role: Who sent it, such as `user`.
        snippet: Its text around the match.
    """

    conversation_id: str
    index: int
    role: str
    snippet: str


@frozen(kw_only=True)
class MessageHits(Value):
    """The answer of `transcript_search`.

    Attributes:
        hits: The messages that are shown.
        omitted: How many more matched, past the limit.
    """

    hits: list[MessageHit]
    omitted: int
