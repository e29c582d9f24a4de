"""Storing a recording or a chat that was read from a file, and nothing of it twice.

Each goes through the same steps:

1. Find its *baseline*, the stored transcript that it may be a version of. That is the one with its
   id if it has an id, and otherwise the best of a few candidates that `origins` finds.
2. Choose its id: the baseline's, unless it is to be added as a new transcript.
3. Have `_reconciling.verdict.carry_out` store it as the *verdict* says: add, append, replace, keep
   or conflict.
4. Remember which file it came from, so that the next import finds it.

A baseline may be a *tombstone*, the record that is left of a wholly erased transcript.

A log whose messages each have an id needs no baseline, and is stored by `log_store`.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from itertools import islice
from typing import NamedTuple

from attrs import evolve, frozen

from hemory._chats.chat_storage import Details, find_conversation, items_of_bodies
from hemory._chats.histories import ChatStorer, baseline_of_conversation
from hemory._chats.messages import encode_messages
from hemory._chats.own_answers import AnswerFinder
from hemory._core.errors import SUMMARY_COUNT, SUMMARY_LENGTH, import_advice, option
from hemory._core.localizer import from_ms, to_ms
from hemory._core.recording import Line, Recording
from hemory._core.results import LoadReport, Status
from hemory._core.text import clean, cut
from hemory._importers.origins import Origin, Phrased, best_match, free_id, new_id, remember
from hemory._importers.parsed import Chat, Note
from hemory._reconciling.comparison import Link, Relation
from hemory._reconciling.gaps import has_lost_items, number_by_id, number_of_erased
from hemory._reconciling.verdict import Intent, Match, Verdict, carry_out, verdict
from hemory._storage.details import NO_FILES, is_pinned, put_summary, start_in_file, summaries_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import find_one
from hemory._storage.records import (
    ConversationRecord,
    ErasedRecord,
    RecordingRecord,
    SourceRecord,
    SummaryRecord,
)
from hemory._transcripts.loading import (
    baseline_of_recording,
    match_by_id,
    settle,
    take_gained_embeddings,
)
from hemory._transcripts.recording_storage import Cleaned, items_of_lines


def _ways_on() -> str:
    """Word the advice with which a conflict ends, for Python or for the command line."""
    replace, as_new = option("replace", True), option("as_new", True)
    advice = f"pass {replace} to take the file's version, or {as_new} to store it beside"
    return import_advice(advice)


# Recordings.


@frozen
class Incoming:
    """An incoming recording as it was read, and how far its id and its start can be trusted."""

    recording: Recording
    has_id: bool  # if not, `recording.id` is only a stand-in
    start_is_guess: bool = False
    start_was_given: bool = False  # by the caller, and not by the file
    start_in_name_ms: int | None = None  # the time in the file's name, if its content states none
    summaries: Sequence[Note] = ()
    id_was_given: bool = False  # by the caller, so the recording is matched by id alone


class Stored(NamedTuple):
    """The result of storing a recording. `number` is the key of the stored recording."""

    report: LoadReport
    number: int
    reads_differently: bool = False  # the stored lines were kept, though the file's now differ


def store_recording(
    writer: VaultWriter, arrival: Incoming, origin: Origin, intent: Intent
) -> Stored:
    """Store a recording from a file, with the file's summaries, and note where it came from."""
    cleaned = Cleaned.of(arrival.recording)
    new = cleaned.content
    if arrival.id_was_given and arrival.start_is_guess:
        new = evolve(new, started_at=_known_start(writer, new))
    phrased = Phrased(partial(items_of_lines, new.lines, new.names))
    match = _find_match(writer, arrival, new, phrased, origin, intent)
    decision = verdict(match.facts if match else None, intent)
    target = None if decision is Verdict.ADD else match  # the match to store into, if any
    is_replaced = decision is Verdict.REPLACE
    if target:
        new = _as_stored(writer, arrival, new, target, origin, is_replaced=is_replaced)
    elif not arrival.has_id:
        started_ms = None if arrival.start_is_guess else to_ms(new.started_at)
        new = evolve(new, id=new_id(writer, RecordingRecord, origin, started_ms))
    elif intent.as_new:
        new = evolve(new, id=free_id(writer, RecordingRecord, new.id))
    has_gained = False
    if target and decision in (Verdict.KEEP, Verdict.APPEND):
        has_gained = take_gained_embeddings(writer, target.baseline, new)
    report = settle(writer, evolve(cleaned, content=new), match, intent, _ways_on())
    if has_gained:
        report = evolve(report, status="appended")
    number = (target.baseline if target else writer.find(RecordingRecord, "id", [new.id])[0]).number

    # Unless the file's own id leads to the recording, the next import must find it by its origin.
    is_renamed = match and (match.facts.link is not Link.ID or intent.as_new)
    if (is_renamed or arrival.id_was_given or not arrival.has_id) and report.status != "unchanged":
        is_guess = arrival.start_is_guess
        if target and (source := find_one(writer, SourceRecord, "number", number)):
            is_guess = source.start_is_guess and (is_guess or not is_replaced)
        added = None if target else phrased
        remember(writer, RecordingRecord, new.id, origin, start_is_guess=is_guess, phrased=added)
    if match and decision is Verdict.KEEP and not match.is_exactly(Relation.SAME):
        # The file's lines are not the stored ones, so its summaries would not fit them.
        return Stored(report, number, reads_differently=match.facts.link is Link.PATH)
    if arrival.summaries:
        _store_summaries(writer, number, new.lines, arrival.summaries, is_replaced=is_replaced)
    return Stored(report, number)


