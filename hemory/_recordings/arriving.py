"""Holding a recording against what is stored, and carrying out the verdict."""

from collections.abc import Sequence
from typing import Any, cast

from attrs import evolve

from hemory._reconciling.comparison import Link, Relation
from hemory._reconciling.gaps import (
    number_of_erased,
    revived,
    set_gaps,
    unbury,
    unmark,
    was_deleted,
)
from hemory._reconciling.items import EDITED, Item
from hemory._reconciling.matching import Match, Past, Slot, conflict, gaps_among, read_past
from hemory._reconciling.verdict import Intent, Verdict
from hemory._recordings.reading import as_lines, given_voiceprints, items_of_lines, read_recording
from hemory._recordings.roster import Roster
from hemory._recordings.storing import Cleaned, append, empty_record, store, with_details_of
from hemory._speakers.linking import ABSENT
from hemory._speakers.lookup import labels_of
from hemory._storage.details import is_pinned, start_in_file
from hemory._storage.lookup import find_one, lines_of
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import RecordingRecord
from hemory._values.instants import from_ms, iso_utc, to_ms
from hemory._values.recording import Line, Recording
from hemory._values.reports import LoadReport

_WAYS_ON = "pass replace=True to replace it, or use another id"


def add(writer: VaultWriter, recording: Recording, intent: Intent) -> LoadReport:
    """Do the work of `add_recording` inside a transaction that is open already."""
    cleaned = Cleaned.of(recording)
    content = cleaned.content
    match, ways_on = match_by_id(writer, content), _WAYS_ON
    if match and not content.lines and match.past.started_ms is not None:
        # This is a live recorder that starts again, and replacing would wipe what it has stored.
        began = iso_utc(match.past.started_ms)
        ways_on = f"to go on with it, give its start, {began}, and its zone, or use another id"
    report = settle(writer, cleaned, match, intent, ways_on)
    announces = (content.names, content.voiceprints) != (recording.names, recording.voiceprints)
    if announces and not (content.lines and report.status == "unchanged"):
        for stored in writer.find(RecordingRecord, "id", [content.id]):
            roster = Roster(writer, stored)
            roster.keep(writer, recording, roster.labels)
    return report


def match_by_id(reader: VaultReader, new: Recording, file_text: str = "") -> Match | None:
    stored = find_one(reader, RecordingRecord, "id", new.id)
    number = stored.number if stored else number_of_erased(reader, RecordingRecord, new.id)
    if number is None:
        return None
    given = items_of_lines(new.lines, new.names)
    past = past_of_recording(reader, number, given)
    match = Match.of(past, given, Link.ID, file_text)
    new = _as_edited(new, stored)
    if (stored.started_ms if stored else past.started_ms) not in (None, to_ms(new.started_at)):
        is_other = match.relation is Relation.OTHER or not (stored or match.comparison.evidence)
        return match.judged(Relation.OTHER if is_other else Relation.EDITED)
    if stored and not past.items:  # it was begun without lines
        match = match.judged(Relation.GROWN if given else Relation.SAME)
    elif not given:  # it is being begun again
        match = match.judged(Relation.EARLIER)
    if stored and match.relation is not Relation.OTHER and _has_other_details(reader, stored, new):
        return match.judged(Relation.EDITED)
    return match


def _as_edited(new: Recording, stored: RecordingRecord | None) -> Recording:
    """Give a recording that comes again the start and the zone that were set since."""
    if stored and stored.moved_ms and to_ms(new.started_at) == start_in_file(stored):
        new = evolve(new, started_at=from_ms(stored.started_ms))
    return (
        evolve(new, timezone=stored.timezone) if stored and is_pinned(stored, "timezone") else new
    )


