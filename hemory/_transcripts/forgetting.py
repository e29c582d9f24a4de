"""`forget`: erasing lines and messages for good.

It works in four steps, all in one transaction:

1. The conditions on whole transcripts, such as a tag, choose the candidates.
2. With `containing`, the index narrows them to those that may have the text.
3. Each line or message that meets every condition is replaced by a gap: a record with its position
   but no text. Titles, summaries and people's notes that would give the text away go too.
4. Chats may hold *copies of the vault*, such as the result of a hemory tool (see
   `hemory._chats.own_answers`). Those that may quote the erased text are replaced by a placeholder.
   Then the backend is told to wipe the deleted bytes from its files.

A dry run takes the same steps with no writer, so its counts are those of the real call.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain, groupby
from operator import attrgetter
from typing import Self

from attrs import evolve, frozen

from hemory._chats.chat_storage import (
    erase_copies,
    erase_messages,
    find_conversation,
    finish_erasing,
)
from hemory._chats.messages import (
    decode_message,
    erasable_texts,
    message_text,
    raw_text,
    shown_text,
)
from hemory._chats.own_answers import without_copies
from hemory._chats.titles import title_from
from hemory._core import arguments
from hemory._core.arguments import is_meant_by, read_folder, read_name, speaker_id_of
from hemory._core.errors import LINE_LENGTH, InvalidInputError, NotFoundError, within_length
from hemory._core.localizer import ALL_TIME, Localizer, Window
from hemory._core.results import ForgetReport
from hemory._core.text import clean, fold, quoted
from hemory._index.chunks import ANNOTATION_BIT, is_chat, positions_of, transcript_of
from hemory._reconciling.gaps import FORGOTTEN
from hemory._search.question import Quotation, spans_of_matches
from hemory._speakers.journal import erase_from_notes
from hemory._speakers.lookup import require_person, voices_of_id
from hemory._storage.details import T, closed_to_files, going_with
from hemory._storage.lines import Selection, StoredLine, lines_in
from hemory._storage.protocols import NO_LIMIT, VaultReader, VaultWriter
from hemory._storage.queries import lines_of, messages_of
from hemory._storage.records import (
    ConversationRecord,
    MessageRecord,
    RecordingRecord,
    SummaryRecord,
    TranscriptRecord,
)
from hemory._storage.transactions import erase_receipts, writing
from hemory._transcripts.editing import erase_lines
from hemory._transcripts.filtering import TranscriptFilter
from hemory._transcripts.recording_storage import stored_recording
from hemory._vault import Vault

_LONGEST_PIECE = 60  # code points


def forget(
    vault: Vault,
    *,
    started_at: str | datetime | None = None,
    ended_at: str | datetime | None = None,
    speaker_id: str | None = None,
    recording_id: str | None = None,
    conversation_id: str | None = None,
    containing: str | None = None,
    tag: str | None = None,
    project: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
) -> ForgetReport:
    """Erase every line and message that meets all the conditions, in one transaction.

    This cannot be undone. When it returns, the words are in none of the vault's files, and they
    are left out if the same file or chat history is imported again. The other lines and messages
    keep their numbers. A summary is erased if any line that it covers is. docs/correcting.md says
    what this cannot reach.

    Args:
        vault: The vault to change.
        started_at: Only from this instant on: an aware datetime, or ISO 8601 with an offset.
        ended_at: Only before this instant.
        speaker_id: Only this person's speech, such as `spk_1`. The person stays.
        recording_id: Only in this recording.
        conversation_id: Only in this conversation.
        containing: Only what holds this text, either as a substring in any case, or as a phrase
            that a quoted search would find (`Jose` matches "José"). It may be in any part of a
            message, or run over several lines of one speaker. It is erased from titles, summaries
            and people's notes too.
        tag: Only in the transcripts with this tag.
        project: Only in the chats whose project is this folder or one under it. Give an absolute
            path, or just the folder's name, such as `shop`.
        dry_run: Whether only to count.

    Returns:
        A report of how much was erased, or would be.

    Raises:
        InvalidInputError: No condition is given, or one is blank or malformed.
        NotFoundError: There is no such person, recording or conversation.
        VaultError: The storage failed, or is read-only.
    """
    given = {
        "started_at": started_at,
        "ended_at": ended_at,
        "speaker_id": speaker_id,
        "recording_id": recording_id,
        "conversation_id": conversation_id,
        "containing": containing,
        "tag": tag,
        "project": project,
    }
    arguments.require_no_blanks(given)
    if all(value is None for value in given.values()):
        raise InvalidInputError(f"forget needs at least one of {', '.join(given)}")
    text = arguments.text(containing, "containing")
    conditions = _Conditions(
        arguments.window(started_at, ended_at, None, Localizer(None)),
        arguments.identifier(speaker_id, "speaker_id"),
        recording_id,
        conversation_id,
        _Sought(within_length(text, LINE_LENGTH, "containing")) if text else None,
        TranscriptFilter(
            tags=None if tag is None else frozenset([fold(read_name(tag, "tag"))]),
            project=None if project is None else read_folder(project),
            is_project=is_meant_by,
        ),
    )
    if arguments.boolean(dry_run, "dry_run"):
        with vault.read() as reader:
            return _forget(reader, conditions, None)
    with writing(vault) as writer:
        writer.begin_erasing()
        return _forget(writer, conditions, writer)


class _Sought:
    """The text of `containing`, which matches whatever a search for it would show.

    That is the text anywhere, as `search_memory` finds a keyword, or its words as `find_passages`
    finds a quotation. Either may run over several lines of one speaker.
    """

    def __init__(self, text: str) -> None:
        self._keyword, self._quotation = fold(clean(text)), Quotation(text)
        self._pattern = re.compile(re.escape(self._keyword))
        # The keyword may span lines, but a single word of it cannot. So the storage is searched
        # for its longest word, `_piece`.
        pieces = re.findall(r"[^\W_]+", self._keyword) or self._keyword.split()
        self._piece = max(pieces, key=len)[:_LONGEST_PIECE]

    def is_in(self, text: str) -> bool:
        return self._keyword in fold(text) or self._quotation.is_in(text)

    def among(self, lines: Sequence[StoredLine]) -> list[StoredLine]:
        """Give the lines that contain the text, including text that spans several lines.

        Captions break anywhere, so "card number 4111" may be stored as "my card" and "number 4111".
        Both lines are returned if the same speaker said them.
        """
        spans = self._quotation.spans_in([ln.text for ln in lines], [ln.label for ln in lines])
        for _, group in groupby(range(len(lines)), key=lambda at: lines[at].label):
            turn = list(group)
            folded = [fold(lines[at].text) + " " for at in turn]
            spans += spans_of_matches(self._pattern, folded, turn[0])
        return [lines[at] for at in sorted(set(chain(*spans)))]

    def recordings(self, reader: VaultReader, speaking: Selection) -> set[int] | None:
        """Give the numbers of the recordings that may contain the text, or None for all."""
        if (quoting := self._chunks(reader)) is None:
            return None
        numbers = [set(map(transcript_of, chunks)) for chunks in quoting]
        with_keyword = reader.scan(speaking, [self._piece], False, NO_LIMIT)
        with_words = set.intersection(*numbers) if numbers else set()
        return with_words | {line.recording for line in with_keyword}

    def messages(self, reader: VaultReader) -> Iterable[MessageRecord]:
        """Give the messages that may contain the text. The caller checks each."""
        if (quoting := self._chunks(reader)) is None:
            return reader.all(MessageRecord)
        with_words = set.intersection(*quoting) if quoting else set()
        places = [
            (transcript_of(each), positions_of(each).start, positions_of(each).stop)
            for each in with_words
            if is_chat(each) and not each & ANNOTATION_BIT
        ]
        found = chain(reader.candidate_messages([self._piece]), *reader.message_ranges(places))
        return {each.number: each for each in found}.values()

    def _chunks(self, reader: VaultReader) -> list[set[int]] | None:
        """For each word of the quotation, give the chunks that have it, or None with no index.

        A chunk is the unit of the word index: 32 consecutive lines, or one message.
        """
        if not (index := reader.word_index()):
            return None
        return index.stored.chunks_with(self._quotation.index_words(index))


@frozen
class _Conditions:
    """The arguments of `forget`, checked.

    Each `take_…` method says whether something is to be erased.
    """

    window: Window
    speaker_id: str | None
    recording_id: str | None
    conversation_id: str | None
    sought: _Sought | None
    choice: TranscriptFilter

    @property
    def take_whole_transcripts(self) -> bool:
        """Whether no condition picks out single lines, so that a chosen transcript goes whole."""
        return self.window == ALL_TIME and not (self.speaker_id or self.sought)

    def take_title(self, title: str | None, erased: Sequence[str]) -> bool:
        """Whether a title contains the text, or is the opening of one of the `erased` texts.

        A chat without a title of its own is named after a prompt, so that title quotes the
        prompt.
        """
        opening = fold((title or "").removesuffix("…"))
        if opening and any(fold(clean(text)).startswith(opening) for text in erased):
            return True
        return self._take_remark(title or "", bool(erased))

    def take_branch(self, stored: TranscriptRecord, has_erased: bool) -> bool:
        """Whether it is a chat whose Git branch contains the text."""
        branch = stored.branch if isinstance(stored, ConversationRecord) else None
        return self._take_remark(branch or "", has_erased)

    def take_summaries(
        self, summaries: Sequence[SummaryRecord], erased: Sequence[int]
    ) -> set[SummaryRecord]:
        """Give the summaries that contain the text, or are about a line at an `erased` position."""
        holding = (each for each in summaries if self._take_remark(each.text, bool(erased)))
        return going_with(summaries, erased).union(
            summaries if self.take_whole_transcripts else holding
        )

    def _take_remark(self, text: str, has_erased: bool) -> bool:
        """Whether a title or a summary goes for containing the text.

        Neither has a time or a speaker. So if the conditions give a time or a speaker, it is erased
        only if lines or messages of the same transcript are erased too (`has_erased`).
        """
        is_meant = has_erased or (self.window == ALL_TIME and not self.speaker_id)
        return is_meant and self.sought is not None and self.sought.is_in(text)

    def take_message(self, stored: MessageRecord) -> bool:
        if not self.window.holds(stored.sent_ms):
            return False
        if not self.sought:
            return True
        # A match inside a copy of the vault does not count: `_erase_copies` replaces just the copy.
        message = decode_message(without_copies(stored).body)
        return any(map(self.sought.is_in, {clean(shown_text(message)), *erasable_texts(message)}))


@frozen
class _Loss:
    """What one transcript loses."""

    items: int  # its lines or messages
    title: bool
    summaries: set[SummaryRecord]
    branch: bool

    @classmethod
    def of(
        cls,
        stored: TranscriptRecord,
        texts: Mapping[int, str],
        summaries: Sequence[SummaryRecord],
        conditions: _Conditions,
        titles: Sequence[str] = (),
    ) -> Self | None:
        """Work out a transcript's loss, or None if it has none.

        `texts` has what is erased, by position, and `titles` the title that each would give.
        """
        title = conditions.take_title(stored.title, [*texts.values(), *titles])
        branch = conditions.take_branch(stored, bool(texts))
        loss = cls(len(texts), title, conditions.take_summaries(summaries, list(texts)), branch)
        has_loss = texts or title or branch or loss.summaries
        return loss if has_loss or conditions.take_whole_transcripts else None

    def taken_from(self, writer: VaultWriter, stored: T) -> T:
        """Delete the summaries, and give the transcript's record without any erased title.

        The record is also marked so that importing its file again brings no summary back.
        """
        writer.delete(self.summaries)
        stored = closed_to_files(stored) if self.summaries else stored
        return evolve(stored, title="") if self.title else stored


def _forget(
    reader: VaultReader, conditions: _Conditions, writer: VaultWriter | None
) -> ForgetReport:
    """Erase if there is a writer, and otherwise only count."""
    selection, choice = lines_in(conditions.window), _with_ids(reader, conditions)
    if conditions.speaker_id:
        voices = voices_of_id(reader, conditions.speaker_id)
        selection = evolve(selection, voices=voices)
        choice = evolve(choice, has_chats=False, heard=(voices,))
    # A match for `containing` may cross the edge of the time window. So with `containing`, the
    # window filters only the matching lines and messages, and not the transcripts.
    if not conditions.sought:
        choice = evolve(choice, window=conditions.window)
    chosen = sorted(choice.newest(reader), key=attrgetter("number"))
    summaries = defaultdict(list)
    for summary in reader.find(SummaryRecord, "transcript", [each.number for each in chosen]):
        summaries[summary.transcript].append(summary)
    summed_up = {n for n, its in summaries.items() if conditions.take_summaries(its, ())}
    recordings = _recordings(reader, conditions, selection, chosen, summed_up)
    chats = _chats(reader, conditions, [e for e in chosen if isinstance(e, ConversationRecord)])
    lines = {
        each.id: loss
        for each in recordings
        if (
            loss := _in_recording(
                reader, each, summaries[each.number], conditions, selection, writer
            )
        )
    }
    messages = {
        each.id: loss
        for each, doomed in chats
        if (loss := _in_chat(each, doomed, summaries[each.number], conditions, writer))
    }
    people: list[int] = []
    is_everywhere = evolve(choice, heard=()).is_by_kind_alone and conditions.window == ALL_TIME
    if conditions.sought and is_everywhere:
        people = _in_notes(reader, conditions.sought, conditions.speaker_id, writer)
    if writer:
        if people:
            erase_receipts(writer)
            writer.leave_no_trace()
        copying = _erase_copies(writer, conditions, chosen, is_everywhere)
        finish_erasing(writer, {*lines, *messages, *copying})
    return ForgetReport(
        lines=sum(each.items for each in lines.values()),
        messages=sum(each.items for each in messages.values()),
        summaries=sum(len(each.summaries) for each in (*lines.values(), *messages.values())),
        recordings=tuple(lines),
        conversations=tuple(messages),
        people=tuple(map(speaker_id_of, people)),
    )


def _erase_copies(
    writer: VaultWriter,
    conditions: _Conditions,
    chosen: Sequence[TranscriptRecord],
    is_everywhere: bool,
) -> list[str]:
    """Replace the copies of the vault that hold the text, and give the ids of their chats."""
    if not conditions.sought:
        return []
    numbers = {each.number for each in chosen}
    found = [
        each
        for each in conditions.sought.messages(writer)
        if is_everywhere or (each.conversation in numbers and conditions.window.holds(each.sent_ms))
    ]
    return erase_copies(writer, found, conditions.sought.is_in)


def _with_ids(reader: VaultReader, conditions: _Conditions) -> TranscriptFilter:
    """Narrow the filter to the recording or the chat that the caller named."""
    numbers = set()
    if conditions.recording_id is not None:
        numbers.add(stored_recording(reader, conditions.recording_id).number)
    if conditions.conversation_id is not None:
        if not (chat := find_conversation(reader, conditions.conversation_id)):
            raise NotFoundError(f"there is no conversation {quoted(conditions.conversation_id)}")
        numbers.add(chat.number)
    # If both ids are given, nothing can match. So filter on 0, a number that no transcript has.
    return evolve(conditions.choice, number=0 if len(numbers) > 1 else max(numbers, default=None))


def _in_notes(
    reader: VaultReader, sought: _Sought, speaker_id: str | None, writer: VaultWriter | None
) -> list[int]:
    """Erase the text from people's notes, or from one person's.

    Give the numbers of the people whose notes held it.
    """
    try:
        person = require_person(reader, speaker_id) if speaker_id else None
    except NotFoundError:  # the id is `me`, and the user has a voice but no person record or notes
        return []
    return erase_from_notes(reader, writer, sought.is_in, person)


def _recordings(
    reader: VaultReader,
    conditions: _Conditions,
    selection: Selection,
    chosen: Sequence[TranscriptRecord],
    summed_up: set[int],
) -> Sequence[RecordingRecord]:
    """Give the chosen recordings that may lose something.

    `summed_up` are those that lose a summary.
    """
    recordings = [each for each in chosen if isinstance(each, RecordingRecord)]
    if not (conditions.sought and recordings):
        return recordings
    numbers = conditions.sought.recordings(reader, Selection(voices=selection.voices))
    if numbers is None:
        return recordings
    numbers |= summed_up
    return [e for e in recordings if e.number in numbers or conditions.take_title(e.title, ())]


def _chats(
    reader: VaultReader, conditions: _Conditions, chats: Sequence[ConversationRecord]
) -> Iterable[tuple[ConversationRecord, list[MessageRecord]]]:
    """Give each chat with its messages that are to go."""
    if conditions.sought and chats:
        doomed: dict[int, list[MessageRecord]] = {chat.number: [] for chat in chats}
        for message in conditions.sought.messages(reader):
            if message.conversation in doomed and conditions.take_message(message):
                doomed[message.conversation].append(message)
        return [(chat, doomed[chat.number]) for chat in chats]
    return (
        (chat, list(filter(conditions.take_message, messages_of(reader, chat.number))))
        for chat in chats
    )


def _in_recording(
    reader: VaultReader,
    stored: RecordingRecord,
    summaries: Sequence[SummaryRecord],
    conditions: _Conditions,
    selection: Selection,
    writer: VaultWriter | None,
) -> _Loss | None:
    """Work out what a recording loses, and erase that if there is a writer."""
    lines = lines_of(reader, stored.number)
    doomed = selection.among(conditions.sought.among(lines) if conditions.sought else lines)
    texts = {line.position: line.text for line in doomed}
    if (loss := _Loss.of(stored, texts, summaries, conditions)) and writer:
        erase_lines(writer, loss.taken_from(writer, stored), lines, texts, FORGOTTEN)
    return loss


def _in_chat(
    stored: ConversationRecord,
    doomed: Sequence[MessageRecord],
    summaries: Sequence[SummaryRecord],
    conditions: _Conditions,
    writer: VaultWriter | None,
) -> _Loss | None:
    """Work out what a chat loses with its `doomed` messages, and erase that if given a writer."""
    messages = {each.position: decode_message(each.body) for each in doomed}
    texts = {position: message_text(each) for position, each in messages.items()}
    titles = [title_from([raw_text(each)]) for each in messages.values()]
    if (loss := _Loss.of(stored, texts, summaries, conditions, titles)) and writer:
        stored = evolve(stored, branch="") if loss.branch else stored
        erase_messages(writer, loss.taken_from(writer, stored), doomed, FORGOTTEN)
    return loss
