"""`list_unidentified_speakers`: the voices that await a decision, most talkative first."""

from datetime import date, datetime
from heapq import nsmallest
from math import inf

from attrs import evolve

from hemory._storage.protocols import Vault
from hemory._tools import arguments
from hemory._tools.pages import continued_window, last_heard, localizer, sample_rows
from hemory._tools.refusals import refusals_as_text
from hemory._values import output
from hemory._values.cursor import Cursor
from hemory._values.window import Window

DEFAULT_LIMIT, MAX_LIMIT = 10, 20

_CURSOR = Cursor.list_unidentified_speakers
_CURSOR_SHAPE = (int | None, int | None, int, int, int, int)


@refusals_as_text
def list_unidentified_speakers(
    vault: Vault,
    *,
    started_at: str | datetime | None = None,
    ended_at: str | datetime | None = None,
    local_day: str | date | None = None,
    limit: int | None = None,
    after: str | None = None,
) -> str:
    """List the voices that are neither identified nor dismissed, with samples of each."""
    most = arguments.limit(limit, default=DEFAULT_LIMIT, most=MAX_LIMIT)
    with vault.read() as reader:
        clock = localizer(reader)
        window = arguments.window(started_at, ended_at, local_day, clock)
        shown, position = 0, (-inf, 0, 0)
        if token := arguments.text(after, "after"):
            start, end, shown, *rank = _CURSOR.decode(token, _CURSOR_SHAPE)
            window, position = continued_window(window, Window(start, end)), tuple(rank)

        selection = window.selection()
        heard = reader.heard_voices(selection.start, selection.stop)
        ranks = [
            (-lines, -last_ms, voice)
            for voice, person, dismissed, lines, last_ms in heard
            if person is None and not dismissed
        ]
        remaining = [rank for rank in ranks if rank > position]
        page = nsmallest(most, remaining)

        rows = []
        for ordinal, (_, _, voice) in enumerate(page, shown + 1):
            spoken = evolve(selection, voices=frozenset([voice]))
            tally = reader.tally(spoken)
            last = last_heard(reader, tally)
            last_time = clock.local_time(*last) if last else "-"
            rows.append(output.unidentified_group(ordinal, tally, last_time))
            rows += sample_rows(reader, spoken, clock)

    cursor = None
    if len(remaining) > len(page):
        cursor = _CURSOR.encode(window.start_ms, window.end_ms, shown + len(page), *page[-1])
    return "\n".join([output.header(cursor, window=window, total=len(ranks)), *rows])