def _has_other_details(reader: VaultReader, stored: RecordingRecord, new: Recording) -> bool:
    labels = labels_of(reader, stored.number)
    voiceprints, shared = given_voiceprints(reader, labels), {ln.speaker for ln in new.lines}
    return new.timezone not in (None, stored.timezone) or any(
        voiceprints.get(label, ABSENT) != new.voiceprints.get(label, ABSENT)
        for label in labels
        if label in shared
    )


def past_of_recording(reader: VaultReader, number: int, given: Sequence[Item] = ()) -> Past:
    stored, kept = find_one(reader, RecordingRecord, "number", number), {}
    if stored:
        lines = lines_of(reader, number)
        names = {name: label.name for name, label in labels_of(reader, number).items()}
        items = items_of_lines(as_lines(lines, stored), names)
        kept = dict(zip((line.position for line in lines), items, strict=True))
    return read_past(reader, number, stored, kept, given)


def settle(
    writer: VaultWriter, cleaned: Cleaned, match: Match | None, intent: Intent, ways_on: str
) -> LoadReport:
    """The recording has the id, the start and the title under which it is to be stored."""
    if match is None or (decision := match.verdict(intent)) is Verdict.ADD:
        return store(writer, cleaned)
    content, past = cleaned.content, match.past
    stored = past.record if isinstance(past.record, RecordingRecord) else None
    if decision is Verdict.CONFLICT:
        raise conflict(f"{'' if stored else 'the erased '}recording {content.id}", match, ways_on)
    if intent.is_sync and was_deleted(past.gaps):
        content = evolve(content, title=None)  # which was deleted too
    content = _as_edited(content, stored)
    if stored and (renewed := with_details_of(content, stored)) != stored:
        writer.put([stored := renewed])
    report = cleaned.report("unchanged", stored.size if stored else len(past.gaps))
    is_extended = match.relation is Relation.GROWN and match.comparison.is_exact
    if decision is Verdict.KEEP:
        return evolve(report, lines_held_back=len(match.held))
    if decision is Verdict.APPEND and stored and is_extended and not was_deleted(past.gaps):
        rest = evolve(content, lines=[content.lines[at] for at in match.new])
        report = append(writer, stored, Roster(writer, stored), rest, None)
        return evolve(report, lines_held_back=len(match.held), lines_dropped=cleaned.lines_dropped)

    slots = match.slots(intent)
    lines, gaps = _lines_in(slots, content), gaps_among(slots)
    held_back = len(content.lines) - sum(isinstance(slot, int) for slot in slots)
    laid_out = evolve(cleaned, content=Cleaned.of(evolve(content, lines=lines)).content)
    is_unchanged = stored and gaps == past.gaps and _is_stored(writer, stored, laid_out.content)
    if is_unchanged or not (stored or lines):
        return evolve(report, lines_held_back=held_back)
    empty = {position for position, gap in gaps.items() if gap.cause != EDITED}
    former = stored or revived(writer, empty_record(past.number, content, None), past.gaps)
    report = store(writer, laid_out, former, empty)
    set_gaps(writer, past.number, past.gaps, gaps)
    unbury(writer, past.number)
    unmark(writer, past.number)
    if stored and decision is Verdict.APPEND:
        added = max(0, len(lines) - stored.line_count)
        report = evolve(report, status="appended", lines_added=added)
    return evolve(report, lines_held_back=held_back, status=report.status if stored else "added")


def _is_stored(reader: VaultReader, stored: RecordingRecord, content: Recording) -> bool:
    details: dict[str, Any] = {"title": content.title, "tags": content.tags, "media": content.media}
    return evolve(read_recording(reader, stored), **details) == content


def _lines_in(slots: Sequence[Slot], content: Recording) -> list[Line]:
    lines = []
    for slot in slots:
        if isinstance(slot, int):
            lines.append(content.lines[slot])
        elif slot.cause == EDITED:
            end, label = cast(tuple[float, str | None], slot.rest)
            lines.append(Line((slot.ms or 0) / 1000, end, label, slot.text))
    return lines
