"""Storing a recording from a file."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import evolve, frozen

from hemory._importers.store.origins import Origin, best_match, free_id, new_id, remember
from hemory._importers.store.summaries import store_summaries
from hemory._importers.transcript import Note
from hemory._reconciling.comparison import Comparison, Link, Relation
from hemory._reconciling.gaps import number_of_erased
from hemory._reconciling.items import SHORTEST_RUN
from hemory._reconciling.matching import Match
from hemory._reconciling.verdict import Intent, Verdict
from hemory._recordings.arriving import match_by_id, past_of_recording, settle
from hemory._recordings.reading import items_of_lines
from hemory._recordings.storing import Cleaned
from hemory._storage.details import start_in_file
from hemory._storage.lookup import find_one
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ErasedRecord, RecordingRecord, SourceRecord
from hemory._values.instants import from_ms, to_ms
from hemory._values.recording import Recording
from hemory._values.reports import LoadReport
from hemory._values.text import clean

WAYS_ON = "pass replace=True to take the file's version, or as_new=True to store it beside"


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
    report = settle(writer, evolve(cleaned, content=new), match, intent, WAYS_ON)

    if (is_anonymous or arrival.id_was_given) and report.status != "unchanged":
        source = match and find_one(writer, SourceRecord, "number", match.past.number)
        is_guess = arrival.start_is_guess
        if source and decision is not Verdict.ADD:
            is_guess = source.start_is_guess and (is_guess or decision is Verdict.APPEND)
        items = items_of_lines(new.lines, new.names) if decision is Verdict.ADD else ()
        remember(writer, RecordingRecord, new.id, origin, start_is_guess=is_guess, items=items)
    is_kept_here = match and decision is Verdict.KEEP and match.link is Link.PATH
    is_alike = match and match.relation is Relation.SAME and match.comparison.is_exact
    if match and decision is not Verdict.ADD:
        number = match.past.number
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
        past = past_of_recording(writer, number, given)
        source = find_one(writer, SourceRecord, "number", number)
        if not past.items or (source and past.started_ms is None):
            return None
        stored_ms = None if source and source.start_is_guess else past.started_ms
        if link is Link.NONE and started_ms is not None and started_ms == stored_ms:
            link = Link.START
        found = Match.of(past, given, link, origin.text)
        is_same_text = source and origin.digest and source.digest == origin.digest
        if is_same_text and found.relation is not Relation.SAME:  # it is read another way now
            found = evolve(
                found,
                link=Link.PATH,
                comparison=Comparison(Relation.SAME, found.comparison.alignment, SHORTEST_RUN),
            )
        has_moved = started_ms not in (None, past.started_ms)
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
    stored = match.past.record if isinstance(match.past.record, RecordingRecord) else None
    if stored and stored.title and (match.link is not Link.ID or new.title == clean(origin.name)):
        new = evolve(new, title=stored.title)  # a copy's name is no reason for a new title
    if match.link is Link.ID:
        return new
    started_at = new.started_at
    if match.past.started_ms is not None and (arrival.start_is_guess or not is_replaced):
        started_at = from_ms(match.past.started_ms)
    if not stored:
        id = new_id(
            reader, RecordingRecord, origin, None if arrival.start_is_guess else to_ms(started_at)
        )
        return evolve(new, id=id, started_at=started_at)
    zone = (new.timezone if is_replaced else None) or stored.timezone
    return evolve(new, id=stored.id, started_at=started_at, timezone=zone)