def _known_start(reader: VaultReader, new: Recording) -> datetime:
    """Give the start of the stored recording or tombstone with `new.id`, or else `new`'s start."""
    stored = find_one(reader, RecordingRecord, "id", new.id)
    if stored:
        return from_ms(start_in_file(stored))
    number = number_of_erased(reader, RecordingRecord, new.id)
    erased = find_one(reader, ErasedRecord, "number", number or 0)
    if erased and erased.started_ms is not None:
        return from_ms(erased.started_ms)
    return new.started_at


def _find_match(
    writer: VaultWriter,
    arrival: Incoming,
    new: Recording,
    phrased: Phrased,
    origin: Origin,
    intent: Intent,
) -> Match | None:
    """Choose the baseline: by the recording's id if it has one, and otherwise by its content."""
    if not arrival.has_id:
        return _match_by_content(writer, arrival, new, phrased, origin)
    match = match_by_id(writer, new, origin.text)
    if match and not arrival.id_was_given and verdict(match.facts, intent) is Verdict.CONFLICT:
        # An earlier import with `as_new` may have stored this file beside the one with its id.
        beside = _match_by_content(writer, arrival, new, phrased, origin)
        # Use that copy if the file equals or extends it, unless the verdict is ADD (the copy was
        # deleted). Adding would need the file's own id, which is taken.
        is_state = beside and beside.facts.relation in (Relation.SAME, Relation.GROWN)
        if beside and is_state and verdict(beside.facts, intent) is not Verdict.ADD:
            return beside
    return match


def _match_by_content(
    writer: VaultWriter, arrival: Incoming, new: Recording, phrased: Phrased, origin: Origin
) -> Match | None:
    """Compare a recording with those that share its file, its start or its words."""
    incoming = phrased.items
    if not incoming:
        return None
    started_ms = None if arrival.start_is_guess else to_ms(new.started_at)

    def match_with(number: int, link: Link) -> Match | None:
        baseline = baseline_of_recording(writer, number, incoming)
        source = find_one(writer, SourceRecord, "number", number)
        if not baseline.items or (source and baseline.started_ms is None):
            return None  # there is nothing to compare, or the candidate is a chat
        stated_ms = None if source and source.start_is_guess else baseline.started_ms
        if link is Link.NONE and started_ms is not None and started_ms == stated_ms:
            link = Link.START
        return Match.of(
            baseline,
            incoming,
            link,
            origin.text,
            has_same_text=bool(source and origin.text_hash and source.digest == origin.text_hash),
            has_other_start=started_ms not in (None, baseline.started_ms),
            stored_start_is_firm=stated_ms not in (None, arrival.start_in_name_ms),
            start_was_given=arrival.start_was_given,
        )

    return best_match(writer, RecordingRecord, phrased, origin, started_ms, match_with)


def _as_stored(
    reader: VaultReader,
    arrival: Incoming,
    new: Recording,
    match: Match,
    origin: Origin,
    *,
    is_replaced: bool,
) -> Recording:
    """Give an incoming recording its baseline's id, title, start and timezone.

    The file's start and timezone only win if the file replaces the baseline and states them.
    """
    baseline, has_same_id = match.baseline, match.facts.link is Link.ID
    stored = baseline.record if isinstance(baseline.record, RecordingRecord) else None
    if stored and stored.title and (not has_same_id or new.title == clean(origin.name)):
        new = evolve(new, title=stored.title)  # the name of a copy is no reason for a new title
    if has_same_id:
        return new
    started_at = new.started_at
    if baseline.started_ms is not None and (arrival.start_is_guess or not is_replaced):
        started_at = from_ms(baseline.started_ms)
    if not stored:  # a tombstone keeps only a hash of its id
        started_ms = None if arrival.start_is_guess else to_ms(started_at)
        id = new_id(reader, RecordingRecord, origin, started_ms)
        return evolve(new, id=id, started_at=started_at)
    zone = (new.timezone if is_replaced else None) or stored.timezone
    return evolve(new, id=stored.id, started_at=started_at, timezone=zone)


# Chats.


