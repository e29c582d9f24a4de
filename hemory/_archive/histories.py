"""Restoring what a transcript has lost, and what its file is known by."""

from attrs import evolve

from hemory._archive.fields import Row, are_numbers, count_in, ensure, field_in
from hemory._reconciling.gaps import set_gaps
from hemory._reconciling.items import DELETED, EDITED, FORGOTTEN, Item, Run
from hemory._storage.details import T
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import (
    CorrectionRecord,
    MarkRecord,
    SourceRecord,
    SummaryRecord,
    TranscriptRecord,
)
from hemory._storage.summaries import LINE_EDITED, LINES_REPLACED, put_summary
from hemory._values.instants import SPOKEN_MS
from hemory._values.limits import SUMMARY_LENGTH
from hemory._values.text import clean

_POSITIONS = range(2**29)


def restore_history(writer: VaultWriter, row: Row, number: int, kept: int) -> set[int]:
    """Give the positions of the gaps among the transcript's `kept` lines or messages."""
    gaps: dict[int, Item] = {}
    for fields in field_in(row, "gaps", list | None) or ():
        items = _gaps(fields)
        ensure(gaps.keys().isdisjoint(items), "gaps overlap")
        gaps |= items
    empty = {position for position, gap in gaps.items() if gap.cause != EDITED}
    ensure(all(position < kept + len(empty) for position in gaps), "a gap is out of range")
    set_gaps(writer, number, {}, gaps)
    for mark, position in field_in(row, "ids", list | None) or ():
        is_place = position is None or are_numbers([position], _POSITIONS)
        ensure(is_place and are_numbers([mark], range(2**63)), "ids is malformed")
    writer.put(MarkRecord(mark, number, position) for mark, position in row.get("ids") or ())
    if source := field_in(row, "source", dict | None):
        hashes = [clean(field_in(source, k, str | None) or "") for k in ("path_hash", "digest")]
        is_guess = field_in(source, "start_is_guess", bool)
        writer.put([SourceRecord(number, is_guess, hashes[0], hashes[1])])
    if fields := field_in(row, "correction", dict | None):
        erased, edited, outlined = (count_in(fields, k) for k in ("erased", "edited", "outlined"))
        outline, ms = (
            clean(field_in(fields, "outline", str)),
            field_in(fields, "started_ms", int | None),
        )
        ensure(ms is None or ms in SPOKEN_MS, "started_ms is out of range")
        writer.put([CorrectionRecord(number, erased, edited, outline, outlined, ms)])
    return empty


def with_edits(transcript: T, row: Row) -> T:
    moved_ms = field_in(row, "moved_ms", int | None) or 0
    ensure(abs(moved_ms) < len(SPOKEN_MS), "moved_ms is malformed")
    return evolve(transcript, pinned=pins_in(row), moved_ms=moved_ms)


def pins_in(row: Row) -> str:
    pins = field_in(row, "pinned", list | None) or []
    ensure(all(isinstance(each, str) for each in pins), "pinned is malformed")
    return clean(" ".join(pins))


def _gaps(fields: Row) -> dict[int, Item]:
    cause, digest = field_in(fields, "cause", str), field_in(fields, "digest", int | None)
    ensure(cause in (FORGOTTEN, DELETED, EDITED), "a gap's cause is unknown")
    items = []
    for ms, role in field_in(fields, "traces", list):
        is_time = ms is None or are_numbers([ms], range(-(2**50), 2**50))
        ensure(is_time and isinstance(role, str), "traces is malformed")
        items.append(Item("", ms, role, cause=cause))
    if digest is not None:
        ensure(items and digest in range(2**60), "a gap's digest is out of range")
        items[0] = items[0]._replace(run=Run(len(items), digest))
    return dict(enumerate(items, count_in(fields, "position")))


def restore_summaries(writer: VaultWriter, row: Row, transcript: TranscriptRecord) -> None:
    stored: list[SummaryRecord] = []
    for fields in field_in(row, "summaries", list | None) or ():
        start, stop, text = (
            count_in(fields, "start"),
            count_in(fields, "stop"),
            field_in(fields, "text", str),
        )
        changed = field_in(fields, "changed", str)
        is_text = text and text == clean(text) and len(text) <= SUMMARY_LENGTH
        is_known = changed in ("", LINE_EDITED, LINES_REPLACED)
        ensure(is_text and is_known and start < stop, "a summary is malformed")
        flags = {name: field_in(fields, name, bool) for name in ("is_whole", "is_from_file")}
        lines = range(start, stop)
        stored.append(
            put_summary(writer, transcript, stored, lines, text, changed=changed, **flags)
        )
