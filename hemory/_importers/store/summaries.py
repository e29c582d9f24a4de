"""Keeping the summaries that a file brings, where they take nothing away and bring nothing back."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from hemory._importers.transcript import Note
from hemory._storage.details import is_pinned
from hemory._storage.lookup import find_one
from hemory._storage.protocols import VaultWriter
from hemory._storage.records import CorrectionRecord, RecordingRecord, SummaryRecord
from hemory._storage.summaries import NO_FILES, put_summary, summaries_of
from hemory._values.limits import SUMMARY_COUNT, SUMMARY_LENGTH
from hemory._values.recording import Line
from hemory._values.text import clean, cut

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
