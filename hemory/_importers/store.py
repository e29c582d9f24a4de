"""Storing what a reader gave, and nothing of it twice. Only this folder touches the vault.

A transcript with an id is held against the one that has that id. One without is held against a few
candidates, which `origins` finds. `hemory._reconciling` then gives the verdict. The messages of a
log each have an id, so `turns` goes by those.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from attrs import evolve, frozen

from hemory._chats.chat_storage import (
    Details,
    append_messages,
    conversation_to_restart,
    describe,
    find_conversation,
    item_of_message,
)
from hemory._chats.histories import baseline_of_conversation, lay_out
from hemory._chats.messages import decode_message, encode_messages
from hemory._chats.own_answers import AnswerFinder
from hemory._core.errors import SUMMARY_COUNT, SUMMARY_LENGTH, option
from hemory._core.localizer import from_ms, to_ms
from hemory._core.recording import Line, Recording
from hemory._core.results import LoadReport, Status
from hemory._core.text import clean, cut
from hemory._importers.origins import Origin, best_match, free_id, new_id, remember
from hemory._importers.parsed import Chat, Note
from hemory._reconciling.comparison import Comparison, Link, Relation
from hemory._reconciling.gaps import SHORTEST_RUN, number_of_erased
from hemory._reconciling.verdict import Intent, Match, Verdict, conflict
from hemory._storage.details import NO_FILES, is_pinned, put_summary, start_in_file, summaries_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import find_one
from hemory._storage.records import (
    ConversationRecord,
    CorrectionRecord,
    ErasedRecord,
    RecordingRecord,
    SourceRecord,
    SummaryRecord,
)
from hemory._transcripts.loading import baseline_of_recording, match_by_id, settle
from hemory._transcripts.recording_storage import Cleaned, items_of_lines

# Keeping the summaries that a file brings, where they take nothing away and bring nothing back.

_MOST = SUMMARY_COUNT // 2  # which leaves room for an agent's


def store_summaries(
    writer: VaultWriter,
    number: int,
    lines: Sequence[Line],
    notes: Sequence[Note],
    *,
    is_replaced: bool,
) -> None:
    """`lines` are those of the recording with that number, as its file has them."""
    stored = find_one(writer, RecordingRecord, "number", number)
    if not stored or stored.size != len(lines) or stored.gap_count or is_pinned(stored, NO_FILES):
        return  # the file's may tell of what was erased
    if find_one(writer, CorrectionRecord, "number", number):
        return
    wanted, summaries = _by_lines(lines, notes), summaries_of(writer, number)

    def is_current(each: SummaryRecord) -> bool:
        span = None if each.is_whole else range(each.start, each.stop)
        return wanted.get(span) == each.text and not (is_replaced and each.changed)

    stale = [each for each in summaries if each.is_from_file and not is_current(each)]
    writer.delete(stale)
    kept = [each for each in summaries if each not in stale]
    for span, text in islice(wanted.items(), _MOST):
        if len(kept) < SUMMARY_COUNT and not any(_is_for(each, span) for each in kept):
            kept.append(put_summary(writer, stored, kept, span, text, is_from_file=True))


def _is_for(summary: SummaryRecord, span: range | None) -> bool:
    return summary.is_whole if span is None else range(summary.start, summary.stop) == span


def _by_lines(lines: Sequence[Line], notes: Sequence[Note]) -> dict[range | None, str]:
    """Join the notes about the same positions. None stands for the whole, and comes first."""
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


# Storing a recording from a file.


def ways_on() -> str:
    return f"pass {option('replace', True)} to take the file's version, or {option('as_new', True)} to store it beside"


@frozen
class Arrival:
    """A recording as it was read, and how sure its id and its start are."""

    recording: Recording
    has_id: bool
    start_is_guess: bool = False
    start_was_given: bool = False  # by the caller, and not by the file
    start_in_name_ms: int | None = None
    summaries: Sequence[Note] = ()
    id_was_given: bool = False  # by the caller, so that no other recording can be meant


class Stored(NamedTuple):
    report: LoadReport
    number: int
    reads_differently: bool = False  # whether it was kept, though the file now gives other lines


def store_recording(
    writer: VaultWriter, arrival: Arrival, origin: Origin, intent: Intent
) -> Stored:
    cleaned = Cleaned.of(arrival.recording)
    new = cleaned.content
    if arrival.id_was_given and arrival.start_is_guess:
        new = evolve(new, started_at=_known_start(writer, new))
    match = match_by_id(writer, new, origin.text) if arrival.has_id else None
    is_in_doubt = match and match.verdict(intent) is Verdict.CONFLICT and not arrival.id_was_given
    if not arrival.has_id or is_in_doubt:  # it may have been stored beside the one with its id
        found = _by_content(writer, arrival, new, origin)
        if found and (not match or found.relation in (Relation.SAME, Relation.GROWN)):
            match = found
    decision = match.verdict(intent) if match else Verdict.ADD
    is_anonymous = not arrival.has_id or (match and (match.link is not Link.ID or intent.as_new))
    if match and decision is not Verdict.ADD:
        new = _as_stored(
            writer, arrival, new, match, origin, is_replaced=decision is Verdict.REPLACE
        )
    elif not arrival.has_id:
        started_ms = None if arrival.start_is_guess else to_ms(new.started_at)
        new = evolve(new, id=new_id(writer, RecordingRecord, origin, started_ms))
    elif intent.as_new:
        new = evolve(new, id=free_id(writer, RecordingRecord, new.id))
    report = settle(writer, evolve(cleaned, content=new), match, intent, ways_on())

    if (is_anonymous or arrival.id_was_given) and report.status != "unchanged":
        source = match and find_one(writer, SourceRecord, "number", match.baseline.number)
        is_guess = arrival.start_is_guess
        if source and decision is not Verdict.ADD:
            is_guess = source.start_is_guess and (is_guess or decision is Verdict.APPEND)
        items = items_of_lines(new.lines, new.names) if decision is Verdict.ADD else ()
        remember(writer, RecordingRecord, new.id, origin, start_is_guess=is_guess, items=items)
    is_kept_here = match and decision is Verdict.KEEP and match.link is Link.PATH
    is_alike = match and match.relation is Relation.SAME and match.comparison.is_exact
    if match and decision is not Verdict.ADD:
        number = match.baseline.number
    else:
        number = writer.find(RecordingRecord, "id", [new.id])[0].number
    if arrival.summaries and (decision is not Verdict.KEEP or is_alike):
        is_replaced = decision is Verdict.REPLACE
        store_summaries(writer, number, new.lines, arrival.summaries, is_replaced=is_replaced)
    return Stored(report, number, bool(is_kept_here and not is_alike))


def _known_start(reader: VaultReader, new: Recording) -> datetime:
    """Give the start of what is stored under its id, which beats a guess."""
    stored = find_one(reader, RecordingRecord, "id", new.id)
    number = stored.number if stored else number_of_erased(reader, RecordingRecord, new.id)
    erased = None if stored else find_one(reader, ErasedRecord, "number", number or 0)
    ms = start_in_file(stored) if stored else erased.started_ms if erased else None
    return new.started_at if ms is None else from_ms(ms)


def _by_content(
    writer: VaultWriter, arrival: Arrival, new: Recording, origin: Origin
) -> Match | None:
    given = items_of_lines(new.lines, new.names)
    started_ms = None if arrival.start_is_guess else to_ms(new.started_at)

    def match(number: int, link: Link) -> Match | None:
        baseline = baseline_of_recording(writer, number, given)
        source = find_one(writer, SourceRecord, "number", number)
        if not baseline.items or (source and baseline.started_ms is None):
            return None
        stored_ms = None if source and source.start_is_guess else baseline.started_ms
        if link is Link.NONE and started_ms is not None and started_ms == stored_ms:
            link = Link.START
        found = Match.of(baseline, given, link, origin.text)
        is_same_text = source and origin.digest and source.digest == origin.digest
        if is_same_text and found.relation is not Relation.SAME:  # it is read another way now
            found = evolve(
                found,
                link=Link.PATH,
                comparison=Comparison(Relation.SAME, found.comparison.alignment, SHORTEST_RUN),
            )
        has_moved = started_ms not in (None, baseline.started_ms)
        return found.judged(_with_another_start(found, arrival, stored_ms)) if has_moved else found

    return best_match(writer, RecordingRecord, given, origin, started_ms, match) if given else None


def _with_another_start(match: Match, arrival: Arrival, stored_ms: int | None) -> Relation:
    """Judge a file that does not start when the stored recording does.

    `stored_ms` is None if the stored start was only a guess.
    """
    relation, is_much = match.relation, match.comparison.evidence >= SHORTEST_RUN
    is_same_file = match.link is Link.PATH and (is_much or relation is Relation.SAME)
    if relation is Relation.OTHER:
        return relation
    if stored_ms not in (None, arrival.start_in_name_ms) and not is_same_file:
        # The same words on another day are another recording, unless erased ones would come back.
        return Relation.EDITED if match.held and is_much else Relation.OTHER
    return Relation.EDITED if arrival.start_was_given else relation


def _as_stored(
    reader: VaultReader,
    arrival: Arrival,
    new: Recording,
    match: Match,
    origin: Origin,
    *,
    is_replaced: bool,
) -> Recording:
    """Give the recording the id of the stored one, and whatever else the file does not settle."""
    stored = match.baseline.record if isinstance(match.baseline.record, RecordingRecord) else None
    if stored and stored.title and (match.link is not Link.ID or new.title == clean(origin.name)):
        new = evolve(new, title=stored.title)  # a copy's name is no reason for a new title
    if match.link is Link.ID:
        return new
    started_at = new.started_at
    if match.baseline.started_ms is not None and (arrival.start_is_guess or not is_replaced):
        started_at = from_ms(match.baseline.started_ms)
    if not stored:
        id = new_id(
            reader, RecordingRecord, origin, None if arrival.start_is_guess else to_ms(started_at)
        )
        return evolve(new, id=id, started_at=started_at)
    zone = (new.timezone if is_replaced else None) or stored.timezone
    return evolve(new, id=stored.id, started_at=started_at, timezone=zone)


# Storing a list of messages from a file that gives neither it nor them an id.


class StoredChat(NamedTuple):
    id: str
    status: Status | None  # None if it has no message of its own
    numbers: Collection[int]  # its own, and those of any others that have some of its messages
    held_back: int = 0


def store_chat(
    writer: VaultWriter, chat: Chat, origin: Origin, intent: Intent, given_id: str | None
) -> StoredChat:
    bodies = AnswerFinder().bodies_without_copies(encode_messages(chat.messages))
    details = Details(chat.title, None, chat.times, chat.tags)
    times = details.times or [None] * len(bodies)
    given = list(map(item_of_message, map(decode_message, bodies), times))

    def match_with(number: int, link: Link) -> Match | None:
        baseline = baseline_of_conversation(writer, number, given)
        is_chat = baseline.items and (baseline.record or baseline.started_ms is None)
        return Match.of(baseline, given, link) if is_chat else None

    if given_id is None:
        match = best_match(writer, ConversationRecord, given, origin, None, match_with)
    else:
        known = find_conversation(writer, given_id)
        number = known.number if known else number_of_erased(writer, ConversationRecord, given_id)
        match = match_with(number, Link.ID) if number else None
    decision = match.verdict(intent) if match else Verdict.ADD
    stored = match.baseline.record if match and decision is not Verdict.ADD else None
    id = stored.id if stored else given_id or new_id(writer, ConversationRecord, origin, None)
    if given_id and intent.as_new:
        id = free_id(writer, ConversationRecord, given_id)
    if not match or decision is Verdict.ADD:
        empty = find_conversation(writer, id) or conversation_to_restart(writer, id)
        added = append_messages(writer, empty, bodies, details)
        remember(writer, ConversationRecord, id, origin, items=given)
        return StoredChat(id, "added", [added.number])
    if decision is Verdict.CONFLICT:
        raise conflict(
            f"conversation {id}" if stored else "an erased conversation", match, ways_on()
        )
    describe(writer, id, Details(tags=chat.tags))
    if decision is Verdict.KEEP:
        return StoredChat(id, "unchanged", [match.baseline.number], len(match.held))

    if match.baseline.gaps:
        details = evolve(details, title=None)  # it may hold what was erased
    held_back, has_changed = lay_out(writer, match, id, bodies, details, intent)
    if not has_changed:
        return StoredChat(id, "unchanged", [match.baseline.number], held_back)
    remember(writer, ConversationRecord, id, origin)
    status: Status = "appended" if decision is Verdict.APPEND else "replaced"
    return StoredChat(id, status if stored else "added", [match.baseline.number], held_back)
