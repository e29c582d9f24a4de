"""`list_unidentified_speakers`: the voices that await a decision, most talkative first."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from heapq import nsmallest

from attrs import evolve, frozen

from hemory._storage.lines import Selection, lines_in
from hemory._storage.protocols import VaultReader
from hemory._tools import output
from hemory._tools.common import (
    ABOUT_CTX,
    ABOUT_LABELS,
    AFTER,
    MORE,
    SAMPLE_ROW,
    WINDOW,
    PageSize,
)
from hemory._tools.cursors import Cursor, continued_window
from hemory._tools.declaration import Declaration
from hemory._tools.pages import last_heard, localizer, sample_rows
from hemory._tools.refusals import refusals_as_text
from hemory._values import arguments
from hemory._values.window import Window
from hemory._values.zones import Localizer
from hemory._vault import Vault

_PAGE_SIZE = PageSize("Voices", default=10, most=20)


@frozen
class _Cursor(Cursor):
    TOOL, LETTER = "list_unidentified_speakers", "u"

    start_ms: int | None
    end_ms: int | None
    shown: int  # how many voices the earlier pages had
    # The rank of the last of them.
    minus_lines: int
    minus_last_ms: int
    voice: int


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
    """List the voices that nobody has named or dismissed, with sample lines of each.

    The voice with the most lines comes first. With a window, only the lines inside it count.

    Args:
        vault: The vault to read.
        started_at: Only lines from this instant on: an aware datetime, or ISO 8601 with an offset.
        ended_at: Only lines before this instant.
        local_day: Only lines of this day in the user's zone: `YYYY-MM-DD`, `today` or `yesterday`.
            It is ignored if either bound is given.
        limit: The most voices on a page: 10 by default, and 20 at most.
        after: The cursor in the header of the page before. It carries the window.

    Returns:
        A page of text, which `hemory.parse.list_unidentified_speakers` reads. A bad argument gives
        one row, `# error: invalid_arguments — <reason>`.

    Raises:
        VaultError: The storage failed.
    """
    most = _PAGE_SIZE.read(limit)
    with vault.read() as reader:
        clock = localizer(reader)
        window = arguments.window(started_at, ended_at, local_day, clock)
        if cursor := _Cursor.read(after):
            window = continued_window(window, Window(cursor.start_ms, cursor.end_ms))

        selection = lines_in(window)
        heard = reader.heard_voices(selection.start, selection.stop)
        remaining = ranks = [
            (-lines, -last_ms, voice)
            for voice, person, dismissed, lines, last_ms in heard
            if person is None and not dismissed
        ]
        if cursor:
            last_shown = (cursor.minus_lines, cursor.minus_last_ms, cursor.voice)
            remaining = [rank for rank in ranks if rank > last_shown]
        page, shown = nsmallest(most, remaining), cursor.shown if cursor else 0
        spoken = [evolve(selection, voices=frozenset([voice])) for _, _, voice in page]
        rows = list(_rows(reader, spoken, shown + 1, clock))

    cursor = None
    if len(remaining) > len(page):
        cursor = _Cursor(window.start_ms, window.end_ms, shown + len(page), *page[-1])
    return "\n".join([output.header(cursor, window=window, total=len(ranks)), *rows])


def _rows(
    reader: VaultReader, spoken: Sequence[Selection], first_ordinal: int, clock: Localizer
) -> Iterator[str]:
    tallies = reader.tally_each(spoken)
    voices = zip(
        tallies, last_heard(reader, tallies), sample_rows(reader, spoken, clock), strict=True
    )
    for ordinal, (tally, last, samples) in enumerate(voices, first_ordinal):
        yield output.unidentified_group(ordinal, tally, clock.local_time(*last) if last else "-")
        yield from samples


_DESCRIPTION = f"""\
List the voices that nobody has named or dismissed, most talkative first.
# window=… | total=<N> | {MORE}
## unidentified <n> | lines=<N> | recordings=<N> | last=<time>
{SAMPLE_ROW}
A block is one voice, counted in the window. Any row's recording_id and label stand for it in \
the speaker tools. {ABOUT_CTX} {ABOUT_LABELS}"""


DECLARATION = Declaration(
    function=list_unidentified_speakers,
    description=_DESCRIPTION,
    arguments=[*WINDOW, _PAGE_SIZE.argument, AFTER],
    command="unidentified",
    command_help="list the voices to name",
    is_specified=True,
)