class StoredChat(NamedTuple):
    """What became of an incoming chat, or of a part of a log."""

    id: str
    status: Status | None  # None if it has no message of its own
    numbers: Collection[int]  # the keys of this chat and of any others with some of its messages
    held_back: int = 0  # how many incoming messages were left out because they had been erased


def store_chat(
    writer: VaultWriter, chat: Chat, origin: Origin, intent: Intent, given_id: str | None
) -> StoredChat:
    """Store a chat whose messages have no ids. `given_id` is the caller's id for it, if any."""
    bodies = AnswerFinder().bodies_without_copies(encode_messages(chat.messages))
    incoming = items_of_bodies(bodies, chat.times)
    phrased = Phrased(lambda: incoming)

    def match_with(number: int, link: Link) -> Match | None:
        if find_one(writer, RecordingRecord, "number", number):
            return None  # the file at this path used to be a recording
        baseline = baseline_of_conversation(writer, number, incoming)
        # A recording's tombstone has a start time, and a chat's has none.
        is_chat = baseline.record or baseline.started_ms is None
        return Match.of(baseline, incoming, link) if baseline.items and is_chat else None

    if given_id is None:
        match = best_match(writer, ConversationRecord, phrased, origin, None, match_with)
    else:
        number = number_by_id(writer, ConversationRecord, given_id)
        match = match_with(number, Link.ID) if number else None
    target = match.baseline if match and verdict(match.facts, intent) is not Verdict.ADD else None
    if target and target.record:
        id = target.record.id
    elif given_id:
        id = free_id(writer, ConversationRecord, given_id) if intent.as_new else given_id
    else:
        id = new_id(writer, ConversationRecord, origin, None)
    title = None if target and target.gaps else chat.title  # the title may quote what was erased
    details = Details(title, None, chat.times, chat.tags, default_ms=chat.default_ms)
    storer = ChatStorer(writer, id, find_conversation(writer, id), bodies, details)
    status, held_back = carry_out(writer, match, intent, storer, _ways_on())
    if status != "unchanged":
        remember(writer, ConversationRecord, id, origin, phrased=None if target else phrased)
    number = (target or writer.find(ConversationRecord, "id", [id])[0]).number
    return StoredChat(id, status, [number], held_back)


# The summaries that a file brings.

_MOST_FROM_A_FILE = SUMMARY_COUNT // 2  # this leaves room for those that an agent saves


def _store_summaries(
    writer: VaultWriter,
    number: int,
    lines: Sequence[Line],
    notes: Sequence[Note],
    *,
    is_replaced: bool,
) -> None:
    """Store the file's `notes` as the recording's summaries, replacing those imported earlier.

    A summary that a user or an agent saved is never replaced. `lines` are the recording's lines as
    the file has them.
    """
    stored = find_one(writer, RecordingRecord, "number", number)
    if not stored or stored.size != len(lines):
        return
    if has_lost_items(writer, stored) or is_pinned(stored, NO_FILES):
        return  # the file's summaries may tell of what was erased
    wanted, summaries = _by_lines(lines, notes), summaries_of(writer, number)

    def is_current(each: SummaryRecord) -> bool:
        span = None if each.is_whole else range(each.start, each.stop)
        return wanted.get(span) == each.text and not (is_replaced and each.changed)

    stale = [each for each in summaries if each.is_from_file and not is_current(each)]
    writer.delete(stale)
    kept = [each for each in summaries if each not in stale]
    for span, text in islice(wanted.items(), _MOST_FROM_A_FILE):
        if len(kept) < SUMMARY_COUNT and not any(_is_for(each, span) for each in kept):
            kept.append(put_summary(writer, stored, kept, span, text, is_from_file=True))


def _is_for(summary: SummaryRecord, span: range | None) -> bool:
    return summary.is_whole if span is None else range(summary.start, summary.stop) == span


def _by_lines(lines: Sequence[Line], notes: Sequence[Note]) -> dict[range | None, str]:
    """Turn the times of notes into ranges of positions, and join the notes about the same range.

    None stands for the whole recording, and comes first. A note that covers no line goes there.
    """
    in_time = sorted((line.start, position) for position, line in enumerate(lines))
    texts: defaultdict[range | None, dict[str, None]] = defaultdict(dict, {None: {}})
    for text, start, stop in notes:
        span = None
        if start is not None:  # the times of lines have been rounded
            ends = (bisect_left(in_time, (seconds,)) for seconds in (start - 0.001, stop + 0.001))
            if positions := [position for _, position in in_time[slice(*ends)]]:
                span = range(min(positions), max(positions) + 1)
        texts[None if span == range(len(lines)) else span][clean(text)] = None
    joined = {span: " ".join(filter(None, its)) for span, its in texts.items()}
    return {span: cut(text, 0, SUMMARY_LENGTH - 1) for span, text in joined.items() if text}
