"""What `get_passages`, `get_transcripts` and `get_summaries` return. Credentials are hidden, as on
a tool's page.
"""

from datetime import datetime
from typing import Literal

from attrs import field, frozen


@frozen(kw_only=True)
class Transcript:
    """A recording or a chat, without its words.

    Attributes:
        kind: `recording` or `chat`.
        id: Its `recording_id` or its `conversation_id`.
        title: Its title, or None.
        project: The folder that a chat was about, or None.
        tags: Its tags.
        media: Where a recording's sound is, or None.
        started_at: When it began, in its own zone or else the user's. None for a chat without
        times.
        ended_at: When it ended, likewise.
        size: How many lines or messages it has had, erased ones included. This is the `at` of its
            next append.
        speakers: The names of the people who speak in a recording, as they first do.
        hits: How many of its lines or messages hold a keyword, or None if none was given.
    """

    kind: Literal["recording", "chat"]
    id: str
    title: str | None
    project: str | None
    tags: tuple[str, ...]
    media: str | None
    started_at: datetime | None
    ended_at: datetime | None
    size: int
    speakers: tuple[str, ...]
    hits: int | None = field(eq=False)


@frozen(kw_only=True)
class PassageLine:
    """A line or a message in a passage.

    Attributes:
        number: As the tools print it: from 1 in a recording, and from 0 in a chat.
        at: When it was said, or None if that is not known.
        start: The seconds from the start of its recording, or None in a chat.
        speaker: The name of the person who said it, or None if that is not known or it is a
        message.
        role: A message's role, or None in a recording.
        text: All its words, even where a page would cut them.
    """

    number: int
    at: datetime | None
    start: float | None
    speaker: str | None
    role: str | None
    text: str


@frozen(kw_only=True)
class Summary:
    """What an agent, a program or a meeting app wrote about some lines.

    Attributes:
        first: The number of the first of them, or None if it is about the whole transcript.
        last: The number of the last of them, likewise.
        text: Its words.
        outdated: Whether one of its lines has changed since, or the whole has grown.
    """

    first: int | None
    last: int | None
    text: str
    outdated: bool


@frozen(kw_only=True)
class Passage:
    """Neighbouring lines that match a question.

    Attributes:
        transcript: Where they are.
        score: How well they match. It compares passages for one question only.
        lines: The lines, in order.
        summaries: Those about these lines that match the question.
    """

    transcript: Transcript
    score: float
    lines: tuple[PassageLine, ...]
    summaries: tuple[Summary, ...]
