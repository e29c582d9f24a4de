"""`list_speakers`: the people, last heard first."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from hemory._speakers.people import ranked_people, tally_people
from hemory._storage.protocols import VaultReader
from hemory._storage.records import PersonRecord
from hemory._tools import output
from hemory._tools.common import AFTER, MORE, PageSize
from hemory._tools.cursors import Cursor
from hemory._tools.declaration import Declaration
from hemory._tools.pages import PAGE_CHARS, last_heard, localizer
from hemory._tools.refusals import refusals_as_text
from hemory._vault import Vault

_PAGE_SIZE = PageSize("People", default=50, most=100)


@frozen
class _Cursor(Cursor):
    TOOL, LETTER = "list_speakers", "p"

    # The rank of the last person shown.
    minus_last_ms: int
    person: int


@refusals_as_text
def list_speakers(vault: Vault, *, limit: int | None = None, after: str | None = None) -> str:
    """List the people who are known to the vault, most recently heard first.

    Args:
        vault: The vault to read.
        limit: The most people on a page: 50 by default, and 100 at most.
        after: The cursor in the header of the page before.

    Returns:
        A page of text, which `hemory.parse.list_speakers` reads. A bad argument gives one row,
        `# error: invalid_arguments — <reason>`.

    Raises:
        VaultError: The storage failed.
    """
    most, cursor = _PAGE_SIZE.read(limit), _Cursor.read(after)
    with vault.read() as reader:
        remaining = ranked = ranked_people(reader)
        if cursor:
            remaining = [each for each in ranked if each[0] > (cursor.minus_last_ms, cursor.person)]
        rows = list(_rows(reader, [person for _, person in remaining[:most]]))
    cursor = _Cursor(*remaining[len(rows) - 1][0]) if len(rows) < len(remaining) else None
    return "\n".join([output.header(cursor, total=len(ranked)), *rows])


def _rows(reader: VaultReader, people: Sequence[PersonRecord]) -> Iterator[str]:
    """Print a row for each person, until the page is full."""
    clock, chars = localizer(reader), 0
    figures = tally_people(reader, people)
    lasts = last_heard(reader, [tally for _, tally in figures])
    for person, (voices, tally), last in zip(people, figures, lasts, strict=True):
        row = output.person_row(person, voices, tally.recordings, last and clock.local_date(*last))
        yield row
        chars += len(row)
        if chars >= PAGE_CHARS:
            return


_DESCRIPTION = f"""\
List the known people, last heard first. Look here before you create one.
# total=<N> | {MORE}
<speaker_id>\\t<name>\\tdisplay=…\\tvoices=<N>\\trecordings=<N>\\tlast=<date>\\tnotes=…"""

DECLARATION = Declaration(
    function=list_speakers,
    description=_DESCRIPTION,
    arguments=[_PAGE_SIZE.argument, AFTER],
    command="speakers",
    command_help="list the known people",
    is_specified=True,
)
