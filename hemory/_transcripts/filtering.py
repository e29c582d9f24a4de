"""Picking transcripts: by a filter, or by the id that a caller gives.

The search tools, `forget` and `restrict` all use `TranscriptFilter`, so a tag or a project means
the same everywhere. Every condition can be checked from a transcript's record and its labels. (A
*label*, such as `speaker_1`, marks one speaker in one recording. A *voice* groups the labels of one
speaker across recordings.) A database's index only narrows down which records to check.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set

from attrs import evolve, frozen

from hemory._chats.chat_storage import find_conversation
from hemory._core import arguments
from hemory._core.arguments import lies_in, normalised, path_ends_in
from hemory._core.errors import InvalidInputError, NotFoundError
from hemory._core.localizer import ALL_TIME, Window
from hemory._core.text import fold, quoted
from hemory._speakers.lookup import require_recording
from hemory._storage.details import T, bigram_terms, files_written, tag_term, tags_of
from hemory._storage.lines import AFTER_ALL, listing_key
from hemory._storage.protocols import VaultReader
from hemory._storage.queries import transcripts_numbered
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    RecordingRecord,
    TranscriptRecord,
)

_MOST_BIGRAMS = 4  # pairs of letters of a title or project that are looked up, evenly spread


@frozen(kw_only=True)
class TranscriptFilter:
    """Conditions, all of which a transcript has to meet."""

    has_speech: bool = True
    has_chats: bool = True
    window: Window = ALL_TIME  # a transcript must overlap it
    number: int | None = None
    heard: tuple[frozenset[int], ...] = ()  # sets of voices; one of each set must speak in it
    title: str | None = None  # text that its title contains, normalised by `fold`
    tags: frozenset[str] | None = None  # folded; it must have one of them
    without_tags: frozenset[str] = frozenset()
    without_ids: frozenset[str] = frozenset()
    project: str | None = None
    # Says whether a chat's project (the first argument) matches `project` (the second).
    is_project: Callable[[str | None, str], bool] = lies_in
    agent: str | None = None
    file: str | None = None  # the last parts of a path that a chat's tools wrote

    @property
    def is_by_kind_alone(self) -> bool:
        """Whether it has no condition but being a recording or being a chat."""
        return self == TranscriptFilter(
            has_speech=self.has_speech, has_chats=self.has_chats, is_project=self.is_project
        )

    def kept(self, reader: VaultReader, transcripts: Iterable[T]) -> list[T]:
        """Keep those of the `transcripts` that meet the conditions, in their order."""
        kept = list(filter(self._fits, transcripts))
        recordings = [each.number for each in kept if isinstance(each, RecordingRecord)]
        if not (self.heard and recordings):
            return kept
        voices: dict[int, set[int | None]] = {number: set() for number in recordings}
        for label in reader.find(LabelRecord, "recording", recordings):
            voices[label.recording].add(label.voice)
        silent = {n for n, own in voices.items() if any(map(own.isdisjoint, self.heard))}
        return [each for each in kept if each.number not in silent]

    def newest(
        self, reader: VaultReader, before: tuple[int, int] | None = None, at_a_time: int = 5_000
    ) -> Iterator[TranscriptRecord]:
        """Give the transcripts that meet the conditions, newest first.

        Only transcripts whose `listing_key` (start time, number) is less than `before` are given.

        If the index leaves only a few candidates, just those are read. Otherwise all are walked, in
        batches that start at `at_a_time` and grow, since the caller often wants only one page.
        """
        start_ms, end_ms = self.window.start_ms, self.window.end_ms
        end = (AFTER_ALL[0] if end_ms is None else end_ms, 0)
        before, candidates = min(before or end, end), self._candidates_by_index(reader)
        found: Sequence[TranscriptRecord]
        while candidates is None or len(candidates) > 2 * at_a_time:
            if self.heard and not self.has_chats:
                found = reader.recordings_with(self.heard[0], before, at_a_time)
                yield from evolve(self, heard=self.heard[1:]).kept(reader, found)
            else:
                found = reader.newest_transcripts(start_ms, before, at_a_time)
                yield from self.kept(reader, found)
            if len(found) < at_a_time:
                return
            before, at_a_time = listing_key(found[-1]), at_a_time * 3
        rest = (
            e for e in transcripts_numbered(reader, candidates).values() if listing_key(e) < before
        )
        yield from sorted(self.kept(reader, rest), key=listing_key, reverse=True)

    def _fits(self, each: TranscriptRecord) -> bool:
        """Check every condition but `heard`, which needs the labels."""
        if isinstance(each, RecordingRecord):
            if not self.has_speech or self.project is not None or self.agent or self.file:
                return False
        elif not (self.has_chats and self._fits_chat(each)):
            return False
        if self.tags is not None or self.without_tags:
            tags = set(map(fold, tags_of(each)))
            if tags & self.without_tags or not (self.tags is None or tags & self.tags):
                return False
        return (
            self.number in (None, each.number)
            and each.id not in self.without_ids
            and (self.title is None or self.title in fold(each.title or ""))
            and self.window.overlaps(each.started_ms, each.ended_ms)
        )

    def _fits_chat(self, chat: ConversationRecord) -> bool:
        """Check the conditions that only a chat can meet."""
        if self.file:
            paths = files_written(chat)
            if not any(path_ends_in(path, self.file, chat.project) for path in paths):
                return False
        return self.agent in (None, chat.agent) and (
            self.project is None or self.is_project(chat.project, self.project)
        )

    def _candidates_by_index(self, reader: VaultReader) -> Set[int] | None:
        """Give the numbers of the transcripts that may qualify, or None if no index can say."""
        if self.number is not None:
            return {self.number}
        bigrams: list[str] = []
        for detail, text in ("t", self.title), ("p", self.project and normalised(self.project)):
            pairs = bigram_terms(detail, text or "")
            bigrams += pairs[:: -(-len(pairs) // _MOST_BIGRAMS) or 1]
        choices: list[Collection[str]] = [[bigram] for bigram in bigrams]
        if self.tags is not None:
            choices.append(list(map(tag_term, self.tags)))
        if not (choices or self.heard) and self.has_speech != self.has_chats:
            choices.append([":chats" if self.has_chats else ":speech"])
        return reader.transcripts_marked(choices) if choices else None


# A chat's id may hold a tab or another control character, which would break a row. Pages
# print a visible stand-in for it, such as `␉`, and take that spelling back as an argument.
_STAND_INS = {code: 0x2400 + code for code in range(0x20)} | {
    code: 0xE000 + code for code in range(0x7F, 0xA0)
}
_ORIGINALS = {stand_in: code for code, stand_in in _STAND_INS.items()}


def named_transcript(
    reader: VaultReader, recording_id: object, conversation_id: object
) -> TranscriptRecord | None:
    """Find the transcript that one of a tool's two id arguments names.

    Give None if neither is given.
    """
    recording = arguments.identifier(recording_id, "recording_id")
    chat = arguments.identifier(conversation_id, "conversation_id")
    if recording and chat:
        raise InvalidInputError("give recording_id or conversation_id, and not both")
    if not chat:
        return require_recording(reader, recording) if recording else None
    # A chat's id may begin or end with a space, so try it as given before the stripped `chat`.
    for id in dict.fromkeys(
        [str(conversation_id), chat, str(conversation_id).translate(_ORIGINALS)]
    ):
        if conversation := find_conversation(reader, id):
            return conversation
    advice = "list_transcripts shows the ids"
    if reader.find(RecordingRecord, "id", [chat]):
        advice = "that is a recording's id, so give it as recording_id"
    raise NotFoundError(
        f"there is no conversation {quoted(chat)}; {advice}", "conversation_not_found"
    )


def require_transcript(
    reader: VaultReader, recording_id: object, conversation_id: object
) -> TranscriptRecord:
    if transcript := named_transcript(reader, recording_id, conversation_id):
        return transcript
    raise InvalidInputError("give recording_id or conversation_id; list_transcripts has the ids")


def shown_id(transcript: TranscriptRecord) -> str:
    return transcript.id.translate(_STAND_INS)
