"""What the three tools over whole transcripts share: their filters, and parts of their rows."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Self

from attrs import fields, frozen

from hemory._chats.storing import find_conversation
from hemory._search.excerpts import Entry
from hemory._speakers.lookup import person_meant, require_recording
from hemory._storage.lines import AFTER_ALL, lasts_until, listing_key
from hemory._storage.lookup import by_number
from hemory._storage.protocols import VaultReader
from hemory._storage.records import (
    ConversationRecord,
    PersonRecord,
    RecordingRecord,
    TranscriptRecord,
    VoiceRecord,
)
from hemory._tools import output
from hemory._tools.cursors import continued_window, same_query
from hemory._tools.declaration import Argument
from hemory._values import arguments
from hemory._values.credentials import redacted
from hemory._values.errors import InvalidInputError, NotFoundError
from hemory._values.instants import SPOKEN_MS
from hemory._values.limits import TITLE_LENGTH, within_length
from hemory._values.text import clean, cut, fold, quoted
from hemory._values.window import Window

SMALLEST_PAGE = 200
CUT = " [cut]"  # ends the text of a row that does not have all of its line

SPEAKER = Argument(
    "speaker", "string", "Only this person's speech: an id or a name.", metavar="WHO"
)
PROJECT = Argument("project", "string", "Only chats whose project folder contains this.")
SOURCE = Argument(
    "source", "string", "Only recordings, or only chats.", choices=["speech", "chats"]
)
RECORDING_ID = Argument("recording_id", "string", "Only this recording.", metavar="ID")
CONVERSATION_ID = Argument("conversation_id", "string", "Only this chat.", metavar="ID")


@frozen
class Filters:
    """The arguments that narrow a query, in the form in which a cursor carries them."""

    start_ms: int | None
    end_ms: int | None
    person: int | None
    project: str | None
    source: str | None

    @classmethod
    def read(
        cls, reader: VaultReader, window: Window, speaker: object, project: object, source: object
    ) -> Self:
        who, kind = arguments.identifier(speaker, "speaker"), arguments.text(source, "source")
        if kind not in (None, *SOURCE.choices):
            raise InvalidInputError(f"source must be speech or chats; got {quoted(source)}")
        folder = within_length(
            clean(arguments.text(project, "project") or ""), TITLE_LENGTH, "project"
        )
        person = person_meant(reader, who).number if who else None
        filters = cls(window.start_ms, window.end_ms, person, fold(folder) or None, kind)
        if not (filters.has_speech or filters.has_chats):
            raise InvalidInputError(
                "speaker goes with speech and project with chats; give only one"
            )
        return filters

    @property
    def window(self) -> Window:
        return Window(self.start_ms, self.end_ms)

    @property
    def has_speech(self) -> bool:
        return self.source != "chats" and self.project is None

    @property
    def has_chats(self) -> bool:
        return self.source != "speech" and self.person is None

    def continued(self, cursor: Any) -> Self:
        """Take the filters from a cursor, whose fields have the same names."""
        carried = type(self)(*(getattr(cursor, each.name) for each in fields(Filters)))
        continued_window(self.window, carried.window)
        for what, name in [("speaker", "person"), ("project", "project"), ("source", "source")]:
            given = getattr(self, name)
            same_query(what, given, getattr(carried, name), omitted=given is None)
        return carried

    def voices(self, reader: VaultReader) -> frozenset[int] | None:
        if self.person is None:
            return None
        return frozenset(each.number for each in reader.find(VoiceRecord, "person", [self.person]))

    def allows(self, transcript: TranscriptRecord) -> bool:
        """Whether it is of the kind and project asked for."""
        if isinstance(transcript, RecordingRecord):
            return self.has_speech
        return self.has_chats and (self.project or "") in fold(transcript.project or "")

    def transcripts(
        self, reader: VaultReader, before: tuple[int, int] | None = None, at_a_time: int = 5_000
    ) -> Iterator[TranscriptRecord]:
        """Walk the transcripts that pass the filters and overlap the window, newest first."""
        end = (AFTER_ALL[0] if self.end_ms is None else self.end_ms, 0)
        before, voices = min(before or end, end), self.voices(reader)
        start_ms = self.start_ms
        if start_ms is None and self.end_ms is not None:
            start_ms = SPOKEN_MS.start  # which leaves out the chats that have no times
        while True:
            found: Sequence[TranscriptRecord]
            if voices is None:
                found = reader.newest_transcripts(start_ms, before, at_a_time)
            else:
                found = reader.recordings_with(voices, before, at_a_time)
            yield from (e for e in found if self.allows(e) and lasts_until(e, start_ms))
            if len(found) < at_a_time:
                return
            before, at_a_time = listing_key(found[-1]), at_a_time * 4


def page_size(page_chars: object) -> int:
    size = arguments.positive(page_chars, "page_chars")
    if size < SMALLEST_PAGE:
        raise InvalidInputError(f"page_chars must be at least {SMALLEST_PAGE}; got {size}")
    return size


def too_small(page_chars: int) -> InvalidInputError:
    return InvalidInputError(
        f"a page of {page_chars} code points has no room for this; raise page_chars"
    )


def named_transcript(
    reader: VaultReader, recording_id: object, conversation_id: object
) -> TranscriptRecord | None:
    recording = arguments.identifier(recording_id, "recording_id")
    chat = arguments.identifier(conversation_id, "conversation_id")
    if recording and chat:
        raise InvalidInputError("give recording_id or conversation_id, and not both")
    if not chat:
        return require_recording(reader, recording) if recording else None
    # Unlike a recording's id, this one may begin or end with a space.
    conversation = find_conversation(reader, conversation_id) or find_conversation(reader, chat)
    if conversation:
        return conversation
    raise NotFoundError(
        f"there is no conversation {quoted(chat)}; list_transcripts shows the ids",
        "conversation_not_found",
    )


def transcripts_numbered(
    reader: VaultReader, numbers: Collection[int]
) -> dict[int, TranscriptRecord]:
    found: list[TranscriptRecord] = [*reader.find(RecordingRecord, "number", numbers)]
    if others := set(numbers).difference(each.number for each in found):
        found += reader.find(ConversationRecord, "number", others)
    return {each.number: each for each in found}


def kind_of(transcript: TranscriptRecord) -> str:
    return "recording" if isinstance(transcript, RecordingRecord) else "chat"


def shown_id(transcript: TranscriptRecord) -> str:
    """A chat's id may hold a tab or another control character, which would break a row."""
    return re.sub("[\x00-\x1f\x7f-\x9f]", " ", transcript.id)


def shown_title(transcript: TranscriptRecord) -> str:
    return cut(redacted(transcript.title or "-"), 0, 80)


def zone_of(transcript: TranscriptRecord) -> str | None:
    return transcript.timezone if isinstance(transcript, RecordingRecord) else None


def number_of(entry: Entry) -> int:
    """Lines are numbered from 1, and messages from 0 as in `transcript_search`."""
    return entry.position + 1 if entry.line else entry.position


class Speakers:
    """The speaker column of some entries, with their voices and people fetched together."""

    def __init__(self, reader: VaultReader, entries: Iterable[Entry]) -> None:
        self._voices = by_number(reader, VoiceRecord, (e.line.voice for e in entries if e.line))
        self._people = by_number(reader, PersonRecord, (v.person for v in self._voices.values()))

    def of(self, entry: Entry) -> str:
        if entry.line is None:
            return entry.role
        voice = self._voices.get(entry.line.voice or 0)
        person = self._people.get(voice.person or 0) if voice else None
        return output.speaker_column(entry.line.label, voice, person)
